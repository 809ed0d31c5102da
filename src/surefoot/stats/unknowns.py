"""Whether episodes with an unknown outcome have put the answer out of reach.

However long a run goes on, its interval spans from P(1) to P(1) + P(unknown). This only decides
when to give up, so it needs no guarantee of its own.
"""

from surefoot.stats.central_limit import wilson
from surefoot.stats.precision import asked_half_width
from surefoot.stats.target import Target

_PATIENCE = 32
_STANDARD_ERRORS = 3.0


def out_of_reach(target: Target, ones: float, unknown: int, count: int) -> bool:
    if target.fixed_runs or not unknown or count < _PATIENCE:
        return False
    if unknown == count:
        return True
    surely = _plausible(ones, count)[1]
    possibly, at_most = _plausible(ones + unknown, count)
    if target.epsilon is not None:
        allowed = 2 * asked_half_width(target, (surely + at_most) / 2)
        if _plausible(unknown, count)[0] <= allowed:
            return False
    return target.threshold is None or surely < target.threshold.value < possibly


def _plausible(hits: float, count: int) -> tuple[float, float]:
    return wilson(hits / count, count, _STANDARD_ERRORS)
