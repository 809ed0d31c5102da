"""Gymnasium's own table environments, played from their table with the numbers they would draw."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.logic.python_code import PythonCode
from surefoot.logic.tree import Node
from surefoot.models.wrappers import Env, wrapped_limit
from surefoot.policies.streams import Streams
from surefoot.sampling.arrays.world import Arrival, Chance, Rows
from surefoot.sampling.lanes import is_stock

Numbers = NDArray[np.int64]
"""[row]: states, by their numbers."""

_KINDS = ("FrozenLakeEnv", "CliffWalkingEnv", "TaxiEnv")
_WAYS = 3
"""The most outcomes that an action has in these tables."""
_TRIAL_STEPS = 16


def is_stock_table(env: Env) -> bool:
    inner = env.unwrapped
    known = type(inner).__name__ in _KINDS and is_stock(env)
    return known and not getattr(inner, "fickle_passenger", False)


def follows_its_table(env: Env, copy: Env) -> bool:
    """Whether `TableWorld` stands for the environment and its copies. Versions of it differ."""
    one: Any = env.unwrapped
    other: Any = copy.unwrapped
    with suppress(Exception):
        starts = one.initial_state_distrib, other.initial_state_distrib
        alike = (one.P is other.P or one.P == other.P) and np.array_equal(*starts)
        return alike and _plays_alike(TableWorld(copy, None), other)
    return False


def _plays_alike(world: "TableWorld", inner: Any) -> bool:
    states, chance = world.start([1])
    obs, info = inner.reset(seed=1)
    for step in range(1, _TRIAL_STEPS + 1):
        masks, action = world.masks(states), step * step // 3 % inner.action_space.n
        shown = info["action_mask"].astype(bool).tolist() if "action_mask" in info else None
        if obs != states[0] or shown != (None if masks is None else masks[0].tolist()):
            return False
        obs, reward, terminated, truncated, info = inner.step(int(action))
        arrival = world.step(states, np.array([action]), chance(np.arange(1), step))
        states = arrival.states
        if (reward, terminated, truncated) != (arrival.reward[0], arrival.terminated[0], False):
            return False
    return True


class TableWorld:
    variables = sys.maxsize

    def __init__(self, env: Env, read_state: Callable[[Any], Sequence[Any]] | None) -> None:
        inner: Any = env.unwrapped
        self._inner = inner
        self.limit, self._read_state = wrapped_limit(env), read_state
        self._starts, self._count = np.cumsum(inner.initial_state_distrib), len(inner.P)
        self._moves = _ByState(self._moves_from, self._count)
        own_masks = getattr(self._inner, "action_mask", None)
        self._masks = own_masks and _ByState(own_masks, self._count, np.bool_)

    def observe(self, states: Numbers) -> Numbers:
        return states.copy()

    def masks(self, states: Numbers) -> NDArray[np.bool_] | None:
        return self._masks.filled(states).take(states, 0) if self._masks else None

    def start(self, seeds: Sequence[int]) -> tuple[Numbers, Chance]:
        streams = Streams(seeds, np.random.default_rng)

        def chance(rows: Rows, step: int) -> NDArray[np.float64]:
            streams.rows = rows
            return streams.uniforms(1)[:, 0]

        # A draw above the last sum picks the first, as in Gymnasium.
        first = self._starts.searchsorted(chance(streams.rows, 0), "right") % len(self._starts)
        return first, chance

    def step(self, states: Numbers, actions: Numbers, draws: NDArray[np.float64]) -> Arrival:
        table = self._moves.filled(states)
        pairs = states * table.shape[1] + actions
        ways = (table.reshape(-1, _WAYS, 4)[pairs, :, 0] > draws[:, None]).argmax(axis=1)
        _, after, reward, terminated = table.reshape(-1, 4).take(pairs * _WAYS + ways, 0).T
        return Arrival(after.astype(np.int64), reward, terminated != 0)

    def evaluator(self, nodes: Sequence[Node]) -> Callable[[Numbers], NDArray[np.float64]]:
        values = PythonCode(("state",)).values(nodes)
        table = _ByState(lambda state: values(self._read(state)), self._count)
        return lambda states: table.filled(states).take(states, 0)

    def values(self, states: Numbers) -> Sequence[Any]:
        return list(map(self._read, states.tolist()))

    def earning(self, index: int, states: Numbers, earned: Any, absorbing: Any) -> Any:
        raise LookupError("A table has no reward structures.")

    def _read(self, state: int) -> Sequence[Any]:
        assert self._read_state is not None
        # A replay steps this very environment beside the wave.
        before, self._inner.s = getattr(self._inner, "s", state), state
        try:
            return self._read_state(self._inner)
        finally:
            self._inner.s = before

    def _moves_from(self, state: int) -> list[list[tuple[Any, ...]]]:
        """[action][way]: the running sum of the chances, the successor, the reward and the end."""
        moves = []
        for action in range(self._inner.action_space.n):
            ways = self._inner.P[state][action]
            ends = accumulate(way[0] for way in ways)
            own = [(end, *way[1:]) for end, way in zip(ends, ways, strict=True)]
            if not 0 < len(own) <= _WAYS or not all(0 <= way[1] < self._count for way in own):
                raise LookupError("The table has been changed.")
            moves.append(own + [(0, 0, 0, False)] * (_WAYS - len(own)))
        return moves


class _ByState:
    """A function's answers, asked for as episodes reach each state, since a map can be large."""

    def __init__(self, function: Callable[[int], Any], count: int, dtype: Any = np.float64) -> None:
        self._function, self._known = function, np.zeros(count, np.bool_)
        self._table: NDArray[Any] = np.empty(0, dtype)

    def filled(self, states: Numbers) -> NDArray[Any]:
        """[state, ...], right for these states."""
        if not (known := self._known.take(states)).all():
            new = list(set(states[~known].tolist()))
            rows = np.array(list(map(self._function, new)), self._table.dtype)
            if not len(self._table):
                self._table = np.zeros((len(self._known), *rows.shape[1:]), rows.dtype)
            self._table[new], self._known[new] = rows, True
        return self._table
