"""A risk budget's steps on arrays, for `verify`. Tests hold them to `BudgetGuard`'s."""

from collections.abc import Sequence

import numpy as np

from surefoot.core.guard import Memory, Position
from surefoot.core.guard_steps import Draws, GuardSteps, Integers
from surefoot.guard.shields.budget import TIE
from surefoot.guard.shields.graph import Values
from surefoot.guard.shields.guards import BudgetGuard


class BudgetSteps(GuardSteps):
    """The guard is asked about all but the slack, which is what makes its memories many."""

    def __init__(self, guard: BudgetGuard) -> None:
        self._guard, self._budget = guard, guard._budget
        self._lines, self._levels = len(self._budget.least), self._budget.levels.tolist()

    def correct(
        self, memories: Sequence[Memory], rows: Integers, actions: Integers
    ) -> tuple[Draws, Integers]:
        budget, table = self._budget, np.array(memories)[rows]
        (state, left), slack = table[:, :2].astype(np.int64).T, table[:, 2]
        row, later = budget.row_of[state], np.maximum(left - 1, 0)
        floor, first = budget.least[left, row], state * self._guard._actions
        asked, which = np.unique((first + actions) * self._lines + later, return_inverse=True)
        means = [self._guard._after(*divmod(each, self._lines)) for each in asked.tolist()]
        risk, need = np.array(means)[which].T
        passes, room = risk <= (floor + slack) * TIE, floor + slack - risk
        with np.errstate(all="ignore"):
            share = np.where(passes, 1.0, slack / (risk - floor))
            rate = np.where(passes & (need != 0) & (room > 0), room / need, 0.0)
        origin, instead = np.nonzero(np.column_stack([share != 0, ~passes]))
        executed = np.where(instead, budget.safest[left, row][origin], actions[origin])
        endless = (slack == 1)[origin] & (passes[origin] | (instead == 1))
        rate, share = np.where(endless, np.inf, rate[origin]), share[origin]
        held = np.column_stack([first[origin] + executed, later[origin], rate])
        return Draws(origin, np.where(instead, 1 - share, share), held), executed

    def advance(self, held: Values, positions: Sequence[Position], rows: Integers) -> Draws:
        (pair, left), rate = held[:, :2].astype(np.int64).T, held[:, 2]
        _, firsts, which = np.unique(
            (pair * self._lines + left) * len(positions) + rows, True, return_inverse=True
        )
        distinct = zip(*(each[firsts].tolist() for each in (pair, left, rows)), strict=True)
        found = np.array([self._arrive(p, k, positions[at]) for p, k, at in distinct])[which]
        state, levels = found[:, 0].astype(np.int64), self._budget.levels
        with np.errstate(all="ignore"):
            slack = np.where(state < 0, 0.0, np.where(rate == np.inf, 1.0, rate * found[:, 1]))
            low = np.searchsorted(levels, slack, side="right") - 1
            up = np.where(slack < 1, (slack - levels[low]) / np.append(np.diff(levels), 1)[low], 0)
        up[up < 1e-9] = 0
        origin, higher = np.nonzero(np.column_stack([up >= 0, up > 0]))
        code = ((state * self._lines + left) * len(levels) + low)[origin] + higher
        return Draws(origin, np.where(higher, up[origin], 1 - up[origin]), code)

    def memory(self, code: int) -> Memory:
        place, level = divmod(code, len(self._levels))
        return None if code < 0 else (*divmod(place, self._lines), self._levels[level])

    def _arrive(self, pair: int, left: int, position: Position) -> tuple[int, float]:
        """The state, or -1 at the episode's end, and its share of the slack."""
        memory = self._guard.advance((pair, left, 0.0), position)[0].memory
        if memory is None:
            return -1, 0.0
        need = self._budget.need[left, self._budget.row_of[memory[0]]]
        return memory[0], 0.0 if self._guard._follow(pair, position).breaks else float(need)
