"""Backward induction over a finite number of steps."""

import time

import numpy as np

from surefoot.core.kernels.kernel import kernel
from surefoot.exact.solve.effort import WORK_PER_CALL
from surefoot.exact.solve.mdp import Indices, Mask, Mdp, Solution, States, Unsigned, Values


def sweep(
    mdp: Mdp,
    final: Values,
    steps: int,
    *,
    maximize: bool,
    rewards: Values | None = None,
    fixed: States | None = None,
    gamma: float = 1.0,
    policy: bool = False,
    deadline: float | None = None,
) -> Solution:
    """The best expected r₁ + γ·r₂ + … + γᵏ·final(sₖ) for k = `steps`.

    States in `fixed` keep their final value. A probability is exactly 0 or 1 only if it truly is.
    """
    values = np.array(final, np.float64)
    spare = values.copy()
    earned = np.empty(0) if rewards is None else np.require(rewards, np.float64, ["C", "W"])
    moving = ~mdp.mask(fixed)
    choice = np.empty((steps if policy else 0, mdp.states), np.int32)
    choice[:] = mdp.choice_start[:-1]
    sign = 1.0 if maximize else -1.0
    left = steps
    while left and (deadline is None or left == steps or time.monotonic() < deadline):
        count = min(left, 1 + WORK_PER_CALL // (1 + len(mdp.successor)))
        rows = choice[left - count : left] if policy else choice
        settled = _induct(*mdp.rows, earned, moving, float(gamma), sign, count, values, spare, rows)
        left -= count
        if settled >= 0:
            if policy:
                choice[: left + settled] = rows[settled]
            left = 0
    lower, upper = values, spare
    upper[:] = values
    if left:
        # The steps not taken lead to some state's value, and earn between the extreme rewards.
        weight = gamma ** float(left)
        span = left if gamma == 1 else (1 - weight) / (1 - gamma)
        lower[moving], upper[moving] = (
            pick(extreme, weight * extreme) + span * pick.reduce(earned, initial=0.0)
            for pick, extreme in ((np.minimum, values.min()), (np.maximum, values.max()))
        )
    return Solution(lower, upper, choice if policy else None, "backward induction")


@kernel(
    lambda branch_start, successor, count, **_: count * (len(successor) / 8 + len(branch_start) / 2)
)
def _induct(
    choice_start: Unsigned,
    branch_start: Unsigned,
    successor: Unsigned,
    probability: Values,
    rewards: Values,
    moving: Mask,
    gamma: float,
    sign: float,
    count: int,
    values: Values,
    spare: Values,
    chosen: Indices,
) -> int:
    """Take `count` steps in `values`. Returns the row of a step that changed nothing, or -1."""
    old, new, earns, infinity = values, spare, len(rewards) > 0, np.inf
    for row in range(count - 1, -1, -1):
        changed = False
        for state in range(len(values)):
            if not moving[state]:
                continue
            best, best_choice = -infinity, choice_start[state]
            for choice in range(choice_start[state], choice_start[state + 1]):
                mean, least, most = 0.0, infinity, -infinity
                for branch in range(branch_start[choice], branch_start[choice + 1]):
                    value = old[successor[branch]]
                    mean += probability[branch] * value
                    least = value if value < least else least
                    most = value if value > most else most
                # Rounding must neither spoil a certain outcome nor make one.
                if least == most:
                    mean = least
                elif mean >= 1 and most == 1:
                    mean = 1 - 2.0**-53
                elif mean == 0 and least == 0:
                    mean = 5e-324
                mean = gamma * mean if gamma else 0.0
                if earns:
                    mean += rewards[choice]
                if sign * mean > best:
                    best, best_choice = sign * mean, choice
            new[state] = sign * best
            changed |= new[state] != old[state]
            if len(chosen):
                chosen[row, state] = best_choice
        if not changed:
            return row
        old, new = new, old
    if count % 2:
        for state in range(len(values)):
            values[state] = spare[state]
    return -1
