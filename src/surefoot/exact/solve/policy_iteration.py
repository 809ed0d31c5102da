"""Policy iteration, which stops on a proof and not on a small gain."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Protocol

import numpy as np

from surefoot.exact.explore.limits import free_memory
from surefoot.exact.solve.certificate import Certificate
from surefoot.exact.solve.effort import WORK_PER_CALL, Effort, TooHardError
from surefoot.exact.solve.elimination import LONG_BUDGET, Elimination, UnderflowError, eliminate
from surefoot.exact.solve.mdp import Indices, Values
from surefoot.exact.solve.plateaus import merge_plateaus
from surefoot.exact.solve.system import EPSILON, LEAST, Bounds, System

_MOST_ROUNDS = 200
_REFINEMENTS = 3
_LARGE = 500_000
# How flat a plateau is, as shares of the precision. Merging one adds a thousand times that or so.
_FLATNESSES = (2e-5, 2e-7, 2e-3)
# The states of one that is merged before a proof has failed, and after.
_WIDE_PLATEAU, _LEAST_PLATEAU = 100, 10
# Loading SciPy with less free memory can hang in its BLAS.
_SCIPY_BYTES = 2**28


class Factors(Protocol):
    @property
    def work(self) -> int: ...

    def solve(self, constant: Values) -> Values: ...


class PolicyIteration:
    """Starts from `policy`, which must leave the block, and keeps its progress there."""

    def __init__(
        self, system: System, policy: Indices, effort: Effort, budget: float, *, scipy: bool
    ) -> None:
        """An elimination may take `budget` steps. Past that SciPy takes over, if allowed."""
        self._system, self._policy, self._effort = system, policy, effort
        self._budget, self._scipy = budget, scipy
        self._last: tuple[Indices, Factors] | None = None

    def bounds(self, *, merged: bool = False) -> Iterator[Bounds]:
        """Proven bounds. Each further one solves for the error that the last left.

        `merged` says that this system is another one with its plateaus merged.
        """
        system, policy = self._system, self._policy
        large = system.size > _LARGE and not merged
        # On plateaus the last rounds gain nothing that counts, and a proof is slow to fail.
        early = large and not system.mdp.is_chain
        x = self._optimise(system, policy, None, settled=early * self._effort.precision / 200)
        if not np.isfinite(x).all():
            return
        if (direct := self._clearly_best(x)) is not None:
            yield direct
        if early:
            yield from self._without_plateaus(x, _WIDE_PLATEAU)
            x = self._optimise(system, policy, None)
        weight = system.weight(x)
        total, doubt = x, np.zeros(system.mdp.choices)
        margin = self._least_margin(x)
        if large:
            # As wide a margin as the precision allows saves rounds, unless policies can dawdle.
            steps = float((self._factors(policy).solve(weight) / weight).max())
            wide = margin + self._effort.precision / 20 / steps * weight
            yield from self._prove(Certificate(system, x, policy, wide), total)
        for refinement in range(_REFINEMENTS):
            yield from self._prove(Certificate(system, x, policy, margin, doubt), total)
            if not (merged or refinement):
                yield from self._without_plateaus(x, _LEAST_PLATEAU)
            gain, error = system.advantages(x)
            system = system.with_constant(gain)
            doubt += error
            slack = 4 * np.maximum.reduceat(doubt, system.mdp.choice_start[:-1])
            x = self._optimise(system, policy, slack + margin)
            total = total + x

    def _prove(self, certificate: Certificate, x: Values) -> Iterator[Bounds]:
        """Both bounds around x if the certificate holds, and else what the policy earns."""
        system, policy, padded = self._system, self._policy, certificate.padded
        lower = self._earned(certificate, x)
        useful = 1000 * self._effort.precision * system.weight(x)
        distance = self._optimise(padded, policy.copy(), certificate.margin / 2, useful)
        upper = np.full(len(x), np.inf)
        if certificate.holds(distance):
            lower, upper = np.maximum(lower, x - distance), x + distance
        yield Bounds(lower, upper, policy.copy(), "policy iteration")

    def _least_margin(self, x: Values) -> Values:
        return 1e-13 * self._effort.precision * self._system.weight(x) + LEAST

    def _earned(self, certificate: Certificate, x: Values) -> Values:
        """A lower bound on the policy's value, which is near x."""
        policy, factors = self._policy, self._factors(self._policy)
        if isinstance(factors, Elimination):
            lower = factors.solve(self._system.constant[policy])
            return lower - 2 * EPSILON * (len(x) + 2) * self._size(lower)
        own = factors.solve(certificate.padded.constant[policy])
        return x - own if certificate.holds(own, policy) else np.full(len(x), -np.inf)

    def _without_plateaus(self, x: Values, fewest: int) -> Iterator[Bounds]:
        """What the policy earns, and from above what the best one earns with plateaus merged."""
        system, policy, effort = self._system, self._policy, self._effort
        for flatness in () if system.mdp.is_chain else _FLATNESSES:
            merged = merge_plateaus(system, x, max(flatness * effort.precision, 1e-14), fewest)
            if merged is None:
                return
            lower = self._earned(Certificate(system, x, policy, self._least_margin(x)), x)
            start = merged.follow(policy, self._factors(policy).solve(np.ones(len(x))))
            self._last = None
            solver = PolicyIteration(merged.system, start, effort, self._budget, scipy=self._scipy)
            with suppress(TooHardError, UnderflowError):
                for bounds in solver.bounds(merged=True):
                    upper = bounds.upper[merged.group]
                    yield Bounds(lower, upper, policy.copy(), "policy iteration")
                    if merged.system.width(bounds) <= effort.precision / 2:
                        break

    def _optimise(
        self,
        system: System,
        policy: Indices,
        slack: Values | None,
        ceiling: Values | float = np.inf,
        settled: float = 0.0,
    ) -> Values:
        """Improve `policy` until no switch gains more than `slack`, and return its value.

        Gives up once the value passes `ceiling`, or a round changes it by less than `settled`.
        """
        x = self._factors(policy).solve(system.constant[policy])
        for _ in range(0 if system.mdp.is_chain else _MOST_ROUNDS):
            before = policy.copy()
            least = 1e-13 * system.weight(x) if slack is None else slack
            if not (np.abs(x) < ceiling).all() or not self._improve(
                system, x.copy(), policy, least
            ):
                break
            system.keep_leaving(policy, before)
            if np.array_equal(policy, before):
                break
            last, x = x, self._factors(policy).solve(system.constant[policy])
            if settled and (np.abs(x - last) < settled * system.weight(x)).all():
                break
        return x

    def _improve(self, system: System, x: Values, policy: Indices, slack: Values) -> bool:
        """Look ahead for about as long as a factorisation takes, which saves most of them."""
        sweeps = min(4 + 2 * self._factors(policy).work // system.size, 200)
        count = min(sweeps, 16, 1 + WORK_PER_CALL // system.size)
        for call in range(sweeps // count):
            self._effort.check()
            if not system.improve(x, policy, slack, count):
                return call > 0
        return True

    def _factors(self, policy: Indices) -> Factors:
        if self._last is None or not np.array_equal(self._last[0], policy):
            self._effort.check()
            self._last = None
            self._last = policy.copy(), self._factor(policy)
        return self._last[1]

    def _factor(self, policy: Indices) -> Factors:
        if self._budget and (exact := eliminate(self._system, policy, self._budget)):
            return exact
        if not self._scipy or free_memory() < _SCIPY_BYTES + 100 * self._system.size:
            raise TooHardError
        from surefoot.exact.solve.linear import Approximate

        self._budget = 0  # the next policy would fill in as well
        rough = Approximate(self._system, policy, self._effort)
        if rough.better_eliminated and (exact := eliminate(self._system, policy, LONG_BUDGET)):
            self._budget = LONG_BUDGET
            return exact
        return rough

    def _size(self, x: Values) -> Values:
        """What x would be if its terms did not cancel."""
        if not self._system.mixed:
            return np.abs(x)
        return self._factors(self._policy).solve(np.abs(self._system.constant[self._policy]))

    def _clearly_best(self, x: Values) -> Bounds | None:
        """Elimination needs no certificate if every other choice is worse beyond rounding."""
        system, policy = self._system, self._policy
        if not isinstance(self._factors(policy), Elimination):
            return None
        size = self._size(x)
        rounding = 2 * EPSILON * (len(x) + 2)
        if not system.mdp.is_chain:
            noise = 100 * rounding * size + LEAST
            gain, error = system.advantages(x + noise)
            gain += error + 2 * noise[system.mdp.owner]
            gain[policy] = -1
            if not (gain < 0).all():
                return None
        self._last = None
        # The last digits of a small block are as good as those of any sum.
        error = rounding * size if system.mixed or rounding > 1e-13 else np.zeros(len(x))
        return Bounds(x - error, x + error, policy.copy(), "elimination")
