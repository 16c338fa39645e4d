#pragma once

#include "sim/simulate.hpp"

namespace schedlab {

// Parses the property `wattage_range` of a link: its idle power, and its power at full bandwidth.
std::pair<Watts, Watts> parse_link_wattages(std::string_view text);

// Returns the memory of `host`, with its RAM capacity, pstates and wattages. Throws an InputError that names a
// malformed property.
MemoryInfo make_host_memory(const PlatformHost& host);

} // namespace schedlab
