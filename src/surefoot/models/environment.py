"""Any model as a Gymnasium environment with action masks."""

import operator
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any, Literal

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from surefoot.core.errors import ModelError, UsageError, suggest
from surefoot.logic.scope import RewardStructure, Scope
from surefoot.logic.tree import variable
from surefoot.models.draws import SEEDS, stream_of, uniforms
from surefoot.models.factored import FactoredModel
from surefoot.models.memo import Move, Place, memo_of
from surefoot.models.model import Model, disabled_fault
from surefoot.models.packing import States

_DRAWS = 64
_OPEN_REMEDY = (
    "so sampling has no single meaning. Use verify with Pmin or Pmax (Rmin or Rmax for rewards), "
    'or draw evenly with --open-choices uniform (in Python, open_choices="uniform").'
)


class ModelEnv(gym.Env[Any, Any]):
    """An action is an index into `model.actions`, or a name. For a factored model it is an array
    with each member's action, or their names joined by `_`.

    `reward` names the structure that `step` returns: by default the first, and "-NAME" negates it.

    An episode's outcomes follow from the seed given to `reset`, or else from one that it draws
    from `np_random`.
    """

    def __init__(
        self,
        model: Model,
        reward: str | None = None,
        *,
        on_disabled: Literal["error", "random"] = "error",
        open_choices: Literal["error", "uniform"] = "error",
    ) -> None:
        if not isinstance(model, Model):
            raise UsageError(
                f"ModelEnv takes a model, not a {type(model).__name__}. Make one with "
                "surefoot.load_prism(path) or surefoot.PythonModel(...)."
            )
        if on_disabled not in ("error", "random"):
            raise UsageError(f"on_disabled is 'error' or 'random', not {on_disabled!r}.")
        if open_choices not in ("error", "uniform"):
            raise UsageError(f"open_choices is 'error' or 'uniform', not {open_choices!r}.")
        self.on_disabled = on_disabled
        self.open_choices = open_choices
        self.reward_name, self.reward_sign = _pick_reward(model.reward_names, reward)
        self.observation_space = deepcopy(model.observation_space())
        self.action_space = gym.spaces.Discrete(max(1, len(model.actions)))
        if isinstance(model, FactoredModel):
            self.action_space = model.action_space()
        self._column = None
        if self.reward_name is not None:
            self._column = model.reward_names.index(self.reward_name)
        self._memo = memo_of(model)
        self._horizon = model.horizon
        self._nothing = (0.0,) * len(model.reward_names)
        self._earned = self._nothing
        self._here: Place | None = None
        self._steps = 0
        self._draws: list[float] = []
        """For the coming steps, the next one's last. `LookAhead` reads it."""
        self._stream = self._drawn = 0
        self._drawn_from: object = ()

    @property
    def model(self) -> Model:
        return self._memo.model

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._start_drawing(seed)
        states = self.starts(np.array([self._draws.pop()]))
        here = self._here = self._memo.place(states.tobytes())
        self._earned, self._steps = self._nothing, 0
        given = self.model.initial_info(states)
        info = {**given[0]} if given else {}
        info["action_mask"] = here.mask.copy()
        return here.obs.copy() if type(here.obs) is np.ndarray else deepcopy(here.obs), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        here = self._here or self._place()
        info: dict[str, Any] = {}
        try:
            move = here.moves[operator.index(action)]
        except (KeyError, TypeError):
            move = None
        if move is None or move.open_choices or here.absorbing:
            index = self._index(action)
            if here.absorbing:
                return self._stay(here)
            move = self._move(here, index, info)
        if self._np_random is not self._drawn_from:
            self._start_drawing(None)
        key, earned, terminated, given = move.outcome(self._draws.pop())
        if not self._draws:
            self._draw_ahead()
        here = self._here = self._memo.places.get(key) or self._memo.place(key)
        self._earned = earned
        self._steps += 1
        if given:
            info.update(given)
        info["action_mask"] = here.mask.copy()
        obs, column = here.obs, self._column
        return (
            obs.copy() if type(obs) is np.ndarray else deepcopy(obs),
            0.0 if column is None else earned[column] * self.reward_sign + 0.0,
            terminated or here.absorbing,
            self._steps == self._horizon,
            info,
        )

    def starts(self, draws: NDArray[np.float64]) -> States:
        """The initial state that each draw from [0, 1) picks."""
        states, thresholds = self._memo.starts()
        if thresholds is not None:
            return states.take(thresholds.searchsorted(draws, "right"), 0)
        if len(states) > 1 and self.open_choices != "uniform":
            raise ModelError(
                f"The model has {len(states):,} initial states and gives them no probabilities, "
                + _OPEN_REMEDY
            )
        return states.take((draws * len(states)).astype(np.intp), 0)

    def action_masks(self) -> NDArray[np.bool_]:
        return (self._here or self._place()).mask.astype(np.bool_)

    def scope(self) -> Scope:
        """The model's names, and its reward structures, as they read `snapshot`."""
        first, names = len(self.model.variables), self.model.reward_names
        rewards = {
            name: RewardStructure(
                *[variable(first + part * len(names) + i, "double") for part in range(3)]
            )
            for i, name in enumerate(names)
        }
        actions = () if isinstance(self.model, FactoredModel) else self.model.actions
        return replace(self.model.scope, rewards=rewards, actions=actions)

    def snapshot(self) -> tuple[Any, ...]:
        """The variables, then for all structures the step's, the state's and the idle rewards."""
        here = self._here or self._place()
        if not self._nothing:
            return here.values
        idle = self._memo.idle(here) if here.absorbing else self._nothing
        return here.values + self._earned + (here.standing or self._memo.standing(here)) + idle

    def _start_drawing(self, seed: int | None) -> None:
        self._drawn_from = rng = self.np_random
        if seed is None or seed >= SEEDS:
            seed = rng.bit_generator.random_raw()
        self._stream, self._drawn = stream_of(seed), 0
        self._draw_ahead()

    def _draw_ahead(self) -> None:
        self._draws = uniforms(self._stream, self._drawn, _DRAWS)[::-1, 0].tolist()
        self._drawn += _DRAWS

    def _place(self) -> Place:
        if self._here is None:
            raise UsageError("The environment has no state yet. Call reset first.")
        return self._here

    def _index(self, action: Any) -> int | bytes:
        if isinstance(self.model, FactoredModel):
            return self.model.checked(action).tobytes()
        names = self.model.actions
        if isinstance(action, str):
            if action not in names:
                hint = suggest(action, names, noun="actions")
                raise ModelError(f"The model has no action '{action}'. {hint}")
            return names.index(action)
        last = max(1, len(names)) - 1
        try:
            if 0 <= (index := operator.index(action)) <= last:
                return index
        except TypeError:
            pass
        raise ModelError(f"{action!r} is not an action. Give a name or an integer, 0 to {last}.")

    def _move(self, here: Place, action: int | bytes, info: dict[str, Any]) -> Move:
        model = self.model
        if isinstance(action, int) and not here.enabled[action]:
            enabled = [i for i, allowed in enumerate(here.enabled) if allowed]
            if self.on_disabled == "error":
                raise ModelError(
                    f"{disabled_fault(model, here.states[0], action, enabled)} To train a learner "
                    'without masks, make the environment with on_disabled="random".'
                )
            info["disabled_action"] = action
            action = info["executed_action"] = enabled[self.np_random.integers(len(enabled))]
        move = here.moves.get(action) or self._memo.move(here, action)
        if isinstance(action, int) and move.open_choices and self.open_choices == "error":
            after = f" after the action '{model.actions[action]}'" if model.actions else ""
            raise ModelError(
                f"In the state {model.show(here.states[0])}, {move.open_choices} commands that "
                f"differ in effect remain to choose from{after}, {_OPEN_REMEDY}"
            )
        return move

    def _stay(self, here: Place) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """An episode has at least one step, also if it starts where it ends."""
        # The structures still count this step, or C<=k would be one short of the model's.
        self._earned = self._memo.idle(here)
        self._steps += 1
        truncated = self._steps == self._horizon
        return deepcopy(here.obs), 0.0, True, truncated, {"action_mask": here.mask.copy()}


class LookAhead:
    """Asks a model in one batch about the steps that its environments are about to take.

    It only fills the memo, so no episode depends on it, and a wrong guess only costs time.
    """

    def __init__(self, envs: Sequence[Any]) -> None:
        self._envs: list[ModelEnv] = [env.unwrapped for env in envs]
        self._memo, self._news = self._envs[0]._memo, -1
        self._count = int(getattr(self._envs[0].action_space, "n", 0))

    @staticmethod
    def suits(envs: Sequence[Any]) -> bool:
        if len(envs) < 2 or not isinstance(first := envs[0].unwrapped, ModelEnv):
            return False
        return all(getattr(env.unwrapped, "_memo", None) is first._memo for env in envs)

    def __call__(self, lanes: Sequence[int], actions: Any) -> None:
        memo = self._memo
        # Once a round has met nothing new, looking ahead costs more than it saves.
        if memo.news == self._news or len(lanes) < 2:
            return
        self._news = memo.news
        # The step itself names the fault, if it comes to one.
        with suppress(ModelError):
            steps, new = [], {}
            if isinstance(actions, np.ndarray) and actions.ndim == 1:
                actions = actions.tolist()
            for lane, action in zip(lanes, actions, strict=True):
                env = self._envs[lane]
                here = env._here or env._place()
                plain = type(action) is int and 0 <= action < self._count
                index = action if plain else env._index(action)
                if not here.absorbing and (isinstance(index, bytes) or here.enabled[index]):
                    steps.append((here.moves, index, env._draws[-1]))
                    if index not in here.moves:
                        new[id(here), index] = here, index
            if new:
                memo.learn_moves(list(new.values()))
                memo.places_of([moves[index].outcome(draw)[0] for moves, index, draw in steps])
                memo.survey_when_due()


def _pick_reward(names: tuple[str, ...], wanted: str | None) -> tuple[str | None, float]:
    if wanted is None:
        return (names[0] if names else None), 1.0
    if wanted in names:
        return wanted, 1.0
    name = str(wanted).removeprefix("-")
    if name not in names:
        hint = suggest(name, names, noun="reward structures", quote='"')
        raise UsageError(f'The model has no reward structure "{name}". {hint}')
    return name, -1.0
