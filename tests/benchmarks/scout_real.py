"""scout against the best baselines on a real GPU, on the cases of scout/real.json."""

import argparse
import json
import statistics
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from harness import print_table, schedlab

Case = tuple[str, str]  # Workload and machine.


def resolve_machine(spec: str, whole_card: str, split_card: str) -> str:
    """Replaces `local` and `local:split=4` in `spec` by the given machines, and keeps its other keys."""
    keys = [key for key in spec.partition(":")[2].split(",") if key]
    machine = split_card if "split=4" in keys else whole_card
    other_keys = ",".join(key for key in keys if key != "split=4")
    return machine + ("," if ":" in machine else ":") + other_keys if other_keys else machine


def run_case(case: Case, policies: list[Any], backend: str, directory: Path) -> list[dict[str, Any]]:
    """Runs each of `policies` once, and stores the config and the results in `directory`."""
    directory.mkdir(parents=True)
    config = {"format": "schedlab-config", "version": 1, "workloads": case[0], "machines": case[1],
              "policies": policies, "backends": backend}
    (directory / "config.json").write_text(json.dumps(config))
    return schedlab("run", directory / "config.json", "--json", "--out", directory / "results").rows()


def select_baselines(makespans: dict[str, float], count: int) -> list[str]:
    """Returns the `count` baselines with the shortest `makespans`, with at most one variant of each."""
    variants: dict[str, str] = {}
    for policy in sorted(makespans, key=makespans.__getitem__):
        variants.setdefault(policy.partition(":")[0], policy)
    return [policy for policy in variants.values() if policy != "scout"][:count]


def print_report(simulated: dict[Case, dict[str, float]], real: dict[Case, list[dict[str, Any]]]) -> None:
    rows = []
    ratios = []
    for case, results in real.items():
        makespans = {policy: statistics.median(row["makespan"] for row in results if row["policy"] == policy)
                     for policy in {row["policy"] for row in results}}
        setup_times = {policy: statistics.median(row["setup_time"] for row in results if row["policy"] == policy)
                       for policy in makespans}
        baseline = select_baselines(makespans, 1)[0]
        ratios.append(makespans["scout"] / makespans[baseline])
        times = (makespans[baseline], makespans["scout"], setup_times[baseline], setup_times["scout"])
        rows.append([case[0].replace(",tile=960,precision=single", ""), case[1], baseline,
                     *(f"{1e3 * seconds:.1f}" for seconds in times), f"{ratios[-1]:.3f}",
                     f"{simulated[case]['scout'] / simulated[case][baseline]:.3f}"])
    print_table(["workload", "machine", "best baseline", "baseline, ms", "scout, ms", "baseline's setup, ms",
                 "scout's setup with planning, ms", "ratio", "simulated ratio"], rows)
    print(f"scout takes {statistics.geometric_mean(ratios):.3f} of the best baseline's makespan (geometric mean), and "
          f"{max(ratios):.3f} at worst.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="a new directory for the configs and results")
    parser.add_argument("--whole-card", default="local", help="the machine that replaces local")
    parser.add_argument("--split-card", default="local:split=4", help="the machine that replaces local:split=4")
    parser.add_argument("--baselines", type=int, default=3, help="how many of the best simulated baselines to run")
    parser.add_argument("--repeats", type=int, default=3, help="the maximum number of real runs of each policy")
    parser.add_argument("--timeout", type=float, default=100, help="no repeat starts if it would end after this time")
    parser.add_argument("--backend", default="real", choices=["real", "sim"], help="sim checks this script")
    arguments = parser.parse_args()
    if arguments.out is None:
        print("skipped: it needs a GPU and --out")
        return
    deadline = time.monotonic() + arguments.timeout
    config = json.loads((Path(__file__).parent / "scout" / "real.json").read_text())
    cases = [(case["workloads"], resolve_machine(case["machines"], arguments.whole_card, arguments.split_card))
             for case in config["cases"]]
    simulated = {case: {row["policy"]: row["makespan"]
                        for row in run_case(case, config["policies"], "sim", arguments.out / f"sim{index}")}
                 for index, case in enumerate(cases)}
    real: dict[Case, list[dict[str, Any]]] = defaultdict(list)
    for repeat in range(arguments.repeats):
        start = time.monotonic()
        for index, case in enumerate(cases):
            policies = ["scout", *select_baselines(simulated[case], arguments.baselines)]
            first = repeat % len(policies)  # Each repeat starts with another policy.
            real[case] += run_case(case, policies[first:] + policies[:first], arguments.backend,
                                   arguments.out / f"real{index}-{repeat}")
        print(f"Medians of {repeat + 1} repeats:\n")
        print_report(simulated, real)
        if 2 * time.monotonic() - start > deadline:
            break


if __name__ == "__main__":
    main()
