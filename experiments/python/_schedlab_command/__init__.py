"""The `schedlab` command. It does not import the package schedlab, whose dependencies take longer than a short run."""

import ctypes
import os
import signal
import sys


def main() -> None:
    """Replaces this process with the native program, which returns to this interpreter for a Python policy."""
    program = os.path.join(os.path.dirname(os.path.dirname(__file__)), "schedlab", "_native", "schedlab")
    os.environ["SCHEDLAB_PYTHON"] = sys.executable
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    _require_libraries(program)
    os.execv(program, ["schedlab", *sys.argv[1:]])


def _require_libraries(program: str) -> None:
    """Exits with the package's message if a system library is missing, which the dynamic loader would not explain."""
    try:
        ctypes.CDLL(os.path.join(os.path.dirname(program), "lib", "libschedlab.so"))
    except OSError:
        try:
            import schedlab  # noqa: F401
        except ImportError as error:
            sys.exit(f"schedlab: {error}")
