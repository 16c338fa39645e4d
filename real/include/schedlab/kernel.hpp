#pragma once

#include <schedlab/error.hpp>
#include <schedlab/graph.hpp>

#include <cstring>
#include <memory>
#include <span>
#include <type_traits>
#include <typeindex>

struct CUstream_st;

namespace schedlab {

// The dimensions of a column-major matrix whose columns start `stride` elements apart. A vector has one column.
struct Shape {
  std::size_t rows = 0;
  std::size_t columns = 1;
  std::size_t stride = 0;

  constexpr std::size_t size() const { return rows * columns; }
  constexpr bool is_contiguous() const { return stride == rows || columns == 1; }
};

// A datum in host memory.
template <class T> class HostView : public Shape {
public:
  HostView(T* data, Shape shape) : Shape(shape), data_(data) {}

  T* data() const { return data_; }
  T& operator()(std::size_t row, std::size_t column) const { return data_[row + column * stride]; }
  T& operator[](std::size_t index) const {
    return is_contiguous() ? data_[index] : (*this)(index % rows, index / rows);
  }

private:
  T* data_;
};

// A datum in a GPU's memory, always contiguous. Pass it by value to a __global__ function: only device code can index
// it.
template <class T> class DeviceView {
public:
  DeviceView(T* data, Shape shape) : rows(shape.rows), columns(shape.columns), size(shape.size()), data_(data) {}

  // Returns the raw device pointer, for libraries such as cuBLAS.
  T* device_address() const { return data_; }
#ifdef __CUDACC__
  __device__ T& operator()(std::size_t row, std::size_t column) const { return data_[row + column * rows]; }
  __device__ T& operator[](std::size_t index) const { return data_[index]; }
#endif

  std::size_t rows;
  std::size_t columns;
  std::size_t size;

private:
  T* data_;
};

namespace detail {

struct Buffer {
  std::byte* data;
  Shape shape;
  const std::type_info* type;
  bool writable;
};

// A task's argument. `type` is null if the task has none.
struct ArgumentView {
  std::span<const std::byte> bytes{};
  const std::type_info* type = nullptr;
};

// Objects that a worker keeps between tasks, by type.
using Locals = std::vector<std::pair<std::type_index, std::shared_ptr<void>>>;

// The threads that run one multi-core task.
class CoreGroup;

} // namespace detail

// The interface of a task to its kernel on any kind of worker. Misuse throws a RunError, which fails the task.
class RunningTask {
public:
  RunningTask(Task task, const Graph::Indices& indices, Worker worker, std::span<const detail::Buffer> buffers,
              detail::ArgumentView argument, detail::Locals& locals)
      : task_(task), indices_(indices), worker_(worker), buffers_(buffers), argument_(argument), locals_(locals) {}
  // Presents the operands of `trial` as those of `task` in `graph`, for a trial execution.
  RunningTask(const RunningTask& trial, const Graph& graph, Task task)
      : RunningTask(task, graph.indices(task), trial.worker_, trial.buffers_, trial.argument_, trial.locals_) {}

  Worker worker() const { return worker_; }
  // id() and index() are not inline, so that a workload library's imported symbols show whether its durations can
  // depend on them. id() numbers the tasks in submission order, and index() returns TaskOptions::indices[dimension].
  Task id() const;
  int index(std::size_t dimension) const;
  std::size_t operand_count() const { return buffers_.size(); }
  // Returns an operand without a type check, for code that handles data of any type.
  const detail::Buffer& untyped(std::size_t operand_index) const { return buffers_[operand_index]; }

  template <class T> T argument() const {
    static_assert(std::is_trivially_copyable_v<T>);
    if (argument_.type == nullptr || *argument_.type != typeid(T) || argument_.bytes.size() != sizeof(T)) {
      reject_argument_type(typeid(T));
    }
    std::remove_const_t<T> value;
    std::memcpy(&value, argument_.bytes.data(), sizeof(T));
    return value;
  }

protected:
  template <class View, class T> View make_view(std::size_t operand_index) const {
    if (operand_index >= buffers_.size()) {
      throw RunError("operand index " + std::to_string(operand_index) + " must be less than the operand count (" +
                     std::to_string(buffers_.size()) + ")");
    }
    const detail::Buffer& buffer = buffers_[operand_index];
    if (*buffer.type != typeid(T)) {
      reject_operand_type(operand_index, typeid(T));
    }
    if (!std::is_const_v<T> && !buffer.writable) {
      throw RunError("operand " + std::to_string(operand_index) +
                     " was submitted for reading, so access it as operand<const T>");
    }
    return View(reinterpret_cast<T*>(buffer.data), buffer.shape);
  }

  template <class T, class Self> T& get_local(const Self& self) const {
    for (const auto& [type, object] : locals_) {
      if (type == typeid(T)) {
        return *static_cast<T*>(object.get());
      }
    }
    const auto object = std::make_shared<T>(self);
    locals_.emplace_back(typeid(T), object);
    return *object;
  }

private:
  [[noreturn]] void reject_argument_type(const std::type_info& requested_type) const;
  [[noreturn]] void reject_operand_type(std::size_t operand_index, const std::type_info& requested_type) const;

  Task task_;
  Graph::Indices indices_;
  Worker worker_;
  std::span<const detail::Buffer> buffers_;
  detail::ArgumentView argument_;
  detail::Locals& locals_;
};

class CpuTask : public RunningTask {
public:
  explicit CpuTask(const RunningTask& task, detail::CoreGroup* group = nullptr, std::uint32_t core_index = 0)
      : RunningTask(task), group_(group), core_index_(core_index) {}

  // The code of a task with several cores runs once on each of them, concurrently; see KernelCode::demand.
  std::uint32_t core_count() const;
  std::uint32_t core_index() const { return core_index_; }
  // A barrier: returns once every core of the task has called it.
  void synchronize_cores() const;

  template <class T> HostView<T> operand(std::size_t operand_index) const {
    return make_view<HostView<T>, T>(operand_index);
  }
  // Returns the worker's instance of T, such as a plan or a workspace. It is constructed from the first task that asks.
  template <class T> T& local() const { return get_local<T>(*this); }

private:
  detail::CoreGroup* group_; // Null on a single core.
  std::uint32_t core_index_;
};

// CUDA code runs on the GPU's driver thread. It enqueues work on stream() and returns without synchronising; schedlab
// checks every launch, and detects completion with a CUDA event.
class CudaTask : public RunningTask {
public:
  CudaTask(const RunningTask& task, CUstream_st* stream, int* status, int multiprocessors)
      : RunningTask(task), stream_(stream), status_(status), multiprocessors_(multiprocessors) {}

  template <class T> DeviceView<T> operand(std::size_t operand_index) const {
    return make_view<DeviceView<T>, T>(operand_index);
  }
  // Returns the GPU's instance of T, such as a cuBLAS handle. It is constructed from the first task that asks.
  template <class T> T& local() const { return get_local<T>(*this); }

  CUstream_st* stream() const { return stream_; }
  // Returns a device-accessible status word. A nonzero value stored in it fails the task.
  int* status() const { return status_; }
  int multiprocessors() const { return multiprocessors_; }

private:
  CUstream_st* stream_;
  int* status_;
  int multiprocessors_;
};

} // namespace schedlab
