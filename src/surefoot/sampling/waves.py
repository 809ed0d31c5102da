"""Blocks as waves: one policy call and one step on arrays for all the episodes that still run.

The episodes are those of the plain loop, which plays a block again if its wave meets any fault.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.core.policy import Policy
from surefoot.logic.tree import Node
from surefoot.models.environment import ModelEnv
from surefoot.models.vocabulary import time_limit
from surefoot.models.wrappers import Env, class_defining, wrapped_limit
from surefoot.policies.streams import Streams
from surefoot.sampling.arrays.expressions import SCALARS, agrees
from surefoot.sampling.arrays.judged_wave import Judge, JudgedWave
from surefoot.sampling.arrays.model_world import ModelWorld
from surefoot.sampling.arrays.native_wave import MOST_CONDITIONS, NativeWave, records
from surefoot.sampling.arrays.pure_functions import is_pure
from surefoot.sampling.arrays.table_world import TableWorld, follows_its_table, is_stock_table
from surefoot.sampling.checks.shared_state import users_state
from surefoot.sampling.episode import Recorder
from surefoot.sampling.facts import Record
from surefoot.sampling.job import Job
from surefoot.sampling.lanes import is_bare
from surefoot.sampling.native import has_native
from surefoot.sampling.plan import Plan
from surefoot.sampling.randomness import agent_generator, states_of
from surefoot.sampling.scoring import Scorer

_STEPS_PER_WAVE = 1 << 19
"""Of a native environment, whose waves are kept whole."""
_NUMBERS_PER_STEP = 1 << 16
"""In the observations of a model's wave."""
_FEWEST = 5
_SHORT, _LONG = 1000, 10_000
"""Steps."""
_STEPPING = ("reset", "step", "starts", "action_masks")

Tick = Callable[[], None]


class WaveError(Exception):
    """A fault, or a rare case that arrays do not cover. Either is one for the plain loop."""


def in_waves_if_suited(job: Job, env: Env) -> Job:
    plan, limit = job.plan, time_limit(env) or math.inf
    if any(measure.check for measure in plan.measures):
        return job
    if _is_plain_model(job, env) or is_stock_table(env):
        suited = (
            (job.policy.batched or is_pure(job.policy))
            and _fits(plan, env)
            and (not is_stock_table(env) or _copies_follow_it(job, env))
        )
        return _in_judged_waves(job, env, limit) if suited else job
    suited = (
        job.policy.batched
        and limit <= job.max_steps
        and not plan.starts
        and all(formula.size <= 2 * MOST_CONDITIONS for formula in plan.formulas)
        and not any(node.op == "var" for node in _nodes(plan))
        and _fits(plan, env)
    )
    return replace(job, native=True) if suited and has_native(env) else job


def _is_plain_model(job: Job, env: Env) -> bool:
    inner = env.unwrapped
    return (
        isinstance(inner, ModelEnv)
        and job.read_state is ModelEnv.snapshot
        and all(class_defining(inner, name) is ModelEnv for name in _STEPPING)
        and is_bare(env)
        and not env.has_wrapper_attr("agent_masks")
    )


def _copies_follow_it(job: Job, env: Env) -> bool:
    with closing(job.lanes()) as lanes:
        (copy,), _ = lanes.open(1)
        return is_stock_table(copy) and follows_its_table(env, copy)


def _in_judged_waves(job: Job, env: Any, limit: float) -> Job:
    plan, inner = job.plan, env.unwrapped
    numbers = max(
        len(inner.model.variables) if isinstance(inner, ModelEnv) else 1,
        math.prod(env.observation_space.shape or ()),
        getattr(env.action_space, "n", 0) // 8 + 1,
    )
    largest = int(min(max(_NUMBERS_PER_STEP // numbers, job.width), 8192))
    longest = min(limit, job.max_steps, max([plan.steps_needed, *map(_reach, plan.formulas)]))
    # Where episodes may be slow, a run should not play far more of them than it needs.
    smallest = job.width if users_state(job.policy) else 256 if longest > _SHORT else 1024
    return replace(
        job, native=True, smallest_wave=smallest, largest_wave=largest, scouts=longest > _LONG
    )


def _reach(formula: Node) -> float:
    """No fewer steps than the formula takes to be decided."""
    bounds = (node for node in formula.parts() if node.op in tuple("FGUWR"))
    return sum(math.inf if node.value.last is None else node.value.last for node in bounds)


def _nodes(plan: Plan) -> Iterator[Node]:
    return Node("&", (*plan.formulas, *plan.series, *plan.starts, *plan.ends)).parts()


def _fits(plan: Plan, env: Env) -> bool:
    """Whether arrays hold all that the properties read, and give the same values."""
    shapes = {"obs": env.observation_space.shape, "action": env.action_space.shape}

    def fits(node: Node) -> bool:
        if node.op != "read":
            return agrees(node)
        shape = shapes.get(node.value, () if node.value in SCALARS else None)
        keys = [(key.op, key.type) for key in node.args]
        return node.type != "text" and shape is not None and keys == [("const", "int")] * len(shape)

    return all(map(fits, _nodes(plan)))


def native_records(
    env: Env, job: Job, recorder: Recorder, seeds: Sequence[int], tick: Tick
) -> Iterator[Record]:
    limit = wrapped_limit(env) or 0
    waves = -(-len(seeds) * limit // _STEPS_PER_WAVE)
    width = -(-len(seeds) // waves)
    for first in range(0, len(seeds), width):
        own = seeds[first : first + width]
        _play(playing := NativeWave(env, own, limit), job.policy, own, tick)
        wave = playing.played()
        if recorder.on_wave:
            recorder.on_wave(wave, first)
        yield from records(wave, job.plan, recorder)


class Scored(NamedTuple):
    values: NDArray[np.float64]
    returns: NDArray[np.float64]
    lengths: NDArray[np.int64]
    last_obs: Any
    """One of each kind, if all episodes ended and are alike in the rest. Otherwise empty."""


class JudgedWaves:
    """The waves of a model or a table. What it keeps between them only saves time."""

    def __init__(
        self, env: Env, job: Job, recorder: Recorder, scorer: Scorer, generators: list[Any] | None
    ) -> None:
        """`generators` are the agent's own, or None if it has no code that could draw unasked."""
        self._env, self._job, self._recorder, self._scorer = env, job, recorder, scorer
        self._judge: Judge | None = None
        self._generators = generators
        self.fewest = _FEWEST + min(sum(node.op == "read" for node in _nodes(job.plan)), 60)
        """For fewer episodes the plain loop is quicker, and more so for long properties."""

    @staticmethod
    def plays(job: Job, env: Env) -> bool:
        return job.native and (isinstance(env.unwrapped, ModelEnv) or is_stock_table(env))

    def play(self, seeds: Sequence[int], tick: Tick) -> Scored:
        env = self._env
        with _any_fault():
            judge = self._judge = self._judge or Judge(self._job, self._world(), env.action_space)
            wave = JudgedWave(judge, seeds, self._recorder.follower(env, seeds))
        with self._without_shared_draws(tick) as watchful:
            _play(wave, self._job.policy, seeds, watchful)
        with _any_fault(), np.errstate(all="ignore"):
            endings, last_obs = wave.endings, ()
            values = self._scorer.of_arrays(*judge.facts.read(endings))
            outcomes = values, endings.kept[0], endings.lengths
            if endings.ended.all() and all((each == each[0]).all() for each in outcomes):
                last_obs = judge.world.observe(np.unique(wave.last_states, axis=0))
            return Scored(*outcomes, last_obs)

    @contextmanager
    def _without_shared_draws(self, on_tick: Tick) -> Iterator[Tick]:
        """An agent that draws from a generator of its own does so in another order in a wave.

        A block that came to the plain loop because of how it went would then be drawn anew, which
        is a bias. So such an agent's blocks all go there.
        """
        if (generators := self._generators) is None:
            yield on_tick
            return
        before, steps = states_of(generators), count(1)

        # The watchdog knows it by this name, and does not take it for a step.
        def tick() -> None:
            on_tick()
            if next(steps).bit_count() == 1 and states_of(generators) != before:
                raise WaveError

        yield tick
        if states_of(generators) != before:
            raise WaveError

    def _world(self) -> ModelWorld | TableWorld:
        env = self._env
        return TableWorld(env, self._job.read_state) if is_stock_table(env) else ModelWorld(env)


@contextmanager
def _any_fault() -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise WaveError from error


def _play(wave: NativeWave | JudgedWave, policy: Policy, seeds: Sequence[int], tick: Tick) -> None:
    episodes, step = wave.rows, 0
    memory: list[Any] = [None] * len(seeds)
    rngs = Streams(seeds, agent_generator)
    while len(episodes):
        try:
            obs, masks = wave.shown()
            actions, memory = policy.act(obs, masks, memory, [step] * len(episodes), rngs)
            wave.step(actions)
        except (Exception, SystemExit) as error:
            raise WaveError from error
        if wave.rows is not episodes:
            memory = list(map(memory.__getitem__, episodes.searchsorted(wave.rows).tolist()))
            episodes = rngs.rows = wave.rows
        step += 1
        tick()
