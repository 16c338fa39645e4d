#pragma once

#include "sched/engine/pair_table.hpp"
#include "sched/engine/replica.hpp"

#include <schedlab/machine.hpp>

#include <algorithm>
#include <utility>

namespace schedlab {

// The transfers from one memory to another, each identified by its destination replica.
struct Channel {
  std::uint32_t id = 0;
  std::uint32_t issued_count = 0;
  bool is_dirty = false;
  ReplicaQueue demands;
  ReplicaQueue prefetches;
};

// Queues transfers until their channel is nearly idle, because an issued transfer cannot be reordered.
class TransferQueues {
public:
  explicit TransferQueues(const Machine& machine)
      : channels_(machine.memory_list.size(), machine.memory_list.size()),
        max_issued_count_(machine.network == Network::ideal ? no_index : max_transfers_per_channel) {}

  // The source of `target` must be valid.
  void push(Replica& target) {
    Channel* channel = channels_.find(target.source->memory, target.memory);
    if (channel == nullptr) {
      channel = &channels_.add(target.source->memory, target.memory);
      channel->id = static_cast<std::uint32_t>(channels_.size() - 1);
    }
    target.channel_queue = channel;
    (target.cause == TransferCause::prefetch ? channel->prefetches : channel->demands).push_back(target);
    mark_dirty(*channel);
  }

  // Moves the queued prefetch of `target`, and those of its staging replicas, to the demand queue.
  static void promote_prefetch(Replica& target, TransferCause cause) {
    for (Replica* transfer = &target; transfer->state == ReplicaState::incoming; transfer = transfer->source) {
      if (transfer->cause == TransferCause::prefetch &&
          (transfer->channel_queue != nullptr || !transfer->source->is_valid())) {
        transfer->cause = cause;
        if (Channel* channel = transfer->channel_queue) {
          channel->demands.splice(channel->demands.end(), channel->prefetches, ReplicaQueue::s_iterator_to(*transfer));
        }
      }
    }
  }

  // Calls `issue(id, channel, target)` for each transfer that may now go to the back end.
  template <class Issue> void issue_ready_transfers(Issue issue) {
    for (Channel* channel : dirty_channels_) {
      channel->is_dirty = false;
      while (channel->issued_count < max_issued_count_ && !(channel->demands.empty() && channel->prefetches.empty())) {
        ReplicaQueue& queue = channel->demands.empty() ? channel->prefetches : channel->demands;
        Replica& target = queue.front();
        queue.pop_front();
        target.channel_queue = nullptr;
        ++channel->issued_count;
        if (free_ids_.empty()) {
          free_ids_.push_back(static_cast<std::uint32_t>(issued_transfers_.size()));
          issued_transfers_.emplace_back();
        }
        const std::uint32_t id = free_ids_.back();
        free_ids_.pop_back();
        issued_transfers_[id] = {&target, channel};
        issue(id, channel->id, target);
      }
    }
    dirty_channels_.clear();
  }

  // Removes the transfer into `target`, whose source must be valid. Returns its id if it has been issued; that id stays
  // in use until finish_transfer().
  std::optional<std::uint32_t> cancel_transfer(Replica& target) {
    if (Channel* channel = std::exchange(target.channel_queue, nullptr)) {
      (target.cause == TransferCause::prefetch ? channel->prefetches : channel->demands)
          .erase(ReplicaQueue::s_iterator_to(target));
      return std::nullopt;
    }
    const auto issued = std::ranges::find(issued_transfers_, &target, &std::pair<Replica*, Channel*>::first);
    issued->first = nullptr;
    return static_cast<std::uint32_t>(issued - issued_transfers_.begin());
  }

  // Returns the destination, or null if the transfer was cancelled.
  Replica* finish_transfer(std::uint32_t id) {
    const auto [target, channel] = std::exchange(issued_transfers_[id], {});
    free_ids_.push_back(id);
    --channel->issued_count;
    mark_dirty(*channel);
    return target;
  }

  // Whether issue_ready_transfers() may have work.
  bool has_changes() const { return !dirty_channels_.empty(); }
  bool is_idle() const { return free_ids_.size() == issued_transfers_.size() && !has_changes(); }

private:
  void mark_dirty(Channel& channel) {
    if (!channel.is_dirty) {
      channel.is_dirty = true;
      dirty_channels_.push_back(&channel);
    }
  }

  PairTable<Channel> channels_;
  std::uint32_t max_issued_count_;
  std::vector<Channel*> dirty_channels_;
  std::vector<std::pair<Replica*, Channel*>> issued_transfers_;
  std::vector<std::uint32_t> free_ids_;
};

} // namespace schedlab
