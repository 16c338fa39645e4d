#pragma once

#include "traces/check/checker.hpp"

#include <optional>

namespace schedlab::check {

// The memories that hold a valid replica of a datum, in ascending order.
using ValidSet = std::vector<Memory>;

bool contains_memory(const ValidSet& valid_set, Memory memory);
void insert_memory(ValidSet& valid_set, Memory memory);

// The events of one datum at one time. Each list is ordered, but a trace does not record how the lists interleave: a
// zero-duration transfer may precede or follow a zero-duration write.
struct Instant {
  Datum datum;
  Seconds time;
  std::span<const DatumUse> uses;       // With zero duration.
  std::vector<std::uint32_t> transfers; // With zero duration.
  std::vector<std::uint32_t> evictions;
  std::vector<std::uint32_t> host_accesses;
  std::vector<std::uint32_t> losses;
  std::vector<std::uint32_t> reloads;
  // Activities that start now and have a positive duration follow all zero-duration events.
  std::span<const DatumUse> lasting_uses;
  std::vector<std::uint32_t> lasting_transfers;
};

// Searches the legal interleavings of `instant` from each initial state in `valid_sets`, and replaces `valid_sets` with
// the maximal final states. Returns a violation if no interleaving is legal. Lasting activities are checked but not
// applied.
std::optional<Violation> search_interleavings(const CheckContext& context, const Instant& instant,
                                              std::vector<ValidSet>& valid_sets);

} // namespace schedlab::check
