"""Loads a policy from a .py file, for the command line."""

import importlib.machinery
import itertools
import mmap
import os
import random
import site
import sys
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy

from schedlab._driver import PolicyClass, PolicyDriver
from schedlab._native._core import Context, InputError, NativePolicy
from schedlab.policy import Policy

_module_numbers = itertools.count()


class FileDriver(PolicyDriver):
    """Drives a policy whose runs each have a fork of this process."""

    def __init__(self, policy: PolicyClass) -> None:
        super().__init__(policy)
        self._has_printed_traceback = mmap.mmap(-1, 1)  # All forks share it.

    def start_run(self, context: Context) -> tuple[dict[str, Callable[..., Any]], NativePolicy | None]:
        """Seeds the global generators, which would otherwise be equal in all runs or differ in each."""
        seed = context.random.derive_seed(0)
        random.seed(seed)
        numpy.random.seed(seed)
        if "torch" in sys.modules:
            sys.modules["torch"].manual_seed(seed)
        return super().start_run(context)

    def record_error(self, error: BaseException) -> str:
        if not self._has_printed_traceback[0] and not isinstance(error, InputError):
            self._has_printed_traceback[0] = 1
            sys.stderr.write(_format_traceback(error))
        return super().record_error(error)


def load_policy_file(file: str) -> tuple[PolicyDriver, list[str]]:
    """Executes `file`. Returns its policy, and the user's other modules and data files that it has read."""
    path = Path(file).absolute()
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"{file}: cannot read: {error.strerror}") from None
    module = types.ModuleType(f"schedlab_policy_{next(_module_numbers)}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(path.parent))
    previous_modules = set(sys.modules)
    read_files: set[str] = set()
    is_loading = True

    def record_read(event: str, arguments: tuple[Any, ...]) -> None:
        if is_loading and event == "open" and not isinstance(arguments[0], int) and not arguments[2] & os.O_ACCMODE:
            read_files.add(os.path.abspath(os.fsdecode(arguments[0])))

    sys.addaudithook(record_read)
    try:
        exec(compile(source, path, "exec"), vars(module))
    except BaseException as error:
        raise InputError(f"{file} cannot be loaded:\n{_format_traceback(error).rstrip()}") from None
    finally:
        is_loading = False
    # The next policy imports the user's modules again, so that they count among its files too.
    for name in set(sys.modules) - previous_modules:
        module_file = vars(sys.modules[name]).get("__file__") if isinstance(sys.modules[name], types.ModuleType) else ""
        if module_file and _is_user_file(module_file):
            read_files.add(module_file)
            if not module_file.endswith(tuple(importlib.machinery.EXTENSION_SUFFIXES)):
                del sys.modules[name]
    return FileDriver(_find_policy(file, module)), sorted(filter(_is_user_file, read_files))


def _is_user_file(file: str) -> bool:
    installed = [Path(os.__file__).parent, Path(__file__).parent, *site.getsitepackages(), site.getusersitepackages()]
    system = ["/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share", Path.home() / ".cache"]
    return (
        os.path.isfile(file)
        and not file.endswith(".pyc")
        and not any(Path(file).is_relative_to(str(directory)) for directory in [*installed, *system])
    )


def _find_policy(file: str, module: types.ModuleType) -> PolicyClass:
    """Returns the variable `policy`, or else the only class that the file defines and does not derive from."""
    if "policy" in vars(module):
        return vars(module)["policy"]  # type: ignore[no-any-return]
    classes = {
        value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, Policy) and value.__module__ == module.__name__
    }
    leaves = classes - {base for policy_class in classes for base in policy_class.__mro__[1:]}
    if len(leaves) != 1:
        names = ", ".join(sorted(leaf.__name__ for leaf in leaves)) or "none"
        raise InputError(
            f"{file} must define one subclass of schedlab.Policy, or assign one to `policy`; it defines {names}"
        )
    return leaves.pop()


def _format_traceback(error: BaseException) -> str:
    """Formats `error` from the first frame of the user's code."""
    frame = error.__traceback__
    while frame is not None and Path(frame.tb_frame.f_code.co_filename).parent == Path(__file__).parent:
        frame = frame.tb_next
    return "".join(traceback.format_exception(type(error), error, frame))
