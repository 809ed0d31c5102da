"""The best probability of the goal that an agent behind a risk budget can reach."""

import numpy as np

from surefoot.core.kernels.kernel import kernel
from surefoot.guard.shields.budget import TIE, Budget
from surefoot.guard.shields.graph import Flags, Lineage, Numbers, Values, picked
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
