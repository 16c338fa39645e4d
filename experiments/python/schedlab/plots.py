"""Figures for papers. Each function returns a matplotlib Figure, or draws into `axes`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy

from schedlab._files import PathLike
from schedlab._native._core import InputError
from schedlab.experiments import Result
from schedlab.results import Results, compare_policies, compute_performance_profile
from schedlab.trace import Trace, to_trace

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLUMN_WIDTH = 3.5  # In inches, as in a two-column paper.
# Paul Tol's muted scheme, which is distinguishable with colour blindness.
_COLORS = ("#332288", "#CC6677", "#117733", "#DDCC77", "#88CCEE", "#882255", "#44AA99", "#999933", "#AA4499")
_MAX_LABELLED_TASK_COUNT = 60


def plot_comparison(
    results: Results, baseline: str | type | None = None, *, metric: str = "makespan", axes: Axes | None = None
) -> Figure:
    """Draws each policy's paired speed-up over `baseline`, with its 95% confidence interval."""
    table = compare_policies(results, baseline, metric=metric).dropna(subset="speedup")
    figure, axes = _make_axes(axes, _COLUMN_WIDTH, 0.7 + 0.22 * len(table))
    rows = numpy.arange(len(table))
    axes.axvline(1, color="0.6", linewidth=0.8)
    axes.errorbar(
        table["speedup"], rows, xerr=_get_errors(table, "speedup"), fmt="o", color=_COLORS[0], capsize=2, ms=4
    )
    axes.set_yticks(rows, [_format_label(name) for name in table.index])
    axes.set_ylim(len(table) - 0.5, -0.5)
    quantity = "Speed-up" if metric == "makespan" else f"Improvement in {metric.replace('_', ' ')}"
    axes.set_xlabel(f"{quantity} over {_format_label(table['baseline'].iloc[0])}")
    return figure


def plot_performance_profile(results: Results, *, metric: str = "makespan", axes: Axes | None = None) -> Figure:
    """Draws, for each policy, the fraction of instances on which it is within a factor of the best."""
    profile = compute_performance_profile(results, metric=metric)
    figure, axes = _make_axes(axes, _COLUMN_WIDTH, 2.4)
    limit = 1 + max(1.05 * (profile["factor"].max() - 1), 0.01)
    keys = ["group", "policy"] if profile["group"].nunique() > 1 else ["policy"]
    for (name, steps), style in zip(profile.groupby(keys), _cycle_styles(), strict=False):
        factors, fractions = [1, *steps["factor"], limit], [0, *steps["fraction"], steps["fraction"].iloc[-1]]
        axes.step(factors, fractions, where="post", label=_format_label(name), **style | {"marker": None})
    axes.set(xlim=(1, limit), ylim=(0, 1.02), ylabel="Fraction of instances")
    axes.set_xlabel(f"{metric.replace('_', ' ').capitalize()} relative to the best")
    axes.legend(frameon=False, fontsize=8, loc="lower right")
    return figure


def plot_scaling(results: Results, key: str, *, metric: str = "makespan", axes: Axes | None = None) -> Figure:
    """Draws each policy's mean `metric` against a swept key, such as "workers", "gpus" or "tasks"."""
    import pandas

    table = compare_policies(results, by=key, metric=metric)
    level_names = [str(name) for name in table.index.names]
    table = table.reset_index()
    key_column = next((name for name in level_names if name.rpartition(".")[2] == key.rpartition(".")[2].lower()), key)
    numbers = pandas.to_numeric(table[key_column], errors="coerce")
    table["x"] = numbers if numbers.notna().all() else table[key_column].astype(str)
    table = table.sort_values("x", kind="stable") if numbers.notna().all() else table
    figure, axes = _make_axes(axes, _COLUMN_WIDTH, 2.4)
    curves = table.groupby([name for name in level_names if name != key_column])
    for (name, points), style in zip(curves, _cycle_styles(), strict=False):
        errors = _get_errors(points, metric)
        axes.errorbar(points["x"], points[metric], errors, label=_format_label(name), capsize=2, ms=3.5, **style)
    if numbers.notna().all() and numbers.min() > 0 and numbers.max() >= 8 * numbers.min():
        axes.set(xscale="log", yscale="log" if table[metric].max() >= 8 * table[metric].min() > 0 else "linear")
        axes.set_xticks(numbers.unique(), [f"{number:g}" for number in numbers.unique()])
        axes.set_xticks([], minor=True)
    unit = " (J)" if "energy" in metric else " (s)" if metric.endswith(("makespan", "time", "work")) else ""
    axes.set(xlabel=_format_label(key), ylabel=metric.replace("_", " ").capitalize() + unit)
    axes.legend(frameon=False, fontsize=8)
    return figure


def plot_gantt(trace: Trace | Result | PathLike, *, axes: Axes | None = None) -> Figure:
    """Draws a row for each worker, coloured by kernel. Failed attempts are hatched, and outages are grey."""
    from matplotlib.collections import PolyCollection

    trace = trace.get_trace() if isinstance(trace, Result) else to_trace(trace)
    workers = trace.workers["name"]
    figure, axes = _make_axes(axes, 2 * _COLUMN_WIDTH, min(0.9 + 0.25 * len(workers), 8))
    unit, scale = next((pair for pair in (("s", 1.0), ("ms", 1e3)) if trace.makespan * pair[1] >= 1), ("µs", 1e6))

    def draw_bars(bars: pandas.DataFrame, **style: Any) -> None:
        times = bars[["start", "end", "end", "start"]].to_numpy(float) * scale
        rows = bars[["worker"]].to_numpy(float) + numpy.array([-0.4, -0.4, 0.4, 0.4])
        axes.add_collection(PolyCollection(numpy.dstack([times, rows]), rasterized=len(bars) > 10_000, **style))  # type: ignore[arg-type]

    executions = trace.executions.join(trace.tasks[["name", "kernel"]], on="task")
    has_legend = 1 < executions["kernel"].nunique() <= len(_COLORS)
    completed = executions[executions["outcome"] != "failed"]
    edges = {"edgecolor": "white", "linewidth": 0.4 if len(executions) < 100 * len(workers) else 0}
    groups = completed.groupby("kernel", sort=False) if has_legend else [("", completed)]
    for (kernel, bars), color in zip(groups, _COLORS[4:] + _COLORS[:4], strict=False):
        draw_bars(bars, facecolor=color, label=_format_label(kernel), **edges)
    if len(trace.outages):
        outages = trace.outages.rename(columns={"down": "start", "up": "end"}).fillna({"end": trace.makespan})
        draw_bars(outages, facecolor="0.85", label="down")
    if len(completed) < len(executions):
        draw_bars(
            executions[executions["outcome"] == "failed"], fc="white", ec="0.3", hatch="////", lw=0, label="failed"
        )
    if len(executions) <= _MAX_LABELLED_TASK_COUNT and not has_legend:
        for name, worker, start, end in completed[["name", "worker", "start", "end"]].to_numpy():
            if end - start >= 0.011 * len(name) * trace.makespan:
                axes.text((start + end) / 2 * scale, worker, _format_label(name), ha="center", va="center", fontsize=7)
    labelled = workers.iloc[:: 1 + len(workers) // 48]
    axes.set_yticks(labelled.index, [_format_label(name) for name in labelled])
    axes.set(xlim=(0, trace.makespan * scale or 1), ylim=(len(workers) - 0.5, -0.5), xlabel=f"Time ({unit})")
    if has_legend or len(trace.outages):
        axes.legend(frameon=False, fontsize=8, ncols=6, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0.1)
    return figure


def _make_axes(axes: Axes | None, width: float, height: float) -> tuple[Figure, Axes]:
    from matplotlib import pyplot

    if axes is None:
        _, axes = pyplot.subplots(figsize=(width, height), layout="constrained")
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
        axes.xaxis.label.set_fontsize(9)
        axes.yaxis.label.set_fontsize(9)
    figure = axes.get_figure(root=True)
    if figure is None:
        raise InputError("axes must belong to a figure")
    return figure, axes


def _cycle_styles() -> Iterator[dict[str, Any]]:
    dashes = itertools.cycle(("-", "--", "-.", ":"))
    for color, marker, dash in zip(itertools.cycle(_COLORS), itertools.cycle("os^vD<>pXh"), dashes):
        yield {"color": color, "marker": marker, "linestyle": dash, "linewidth": 1.2}


def _get_errors(table: pandas.DataFrame, column: str) -> Any:
    """Returns the distances to the ends of each interval. A missing interval draws no error bar."""
    values = table[column].to_numpy(float)
    return numpy.abs(
        [values - table[f"{column}_low"].to_numpy(float), table[f"{column}_high"].to_numpy(float) - values]
    )


def _format_label(name: object) -> str:
    """Escapes the dollar signs that would start a formula."""
    return (", ".join(map(str, name)) if isinstance(name, tuple) else str(name)).replace("$", r"\$")
