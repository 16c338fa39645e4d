#include "experiments/runner/input_cache.hpp"

#include "experiments/results/intervals/error_model.hpp"
#include "experiments/results/normal_form.hpp"
#include "experiments/runner/validation_store.hpp"
#include "sched/machine/local_spec.hpp"
#include "sched/machine/stream_default.hpp"
#include "sched/support/plugin_file.hpp"

#include <chrono>

namespace schedlab {

const Workload& InputCache::load_workload(const RunSpec& run_spec) {
  const Spec& spec = run_spec.workload.spec;
  if (workload_ && workload_spec_ == spec && (!seed_ || seed_ == run_spec.settings.seed)) {
    return *workload_;
  }
  costs_.reset();
  machine_.reset();
  workload_.reset();
  const auto start = std::chrono::steady_clock::now();
  workload_ = std::make_unique<Workload>(schedlab::load_workload(spec, run_spec.settings.seed));
  build_time_ = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  workload_spec_ = spec;
  seed_ = uses_run_seed(spec) ? std::optional(run_spec.settings.seed) : std::nullopt;
  return *workload_;
}

const Machine& InputCache::load_machine(const RunSpec& run_spec, bool policy_uses_estimates) {
  const Workload& workload = load_workload(run_spec);
  const Spec& spec = run_spec.machine.spec;
  if (machine_ && machine_spec_ == spec) {
    return *machine_;
  }
  costs_.reset();
  const std::string key = spec.text() + (defaults_to_one_stream(spec, workload.graph) ? "\n" : "");
  if (const auto entry = shared_machines_.find(key); entry != shared_machines_.end()) {
    machine_ = entry->second;
  } else {
    machine_ = std::make_shared<Machine>(load_run_machine(run_spec, workload, policy_uses_estimates));
    constexpr std::size_t max_machine_count = 64;
    if (machine_->network == Network::links && !is_local(spec) && shared_machines_.size() < max_machine_count) {
      shared_machines_.emplace(key, machine_);
    }
  }
  machine_spec_ = spec;
  return *machine_;
}

const Costs& InputCache::load_costs(const RunSpec& run_spec, bool policy_uses_estimates) {
  const Machine& machine = load_machine(run_spec, policy_uses_estimates);
  if (!costs_) {
    costs_ = std::make_unique<Costs>(workload_->graph, machine);
  }
  return *costs_;
}

ErrorModel& InputCache::load_error_model(const RunSpec& run_spec) {
  const Spec& spec = run_spec.machine.spec;
  std::shared_ptr<ErrorModel>& model = error_models_[machine_->validation.empty() && !is_local(spec) ? "" : spec.name];
  if (!model) {
    model = std::make_shared<ErrorModel>(load_machine_records(spec, *machine_), load_shipped_records());
  }
  return *model;
}

bool has_loading_side_effects(const RunSpec& run_spec) {
  return is_plugin(run_spec.workload.spec.name) || is_local(run_spec.machine.spec);
}

} // namespace schedlab
