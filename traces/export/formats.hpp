#pragma once

#include "traces/analysis.hpp"
#include "traces/format/text_output.hpp"

namespace schedlab {

void write_perfetto(const Trace& trace, TextOutput& out);
void write_paje(const Trace& trace, TextOutput& out);
void write_svg(const Trace& trace, TextOutput& out);
void write_dot(const Trace& trace, TextOutput& out);

} // namespace schedlab
