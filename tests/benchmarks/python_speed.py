"""The Python package on about 200 tasks, beside JSSEnv and SAGA if `pip install JSSEnv anrg-saga` has added them.

Each figure is the median of interleaved rounds, in wall time. Vector environments and sweeps use every core.
"""

import collections
import importlib.util
import itertools
import random
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy
from harness import SOURCE, print_table

import schedlab

ENVIRONMENT = "schedlab/Scheduling-v0"
WORKLOAD = "layered:tasks=200"
MACHINE = "textbook:workers=8"
LINKED_CASE = ("cholesky:tiles=10,tile=960,precision=single", "h100x4:cpus=4")  # 220 tasks.
PLATFORM = str(SOURCE / "experiments/configs/inputs/two_sites.xml")
ROUND_COUNT = 5

Benchmark = Callable[[], int]  # Returns the number of operations.


def select_random_action(mask: Any) -> Any:
    legal = mask.nonzero()[0]
    return legal[int(random.random() * len(legal))]


def make_step_benchmark(workload: str, machine: str, episode_count: int, **options: Any) -> Benchmark:
    environment = gymnasium.make(ENVIRONMENT, workload=workload, machine=machine, **options)

    def run() -> int:
        step_count = 0
        for _ in range(episode_count):
            is_done, info = False, environment.reset()[1]
            while not is_done:
                _, _, is_done, _, info = environment.step(select_random_action(info["action_mask"]))
                step_count += 1
        return step_count

    return run


def make_vector_benchmark(workload: str, machine: str, count: int, **options: Any) -> Benchmark:
    call_count = 100_000 // count
    environments = gymnasium.make_vec(ENVIRONMENT, count, workload=workload, machine=machine, **options)
    generator = numpy.random.default_rng(1)

    def run() -> int:
        info = environments.reset()[1]
        step_count = 0
        for _ in range(call_count):
            masks = info["action_mask"]
            actions = (generator.random(masks.shape, numpy.float32) + masks).argmax(axis=1)
            info = environments.step(actions)[4]
            # The step after the end of an episode only resets it, so it does not count.
            step_count += count - (int(numpy.count_nonzero(info["_makespan"])) if "makespan" in info else 0)
        return step_count

    return run


def make_jssenv_benchmark() -> Benchmark:
    import JSSEnv.envs

    instance = Path(JSSEnv.__file__).parent / "envs/instances/ta01"  # 15 jobs on 15 machines.
    environment = JSSEnv.envs.JssEnv({"instance_path": instance})

    def run() -> int:
        step_count = 0
        for _ in range(10):
            is_done, observation = False, environment.reset()
            while not is_done:
                observation, _, is_done, _, _ = environment.step(select_random_action(observation["action_mask"]))
                step_count += 1
        return step_count

    return run


def make_saga_benchmark() -> Benchmark:
    """Times only the planning, of graphs that are already SAGA's objects."""
    from saga import Network, TaskGraph
    from saga.schedulers.heft import HeftScheduler

    names = [str(index) for index in range(8)]
    network = Network.create(
        [(name, 1.0) for name in names], [(*pair, 1.0) for pair in itertools.combinations(names, 2)]
    )
    digraphs = [schedlab.Workload(WORKLOAD, seed).to_networkx() for seed in range(5)]
    graphs = [TaskGraph.create(graph.nodes(data="weight"), graph.edges(data="weight")) for graph in digraphs]
    return lambda: len([HeftScheduler().schedule(network, graph) for graph in graphs])


class Fifo(schedlab.Policy):
    def __init__(self, context: schedlab.Context) -> None:
        self.queue = schedlab.TaskQueue(context)

    def on_task_ready(self, task: int, released_by: int | None) -> None:
        self.queue.push(task)

    def select_task(self, worker: int) -> int | None:
        return self.queue.pop_runnable_on(worker)


def make_sweep_benchmark(workload: str, machine: str, policy: Any, count: int, **settings: Any) -> Benchmark:
    return lambda: len(schedlab.run_sweep(workload, machine, policy, range(count), show_progress=False, **settings))


def make_run_benchmark(policy: Any) -> Benchmark:
    return lambda: len([schedlab.run_experiment(WORKLOAD, MACHINE, policy, seed=seed) for seed in range(200)])


def print_rates(unit: str, peer: str, benchmarks: dict[str, Benchmark]) -> None:
    rates = collections.defaultdict(list)
    for _, (name, run) in itertools.product(range(ROUND_COUNT), benchmarks.items()):
        start = time.perf_counter()
        rates[name].append(run() / (time.perf_counter() - start))
    medians = {name: statistics.median(values) for name, values in rates.items()}
    print_table(
        ["Case", f"{unit} per second", f"÷ {peer}"],
        [
            [name, f"{rate:,.0f}", f"{rate / medians[peer]:.1f}" if peer in medians else ""]
            for name, rate in medians.items()
        ],
    )


def main() -> None:
    steps = {"JSSEnv": make_jssenv_benchmark()} if importlib.util.find_spec("JSSEnv") else {}
    steps |= {
        "One environment": make_step_benchmark(WORKLOAD, MACHINE, 200),
        "16 environments": make_vector_benchmark(WORKLOAD, MACHINE, 16),
        "64 environments": make_vector_benchmark(WORKLOAD, MACHINE, 64),
        "256 environments": make_vector_benchmark(WORKLOAD, MACHINE, 256),
        "64 environments, one thread": make_vector_benchmark(WORKLOAD, MACHINE, 64, thread_count=1),
        "One environment, graph observations": make_step_benchmark(WORKLOAD, MACHINE, 30, observation="graph"),
        "One environment, shared links": make_step_benchmark(*LINKED_CASE, 100),
        "64 environments, shared links": make_vector_benchmark(*LINKED_CASE, 64),
        "One environment, platform file": make_step_benchmark(WORKLOAD, PLATFORM, 5),
    }
    print_rates("Steps", "JSSEnv", steps)
    runs = {"SAGA": make_saga_benchmark()} if importlib.util.find_spec("saga") else {}
    runs |= {
        "Sweep of heft": make_sweep_benchmark(WORKLOAD, MACHINE, "heft", 1000),
        "Sweep of heft, shared links": make_sweep_benchmark(*LINKED_CASE, "heft", 500, durations="sampled"),
        "Sweep of a Python FIFO": make_sweep_benchmark(WORKLOAD, MACHINE, Fifo, 200),
        "run_experiment of heft": make_run_benchmark("heft"),
        "run_experiment of a Python FIFO": make_run_benchmark(Fifo),
    }
    print_rates("Runs", "SAGA", runs)


if __name__ == "__main__":
    main()
