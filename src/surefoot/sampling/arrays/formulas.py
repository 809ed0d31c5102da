"""Following formulas in many episodes: a step of a monitor is one look-up for all of them."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.logic.automaton import HOLDS
from surefoot.logic.conditions import Conditions, Position
from surefoot.logic.monitor import Monitor
from surefoot.logic.python_code import ABSENT
from surefoot.logic.tree import Node, constant
from surefoot.sampling.arrays.expressions import At, Expressions
from surefoot.sampling.arrays.world import World

Marks = NDArray[np.intp]
"""[formula, row]: the state of each monitor."""

_MOST_TABLED = 6
"""Conditions of a formula whose every letter has a place in a table."""
_MOST_STEPS = 200_000
"""What monitors may remember before a wave starts on fresh ones."""


class Formulas:
    def __init__(self, formulas: Sequence[Node], world: World) -> None:
        self._world = world
        self._tables = [_Table(formula) for formula in formulas]
        self._reads = {part for table in self._tables for part in table.reads}
        conditions: list[Node] = []
        for table in self._tables:
            table.rows = slice(len(conditions), len(conditions) + len(table.monitor.conditions))
            conditions += table.monitor.conditions
        self._conditions = Expressions(conditions, world)
        # A formula that reads the reward has its first position read apart.
        first = [constant(False) if "reward" in each.reads() else each for each in conditions]
        self._first = self._conditions if first == conditions else Expressions(first, world)

    def start(self, count: int) -> Marks:
        if sum(len(table.monitor.steps) for table in self._tables) > _MOST_STEPS:
            for table in self._tables:
                table.renew()
        starts = np.array([table.monitor.start for table in self._tables], np.intp)
        return starts[:, None].repeat(count, 1)

    def advance(self, marks: Marks, at: At) -> None:
        """Reads a position that is not the last."""
        truths = (self._conditions if at.step else self._first)(at) != 0
        apart = None
        for own, table in zip(marks, self._tables, strict=True):
            if at.step == 0 and "reward" in table.reads:
                apart = apart or self._apart(at._replace(reward=ABSENT))
                own[:] = table.one_by_one(own, table.with_gaps(*apart))
            else:
                own[:] = table.step(own, truths)

    def finish(self, marks: Marks, at: At) -> None:
        """Reads the last position, given with the action that led there."""
        truths, apart = self._conditions(at) != 0, None
        for own, table in zip(marks, self._tables, strict=True):
            letters = arriving = table.letters(truths)
            if "action" in table.reads:
                apart = apart or self._apart(at._replace(action=ABSENT))
                letters = table.with_gaps(*apart)
            finish = table.monitor.finish
            each = zip(own.tolist(), letters, arriving, strict=True)
            own[:] = [m if m <= HOLDS else finish(m, last, before) for m, last, before in each]

    def _apart(self, at: At) -> tuple[list[Position], list[int]]:
        """The different positions as the plain loop has them, and which one each row is at."""
        count, numbers = len(at.states), dict[Any, int]()
        parts = [_keys(x.reshape(count, -1)) for x in at[:5] if isinstance(x, np.ndarray)]
        which = [numbers.setdefault(key, len(numbers)) for key in zip(*parts, strict=True)]
        at, world = at.of(np.unique(which, return_index=True)[1]), self._world
        obs = world.observe(at.states) if "obs" in self._reads else repeat(None)
        states = world.values(at.states) if "state" in self._reads else [None] * len(numbers)
        rest = [x.tolist() if isinstance(x, np.ndarray) else repeat(x) for x in at[1:5]]
        return [
            (seen, reward, terminated, truncated, {}, action, at.step, state, None)
            for seen, state, reward, terminated, truncated, action in zip(
                obs, states, *rest, strict=False
            )
        ], which


def _keys(rows: NDArray[Any]) -> list[bytes]:
    keys: list[bytes] = np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}")[:, 0].tolist()
    return keys


class _Table:
    rows: slice
    """Its conditions, among those of all formulas."""

    def __init__(self, formula: Node) -> None:
        self._formula, self.reads = formula, formula.reads()
        self._conditions: Conditions | None = None
        self.renew()
        self._width = len(self.monitor.conditions)
        self._bits = (1 << np.arange(min(self._width, _MOST_TABLED))).astype(np.uint8)

    def renew(self) -> None:
        self.monitor = Monitor(self._formula)
        self._after = np.full(1, -1)
        """By state and letter, and -1 where the monitor has yet to be asked."""

    def with_gaps(self, positions: list[Position], which: list[int]) -> list[int]:
        """The plain loop's letters for the two ends, where conditions can be open."""
        self._conditions = self._conditions or Conditions(self.monitor.conditions)
        letters = list(map(self._conditions.letter, positions))
        return list(map(letters.__getitem__, which))

    def letters(self, truths: NDArray[np.bool_]) -> list[int]:
        if self._width <= _MOST_TABLED:
            return self._short_letters(truths).tolist()  # type: ignore[no-any-return]
        packed = np.packbits(truths[self.rows], axis=0, bitorder="little").T
        return [int.from_bytes(letter, "little") for letter in _keys(packed)]

    def step(self, marks: Marks, truths: NDArray[np.bool_]) -> Any:
        if self._width > _MOST_TABLED:
            return self.one_by_one(marks, self.letters(truths))
        letters = self._short_letters(truths)
        places = (marks << self._width) + letters
        # The table's last entry is never filled, so a place beyond it reads as not asked.
        after = self._after.take(places, mode="clip")
        if after.min() >= 0:
            return after
        new = set(places[after < 0].tolist())
        if (needed := max(new) + 2) > len(self._after):
            self._after = np.concatenate([self._after, np.full(needed + 256, -1)])
        for place in sorted(new):
            self._after[place] = self._next(*divmod(place, 1 << self._width))
        return self._after.take(places)

    def one_by_one(self, marks: Marks, letters: list[int]) -> list[int]:
        return list(map(self._next, marks.tolist(), letters))

    def _short_letters(self, truths: NDArray[np.bool_]) -> Any:
        own = truths[self.rows].view(np.uint8)
        return own[0] if self._width == 1 else self._bits @ own

    def _next(self, m: int, letter: int) -> int:
        return m if m <= HOLDS else self.monitor.step(m, letter)
