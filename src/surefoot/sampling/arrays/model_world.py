"""A `ModelEnv`, for a whole wave."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.errors import ModelError
from surefoot.logic.tree import Node
from surefoot.models.draws import stream_of, uniforms
from surefoot.models.environment import ModelEnv
from surefoot.models.packing import States
from surefoot.models.stepping import Stepper, idle_rewards
from surefoot.models.vocabulary import time_limit
from surefoot.models.wrappers import Env
from surefoot.sampling.arrays.world import Arrival, Chance, Rows

_DRAWS_AT_ONCE = 1 << 13


class ModelWorld:
    def __init__(self, env: Env) -> None:
        inner = env.unwrapped
        assert isinstance(inner, ModelEnv)
        self._env, self._model = inner, inner.model
        model, self._stepper = inner.model, Stepper(inner.model, inner.open_choices == "uniform")
        self.variables, self.limit = len(model.variables), time_limit(env)
        tabled = self._stepper.tabled
        self._observe, self._masks = tabled(model.observe), tabled(model.masks)
        self._absorbing = tabled(model.absorbing)
        self._standing = [tabled(partial(model.state_rewards, name=x)) for x in model.reward_names]
        name = inner.reward_name
        self._column = None if name is None else model.reward_names.index(name)

    def observe(self, states: States) -> Any:
        return self._observe(states)

    def masks(self, states: States) -> NDArray[np.bool_]:
        return np.asarray(self._masks(states), np.bool_)

    def start(self, seeds: Sequence[int]) -> tuple[States, Chance]:
        streams = stream_of(np.array(seeds, np.uint64))
        ahead, first = np.empty((0, len(seeds))), 0

        def chance(rows: Rows, step: int) -> Any:
            nonlocal ahead, first
            if step >= first + len(ahead):
                count = min(max(1, _DRAWS_AT_ONCE // len(rows)), 64)
                ahead, first = np.empty((count, len(seeds))), step
                ahead[:, rows] = uniforms(streams.take(rows), step, count)
            return ahead[step - first].take(rows)

        states = self._env.starts(chance(np.arange(len(seeds)), 0))
        if self._absorbing(states).any():
            raise ModelError("An episode starts where it ends.")
        return states, chance

    def step(self, states: States, actions: NDArray[np.int64], draws: NDArray[Any]) -> Arrival:
        after, earned, terminated = self._stepper.draw(states, actions, draws)
        absorbing = self._absorbing(after)
        if self._column is None:
            reward = np.zeros(len(states))
        else:
            reward = earned[:, self._column] * self._env.reward_sign + 0.0
        over = absorbing if terminated is None else terminated | absorbing
        return Arrival(after, reward, over, earned, absorbing)

    def evaluator(self, nodes: Sequence[Node]) -> Callable[[States], NDArray[np.float64]]:
        return self._stepper.tabled(self._model.evaluator(nodes))

    def values(self, states: States) -> Sequence[Any]:
        return self._model.packing.unpack(states).tolist()  # type: ignore[no-any-return]

    def earning(self, index: int, states: States, earned: Any, absorbing: Any) -> Any:
        """In the order of `ModelEnv.snapshot`."""
        part, structure = divmod(index - self.variables, len(self._standing))
        if part < 2:
            return self._standing[structure](states) if part else earned[:, structure]
        idle = np.zeros(len(states))
        if len(rows := absorbing.nonzero()[0]):
            idle[rows] = idle_rewards(self._model, states[rows])[:, structure]
        return idle
