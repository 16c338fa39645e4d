import os
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest

import schedlab

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def isolate_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def source_directory():
    return Path(__file__).parents[2]


@pytest.fixture
def run_command():
    def run(*arguments, **options):
        program = Path(schedlab.__file__).parent / "_native/schedlab"
        environment = os.environ | {"SCHEDLAB_PYTHON": sys.executable} | options.pop("env", {})
        return subprocess.run([program, *arguments], capture_output=True, text=True, env=environment, **options)

    return run


@pytest.fixture
def simgrid():
    if not (Path(schedlab.__file__).parent / "_native/lib/schedlab/simgrid.so").exists():
        pytest.skip("built without SimGrid")


@pytest.fixture
def platform(simgrid, source_directory):
    return str(source_directory / "experiments/configs/inputs/two_sites.xml")
