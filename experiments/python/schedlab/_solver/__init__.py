"""Solves the textbook problem with OR-Tools CP-SAT, for the policy `optimal`."""

import concurrent.futures
import json
import math
import threading
import time
from fractions import Fraction
from typing import Any

from ortools.sat.python import cp_model

from schedlab._native._core import RunError
from schedlab._solver.model import ScheduleModel
from schedlab._solver.problem import Placement, parse_problem
from schedlab._solver.scaling import scale_problem

# A product of two times then fits in 64 bits. CP-SAT 9.15 has claimed false optima from 2**33 ticks.
_PROOF_TICK_COUNT = 2**30
# A short second search separates schedules that differ by less than those ticks. Its bound is not used.
_REFINEMENT_TICK_COUNT = 2**44
_REFINEMENT_DETERMINISTIC_TIME = 0.02


def solve_request(text: str) -> str:
    """Returns the best schedule, its makespan and a lower bound. solve_optimum() in C++ defines both messages."""
    search = _Search(json.loads(text))
    search.run()
    return json.dumps({"placements": search.best, "makespan": search.makespan, "lower_bound": search.lower_bound})


class _Search:
    def __init__(self, request: dict[str, Any]) -> None:
        self._request = request
        self._deadline = time.monotonic() + request["timeout"]
        self._problem = parse_problem(request)
        hints = ([Placement(*row) for row in hint] for hint in request["hints"])
        self.best = min(hints, key=self._problem.compute_makespan)
        self.makespan = self._problem.compute_makespan(self.best)
        self.lower_bound = 0.0

    def run(self) -> None:
        # The tick is proportional to the best makespan, so a much better schedule needs another pass with a finer tick.
        previous_makespan = math.inf
        while self._can_improve() and self.makespan < previous_makespan / 2:
            previous_makespan = self.makespan
            self.lower_bound = max(self.lower_bound, self._improve_schedule(_PROOF_TICK_COUNT, math.inf))
        if self._can_improve():
            self._improve_schedule(_REFINEMENT_TICK_COUNT, _REFINEMENT_DETERMINISTIC_TIME)

    def _can_improve(self) -> bool:
        """Returns whether the bound is below the makespan by more than rounding error, and time remains."""
        return self.lower_bound < self.makespan * (1 - 1e-13) and time.monotonic() < self._deadline

    def _improve_schedule(self, max_tick_count: int, deterministic_time: float) -> float:
        """Returns a lower bound."""
        problem, tick = scale_problem(self._problem, self.makespan, max_tick_count)
        try:
            model = ScheduleModel(problem, self.best, self._deadline)
        except TimeoutError:
            return 0
        solver = _make_solver(self._request["thread_count"], self._request["seed"])
        solver.parameters.max_time_in_seconds = max(0.0, self._deadline - time.monotonic())
        solver.parameters.max_deterministic_time = deterministic_time
        status = _solve_interruptibly(solver, model.model)
        if status == cp_model.UNKNOWN:
            return 0
        if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
            raise RunError(f"CP-SAT has the status {solver.status_name(status)} on a feasible model")
        self.best = min(self.best, model.read_placements(solver), key=self._problem.compute_makespan)
        self.makespan = self._problem.compute_makespan(self.best)
        return float(Fraction(solver.best_objective_bound) * tick)


def _make_solver(thread_count: int, seed: int) -> cp_model.CpSolver:
    solver = cp_model.CpSolver()
    parameters = solver.parameters
    parameters.num_workers = thread_count
    parameters.random_seed = seed % 2**31
    parameters.catch_sigint_signal = False
    parameters.cp_model_presolve = False  # It is the source of those false optima, and saves no time on this model.
    return solver


def _solve_interruptibly(solver: cp_model.CpSolver, model: cp_model.CpModel) -> cp_model.CpSolverStatus:
    """Solves in another thread, so that this one can raise KeyboardInterrupt."""
    future: concurrent.futures.Future[cp_model.CpSolverStatus] = concurrent.futures.Future()

    def run_solver() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(solver.solve(model))
            except Exception as error:
                future.set_exception(error)

    try:
        threading.Thread(target=run_solver).start()  # An executor would lose the future if this call were interrupted.
        return future.result()
    finally:
        while not future.cancel() and not future.done():  # A stop has no effect until the search has started.
            solver.stop_search()
            concurrent.futures.wait([future], timeout=0.01)
