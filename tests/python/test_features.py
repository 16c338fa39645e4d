import json
from pathlib import Path

import gymnasium
import numpy
import pytest
from sample_policies import Fifo, Heft

import schedlab

FAILING_MACHINE = "textbook:workers=2,cpus=2,mtbf=0.08,repair_time=0.02"


@pytest.fixture
def jobs():
    job = {"workload": "layered:tasks=12,cores=1-2,serial_fraction=0.1"}
    arrivals = {"process": "poisson", "mean_interarrival": "50ms", "count": 6}
    Path("jobs.json").write_text(
        json.dumps({"format": "schedlab-jobs", "version": 1, "jobs": [job], "arrivals": arrivals})
    )
    return "jobs.json"


@pytest.mark.parametrize("failure_model", ["keep_data", "lose_data"])
@pytest.mark.parametrize(("policy", "name"), [(Fifo, "eager"), (Heft, "heft")])
def test_python_policies_equal_the_built_in_ones_with_jobs_and_failures(jobs, policy, name, failure_model):
    machine = FAILING_MACHINE + ",failure_unit=host"
    result, expected = (
        schedlab.run_experiment(jobs, machine, each, failure_model=failure_model) for each in (policy, name)
    )
    assert result.mean_flow_time == expected.mean_flow_time
    trace = result.get_trace()
    assert schedlab.check_trace(trace).empty and len(trace.outages) > 0
    assert trace.jobs["flow_time"].mean() == pytest.approx(result.mean_flow_time)
    failed = trace.executions.query("outcome == 'failed'")
    assert len(failed.drop_duplicates(["task", "start"])) == result.failed_attempt_count > 0


@pytest.mark.parametrize("seed", range(10))
def test_random_legal_actions_complete_a_run_with_every_feature(jobs, seed):
    machine = FAILING_MACHINE + ",failure_unit=host"
    environment = gymnasium.make(
        "schedlab/Scheduling-v0", workload=jobs, machine=machine, failure_model="lose_data", reward="mean_flow_time"
    ).unwrapped
    generator = numpy.random.default_rng(seed)
    info = environment.reset(seed=seed)[1]
    while "makespan" not in info:
        _, reward, _, _, info = environment.step(generator.choice(numpy.flatnonzero(info["action_mask"])))
    result = environment.get_result()
    assert -reward == result.mean_flow_time and schedlab.check_trace(result.get_trace()).empty


def test_a_policy_sees_only_the_jobs_that_have_arrived(jobs):
    counts = []

    class Counting(Fifo):
        def on_job_arrived(self, job):
            counts.append(len(self.context.graph.tasks))

    schedlab.run_experiment(jobs, "textbook:cpus=2", Counting)
    assert counts == [12, 24, 36, 48, 60, 72]


def test_an_undeclared_feature_is_refused(jobs):
    with pytest.raises(schedlab.InputError, match="Plain.*jobs"):
        schedlab.run_experiment(jobs, "textbook:cpus=2", type("Plain", (Fifo,), {"features": schedlab.Features.NONE}))


def test_the_power_integrates_to_the_energy(simgrid):
    Path("host.xml").write_text(
        """<?xml version="1.0"?><!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd"><platform version="4.1">
        <zone id="z" routing="Full"><host id="h" speed="1Gf" core="4">
        <prop id="wattage_per_state" value="100:120:200"/></host></zone></platform>"""
    )
    result = schedlab.run_experiment("independent:tasks=2,duration=3", "host.xml", Fifo)
    assert result.energy == pytest.approx(160 * 3) and list(result.get_trace().power["watts"]) == [160]
