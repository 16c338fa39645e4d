"""Observations, and the policies that act on them."""

import inspect
import operator
from collections.abc import Callable
from typing import Any, SupportsIndex

import gymnasium
import numpy
from gymnasium import spaces

from schedlab._native import _core
from schedlab._native._core import Features, InputError
from schedlab.policy import Policy

DEFAULT_CANDIDATE_LIMIT = 16

TASK_FEATURES, IDLE_FEATURES, NODE_FEATURES, WORKER_FEATURES = map(tuple, _core.list_feature_names())


def is_graph_observation(observation: str) -> bool:
    if observation not in ("array", "graph"):
        raise InputError(f"observation ({observation!r}) must be 'array' or 'graph'")
    return observation == "graph"


def make_feature_space(*shape: int) -> spaces.Box:
    return spaces.Box(0, _core.max_feature_value, shape, numpy.float32)


def make_graph_space(candidate_limit: int, worker_count: int) -> gymnasium.Space[Any]:
    return spaces.Dict(
        actions=make_feature_space(candidate_limit + 1, len(TASK_FEATURES)),
        candidates=spaces.Box(-1, 2**32, (candidate_limit,), numpy.int64),
        graph=spaces.Graph(make_feature_space(len(NODE_FEATURES)), make_feature_space(1)),
        workers=make_feature_space(worker_count, len(WORKER_FEATURES)),
    )


def wrap_graph_arrays(arrays: tuple[Any, ...]) -> dict[str, Any]:
    actions, candidates, nodes, times, endpoints, workers = arrays
    graph = spaces.GraphInstance(nodes, times, endpoints)
    return {"actions": actions, "candidates": candidates, "graph": graph, "workers": workers}


def make_policy(
    select_action: Callable[..., SupportsIndex],
    name: str | None = None,
    *,
    candidate_limit: int = DEFAULT_CANDIDATE_LIMIT,
    observation: str = "array",
) -> type[Policy]:
    """Converts select_action(observation) or select_action(observation, action_mask) to an ordinary policy.

    It receives what the environment with the same `candidate_limit` and `observation` returns, on either back end.
    """
    observes_graph = is_graph_observation(observation)
    if candidate_limit < 1:
        raise InputError(f"candidate_limit ({candidate_limit}) must be at least 1")
    parameters = list(inspect.signature(select_action).parameters.values())
    takes_mask = len(parameters) > 1 and parameters[1].default is inspect.Parameter.empty
    takes_mask |= len(parameters) > 1 and "mask" in parameters[1].name

    def act(arrays: Any, action_mask: Any) -> int:
        value = wrap_graph_arrays(arrays) if observes_graph else arrays
        return operator.index(select_action(value, action_mask) if takes_mask else select_action(value))

    class ActionPolicy(Policy):
        features = Features.ALL

        def _make_native_policy(self) -> _core.NativePolicy:
            return _core.make_action_policy(self.context, act, candidate_limit, observes_graph)

    function_name = getattr(select_action, "__name__", "")
    ActionPolicy.__name__ = name or (function_name if function_name.isidentifier() else "learned")
    return ActionPolicy
