"""The facts of many episodes, kept up step by step so that no episode's history is stored."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.logic.arithmetic import snapped
from surefoot.logic.automaton import HOLDS
from surefoot.sampling.arrays.formulas import Marks
from surefoot.sampling.facts import Fact, Holds, Instant, Last, Series, Sum, Summary, SumUntil

Numbers = NDArray[np.float64]


class Endings(NamedTuple):
    """How the episodes of a wave were left. The last axis is the episode."""

    lengths: NDArray[np.int64]
    ended: NDArray[np.bool_]
    terminated: NDArray[np.bool_]
    marks: Marks
    kept: Numbers
    series: Numbers
    """At the last step of an episode that ended, as are the `ends`."""
    ends: Numbers


class RunningFacts:
    """`kept` is [number, row]. Number 0 is the return, and the facts have the others."""

    def __init__(self, facts: Sequence[Fact]) -> None:
        self._facts = facts
        self._places: dict[Any, int] = {}
        self.count = 1
        for fact in facts:
            if fact not in self._places and (room := _room(fact)):
                self._places[fact] = self.count
                self.count += room

    def start(self, starts: Numbers) -> Numbers:
        kept = np.zeros((self.count, starts.shape[1]))
        for fact, place in self._places.items():
            if isinstance(fact, Instant):
                kept[place] = starts[fact.start]
        return kept

    def add(self, kept: Numbers, step: int, reward: Numbers, series: Numbers, marks: Marks) -> None:
        """`step` counts from 1, and `marks` are those from before it."""
        kept[0] += reward
        if len(series) and not math.isfinite(series.sum()):
            raise FloatingPointError
        for fact, place in self._places.items():
            column = fact.series and fact.series.column
            terms: Any = reward if column is None else series[column]
            own = kept[place]
            if isinstance(fact, Instant):
                if step <= fact.position:
                    own[:] = terms
            elif isinstance(fact, SumUntil):
                is_open = marks[fact.formula] > HOLDS
                if fact.series is None:
                    own += is_open
                else:
                    _add(kept[place : place + 3], terms * is_open)
            elif isinstance(fact, Sum):
                if step <= fact.steps:
                    weighted = terms if fact.discount == 1 else terms * fact.discount ** (step - 1)
                    _add(kept[place : place + 3], weighted)
            elif fact.op in ("highest", "lowest"):
                extreme = np.maximum if fact.op == "highest" else np.minimum
                own[:] = terms if step == 1 else extreme(own, terms)
            else:
                _add(kept[place : place + 3], terms)

    def read(self, endings: Endings) -> tuple[Numbers, NDArray[np.bool_]]:
        """[fact, episode]: the values, and whether each is known."""
        if not np.isfinite(endings.kept).all():
            raise FloatingPointError
        values = np.empty((len(self._facts), len(endings.lengths)))
        known = np.empty(values.shape, np.bool_)
        for i, fact in enumerate(self._facts):
            values[i], known[i] = self._read(fact, endings)
        return values, known

    def _read(self, fact: Fact, endings: Endings) -> tuple[Any, Any]:
        lengths, ended = endings.lengths, endings.ended
        own = endings.kept[self._places.get(fact, 0) :]
        if isinstance(fact, Holds):
            return endings.marks[fact.formula] == HOLDS, endings.marks[fact.formula] <= HOLDS
        if isinstance(fact, SumUntil):
            marks, total = endings.marks[fact.formula], _total(own) if fact.series else own[0]
            return np.where(marks == HOLDS, total, math.inf), marks <= HOLDS
        if isinstance(fact, Sum):
            return _with_idle(fact, _total(own), endings), ended | (lengths >= fact.steps)
        if isinstance(fact, Instant):
            return own[0], ended | (lengths >= fact.position)
        if isinstance(fact, Last):
            return endings.ends[fact.index], ended
        assert isinstance(fact, Summary)
        if fact.op in ("total", "average"):
            return _total(own, np.maximum(lengths, 1) if fact.op == "average" else 1), ended
        return lengths if fact.op == "length" else own[0], ended


def _room(fact: Fact) -> int:
    if isinstance(fact, Summary):
        return {"length": 0, "highest": 1, "lowest": 1}.get(fact.op, 3)
    if isinstance(fact, Sum | SumUntil):
        return 3 if fact.series else 1
    return int(isinstance(fact, Instant))


def _add(kept: Numbers, terms: Numbers) -> None:
    """Knuth's sum of two floats keeps what rounding loses, so the total is that of `math.fsum`."""
    total, lost, size = kept
    after = total + terms
    taken = after - total
    lost += (total - (after - taken)) + (terms - taken)
    total[:] = after
    size += np.abs(terms)


def _total(kept: Numbers, count: Any = 1) -> Numbers:
    """As `decimal_sum`."""
    total, size = (kept[0] + kept[1]) / count, kept[2] / count
    broken = np.flatnonzero(total % 1)
    pairs = list(zip(total[broken].tolist(), size[broken].tolist(), strict=True))
    short = {pair: snapped(*pair) for pair in set(pairs)}
    total[broken] = list(map(short.__getitem__, pairs))
    return total  # type: ignore[no-any-return]


def _with_idle(fact: Sum, total: Numbers, endings: Endings) -> Numbers:
    if isinstance(fact.idle, Series):
        idle = endings.series[fact.idle.column]
        rows = np.flatnonzero(endings.terminated & (idle != 0) & (endings.lengths < fact.steps))
        total[rows] += idle[rows] * [fact.rest(n) for n in endings.lengths[rows].tolist()]
    return total
