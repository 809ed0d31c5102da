"""Intervals for a population of training seeds, from one score for each trained agent.

The agents must have been trained independently, and scored on independent episodes. A score's
episode noise is then part of its distance from the others, and needs no second resampling.
"""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from surefoot.stats.central_limit import wilson
from surefoot.stats.estimator import Floats

Interval: TypeAlias = tuple[float, float]


def interquartile_mean(scores: Floats) -> float:
    """The mean without the ⌊n/4⌋ lowest and the ⌊n/4⌋ highest."""
    cut = len(scores) // 4
    return float(np.sort(scores)[cut : len(scores) - cut].mean())


def wins(first: Floats, second: Floats, margins: Floats | float = 0.0) -> float:
    """The share of all pairs that the first wins by more than the margin. A tie is half."""
    return float((np.sign(first[:, None] - second - margins).mean() + 1) / 2)


def student_mean(scores: Floats, noise: float, kappa: float) -> Interval:
    """Scores vary at least by their noise, even if these few happen to agree."""
    error = max(float(scores.std(ddof=1)), noise) / math.sqrt(len(scores))
    return _around(float(scores.mean()), error, len(scores) - 1, kappa)


def winsorised_iqm(scores: Floats, noise: float, kappa: float) -> Interval:
    """Yuen's interval, stretched to hold the average of the middle quantiles' own intervals.

    By itself it misses far too often where some runs fail, since it trims the failures away.
    Noise moves the population's IQM by at most its mean size, which is added to each side.
    """
    count, ordered = len(scores), np.sort(scores)
    cut = count // 4
    kept = count - 2 * cut
    winsorised = ordered.clip(ordered[cut], ordered[-cut - 1])
    error = math.sqrt(float(winsorised.var()) * count / (kept * (kept - 1)))
    lower, upper = _around(interquartile_mean(scores), error, kept - 1, kappa)
    weights = _staircase(np.arange(1, count + 1), count, kappa / 2)
    lower = min(lower, ordered[0] + float(weights @ (ordered - ordered[0])))
    upper = max(upper, ordered[-1] + float(weights @ (ordered[::-1] - ordered[-1])))
    return float(lower) - noise, float(upper) + noise


def wilson_lower(share: float, count: int, kappa: float) -> float:
    """A share of won pairs varies no more than that of `count` independent games would."""
    return max(wilson(share, count, NormalDist().inv_cdf(kappa / 2))[0], 0.0) if share else 0.0


def betting_lower(scores: Floats, kappa: float) -> float:
    """A sound bound on the mean of scores in [0, 1], whatever their order.

    Staking a share c of the capital on each score multiplies it by 1 − c + c·x/m, which is fair if
    m is the mean. So the average over some c reaches 2/κ with probability at most κ/2.
    """
    stakes = np.append([1.0, 0.9], np.geomspace(0.7, min(0.3, len(scores) ** -0.5), 4))[:, None]
    shares = np.log([0.4, *[0.12] * 5])

    def ruled_out(mean: float) -> bool:
        with np.errstate(divide="ignore"):
            capitals = np.log(1 - stakes + stakes * scores / mean).sum(axis=1)
        return bool(np.logaddexp.reduce(capitals + shares) >= math.log(2 / kappa))

    return _last_ruled_out(ruled_out, float(scores.mean()))


def ranked_iqm_lower(scores: Floats, kappa: float) -> float:
    """A sound bound on the IQM of scores in [0, 1].

    The share of the population below the i-th lowest of n scores is at most a Beta(i, n + 1 − i)
    variable. Bounds on a few of these give a staircase under the quantile function.
    """
    from scipy.special import betaincinv

    count = len(scores)
    ranks = np.arange(1, count + 1)
    shares = betaincinv(ranks, count + 1 - ranks, 1 - kappa / 2)
    useful = ranks[shares < 0.75]
    if not len(useful):
        return 0.0
    first = max(int((shares < 0.2).sum()), 1)
    ranks = np.unique(np.linspace(first, useful[-1], math.ceil(math.sqrt(count))).astype(int))
    return float(_staircase(ranks, count, kappa / 2 / len(ranks)) @ np.sort(scores)[ranks - 1])


def hoeffding_lower(share: float, count: int, kappa: float) -> float:
    """A sound bound on the chance of winning, from all pairs of `count` and at least as many.

    Their share is an average of means of `count` independent pairs, so by Jensen's inequality it
    obeys the same bound, exp(−count·KL), as one such mean.
    """
    from scipy.special import rel_entr

    def ruled_out(chance: float) -> bool:
        divergence = rel_entr(share, chance) + rel_entr(1 - share, 1 - chance)
        return bool(count * divergence >= math.log(2 / kappa))

    return _last_ruled_out(ruled_out, share)


def _staircase(ranks: NDArray[np.int_], count: int, risk: float) -> Floats:
    """The share of the population's middle half that each rank's score is the best bound under."""
    from scipy.special import betaincinv

    shares = betaincinv(ranks, count + 1 - ranks, 1 - risk)
    return 2 * np.diff(np.append(shares, 1).clip(0.25, 0.75))


def _around(centre: float, error: float, freedom: int, kappa: float) -> Interval:
    from scipy.special import stdtrit

    radius = abs(float(stdtrit(freedom, kappa / 2))) * error
    return centre - radius, centre + radius


def _last_ruled_out(ruled_out: Callable[[float], bool], high: float) -> float:
    low = 0.0
    while high - low > 1e-9:
        middle = (low + high) / 2
        low, high = (middle, high) if ruled_out(middle) else (low, middle)
    return low
