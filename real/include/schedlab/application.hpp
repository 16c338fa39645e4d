#pragma once

#include <schedlab/kernel.hpp>
#include <schedlab/plugin.hpp>

#include <functional>
#include <initializer_list>
#include <optional>

namespace schedlab {

// A kernel has a CPU implementation, a CUDA one, or both.
struct KernelCode {
  std::string name;
  std::function<void(const CpuTask&)> cpu{};
  std::function<void(const CudaTask&)> cuda{};
  // The model's name in machine files; by default `name`. Setting both `model` and a size selects that model whatever
  // the code and the workload parameters are.
  std::string model{};
  // Declares that tasks of one size take the same time, whatever their arguments, indices and operand shapes.
  std::optional<std::uint64_t> size{};
  double flops = 0; // Operations per task, for `schedlab info`; 0 if unknown.
  // Declares that the code changes nothing but its operands, accepts their initial values, and reads no captured state
  // that changes or comes from a file. schedlab may then execute it on clones of the operands, in the same process.
  bool is_pure = false;
  // The cores and RAM of each task. Calibration runs the code on one core, so a duration on several cores always
  // follows from TaskDemand::serial_fraction.
  TaskDemand demand{};
};

enum class KernelHandle : std::uint32_t {};

// A registered vector, matrix or tile. `id` is a handle that is unique in the process, not an index into a Graph.
template <class T> struct Data {
  Datum id = no_datum;
};

template <class T> Access read(Data<T> data) { return {data.id, Mode::read}; }
template <class T> Access write(Data<T> data) { return {data.id, Mode::write}; }
template <class T> Access read_write(Data<T> data) { return {data.id, Mode::read_write}; }
template <class T> Access commute(Data<T> data) { return {data.id, Mode::commute}; }
template <class T> Access reduce(Data<T> data) { return {data.id, Mode::reduce}; }
template <class T> Access scratch(Data<T> data) { return {data.id, Mode::scratch}; }

// A value that is copied when its task is submitted.
class Argument {
public:
  // The bytes stay uninitialised: most tasks have no argument, and clearing them would slow down their submission.
  Argument() {} // NOLINT(modernize-use-equals-default)
  template <class T> Argument(const T& value) : bytes_{}, size_(sizeof(T)), type_(&typeid(T)) {
    static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= capacity, "pass larger arguments as data");
    std::memcpy(bytes_.data(), &value, sizeof(T));
#if !defined(__CUDACC__) && __has_builtin(__builtin_clear_padding)
    // The bytes are part of a model's key, so equal values must have equal bytes.
    __builtin_clear_padding(reinterpret_cast<T*>(bytes_.data()));
#endif
  }
  detail::ArgumentView get_view() const { return {{bytes_.data(), size_}, type_}; }

  static constexpr std::size_t capacity = 64;

private:
  alignas(std::max_align_t) std::array<std::byte, capacity> bytes_;
  std::size_t size_ = 0;
  const std::type_info* type_ = nullptr;
};

// Tasks that can be waited for together; see Runtime::group().
enum class Group : std::uint32_t { none = no_index };

struct TaskOptions {
  Argument argument{};
  Graph::Indices indices{-1, -1, -1}; // Part of the task's name, as in gemm(3,2,1); kernels can read them.
  double priority = 0;                // Higher runs first.
  Worker worker = no_worker;          // Pins the task.
  Group group = Group::none;
  std::optional<std::uint64_t> size{}; // Overrides KernelCode::size.
};

// Gives access to the data in host memory after a real run.
class Results {
public:
  explicit Results(std::function<detail::Buffer(Datum)> find_buffer) : get_buffer_(std::move(find_buffer)) {}
  template <class T> HostView<const T> operator[](Data<T> data) const {
    const detail::Buffer buffer = get_buffer_(data.id);
    return {reinterpret_cast<const T*>(buffer.data), buffer.shape};
  }
  detail::Buffer get_buffer(Datum datum) const { return get_buffer_(datum); }

private:
  std::function<detail::Buffer(Datum)> get_buffer_;
};

// Describes kernels, data and tasks. The semantics are those of sequential execution in submission order. Every method
// is thread-safe, and throws an InputError on misuse.
class Application {
public:
  template <class T> using Initialise = std::function<void(HostView<T>)>;

  Application();
  Application(const Application&) = delete;
  Application& operator=(const Application&) = delete;
  virtual ~Application();

  KernelHandle kernel(KernelCode code);

  // Registers the caller's memory. Until it is unregistered, it must stay valid and be accessed only through tasks or
  // an acquisition.
  template <class T> Data<T> vector(const std::string& name, T* data, std::size_t size) {
    return matrix(name, data, {size, 1, size});
  }
  template <class T> Data<T> matrix(const std::string& name, T* data, Shape shape) {
    return {add_datum(name, make_storage<T>(data, shape, {}))};
  }
  // Registers a matrix as square tiles, indexed [row][column]. The last row and column of tiles may be smaller.
  template <class T>
  std::vector<std::vector<Data<T>>> tiles(const std::string& name, T* data, Shape shape, std::size_t tile_size) {
    shape = validate_shape(name, shape, tile_size);
    std::vector<std::vector<Data<T>>> grid((shape.rows + tile_size - 1) / tile_size);
    for (std::size_t row = 0; row < shape.rows; row += tile_size) {
      for (std::size_t column = 0; column < shape.columns; column += tile_size) {
        grid[row / tile_size].push_back(
            matrix(name + "[" + std::to_string(row / tile_size) + "," + std::to_string(column / tile_size) + "]",
                   data + row + column * shape.stride,
                   {std::min(tile_size, shape.rows - row), std::min(tile_size, shape.columns - column), shape.stride}));
      }
    }
    return grid;
  }

  // Creates a datum in memory that schedlab owns. The memory is allocated, zeroed and passed to `initialise` only when
  // values are needed, so a simulation without values allocates none. Initialisers may run concurrently.
  template <class T> Data<T> allocate(const std::string& name, Shape shape, Initialise<T> initialise = {}) {
    return {add_datum(name, make_storage<T>(nullptr, shape, std::move(initialise)))};
  }
  // Creates a datum, in memory that schedlab owns, that has no value until a task writes it. It also serves as scratch.
  template <class T> Data<T> temporary(const std::string& name, Shape shape) {
    Storage storage = make_storage<T>(nullptr, shape, {});
    storage.has_value = false;
    return {add_datum(name, std::move(storage))};
  }

  // Enables reduce(data). Each worker accumulates into a private partial value, whose elements start as `identity`.
  // `merge` takes the datum and one partial value, and folds the second into the first.
  template <class T> void reduction(Data<T> data, KernelHandle merge, const T& identity = T{}) {
    set_reduction(data.id, merge, std::as_bytes(std::span(&identity, 1)));
  }

  // Throws an InputError if the task or datum count exceeds the limits, before anything is built. The counts may be
  // estimates.
  void reserve(double tasks, double data);
  void submit(KernelHandle kernel, std::span<const Access> operands, const TaskOptions& options = {});
  void submit(KernelHandle kernel, std::initializer_list<Access> operands, const TaskOptions& options = {}) {
    submit(kernel, std::span(operands.begin(), operands.size()), options);
  }
  // Every later task waits for every earlier one.
  void barrier();

  // Adds a check that runs after each real run of a workload, outside its makespan, and throws if the result is wrong.
  // A Runtime does not support it.
  void verify(std::function<void(const Results&)> check);

  struct Storage {
    std::byte* host = nullptr;
    Shape shape;
    std::size_t element_size = 1;
    const std::type_info* type = &typeid(std::byte);
    std::function<void(std::byte*, Shape)> initialise{};
    std::vector<std::byte> identity{}; // One element; empty for zeros.
    bool has_value = true;
    bool needs_pinning = true; // Whether it may be transferred to or from a GPU.

    Bytes get_byte_count() const { return shape.size() * element_size; }
    // Returns the size of the address range from the first byte to the last, padding included.
    Bytes get_extent() const {
      return get_byte_count() == 0 ? 0 : ((shape.columns - 1) * shape.stride + shape.rows) * element_size;
    }
  };
  class State;
  State& get_state() { return *state_; }

protected:
  // The returned pointer keeps the memory of allocate() and temporary() mapped after the application is destroyed.
  std::shared_ptr<State> share_state() const { return state_; }

private:
  template <class T> static Storage make_storage(T* data, Shape shape, Initialise<T> initialise) {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_const_v<T>,
                  "data are copied as bytes, and may be written");
    Storage storage{reinterpret_cast<std::byte*>(data), shape, sizeof(T), &typeid(T)};
    if (initialise) {
      storage.initialise = [fill = std::move(initialise)](std::byte* host, Shape host_shape) {
        fill({reinterpret_cast<T*>(host), host_shape});
      };
    }
    return storage;
  }
  static Shape validate_shape(const std::string& name, Shape shape, std::size_t tile_size);
  Datum add_datum(std::string name, Storage storage);
  void set_reduction(Datum handle, KernelHandle merge, std::span<const std::byte> identity);

  std::shared_ptr<State> state_;
};

} // namespace schedlab
