"""The command line inside an interpreter, which a .py policy needs: `python -m schedlab`."""

import io
import os
import signal
import sys
from typing import NoReturn

from schedlab._native import _core
from schedlab._policy_file import load_policy_file


class _UnavailableInput(io.TextIOBase):
    """The standard input of a forked run. Reading the terminal would stop it until its timeout."""

    def readline(self, size: int | None = -1) -> NoReturn:
        raise _core.RunError("a run cannot read from the terminal; to use pdb or input(), add --in-process")


def _replace_input() -> None:
    sys.stdin = _UnavailableInput()


def main(arguments: list[str]) -> int:
    """Runs a command, and returns its exit status."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # A sweep runs one simulation on each core, and an OpenMP thread pool deadlocks in a fork.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.register_at_fork(after_in_child=_replace_input)
    # Standard output carries the results. A fork exits without flushing.
    sys.stdout = sys.stderr = io.TextIOWrapper(io.FileIO(2, "w", closefd=False), write_through=True, errors="replace")
    launcher = [sys.executable, "-P", "-m", "schedlab"]
    return _core.run_command_line(launcher, [os.fsencode(argument) for argument in arguments], load_policy_file)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
