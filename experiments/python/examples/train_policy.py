"""Trains a small neural policy with evolution strategies, and compares it with built-in policies on unseen graphs.

Usage: python train_policy.py [ITERATIONS]
"""

import sys
from typing import Any, TypeAlias

import gymnasium
import numpy
from numpy.typing import NDArray

import schedlab

Array: TypeAlias = NDArray[Any]

WORKLOAD = "layered:tasks=100,processors=8,heterogeneity=1,ccr=1"
MACHINE = "textbook"
TEST_SEEDS = range(1, 101)  # Training draws its seeds from above 1000.
FEATURE_COUNT = len(schedlab.TASK_FEATURES)
HIDDEN_COUNT = 16
PARAMETER_COUNT = 2 * (FEATURE_COUNT + 1) * HIDDEN_COUNT
POPULATION_SIZE = 48
GRAPHS_PER_ITERATION = 2
NOISE = 0.1
LEARNING_RATE = 0.1


def select_actions(parameters: Array, observations: Array, masks: Array) -> Array:
    """Scores the tasks with one network and idling with another. The arguments have a row for each environment."""
    networks = parameters.reshape(len(parameters), 2, FEATURE_COUNT + 1, HIDDEN_COUNT)
    features = numpy.log1p(observations)
    scores = [
        numpy.tanh(rows @ network[:, :-1]) @ network[:, -1, :, None]
        for rows, network in ((features[:, :-1], networks[:, 0]), (features[:, -1:], networks[:, 1]))
    ]
    return numpy.asarray(numpy.where(masks, numpy.concatenate(scores, axis=1)[..., 0], -numpy.inf).argmax(axis=1))


def run_episodes(environments: Any, parameters: Array, seeds: list[int]) -> Array:
    """Returns the sum of the rewards in each environment's first episode."""
    observations, info = environments.reset(seed=seeds)
    returns = numpy.zeros(len(seeds))
    is_running = numpy.ones(len(seeds), bool)
    while is_running.any():
        actions = select_actions(parameters, observations, info["action_mask"])
        observations, rewards, terminations, _, info = environments.step(actions)
        returns += rewards * is_running
        is_running &= ~terminations
    return returns


def train_parameters(iteration_count: int) -> Array:
    """Follows the gradient that mirrored perturbations estimate, all of which run on the same graphs."""
    random = numpy.random.default_rng(0)
    environments = gymnasium.make_vec(
        "schedlab/Scheduling-v0", POPULATION_SIZE * GRAPHS_PER_ITERATION, workload=WORKLOAD, machine=MACHINE
    )
    parameters = random.normal(0, NOISE, PARAMETER_COUNT)
    for iteration in range(iteration_count):
        noise = random.normal(size=(POPULATION_SIZE // 2, PARAMETER_COUNT))
        noise = numpy.concatenate([noise, -noise])
        population = numpy.repeat(parameters + NOISE * noise, GRAPHS_PER_ITERATION, axis=0).astype(numpy.float32)
        seeds = random.integers(1001, 2**32, GRAPHS_PER_ITERATION).tolist() * POPULATION_SIZE
        returns = run_episodes(environments, population, seeds).reshape(POPULATION_SIZE, -1).mean(axis=1)
        ranks = returns.argsort().argsort() / (POPULATION_SIZE - 1) - 0.5
        parameters += LEARNING_RATE / (NOISE * POPULATION_SIZE) * ranks @ noise
        if iteration % 20 == 0:
            print(f"iteration {iteration}: mean return {returns.mean():.3f}", flush=True)
    return parameters.astype(numpy.float32)


def main() -> None:
    parameters = train_parameters(int(sys.argv[1]) if len(sys.argv) > 1 else 200)

    def learned(observation: Array, action_mask: Array) -> int:
        return int(select_actions(parameters[None], observation[None], action_mask[None])[0])

    policies: list[str | type[schedlab.Policy]] = ["eager", "dmda", "heft", schedlab.make_policy(learned)]
    results = schedlab.run_sweep(WORKLOAD, MACHINE, policies, TEST_SEEDS)
    for baseline in ("eager", "dmda", "heft"):
        row = schedlab.compare_policies(results, baseline).loc["learned"]
        interval = f"{row['speedup_low']:.3f} to {row['speedup_high']:.3f}"
        print(
            f"speed-up over {baseline}: {row['speedup']:.3f} ({interval}), {row['wins']} wins, {row['losses']} losses"
        )


if __name__ == "__main__":
    main()
