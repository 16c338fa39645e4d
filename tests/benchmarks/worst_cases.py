"""The pairwise worst-case table of `search-instance`. Arguments such as `--processors identical` select the ranges.

Each ordered pair of policies has one search with a fixed number of rounds. Every policy then runs on all the instances
found, and a cell is the highest ratio on any of them. The column `optimal` needs OR-Tools.
"""

import argparse
import importlib.util
import itertools
import tempfile
from pathlib import Path

from harness import print_table, schedlab

POLICIES = ["heft", "cpop", "peft", "lookahead", "etf", "dls", "minmin", "maxmin", "sufferage", "cpa", "scout"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", default="30")
    parser.add_argument("--scout-rounds", default="21", help="The rounds of a pair with scout, whose runs are slower")
    arguments, search_flags = parser.parse_known_args()
    baselines = POLICIES + (["optimal"] if importlib.util.find_spec("ortools") else [])
    makespans: dict[str, dict[str, float]] = {}
    with tempfile.TemporaryDirectory() as directory:
        for policy, baseline in itertools.permutations(POLICIES, 2):
            rounds = arguments.scout_rounds if "scout" in (policy, baseline) else arguments.rounds
            schedlab(
                "search-instance",
                f"--policy={policy}",
                f"--baseline={baseline}",
                f"--rounds={rounds}",
                "--jobs=1",
                "--shrink-tolerance=0",
                "-o",
                Path(directory, f"{policy}-{baseline}.json"),
                *search_flags,
            )
        flags = [f"--workload={file}" for file in Path(directory).iterdir()] + [
            f"--policy={name}" for name in baselines
        ]
        for row in schedlab("run", "--json", "--machine=textbook", *flags).rows():
            if row["is_optimal"] is False:
                raise SystemExit(f"the optimum of {row['workload']} was not proven")
            makespans.setdefault(row["workload"], {})[row["policy"]] = row["makespan"]

    def format_cell(policy: str, baseline: str) -> str:
        return "" if policy == baseline else f"{max(row[policy] / row[baseline] for row in makespans.values()):.3g}"

    print_table(["", *baselines], [[policy, *(format_cell(policy, name) for name in baselines)] for policy in POLICIES])


if __name__ == "__main__":
    main()
