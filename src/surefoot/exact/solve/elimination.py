"""The value of a policy by elimination without subtraction (Grassmann, Taksar and Heyman).

Each pivot is the sum of what leaves a state, not one minus what stays. Every result is therefore
accurate relative to its own size, however ill-conditioned the chain is.
"""

from dataclasses import dataclass

import numpy as np

from surefoot.core.kernels.kernel import kernel
from surefoot.exact.explore.limits import free_memory
from surefoot.exact.solve.mdp import Indices, Unsigned, Values
from surefoot.exact.solve.system import System

# Entries that fill-in may add, at about 30 bytes each.
MAX_FILL = 20_000_000
_ENTRY_BYTES = 52
# Less than this is not worth asking the system about.
_FEW_BYTES = 2**25
# A budget that takes some seconds.
LONG_BUDGET = 2_000_000_000
# Under this, terms that matter to a pivot may have underflowed.
_LEAST_PIVOT = 1e-250
_TOO_COSTLY, _UNDERFLOW = -1, -2


class UnderflowError(ArithmeticError):
    """Some state is left with a probability that a float cannot hold."""


@dataclass(frozen=True)
class Elimination:
    factors: tuple[Indices, Indices, Indices, Unsigned, Values, Indices, Indices, Values, Values]
    work: int

    def solve(self, constant: Values) -> Values:
        x = constant.copy()
        _substitute(*self.factors, x)
        return x


def eliminate(system: System, policy: Indices, budget: float) -> Elimination | None:
    """Factor the policy's chain, unless that takes more than `budget` steps or too much memory."""
    states = system.mdp.states
    entries = int(np.diff(system.mdp.branch_start)[policy].sum())
    room = min(2 * entries + int(min(budget / 8, states * states, MAX_FILL) + states), 2**29)
    if room * _ENTRY_BYTES > _FEW_BYTES:
        # The system grants more than it has, and ends a process that then uses it.
        room = min(room, free_memory() * 3 // 4 // _ENTRY_BYTES)
    try:
        return _eliminate(system, policy, budget, room) if room > entries else None
    except MemoryError:
        return None


def _eliminate(system: System, policy: Indices, budget: float, room: int) -> Elimination | None:
    states = system.mdp.states
    factors = (
        np.empty(states, np.int32),
        np.empty((states, 3), np.int32),
        np.full(states, -1, np.int32),
        np.empty(3 * room, np.uint32),
        np.empty(3 * room),
        np.empty(room, np.int32),
        np.empty(room, np.int32),
        np.empty(room),
        system.leak[policy],
    )
    _, branch_start, successor, probability = system.mdp.rows
    work = _factor(branch_start, successor, probability, policy, int(budget), *factors)
    if work == _UNDERFLOW:
        raise UnderflowError
    return None if work == _TOO_COSTLY else Elimination(factors, work)


@kernel(lambda successor, policy, budget, **_: min(budget, len(successor) * len(policy)) / 10)
def _factor(
    branch_start: Unsigned,
    successor: Unsigned,
    probability: Values,
    policy: Indices,
    budget: int,
    order: Indices,
    row: Indices,
    head: Indices,
    column: Unsigned,
    entry: Values,
    source: Indices,
    link: Indices,
    share: Values,
    pivot: Values,
) -> int:
    """Eliminate states, those with few predecessors × successors first. Returns the work done.

    row[s] is (start, end, end of its room) in `column` and `entry`. From head[s], `link` chains
    the predecessors (`source`) of s, and `share` is how much of s each took over. `pivot` holds
    a state's leak until it is eliminated.
    """
    states = len(policy)
    place = np.full(states, -1, np.int32)
    fan_in = np.zeros(states, np.int32)  # -1 once eliminated
    used = links = 0
    for state in range(states):
        order[state] = state
        row[state, 0] = used
        for branch in range(branch_start[policy[state]], branch_start[policy[state] + 1]):
            to = successor[branch]
            if place[to] >= row[state, 0]:
                entry[place[to]] += probability[branch]
                continue
            place[to], column[used], entry[used] = used, to, probability[branch]
            source[links], link[links] = state, head[to]
            head[to] = links
            fan_in[to] += 1
            used += 1
            links += 1
        row[state, 1] = row[state, 2] = used
    for state in range(states):
        place[state] = -1
    seen_by = np.full(states, -1, np.int32)
    done = work = threshold = 0
    spare = -1  # a chain of links to use again
    while done < states:
        before, cheapest = done, 2**62
        work += states - done
        for position in range(before, states):
            state = order[position]
            first, last = row[state, 0], row[state, 1]
            cost = int(np.int64(fan_in[state]) * (last - first))
            if cost > threshold:
                cheapest = min(cheapest, cost)
                continue
            order[position], order[done] = order[done], state
            done += 1
            fan_in[state] = -1
            leak = pivot[state]
            for slot in range(first, last):
                pivot[state] += entry[slot]
                place[column[slot]] = slot - first
                seen_by[slot - first] = -1
                fan_in[column[slot]] -= 1
            if pivot[state] < _LEAST_PIVOT:
                return _UNDERFLOW
            following, head[state] = head[state], -1
            while following >= 0:
                node, following = following, link[following]
                other = source[node]
                if fan_in[other] < 0:
                    link[node], spare = spare, node
                    continue
                link[node], head[state] = head[state], node
                start, end = int(np.int64(row[other, 0])), int(np.int64(row[other, 1]))
                work += 8 + end - start + last - first
                if work > budget or links + last - first > len(link):
                    return _TOO_COSTLY
                slot = start
                while column[slot] != state:
                    slot += 1
                part = share[node] = entry[slot] / pivot[state]
                end -= 1
                column[slot], entry[slot] = column[end], entry[end]
                pivot[other] += part * leak
                fresh = last - first
                for own in range(np.uint32(start), np.uint32(end)):
                    offset = place[column[own]]
                    if offset >= 0:
                        entry[own] += part * entry[np.uint32(first + offset)]
                        seen_by[np.uint32(offset)] = other
                        fresh -= 1
                if place[other] >= 0:  # a loop, which the pivot accounts for by leaving it out
                    seen_by[place[other]] = other
                    fresh -= 1
                if end + fresh > row[other, 2]:
                    room = (end - start + fresh) * 3 // 2 + 1
                    if used + room > len(column):
                        return _TOO_COSTLY
                    for slot in range(end - start):
                        column[used + slot] = column[start + slot]
                        entry[used + slot] = entry[start + slot]
                    row[other, 0], row[other, 2] = used, used + room
                    end += used - start
                    used += room
                for slot in range(first, last if fresh else first):
                    if seen_by[slot - first] != other:
                        to = column[slot]
                        column[end], entry[end] = to, part * entry[slot]
                        if spare >= 0:
                            node, spare = spare, link[spare]
                        else:
                            node, links = links, links + 1
                        source[node], link[node] = other, head[to]
                        head[to] = node
                        fan_in[to] += 1
                        end += 1
                row[other, 1] = end
            for slot in range(first, last):
                place[column[slot]] = -1
        if 8 * (done - before) < states - before:
            threshold = max(cheapest, threshold + threshold // 4 + 1)
    return work


@kernel(lambda order, **_: 10 * len(order))
def _substitute(
    order: Indices,
    row: Indices,
    head: Indices,
    column: Unsigned,
    entry: Values,
    source: Indices,
    link: Indices,
    share: Values,
    pivot: Values,
    x: Values,
) -> None:
    for state in order:
        node = head[state]
        while node >= 0:
            x[source[node]] += share[node] * x[state]
            node = link[node]
    for position in range(len(order) - 1, -1, -1):
        state = order[position]
        total = x[state]
        for slot in range(row[state, 0], row[state, 1]):
            total += entry[slot] * x[column[slot]]
        x[state] = total / pivot[state]
