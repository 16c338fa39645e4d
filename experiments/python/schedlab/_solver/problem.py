"""The textbook scheduling problem, in seconds or in integer ticks. C++ builds it from a workload and a machine."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

Time = TypeVar("Time", int, float)


class Placement(NamedTuple):
    task: int
    processor: int
    cores: list[int]


class Mode(NamedTuple, Generic[Time]):
    """The times of a task on a processor with a number of cores."""

    duration: Time
    earliest_start: Time


@dataclasses.dataclass(frozen=True)
class Edge(Generic[Time]):
    source: int
    target: int
    delay: Time | list[list[Time]]
    """The time between two distinct processors, or a matrix by source and target processor."""

    def get_delay(self, source_processor: int, target_processor: int) -> Time:
        if isinstance(self.delay, list):
            return self.delay[source_processor][target_processor]
        return 0 if source_processor == target_processor else self.delay


@dataclasses.dataclass
class Problem(Generic[Time]):
    """Tasks are numbered in a topological order. Each processor has `core_count` cores."""

    processor_count: int
    core_count: int
    modes: list[dict[tuple[int, int], Mode[Time]]]
    """By task, and then by processor and core count."""
    edges: list[Edge[Time]]

    def __post_init__(self) -> None:
        self.tasks = range(len(self.modes))
        self.in_edges: list[list[Edge[Time]]] = [[] for _ in self.tasks]
        self.out_edges: list[list[Edge[Time]]] = [[] for _ in self.tasks]
        for edge in self.edges:
            self.in_edges[edge.target].append(edge)
            self.out_edges[edge.source].append(edge)

    def list_times(self) -> Iterator[Time]:
        for modes in self.modes:
            for mode in modes.values():
                yield from mode
        for edge in self.edges:
            yield from (time for row in edge.delay for time in row) if isinstance(edge.delay, list) else [edge.delay]

    def convert_times(self, convert: Callable[[Time], int], horizon: Time) -> Problem[int]:
        """Omits the modes that end after `horizon`."""
        modes = [
            {key: Mode(convert(mode[0]), convert(mode[1])) for key, mode in modes.items() if sum(mode) <= horizon}
            for modes in self.modes
        ]
        edges = [
            Edge(edge.source, edge.target, [list(map(convert, row)) for row in edge.delay])
            if isinstance(edge.delay, list)
            else Edge(edge.source, edge.target, convert(edge.delay))
            for edge in self.edges
        ]
        return Problem(self.processor_count, self.core_count, modes, edges)

    def compute_intervals(self, placements: Sequence[Placement]) -> list[tuple[Time, Time]]:
        """Returns the start and end of each task, if each core runs its tasks in order and as early as possible."""
        intervals: list[tuple[Time, Time]] = [(0, 0)] * len(self.tasks)
        processors = {task: processor for task, processor, _ in placements}
        free_times: dict[tuple[int, int], Time] = {}
        for task, processor, cores in placements:
            duration, start = self.modes[task][processor, len(cores)]
            for edge in self.in_edges[task]:
                start = max(start, intervals[edge.source][1] + edge.get_delay(processors[edge.source], processor))
            start = max(start, *(free_times.get((processor, core), 0) for core in cores))
            intervals[task] = (start, start + duration)
            free_times |= {(processor, core): start + duration for core in cores}
        return intervals

    def compute_makespan(self, placements: Sequence[Placement]) -> Time:
        return max((end for _, end in self.compute_intervals(placements)), default=0)

    def group_equal_processors(self) -> list[list[int]]:
        """Returns groups within which any permutation of the processors leaves the problem unchanged."""
        if any(isinstance(edge.delay, list) for edge in self.edges):
            return [[processor] for processor in range(self.processor_count)]
        columns: list[list[object]] = [[] for _ in range(self.processor_count)]
        for task, modes in enumerate(self.modes):
            for (processor, core_count), mode in modes.items():
                columns[processor].append((task, core_count, mode))
        groups: dict[object, list[int]] = {}
        for processor, column in enumerate(columns):
            groups.setdefault(tuple(column), []).append(processor)
        return list(groups.values())


def parse_problem(request: dict[str, Any]) -> Problem[float]:
    """Reads the output of describe_textbook_problem(), in which null is an infinite time."""

    def parse_time(value: Any) -> Any:
        return list(map(parse_time, value)) if isinstance(value, list) else math.inf if value is None else value

    modes = [
        {(processor, core_count): Mode(*parse_time(times)) for processor, core_count, *times in task_modes}
        for task_modes in request["modes"]
    ]
    edges = [Edge(source, target, parse_time(delay)) for source, target, delay in request["edges"]]
    return Problem(request["processor_count"], request["core_count"], modes, edges)
