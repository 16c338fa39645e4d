#include "real/program/core_group.hpp"

#include <fmt/format.h>

#include <cxxabi.h>

namespace schedlab {
namespace {

std::string format_type_name(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr),
                                                    std::free);
  return name ? name.get() : type.name();
}

} // namespace

Task RunningTask::id() const { return task_; }

int RunningTask::index(std::size_t dimension) const {
  if (dimension >= indices_.size()) {
    throw RunError(fmt::format("index({}): a task has only {} indices", dimension, indices_.size()));
  }
  return indices_[dimension];
}

std::uint32_t CpuTask::core_count() const { return group_ == nullptr ? 1 : group_->get_core_count(); }

void CpuTask::synchronize_cores() const {
  if (group_ != nullptr) {
    group_->wait_at_barrier();
  }
}

void RunningTask::reject_argument_type(const std::type_info& requested_type) const {
  throw RunError(fmt::format("the kernel reads its argument as type '{}', but the task was submitted with {}",
                             format_type_name(requested_type),
                             argument_.type == nullptr
                                 ? "no argument"
                                 : fmt::format("an argument of type '{}'", format_type_name(*argument_.type))));
}

void RunningTask::reject_operand_type(std::size_t operand_index, const std::type_info& requested_type) const {
  throw RunError(
      fmt::format("the kernel reads operand {} as type '{}', but the datum was registered with another type, '{}'",
                  operand_index, format_type_name(requested_type), format_type_name(*buffers_[operand_index].type)));
}

} // namespace schedlab
