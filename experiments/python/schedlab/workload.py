"""Workloads from and to Python objects."""

from __future__ import annotations

import functools
import json
import math
import os
import tempfile
import weakref
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy
from numpy.typing import ArrayLike

from schedlab._command import run_command
from schedlab._files import PathLike, make_file_stem, write_atomically
from schedlab._native import _core
from schedlab._native._core import Graph, InputError

if TYPE_CHECKING:
    import networkx


class Workload:
    """A task graph: a spec of the command line, or the result of from_networkx() or from_cost_matrix().

    A generator without the key `seed` uses `seed` for `graph`, save() and to_networkx(), and a run's seed in that run.
    """

    def __init__(self, spec: PathLike, seed: int = 1) -> None:
        self.spec = os.fspath(spec)
        self.name = self.spec
        self._seed = seed
        self._document: str | None = None

    @classmethod
    def from_networkx(
        cls,
        graph: networkx.DiGraph[Any],
        cost: str = "weight",
        edge_time: str | None = "weight",
        *,
        edge_bytes: str | None = None,
        name: str | None = None,
    ) -> Workload:
        """Converts a directed acyclic graph. The arguments name attributes of its nodes and edges.

        A node's `cost` is a time in seconds, or a sequence with one for each processor of `textbook`. Its attributes
        kernel, priority, cores, serial_fraction, memory and release_time have the meaning of the graph format. An edge
        has a transfer time on `textbook`, and a size for machines with links.
        """
        from schedlab._networkx import convert_graph

        return cls._from_document(convert_graph(graph, cost, edge_time, edge_bytes), name or graph.name or "graph")

    @classmethod
    def from_cost_matrix(
        cls,
        costs: ArrayLike,
        edges: Iterable[tuple[int, int, float]] = (),
        *,
        processors: Sequence[str] | None = None,
        name: str = "matrix",
    ) -> Workload:
        """Converts a matrix with a row for each task and a column for each processor of `textbook`.

        Infinity forbids a processor. Each edge is (source row, target row, transfer time).
        """
        matrix = numpy.asarray(costs, dtype=float)
        if matrix.ndim != 2:
            raise InputError(f"costs must have 2 dimensions, but its shape is {matrix.shape}")
        rows = [[None if cost == math.inf else cost for cost in row] for row in matrix.tolist()]
        document = {
            "processors": [f"P{index + 1}" for index in range(matrix.shape[1])]
            if processors is None
            else [*processors],
            "tasks": [{"id": str(index), "cost": row} for index, row in enumerate(rows)],
            "edges": [
                {"from": f"{source:.15g}", "to": f"{target:.15g}", "comm": time} for source, target, time in edges
            ],
        }
        return cls._from_document(document, name)

    @classmethod
    def _from_document(cls, document: dict[str, Any], name: str) -> Workload:
        try:
            text = json.dumps(document, allow_nan=False, default=lambda value: numpy.asarray(value).tolist())
        except ValueError:
            raise InputError(f"{name}: a cost, time or size is NaN, infinite or not a number") from None
        workload = _restore_workload(text, name)
        try:
            workload.graph  # noqa: B018
        except InputError as error:
            raise InputError(str(error).replace(workload.spec, name)) from None
        return workload

    @functools.cached_property
    def graph(self) -> Graph:
        """The tasks and data, with the ids that a policy sees."""
        return _core.load_graph(self.spec, self._seed)

    def to_networkx(self) -> networkx.DiGraph[str]:
        """Returns a graph whose nodes are the tasks' names, with the attributes that from_networkx() reads."""
        from schedlab._networkx import make_digraph

        return make_digraph(self.graph, self.name)

    def save(self, file: PathLike) -> None:
        """Writes the workload in schedlab's graph format."""
        run_command(["save-workload", f"--output={os.fspath(file)}", *self._format_seed(), "--", self.spec])

    def _format_seed(self) -> list[str]:
        return [] if self._seed == 1 else [f"--seed={self._seed}"]

    def _export(self, directory: Path | None) -> str:
        """Returns a spec for a run. The file of an object is named after it, so that a sweep can resume."""
        if self._document is None or directory is None:
            return self.spec
        file = directory / Path(self.spec).name
        if not file.exists() or file.read_text(encoding="utf-8") != self._document:
            write_atomically(file, self._document)
        return f"{file}:label={self.name.replace(',', ';').replace(':', ' ').replace('/', ' ')}"

    def __reduce__(self) -> tuple[Any, ...]:
        if self._document is None:
            return Workload, (self.spec, self._seed)
        return _restore_workload, (self._document, self.name)

    def __repr__(self) -> str:
        return f"Workload({self.name!r})"


def _restore_workload(document: str, name: str) -> Workload:
    """Returns a workload whose temporary file lasts as long as it does."""
    directory = tempfile.mkdtemp(prefix="schedlab-")
    workload = Workload(Path(directory, f"{make_file_stem(name)}.json"))
    workload.name = name
    workload._document = document
    weakref.finalize(workload, _remove_file, Path(workload.spec), os.getpid())
    Path(workload.spec).write_text(document, encoding="utf-8")
    return workload


def _remove_file(file: Path, owner_id: int) -> None:
    if os.getpid() == owner_id:
        file.unlink(missing_ok=True)
        file.parent.rmdir()
