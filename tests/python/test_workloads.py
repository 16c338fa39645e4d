import json
import math
import pickle

import networkx
import numpy
import pytest

import schedlab


def make_fork(edge_time):
    graph = networkx.DiGraph()
    graph.add_nodes_from([("left", {"weight": 4}), ("right", {"weight": numpy.float32(5)}), ("root", {"weight": 1})])
    graph.add_weighted_edges_from([("root", "left", edge_time), ("root", "right", edge_time)])
    return graph


@pytest.mark.parametrize(("edge_time", "expected"), [(0, 6), (3, 8), (100, 10)])
def test_edge_times_decide_whether_a_fork_runs_in_parallel(edge_time, expected):
    workload = schedlab.Workload.from_networkx(make_fork(edge_time), cost="weight", edge_time="weight")
    assert schedlab.run_experiment(workload, "textbook", "heft").makespan == expected


@pytest.mark.parametrize("spec", ["layered:tasks=40,ccr=1", "layered:tasks=40,ccr=1,heterogeneity=1"])
@pytest.mark.parametrize("seed", [1, 2])
def test_a_round_trip_preserves_the_makespan(spec, seed):
    original = schedlab.Workload(spec, seed)
    copy = schedlab.Workload.from_networkx(original.to_networkx())
    original.save("saved.json")
    expected = schedlab.run_experiment(spec, "textbook", "heft", seed=seed).makespan
    for workload in (copy, pickle.loads(pickle.dumps(copy)), "saved.json"):
        assert schedlab.run_experiment(workload, "textbook", "heft").makespan == pytest.approx(expected, rel=1e-12)


def test_a_numpy_matrix_gives_the_makespan_of_the_heft_paper(source_directory):
    paper = json.loads((source_directory / "tests/policies/textbook/topcuoglu2002.json").read_text())
    edges = numpy.array([(int(edge["from"][1:]) - 1, int(edge["to"][1:]) - 1, edge["comm"]) for edge in paper["edges"]])
    workload = schedlab.Workload.from_cost_matrix(numpy.array([task["cost"] for task in paper["tasks"]]), edges)
    assert schedlab.run_experiment(workload, "textbook", "heft").makespan == 80


def test_infinity_forbids_a_processor():
    workload = schedlab.Workload.from_cost_matrix([[math.inf, 2], [math.inf, 3]])
    assert schedlab.run_experiment(workload, "textbook", "eager").makespan == 5


def test_two_workloads_of_a_sweep_need_two_names():
    workloads = [schedlab.Workload.from_networkx(make_fork(time)) for time in (0, 3)]
    with pytest.raises(schedlab.InputError, match="two different workloads"):
        schedlab.run_sweep(workloads, "textbook", "heft")
    workloads = [schedlab.Workload.from_networkx(make_fork(time), name=f"fork {time}") for time in (0, 3)]
    results = schedlab.run_sweep(workloads, "textbook", "heft")
    assert results.set_index("workload")["makespan"].to_dict() == {"fork 0": 6, "fork 3": 8}


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda graph: graph.add_edge("left", "root", weight=1), "cycle: left -> root"),
        (lambda graph: graph.add_node("extra"), "'extra' has no attribute 'weight'"),
        (lambda graph: graph.add_edge("left", "right"), "'left' -> 'right' has no attribute"),
        (lambda graph: graph.add_node("left", weight=math.nan), "NaN"),
        (lambda graph: graph.add_node("left", weight=-1), "^graph: "),
    ],
)
def test_an_invalid_graph_is_refused(edit, message):
    graph = make_fork(1)
    edit(graph)
    with pytest.raises(schedlab.InputError, match=message):
        schedlab.Workload.from_networkx(graph)
