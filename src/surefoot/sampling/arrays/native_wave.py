"""Episodes in a native vector environment: played as arrays, and read off them afterwards.

The records are those that the plain loop would make. Expressions go through the NumPy back end
that `verify` uses, and the two ends of an episode through the plain loop's own code.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.core.policy import Batch, Masks
from surefoot.logic.conditions import Position
from surefoot.logic.python_code import ABSENT
from surefoot.logic.tree import Node, variable
from surefoot.models.vector_code import compute_arrays
from surefoot.models.wrappers import Env
from surefoot.sampling.arrays.expressions import SCALARS
from surefoot.sampling.episode import Recorder
from surefoot.sampling.facts import Record
from surefoot.sampling.native import start_native
from surefoot.sampling.plan import Plan
from surefoot.sampling.watches import Watch, verdicts_of

MOST_CONDITIONS = 62
"""In one formula, whose letters are 64-bit integers."""


class Wave(NamedTuple):
    obs: NDArray[Any]
    """[position, episode, entry]"""
    actions: NDArray[np.int64]
    """[step, episode], as are the rewards."""
    rewards: NDArray[Any]
    lengths: NDArray[np.int64]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]


class NativeWave:
    def __init__(self, env: Env, seeds: Sequence[int], limit: int) -> None:
        self._vector, obs = start_native(env, seeds)
        count = len(seeds)
        self.rows, self._steps = np.arange(count), 0
        self._wave = Wave(
            np.empty((limit + 1, *obs.shape), obs.dtype),
            np.zeros((limit + 1, count), np.int64),
            np.empty((limit, count), np.float32),
            np.zeros(count, np.int64),
            np.zeros(count, np.bool_),
            np.zeros(count, np.bool_),
        )
        self._wave.obs[0] = obs

    def shown(self) -> tuple[Batch, Masks]:
        return self._wave.obs[self._steps].take(self.rows, 0), None

    def step(self, given: Batch) -> None:
        wave, step, rows = self._wave, self._steps, self.rows
        # Copies that are over go on with action 0, unseen. That costs less than asking the agent.
        wave.actions[step, rows] = given
        wave.obs[step + 1], wave.rewards[step], terminated, truncated, _ = self._vector.step(
            wave.actions[step]
        )
        self._steps += 1
        if (over := (terminated | truncated)[rows]).any():
            ended, self.rows = rows[over], rows[~over]
            wave.lengths[ended] = step + 1
            wave.terminated[ended], wave.truncated[ended] = terminated[ended], truncated[ended]

    def played(self) -> Wave:
        wave, steps = self._wave, self._steps
        obs, actions = wave.obs[: steps + 1], wave.actions[: steps + 1]
        return wave._replace(obs=obs, actions=actions, rewards=wave.rewards[:steps])


def records(wave: Wave, plan: Plan, recorder: Recorder) -> Iterator[Record]:
    # [episode, step], for the position at which each step arrives.
    rewards = np.ascontiguousarray(wave.rewards.T, np.float64)
    series = _values(plan.series, wave, wave.actions[:-1])
    letters = [_letters(watch, wave) for watch in recorder.panels.watches()[0]]
    for i, n in enumerate(wave.lengths.tolist()):
        own, obs, terminated = rewards[i, :n].tolist(), wave.obs[n, i], bool(wave.terminated[i])
        (watches, decided_at), end = recorder.panels.watches(), tuple[float, ...]()
        if watches or plan.ends:
            action, first_action = int(wave.actions[n - 1, i]), int(wave.actions[0, i])
            first: Position = (
                wave.obs[0, i],
                ABSENT,
                False,
                False,
                {},
                first_action,
                0,
                None,
                None,
            )
            last: Position = (
                obs,
                own[-1],
                terminated,
                bool(wave.truncated[i]),
                {},
                action,
                n,
                None,
                None,
            )
            for watch, (between, changes) in zip(watches, letters, strict=True):
                _follow(watch, first, between[i], changes[i, : n - 1], last)
            end = recorder.ends.carefully(last)
        yield Record(
            own,
            [each[i, :n].tolist() for each in series],
            verdicts_of(watches),
            decided_at,
            (),
            end,
            terminated,
            True,
            [],
            obs,
        )


def _letters(watch: Watch, wave: Wave) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """[episode, step, formula], and for each [episode, step] whether they differ from before."""
    monitors = watch.panel.monitors
    letters = np.zeros((len(monitors), *wave.rewards.T.shape), np.int64)
    changes = np.zeros(letters.shape[1:], np.bool_)
    changes[:, 0] = True
    for own, monitor in zip(letters, monitors, strict=True):
        if len(monitor.conditions) > MOST_CONDITIONS:
            raise OverflowError
        for bit, truth in enumerate(_values(monitor.conditions, wave, wave.actions[1:])):
            own |= (truth != 0).astype(np.int64) << bit
        changes[:, 1:] |= own[:, 1:] != own[:, :-1]
    return letters.transpose(1, 2, 0), changes


def _follow(
    watch: Watch,
    first: Position,
    letters: NDArray[np.int64],
    changes: NDArray[np.bool_],
    last: Position,
) -> None:
    """`letters` and `changes` are those of the positions between the first and the last."""
    if not watch.state.is_open or watch.advance(first, 0):
        return
    count, edges = len(changes), changes.nonzero()[0].tolist()
    for start, stop in zip(edges, [*edges[1:], count], strict=False):
        same = tuple(letters[start].tolist())
        for place in range(start, stop):
            before = watch.state
            if watch.advance(first, place + 1, same):
                return
            # Once letters leave the panel where it is, so does the rest of their run.
            if watch.state is before:
                break
    watch.finish(last, count + 1)


def _values(nodes: Sequence[Node], wave: Wave, actions: NDArray[Any]) -> list[NDArray[Any]]:
    """[episode, step] for each node, at positions from 1."""
    steps = np.arange(1, len(wave.rewards) + 1)[:, None]
    at_end = steps == wave.lengths
    scalars = (wave.rewards, at_end & wave.terminated, at_end & wave.truncated, actions, steps)
    columns: list[NDArray[Any]] = []

    def over_columns(node: Node) -> Node:
        if node.op != "read":
            return node.derive(
                node.op, tuple(map(over_columns, node.args)), node.type or "any", node.value
            )
        if node.value == "obs":
            columns.append(wave.obs[1:, :, node.args[0].value])
        else:
            columns.append(scalars[SCALARS.index(node.value)])
        return variable(len(columns) - 1, node.type or "any")

    with np.errstate(all="raise"):
        values = [compute_arrays(over_columns(node), columns.__getitem__, {}) for node in nodes]
    return [np.broadcast_to(each, wave.rewards.shape).T.astype(np.float64) for each in values]
