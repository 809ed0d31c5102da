"""The steps of many episodes of one model at once. They are those that `ModelEnv` takes singly."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.core.errors import ModelError
from surefoot.models.draws import picked
from surefoot.models.factored import FactoredModel
from surefoot.models.model import Drawn, Model
from surefoot.models.packing import States

_WORDS_AT_ONCE = 1 << 17
"""Of successors. More would not stay in the processor's cache."""
_MOST_TABLED = 1 << 22
"""Numbers in one table."""
_CALL = 1000
"""Asking a model at all costs about as much as putting so many states and actions in a table."""


class _Moves(NamedTuple):
    """All that can follow one action in each of some states."""

    first: NDArray[Any]
    """[row]: its first branch, or -1 if the action is disabled or leaves a choice open."""
    ends: NDArray[np.float64]
    """[row, outcome]: running sums of the probabilities."""
    branches: Drawn

    def drawn(self, rows: NDArray[np.intp] | None, draws: NDArray[np.float64]) -> Drawn:
        first, ends, (successor, rewards, terminated) = self
        if rows is not None:
            first, ends = first.take(rows), ends.take(rows, 0)
        if first.min() < 0:
            raise ModelError("An action is disabled, or leaves a choice open.")
        at = first + picked(ends, draws)
        return Drawn(
            successor.take(at, 0),
            rewards.take(at, 0),
            None if terminated is None else terminated.take(at),
        )


class Stepper:
    """It asks the model until a table of all its states, if they are few, is the cheaper way."""

    def __init__(self, model: Model, mixes: bool) -> None:
        """`mixes` is whether open choices are drawn evenly."""
        self._model, self._mixes = model, mixes
        self._rows_at_once = 32
        self._table: _Moves | None = None
        self._every: States | None = None
        self._places = self._actions = 0
        self._until_table = math.inf
        packing = model.packing
        if packing.words == 1 and not isinstance(model, FactoredModel):
            self._places = 1 << sum(int(mask).bit_length() for mask in packing.mask)
            self._actions = max(1, len(model.actions))
            if 2 * self._places * self._actions <= _MOST_TABLED:
                self._until_table = self._actions * math.prod(packing.high - packing.low + 1)

    def draw(self, states: States, actions: NDArray[np.int64], draws: NDArray[np.float64]) -> Drawn:
        """No state is absorbing. An error here need not say much, since `ModelEnv` repeats it."""
        if self._table is None:
            self._until_table -= len(states) + _CALL
            if self._until_table <= 0:
                self._until_table = math.inf
                # The table has states that no episode reaches, and their faults are none.
                with suppress(Exception), np.errstate(all="ignore"):
                    self._tabulate()
        if self._table is not None:
            return self._table.drawn(_places(states) * self._actions + actions, draws)
        if (drawn := self._model.draw(states, actions, draws)) is not None:
            return drawn
        parts, done = [], 0
        while done < len(states):
            rows = slice(done, done := done + self._rows_at_once)
            parts.append(self._moves(states[rows], actions[rows]).drawn(None, draws[rows]))
        return _joined(parts)

    def tabled(self, function: Callable[[States], Any]) -> Callable[[States], Any]:
        """The same function from states to rows, which looks them up once there is a table."""
        table: NDArray[Any] | None = None
        tried = False

        def look_up(states: States) -> Any:
            nonlocal table, tried
            if not tried and self._every is not None:
                tried = True
                with suppress(Exception), np.errstate(all="ignore"):
                    table = self._table_of(function, self._every)
            return function(states) if table is None else table.take(_places(states), 0)

        return look_up

    def _table_of(self, function: Callable[[States], Any], every: States) -> NDArray[Any] | None:
        one = function(every[:1])
        if not isinstance(one, np.ndarray) or one.size * self._places > _MOST_TABLED:
            return None
        table = np.zeros((self._places, *one.shape[1:]), one.dtype)
        table[_places(every)] = function(every)
        return table

    def _moves(self, states: States, actions: NDArray[np.int64]) -> _Moves:
        model = self._model
        found = model.expand(states, actions if model.actions else None, model.reward_names)
        choices = found.choice_start[1:] - found.choice_start[:-1]
        single = choices == 1
        good = choices > 0 if self._mixes else single
        if model.actions and not (single.all() and (found.action == actions).all()):
            good = good & Model.masks(model, states)[np.arange(len(states)), actions]
        first = found.branch_start.take(found.choice_start)
        ends = running_sums(found.probability, first[1:] - first[:-1])
        words = ends.shape[1] * (states.shape[1] + len(model.reward_names))
        self._rows_at_once = max(1, _WORDS_AT_ONCE // words)
        branches = Drawn(found.successor, found.rewards, found.terminated)
        return _Moves(np.where(good, first[:-1], -1), ends, branches)

    def _tabulate(self) -> None:
        packing, count = self._model.packing, self._actions
        words = np.zeros(1, np.uint64)
        for size, shift in zip(packing.high - packing.low + 1, packing.shift, strict=True):
            words = (np.arange(size, dtype=np.uint64)[:, None] << shift | words).ravel()
        every = words[:, None]
        states, actions = every.repeat(count, 0), np.tile(np.arange(count), len(every))
        parts, done = [], 0
        while done < len(states):
            rows = slice(done, done := done + self._rows_at_once)
            parts.append(moves := self._moves(states[rows], actions[rows]))
            each = moves.ends.shape[1] * (1 + moves.branches.rewards.shape[1])
            if each * self._places * count > _MOST_TABLED:
                return
        first = np.full(self._places * count, -1)
        ends = np.empty((len(first), max(part.ends.shape[1] for part in parts)))
        places, branches = _places(states) * count + actions, 0
        for part in parts:
            own, places = places[: len(part.first)], places[len(part.first) :]
            first[own] = np.where(part.first < 0, -1, part.first + branches)
            ends[own] = part.ends[:, -1:]
            ends[own, : part.ends.shape[1]] = part.ends
            branches += len(part.branches.successor)
        self._table, self._every = _Moves(first, ends, _joined([p.branches for p in parts])), every


def running_sums(chances: NDArray[np.float64], counts: NDArray[Any]) -> NDArray[np.float64]:
    """[row, outcome], for `counts` chances a row. A row's sums are the same in any company."""
    width = max(1, int(counts.max()))
    if len(chances) == width * len(counts):
        return chances.reshape(-1, width).cumsum(axis=1)
    padded = np.zeros((len(counts), width))
    padded[np.arange(width) < counts[:, None]] = chances
    return padded.cumsum(axis=1)


def idle_rewards(model: Model, states: States) -> NDArray[np.float64]:
    """[row, structure]: what a step earns in an absorbing state. NaN where choices differ in it."""
    loops = model.expand(states, None, model.reward_names)
    weighted = loops.rewards * loops.probability[:, None]
    means = np.add.reduceat(weighted, loops.branch_start[:-1], axis=0)
    firsts = loops.choice_start[:-1]
    if len(means) == len(states):
        return means
    own = means[firsts.repeat(np.diff(loops.choice_start))]
    agree = np.logical_and.reduceat(np.isclose(means, own, rtol=1e-12, atol=0), firsts, axis=0)
    return np.where(agree, means[firsts], np.nan)


def _places(states: States) -> NDArray[np.int64]:
    return states.view(np.int64)[:, 0]


def _joined(parts: list[Drawn]) -> Drawn:
    if len(parts) == 1:
        return parts[0]
    terminated = None
    if any(part.terminated is not None for part in parts):
        terminated = np.concatenate(
            [
                np.zeros(len(part.rewards), np.bool_)
                if part.terminated is None
                else part.terminated
                for part in parts
            ]
        )
    successor, rewards, _ = zip(*parts, strict=True)
    return Drawn(np.concatenate(successor), np.concatenate(rewards), terminated)
