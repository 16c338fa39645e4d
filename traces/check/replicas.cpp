// Tracks one datum from instant to instant: its valid replicas, their users and their allocations.
#include "traces/check/instant.hpp"

#include "traces/host_access.hpp"

#include <algorithm>
#include <map>
#include <queue>
#include <utility>

namespace schedlab::check {
namespace {

// Iterates over the events of one list, in order of time and then of index.
template <class Event> class EventCursor {
public:
  EventCursor(std::span<const std::uint32_t> indices, const std::vector<Event>& events, Seconds Event::* time)
      : indices_(indices.begin(), indices.end()), events_(events), time_(time) {
    const auto get_time = [&](std::uint32_t index) { return events[index].*time; };
    if (!std::ranges::is_sorted(indices_, {}, get_time)) {
      std::ranges::stable_sort(indices_, {}, get_time);
    }
  }
  Seconds get_next_time() const {
    return next_index_ < indices_.size() ? events_[indices_[next_index_]].*time_ : never;
  }
  void pop_events(Seconds time, std::vector<std::uint32_t>& events_at_time) {
    for (events_at_time.clear(); get_next_time() == time; ++next_index_) {
      events_at_time.push_back(indices_[next_index_]);
    }
  }

private:
  std::vector<std::uint32_t> indices_;
  const std::vector<Event>& events_;
  Seconds Event::* time_;
  std::size_t next_index_ = 0;
};

class ReplicaTracker {
public:
  ReplicaTracker(const CheckContext& context, const DatumHistory& history, Occupancy& occupancy)
      : context_(context), trace_(context.trace), occupancy_(occupancy), instant_{history.datum}, uses_(history.uses),
        transfers_(history.transfers, trace_.transfers, &TransferRecord::start),
        evictions_(history.evictions, trace_.evictions, &EvictionRecord::time),
        host_accesses_(history.host_accesses, trace_.host_accesses, &HostAccess::time),
        losses_(history.losses, trace_.lost_replicas, &ReplicaRecord::time),
        reloads_(history.reloads, trace_.reloads, &ReplicaRecord::time), memory_losses_(history.memory_losses),
        required_until_(history.required_until) {}

  // Stops at the first violation of the datum, since later ones would be its consequences.
  void check_history() {
    const Memory home = trace_.data[instant_.datum].home;
    if (home != no_memory) {
      possible_valid_sets_ = {{home}};
      replicas_[home].allocation_time = -1;
    }
    while (advance_to_next_instant()) {
      auto violation = find_concurrent_conflict();
      if (!violation) {
        violation = search_interleavings(context_, instant_, possible_valid_sets_);
      }
      if (violation) {
        context_.verdict.add_violation(violation->rule, std::move(violation->message));
        return;
      }
      update_allocations();
      begin_lasting_activities();
      update_loss_time(instant_.time);
    }
    if (loss_time_ < required_until_) {
      context_.report_violation(Rule::recomputation, "{} is a result, which is lost at {} and never recomputed",
                                context_(instant_.datum), loss_time_);
    }
    if (trace_.run.settings.write_back && trace_.run.status == "ok" && home != no_memory && !may_be_valid_in(home)) {
      context_.report_violation(Rule::stale_read,
                                "the makespan includes write-back, and {} is never written back to {}",
                                context_(instant_.datum), context_(home));
    }
    release_replicas_if([](Memory, const Replica&) { return true; });
  }

private:
  struct Replica {
    Seconds allocation_time = 0;
    Seconds busy_until = -1; // A task or a transfer uses the replica until this time.
    bool is_certain = true;  // False if some order of an instant's events invalidates the replica.
  };

  // Loads the events of the next instant into `instant_`. Returns false after the last instant.
  bool advance_to_next_instant() {
    Seconds time = std::min({transfers_.get_next_time(), evictions_.get_next_time(), host_accesses_.get_next_time(),
                             losses_.get_next_time(), reloads_.get_next_time()});
    if (!uses_.empty()) {
      time = std::min(time, uses_[0].start);
    }
    const Seconds previous_time = std::exchange(instant_.time, time);
    for (; !arrivals_.empty() && arrivals_.top().first <= time; arrivals_.pop()) {
      for (ValidSet& valid_set : possible_valid_sets_) {
        insert_memory(valid_set, arrivals_.top().second);
      }
    }
    if (!memory_losses_.empty()) {
      apply_memory_losses(previous_time);
    }
    if (time == never) {
      return false;
    }
    const auto pop_uses = [&](auto predicate) {
      const auto count = static_cast<std::size_t>(std::ranges::find_if_not(uses_, predicate) - uses_.begin());
      const auto events_at_time = uses_.first(count);
      uses_ = uses_.subspan(count);
      return events_at_time;
    };
    instant_.uses = pop_uses([&](const DatumUse& use) { return use.end == time; });
    instant_.lasting_uses = pop_uses([&](const DatumUse& use) { return use.start == time; });
    transfers_.pop_events(time, instant_.transfers);
    const auto has_duration = [&](std::uint32_t index) { return trace_.transfers[index].end > time; };
    instant_.lasting_transfers.clear();
    std::ranges::copy_if(instant_.transfers, std::back_inserter(instant_.lasting_transfers), has_duration);
    std::erase_if(instant_.transfers, has_duration);
    evictions_.pop_events(time, instant_.evictions);
    host_accesses_.pop_events(time, instant_.host_accesses);
    losses_.pop_events(time, instant_.losses);
    reloads_.pop_events(time, instant_.reloads);
    return true;
  }

  // Drops each replica whose memory has failed since `previous_time`, even if the trace does not list it as lost.
  void apply_memory_losses(Seconds previous_time) {
    Seconds last_loss_time = -1;
    std::erase_if(replicas_, [&](const auto& entry) {
      const auto& [memory, replica] = entry;
      const std::vector<Seconds>& times = memory_losses_[memory];
      const auto loss = std::max(std::ranges::lower_bound(times, previous_time),
                                 std::ranges::upper_bound(times, std::max(replica.allocation_time, write_time_)));
      if (loss == times.end() || *loss >= instant_.time ||
          (has_initial_value_ && memory == trace_.data[instant_.datum].home)) {
        return false;
      }
      for (ValidSet& valid_set : possible_valid_sets_) {
        std::erase(valid_set, memory);
      }
      if (replica.is_certain) {
        occupancy_.add_allocation(instant_.datum, memory, replica.allocation_time, *loss);
      }
      last_loss_time = std::max(last_loss_time, *loss);
      return true;
    });
    if (last_loss_time >= 0) {
      update_loss_time(last_loss_time);
    }
  }

  void update_loss_time(Seconds time) {
    if (required_until_ >= 0) {
      loss_time_ = std::ranges::all_of(possible_valid_sets_, &ValidSet::empty) ? std::min(loss_time_, time) : never;
    }
  }

  bool may_be_valid_in(Memory memory) const {
    return std::ranges::any_of(possible_valid_sets_,
                               [&](const ValidSet& valid_set) { return contains_memory(valid_set, memory); });
  }

  // A reload counts as a write by the application.
  bool has_host_write() const {
    return !instant_.reloads.empty() ||
           std::ranges::any_of(instant_.host_accesses, [&](auto index) { return trace_.host_accesses[index].writes; });
  }

  // Returns the memories from which the datum is evicted or lost at this instant.
  std::vector<Memory> list_vacated_memories() const {
    std::vector<Memory> memories;
    memories.reserve(instant_.evictions.size() + instant_.losses.size());
    for (const std::uint32_t index : instant_.evictions) {
      memories.push_back(trace_.evictions[index].memory);
    }
    for (const std::uint32_t index : instant_.losses) {
      memories.push_back(trace_.lost_replicas[index].memory);
    }
    return memories;
  }

  // Returns a violation if an event of this instant conflicts with an activity that is in progress.
  std::optional<Violation> find_concurrent_conflict() const {
    const auto make_violation = [&](const char* description) {
      return Violation{Rule::stale_read,
                       fmt::format("at {}, {} is {}", instant_.time, context_(instant_.datum), description)};
    };
    const bool has_lasting_writer = std::ranges::any_of(instant_.lasting_uses, &DatumUse::writes);
    const bool has_writer =
        has_lasting_writer || std::ranges::any_of(instant_.uses, &DatumUse::writes) || has_host_write();
    const bool has_transfers = !instant_.transfers.empty() || !instant_.lasting_transfers.empty();
    if ((has_writer && transferred_until_ > instant_.time) || (has_transfers && written_until_ > instant_.time) ||
        (has_lasting_writer && !instant_.lasting_transfers.empty())) {
      return make_violation("written and transferred at once");
    }
    if ((!instant_.host_accesses.empty() && written_until_ > instant_.time) ||
        (has_host_write() && used_until_ > instant_.time)) {
      return make_violation("used by a task and by the application at once");
    }
    for (const Memory memory : list_vacated_memories()) {
      if (const auto replica = replicas_.find(memory);
          replica != replicas_.end() && replica->second.busy_until > instant_.time) {
        return Violation{Rule::eviction, fmt::format("{} is evicted or lost at {} from {}, where it is in use until {}",
                                                     context_(instant_.datum), instant_.time, context_(memory),
                                                     replica->second.busy_until)};
      }
    }
    return std::nullopt;
  }

  template <class Predicate> void release_replicas_if(Predicate should_release) {
    std::erase_if(replicas_, [&](const auto& entry) {
      const auto& [memory, replica] = entry;
      if (!should_release(memory, replica)) {
        return false;
      }
      if (replica.is_certain) {
        occupancy_.add_allocation(instant_.datum, memory, replica.allocation_time, instant_.time);
      }
      return true;
    });
  }

  // Releases the replicas that this instant invalidates or evicts, and allocates those that it creates.
  void update_allocations() {
    const bool is_written = std::ranges::any_of(instant_.uses, &DatumUse::writes) || has_host_write();
    if (is_written) {
      write_time_ = instant_.time;
      has_initial_value_ = !instant_.reloads.empty();
      const bool is_host_write = has_host_write();
      const Memory home = get_host_access_memory(trace_, instant_.datum);
      release_replicas_if([&](Memory memory, const Replica&) {
        return (is_host_write && memory != home) || std::ranges::any_of(instant_.uses, [&](const DatumUse& use) {
                 return use.writes && use.memory != memory;
               });
      });
    }
    for (const Memory memory : list_vacated_memories()) {
      if (const auto node = replicas_.extract(memory)) {
        if (node.mapped().is_certain || (instant_.transfers.empty() && !is_written)) {
          occupancy_.add_allocation(instant_.datum, node.key(), node.mapped().allocation_time, instant_.time);
        }
      }
    }
    for (const DatumUse& use : instant_.uses) {
      const auto replica = replicas_.find(use.memory);
      if (replica != replicas_.end() && instant_.transfers.empty() && !is_written) {
        replica->second.is_certain = true;
      }
      if (replica == replicas_.end() || !replica->second.is_certain) {
        occupancy_.add_transient_allocation(instant_.datum, use.memory, instant_.time, use.task);
      }
    }
    for (const std::uint32_t index : instant_.transfers) {
      if (const Memory to = trace_.transfers[index].to; !replicas_.contains(to)) {
        occupancy_.add_transient_allocation(instant_.datum, to, instant_.time, std::uint64_t{no_index} + index);
      }
    }
    // A transfer may precede the write, and a discard may follow it.
    const bool has_discard = !instant_.losses.empty() || std::ranges::any_of(instant_.evictions, [&](auto index) {
      return trace_.evictions[index].discarded;
    });
    const bool is_certain =
        !is_written || (!has_discard && (instant_.transfers.empty() ||
                                         (possible_valid_sets_.size() == 1 && possible_valid_sets_[0].size() == 1)));
    const auto allocate_if_valid = [&](Memory memory) {
      if (may_be_valid_in(memory)) {
        Replica& replica = replicas_.try_emplace(memory, Replica{instant_.time, -1, is_certain}).first->second;
        if (!replica.is_certain) {
          replica = {instant_.time, replica.busy_until, is_certain};
        }
      }
    };
    if (is_written) {
      for (const ValidSet& valid_set : possible_valid_sets_) {
        std::ranges::for_each(valid_set, allocate_if_valid);
      }
    }
    for (const std::uint32_t index : instant_.transfers) {
      allocate_if_valid(trace_.transfers[index].to);
    }
  }

  // A read proves that the replica existed. Without one, an uncertain replica counts as newly allocated.
  void mark_busy(Memory memory, Seconds until, bool reads) {
    Replica& replica = replicas_.try_emplace(memory, Replica{instant_.time}).first->second;
    if (!replica.is_certain && !reads) {
      replica.allocation_time = instant_.time;
    }
    replica.is_certain = true;
    replica.busy_until = std::max(replica.busy_until, until);
  }

  void begin_lasting_activities() {
    for (const DatumUse& use : instant_.lasting_uses) {
      mark_busy(use.memory, use.end, use.reads);
      used_until_ = std::max(used_until_, use.end);
      if (use.writes) {
        release_replicas_if([&](Memory memory, const Replica&) { return memory != use.memory; });
        possible_valid_sets_.resize(1);
        possible_valid_sets_[0] = {use.memory};
        written_until_ = use.end;
        write_time_ = use.start;
        has_initial_value_ = false;
      }
    }
    for (const std::uint32_t index : instant_.lasting_transfers) {
      const TransferRecord& transfer = trace_.transfers[index];
      mark_busy(transfer.from, transfer.end, true);
      mark_busy(transfer.to, transfer.end, false);
      arrivals_.emplace(transfer.end, transfer.to);
      transferred_until_ = std::max(transferred_until_, transfer.end);
    }
  }

  using Arrival = std::pair<Seconds, Memory>;

  const CheckContext& context_;
  const Trace& trace_;
  Occupancy& occupancy_;
  Instant instant_;
  std::span<const DatumUse> uses_; // The accesses after the current instant.
  EventCursor<TransferRecord> transfers_;
  EventCursor<EvictionRecord> evictions_;
  EventCursor<HostAccess> host_accesses_;
  EventCursor<ReplicaRecord> losses_;
  EventCursor<ReplicaRecord> reloads_;
  std::span<const std::vector<Seconds>> memory_losses_;
  Seconds required_until_;
  Seconds loss_time_ = never; // Since when there has been no valid replica.
  Seconds write_time_ = -1;   // The start of the last write.
  bool has_initial_value_ = true;
  // There are several sets only after an instant whose order is ambiguous.
  std::vector<ValidSet> possible_valid_sets_ = {ValidSet{}};
  std::map<Memory, Replica> replicas_; // The allocated replicas.
  std::priority_queue<Arrival, std::vector<Arrival>, std::greater<>> arrivals_;
  Seconds used_until_ = -1;
  Seconds written_until_ = -1;
  Seconds transferred_until_ = -1;
};

} // namespace

void check_replicas(const CheckContext& context, const DatumHistory& history, Occupancy& occupancy) {
  ReplicaTracker(context, history, occupancy).check_history();
}

} // namespace schedlab::check
