#include "real/program/application_state.hpp"

#include "real/program/kernel_scope.hpp"

#include <boost/container/small_vector.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace schedlab {
namespace {

// Whether any column of `first` shares a byte with a column of `second`.
bool have_overlap(const Storage& first, const Storage& second) {
  if (first.get_extent() == 0 || second.get_extent() == 0 || first.host + first.get_extent() <= second.host ||
      second.host + second.get_extent() <= first.host) {
    return false;
  }
  const auto to_bytes = [](const Storage& storage, std::size_t elements) {
    return static_cast<std::ptrdiff_t>(elements * storage.element_size);
  };
  const std::ptrdiff_t pitch = to_bytes(second, second.shape.stride);
  const bool has_same_pitch = pitch == to_bytes(first, first.shape.stride);
  for (std::size_t column = 0; column < first.shape.columns; ++column) {
    const std::ptrdiff_t start = first.host - second.host + to_bytes(first, column * first.shape.stride);
    const std::ptrdiff_t last = start + to_bytes(first, first.shape.rows) - 1;
    // The last column of `second` that starts before this one ends.
    const std::ptrdiff_t other = std::min(last / pitch, static_cast<std::ptrdiff_t>(second.shape.columns) - 1);
    if (last >= 0 && other * pitch + to_bytes(second, second.shape.rows) > start) {
      return true;
    }
    if (has_same_pitch && start >= 0) { // Later columns give the same result.
      break;
    }
  }
  return false;
}

std::uint32_t resolve_datum_handle(const HandleTable<Datum>& handles, Datum handle) {
  const std::uint32_t index = handles.find_index(handle);
  if (index == no_index) [[unlikely]] {
    throw InputError(handle == no_datum ? "a Data is used that was never registered"
                                        : "a Data is used that belongs to another Runtime or Application");
  }
  return index;
}

const std::string& get_declared_model(const KernelCode& code) { return code.model.empty() ? code.name : code.model; }

int get_extent_width(const Storage& storage) { return static_cast<int>(std::bit_width(storage.get_extent())); }

} // namespace

Datum Application::State::resolve_datum(Datum handle) const {
  const Datum datum{datum_indices_.find_value(resolve_datum_handle(datum_handles_, handle))};
  if (datum == no_datum) [[unlikely]] {
    throw InputError("a Data is used after it was unregistered");
  }
  return datum;
}

Application::State::DeclaredKernel& Application::State::resolve_kernel(KernelHandle handle) {
  const std::uint32_t index = kernel_handles_.find_index(handle);
  if (index == no_index) [[unlikely]] {
    throw InputError("a KernelHandle is used that was never declared, or belongs to another Runtime or Application");
  }
  return *kernels_[index];
}

void Application::State::validate_group(Group group) const {
  if (group != Group::none && group_handles.find_index(group) == no_index) [[unlikely]] {
    throw InputError("a Group is used that group() of this Runtime did not return");
  }
}

// Extents are grouped by magnitude, so that one large datum does not widen the search among many small ones.
void Application::State::reject_overlap(const std::string& name, const Storage& storage) const {
  for (const auto& [width, data] : data_by_address_) {
    for (auto other = data.lower_bound(storage.host + storage.get_extent()); other != data.begin();) {
      if (--other; storage.host - other->first >= std::ptrdiff_t{1} << width) {
        break;
      }
      if (const RegisteredDatum& entry = *entries_[other->second]; have_overlap(storage, entry.storage)) {
        throw InputError(
            fmt::format("{} shares memory with {}, so their tasks could not be ordered", name, entry.name));
      }
    }
  }
}

void Application::State::remove_entry(Datum datum) {
  RegisteredDatum& entry = get_entry(datum);
  if (entry.is_user_memory && entry.bytes > 0) {
    data_by_address_[get_extent_width(entry.storage)].erase(entry.storage.host);
  }
  entry = {};
  free_entries_.push_back(datum);
}

const SizedKernel& Application::State::find_or_add_size(DeclaredKernel& kernel, std::optional<std::uint64_t> task_size,
                                                        Bytes operand_bytes) {
  const KernelCode& code = *kernel.code;
  const bool has_declared_size = task_size || code.size;
  const std::uint64_t size = task_size.value_or(code.size.value_or(operand_bytes));
  if (kernel.last_used == nullptr || kernel.last_used->info.size != size ||
      kernel.last_used->has_declared_size != has_declared_size) [[unlikely]] {
    const auto [entry, is_new] = kernel.sizes.try_emplace({size, has_declared_size});
    if (is_new) {
      entry->second = {kernel.code,
                       {.name = code.name,
                        .model = get_declared_model(code),
                        .size = size,
                        .flops = code.flops,
                        .on_cpu = code.cpu != nullptr,
                        .on_cuda = code.cuda != nullptr},
                       has_declared_size,
                       sized_kernel_count_++};
    }
    kernel.last_used = &entry->second;
  }
  return *kernel.last_used;
}

Batch Application::State::take_batch() {
  return batch_builder_.finish(
      [handles = datum_handles_](Datum handle) { return Datum{resolve_datum_handle(handles, handle)}; });
}

Application::Application() : state_(std::make_shared<State>()) {}

// An Acquired may keep the state alive. The user's closures, which may hold that Acquired, must not live on with it.
Application::~Application() {
  state_->kernels_.clear();
  for (const auto& entry : state_->entries_) {
    entry->storage.initialise = nullptr;
  }
}

KernelHandle Application::kernel(KernelCode code) {
  if (code.name.empty()) {
    throw InputError("KernelCode::name must not be empty");
  }
  if (!code.cpu && !code.cuda) {
    throw InputError(fmt::format("kernel '{}': at least one of cpu and cuda must be set", code.name));
  }
  if (code.demand.max_cores > 1 && !code.cpu) {
    throw InputError(
        fmt::format("kernel '{}': demand.max_cores ({}) must be 1 without CPU code", code.name, code.demand.max_cores));
  }
  code.demand.max_cores = code.demand.max_cores == 1 ? code.demand.min_cores : code.demand.max_cores;
  code.demand.is_moldable = code.demand.max_cores > 1; // Its measured cost is the duration on one core.
  const std::lock_guard lock(state_->mutex);
  if (code.demand != single_core_demand && state_->handler != &state_->batch_builder_) {
    throw InputError(fmt::format("kernel '{}': a Runtime does not support KernelCode::demand; declare the kernel in a "
                                 "workload plugin instead",
                                 code.name));
  }
  if (!state_->model_names_.insert(get_declared_model(code)).second) {
    throw InputError(fmt::format("two kernels are named {}, so they would share one model", get_declared_model(code)));
  }
  state_->kernels_.push_back(std::make_unique<State::DeclaredKernel>(
      State::DeclaredKernel{std::make_shared<const KernelCode>(std::move(code))}));
  return state_->kernel_handles_.add_handle();
}

Shape Application::validate_shape(const std::string& name, Shape shape, std::size_t tile_size) {
  shape.stride = shape.stride == 0 ? shape.rows : shape.stride;
  if (tile_size == 0) {
    throw InputError(fmt::format("matrix '{}': tile size must be at least 1, but is 0", name));
  }
  if (shape.stride < shape.rows) {
    throw InputError(
        fmt::format("matrix '{}': stride ({}) must be at least rows ({})", name, shape.stride, shape.rows));
  }
  if (static_cast<double>(shape.stride) * static_cast<double>(shape.columns) > static_cast<double>(max_datum_bytes)) {
    throw InputError(fmt::format("matrix '{}': stride ({}) times columns ({}) must be at most 2^50 elements", name,
                                 shape.stride, shape.columns));
  }
  return shape;
}

Datum Application::add_datum(std::string name, Storage storage) {
  storage.shape.stride = storage.host == nullptr ? 0 : storage.shape.stride;
  storage.shape = validate_shape(name, storage.shape, 1);
  State& state = *state_;
  const std::lock_guard lock(state.mutex);
  const bool has_address_range = storage.host != nullptr && storage.get_byte_count() > 0;
  if (has_address_range) {
    state.reject_overlap(name, storage);
  }
  if (state.free_entries_.empty()) {
    state.free_entries_.push_back(Datum(state.entries_.size()));
    state.entries_.push_back(std::make_unique<RegisteredDatum>());
  }
  const Datum datum = state.free_entries_.back();
  RegisteredDatum& entry = state.get_entry(datum);
  entry.bytes = storage.get_byte_count();
  entry.is_user_memory = storage.host != nullptr;
  entry.has_value = storage.has_value;
  entry.name = std::move(name);
  entry.storage = std::move(storage);
  state.handler->add_datum(datum, entry);
  state.free_entries_.pop_back();
  if (has_address_range) {
    state.data_by_address_[get_extent_width(entry.storage)].emplace(entry.storage.host, datum);
  }
  state.datum_indices_.append_value(datum);
  return state.datum_handles_.add_handle();
}

void Application::set_reduction(Datum handle, KernelHandle merge, std::span<const std::byte> identity) {
  const std::lock_guard lock(state_->mutex);
  const Datum datum = state_->resolve_datum(handle);
  State::DeclaredKernel& kernel = state_->resolve_kernel(merge);
  RegisteredDatum& entry = state_->get_entry(datum);
  if (entry.merge != nullptr) {
    throw InputError(entry.name + " already has a merge kernel; call reduction() once for each datum");
  }
  entry.merge = &state_->find_or_add_size(kernel, std::nullopt, entry.bytes);
  if (std::ranges::any_of(identity, [](std::byte byte) { return byte != std::byte{0}; })) {
    entry.storage.identity.assign(identity.begin(), identity.end());
  }
  state_->handler->set_merge(datum, entry);
}

void Application::reserve(double tasks, double data) {
  const std::lock_guard lock(state_->mutex);
  state_->handler->reserve(tasks, data);
}

void Application::submit(KernelHandle kernel, std::span<const Access> operands, const TaskOptions& options) {
  State& state = *state_;
  const bool is_nested = KernelScope::is_active();
  if (const char* error = is_nested ? state.nested_submission_error.load() : nullptr) {
    throw InputError(error);
  }
  std::unique_lock lock(state.mutex);
  State::DeclaredKernel& declared = state.resolve_kernel(kernel);
  state.validate_group(options.group);
  Bytes bytes = 0;
  // A member could share a cache line with what the engine's thread writes.
  boost::container::small_vector<Access, 16> accesses(operands.size(), boost::container::default_init);
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const Datum datum = accesses[index].datum = state.resolve_datum(operands[index].datum);
    const Mode mode = accesses[index].mode = operands[index].mode;
    const RegisteredDatum& entry = state.get_entry(datum);
    if (entry.host_writer_count > 0 || (entry.host_reader_count > 0 && mode != Mode::read)) [[unlikely]] {
      throw InputError(fmt::format("a {} task uses {}, which the host has acquired; release it first",
                                   declared.code->name, entry.name));
    }
    bytes += entry.bytes;
  }
  if (state.handler->add_task(state.find_or_add_size(declared, options.size, bytes), {accesses.data(), accesses.size()},
                              options, is_nested)) [[unlikely]] {
    lock.unlock();
    state.handler->wait_for_window();
  }
}

void Application::barrier() {
  const std::lock_guard lock(state_->mutex);
  state_->handler->add_barrier();
}

void Application::verify(std::function<void(const Results&)> check) {
  const std::lock_guard lock(state_->mutex);
  state_->handler->add_check(std::move(check));
}

} // namespace schedlab
