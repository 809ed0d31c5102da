"""The environments in which a block's episodes run side by side."""

from collections.abc import Callable, Sequence
from math import inf
from types import FunctionType
from typing import Any, Protocol, TypeAlias

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from surefoot.core.policy import Batch
from surefoot.models.wrappers import wrapped_limit, wrappers_of
from surefoot.sampling.randomness import find_generators

Env: TypeAlias = gym.Env[Any, Any]

_IDLE = (gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)
_STOCK = ("gymnasium.envs.classic_control.", "gymnasium.envs.toy_text.")
_SMALL = (*_STOCK, "gymnasium.envs.box2d.lunar_lander")
_SHORT = 1000
"""Steps."""


def is_stock(env: Env) -> bool:
    """Whether it is one of Gymnasium's small simulators, with nothing added or replaced."""
    return _is_unchanged(env, _STOCK)


def _is_unchanged(env: Env, modules: tuple[str, ...]) -> bool:
    wrappers = wrappers_of(env)
    return (
        type(env.unwrapped).__module__.startswith(modules)
        and is_bare(env)
        and not any(map(_is_patched, (*wrappers, env.unwrapped)))
        and env.unwrapped.render_mode != "human"
    )


def is_bare(env: Env) -> bool:
    """Whether it has only the wrappers that `gym.make` adds, and no function set on any layer."""
    wrappers = wrappers_of(env)
    return all(type(each) in _IDLE for each in wrappers) and not any(
        callable(x) for each in (*wrappers, env.unwrapped) for x in vars(each).values()
    )


def _is_patched(layer: Env) -> bool:
    """Whether a method was replaced in its class. Globals tell, which `wraps` does not copy."""
    methods = (each for each in vars(type(layer)).values() if isinstance(each, FunctionType))
    return not all(
        each.__globals__.get("__name__", "").startswith("gymnasium.") for each in methods
    )


def is_cheap(env: Env) -> bool:
    """Whether a copy and an episode are both known to take no more than milliseconds."""
    return (wrapped_limit(env) or inf) <= _SHORT and _is_unchanged(env, _SMALL)


class Lanes(Protocol):
    most: int
    """How many episodes can run at once."""
    in_waves: bool
    """Whether episodes can only start together, and not whenever a lane comes free."""

    def open(self, count: int) -> tuple[Sequence[Any], list[Any]]:
        """An environment for each lane, and the generators in them that need seeding."""

    def begin(self, seeds: Sequence[int]) -> None:
        """Called before a wave's environments are reset."""

    def advance(self, lanes: Sequence[int], actions: Batch) -> None:
        """Called before a wave's environments are stepped."""

    def close(self) -> None: ...


class Copies:
    """Independent copies, made when first needed."""

    in_waves = False

    def __init__(self, make: Callable[[], Env], most: int = 64, *, owned: bool = True) -> None:
        self.most = most
        self._make = make
        self._owned = owned
        self._envs: list[Env] = []
        self._generators: list[list[Any]] = []

    def open(self, count: int) -> tuple[Sequence[Any], list[Any]]:
        while len(self._envs) < count:
            env = self._make()
            # A guard can be large, and what it draws from is the first copy's already.
            shares_guard = bool(self._envs) and _share_guard(env, self._envs[0])
            self._generators.append(_generators_of(env.env if shares_guard else env))  # type: ignore[attr-defined]
            self._envs.append(env)
        return self._envs[:count], [each for own in self._generators[:count] for each in own]

    def begin(self, seeds: Sequence[int]) -> None:
        pass

    def advance(self, lanes: Sequence[int], actions: Batch) -> None:
        pass

    def close(self) -> None:
        while self._owned and self._envs:
            self._envs.pop().close()
            self._generators.pop()


def _share_guard(env: Any, first: Any) -> bool:
    return (
        type(env) is type(first)
        and "surefoot_guard" in vars(type(env))
        and env.guard is first.guard
        and env.perceive is first.perceive
    )


def _generators_of(env: Env) -> list[Any]:
    if _is_unchanged(env, _SMALL):
        return []
    # Asking for np_random creates it, so it is seeded even if reset forgets to.
    own = env.unwrapped.np_random
    return [own, *(each for each in find_generators(env) if each is not own)]


class VectorLanes:
    """A vector environment that cannot be taken apart.

    Only the first episode of each copy after a reset counts. That makes the way it resets by
    itself irrelevant, and favours no short episodes.
    """

    in_waves = True

    def __init__(self, vector: VectorEnv[Any, Any, Any]) -> None:
        self.most = vector.num_envs
        self._vector = vector
        self._mode = AutoresetMode(vector.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._lanes = [Lane(vector) for _ in range(vector.num_envs)]
        self._actions: list[Any] = []

    def open(self, count: int) -> tuple[Sequence[Any], list[Any]]:
        return self._lanes[:count], find_generators(self._vector)

    def begin(self, seeds: Sequence[int]) -> None:
        # Native vector environments take one seed, and no list.
        obs, infos = self._vector.reset(seed=seeds[0])
        self._actions = []
        for i, each in enumerate(iterate(self._vector.observation_space, obs)):
            self._lanes[i].outcome = (each, _info_of(infos, i))

    def advance(self, lanes: Sequence[int], actions: Batch) -> None:
        vector, space = self._vector, self._vector.single_action_space
        self._actions = self._actions or [actions[0]] * self.most
        for lane, action in zip(lanes, actions, strict=True):
            self._actions[lane] = action
        empty: Any = create_empty_array(space, self.most)
        batch = concatenate(space, self._actions, empty)
        obs, rewards, terminated, truncated, infos = vector.step(batch)
        observations = list(iterate(vector.observation_space, obs))
        for i in lanes:
            info = _info_of(infos, i)
            each, info = info.get("final_obs", observations[i]), info.get("final_info", info)
            self._lanes[i].outcome = (each, rewards[i], terminated[i], truncated[i], info)
        if self._mode == AutoresetMode.DISABLED and (over := terminated | truncated).any():
            vector.reset(options={"reset_mask": over})

    def close(self) -> None:
        pass


class Lane(gym.Env[Any, Any]):
    """One copy in a vector environment. It hands out what the whole vector has just done."""

    def __init__(self, vector: VectorEnv[Any, Any, Any]) -> None:
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space
        self.vector = vector
        self.outcome: Any = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self.step(None)

    def step(self, action: Any) -> Any:
        # A copy, since the vector steps before the episode has read its last observation.
        obs, *rest = self.outcome
        return (obs.copy() if isinstance(obs, np.ndarray) else obs), *rest


def _info_of(infos: dict[str, Any], i: int) -> dict[str, Any]:
    return {
        key: _info_of(values, i) if isinstance(values, dict) else values[i]
        for key, values in infos.items()
        if not (key.startswith("_") and key[1:] in infos)
        and (f"_{key}" not in infos or infos[f"_{key}"][i])
    }
