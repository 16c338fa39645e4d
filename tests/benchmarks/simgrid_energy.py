"""Compares simulated energy with that of a plain SimGrid program that runs the same schedule."""

import json
import random
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from harness import SOURCE, corpus, measure, print_table, schedlab

SEEDS = range(1, 6)


def generate_tasks(seed: int, max_core_count: int) -> dict[str, Any]:
    generator = random.Random(seed)
    data = [{"name": f"d{index}", "bytes": generator.randrange(1_000, 300_000)} for index in range(40)]
    tasks = [{"name": f"t{index}", "cost": generator.uniform(1e8, 2e9), "cores": generator.randint(1, max_core_count),
              "reads": [f"d{other}" for other in generator.sample(range(index), min(index, generator.randrange(3)))],
              "writes": [f"d{index}"]} for index in range(40)]
    return {"format": "schedlab-graph", "version": 1, "unit": "flop", "data": data, "tasks": tasks}


def format_schedule(graph: dict[str, Any], trace: dict[str, Any]) -> str:
    hosts = [memory["name"] for memory in trace["machine"]["memories"]]
    lines = [f"pstate 0 {memory['name']} {memory['pstate']}" for memory in trace["machine"]["memories"]]
    # SimGrid orders simultaneous actors arbitrarily, so only the last change of a host at each time is passed.
    changes = {(change["time"], change["memory"]): change["pstate"] for change in trace.get("pstate_changes", [])}
    lines = [line for host, line in enumerate(lines) if (0, host) not in changes]
    lines += [f"pstate {time} {hosts[host]} {pstate}" for (time, host), pstate in changes.items()]
    for task, record in zip(graph["tasks"], trace["tasks"], strict=True):
        host = trace["machine"]["workers"][record["worker"]]["memory"]
        lines += [f"task {record['start']} {host} {task['cost']}"] * task["cores"]
    lines += [f"transfer {transfer['start']} {hosts[transfer['from']]} {hosts[transfer['to']]} "
              f"{graph['data'][transfer['data']]['bytes']}" for transfer in trace["transfers"]]
    return "\n".join(lines)


def compute_differences(directory: Path, platform: Path, keys: str, policy: str, graph: dict[str, Any]) -> list[float]:
    """Returns the relative differences of the makespan, the hosts' energy and the links' energy."""
    (directory / "graph.json").write_text(json.dumps(graph))
    result = schedlab("run", "--json", "--workload", directory / "graph.json", "--machine", f"{platform}{keys}",
                      "--policy", policy, "--trace", directory / "trace.json").rows()[0]
    schedule = format_schedule(graph, json.loads((directory / "trace.json").read_text()))
    output = subprocess.run([directory / "reference", platform], input=schedule, capture_output=True, text=True,
                            check=True).stdout
    return [abs(result[key] / float(expected) - 1)
            for key, expected in zip(("makespan", "host_energy", "link_energy"), output.split(), strict=True)]


def main() -> None:
    platforms = [SOURCE / "experiments/configs/inputs/dvfs_cluster.xml"]
    if (corpus_directory := corpus()) is not None:
        platforms.append(corpus_directory / "simgrid" / "energy_platform.xml")
    rows = []
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        source = Path(__file__).resolve().parent / "programs" / "simgrid_energy.cpp"
        measure(["c++", "-std=c++20", source, "-o", directory / "reference", "-lsimgrid"])
        for platform in platforms:
            for keys, policy, max_core_count in (("", "heft", 1), (":pstate=1", "eager", 1), ("", "heft", 4),
                                                 ("", "slack:extension=0.3", 1)):
                differences = [compute_differences(directory, platform, keys, policy,
                                                   generate_tasks(seed, max_core_count)) for seed in SEEDS]
                rows.append([platform.name + keys, policy, str(max_core_count),
                             *(f"{max(column):.1e}" for column in zip(*differences, strict=True))])
    print_table(["maximum relative difference on", "policy", "cores", "makespan", "hosts", "links"], rows)


if __name__ == "__main__":
    main()
