"""Predicts the makespans of wfcommons/WfInstances, whose checkout WFINSTANCES names, by cross-validation.

The instances of each application are dealt into folds in the order of their names. Each is simulated on the machines
that it recorded, with the overheads that `import wfformat` fits to the other folds.
"""

import csv
import json
import os
import statistics
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from harness import print_table, schedlab

FOLD_COUNT = 4


@dataclass(frozen=True)
class Prediction:
    file: Path
    recorded: float
    without_overheads: float
    with_overheads: float


def simulate_makespan(file: Path, machine: str) -> float:
    return float(schedlab("run", "--json", "--workload", file, "--machine", machine, "--policy", "eager")
                 .rows()[0]["makespan"])


def predict_fold(files: list[Path], fold: int, directory: Path) -> list[Prediction]:
    held_out = files[fold::FOLD_COUNT]
    schedlab("import", "wfformat", *(file for file in files if file not in held_out), "-o", directory / "fit.json")
    fit = json.loads((directory / "fit.json").read_text())
    keys = ",".join(f"{key}={fit.get(key, 0)}" for key in ("task_overhead", "dispatch_interval"))
    predictions = []
    for file in held_out:
        machine = directory / "machine.json"
        schedlab("import", "wfformat", file, "-o", machine)  # Both of its overheads are overridden.
        recorded = json.loads(file.read_text())["workflow"]["execution"]["makespanInSeconds"]
        predictions.append(Prediction(file, recorded,
                                      simulate_makespan(file, f"{machine}:task_overhead=0,dispatch_interval=0"),
                                      simulate_makespan(file, f"{machine}:{keys}")))
    return predictions


def summarize_errors(title: str, predictions: list[Prediction]) -> list[object]:
    before = [abs(prediction.without_overheads / prediction.recorded - 1) for prediction in predictions]
    after = [abs(prediction.with_overheads / prediction.recorded - 1) for prediction in predictions]
    return [title, len(predictions), f"{statistics.median(before):.1%}", f"{statistics.median(after):.1%}",
            f"{max(after):.1%}"]


def main() -> None:
    if "WFINSTANCES" not in os.environ:
        print("skipped: WFINSTANCES is not set")
        return
    root = Path(os.environ["WFINSTANCES"])
    files_by_application = defaultdict(list)
    for file in sorted(root.rglob("*.json")):
        files_by_application[str(file.parent.relative_to(root))].append(file)
    rows = []
    all_predictions = []
    with tempfile.TemporaryDirectory() as name:
        for application, files in files_by_application.items():
            if len(files) > 1:
                predictions = [prediction for fold in range(min(FOLD_COUNT, len(files)))
                               for prediction in predict_fold(files, fold, Path(name))]
                rows.append(summarize_errors(application, predictions))
                all_predictions += predictions
    print_table(["application", "instances", "median error without overheads", "median error", "maximum"],
                [*rows, summarize_errors("all", all_predictions)])
    if len(sys.argv) > 1:
        with open(sys.argv[1], "w", newline="") as output:
            writer = csv.writer(output, lineterminator="\n")
            writer.writerow(["instance", "recorded", "without_overheads", "with_overheads"])
            writer.writerows([str(row.file.relative_to(root)), row.recorded, f"{row.without_overheads:.1f}",
                              f"{row.with_overheads:.1f}"] for row in sorted(all_predictions, key=lambda row: row.file))


if __name__ == "__main__":
    main()
