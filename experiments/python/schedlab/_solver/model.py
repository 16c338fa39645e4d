"""The CP-SAT model of the textbook problem."""

import time
from collections.abc import Sequence

from ortools.sat.python import cp_model
from ortools.sat.python.cp_model import IntVar, LinearExpr

from schedlab._solver.problem import Edge, Placement, Problem

# The bounds on transfers to or from a task are quadratic in its number of edges, and gain little for a few edges.
_MIN_FAN_DEGREE = 8
_MAX_FAN_DEGREE = 64
# Symmetry breaking is quadratic in the number of tasks that it covers.
_MAX_SYMMETRY_TASK_COUNT = 64


class ScheduleModel:
    """Minimises the makespan. `hint` is a schedule, which bounds it and gives each variable an initial value.

    The constructor raises TimeoutError if time.monotonic() passes `deadline`.
    """

    def __init__(self, problem: Problem[int], hint: Sequence[Placement], deadline: float) -> None:
        self._deadline = deadline
        self.model = cp_model.CpModel()
        self._problem = problem
        self._groups = problem.group_equal_processors()
        self._compute_levels()
        # The tasks that constrain most others come first, so that symmetry breaking fixes their processors.
        self._ranked_tasks = sorted(
            problem.tasks,
            key=lambda task: (-len(problem.in_edges[task]) - len(problem.out_edges[task]), -self._min_durations[task]),
        )
        self._hint = self._relabel_processors(hint)
        self._horizon = problem.compute_makespan(hint)
        self._makespan = self._add_integer(0, self._horizon, self._horizon)
        self._add_tasks(problem.compute_intervals(hint))
        self._add_capacities()
        self._break_symmetry()
        self._add_edges()
        self._add_load_bounds()
        self.model.minimize(self._makespan)

    def read_placements(self, solver: cp_model.CpSolver) -> list[Placement]:
        """Assigns cores in the order of the starts, which succeeds for any schedule that respects the capacities."""
        problem = self._problem
        rows = []
        for task in problem.tasks:
            key = next(key for key, literal in self._mode_literals[task].items() if solver.boolean_value(literal))
            start = solver.value(self._starts[task])
            rows.append((start, start + problem.modes[task][key].duration, task, *key))
        free_times = [[0] * problem.core_count for _ in range(problem.processor_count)]
        placements = []
        for start, end, task, processor, core_count in sorted(rows):
            cores = [core for core, free_time in enumerate(free_times[processor]) if free_time <= start][:core_count]
            assert len(cores) == core_count
            for core in cores:
                free_times[processor][core] = end
            placements.append(Placement(task, processor, cores))
        return placements

    def _check_deadline(self) -> None:
        if time.monotonic() > self._deadline:
            raise TimeoutError

    def _add_integer(self, min_value: int, max_value: int, hint: int) -> IntVar:
        self._check_deadline()
        variable = self.model.new_int_var(min_value, max_value, "")
        self.model.add_hint(variable, hint)
        return variable

    def _add_boolean(self, hint: bool) -> IntVar:
        return self._add_integer(0, 1, int(hint))

    def _compute_levels(self) -> None:
        """A task's head precedes its start and its tail follows its end, in any schedule."""
        problem = self._problem
        self._min_durations = [min(mode.duration for mode in modes.values()) for modes in problem.modes]
        self._heads = [min(mode.earliest_start for mode in modes.values()) for modes in problem.modes]
        self._tails = [0] * len(problem.tasks)
        pairs = sorted((edge.source, edge.target) for edge in problem.edges)
        for source, target in pairs:
            self._heads[target] = max(self._heads[target], self._heads[source] + self._min_durations[source])
        for source, target in reversed(pairs):
            self._tails[source] = max(self._tails[source], self._tails[target] + self._min_durations[target])

    def _relabel_processors(self, hint: Sequence[Placement]) -> dict[int, tuple[int, int]]:
        """Returns the mode of each task in `hint`, with equal processors in the order that _break_symmetry() needs."""
        placements = {placement.task: placement for placement in hint}
        used = list(dict.fromkeys(placements[task].processor for task in self._ranked_tasks))
        labels = {
            processor: label
            for group in self._groups
            for processor, label in zip((processor for processor in used if processor in group), group, strict=False)
        }
        return {task: (labels[processor], len(cores)) for task, processor, cores in hint}

    def _add_tasks(self, hint_intervals: list[tuple[int, int]]) -> None:
        problem, model = self._problem, self.model
        positions = {processor: index for group in self._groups for index, processor in enumerate(group)}
        ranks = {task: rank for rank, task in enumerate(self._ranked_tasks)}
        self._starts: list[IntVar] = []
        self._ends: list[LinearExpr] = []
        self._intervals: list[cp_model.IntervalVar] = []
        self._mode_literals: list[dict[tuple[int, int], IntVar]] = []
        self._processor_literals: list[dict[int, IntVar]] = []
        for task, (hint_start, hint_end) in enumerate(hint_intervals):
            modes = {key: mode for key, mode in problem.modes[task].items() if positions[key[0]] <= ranks[task]}
            literals = {key: self._add_boolean(key == self._hint[task]) for key in modes}
            model.add_exactly_one(literals.values())
            head, min_duration, max_end = (
                self._heads[task],
                self._min_durations[task],
                self._horizon - self._tails[task],
            )
            start = self._add_integer(head, max_end - min_duration, hint_start)
            durations = [mode.duration for mode in modes.values()]
            duration: LinearExpr | int = min_duration
            end: LinearExpr = start + min_duration
            if max(durations) > min_duration:
                duration = self._add_integer(min_duration, max(durations), hint_end - hint_start)
                end = self._add_integer(head + min_duration, max_end, hint_end)
                model.add(duration == LinearExpr.weighted_sum(list(literals.values()), durations))
            for key, mode in modes.items():
                if mode.earliest_start > head:
                    model.add(start >= mode.earliest_start).only_enforce_if(literals[key])
            if not problem.out_edges[task]:
                model.add(end <= self._makespan)
            self._starts.append(start)
            self._ends.append(end)
            self._intervals.append(model.new_interval_var(start, duration, end, ""))
            self._mode_literals.append(literals)
            self._processor_literals.append(self._merge_core_counts(task, literals))

    def _merge_core_counts(self, task: int, literals: dict[tuple[int, int], IntVar]) -> dict[int, IntVar]:
        """Returns, by processor, the literal that is true if `task` runs there."""
        alternatives: dict[int, list[IntVar]] = {}
        for (processor, _), literal in literals.items():
            alternatives.setdefault(processor, []).append(literal)
        merged = {}
        for processor, choices in alternatives.items():
            merged[processor] = choices[0]
            if len(choices) > 1:
                merged[processor] = self._add_boolean(processor == self._hint[task][0])
                self.model.add(merged[processor] == sum(choices))
        return merged

    def _add_capacities(self) -> None:
        problem, model = self._problem, self.model
        self._uses: list[list[tuple[int, int, int, IntVar]]] = [[] for _ in range(problem.processor_count)]
        for task, literals in enumerate(self._mode_literals):
            for key, literal in literals.items():
                self._uses[key[0]].append((task, key[1], problem.modes[task][key].duration, literal))
        for uses in self._uses:
            intervals = [
                model.new_optional_fixed_size_interval_var(self._starts[task], duration, literal, "")
                for task, _, duration, literal in uses
            ]
            if problem.core_count == 1:
                model.add_no_overlap(intervals)  # This also keeps an empty interval out of the others' interiors.
                continue
            model.add_cumulative(intervals, [core_count for _, core_count, _, _ in uses], problem.core_count)
            self._add_instant_capacities(uses)

    def _add_instant_capacities(self, uses: list[tuple[int, int, int, IntVar]]) -> None:
        """A task of duration 0 needs free cores at one instant, but a cumulative constraint ignores empty intervals.

        On a doubled time axis, that instant is the slot [2t, 2t + 1), and another task takes [2 * start + 1, 2 * end).
        """
        model = self.model
        instants = [use for use in uses if use[2] == 0]
        others = [use for use in uses if use[2] > 0] if instants else []
        intervals = [
            model.new_optional_fixed_size_interval_var(2 * self._starts[task] + 1, 2 * duration - 1, literal, "")
            for task, _, duration, literal in others
        ]
        for task, core_count, _, literal in instants:
            self._check_deadline()
            instant = model.new_optional_fixed_size_interval_var(2 * self._starts[task], 1, literal, "")
            demands = [core_count, *(use[1] for use in others)]
            model.add_cumulative([instant, *intervals], demands, self._problem.core_count)

    def _break_symmetry(self) -> None:
        """A task uses a processor only if a task of lower rank uses the previous equal processor."""
        for group in self._groups:
            for previous, processor in zip(group, group[1:], strict=False):
                self._check_deadline()
                earlier_literals: list[IntVar] = []
                for task in self._ranked_tasks[:_MAX_SYMMETRY_TASK_COUNT]:
                    literals = self._processor_literals[task]
                    if processor in literals:
                        self.model.add_bool_or([~literals[processor], *earlier_literals])
                    if previous in literals:
                        earlier_literals.append(literals[previous])

    def _add_edges(self) -> None:
        model = self.model
        self._local_literals: dict[tuple[int, int], IntVar] = {}
        for edge in self._problem.edges:
            end, start = self._ends[edge.source], self._starts[edge.target]
            self._check_deadline()
            model.add(start >= end)
            if isinstance(edge.delay, list):
                targets = self._processor_literals[edge.target]
                for processor, literal in self._processor_literals[edge.source].items():
                    for target, target_literal in targets.items():
                        if delay := edge.delay[processor][target]:
                            model.add(start >= end + delay).only_enforce_if([literal, target_literal])
            elif edge.delay > 0 and self._problem.processor_count > 1:
                model.add(start >= end + edge.delay).only_enforce_if(~self._add_local_literal(edge))

    def _add_local_literal(self, edge: Edge[int]) -> IntVar:
        """Returns a literal that is true if both tasks of `edge` have the same processor."""
        is_local = self._add_boolean(self._hint[edge.source][0] == self._hint[edge.target][0])
        sources, targets = self._processor_literals[edge.source], self._processor_literals[edge.target]
        for processor in sorted(sources.keys() | targets.keys()):
            if processor in sources and processor in targets:
                source, target = sources[processor], targets[processor]
                self.model.add_bool_or([~is_local, ~source, target])
                self.model.add_bool_or([~is_local, source, ~target])
                self.model.add_bool_or([is_local, ~source, ~target])
            else:
                self.model.add_bool_or([~is_local, ~(sources if processor in sources else targets)[processor]])
        self._local_literals[edge.source, edge.target] = is_local
        return is_local

    def _add_load_bounds(self) -> None:
        """Adds redundant constraints, which make the work on a processor visible to the linear relaxation."""
        problem, model = self._problem, self.model
        if problem.processor_count > 1:
            min_core_counts = [min(core_count for _, core_count in modes) for modes in problem.modes]
            model.add_cumulative(self._intervals, min_core_counts, problem.processor_count * problem.core_count)
        for uses in filter(None, self._uses):
            work = LinearExpr.weighted_sum([use[3] for use in uses], [use[1] * use[2] for use in uses])
            idle_time = min(self._heads[use[0]] for use in uses)
            model.add(work <= problem.core_count * (self._makespan - idle_time))
        if problem.core_count > 1:
            return
        for task in problem.tasks:
            delayed = self._local_literals
            predecessors = {edge.source: edge for edge in problem.in_edges[task] if (edge.source, task) in delayed}
            successors = {edge.target: edge for edge in problem.out_edges[task] if (task, edge.target) in delayed}
            self._bound_neighbour_work(task, predecessors, self._heads, self._starts[task])
            self._bound_neighbour_work(task, successors, self._tails, self._makespan - self._ends[task])

    def _bound_neighbour_work(
        self, task: int, edges: dict[int, Edge[int]], margins: list[int], available_time: LinearExpr
    ) -> None:
        """The predecessors of `task` on one processor run in sequence before it, and likewise its successors after it.

        On another processor than that of `task`, the shortest of their transfers adds to that time.
        """
        self._check_deadline()
        if len(edges) < 2:
            return
        available_time = available_time - min(margins[neighbour] for neighbour in edges)
        literals = [self._local_literals[edge.source, edge.target] for edge in edges.values()]
        durations = [self._min_durations[neighbour] for neighbour in edges]
        self.model.add(LinearExpr.weighted_sum(literals, durations) <= available_time)
        if not _MIN_FAN_DEGREE <= len(edges) <= _MAX_FAN_DEGREE:
            return
        delays = {neighbour: edge.get_delay(0, 1) for neighbour, edge in edges.items()}
        for processor in range(self._problem.processor_count):
            work = LinearExpr.constant(0)
            is_local = self._processor_literals[task].get(processor, 0)
            for neighbour in sorted(edges, key=lambda neighbour: -delays[neighbour]):
                if (literal := self._processor_literals[neighbour].get(processor)) is not None:
                    work = work + self._problem.modes[neighbour][processor, 1].duration * literal
                    self.model.add(work + delays[neighbour] * (literal - is_local) <= available_time)
