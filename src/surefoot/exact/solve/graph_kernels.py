"""Linear-time passes over the graph of an MDP."""

import numpy as np

from surefoot.core.kernels.kernel import kernel
from surefoot.exact.solve.mdp import Indices, Mask


@kernel(lambda choice_start: int(choice_start[-1]) / 2)
def owners_by_start(choice_start: Indices) -> Indices:
    owner = np.empty(choice_start[-1], np.int32)
    for state in range(len(choice_start) - 1):
        for choice in range(choice_start[state], choice_start[state + 1]):
            owner[choice] = state
    return owner


@kernel(lambda successor, **_: len(successor) / 2)
def transpose(
    choice_start: Indices, branch_start: Indices, successor: Indices
) -> tuple[Indices, Indices]:
    start = np.zeros(len(choice_start) + 1, np.int32)
    for state in successor:
        start[state + 2] += 1
    for state in range(2, len(start)):
        start[state] += start[state - 1]
    incoming = np.empty(len(successor), np.int32)
    for choice in range(len(branch_start) - 1):
        for branch in range(branch_start[choice], branch_start[choice + 1]):
            slot = successor[branch] + 1
            incoming[start[slot]] = choice
            start[slot] += 1
    return start[:-1], incoming


@kernel(lambda incoming, inside, **_: (len(incoming) + len(inside)) / 2)
def attract(
    start: Indices,
    incoming: Indices,
    owner: Indices,
    inside: Mask,
    unused: Mask,
    every: bool,
    via: Indices,
) -> None:
    """Add to `inside` each state of which one (or every) `unused` choice can lead inside.

    Such choices are struck from `unused`. Unless it is empty, `via` gets the one that decided.
    """
    queue = np.empty(len(inside), np.int32)
    left = np.zeros(len(inside) if every else 0, np.int32)
    if every:
        for choice in range(len(owner)):
            left[owner[choice]] += unused[choice]
    head = tail = 0
    for state in range(len(inside)):
        if inside[state]:
            queue[tail] = state
            tail += 1
    while head < tail:
        reached = queue[head]
        head += 1
        for slot in range(start[reached], start[reached + 1]):
            choice = incoming[slot]
            if not unused[choice]:
                continue
            unused[choice] = False
            state = owner[choice]
            if inside[state]:
                continue
            if every:
                left[state] -= 1
                if left[state]:
                    continue
            inside[state] = True
            queue[tail] = state
            tail += 1
            if len(via):
                via[state] = choice


@kernel(lambda successor, **_: len(successor) / 2)
def staying(
    choice_start: Indices, branch_start: Indices, successor: Indices, group: Indices
) -> Mask:
    """The choices that surely stay in their state's group. A negative group is none."""
    stays = np.zeros(len(branch_start) - 1, np.bool_)
    for state in range(len(group)):
        if group[state] >= 0:
            for choice in range(choice_start[state], choice_start[state + 1]):
                same = True
                for branch in range(branch_start[choice], branch_start[choice + 1]):
                    same &= group[successor[branch]] == group[state]
                stays[choice] = same
    return stays


@kernel(lambda successor, **_: len(successor))
def strong_components(
    choice_start: Indices,
    branch_start: Indices,
    successor: Indices,
    within: Mask,
    allowed: Mask,
    roots: Mask,
) -> tuple[Indices, Indices]:
    """(order, start): component i of those that `roots` reach is order[start[i]:start[i + 1]].

    Components come after those that they lead to. This is Pearce's form of Tarjan's algorithm,
    which also lists each component in depth-first postorder, a good one for Gauss-Seidel sweeps.
    """
    states = len(within)
    done = states + 1
    low = np.empty(states, np.int32)
    for state in range(states):
        low[state] = 0 if within[state] else done
    order = np.empty(states, np.int32)
    start = np.empty(states + 1, np.int32)
    waiting = np.empty(states, np.int32)
    frames = np.empty((states, 4), np.int32)
    start[0] = listed = found = held = visits = 0
    for root in range(states):
        if low[root] or not roots[root]:
            continue
        depth, entered = -1, root
        while entered >= 0 or depth >= 0:
            if entered >= 0:
                depth += 1
                visits += 1
                low[entered] = visits
                frames[depth, 0] = entered
                frames[depth, 1] = visits
                frames[depth, 2] = choice_start[entered]
                frames[depth, 3] = branch_start[choice_start[entered]]
            state, choice, branch = frames[depth, 0], frames[depth, 2], frames[depth, 3]
            entered = -1
            while choice < choice_start[state + 1]:
                if branch == branch_start[choice + 1] or not allowed[choice]:
                    choice += 1
                    branch = branch_start[choice]
                elif low[successor[branch]]:
                    low[state] = min(low[state], low[successor[branch]])
                    branch += 1
                else:
                    entered = successor[branch]
                    break
            if entered >= 0:
                frames[depth, 2] = choice
                frames[depth, 3] = branch
                continue
            waiting[held] = state
            held += 1
            if low[state] == frames[depth, 1]:
                first = held - 1
                while first and low[waiting[first - 1]] >= low[state]:
                    first -= 1
                for slot in range(first, held):
                    order[listed] = waiting[slot]
                    low[waiting[slot]] = done
                    listed += 1
                held = first
                found += 1
                start[found] = listed
            depth -= 1
    return order[:listed], start[: found + 1]
