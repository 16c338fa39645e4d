"""A fixed schedule as a policy."""

import csv
import hashlib
import io
from pathlib import Path

from schedlab._files import PathLike, write_atomically
from schedlab._native import _core
from schedlab.trace import Trace


class Schedule:
    """The workers and the order of the tasks in a trace."""

    def __init__(self, trace: Trace) -> None:
        task_names = _core.make_names_unique(trace._native.tabulate_tasks()["name"])
        worker_names = _core.make_names_unique(trace._native.tabulate_workers()["name"])
        columns = trace._native.tabulate_executions()
        rows = zip(*(columns[name].tolist() for name in ("start", "end", "task", "worker")), strict=True)
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["task", "worker", "order", "start", "end"])
        # Tasks of duration 0 can have equal times. Their ids are a topological order.
        orders: dict[int, int] = {}
        for start, end, task, worker in sorted(rows):
            order = orders.setdefault(task, len(orders))
            writer.writerow([_mark_text(task_names[task]), _mark_text(worker_names[worker]), order, start, end])
        self._text = text.getvalue()

    def save(self, file: PathLike) -> None:
        """Writes the schedule for `--policy FILE.csv`, with a row for each core of each task."""
        write_atomically(Path(file), self._text)

    def _export(self, directory: Path) -> str:
        """Returns a spec for a run. The file is named after its content, so that a sweep can resume."""
        file = directory / f"solution-{hashlib.sha256(self._text.encode()).hexdigest()[:12]}.csv"
        self.save(file)
        return f"{file}:label=solution"


def _mark_text(name: str) -> str:
    """Prefixes an apostrophe if a spreadsheet would read `name` as a formula."""
    return f"'{name}" if name.startswith(tuple("=+-@")) else name
