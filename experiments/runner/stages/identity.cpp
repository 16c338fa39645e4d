#include "experiments/runner/stages/identity.hpp"

#include "experiments/runner/validation_store.hpp"
#include "sched/machine/local_spec.hpp"
#include "sched/machine/textbook.hpp"
#include "sched/support/digest.hpp"
#include "sched/support/installation.hpp"
#include "sched/support/plugin_file.hpp"
#include "sched/support/shared_libraries.hpp"
#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace schedlab {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> list_code_files() {
  std::vector<fs::path> files{get_library_file()};
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(files[0].parent_path() / "schedlab", ignored)) {
    if (entry.path().extension() == ".so") {
      files.push_back(entry.path());
    }
  }
  std::sort(files.begin() + 1, files.end());
  return files;
}

} // namespace

RunIdentifier::RunIdentifier(const RunList& runs, const Validation& validation)
    : runs_(runs), validation_(validation), build_hash_(hash_files(list_code_files())) {}

RunIdentifier::HashedInput RunIdentifier::hash_input(InputKind kind, const Input& input,
                                                     std::span<const Parameter> plugin_parameters) const {
  const Spec& spec = input.spec;
  HashedInput hashed{.normal_label = normalize_spec(kind, spec, plugin_parameters).text()};
  if (kind == InputKind::machine || !is_plugin(spec.name)) {
    hashed.reread_files = list_input_files(kind, spec);
    if (!hashed.reread_files.empty()) {
      hashed.hash = hashed.reread_hash = hash_files(hashed.reread_files);
    } else if (kind != InputKind::policy) {
      hashed.hash = compute_digest(canonicalize_label(hashed.normal_label));
    }
  } else {
    const PluginFile plugin = prepare_plugin(spec.name);
    hashed.hash = plugin.digest;
    if (Spec copy = spec; std::ranges::contains(plugin_parameters, label_key, &Parameter::name)) {
      hashed.hash = compute_digest(hashed.hash + extract_label(copy)); // This plugin reads its label.
    }
    // A policy's source was compiled once, into the cache. A workload's source is looked up again by each run.
    if (kind == InputKind::workload || to_lower_case(spec.name).ends_with(".so")) {
      hashed.reread_files = plugin.sources;
      hashed.reread_hash = hash_files(plugin.sources);
    }
    if (const std::vector<fs::path> files = list_parameter_files(spec, plugin_parameters); !files.empty()) {
      for (const fs::path& file : files) {
        hashed.parameter_files.push_back({file, fs::last_write_time(file)});
      }
      hashed.hash = compute_digest(hashed.hash + hash_files(files));
    }
  }
  const fs::path& output_directory = runs_.get_sweep().output_directory;
  const bool is_user_file =
      is_plugin(spec.name) || (!hashed.reread_files.empty() && hashed.reread_files[0] == spec.name);
  if (is_user_file && !output_directory.empty()) {
    hashed.path = fs::proximate(fs::absolute(spec.name), fs::absolute(output_directory)).string();
  }
  return hashed;
}

std::array<const RunIdentifier::HashedInput*, input_fields.size()>
RunIdentifier::get_inputs(const RunList::Coordinates& coordinates) {
  const auto get_input = [&](InputKind kind, const std::vector<Input>& inputs, std::size_t index) {
    auto entry = inputs_.find({kind, index});
    if (entry == inputs_.end()) {
      const auto declared = validation_.plugin_parameters.find({kind, index});
      HashedInput hashed =
          hash_input(kind, inputs[index],
                     declared == validation_.plugin_parameters.end() ? std::span<const Parameter>() : declared->second);
      entry = inputs_.emplace(std::pair(kind, index), std::move(hashed)).first;
    }
    return &entry->second;
  };
  const Sweep& sweep = runs_.get_sweep();
  return {get_input(InputKind::workload, sweep.workloads, coordinates.workload),
          get_input(InputKind::machine, sweep.machines, coordinates.machine),
          get_input(InputKind::policy, sweep.policies, coordinates.policy)};
}

std::string RunIdentifier::describe_prediction_inputs(const Spec& machine) {
  if (shipped_machines_hash_.empty()) {
    shipped_machines_hash_ = hash_files(list_shipped_machine_files());
  }
  if (is_local(machine) && local_records_hash_.empty()) {
    const fs::path file = get_local_records_path();
    local_records_hash_ = fs::exists(file) ? hash_files(std::span(&file, 1)) : "none";
  }
  return fmt::format("\n{}\n{}\n{}", runs_.get_sweep().draw_count, shipped_machines_hash_,
                     is_local(machine) ? local_records_hash_ : "");
}

Provenance RunIdentifier::compute_provenance(std::size_t run) {
  const RunList::Coordinates coordinates = runs_.get_coordinates(run);
  const auto inputs = get_inputs(coordinates);
  Result normal{.backend = coordinates.backend, .settings = coordinates.settings};
  Provenance& provenance = normal.provenance;
  provenance.build_hash = build_hash_;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const InputField& field = input_fields[index];
    normal.*field.label = inputs[index]->normal_label;
    provenance.*field.hash = inputs[index]->hash;
    provenance.*field.path = inputs[index]->path;
  }
  const bool is_textbook = is_textbook_spec(runs_.get_sweep().machines[coordinates.machine].spec);
  std::string libraries = coordinates.backend == BackendKind::real ? list_kernel_libraries()
                          : is_textbook                            ? list_core_libraries()
                                                                   : list_simulator_libraries();
  std::string models;
  if (const auto local = validation_.local.find({coordinates.workload, coordinates.machine});
      local != validation_.local.end()) {
    provenance.machine_hash = coordinates.backend == BackendKind::sim ? local->second.models : local->second.hardware;
    models = validation_.policies[coordinates.policy].uses_estimates ? local->second.models : "";
    libraries += list_kernel_libraries();
  }
  if (coordinates.backend == BackendKind::sim && !is_textbook) {
    models += describe_prediction_inputs(runs_.get_sweep().machines[coordinates.machine].spec);
  }
  // A file's extension selects its reader. Each real run is a measurement of its own, even of the same inputs.
  const std::string extension =
      fs::path(runs_.get_sweep().workloads[coordinates.workload].spec.name).extension().string();
  const std::string slot =
      coordinates.backend == BackendKind::real ? keys_.get_unlabelled_slot(make_blank_result(runs_[run])) : "";
  provenance.id = compute_digest(fmt::format("{}\n{}\n{}\n{}\n{}\n{}\n{}\n{}", keys_.get_scenario(normal),
                                             coordinates.settings.seed, keys_.get_content(normal, policy_field),
                                             to_lower_case(extension), slot, build_hash_, models, libraries));
  return std::move(provenance);
}

StaleReadDetector RunIdentifier::watch_parameter_files(std::size_t run) {
  StaleReadDetector detector;
  for (const HashedInput* input : get_inputs(runs_.get_coordinates(run))) {
    detector.watch(input->parameter_files);
  }
  return detector;
}

void RunIdentifier::check_unchanged(std::size_t run, const StaleReadDetector& detector) {
  fs::path changed_file = detector.find_stale_read();
  for (const HashedInput* input : get_inputs(runs_.get_coordinates(run))) {
    if (!input->reread_files.empty() && hash_files(input->reread_files) != input->reread_hash) {
      changed_file = input->reread_files.front();
    }
  }
  if (!changed_file.empty()) {
    throw RunError(fmt::format("{} changed during the sweep; run the same command again", changed_file.string()));
  }
}

} // namespace schedlab
