"""Methods that treat the sample mean as normal. None is sound, and none needs a range."""

import math
from statistics import NormalDist

from surefoot.stats.moments import FromMoments
from surefoot.stats.target import Target

NO_RANGE_NOTE = (
    "Approximate: no range is known, so rare extreme episodes may be missed. "
    "For a sound interval declare one, as in `within [0, 500]`."
)


def wilson(share: float, count: int, z: float) -> tuple[float, float]:
    """Wilson's score interval for a chance, at `z` standard errors."""
    extra = z * z / count
    radius = math.sqrt(extra * share * (1 - share) + extra * extra / 4)
    return (share + extra / 2 - radius) / (1 + extra), (share + extra / 2 + radius) / (1 + extra)


class Normal(FromMoments):
    """mean ± z·s/√n, at a number of episodes that is fixed beforehand."""

    name = "normal"
    sound = False
    anytime = False
    earliest = 2

    def __init__(self, target: Target) -> None:
        super().__init__()
        self._tail = target.kappa / 2
        self.planned = target.episodes

    def interval(self) -> tuple[float, float]:
        count = self._moments.count
        if count < 2:
            return -math.inf, math.inf
        return self._around_mean(self._quantile() * self._moments.std / math.sqrt(count))

    def _quantile(self) -> float:
        return -NormalDist().inv_cdf(self._tail)


class StudentT(Normal):
    name = "student-t"

    def _quantile(self) -> float:
        from scipy.special import stdtrit

        return abs(float(stdtrit(self._moments.count - 1, self._tail)))


class ChowRobbins(Normal):
    """Stops when the normal interval is narrow enough, which covers 1 − κ only as ε → 0."""

    name = "chow-robbins"
    earliest = 30

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.planned = None


class SequentialT(ChowRobbins, StudentT):
    name = "sequential-t"


class Asymptotic(FromMoments):
    """Robbins' normal mixture boundary, with the sample variance in place of the true one.

    From Waudby-Smith et al., "Time-uniform central limit theory and asymptotic confidence
    sequences". Early intervals rest on a poor variance, so they are not intersected.
    """

    name = "asymptotic"
    sound = False
    anytime = True
    earliest = 1000
    planned = None

    def __init__(self, target: Target) -> None:
        super().__init__()
        self._kappa = target.kappa
        tightest_at = (target.fixed_runs and target.episodes) or 2000
        evidence = -2 * math.log(target.kappa)
        self._precision = (evidence + math.log1p(evidence)) / tightest_at

    def interval(self) -> tuple[float, float]:
        count = self._moments.count
        if count < 2:
            return -math.inf, math.inf
        mixed = count * self._precision + 1
        boundary = math.sqrt(2 * mixed / self._precision * math.log(math.sqrt(mixed) / self._kappa))
        return self._around_mean(self._moments.std * boundary / count)
