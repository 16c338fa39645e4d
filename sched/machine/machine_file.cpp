#include "sched/machine/machine_file.hpp"

#include "sched/machine/host_states.hpp"
#include "sched/machine/machine_json.hpp"
#include "sched/support/files.hpp"
#include "sched/support/json.hpp"
#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace schedlab {
namespace {

constexpr std::string_view format_name = "schedlab-machine";
constexpr int format_version = 1;

// Maps the names of the items of one list to their indices.
class NameIndex {
public:
  template <class Named> NameIndex(std::string_view kind, const std::vector<Named>& items) : kind_(kind) {
    for (const Named& item : items) {
      indices_.emplace(item.name, names_.size());
      names_.push_back(item.name);
    }
  }

  std::uint32_t resolve(const JsonView& name) const {
    const auto found = indices_.find(name.text());
    if (found == indices_.end()) {
      name.reject(format_unknown_name(kind_, name.text(), names_));
    }
    return found->second;
  }

private:
  std::string_view kind_;
  std::vector<std::string> names_;
  std::map<std::string, std::uint32_t> indices_;
};

void write_network(const Machine& machine, Json& document) {
  if (machine.network == Network::ideal) {
    Json& ideal = document["ideal_network"] = {{"latency", machine.ideal_path.latency}};
    if (machine.ideal_path.bandwidth != never) {
      ideal["bandwidth"] = machine.ideal_path.bandwidth;
    }
    for (const double rate : machine.ideal_rates) {
      ideal["rates"].push_back(rate == never ? Json() : Json(rate));
    }
  } else if (machine.network == Network::platform) {
    document["platform"] = {{"xml", machine.platform}, {"profiles", machine.profiles}};
    machine_json::write_power(document["platform"], "link_power", machine.platform_link_power);
  }
  for (const Link& link : machine.links) {
    document["links"].push_back({{"name", link.name}, {"bandwidth", link.bandwidth}, {"latency", link.latency}});
    if (link.serial) {
      document["links"].back()["serial"] = true;
    }
    if (link.weight != 1) {
      document["links"].back()["weight"] = link.weight;
    }
    if (link.drift > 0) {
      document["links"].back()["drift"] = link.drift;
    }
    if (link.idle_power) {
      document["links"].back().update({{"idle_power", *link.idle_power}, {"busy_power", link.busy_power}});
    }
  }
  for (const Route& route : machine.routes) {
    Json links = Json::array();
    for (const std::uint32_t link : route.links) {
      links.push_back(machine.links[link].name);
    }
    document["routes"].push_back(
        {{"from", machine[route.from].name}, {"to", machine[route.to].name}, {"links", links}});
  }
  machine_json::write_delays(document, "copy_delays", machine.copy_delays);
}

void read_network(const JsonView& document, const NameIndex& memories, Machine& machine) {
  if (const auto ideal = document.find("ideal_network")) {
    if (document.find("platform")) {
      ideal->reject("a machine cannot have both 'ideal_network' and 'platform'");
    }
    ideal->reject_unknown_keys({"latency", "bandwidth", "rates"});
    if (const auto rates = ideal->find("rates")) {
      for (const JsonView& rate : rates->items()) {
        machine.ideal_rates.push_back(rate.json().is_null() ? never : rate.number());
      }
    }
    const auto bandwidth = ideal->find("bandwidth");
    machine.network = Network::ideal;
    machine.ideal_path = {machine_json::read_seconds_or_zero(*ideal, "latency"),
                          bandwidth ? bandwidth->bandwidth() : never};
  } else if (const auto platform = document.find("platform")) {
    machine.network = Network::platform;
    platform->reject_unknown_keys({"xml", "profiles", "link_power"});
    machine.platform_link_power = machine_json::read_power(*platform, "link_power");
    machine.platform = (*platform)["xml"].text();
    for (const auto& [name, text] : (*platform)["profiles"].members()) {
      machine.profiles[name] = text.text();
    }
  }
  for (const JsonView& link : machine_json::find_items(document, "links")) {
    link.reject_unknown_keys({"name", "bandwidth", "latency", "serial", "weight", "drift", "idle_power", "busy_power"});
    const auto serial = link.find("serial");
    const auto weight = link.find("weight");
    machine.links.push_back({link["name"].text(), link["bandwidth"].bandwidth(),
                             machine_json::read_seconds_or_zero(link, "latency"), serial && serial->flag(),
                             weight ? weight->number() : 1, machine_json::read_drift(link)});
    if (link.find("idle_power") || link.find("busy_power")) {
      machine.links.back().idle_power = link["idle_power"].number();
      machine.links.back().busy_power = link["busy_power"].number();
    }
  }
  const NameIndex links("link", machine.links);
  for (const JsonView& entry : machine_json::find_items(document, "routes")) {
    entry.reject_unknown_keys({"from", "to", "links"});
    Route& route = machine.routes.emplace_back(
        Route{Memory{memories.resolve(entry["from"])}, Memory{memories.resolve(entry["to"])}, {}});
    for (const JsonView& link : entry["links"].items()) {
      route.links.push_back(links.resolve(link));
    }
  }
  machine.copy_delays = machine_json::read_delays(document, "copy_delays");
}

void read_memories(const JsonView& list, Machine& machine) {
  const auto entries = list.items();
  for (const JsonView& entry : entries) {
    entry.reject_unknown_keys(
        {"name", "capacity", "host", "ram", "cores", "pstate", "pstates", "off_power", "state_profile"});
    const auto capacity = entry.find("capacity");
    machine.memory_list.push_back({entry["name"].text(), capacity ? capacity->bytes() : unlimited});
    if (const auto ram = entry.find("ram")) {
      machine.memory_list.back().ram_capacity = ram->bytes();
    }
  }
  const NameIndex memories("memory", machine.memory_list);
  for (const Memory memory : machine.memories()) {
    if (const auto host = entries[memory].find("host")) {
      machine.memory_list[memory].host = Memory{memories.resolve(*host)};
    }
  }
}

// Appends `value` to `text`, with one line per record (a worker, a link, a timing) and an indented block per container
// of records.
void append_json(const Json& value, std::size_t depth, std::string& text) {
  const auto is_object_array = [](const Json& list) { return list.is_array() && !list.empty() && list[0].is_object(); };
  const bool is_multiline =
      is_object_array(value) ||
      (value.is_object() && (depth <= 1 || value.contains("kernels") || std::ranges::any_of(value, is_object_array)));
  if (!is_multiline || value.empty()) {
    text += value.dump(-1, ' ', false, Json::error_handler_t::replace);
    return;
  }
  text += value.is_array() ? '[' : '{';
  const char* separator = "\n";
  for (const auto& member : value.items()) {
    text += std::exchange(separator, ",\n") + std::string(depth + 1, ' ');
    if (value.is_object()) {
      text += Json(member.key()).dump(-1, ' ', false, Json::error_handler_t::replace) + ": ";
    }
    append_json(member.value(), depth + 1, text);
  }
  text += '\n' + std::string(depth, ' ') + (value.is_array() ? ']' : '}');
}

} // namespace

Json machine_to_json(const Machine& machine) {
  Json document{{"format", format_name},
                {"version", format_version},
                {"name", machine.name},
                {"description", machine.description},
                {"provenance", machine.provenance},
                {"extrapolated", machine.extrapolated},
                {"reference_speed", machine.reference_speed}};
  for (const MemoryInfo& memory : machine.memory_list) {
    Json entry{{"name", memory.name}};
    if (memory.capacity != unlimited) {
      entry["capacity"] = memory.capacity;
    }
    if (memory.ram_capacity != unlimited) {
      entry["ram"] = memory.ram_capacity;
    }
    if (memory.is_device()) {
      entry["host"] = machine[memory.host].name;
    }
    document["memories"].push_back(std::move(entry));
  }
  for (const WorkerInfo& worker : machine.worker_list) {
    document["workers"].push_back(
        {{"name", worker.name}, {"class", machine[worker.worker_class].name}, {"memory", machine[worker.memory].name}});
  }
  write_network(machine, document);
  write_host_states(machine, document);
  if (!machine.overheads.is_zero()) {
    document["task_overhead"] = machine.overheads.task_overhead;
    document["dispatch_interval"] = machine.overheads.dispatch_interval;
  }
  if (!machine.decision_costs.empty()) {
    document["decision_costs"] = machine.decision_costs;
  }
  if (machine.operand_cost > 0) {
    document["operand_cost"] = machine.operand_cost;
  }
  for (const WorkerClassInfo& info : machine.class_list) {
    document["classes"].push_back(machine_json::serialize_class(info));
  }
  return document;
}

Machine machine_from_json(const Json& document, const std::string& origin) {
  const JsonView root(document, origin);
  root.check_format_version(format_name, format_version);
  root.reject_unknown_keys(
      {"format",          "version",        "name",          "description",       "provenance", "extrapolated",
       "reference_speed", "memories",       "workers",       "classes",           "links",      "routes",
       "copy_delays",     "decision_costs", "operand_cost",  "ideal_network",     "platform",   "mtbf",
       "repair_time",     "failure_unit",   "task_overhead", "dispatch_interval", "validation"});
  Machine machine;
  machine.name = root["name"].text();
  if (const auto description = root.find("description")) {
    machine.description = description->text();
  }
  if (const auto provenance = root.find("provenance")) {
    for (const auto& [key, value] : provenance->members()) {
      machine.provenance[key] = value.text();
    }
  }
  for (const JsonView& assumption : machine_json::find_items(root, "extrapolated")) {
    machine.extrapolated.push_back(assumption.text());
  }
  if (const auto speed = root.find("reference_speed")) {
    machine.reference_speed = speed->bandwidth();
  }
  if (const auto costs = root.find("decision_costs")) {
    for (const auto& [policy, cost] : costs->members()) {
      machine.decision_costs[policy] = cost.seconds();
    }
  }
  if (const auto validation = root.find("validation")) {
    machine.validation = validation->json().dump();
  }
  machine.operand_cost = machine_json::read_seconds_or_zero(root, "operand_cost");
  read_memories(root["memories"], machine);
  for (const JsonView& entry : root["classes"].items()) {
    machine.class_list.push_back(machine_json::read_class(entry));
  }
  const NameIndex memories("memory", machine.memory_list);
  const NameIndex classes("class", machine.class_list);
  for (const JsonView& entry : root["workers"].items()) {
    entry.reject_unknown_keys({"name", "class", "memory"});
    machine.worker_list.push_back({entry["name"].text(), WorkerClass{classes.resolve(entry["class"])},
                                   Memory{memories.resolve(entry["memory"])}});
  }
  read_network(root, memories, machine);
  read_host_states(root, machine);
  machine.overheads = {machine_json::read_seconds_or_zero(root, "task_overhead"),
                       machine_json::read_seconds_or_zero(root, "dispatch_interval")};
  try {
    machine.validate();
  } catch (const InputError& error) {
    root.reject(error.what());
  }
  return machine;
}

Machine read_machine(const std::filesystem::path& file) {
  return machine_from_json(parse_json(read_text(file), file.string()), file.string());
}

void write_machine(const Machine& machine, const std::filesystem::path& file) {
  Json document = machine_to_json(machine);
  if (!machine.validation.empty()) { // Traces and digests omit it, because it changes no schedule.
    document["validation"] = Json::parse(machine.validation);
  }
  std::string text;
  append_json(document, 0, text);
  write_file(file, text + '\n');
}

} // namespace schedlab
