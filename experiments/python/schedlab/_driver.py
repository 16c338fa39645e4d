"""Connects a Python policy to the engine."""

import functools
import inspect
import operator
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy

from schedlab._native import _core
from schedlab._native._core import Context, Features, InputError, Prefetch, RunError
from schedlab.policy import Policy, StaticPolicy

PolicyClass: TypeAlias = "type[Policy] | functools.partial[Policy]"

_CALLBACK_NAMES = [name for name in vars(Policy) if name.startswith(("on_", "select_"))]


def split_policy(policy: PolicyClass) -> tuple[type[Policy], dict[str, Any]]:
    """Returns the class of `policy` and the keyword arguments that functools.partial has bound."""
    policy_class, keywords = policy, {}
    if isinstance(policy, functools.partial) and not policy.args:
        policy_class, keywords = policy.func, policy.keywords  # type: ignore[assignment]
    if not (isinstance(policy_class, type) and issubclass(policy_class, Policy)):
        raise InputError(
            f"policy ({policy!r}) must be a name, a file, a subclass of schedlab.Policy, or a functools.partial of one"
            " with keyword arguments; schedlab.make_policy() converts a function"
        )
    return policy_class, keywords


def find_overridden_callbacks(policy_class: type[Policy]) -> list[str]:
    """Returns the callbacks that the engine must call, after checking that the class defines the right ones."""
    names = [name for name in _CALLBACK_NAMES if getattr(policy_class, name) is not getattr(Policy, name)]
    prefix = f"policy {policy_class.__name__}"
    for name in dir(policy_class):
        if name.startswith("on_") and name not in _CALLBACK_NAMES and callable(getattr(policy_class, name)):
            raise InputError(
                f"{prefix}: {name}() would never be called; the callbacks are {', '.join(_CALLBACK_NAMES)}"
            )
    if issubclass(policy_class, StaticPolicy):
        if policy_class.make_plan is StaticPolicy.make_plan:
            raise InputError(f"{prefix} must define make_plan()")
        if "select_task" in names:
            raise InputError(f"{prefix} follows its plan, so it must not define select_task()")
    elif "select_task" not in names and not hasattr(policy_class, "_make_native_policy"):
        raise InputError(f"{prefix} must define select_task()")
    return names


class ErrorRecorder:
    """Keeps the exception that stopped a run, which cannot propagate through the engine."""

    has_policy = False
    name = "built-in"

    def __init__(self) -> None:
        self.error: BaseException | None = None

    def record_error(self, error: BaseException) -> str:
        """Returns the status of the failed run."""
        self.error = error
        stack = traceback.extract_tb(error.__traceback__)
        frames = [frame for frame in stack if Path(frame.filename).parent != Path(__file__).parent]
        location = f" at {frames[-1].filename}:{frames[-1].lineno} in {frames[-1].name}" if frames else ""
        if isinstance(error, RunError | InputError):
            return f"{error}{location}"
        return f"policy {self.name} raised {traceback.format_exception_only(error)[-1].strip()}{location}"


class PolicyDriver(ErrorRecorder):
    """Describes a policy class, and constructs an instance for each run."""

    has_policy = True

    def __init__(self, policy: PolicyClass) -> None:
        super().__init__()
        self._policy_class, self._keywords = split_policy(policy)
        self._callback_names = find_overridden_callbacks(self._policy_class)
        self.name = self._policy_class.__name__
        self.uses_estimates = bool(self._policy_class.uses_estimates)
        self.features = Features(self._policy_class.features)
        if getattr(self._policy_class, "prefetch", None) in (Prefetch.NONE, Prefetch.AHEAD):
            self.features = Features.NONE
        self._parameters = list_parameters(self._policy_class)
        self.parameter_defaults = {
            name: format_value(self._keywords.get(name, parameter.default)) or ""
            for name, parameter in self._parameters.items()
        }

    def start_run(self, context: Context) -> tuple[dict[str, Callable[..., Any]], _core.NativePolicy | None]:
        """Returns the bound callbacks of a new instance, and the C++ policy that makes its decisions, if any."""
        options = context.options
        keywords = {name: self._parse_key(options, name) for name in self._parameters if options.has(name)}
        policy = self._policy_class(context, **(self._keywords | keywords))
        vars(policy).setdefault("context", context)
        callbacks = {name: getattr(policy, name) for name in self._callback_names}
        if isinstance(policy, StaticPolicy):
            return callbacks, _follow_plan(policy)
        return callbacks, getattr(policy, "_make_native_policy", lambda: None)()

    def _parse_key(self, options: _core.Options, name: str) -> object:
        """Parses a key as the type of its annotation, or else of its default."""
        parameter = self._parameters[name]
        parsers = {"bool": options.get_flag, "float": options.get_number, "int": options.get_integer}
        annotation = getattr(parameter.annotation, "__name__", str(parameter.annotation)).removesuffix(" | None")
        type_name = type(parameter.default).__name__ if parameter.annotation is parameter.empty else annotation
        if parameter.annotation is parameter.empty and type_name not in ("bool", "float", "str"):
            return _parse_literal(options.get_text(name))
        return parsers.get(type_name, options.get_text)(name)


def list_parameters(policy_class: type[Policy]) -> dict[str, inspect.Parameter]:
    """Returns the named parameters of the constructor after `context`."""
    parameters = list(inspect.signature(policy_class).parameters.values())[1:]
    return {
        parameter.name: parameter
        for parameter in parameters
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    }


def format_value(value: object) -> str | None:
    """Returns the command line's spelling of a boolean, a number or a text, and otherwise None."""
    if hasattr(value, "dtype") and getattr(value, "shape", None) == ():
        value = value.item()  # type: ignore[attr-defined]
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float | str | Path) else None


def _parse_literal(text: str) -> object:
    for parse in (int, float):
        try:
            return parse(text)
        except ValueError:
            continue
    return text


def _follow_plan(policy: StaticPolicy) -> _core.NativePolicy:
    context = policy.context

    def make_plan(job_context: Context) -> list[list[int]]:
        policy.context = job_context
        try:
            plan = policy.make_plan()
        finally:
            policy.context = context
        try:
            return [numpy.array(list(map(operator.index, tasks)), numpy.uint32).tolist() for tasks in plan]
        except (TypeError, OverflowError):
            message = f"make_plan() must return a list of tasks for each worker, but returned {plan!r:.200}"
            raise TypeError(message) from None

    if policy.prefetch is Prefetch.TIMED:
        return _core.make_static_policy(context, make_plan)
    return _core.follow_plan(context, make_plan(context), policy.prefetch)
