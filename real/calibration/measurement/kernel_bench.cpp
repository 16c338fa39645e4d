#include "real/calibration/measurement/kernel_bench.hpp"

#include "real/calibration/measurement/bench.hpp"
#include "sched/engine/recorded_interference.hpp"

#include <schedlab/graph_builder.hpp>

#include <algorithm>

namespace schedlab::measure {
namespace {

Storage make_initial_storage(Storage storage) {
  if (storage.host != nullptr) { // Calling the user's initialiser a second time could have side effects.
    storage.initialise = [original = storage](std::byte* host, Shape) { pack_columns(original, host); };
  }
  storage.host = nullptr;
  storage.shape.stride = storage.shape.rows;
  return storage;
}

// Returns code that runs the kernel of `task` with that task's id and indices. `graph` and `program` must outlive it.
KernelCode make_trial_code(const Graph& graph, const Program& program, Task task) {
  const KernelCode* code = program.code[graph.kernel(task)].get();
  return {.name = code->name,
          .cpu = [code, &graph, task](const CpuTask& trial) { code->cpu(CpuTask({trial, graph, task})); },
          .cuda =
              [code, &graph, task](const CudaTask& trial) {
                code->cuda(CudaTask({trial, graph, task}, trial.stream(), trial.status(), trial.multiprocessors()));
              }};
}

} // namespace

struct KernelBench::RoundPlan {
  GraphBuilder builder;
  Program program;
  Kernel restore;
  Datum first_slot;
  std::vector<TransferSample> transfers;

  Kernel add_kernel(const std::string& name, std::shared_ptr<const KernelCode> code) {
    program.code.resize(builder.graph().kernels().size());
    program.code.push_back(std::move(code));
    return builder.add_kernel({.name = name, .source = CostSource::seconds});
  }
  Kernel add_kernel(const KernelCode& code) { return add_kernel(code.name, std::make_shared<KernelCode>(code)); }

  Datum add_datum(const std::string& name, Storage storage) {
    storage.needs_pinning = false;
    program.data.push_back(std::move(storage));
    return builder.add_datum({.name = name, .bytes = program.data.back().get_byte_count(), .home = no_memory});
  }
};

KernelBench::KernelBench(const Graph& graph, const Program& program, std::span<const Task> representative_tasks,
                         Hardware& hardware)
    : graph_(graph), program_(program), hardware_(hardware) {
  for (const Task representative_task : representative_tasks) {
    KernelState& kernel_state = kernels_.emplace_back(KernelState{representative_task, {}, {}});
    const auto accesses = graph.accesses(representative_task);
    for (const auto [datum, mode] : accesses) {
      add_operand(kernel_state, datum, mode);
    }
    if (graph.is_merge(representative_task)) {
      add_operand(kernel_state, accesses.front().datum, Mode::read, true);
    }
  }
  initial_values_.allocate_data();
}

void KernelBench::add_operand(KernelState& kernel_state, Datum datum, Mode mode, bool is_separate) {
  const auto existing =
      std::ranges::find(kernel_state.source_indices, datum, [&](Datum origin) { return source_data_[origin]; });
  const Datum origin =
      is_separate || existing == kernel_state.source_indices.end() ? Datum(source_data_.size()) : *existing;
  if (origin == source_data_.size()) {
    kernel_state.source_indices.push_back(origin);
    kernel_state.footprint += graph_[datum].bytes;
    source_data_.push_back(datum);
    is_written_.push_back(false);
    is_updated_.push_back(false);
    initial_values_.data.push_back(make_initial_storage(program_.data[datum]));
  }
  is_written_[origin] = is_written_[origin] || mode != Mode::read;
  is_updated_[origin] = is_updated_[origin] || (mode != Mode::read && mode != Mode::write && mode != Mode::scratch);
  kernel_state.operands.push_back({origin, mode == Mode::read ? Mode::read : Mode::read_write});
}

// Adds clones of the operands of `calls`, and the tasks that initialise them. Returns the accesses of each call.
std::vector<std::vector<Access>> KernelBench::add_operands(RoundPlan& plan, Worker worker,
                                                           std::span<const KernelCall> calls) const {
  std::vector<std::vector<Access>> call_operands;
  std::vector<Datum> latest_clones(source_data_.size(), no_datum);
  for (const KernelCall& call : calls) {
    std::uint64_t reuse_mask = call.reuse_mask;
    for (const Datum origin : kernels_[call.kernel].source_indices) {
      if (is_written_[origin] || latest_clones[origin] == no_datum || reuse_mask % 2 == 0) {
        latest_clones[origin] = plan.add_datum(graph_[source_data_[origin]].name, initial_values_.data[origin]);
        add_restore_task(plan, worker, latest_clones[origin], origin);
      }
      reuse_mask /= 2;
    }
    for (Access& access : call_operands.emplace_back(kernels_[call.kernel].operands)) {
      access.datum = latest_clones[access.datum];
    }
  }
  return call_operands;
}

void KernelBench::add_restore_task(RoundPlan& plan, Worker worker, Datum clone, Datum origin) const {
  plan.builder.add_task({.kernel = plan.restore, .indices = {static_cast<int>(origin), -1, -1}, .pinned = worker},
                        {{clone, Mode::write}});
}

Graph KernelBench::finish_plan(RoundPlan& plan) {
  SlabLayout layout;
  for (Storage& storage : plan.program.data) {
    layout.add_buffer(storage.host, storage.get_byte_count());
  }
  // The slab is reused from round to round, and only CPU workers access it.
  clone_slab_ = layout.allocate_slab(std::move(clone_slab_));
  Graph graph = plan.builder.finish();
  plan.program.code.resize(graph.kernels().size());
  return graph;
}

void KernelBench::add_traffic(RoundPlan& plan, const Machine& machine, const BenchRound& round, Task after) {
  if (!traffic_) {
    traffic_.emplace(hardware_, TrafficGenerator::max_bytes);
  }
  // These data represent the slots of the traffic buffer in the record. No task accesses them.
  plan.first_slot = Datum(plan.program.data.size());
  for (std::size_t slot = 0; slot < TrafficGenerator::slot_count; ++slot) {
    plan.add_datum("slot", {.shape = {traffic_->get_transfer_size(slot), 1, traffic_->get_transfer_size(slot)}});
  }
  const Datum buffer =
      plan.add_datum("traffic", {.shape = {TrafficGenerator::max_bytes, 1, TrafficGenerator::max_bytes}});
  const Worker worker = round.calls.front().first;
  const Memory own_memory = machine.memory(worker);
  const std::vector<Worker> peers = list_class_workers(machine, machine.class_of(worker));
  const Memory peer_memory = machine.memory(peers.front() == worker ? peers.back() : peers.front());
  std::vector<const Route*> routes;
  for (const Route& route : machine.routes) {
    if ((round.traffic[0] && route.from == 0 && route.to == own_memory) ||
        (round.traffic[1] && route.from == own_memory && route.to == 0) ||
        (round.traffic[2] && route.from == peer_memory && route.to == own_memory)) {
      routes.push_back(&route);
    }
  }
  const auto generate_traffic = [&, routes](const CudaTask& task) {
    plan.transfers = traffic_->run_transfers(machine, routes, task.untyped(0).data, round.duration);
  };
  plan.builder.add_task(
      {.kernel = plan.add_kernel({"traffic", {}, generate_traffic}), .pinned = worker, .after = std::span(&after, 1)},
      {{buffer, Mode::write}});
}

void KernelBench::add_kernels(RoundPlan& plan) const {
  plan.program.slabs = initial_values_.slabs;
  for (const KernelState& kernel_state : kernels_) {
    plan.add_kernel(make_trial_code(graph_, program_, kernel_state.representative_task));
  }
  const auto get_initial_value = [this](const RunningTask& task) -> const Storage& {
    return initial_values_.data[task.index(0)];
  };
  plan.restore = plan.add_kernel(
      {"restore",
       [get_initial_value](const CpuTask& task) { pack_columns(get_initial_value(task), task.untyped(0).data); },
       [this, get_initial_value](const CudaTask& task) {
         hardware_[task.worker()].gpu->fill_memory(task.untyped(0).data, get_initial_value(task).get_byte_count(),
                                                   get_initial_value(task).host);
       }});
}

void KernelBench::add_call(RoundPlan& plan, Worker worker, std::size_t kernel, std::span<const Access> operands) const {
  const Task representative_task = kernels_[kernel].representative_task;
  const Task task = plan.builder.add_task(
      {.kernel = Kernel(kernel), .indices = graph_.indices(representative_task), .pinned = worker}, operands);
  plan.program.add_argument(task, program_.get_argument(representative_task));
}

bool KernelBench::has_updated_operands() const { return std::ranges::contains(is_updated_, true); }

Seconds KernelBench::run_loop(const Machine& machine, const BenchLoop& loop, const std::function<void()>& on_start) {
  RoundPlan plan;
  add_kernels(plan);
  const Kernel reset_kernel =
      plan.add_kernel({"reset", {}, [&](const CudaTask& task) {
                         hardware_[task.worker()].gpu->fill_memory(task.untyped(1).data,
                                                                   initial_values_.data[task.index(0)].get_byte_count(),
                                                                   task.untyped(0).data);
                       }});
  const std::vector<Access>& operands = kernels_.front().operands;
  for (const Worker worker : loop.workers) {
    // The last clone keeps the initial values.
    const auto clones = add_operands(plan, worker, std::vector<KernelCall>(loop.clone_count + 1, {0}));
    for (std::size_t pass = 0; pass < loop.pass_count; ++pass) {
      for (std::size_t clone = 0; clone < loop.clone_count; ++clone) {
        for (std::size_t index = 0; index < operands.size(); ++index) {
          if (const Datum origin = operands[index].datum; is_updated_[origin]) {
            plan.builder.add_task(
                {.kernel = reset_kernel, .indices = {static_cast<int>(origin), -1, -1}, .pinned = worker},
                {{clones.back()[index].datum, Mode::read}, {clones[clone][index].datum, Mode::write}});
          }
        }
      }
      for (std::size_t clone = 0; clone < loop.clone_count && loop.calls_kernel; ++clone) {
        add_call(plan, worker, 0, clones[clone]);
      }
    }
  }
  const Graph graph = finish_plan(plan);
  on_start();
  return run_in_order(graph, plan.program, machine, hardware_).makespan;
}

RoundResult KernelBench::run_round(const Machine& machine, const BenchRound& round) {
  RoundPlan plan;
  add_kernels(plan);
  const Kernel hold_kernel =
      plan.add_kernel({"hold", {}, [&](const CudaTask& task) { occupy_gpu(task, round.hold_time); }});
  std::vector<std::vector<std::vector<Access>>> operands;
  operands.reserve(round.calls.size());
  for (const auto& [worker, calls] : round.calls) {
    operands.push_back(add_operands(plan, worker, calls));
  }
  plan.builder.barrier();
  const auto first_hold_task = Task(plan.builder.graph().tasks().size());
  for (std::size_t worker_index = 0; worker_index < round.calls.size(); ++worker_index) {
    const auto& [worker, calls] = round.calls[worker_index];
    if (round.hold_time > 0) {
      plan.builder.add_task({.kernel = hold_kernel, .pinned = worker});
    }
    for (std::size_t index = 0; index < calls.size(); ++index) {
      add_call(plan, worker, calls[index].kernel, operands[worker_index][index]);
    }
  }
  if (round.traffic != std::array<bool, 3>{}) {
    add_traffic(plan, machine, round, first_hold_task);
  }
  const Graph graph = finish_plan(plan);

  Clock::time_point origin;
  Record record = run_in_order(graph, plan.program, machine, hardware_, &origin);
  for (const auto& [route, slot, bytes, result] : plan.transfers) {
    record.transfers.push_back({Datum(plan.first_slot + slot), route->from, route->to, TransferCause::demand,
                                compute_elapsed_time(origin, result.start), compute_elapsed_time(origin, result.end)});
  }
  for (const Task task : graph.tasks()) {
    if (graph.kernel(task) > plan.restore) { // The hold and traffic tasks do no work.
      record.tasks[task].end = record.tasks[task].start;
    }
  }
  return {collect_samples(graph, machine, record, origin), std::move(plan.transfers)};
}

std::vector<Sample> KernelBench::run_timed_round(const Machine& machine, const TimedRound& round) {
  RoundPlan plan;
  add_kernels(plan);
  std::vector<std::vector<std::vector<Access>>> operands;
  operands.reserve(round.calls.size());
  for (const auto& [worker, calls] : round.calls) {
    operands.push_back(add_operands(plan, worker, calls));
  }
  plan.builder.barrier();
  const auto first_task = Task(plan.builder.graph().tasks().size());
  for (std::size_t worker_index = 0; worker_index < round.calls.size(); ++worker_index) {
    const auto& [worker, calls] = round.calls[worker_index];
    for (std::size_t step = 0; step < round.pass_count * calls.size(); ++step) {
      const std::size_t kernel = calls[step % calls.size()].kernel;
      const std::vector<Access>& clones = operands[worker_index][step % calls.size()];
      add_call(plan, worker, kernel, clones);
      const bool is_repeated = step / calls.size() + 1 < round.pass_count;
      for (std::size_t index = 0; index < clones.size() && is_repeated; ++index) {
        if (const Datum origin = kernels_[kernel].operands[index].datum; is_updated_[origin]) {
          add_restore_task(plan, worker, clones[index].datum, origin);
        }
      }
    }
  }
  const Graph graph = finish_plan(plan);

  // Each worker's deadline counts from its first call, and only its own thread accesses it.
  std::vector<std::optional<Clock::time_point>> deadlines(machine.workers().size());
  std::vector<std::uint8_t> is_skipped(graph.tasks().size());
  const auto duration = std::chrono::round<Clock::duration>(std::chrono::duration<double>(round.duration));
  for (std::shared_ptr<const KernelCode>& code : plan.program.code) {
    if (code) {
      code = std::make_shared<KernelCode>(KernelCode{code->name, [&, original = code](const CpuTask& task) {
                                                       auto& deadline = deadlines[task.worker()];
                                                       if (deadline && Clock::now() > deadline.value()) {
                                                         is_skipped[task.id()] = 1;
                                                         return;
                                                       }
                                                       if (!deadline && task.id() >= first_task) {
                                                         deadline = Clock::now() + duration;
                                                       }
                                                       original->cpu(task);
                                                     }});
    }
  }
  Clock::time_point origin;
  Record record = run_in_order(graph, plan.program, machine, hardware_, &origin);
  for (const Task task : graph.tasks()) {
    record.tasks[task].start = is_skipped[task] != 0 ? -1 : record.tasks[task].start;
  }
  return collect_samples(graph, machine, record, origin);
}

std::vector<Sample> KernelBench::collect_samples(const Graph& graph, const Machine& machine, const Record& record,
                                                 Clock::time_point origin) const {
  const auto task_features = compute_recorded_interference(graph, machine, record.tasks, record.transfers);
  std::vector<Sample> samples;
  for (const Task task : graph.tasks()) {
    if (const TaskRecord& task_record = record.tasks[task];
        graph.kernel(task) < kernels_.size() && task_record.start >= 0) {
      samples.push_back(
          {graph.kernel(task),
           task_record.worker,
           {task_record.end - task_record.start, task_features[task]},
           task_record.end - task_record.launched,
           record.submissions.empty() ? 0 : record.submissions[task],
           origin + std::chrono::round<Clock::duration>(std::chrono::duration<double>(task_record.start))});
    }
  }
  return samples;
}

} // namespace schedlab::measure
