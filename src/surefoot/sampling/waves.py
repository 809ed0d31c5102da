"""Episodes in a native vector environment: played as arrays, and read off them afterwards.

The records are those that the plain loop would make. Expressions go through the NumPy back end
that `verify` uses, and the two ends of an episode through the plain loop's own code.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.core.policy import Policy
from surefoot.logic.conditions import Position
from surefoot.logic.python_code import ABSENT
from surefoot.logic.tree import CONNECTIVES, TEMPORAL, Node, variable
from surefoot.models.vector_code import compute_arrays
from surefoot.models.vocabulary import time_limit
from surefoot.models.wrappers import Env, wrapped_limit
from surefoot.sampling.episode import Recorder
from surefoot.sampling.facts import Record
from surefoot.sampling.job import Job
from surefoot.sampling.native import has_native, start_native
from surefoot.sampling.plan import Plan
from surefoot.sampling.randomness import agent_generator
from surefoot.sampling.watches import Watch, verdicts_of

_STEPS_PER_WAVE = 1 << 19
_SCALARS = ("reward", "terminated", "truncated", "action", "step")
_MOST_CONDITIONS = 62


class Wave(NamedTuple):
    obs: NDArray[Any]
    """[position, episode, entry]"""
    actions: NDArray[np.int64]
    """[step, episode], as are the rewards."""
    rewards: NDArray[Any]
    lengths: NDArray[np.int64]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]


def in_waves_if_suited(job: Job, env: Env) -> Job:
    limit = time_limit(env) or inf
    suited = job.policy.batched and limit <= job.max_steps and _fits_waves(job.plan)
    return replace(job, native=True) if suited and has_native(env) else job


def _fits_waves(plan: Plan) -> bool:
    """Whether the arrays hold all that the properties read."""
    nodes = [node for tree in (*plan.formulas, *plan.series, *plan.ends) for node in tree.walk()]
    return (
        not plan.starts
        and not any(measure.check for measure in plan.measures)
        and all(map(_fits, nodes))
        and all(formula.size <= 2 * _MOST_CONDITIONS for formula in plan.formulas)
    )


def _fits(node: Node) -> bool:
    if node.op == "read":
        keys = [(key.op, key.type) for key in node.args]
        return keys == [("const", "int")] if node.value == "obs" else node.value in _SCALARS
    if node.op in ("var", "??") or node.type == "text":
        return False
    if node.op in CONNECTIVES | TEMPORAL:
        return True
    # The two back ends agree wherever truth values and numbers are not mixed.
    values = (*node.args[1::2], node.args[-1]) if node.op == "?" else node.args
    truths = [arg.type == "bool" for arg in values]
    if node.op == "?" and node.type == "bool":
        return all(truths)
    return not any(truths) or (all(truths) and node.op in ("=", "!="))


def native_records(
    env: Env,
    policy: Policy,
    plan: Plan,
    recorder: Recorder,
    seeds: Sequence[int],
    tick: Callable[[], None],
) -> Iterator[Record]:
    limit = wrapped_limit(env) or 0
    waves = -(-len(seeds) * limit // _STEPS_PER_WAVE)
    width = -(-len(seeds) // waves)
    for first in range(0, len(seeds), width):
        wave = _play(env, policy, seeds[first : first + width], limit, tick)
        if recorder.on_wave:
            recorder.on_wave(wave, first)
        yield from _records(wave, plan, recorder)


def _play(
    env: Env, policy: Policy, seeds: Sequence[int], limit: int, tick: Callable[[], None]
) -> Wave:
    vector, obs = start_native(env, seeds)
    count = len(seeds)
    seen = np.empty((limit + 1, *obs.shape), obs.dtype)
    actions, rewards = np.zeros((limit + 1, count), np.int64), np.empty((limit, count), np.float32)
    lengths, flags = np.zeros(count, np.int64), np.zeros((2, count), np.bool_)
    memory: list[Any] = [None] * count
    rngs: list[Any] = [agent_generator(s) if policy.random else None for s in seeds]
    running, seen[0] = np.arange(count), obs
    for step in range(limit):
        # Copies that are over go on with action 0, unseen. That costs less than asking the agent.
        shown = obs if len(running) == count else obs.take(running, 0)
        actions[step, running], memory = policy.act(
            shown, None, memory, [step] * len(running), rngs
        )
        obs, rewards[step], terminated, truncated, _ = vector.step(actions[step])
        seen[step + 1] = obs
        if (over := (terminated | truncated)[running]).any():
            ended = running[over]
            lengths[ended], flags[:, ended] = step + 1, (terminated[ended], truncated[ended])
            running, stays = running[~over], (~over).tolist()
            memory, rngs = list(compress(memory, stays)), list(compress(rngs, stays))
            if not len(running):
                break
        tick()
    return Wave(seen[: step + 2], actions[: step + 2], rewards[: step + 1], lengths, *flags)


def _records(wave: Wave, plan: Plan, recorder: Recorder) -> Iterator[Record]:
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
        if len(monitor.conditions) > _MOST_CONDITIONS:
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
            columns.append(scalars[_SCALARS.index(node.value)])
        return variable(len(columns) - 1, node.type or "any")

    with np.errstate(all="raise"):
        values = [compute_arrays(over_columns(node), columns.__getitem__, {}) for node in nodes]
    return [np.broadcast_to(each, wave.rewards.shape).T.astype(np.float64) for each in values]
