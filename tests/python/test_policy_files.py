import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import schedlab

RUN = ["run", "--workload", "layered:tasks=30", "--machine", "textbook"]
SOURCE = """
import random
import schedlab
import helper

class Mine(schedlab.Policy):
    uses_estimates = False
    run_count = 0

    def __init__(self, context, is_newest: bool = False, noise=0.0):
        Mine.run_count += 1
        assert Mine.run_count == 1
        self.queue, self.is_newest, self.noise = [], is_newest, noise

    def on_task_ready(self, task, released_by):
        self.queue.append(task)

    def select_task(self, worker):
        helper.visit(worker)
        return self.queue.pop(-1 if self.is_newest or random.random() < self.noise else 0)
"""


@pytest.fixture(autouse=True)
def write_policy(isolate_files):
    Path("mine.py").write_text(SOURCE)
    Path("helper.py").write_text("def visit(worker): pass\n")


def parse_makespans(process):
    assert process.returncode == 0, process.stderr
    return [json.loads(line)["makespan"] for line in process.stdout.splitlines()]


def test_a_file_takes_keys_and_keeps_no_state_between_runs(run_command):
    policies = ["--policy", "eager", "--policy", "mine.py", "--policy", "mine.py:is_newest=true"]
    makespans = parse_makespans(run_command(*RUN, *policies, "--seed", "1..3", "-j1", "--json"))
    assert makespans[0::3] == makespans[1::3] != makespans[2::3]


def test_the_global_generator_follows_the_seed(run_command):
    arguments = ["run", "--workload", "layered:seed=1", *RUN[3:], "--policy", "mine.py:noise=0.5", "--seed", "1..3"]
    makespans = parse_makespans(run_command(*arguments, "--json"))
    assert len(set(makespans)) == 3
    assert makespans == parse_makespans(run_command(*arguments, "--json"))


def test_a_changed_module_invalidates_stored_results(run_command):
    Path("config.json").write_text(json.dumps({"policies": ["mine.py"], "out": "out"}))
    assert "1 ran" in run_command(*RUN, "config.json").stderr
    assert "0 ran" in run_command(*RUN, "config.json").stderr
    Path("helper.py").write_text("def visit(worker): print('visited')\n")
    process = run_command(*RUN, "config.json")
    assert "1 ran" in process.stderr and process.stderr.count("visited") == 30


def test_a_sweep_prints_one_traceback(run_command):
    Path("helper.py").write_text("def visit(worker):\n    raise KeyError(worker)\n")
    process = run_command(*RUN, "--policy", "mine.py", "--seed", "1..3", "--json")
    assert process.returncode == 1
    assert process.stderr.count("    raise KeyError(worker)") == 1
    assert process.stdout.count("policy Mine raised KeyError: 0 at ") == 3


def test_pdb_works_in_process_and_is_refused_elsewhere(run_command):
    Path("helper.py").write_text("def visit(worker):\n    if worker == 3: breakpoint()\n")
    process = run_command(*RUN, "--policy", "mine.py", "--in-process", input="p 'value', 6 * 7\n" + "c\n" * 30)
    assert process.returncode == 0 and "('value', 42)" in process.stderr
    process = run_command(*RUN, "--policy", "mine.py", input="")
    assert process.returncode == 1 and "--in-process" in process.stdout + process.stderr


@pytest.mark.parametrize(
    ("source", "spec", "message"),
    [
        ("def f(:", "mine.py", 'mine.py", line 1'),
        ("x = 1", "mine.py", "it defines none"),
        (SOURCE, "mine.py:nosie=1", "noise"),
        (SOURCE, "mine.py:noise=much", "much"),
        (SOURCE, "absent.py", "absent.py: cannot read"),
    ],
)
def test_an_invalid_file_is_an_input_error(run_command, source, spec, message):
    Path("mine.py").write_text(source)
    process = run_command(*RUN, "--policy", spec)
    assert process.returncode == 2 and message in process.stderr


def test_a_file_with_a_bom_and_crlf_runs(run_command):
    Path("Other.PY").write_bytes(b"\xef\xbb\xbf" + SOURCE.replace("\n", "\r\n").encode())
    first, second = parse_makespans(run_command(*RUN, "--policy", "mine.py", "--policy", "Other.PY", "--json"))
    assert first == second


def test_a_missing_interpreter_is_named(run_command):
    process = run_command(*RUN, "--policy", "mine.py", env={"SCHEDLAB_PYTHON": "/absent/python"})
    assert process.returncode == 2 and "/absent/python" in process.stderr


def test_a_file_runs_for_real(run_command):
    arguments = ["--workload", "layered:tasks=20,cost=1ms", "--machine", "local:cpus=1,gpus=0", "--backend", "real"]
    assert parse_makespans(run_command("run", *arguments, "--policy", "mine.py", "--json"))[0] > 0.01


def test_a_sweep_runs_under_slurm(source_directory):
    if not (shutil.which("sbatch") and Path("/usr/sbin/slurmd").exists()):
        pytest.skip("needs Slurm")
    Path("submit.py").write_text(
        "import schedlab\n"
        "class Lifo(schedlab.Policy):\n"
        "    queue = []\n"
        "    def on_task_ready(self, task, released_by): self.queue.append(task)\n"
        "    def select_task(self, worker): return self.queue.pop()\n"
        "schedlab.submit_sweep('layered:tasks=30', 'textbook', [Lifo, 'mine.py:is_newest=true'], range(4),\n"
        "                      output_directory='out', shard_count=2, wait=True)\n"
    )
    script = source_directory / "tests/experiments/runner/with_slurm.sh"
    status = subprocess.run([script, Path("slurm").absolute(), sys.executable, "submit.py"]).returncode
    if status == 77:
        pytest.skip("this host's name is not a loopback address")
    assert status == 0
    makespans = schedlab.load_results("out").pivot(index="seed", columns="policy", values="makespan")
    assert makespans.shape == (4, 2) and (makespans.nunique(axis=1) == 1).all()
