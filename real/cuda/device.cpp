#include "real/cuda/device.hpp"

#include "sched/support/text.hpp"

#include <array>
#include <mutex>
#include <utility>

namespace schedlab::cuda {
namespace {

using namespace std::chrono_literals;

// Exceeds the engine's maximum lookahead, and the number of transfers that all peers can have in flight.
constexpr std::size_t queue_capacity = 256;

// Queries `event`. An error comes from earlier work on the card, so it is thrown as a DeviceFault.
bool is_event_complete(cudaEvent_t event) {
  const cudaError_t error = cudaEventQuery(event);
  if (error != cudaSuccess && error != cudaErrorNotReady) {
    throw DeviceFault(describe_error(error));
  }
  return error == cudaSuccess;
}

// An event with a known host time, from which the host times of later events are computed.
struct ReferenceEvent {
  Event event = create_event();
  Clock::time_point time{};

  Clock::time_point to_host_time(const Event& later_event) const {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, event.get(), later_event.get()), "cudaEventElapsedTime");
    return time + std::chrono::round<Clock::duration>(std::chrono::duration<double, std::milli>(milliseconds));
  }
};

// Converts event times to host times. The clocks drift and elapsed times are floats, so the reference event is renewed
// periodically.
class EventClock {
public:
  explicit EventClock(cudaStream_t stream) : stream_(stream) {}

  void synchronise_clocks() {
    constexpr int attempt_count = 8;
    Clock::duration min_window = Clock::duration::max();
    for (int attempt = 0; attempt < attempt_count; ++attempt) {
      min_window = std::min(min_window, try_update_reference(min_window));
    }
    tolerance_ = 2 * min_window;
  }

  void refresh_if_due(Clock::duration grace_period = {}) {
    if (Clock::now() > next_refresh_time_ + grace_period) {
      try_update_reference(tolerance_);
    }
  }
  const std::shared_ptr<ReferenceEvent>& get_reference() const { return reference_; }

private:
  // Records an event and polls it. If that window is shorter than `max_window`, the event becomes the reference, at the
  // window's midpoint. Returns the window.
  Clock::duration try_update_reference(Clock::duration max_window) {
    auto candidate = std::make_shared<ReferenceEvent>();
    const auto before = Clock::now();
    check(cudaEventRecord(candidate->event.get(), stream_), "cudaEventRecord");
    while (!is_event_complete(candidate->event.get()) && Clock::now() - before < max_window) {
    }
    const auto window = Clock::now() - before;
    next_refresh_time_ = before + 10ms;
    if (window < max_window) {
      candidate->time = before + window / 2;
      reference_ = std::move(candidate);
      next_refresh_time_ = before + 50ms;
    }
    return window;
  }

  cudaStream_t stream_;
  std::shared_ptr<ReferenceEvent> reference_;
  Clock::time_point next_refresh_time_;
  Clock::duration tolerance_{};
};

// The primary context of a card, or a green context on a partition of it. The constructor makes it current.
class Context {
public:
  Context(int card, const CUdevResource* partition) : card_(card) {
    check(cudaSetDevice(card), "cudaSetDevice");
    check(cudaDeviceGetAttribute(&multiprocessors_, cudaDevAttrMultiProcessorCount, card), "cudaDeviceGetAttribute");
    if (partition == nullptr) {
      SCHEDLAB_DRIVER(cuCtxGetCurrent, 4000, &context_);
      return;
    }
    CUdevResource resource = *partition;
    CUdevResourceDesc description = nullptr;
    SCHEDLAB_DRIVER(cuDevResourceGenerateDesc, 12040, &description, &resource, 1U);
    SCHEDLAB_DRIVER(cuGreenCtxCreate, 12040, &green_context_, description, card, CU_GREEN_CTX_DEFAULT_STREAM);
    SCHEDLAB_DRIVER(cuCtxFromGreenCtx, 12040, &context_, green_context_);
    multiprocessors_ = static_cast<int>(resource.sm.smCount);
    make_current();
  }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() {
    if (green_context_ != nullptr) {
      ignore_errors([&] {
        SCHEDLAB_DRIVER(cuCtxSetCurrent, 4000, CUcontext{});
        check(cudaSetDevice(card_), "cudaSetDevice");
        SCHEDLAB_DRIVER(cuGreenCtxDestroy, 12040, green_context_);
      });
    }
  }

  void make_current() const { SCHEDLAB_DRIVER(cuCtxSetCurrent, 4000, context_); }
  // A green context may be current on only one thread at a time, so the result restores the previous context.
  std::shared_ptr<void> make_current_scoped() const {
    CUcontext previous_context = nullptr;
    SCHEDLAB_DRIVER(cuCtxGetCurrent, 4000, &previous_context);
    make_current();
    return {nullptr, [previous_context](void*) {
              ignore_errors([&] { SCHEDLAB_DRIVER(cuCtxSetCurrent, 4000, previous_context); });
            }};
  }
  int get_multiprocessor_count() const { return multiprocessors_; }
  bool is_partition() const { return green_context_ != nullptr; }

  // Creates a stream in the current context.
  static Stream create_stream(unsigned flags = cudaStreamNonBlocking) {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, flags), "cudaStreamCreateWithFlags");
    return Stream(stream);
  }

private:
  int card_;
  int multiprocessors_ = 0;
  CUgreenCtx green_context_ = nullptr;
  CUcontext context_ = nullptr;
};

// A stream to which several threads submit, under `mutex`.
struct SharedStream {
  Stream stream = Context::create_stream();
  std::mutex mutex;
};

// A copy engine serves one stream until that stream is empty, which would starve the other logical GPUs of the card.
// They therefore share one stream per direction. The streams belong to the primary context, which any thread may use.
struct HostStreams {
  SharedStream from_host;
  SharedStream to_host;
};

// What the streams of one GPU share. The constructor makes `context` current.
struct GpuResources {
  GpuResources(int card, Bytes capacity, const CUdevResource* partition, const CUdevResource* remainder,
               std::shared_ptr<HostStreams> shared)
      : host_streams(std::move(shared)),
        transfer_context(remainder != nullptr ? std::make_unique<Context>(card, remainder) : nullptr),
        context(card, partition) {
    void* memory = nullptr;
    if (const cudaError_t error = cudaMalloc(&memory, std::max<Bytes>(capacity, 1)); error != cudaSuccess) {
      cudaGetLastError();
      throw RunError(fmt::format("cannot allocate {} on card {}: {}; lower gpu_memory", format_bytes(capacity), card,
                                 describe_error(error)));
    }
    arena.reset(memory);
  }

  std::shared_ptr<HostStreams> host_streams; // This and transfer_context are null on a whole card.
  // A transfer within a card runs as a kernel. On the `remainder` multiprocessors, it neither waits for a task nor
  // slows one.
  std::unique_ptr<Context> transfer_context;
  Context context;
  Stream clock_stream = Context::create_stream();
  DeviceMemory arena;
};

class Device final : public Gpu {
public:
  // The context of `resources` must be current.
  Device(std::shared_ptr<GpuResources> resources, bool makes_transfers)
      : resources_(std::move(resources)), context_(resources_->context), clock_(resources_->clock_stream.get()) {
    void* memory = nullptr;
    check(cudaHostAlloc(&memory, queue_capacity * sizeof(int), cudaHostAllocMapped | cudaHostAllocPortable),
          "cudaHostAlloc");
    statuses_.reset(memory);
    job_queues_.resize(makes_transfers ? 4 : 1);
    for (JobQueue& job_queue : job_queues_) {
      for (Job& job : job_queue.jobs) {
        job = {create_event(), create_event()};
      }
    }
    // On a whole card, this orders a kernel that is put on the default stream by mistake with its task's events.
    get_job_queue(Queue::kernels).use_own_stream(Context::create_stream(cudaStreamDefault));
    if (makes_transfers) {
      create_transfer_streams();
    }
  }
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device() override {
    destruction_guard_.emplace();
    discard_jobs();
    ignore_errors([&] { context_.make_current(); }); // The destructors in locals_ need it.
  }

  std::unique_ptr<Gpu> open_stream() override {
    const auto attachment = context_.make_current_scoped();
    return std::make_unique<Device>(resources_, false);
  }

  std::byte* get_arena() const override { return static_cast<std::byte*>(resources_->arena.get()); }
  int get_multiprocessor_count() const override { return context_.get_multiprocessor_count(); }
  detail::Locals& get_locals() override { return locals_; }

  std::shared_ptr<void> attach_thread() override {
    auto attachment = context_.make_current_scoped();
    clock_.synchronise_clocks();
    return attachment;
  }

  std::shared_ptr<void> borrow_context() override { return context_.make_current_scoped(); }

  void launch_kernel(const std::function<void(CUstream_st*, int*)>& enqueue) override {
    JobQueue& job_queue = get_job_queue(Queue::kernels);
    submit_job(job_queue, [&] {
      int& status = get_status_word(job_queue.submitted_count);
      status = 0;
      enqueue(job_queue.stream, &status);
      check(cudaGetLastError(), "the kernel launch");
      // A green context's streams are never ordered with its default stream.
      if (context_.is_partition() && cudaStreamQuery(cudaStreamLegacy) == cudaErrorNotReady) {
        throw RunError("the kernel launched work on the default stream, and not on task.stream()");
      }
    });
  }

  void fill_memory(std::byte* to, std::size_t bytes, const std::byte* from) override {
    cudaStream_t stream = get_job_queue(Queue::kernels).stream;
    check(from == nullptr ? cudaMemsetAsync(to, 0, bytes, stream)
                          : cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream),
          "initialising a partial value");
  }

  void enqueue_transfer(Queue queue, const Transfer& transfer) override {
    JobQueue& job_queue = get_job_queue(queue);
    submit_job(job_queue, [&] {
      if (transfer.columns <= 1 || (transfer.from_pitch == transfer.width && transfer.to_pitch == transfer.width)) {
        check(cudaMemcpyAsync(transfer.to, transfer.from, transfer.width * transfer.columns, cudaMemcpyDefault,
                              job_queue.stream),
              "cudaMemcpyAsync");
      } else {
        check(cudaMemcpy2DAsync(transfer.to, transfer.to_pitch, transfer.from, transfer.from_pitch, transfer.width,
                                transfer.columns, cudaMemcpyDefault, job_queue.stream),
              "cudaMemcpy2DAsync");
      }
    });
  }

  std::optional<JobResult> poll_queue(Queue queue) override {
    JobQueue& job_queue = get_job_queue(queue);
    Job& job = job_queue.jobs[job_queue.polled_count % queue_capacity];
    if (job_queue.polled_count == job_queue.submitted_count || !is_event_complete(job.end.get())) {
      return std::nullopt;
    }
    const auto reference = std::exchange(job.reference, nullptr);
    const auto start =
        job.has_start ? reference->to_host_time(job.start) : std::max(job_queue.last_end, job.submission_time);
    job_queue.last_end = reference->to_host_time(job.end);
    clock_.refresh_if_due();
    const int status = queue == Queue::kernels ? get_status_word(job_queue.polled_count) : 0;
    ++job_queue.polled_count;
    return JobResult{start, job_queue.last_end, status};
  }

  void synchronise_streams() override {
    for (const JobQueue& job_queue : job_queues_) {
      if (const cudaError_t error = cudaStreamSynchronize(job_queue.stream); error != cudaSuccess) {
        throw DeviceFault(describe_error(error));
      }
    }
  }

  void discard_jobs() noexcept override {
    ignore_errors([&] {
      const auto attachment = context_.make_current_scoped();
      synchronise_streams();
    });
    for (JobQueue& job_queue : job_queues_) {
      job_queue.polled_count = job_queue.submitted_count;
    }
  }

private:
  struct Job {
    Event start;
    Event end;
    bool has_start = false;
    Clock::time_point submission_time{};
    std::shared_ptr<ReferenceEvent> reference{};
  };

  struct JobQueue {
    void use_own_stream(Stream created_stream) { stream = (owned_stream = std::move(created_stream)).get(); }
    void use_shared_stream(SharedStream& shared) {
      stream = shared.stream.get();
      stream_mutex = &shared.mutex;
    }

    cudaStream_t stream = nullptr;
    Stream owned_stream;
    std::mutex* stream_mutex = nullptr; // Null unless the stream is shared.
    std::array<Job, queue_capacity> jobs;
    std::size_t submitted_count = 0;
    std::size_t polled_count = 0;
    Clock::time_point last_end;
  };

  void create_transfer_streams() {
    if (const auto& shared = resources_->host_streams) {
      get_job_queue(Queue::from_host).use_shared_stream(shared->from_host);
      get_job_queue(Queue::to_host).use_shared_stream(shared->to_host);
    } else {
      get_job_queue(Queue::from_host).use_own_stream(Context::create_stream());
      get_job_queue(Queue::to_host).use_own_stream(Context::create_stream());
    }
    const auto attachment =
        (resources_->transfer_context ? *resources_->transfer_context : context_).make_current_scoped();
    get_job_queue(Queue::from_peer).use_own_stream(Context::create_stream());
  }

  JobQueue& get_job_queue(Queue queue) { return job_queues_[static_cast<std::size_t>(queue)]; }
  int& get_status_word(std::size_t job) { return static_cast<int*>(statuses_.get())[job % queue_capacity]; }

  template <class Enqueue> void submit_job(JobQueue& job_queue, Enqueue enqueue) {
    if (job_queue.submitted_count - job_queue.polled_count == queue_capacity) {
      throw RunError(fmt::format("a CUDA stream has reached its limit of {} jobs in flight", queue_capacity));
    }
    Job& job = job_queue.jobs[job_queue.submitted_count % queue_capacity];
    // An event costs microseconds of GPU time, so a job queued behind an unfinished one uses that job's end as its
    // start.
    job.has_start = job_queue.stream_mutex != nullptr || job_queue.polled_count == job_queue.submitted_count ||
                    is_event_complete(job_queue.jobs[(job_queue.submitted_count - 1) % queue_capacity].end.get());
    clock_.refresh_if_due(1s); // The reference is otherwise renewed only when a job ends.
    job.reference = clock_.get_reference();
    job.submission_time = Clock::now();
    try {
      const auto lock = job_queue.stream_mutex != nullptr ? std::unique_lock(*job_queue.stream_mutex)
                                                          : std::unique_lock<std::mutex>();
      if (job.has_start) {
        check(cudaEventRecord(job.start.get(), job_queue.stream), "cudaEventRecord");
      }
      enqueue();
      check(cudaEventRecord(job.end.get(), job_queue.stream), "cudaEventRecord");
    } catch (...) {
      synchronise_streams(); // Throws a DeviceFault instead if the error came from earlier work.
      throw;
    }
    ++job_queue.submitted_count;
  }

  std::optional<ContextGuard> destruction_guard_; // Declared first, so that it outlives the other members.
  std::shared_ptr<GpuResources> resources_;
  const Context& context_;
  EventClock clock_;
  PinnedMemory statuses_;
  std::vector<JobQueue> job_queues_; // By Queue.
  detail::Locals locals_;
};

} // namespace

std::vector<std::unique_ptr<Gpu>> open_devices(int card, std::span<const Bytes> capacities,
                                               const Partitions& partitions) {
  std::vector<std::unique_ptr<Gpu>> gpus;
  if (partitions.groups.empty()) {
    gpus.push_back(std::make_unique<Device>(
        std::make_shared<GpuResources>(card, capacities.front(), nullptr, nullptr, nullptr), true));
    return gpus;
  }
  const auto shared = std::make_shared<HostStreams>();
  for (const Bytes capacity : capacities) {
    const CUdevResource* remainder = partitions.remainder.sm.smCount > 0 ? &partitions.remainder : nullptr;
    gpus.push_back(std::make_unique<Device>(
        std::make_shared<GpuResources>(card, capacity, &partitions.groups[gpus.size()], remainder, shared), true));
  }
  return gpus;
}

} // namespace schedlab::cuda
