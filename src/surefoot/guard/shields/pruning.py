"""The built-in engine. Each branch is followed back once, from the states that are lost."""

import numpy as np

from surefoot.guard.shields.arena import Arena
from surefoot.guard.shields.graph import Flags, Numbers
from surefoot.models.spans import offsets, owners

_FEW = 24
"""Lost states. Below this, a plain loop beats NumPy, which matters along a long corridor."""


def prune(arena: Arena, *, one_step: bool) -> Flags:
    """[state, action], as `arena.py` lays down."""
    allowed = arena.enabled.copy()
    pairs, pair = allowed.reshape(-1), owners(np.diff(arena.branch_start))
    pairs[pair[arena.breaks]] = False
    if one_step:
        return allowed
    going = np.flatnonzero(pairs[pair] & ~arena.ends)
    successor = arena.successor[going]
    # Sorting the pairs themselves, by the successor in their upper bits, beats `argsort`.
    leading_here = successor.astype(np.int64) << 32 | pair[going]
    leading_here.sort()
    leading_here &= 0xFFFF_FFFF
    counts = np.bincount(successor, minlength=len(allowed))
    first, actions = offsets(counts), allowed.shape[1]
    left = np.bincount(np.flatnonzero(pairs) // actions, minlength=len(allowed))
    lost, marks = np.flatnonzero(left == 0).tolist(), np.empty(len(pairs), np.int64)
    # Memory views give Python's numbers, several times faster than NumPy gives its own.
    is_kept, its_left, its_first, leading = pairs.data, left.data, first.data, leading_here.data
    while lost:
        if len(lost) < _FEW:
            state = lost.pop()
            for each in leading[its_first[state] : its_first[state + 1]]:
                if is_kept[each]:
                    is_kept[each] = False
                    its_left[each // actions] -= 1
                    if not its_left[each // actions]:
                        lost.append(each // actions)
            continue
        states = np.array(lost)
        while len(states) >= _FEW:
            sizes = counts[states]
            ends = sizes.cumsum()
            met = leading_here[(first[1:][states] - ends).repeat(sizes) + np.arange(ends[-1])]
            hit = _distinct(met[pairs[met]], marks)
            pairs[hit] = False
            np.subtract.at(left, owner := hit // actions, 1)
            states = _distinct(owner[left[owner] == 0], marks)
        lost = states.tolist()
    return allowed


def _distinct(numbers: Numbers, marks: Numbers) -> Numbers:
    """Without sorting: of equal numbers, only one finds its own place written in `marks`."""
    marks[numbers] = places = np.arange(len(numbers))
    distinct: Numbers = numbers[marks[numbers] == places]
    return distinct
