"""Following formulas in many episodes: a step of a monitor is one look-up for all of them."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.logic.automaton import HOLDS
from surefoot.logic.conditions import Conditions
from surefoot.logic.monitor import Monitor
from surefoot.logic.python_code import ABSENT
from surefoot.logic.tree import Node, constant
from surefoot.sampling.arrays.expressions import MOST_CONDITIONS, At, Expressions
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
        for own, table in zip(marks, self._tables, strict=True):
            if at.step == 0 and "reward" in table.reads:
                own[:] = table.one_by_one(own, self._with_gaps(table, at._replace(reward=ABSENT)))
            else:
                own[:] = table.step(own, table.letters(truths))

    def finish(self, marks: Marks, at: At) -> None:
        """Reads the last position, given with the action that led there."""
        truths = self._conditions(at) != 0
        for own, table in zip(marks, self._tables, strict=True):
            letters = arriving = table.letters(truths).tolist()
            if "action" in table.reads:
                letters = self._with_gaps(table, at._replace(action=ABSENT))
            finish = table.monitor.finish
            each = zip(own.tolist(), letters, arriving, strict=True)
            own[:] = [m if m <= HOLDS else finish(m, last, before) for m, last, before in each]

    def _with_gaps(self, table: "_Table", at: At) -> list[int]:
        """The plain loop's letters, for the two ends, where conditions can be open."""
        world, reads = self._world, table.reads
        obs = world.observe(at.states) if "obs" in reads else repeat(None)
        states = world.values(at.states) if "state" in reads else [None] * len(at.states)
        reward, terminated, truncated, action = (
            each.tolist() if isinstance(each, np.ndarray) else repeat(each) for each in at[1:5]
        )
        info, step, none = repeat(dict[str, Any]()), repeat(at.step), repeat(None)
        positions = zip(obs, reward, terminated, truncated, info, action, step, states, none)  # noqa: B905
        return list(map(table.conditions().letter, positions))


class _Table:
    rows: slice
    """Its conditions, among those of all formulas."""

    def __init__(self, formula: Node) -> None:
        self._formula, self.reads = formula, formula.reads()
        self._conditions: Conditions | None = None
        self.renew()
        self._width = len(self.monitor.conditions)
        if self._width > MOST_CONDITIONS:
            raise OverflowError
        self._bits = 1 << np.arange(self._width)

    def renew(self) -> None:
        self.monitor = Monitor(self._formula)
        self._after = np.full(1, -1)
        """By state and letter, and -1 where the monitor has yet to be asked."""

    def conditions(self) -> Conditions:
        self._conditions = self._conditions or Conditions(self.monitor.conditions)
        return self._conditions

    def letters(self, truths: NDArray[np.bool_]) -> NDArray[Any]:
        own = truths[self.rows]
        return own[0].view(np.uint8) if self._width == 1 else self._bits @ own

    def step(self, marks: Marks, letters: NDArray[Any]) -> Any:
        if self._width > _MOST_TABLED:
            return self.one_by_one(marks, letters.tolist())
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

    def _next(self, m: int, letter: int) -> int:
        return m if m <= HOLDS else self.monitor.step(m, letter)
