#include "policies/loader/load_policy.hpp"
#include "sched/machine/catalogue.hpp"
#include "sched/support/files.hpp"
#include "sched/workload/summary.hpp"
#include "support/formats_support.hpp"
#include "support/scripted.hpp"
#include "traces/check.hpp"

#include <schedlab/error.hpp>

using namespace schedlab;

namespace {

// Returns the number of mutants per file. SCHEDLAB_PROPERTY_RUNS raises it, for a long run under the sanitizers.
std::uint64_t get_mutant_count() {
  const char* runs = std::getenv("SCHEDLAB_PROPERTY_RUNS");
  return runs == nullptr ? 150 : std::stoull(runs);
}

// Applies up to three random edits. Most replace whole words, so that the mutant stays syntactically valid.
std::string mutate_text(std::string text, Random& random) {
  static const std::vector<std::string> boundary_values{
      "0",   "-1",    "1e308", "1e-320", "4294967295", "18446744073709551616",
      "nan", "null",  "[]",    "RWC",    "X",          "S",
      "RW",  "inout", "\xFF",  "",       "1e15",       "true"};
  const auto select_word = [&] {
    const auto is_alphanumeric = [&](std::size_t index) {
      return std::isalnum(static_cast<unsigned char>(text[index])) != 0;
    };
    std::size_t first = random.below(text.size());
    std::size_t end = first;
    for (; first > 0 && is_alphanumeric(first - 1); --first) {
    }
    for (; end < text.size() && is_alphanumeric(end); ++end) {
    }
    return std::pair(first, end - first);
  };
  for (auto edit_count = 1 + random.below(3); edit_count > 0 && !text.empty(); --edit_count) {
    const auto [start, length] = select_word();
    const auto [other, other_length] = select_word();
    const std::size_t line = text.rfind('\n', start) + 1;
    const std::size_t line_length = text.find('\n', line) + 1 - line;
    switch (random.below(8)) {
    case 0:
      text.erase(line, line_length);
      break;
    case 1:
      text.insert(text.rfind('\n', other) + 1, text.substr(line, line_length));
      break;
    case 2:
      text[random.below(text.size())] = static_cast<char>(random.bits());
      break;
    case 3:
    case 4:
      text.replace(start, length, boundary_values[random.below(boundary_values.size())]);
      break;
    default:
      text.replace(start, length, text.substr(other, other_length));
    }
  }
  return text;
}

// Returns false if the input is rejected. Otherwise runs it, and requires a valid trace.
bool run_if_accepted(const std::string& graph, const std::string& machine_file) {
  try {
    const Workload workload = test::load_workload_spec(graph);
    summarise_graph(workload);
    const Machine machine =
        load_machine(Spec::parse(workload.graph.processors().empty() ? machine_file : "textbook"), workload.graph);
    const Costs costs(workload.graph, machine);
    if (!costs.get_missing_models().empty()) {
      return false;
    }
    const Record record = test::run_scripted({workload.graph, machine, costs, load_policy({"dmda", {}})},
                                             test::CompletionOrder::shuffled);
    REQUIRE(record.failure.empty());
    REQUIRE(check_trace(make_trace(workload.graph, machine, record, {.backend = "sim"})).format_text().empty());
    return true;
  } catch (const InputError&) {
    return false;
  }
}

} // namespace

TEST_CASE("a mutated graph or machine file is rejected, or else gives a valid trace") {
  const test::TemporaryDirectory directory;
  const std::string node = test::get_sample_path("machine", "node-machine-1.json");
  std::filesystem::copy_file(node, directory / "node-machine-1.json");
  for (const std::string category : {"workload", "machine"}) {
    std::vector<std::filesystem::directory_entry> entries(
        std::filesystem::directory_iterator(test::get_sample_path(category, "")), {});
    if (category == "workload") {
      for (const std::string name : {"saga.json", "node-link.json", "pegasus5.yml", "forbidden.json"}) {
        entries.emplace_back(test::get_sample_path(category, "dialects/" + name));
      }
    }
    for (const auto& entry : entries) {
      if (entry.is_directory()) {
        continue;
      }
      const std::string original = read_text(entry.path());
      std::uint64_t accepted_count = 0;
      for (std::uint64_t seed = 0; seed < get_mutant_count(); ++seed) {
        Random random(seed);
        const std::string text = mutate_text(original, random);
        const std::string file = directory.write("mutant" + entry.path().extension().string(), text);
        INFO(entry.path() << ", seed " << seed << ":\n" << text);
        accepted_count +=
            (category == "workload"
                 ? run_if_accepted(file + ":gpu_speedup=2", node) || run_if_accepted(file, node)
                 : run_if_accepted(test::get_sample_path("workload", "modes-graph-1.json"), file + ":gpus=3"))
                ? 1
                : 0;
      }
      INFO(entry.path());
      CHECK(accepted_count > 0);
    }
  }
}
