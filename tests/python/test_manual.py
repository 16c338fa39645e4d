import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/optimal.md"])
def test_the_examples_of_a_page_run(page, source_directory, simgrid):
    blocks = re.findall(r"^```python\n(.*?)^```", (source_directory / page).read_text(), re.MULTILINE | re.DOTALL)
    assert blocks
    Path("page.py").write_text("\n".join(blocks))
    subprocess.run([sys.executable, "page.py"], check=True)


def test_the_training_example_runs(source_directory):
    script = source_directory / "experiments/python/examples/train_policy.py"
    output = subprocess.run([sys.executable, script, "1"], check=True, capture_output=True, text=True).stdout
    assert re.findall(r"speed-up over (\w+): \d", output) == ["eager", "dmda", "heft"]
