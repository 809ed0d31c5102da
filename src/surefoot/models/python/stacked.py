"""All branches of some states, checked at once and then packed or drawn from.

Sampling asks about few states at a time, where NumPy's cost is in the number of its calls.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.core.errors import ModelError
from surefoot.models.draws import picked
from surefoot.models.model import Drawn
from surefoot.models.python.branch import Branch
from surefoot.models.python.calls import Call, Way

_MOST_STATES = 256
_INTEGERS = np.dtype(np.int64)


class _Stack(NamedTuple):
    """Tables are [branch, row], or [branch, 1] if all rows are alike."""

    chances: NDArray[np.float64]
    rewards: dict[str, NDArray[np.float64]]
    terminated: NDArray[np.bool_] | None
    values: NDArray[np.int64]
    """[change, row], in range where the branch can be taken."""
    owner: NDArray[np.intp]
    """[change]: its branch."""
    variable: NDArray[np.intp]
    """[change]: its variable."""


def stacked_ways(call: Call, branches: Sequence[Branch]) -> list[Way] | None:
    """None for many states, and for anything doubtful. `Call.ways` then judges each branch."""
    states, packing = call.states, call.model.packing
    if len(states) > _MOST_STATES or len(branches) < 3 or not (stack := _stack(call, branches)):
        return None
    successors = states[:, None].repeat(len(branches), axis=1)
    if len(index := stack.variable):
        word, shift = packing.word[index], packing.shift[index, None]
        flips = (stack.values - packing.low[index, None]).view(np.uint64) << shift
        flips ^= states.T[word]
        flips &= packing.mask[index, None] << shift
        # A branch may change several variables of one word.
        place = stack.owner * packing.words + word
        order = place.argsort()
        places, firsts = np.unique(place[order], return_index=True)
        flips = flips[order] if len(places) == len(place) else np.add.reduceat(flips[order], firsts)
        successors.reshape(len(states), -1)[:, places] ^= flips.T

    def by_row(table: NDArray[Any]) -> NDArray[Any]:
        return table.T if table.shape[1] > 1 else table.T.repeat(len(states), 0)

    taken = by_row(stack.chances) > 0
    successor = successors.reshape(taken.size, -1).compress(taken.ravel(), axis=0)
    rewards = {name: by_row(table)[taken] for name, table in stack.rewards.items()}
    terminated = None if stack.terminated is None else by_row(stack.terminated)[taken]
    chances = by_row(stack.chances)[taken]
    return [Way(slice(None), chances, successor, rewards, terminated, taken.sum(axis=1))]


def drawn_branch(call: Call, branches: Sequence[Branch], draws: NDArray[Any]) -> Drawn | None:
    """Only that branch's successor is packed. None for anything doubtful."""
    if not (stack := _stack(call, branches)):
        return None
    packing, rows, ends = call.model.packing, np.arange(len(draws)), stack.chances.cumsum(axis=0)
    if ends.shape[1] == 1:
        chosen = ends[:, 0].searchsorted(draws * ends[-1, 0], "right")
    else:
        chosen = picked(ends.T, draws)

    def of_chosen(table: NDArray[Any]) -> NDArray[Any]:
        return table[chosen, rows if table.shape[1] > 1 else 0]  # type: ignore[no-any-return]

    successor = call.states.copy()
    words, firsts = successor.ravel(), stack.owner.searchsorted(np.arange(len(branches) + 1))
    changing, change, end = rows, firsts.take(chosen), firsts.take(chosen + 1)
    for _ in range(np.diff(firsts).max()):
        if not (left := change < end).all():
            changing, change, end = changing[left], change[left], end[left]
        index = stack.variable.take(change)
        at, shift = changing * packing.words + packing.word.take(index), packing.shift.take(index)
        field = (stack.values[change, changing] - packing.low.take(index)).view(np.uint64)
        words[at] = words.take(at) & ~(packing.mask.take(index) << shift) | field << shift
        change = change + 1
    earned = np.zeros((len(rows), len(call.model.reward_names)))
    for name, table in stack.rewards.items():
        earned[:, call.model.reward_names.index(name)] = of_chosen(table)
    terminated = None if stack.terminated is None else of_chosen(stack.terminated)
    return Drawn(successor, earned, terminated)


def _stack(call: Call, branches: Sequence[Branch]) -> _Stack | None:
    names = [name for branch in branches for name in branch.changes]
    if not branches or not call.index.keys() >= set(names):
        return None
    try:
        chances = _table(call, [branch.probability for branch in branches])
        if not (chances.min() >= 0 and np.abs(chances.cumsum(axis=0)[-1] - 1).max() <= 1e-14):
            return None
        given = [call.by_name(branch.reward) for branch in branches]
        rewards = {
            name: _table(call, [each.get(name, 0.0) for each in given])
            for name in set().union(*given)
        }
        terminated = None
        if any(branch.terminated is not False for branch in branches):
            flags = [call.numbers(branch.terminated, "terminated", "b") for branch in branches]
            terminated = np.array(flags)
        owner = np.arange(len(branches)).repeat([len(branch.changes) for branch in branches])
        index = np.array([call.index[name] for name in names], np.intp)
        values = _values(call, branches, index, chances, owner)
    except ModelError:
        return None
    if values is None or not all(
        (np.isfinite(earned) | (chances == 0)).all() for earned in rewards.values()
    ):
        return None
    return _Stack(chances, rewards, terminated, values, owner, index)


def _table(call: Call, values: list[Any]) -> NDArray[Any]:
    if {float, int}.issuperset(map(type, values)) and max(map(abs, values)) < 2**53:
        return np.array(values, np.float64)[:, None]
    return np.array([call.numbers(value, "a number") for value in values], np.float64)


def _values(
    call: Call, branches: Sequence[Branch], index: NDArray[Any], chances: Any, owner: NDArray[Any]
) -> NDArray[np.int64] | None:
    packing, shape = call.model.packing, (len(call.states),)
    if not len(index):
        return np.empty((0, *shape), np.int64)
    given = [
        value
        if type(value) is np.ndarray and value.dtype is _INTEGERS and value.shape == shape
        else call.numbers(value, "a variable")
        for branch in branches
        for value in branch.changes.values()
    ]
    values, low, high = np.array(given), packing.low[index], packing.high[index]
    if values.dtype is _INTEGERS and ((values.min(1) >= low) & (values.max(1) <= high)).all():
        return values
    good = (values >= low[:, None]) & (values <= high[:, None])
    if values.dtype.kind in "uf":
        good &= (values == np.floor(values)) & (np.abs(values) < 2**53)
    if ((chances > 0)[owner] & ~good).any():
        return None
    return np.where(good, values, 0).astype(np.int64, copy=False)
