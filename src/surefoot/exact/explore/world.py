"""A model with an agent in it: which keys follow which.

A key is a model state, then if needed a word for the episode, then one for a guard, then one for
each of a property's memories. The episode's word is `step * 4 + FRESH + OVER`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from surefoot.core.guard import Guard
from surefoot.core.guard_steps import GuardSteps
from surefoot.core.policy import Choices, Masks, Policy
from surefoot.exact.explore.memory import Earning, Memory, Positions, words_of
from surefoot.exact.explore.moves import expand_actions, expand_picks, take_branches
from surefoot.exact.explore.picks import Integers, Picks, picks_of
from surefoot.exact.solve.mdp import Mask, Values
from surefoot.logic.perception import Perceive
from surefoot.models.joint_numbers import JointNames
from surefoot.models.model import Expansion, Model
from surefoot.models.packing import States
from surefoot.models.prism.model import PrismModel
from surefoot.models.spans import owners

if TYPE_CHECKING:
    from surefoot.exact.explore.guarded import GuardMemory

OVER = 1
"""The episode has ended, though the state is not absorbing."""
FRESH = 2
"""The state is absorbing, but an episode that starts there still has its one step."""

Column = str | Earning
"""A reward structure by name, or something else that steps earn."""


@dataclass(frozen=True, eq=False)
class Setting:
    """What is verified, whatever the property."""

    model: Model
    policy: Policy | None = None
    reward_name: str | None = None
    """The structure that the environment's `step` returns, times `reward_sign`."""
    reward_sign: float = 1.0
    first_action: int = 0
    """The `start` of the action space."""
    perceive: Perceive | None = None
    guard: Guard | None = None
    is_model_env: bool = True
    """False for an environment with a table, which has no state rewards and its own info."""
    fixed: tuple[int, ...] = ()
    """Values that follow the variables in a position's state, such as the size of a map."""
    guard_steps: GuardSteps | None = None
    """A quicker way to ask `guard`, if it has one."""

    def action(self, number: int) -> Any:
        """An action as properties read it."""
        names: Any = self.model.actions
        if isinstance(names, JointNames):
            return names.numbering.actions(np.array([number]))[0]
        return number + self.first_action


class Moves(NamedTuple):
    """`expansion` has keys for successors, and a reward for each column asked for."""

    expansion: Expansion
    action: Integers | None
    """[branch], if it was asked for."""


class World:
    def __init__(self, setting: Setting, *, clock: int | None = None, fresh: bool = False) -> None:
        """`clock` is the step at which counting stops, or None if steps are not counted."""
        self.setting, self.model = setting, setting.model
        self.clock, self._fresh = clock, fresh
        self.horizon = self.model.horizon if clock is None else None
        """The time limit, unless it is a part of the keys."""
        self._words = self.model.packing.words
        is_prism = isinstance(getattr(self.model, "inner", self.model), PrismModel)
        self._has_word = fresh or clock is not None or not is_prism or setting.guard is not None
        self.width = self._words + self._has_word + (setting.guard is not None)
        self.is_plain = not self._has_word
        """Whether keys are model states, so that one where an episode has ended just loops."""

    @cached_property
    def _guard(self) -> "GuardMemory | None":
        if self.setting.guard is None:
            return None
        from surefoot.exact.explore.guarded import GuardMemory

        return GuardMemory(self.setting.guard, self)

    def states(self, keys: States) -> States:
        return keys if keys.shape[1] == self._words else keys[:, : self._words].copy()

    def starts(self, states: States) -> States:
        """The keys with which episodes start in these states."""
        keys = np.zeros((len(states), self.width), np.uint64)
        keys[:, : self._words] = states
        if self._fresh:
            keys[self.model.absorbing(states), self._words] = FRESH
        if self._guard is not None:
            keys[:, -1] = self._guard.start(self._first_positions(keys, self._guard.reads))
        return keys

    def ended(self, keys: States) -> Mask:
        absorbing = self.model.absorbing(self.states(keys))
        if not self._has_word:
            return absorbing
        flags = words_of(keys, self._words) & (OVER | FRESH)
        ended: Mask = (flags == OVER) | (absorbing & (flags == 0))
        return ended

    def fresh(self, keys: States) -> Mask:
        if not self._fresh:
            return np.zeros(len(keys), np.bool_)
        return words_of(keys, self._words) & FRESH > 0

    def first_positions(self, keys: States, reads: frozenset[str]) -> Positions:
        at = self._first_positions(keys, reads)
        if self._guard is None:
            return at
        return replace(at, info=self._guard.first_infos(words_of(keys, self.width - 1), at.info))

    def _first_positions(self, keys: States, reads: frozenset[str]) -> Positions:
        step = words_of(keys, self._words) >> 2 if self._has_word else np.zeros(len(keys), np.int64)
        late = step == (self.model.horizon or -1)
        ended = self.ended(keys)
        info = self.model.initial_info(self.states(keys)) if _needs_info(reads) else None
        return Positions(keys, step, ended & ~late, late, info=info)

    def expand(
        self,
        keys: States,
        memories: Sequence[Memory] = (),
        columns: Sequence[Column] = (),
        *,
        with_actions: bool = False,
    ) -> Moves:
        """No key may have ended, unless the world is plain and there is nothing to read."""
        readers: list[Memory | Earning] = [
            *memories,
            *(each for each in columns if not isinstance(each, str)),
        ]
        if not (readers or with_actions or self._has_word):
            moves, _, _ = self._moves(keys, [str(each) for each in columns], False, False)
            return Moves(moves, None)
        guard, setting = self._guard, self.setting
        reads = frozenset[str]().union(
            *(each.reads for each in readers), guard.reads if guard else ()
        )
        if guard and _needs_info(reads):
            reads |= {"reward"}  # For info.unshaped_reward.
        structures = [each if isinstance(each, str) else each.structure for each in columns]
        own = setting.reward_name if "reward" in reads else None
        names = [name for name in dict.fromkeys([*structures, own]) if name is not None]
        with_actions = with_actions or bool(readers)
        moves, action, held = self._moves(keys, names, _needs_info(reads), with_actions)
        source = owners(np.diff(moves.branch_start[moves.choice_start]))
        positions = self._arrivals(keys, source, moves, action, bool(readers or guard))
        if "reward" in reads:
            reward = np.zeros(len(source))
            if own is not None:
                reward += moves.rewards[:, names.index(own)] * setting.reward_sign
            if self._fresh:
                reward[self.fresh(keys)[source]] = 0
            positions = replace(positions, reward=reward)
        if guard is not None:
            assert held is not None
            branch, weight, positions = guard.arrive(held, positions)
            choice = owners(np.diff(moves.branch_start))
            moves, source = take_branches(moves, branch, choice[branch], weight), source[branch]

        words = keys[:, self.width :].view(np.int64)[source]
        after = [memory.advance(words[:, i], positions) for i, memory in enumerate(memories)]
        earned = np.empty((len(source), len(columns)))
        for i, (column, name) in enumerate(zip(columns, structures, strict=True)):
            base = earned[:, i] if name is None else moves.rewards[:, names.index(name)]
            earned[:, i] = base if isinstance(column, str) else column(words, positions, base)
        successor = joined(positions.keys, after)
        return Moves(replace(moves, successor=successor, rewards=earned), positions.action)

    def ask(self, states: States, masks: Masks = None) -> Sequence[Choices]:
        policy = self.setting.policy
        assert policy is not None
        if masks is None and policy.takes_masks:
            masks = self.model.masks(states)
        return policy.choices(self.model.observe(states), masks)

    def _moves(
        self, keys: States, names: Sequence[str], info: bool, with_actions: bool
    ) -> tuple[Expansion, Integers | None, Integers | None]:
        """Also, for each branch, the action and what a guard holds in mind during the step."""
        model, states = self.model, self.states(keys)
        picks: Picks | None = None
        held = None
        if self._guard is not None:
            picks, held = self._guard.correct(words_of(keys, self.width - 1), states, info)
        elif self.setting.policy is None or not model.actions:
            moves = model.expand(states, None, names, info)
            action = moves.action if model.actions else np.zeros_like(moves.action)
            sizes = np.diff(moves.branch_start) if with_actions else None
            return moves, None if sizes is None else action.astype(np.int64).repeat(sizes), None
        else:
            choices = self.ask(states)
            picked = choices[0].picked if len(choices) == 1 and type(choices) is list else None
            if picked is not None and not self._fresh:
                picked = np.ascontiguousarray(picked, np.int64)
                moves = expand_actions(model, states, picked, names, info)
                if not with_actions:
                    return moves, None, None
                return moves, picked.repeat(np.diff(moves.branch_start[moves.choice_start])), None
            picks = picks_of(choices, len(states))
        taken = picks
        if self._fresh and model.actions:
            # Any action is accepted in that one step, and none has an effect.
            rows = picks.row[picks.option]
            stays = self.fresh(keys)[rows]
            taken = picks._replace(action=picks.action.copy())
            taken.action[stays] = model.masks(states[rows[stays]]).argmax(axis=1)
        moves, pick = expand_picks(model, states, taken, names, info)
        return moves, picks.action[pick], None if held is None else held[pick]

    def _arrivals(
        self, keys: States, source: Integers, moves: Expansion, action: Integers | None, read: bool
    ) -> Positions:
        count = len(source)
        over, truncated = np.zeros(count, np.bool_), np.zeros(count, np.bool_)
        terminated = self.model.absorbing(moves.successor) if read else over.copy()
        if moves.terminated is not None and len(rows := np.flatnonzero(moves.terminated)):
            over[rows] = ~(
                terminated[rows] if read else self.model.absorbing(moves.successor[rows])
            )
            terminated[rows] = True
        step, word = np.ones(count, np.int64), over.astype(np.int64)
        if self.clock is not None:
            step = np.minimum((words_of(keys, self._words) >> 2) + 1, self.clock)[source]
            truncated = step == (self.model.horizon or -1)
            word |= step << 2 | truncated
        extra = [word] * self._has_word + [word] * (self._guard is not None)
        arrived = joined(moves.successor, extra)
        return Positions(arrived, step, terminated, truncated, None, moves.info, action)

    def idle_rewards(self, keys: States, name: str, *, maximize: bool) -> Values:
        """What a step earns in each of these ended keys. Only absorbing states go on earning."""
        states = self.states(keys)
        earned, rows = np.zeros(len(keys)), self.model.absorbing(states)
        if rows.any():
            loops = self.model.expand(states[rows], None, [name])
            means = np.add.reduceat(
                loops.rewards[:, 0] * loops.probability, loops.branch_start[:-1]
            )
            best = np.maximum if maximize else np.minimum
            earned[rows] = best.reduceat(means, loops.choice_start[:-1])
        return earned


def joined(keys: States, words: Sequence[Integers]) -> States:
    if not words:
        return keys
    longer = np.empty((len(keys), keys.shape[1] + len(words)), np.uint64)
    longer[:, : keys.shape[1]] = keys
    for i, column in enumerate(words, keys.shape[1]):
        longer[:, i] = column
    return longer


def _needs_info(reads: frozenset[str]) -> bool:
    return "info" in reads or "perceived" in reads
