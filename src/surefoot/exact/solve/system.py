"""The equations of one block of states, and the passes that every method makes over them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.core.kernels.kernel import kernel
from surefoot.exact.solve import graph
from surefoot.exact.solve.mdp import Indices, Mdp, Unsigned, Values

EPSILON = 2.0**-53
# Below this, values are only accurate in absolute terms.
TINY = 1e-290
LEAST = 1e-300  # the error allowed for underflow


class Bounds(NamedTuple):
    lower: Values
    upper: Values
    policy: Indices  # earns at least `lower`
    method: str


class ProfitableCycleError(Exception):
    """Taking these choices keeps to a cycle whose mean reward is positive."""

    def __init__(self, choices: Indices) -> None:
        self.choices = choices


@dataclass(frozen=True)
class System:
    """x(s) = max over choices c of constant(c) + Σ p(c, t)·x(t), among policies that leave.

    A choice leaves the block with probability `leak`, which is stored because 1 − Σ p would lose
    its digits. No choice leads to its own state.
    """

    mdp: Mdp
    leak: Values
    constant: Values
    # Whether to look for profitable cycles. Otherwise they are known to be rounding noise.
    probing: bool = False
    # Whether the constants come from terms of both signs, even if they all have one.
    cancelling: bool = False
    # Whether some policy may never leave.
    can_linger: bool = True

    @property
    def size(self) -> int:
        """The work of one sweep."""
        return len(self.mdp.successor) + self.mdp.choices

    @cached_property
    def mixed(self) -> bool:
        return self.cancelling or bool(self.constant.min() < 0 < self.constant.max())

    @cached_property
    def negligible(self) -> float:
        """Terms of both signs can cancel to 0, where no relative precision is to be had."""
        return TINY + (1e-6 * float(np.abs(self.constant).max()) if self.mixed else 0.0)

    def with_constant(self, constant: Values) -> "System":
        return replace(self, constant=constant)

    def limits(self) -> tuple[float, float]:
        """Every value is a weighted mean of the ratios constant / leak."""
        with np.errstate(all="ignore"):
            ratio = self.constant / self.leak
        return float(np.fmin.reduce(ratio)), float(np.fmax.reduce(ratio))

    def weight(self, x: Values) -> Values:
        """What errors are measured against."""
        return np.abs(x) + self.negligible

    def width(self, bounds: Bounds) -> float:
        """The greatest relative distance between the bounds."""
        with np.errstate(all="ignore"):
            least = np.minimum(np.abs(bounds.lower), np.abs(bounds.upper))
            widest = float(((bounds.upper - bounds.lower) / self.weight(least)).max())
        return np.inf if np.isnan(widest) else widest

    def relax(self, x: Values, sweeps: int) -> float:
        """Gauss-Seidel sweeps on x. Returns the greatest relative change of the last."""
        return _relax(*self.mdp.rows, self.constant, x, sweeps, self.negligible)

    def improve(self, x: Values, policy: Indices, slack: Values, sweeps: int) -> bool:
        """Sweep x, switching `policy` where that gains more than `slack`. True if it did."""
        return _improve(*self.mdp.rows, self.constant, x, policy, slack, sweeps)

    def greedy(self, x: Values) -> Indices:
        """A policy that leaves the block and is otherwise best by x."""
        policy = self.mdp.choice_start[:-1].copy()
        if not self.mdp.is_chain:
            self.improve(x.copy(), policy, np.zeros(len(x)), 1)
            self.made_to_leave(policy)
        return policy

    def made_to_leave(self, policy: Indices) -> Indices:
        """The policy, changed in place where it would stay for ever."""
        leaving = self._leaving(policy)
        if not leaving.all():
            exits = (self.leak > 0) & graph.choices_of(self.mdp, ~leaving)
            graph.choose(self.mdp, exits, policy)
            leaving |= graph.owners_of(self.mdp, exits)
            graph.attractor(self.mdp, leaving, np.ones(self.mdp.choices, np.bool_), via=policy)
        return policy

    def keep_leaving(self, policy: Indices, before: Indices) -> None:
        """Undo the switches since `before` that closed a cycle."""
        while not (leaving := self._leaving(policy)).all():
            closed = graph.end_components(self.mdp, ~leaving, self._taken(policy)) >= 0
            if self.probing:
                raise ProfitableCycleError(policy[closed])
            policy[closed] = before[closed]

    def advantages(self, x: Values) -> tuple[Values, Values]:
        """What each choice gains over x in one step, and a bound on the rounding in that."""
        return _advantages(*self.mdp.rows, self.leak, self.constant, x)

    def _taken(self, policy: Indices) -> NDArray[np.bool_]:
        taken = np.zeros(self.mdp.choices, np.bool_)
        taken[policy] = True
        return taken

    def _leaving(self, policy: Indices) -> NDArray[np.bool_]:
        if not self.can_linger:
            return np.ones(len(policy), np.bool_)
        return graph.attractor(self.mdp, self.leak[policy] > 0, self._taken(policy))


@kernel(lambda successor, sweeps, **_: sweeps * len(successor) / 3)
def _relax(
    choice_start: Unsigned,
    branch_start: Unsigned,
    successor: Unsigned,
    probability: Values,
    constant: Values,
    x: Values,
    sweeps: int,
    negligible: float,
) -> float:
    change = 0.0
    one = np.uint64(1)
    for sweep in range(sweeps):
        branch = choice = np.uint64(0)
        for state in range(len(x)):
            best = -np.inf
            while choice < choice_start[state + 1]:
                value = constant[choice]
                choice += one
                # In pairs, so that half of the additions need not wait for the one before.
                while branch + one < branch_start[choice]:
                    pair = probability[branch] * x[successor[branch]]
                    value += pair + probability[branch + one] * x[successor[branch + one]]
                    branch += one + one
                if branch < branch_start[choice]:
                    value += probability[branch] * x[successor[branch]]
                    branch += one
                best = max(best, value)
            if sweep == sweeps - 1:
                change = max(change, abs(best - x[state]) / (abs(best) + negligible))
            # Arithmetic on subnormal numbers is a hundred times slower.
            x[state] = best if abs(best) > 1e-305 else 0.0
    return change


@kernel(lambda successor, sweeps, **_: sweeps * len(successor) / 3)
def _improve(
    choice_start: Unsigned,
    branch_start: Unsigned,
    successor: Unsigned,
    probability: Values,
    constant: Values,
    x: Values,
    policy: Indices,
    slack: Values,
    sweeps: int,
) -> bool:
    switched = False
    for _ in range(sweeps):
        for state in range(len(x)):
            kept = best = -np.inf
            best_choice = policy[state]
            for choice in range(choice_start[state], choice_start[state + 1]):
                value = constant[choice]
                for branch in range(branch_start[choice], branch_start[choice + 1]):
                    value += probability[branch] * x[successor[branch]]
                if choice == policy[state]:
                    kept = value
                if value > best:
                    best, best_choice = value, choice
            if best - kept > slack[state] + 1e-14 * abs(best):
                kept, policy[state], switched = best, best_choice, True
            x[state] = kept
        if not switched:
            break
    return switched


@kernel(lambda successor, **_: len(successor) / 2)
def _advantages(
    choice_start: Unsigned,
    branch_start: Unsigned,
    successor: Unsigned,
    probability: Values,
    leak: Values,
    constant: Values,
    x: Values,
) -> tuple[Values, Values]:
    gain, error = np.empty(len(constant)), np.empty(len(constant))
    for state in range(len(x)):
        for choice in range(choice_start[state], choice_start[state + 1]):
            # Summing differences keeps the error small where x is flat, as it is in slow chains.
            lost = leak[choice] * x[state]
            total = constant[choice] - lost
            rounded = abs(lost) + abs(total)
            for branch in range(branch_start[choice], branch_start[choice + 1]):
                term = probability[branch] * (x[successor[branch]] - x[state])
                total += term
                rounded += 2 * abs(term) + abs(total)
            gain[choice], error[choice] = total, 2 * EPSILON * rounded
    return gain, error
