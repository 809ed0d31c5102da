"""Solve the optimality equations one strong component after another, the last first.

Everything here maximises. A minimum is the maximum of the negated values, negated.
"""

from dataclasses import dataclass, replace

import numpy as np

from surefoot.core.kernels.kernel import kernel
from surefoot.exact.solve.effort import Effort
from surefoot.exact.solve.graph_kernels import strong_components
from surefoot.exact.solve.mdp import Indices, Mask, Mdp, Solution, Values
from surefoot.exact.solve.system import Bounds, ProfitableCycleError, System

# Small components are solved together, to spread the cost of calls from Python.
_BLOCK_STATES = 1024
# Up to here elimination is tried first, since it gives every digit and costs nothing to speak of.
_SMALL_MODEL = 5000


@dataclass(frozen=True)
class Equations:
    """x(s) = max over allowed c of reward(c) + γ·Σ p(c, t)·x(t), for the unknown states.

    The maximum is over policies that leave the unknown states, and every state has one.
    """

    mdp: Mdp
    values: Values  # of the known states; solving writes into it
    unknown: Mask
    allowed: Mask
    rewards: Values  # empty for none
    choice: Indices  # of the known states, or empty if no policy is wanted; also written into
    gamma: float = 1.0
    probing: bool = False  # raise ProfitableCycleError on meeting one
    can_linger: bool = False  # whether some policy may never leave


def solve(equations: Equations, effort: Effort, wanted: Mask | None = None) -> Solution:
    """Unknown states that no wanted state depends on get infinite bounds."""
    mdp, unknown = equations.mdp, equations.unknown
    mdp.forget()
    lower, upper = equations.values, equations.values.copy()
    lower[unknown], upper[unknown] = -np.inf, np.inf
    roots = unknown if wanted is None else wanted
    order, start = strong_components(*mdp.graph, unknown, equations.allowed, roots)
    blocks = _blocks(start)
    del start
    in_blocks = sum(last - first for first, last in blocks)
    model = (*mdp.graph, mdp.probability, equations.allowed, equations.rewards, equations.gamma)
    local = np.full(mdp.states if blocks else 0, -1, np.int32)
    cancelling = equations.rewards.min(initial=0) < 0 < equations.rewards.max(initial=0)
    if cancelling:  # digits are lost where gains meet losses
        effort = replace(effort, precision=effort.precision / 100)
    methods = set()
    done = 0
    for first, last in blocks:
        _substitute(*model, order[done:first], lower, upper, equations.choice)
        states, done = order[first:last], last
        parts, leak, low, high, origin = _extract(*model, states, local, lower, upper)
        system = System(Mdp(*parts), leak, low, equations.probing, cancelling, equations.can_linger)
        # The relative errors of blocks add up along a path.
        share = effort.precision * len(states) / in_blocks / 2
        share = max(share, 1e-12, 1e-15 * len(states))  # rounding allows no less
        direct = len(order) <= _SMALL_MODEL or (
            system.mdp.is_chain and len(states) <= 2 * _BLOCK_STATES
        )
        try:
            bounds = _solve_between(system, high, effort, share, direct)
        except ProfitableCycleError as cycle:
            raise ProfitableCycleError(origin[cycle.choices]) from None
        lower[states], upper[states] = bounds.lower, bounds.upper
        if len(equations.choice):
            equations.choice[states] = origin[bounds.policy]
        methods.add(bounds.method)
    _substitute(*model, order[done:], lower, upper, equations.choice)
    method = " and ".join(sorted(methods)) or ("elimination" if len(order) else "graph analysis")
    return Solution(lower, upper, equations.choice if len(equations.choice) else None, method)


def _blocks(start: Indices) -> list[tuple[int, int]]:
    """Ranges of the order that cover every component of more than one state."""
    cyclic = np.flatnonzero(np.diff(start) > 1)
    firsts, lasts = start[cyclic], start[cyclic + 1]
    blocks, index = [], 0
    while index < len(cyclic):
        reach = np.int32(min(int(firsts[index]) + _BLOCK_STATES, start[-1]))
        end = max(index + 1, int(np.searchsorted(lasts, reach, side="right")))
        blocks.append((int(firsts[index]), int(lasts[end - 1])))
        index = end
    return blocks


def _solve_between(
    system: System, high: Values, effort: Effort, share: float, direct: bool
) -> Bounds:
    """Bounds for all constants between the system's own and `high`."""
    from surefoot.exact.solve.strategy import solve_block

    def solved(constant: Values, unbounded: float) -> Bounds:
        finite = np.isfinite(constant).all()
        each = system.with_constant(constant if finite else np.zeros(len(constant)))
        bounds = solve_block(each, replace(effort, precision=share), direct_first=direct)
        if not finite:
            bounds.lower[:] = bounds.upper[:] = unbounded
        return bounds

    low = system.constant
    bounds = solved(low, -np.inf)
    if not len(high):
        return bounds
    if np.isfinite(low).all() and not system.mixed:
        # Scaling constants of one sign scales the values, which saves a second solution.
        with np.errstate(all="ignore"):
            spread = float(np.fmax.reduce((high - low) / np.abs(low), initial=0.0))
        if spread <= effort.precision:
            return bounds._replace(upper=bounds.upper + spread * np.abs(bounds.upper))
    return bounds._replace(upper=solved(high, np.inf).upper)


@kernel(lambda successor, states, lower, **_: len(successor) * len(states) / len(lower))
def _substitute(
    choice_start: Indices,
    branch_start: Indices,
    successor: Indices,
    probability: Values,
    allowed: Mask,
    rewards: Values,
    gamma: float,
    states: Indices,
    lower: Values,
    upper: Values,
    policy: Indices,
) -> None:
    """Solve states whose successors, but for themselves, are solved."""
    for state in states:
        best_low = best_high = -np.inf
        best = -1
        for choice in range(choice_start[state], choice_start[state + 1]):
            if not allowed[choice]:
                continue
            low = high = rewards[choice] if len(rewards) else 0.0
            moving = 1 - gamma
            for branch in range(branch_start[choice], branch_start[choice + 1]):
                to, p = successor[branch], gamma * probability[branch]
                if to != state and p:
                    moving += p
                    low += p * lower[to]
                    high += p * upper[to]
            if moving:
                best_high = max(best_high, high / moving)
                if low / moving > best_low or best < 0:
                    best_low, best = low / moving, choice
        lower[state], upper[state] = best_low, best_high
        if len(policy):
            policy[state] = best


@kernel(lambda successor, states, lower, **_: len(successor) * len(states) / len(lower))
def _extract(
    choice_start: Indices,
    branch_start: Indices,
    successor: Indices,
    probability: Values,
    allowed: Mask,
    rewards: Values,
    gamma: float,
    states: Indices,
    local: Indices,
    lower: Values,
    upper: Values,
) -> tuple[tuple[Indices, Indices, Indices, Values], Values, Values, Values, Indices]:
    """The block's MDP without loops, then each choice's leak, constants and original number.

    The constants come from the lower and the upper bounds. The second are empty if they are equal.
    """
    choices = branches = 0
    for index, state in enumerate(states):
        local[state] = index
        choices += choice_start[state + 1] - choice_start[state]
        branches += branch_start[choice_start[state + 1]] - branch_start[choice_start[state]]
    new_choice_start = np.empty(len(states) + 1, np.int32)
    new_branch_start = np.empty(choices + 1, np.int32)
    new_successor, new_probability = np.empty(branches, np.int32), np.empty(branches)
    leak, lows, highs = np.empty(choices), np.empty(choices), np.empty(choices)
    origin = np.empty(choices, np.int32)
    new_choice_start[0] = new_branch_start[0] = choices = branches = 0
    differ = False
    for index, state in enumerate(states):
        for choice in range(choice_start[state], choice_start[state + 1]):
            if not allowed[choice]:
                continue
            low = high = rewards[choice] if len(rewards) else 0.0
            moving = leaving = 1 - gamma
            for branch in range(branch_start[choice], branch_start[choice + 1]):
                to, p = successor[branch], gamma * probability[branch]
                if to == state or not p:
                    continue
                moving += p
                if local[to] >= 0:
                    new_successor[branches], new_probability[branches] = local[to], p
                    branches += 1
                else:
                    leaving += p
                    low += p * lower[to]
                    high += p * upper[to]
            if moving:
                for branch in range(new_branch_start[choices], branches):
                    new_probability[branch] /= moving
                leak[choices], origin[choices] = leaving / moving, choice
                lows[choices], highs[choices] = low / moving, high / moving
                differ |= low != high
                choices += 1
                new_branch_start[choices] = branches
        new_choice_start[index + 1] = choices
    for state in states:
        local[state] = -1
    return (
        (
            new_choice_start,
            new_branch_start[: choices + 1],
            new_successor[:branches],
            new_probability[:branches],
        ),
        leak[:choices],
        lows[:choices],
        highs[:choices] if differ else np.empty(0),
        origin[:choices],
    )
