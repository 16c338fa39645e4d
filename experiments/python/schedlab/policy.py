"""The base classes of policies."""

from collections.abc import Sequence
from typing import ClassVar

from schedlab._native._core import Context, Features, Prefetch


class Policy:
    """A dynamic policy: it holds ready tasks and hands them to workers. Each run constructs a new instance.

    Tasks, workers, data, memories and jobs are integers. Parameters of `__init__` after `context` are the policy's
    keys on the command line.
    """

    uses_estimates: ClassVar[bool] = True
    """If False, a real run needs no calibration."""
    features: ClassVar[Features] = Features.NONE
    """A run that has any other feature, such as jobs or failures, is refused."""

    def __init__(self, context: Context) -> None:
        self.context = context

    def on_task_ready(self, task: int, released_by: int | None) -> None:
        """The predecessors of `task` have finished, the last on the worker `released_by`."""

    def select_task(self, worker: int) -> int | None:
        """Returns a ready task to commit to a free slot of `worker`, or None to leave the slot free."""
        raise NotImplementedError

    def on_task_finished(self, task: int, worker: int) -> None:
        """`task` has finished. This precedes on_task_ready() for its successors."""

    def on_run_finished(self) -> None:
        """Every task has finished. `context` is invalid after this call."""

    def select_victim(self, memory: int, candidates: list[int], is_for_prefetch: bool) -> int | None:
        """Returns the datum to evict. `candidates` are least recently used first; None refuses a prefetch."""
        return candidates[0]

    def on_datum_arrived(self, datum: int, memory: int) -> None:
        """A replica has become valid, by a transfer or by a task's write."""

    def on_datum_left(self, datum: int, memory: int) -> None:
        """A valid replica was evicted, or was invalidated by a write in another memory."""

    def on_job_arrived(self, job: int) -> None:
        """The graph has gained the tasks and data of `job`."""

    def on_worker_down(self, worker: int) -> None:
        """`worker` has failed, and is not offered until on_worker_up()."""

    def on_worker_up(self, worker: int) -> None:
        """`worker` has been repaired."""

    def on_task_aborted(self, task: int, worker: int) -> None:
        """A failure has removed `task` from `worker`. on_task_ready() will be called for it again."""


class StaticPolicy(Policy):
    """A policy that plans before the tasks run. The plan is executed in C++.

    If the workload has jobs, make_plan() is called as each arrives, and `context` then has only that job's tasks.
    """

    features = Features.ALL
    prefetch: ClassVar[Prefetch] = Prefetch.TIMED
    """When the plan's data are transferred. Another value supports none of the features."""

    def make_plan(self) -> Sequence[Sequence[int]]:
        """Returns, by worker, the tasks that it runs in order, such as Planner.get_plan()."""
        raise NotImplementedError
