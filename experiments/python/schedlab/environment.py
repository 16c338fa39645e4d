"""The Gymnasium environment schedlab/Scheduling-v0."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self, SupportsIndex

import gymnasium
import numpy
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from schedlab import _arguments, observations
from schedlab._arguments import Keys, WorkloadLike
from schedlab._files import PathLike
from schedlab._native import _core
from schedlab._native._core import InputError
from schedlab.experiments import Result, run_experiment
from schedlab.observations import DEFAULT_CANDIDATE_LIMIT, TASK_FEATURES

_SEED_LIMIT = 2**53


class _Arguments:
    """The arguments of an environment. It keeps the Workload objects whose files the episodes read."""

    def __init__(
        self, workload: object, machine: PathLike, candidate_limit: int, reward: str, settings: dict[str, object]
    ) -> None:
        if "seed" in settings:
            raise InputError("an environment has no setting seed; pass it to reset()")
        names = [name.lower() for name in _core.Reward.__members__]
        if reward not in names:
            raise InputError(f"reward ({reward!r}) must be one of {', '.join(names)}")
        if candidate_limit < 1:
            raise InputError(f"candidate_limit ({candidate_limit}) must be at least 1")
        self.workloads = _arguments.list_values(workload)
        self.machine = machine
        self.candidate_limit = candidate_limit
        self.reward = reward
        self.settings = settings

    def format_native(self) -> tuple[Keys, int, _core.Reward]:
        keys = _arguments.format_options(machine=self.machine) | _arguments.format_settings(self.settings)
        keys["workload"] = _arguments.format_workloads(self.workloads)
        return keys, self.candidate_limit, _core.Reward[self.reward.upper()]


class _LegalActions(spaces.Discrete):
    """A Discrete space whose sample() without a mask returns a legal action.

    From seed() until the next reset or step, that is action 0, the only one that is legal in every state.
    """

    def __init__(self, count: int, native: _core.SingleEnvironment) -> None:
        super().__init__(count)
        self._native: _core.SingleEnvironment | None = native
        self._seeded_call_count = -1

    def seed(self, seed: int | None = None) -> Any:
        if seed is not None and self._native is not None:
            self._seeded_call_count = self._native.call_count
        return super().seed(seed)

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        native = self._native
        if mask is not None or probability is not None or native is None:
            return super().sample(None if mask is None else numpy.asarray(mask, numpy.int8), probability)
        if not native.has_episode or native.is_done or native.call_count == self._seeded_call_count:
            return numpy.int64(0)
        return super().sample(native.get_action_mask().view(numpy.int8))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_native": None}


class SchedulingEnvironment(gymnasium.Env[Any, SupportsIndex]):
    """An episode is one simulation, and a step answers the offer of a free worker.

    Action i < candidate_limit commits the i-th oldest ready task that the worker can run, and action candidate_limit
    leaves it idle. The observation has a row for each action. A seed selects an instance of `workload`, or of one of
    a list of workloads.
    """

    def __init__(
        self,
        workload: WorkloadLike | Iterable[WorkloadLike] = "layered",
        machine: PathLike = "textbook",
        *,
        candidate_limit: int = DEFAULT_CANDIDATE_LIMIT,
        observation: str = "array",
        reward: str = "elapsed_time",
        render_mode: None = None,
        **settings: object,
    ) -> None:
        if render_mode is not None:
            raise InputError("the environment has no render_mode; use plot_gantt(environment.get_result().get_trace())")
        self._arguments = _Arguments(workload, machine, candidate_limit, reward, settings)
        self._observes_graph = observations.is_graph_observation(observation)
        self._attach(_core.SingleEnvironment(*self._arguments.format_native(), self._observes_graph))
        self.observation_space = (
            observations.make_graph_space(candidate_limit, self._native.worker_count)
            if self._observes_graph
            else observations.make_feature_space(candidate_limit + 1, len(TASK_FEATURES))
        )

    def _attach(self, native: _core.SingleEnvironment) -> None:
        self._native = native
        self.action_space = _LegalActions(self._arguments.candidate_limit + 1, native)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Starts the run that has `seed` in run_experiment(), or else a random seed. It is in info["seed"]."""
        if options:
            raise InputError(f"reset() takes no options, but got {', '.join(options)}")
        super().reset(seed=seed)
        observation, info = self._native.reset(int(self.np_random.integers(_SEED_LIMIT)) if seed is None else seed)
        return observations.wrap_graph_arrays(observation) if self._observes_graph else observation, info

    def step(self, action: SupportsIndex) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """An illegal action raises InputError and changes nothing. The last step sets info["makespan"]."""
        result = self._native.step(action)
        return (observations.wrap_graph_arrays(result[0]), *result[1:]) if self._observes_graph else result

    def action_masks(self) -> NDArray[numpy.bool_]:
        """Returns info["action_mask"], under the name that sb3-contrib calls."""
        return self._native.get_action_mask()  # type: ignore[no-any-return]

    @property
    def worker(self) -> int:
        """The worker that is offered."""
        return self._native.worker

    @property
    def candidates(self) -> list[int]:
        """The task of each legal action other than idling."""
        return self._native.candidates

    def get_result(self) -> Result:
        """Returns the result and the trace of the episode that has just ended."""
        if not (self._native.has_episode and self._native.is_done):
            raise InputError("get_result() requires an episode that has ended")
        actions, arguments = iter(self._native.actions), self._arguments
        policy = observations.make_policy(lambda _: next(actions), "episode", candidate_limit=arguments.candidate_limit)
        workload = self._native.workload
        return run_experiment(workload, arguments.machine, policy, seed=self._native.seed, **arguments.settings)  # type: ignore[arg-type]

    def clone(self) -> Self:
        """Returns an independent environment in the same state, in time proportional to the steps so far."""
        clone = object.__new__(type(self))
        vars(clone).update(vars(self), _np_random=copy.deepcopy(self._np_random))
        clone._attach(self._native.clone())
        return clone

    def __copy__(self) -> Self:
        return self.clone()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.clone()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_native": (self._native.seed, self._native.actions) if self._native.has_episode else None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._attach(_core.SingleEnvironment(*self._arguments.format_native(), self._observes_graph))
        if state["_native"] is not None:
            self._native.repeat_actions(*state["_native"])


class SchedulingVectorEnvironment(VectorEnv):
    """Steps `num_envs` environments in one call. One that has ended ignores its next action, and starts anew.

    By default it uses a thread for every four environments, up to the number of cores.
    """

    metadata: ClassVar[dict[str, Any]] = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # type: ignore[misc]

    def __init__(
        self,
        num_envs: int = 1,
        workload: WorkloadLike | Iterable[WorkloadLike] = "layered",
        machine: PathLike = "textbook",
        *,
        candidate_limit: int = DEFAULT_CANDIDATE_LIMIT,
        observation: str = "array",
        reward: str = "elapsed_time",
        thread_count: int | None = None,
        **settings: object,
    ) -> None:
        if observations.is_graph_observation(observation):
            raise InputError("graphs have no fixed size; pass vectorization_mode='sync' to gymnasium.make_vec()")
        if num_envs < 1:
            raise InputError(f"num_envs ({num_envs}) must be at least 1")
        self._arguments = _Arguments(workload, machine, candidate_limit, reward, settings)
        keys, _, native_reward = self._arguments.format_native()
        self._native = _core.VectorEnvironment(keys, candidate_limit, native_reward, num_envs, thread_count)
        self.num_envs = num_envs
        self.single_action_space = spaces.Discrete(candidate_limit + 1)
        self.single_observation_space = observations.make_feature_space(candidate_limit + 1, len(TASK_FEATURES))
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)

    def reset(
        self, *, seed: int | Sequence[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Environment i gets seed + i, or the i-th of a list of seeds. That also determines its later episodes."""
        if options:
            raise InputError(f"reset() takes no options, but got {', '.join(options)}")
        if seed is None:
            seeds = self.np_random.integers(_SEED_LIMIT, size=self.num_envs).tolist()
        else:
            seeds = list(range(seed, seed + self.num_envs) if isinstance(seed, int) else map(int, seed))
            super().reset(seed=seeds[0] if seeds else None)
        observation, masks = self._native.reset(seeds)
        return observation, self._make_info(masks)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """An illegal action raises InputError and changes nothing. info["_makespan"] marks the ended episodes."""
        actions = numpy.asarray(actions).astype(numpy.int64, order="C", casting="same_kind", copy=False)
        observation, masks, rewards, terminations, makespans = self._native.step(actions)
        info = self._make_info(masks)
        if terminations.any():
            info |= {"makespan": makespans, "_makespan": terminations.copy()}
        return observation, rewards, terminations, numpy.zeros(self.num_envs, bool), info

    @property
    def seeds(self) -> list[int]:
        """The seed of each current episode."""
        return self._native.seeds

    def _make_info(self, masks: NDArray[numpy.bool_]) -> dict[str, Any]:
        return {"action_mask": masks, "_action_mask": numpy.ones(self.num_envs, bool)}


gymnasium.register(
    "schedlab/Scheduling-v0",
    entry_point=f"{__name__}:SchedulingEnvironment",
    vector_entry_point=f"{__name__}:SchedulingVectorEnvironment",
    order_enforce=False,  # step() checks the order itself.
    disable_env_checker=True,
)
