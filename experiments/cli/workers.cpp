#include "experiments/cli/command.hpp"
#include "experiments/cli/select_machine.hpp"
#include "experiments/cli/table.hpp"
#include "experiments/results/result.hpp"
#include "real/execution/hardware.hpp"
#include "real/topology/cores.hpp"
#include "sched/cost/gpu_streams.hpp"
#include "sched/machine/topology.hpp"
#include "sched/support/text.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <set>

namespace schedlab::cli {
namespace {

void explain_unused_cards(const std::set<int>& used_cards, const Spec& spec) {
  const GpuSurvey& survey = get_gpu_survey();
  if (survey.cards.empty()) {
    fmt::print(stderr, "No GPU is used: {}.\n", survey.unavailable_reason);
  }
  for (int index = 0; index < std::ssize(survey.cards); ++index) {
    if (const std::string error = get_card_error(index); !used_cards.contains(index)) {
      fmt::print(stderr, "Card {} ({}) is unused: {}.\n", index, get_card(index).model,
                 error.empty() ? spec.text() + " does not select it" : error);
    }
  }
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
    fmt::print(stderr, "CUDA_VISIBLE_DEVICES is '{}', and hides any other card.\n", visible);
  }
}

// Returns the other GPUs that `worker` has no direct route from.
std::vector<std::string> find_indirect_sources(const Machine& machine, Worker worker) {
  const Topology topology(machine);
  const std::vector<Worker> first_streams = find_first_streams(machine);
  std::vector<std::string> names;
  for (const Worker other : machine.workers()) {
    if (first_streams[other] == other && other != first_streams[worker] && machine.kind(other) == WorkerKind::cuda &&
        !topology.is_connected(machine.memory(other), machine.memory(worker))) {
      names.push_back(machine[other].name);
    }
  }
  return names;
}

int run_workers_command(const Arguments& arguments) {
  const Spec spec = Spec::parse(arguments.get_value("--machine", "local"));
  const Machine machine = select_machine(spec);
  Hardware hardware(machine);
  const Cores& cores = Cores::get_instance();
  std::vector<Row> rows;
  std::set<int> cards;
  std::string remarks;
  for (const Worker worker : machine.workers()) {
    const Hardware::WorkerResources& unit = hardware[worker];
    const MemoryInfo& memory = machine[machine.memory(worker)];
    const WorkerClassInfo& worker_class = machine[machine.class_of(worker)];
    nlohmann::ordered_json object{{"name", machine[worker].name},        {"kind", get_enum_name(worker_class.kind)},
                                  {"class", worker_class.name},          {"core", cores.get_os_index(unit.core)},
                                  {"lookahead", worker_class.lookahead}, {"model", cores.get_model()}};
    std::string memory_text = "RAM";
    std::string hardware_text = cores.get_model();
    if (unit.gpu) {
      const Card& card = get_card(unit.card);
      const std::vector<std::string> indirect_sources = find_indirect_sources(machine, worker);
      cards.insert(unit.card);
      object.update({{"model", card.model},
                     {"card", unit.card},
                     {"bus_id", card.bus_id},
                     {"multiprocessors", unit.gpu->get_multiprocessor_count()},
                     {"capacity", memory.capacity},
                     {"sync", hardware.is_synchronous()},
                     {"indirect_sources", indirect_sources}});
      memory_text = format_bytes(memory.capacity);
      hardware_text = fmt::format("{}, card {} at {}, {} of {} multiprocessors", card.model, unit.card, card.bus_id,
                                  unit.gpu->get_multiprocessor_count(), card.multiprocessors);
      if (!indirect_sources.empty() && unit.thread_owner == worker) {
        remarks += fmt::format("Transfers to {} from {} go through RAM.\n", machine[worker].name,
                               fmt::join(indirect_sources, ", "));
      }
    }
    if (arguments.has("--json")) {
      fmt::print("{}\n", format_json_line(object));
    }
    rows.push_back({machine[worker].name, get_enum_name(worker_class.kind), worker_class.name,
                    std::to_string(cores.get_os_index(unit.core)), std::to_string(worker_class.lookahead), memory_text,
                    hardware_text});
  }
  if (!arguments.has("--json")) {
    fmt::print("{}", format_table({{"worker"},
                                   {"kind"},
                                   {"class"},
                                   {"core", Align::right},
                                   {"lookahead", Align::right},
                                   {"memory", Align::right},
                                   {"hardware"}},
                                  rows));
  }
  std::fflush(stdout);
  fmt::print(stderr, "{}.\n{}{}", cores.get_summary(), remarks,
             hardware.is_synchronous() ? "GPU tasks run one at a time, because sync is true.\n" : "");
  explain_unused_cards(cards, spec);
  return 0;
}

const RegisterCommand
    workers_registration({"workers",
                          "Show the workers that a real run would use, and why any GPU is unused",
                          {{"--machine", "The machine whose workers are shown (default local)"}, make_json_flag()},
                          run_workers_command});

} // namespace
} // namespace schedlab::cli
