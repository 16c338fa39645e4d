"""Converts between networkx graphs and schedlab's graph format."""

import collections
import math
from typing import Any

import networkx
import numpy

from schedlab._native._core import CostSource, Graph, InputError, Mode, TaskDemand

_TASK_KEYS = ("kernel", "priority", "cores", "serial_fraction", "memory", "release_time")


def convert_graph(
    graph: "networkx.DiGraph[Any]", cost: str, edge_time: str | None, edge_bytes: str | None
) -> dict[str, Any]:
    """Returns a document with a datum for each edge. Tasks keep the order of the nodes wherever the edges allow."""
    if not graph.is_directed() or graph.is_multigraph():
        raise InputError(f"graph must be a networkx.DiGraph, but is a {type(graph).__name__}")
    indices = {node: index for index, node in enumerate(graph)}
    try:
        nodes = list(networkx.lexicographical_topological_sort(graph, key=indices.__getitem__))
    except networkx.NetworkXUnfeasible:
        cycle = " -> ".join(str(edge[0]) for edge in networkx.find_cycle(graph))
        raise InputError(f"graph has a cycle: {cycle}") from None
    data = _convert_edges(graph, edge_time, edge_bytes)
    document: dict[str, Any] = {"format": "schedlab-graph", "version": 1, "data": list(data.values()), "tasks": []}
    for node in nodes:
        attributes = graph.nodes[node]
        if cost not in attributes:
            raise InputError(f"node {node!r} has no attribute '{cost}'; it has {list(attributes)}")
        task = {"name": str(node)} | {key: attributes[key] for key in _TASK_KEYS if key in attributes}
        if numpy.ndim(attributes[cost]) == 0:
            task["cost"] = attributes[cost]
        else:
            costs = [None if value == math.inf else value for value in attributes[cost]]
            task["kernel"] = str(node)
            document.setdefault("kernels", []).append({"name": str(node), "costs": costs})
            document.setdefault("processors", [f"P{index + 1}" for index in range(len(costs))])
        task["reads"] = [data[edge]["name"] for edge in graph.in_edges(node) if edge in data]
        task["writes"] = [data[edge]["name"] for edge in graph.out_edges(node) if edge in data]
        task["after"] = [str(source) for source in graph.predecessors(node) if (source, node) not in data]
        document["tasks"].append(task)
    return document


def _convert_edges(
    graph: "networkx.DiGraph[Any]", edge_time: str | None, edge_bytes: str | None
) -> dict[tuple[Any, Any], dict[str, Any]]:
    """Returns the datum of each edge. An attribute must be on all edges, unless it is the default and on none."""
    edges = list(graph.edges(data=True))
    if edge_time == "weight" and not any("weight" in attributes for *_, attributes in edges):
        edge_time = None
    keys = {key: name for key, name in (("delay", edge_time), ("bytes", edge_bytes)) if name is not None}
    data = {}
    for source, target, attributes in edges if keys else []:
        for name in keys.values():
            if name not in attributes:
                raise InputError(f"edge {source!r} -> {target!r} has no attribute '{name}'; it has {list(attributes)}")
        datum = {"name": f"{source}->{target}", "bytes": 0, "home": "none"}
        data[source, target] = datum | {key: attributes[name] for key, name in keys.items()}
    return data


def make_digraph(graph: Graph, name: str) -> "networkx.DiGraph[str]":
    """Returns a node for each task, and an edge for each dependency and from the writer of each value that is read."""
    names = [graph.get_name(task) for task in graph.tasks]
    counts = collections.Counter(names)
    names = [name if counts[name] == 1 else f"{name}#{task}" for task, name in enumerate(names)]
    digraph: networkx.DiGraph[str] = networkx.DiGraph(name=name)
    writers: dict[int, int] = {}
    for task in graph.tasks:
        digraph.add_node(names[task], **_describe_task(graph, task))
        inputs: dict[int, set[int]] = {predecessor: set() for predecessor in graph.get_predecessors(task)}
        accesses = graph.get_accesses(task)
        for datum, mode in accesses:
            if mode not in (Mode.WRITE, Mode.REDUCE, Mode.SCRATCH) and datum in writers:
                inputs.setdefault(writers[datum], set()).add(datum)
        writers |= {datum: task for datum, mode in accesses if mode not in (Mode.READ, Mode.REDUCE, Mode.SCRATCH)}
        for source, data in inputs.items():
            infos = [graph.get_datum_info(datum) for datum in data]
            time = max((info.delay or 0.0 for info in infos), default=0.0)
            digraph.add_edge(names[source], names[task], weight=time, bytes=sum(info.bytes for info in infos))
    return digraph


def _describe_task(graph: Graph, task: int) -> dict[str, Any]:
    """A cost in flop becomes `flops`. A kernel whose cost is a machine's model has no `weight`."""
    kernel, scale = graph.get_kernel_info(graph.get_kernel(task)), graph.get_scale(task)
    costs: dict[CostSource, dict[str, Any]] = {
        CostSource.SECONDS: {"weight": scale},
        CostSource.MATRIX: {"weight": [scale * cost for cost in kernel.costs]},
        CostSource.FLOPS: {"flops": scale},
        CostSource.MODEL: {"flops": scale * kernel.flops},
    }
    optional = {"priority": graph.get_priority(task), "release_time": graph.get_release_time(task)}
    optional |= _describe_demand(graph.get_demand(task))
    return {"kernel": kernel.name} | costs[kernel.source] | {key: value for key, value in optional.items() if value}


def _describe_demand(demand: TaskDemand) -> dict[str, Any]:
    if demand.is_moldable:
        cores = {"min": demand.min_cores, "max": demand.max_cores}
        return {"cores": cores, "serial_fraction": demand.serial_fraction, "memory": demand.memory}
    return {"cores": demand.min_cores if demand.min_cores > 1 else None, "memory": demand.memory}
