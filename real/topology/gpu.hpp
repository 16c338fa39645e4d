#pragma once

#include <schedlab/kernel.hpp>

#include <chrono>
#include <functional>
#include <optional>

namespace schedlab {

// The clock of real runs. GPU event times are converted to it.
using Clock = std::chrono::steady_clock;

inline Seconds compute_elapsed_time(Clock::time_point start, Clock::time_point end) {
  return std::chrono::duration<double>(end - start).count();
}

// The properties of a card that can be read without creating a CUDA context on it.
struct Card {
  std::string model;
  std::string bus_id;
  int multiprocessors = 0;
  Bytes cache = 0;
};

struct CardStatus {
  Bytes free_bytes = 0;
  std::string error; // Why the card cannot be used; empty if it can.
};

struct GpuSurvey {
  std::vector<Card> cards;
  std::string driver;
  std::string unavailable_reason; // Why `cards` is empty.
  bool has_driver_error = false;  // A driver is installed, but it failed to list the cards.
};

// A sticky CUDA error, after which the process cannot use the card. Any task in flight on the card may be the cause.
class DeviceFault : public RunError {
public:
  using RunError::RunError;
};

// A card or a partition of one, with its arena and streams. At most one thread uses it at a time.
class Gpu {
public:
  // Each queue is a CUDA stream, whose jobs run in FIFO order.
  enum class Queue : std::uint8_t { kernels, from_host, to_host, from_peer };

  // Returns the queue for a transfer between two memories. Memory 0 is the RAM.
  static Queue select_queue(Memory from, Memory to) {
    if (to == 0) {
      return Queue::to_host;
    }
    return from == 0 ? Queue::from_host : Queue::from_peer;
  }

  struct JobResult {
    Clock::time_point start;
    Clock::time_point end;
    int status; // The value that a kernel stored in CudaTask::status().
  };

  // A strided transfer of `columns` segments of `width` bytes each.
  struct Transfer {
    const std::byte* from;
    std::size_t from_pitch;
    std::byte* to;
    std::size_t to_pitch;
    std::size_t width;
    std::size_t columns;
  };

  virtual ~Gpu() = default;

  // Returns another worker of this GPU. It has its own queue of kernels and its own locals, and makes no transfers.
  virtual std::unique_ptr<Gpu> open_stream() = 0;

  virtual std::byte* get_arena() const = 0;
  virtual int get_multiprocessor_count() const = 0;
  virtual detail::Locals& get_locals() = 0;

  // Attaches the GPU to the calling thread for the lifetime of the result, and synchronises the GPU and host clocks.
  [[nodiscard]] virtual std::shared_ptr<void> attach_thread() = 0;
  // Makes the GPU's context current for the lifetime of the result. It does not synchronise the clocks, so one thread
  // can alternate between GPUs quickly. attach_thread() must have been called before.
  [[nodiscard]] virtual std::shared_ptr<void> borrow_context() = 0;
  // Calls `enqueue` between a start event and an end event. Throws a RunError if the launch itself fails.
  virtual void launch_kernel(const std::function<void(CUstream_st* stream, int* status)>& enqueue) = 0;
  virtual void enqueue_transfer(Queue queue, const Transfer& transfer) = 0;
  // Copies `bytes` from host or device memory to device memory, or zeroes it if `from` is null. Call it only within
  // launch_kernel(). `from` must stay unchanged until the job has ended.
  virtual void fill_memory(std::byte* to, std::size_t bytes, const std::byte* from) = 0;
  // Removes and returns the oldest job of `queue`, if it has ended.
  virtual std::optional<JobResult> poll_queue(Queue queue) = 0;
  // Waits for all jobs, and throws a DeviceFault if one faulted.
  virtual void synchronise_streams() = 0;
  // Waits until the jobs of a failed run no longer access host memory, and discards them.
  virtual void discard_jobs() noexcept = 0;
};

// The CUDA module. Its functions, and the destructors of what they return, preserve the calling thread's current device
// and context.
class GpuDriver {
public:
  // Lists the visible cards without creating a context.
  virtual GpuSurvey survey_cards() = 0;
  // Creates the primary context of `card`, which takes device memory until the process exits.
  virtual CardStatus probe_card(int card) = 0;
  // Returns one GPU for each capacity. Several GPUs get equal shares of the card's multiprocessors.
  virtual std::vector<std::unique_ptr<Gpu>> open_card(int card, std::span<const Bytes> capacities) = 0;
  // Lets `to_card` copy directly from the memory of `from_card`. Returns false if the hardware has no such path, or if
  // either card has reached its limit of peers.
  virtual bool enable_peer_access(int from_card, int to_card) = 0;
  // Pins `memory` and maps it for all GPUs, for the lifetime of the result. `card` is any card in use.
  virtual std::shared_ptr<void> pin_memory(int card, std::span<std::byte> memory) = 0;

protected:
  ~GpuDriver() = default;
};

} // namespace schedlab
