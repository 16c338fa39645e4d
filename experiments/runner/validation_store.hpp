#pragma once

#include "experiments/results/intervals/validation_record.hpp"

#include <filesystem>

namespace schedlab {

// Returns the files of the shipped machines, in the order of their names.
std::vector<std::filesystem::path> list_shipped_machine_files();
// Returns the file that holds the records of `local`, for any selection of workers. It may not exist.
std::filesystem::path get_local_records_path();

// Returns the records of all shipped machines.
const ValidationRecords& load_shipped_records();
// Returns the records of `machine`, which was loaded from `spec`. For `local`, it does not read `machine`.
ValidationRecords load_machine_records(const Spec& spec, const Machine& machine);

// Merges `records` into those of `target`, which is `local` or a machine file. Returns the resulting records.
ValidationRecords save_records(const std::string& target, const ValidationRecords& records);

} // namespace schedlab
