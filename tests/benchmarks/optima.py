"""Solves the graphs with published optima in $SCHEDLAB_CORPUS/optimal. Exits with 1 if any result contradicts one."""

import csv
import statistics
import time

import schedlab
from harness import corpus, print_table


def main() -> None:
    if (directory := corpus()) is None:
        print("skipped: SCHEDLAB_CORPUS is not set")
        return
    reached_count, proven_count, times = 0, 0, []
    for row in csv.DictReader((directory / "optimal/optimal.tsv").read_text().splitlines(), delimiter="\t"):
        start_time = time.process_time()
        solution = schedlab.solve_optimal(
            directory / f"optimal/{row['name']}.dot", f"textbook:workers={row['processors']}"
        )
        times.append(time.process_time() - start_time)
        optimum = float(row["optimum"])
        if not solution.lower_bound <= optimum <= solution.makespan or len(schedlab.check_trace(solution.get_trace())):
            raise SystemExit(f"{row['name']} has the optimum {optimum}, but the solver returned {solution}")
        reached_count += solution.makespan == optimum
        proven_count += solution.is_optimal
    seconds = [f"{aggregate:.2f}" for aggregate in (statistics.median(times), max(times), sum(times))]
    print_table(
        ["Graphs", "Reached", "Proven", "Median CPU seconds", "Maximum", "Total"],
        [[len(times), reached_count, proven_count, *seconds]],
    )


if __name__ == "__main__":
    main()
