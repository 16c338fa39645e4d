#include "experiments/runner/execute.hpp"

#include "experiments/results/store.hpp"
#include "experiments/runner/input_cache.hpp"
#include "experiments/runner/stages/destinations.hpp"
#include "experiments/runner/stages/identity.hpp"
#include "experiments/runner/stages/spool.hpp"
#include "sched/machine/catalogue.hpp"
#include "sched/machine/platform_loader.hpp"
#include "sched/machine/textbook.hpp"
#include "sched/support/backtrace.hpp"
#include "sched/support/digest.hpp"
#include "sched/support/host.hpp"
#include "sched/support/plugin_file.hpp"
#include "sched/support/progress.hpp"
#include "sched/support/text.hpp"
#include "sim/simulate.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <malloc.h>

#include <algorithm>
#include <deque>
#include <set>

namespace schedlab {
namespace {

namespace fs = std::filesystem;

// Returns the run's trace file relative to the sweep's directory, or an empty path if the sweep keeps no traces.
fs::path get_trace_name(const RunList& runs, std::size_t run, RunIdentifier& identifier) {
  const TraceMode traces = runs.get_sweep().traces;
  if (traces == TraceMode::none) {
    return {};
  }
  const RunSpec run_spec = runs[run];
  const std::string id =
      compute_digest(identifier.compute_provenance(run).id + identifier.get_slot(make_blank_result(run_spec)));
  const auto sanitize_name = [](const Input& input) {
    constexpr std::size_t max_name_length = 32;
    std::string text = fs::path(input.spec.name).stem().string().substr(0, max_name_length);
    std::ranges::replace_if(text, [](unsigned char character) { return std::isalnum(character) == 0; }, '_');
    return text;
  };
  constexpr std::size_t id_length = 16;
  return fs::path("traces") / fmt::format("{}-{}-{}-{}-{}.json{}", sanitize_name(run_spec.workload),
                                          sanitize_name(run_spec.machine), sanitize_name(run_spec.policy),
                                          get_enum_name(run_spec.backend), id.substr(0, id_length),
                                          traces == TraceMode::compressed ? ".zst" : "");
}

// Calls visit(position, result, is_relabelled) for each run in `run_indices` that has a reusable stored result. A
// result is relabelled if it was stored only under another spelling of its inputs.
template <class Visit>
void visit_stored_results(const RunList& runs, const std::vector<std::size_t>& run_indices, RunIdentifier& identifier,
                          Visit visit) {
  const Sweep& sweep = runs.get_sweep();
  const std::vector<Result> stored =
      fs::exists(sweep.output_directory) ? read_results(sweep.output_directory) : std::vector<Result>();
  std::unordered_map<std::string_view, std::vector<const Result*>> results_by_id;
  for (const Result& result : stored) {
    if (result.ok()) {
      results_by_id[result.provenance.id].push_back(&result);
    }
  }
  for (std::size_t position = 0; position < run_indices.size(); ++position) {
    const Provenance identity = identifier.compute_provenance(run_indices[position]);
    const auto match = results_by_id.find(identity.id);
    if (match == results_by_id.end()) {
      continue;
    }
    const RunSpec run_spec = runs[run_indices[position]];
    const std::string slot = identifier.get_slot(make_blank_result(run_spec));
    const auto same_slot =
        std::ranges::find_if(match->second, [&](const Result* result) { return identifier.get_slot(*result) == slot; });
    const fs::path trace = get_trace_name(runs, run_indices[position], identifier);
    if (same_slot == match->second.end()) {
      if (trace.empty()) {
        visit(position, relabel_result(*match->second.front(), run_spec, identity), true);
      }
    } else if (trace.empty() || ((*same_slot)->trace == trace && fs::is_regular_file(sweep.output_directory / trace))) {
      visit(position, **same_slot, false);
    }
  }
}

void print_new_notes(const Result& result, std::set<std::string>& printed_notes, Progress& progress) {
  for (const std::string& note : result.notes) {
    if (printed_notes.insert(note).second) {
      progress.erase();
      std::fputs(("note: " + note + '\n').c_str(), stderr);
    }
  }
}

// Executes a sweep of one run that has no output directory. The run validates its own inputs.
Execution execute_single_run(const RunList& runs, const ExecuteOptions& options) {
  RunSpec run_spec = runs[0];
  run_spec.trace = options.trace;
  const FileLock machine_lock = run_spec.backend == BackendKind::real ? acquire_host_lock() : FileLock();
  const auto check = [&](const Workload& workload, const Costs& costs) {
    require_effective_keys(run_spec, workload, costs, &runs.get_sweep());
  };
  Result result = options.is_in_process ? run_in_process(run_spec, check)
                                        : run_isolated(run_spec, runs.get_sweep().time_limit, check);
  std::set<std::string> printed_notes;
  Progress progress("running", 1);
  print_new_notes(result, printed_notes, progress);
  if (options.on_result) {
    options.on_result(result);
  }
  return {{std::move(result)}};
}

class SweepRunner {
public:
  SweepRunner(const RunList& runs, const ExecuteOptions& options, std::set<std::string>& printed_notes)
      : runs_(runs), sweep_(runs.get_sweep()), options_(options),
        run_indices_(list_shard_runs(runs, options.shard.value_or(Shard()))),
        validation_(validate_runs(runs, run_indices_, LocalAccess::measure, options.jobs)),
        identifier_(runs, validation_), spool_(run_indices_.size()), printed_notes_(printed_notes) {}

  Execution run() {
    check_key_usage(runs_, run_indices_, validation_, options_.jobs);
    std::optional<ResultStore> store;
    if (!sweep_.output_directory.empty()) {
      const auto& shard = options_.shard;
      store.emplace(sweep_.output_directory, shard ? fmt::format("{}-of-{}", shard->number, shard->count) : "");
    }
    open_store(store ? &store.value() : nullptr);
    ::malloc_trim(0);
    execute_missing_runs();
    execution_.results = list_results();
    if (store && !options_.shard) {
      execution_.superseded_count = store.value().compact(execution_.results);
    }
    return std::move(execution_);
  }

  void add_key_usage(KeyUsage& usage) const { count_key_usage(runs_, run_indices_, validation_, usage); }

  // Reuses the stored results, and appends later ones to `store`. That is null if the sweep has no output directory.
  void open_store(ResultStore* store) {
    store_ = store;
    Progress no_progress("", 0);
    visit_stored_results(runs_, run_indices_, identifier_,
                         [&](std::size_t position, Result result, bool is_relabelled) {
                           if (!options_.trace.empty()) {
                             return;
                           }
                           if (is_relabelled) {
                             result.unused_keys = find_unused_keys(run_indices_[position]);
                           }
                           const std::string line = format_result_line(result);
                           if (is_relabelled && store_ != nullptr) {
                             store_->append(line);
                           }
                           spool_.put(position, line);
                           print_new_notes(result, printed_notes_, no_progress);
                           ++execution_.reused_count;
                         });
  }

  std::size_t count_missing_runs() const { return run_indices_.size() - execution_.reused_count; }

  // Executes the missing runs of one repeat of a sweep of real runs. `executed_lines` has the result lines of the runs
  // that any sweep has executed, so that a run of two sweeps is executed once.
  void execute_repeat(std::uint32_t repeat, std::map<std::string, std::string>& executed_lines, Progress& progress) {
    const std::size_t run_count = run_indices_.size() / sweep_.repeat_count;
    const std::size_t end = std::min(repeat * run_count, run_indices_.size());
    for (std::size_t position = (repeat - 1) * run_count; position < end; ++position) {
      if (spool_.contains(position)) {
        continue;
      }
      std::string& line = executed_lines[(sweep_.output_directory / get_trace_path(run_indices_[position])).string()];
      if (line.empty()) {
        execute_real_run(position, progress);
        line = format_result_line(spool_.get(position));
      } else {
        spool_.put(position, line);
        progress.advance();
      }
    }
  }

  std::vector<Result> list_results() const {
    std::vector<Result> results;
    results.reserve(run_indices_.size());
    for (std::size_t position = 0; position < run_indices_.size(); ++position) {
      results.push_back(spool_.get(position));
    }
    return results;
  }

private:
  void execute_real_run(std::size_t position, Progress& progress) {
    const FileLock machine_lock = acquire_host_lock();
    record_outcome(position, execute_in_fork(position, sweep_.time_limit), progress);
  }

  void execute_missing_runs() {
    std::vector<std::size_t> simulated;
    std::vector<std::size_t> real;
    for (std::size_t position = 0; position < run_indices_.size(); ++position) {
      if (!spool_.contains(position)) {
        (run_indices_[position] < runs_.get_simulation_count() ? simulated : real).push_back(position);
      }
    }
    // Each worker keeps one SimGrid platform, so the runs of a machine are made consecutive. They are reordered only
    // within windows, so that results still arrive roughly in sweep order.
    constexpr std::size_t window_size = 1024;
    std::ranges::stable_sort(simulated, {}, [&](std::size_t position) {
      return std::pair(position / window_size, get_worker_group(position));
    });
    preload_platforms(simulated);
    Progress progress("running", simulated.size() + real.size());
    report_in_order(progress);
    run_in_workers(
        {.count = simulated.size(),
         .run = [&](std::size_t index) { return simulate_in_worker(simulated[index]); },
         .on_completion = [&](std::size_t index,
                              const ChildOutcome& outcome) { record_outcome(simulated[index], outcome, progress); },
         .get_group = [&](std::size_t index) { return get_worker_group(simulated[index]); }},
        options_.jobs, sweep_.time_limit);
    for (const std::size_t position : real) {
      execute_real_run(position, progress);
    }
  }

  // The runs on all variants of `textbook` can share workers, because they need no SimGrid.
  std::size_t get_worker_group(std::size_t position) const {
    const std::size_t machine = runs_.get_coordinates(run_indices_[position]).machine;
    return is_textbook_spec(sweep_.machines[machine].spec) ? 0 : machine + 1;
  }

  // Fills the platform loader's cache, which the workers inherit. One serial load costs no more than one in each job.
  void preload_platforms(const std::vector<std::size_t>& positions) const {
    std::vector<std::size_t> use_counts(sweep_.machines.size());
    for (const std::size_t position : positions) {
      const std::size_t index = runs_.get_coordinates(run_indices_[position]).machine;
      const Spec& spec = sweep_.machines[index].spec;
      if (++use_counts[index] == std::max(2U, options_.jobs) && is_platform_file(spec.name)) {
        try {
          load_machine(spec, Graph());
        } catch (const std::runtime_error&) { // NOLINT(bugprone-empty-catch): each run reports the error.
        }
      }
    }
  }

  // A run that leaves state behind executes in a fork of the worker, and inherits the worker's inputs and platform. A
  // plugin may change static variables or libc's state, or corrupt the heap. A platform file advances SimGrid's clock.
  JobOutcome simulate_in_worker(std::size_t position) {
    const RunSpec run_spec = runs_[run_indices_[position]];
    if (!has_loading_side_effects(run_spec)) {
      const Machine& machine = inputs_.load_costs(run_spec, true).get_machine();
      if (machine.network != Network::platform && !is_plugin(run_spec.policy.spec.name)) {
        const Result result = execute_in_child(position);
        return {{ChildOutcome::Termination::returned, format_result_line(result)}, result.ok()};
      }
      prepare_platform(machine);
    }
    return {execute_in_fork(position, never)};
  }

  ChildOutcome execute_in_fork(std::size_t position, Seconds timeout) {
    return run_in_child([&] { return format_result_line(execute_in_child(position)); }, timeout);
  }

  // Returns the path of the run's trace, as Result::trace stores it.
  fs::path get_trace_path(std::size_t run) {
    return options_.trace.empty() ? get_trace_name(runs_, run, identifier_) : fs::absolute(options_.trace);
  }

  // Returns Result::unused_keys. It includes the keys that restate a plugin's default, because readers of the results
  // do not know those defaults.
  std::vector<std::string> find_unused_keys(std::size_t run) const {
    const RunList::Coordinates coordinates = runs_.get_coordinates(run);
    const RunSpec run_spec = runs_[run];
    std::vector<std::string> keys = list_unused_keys(run_spec, validation_.get_traits(coordinates));
    const auto declared = validation_.plugin_parameters.find({InputKind::workload, coordinates.workload});
    if (declared != validation_.plugin_parameters.end() && !declared->second.empty()) {
      for (const auto& entry : run_spec.workload.spec.values) {
        if (to_lower_case(entry.first) != label_key &&
            normalize_spec(InputKind::workload, {run_spec.workload.spec.name, {entry}}, declared->second)
                .values.empty()) {
          keys.push_back("workload." + to_lower_case(entry.first));
        }
      }
    }
    return keys;
  }

  Result execute_in_child(std::size_t position) {
    const std::size_t run = run_indices_[position];
    RunSpec run_spec = runs_[run];
    const fs::path trace = get_trace_path(run);
    run_spec.trace = trace.empty() ? trace : sweep_.output_directory / trace;
    const RunList::Coordinates coordinates = runs_.get_coordinates(run);
    set_backtrace_enabled(!crashed_policies_.contains(coordinates.policy));
    const StaleReadDetector detector = identifier_.watch_parameter_files(run);
    Result result = execute_run(run_spec, validation_.policies[coordinates.policy], inputs_);
    result.trace = trace.string();
    identifier_.check_unchanged(run, detector);
    result.unused_keys = find_unused_keys(run);
    set_provenance(result, identifier_.compute_provenance(run));
    return result;
  }

  // Returns the result line of a run whose child sent none.
  std::string record_failure(std::size_t run, const ChildOutcome& outcome) {
    Result result = parse_child_result(runs_[run], outcome, identifier_.compute_provenance(run));
    result.unused_keys = find_unused_keys(run);
    if (const fs::path trace = get_trace_path(run); !trace.empty()) {
      discard_trace(sweep_.output_directory / trace);
    }
    if (outcome.termination == ChildOutcome::Termination::died) {
      crashed_policies_.insert(runs_.get_coordinates(run).policy);
    }
    execution_.has_input_error |= outcome.termination == ChildOutcome::Termination::input_error;
    return format_result_line(result);
  }

  void record_outcome(std::size_t position, const ChildOutcome& outcome, Progress& progress) {
    const std::string line = outcome.termination == ChildOutcome::Termination::returned
                                 ? outcome.text
                                 : record_failure(run_indices_[position], outcome);
    if (store_ != nullptr) {
      store_->append(line);
    }
    spool_.put(position, line);
    // This process serves all workers, so it parses only the lines that it must. A quote within a value is escaped.
    if (line.contains(R"("notes":)")) {
      print_new_notes(parse_result(line), printed_notes_, progress);
    }
    report_in_order(progress);
    progress.advance(!line.contains(R"("status":"ok")"));
  }

  void report_in_order(Progress& progress) {
    for (; options_.on_result && spool_.contains(reported_count_); ++reported_count_) {
      if (::isatty(STDOUT_FILENO) != 0) {
        progress.erase();
      }
      options_.on_result(spool_.get(reported_count_));
    }
  }

  const RunList& runs_;
  const Sweep& sweep_;
  const ExecuteOptions& options_;
  std::vector<std::size_t> run_indices_; // The runs of this shard. A `position` is an index into this vector.
  Validation validation_;
  RunIdentifier identifier_;
  Spool spool_;
  InputCache inputs_;                      // Only the children fill their copies of it.
  std::set<std::size_t> crashed_policies_; // A child that is forked after a policy's crash prints no backtrace for it.
  ResultStore* store_ = nullptr;
  std::set<std::string>& printed_notes_;
  std::size_t reported_count_ = 0;
  Execution execution_;
};

} // namespace

Execution execute(const RunList& runs, const ExecuteOptions& options) {
  check_destinations(runs, options);
  const bool is_single_run = runs.size() == 1 && runs.get_sweep().output_directory.empty() && !options.shard;
  std::set<std::string> printed_notes;
  return is_single_run ? execute_single_run(runs, options) : SweepRunner(runs, options, printed_notes).run();
}

std::vector<std::vector<Result>> execute_interleaved(std::span<const RunList> sweeps) {
  const ExecuteOptions options;
  // This pass uses no hardware. It reports most errors of any sweep before the first calibration.
  KeyUsage early_usage;
  for (const RunList& runs : sweeps) {
    check_destinations(runs, options);
    const std::vector<std::size_t> all_runs = list_shard_runs(runs, {});
    count_key_usage(runs, all_runs, validate_runs(runs, all_runs, LocalAccess::ignore, options.jobs), early_usage);
  }
  if (!early_usage.list_errors().empty()) {
    early_usage.report();
  }
  std::set<std::string> printed_notes;
  std::deque<SweepRunner> runners;
  KeyUsage usage;
  std::uint32_t repeat_count = 0;
  for (const RunList& runs : sweeps) {
    runners.emplace_back(runs, options, printed_notes).add_key_usage(usage);
    repeat_count = std::max(repeat_count, runs.get_sweep().repeat_count);
  }
  usage.report();
  std::map<fs::path, ResultStore> stores;
  std::vector<fs::path> result_files;
  result_files.reserve(sweeps.size());
  std::size_t missing_count = 0;
  for (std::size_t index = 0; index < sweeps.size(); ++index) {
    const fs::path& directory = sweeps[index].get_sweep().output_directory;
    result_files.push_back(fs::weakly_canonical(fs::absolute(directory) / "results.jsonl"));
    runners[index].open_store(&stores.try_emplace(result_files.back(), directory, "").first->second);
    missing_count += runners[index].count_missing_runs();
  }
  Progress progress("running", missing_count);
  std::map<std::string, std::string> executed_lines;
  for (std::uint32_t repeat = 1; repeat <= repeat_count; ++repeat) {
    for (SweepRunner& runner : runners) {
      runner.execute_repeat(repeat, executed_lines, progress);
    }
  }
  std::vector<std::vector<Result>> results;
  results.reserve(sweeps.size());
  std::map<fs::path, std::vector<Result>> requested_results;
  for (std::size_t index = 0; index < sweeps.size(); ++index) {
    std::ranges::copy(results.emplace_back(runners[index].list_results()),
                      std::back_inserter(requested_results[result_files[index]]));
  }
  for (auto& [file, store] : stores) {
    store.compact(requested_results[file]);
  }
  return results;
}

std::vector<Result> list_planned_runs(const RunList& runs, const ExecuteOptions& options) {
  check_destinations(runs, options);
  const std::vector<std::size_t> run_indices = list_shard_runs(runs, options.shard.value_or(Shard()));
  const Validation validation = validate_runs(runs, run_indices, LocalAccess::inspect, options.jobs);
  check_key_usage(runs, run_indices, validation, options.jobs);
  std::vector<Result> plan;
  plan.reserve(run_indices.size());
  for (const std::size_t run : run_indices) {
    plan.emplace_back(make_blank_result(runs[run])).status = "planned";
  }
  RunIdentifier identifier(runs, validation);
  visit_stored_results(runs, run_indices, identifier,
                       [&](std::size_t position, const Result&, bool) { plan[position].status = "stored"; });
  return plan;
}

} // namespace schedlab
