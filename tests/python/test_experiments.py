import functools
import json
import math
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot
from sample_policies import Failing, Fifo, Heft

import schedlab


def test_any_machines_alternate_and_simgrid_stays_outside(platform, run_command):
    cholesky, layered = "cholesky:tiles=6,tile=960,precision=single", "layered:tasks=40,ccr=1"
    cases = [(cholesky, "h100"), (layered, platform), (cholesky, "h100x4"), (layered, f"{platform}:hosts=2")]
    for workload, machine in cases:
        process = run_command(
            "run", "--workload", workload, "--machine", machine, "--json", "--policy=eager", "--policy=heft"
        )
        expected = [json.loads(line)["makespan"] for line in process.stdout.splitlines()]
        for policies in (["eager", "heft"], [Fifo, Heft]):
            assert [schedlab.run_experiment(workload, machine, policy).makespan for policy in policies] == expected
    assert "libsimgrid" not in Path("/proc/self/maps").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"workload": "layerd"}, "layered"),
        ({"workload": "layered:tasks=-1"}, "tasks"),
        ({"machine": "bad.xml"}, "bad.xml"),
        ({"policy": "heftt"}, "heft"),
        ({"seed": [1, 2]}, "run_sweep"),
        ({"seed": "many"}, "seed"),
        ({"duration": "sampled"}, "unknown setting 'duration'"),
        ({"estimates": "noisy"}, "estimates"),
        ({"machine": None}, "no machine"),
        ({"machine": {}}, "must be a string"),
    ],
)
def test_bad_input_raises_an_input_error(arguments, message):
    Path("bad.xml").write_text('<?xml version="1.0"?><platform version="4.1"><zone id="z" routing="No"/></platform>')
    with pytest.raises(schedlab.InputError, match=message):
        schedlab.run_experiment(**{"workload": "layered", "machine": "textbook", "policy": "eager"} | arguments)


def test_a_trace_agrees_with_its_result_and_replays():
    result = schedlab.run_experiment("layered:tasks=50,ccr=1", "textbook", Heft, seed=3)
    trace = result.get_trace()
    assert len(trace.tasks) == 50 and trace.tasks["end"].max() == result.makespan
    assert trace.tasks["duration"].sum() == pytest.approx(result.utilisation * 4 * result.makespan)
    assert trace.transfers["bytes"].sum() == result.bytes_transferred
    assert result.energy is None and result.policy == "Heft"
    trace.save("run.json.zst")
    assert schedlab.load_trace("run.json.zst").tasks.equals(trace.tasks)
    assert schedlab.replay_trace("run.json.zst").makespan == result.makespan
    eager = schedlab.run_experiment("layered:tasks=50,ccr=1", "textbook", "eager", seed=3)
    assert schedlab.replay_trace(trace, policy=Fifo).makespan == pytest.approx(eager.makespan)


def test_check_finds_an_overlap():
    schedlab.run_experiment("independent:tasks=4", "textbook").get_trace().save("run.json")
    document = json.loads(Path("run.json").read_text())
    document["tasks"][1]["worker"] = document["tasks"][0]["worker"]
    Path("run.json").write_text(json.dumps(document))
    assert "overlap" in set(schedlab.check_trace("run.json")["rule"])


def test_bounds_of_equal_tasks():
    workload = schedlab.Workload.from_cost_matrix([[3, 3]] * 4)
    assert schedlab.compute_bounds(workload, "textbook")["lower_bound"] == pytest.approx(6)


def test_a_sweep_is_compared_by_paired_runs():
    workloads = ["layered:tasks=20", "layered:tasks=40"]
    results = schedlab.run_sweep(workloads, "textbook", ["heft", Fifo], range(6), "out", keep_traces=True)
    assert len(results) == 24 and set(results["policy"]) == {"heft", "Fifo"}
    assert schedlab.load_trace(results["trace"][0]).makespan == results["makespan"][0]
    small = results[results["workload.tasks"] == 20]
    makespans = small.pivot(index="seed", columns="policy", values="makespan")
    row = schedlab.compare_policies(small, baseline=Fifo).loc["heft"]
    logarithms = [math.log(ratio) for ratio in makespans["Fifo"] / makespans["heft"]]
    half_width = 2.570582 * statistics.stdev(logarithms) / math.sqrt(6)  # Student's t with 5 degrees of freedom.
    assert row["speedup"] == pytest.approx(math.exp(statistics.mean(logarithms)))
    assert row["speedup_high"] == pytest.approx(math.exp(statistics.mean(logarithms) + half_width))
    assert schedlab.compare_policies("out", "heft").equals(
        schedlab.compare_policies(schedlab.load_results("out"), "heft")
    )
    assert len(schedlab.compare_policies(results, "heft", by="tasks")) == 4


def test_a_failed_run_does_not_stop_a_sweep(capsys):
    results = schedlab.run_sweep("layered:tasks=20", "textbook", ["eager", Failing], [1, 2])
    assert list(results["makespan"].isna()) == [False, True, False, True]
    assert "ZeroDivisionError" in results["status"][1] and "return 1 // 0" in capsys.readouterr().err
    assert schedlab.compare_policies(results).loc["Failing", "failed"] == 2


def test_a_sweep_refuses_bad_input():
    with pytest.raises(schedlab.InputError, match="^unknown policy 'heftt'"):
        schedlab.run_sweep("layered", "textbook", ["eager", "heftt"])
    with pytest.raises(schedlab.InputError, match="two different policies"):
        schedlab.run_sweep("layered", "textbook", [type("Same", (base,), {}) for base in (Fifo, Heft)])


def test_the_keywords_of_a_partial_become_parameters():
    class Skipping(Fifo):
        def __init__(self, context, limit=4):
            super().__init__(context)
            self.limit = limit

        def select_task(self, worker):
            return super().select_task(worker) if worker < self.limit else None

    policies = [functools.partial(Skipping, limit=limit) for limit in (1, 2)]
    results = schedlab.run_sweep(schedlab.Workload.from_cost_matrix([[1, 1]] * 4), "textbook", policies)
    assert results.set_index("policy.limit")["makespan"].to_dict() == {1: 4, 2: 2}


def test_a_sweep_resumes_in_another_interpreter_until_the_class_changes():
    script = """{padding}
import schedlab
INDEX = {index}
class Mine(schedlab.Policy):
    def __init__(self, context): super().__init__(context); self.queue = []
    def on_task_ready(self, task, released_by): self.queue.append(task)
    def select_task(self, worker): return self.queue.pop(INDEX if "a" in {{"a", "b", "c", "d"}} else 0)
schedlab.run_sweep("layered:tasks=20", "textbook", Mine, [1, 2], "out")
"""
    for number, (index, expected) in enumerate([(0, "2 ran"), (0, "0 ran"), (-1, "2 ran")]):
        Path(f"cell{number}.py").write_text(script.format(padding="\n" * number, index=index))
        assert expected in subprocess.run([sys.executable, f"cell{number}.py"], capture_output=True, text=True).stderr
    assert len(schedlab.load_results("out")) == 2


def test_figures_show_the_figures_of_the_tables():
    machines = [f"textbook:workers={count}" for count in (16, 2, 4)]
    results = schedlab.run_sweep("layered:tasks=30", machines, ["eager", "heft"], range(4))
    table = schedlab.compare_policies(results)
    assert list(schedlab.plot_comparison(results).axes[0].containers[0][0].get_xdata()) == list(table["speedup"])
    curve = schedlab.plot_scaling(results, "workers").axes[0].containers[1][0]
    means = results[results["policy"] == "heft"].groupby("machine.workers")["makespan"].mean()
    assert list(curve.get_xdata()) == [2, 4, 16] and list(curve.get_ydata()) == pytest.approx(list(means))
    profile = schedlab.plot_performance_profile(results).axes[0].lines[1]
    assert profile.get_ydata()[1] == pytest.approx(table.eval("(wins + ties) / 12")["heft"])
    figure = schedlab.plot_gantt(schedlab.run_experiment("layered:tasks=30", "textbook"))
    assert sum(len(bars.get_paths()) for bars in figure.axes[0].collections) == 30
    figure.savefig("gantt.pdf")
    pyplot.close("all")
