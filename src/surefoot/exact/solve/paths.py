"""The most probable path to a target."""

import heapq
import math
from typing import NamedTuple

import numpy as np

from surefoot.core.kernels.kernel import kernel
from surefoot.exact.solve.mdp import Indices, Mask, Mdp, States, Values


class Path(NamedTuple):
    """n steps: n + 1 states, and the n choices and branches between them."""

    states: Indices
    choices: Indices
    branches: Indices


def most_probable_path(
    mdp: Mdp,
    sources: Indices,
    source_probabilities: Values,
    target: States,
    choice: Indices | None = None,
    max_steps: int | None = None,
    *,
    avoid: States | None = None,
) -> Path | None:
    """The likeliest sequence of branches from a source to `target`, or None if there is none.

    `choice` is a policy to follow, with a row for each step if it comes from `sweep`. Without one
    the path may take any choice. Of equally likely paths the shortest wins.
    """
    policy = np.empty((0, 0), np.int32) if choice is None else np.array(choice, np.int32, ndmin=2)
    timed = choice is not None and np.ndim(choice) == 2
    if timed:
        max_steps = len(policy) if max_steps is None else min(max_steps, len(policy))
    likely = np.asarray(source_probabilities) > 0
    starts = np.asarray(sources, np.int32)[likely]
    costs = -np.log(np.asarray(source_probabilities, np.float64)[likely])
    limit = -1 if max_steps is None else int(max_steps)
    source, branches = _search(
        *mdp.graph, mdp.probability, starts, costs, mdp.mask(target), mdp.mask(avoid), policy, limit
    )
    if source < 0:
        return None
    states = np.concatenate(([source], mdp.successor[branches])).astype(np.int32)
    choices = np.searchsorted(mdp.branch_start, branches, side="right") - 1
    return Path(states, choices.astype(np.int32), branches)


@kernel(lambda successor, policy, **_: len(successor) * max(1, len(policy) / 4))
def _search(
    choice_start: Indices,
    branch_start: Indices,
    successor: Indices,
    probability: Values,
    sources: Indices,
    costs: Values,
    target: Mask,
    avoid: Mask,
    policy: Indices,
    limit: int,
) -> tuple[int, Indices]:
    """Dijkstra's search on −log p. Under a limit, a less likely but shorter way in counts too."""
    unseen = 2**31 - 1
    fewest = np.full(len(target), unseen, np.int32)
    timed = len(policy) > 1
    # Under a policy that changes with time, arriving sooner is not always better.
    seen = np.zeros((limit + 1 if timed else 0, len(target)), np.bool_)
    # An entry is (cost, steps, the entry before, the branch taken or else the source).
    heap = [(costs[i], 0, -1, int(sources[i])) for i in range(len(sources))]
    heapq.heapify(heap)
    trail = [(0, 0)]
    while heap:
        cost, steps, before, way = heapq.heappop(heap)
        state = successor[way] if steps else way
        if seen[steps, state] if timed else fewest[state] <= steps:
            continue
        if timed:
            seen[steps, state] = True
        else:
            fewest[state] = steps if limit >= 0 else 0
        trail.append((before, way))
        if target[state]:
            branches = np.empty(steps, np.int32)
            for step in range(steps - 1, -1, -1):
                branches[step] = way
                before, way = trail[before]
            return way, branches
        if steps == limit or avoid[state]:
            continue
        first, last = choice_start[state], choice_start[state + 1]
        if len(policy):
            first = policy[steps if timed else 0, state]
            last = first + 1
        for branch in range(branch_start[first], branch_start[last]):
            if fewest[successor[branch]] > steps + 1:
                further = cost - math.log(probability[branch])
                heapq.heappush(heap, (further, steps + 1, len(trail) - 1, int(branch)))
    return -1, np.empty(0, np.int32)
