"""One property's estimate: it takes samples, says when it has enough, and gives the result."""

import copy
import math
from collections.abc import Iterator
from dataclasses import asdict

import numpy as np

from surefoot.core.errors import SampleError
from surefoot.core.result import Result, Verdict
from surefoot.stats.central_limit import NO_RANGE_NOTE
from surefoot.stats.choice import choose
from surefoot.stats.estimator import Estimator, Floats, State
from surefoot.stats.moments import Moments
from surefoot.stats.precision import asked_half_width, floor_half_width, is_within
from surefoot.stats.tails.estimator import TailEstimator
from surefoot.stats.target import Target
from surefoot.stats.unknowns import out_of_reach


class Estimate:
    def __init__(self, target: Target) -> None:
        self.target = target
        # One estimator gives both ends until an outcome is unknown. From then on the first counts
        # those as 0 and the second as 1. Each end is wrong with at most κ/2 on its own samples.
        self._for_lower: Estimator = choose(target)
        self._for_upper = self._for_lower
        self._known = Moments()
        self._unknown = 0
        self._infinite = 0

    @property
    def episodes(self) -> int:
        """The number of samples that count."""
        return self._known.count + self._unknown + self._infinite

    @property
    def _tail(self) -> TailEstimator | None:
        """The estimator, if it is not of the mean."""
        return self._for_lower if isinstance(self._for_lower, TailEstimator) else None

    def update(self, values: Floats) -> None:
        """Take samples in episode order. NaN stands for an unknown outcome of 0 or 1."""
        values = np.asarray(values, dtype=np.float64)
        if (planned := self._for_lower.planned) is not None:
            values = values[: max(planned - self.episodes, 0)]
        finite = np.isfinite(values)
        if finite.all():
            known = for_lower = for_upper = values
        else:
            known = for_lower = for_upper = values[finite]
            others = values[~finite]
            if not self._tail and self.target.binomial and np.isnan(others).all():
                if not self._unknown:
                    self._for_upper = copy.deepcopy(self._for_lower)
                self._unknown += len(others)
                for_lower, for_upper = np.where(finite, values, 0), np.where(finite, values, 1)
            elif not (self._tail or self.target.bounded) and np.isposinf(others).all():
                self._infinite += len(others)
            else:
                raise SampleError(
                    f"An episode's value is {others.min()}, which this property cannot average. "
                    "Check the rewards and expressions that it reads."
                )
        self._known.update(known)
        self._for_lower.update(for_lower)
        if self._unknown:
            self._for_upper.update(for_upper)

    @property
    def done(self) -> bool:
        """Whether no more samples are needed."""
        target = self.target
        last = self._for_lower.planned or target.episodes or math.inf
        if self._infinite or self.episodes >= last:
            return True
        if target.fixed_runs:
            return False
        if self._waits_for_plan():
            return self._out_of_reach()
        if self._converged(*self._interval()):
            return not target.run_on
        return self._out_of_reach() or (self._crossed() and not target.run_on)

    def result(self, property: str, name: str | None = None) -> Result:
        lower, upper = self._interval()
        return Result(
            property=property,
            name=name,
            value=math.inf if self._infinite else self._value(),
            std=self._known.std if self._known.count > 1 and not self._infinite else None,
            lower=lower,
            upper=upper,
            kappa=self.target.kappa,
            episodes=self.episodes,
            sound=bool(self._infinite) or (self._for_lower.sound and not self._broke_plan()),
            converged=self._converged(lower, upper),
            method=self._for_lower.name,
            verdict=self._verdict(lower, upper),
            notes=tuple(self._notes(lower, upper)),
        )

    @property
    def anytime(self) -> bool:
        """Whether the guarantee survives `retarget`."""
        return self._for_lower.anytime

    def retarget(self, target: Target) -> None:
        """Carry on towards another precision or limit, with all that was learned."""
        if target != self.target:
            other = Estimate(target)
            if self.episodes:
                other.restore(self.state())
            vars(self).update(vars(other))

    def state(self) -> State:
        return {
            "for_lower": self._for_lower.state(),
            "for_upper": self._for_upper.state() if self._unknown else None,
            "known": asdict(self._known),
            "unknown": self._unknown,
            "infinite": self._infinite,
        }

    def restore(self, state: State) -> None:
        """Carry on from the state of an estimate with the same method, κ and range."""
        self._known = Moments(**state["known"])
        self._unknown, self._infinite = state["unknown"], state["infinite"]
        self._for_lower.restore(state["for_lower"])
        self._for_upper = self._for_lower
        if self._unknown:
            self._for_upper = choose(self.target)
            self._for_upper.restore(state["for_upper"])

    def _value(self) -> float:
        return self._tail.value() if self._tail and self.episodes else self._known.mean

    def _interval(self) -> tuple[float, float]:
        if self._infinite:
            return math.inf, math.inf
        low, high = self.target.support
        if not self.episodes:
            return low, high
        lower, upper = self._for_lower.interval()
        least = most = self._value()
        if self._unknown:
            upper = self._for_upper.interval()[1]
            least = self._known.total / self.episodes
            most = (self._known.total + self._unknown) / self.episodes
        # Widening to take in the value can only raise the coverage.
        return max(low, min(lower, upper, least)), min(high, max(lower, upper, most))

    def _has_drifted(self) -> bool:
        if not (self._for_lower.anytime and self.episodes) or self._unknown or self._tail:
            return False
        lower, upper = self._for_lower.interval()
        return not lower <= self._value() <= upper

    def _crossed(self) -> bool:
        """Whether a sequence has ruled out every mean, after which it cannot narrow."""
        ends = (each.interval() for each in {self._for_lower, self._for_upper} if each.anytime)
        return any(lower > upper for lower, upper in ends)

    def _waits_for_plan(self) -> bool:
        return not self._infinite and self.episodes < (self._for_lower.planned or 0)

    def _may_conclude(self) -> bool:
        early = self.episodes < self._for_lower.earliest or self._waits_for_plan()
        return bool(self._infinite) or not early

    def _converged(self, lower: float, upper: float) -> bool:
        target = self.target
        if self._infinite:
            return True
        if target.fixed_runs:
            return self.episodes >= (target.episodes or math.inf)
        if self._verdict(lower, upper) in ("holds", "violated"):
            return True
        # When sampling runs on, the width ends nothing, so looking at it before the plan is safe.
        ready = self._may_conclude() or (target.run_on and self._waits_for_plan())
        if target.epsilon is None or not ready:
            return False
        return self._precise(lower, upper) or is_within(lower, upper, self._floor())

    def _precise(self, lower: float, upper: float) -> bool:
        return is_within(lower, upper, asked_half_width(self.target, (lower + upper) / 2))

    def _floor(self) -> float:
        if self._tail:
            return self._tail.floor()
        return floor_half_width(self.target, self._known.count, self._known.mean, self._known.std)

    def _verdict(self, lower: float, upper: float) -> Verdict | None:
        threshold = self.target.threshold
        if threshold is None:
            return None
        low, high = self.target.support
        if self.target.bounded and threshold.value in (low, high) and not self._tail:
            if self._waits_for_plan() or not self.episodes:
                return "undecided"
            # One sample away from an end proves that the mean is too. No number of samples at the
            # end proves that the mean is there, though a normal interval would say so.
            seen = self._known
            lower = math.nextafter(low, high) if seen.count and seen.highest > low else low
            upper = math.nextafter(high, low) if seen.count and seen.lowest < high else high
            return threshold.judge(lower, upper)
        return threshold.judge(lower, upper) if self._may_conclude() else "undecided"

    def _asks_for_certainty(self) -> bool:
        """Whether only an end of the range meets the threshold, as with P<=0."""
        threshold, (low, high) = self.target.threshold, self.target.support
        if threshold is None or self._tail or not self.target.bounded:
            return False
        end = low if threshold.is_upper else high
        return threshold.value == end and threshold.admits(end)

    def _out_of_reach(self) -> bool:
        if self._tail:
            return self._tail.stuck()
        return out_of_reach(self.target, self._known.total, self._unknown, self.episodes)

    def _broke_plan(self) -> bool:
        """Whether the samples themselves ended a method that holds only at a planned size."""
        return self._waits_for_plan() and self._known.count > 0 and self._out_of_reach()

    def _notes(self, lower: float, upper: float) -> Iterator[str]:
        target, method = self.target, self._for_lower
        if self._infinite:
            yield f"The mean is infinite, since {self._infinite:,} of the episodes' values were."
            return
        if not (target.bounded or method.sound):
            yield NO_RANGE_NOTE
        elif not method.sound:
            yield f"Approximate: '{method.name}' can miss more often than κ."
        if not method.sound and self._known.count > 1 and lower == upper:
            every = "Every episode in the tail" if self._tail else "Every episode"
            yield f"{every} had the same value, so the interval shows no uncertainty."
        converged = self._converged(lower, upper)
        if self._tail:
            yield from self._tail.notes(converged)
        if self._unknown:
            gave_up = not converged and self._out_of_reach()
            yield (
                f"{self._unknown:,} of {self.episodes:,} episodes were cut off with their outcome "
                "unknown. The lower bound counts them as 0 and the upper as 1"
                f"{', which puts the answer out of reach' if gave_up else ''}. "
                "Raise --max-steps, or give the environment a time limit."
            )
        if self._crossed():
            yield (
                "Later episodes contradict earlier ones, so do not rely on this interval. That is "
                "a chance of at most κ, or the agent or environment changes between episodes."
            )
        elif self._has_drifted():
            yield (
                "The mean has left the interval that earlier episodes gave, which was widened to "
                "take it in. The guarantee stands, but this may be one of the runs that miss."
            )
        if self._waits_for_plan():
            yield (
                f"'{method.name}' planned {method.planned:,} episodes. This is its interval for "
                f"{self.episodes:,}, which holds only if their values did not decide when to stop."
            )
        elif not (converged or target.fixed_runs) and 0 < self.episodes < method.earliest:
            yield f"'{method.name}' draws no conclusion before {method.earliest:,} episodes."
        decided = self._verdict(lower, upper) in ("holds", "violated")
        if decided and target.threshold and target.threshold.judge(lower, upper) == "undecided":
            yield "The verdict is certain: one episode away from the end of the range proves it."
        if not decided and self._asks_for_certainty():
            yield (
                "Episodes can refute this threshold, but no number of them can show that it holds. "
                "Leave some room, as in P<0.001, or prove it with verify."
            )
        if converged and not (target.fixed_runs or decided or self._precise(lower, upper)):
            yield (
                self._tail.floor_note()
                if self._tail
                else (
                    "The mean is too near zero for a relative precision, so "
                    f"±{self._floor():.3g} was accepted. Set --epsilon to ask for another."
                )
            )
