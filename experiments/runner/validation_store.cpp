#include "experiments/runner/validation_store.hpp"

#include "sched/machine/local_spec.hpp"
#include "sched/machine/machine_file.hpp"
#include "sched/support/digest.hpp"
#include "sched/support/files.hpp"
#include "sched/support/host.hpp"
#include "sched/support/installation.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace schedlab {
namespace {

// `text` is the JSON array of the records, or empty.
ValidationRecords parse_records(const std::string& text, const std::string& origin) {
  if (text.empty()) {
    return {};
  }
  const Json document{{"validation", parse_json(text, origin)}};
  return records_from_json(JsonView(document, origin)["validation"]);
}

} // namespace

std::vector<std::filesystem::path> list_shipped_machine_files() {
  std::vector<std::filesystem::path> files;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(get_data_directory() / "machines", ignored)) {
    if (entry.path().extension() == ".json") {
      files.push_back(entry.path());
    }
  }
  std::ranges::sort(files);
  return files;
}

std::filesystem::path get_local_records_path() {
  const std::string digest = compute_digest(fmt::format("{}\n{}", get_version(), get_host_name()));
  return get_cache_directory() / "machines" / fmt::format("validation-{}.json", digest);
}

const ValidationRecords& load_shipped_records() {
  static const ValidationRecords records = [] {
    ValidationRecords all_records;
    for (const std::filesystem::path& file : list_shipped_machine_files()) {
      if (const std::string text = read_text(file); text.contains("\"validation\"")) {
        const Json document = parse_json(text, file.string());
        merge_records(all_records, records_from_json(JsonView(document, file.string())["validation"]));
      }
    }
    return all_records;
  }();
  return records;
}

ValidationRecords load_machine_records(const Spec& spec, const Machine& machine) {
  if (!is_local(spec)) {
    return parse_records(machine.validation, spec.name);
  }
  const std::filesystem::path file = get_local_records_path();
  return std::filesystem::exists(file) ? parse_records(read_text(file), file.string()) : ValidationRecords();
}

ValidationRecords save_records(const std::string& target, const ValidationRecords& records) {
  const Spec spec{target, {}};
  Machine machine = is_local(spec) ? Machine() : read_machine(target);
  ValidationRecords merged_records = load_machine_records(spec, machine);
  merge_records(merged_records, records);
  if (merged_records.size() > max_validation_record_count) {
    throw InputError(fmt::format("{}: the validation record count ({}) would be above the limit of {}", target,
                                 merged_records.size(), max_validation_record_count));
  }
  machine.validation = format_json_line(records_to_json(merged_records));
  if (is_local(spec)) {
    write_file(get_local_records_path(), machine.validation + '\n');
  } else {
    write_machine(machine, target);
  }
  return merged_records;
}

} // namespace schedlab
