import copy
import pickle

import gymnasium
import numpy
import pytest
from gymnasium.utils.env_checker import check_env

import schedlab

ID = "schedlab/Scheduling-v0"
WORKLOAD = "layered:tasks=40,ccr=1"


def run_episode(environment, select_action, seed):
    observation, info = environment.reset(seed=seed)
    total, is_done = 0, False
    while not is_done:
        assert observation in environment.observation_space
        observation, reward, is_done, _, info = environment.step(select_action(observation, info["action_mask"]))
        total += reward
    return info["makespan"], total


def select_by_hash(observation, action_mask):
    """A deterministic choice that depends on the whole observation, and often idles."""
    rows = observation["graph"].nodes if isinstance(observation, dict) else observation
    legal = numpy.flatnonzero(action_mask)
    return legal[rows.view(numpy.uint32).sum() % 1009 % len(legal)]


@pytest.mark.parametrize("observation", ["array", "graph"])
@pytest.mark.parametrize("workload", [WORKLOAD, "layered:tasks=100,width=0.2", "independent:tasks=50"])
def test_gymnasium_accepts_the_environment(workload, observation):
    check_env(gymnasium.make(ID, workload=workload, machine="textbook:workers=8", observation=observation).unwrapped)


@pytest.mark.parametrize("seed", range(3))
def test_action_zero_is_eager(seed):
    makespan, total = run_episode(gymnasium.make(ID, workload=WORKLOAD, reward="makespan"), lambda *_: 0, seed)
    assert makespan == -total == schedlab.run_experiment(WORKLOAD, "textbook", "eager", seed=seed).makespan


@pytest.mark.parametrize("observation", ["array", "graph"])
@pytest.mark.parametrize("machine", ["textbook", "h100:cpus=2", "platform"])
def test_a_function_makes_the_same_run_as_a_policy(machine, observation, request):
    if machine != "textbook":
        machine = machine.replace("platform", request.getfixturevalue("platform"))
    environment = gymnasium.make(ID, workload=WORKLOAD, machine=machine, observation=observation, estimates="noisy")
    policy = schedlab.make_policy(select_by_hash, observation=observation)
    makespans = [run_episode(environment, select_by_hash, seed)[0] for seed in (1, 2)]
    assert list(schedlab.run_sweep(WORKLOAD, machine, policy, [1, 2], estimates="noisy")["makespan"]) == makespans
    result = environment.unwrapped.get_result()
    assert result.makespan == makespans[-1] and schedlab.check_trace(result.get_trace()).empty


def test_the_observation_of_a_worked_example():
    workload = schedlab.Workload.from_cost_matrix([[2, 4], [6, 1], [3, 3]], [(0, 2, 8)])
    environment = gymnasium.make(ID, workload=workload, candidate_limit=2).unwrapped
    observation, _ = environment.reset()
    # The shortest durations are 2, 1 and 3, so the time unit is 2 and the critical path is 5.
    expected = [[1, 1, 0, 2, 1, 1, 1, 0], [1, 3, 0, 0.5, 0.5, 0.2, 0, 0], [1, 0, 0, 1, 1, 0, 0, 0]]
    assert observation == pytest.approx(numpy.array(expected))
    environment.step(0)
    environment.step(0)
    observation, reward, *_ = environment.step(2)
    assert (environment.worker, environment.candidates, reward) == (1, [2], 0)
    assert observation[0] == pytest.approx([1, 1.5, 4, 1.5, 1.5, 0.6, 0, 0])
    with pytest.raises(schedlab.InputError, match="would stall"):
        environment.step(2)
    _, reward, is_done, _, info = environment.step(0)
    assert is_done and info["makespan"] == 13 and reward == pytest.approx(-11 / 5)


def test_idle_time_sums_to_the_idle_fraction():
    workload = schedlab.Workload.from_cost_matrix([[4, 4], [1, 1]])
    assert run_episode(gymnasium.make(ID, workload=workload, reward="idle_time"), lambda *_: 0, 1) == (4, -1.5 / 4)


def test_always_idling_when_legal_never_stalls():
    environment = gymnasium.make(ID, workload=WORKLOAD)
    assert run_episode(environment, lambda _, mask: numpy.flatnonzero(mask)[-1], 1)[0] > 0


def test_blind_estimates_hide_the_costs():
    def observe(costs):
        return gymnasium.make(ID, workload=schedlab.Workload.from_cost_matrix(costs), estimates="blind").reset()[0]

    assert (observe([[1, 1], [9, 9]]) == observe([[7, 7], [3, 3]])).all()


def test_an_illegal_action_changes_nothing():
    environment = gymnasium.make(ID, workload="independent:tasks=3")
    with pytest.raises(schedlab.InputError, match="reset"):
        environment.step(0)
    environment.reset(seed=1)
    for action, message in [(3, "allows 0 to 2"), (17, "from 0 to 16"), (-1, "from 0 to 16")]:
        with pytest.raises(schedlab.InputError, match=message):
            environment.step(action)
    assert [environment.step(0)[2] for _ in range(3)] == [False, False, True]
    with pytest.raises(schedlab.InputError, match="has ended"):
        environment.step(0)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda environment: pickle.loads(pickle.dumps(environment))])
def test_a_clone_is_independent(clone):
    environment = gymnasium.make(ID, workload=WORKLOAD, durations="sampled", duration_cv=0.3)
    expected, _ = run_episode(environment, select_by_hash, 5)
    observation, info = environment.reset(seed=5)
    for _ in range(20):
        observation, _, _, _, info = environment.step(select_by_hash(observation, info["action_mask"]))
    branch = clone(environment)
    run_episode(environment, select_by_hash, 6)
    while "makespan" not in info:
        observation, _, _, _, info = branch.step(select_by_hash(observation, info["action_mask"]))
    assert info["makespan"] == expected


@pytest.mark.parametrize("thread_count", [1, 3])
@pytest.mark.parametrize("machine", ["textbook", "h100x4:cpus=1"])
def test_the_vector_environment_equals_single_ones(machine, thread_count, simgrid):
    arguments = {"workload": [WORKLOAD, "independent:tasks=9"], "machine": machine}
    vector = gymnasium.make_vec(ID, 3, thread_count=thread_count, **arguments)
    single = gymnasium.make(ID, **arguments)
    observations, info = vector.reset(seed=4)
    assert vector.seeds == [4, 5, 6]
    with pytest.raises(schedlab.InputError, match="environment 2: action 99"):
        vector.step([0, 0, 99])
    makespans = {}
    while len(makespans) < 8:
        assert observations in vector.observation_space
        observations, _, terminations, _, info = vector.step(
            list(map(select_by_hash, observations, info["action_mask"]))
        )
        makespans |= {vector.seeds[index]: info["makespan"][index] for index in numpy.flatnonzero(terminations)}
    assert makespans == {seed: run_episode(single, select_by_hash, seed)[0] for seed in makespans}
