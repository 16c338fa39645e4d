"""Parallel, resumable sweeps, on this host or under Slurm."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from schedlab import _arguments
from schedlab._arguments import Keys, PolicyLike, WorkloadLike
from schedlab._command import run_command
from schedlab._files import PathLike
from schedlab._native import _core
from schedlab._native._core import InputError
from schedlab.results import tabulate_results
from schedlab.workload import Workload

if TYPE_CHECKING:
    import pandas


def run_sweep(
    workloads: WorkloadLike | Iterable[WorkloadLike] | None = None,
    machines: PathLike | Iterable[PathLike] | None = None,
    policies: PolicyLike | Iterable[PolicyLike] | None = None,
    seeds: int | Iterable[int] | None = None,
    output_directory: PathLike | None = None,
    *,
    config: PathLike | None = None,
    backends: str | Iterable[str] | None = None,
    repeats: int | None = None,
    time_limit: float | str | None = None,
    keep_traces: bool = False,
    job_count: int | None = None,
    show_progress: bool = True,
    **settings: object,
) -> pandas.DataFrame:
    """Runs every combination of the inputs, seeds and settings, and returns a row for each run.

    The arguments override the keys of `config`. Runs execute in other processes, and a policy class is pickled for
    them. Results in `output_directory` are reused while their inputs and code are unchanged. A failed run does not
    stop the sweep: its row has the cause in `status`.
    """
    from tqdm.auto import tqdm

    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory if output_directory is None else output_directory)
        keys = _format_sweep(workloads, machines, policies, seeds, backends, settings, directory)
        keys |= _arguments.format_options(repeats=repeats, time_limit=time_limit, out=output_directory)
        run_count = _core.count_runs(keys, "" if config is None else os.fspath(config))
        keys |= _arguments.format_options(jobs=job_count)
        with tqdm(total=run_count, unit="run", delay=0.5, disable=not show_progress) as progress:
            lines = run_command(["run", "--json", *_format_arguments(keys, keep_traces, config)], progress.update)
    return tabulate_results(lines, trace_directory=directory)


def submit_sweep(
    workloads: WorkloadLike | Iterable[WorkloadLike] | None = None,
    machines: PathLike | Iterable[PathLike] | None = None,
    policies: PolicyLike | Iterable[PolicyLike] | None = None,
    seeds: int | Iterable[int] | None = None,
    *,
    output_directory: PathLike,
    config: PathLike | None = None,
    backends: str | Iterable[str] | None = None,
    repeats: int | None = None,
    time_limit: float | str | None = None,
    keep_traces: bool = False,
    shard_count: int | None = None,
    cpus_per_shard: int | None = None,
    sbatch_options: Iterable[str] | None = None,
    wait: bool = False,
    **settings: object,
) -> str:
    """Submits a sweep as a Slurm job array, and returns the job's id. load_results() reads what has finished."""
    keys = _format_sweep(workloads, machines, policies, seeds, backends, settings, Path(output_directory))
    keys |= _arguments.format_options(repeats=repeats, time_limit=time_limit, out=output_directory)
    keys |= _arguments.format_options(shards=shard_count, cpus=cpus_per_shard, sbatch=sbatch_options)
    return run_command(["submit", *(["--wait"] if wait else []), *_format_arguments(keys, keep_traces, config)])[0]


def _format_sweep(
    workloads: object,
    machines: object,
    policies: object,
    seeds: object,
    backends: object,
    settings: Mapping[str, object],
    directory: Path,
) -> Keys:
    if seeds is not None and "seed" in settings:
        raise InputError("give either seeds or seed")
    keys = _arguments.format_options(machine=machines, seed=seeds, backend=backends)
    if workloads is not None:
        workload_list = _arguments.list_values(workloads)
        _require_distinct_names([workload for workload in workload_list if isinstance(workload, Workload)])
        keys["workload"] = _arguments.format_workloads(workload_list, directory / "workloads")
    if policies is not None:
        keys["policy"] = _arguments.format_policies(policies, directory / "policies")
    return keys | _arguments.format_settings(settings)


def _require_distinct_names(workloads: list[Workload]) -> None:
    documents: dict[str, str] = {}
    for workload in workloads:
        document = workload._document
        if document is not None and documents.setdefault(Path(workload.spec).name, document) != document:
            raise InputError(f"two different workloads are named {workload.name}; give each its own `name`")


def _format_arguments(keys: Keys, keep_traces: bool, config: PathLike | None) -> list[str]:
    flags = _arguments.format_flags(keys) + (["--traces"] if keep_traces else [])
    return flags if config is None else [*flags, "--", os.fspath(config)]
