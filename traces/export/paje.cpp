// The Paje format: a container for each worker, link track and memory; a state's value is its kernel or cause.
#include "traces/export/formats.hpp"
#include "traces/export/layout.hpp"
#include "traces/format/stored_names.hpp"

#include <algorithm>
#include <ranges>

namespace schedlab {
namespace {

constexpr std::string_view paje_header = R"(%EventDef PajeDefineContainerType 0
% Alias string
% Type string
% Name string
%EndEventDef
%EventDef PajeDefineStateType 1
% Alias string
% Type string
% Name string
%EndEventDef
%EventDef PajeDefineVariableType 2
% Alias string
% Type string
% Name string
% Color color
%EndEventDef
%EventDef PajeCreateContainer 3
% Time date
% Alias string
% Type string
% Container string
% Name string
%EndEventDef
%EventDef PajeDestroyContainer 4
% Time date
% Type string
% Name string
%EndEventDef
%EventDef PajePushState 5
% Time date
% Type string
% Container string
% Value string
% Label string
%EndEventDef
%EventDef PajePopState 6
% Time date
% Type string
% Container string
%EndEventDef
%EventDef PajeSetVariable 7
% Time date
% Type string
% Container string
% Value double
%EndEventDef
0 R 0 Run
0 W R Worker
0 L R Link
0 M R Memory
1 T W Task
1 C L Copy
2 B M Bytes "0 0.45 0.7"
3 0 run R 0 run
)";

// Paje has no escapes, and no empty string.
std::string quote_paje_string(const std::string& text) {
  std::string sanitized = text.empty() ? "-" : sanitize_text(text);
  std::ranges::replace(sanitized, '"', '\'');
  return '"' + sanitized + '"';
}

struct PajeEvent {
  enum Kind : std::uint8_t { task, transfer, task_end, transfer_end, usage, outage, power, pstate };

  Seconds time;
  Kind kind;
  std::size_t container;
  std::uint64_t value; // The index of an execution, a transfer or a power step; bytes; or a pstate.
};

} // namespace

void write_paje(const Trace& trace, TextOutput& out) {
  out << paje_header;
  std::size_t container_count = 0;
  const auto create_container = [&](char type, const std::string& name) {
    out << "3 0 c" << container_count << ' ' << type << " run " << quote_paje_string(name) << '\n';
    return container_count++;
  };
  std::vector<PajeEvent> events;
  const auto worker_executions = list_executions_by_worker(trace);
  std::vector<std::vector<Outage>> worker_outages(trace.workers.size());
  for (const Outage& outage : std::views::reverse(trace.outages)) {
    worker_outages[outage.worker].push_back(outage);
  }
  for (const std::vector<TaskExecution>& executions : worker_executions) {
    const std::size_t container = create_container('W', trace.workers[container_count].name);
    // States with equal times keep the order in which they are added, so outages are merged into the executions.
    const auto add_outages_until = [&](Seconds time) {
      for (auto& outages = worker_outages[container]; !outages.empty() && outages.back().up <= time;
           outages.pop_back()) {
        events.push_back({outages.back().down, PajeEvent::outage, container, 0});
        events.push_back({get_outage_end(trace, outages.back()), PajeEvent::task_end, container, 0});
      }
    };
    for (std::size_t index = 0; index < executions.size(); ++index) {
      const TaskExecution& execution = executions[index];
      add_outages_until(execution.start);
      events.push_back({execution.start, PajeEvent::task, container, index});
      events.push_back({std::max(execution.start, execution.end), PajeEvent::task_end, container, index});
    }
    add_outages_until(never);
  }
  for (const TransferRow& row : make_transfer_rows(trace, trace.transfers.size())) {
    for (std::size_t track = 0; track < row.tracks.size(); ++track) {
      const std::size_t container =
          create_container('L', row.label + (track == 0 ? "" : " (" + std::to_string(track + 1) + ")"));
      for (const std::uint32_t index : row.tracks[track]) {
        events.push_back({trace.transfers[index].start, PajeEvent::transfer, container, index});
        events.push_back({trace.transfers[index].end, PajeEvent::transfer_end, container, index});
      }
    }
  }
  const std::size_t first_memory_container = container_count;
  const auto memory_usage = compute_memory_usage(trace);
  for (std::size_t memory = 0; memory < memory_usage.size(); ++memory) {
    const std::size_t container = create_container('M', trace.memories[memory].name + " memory");
    for (const MemoryUsage& usage : memory_usage[memory]) {
      events.push_back({usage.time, PajeEvent::usage, container, usage.bytes});
    }
  }
  if (!trace.power.empty()) {
    out << "0 H R Machine\n2 P H Watts \"0.8 0.4 0\"\n";
    const std::size_t container = create_container('H', "power");
    for (std::size_t index = 0; index < trace.power.size(); ++index) {
      events.push_back({trace.power[index].time, PajeEvent::power, container, index});
    }
  }
  if (!trace.pstate_changes.empty()) {
    out << "2 S M Pstate \"0 0.6 0.45\"\n";
  }
  for (const PstateChange& change : trace.pstate_changes) {
    events.push_back({change.time, PajeEvent::pstate, first_memory_container + change.memory, change.pstate});
  }
  std::ranges::stable_sort(events, {}, &PajeEvent::time);
  for (const auto& [time, kind, container, value] : events) {
    constexpr std::array codes{"5 ", "5 ", "6 ", "6 ", "7 ", "5 ", "7 ", "7 "};
    constexpr std::array types{" T c", " C c", " T c", " C c", " B c", " T c", " P c", " S c"};
    out << codes.at(kind) << time << types.at(kind) << container;
    if (kind == PajeEvent::task) {
      const TaskExecution& execution = worker_executions[container][value];
      const std::string& kernel = trace.kernels[trace.tasks[execution.task].kernel].name;
      out << ' ' << quote_paje_string(execution.has_failed ? "failed" : kernel) << ' '
          << quote_paje_string(format_execution_name(trace, execution));
    } else if (kind == PajeEvent::outage) {
      out << " down down";
    } else if (kind == PajeEvent::power) {
      out << ' ' << trace.power[value].power;
    } else if (kind == PajeEvent::transfer) {
      const TransferRecord& transfer = trace.transfers[value];
      out << ' ' << get_stored_name(transfer.cause) << ' ' << quote_paje_string(trace.data[transfer.datum].name);
    } else if (kind == PajeEvent::usage || kind == PajeEvent::pstate) {
      out << ' ' << value;
    }
    out << '\n';
  }
  out << "4 " << std::max(get_run_duration(trace), events.empty() ? 0 : events.back().time) << " R run\n";
}

} // namespace schedlab
