#pragma once

#include "sched/engine/policy_registry.hpp"
#include "sim/simulate.hpp"
#include "support/test.hpp"
#include "traces/check.hpp"

#include <schedlab/graph_builder.hpp>

#include <fmt/format.h>

namespace schedlab::test {

// A FIFO policy that handles every feature, and logs its callbacks as "time event".
class LoggingPolicy : public Policy {
public:
  LoggingPolicy(Context& context, std::vector<std::string>& log) : Policy(context), log_(log) {}

  void ready(Task task, Worker /*released_by*/) override {
    log_event("ready " + graph().name(task));
    queue_.push(task);
  }
  std::optional<Task> next(Worker worker) override {
    if (!context().is_up(worker)) {
      log_event("offered a worker that is down");
    }
    return queue_.pop_runnable_on(worker);
  }
  void job_arrived(Job job) override {
    log_event(fmt::format("job {} with {} tasks known", graph()[job].name, graph().tasks().size()));
  }
  void worker_down(Worker worker) override { log_event("down " + machine()[worker].name); }
  void worker_up(Worker worker) override { log_event("up " + machine()[worker].name); }
  void aborted(Task task, Worker worker) override {
    log_event(fmt::format("aborted {} on {}", graph().name(task), machine()[worker].name));
  }
  void run_finished() override { log_event("run finished"); }

private:
  void log_event(const std::string& event) { log_.push_back(fmt::format("{} {}", context().now(), event)); }

  std::vector<std::string>& log_;
  TaskQueue queue_{context()};
};

// A small run whose schedule a test states in full. The machine has hosts of CPU workers w0, w1 and so on, and
// transfers one byte per second between any two.
class WorkedCase {
public:
  WorkedCase(std::size_t host_count, std::size_t core_count) {
    for (const Memory host : IdRange<Memory>(host_count)) {
      machine.memory_list.push_back({fmt::format("host{}", +host)});
      for (std::size_t core = 0; core < core_count; ++core) {
        machine.worker_list.push_back({fmt::format("w{}", machine.worker_list.size()), WorkerClass{0}, host});
      }
    }
  }

  Task add_task(std::string_view name, Seconds cost, TaskSpec spec = {}, std::initializer_list<Access> accesses = {}) {
    spec.kernel = kernel;
    spec.name = name;
    spec.scale = cost;
    return builder.add_task(spec, accesses);
  }
  // `up` may be `never`.
  void add_outage(Memory host, Seconds down, Seconds up) {
    machine.state_profiles.push_back({host, {{down, false}}});
    if (up != never) {
      machine.state_profiles.back().changes.push_back({up, true});
    }
  }

  // Simulates the run, and checks the trace of a complete one.
  template <class PolicyClass = LoggingPolicy> Record simulate_run() {
    graph = builder.finish();
    costs = std::make_unique<Costs>(graph, machine);
    const auto make = [this](Context& context) { return std::make_unique<PolicyClass>(context, log); };
    problem = std::make_unique<Problem>(
        Problem{graph, machine, *costs, {.name = "fifo", .make = make, .features = Features::all}, settings});
    Record record = simulate(*problem);
    if (record.failure.empty()) {
      RunInfo run;
      run.settings = settings;
      const Verdict verdict = check_trace(make_trace(graph, machine, record, run));
      INFO(verdict.format_text());
      CHECK(verdict.is_legal());
    }
    return record;
  }

  // Returns each execution as "task start-end workers", ordered by start and then by task. A failed one ends in "!".
  std::vector<std::string> format_schedule(const Record& record) const {
    std::multimap<std::pair<Seconds, Task>, std::string> executions;
    const auto add_execution = [&](Task task, const TaskRecord& entry, std::span<const Worker> helpers,
                                   bool has_failed) {
      std::string text =
          fmt::format("{} {}-{} {}", graph.name(task), entry.start, entry.end, machine[entry.worker].name);
      for (const Worker helper : helpers) {
        text += "+" + machine[helper].name;
      }
      executions.emplace(std::pair(entry.start, task), has_failed ? text + "!" : text);
    };
    for (const Task task : graph.tasks()) {
      add_execution(task, record.tasks[task],
                    record.helpers.contains(task) ? record.helpers.at(task) : std::span<const Worker>(), false);
    }
    for (const AttemptRecord& attempt : record.attempts) {
      add_execution(attempt.task, attempt.record, attempt.helpers, attempt.has_failed);
    }
    std::vector<std::string> lines;
    lines.reserve(executions.size());
    for (const auto& [key, text] : executions) {
      lines.push_back(text);
    }
    return lines;
  }

  Machine machine{.name = "hosts", .class_list = {{.name = "cpu"}}, .network = Network::ideal, .ideal_path = {0, 1}};
  GraphBuilder builder;
  Kernel kernel = builder.add_kernel({.name = "work", .source = CostSource::seconds});
  RunSettings settings;
  std::vector<std::string> log;
  Graph graph;
  std::unique_ptr<Costs> costs;
  std::unique_ptr<Problem> problem;
};

using Lines = std::vector<std::string>;

inline TaskSpec make_rigid_spec(std::uint32_t core_count) { return {.kernel = {}, .demand = {core_count, core_count}}; }
inline TaskSpec make_pinned_spec(std::uint32_t worker) { return {.kernel = {}, .pinned = Worker{worker}}; }

} // namespace schedlab::test
