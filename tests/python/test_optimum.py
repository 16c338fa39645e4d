import csv
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from exhaustive_search import compute_optimum, make_instance

import schedlab

HARD_WORKLOAD = "layered:tasks=120,ccr=2"


def write_graph(tasks, **members):
    Path("graph.json").write_text(json.dumps({"format": "schedlab-graph", "version": 1, "tasks": tasks} | members))
    return "graph.json"


def check_solution(solution, workload, machine):
    assert schedlab.check_trace(solution.get_trace()).empty
    result = schedlab.run_experiment(workload, machine, solution)
    assert result.makespan == solution.makespan
    assert schedlab.check_trace(result.get_trace()).empty


@pytest.mark.parametrize(("name", "optimum"), [("topcuoglu2002", 73), ("arabnejad2014", 113)])
def test_textbook_examples_have_their_known_optima(source_directory, name, optimum):
    workload = source_directory / f"tests/policies/textbook/{name}.json"
    solution = schedlab.solve_optimal(workload, "textbook")
    assert (solution.makespan, solution.lower_bound, solution.is_optimal) == (optimum, optimum, True)
    check_solution(solution, workload, "textbook")


def test_small_corpus_graphs_have_their_published_optima():
    if "SCHEDLAB_CORPUS" not in os.environ:
        pytest.skip("SCHEDLAB_CORPUS is not set")
    directory = Path(os.environ["SCHEDLAB_CORPUS"], "optimal")
    rows = csv.DictReader((directory / "optimal.tsv").read_text().splitlines(), delimiter="\t")
    rows = [row for row in rows if row["tasks"] == "10"]
    assert rows
    for row in rows:
        solution = schedlab.solve_optimal(directory / f"{row['name']}.dot", f"textbook:workers={row['processors']}")
        assert (solution.makespan, solution.is_optimal) == (int(row["optimum"]), True), row["name"]


def test_solver_agrees_with_exhaustive_search():
    for seed in range(int(os.environ.get("SCHEDLAB_PROPERTY_RUNS", "30"))):
        graph, core_count, latency = make_instance(seed, task_count=4 + seed % 2)
        workload = write_graph(**graph)
        machine = f"textbook:cpus={core_count}" + (f",latency={latency}" if latency else "")
        solution = schedlab.solve_optimal(workload, machine)
        optimum = compute_optimum(graph, core_count, latency)
        assert solution.is_optimal, seed
        assert solution.makespan == pytest.approx(optimum, rel=1e-9, abs=0), seed
        assert solution.lower_bound <= optimum * (1 + 1e-14), seed
        check_solution(solution, workload, machine)


def test_solver_agrees_with_arithmetic_on_wide_forks_and_joins():
    # The hub and k neighbours share a processor: max(1 + 2k, 1 + 5 + 2(10 - k)) is 14 at k = 6.
    for edges in ([(0, task, 5) for task in range(1, 11)], [(task, 0, 5) for task in range(1, 11)]):
        solution = schedlab.solve_optimal(schedlab.Workload.from_cost_matrix([[1, 1]] + [[2, 2]] * 10, edges))
        assert (solution.makespan, solution.is_optimal) == (14, True)


def test_task_of_duration_zero_needs_a_free_core():
    # `signal` is ready at 1, while `long` would hold both cores from 0 to 10.
    workload = write_graph(
        [
            {"name": "long", "kernel": "first", "cost": 10, "cores": 2},
            {"name": "signal", "kernel": "first", "cost": 0, "release_time": 1},
            {"name": "remote", "kernel": "second", "cost": 9, "after": ["signal"]},
        ],
        processors=["A", "B"],
        kernels=[{"name": "first", "costs": [1, None]}, {"name": "second", "costs": [None, 1]}],
    )
    solution = schedlab.solve_optimal(workload, "textbook:cpus=2")
    assert (solution.makespan, solution.is_optimal) == (11, True)


@pytest.mark.parametrize(
    ("tasks", "machine", "settings", "cause"),
    [
        ([{}], "h100", {}, "needs the machine textbook"),
        ([{}], "textbook:mtbf=100,task_overhead=1", {}, "failures .mtbf., task_overhead"),
        ([{}, {}], "textbook:dispatch_interval=1", {}, "dispatch_interval"),
        ([{"memory": 10}], "textbook:ram=10", {}, "memory capacity"),
        ([{"commutes": ["x"]}], "textbook", {}, "commuting"),
        ([{"worker": 1}], "textbook:cpus=2", {}, "pinned"),
        ([{"updates": ["x"]}], "textbook", {"write_back": True}, "write_back"),
        ([{}], "textbook", {"durations": "sampled", "duration_cv": 0.1}, "sampled durations"),
        ([{}] * 1001, "textbook", {}, "at most 1000 tasks"),
        ([{}], "textbook", {"timeout": -1}, "timeout"),
    ],
)
def test_problem_outside_the_model_is_refused(tasks, machine, settings, cause):
    tasks = [{"name": f"task{index}", "cost": 1} | task for index, task in enumerate(tasks)]
    with pytest.raises(schedlab.InputError, match=cause):
        schedlab.solve_optimal(write_graph(tasks, data=[{"name": "x", "bytes": 8}]), machine, **settings)


def test_value_that_readers_could_relay_is_refused():
    workload = write_graph(
        [{"name": name, "kernel": "any", "reads": ["x"]} for name in "ab"],
        processors=["A", "B", "C"],
        processor_rates=[[1, 1, 0.1], [1, 1, 1], [1, 1, 1]],
        kernels=[{"name": "any", "costs": [None, 1, 1]}],
        data=[{"name": "x", "bytes": 1, "delay": 1}],
    )
    with pytest.raises(schedlab.InputError, match="relayed transfers: datum x"):
        schedlab.solve_optimal(workload)


@pytest.mark.parametrize("timeout", [0, 0.3])
def test_timeout_gives_a_schedule_and_a_bound(timeout):
    solution = schedlab.solve_optimal(HARD_WORKLOAD, "textbook", timeout)
    assert not solution.is_optimal
    heft_makespan = schedlab.run_experiment(HARD_WORKLOAD, "textbook", "heft").makespan
    assert 0 < solution.lower_bound < solution.makespan <= heft_makespan
    check_solution(solution, HARD_WORKLOAD, "textbook")


def test_interrupt_stops_the_solver():
    threads = set(threading.enumerate())

    def interrupt_search():
        while threading.active_count() < len(threads) + 2:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    interrupter = threading.Thread(target=interrupt_search, daemon=True)
    interrupter.start()
    with pytest.raises(KeyboardInterrupt):
        schedlab.solve_optimal(HARD_WORKLOAD, "textbook", timeout=60)
    for thread in set(threading.enumerate()) - threads:
        thread.join(timeout=20)
        assert not thread.is_alive()


def test_missing_ortools_is_named():
    program = "import sys; sys.modules['ortools'] = None; import schedlab; schedlab.solve_optimal('layered:tasks=5')"
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "InputError: policy optimal needs OR-Tools" in process.stderr


def test_sweep_stores_optima_for_compare(source_directory):
    workload = source_directory / "tests/policies/textbook/topcuoglu2002.json"
    policies = ["heft", "optimal", schedlab.solve_optimal(workload)]
    schedlab.run_sweep(workload, "textbook", policies, output_directory="out")
    ratios = schedlab.compare_policies("out", "heft")["ratio_to_optimum"]
    assert dict(ratios) == pytest.approx({"heft": 80 / 73, "optimal": 1, "solution": 1})


def test_search_instance_finds_the_worst_case_of_a_python_policy():
    class FirstWorker(schedlab.StaticPolicy):
        def make_plan(self):
            return [list(self.context.graph.tasks), []]

    worst = schedlab.search_instance(FirstWorker, "heft", rounds=8, jobs=1, workers=2, processors="identical")
    assert 1.5 < worst.makespan_ratio <= 2
    assert schedlab.run_experiment(worst.workload, "textbook", FirstWorker).makespan == worst.makespan
    assert schedlab.run_experiment(worst.workload, "textbook", "heft").makespan == worst.baseline_makespan
