"""Optimal schedules for the textbook machine."""

from __future__ import annotations

from typing import TYPE_CHECKING

from schedlab._arguments import WorkloadLike, format_values
from schedlab._files import PathLike
from schedlab._native._core import InputError
from schedlab._schedule import Schedule
from schedlab.experiments import Result, run_experiment

if TYPE_CHECKING:
    from schedlab.trace import Trace


class Solution(Schedule):
    """The best schedule that solve_optimal() has found. It is usable as a policy on the same workload."""

    def __init__(self, result: Result) -> None:
        super().__init__(result.get_trace())
        self.result = result
        """The result of the engine's execution of the schedule."""
        self.makespan: float = result.makespan
        self.lower_bound: float = result.optimum_lower_bound
        """No schedule is shorter."""
        self.is_optimal: bool = result.is_optimal
        """Whether `makespan` is within a relative 1e-6 of `lower_bound`."""

    def get_trace(self) -> Trace:
        """Returns the trace of the engine's execution of the schedule."""
        return self.result.get_trace()

    def __repr__(self) -> str:
        return f"Solution(makespan={self.makespan}, lower_bound={self.lower_bound}, is_optimal={self.is_optimal})"


def solve_optimal(
    workload: WorkloadLike,
    machine: PathLike = "textbook",
    timeout: float | str = 60,
    *,
    thread_count: int | None = None,
    **settings: object,
) -> Solution:
    """Minimises the makespan on a `textbook` machine with OR-Tools CP-SAT, for at most `timeout` seconds.

    The model has heterogeneous costs, communication delays, release times and multi-core tasks. A problem with anything
    else raises InputError. To solve many problems and store the results, give run_sweep() the policy "optimal".
    """
    keys = {"timeout": timeout} if thread_count is None else {"timeout": timeout, "threads": thread_count}
    if any(len(format_values(name, value)) != 1 for name, value in keys.items()):
        raise InputError(f"timeout ({timeout!r}) and thread_count ({thread_count!r}) must be single values")
    policy = "optimal:" + ",".join(f"{name}={format_values(name, value)[0]}" for name, value in keys.items())
    return Solution(run_experiment(workload, machine, policy, backend="sim", keep_trace=True, **settings))
