"""Random tiny instances with every feature of the solver's model, and their optima by exhaustive search."""

import itertools
import math
import random
from fractions import Fraction

TIME_GENERATORS = [
    lambda generator: generator.randint(0, 6),
    lambda generator: generator.randint(0, 60) / 10,
    lambda generator: generator.uniform(0, 5),
    lambda generator: generator.randint(1, 3) + generator.random() * 1e-7,  # Near ties.
    lambda generator: 10 ** generator.uniform(-7, 5),
]


def make_instance(seed, task_count):
    """Returns a workload in the graph format, the cores of each processor, and the latency."""
    generator = random.Random(seed)
    draw_time = TIME_GENERATORS[seed % len(TIME_GENERATORS)]
    processor_count, core_count = generator.choice([(2, 1), (3, 1), (1, 3), (2, 2)])
    is_homogeneous = generator.random() < 0.4
    has_jobs = generator.random() < 0.25
    graph = {"format": "schedlab-graph", "version": 1, "kernels": [], "data": [], "tasks": []}
    graph["processors"] = [f"P{index}" for index in range(processor_count)]
    if generator.random() < 0.3:  # These rates satisfy the triangle inequality.
        graph["processor_rates"] = [
            [generator.choice([1, 1.5, 2]) for _ in graph["processors"]] for _ in graph["processors"]
        ]
    tasks, data = [], []
    for index in range(task_count):
        if has_jobs and index in (0, task_count // 2):
            graph["tasks"].append({"job": {"name": f"job{index}", "release_time": index and draw_time(generator)}})
            tasks, data = [], []
        costs = [0 if generator.random() < 0.15 else draw_time(generator) for _ in range(processor_count)]
        if is_homogeneous:
            costs = costs[:1] * processor_count
        elif processor_count > 1 and generator.random() < 0.2:
            costs[generator.randrange(processor_count)] = None
        graph["kernels"].append({"name": f"kernel{index}", "costs": costs})
        task = {"name": f"task{index}", "kernel": f"kernel{index}", "reads": [], "writes": [], "updates": []}
        task["after"] = [other for other in tasks if generator.random() < 0.15]
        for name in data:
            task.get(generator.choice(["reads", "reads", "reads", "writes", "updates", "", "", "", ""]), []).append(
                name
            )
        datum = {"name": f"datum{index}", "bytes": 1, "delay": draw_time(generator), "home": "none"}
        is_initial = generator.random() < 0.2
        if is_initial:
            datum["home"] = generator.randrange(processor_count)
        task["reads" if is_initial else "writes"].append(datum["name"])
        if generator.random() < 0.25:
            task["release_time"] = draw_time(generator)
        if core_count > 1:
            moldable = {"cores": {"min": 1, "max": 4}, "serial_fraction": 0.25}
            task |= generator.choice([{}, {"cores": 2}, {"cores": core_count}, moldable])
        graph["data"].append(datum)
        graph["tasks"].append(task)
        tasks.append(task["name"])
        data.append(datum["name"])
    return graph, core_count, generator.choice([0, 0, 0.5]) if processor_count > 1 else 0


def compute_optimum(graph, core_count, latency):
    """Tries every order of the tasks on every set of cores, in exact arithmetic."""
    data = {datum["name"]: datum for datum in graph["data"]}
    costs = {kernel["name"]: kernel["costs"] for kernel in graph["kernels"]}
    tasks, arrival = [], 0
    for entry in graph["tasks"]:
        if "job" in entry:
            arrival = entry["job"]["release_time"]
            continue
        outputs = {*entry["writes"], *entry["updates"]}
        task = entry | {"arrival": Fraction(arrival), "outputs": outputs, "operands": outputs | {*entry["reads"]}}
        task["predecessors"] = {*entry["after"]} | {
            other["name"] for other in tasks if other["outputs"] & task["operands"] or other["operands"] & outputs
        }
        task["writers"] = {
            name: next((other["name"] for other in reversed(tasks) if name in other["outputs"]), None)
            for name in entry["reads"] + entry["updates"]
        }
        tasks.append(task)

    def compute_ready_time(task, processor, finished):
        times = [task["arrival"], Fraction(task.get("release_time", 0))]
        times += [finished[name][1] for name in task["predecessors"]]
        for name, writer in task["writers"].items():
            source, time = finished[writer] if writer else (data[name]["home"], task["arrival"])
            rate = graph["processor_rates"][source][processor] if "processor_rates" in graph else 1
            delay = Fraction(latency) + Fraction(data[name]["delay"]) / Fraction(rate)
            times.append(time if source == processor else time + delay)
        return max(times)

    def list_durations(task, cost):
        if isinstance(task.get("cores"), dict):
            return {count: cost * (Fraction(1, 4) + Fraction(3, 4 * count)) for count in range(1, core_count + 1)}
        return {task.get("cores", 1): cost}

    def search(finished, free_times, best):
        if len(finished) == len(tasks):
            return max(free_times.values())
        for task, processor in itertools.product(tasks, range(len(graph["processors"]))):
            cost = costs[task["kernel"]][processor]
            if task["name"] in finished or not task["predecessors"] <= finished.keys() or cost is None:
                continue
            ready_time = compute_ready_time(task, processor, finished)
            for count, duration in list_durations(task, Fraction(cost)).items():
                for cores in itertools.combinations(((processor, core) for core in range(core_count)), count):
                    end = max(ready_time, *(free_times.get(core, 0) for core in cores)) + duration
                    if max(end, *free_times.values(), 0) < best:
                        next_times = free_times | dict.fromkeys(cores, end)
                        best = search(finished | {task["name"]: (processor, end)}, next_times, best)
        return best

    return float(search({}, {}, math.inf))
