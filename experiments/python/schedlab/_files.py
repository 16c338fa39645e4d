"""Files that the package writes."""

import os
import re
import tempfile
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


def make_file_stem(name: str) -> str:
    """Returns `name` without the characters that have a meaning in a path, a glob or a spec."""
    return re.sub(r"[^\w-]", "_", name)[:100]


def write_atomically(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent) as directory:
        temporary_file = Path(directory, "new")
        temporary_file.write_text(text, encoding="utf-8")
        temporary_file.replace(file)
