"""Task-scheduling research from Python: policies, experiments on simulated or real machines, and learning.

Workloads, machines and policies take the command line's strings, or objects. Settings are keyword arguments.
"""

# The extension comes first, so that it loads its own C++ library before another module loads an older one.
from schedlab import _library as _library  # isort: skip

from schedlab._native._core import (
    Context,
    CostSource,
    Dataflow,
    DatumInfo,
    Edge,
    Features,
    Graph,
    InputError,
    JobInfo,
    KernelInfo,
    Machine,
    MemoryInfo,
    Mode,
    Planner,
    Prefetch,
    RunError,
    Slot,
    TaskDemand,
    TaskQueue,
    TaskState,
    WorkerKind,
    compute_mean_costs,
    compute_median_costs,
    plan_by_pairs,
)
from schedlab._native._core import version as __version__
from schedlab.environment import SchedulingEnvironment, SchedulingVectorEnvironment
from schedlab.experiments import Result, compute_bounds, replay_trace, run_experiment
from schedlab.instance_search import WorstInstance, search_instance
from schedlab.observations import IDLE_FEATURES, NODE_FEATURES, TASK_FEATURES, WORKER_FEATURES, make_policy
from schedlab.optimum import Solution, solve_optimal
from schedlab.plots import plot_comparison, plot_gantt, plot_performance_profile, plot_scaling
from schedlab.policy import Policy, StaticPolicy
from schedlab.results import compare_policies, compute_performance_profile, load_results
from schedlab.sweeps import run_sweep, submit_sweep
from schedlab.trace import Trace, check_trace, load_trace
from schedlab.workload import Workload

__all__ = [
    "IDLE_FEATURES",
    "NODE_FEATURES",
    "TASK_FEATURES",
    "WORKER_FEATURES",
    "Context",
    "CostSource",
    "Dataflow",
    "DatumInfo",
    "Edge",
    "Features",
    "Graph",
    "InputError",
    "JobInfo",
    "KernelInfo",
    "Machine",
    "MemoryInfo",
    "Mode",
    "Planner",
    "Policy",
    "Prefetch",
    "Result",
    "RunError",
    "SchedulingEnvironment",
    "SchedulingVectorEnvironment",
    "Slot",
    "Solution",
    "StaticPolicy",
    "TaskDemand",
    "TaskQueue",
    "TaskState",
    "Trace",
    "WorkerKind",
    "Workload",
    "WorstInstance",
    "__version__",
    "check_trace",
    "compare_policies",
    "compute_bounds",
    "compute_mean_costs",
    "compute_median_costs",
    "compute_performance_profile",
    "load_results",
    "load_trace",
    "make_policy",
    "plan_by_pairs",
    "plot_comparison",
    "plot_gantt",
    "plot_performance_profile",
    "plot_scaling",
    "replay_trace",
    "run_experiment",
    "run_sweep",
    "search_instance",
    "solve_optimal",
    "submit_sweep",
]
