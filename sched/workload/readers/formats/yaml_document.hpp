#pragma once

#include "sched/workload/readers/formats.hpp"

#include "sched/support/json.hpp"

namespace schedlab {

// The entry point of the module `yaml`. Converts the single YAML document of `file` to JSON, with aliases and merge
// keys expanded. Every scalar is a string or null, so an id such as 010 keeps its spelling.
extern "C" void schedlab_parse_yaml_file(const GraphFile& file, Json& document);

} // namespace schedlab
