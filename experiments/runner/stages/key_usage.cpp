#include "experiments/runner/stages/key_usage.hpp"

#include "experiments/results/normal_form.hpp"
#include "experiments/runner/prediction.hpp"
#include "sched/engine/duration_estimator.hpp"
#include "sched/engine/settings_table.hpp"
#include "sched/machine/local_spec.hpp"
#include "sched/support/plugin_file.hpp"
#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace schedlab {
namespace {

// The parts of its Context that a policy reads.
struct PolicyInputs {
  bool estimates = true;
  bool priorities = true;
  bool random_numbers = true;
};

// A policy that is not listed, such as a plugin, is assumed to read everything.
PolicyInputs get_policy_inputs(const std::string& name) {
  constexpr PolicyInputs no_inputs{false, false, false};
  constexpr PolicyInputs only_priorities{false, true, false};
  constexpr PolicyInputs only_estimates{true, false, false};
  constexpr PolicyInputs deterministic{true, true, false};
  constexpr PolicyInputs randomized{true, false, true};
  static const std::map<std::string, PolicyInputs> table{{"eager", no_inputs},          {"ws", no_inputs},
                                                         {"prio", only_priorities},     {"lws", only_priorities},
                                                         {"dm", only_estimates},        {"dmda", only_estimates},
                                                         {"dmdar", only_estimates},     {"heft", only_estimates},
                                                         {"cpop", only_estimates},      {"peft", only_estimates},
                                                         {"lookahead", only_estimates}, {"etf", only_estimates},
                                                         {"dls", only_estimates},       {"minmin", only_estimates},
                                                         {"maxmin", only_estimates},    {"sufferage", only_estimates},
                                                         {"dmdas", deterministic},      {"heteroprio", deterministic},
                                                         {"darts", deterministic},      {"random", randomized},
                                                         {"scout", randomized},         {"cpa", only_estimates},
                                                         {"mcpa", only_estimates},      {"fcfs", only_estimates},
                                                         {"easy", only_estimates},      {"fairshare", deterministic},
                                                         {"srw", deterministic},        {"slack", only_estimates}};
  const auto entry = table.find(name);
  return entry == table.end() ? PolicyInputs() : entry->second;
}

// The effect of a key on one run. `reason` says why it has none, and is empty otherwise.
struct KeyEffect {
  std::string reason;
  std::string subject; // The inputs that the reason is about; empty if it is about the settings.

  bool has_effect() const { return reason.empty(); }
};

// Decides which settings and keys can affect one run.
class RunAnalysis {
public:
  RunAnalysis(const RunSpec& run_spec, const ProblemTraits& traits)
      : run_spec_(run_spec), settings_(run_spec.settings), traits_(traits),
        policy_name_(to_lower_case(run_spec.policy.spec.name)), policy_inputs_(get_policy_inputs(policy_name_)) {}

  KeyEffect evaluate_setting(std::string_view name) const {
    if (const std::string_view reason = find_disabling_reason(name, settings_, run_spec_.backend); !reason.empty()) {
      return {std::string(reason)};
    }
    if (name == "seed" && !is_random()) {
      return {"the graph, the durations, the estimates and the policy are all deterministic",
              fmt::format("{} under {}", run_spec_.workload.label, run_spec_.policy.label)};
    }
    if (name == "durations" && !has_random_durations()) {
      return make_problem_reason(traits_.has_constant_cost
                                     ? "no cost has a measured spread to sample; give one with --duration-cv, as in "
                                       "--duration-cv 0.2"
                                     : "every task has a cost of 0");
    }
    if ((name == "duration_cv" || name == "duration_distribution") && !traits_.has_constant_cost) {
      return make_problem_reason(traits_.has_measured_spread ? "every kernel is sampled from its measured distribution"
                                                             : "every task has a cost of 0");
    }
    if ((name == "estimates" || name == "estimate_error") && !reads_estimates()) {
      return make_policy_reason(policy_inputs_.priorities
                                    ? "the policy reads no duration estimates, and its priorities are not bottom_level"
                                    : "the policy reads no duration estimates");
    }
    if (name == "priorities" && !policy_inputs_.priorities) {
      return make_policy_reason("the policy reads no task priorities");
    }
    if (name == "write_back" && !traits_.has_transfers) {
      return make_problem_reason(no_transfer_reason);
    }
    if (name == "failure_model" && !traits_.has_failures) {
      return make_problem_reason("the machine never fails; give it the key mtbf, or a state profile");
    }
    if (name == "failure_model" && !traits_.has_outputs && !traits_.has_transfers) {
      return make_problem_reason("no task writes or transfers data, so a failure has none to destroy");
    }
    return {};
  }

  // Calls visit(full key, verdict) for each key of the run's specs that does not merely state its default.
  template <class Visit> void evaluate_spec_keys(Visit visit) const {
    for (const auto& [field, input] :
         {std::pair{workload_field, &run_spec_.workload}, std::pair{machine_field, &run_spec_.machine},
          std::pair{policy_field, &run_spec_.policy}}) {
      for (const auto& entry : input->spec.values) {
        const std::string key = to_lower_case(entry.first);
        if (key == label_key) {
          continue;
        }
        const std::string full_key = fmt::format("{}.{}", field.name, key);
        const auto unused = std::ranges::find(traits_.unused_keys, full_key, &UnusedKey::key);
        const bool is_real_only = full_key == "machine.sync" && run_spec_.backend == BackendKind::sim;
        const KeyEffect effect = field.kind == InputKind::policy       ? evaluate_policy_key(key)
                                 : unused != traits_.unused_keys.end() ? make_problem_reason(unused->reason)
                                 : is_real_only ? KeyEffect{"it applies only to real runs, not to simulations"}
                                                : KeyEffect();
        if (effect.has_effect() || !normalize_spec(field.kind, {input->spec.name, {entry}}).values.empty()) {
          visit(full_key, effect);
        }
      }
    }
  }

private:
  static constexpr std::string_view no_transfer_reason =
      "no data are transferred, because the workload has none or the machine has one memory";

  KeyEffect make_problem_reason(std::string_view reason) const {
    return {std::string(reason), fmt::format("{} on {}", run_spec_.workload.label, run_spec_.machine.label)};
  }
  KeyEffect make_policy_reason(std::string_view reason) const {
    return {std::string(reason), "policy " + run_spec_.policy.label};
  }

  KeyEffect evaluate_policy_key(const std::string& key) const {
    if (policy_name_ == "darts" && !traits_.has_gpus) {
      return make_problem_reason("the keys of darts apply to GPUs, and the machine has none");
    }
    if (policy_name_ == "slack" && key == "extension" && !traits_.has_power_model) {
      return make_problem_reason("the machine states no power");
    }
    const bool is_dmda = policy_name_ == "dmda" || policy_name_ == "dmdar" || policy_name_ == "dmdas";
    return is_dmda && (key == "beta" || key == "window") && !traits_.has_transfers
               ? make_problem_reason(no_transfer_reason)
               : KeyEffect();
  }

  bool has_random_durations() const {
    return settings_.durations == Durations::sampled &&
           (traits_.has_measured_spread || (traits_.has_constant_cost && settings_.duration_cv > 0));
  }

  bool reads_estimates() const {
    const Priorities priorities =
        settings_.priorities == Priorities::automatic ? traits_.automatic_priorities : settings_.priorities;
    return policy_inputs_.estimates ||
           (policy_inputs_.priorities && priorities != Priorities::workload && priorities != Priorities::none);
  }

  // Real runs with different seeds are independent measurements in any case.
  bool is_random() const {
    return run_spec_.backend == BackendKind::real || policy_inputs_.random_numbers || has_random_durations() ||
           traits_.has_random_failures || evaluate_setting("estimate_error").has_effect() ||
           uses_run_seed(run_spec_.workload.spec);
  }

  const RunSpec& run_spec_;
  const RunSettings& settings_;
  const ProblemTraits& traits_;
  std::string policy_name_;
  PolicyInputs policy_inputs_;
};

bool is_default(const Setting& setting, const RunSettings& settings) {
  return setting.format_value(settings) == setting.format_value({});
}

// Returns whether the sweep asks something of this run through `setting`. A default such as `--estimates exact` asks
// for nothing, but any value of estimate_error or duration_distribution asks for randomness.
bool is_requested(const Setting& setting, const Sweep& sweep, const RunSpec& run_spec) {
  if (setting.name == "seed") {
    return sweep.seeds.size() > 1 || !is_default(setting, run_spec.settings);
  }
  const auto values = sweep.settings.find(setting.name);
  if (values == sweep.settings.end()) {
    return false;
  }
  if (setting.name == "estimate_error" || setting.name == "duration_distribution") {
    return true;
  }
  if (find_disabling_reason(setting.name, run_spec.settings, run_spec.backend).empty()) {
    return !is_default(setting, run_spec.settings);
  }
  return std::ranges::any_of(values->second, [&](const std::string& value) {
    RunSettings settings;
    setting.assign(settings, value);
    return !is_default(setting, settings);
  });
}

std::string describe_key(const std::string& key) {
  if (const std::size_t dot = key.find('.'); dot != std::string::npos) {
    return fmt::format("the {} key {}", key.substr(0, dot), key.substr(dot + 1));
  }
  const auto* setting = std::ranges::find(get_setting_table(), key, &Setting::name);
  return fmt::format("{} ({})", key, setting == get_setting_table().end() ? "--" + key : setting->get_flag());
}

std::string describe_subjects(const std::set<std::string>& subjects) {
  constexpr std::size_t max_listed_count = 4;
  if (subjects.empty()) {
    return {};
  }
  const std::size_t listed_count = std::min(subjects.size(), max_listed_count);
  return fmt::format(
      " ({}{})", fmt::join(subjects.begin(), std::next(subjects.begin(), static_cast<int>(listed_count)), "; "),
      listed_count < subjects.size() ? fmt::format("; and {} more", subjects.size() - listed_count) : "");
}

} // namespace

ProblemTraits compute_problem_traits(const RunSpec& run_spec, const Workload& workload, const Costs& costs) {
  const Graph& graph = workload.graph;
  const Machine& machine = costs.get_machine();
  const bool lacks_models = !costs.get_missing_models().empty();
  ProblemTraits traits{.has_measured_spread = lacks_models,
                       .has_constant_cost = lacks_models,
                       .has_transfers = false,
                       .has_gpus = machine.count(WorkerKind::cuda) > 0,
                       .has_power_model = machine.has_power_model(),
                       .is_calibrated = is_calibrated(machine) || is_local(run_spec.machine.spec),
                       .has_failures = machine.has_failures(),
                       .has_random_failures = machine.failures.mtbf != never,
                       .has_outputs = false,
                       .automatic_priorities = resolve_priorities(Priorities::automatic, graph),
                       .unused_workload_keys = workload.unused_keys};
  std::vector<std::uint32_t> inspected_groups(graph.kernels().size(),
                                              no_index); // The last inspected group of each kernel.
  for (const Task task : graph.tasks()) {
    traits.has_transfers =
        traits.has_transfers ||
        (machine.memory_list.size() > 1 &&
         std::ranges::any_of(graph.accesses(task), [](Access access) { return access.mode != Mode::scratch; }));
    traits.has_outputs = traits.has_outputs || std::ranges::any_of(graph.accesses(task), changes_value, &Access::mode);
    const std::uint32_t group = costs.get_eligibility().group(task);
    if (graph.scale(task) == 0 || std::exchange(inspected_groups[graph.kernel(task)], group) == group) {
      continue;
    }
    for (const Worker worker : costs.get_eligibility().candidates(task)) {
      const WorkerClass worker_class = machine.class_of(worker);
      const bool has_spread = costs.has_measured_spread(task, worker_class);
      traits.has_measured_spread |= has_spread;
      traits.has_constant_cost |= !has_spread && costs.get_mean_duration(task, worker_class) > 0;
    }
  }
  for (const UnusedKey& unused : find_unused_machine_keys(run_spec.machine.spec, machine, graph)) {
    traits.unused_keys.push_back({"machine." + unused.key, unused.reason});
  }
  // A value of 0 asks for CPU workers only, which is what such a machine has.
  for (const auto& [key, value] : run_spec.workload.spec.values) {
    if (!traits.has_gpus && to_lower_case(key) == "gpu_speedup" && value != "0" &&
        !is_plugin(run_spec.workload.spec.name)) {
      traits.unused_keys.push_back({"workload.gpu_speedup", "the machine has no GPU"});
    }
  }
  return traits;
}

std::vector<std::string> list_unused_keys(const RunSpec& run_spec, const ProblemTraits& traits) {
  const RunAnalysis analysis(run_spec, traits);
  std::vector<std::string> keys;
  for (const UnusedKey& unused : traits.unused_workload_keys) {
    if (unused.entry.empty()) {
      keys.push_back("workload." + unused.key);
    }
  }
  for (const Setting& setting : get_setting_table()) {
    const bool restates_default =
        setting.name == "priorities" && run_spec.settings.priorities == traits.automatic_priorities;
    if (!is_default(setting, run_spec.settings) &&
        (restates_default || !analysis.evaluate_setting(setting.name).has_effect())) {
      keys.emplace_back(setting.name);
    }
  }
  analysis.evaluate_spec_keys([&](const std::string& key, const KeyEffect& effect) {
    if (!effect.has_effect() && !std::ranges::contains(keys, key)) {
      keys.push_back(key);
    }
  });
  return keys;
}

void KeyUsage::add_run(const RunSpec& run_spec, const ProblemTraits& traits, const Sweep* sweep) {
  ++run_count_;
  if (const Spec& spec = run_spec.workload.spec; !spec.values.empty()) {
    const auto [entry, is_new] = workload_indices_.try_emplace(spec.text(), workloads_.size());
    if (is_new) {
      workloads_.push_back({spec, {}});
    }
    // The list is the same on every machine, but is empty if the workload's validation on this one timed out.
    if (std::vector<UnusedKey>& unused_keys = workloads_[entry->second].unused_keys; unused_keys.empty()) {
      unused_keys = traits.unused_workload_keys;
    }
  }
  const auto count = [&](const std::string& key, const KeyEffect& effect) {
    Counts& counts = counts_[key];
    if (effect.has_effect()) {
      ++counts.affected_count;
      return;
    }
    Unaffected& unaffected = counts.unaffected[effect.reason];
    ++unaffected.run_count;
    if (!effect.subject.empty()) {
      unaffected.subjects.insert(effect.subject);
    }
  };
  const RunAnalysis analysis(run_spec, traits);
  for (const Setting& setting : get_setting_table()) {
    if (sweep != nullptr ? is_requested(setting, *sweep, run_spec) : !is_default(setting, run_spec.settings)) {
      count(std::string(setting.name), analysis.evaluate_setting(setting.name));
    }
  }
  analysis.evaluate_spec_keys(count);
  if (sweep != nullptr && sweep->repeat_count > 1) {
    count("repeats", {run_spec.backend == BackendKind::sim ? "it applies only to real runs, not to simulations" : ""});
  }
  if (sweep != nullptr && sweep->draw_count > 0) {
    count("draws", run_spec.backend == BackendKind::real ? KeyEffect{"it applies only to simulations, not to real runs"}
                   : traits.is_calibrated ? KeyEffect()
                                          : KeyEffect{"the machine was not measured by `schedlab calibrate`",
                                                      "machine " + run_spec.machine.label});
  }
}

std::vector<std::string> KeyUsage::list_errors() const {
  std::vector<std::string> errors;
  try {
    check_workload_keys(workloads_);
  } catch (const InputError& error) {
    errors.emplace_back(error.what());
  }
  for (const auto& [key, counts] : counts_) {
    // Every run has a seed, and statistics count the seeds of a deterministic case as one sample.
    if (counts.affected_count != 0 || key == "seed") {
      continue;
    }
    std::vector<std::string> reasons;
    reasons.reserve(counts.unaffected.size());
    for (const auto& [reason, unaffected] : counts.unaffected) {
      reasons.push_back(reason + describe_subjects(unaffected.subjects));
    }
    errors.push_back(fmt::format("{} has no effect on any run: {}", describe_key(key), fmt::join(reasons, "; ")));
  }
  return errors;
}

void KeyUsage::report() const {
  if (const std::vector<std::string> errors = list_errors(); !errors.empty()) {
    throw InputError(fmt::to_string(fmt::join(errors, "\n")));
  }
  for (const std::string& note : check_workload_keys(workloads_)) {
    fmt::print(stderr, "note: {}\n", note);
  }
  for (const auto& [key, counts] : counts_) {
    for (const auto& [reason, unaffected] : counts.unaffected) {
      fmt::print(stderr, "note: {} has no effect on {} of {} runs{}: {}\n", describe_key(key), unaffected.run_count,
                 run_count_, describe_subjects(unaffected.subjects), reason);
    }
  }
}

void require_effective_keys(const RunSpec& run_spec, const Workload& workload, const Costs& costs, const Sweep* sweep) {
  KeyUsage usage;
  usage.add_run(run_spec, compute_problem_traits(run_spec, workload, costs), sweep);
  usage.report();
}

void require_effective_machine_keys(const Spec& spec, const Machine& machine, const Graph& graph) {
  if (const std::vector<UnusedKey> keys = find_unused_machine_keys(spec, machine, graph); !keys.empty()) {
    throw InputError(
        fmt::format("machine {}: {} has no effect, because {}; remove it", spec.text(), keys[0].key, keys[0].reason));
  }
}

} // namespace schedlab
