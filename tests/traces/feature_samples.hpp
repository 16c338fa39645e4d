#pragma once

#include "support/paths.hpp"
#include "traces/trace.hpp"

#include <schedlab/machine.hpp>

// Traces of runs with cores, jobs, power and failures. Every time and energy is derived by arithmetic, not simulated.
namespace schedlab::test {

inline Trace parse_trace_text(std::string_view text) {
  const TemporaryDirectory directory;
  return read_trace(directory.write("sample.json", text));
}

// Host h0 has three cores and 10 bytes of RAM, and h1 has one core. Each task starts 1 s after it could, for the
// overhead, and starts are at least 0.5 s apart.
//   1-5    wide, rigid on 2 cores, with 6 bytes
//   1.5-3.5  small, with 4 bytes
//   7-12   flexible, of job 1, released at 6. It takes 6 x (0.25 + 0.75 / 3) = 3 s on 3 cores, and from time 8 runs at
//          half speed.
// The energy of h0 is 100 x 1 + 180 x 0.5 + 210 x 2 + 180 x 1.5 + 100 x 2 + 210 x 1 + 90 x 4 = 1650 J.
inline Trace read_demand_sample() {
  Trace trace = parse_trace_text(R"({"format": "schedlab-trace", "version": 2,
"run": {"backend": "sim", "status": "ok", "makespan": 12, "energy": 1650, "host_energy": 1650},
"kernels": [{"name": "f", "source": "seconds"}],
"memories": [{"name": "h0", "ram_capacity": 10}, {"name": "h1"}],
"workers": [{"name": "c0", "kind": "cpu", "memory": 0}, {"name": "c1", "kind": "cpu", "memory": 0},
            {"name": "c2", "kind": "cpu", "memory": 0}, {"name": "c3", "kind": "cpu", "memory": 1}],
"data": [{"name": "x", "bytes": 0, "home": 1}],
"jobs": [{"name": "early"}, {"name": "late", "release_time": 6, "user": "u", "requested_time": 9}],
"tasks": [
{"name": "wide", "kernel": "f", "scale": 4, "job": 0, "cores": 2, "memory": 6, "worker": 0, "workers": [0, 1], "ready": 0, "start": 1, "end": 5},
{"name": "small", "kernel": "f", "scale": 2, "job": 0, "memory": 4, "worker": 2, "ready": 0, "start": 1.5, "end": 3.5, "reason": "backfilled"},
{"name": "flexible", "kernel": "f", "scale": 6, "job": 1, "release_time": 6, "min_cores": 2, "max_cores": 3, "serial_fraction": 0.25,
 "reads": [0], "worker": 0, "workers": [0, 1, 2], "ready": 6, "start": 7, "end": 12}],
"transfers": [{"data": 0, "from": 1, "to": 0, "start": 6, "end": 6}],
"pstate_changes": [{"time": 8, "memory": 0, "pstate": 1}],
"power": [{"time": 0, "watts": 100}, {"time": 1, "watts": 180}, {"time": 1.5, "watts": 210}, {"time": 3.5, "watts": 180},
          {"time": 5, "watts": 100}, {"time": 7, "watts": 210}, {"time": 8, "watts": 90}]})");
  Machine& machine = trace.machine.emplace();
  machine.name = "two hosts";
  machine.class_list = {{.name = "cpu"}};
  machine.memory_list = {{.name = "h0",
                          .ram_capacity = 10,
                          .pstates = {{1, HostWattage{100, 120, 210}}, {0.5, HostWattage{50, 60, 90}}},
                          .core_count = 3},
                         {.name = "h1"}};
  for (const TraceWorker& worker : trace.workers) {
    machine.worker_list.push_back({worker.name, WorkerClass{0}, worker.memory});
  }
  machine.network = Network::ideal;
  machine.overheads = {1, 0.5};
  return trace;
}

// Tasks a and b update x in place on h1, and c reads it. Host h1 is down from 6 to 20, which aborts c and destroys the
// only replica. The initial value is reloaded on h0, where a, b and c then run.
inline Trace read_failure_sample() {
  return parse_trace_text(R"({"format": "schedlab-trace", "version": 2,
"run": {"backend": "sim", "status": "ok", "makespan": 13, "failure_model": "lose_data"},
"memories": [{"name": "h0"}, {"name": "h1"}],
"workers": [{"name": "c0", "kind": "cpu", "memory": 0}, {"name": "c1", "kind": "cpu", "memory": 1}],
"data": [{"name": "x", "bytes": 1, "home": 0}, {"name": "y", "bytes": 1, "home": null}],
"tasks": [
{"name": "a", "kernel": "f", "reads": [0], "writes": [0], "worker": 1, "start": 1, "end": 3},
{"name": "b", "kernel": "f", "deps": [0], "reads": [0], "writes": [0], "worker": 1, "start": 3, "end": 5},
{"name": "c", "kernel": "f", "deps": [1], "reads": [0], "writes": [1], "worker": 0, "start": 10, "end": 13}],
"attempts": [
{"task": 2, "outcome": "failed", "reads": [0], "writes": [1], "worker": 1, "start": 5, "end": 6},
{"task": 0, "outcome": "recomputed", "reads": [0], "writes": [0], "worker": 0, "start": 6, "end": 8, "reason": "x is lost"},
{"task": 1, "outcome": "recomputed", "reads": [0], "writes": [0], "worker": 0, "start": 8, "end": 10}],
"outages": [{"worker": 1, "down": 6, "up": 20}],
"lost_replicas": [{"data": 0, "memory": 1, "time": 6}],
"reloads": [{"data": 0, "memory": 0, "time": 6}],
"transfers": [{"data": 0, "from": 0, "to": 1, "start": 0, "end": 1}]})");
}

} // namespace schedlab::test
