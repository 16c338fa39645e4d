"""The search for a policy's worst case."""

import dataclasses
import json
import tempfile
from pathlib import Path

from schedlab import _arguments
from schedlab._arguments import PolicyLike
from schedlab._command import run_command
from schedlab._native._core import RunError
from schedlab.workload import Workload, _restore_workload


@dataclasses.dataclass(frozen=True)
class WorstInstance:
    """A workload for the machine `textbook`, with the makespans of both policies on it."""

    workload: Workload
    makespan_ratio: float
    makespan: float
    baseline_makespan: float


def search_instance(
    policy: PolicyLike, baseline: PolicyLike, budget: float | str | None = None, **options: object
) -> WorstInstance:
    """Searches for a small instance that maximises the makespan of `policy` over that of `baseline`.

    `options` are the flags of `schedlab search-instance`, such as seed or max_tasks. If a policy fails, the RunError
    has the instance in its attribute `workload`.
    """
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "worst.json")
        specs = _arguments.format_policies([policy, baseline], Path(directory))
        keys = _arguments.format_options(policy=specs[0], baseline=specs[1], budget=budget, output=file, **options)
        try:
            result = json.loads(run_command(["search-instance", "--json", *_arguments.format_flags(keys)])[0])
        except RunError as error:
            if not file.exists():
                raise
            failure = RunError(str(error).rpartition("\n")[0])  # The last line names the temporary file.
            vars(failure)["workload"] = _restore_workload(file.read_text(encoding="utf-8"), file.stem)
            raise failure from None
        workload = _restore_workload(file.read_text(encoding="utf-8"), file.stem)
    return WorstInstance(workload, result["makespan_ratio"], result["makespan"], result["baseline_makespan"])
