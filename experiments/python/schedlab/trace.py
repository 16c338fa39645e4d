"""Traces as DataFrames."""

from __future__ import annotations

import functools
import html
import os
from typing import TYPE_CHECKING, Any

from schedlab._files import PathLike
from schedlab._native import _core

if TYPE_CHECKING:
    import pandas


class Trace:
    """Everything that happened in one run. Times are in seconds, and ids are the indices of the other tables."""

    def __init__(self, native: _core.Trace) -> None:
        self._native = native
        self.makespan: float = native.makespan
        self.run: dict[str, str] = native.run
        """The run's workload, machine, policy, backend and status."""

    @functools.cached_property
    def tasks(self) -> pandas.DataFrame:
        """The first completed execution of each task, with the reason that the policy gave for it."""
        tasks = _make_table(self._native.tabulate_tasks(), "task")
        tasks.insert(3, "worker_name", tasks["worker"].map(self.workers["name"]))
        return tasks.assign(duration=tasks["end"] - tasks["start"])

    @functools.cached_property
    def executions(self) -> pandas.DataFrame:
        """A row for each core of each execution, with those that failed or recomputed a value."""
        return _make_table(self._native.tabulate_executions())

    @functools.cached_property
    def transfers(self) -> pandas.DataFrame:
        """The transfers between memories."""
        return _make_table(self._native.tabulate_transfers())

    @functools.cached_property
    def evictions(self) -> pandas.DataFrame:
        """The replicas that were removed from a memory."""
        return _make_table(self._native.tabulate_evictions())

    @functools.cached_property
    def jobs(self) -> pandas.DataFrame:
        """The jobs, with their flow times."""
        jobs = _make_table(self._native.tabulate_jobs(), "job")
        return jobs.assign(flow_time=jobs["end"] - jobs["release_time"])

    @functools.cached_property
    def outages(self) -> pandas.DataFrame:
        """The intervals in which a worker was down."""
        return _make_table(self._native.tabulate_outages())

    @functools.cached_property
    def power(self) -> pandas.DataFrame:
        """The simulated power of all hosts and workers, as a step function."""
        return _make_table(self._native.tabulate_power())

    @functools.cached_property
    def workers(self) -> pandas.DataFrame:
        """The workers."""
        return _make_table(self._native.tabulate_workers(), "worker")

    @functools.cached_property
    def memories(self) -> pandas.DataFrame:
        """The memories."""
        return _make_table(self._native.tabulate_memories(), "memory")

    @functools.cached_property
    def data(self) -> pandas.DataFrame:
        """The data, and then the workers' private instances."""
        return _make_table(self._native.tabulate_data(), "datum")

    def save(self, file: PathLike) -> None:
        """Writes the trace, compressed if `file` ends in .zst."""
        self._native.save(os.fspath(file))

    def __repr__(self) -> str:
        return "<Trace of {policy} for {workload} on {machine}: ".format(**self.run) + f"{self.makespan:.6g} s>"

    def _repr_html_(self) -> str:
        table = self.tasks[["name", "kernel", "worker_name", "ready", "start", "end"]].to_html(max_rows=10)
        return f"<p>{html.escape(repr(self)[1:-1])}</p>{table}"


def load_trace(file: PathLike) -> Trace:
    """Reads a trace file, which may be compressed."""
    return Trace(_core.read_trace(os.fspath(file)))


def check_trace(trace: Trace | PathLike) -> pandas.DataFrame:
    """Returns the rules that `trace` violates, up to ten times each. The table is empty for a legal execution."""
    import pandas

    return pandas.DataFrame(to_trace(trace)._native.list_violations(), columns=["rule", "message"])


def to_trace(trace: Trace | PathLike) -> Trace:
    return trace if isinstance(trace, Trace) else load_trace(trace)


def _make_table(columns: dict[str, Any], index_name: str | None = None) -> pandas.DataFrame:
    """An absent worker or job becomes a missing value."""
    import pandas

    table = pandas.DataFrame(columns, copy=False).rename_axis(index_name)
    for name in {"worker", "job"} & columns.keys():
        if (table[name] < 0).any():
            table[name] = table[name].astype("Int64").mask(table[name] < 0)
    return table
