"""Writes a policy class to a .py file, so that other processes and hosts can run it."""

import base64
import hashlib
import io
import linecache
import os
import pickle
import sys
import types
from pathlib import Path
from typing import Any

import cloudpickle

from schedlab._driver import PolicyClass, PolicyDriver, format_value, list_parameters, split_policy
from schedlab._files import make_file_stem, write_atomically
from schedlab._native._core import InputError

_TEMPLATE = '''# Written by schedlab from a Python class. Fingerprint: {fingerprint}
import base64, linecache, pickle

policy, sources = pickle.loads(base64.b64decode("""
{payload}
"""))
linecache.cache.update(sources)
'''


class _FingerprintPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles what determines a policy's behaviour, without what changes from one interpreter to the next."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.source_files: set[str] = set()

    def persistent_id(self, value: object) -> object:
        """Removes the identity of strings, the order of sets of strings, and the name of the running script."""
        if type(value) is str:
            return b"" if value == vars(sys.modules["__main__"]).get("__file__") else ascii(value).encode()
        if isinstance(value, set | frozenset) and all(type(item) is str for item in value):
            return ascii((type(value), sorted(value))).encode()
        return None

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, types.CodeType):
            self.source_files.add(value.co_filename)
            names = (value.co_names, value.co_varnames, value.co_freevars, value.co_argcount, value.co_kwonlyargcount)
            return tuple, ((value.co_code, value.co_consts, value.co_exceptiontable, value.co_flags, names),)
        reduction = super().reducer_override(value)
        if isinstance(value, type) and reduction is not NotImplemented and len(reduction) > 2:
            # The arguments include a random id of the class.
            return (tuple, ((value.__name__, value.__bases__),), *reduction[2:])
        return reduction


def export_policy(policy: PolicyClass, directory: Path) -> str:
    """Returns the spec of `policy` as a file in `directory`. An equal policy leaves an existing file unchanged."""
    PolicyDriver(policy)  # Validates the class.
    policy_class, keywords = split_policy(policy)
    keys = {name: _format_key(value) for name, value in keywords.items()}
    if None in keys.values() or not keys.keys() <= list_parameters(policy_class).keys():
        keys = {}
    else:
        policy = policy_class
    buffer = io.BytesIO()
    pickler = _FingerprintPickler(buffer)
    try:
        pickler.dump(policy)
        # A traceback shows the lines of a notebook's cells only if they accompany the code.
        cells = {file: linecache.getlines(file) for file in pickler.source_files if not os.path.exists(file)}
        payload = cloudpickle.dumps((policy, {file: (0, None, lines, file) for file, lines in cells.items()}))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(f"policy {policy_class.__name__} cannot be sent to another process: {error}") from error
    text = _TEMPLATE.format(
        fingerprint=hashlib.sha256(buffer.getvalue()).hexdigest(), payload=base64.encodebytes(payload).decode().strip()
    )
    file = directory / f"{make_file_stem(policy_class.__name__)}.py"
    if not file.exists() or file.read_text().partition("\n")[0] != text.partition("\n")[0]:
        write_atomically(file, text)
    return str(file) + (":" if keys else "") + ",".join(f"{name}={value}" for name, value in keys.items())


def _format_key(value: object) -> str | None:
    """Returns the spelling of a number or a boolean. Other values might not be parsed back to themselves."""
    return None if isinstance(value, str | Path) else format_value(value)
