#include "policies/shared/online_plan.hpp"
#include "policies/shared/plan_data_manager.hpp"
#include "policies/shared/plan_order.hpp"

namespace schedlab {
namespace {

// Plans each job when it arrives, or a graph without jobs at the start, and executes the plans. While a worker is down,
// other workers take over its ready tasks.
class OnlineStaticPolicy final : public Policy {
public:
  OnlineStaticPolicy(Context& context, std::function<Plan(Context&)> make_plan, CoreAllocation allocation)
      : Policy(context), make_plan_(std::move(make_plan)), allocation_(allocation), plan_(context),
        can_fail_(has_features(context.get_features(), Features::failures)), ready_tasks_(machine().workers().size()) {
    if (!graph().has_jobs() && graph().tasks().size() > 0) {
      plan_tasks(graph().tasks());
    }
  }

  void job_arrived(Job job) override {
    plan_tasks(graph().get_tasks(job));
    write_backs_.add_arrived_tasks();
  }

  void ready(Task task, Worker /*released_by*/) override {
    if (!plan_[task].is_queued) {
      plan_.requeue_task(task);
    }
    is_ready_[task] = true;
    for (const Worker worker : can_fail_ ? std::span(plan_[task].workers) : std::span<const Worker>()) {
      ready_tasks_[worker].insert(task_ranks_[task]);
    }
    if (data_manager_) {
      data_manager_->start_prefetching();
    }
  }

  std::optional<Task> next(Worker worker) override {
    const Task planned = plan_.get_first_task(worker);
    const bool can_start = planned != no_task && can_start_as_planned(planned, worker);
    const Task adopted = down_workers_.empty() ? no_task : find_adoptable_task(worker);
    if (adopted != no_task && (!can_start || plan_[adopted].position < plan_[planned].position)) {
      context().set_reason(adopted, "a worker of its plan is down");
      return commit_task(adopted, std::min(plan_[adopted].workers.size(), count_up_cores(worker)));
    }
    if (!can_start) {
      return std::nullopt;
    }
    for (const Worker helper : std::span(plan_[planned].workers).subspan(1)) {
      context().add_worker(planned, helper);
    }
    return commit_task(planned, plan_[planned].workers.size());
  }

  void finished(Task task, Worker /*worker*/) override {
    plan_.record_end(task);
    if (data_manager_ && !has_finished_[task]) {
      data_manager_->handle_task_end(task);
    }
    has_finished_[task] = true;
    if (const auto prefetches = output_prefetches_.extract(task)) {
      for (const auto& [datum, memory] : prefetches.mapped()) {
        context().prefetch(datum, memory);
      }
    }
    for (const Datum datum : data_manager_ ? std::span<const Datum>() : write_backs_.get_final_outputs(task)) {
      context().prefetch(datum, write_backs_.get_destination(datum));
    }
  }

  void worker_down(Worker worker) override { down_workers_.insert(worker); }
  void worker_up(Worker worker) override { down_workers_.erase(worker); }

  void arrived(Datum datum, Memory memory) override {
    if (data_manager_) {
      data_manager_->handle_arrival(datum, memory);
    }
  }
  void left(Datum datum, Memory memory) override {
    if (data_manager_) {
      data_manager_->handle_removal(datum, memory);
    }
  }
  std::optional<Datum> victim(Memory memory, const Victims& victims) override {
    return data_manager_ ? data_manager_->select_victim(memory, victims) : victims.first();
  }

private:
  void plan_tasks(IdRange<Task> tasks) {
    const Reservations& reservations = plan_.update_reservations(tasks.size());
    JobContext job(context(), tasks, allocate_cores(context(), tasks, allocation_), plan_.get_core_groups(),
                   reservations);
    const Plan plan = make_plan_(job);
    if (plan != job.get_schedule().plan) {
      record_schedule(job, plan);
    }
    const std::vector<Slot>& slots = job.get_schedule().slots;
    std::vector<Seconds> starts(slots.size());
    std::ranges::transform(slots, starts.begin(), &Slot::start);
    const std::vector<Task> order = sort_by_start_time(job, plan, true, std::move(starts));
    plan_.add_job(job, order, plan_transfers(job, order));
    is_ready_.resize(graph().tasks().size());
    has_finished_.resize(is_ready_.size());
    task_ranks_.resize(can_fail_ ? is_ready_.size() : 0);
    for (const Task task : can_fail_ ? tasks : IdRange<Task>(0)) {
      task_ranks_[task] = plan_[task].position;
    }
    if (!graph().has_jobs() && machine().memories().size() > 1) {
      data_manager_ = std::make_unique<PlanDataManager>(context(), sort_by_start_time(job, plan, true, {}),
                                                        get_assigned_workers(plan, tasks.size()), Forecast{});
    }
  }

  // Computes the slots and core sets of a plan that no Planner has built.
  static void record_schedule(const JobContext& job, const Plan& plan) {
    const std::vector<Task> order = sort_by_start_time(job, plan, true, {});
    const std::vector<Worker> workers = get_assigned_workers(plan, order.size());
    Planner planner(job);
    std::vector<Seconds> last_ends(plan.size());
    for (const Task task : order) {
      planner.place(task, planner.find_slot(task, std::span(&workers[task], 1), true, last_ends[workers[task]]));
      last_ends[workers[task]] = planner[task].end;
    }
    planner.plan();
  }

  // Returns each task's OnlinePlan::Entry::input_delay. With jobs, it also prefetches the initial values, and notes the
  // values to prefetch when their producers finish.
  std::vector<Seconds> plan_transfers(const JobContext& job, std::span<const Task> order) {
    std::vector<Seconds> input_delays(order.size());
    if (!graph().has_jobs() || job.graph().data().size() == 0 || machine().memories().size() == 1) {
      return input_delays;
    }
    const Dataflow flow(job);
    const std::vector<Slot>& slots = job.get_schedule().slots;
    for (const Task task : order) {
      const Memory memory = machine().memory(slots[task].worker);
      Seconds release_time = job.graph().get_release_time(task);
      Seconds arrival_time = release_time;
      for (const Dataflow::Edge& edge : flow.into(task)) {
        const bool is_initial = edge.from == no_task;
        const Memory source =
            is_initial ? job.graph()[flow.data(edge).front()].home : machine().memory(slots[edge.from].worker);
        const Seconds source_end = is_initial ? context().now() : slots[edge.from].end;
        release_time = std::max(release_time, source_end);
        arrival_time = std::max(arrival_time, source_end + flow.cost(edge, source, memory));
        for (const Datum datum : source == memory ? std::span<const Datum>() : flow.data(edge)) {
          if (is_initial) {
            context().prefetch(job.get_original(datum), memory);
          } else {
            output_prefetches_[job.get_original(edge.from)].emplace_back(job.get_original(datum), memory);
          }
        }
      }
      input_delays[task] = arrival_time == never ? 0 : arrival_time - release_time;
    }
    return input_delays;
  }

  std::size_t count_up_cores(Worker worker) const {
    return count_up_workers(context(), plan_.get_core_groups().get_group_of(worker));
  }

  bool is_idle(Worker worker) const { return context().is_up(worker) && context().committed(worker).empty(); }

  // A task is committed only once its cores are idle, because the engine offers no worker of a host on which a task
  // waits for cores.
  bool can_start_as_planned(Task task, Worker worker) const {
    const std::vector<Worker>& workers = plan_[task].workers;
    return is_ready_[task] && workers.front() == worker && plan_.is_first_in_all_queues(task) &&
           (workers.size() == 1 || std::ranges::all_of(workers, [&](Worker core) { return is_idle(core); }));
  }

  // Returns the earliest planned of the ready tasks of the workers that are down that `worker` can run, or no_task.
  Task find_adoptable_task(Worker worker) const {
    const std::size_t up_count = count_up_cores(worker);
    const auto is_adoptable = [&](const OnlinePlan::Position& rank) {
      return context().can_run(rank.task, worker) && graph().get_demand(rank.task).min_cores <= up_count;
    };
    Task best = no_task;
    for (const Worker down_worker : down_workers_) {
      const auto rank = std::ranges::find_if(ready_tasks_[down_worker], is_adoptable);
      if (rank != ready_tasks_[down_worker].end() && (best == no_task || *rank < task_ranks_[best])) {
        best = rank->task;
      }
    }
    return best;
  }

  Task commit_task(Task task, std::size_t core_count) {
    const std::vector<Worker>& workers = plan_[task].workers;
    if (graph().get_demand(task).is_moldable) {
      context().set_core_count(task, static_cast<std::uint32_t>(core_count));
    }
    for (const Worker worker : can_fail_ ? std::span(workers) : std::span<const Worker>()) {
      ready_tasks_[worker].erase(task_ranks_[task]);
    }
    is_ready_[task] = false;
    plan_.dequeue_task(task);
    return task;
  }

  std::function<Plan(Context&)> make_plan_;
  CoreAllocation allocation_;
  OnlinePlan plan_;
  bool can_fail_;
  std::vector<bool> is_ready_;
  std::vector<bool> has_finished_;
  std::set<Worker> down_workers_;
  // These two stay empty unless workers can fail.
  std::vector<OnlinePlan::Position> task_ranks_; // By task: its position when it was planned.
  std::vector<OnlinePlan::Queue> ready_tasks_;   // By worker: the ranks of its planned tasks that are ready.
  // A graph without jobs has a data manager, as under PlanFollower. Jobs use the two members after it.
  std::unique_ptr<PlanDataManager> data_manager_;
  std::unordered_map<Task, std::vector<std::pair<Datum, Memory>>> output_prefetches_;
  WriteBacks write_backs_{context()};
};

} // namespace

std::unique_ptr<Policy> make_static_policy(Context& context, std::function<Plan(Context&)> make_plan,
                                           CoreAllocation allocation) {
  const Graph& graph = context.graph();
  if (has_binding_demands(context) || graph.has_release_times() || graph.has_jobs() ||
      has_features(context.get_features(), Features::failures)) {
    return std::make_unique<OnlineStaticPolicy>(context, std::move(make_plan), allocation);
  }
  return std::make_unique<PlanFollower>(context, make_plan(context));
}

} // namespace schedlab
