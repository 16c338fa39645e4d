#pragma once

#include <schedlab/graph.hpp>

#include <array>
#include <string_view>
#include <utility>

// What the reader and the writer of schedlab's graph format share.
namespace schedlab {

inline constexpr int graph_format_version = 1;

// The keys of a task that list data, each with its access mode, in the default order of the operands.
inline constexpr std::array<std::pair<std::string_view, Mode>, 7> mode_keys{{{"merges", Mode::merge},
                                                                             {"reads", Mode::read},
                                                                             {"writes", Mode::write},
                                                                             {"updates", Mode::read_write},
                                                                             {"commutes", Mode::commute},
                                                                             {"reduces", Mode::reduce},
                                                                             {"scratch", Mode::scratch}}};

} // namespace schedlab
