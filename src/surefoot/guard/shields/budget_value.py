"""What lies behind a risk budget: the best probability of the goal, and the steps for `verify`."""

from collections.abc import Sequence

import numpy as np

from surefoot.core.guard import Memory, Position
from surefoot.core.guard_steps import Draws, GuardSteps, Integers
from surefoot.core.kernels.kernel import kernel
from surefoot.guard.shields.budget import TIE, Budget
from surefoot.guard.shields.graph import Flags, Lineage, Numbers, Values, picked
from surefoot.guard.shields.guards import BudgetGuard
from surefoot.guard.shields.odds import BROKEN, ENDED, Odds

_SETTLED = 1e-10


def best_with_budget(rule: Odds, goal: Odds, lineage: Lineage, budget: Budget) -> float:
    """`goal` is on the product of the rule's arena with the goal, which `lineage` traces back."""
    arena, levels = rule.arena, budget.levels
    state = goal.states if lineage.state is None else lineage.state[goal.states]
    row = budget.row_of[state]
    breaks = picked(arena.breaks, lineage.branch)[goal.branches]
    successor = picked(arena.successor, lineage.branch)[goal.branches]
    to_rule = np.where(breaks, BROKEN, budget.row_of[successor])
    to_rule[~breaks & goal.arena.ends[goal.branches]] = ENDED
    opens = np.zeros(len(goal.to), np.bool_)
    opens[goal.choice_start] = True

    def step(later: Values, left: int, slack: Values) -> Values:
        least, need = budget.least[max(left - 1, 0)], budget.need[max(left - 1, 0)]
        shares = need[to_rule].astype(np.float64)
        return _step(
            later,
            slack,
            levels,
            budget.least[left][row],
            budget.safest[left][row].astype(np.int64),
            goal.expected(least, np.inf, to_rule),
            goal.expected(need.astype(np.float64), 0.0, to_rule),
            (goal.branch_start, goal.to, goal.probability, shares, opens),
        )

    grid = np.tile(levels, (goal.rows, 1))
    values = np.zeros((goal.rows + 2, len(levels)))
    values[BROKEN] = 1
    last = len(budget.least) - 1
    for left in range(1, last) if last else [0] * (goal.most_sweeps // 10):
        before, values = values, step(values, left, grid)
        if not last and (values - before).max() < _SETTLED:
            break
    starts, first = goal.row_of[goal.arena.starts], np.zeros((goal.rows, 2))
    first[starts, 1] = budget.first_slack
    return goal.at_start(step(values, last, first)[:, 1])


@kernel(lambda slack, branches, **_: len(branches[1]) * slack.shape[1], open_ended=True)
def _step(
    later: Values,
    slack: Values,
    levels: Values,
    floor: Values,
    safest: Numbers,
    risk: Values,
    need: Values,
    branches: tuple[Numbers, Numbers, Values, Values, Flags],
) -> Values:
    """`BudgetGuard`'s step for every row and slack, with the best proposal. Slack rises from 0."""
    start, to, probability, shares, opens = branches
    (rows, actions), width = risk.shape, slack.shape[1]
    values = np.zeros((rows + 2, width))
    for j in range(width):
        values[-1, j] = 1
    taken, mean, rate = np.empty((actions, width)), np.zeros(width), np.empty(width)
    for row in range(rows):
        for action in range(actions):
            for j in range(width):
                taken[action, j] = 0
                room = max(floor[row] + slack[row, j] - risk[row, action], 0.0)
                rate[j] = room / need[row, action] if need[row, action] > 0 else 0.0
            end = start[row * actions + action + 1]
            for i in range(start[row * actions + action], end):
                above = 1
                for j in range(width):
                    share = 1.0 if slack[row, j] == 1 else min(rate[j] * shares[i], 1.0)
                    while levels[above] < share:
                        above += 1
                    up = (share - levels[above - 1]) / (levels[above] - levels[above - 1])
                    low, high = later[to[i], above - 1], later[to[i], above]
                    mean[j] += probability[i] * (low + up * (high - low))
                if i + 1 == end or opens[i + 1]:
                    for j in range(width):
                        taken[action, j], mean[j] = max(taken[action, j], mean[j]), 0.0
        for action in range(actions):
            for j in range(width):
                value = taken[action, j]
                if risk[row, action] > (floor[row] + slack[row, j]) * TIE:
                    share = slack[row, j] / (risk[row, action] - floor[row])
                    value = share * value + (1 - share) * taken[safest[row], 0]
                values[row, j] = max(values[row, j], value)
    return values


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
