"""Playing a block again, with the loop that played it first, and observing one of its episodes.

The whole block is needed: the size of a batch moves a network's last digits, and episodes that
run side by side draw in turn from the generators of users' code.
"""

import math
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surefoot.core.block import Block, Span
from surefoot.sampling.arrays.judged_wave import Follower
from surefoot.sampling.arrays.native_wave import Wave
from surefoot.sampling.episode import Finished, Recorder
from surefoot.sampling.facts import Record
from surefoot.sampling.job import Job
from surefoot.sampling.observing.moments import Moment, Perturbation
from surefoot.sampling.observing.tap import Onlooker, Tap
from surefoot.sampling.observing.wording import Wording
from surefoot.sampling.places.threads import one_thread
from surefoot.sampling.randomness import episode_seeds, globals_restored
from surefoot.sampling.runner import Runner


@dataclass(frozen=True)
class Observed:
    moments: list[Moment]
    record: Record


class _SeenEnough(BaseException):
    """No `Exception`, which the loop would blame on the environment."""


class Observer:
    """`attacks` is where the job's policy reports what was done to this episode's observations."""

    def __init__(
        self, job: Job, span: Span, episode: int, wording: Wording, attacks: list[Perturbation]
    ) -> None:
        self.job, self.span, self.episode = job, span, episode
        self.wording, self.attacks = wording, attacks

    def as_recorded(self) -> tuple[Block, Observed]:
        recorder = _Observing(self, self.job, None, stops=False)
        block = self._play(recorder)
        assert block is not None
        return block, recorder.observed()

    def until(self, steps: int, onlooker: Onlooker | None = None) -> Observed:
        """The episode is not left before then, and the block is left with it."""
        plan = copy(self.job.plan)
        plan.steps_needed = math.inf
        recorder = _Observing(self, replace(self.job, plan=plan, max_steps=steps), onlooker, True)
        self._play(recorder)
        return recorder.observed()

    def _play(self, recorder: "_Observing") -> Block | None:
        self.attacks.clear()
        with (
            globals_restored(),
            one_thread(),
            closing(Runner(self.job, recorder)) as runner,
            suppress(_SeenEnough),
        ):
            return runner.run_block(self.span)
        return None


class _Observing(Recorder):
    def __init__(
        self, observer: Observer, own_job: Job, onlooker: Onlooker | None, stops: bool
    ) -> None:
        super().__init__(observer.job)
        self._observer, self._own_job = observer, own_job
        self._onlooker, self._stops = onlooker, stops
        self._place, self._started = observer.episode - observer.span.first, 0
        self._observed: Observed | None = None
        self.on_wave = self._from_wave

    def observed(self) -> Observed:
        assert self._observed is not None
        return self._observed

    def episode(
        self, env: Any, seed: int, infos: list[Any], lane: int, finished: list[int]
    ) -> Generator[Any, Any, None]:
        """Episodes start in the order of their numbers."""
        self._started += 1
        if self._started - 1 != self._place:
            return super().episode(env, seed, infos, lane, finished)
        self._observer.attacks.clear()
        return self._tapped(env, seed, infos, lane, finished)

    def _tapped(
        self, env: Any, seed: int, infos: list[Any], lane: int, finished: list[int]
    ) -> Generator[Any, Any, None]:
        tap, attacks = (
            Tap(self._own_job, self._observer.wording, self._onlooker),
            self._observer.attacks,
        )
        tap.attach(env)
        recorder = Recorder(replace(self._own_job, perceive=tap.perceive))
        steps = recorder.episode(tap, seed, infos, lane, finished)
        obs = next(steps)
        while not isinstance(obs, Finished):
            action = yield obs
            tap.propose(action, attacks)
            attacks.clear()
            obs = steps.send(action)
        tap.leave()
        self._observed = Observed(tap.moments, obs.record)
        if self._stops:
            raise _SeenEnough
        yield obs

    def follower(self, env: Any, seeds: Sequence[int]) -> Follower:
        """The plain loop plays the episode beside the wave, with the actions chosen there."""
        self._observer.attacks.clear()
        steps = self._tapped(env, seeds[self._place], [None], 0, [])
        obs = next(steps)

        def follow(rows: Any, actions: Any) -> int | None:
            nonlocal obs
            if isinstance(obs, Finished):
                return None
            row = int(rows.searchsorted(self._place))
            obs = steps.send(actions[row] if actions.ndim > 1 else int(actions[row]))
            return None if isinstance(obs, Finished) else row

        return follow

    def _from_wave(self, wave: Wave, first: int) -> None:
        """The plain loop reads the episode off the wave's arrays."""
        column, observer = self._place - first, self._observer
        if not 0 <= column < len(wave.lengths):
            return
        (seed,) = episode_seeds(observer.job.seed, observer.episode, 1)
        plan, attacks = copy(self._own_job.plan), list(observer.attacks)
        plan.steps_needed = math.inf
        self._own_job = replace(self._own_job, plan=plan)
        with closing(observer.job.lanes()) as lanes:
            (env,), _ = lanes.open(1)
            steps = self._tapped(_Playback(env, wave, column), seed, [None], 0, [])
            next(steps)
            each = len(attacks) // int(wave.lengths[column])
            for step in range(wave.lengths[column]):
                observer.attacks[:] = attacks[step * each : (step + 1) * each]
                steps.send(int(wave.actions[step, column]))


class _Playback:
    """One episode of a wave. `env` is put in each state, so that it can draw it."""

    def __init__(self, env: Any, wave: Wave, column: int) -> None:
        self.unwrapped, self.observation_space = env.unwrapped, env.observation_space
        self._wave, self._column, self._step = wave, column, 0

    def reset(self, *, seed: int) -> tuple[Any, dict[str, Any]]:
        return self._shown(), {}

    def step(self, action: int) -> Sequence[Any]:
        wave, column = self._wave, self._column
        self._step += 1
        over = self._step == wave.lengths[column]
        flags = (bool(over and each[column]) for each in (wave.terminated, wave.truncated))
        return self._shown(), wave.rewards[self._step - 1, column], *flags, {}

    def _shown(self) -> Any:
        obs = self._wave.obs[self._step, self._column]
        self.unwrapped.state = np.array(obs, np.float64)
        return obs
