#pragma once

#include "traces/trace.hpp"

#include <span>
#include <string_view>

namespace schedlab {

inline constexpr std::string_view trace_format = "schedlab-trace";
// Version 2 adds keys without which a run would be misread. A trace that needs none of them has version 1.
inline constexpr int trace_version = 2;

// The names of each enumeration's values in a trace, indexed by value.
template <class Enum> inline constexpr std::array<std::string_view, 0> stored_names{};
template <>
inline constexpr std::array<std::string_view, 7> stored_names<Mode>{"read",   "write",   "read_write", "commute",
                                                                    "reduce", "scratch", "merge"};
template <>
inline constexpr std::array<std::string_view, 3> stored_names<TransferCause>{"demand", "prefetch", "write_back"};
template <>
inline constexpr std::array<std::string_view, 4> stored_names<CostSource>{"model", "seconds", "flops", "matrix"};
template <>
inline constexpr std::array<std::string_view, 10> stored_names<Decision::Kind>{
    "commit", "prefetch", "prefetch_task",  "take_back",  "evict",
    "refuse", "wake",     "set_core_count", "add_worker", "set_pstate"};

template <class Enum> std::string_view get_stored_name(Enum value) {
  return stored_names<Enum>.at(static_cast<std::size_t>(value));
}

} // namespace schedlab
