"""Runs the `schedlab` command in a subprocess, which keeps crashes, forks and signal handlers out of this one."""

import codecs
import os
import re
import selectors
import subprocess
import sys
from collections.abc import Callable, Sequence

from schedlab._library import NATIVE_DIRECTORY
from schedlab._native._core import InputError, RunError

_ERROR_PREFIX = re.compile(r"^schedlab: (?!compiling|measuring|waiting|backtrace)", re.MULTILINE)
_PROGRESS_LINE = re.compile(r"^(running|checking) \d+/\d+.* left\n", re.MULTILINE)


def run_command(arguments: Sequence[str], on_lines: Callable[[int], object] = lambda count: None) -> list[str]:
    """Returns the lines of standard output, and calls on_lines(count) as they arrive.

    Notes and warnings go to sys.stderr. An error that ends the command is raised, but a failed run is only a result.
    """
    search_path = os.pathsep.join(os.path.abspath(directory) for directory in sys.path)
    environment = os.environ | {"SCHEDLAB_PYTHON": sys.executable, "PYTHONPATH": search_path}
    with subprocess.Popen(
        [NATIVE_DIRECTORY / "schedlab", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=environment,
    ) as process:
        try:
            output, messages = _read_until_exit(process, on_lines)
            status = process.wait()
        finally:
            process.terminate()
    errors = list(_ERROR_PREFIX.finditer(messages))
    if status == 0 or (status in (1, 2) and output and not errors):
        _forward_messages(messages)
        return output.split("\n")[:-1]
    start, end = errors[-1].span() if errors else (0, 0)
    _forward_messages(messages[:start])
    message = messages[end:].strip() or f"schedlab {arguments[0]} ended with status {status}"
    raise InputError(message) if status == 2 else RunError(message)


def _forward_messages(messages: str) -> None:
    sys.stderr.write(_PROGRESS_LINE.sub("", messages))


def _read_until_exit(process: subprocess.Popen[bytes], on_lines: Callable[[int], object]) -> tuple[str, str]:
    """Returns standard output, and the end of standard error that has not been forwarded."""
    assert process.stdout is not None and process.stderr is not None
    output = bytearray()
    messages = ""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        selector.register(process.stderr, selectors.EVENT_READ)
        while selector.get_map():
            error = _ERROR_PREFIX.search(messages)
            size = error.start() if error else messages.rfind("\n") + 1
            _forward_messages(messages[:size])
            messages = messages[size:]
            for key, _ in selector.select():
                block = os.read(key.fd, 1 << 16)
                if not block:
                    selector.unregister(key.fileobj)
                elif key.fileobj is process.stdout:
                    output += block
                    on_lines(block.count(b"\n"))
                else:
                    messages += decoder.decode(block)
    return output.decode(errors="replace"), messages
