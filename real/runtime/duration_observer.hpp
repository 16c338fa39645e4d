#pragma once

#include "real/runtime/kernel_table.hpp"
#include "sched/engine/event_sink.hpp"

namespace schedlab::library {

// Learns estimates from the tasks that finish, and passes every event on to another sink.
class DurationObserver final : public EventSink {
public:
  // The arguments must outlive this object. `next` may be null.
  DurationObserver(const Graph& graph, KernelTable& kernels, EventSink* next)
      : graph_(graph), kernels_(kernels), next_(next) {}

  void on_task_ready(Task task, Seconds time) override {
    if (graph_.is_streamed()) { // The estimates of a batch stay as its policy first saw them.
      kernels_.prepare_costs(graph_.kernel(task));
    }
    forward_event(&EventSink::on_task_ready, task, time);
  }
  void on_task_committed(Task task, Worker worker, Seconds time) override {
    executions_.resize(std::max(executions_.size(), task + std::size_t{1}));
    executions_[task] = {worker, 0};
    forward_event(&EventSink::on_task_committed, task, worker, time);
  }
  void on_private_use(const PrivateUse& use) override {
    ++executions_[use.task].private_use_count;
    forward_event(&EventSink::on_private_use, use);
  }
  void on_task_finished(Task task, Seconds start, Seconds end, Seconds time) override {
    // A merge calls its kernel once for each partial value.
    const double call_count = graph_.is_merge(task) ? executions_[task].private_use_count : 1;
    kernels_.add_observation(graph_.kernel(task), executions_[task].worker, (end - start) / call_count);
    forward_event(&EventSink::on_task_finished, task, start, end, time);
  }

  void on_task_taken_back(Task task) override { forward_event(&EventSink::on_task_taken_back, task); }
  void on_task_allocated(Task task, Seconds time) override { forward_event(&EventSink::on_task_allocated, task, time); }
  void on_task_launched(Task task, Seconds time) override { forward_event(&EventSink::on_task_launched, task, time); }
  void on_transfer(const TransferRecord& transfer) override { forward_event(&EventSink::on_transfer, transfer); }
  void on_eviction(const EvictionRecord& eviction) override { forward_event(&EventSink::on_eviction, eviction); }
  void on_private_datum(Datum id, const PrivateDatum& datum) override {
    forward_event(&EventSink::on_private_datum, id, datum);
  }
  void on_decision(const Decision& decision) override { forward_event(&EventSink::on_decision, decision); }
  void on_reason(Task task, Seconds time, std::string_view text) override {
    forward_event(&EventSink::on_reason, task, time, text);
  }

private:
  struct Execution {
    Worker worker;
    std::uint32_t private_use_count;
  };

  template <class Handler, class... Arguments> void forward_event(Handler handler, const Arguments&... arguments) {
    if (next_ != nullptr) {
      (next_->*handler)(arguments...);
    }
  }

  const Graph& graph_;
  KernelTable& kernels_;
  EventSink* next_;
  std::vector<Execution> executions_; // By task.
};

} // namespace schedlab::library
