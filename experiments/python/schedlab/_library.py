"""Imports the extension, and explains why it cannot be loaded."""

import re
import subprocess
from pathlib import Path

NATIVE_DIRECTORY = Path(__file__).parent / "_native"


def describe_missing_libraries() -> str:
    """Names the shared libraries that the extension and the modules lack, with the command that installs them."""
    files = [*NATIVE_DIRECTORY.glob("_core.*.so"), *NATIVE_DIRECTORY.glob("lib/schedlab/*.so")]
    report = subprocess.run(["ldd", *files], capture_output=True, text=True, check=False).stdout
    missing = set(re.findall(r"(\S+) => not found", report))
    table = (NATIVE_DIRECTORY / "share/schedlab/system-packages.txt").read_text().splitlines()
    rows = [line.split() for line in table if line and not line.startswith("#")]
    packages = {
        library: package for package, *prefixes in rows for library in missing if library.startswith(tuple(prefixes))
    }
    if not packages:
        return ""
    return (
        f"these system libraries are missing: {', '.join(sorted(packages))}. On Debian or Ubuntu, run\n"
        f"  sudo apt-get install {' '.join(sorted(set(packages.values())))}"
    )


try:
    from schedlab._native import _core as _core
except ImportError as error:
    if "GLIBCXX" in str(error) or "CXXABI" in str(error):
        raise ImportError(
            f"{error}\nAnother module has loaded an older C++ library. Import schedlab before it, or run\n"
            f"  export LD_LIBRARY_PATH={NATIVE_DIRECTORY / 'lib/schedlab/runtime'}"
        ) from None
    if not any(NATIVE_DIRECTORY.glob("_core.*.so")):
        raise ImportError("schedlab's extension is not built; run ./bootstrap python") from None
    raise ImportError(describe_missing_libraries() or str(error)) from None
