#pragma once

#include <schedlab/policy.hpp>

#include <set>

namespace schedlab {

// Ready tasks, each of one account, such as a job or a user. A worker gets a task of the account with the lowest key
// among those that have a task for it; ties go to the lowest account. An account's tasks are ordered by job, then by
// priority, then by age. An operation takes logarithmic time for each Context::group() with ready tasks.
class AccountQueue {
public:
  explicit AccountQueue(const Context& context) : context_(context) {}

  double get_key(std::uint32_t account) const { return account < accounts_.size() ? accounts_[account].key : 0; }
  bool has_tasks(std::uint32_t account) const {
    return account < accounts_.size() && !accounts_[account].tasks.empty();
  }

  void set_key(std::uint32_t account, double key) {
    Account& state = get_or_add_account(account);
    for (const auto& [group, tasks] : state.tasks) {
      std::set<Rank>& ranks = ranks_[group];
      auto node = ranks.extract({state.key, account});
      node.value().first = key;
      ranks.insert(std::move(node));
    }
    state.key = key;
  }

  void push(Task task, std::uint32_t account) {
    Account& state = get_or_add_account(account);
    const std::uint32_t group = context_.group(task);
    state.tasks[group].insert({context_.graph().get_job(task), -context_.priority(task), push_count_++, task});
    ranks_[group].emplace(state.key, account);
  }

  std::optional<Task> pop_runnable_on(Worker worker) {
    std::optional<std::tuple<Rank, Entry, std::uint32_t>> best;
    for (const auto& [group, ranks] : ranks_) {
      const std::tuple first(*ranks.begin(), *accounts_[ranks.begin()->second].tasks[group].begin(), group);
      if ((!best || first < *best) && context_.can_run(std::get<Entry>(first).task, worker)) {
        best = first;
      }
    }
    if (!best) {
      return std::nullopt;
    }
    const auto& [rank, entry, group] = *best;
    auto& tasks = accounts_[rank.second].tasks;
    tasks[group].erase(entry);
    if (tasks[group].empty()) {
      tasks.erase(group);
      ranks_[group].erase(rank);
    }
    if (ranks_[group].empty()) {
      ranks_.erase(group);
    }
    return entry.task;
  }

private:
  using Rank = std::pair<double, std::uint32_t>; // An account's key and index.
  struct Entry {
    Job job;
    double negated_priority;
    std::uint64_t sequence_number;
    Task task;
    auto operator<=>(const Entry&) const = default;
  };
  struct Account {
    double key = 0;
    std::map<std::uint32_t, std::set<Entry>> tasks; // By group; no set is empty.
  };

  Account& get_or_add_account(std::uint32_t account) {
    accounts_.resize(std::max(accounts_.size(), account + std::size_t{1}));
    return accounts_[account];
  }

  const Context& context_;
  std::vector<Account> accounts_;
  std::map<std::uint32_t, std::set<Rank>> ranks_; // By group: the accounts with such tasks; no set is empty.
  std::uint64_t push_count_ = 0;
};

} // namespace schedlab
