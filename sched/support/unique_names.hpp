#pragma once

#include <string>
#include <vector>

namespace schedlab {

// Returns `names` with a suffix on each repetition, such as "merge", "merge#2", "merge#3". A first occurrence is never
// changed.
std::vector<std::string> make_names_unique(std::vector<std::string> names);

} // namespace schedlab
