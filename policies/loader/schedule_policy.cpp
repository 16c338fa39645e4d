#include "policies/loader/schedule_file.hpp"
#include "policies/loader/schedule_follower.hpp"
#include "sched/support/digest.hpp"
#include "sched/support/text.hpp"
#include "sched/support/unique_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <unordered_map>

namespace schedlab {
namespace {

// Maps the names of tasks or workers to their ids.
class NameIndex {
public:
  NameIndex(std::string kind, std::vector<std::string> names)
      : kind_(std::move(kind)), names_(make_names_unique(std::move(names))) {
    for (std::uint32_t id = 0; id < names_.size(); ++id) {
      ids_.emplace(names_[id], id);
      if (const auto [entry, is_new] = lower_case_ids_.emplace(to_lower_case(names_[id]), id); !is_new) {
        entry->second = no_index;
      }
    }
  }

  const std::string& operator[](std::uint32_t id) const { return names_[id]; }

  // Letter case is ignored if that is unambiguous, and so is the apostrophe that marks text in a spreadsheet.
  std::uint32_t resolve_name(const std::string& name, const std::string& location) const {
    for (const std::string& candidate : {name, name.starts_with('\'') ? name.substr(1) : name}) {
      if (const auto entry = ids_.find(candidate); entry != ids_.end()) {
        return entry->second;
      }
    }
    const auto entry = lower_case_ids_.find(to_lower_case(name));
    if (entry == lower_case_ids_.end() || entry->second == no_index) {
      throw InputError(fmt::format("{}: {}", location, format_unknown_name(kind_, name, names_)));
    }
    return entry->second;
  }

private:
  std::string kind_;
  std::vector<std::string> names_;
  std::unordered_map<std::string, std::uint32_t> ids_;
  std::unordered_map<std::string, std::uint32_t> lower_case_ids_; // no_index if several names match.
};

template <class Ids> std::vector<std::string> list_id_names(const Ids& ids, const auto& get_name) {
  std::vector<std::string> names;
  names.reserve(ids.size());
  for (const auto id : ids) {
    names.push_back(get_name(id));
  }
  return names;
}

class ScheduleResolver {
public:
  ScheduleResolver(const ScheduleFile& schedule, const Graph& graph, const Machine& machine)
      : schedule_(schedule), graph_(graph), machine_(machine),
        tasks_("task", list_id_names(graph.tasks(), [&](Task task) { return graph.name(task); })),
        workers_("worker", list_id_names(machine.workers(), [&](Worker worker) { return machine[worker].name; })),
        rows_(graph.tasks().size()), task_workers_(rows_.size()), previous_tasks_(rows_.size()),
        worker_rows_(machine.workers().size()), plan_(machine.workers().size()) {}

  Plan resolve_plan(const std::function<bool(Task, Worker)>& can_run) {
    assign_tasks(can_run);
    check_completeness();
    check_core_counts();
    order_tasks();
    check_deadlock();
    return std::move(plan_);
  }

private:
  static constexpr std::size_t max_listed_count = 8;

  std::string format_location(const ScheduleRow& row) const {
    return fmt::format("{}: line {}", schedule_.name, row.line);
  }
  std::string describe_task(Task task) const { return fmt::format("{} (line {})", tasks_[task], rows_[task]->line); }

  void assign_tasks(const std::function<bool(Task, Worker)>& can_run) {
    for (const ScheduleRow& row : schedule_.rows) {
      const std::string location = format_location(row);
      const Task task{tasks_.resolve_name(row.task, location)};
      const Worker worker{workers_.resolve_name(row.worker, location)};
      std::vector<Worker>& workers = task_workers_[task];
      if (workers.size() == graph_.get_demand(task).max_cores || std::ranges::contains(workers, worker)) {
        throw InputError(fmt::format(
            "{}: task {} is already on line {}{}", location, tasks_[task], rows_[task]->line,
            graph_.get_demand(task).max_cores == 1
                ? ""
                : fmt::format("; it takes at most {} rows, with distinct workers", graph_.get_demand(task).max_cores)));
      }
      if (!workers.empty() && (machine_.memory(worker) != machine_.memory(workers.front()) ||
                               machine_.class_of(worker) != machine_.class_of(workers.front()))) {
        throw InputError(fmt::format("{}: the cores of task {} must have one memory and class, unlike {} and {}",
                                     location, tasks_[task], workers_[workers.front()], workers_[worker]));
      }
      if (!can_run(task, worker)) {
        throw InputError(fmt::format("{}: worker {} cannot run task {}", location, workers_[worker], tasks_[task]));
      }
      rows_[task] = workers.empty() ? &row : rows_[task];
      workers.push_back(worker);
      worker_rows_[worker].emplace_back(task, &row);
    }
  }

  void check_completeness() const {
    const auto missing_count = static_cast<std::size_t>(std::ranges::count(rows_, nullptr));
    if (missing_count == 0) {
      return;
    }
    std::vector<std::string_view> names;
    for (const Task task : graph_.tasks()) {
      if (rows_[task] == nullptr && names.size() < max_listed_count) {
        names.emplace_back(tasks_[task]);
      }
    }
    throw InputError(fmt::format("{}: the schedule ends, and {} of the workload's {} tasks {} missing: {}{}",
                                 schedule_.rows.empty() ? schedule_.name : format_location(schedule_.rows.back()),
                                 missing_count, rows_.size(), missing_count == 1 ? "is" : "are", fmt::join(names, ", "),
                                 missing_count > names.size() ? ", ..." : ""));
  }

  void check_core_counts() const {
    for (const Task task : graph_.tasks()) {
      if (const std::uint32_t min_count = graph_.get_demand(task).min_cores; task_workers_[task].size() < min_count) {
        throw InputError(fmt::format("{}: task {} needs {} cores, each on a row of its own, but has {}",
                                     format_location(*rows_[task]), tasks_[task], min_count,
                                     task_workers_[task].size()));
      }
    }
  }

  void order_tasks() {
    for (const Worker worker : machine_.workers()) {
      auto& entries = worker_rows_[worker];
      std::ranges::stable_sort(entries, {}, [](const auto& entry) { return entry.second->order; });
      for (std::size_t index = 1; index < entries.size(); ++index) {
        const auto [task, row] = entries[index];
        const auto [previous_task, previous_row] = entries[index - 1];
        if (row->order == previous_row->order) {
          throw InputError(fmt::format("{}: task {} has the same order ({}) on worker {} as {}", format_location(*row),
                                       row->task, row->order, row->worker, describe_task(previous_task)));
        }
        previous_tasks_[task].emplace_back(previous_task, worker);
      }
      std::ranges::copy(entries | std::views::keys, std::back_inserter(plan_[worker]));
    }
  }

  // A depth-first search over what each task waits for: its predecessors, and the previous task on each worker.
  void check_deadlock() const {
    enum class State : std::uint8_t { unvisited, open, closed };
    std::vector<State> states(rows_.size());
    std::vector<std::size_t> visited_edge_counts(rows_.size());
    std::vector<Task> stack;
    for (const Task root : graph_.tasks()) {
      stack.assign(1, root);
      while (!stack.empty()) {
        const Task task = stack.back();
        const auto predecessors = graph_.predecessors(task);
        const std::size_t edge = visited_edge_counts[task]++;
        if (edge >= predecessors.size() + previous_tasks_[task].size()) {
          states[task] = State::closed;
          stack.pop_back();
          continue;
        }
        states[task] = State::open;
        const Task awaited =
            edge < predecessors.size() ? predecessors[edge] : previous_tasks_[task][edge - predecessors.size()].first;
        if (states[awaited] == State::open) {
          reject_cycle({std::ranges::find(stack, awaited), stack.end()});
        }
        if (states[awaited] == State::unvisited) {
          stack.push_back(awaited);
        }
      }
    }
  }

  Worker find_shared_worker(Task task, Task previous_task) const {
    return std::ranges::find(previous_tasks_[task], previous_task, &std::pair<Task, Worker>::first)->second;
  }

  // Each task of `cycle` waits for the next one, and the last for the first.
  [[noreturn]] void reject_cycle(std::span<const Task> cycle) const {
    const auto is_dependency = [&](std::size_t index) {
      return std::ranges::binary_search(graph_.predecessors(cycle[index]), cycle[(index + 1) % cycle.size()]);
    };
    std::vector<std::string> clauses;
    for (std::size_t index = 0; index < cycle.size(); ++index) {
      const std::size_t next = (index + 1) % cycle.size();
      if (next == 0 || is_dependency(next) != is_dependency(index)) { // Consecutive edges of one kind form one clause.
        clauses.push_back(is_dependency(index) ? "depends on " + describe_task(cycle[next])
                                               : fmt::format("is ordered after {} on {}", describe_task(cycle[next]),
                                                             workers_[find_shared_worker(cycle[index], cycle[next])]));
      }
    }
    throw InputError(fmt::format("{}: the order deadlocks: {} {}{}", format_location(*rows_[cycle.front()]),
                                 tasks_[cycle.front()],
                                 fmt::join(clauses | std::views::take(max_listed_count), ", which "),
                                 clauses.size() > max_listed_count ? ", ..." : ""));
  }

  const ScheduleFile& schedule_;
  const Graph& graph_;
  const Machine& machine_;
  NameIndex tasks_;
  NameIndex workers_;
  std::vector<const ScheduleRow*> rows_; // By task: its first row.
  std::vector<std::vector<Worker>> task_workers_;
  std::vector<std::vector<std::pair<Task, Worker>>>
      previous_tasks_; // By task: the previous task on each of its workers.
  std::vector<std::vector<std::pair<Task, const ScheduleRow*>>> worker_rows_;
  Plan plan_;
};

} // namespace

Plan resolve_schedule(const ScheduleFile& schedule, const Graph& graph, const Machine& machine,
                      const std::function<bool(Task, Worker)>& can_run) {
  return ScheduleResolver(schedule, graph, machine).resolve_plan(can_run);
}

PolicyChoice load_schedule_policy(const Spec& spec, const Problem* problem) {
  const Options options(spec, {{"prefetch", "timed", "timed, ahead (without duration estimates) or none"}});
  const std::string choice = options.choice("prefetch", {"timed", "ahead", "none"});
  const Prefetch prefetch = choice == "timed" ? Prefetch::timed : choice == "ahead" ? Prefetch::ahead : Prefetch::none;
  const auto schedule = std::make_shared<const ScheduleFile>(read_schedule_file(spec.name));
  std::optional<Plan> resolved_plan;
  if (problem != nullptr) {
    resolved_plan = resolve_schedule(*schedule, problem->graph, problem->machine, [&](Task task, Worker worker) {
      return problem->costs.get_eligibility().can_run(task, worker);
    });
  }
  const auto make_policy = [schedule, prefetch, resolved_plan](Context& context) -> std::unique_ptr<Policy> {
    const Features features = context.get_features();
    if (has_features(features, Features::jobs) && !resolved_plan) {
      throw InputError(
          fmt::format("{}: a schedule of jobs that arrive applies only to a run or a sweep", schedule->name));
    }
    const auto can_run = [&](Task task, Worker worker) { return context.can_run(task, worker); };
    Plan plan = resolved_plan ? resolved_plan.value()
                              : resolve_schedule(*schedule, context.graph(), context.machine(), can_run);
    // A PlanFollower also selects evictions, but has one worker for each task, and transfers nothing until a task is
    // ready.
    if (has_features(features, Features::jobs) || has_features(features, Features::multicore_tasks) ||
        (has_features(features, Features::release_times) && context.machine().network == Network::ideal)) {
      return make_schedule_follower(context, std::move(plan), prefetch != Prefetch::none);
    }
    return std::make_unique<PlanFollower>(context, std::move(plan), prefetch);
  };
  return {.name = std::filesystem::path(spec.name).stem().string(),
          .make = make_policy,
          .options = options,
          .uses_estimates = prefetch == Prefetch::timed,
          .digest = compute_file_digest(spec.name),
          .features = Features::release_times | Features::memory_demands | Features::multicore_tasks | Features::jobs};
}

} // namespace schedlab
