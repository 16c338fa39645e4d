"""Converts arguments to the command line's spelling."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

from schedlab._driver import PolicyClass, format_value
from schedlab._export import export_policy
from schedlab._files import PathLike
from schedlab._native import _core
from schedlab._native._core import InputError
from schedlab._schedule import Schedule
from schedlab.workload import Workload

WorkloadLike: TypeAlias = "PathLike | Workload"
PolicyLike: TypeAlias = "PathLike | PolicyClass | Schedule"
Keys: TypeAlias = dict[str, list[str]]


def list_values(value: object) -> list[object]:
    """Returns the elements of a collection, or else `value` alone."""
    is_collection = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    return list(value) if is_collection else [value]  # type: ignore[call-overload]


def format_values(name: str, value: object) -> list[str]:
    if name == "seed" and isinstance(value, range) and value.step == 1 and value:
        return [f"{value.start}..{value[-1]}"]
    texts = []
    for element in list_values(value):
        text = format_value(os.fspath(element) if isinstance(element, os.PathLike) else element)
        if text is None:
            raise InputError(f"{name} ({element!r}) must be a string, a path, a number or a boolean")
        texts.append(text)
    if not texts:
        raise InputError(f"{name} is empty; give at least one value")
    return texts


def format_settings(settings: Mapping[str, object]) -> Keys:
    names = _core.list_setting_names()
    for name in settings:
        if name not in names:
            raise InputError(f"unknown setting '{name}'; the settings are {', '.join(names)}")
    return {name: format_values(name, value) for name, value in settings.items()}


def format_workloads(workloads: object, directory: Path | None = None) -> list[str]:
    """Returns specs. A workload that was built in Python is written into `directory`, if there is one."""
    specs = [value._export(directory) if isinstance(value, Workload) else value for value in list_values(workloads)]
    return format_values("workload", specs)


def format_policies(policies: object, directory: Path) -> list[str]:
    """Returns specs, after writing each class into `directory`."""
    specs: list[object] = []
    contents: dict[str, str] = {}
    for policy in list_values(policies):
        if isinstance(policy, str | os.PathLike | Schedule):
            specs.append(policy._export(directory) if isinstance(policy, Schedule) else policy)
            continue
        spec = export_policy(policy, directory)  # type: ignore[arg-type]
        file = _core.parse_spec(spec)[0]
        content = Path(file).read_text()
        if contents.setdefault(file, content) != content:
            raise InputError(f"two different policies are named {Path(file).stem}; give each class its own name")
        specs.append(spec)
    return format_values("policy", specs)


def format_flags(keys: Keys) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, values in keys.items() for value in values]


def format_options(**options: object) -> Keys:
    """Formats the options that are not None."""
    return {name: format_values(name, value) for name, value in options.items() if value is not None}
