#include "real/program/batch_builder.hpp"

namespace schedlab {

void BatchBuilder::add_datum(Datum /*datum*/, RegisteredDatum& entry) {
  builder_.add_datum({.name = entry.name, .bytes = entry.bytes, .home = entry.has_value ? Memory{0} : no_memory});
  program_.data.push_back(entry.storage);
}

void BatchBuilder::set_merge(Datum datum, const RegisteredDatum& entry) {
  builder_.set_merge(datum, find_or_add_kernel(*entry.merge));
  program_.data[datum].identity = entry.storage.identity;
}

bool BatchBuilder::add_task(const SizedKernel& kernel, std::span<const Access> accesses, const TaskOptions& options,
                            bool /*is_nested*/) {
  const Task task = builder_.add_task({.kernel = find_or_add_kernel(kernel),
                                       .indices = options.indices,
                                       .priority = options.priority,
                                       .pinned = options.worker,
                                       .demand = kernel.code->demand},
                                      accesses);
  program_.add_argument(task, options.argument.get_view());
  return false;
}

Kernel BatchBuilder::find_or_add_kernel(const SizedKernel& kernel) {
  if (kernel.index >= kernels_.size()) {
    kernels_.resize(kernel.index + std::size_t{1}, no_kernel);
  }
  Kernel& id = kernels_[kernel.index];
  if (id == no_kernel) {
    id = builder_.add_kernel(kernel.info);
    program_.code.resize(id);
    program_.code.push_back(kernel.code);
    program_.has_declared_size.resize(id);
    program_.has_declared_size.push_back(kernel.has_declared_size);
  }
  return id;
}

Batch BatchBuilder::finish(const std::function<Datum(Datum)>& resolve_datum) {
  Batch batch{builder_.finish(), std::exchange(program_, {})};
  batch.program.code.resize(batch.graph.kernels().size());
  batch.program.has_declared_size.resize(batch.graph.kernels().size());
  if (!checks_.empty()) {
    batch.program.verify = [checks = std::exchange(checks_, {}), resolve_datum](const Results& results) {
      for (const auto& check : checks) {
        check(Results([&](Datum handle) { return results.get_buffer(resolve_datum(handle)); }));
      }
    };
  }
  kernels_.clear();
  return batch;
}

} // namespace schedlab
