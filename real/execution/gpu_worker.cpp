#include "real/execution/workers.hpp"

#include <fmt/format.h>

#include <deque>

namespace schedlab::execution {

// Submits the commands of all workers of a GPU to its streams, and reports their completions by polling events.
class WorkerThreads::GpuWorker {
public:
  GpuWorker(WorkerThreads& threads, Worker worker)
      : threads_(threads), dispatcher_(threads.dispatcher_), worker_(worker) {
    for (const Worker other : threads.machine_.workers()) {
      if (threads.hardware_[other].thread_owner == worker) {
        streams_.push_back({other, *threads.hardware_[other].gpu, Queue::kernels});
      }
    }
    for (const Queue queue : {Queue::from_host, Queue::to_host, Queue::from_peer}) {
      streams_.push_back({worker, *threads.hardware_[worker].gpu, queue});
    }
  }
  GpuWorker(const GpuWorker&) = delete;
  GpuWorker& operator=(const GpuWorker&) = delete;
  ~GpuWorker() {
    for (const Stream& stream : streams_) {
      if (stream.queue == Queue::kernels) {
        stream.gpu.discard_jobs();
      }
    }
  }

  void run_loop() {
    const auto attachment = streams_.front().gpu.attach_thread();
    for (const Stream& stream : streams_) {
      if (stream.worker != worker_) {
        static_cast<void>(stream.gpu.attach_thread()); // Synchronises its clock.
      }
    }
    WorkerChannel& channel = dispatcher_.register_worker(worker_);
    for (Dispatcher::InputWatch watch; !dispatcher_.is_stopped();) {
      if (channel.commands.has_item()) {
        const Command& command = channel.commands.pop();
        channel.classify_task(false);
        command.header.task == no_task ? start_transfer(command) : start_task(command);
      } else if (in_flight_count_ == 0) {
        dispatcher_.wait_for_command(worker_);
      } else if (collect_completions(channel)) {
        dispatcher_.flush_completions(worker_);
      } else {
        dispatcher_.poll_input(worker_, watch);
      }
    }
  }

private:
  using Queue = Gpu::Queue;

  struct Job {
    Task task;
    Completion completion;
  };

  struct Stream {
    Worker worker;
    Gpu& gpu;
    Queue queue;
    std::deque<Job> jobs{};
    Clock::time_point last_end{};
  };

  Stream& find_stream(Worker worker, Queue queue) {
    return *std::ranges::find_if(
        streams_, [&](const Stream& stream) { return stream.worker == worker && stream.queue == queue; });
  }

  void track_job(Stream& stream, Task task, const Completion& completion) {
    stream.jobs.push_back({task, completion});
    ++in_flight_count_;
  }

  void start_task(const Command& command) {
    const Task task = command.header.task;
    Stream& stream = find_stream(command.stream, Queue::kernels);
    std::unique_lock synchronous_lock(threads_.synchronous_mode_mutex_, std::defer_lock);
    if (threads_.hardware_.is_synchronous()) {
      synchronous_lock.lock();
    }
    const auto submission_time = Clock::now();
    try {
      stream.gpu.launch_kernel(
          [&](CUstream_st* handle, int* status) { enqueue_task(command, stream.gpu, handle, status); });
      if (synchronous_lock) {
        stream.gpu.synchronise_streams();
      }
    } catch (const DeviceFault& fault) {
      if (!synchronous_lock) {
        throw;
      }
      dispatcher_.fail_task(task, stream.worker, fault.what());
    } catch (...) {
      dispatcher_.fail_task(task, stream.worker, describe_current_exception());
    }
    track_job(stream, task,
              {.kind = EngineEvent::Kind::task_finished,
               .id = stream.worker,
               .start = submission_time,
               .submission = compute_elapsed_time(submission_time, Clock::now())});
  }

  void enqueue_task(const Command& command, Gpu& gpu, CUstream_st* stream, int* status) {
    for (const auto [storage, address] : command.get_identity_fills()) {
      gpu.fill_memory(address, storage->get_byte_count(),
                      storage->identity.empty() ? nullptr : get_identity_values(*storage));
    }
    if (const KernelCode* code = command.header.code) {
      command.for_each_call(command.stream, gpu.get_locals(), [&](const RunningTask& task) {
        code->cuda(CudaTask(task, stream, status, gpu.get_multiprocessor_count()));
      });
    }
  }

  const std::byte* get_identity_values(const Storage& storage) {
    std::vector<std::byte>& values = identity_values_[{storage.get_byte_count(), storage.identity}];
    if (values.empty()) {
      values.resize(storage.get_byte_count());
      fill_identity(storage, values.data());
    }
    return values.data();
  }

  void start_transfer(const Command& command) {
    const auto submission_time = Clock::now();
    Stream& stream = find_stream(worker_, command.transfer_queue);
    stream.gpu.enqueue_transfer(stream.queue, command.transfer);
    track_job(stream, no_task, {EngineEvent::Kind::transfer_finished, command.transfer_id, submission_time});
  }

  bool collect_completions(WorkerChannel& channel) {
    const std::size_t previous_count = in_flight_count_;
    for (Stream& stream : streams_) {
      while (const auto result = stream.jobs.empty() ? std::nullopt : stream.gpu.poll_queue(stream.queue)) {
        auto [task, completion] = stream.jobs.front();
        if (result->status != 0) {
          dispatcher_.fail_task(task, stream.worker, fmt::format("the device code reported status {}", result->status));
          return false;
        }
        // The clocks agree only to microseconds, so the times are clamped between the job's submission and this poll.
        const auto poll_time = Clock::now();
        completion.start = std::clamp(result->start, std::max(completion.start, stream.last_end), poll_time);
        completion.end = stream.last_end = std::clamp(result->end, completion.start, poll_time);
        channel.completions.push(completion);
        stream.jobs.pop_front();
        --in_flight_count_;
      }
    }
    return in_flight_count_ < previous_count;
  }

  WorkerThreads& threads_;
  Dispatcher& dispatcher_;
  Worker worker_;
  std::deque<Stream> streams_;
  std::size_t in_flight_count_ = 0;
  // By size and element. The card may read them at any time until the run ends.
  std::map<std::pair<Bytes, std::vector<std::byte>>, std::vector<std::byte>> identity_values_;
};

void WorkerThreads::run_gpu_worker(Worker worker) {
  GpuWorker gpu_worker(*this, worker);
  try {
    gpu_worker.run_loop();
  } catch (const DeviceFault& fault) {
    // In synchronous mode, the thread of the faulting task holds this mutex until it has reported that task.
    const std::lock_guard lock(synchronous_mode_mutex_);
    dispatcher_.fail_run_with_suspects(
        fmt::format("a kernel faulted on the card of {}: {}", machine_[worker].name, fault.what()),
        [&hardware = hardware_, worker](Worker other) { return hardware[other].card == hardware[worker].card; });
  } catch (...) {
    dispatcher_.fail_run(fmt::format("{} failed: {}", machine_[worker].name, describe_current_exception()));
  }
}

} // namespace schedlab::execution
