"""Numbering rows of machine words with an open-addressing table, and storing transitions.

A slot holds the upper half of a key's hash and the key's number plus one.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from surefoot.core.kernels.kernel import kernel
from surefoot.core.kernels.primitives import prefetch
from surefoot.exact.solve.mdp import Indices, Mask, Values
from surefoot.models.packing import States

Value = TypeVar("Value")
Words = NDArray[np.uint64]

KEYS, ROWS, CHOICES, BRANCHES = range(4)
"""The entries of `Table.counts`."""

_WORD = np.dtype(np.uint64)
_HALF = np.uint64(32)
_LOW = np.uint64(0xFFFFFFFF)
_AHEAD = 24
_REHASHED_AT_ONCE = 1 << 13
_MIX = np.uint64(0x9E3779B97F4A7C15)


def grown(array: NDArray[Any], used: int, needed: int) -> NDArray[Any]:
    """Room that has not been written to costs no memory, so arrays grow in large steps."""
    if needed <= len(array):
        return array
    factor = 8 if array.nbytes < 1 << 24 else 2
    larger = np.empty((max(needed, factor * len(array)), *array.shape[1:]), array.dtype)
    larger[:used] = array[:used]
    return larger


class Table:
    """Gives distinct keys the numbers 0, 1, 2 ... in order of arrival."""

    def __init__(self, words: int) -> None:
        self.keys: States = np.empty((256, words), np.uint64)
        self.slots: Words = np.zeros(512, np.uint64)
        # In an array, so that Ctrl-C cannot fall between a kernel and the count of what it did.
        self.counts = np.zeros(4, np.int64)

    def __len__(self) -> int:
        return int(self.counts[KEYS])

    def reserve(self, more: int) -> None:
        needed = len(self) + more
        self.keys = grown(self.keys, len(self), needed)
        if 4 * needed > 3 * len(self.slots):
            self.slots = self._rehashed(1 << (3 * needed // 2).bit_length())

    def add(self, keys: States) -> Indices:
        self.reserve(len(keys))
        return self._numbers(keys, True)

    def find(self, keys: States) -> Indices:
        """-1 for a key that was never added."""
        return self._numbers(keys, False)

    def _rehashed(self, size: int) -> Words:
        # Not `zeros`: a page that is read before it is written faults twice.
        slots, counts = np.full(size, 0, np.uint64), np.zeros_like(self.counts)
        numbers = np.empty(_REHASHED_AT_ONCE, np.int32)
        for at in range(0, len(self), _REHASHED_AT_ONCE):
            rows = self.keys[at : min(at + _REHASHED_AT_ONCE, len(self))]
            _number(slots, self.keys, counts, rows, True, numbers)
        return slots

    def _numbers(self, keys: States, add: bool) -> Indices:
        numbers = np.empty(len(keys), np.int32)
        rows = np.require(keys, np.uint64, ("C", "W"))
        _number(self.slots, self.keys, self.counts, rows, add, numbers)
        return numbers


class Tabulated(Generic[Value]):
    """A Python function of integers, applied to arrays and called once for each distinct row."""

    def __init__(self, function: Callable[..., Value], arity: int, dtype: Any) -> None:
        self._function = function
        self._table = Table(arity)
        self._values = np.empty(256, dtype)
        self._known = 0

    def __call__(self, *columns: NDArray[Any]) -> NDArray[Any]:
        rows = np.empty((len(columns[0]), len(columns)), np.int64)
        for i, column in enumerate(columns):
            rows[:, i] = column
        numbers = self._table.add(rows.view(np.uint64))
        known, count = self._known, len(self._table)
        if count > known:
            new = self._table.keys[known:count].view(np.int64).tolist()
            self._values = grown(self._values, known, count)
            self._values[known:count] = [self._function(*row) for row in new]
            self._known = count
        return self._values[numbers]


@kernel(lambda rows, **_: 2 * rows.size, open_ended=True)
def _number(
    slots: Words,
    keys: States,
    counts: NDArray[np.int64],
    rows: States,
    add: bool,
    numbers: Indices,
) -> None:
    # Unsigned indices spare Numba the test for a negative one.
    size, words, count = np.uint64(len(slots)), np.uint32(rows.shape[1]), counts[KEYS]
    tags = np.empty(len(rows) + _AHEAD, _WORD)
    for row in range(len(rows), len(tags)):
        tags[row] = 0
    for row in range(np.uint32(len(rows))):
        mixed = np.uint64(rows[row, 0] * _MIX)
        for word in range(np.uint32(1), words):
            mixed = np.uint64((mixed ^ mixed >> _HALF ^ rows[row, word]) * _MIX)
        tags[row] = np.uint64((mixed ^ mixed >> _HALF) * _MIX) >> _HALF
    for row in range(np.uint32(len(rows))):
        tag = tags[row]
        # Waiting for slots is most of a lookup's time.
        prefetch(slots, tags[np.uint32(row + _AHEAD)] * size >> _HALF)
        place = tag * size >> _HALF
        while True:
            slot = slots[place]
            if slot == 0:
                numbers[row] = count if add else -1
                if add:
                    for word in range(words):
                        keys[np.uint32(count), word] = rows[row, word]
                    count += 1
                    slots[place] = tag << _HALF | np.uint64(count)
                break
            if slot >> _HALF == tag:
                number = (slot & _LOW) - np.uint64(1)
                same = keys[number, 0] == rows[row, 0]
                for word in range(np.uint32(1), words):
                    same &= keys[number, word] == rows[row, word]
                if same:
                    numbers[row] = number
                    break
            place = (place + np.uint64(1)) & (size - np.uint64(1))
    counts[KEYS] = count


@kernel(lambda going, new_keys, **_: len(going) + 3 * new_keys.size, open_ended=True)
def store(
    slots: Words,
    keys: States,
    counts: NDArray[np.int64],
    most: int,
    going: Mask,
    new_choices: Indices,
    new_branches: Indices,
    new_keys: States,
    new_probability: Values,
    new_rewards: Values,
    choice_start: Indices,
    branch_start: Indices,
    successor: Indices,
    probability: Values,
    rewards: Values,
    expanded: Mask,
) -> bool:
    """Append the next rows: the moves of those that are `going`, and a loop for the others.

    Branches of a choice that share a successor are merged. False if a row would have passed `most`
    keys: then nothing of it is counted, and `slots` is of no further use.
    """
    known = counts[KEYS]
    numbers = np.empty(len(new_keys), np.int32)
    _number(slots, keys, counts, new_keys, True, numbers)
    state, choice, branch = counts[ROWS], counts[CHOICES], counts[BRANCHES]
    seen = np.zeros(4096, np.int32)
    source, fits = 0, True
    for row in range(len(going)):
        if not going[row]:
            successor[branch], probability[branch] = state, 1.0
            for column in range(rewards.shape[1]):
                rewards[choice, column] = 0.0
            choice, branch = choice + 1, branch + 1
            branch_start[choice] = branch
        else:
            first, last = new_choices[source], new_choices[source + 1]
            source += 1
            if counts[KEYS] > most:
                needed = known
                for each in range(new_branches[first], new_branches[last]):
                    needed = max(needed, numbers[each] + 1)
                if needed > most:
                    counts[KEYS], fits = known, False
                    break
                known = needed
            for own in range(first, last):
                start, begin, end = branch, new_branches[own], new_branches[own + 1]
                if 2 * (end - begin) > len(seen):
                    size = len(seen)
                    while size < 2 * (end - begin):
                        size *= 2
                    seen = np.zeros(size, np.int32)
                wrap = np.uint32(len(seen) - 1)
                for each in range(np.uint32(begin), np.uint32(end)):
                    # An entry of `seen` is a branch plus one, and stale if it is before `start`.
                    number = numbers[each]
                    place = np.uint32(number * 40503 & wrap)
                    while seen[place] > start and successor[np.uint32(seen[place] - 1)] != number:
                        place = np.uint32(place + 1) & wrap
                    if seen[place] > start:
                        probability[np.uint32(seen[place] - 1)] += new_probability[each]
                    else:
                        successor[np.uint32(branch)] = number
                        probability[np.uint32(branch)] = new_probability[each]
                        branch += 1
                        seen[place] = branch
                for column in range(rewards.shape[1]):
                    mean, alike = 0.0, True
                    for each in range(begin, end):
                        mean += new_probability[each] * new_rewards[each, column]
                        alike &= new_rewards[each, column] == new_rewards[begin, column]
                    rewards[choice, column] = new_rewards[begin, column] if alike else mean
                choice += 1
                branch_start[choice] = branch
        expanded[state] = going[row]
        state += 1
        choice_start[state] = choice
    counts[ROWS], counts[CHOICES], counts[BRANCHES] = state, choice, branch
    return fits
