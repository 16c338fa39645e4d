#pragma once

#include "experiments/results/keys.hpp"
#include "experiments/runner/stages/input_files.hpp"
#include "experiments/runner/stages/validate.hpp"

namespace schedlab {

// Identifies a sweep's runs by the content of their inputs and of schedlab's own code, and by the versions of its
// libraries.
class RunIdentifier {
public:
  // `runs` and `validation` must outlive this object.
  RunIdentifier(const RunList& runs, const Validation& validation);

  // Returns the id, the hashes and the paths. Two spellings of one simulation have the same id.
  Provenance compute_provenance(std::size_t run);
  std::string get_slot(const Result& result) { return keys_.get_slot(result); }

  // Call this in the run's process before the run, and check_unchanged() after it.
  StaleReadDetector watch_parameter_files(std::size_t run);
  // Throws a RunError if the run may have read a file whose content differs from the hashed one.
  void check_unchanged(std::size_t run, const StaleReadDetector& detector);

private:
  struct HashedInput {
    std::string hash;
    std::string path;
    std::string normal_label;
    std::vector<std::filesystem::path> reread_files; // The files that each run reads again.
    std::string reread_hash;
    std::vector<ParameterFile> parameter_files;
  };

  HashedInput hash_input(InputKind kind, const Input& input, std::span<const Parameter> plugin_parameters) const;
  // Returns the run's inputs in the order of input_fields. Each is hashed when a run first needs it.
  std::array<const HashedInput*, input_fields.size()> get_inputs(const RunList::Coordinates& coordinates);
  // Returns what a simulation's prediction interval depends on, apart from the run's own inputs.
  std::string describe_prediction_inputs(const Spec& machine);

  const RunList& runs_;
  const Validation& validation_;
  ResultKeys keys_;
  std::string build_hash_;
  std::string shipped_machines_hash_; // These two are computed when a simulation first needs them.
  std::string local_records_hash_;
  std::map<std::pair<InputKind, std::size_t>, HashedInput> inputs_; // By kind and index in the sweep.
};

} // namespace schedlab
