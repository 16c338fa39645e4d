"""Writing, checking and using traces of a thousand to a million tasks, and the report in a browser."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import SOURCE, Argument, measure, print_table, schedlab

MACHINE = SOURCE / "tests/experiments/replay/small_node.json"
CASES = [
    ("cholesky:tiles=18,tile=256", "", "dmdas"),
    ("cholesky:tiles=84,tile=256", "", "dmdas"),
    ("independent:tasks=1000000,duration=1ms", "", "eager"),
    ("cholesky:tiles=181,tile=256", ":gpu_memory=16GiB", "dmdas"),
    ("cholesky:tiles=181,tile=256", ":gpu_memory=1GiB", "dmdas"),
]

# This script runs after the page has rendered. It forces a layout, so that the timings include it.
TIMING_SCRIPT = """<script>
const measureMilliseconds = (work) => {
  const start = performance.now();
  work();
  document.body.getBoundingClientRect();
  return (performance.now() - start).toFixed(0);
};
const opened = performance.now().toFixed(0);
const toggle = document.querySelector("#timeline input");
const chart = document.querySelector(".gantt");
const frame = chart.getBoundingClientRect();
const point = {clientX: frame.left + 500, clientY: frame.top + 48};
const redraw = [0, 1, 2, 3].map(() => measureMilliseconds(() => toggle.click())).at(-1);
const hover = measureMilliseconds(() => chart.dispatchEvent(new PointerEvent("pointermove", point)));
console.log(`times ${opened} ${redraw} ${hover} ${!document.getElementById("tip").hidden}`);
</script>"""


def measure_in_browser(page: Path) -> list[str]:
    """Returns the wall milliseconds to open the page, to redraw the whole timeline, and to hover."""
    if shutil.which("chromium") is None:
        return ["no chromium", "", ""]
    with page.open("a") as file:
        file.write(TIMING_SCRIPT)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
             "--disable-background-networking", "--disable-component-update", "--enable-logging=stderr",
             f"--user-data-dir={page.parent / 'profile'}", f"--screenshot={page.with_suffix('.png')}",
             "--window-size=1100,900", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    log = subprocess.run(["chromium", *flags, page.as_uri()], capture_output=True, text=True, check=True).stderr
    match = re.search(r"times (\d+) (\d+) (\d+) true", log)
    if match is None:
        raise SystemExit(f"the report's timing script logged no result:\n{log}")
    return [f"{milliseconds} ms" for milliseconds in match.groups()]


def format_file_size(file: Path) -> str:
    return f"{file.stat().st_size / 1e6:.1f} MB"


def main() -> None:
    file_rows, command_rows = [], []
    for workload, overrides, policy in CASES:
        with tempfile.TemporaryDirectory() as name:
            plain, compressed, page = Path(name, "t.json"), Path(name, "t.json.zst"), Path(name, "report.html")
            run: list[Argument] = ["run", "--json", "--workload", workload, "--machine", f"{MACHINE}{overrides}",
                               "--policy", policy, "--durations", "sampled"]
            if workload.startswith("independent"):  # Its stated costs have no measured spread to sample.
                run += ["--duration-cv", "0.1"]
            untraced = schedlab(*run, repeats=3)
            writing = [schedlab(*run, "--trace", file, repeats=3).cpu - untraced.cpu for file in (plain, compressed)]
            copying = measure(["dd", f"if={plain}", f"of={Path(name, 'copy')}", "bs=256K"]).cpu
            check = schedlab("check", plain)
            case = [workload.split(":")[0] + overrides, f"{untraced.rows()[0]['tasks']:,}"]
            transfer_count = int(check.stdout.split(", ")[1].split()[0])
            file_rows.append([*case, f"{transfer_count:,}", format_file_size(plain), f"{writing[0]:.2f} s",
                              f"{copying:.2f} s", format_file_size(compressed), f"{writing[1]:.2f} s",
                              f"{check.cpu:.2f} s", f"{check.peak_bytes / 2**20:.0f} MiB"])
            commands: list[list[Argument]] = [["replay", plain], ["diff", plain, compressed],
                                              ["export", plain, "--format", "perfetto", "-o", os.devnull],
                                              ["report", plain, "-o", page]]
            command_rows.append([*case, *(f"{schedlab(*command).cpu:.2f} s" for command in commands),
                                 format_file_size(page), *measure_in_browser(page)])
    print_table(["workload", "tasks", "transfers", "size", "write", "dd", "as .zst", "write", "check", "its memory"],
                file_rows)
    print_table(["workload", "tasks", "replay", "diff", "export", "report", "page", "opens", "redraws", "hovers"],
                command_rows)


if __name__ == "__main__":
    main()
