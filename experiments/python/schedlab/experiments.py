"""Single runs, replays and bounds."""

from __future__ import annotations

import concurrent.futures
import functools
import html
import json
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from schedlab import _arguments
from schedlab._arguments import Keys, PolicyLike, WorkloadLike
from schedlab._command import run_command
from schedlab._driver import ErrorRecorder, PolicyDriver, format_value, split_policy
from schedlab._files import PathLike
from schedlab._native import _core
from schedlab._native._core import InputError, RunError
from schedlab._schedule import Schedule
from schedlab.trace import Trace, load_trace
from schedlab.workload import Workload

if TYPE_CHECKING:
    import pandas

_SUMMARY_KEYS = ("workload", "machine", "policy", "backend", "seed", "makespan", "ratio_to_bound", "utilisation")


class Result(Mapping[str, Any]):
    """The result of one run. Each key of the result format is an attribute, and is None if it does not apply."""

    makespan: float
    lower_bound: float
    ratio_to_bound: float | None
    utilisation: float
    bytes_transferred: int
    status: str
    verified: bool | None
    """Whether a real run's numerical result was checked and correct."""

    def __init__(self, line: str, trace: Trace | None) -> None:
        self._values: dict[str, Any] = {"verified": None} | json.loads(line)
        self._trace = trace

    def get_trace(self) -> Trace:
        """Returns the trace of the run."""
        if self._trace is None:
            raise InputError("this result has no trace, because its run had keep_trace=False")
        return self._trace

    def __getattr__(self, key: str) -> Any:
        try:
            return vars(self)["_values"][key]
        except KeyError:
            raise AttributeError(f"a result has no key '{key}'", name=key, obj=self) from None

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._values]

    def __getstate__(self) -> dict[str, Any]:
        return {"_values": self._values, "_trace": None}

    def __repr__(self) -> str:
        return f"Result({', '.join(f'{key}={self[key]!r}' for key in _SUMMARY_KEYS)})"

    def _repr_html_(self) -> str:
        keys = [*_SUMMARY_KEYS, "energy", "mean_flow_time", "mean_stretch", "failed_attempt_count", "verified"]
        values = {key: self[key] for key in keys if self.get(key) is not None}
        cells = {key: f"{value:.6g}" if isinstance(value, float) else str(value) for key, value in values.items()}
        rows = "".join(f"<tr><th>{key}</th><td>{html.escape(cell)}</td></tr>" for key, cell in cells.items())
        return f"<table>{rows}</table>"


def run_experiment(
    workload: WorkloadLike,
    machine: PathLike | None = None,
    policy: PolicyLike = "eager",
    *,
    backend: str = "sim",
    keep_trace: bool = True,
    **settings: object,
) -> Result:
    """Executes one run. `machine` defaults to `local` if `backend` is "real".

    A Python policy runs in this process, so its exceptions, output and breakpoints behave as in any function. Invalid
    input raises InputError. A failed run raises RunError, whose attribute `result` has the trace so far.
    """
    if isinstance(policy, Schedule):
        with tempfile.TemporaryDirectory() as directory:
            spec = policy._export(Path(directory))
            return run_experiment(workload, machine, spec, backend=backend, keep_trace=keep_trace, **settings)
    keys = _arguments.format_options(machine=machine, backend=backend) | _arguments.format_settings(settings)
    keys["workload"] = _arguments.format_workloads(workload)
    labels = {"workload": workload.name} if isinstance(workload, Workload) else {}
    is_real = keys["backend"][0].lower() == "real"
    if isinstance(policy, str | os.PathLike):
        keys["policy"] = [os.fspath(policy)]
        files = [_core.parse_spec(spec)[0] for spec in keys["policy"] + keys["workload"]]
        if is_real or any(map(_core.is_plugin, files)):
            if (run_count := _core.count_runs(keys, "")) != 1:
                raise InputError(f"the arguments describe {run_count} runs; use run_sweep() for more than one")
            return _run_in_subprocess(["run", *_arguments.format_flags(keys)], keep_trace)
        driver = ErrorRecorder()
    else:
        driver = PolicyDriver(policy)
        keywords = ",".join(f"{key}={format_value(value) or '...'}" for key, value in split_policy(policy)[1].items())
        labels["policy"] = f"{driver.name}:{keywords}" if keywords else driver.name
    line, trace = _run_in_interpreter(keys, driver, labels, keep_trace, is_real)
    if driver.error is not None:
        raise driver.error
    result = Result(line, None if trace is None else Trace(trace))
    for note in result.get("notes", ()):
        _print_note_once(note)
    return _require_success(result)


@functools.lru_cache(maxsize=1024)
def _print_note_once(note: str) -> None:
    print(f"note: {note}", file=sys.stderr)


def _run_in_interpreter(
    keys: Keys, driver: ErrorRecorder, labels: dict[str, str], keep_trace: bool, is_real: bool
) -> tuple[str, _core.Trace | None]:
    run = functools.partial(_core.run_in_interpreter, keys, driver, labels, keep_trace)
    if not is_real:
        try:
            return run()
        except (InputError, RunError):
            if driver.error is None:
                raise
        raise driver.error
    # A real run calls the policy from its workers' threads, so this thread remains free to receive Ctrl-C.
    _core.set_real_run_interrupted(False)
    with concurrent.futures.ThreadPoolExecutor(1) as executor:
        future = executor.submit(_run_in_interpreter, keys, driver, labels, keep_trace, is_real=False)
        try:
            return future.result()
        finally:
            _core.set_real_run_interrupted(not future.done())


def _run_in_subprocess(arguments: list[str], keep_trace: bool) -> Result:
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "trace.json")
        [line] = run_command([arguments[0], "--json", *([f"--trace={file}"] if keep_trace else []), *arguments[1:]])
        result = Result(line, load_trace(file) if file.exists() else None)
    result._values.pop("trace", None)
    return _require_success(result)


def _require_success(result: Result) -> Result:
    if result.status != "ok":
        error = RunError(result.status)
        vars(error)["result"] = result
        raise error
    return result


def replay_trace(
    trace: Trace | PathLike,
    *,
    policy: PolicyLike | None = None,
    machine: PathLike | None = None,
    backend: str = "sim",
    workload: PathLike | None = None,
    delays: str | None = None,
) -> Result:
    """Replays a recorded schedule, or runs another policy or machine on its durations, as `schedlab replay` does."""
    with tempfile.TemporaryDirectory() as directory:
        keys = _arguments.format_options(machine=machine, backend=backend, workload=workload, delays=delays)
        if policy is not None:
            keys["policy"] = _arguments.format_policies([policy], Path(directory))
        if isinstance(trace, Trace):
            trace.save(Path(directory, "recorded.json"))
            trace = Path(directory, "recorded.json")
        return _run_in_subprocess(["replay", *_arguments.format_flags(keys), "--", os.fspath(trace)], True)


def compute_bounds(
    workload: WorkloadLike, machine: PathLike, *, seed: int | None = None, write_back: bool | None = None
) -> pandas.Series[float]:
    """Returns the lower bounds on the makespan with mean durations. The entry `lower_bound` is the tightest."""
    import pandas

    keys = _arguments.format_options(machine=machine, seed=seed, write_back=write_back)
    keys["workload"] = _arguments.format_workloads(workload)
    lines = run_command(["bound", "--json", *_arguments.format_flags(keys)])
    if len(lines) != 1:
        raise InputError(f"the arguments describe {len(lines)} problems; compute_bounds() takes one")
    values = json.loads(lines[0])
    bounds = {key: float(value) for key, value in values.items() if key not in ("workload", "machine", "tasks")}
    return pandas.Series(bounds, name="seconds")
