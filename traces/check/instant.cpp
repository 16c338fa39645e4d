#include "traces/check/instant.hpp"

#include "traces/host_access.hpp"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

namespace schedlab::check {
namespace {

// A state of the search: the valid replicas, and the position in each list of an Instant.
struct SearchState {
  ValidSet valid_set;
  std::size_t next_stage = 0; // The index in `uses` at which the next stage begins.
  std::size_t next_transfer = 0;
  std::size_t next_eviction = 0;
  std::size_t next_host_access = 0;
  std::size_t next_loss = 0;
  std::size_t next_reload = 0;
  std::vector<std::pair<Memory, std::size_t>> pending{}; // The current stage's remaining uses, counted by memory.

  auto get_key() const {
    return std::tie(next_stage, next_transfer, next_eviction, next_host_access, next_loss, next_reload, valid_set,
                    pending);
  }
  bool operator<(const SearchState& other) const { return get_key() < other.get_key(); }
};

// The search tries the kinds of step in this order.
enum class StepKind : std::uint8_t { loss, reload, eviction, host_access, write, transfer };

struct SearchStep {
  StepKind kind;
  std::size_t pending_index = 0;
};

// Keeps only maximal sets. An additional valid replica can violate only the capacity, which is checked separately.
void add_maximal_set(ValidSet outcome, std::vector<ValidSet>& outcomes) {
  if (std::ranges::none_of(outcomes, [&](const ValidSet& other) { return std::ranges::includes(other, outcome); })) {
    std::erase_if(outcomes, [&](const ValidSet& other) { return std::ranges::includes(outcome, other); });
    outcomes.push_back(std::move(outcome));
  }
}

// A depth-first search for legal interleavings. Nearly always one step is legal, or the first choice succeeds.
class InterleavingSearch {
public:
  InterleavingSearch(const CheckContext& context, const Instant& instant)
      : context_(context), trace_(context.trace), instant_(instant) {}

  std::optional<Violation> find_outcomes(ValidSet valid_set, std::vector<ValidSet>& outcomes) {
    const std::size_t event_count = instant_.uses.size() + instant_.transfers.size() + instant_.evictions.size() +
                                    instant_.host_accesses.size() + instant_.losses.size() + instant_.reloads.size();
    // The limits keep time and memory linear. A legal trace needs little more than one step for each event.
    const std::size_t max_steps_to_first_order = 16 * event_count + 100'000;
    const std::size_t max_steps_for_other_orders = 4 * event_count + 10'000;
    SearchState state{std::move(valid_set)};
    std::vector<std::pair<SearchState, SearchStep>> backtrack_stack;
    std::set<SearchState> visited;
    std::optional<Violation> deepest_violation;
    std::size_t max_progress = 0;
    bool has_legal_order = false;
    thread_local std::vector<SearchStep> legal_steps;
    for (std::size_t remaining_step_count = max_steps_to_first_order; remaining_step_count > 0;
         --remaining_step_count) {
      apply_reads(state);
      list_legal_steps(state, legal_steps);
      if (legal_steps.size() == 1 || (legal_steps.size() > 1 && visited.insert(state).second)) {
        for (std::size_t choice = legal_steps.size(); choice-- > 1;) {
          backtrack_stack.emplace_back(state, legal_steps[choice]);
        }
        apply_step(state, legal_steps[0]);
        continue;
      }
      if (legal_steps.empty()) {
        const std::size_t progress = state.next_stage + state.next_transfer + state.next_eviction +
                                     state.next_host_access + state.next_loss + state.next_reload;
        if (auto violation = find_blocking_violation(state); !violation) {
          add_maximal_set(std::move(state.valid_set), outcomes);
          remaining_step_count =
              std::exchange(has_legal_order, true) ? remaining_step_count : max_steps_for_other_orders;
        } else if (!deepest_violation || progress > max_progress) {
          deepest_violation = std::move(violation);
          max_progress = progress;
        }
      }
      if (backtrack_stack.empty()) {
        return deepest_violation;
      }
      state = std::move(backtrack_stack.back().first);
      apply_step(state, backtrack_stack.back().second);
      backtrack_stack.pop_back();
    }
    if (deepest_violation) {
      deepest_violation->message +=
          fmt::format(" (not every order of the {} events at that time was tried)", event_count);
    }
    return deepest_violation;
  }

private:
  const DatumUse& get_current_use(const SearchState& state) const { return instant_.uses[state.next_stage - 1]; }
  Memory get_lost_memory(const SearchState& state) const {
    return trace_.lost_replicas[instant_.losses[state.next_loss]].memory;
  }
  Memory get_home() const { return get_host_access_memory(trace_, instant_.datum); }

  // A read does not change the valid replicas, so it is applied as early as possible.
  void apply_reads(SearchState& state) const {
    while (true) {
      if (!state.pending.empty() && !get_current_use(state).writes) {
        std::erase_if(state.pending, [&](const auto& entry) { return contains_memory(state.valid_set, entry.first); });
      }
      if (!state.pending.empty() || state.next_stage == instant_.uses.size()) {
        return;
      }
      const std::uint32_t stage = instant_.uses[state.next_stage].stage;
      for (; state.next_stage < instant_.uses.size() && instant_.uses[state.next_stage].stage == stage;
           ++state.next_stage) {
        const Memory memory = instant_.uses[state.next_stage].memory;
        auto entry = std::ranges::lower_bound(state.pending, std::pair(memory, std::size_t{0}));
        if (entry == state.pending.end() || entry->first != memory) {
          entry = state.pending.emplace(entry, memory, 0);
        }
        ++entry->second;
      }
    }
  }

  void list_legal_steps(const SearchState& state, std::vector<SearchStep>& legal_steps) const {
    legal_steps.clear();
    if (state.next_loss < instant_.losses.size() && contains_memory(state.valid_set, get_lost_memory(state))) {
      legal_steps.push_back({StepKind::loss});
    }
    if (state.next_reload < instant_.reloads.size()) {
      legal_steps.push_back({StepKind::reload});
    }
    bool is_empty_discard = false;
    if (state.next_eviction < instant_.evictions.size()) {
      const EvictionRecord& eviction = trace_.evictions[instant_.evictions[state.next_eviction]];
      const bool is_disposable = eviction.discarded && trace_.data[instant_.datum].origin != no_datum;
      is_empty_discard = is_disposable && !contains_memory(state.valid_set, eviction.memory);
      if (contains_memory(state.valid_set, eviction.memory) && (state.valid_set.size() > 1 || is_disposable)) {
        legal_steps.push_back({StepKind::eviction});
      }
    }
    if (state.next_host_access < instant_.host_accesses.size() &&
        (trace_.host_accesses[instant_.host_accesses[state.next_host_access]].writes ||
         contains_memory(state.valid_set, get_home()))) {
      legal_steps.push_back({StepKind::host_access});
    }
    for (std::size_t entry = 0; entry < state.pending.size() && get_current_use(state).writes; ++entry) {
      if (!get_current_use(state).reads || contains_memory(state.valid_set, state.pending[entry].first)) {
        legal_steps.push_back({StepKind::write, entry});
      }
    }
    if (state.next_transfer < instant_.transfers.size() &&
        contains_memory(state.valid_set, trace_.transfers[instant_.transfers[state.next_transfer]].from)) {
      legal_steps.push_back({StepKind::transfer});
    }
    // An aborted task may leave a private instance that never held a value. Its discard precedes other steps only at
    // the time of a failure, because the replica that they create would otherwise seem to remain allocated.
    if (is_empty_discard && !trace_.outages.empty() &&
        (legal_steps.empty() || std::ranges::contains(trace_.outages, instant_.time, &Outage::down))) {
      legal_steps.push_back({StepKind::eviction});
    }
  }

  void apply_step(SearchState& state, SearchStep step) const {
    switch (step.kind) {
    case StepKind::loss:
      std::erase(state.valid_set, get_lost_memory(state));
      ++state.next_loss;
      break;
    case StepKind::reload:
      state.valid_set = {get_home()};
      ++state.next_reload;
      break;
    case StepKind::eviction:
      std::erase(state.valid_set, trace_.evictions[instant_.evictions[state.next_eviction++]].memory);
      break;
    case StepKind::host_access:
      if (trace_.host_accesses[instant_.host_accesses[state.next_host_access++]].writes) {
        state.valid_set = {get_home()};
      }
      break;
    case StepKind::write:
      state.valid_set = {state.pending[step.pending_index].first};
      if (--state.pending[step.pending_index].second == 0) {
        state.pending.erase(state.pending.begin() + static_cast<std::ptrdiff_t>(step.pending_index));
      }
      break;
    case StepKind::transfer:
      insert_memory(state.valid_set, trace_.transfers[instant_.transfers[state.next_transfer++]].to);
      break;
    }
  }

  Violation make_stale_read(const std::string& reader, Memory memory) const {
    return {Rule::stale_read, fmt::format("{} reads {} at {} in {}, which holds no valid replica", reader,
                                          context_(instant_.datum), instant_.time, context_(memory))};
  }
  Violation make_stale_source(std::uint32_t transfer) const {
    return make_stale_read(fmt::format("transfer {}", transfer), trace_.transfers[transfer].from);
  }

  // Returns the violation that blocks a `state` with no legal step, or nothing if all its events are applied.
  std::optional<Violation> find_blocking_violation(const SearchState& state) const {
    if (state.next_transfer < instant_.transfers.size()) {
      return make_stale_source(instant_.transfers[state.next_transfer]);
    }
    if (!state.pending.empty()) {
      auto use = instant_.uses.begin() + static_cast<std::ptrdiff_t>(state.next_stage) - 1;
      while (use->memory != state.pending[0].first) {
        --use;
      }
      return make_stale_read(context_(use->task, use->attempt), use->memory);
    }
    if (state.next_host_access < instant_.host_accesses.size()) {
      return make_stale_read("the application", get_home());
    }
    if (state.next_eviction < instant_.evictions.size()) {
      const Memory memory = trace_.evictions[instant_.evictions[state.next_eviction]].memory;
      return Violation{Rule::eviction, fmt::format("{} is evicted at {} from {}, which holds {} valid replica",
                                                   context_(instant_.datum), instant_.time, context_(memory),
                                                   contains_memory(state.valid_set, memory) ? "the last" : "no")};
    }
    if (state.next_loss < instant_.losses.size()) {
      return Violation{Rule::outage,
                       fmt::format("{} is lost at {} from {}, which holds no valid replica", context_(instant_.datum),
                                   instant_.time, context_(get_lost_memory(state)))};
    }
    for (const DatumUse& use : instant_.lasting_uses) {
      if (use.reads && !contains_memory(state.valid_set, use.memory)) {
        return make_stale_read(context_(use.task, use.attempt), use.memory);
      }
    }
    for (const std::uint32_t transfer : instant_.lasting_transfers) {
      if (!contains_memory(state.valid_set, trace_.transfers[transfer].from)) {
        return make_stale_source(transfer);
      }
    }
    return std::nullopt;
  }

  const CheckContext& context_;
  const Trace& trace_;
  const Instant& instant_;
};

} // namespace

bool contains_memory(const ValidSet& valid_set, Memory memory) { return std::ranges::binary_search(valid_set, memory); }

void insert_memory(ValidSet& valid_set, Memory memory) {
  if (const auto position = std::ranges::lower_bound(valid_set, memory);
      position == valid_set.end() || *position != memory) {
    valid_set.insert(position, memory);
  }
}

std::optional<Violation> search_interleavings(const CheckContext& context, const Instant& instant,
                                              std::vector<ValidSet>& valid_sets) {
  thread_local std::vector<ValidSet> initial_sets;
  std::swap(initial_sets, valid_sets);
  valid_sets.clear();
  std::optional<Violation> deepest_violation;
  for (ValidSet& valid_set : initial_sets) {
    deepest_violation = InterleavingSearch(context, instant).find_outcomes(std::move(valid_set), valid_sets);
  }
  return valid_sets.empty() ? deepest_violation : std::nullopt;
}

} // namespace schedlab::check
