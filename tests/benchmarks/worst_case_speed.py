"""`search-instance` on HEFT against min-min, beside SAGA's PISA if `pip install anrg-saga` has added it.

Each search has 10 s of one core. PISA's costs, sizes, speeds and bandwidths each span a factor of 10, which the second
row approximates, with SAGA's batch variant of min-min. PISA restarts from a chain of 3 to 5 tasks on 3 to 5 processors
whenever its cooling ends.
"""

import importlib.util
import itertools
import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import print_table, schedlab

BUDGET = 10
SEEDS = [1, 2, 3]

Outcome = tuple[float, int, float]  # The ratio, the number of tasks, and the instances per CPU second.


def run_search(seed: int, *flags: str) -> Outcome:
    run = schedlab(
        "search-instance",
        "--json",
        "--policy=heft",
        f"--budget={BUDGET}",
        "--jobs=1",
        f"--seed={seed}",
        *flags,
    )
    [row] = run.rows()
    return row["makespan_ratio"], row["tasks"], row["instances"] / run.cpu


def run_pisa(seed: int) -> Outcome:
    from saga import Network, TaskGraph
    from saga.pisa import SimulatedAnnealing, SimulatedAnnealingConfig

    def start_search(directory: Path) -> Iterator[Any]:
        processors, tasks = ([str(index) for index in range(random.randint(3, 5))] for _ in range(2))
        network = Network.create(
            [(name, random.uniform(0.1, 1)) for name in processors],
            [(*pair, random.uniform(0.1, 1)) for pair in itertools.combinations(processors, 2)],
        )
        graph = TaskGraph.create(
            [(name, random.uniform(0.1, 1)) for name in tasks],
            [(*pair, random.uniform(0.1, 1)) for pair in itertools.pairwise(tasks)],
        )
        config = SimulatedAnnealingConfig(max_temp=10)  # As in the experiments of its authors.
        yield from SimulatedAnnealing("search", "HEFT", "MinMin", network, graph, config, directory).run_iter()

    random.seed(seed)
    best, step_count, start_time = (0.0, 0), 0, time.process_time()
    with tempfile.TemporaryDirectory() as directory:
        searches = (start_search(Path(directory, str(index))) for index in itertools.count())
        for step in itertools.chain.from_iterable(searches):
            best = max(best, (step.neighbor_energy, len(step.neighbor_task_graph.tasks)))
            step_count += 1
            if time.process_time() - start_time >= BUDGET:
                break
    return *best, step_count / BUDGET


def main() -> None:
    outcomes: dict[str, list[Outcome]] = {}
    for seed in SEEDS:
        outcomes.setdefault("Default ranges", []).append(run_search(seed, "--baseline=minmin"))
        outcomes.setdefault("Related processors", []).append(
            run_search(seed, "--baseline=minmin:ready_set=batch", "--processors=related", "--max-cost=10")
        )
        if importlib.util.find_spec("saga") and importlib.util.find_spec("saga.pisa"):
            outcomes.setdefault("PISA", []).append(run_pisa(seed))
    rows = []
    for name, runs in outcomes.items():
        ratios, task_counts, rates = zip(*runs, strict=True)
        rows.append(
            [
                name,
                ", ".join(f"{ratio:.3g}" for ratio in ratios),
                ", ".join(map(str, task_counts)),
                f"{statistics.median(rates):.0f}",
            ]
        )
    print_table(["Search", "Ratios", "Tasks", "Instances per CPU second"], rows)


if __name__ == "__main__":
    main()
