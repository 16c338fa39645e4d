"""How much of the best baseline's gap to the tightest bound scout and search leave. Needs SCHEDLAB_CORPUS."""

import argparse
import csv
import itertools
import json
import os
import shutil
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from harness import corpus, print_table, schedlab

Case = tuple[str, str]  # Workload and machine.
WIDE_GAP = 1.05


def prepare(directory: Path, public: Path, name: str) -> dict[str, Any]:
    """Puts the public files that a config names in `directory`, changes to it, and returns the config."""
    inputs = directory / "inputs"
    inputs.mkdir(parents=True, exist_ok=True)
    for host in ("mirage", "sirocco"):
        schedlab("import", "starpu", public / "starpu", "--host", host, "-o", inputs / f"{host}.json")
    for kind in ("dax", "wfformat"):
        shutil.copytree(public / kind, inputs / kind, dirs_exist_ok=True, copy_function=shutil.copyfile)
        (inputs / kind).chmod(0o755)
    config: dict[str, Any] = json.loads((Path(__file__).parent / "scout" / f"{name}.json").read_text())
    os.chdir(directory)
    return config


def summarise(name: str, cases: list[tuple[float, float, float]]) -> None:
    """Each case is the bound, the best baseline's makespan and that of `name`."""
    shares = [(ours - bound) / (baseline - bound) for bound, baseline, ours in cases if baseline > WIDE_GAP * bound]
    ratios = [ours / baseline for _, baseline, ours in cases]
    print(f"{name} leaves {statistics.mean(shares):.2f} of the gap on the {len(shares)} cases where the baseline is "
          f"over 5% above the bound. It takes {statistics.geometric_mean(ratios):.3f} of the baseline's time "
          f"(geometric mean), {max(ratios):.3f} at worst, and is over 2% behind on "
          f"{sum(ratio > 1.02 for ratio in ratios)} of {len(cases)}.\n")


def compute_bounds(config: dict[str, Any]) -> dict[Case, float]:
    """Returns the bound of each case that schedlab accepts, and prints the others with the cause."""
    bounds = {}
    for workload, machine in itertools.product(config["workloads"], config["machines"]):
        try:
            row = schedlab("bound", "--json", "--workload", workload, "--machine", machine).rows()[0]
            bounds[workload, machine] = row["lower_bound"]
        except SystemExit as error:
            print(f"not run: {error}")
    return bounds


def report(config: dict[str, Any], bounds: dict[Case, float], estimates: str, search: str | None) -> list[list[str]]:
    """Runs the policies of `config` on the cases of `bounds`, prints a table and a summary, and returns the rows."""
    results: dict[Case, dict[str, dict[str, Any]]] = {}
    for workload, machine in bounds:
        Path("config.json").write_text(json.dumps({**config, "workloads": workload, "machines": machine}))
        run = schedlab("run", "config.json", "--json", "--estimates", estimates, "--out", estimates)
        results[workload, machine] = {row["policy"]: row for row in run.rows()}
    rows = []
    outcomes: dict[str, list[tuple[float, float, float]]] = defaultdict(list)
    for (workload, machine), bound in bounds.items():
        scout = results[workload, machine].pop("scout")
        baseline = min(results[workload, machine].values(), key=lambda row: row["makespan"])
        ours = {"scout": scout["makespan"]}
        if search and baseline["makespan"] > WIDE_GAP * bound:
            ours["search"] = schedlab("search", "--json", "--workload", workload, "--machine", machine,
                                      "--budget", search, "--trace", os.devnull).rows()[0]["makespan"]
        for name, makespan in ours.items():
            outcomes[name].append((bound, baseline["makespan"], makespan))
        rows.append([estimates, Path(workload).name.replace(",tile=960,precision=single", ""),
                     machine.replace("inputs/", ""), f"{bound:.4g}", baseline["policy"],
                     *(f"{row['makespan'] / bound:.3f}" for row in (baseline, scout)),
                     *([f"{ours['search'] / bound:.3f}"] if "search" in ours else [""] if search else [])])
    print_table(list_columns(search), rows)
    for name, cases in outcomes.items():
        summarise(name, cases)
    return rows


def list_columns(search: str | None) -> list[str]:
    return ["estimates", "workload", "machine", "lower_bound_s", "best_baseline", "baseline_over_bound",
            "scout_over_bound", *(["search_over_bound"] if search else [])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", nargs="?", default="test", choices=["development", "test"])
    parser.add_argument("--estimates", nargs="+", default=["exact"], choices=["exact", "biased", "noisy"])
    parser.add_argument("--csv", type=Path, help="also write the tables to this file")
    parser.add_argument("--search", metavar="TIME", help="also run search, for this long on each case with a wide gap")
    parser.add_argument("--out", type=Path, help="keep inputs and results here, and go on from what it holds")
    arguments = parser.parse_args()
    public = corpus()
    if public is None:
        print("skipped: SCHEDLAB_CORPUS is not set")
        return
    csv_path = arguments.csv.resolve() if arguments.csv else None
    with tempfile.TemporaryDirectory() as temporary_path:
        config = prepare((arguments.out or Path(temporary_path)).resolve(), public.resolve(), arguments.set)
        bounds = compute_bounds(config)
        rows = [row for estimates in arguments.estimates
                for row in report(config, bounds, estimates, arguments.search)]
    if csv_path:
        with csv_path.open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([list_columns(arguments.search), *rows])


if __name__ == "__main__":
    main()
