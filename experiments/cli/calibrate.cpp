#include "experiments/cli/command.hpp"
#include "experiments/cli/select_machine.hpp"
#include "experiments/cli/table.hpp"
#include "experiments/results/result.hpp"
#include "real/calibration/calibration.hpp"
#include "real/calibration/learn.hpp"
#include "real/program/trial_program.hpp"
#include "sched/machine/machine_file.hpp"
#include "sched/support/files.hpp"
#include "sched/support/host.hpp"
#include "sched/support/json.hpp"
#include "sched/support/progress.hpp"
#include "sched/support/text.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <memory>
#include <set>
#include <utility>

namespace schedlab::cli {
namespace {

void require_calibratable(const Machine& machine, const std::string& label) {
  if (!machine.provenance.contains("cpu")) {
    throw InputError(fmt::format("machine {} was imported or written, so measurements of this machine do not belong in "
                                 "it; calibrate `local` into a new file",
                                 label));
  }
  if (!machine.extrapolated.empty()) {
    throw InputError(fmt::format("machine {} is extrapolated ({}), so measurements of this machine do not belong in it",
                                 label, fmt::join(machine.extrapolated, "; ")));
  }
  if (machine.has_failures() || !machine.overheads.is_zero()) {
    throw InputError(fmt::format("machine {} has failures or workflow overheads, which would distort the measurements; "
                                 "use them with `schedlab run`",
                                 label));
  }
  if (machine.provenance.contains("synchronous")) {
    throw InputError(fmt::format("machine {}: sync=true serialises GPU tasks, which would distort the measurements; "
                                 "use it with `schedlab run`",
                                 label));
  }
}

// Returns the properties that --machine determines, by name. Those with a default count only if `spec` sets them.
std::map<std::string, std::string> list_selected_properties(const Machine& machine, const Spec& spec) {
  std::map<std::string, std::set<std::string>> key_values{
      {"ram", {std::to_string(machine.memory_list.front().ram_capacity)}},
      {"reference_speed", {fmt::format("{}", machine.reference_speed)}}};
  std::map<std::string, std::size_t> worker_counts;
  for (const Worker worker : machine.workers()) {
    ++worker_counts[machine[machine.class_of(worker)].name];
    if (machine.kind(worker) == WorkerKind::cuda) {
      key_values["lookahead"].insert(std::to_string(machine.lookahead(worker)));
      key_values["streams"].insert(std::to_string(machine[machine.class_of(worker)].stream_count));
      key_values["gpu_memory"].insert(std::to_string(machine[machine.memory(worker)].capacity));
    }
  }
  std::map<std::string, std::string> properties{{"description", machine.description}};
  for (const auto& [class_name, count] : worker_counts) {
    std::string& workers = properties["workers"];
    workers += fmt::format("{}{} of {}", workers.empty() ? "" : ", ", count, class_name);
  }
  for (const auto& [key, value] : spec.values) {
    properties[to_lower_case(key)] = fmt::format("{}", fmt::join(key_values[to_lower_case(key)], ", "));
  }
  if (machine.provenance.contains("bus_ids")) {
    properties["bus_ids"] = machine.provenance.at("bus_ids");
  }
  return properties;
}

// Returns the machine that calibration extends. An existing output file is extended, so that no measurement is lost,
// and --machine must then agree with it.
Machine load_initial_machine(const Arguments& arguments) {
  const std::filesystem::path output = arguments.get_value("--output");
  const Spec spec = Spec::parse(arguments.get_value("--machine", "local"));
  require_writable(output);
  if (!std::filesystem::is_regular_file(output)) {
    Machine machine = select_machine(spec);
    require_calibratable(machine, spec.text());
    print_messages("note", std::exchange(machine.notes, {}));
    machine.name = output.stem().string();
    return machine;
  }
  Machine machine = read_machine(output);
  require_calibratable(machine, output.string());
  if (arguments.has("--machine")) {
    const Machine selected = select_machine(spec);
    require_calibratable(selected, spec.text());
    const auto stored_properties = list_selected_properties(machine, spec);
    for (const auto& [name, value] : list_selected_properties(selected, spec)) {
      if (stored_properties.contains(name) && stored_properties.at(name) != value) {
        throw InputError(fmt::format("{} describes other workers than {}: its {} is '{}', not '{}'; choose another "
                                     "output file",
                                     output.string(), spec.text(), name, stored_properties.at(name), value));
      }
    }
  }
  return machine;
}

using ModelSizes = std::set<std::pair<std::string, std::uint64_t>>;

// Kernels of one workload that are measured together.
struct PlannedMeasurement {
  std::shared_ptr<const Workload> workload;
  Calibration::KernelSet subject;
};

// Returns the measurements that cover each model, size and worker class of the workloads `specs` exactly once,
// whether or not `machine` already has a timing for it.
std::vector<PlannedMeasurement> plan_measurements(const std::vector<std::string>& specs, Machine machine) {
  for (WorkerClassInfo& worker_class : machine.class_list) {
    worker_class.kernels.clear();
  }
  std::vector<PlannedMeasurement> measurements;
  std::map<WorkerClass, ModelSizes> planned_sizes;
  for (const std::string& spec : specs) {
    const auto workload = std::make_shared<const Workload>(load_workload(Spec::parse(spec), 1));
    std::vector<Calibration::KernelSet> subjects = Calibration::find_unmeasured_kernels(workload->graph, machine);
    if (subjects.empty()) {
      throw InputError(fmt::format("--workload {} has nothing to measure: it states its costs, or none of its kernels "
                                   "has code for the selected workers",
                                   spec));
    }
    for (Calibration::KernelSet& subject : subjects) {
      std::erase_if(subject.kernels, [&](Kernel kernel) {
        const KernelInfo& info = workload->graph[kernel];
        return !planned_sizes[subject.worker_class].emplace(info.model, info.size).second;
      });
      if (!subject.kernels.empty()) {
        measurements.push_back({workload, std::move(subject)});
      }
    }
  }
  return measurements;
}

// Keeps the measurements on GPUs, whose timings `machine` must already have.
void select_power_measurements(std::vector<PlannedMeasurement>& measurements, const Machine& machine) {
  std::erase_if(measurements, [&](const PlannedMeasurement& measurement) {
    return machine[measurement.subject.worker_class].kind != WorkerKind::cuda;
  });
  if (measurements.empty()) {
    throw InputError("--power-only has nothing to measure: no kernel of the workloads runs on a GPU of the machine");
  }
  for (const auto& [workload, subject] : measurements) {
    for (const auto& [kernels, worker_class] : Calibration::find_unmeasured_kernels(workload->graph, machine)) {
      if (worker_class == subject.worker_class) {
        const KernelInfo& info = workload->graph[kernels.front()];
        throw InputError(fmt::format("--power-only needs a timing of {} at size {} on {}; calibrate without it",
                                     info.model, info.size, machine[worker_class].name));
      }
    }
  }
}

// Returns `machine` with new timings for the kernels of --workload, whose models and sizes it adds to `measured`.
Machine measure_workloads(const Machine& machine, const Arguments& arguments, ModelSizes& measured) {
  std::vector<PlannedMeasurement> measurements = plan_measurements(
      arguments.has("--workload") ? arguments.get_values("--workload") : std::vector<std::string>{"cholesky"}, machine);
  const bool is_power_only = arguments.has("--power-only");
  if (is_power_only && (arguments.has("--no-power") || arguments.has("--samples"))) {
    throw InputError("--power-only takes no samples and measures only power, so it excludes --samples and --no-power");
  }
  if (arguments.has("--samples")) {
    require_writable(arguments.get_value("--samples"));
  }
  if (is_power_only) {
    select_power_measurements(measurements, machine);
  }
  const FileLock machine_lock = acquire_host_lock();
  const bool is_uncalibrated = machine.decision_costs.empty();
  Calibration calibration(configure_for_measurement(machine, unlimited));
  const auto get_result = [&] { return copy_configuration(calibration.get_machine(), machine); };
  Progress progress("measuring", measurements.size());
  if (is_uncalibrated) {
    calibration.measure_machine();
  }
  for (const auto& [workload, subject] : measurements) {
    for (const Kernel kernel : subject.kernels) {
      measured.emplace(workload->graph[kernel].model, workload->graph[kernel].size);
    }
    const auto program = create_trial_program(*workload);
    if (!is_power_only) {
      calibration.measure_kernel_set(workload->graph, *program, subject);
    }
    if (!arguments.has("--no-power")) {
      calibration.measure_power(workload->graph, *program, subject);
    }
    if (arguments.has("--samples")) {
      write_file(arguments.get_value("--samples"), calibration.get_samples().format_csv());
    }
    write_machine(get_result(), arguments.get_value("--output")); // This checkpoint survives a later failure.
    progress.advance();
  }
  progress.erase();
  print_messages("warning", calibration.get_warnings());
  return get_result();
}

void print_timings(const Machine& machine, const ModelSizes& model_sizes, bool json) {
  std::vector<Row> rows;
  for (const WorkerClassInfo& worker_class : machine.class_list) {
    for (const auto& [model, timings] : worker_class.kernels) {
      for (const Timing& timing : timings) {
        if (!model_sizes.empty() && !model_sizes.contains({model, timing.size})) {
          continue;
        }
        if (json) {
          fmt::print("{}\n", format_json_line({{"model", model},
                                               {"size", timing.size},
                                               {"class", worker_class.name},
                                               {"mean", timing.mean},
                                               {"deviation", timing.deviation},
                                               {"alone", timing.uncontended_factor},
                                               {"samples", timing.samples},
                                               {"power", timing.power ? Json(*timing.power) : Json()}}));
        }
        rows.push_back({model, std::to_string(timing.size), worker_class.name, format_seconds(timing.mean),
                        fmt::format("{:.1f}%", timing.mean > 0 ? 100 * timing.deviation / timing.mean : 0),
                        format_seconds(timing.mean * timing.uncontended_factor), std::to_string(timing.samples),
                        timing.power ? fmt::format("{:.0f} W", *timing.power) : "-"});
      }
    }
  }
  if (!json && !rows.empty()) {
    constexpr Align right = Align::right;
    fmt::print("{}", format_table({{"kernel"},
                                   {"size", right},
                                   {"class"},
                                   {"mean", right},
                                   {"spread", right},
                                   {"alone", right},
                                   {"samples", right},
                                   {"power", right}},
                                  rows));
  }
}

int run_calibrate_command(const Arguments& arguments) {
  Machine machine = load_initial_machine(arguments);
  ModelSizes measured;
  if (arguments.has("--workload") || arguments.has("--power-only") || arguments.has("--samples") ||
      !arguments.has("--learn")) {
    machine = measure_workloads(machine, arguments, measured);
  }
  if (arguments.has("--learn")) {
    if (machine.decision_costs.empty()) {
      throw InputError("--learn requires a calibrated machine, because traces contain no measurements of links or "
                       "delays; extend a calibrated file, or also give --workload");
    }
    if (learn_from_traces(machine, arguments.get_values("--learn")) == 0) {
      throw InputError(
          "--learn: no kernel ran at least five times on one worker class in the traces, so no timing was learnt");
    }
    measured.clear();
  }
  write_machine(machine, arguments.get_value("--output"));
  print_timings(machine, measured, arguments.has("--json"));
  std::fflush(stdout);
  fmt::print(stderr, "{}: {}\n", arguments.get_value("--output"), machine.description);
  return 0;
}

const RegisterCommand calibrate_registration(
    {"calibrate",
     "Measure this host's kernels and links, and write a machine file",
     {{"--workload", "A workload whose kernels are measured; may be repeated (default cholesky)", Arity::many},
      {"--machine", "The workers to measure, or a machine file to start from (default local)"},
      {"--learn", "A trace of a real run to take kernel timings from; may be repeated", Arity::many},
      {"--power-only", "Measure the GPU power of kernels that already have timings, and keep those", Arity::none},
      {"--no-power", "Do not measure GPU power, which takes two seconds for each kernel", Arity::none},
      {"--samples", "Also write each raw sample of a kernel to this CSV file"},
      {"-o,--output", "The machine file to write; an existing file is extended", Arity::one, true},
      make_json_flag()},
     run_calibrate_command});

} // namespace
} // namespace schedlab::cli
