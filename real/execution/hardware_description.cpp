// Describes the selected cores and cards of this machine as a Machine, before any measurement.
#include "real/execution/hardware.hpp"
#include "real/topology/cores.hpp"
#include "real/topology/placement.hpp"
#include "sched/cost/gpu_streams.hpp"
#include "sched/support/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace schedlab {
namespace {

// Routes exist before they are measured, and no estimate is made from them until then.
constexpr double unmeasured_bandwidth = 1;

std::uint32_t find_or_add_link(Machine& machine, const std::string& name, bool is_serial = false) {
  const auto index = std::ranges::find(machine.links, name, &Link::name) - machine.links.begin();
  if (index == std::ssize(machine.links)) {
    machine.links.push_back({.name = name, .bandwidth = unmeasured_bandwidth, .serial = is_serial});
  }
  return static_cast<std::uint32_t>(index);
}

Bytes get_default_capacity(int card, std::size_t split) {
  constexpr Bytes gibibyte = Bytes{1} << 30U;
  const Bytes share = probe_card(card).free_bytes / 10 * 9 / split;
  return share > gibibyte ? share / gibibyte * gibibyte : share;
}

// A card's logical GPUs share its two directions, and the two directions share a bus.
void add_card(Machine& machine, int card, const Selection& selection) {
  const std::string name = get_card_name(machine.class_list.size());
  machine.class_list.push_back(
      {.name = name,
       .kind = WorkerKind::cuda,
       .lookahead = selection.lookahead.value_or(default_gpu_lookahead),
       .cache = get_card(card).cache,
       .stream_count = selection.streams.value_or(
           selection.split > 1 || selection.has_one_stream_by_default ? 1 : default_stream_count)});
  machine.provenance[name] = get_card(card).model;
  const Bytes capacity = selection.gpu_memory.value_or(get_default_capacity(card, selection.split));
  if (const Bytes free_share = probe_card(card).free_bytes / selection.split; capacity > free_share) {
    machine.extrapolated.push_back(
        fmt::format("{} a GPU of {} where {} are free", format_bytes(capacity), name, format_bytes(free_share)));
  }
  const std::uint32_t bus = find_or_add_link(machine, name + " bus");
  const std::uint32_t inbound = find_or_add_link(machine, name + " in", selection.split > 1);
  const std::uint32_t outbound = find_or_add_link(machine, name + " out", selection.split > 1);
  for (std::size_t part = 0; part < selection.split; ++part) {
    const auto memory = Memory(machine.memory_list.size());
    const std::string gpu = fmt::format("gpu{}", machine.worker_list.size());
    machine.memory_list.push_back({gpu, capacity, Memory{0}});
    machine.worker_list.push_back({gpu, WorkerClass(machine.class_list.size() - 1), memory});
    machine.routes.push_back({Memory{0}, memory, {inbound, bus}});
    machine.routes.push_back({memory, Memory{0}, {outbound, bus}});
  }
}

// Returns the (source, destination) pairs of indices into `cards` that can copy directly. Without NVSwitch a card has
// at most eight peers, so pairs are enabled by ascending index distance: that leaves no card without its neighbours.
std::set<std::pair<std::size_t, std::size_t>> enable_peers(const std::vector<int>& cards) {
  std::set<std::pair<std::size_t, std::size_t>> pairs;
  for (std::size_t distance = 0; distance < cards.size(); ++distance) {
    for (std::size_t low = 0, high = distance; high < cards.size(); ++low, ++high) {
      for (const auto& [from, to] : {std::pair(low, high), std::pair(high, low)}) {
        if (get_gpu_driver().enable_peer_access(cards[from], cards[to])) {
          pairs.emplace(from, to);
        }
      }
    }
  }
  return pairs;
}

// GPUs with no route between them exchange data through RAM.
void add_peer_routes(Machine& machine, const std::vector<int>& cards, std::size_t split) {
  const auto pairs = enable_peers(cards);
  for (std::size_t from = 0; from < cards.size() * split; ++from) {
    for (std::size_t to = 0; to < cards.size() * split; ++to) {
      if (from != to && pairs.contains({from / split, to / split})) {
        const auto name = fmt::format("{} to {}", get_card_name(from / split), get_card_name(to / split));
        machine.routes.push_back({Memory(from + 1), Memory(to + 1), {find_or_add_link(machine, name)}});
      }
    }
  }
}

// Adds a worker for each of `worker_cores`, which are sorted by kind, and a class for each kind.
void add_cpus(Machine& machine, std::span<const std::size_t> worker_cores) {
  const Cores& cores = Cores::get_instance();
  for (std::size_t index = 0; index < worker_cores.size(); ++index) {
    const std::size_t kind = cores.get_kind(worker_cores[index]);
    if (index == 0 || kind != cores.get_kind(worker_cores[index - 1])) {
      machine.class_list.push_back({.name = cores.get_kind_names()[kind]});
    }
    machine.worker_list.push_back({fmt::format("cpu{}", index), WorkerClass(machine.class_list.size() - 1), Memory{0}});
  }
}

void add_gpu_provenance(Machine& machine, const std::vector<int>& cards, std::size_t split) {
  std::vector<std::string> bus_ids;
  bus_ids.reserve(cards.size());
  for (const int card : cards) {
    bus_ids.push_back(get_card(card).bus_id);
  }
  machine.provenance["bus_ids"] = fmt::format("{}", fmt::join(bus_ids, ", "));
  machine.provenance["gpu"] = join_card_models(cards);
  machine.provenance["driver"] = get_gpu_survey().driver;
  machine.provenance["split"] = std::to_string(split);
  machine.description += fmt::format("{} {}", cards.size(), join_card_models(cards));
  machine.description += split > 1 ? fmt::format(" split in {}", split) : "";
  if (const unsigned stream_count = machine.class_list.front().stream_count; stream_count > 1) {
    machine.description += fmt::format(" with {} streams", stream_count);
  }
}

void add_unusable_card_notes(Machine& machine) {
  const GpuSurvey& survey = get_gpu_survey();
  if (survey.has_driver_error) {
    machine.notes.push_back("no GPU is used: " + survey.unavailable_reason);
  }
  for (int card = 0; card < std::ssize(survey.cards); ++card) {
    if (const std::string error = get_card_error(card); !error.empty()) {
      machine.notes.push_back(fmt::format("card {} is not used: {}", card, error));
    }
  }
}

} // namespace

Machine describe_hardware(const Selection& selection) {
  const bool needs_gpu = selection.split > 1 || selection.streams || selection.gpu_memory || selection.lookahead ||
                         selection.synchronous || selection.cpus == 0;
  std::vector<int> cards = select_cards(selection.gpus);
  if (cards.empty() && needs_gpu && !selection.gpus) {
    cards = select_cards(1);
  }
  const std::size_t gpu_count = cards.size() * selection.split;
  const Cores& cores = Cores::get_instance();
  const std::size_t cpu_count =
      selection.cpus.value_or(cores.get_core_count() - std::min(gpu_count, cores.get_core_count()));
  require_cores(cpu_count, gpu_count);

  Machine machine{.name = "local", .provenance = {{"cpu", cores.get_model()}}, .memory_list = {{"ram"}}};
  for (const int card : cards) {
    add_card(machine, card, selection);
  }
  add_streams(machine);
  add_peer_routes(machine, cards, selection.split);
  const CorePartition partition = reserve_gpu_cores(cards, selection.split, gpu_count);
  add_cpus(machine, std::span(partition.free_cores).first(cpu_count));
  if (cpu_count > 0) {
    machine.description = fmt::format("{} cores of {}{}", cpu_count, cores.get_model(), gpu_count > 0 ? ", and " : "");
  }
  if (gpu_count > 0) {
    add_gpu_provenance(machine, cards, selection.split);
  }
  if (selection.gpus != 0) {
    add_unusable_card_notes(machine);
  }
  if (selection.synchronous) {
    machine.provenance["synchronous"] = "true";
  }
  machine.validate();
  return machine;
}

Machine configure_for_measurement(Machine machine, Bytes max_gpu_memory) {
  const std::vector<Placement> placements = place_workers(machine);
  for (const Worker worker : machine.workers()) {
    if (const int card = placements[worker].card; card >= 0) {
      machine.class_list[machine.class_of(worker)].lookahead = default_gpu_lookahead;
      machine.memory_list[machine.memory(worker)].capacity =
          std::min(get_default_capacity(card, get_split(machine)), max_gpu_memory);
    }
  }
  return machine;
}

Machine copy_configuration(Machine machine, const Machine& source) {
  machine.memory_list = source.memory_list;
  for (const WorkerClass worker_class : machine.classes()) {
    machine.class_list[worker_class].lookahead = source[worker_class].lookahead;
  }
  return machine;
}

} // namespace schedlab
