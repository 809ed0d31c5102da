"""The episode loop. It is a generator, so that one policy call can serve many episodes."""

from collections.abc import Callable, Generator, Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from surefoot.core.errors import EnvError, SurefootError, describe
from surefoot.logic.conditions import FAILURES, Conditions, Position, explain
from surefoot.logic.perception import perceive_at
from surefoot.logic.python_code import ABSENT, PythonCode
from surefoot.logic.tree import Node
from surefoot.sampling.facts import Record, Step
from surefoot.sampling.job import Job
from surefoot.sampling.watches import Panels, verdicts_of

_MUTABLE = (np.ndarray, list, dict)
_IMMUTABLE = frozenset({int, float, bool, str, np.int64})


class Finished:
    """What an episode yields last, in place of an observation."""

    __slots__ = ("record",)

    def __init__(self, record: Record) -> None:
        self.record = record


class Recorder:
    """A plan's expressions, compiled once for all the episodes of a process."""

    on_wave: Callable[[Any, int], None] | None = None
    """Is shown each wave of a native environment, with the place of its first episode."""

    def __init__(self, job: Job) -> None:
        self.code = PythonCode()
        plan = self._plan = job.plan
        self._max_steps = job.max_steps
        self._guarded = job.guarded
        self.panels = Panels(plan.formulas, self.code)
        self._series, self._starts, self.ends = (
            _Values(nodes, self.code) for nodes in (plan.series, plan.starts, plan.ends)
        )
        trees = (*plan.formulas, *plan.series, *plan.starts, *plan.ends)
        reads = {part for tree in trees for part in tree.reads()}
        self._perceive = job.perceive if "perceived" in reads else None
        self._read_state = job.read_state if "state" in reads else None
        self._keeps_steps = any(measure.check for measure in plan.measures)
        self._last_step = int(min(plan.steps_needed, job.max_steps))

    def follower(self, env: Any, seeds: Sequence[int]) -> Callable[[Any, Any], int | None] | None:
        """What is to be shown each step of a judged wave, in which `env` itself has no part."""
        return None

    def episode(
        self, env: Any, seed: int, infos: list[Any], lane: int, finished: list[int]
    ) -> Generator[Any, Any, None]:
        """Yields observations and is sent actions. At the end it adds `lane` to `finished`."""
        return self._steps(env, seed, infos, lane, finished)

    def _steps(
        self, env: Any, seed: int, infos: list[Any], lane: int, finished: list[int]
    ) -> Generator[Any, Any, None]:
        plan, perceive, read_state = self._plan, self._perceive, self._read_state
        row = self._series.quickly if plan.series else None
        last_step, keeps_steps = self._last_step, self._keeps_steps
        watches, decided_at = self.panels.watches()
        undecided = [watch for watch in watches if watch.state.is_open] if watches else watches
        rewards: list[float] = []
        rows: list[tuple[float, ...]] = []
        trajectory: list[Step] = []
        start: tuple[float, ...] = ()
        end: tuple[float, ...] = ()
        try:
            obs, info = env.reset(seed=seed)
            decide = env.decide if self._guarded else None
            step_env, timer = _past_wrappers(env)
            unwrapped = env.unwrapped if read_state else None
            reward, terminated, truncated, action, step = ABSENT, False, False, ABSENT, 0
            state = read_state(unwrapped) if read_state else None
            seen = perceive_at(perceive, obs, info, 0) if perceive else None
            if plan.starts:
                start = self._starts.quickly(
                    obs, reward, False, False, info, action, 0, state, seen
                )
            while True:
                infos[lane] = info
                action = yield obs
                # A guard may refuse and ask again. That is no step, and properties never see it.
                while decide and (action := decide(action)) is None:
                    action = yield obs
                # Before the step, which may overwrite the observation in place.
                if undecided:
                    at = (obs, reward, terminated, truncated, info, action, step, state, seen)
                    for watch in undecided:
                        if watch.advance(at, step):
                            undecided = [other for other in undecided if other.state.is_open]
                if step >= last_step and (not undecided or step >= self._max_steps):
                    break
                if keeps_steps:
                    before = obs.copy() if type(obs) is np.ndarray else _own(obs)

                obs, reward, terminated, truncated, info = (
                    env.execute() if decide else step_env(action)
                )
                step += 1
                if timer is not None:
                    timer._elapsed_steps = step
                    if step >= timer._max_episode_steps:
                        truncated = True
                rewards.append(float(reward))
                if read_state:
                    state = read_state(unwrapped)
                if perceive:
                    seen = perceive_at(perceive, obs, info, step)
                if row:
                    try:
                        rows.append(
                            row(obs, reward, terminated, truncated, info, action, step, state, seen)
                        )
                    except FAILURES:
                        at = (obs, reward, terminated, truncated, info, action, step, state, seen)
                        rows.append(self._series.carefully(at))
                if keeps_steps:
                    told = _snapshot(info) if info else {}
                    taken = (before, action, rewards[-1], terminated, truncated, told)
                    trajectory.append(tuple.__new__(Step, taken))
                if terminated or truncated:
                    at = (obs, reward, terminated, truncated, info, action, step, state, seen)
                    for watch in undecided:
                        watch.finish(at, step)
                    if plan.ends:
                        end = self.ends.carefully(at)
                    break
            record = Record(
                rewards,
                list(zip(*rows, strict=True)) if rows else [],
                verdicts_of(watches),
                decided_at,
                start,
                end,
                bool(terminated),
                bool(terminated or truncated),
                trajectory,
                obs,
            )
        except SurefootError as error:
            raise in_episode(error, seed) from error.__cause__
        except (Exception, SystemExit) as error:
            raise in_episode(_env_failure(error), seed) from error
        finished.append(lane)
        yield Finished(record)


def _past_wrappers(env: Any) -> tuple[Callable[[Any], Any], Any]:
    """The `step` behind the wrappers that `gym.make` adds, and the `TimeLimit` to keep up for it.

    After a reset, the others only pass a step on. That costs a tenth of a cheap simulator's time.
    """
    timer = None
    if type(env) is TimeLimit and "step" not in vars(env):
        timer, env = env, env.env
    if type(env) is OrderEnforcing and "step" not in vars(env):
        env = env.env
    if type(env) is PassiveEnvChecker and "step" not in vars(env) and env.checked_step:
        env = env.env if getattr(env, "checked_data_reuse", True) else env
    return env.step, timer


class _Values:
    """Some expressions that are read together."""

    def __init__(self, nodes: Sequence[Node], code: PythonCode) -> None:
        self._nodes, self._code = nodes, code
        self.quickly = code.values(nodes)

    @cached_property
    def _each(self) -> list[tuple[Node, Callable[..., Any], Conditions | None]]:
        code = self._code
        return [
            (node, code.function(node), Conditions([node], code) if node.type == "bool" else None)
            for node in self._nodes
        ]

    def carefully(self, at: Position) -> tuple[float, ...]:
        """A condition can have a value though it lacks a key, as `terminated & info.won` does."""
        values = []
        for node, function, condition in self._each:
            try:
                values.append(function(*at))
            except FAILURES as error:
                truth = condition.letter(at) if condition else None
                if truth not in (0, 1):
                    raise explain([node], at, error) from None
                values.append(truth)
        return tuple(values)


def _own(obs: Any) -> Any:
    """`deepcopy`, which takes longer than a cheap simulator's step, only where it is needed."""
    kind = type(obs)
    if kind is np.ndarray:
        return obs.copy()
    if kind is dict:
        return {key: _own(part) for key, part in obs.items()}
    if kind is tuple:
        return tuple(map(_own, obs))
    return obs if kind in _IMMUTABLE else deepcopy(obs)


def _snapshot(info: dict[str, Any]) -> dict[str, Any]:
    """Environments reuse their dictionaries and arrays."""
    return {
        key: value.copy() if isinstance(value, _MUTABLE) else value for key, value in info.items()
    }


def _env_failure(error: BaseException) -> EnvError:
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    if trace and trace.tb_frame.f_code.co_filename == __file__:
        return EnvError(
            f"The environment does not follow Gymnasium's interface ({error}). reset(seed=...) "
            "must return (obs, info), and step (obs, reward, terminated, truncated, info) with one "
            "number as the reward."
        )
    return EnvError(f"The environment failed: {describe(error)}")


def in_episode(error: SurefootError, seed: int) -> SurefootError:
    return type(error)(f"{error}\nThis was the episode with seed {seed}: env.reset(seed={seed}).")
