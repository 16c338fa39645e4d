"""Results as DataFrames, and their statistics."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from schedlab import _arguments
from schedlab._command import run_command
from schedlab._files import PathLike
from schedlab._native import _core
from schedlab._native._core import InputError

if TYPE_CHECKING:
    import pandas

    from schedlab.experiments import Result

Results: TypeAlias = "pandas.DataFrame | PathLike | Iterable[PathLike] | Iterable[Result]"

_INPUTS = ("workload", "machine", "policy")
_LEADING_COLUMNS = (*_INPUTS, "seed", "makespan", "ratio_to_bound", "utilisation", "status")


def load_results(*sources: PathLike) -> pandas.DataFrame:
    """Reads results directories, JSON Lines files and traces. See run_sweep() for the columns."""
    return tabulate_results(_core.read_result_lines([os.fspath(source) for source in sources]))


def tabulate_results(lines: Sequence[str], trace_directory: Path = Path()) -> pandas.DataFrame:
    """Returns a column for each key, a label for each input, and a column such as workload.tasks for each parameter."""
    import pandas

    rows = json.loads(f"[{','.join(lines)}]")
    table = pandas.DataFrame(rows).drop(columns=["format", "version"])
    # The label of an input depends only on the set of inputs.
    indices = {index for name in _INPUTS for index in table[name].drop_duplicates().index}
    columns: dict[str, Any] = {}
    for name, labels in zip(_INPUTS, _core.label_inputs([lines[index] for index in sorted(indices)]), strict=True):
        specs = table[name]
        columns |= {name: specs.map(labels), f"{name}_spec": specs}
        parameters = pandas.DataFrame.from_dict({spec: _parse_parameters(spec) for spec in labels}, orient="index")
        columns |= {f"{name}.{key}": specs.map(parameters[key]) for key in parameters if key != "label"}
    if "trace" in table:
        columns["trace"] = table["trace"].map(lambda file: str(trace_directory / file), na_action="ignore")
    table = table.assign(**columns)
    return table[[*_LEADING_COLUMNS, *(name for name in table.columns if name not in _LEADING_COLUMNS)]]


def _parse_parameters(spec: str) -> dict[str, object]:
    values: dict[str, object] = {}
    for key, text in _core.parse_spec(spec)[1]:
        try:
            values[key.lower()] = json.loads(text)
        except ValueError:
            values[key.lower()] = text
    return values


def list_result_lines(results: Results) -> list[str]:
    """Returns `results` in the result format."""
    import pandas

    if isinstance(results, pandas.DataFrame):
        lines = _format_rows(results)
    else:
        values: list[Any] = _arguments.list_values(results)
        sources = [os.fspath(value) for value in values if isinstance(value, str | os.PathLike)]
        lines = [json.dumps(dict(value)) for value in values if not isinstance(value, str | os.PathLike)]
        lines += _core.read_result_lines(sources) if sources else []
    if not lines:
        raise InputError("there are no results")
    return lines


def _format_rows(table: pandas.DataFrame) -> list[str]:
    """Inverts tabulate_results(), for any subset of its rows."""
    if missing := [f"{name}_spec" for name in _INPUTS if f"{name}_spec" not in table]:
        raise InputError(f"results lack the columns {', '.join(missing)}; select rows, and keep all columns")
    table = table.drop(columns=list(_INPUTS)).rename(columns={f"{name}_spec": name for name in _INPUTS})
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    # A missing value has turned a column of integers into floats.
    rows = [
        {key: int(value) if isinstance(value, float) and value.is_integer() else value for key, value in row.items()}
        for row in rows
    ]
    return [json.dumps({"format": "schedlab-result", "version": 1} | row, default=str) for row in rows]


def compare_policies(
    results: Results,
    baseline: str | type | None = None,
    *,
    by: str | Iterable[str] | None = None,
    metric: str | None = None,
    confidence: float | None = None,
    tie: float | None = None,
) -> pandas.DataFrame:
    """Ranks policies by paired runs, best first, as `schedlab compare` does.

    `results` is a DataFrame of results or some of its rows, a list of Result objects, or paths. `speedup` is the
    geometric mean of the factor by which a policy is better than `baseline`, with its interval and p-value.
    """
    import pandas

    keys = _arguments.format_options(
        baseline=baseline.__name__ if isinstance(baseline, type) else baseline,
        by=by,
        metric=metric,
        confidence=confidence,
        tie=tie,
    )
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "results.jsonl")
        file.write_text("".join(line + "\n" for line in list_result_lines(results)), encoding="utf-8")
        lines = run_command(["compare", "--json", *_arguments.format_flags(keys), str(file)])
    table = pandas.DataFrame([json.loads(line) for line in lines])
    group_columns = list(table.columns[: list(table.columns).index("policy")])
    index = [name for name in group_columns if name != "backend" or table[name].nunique() > 1]
    leading = ["speedup", "speedup_low", "speedup_high", "wins", "ties", "losses", "p_value"]
    table = table.astype({name: float for name in table.columns if table[name].isna().all()}).set_index(
        [*index, "policy"]
    )
    return table[[*leading, *(name for name in table.columns if name not in leading)]]


def compute_performance_profile(results: Results, *, metric: str = "makespan") -> pandas.DataFrame:
    """Returns, for each policy, the fraction of instances on which it is within a factor of the best policy."""
    import pandas

    steps = _core.compute_profiles(list_result_lines(results), metric)
    return pandas.DataFrame(steps, columns=["group", "policy", "factor", "fraction"])
