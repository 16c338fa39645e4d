"""Converts times to the integers that CP-SAT needs, so that a lower bound in ticks is a lower bound in seconds."""

import functools
import math
from fractions import Fraction

from schedlab._solver.problem import Problem

# A time such as 0.1 or 1/3 is within this relative distance of the fraction that it represents.
_REPRESENTATION_ERROR = Fraction(1, 2**50)
_MAX_DENOMINATOR = 10**9


def scale_problem(problem: Problem[float], makespan: float, max_tick_count: int) -> tuple[Problem[int], Fraction]:
    """Returns a relaxation of `problem` for schedules that take at most `makespan`, and the seconds of one tick.

    Each time is rounded down, so no schedule becomes longer. If all times have a common divisor that `makespan`
    contains at most `max_tick_count` times, that is the tick and nothing is rounded.
    """
    horizon = makespan * (1 + 1e-12)  # The margin covers the rounding error of `makespan`.
    tick = Fraction(makespan) / max_tick_count
    tick = _find_common_divisor({time for time in problem.list_times() if 0 < time <= horizon}, tick) or tick

    @functools.cache
    def count_ticks(time: float) -> int:
        # A delay that exceeds the horizon by two ticks excludes the same schedules as any longer one.
        return Fraction(min(time, horizon + 2 * float(tick))) * (1 + _REPRESENTATION_ERROR) // tick

    return problem.convert_times(count_ticks, horizon), tick


def _find_common_divisor(times: set[float], min_divisor: Fraction) -> Fraction | None:
    """Returns the greatest divisor of all `times`, if it is at least `min_divisor`. Small integers solve faster."""
    divisor = Fraction(0)
    for time in map(Fraction, times):
        fraction = time.limit_denominator(_MAX_DENOMINATOR)
        if abs(fraction - time) > time * _REPRESENTATION_ERROR / 2:
            return None
        denominator = math.lcm(divisor.denominator, fraction.denominator)
        divisor = Fraction(math.gcd(int(divisor * denominator), int(fraction * denominator)), denominator)
        if divisor < min_divisor:
            return None
    return divisor
