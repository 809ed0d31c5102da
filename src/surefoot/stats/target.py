"""What is known about a quantity, and what is asked of its estimate."""

import math
from dataclasses import dataclass
from numbers import Real

from surefoot.core.counts import is_count
from surefoot.core.errors import UsageError
from surefoot.core.result import Threshold
from surefoot.core.tail import Tail

SMALLEST_KAPPA = 1e-100


@dataclass(frozen=True)
class Target:
    kappa: float = 0.05
    """The probability with which the interval may miss the mean."""
    bounds: tuple[float, float] | None = None
    """A finite range that every sample lies in."""
    binomial: bool = False
    """Whether every sample is 0 or 1, which implies the range."""
    epsilon: float | None = None
    """The precision: upper − lower ≤ 2ε, or ≤ ε·|lower + upper| if relative."""
    relative: bool = False
    floor: bool = False
    """Whether a mean near zero may end at a small absolute half-width instead."""
    threshold: Threshold | None = None
    episodes: int | None = None
    """The planned number in the fixed-runs setting, and otherwise the limit."""
    method: str | None = None
    """A method's name, "paper" or "standard". None is the automatic choice."""
    approximate: bool = False
    """Whether a method that is not sound may decide a threshold."""
    run_on: bool = False
    """Whether sampling goes on after convergence, up to the limit."""
    tail: Tail | None = None
    """A quantile or cvar to estimate in place of the mean."""

    @property
    def support(self) -> tuple[float, float]:
        """The range of the samples, which is infinite if none is known."""
        if self.binomial:
            return 0.0, 1.0
        low, high = self.bounds or (-math.inf, math.inf)
        return float(low), float(high)

    @property
    def bounded(self) -> bool:
        return self.binomial or self.bounds is not None

    @property
    def fixed_runs(self) -> bool:
        """Whether only a number of episodes or a timeout ends the run."""
        return self.epsilon is None and self.threshold is None

    def check(self) -> None:
        """Refuse numbers that make no sense."""
        if not (_finite(self.kappa) and SMALLEST_KAPPA <= self.kappa < 1):
            raise UsageError(
                f"kappa is {self.kappa!r}, but must be at least {SMALLEST_KAPPA} and below 1. It "
                "is the chance that the interval misses: --kappa 0.05 gives 95% confidence."
            )
        if self.epsilon is not None and not (_finite(self.epsilon) and self.epsilon > 0):
            raise UsageError(
                f"epsilon is {self.epsilon!r}, but must be a finite number above 0. "
                "It is the interval's half-width: try --epsilon 0.01."
            )
        if self.relative and self.epsilon is not None and self.epsilon >= 1:
            raise UsageError(
                f"A relative epsilon of {self.epsilon} is {self.epsilon:.0%} of the mean, but "
                "must be below 100%. For ±5%, write --epsilon 0.05 --relative."
            )
        if self.episodes is not None and not is_count(self.episodes):
            raise UsageError(
                f"episodes is {self.episodes!r}, but must be a whole number from 1: "
                "try --episodes 1000."
            )
        if self.threshold is not None and math.isnan(self.threshold.value):
            raise UsageError("The threshold is NaN. Compare with a number.")
        if self.tail is not None and not (_finite(self.tail.level) and 0 < self.tail.level < 1):
            raise UsageError(
                f"The level {self.tail.level!r} must lie between 0 and 1, as 0.05 does."
            )
        if self.tail is not None and self.tail.upper and self.tail.statistic != "cvar":
            raise UsageError("Only a cvar has an upper side. For a high quantile, raise the level.")
        if self.bounds is not None and not _is_range(self.bounds):
            raise UsageError(
                f"The range {self.bounds!r} must be two finite numbers, the lower one first, as "
                "in `within [0, 500]`. If no range is known, leave it out."
            )


def _finite(x: object) -> bool:
    return isinstance(x, Real) and math.isfinite(x)


def _is_range(ends: tuple[float, ...]) -> bool:
    return len(ends) == 2 and all(map(_finite, ends)) and 0 <= ends[1] - ends[0] < math.inf
