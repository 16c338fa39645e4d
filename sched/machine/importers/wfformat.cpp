#include "sched/machine/importers/import.hpp"
#include "sched/support/files.hpp"
#include "sched/support/json_stream.hpp"
#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace schedlab {
namespace {

constexpr std::size_t max_recorded_core_count = 1'000'000;

// Some published instances hold KB under the key memoryInBytes, which gives a server less RAM than this.
constexpr Bytes min_plausible_ram = 1'000'000'000;

Bytes read_recorded_ram(const JsonView& host) {
  if (const auto bytes = host.find("memoryInBytes")) {
    return bytes->bytes();
  }
  const auto kilobytes = host.find("memory"); // The key of schemas up to 1.3.
  return kilobytes ? 1000 * kilobytes->integer(unlimited / 1000) : unlimited;
}

void add_recorded_host(const JsonView& host, ImportResult& result) {
  Machine& machine = result.machine;
  MemoryInfo memory{.name = host["nodeName"].text(), .ram_capacity = read_recorded_ram(host)};
  if (memory.ram_capacity < min_plausible_ram) {
    result.notes.push_back(
        fmt::format("the RAM of machine '{}' ({}) is probably in the wrong unit, so it has no limit; "
                    "the key ram= sets one",
                    memory.name, format_bytes(memory.ram_capacity)));
    memory.ram_capacity = unlimited;
  }
  const JsonView cpu = host["cpu"];
  const JsonView cores = cpu.find("count") ? cpu["count"] : cpu["coreCount"];
  const std::size_t core_count = cores.integer();
  if (machine.worker_list.size() + core_count > max_recorded_core_count) {
    cores.reject(fmt::format("the machines exceed the limit of {} cores", max_recorded_core_count));
  }
  for (std::size_t core = 0; core < core_count; ++core) {
    machine.worker_list.push_back(
        {fmt::format("{}/{}", memory.name, core), WorkerClass{0}, Memory(machine.memory_list.size())});
  }
  machine.memory_list.push_back(std::move(memory));
}

} // namespace

RecordedExecution read_recorded_execution(const std::filesystem::path& file) {
  const Json document = stream_json(read_text(file), file.string(),
                                    {{{"workflow", "jobs"}, {}},
                                     {{"workflow", "tasks"}, {}},
                                     {{"workflow", "specification", "tasks"}, {}},
                                     {{"workflow", "specification", "files"}, {}},
                                     {{"workflow", "execution", "tasks"}, {}}});
  const JsonView root(document, file.string());
  const JsonView execution = root["workflow"].find("execution").value_or(root["workflow"]);
  const JsonView makespan = execution.find("makespan") ? execution["makespan"] : execution["makespanInSeconds"];
  RecordedExecution result{.makespan = makespan.number()};
  if (result.makespan == 0) {
    makespan.reject("the value (0) must be above 0, because the overheads are fitted to it");
  }
  const auto hosts = execution.find("machines");
  if (!hosts || hosts->json().empty()) {
    return result;
  }
  ImportResult& imported = result.imported.emplace();
  imported.machine = {.name = file.stem().string(),
                      .description = "The machines of the workflow instance " + file.filename().string(),
                      .class_list = {{.name = "cpu"}},
                      .network = Network::ideal};
  for (const JsonView& host : hosts->items()) {
    add_recorded_host(host, imported);
  }
  try {
    imported.machine.validate();
  } catch (const InputError& error) {
    hosts->reject(error.what());
  }
  return result;
}

} // namespace schedlab
