#include "sched/support/unique_names.hpp"

#include <fmt/format.h>

#include <unordered_map>

namespace schedlab {

std::vector<std::string> make_names_unique(std::vector<std::string> names) {
  std::unordered_map<std::string, std::size_t> last_suffixes; // 0 until the name's first occurrence is visited.
  last_suffixes.reserve(names.size());
  for (const std::string& name : names) {
    last_suffixes.try_emplace(name, 0);
  }
  for (std::string& name : names) {
    std::size_t& suffix = last_suffixes.at(name);
    const std::string stem = name;
    ++suffix;
    if (suffix > 1) {
      while (last_suffixes.contains(fmt::format("{}#{}", stem, suffix))) {
        ++suffix;
      }
      name = fmt::format("{}#{}", stem, suffix);
    }
  }
  return names;
}

} // namespace schedlab
