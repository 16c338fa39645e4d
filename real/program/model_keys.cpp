#include "real/program/model_keys.hpp"

#include "sched/cost/model_key.hpp"
#include "sched/support/digest.hpp"

#include <fmt/format.h>

#include <unordered_map>

namespace schedlab {
namespace {

template <class T> void append_bytes(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

} // namespace

void TaskInputs::begin_task(std::size_t operand_count) {
  bytes_.clear();
  append_bytes(bytes_, operand_count);
}

void TaskInputs::add_operand(const Storage& storage) {
  append_bytes(bytes_, std::array{storage.shape.rows, storage.shape.columns, storage.element_size});
  bytes_.append(storage.type->name()).push_back('\0');
}

const std::string& TaskInputs::finish_task(IdentityUse identity_use, Task task, const Graph::Indices& indices,
                                           detail::ArgumentView argument) {
  if (identity_use.reads_id) {
    append_bytes(bytes_, task);
  }
  if (identity_use.reads_indices) {
    append_bytes(bytes_, indices);
  }
  return bytes_.append(reinterpret_cast<const char*>(argument.bytes.data()), argument.bytes.size());
}

std::string format_family_key(const KernelCode& code, const KernelInfo& kernel, bool has_declared_size,
                              std::string_view scope_digest) {
  return code.model.empty() || !has_declared_size
             ? fmt::format("{}@{}", kernel.model, scope_digest.substr(0, model_digest_length))
             : kernel.model;
}

std::string format_variant_key(const std::string& family_key, std::string_view task_inputs) {
  return family_key + '.' + compute_digest(task_inputs).substr(0, model_digest_length);
}

std::vector<KernelInfo> copy_kernels(const Graph& graph) {
  std::vector<KernelInfo> kernels;
  kernels.reserve(graph.kernels().size());
  for (const Kernel kernel : graph.kernels()) {
    kernels.push_back(graph[kernel]);
  }
  return kernels;
}

Graph rebuild_graph(const Graph& graph, std::vector<KernelInfo> kernels, std::span<const Kernel> task_kernels) {
  GraphBuilder builder;
  builder.reserve(static_cast<double>(graph.tasks().size()), static_cast<double>(graph.data().size()));
  for (KernelInfo& kernel : kernels) {
    builder.add_kernel(std::move(kernel));
  }
  for (const Datum datum : graph.data()) {
    builder.add_datum(graph[datum]);
  }
  for (const Task task : graph.tasks()) {
    builder.add_task_verbatim({.kernel = task_kernels.empty() ? graph.kernel(task) : task_kernels[task],
                               .indices = graph.indices(task),
                               .priority = graph.priority(task),
                               .scale = graph.scale(task),
                               .pinned = graph.pinned(task),
                               .after = graph.predecessors(task),
                               .demand = graph.get_demand(task)},
                              graph.accesses(task));
  }
  return builder.finish();
}

void assign_model_keys(Batch& batch, std::string_view scope_digest, IdentityUse identity_use) {
  const Graph& graph = batch.graph;
  Program& program = batch.program;
  const auto format_family = [&](Kernel kernel) {
    return format_family_key(*program.code[kernel], graph[kernel], program.has_declared_size[kernel], scope_digest);
  };
  std::vector<KernelInfo> kernels = copy_kernels(graph);
  for (const Kernel kernel : graph.kernels()) {
    if (graph[kernel].source == CostSource::model) {
      kernels[kernel].model = format_family(kernel);
    }
  }

  std::vector<Kernel> task_kernels;
  task_kernels.reserve(graph.tasks().size());
  std::vector<std::unordered_map<std::string, Kernel>> variants(kernels.size()); // By original kernel, then by inputs.
  TaskInputs inputs;
  for (const Task task : graph.tasks()) {
    const Kernel kernel = graph.kernel(task);
    if (graph[kernel].source != CostSource::model || program.has_declared_size[kernel]) {
      task_kernels.push_back(kernel);
      continue;
    }
    inputs.begin_task(graph.accesses(task).size());
    for (const Access& access : graph.accesses(task)) {
      inputs.add_operand(program.data[access.datum]);
    }
    const std::string& key = inputs.finish_task(identity_use, task, graph.indices(task), program.get_argument(task));
    // A kernel's first variant keeps its id.
    const auto [variant, is_new] =
        variants[kernel].try_emplace(key, variants[kernel].empty() ? kernel : Kernel(kernels.size()));
    if (is_new) {
      if (variant->second != kernel) {
        kernels.push_back(graph[kernel]);
        program.code.push_back(program.code[kernel]);
      }
      kernels[variant->second].model = format_variant_key(format_family(kernel), key);
    }
    task_kernels.push_back(variant->second);
  }
  program.has_declared_size.resize(kernels.size());
  batch.graph = rebuild_graph(graph, std::move(kernels), task_kernels);
}

} // namespace schedlab
