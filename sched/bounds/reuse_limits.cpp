#include "sched/bounds/reuse_limits.hpp"

#include <boost/pending/disjoint_sets.hpp>

#include <bit>
#include <numeric>

namespace schedlab {
namespace {

constexpr std::size_t max_role_count = 3;

// A task's operands by role, which is the index among the accesses that need a value. An entry is twice the index of
// the value, plus 1 for the value's mirror image.
using OperandTuple = std::array<std::uint32_t, max_role_count>;

struct OperandValue {
  Datum datum;
  Task creator; // no_task for an initial value.
};

struct KernelOperands {
  std::vector<Task> tasks;
  std::vector<OperandTuple> tuples;
  std::vector<OperandValue> values;
};

// Collects the first `role_count` operands of the kernel's tasks that have as many.
KernelOperands collect_operands(const Graph& graph, Kernel kernel, std::size_t role_count) {
  struct DatumState {
    Task creator = no_task;
    std::uint32_t value = no_index;
  };
  std::vector<DatumState> states(graph.data().size());
  KernelOperands operands;
  for (const Task task : graph.tasks()) {
    const auto accesses = graph.accesses(task);
    const bool is_member =
        graph.kernel(task) == kernel &&
        std::cmp_greater_equal(std::ranges::count_if(accesses, needs_value, &Access::mode), role_count);
    if (is_member) {
      OperandTuple tuple{};
      std::size_t role = 0;
      for (const auto [datum, mode] : accesses) {
        if (!needs_value(mode) || role == role_count) {
          continue;
        }
        DatumState& state = states[datum];
        if (state.value == no_index) {
          state.value = static_cast<std::uint32_t>(operands.values.size());
          operands.values.push_back({datum, state.creator});
        }
        tuple.at(role++) = 2 * state.value;
      }
      operands.tasks.push_back(task);
      operands.tuples.push_back(tuple);
    }
    for (const auto [datum, mode] : accesses) {
      if (mode == Mode::write || (!is_member && changes_value(mode) && mode != Mode::commute)) {
        states[datum] = {.creator = task};
      }
    }
  }
  return operands;
}

// Gives each tuple one coordinate for each role: its connected component, where tuples are adjacent if they share the
// operand of another role. Returns the largest number of tuples with equal coordinates.
std::size_t compute_max_multiplicity(std::span<const OperandTuple> tuples, std::size_t role_count,
                                     std::size_t operand_count) {
  std::vector<OperandTuple> points(tuples.size());
  for (std::size_t axis = 0; axis < role_count; ++axis) {
    const std::size_t first_role = (axis + 1) % role_count;
    const std::size_t last_role = (axis + role_count - 1) % role_count;
    boost::disjoint_sets_with_storage<> components(2 * operand_count);
    for (const OperandTuple& tuple : tuples) {
      components.union_set(std::size_t{tuple.at(first_role)}, operand_count + tuple.at(last_role));
    }
    for (std::size_t index = 0; index < tuples.size(); ++index) {
      points[index].at(axis) =
          static_cast<std::uint32_t>(components.find_set(std::size_t{tuples[index].at(first_role)}));
    }
  }
  std::ranges::sort(points);
  std::size_t max_multiplicity = 1;
  for (std::size_t index = 0; index + max_multiplicity < points.size();) {
    ++(points[index] == points[index + max_multiplicity] ? max_multiplicity : index);
  }
  return max_multiplicity;
}

// Returns ReuseLimit::coefficient. `tuples` has the same number of entries for each task of `operands`.
double compute_reuse_coefficient(const Graph& graph, const KernelOperands& operands,
                                 std::span<const OperandTuple> tuples, std::size_t role_count) {
  std::vector<unsigned> use_masks(operands.values.size()); // One bit for each role, and one for its mirror image.
  for (const OperandTuple& tuple : tuples) {
    for (std::size_t role = 0; role < role_count; ++role) {
      use_masks[tuple.at(role) / 2] |= 1U << (2 * role + tuple.at(role) % 2);
    }
  }
  double weight_product = 1;
  for (std::size_t role = 0; role < role_count; ++role) {
    double min_weight = never;
    for (const OperandTuple& tuple : tuples) {
      const std::uint32_t value = tuple.at(role) / 2;
      min_weight = std::min(min_weight, static_cast<double>(graph[operands.values[value].datum].bytes) /
                                            std::popcount(use_masks[value]));
    }
    weight_product *= min_weight;
  }
  const double points_per_task =
      static_cast<double>(tuples.size()) / static_cast<double>(operands.tasks.size()) /
      static_cast<double>(compute_max_multiplicity(tuples, role_count, 2 * operands.values.size()));
  const auto dimension_count = static_cast<double>(role_count);
  return dimension_count * std::pow(weight_product, 1 / dimension_count) *
         std::pow(points_per_task, 1 - 1 / dimension_count);
}

// Returns the tuples, and each again with `role` and the next one swapped and with the mirror image of its third
// operand. Returns nothing if the two roles share no value, because the inequality is then weaker.
std::vector<OperandTuple> add_mirror_images(const KernelOperands& operands, std::size_t role) {
  const std::size_t next_role = (role + 1) % max_role_count;
  std::vector<bool> has_role(2 * operands.values.size());
  for (const OperandTuple& tuple : operands.tuples) {
    has_role[tuple.at(role)] = true;
  }
  if (std::ranges::none_of(operands.tuples, [&](const OperandTuple& tuple) { return has_role[tuple.at(next_role)]; })) {
    return {};
  }
  std::vector<OperandTuple> tuples = operands.tuples;
  tuples.reserve(2 * tuples.size());
  for (OperandTuple tuple : operands.tuples) {
    std::swap(tuple.at(role), tuple.at(next_role));
    ++tuple.at((role + 2) % max_role_count);
    tuples.push_back(tuple);
  }
  return tuples;
}

ReuseLimit derive_reuse_limit(const Graph& graph, Kernel kernel, std::size_t role_count) {
  const KernelOperands operands = collect_operands(graph, kernel, role_count);
  ReuseLimit limit{.tasks = operands.tasks, .dimension_count = static_cast<double>(role_count)};
  if (operands.values.size() == role_count * operands.tasks.size()) { // No value is reused.
    return limit;
  }
  limit.coefficient = compute_reuse_coefficient(graph, operands, operands.tuples, role_count);
  for (std::size_t role = 0; role_count == max_role_count && role < role_count; ++role) {
    if (const std::vector<OperandTuple> tuples = add_mirror_images(operands, role); !tuples.empty()) {
      limit.coefficient = std::max(limit.coefficient, compute_reuse_coefficient(graph, operands, tuples, role_count));
    }
  }
  limit.created_bytes.resize(graph.tasks().size());
  for (const auto [datum, creator] : operands.values) {
    const DatumInfo& info = graph[datum];
    limit.size_divisor = std::gcd(limit.size_divisor, info.bytes);
    (creator == no_task ? limit.initial_bytes[info.home] : limit.created_bytes[creator]) +=
        static_cast<double>(info.bytes);
  }
  return limit;
}

} // namespace

std::vector<ReuseLimit> find_reuse_limits(const Graph& graph) {
  std::vector<double> read_bytes(graph.kernels().size());
  for (const Task task : graph.tasks()) {
    for (const auto [datum, mode] : graph.accesses(task)) {
      read_bytes[graph.kernel(task)] += needs_value(mode) ? static_cast<double>(graph[datum].bytes) : 0;
    }
  }
  std::vector<Kernel> kernels(graph.kernels().begin(), graph.kernels().end());
  std::ranges::stable_sort(kernels, std::greater(), [&](Kernel kernel) { return read_bytes[kernel]; });
  constexpr std::size_t max_kernel_count = 4;
  kernels.resize(std::min(kernels.size(), max_kernel_count));

  const auto compute_total_bytes = [](const ReuseLimit& limit) {
    return limit.coefficient * std::pow(static_cast<double>(limit.tasks.size()), 1 - 1 / limit.dimension_count);
  };
  std::vector<ReuseLimit> limits;
  for (const Kernel kernel : kernels) {
    std::array candidates{derive_reuse_limit(graph, kernel, 2), derive_reuse_limit(graph, kernel, 3)};
    ReuseLimit& limit = *std::ranges::max_element(candidates, {}, compute_total_bytes);
    if (limit.coefficient > 0) {
      limits.push_back(std::move(limit));
    }
  }
  return limits;
}

} // namespace schedlab
