"""Mean flow times against queueing theory, and the CPU time and peak memory of 10,000 and 100,000 jobs.

The arguments `theory` and `scaling` select one part. It exits with 1 if a confidence interval misses the theory.
"""

import json
import math
import statistics
import sys
import tempfile
from pathlib import Path

from harness import print_table, schedlab

SEED_COUNT = 20
STUDENT_QUANTILE = 2.093  # For 95% and SEED_COUNT - 1 degrees of freedom.
JOB_COUNTS = (10_000, 100_000)


def write_jobs_file(path: Path, workloads: list[str], scale: str) -> Path:
    arrivals = {"process": "poisson", "mean_interarrival": 1, "scale": scale}
    jobs = [{"workload": workload} for workload in workloads]
    path.write_text(json.dumps({"format": "schedlab-jobs", "version": 1, "jobs": jobs, "arrivals": arrivals}))
    return path


def compute_flow_time(scale: str, server_count: int, load: float) -> float:
    """Returns the mean flow time for a mean service time of 1: of M/D/1, or by Erlang's C formula of M/M/c."""
    if scale == "constant":
        return 1 + load / (2 * (1 - load))
    rate = load * server_count
    queued = rate**server_count / math.factorial(server_count) / (1 - load)
    total = queued + sum(rate**count / math.factorial(count) for count in range(server_count))
    return 1 + queued / total / (server_count - rate)


def compare_with_theory(directory: Path) -> bool:
    rows = []
    for scale, server_count, load in (("constant", 1, 0.5), ("constant", 1, 0.9), ("exponential", 1, 0.8),
                                      ("exponential", 4, 0.7), ("exponential", 16, 0.9)):
        file = write_jobs_file(directory / "queue.json", ["independent:tasks=1,duration=1"], scale)
        results = schedlab("run", "--json", "--policy", "eager", "--machine", f"textbook:workers={server_count}",
                           "--workload", f"{file}:count=50000,mean_interarrival={1 / load / server_count}",
                           "--seed", f"1..{SEED_COUNT}").rows()
        flow_times = [result["mean_flow_time"] for result in results]
        mean = statistics.mean(flow_times)
        half_width = STUDENT_QUANTILE * statistics.stdev(flow_times) / math.sqrt(SEED_COUNT)
        expected = compute_flow_time(scale, server_count, load)
        rows.append([f"M/{'D' if scale == 'constant' else 'M'}/{server_count}", load, f"{expected:.4f}",
                     f"{mean:.4f} ± {half_width:.4f}", "yes" if abs(mean - expected) <= half_width else "no"])
    print_table(["queue", "load", "theory", "simulated, 95% interval", "agrees"], rows)
    return all(row[-1] == "yes" for row in rows)


def measure_scaling(directory: Path) -> None:
    # A job has 4 core-seconds on average, so a mean interarrival time of 0.125 s is a load of 1 on 32 cores.
    file = write_jobs_file(directory / "mix.json", ["independent:tasks=1,duration=2", "chain:tasks=2,duration=1",
                                                    "independent:tasks=1,duration=1,cores=8"], "exponential")
    rows = []
    for load in (0.7, 2.0):
        for policy in ("eager", "dmda", "fcfs", "easy", "fairshare", "srw", "heft"):
            runs = [schedlab("run", "--policy", policy, "--machine", "textbook:workers=1,cpus=32",
                             "--workload", f"{file}:count={count},mean_interarrival={0.125 / load}")
                    for count in JOB_COUNTS]
            rows.append([policy, load, *(f"{run.cpu:.2f}" for run in runs),
                         *(f"{run.peak_bytes / 2**20:.0f}" for run in runs)])
    print_table(["policy", "load", *(f"{unit}, {count:,} jobs" for unit in ("CPU s", "MiB") for count in JOB_COUNTS)],
                rows)


def main(parts: list[str]) -> int:
    with tempfile.TemporaryDirectory() as directory:
        agrees = bool(parts and "theory" not in parts) or compare_with_theory(Path(directory))
        if not parts or "scaling" in parts:
            measure_scaling(Path(directory))
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
