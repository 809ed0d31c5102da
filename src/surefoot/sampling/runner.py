"""Running one block: many episodes side by side, and one policy call for all of them."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from operator import call
from typing import Any
from zlib import crc32

import numpy as np

from surefoot.core.block import Block, Span
from surefoot.core.errors import AgentError, EnvError, SurefootError, describe
from surefoot.logic.conditions import FAILURES
from surefoot.models.environment import LookAhead
from surefoot.sampling.checks.repeatability import INDEPENDENCE, same
from surefoot.sampling.checks.shared_state import has_users_code, users_state
from surefoot.sampling.episode import Recorder, in_episode
from surefoot.sampling.facts import Record
from surefoot.sampling.job import Job
from surefoot.sampling.masks import mask_reader
from surefoot.sampling.randomness import agent_generator, episode_seeds, find_generators, reseed
from surefoot.sampling.scoring import Scorer
from surefoot.sampling.waves import JudgedWaves, WaveError, native_records

_STEPS_PER_TICK = 32
_RECHECKS = (2, 10, 100, 1000)
"""After this many blocks a process runs its first again, though not so soon if that was large."""


class Runner:
    """A job, set up in one process. What it keeps between blocks only saves time."""

    def __init__(self, job: Job, recorder: Recorder | None = None) -> None:
        self._job = job
        self._lanes = job.lanes()
        (env,), _ = self._lanes.open(1)
        self._env = env
        self._alike: set[str | None] = set()
        self._users_env = has_users_code(env)
        self._users_state = users_state(job.policy, job.perceive)
        self._first: tuple[Span, Any] | None = None
        self._blocks = 0
        self._recorder = recorder or Recorder(job)
        self._score = Scorer(job.plan)
        checks = [measure.check for measure in job.plan.measures]
        self._generators = find_generators((job.policy, job.perceive, checks))
        self._waves = None
        if JudgedWaves.plays(job, env):
            may_draw = self._users_state or (job.policy.random and "torch" in sys.modules)
            generators = self._generators if may_draw else None
            self._waves = JudgedWaves(env, job, self._recorder, self._score, generators)

    def close(self) -> None:
        self._lanes.close()

    def run_block(self, span: Span, tick: Callable[[], None] | None = None) -> Block:
        """`tick` is called every few steps, and may raise to abandon the block."""
        if self._first and self._blocks in _RECHECKS[bool(self._first[0].first) :]:
            self._recheck(*self._first, tick)
        block, digests = self._block(span, tick)
        if not self._blocks and not self._job.assume_independent:
            self._first = span, digests
        self._blocks += 1
        return block

    def _block(self, span: Span, tick: Callable[[], None] | None) -> tuple[Block, Any]:
        """With what tells its episodes from others."""
        job = self._job
        if self._waves and span.size >= self._waves.fewest:
            reseed(self._generators, job.seed, span.first)
            with suppress(WaveError):
                values, returns, lengths, last_obs = self._waves.play(
                    episode_seeds(job.seed, *span), tick or (lambda: None)
                )
                kinds = {_kind(values[0], lengths[0], returns[0], obs) for obs in last_obs}
                alike = kinds.pop() if len(kinds) == 1 else None
                return Block(values, returns, lengths, alike=alike), (values, returns, lengths)
        self._recorder.code.seen.clear()
        self._alike.clear()
        scores, digests = zip(*self._outcomes(span, self._score_and_digest, tick), strict=True)
        steps, earned, *_ = zip(*digests, strict=True)
        alike = self._alike.pop() if len(self._alike) == 1 else None
        seen = frozenset(self._recorder.code.seen)
        values = np.array(scores, float)
        return Block(values, np.array(earned, float), np.array(steps), seen, alike), digests

    def _score_and_digest(self, record: Record) -> tuple[Sequence[float], Any]:
        scores, digest = self._score(record), _digest(record)
        if len(self._alike) < 2 and None not in self._alike:
            ended, obs = record.ended, record.last_obs
            self._alike.add(_kind(scores, digest[0], digest[1], obs) if ended else None)
        return scores, digest

    def _recheck(self, span: Span, digests: Any, tick: Callable[[], None] | None) -> None:
        """The first episodes again, if users' code may have carried something over since."""
        holder = "The agent or perceive" if self._users_state.changed() else None
        holder = holder or ("The environment" if self._users_env else None)
        if holder and not same(digests, self._block(span, tick)[1]):
            raise EnvError(
                f"{holder} keeps state from one episode to the next: its first episodes came "
                "out differently when they were played again. An interval needs independent "
                "episodes, so clear that state in reset(), which is also called on an agent or "
                f"perceive that has one. {INDEPENDENCE}"
            )

    def _outcomes(
        self, span: Span, read: Callable[[Record], Any], tick: Callable[[], None] | None
    ) -> list[Any]:
        job, lanes = self._job, self._lanes
        seeds = episode_seeds(job.seed, *span)
        if job.native and not self._waves:
            reseed(self._generators, job.seed, span.first)
            # On any fault the plain loop plays the same episodes, and names the one to blame.
            with suppress(WaveError, SurefootError, *FAILURES, AssertionError):
                records = native_records(
                    self._env, job, self._recorder, seeds, tick or (lambda: None)
                )
                return list(map(read, records))
        width = min(span.size, lanes.most if job.policy.batched or lanes.in_waves else 1)
        envs, generators = lanes.open(width)
        reseed([*self._generators, *generators], job.seed, span.first)
        wave = width if lanes.in_waves else span.size
        return [
            outcome
            for first in range(0, span.size, wave)
            for outcome in self._run(envs, seeds[first : first + wave], read, tick)
        ]

    def _run(
        self,
        envs: Sequence[Any],
        seeds: list[int],
        read: Callable[[Record], Any],
        tick: Callable[[], None] | None,
    ) -> list[Any]:
        policy, in_waves = self._job.policy, self._lanes.in_waves
        lanes = list(range(min(len(envs), len(seeds))))
        infos: list[Any] = [None] * len(envs)
        finished: list[int] = []
        outcomes: list[Any] = [None] * len(seeds)
        # One entry for each row of the batch. A row keeps its lane until no episode is left.
        columns: list[list[Any]] = [[None] * len(lanes) for _ in range(5)]
        episodes, sends, obs, memory, rngs = columns
        step_numbers = _StepNumbers([0] * len(lanes))

        def start(row: int, episode: int) -> None:
            lane, seed = lanes[row], seeds[episode]
            sends[row] = self._recorder.episode(envs[lane], seed, infos, lane, finished).send
            episodes[row], obs[row], memory[row] = episode, sends[row](None), None
            step_numbers.starts[row] = step_numbers.clock
            if policy.random:
                rngs[row] = agent_generator(seed)

        self._in_vector(seeds, self._lanes.begin, seeds)
        for row in lanes:
            start(row, row)
        read_masks = mask_reader(envs, infos) if policy.takes_masks else None
        look_ahead = LookAhead(envs) if LookAhead.suits(envs) else None
        upcoming, since_tick, act = len(lanes), 0, policy.act
        while lanes:
            try:
                masks = read_masks(lanes) if read_masks else None
                actions, memory = act(obs, masks, memory, step_numbers, rngs)
            except Exception as error:
                raise _agent_failure(error, [seeds[i] for i in episodes]) from error
            if in_waves:
                self._in_vector(seeds, self._lanes.advance, lanes, actions)
            elif look_ahead:
                look_ahead(lanes, actions)
            obs = list(map(call, sends, actions))
            step_numbers.clock += 1
            if finished:
                for lane in finished:
                    row = lanes.index(lane)
                    record, episode = obs[row].record, episodes[row]
                    try:
                        outcomes[episode] = read(record)
                    except SurefootError as error:
                        raise in_episode(error, seeds[episode]) from error.__cause__
                    if upcoming < len(seeds):
                        start(row, upcoming)
                        upcoming += 1
                    else:
                        for column in (
                            lanes,
                            episodes,
                            sends,
                            obs,
                            memory,
                            rngs,
                            step_numbers.starts,
                        ):
                            del column[row]
                finished.clear()
            since_tick += len(lanes)
            if since_tick >= _STEPS_PER_TICK and tick:
                since_tick = 0
                tick()
        return outcomes

    @staticmethod
    def _in_vector(seeds: list[int], move: Callable[..., None], *args: Any) -> None:
        try:
            move(*args)
        except Exception as error:
            message = f"The vector environment failed: {describe(error)}"
            raise in_episode(EnvError(message), seeds[0]) from error


def _digest(record: Record) -> Any:
    last = [column[-1] for column in record.columns] if record.columns else ()
    return len(record.rewards), sum(record.rewards), record.verdicts, last, record.end


def _kind(scores: Any, length: Any, earned: Any, last_obs: Any) -> str:
    return _signature((np.array(scores, float) + 0.0, int(length), f"{earned:.12g}", last_obs))


def _signature(value: Any) -> str:
    if isinstance(value, dict | list | tuple):
        return f"({','.join(map(_signature, value.items() if isinstance(value, dict) else value))})"
    return str(crc32(value.tobytes()) if isinstance(value, np.ndarray) else value)


def _agent_failure(error: Exception, seeds: list[int]) -> SurefootError:
    if not isinstance(error, SurefootError):
        error = AgentError(f"The agent failed: {describe(error)}")
    if len(seeds) == 1:
        return in_episode(error, seeds[0])
    listed = ", ".join(map(str, seeds))
    return type(error)(f"{error}\nThis was in one of the episodes with the seeds {listed}.")


class _StepNumbers(Sequence[int]):
    """Each row's step number, worked out only if the policy asks."""

    def __init__(self, starts: list[int]) -> None:
        self.starts = starts
        self.clock = 0

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, row: int) -> int:  # type: ignore[override]
        return self.clock - self.starts[row]
