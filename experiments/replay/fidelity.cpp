#include "experiments/replay/fidelity.hpp"

#include "experiments/replay/constrained_plan.hpp"
#include "experiments/replay/recorded_machine.hpp"
#include "experiments/replay/recorded_times.hpp"
#include "experiments/replay/replay_policies.hpp"
#include "experiments/runner/validation_store.hpp"
#include "policies/loader/load_policy.hpp"
#include "real/execution/hardware.hpp"
#include "sched/cost/kernel_model.hpp"
#include "sched/engine/settings_table.hpp"
#include "sched/machine/catalogue.hpp"
#include "sched/machine/overrides.hpp"
#include "sched/support/child_call.hpp"
#include "sched/support/plugin_file.hpp"
#include "sched/support/progress.hpp"
#include "sched/support/text.hpp"
#include "sim/simulate.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace schedlab {
namespace {

// The simulations of one case. Each with_ member adds one part of the real run to the previous member.
struct CaseSimulations {
  std::string record; // The output of records_to_json() for the case.
  std::map<std::string, std::string> hardware;
  Seconds with_decisions = 0;
  Seconds with_kernels = 0;
  Seconds with_transfers = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CaseSimulations, record, hardware, with_decisions, with_kernels, with_transfers)

// Returns the machine file `file`, with the workers and the configuration of `run`, which used `recorded`.
Machine load_replacement_model(const std::string& file, const Result& run, const Machine& recorded) {
  const std::vector<Parameter> parameters = list_override_parameters();
  Spec spec{file, parse_spec_or_name(run.machine).values};
  // A key that only `local` has, such as split, is a property of a file.
  std::erase_if(spec.values, [&](const auto& entry) {
    return !std::ranges::contains(parameters, to_lower_case(entry.first), &Parameter::name);
  });
  Machine machine = load_machine(spec, Graph());
  const auto is_same_worker = [&](Worker worker) {
    return machine.kind(worker) == recorded.kind(worker) && machine.memory(worker) == recorded.memory(worker) &&
           machine.class_of(worker) == recorded.class_of(worker);
  };
  if (machine.workers().size() != recorded.workers().size() || machine.classes().size() != recorded.classes().size() ||
      machine.memories().size() != recorded.memories().size() ||
      !std::all_of(machine.workers().begin(), machine.workers().end(), is_same_worker)) {
    const auto describe_workers = [](const Machine& other) {
      return fmt::format("{} CPU workers, {} GPU workers and {} memories", other.count(WorkerKind::cpu),
                         other.count(WorkerKind::cuda), other.memories().size());
    };
    throw RunError(fmt::format("the workers of --model {} ({}) differ from those of the real runs ({})", spec.text(),
                               describe_workers(machine), describe_workers(recorded)));
  }
  return copy_configuration(std::move(machine), recorded);
}

// Returns the file of FidelityOptions::models that applies to `run`, or an empty string.
std::string find_replacement_model(const Result& run, const FidelityOptions& options) {
  const auto model = options.models.find(options.models.contains(get_machine_name(run)) ? get_machine_name(run) : "");
  return model == options.models.end() ? "" : model->second;
}

ValidationRecord simulate_record(Problem problem, const Result& run, Seconds real_median, unsigned draw_count) {
  ValidationRecord record = make_blank_record(run, problem.machine);
  record.real = real_median;
  problem.settings.durations = Durations::mean;
  const Record mean_run = simulate_to_completion(problem, {});
  if (mean_run.makespan == 0 || real_median == 0) {
    throw RunError("its makespan is 0, so it has no relative error");
  }
  record.mean_run = mean_run.makespan;
  record.features = compute_case_features(problem.machine, mean_run.busy, mean_run.makespan);
  problem.settings.durations = Durations::sampled;
  record.sampled_run = simulate_to_completion(problem, {}).makespan;
  const DrawSummary draws = simulate_draws(problem, draw_count);
  record.predicted = draws.median;
  record.features.simulated_spread = draws.spread;
  return record;
}

// Runs in a child process.
CaseSimulations simulate_case(const Result& median_run, Seconds real_median, const FidelityOptions& options) {
  const Trace trace = read_trace(median_run.trace);
  const Graph graph = make_graph_from_trace(trace);
  const Machine recorded_machine = get_recorded_machine(trace);
  const std::string model_file = find_replacement_model(median_run, options);
  const Machine machine =
      model_file.empty() ? recorded_machine : load_replacement_model(model_file, median_run, recorded_machine);
  if (const std::string_view feature = find_unplannable_feature(trace, machine); !feature.empty()) {
    throw RunError(fmt::format("fidelity replays a fixed placement, which is impossible with {}", feature));
  }
  const Costs costs(graph, machine);
  if (!costs.get_missing_models().empty() && !model_file.empty()) {
    throw RunError(fmt::format("--model {}: {}", model_file, costs.get_missing_models().front().reason));
  }
  if (!costs.get_missing_models().empty()) {
    throw RunError(fmt::format("its trace holds no calibration: {}; make the real runs with `schedlab fidelity`",
                               costs.get_missing_models().front().reason));
  }
  const auto listed_policy = options.policies.find(median_run.policy);
  const Spec spec = listed_policy != options.policies.end() ? listed_policy->second : Spec::parse(median_run.policy);
  if (listed_policy == options.policies.end() && is_plugin(spec.name)) {
    throw RunError(fmt::format("policy {0} is a plugin, which is never loaded from a trace; pass --policy {0}",
                               median_run.policy));
  }
  Problem problem{graph, machine, costs, load_policy(spec), trace.run.settings, false};
  const ValidationRecord record = simulate_record(problem, median_run, real_median, options.draws);
  std::map<std::string, std::string> hardware = recorded_machine.provenance;
  std::erase_if(hardware, [](const auto& entry) { return entry.first != "cpu" && entry.first != "gpu"; });
  hardware["host"] = median_run.provenance.host;

  problem.settings.durations = Durations::mean;
  DurationModel model;
  problem.policy.make = (has_task_constraints(trace) ? make_constrained_plan_policy(trace, list_tasks_by_worker(trace))
                                                     : make_plan_policy(trace, list_tasks_by_worker(trace), true))
                            .make;
  const Seconds with_decisions = simulate_to_completion(problem, model).makespan;
  model.recorded_duration = [&](Task task, Worker) { return trace.tasks[task].end - trace.tasks[task].start; };
  const Seconds with_kernels = simulate_to_completion(problem, model).makespan;
  use_recorded_transfers(trace, model);
  return {format_json_line(records_to_json({record})), hardware, with_decisions, with_kernels,
          simulate_to_completion(problem, model).makespan};
}

void apply_outcome(FidelityCase& fidelity_case, const CallOutcome<CaseSimulations>& outcome) {
  if (!outcome.has_reply()) {
    fidelity_case.status = "its simulation failed: " + outcome.text;
    return;
  }
  auto [record, hardware, with_decisions, with_kernels, with_transfers] = outcome.get_reply();
  fidelity_case.record = records_from_json(JsonView(parse_json(record, {}), {})).front();
  fidelity_case.hardware = std::move(hardware);
  fidelity_case.split = {fidelity_case.record.predicted - with_decisions, with_decisions - with_kernels,
                         with_kernels - with_transfers, with_transfers - fidelity_case.record.real};
}

void estimate_case_bounds(std::vector<FidelityCase>& cases, const FidelityOptions& options) {
  ValidationRecords own_records = options.stored_records;
  if (options.uses_other_cases) {
    merge_records(own_records, list_validation_records(cases));
  }
  ErrorModel model(std::move(own_records), load_shipped_records());
  for (FidelityCase& fidelity_case : cases) {
    if (const ValidationRecord& record = fidelity_case.record; fidelity_case.ok()) {
      fidelity_case.bounds = model.estimate_bounds(record.problem, Predictor::draws, record.features);
      fidelity_case.mean_run_bounds = model.estimate_bounds(record.problem, Predictor::mean_run, record.features);
    }
  }
}

CoverageSummary summarise_coverage(const std::vector<FidelityCase>& cases, Predictor predictor) {
  CoverageSummary summary;
  std::vector<double> half_widths;
  for (const FidelityCase& fidelity_case : cases) {
    if (const std::optional<Interval> interval = fidelity_case.get_interval(predictor)) {
      const auto [low, high] = interval.value();
      half_widths.push_back((high - low) / 2 / std::sqrt(low * high));
      summary.covered_count += fidelity_case.is_covered_by(interval.value()) ? 1 : 0;
    }
  }
  summary.interval_count = half_widths.size();
  summary.median_half_width = half_widths.empty() ? std::nullopt : std::optional(compute_median(half_widths));
  return summary;
}

// Each pair of cases is passed in both orders, and a count takes at most one of them.
void count_policy_pair(const FidelityCase& slower, const FidelityCase& faster, FidelitySummary& summary) {
  constexpr double min_makespan_ratio = 1.05;
  if (slower.record.real > min_makespan_ratio * faster.record.real) {
    ++summary.pair_count;
    summary.concordant_pair_count += slower.record.predicted > faster.record.predicted ? 1 : 0;
  }
  if (slower.mean_run_bounds && faster.mean_run_bounds && slower.record.settings == faster.record.settings &&
      std::log(slower.record.mean_run / faster.record.mean_run) >
          combine_resolutions(slower.mean_run_bounds.value().resolution, faster.mean_run_bounds.value().resolution)) {
    ++summary.resolved_pair_count;
    summary.concordant_resolved_pair_count += slower.record.real > faster.record.real ? 1 : 0;
  }
}

std::string make_case_key(const Result& result) {
  const Provenance& provenance = result.provenance; // The hashes keep two versions of an input in separate cases.
  std::string key = fmt::format("{}\n{}\n{}\n{}\n{}\n{}", result.workload, result.machine, result.policy,
                                provenance.workload_hash, provenance.machine_hash, provenance.policy_hash);
  for (const Setting& setting : get_setting_table()) {
    key += '\n' + setting.format_value(result.settings);
  }
  return key;
}

} // namespace

std::optional<Interval> FidelityCase::get_interval(Predictor predictor) const {
  return (predictor == Predictor::draws ? bounds : mean_run_bounds).transform([&](const ErrorBounds& error_bounds) {
    return error_bounds.get_interval(predictor == Predictor::draws ? record.predicted : record.mean_run);
  });
}

std::string get_machine_name(const Result& result) {
  return std::filesystem::path(parse_spec_or_name(result.machine).name).filename().string();
}

ValidationRecords list_validation_records(const std::vector<FidelityCase>& cases) {
  ValidationRecords records;
  for (const FidelityCase& fidelity_case : cases) {
    if (fidelity_case.ok() && !fidelity_case.has_synthetic_kernels) {
      records.push_back(fidelity_case.record);
    }
  }
  return records;
}

std::vector<FidelityCase> evaluate_fidelity(const std::vector<Result>& results, const FidelityOptions& options) {
  std::map<std::string, std::size_t> group_indices;
  std::vector<std::vector<const Result*>> groups;
  for (const Result& result : results) {
    if (result.backend == BackendKind::real) {
      const auto [entry, is_new] = group_indices.try_emplace(make_case_key(result), groups.size());
      (is_new ? groups.emplace_back() : groups[entry->second]).push_back(&result);
    }
  }
  if (groups.empty()) {
    throw InputError("the results contain no real run to compare the simulator with");
  }
  std::vector<FidelityCase> cases;
  std::vector<std::size_t> usable_cases;
  for (auto& runs : groups) {
    std::ranges::sort(runs, {}, &Result::makespan);
    FidelityCase& fidelity_case = cases.emplace_back(
        FidelityCase{.workload = runs[0]->workload, .machine = runs[0]->machine, .policy = runs[0]->policy});
    for (const Result* run : runs) {
      fidelity_case.real.push_back(run->makespan);
      fidelity_case.has_synthetic_kernels = run->stand_ins;
      if (!run->ok() || run->trace.empty()) {
        fidelity_case.status = run->ok() ? "a real run kept no trace" : "a real run failed: " + run->status;
      }
    }
    if (fidelity_case.ok()) {
      usable_cases.push_back(cases.size() - 1);
    }
  }
  preload_simulator();
  Progress progress("simulating", usable_cases.size());
  call_in_children(
      usable_cases.size(), options.jobs, never,
      [&](std::size_t index) {
        const std::vector<const Result*>& runs = groups[usable_cases[index]];
        return simulate_case(*runs[runs.size() / 2], compute_median(cases[usable_cases[index]].real), options);
      },
      [&](std::size_t index, const CallOutcome<CaseSimulations>& outcome) {
        apply_outcome(cases[usable_cases[index]], outcome);
        progress.advance(!cases[usable_cases[index]].ok());
      });
  estimate_case_bounds(cases, options);
  return cases;
}

FidelitySummary summarise_fidelity(const std::vector<FidelityCase>& cases) {
  FidelitySummary summary;
  std::vector<double> errors;
  std::vector<double> spreads;
  std::map<std::pair<std::string, std::string>, std::vector<const FidelityCase*>> cases_by_problem;
  for (const FidelityCase& fidelity_case : cases) {
    if (fidelity_case.ok()) {
      errors.push_back(std::abs(fidelity_case.get_error()));
      if (const auto spread = fidelity_case.get_real_spread()) {
        spreads.push_back(*spread);
      }
      summary.uses_shipped_records |= fidelity_case.bounds.value_or(ErrorBounds()).uses_shipped_records;
      cases_by_problem[{fidelity_case.workload, fidelity_case.machine}].push_back(&fidelity_case);
    }
  }
  for (const auto& [problem, group] : cases_by_problem) {
    for (const FidelityCase* slower : group) {
      for (const FidelityCase* faster : group) {
        if (slower->policy != faster->policy) {
          count_policy_pair(*slower, *faster, summary);
        }
      }
    }
  }
  summary.coverage = summarise_coverage(cases, Predictor::draws);
  summary.mean_run_coverage = summarise_coverage(cases, Predictor::mean_run);
  summary.case_count = errors.size();
  if (summary.case_count > 0) {
    std::ranges::sort(errors);
    summary.median_error = compute_median(errors);
    summary.p90_error = errors[(9 * errors.size() + 9) / 10 - 1]; // The nearest-rank percentile.
    summary.worst_error = errors.back();
    summary.median_real_spread = spreads.empty() ? std::nullopt : std::optional(compute_median(spreads));
  }
  return summary;
}

} // namespace schedlab
