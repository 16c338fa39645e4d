import functools
import os
import signal
import traceback

import pytest
from sample_policies import Failing, Fifo, Heft

import schedlab

CHOLESKY = "cholesky:tiles=6,tile=960,precision=single"


def get_makespan(*arguments, **settings):
    return schedlab.run_experiment(*arguments, **settings).makespan


@pytest.mark.parametrize("workload", ["layered:tasks=80,ccr=1", "layered:tasks=60,heterogeneity=1,ccr=5"])
@pytest.mark.parametrize("seed", range(5))
def test_python_policies_equal_the_built_in_ones(workload, seed):
    assert get_makespan(workload, "textbook", Fifo, seed=seed) == get_makespan(workload, "textbook", "eager", seed=seed)
    assert get_makespan(workload, "textbook", Heft, seed=seed) == get_makespan(workload, "textbook", "heft", seed=seed)


def test_heft_gives_the_makespan_of_its_paper(source_directory):
    assert get_makespan(source_directory / "tests/policies/textbook/topcuoglu2002.json", "textbook", Heft) == 80


def test_plan_by_pairs_gives_minmin():
    class MinMin(schedlab.StaticPolicy):
        def make_plan(self):
            return schedlab.plan_by_pairs(self.context, lambda slot: slot.end, lambda task, best, second: (-best, 0))

    workload = "layered:tasks=40,heterogeneity=1"
    assert get_makespan(workload, "textbook", MinMin) == get_makespan(workload, "textbook", "minmin")


def test_task_queue_gives_prio():
    class Priority(schedlab.Policy):
        def __init__(self, context):
            self.queue = schedlab.TaskQueue(context)

        def on_task_ready(self, task, released_by):
            self.queue.push(task, self.context.get_priority(task))

        def select_task(self, worker):
            return self.queue.pop_runnable_on(worker)

    assert get_makespan("layered", "textbook", Priority) == get_makespan("layered", "textbook", "prio")


def test_victims_and_replica_events_reach_the_policy(simgrid):
    victims, departures = [], []

    class NewestVictim(Fifo):
        def select_victim(self, memory, candidates, is_for_prefetch):
            victims.append(candidates[-1])
            return candidates[-1]

        def on_datum_left(self, datum, memory):
            departures.append(datum)

    trace = schedlab.run_experiment(CHOLESKY, "h100:cpus=0,gpu_memory=40MiB", NewestVictim).get_trace()
    assert victims and sorted(trace.evictions["datum"]) == sorted(victims)
    assert set(victims) <= set(departures)
    assert schedlab.check_trace(trace).empty


def test_reasons_and_the_end_of_a_run():
    states = []

    class Explaining(Fifo):
        def select_task(self, worker):
            task = super().select_task(worker)
            self.context.set_reason(task, f"oldest for {worker}")
            return task

        def on_run_finished(self):
            states.append({self.context.get_state(task) for task in self.context.graph.tasks})

    tasks = schedlab.run_experiment("layered:tasks=20", "textbook", Explaining).get_trace().tasks
    assert list(tasks["reason"]) == [f"oldest for {worker}" for worker in tasks["worker"]]
    assert states == [{schedlab.TaskState.FINISHED}]


@pytest.mark.parametrize(("backend", "machine"), [("sim", "textbook"), ("real", "local:cpus=1,gpus=0")])
def test_an_exception_keeps_its_traceback(backend, machine):
    with pytest.raises(ZeroDivisionError) as caught:
        schedlab.run_experiment("layered:tasks=5,cost=1ms", machine, Failing, backend=backend)
    assert traceback.extract_tb(caught.value.__traceback__)[-1].line == "return 1 // 0"


@pytest.mark.parametrize(("backend", "machine"), [("sim", "textbook"), ("real", "local:cpus=1,gpus=0")])
def test_ctrl_c_stops_a_policy_that_never_returns(backend, machine):
    class Looping(Fifo):
        def select_task(self, worker):
            os.kill(os.getpid(), signal.SIGINT)
            while True:
                pass

    with pytest.raises(KeyboardInterrupt):
        schedlab.run_experiment("layered:tasks=5,cost=1ms", machine, Looping, backend=backend)
    assert get_makespan("layered:tasks=5,cost=1ms", machine, Fifo, backend=backend) > 0


def test_a_real_cholesky_is_verified():
    result = schedlab.run_experiment("cholesky:tiles=4,tile=64", "local:gpus=0", Fifo, backend="real")
    assert result.verified
    assert schedlab.check_trace(result.get_trace()).empty


def make_policy_class(base, **methods):
    return type("Mine", (base,), methods)


def place_twice(self):
    planner = schedlab.Planner(self.context)
    planner.place_task(0, schedlab.Slot(0, 0, 2))
    planner.place_task(1, schedlab.Slot(0, 1, 3))


@pytest.mark.parametrize(
    ("policy", "error", "message"),
    [
        (make_policy_class(Fifo, select_task=lambda self, worker: None), schedlab.RunError, "Mine stalled"),
        (make_policy_class(Fifo, select_task=lambda self, worker: 10**6), schedlab.RunError, "does not exist"),
        (make_policy_class(Fifo, select_task=lambda self, worker: "a"), TypeError, "a task or None.*'a'"),
        (make_policy_class(Fifo, select_task=lambda self, worker: -1), TypeError, "a task or None"),
        (make_policy_class(Fifo, select_task=lambda self, _: self.context.graph.get_name(99)), IndexError, "task 99"),
        (make_policy_class(Fifo, on_task_finish=lambda self: None), schedlab.InputError, "never be called"),
        (make_policy_class(schedlab.Policy), schedlab.InputError, "must define select_task"),
        (make_policy_class(Heft, make_plan=lambda self: None), TypeError, "list of tasks for each worker"),
        (make_policy_class(Heft, make_plan=lambda self: [[10**6]] * 4), ValueError, "the plan"),
        (make_policy_class(Heft, make_plan=lambda self: []), ValueError, "the plan"),
        (make_policy_class(Heft, make_plan=place_twice), ValueError, "not idle from 1 to 3"),
        (len, schedlab.InputError, "make_policy"),
        (functools.partial(Fifo, unknown=1), TypeError, "unknown"),
    ],
)
def test_a_faulty_policy_raises_an_exception(policy, error, message):
    with pytest.raises(error, match=message):
        schedlab.run_experiment("layered:tasks=10", "textbook", policy)


def test_objects_of_a_finished_run_are_refused():
    kept = []

    class Keeping(Heft):
        def make_plan(self):
            kept.extend([self.context, self.context.graph, schedlab.Planner(self.context)])
            return super().make_plan()

    schedlab.run_experiment("layered:tasks=10", "textbook", Keeping)
    context, graph, planner = kept
    for use in (lambda: context.now, lambda: graph.get_successors(0), planner.get_plan):
        with pytest.raises(schedlab.RunError, match="has ended"):
            use()


def test_true_costs_are_hidden_behind_inexact_estimates():
    peeking = make_policy_class(Fifo, select_task=lambda self, worker: self.context.graph.get_scale(0))
    with pytest.raises(schedlab.RunError, match="estimate"):
        schedlab.run_experiment("layered", "textbook", peeking, estimates="noisy")
