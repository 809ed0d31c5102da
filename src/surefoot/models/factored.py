"""A model whose action has one part for each member of a team, and whose joint actions are
never listed."""

import reprlib
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from surefoot.core.errors import ModelError
from surefoot.logic.bind import Binder
from surefoot.logic.scope import Scope
from surefoot.logic.statements import parse_formula
from surefoot.logic.tree import Node, variable
from surefoot.models.draws import picked
from surefoot.models.joint_numbers import JointNames
from surefoot.models.model import UNNAMED, Drawn, Expansion, Model
from surefoot.models.packing import Packing, States, Variable
from surefoot.models.spans import offsets
from surefoot.models.vector_code import vector_evaluator

Integers = NDArray[np.int64]

MAX_JOINT_ACTIONS = 2**16
"""The most that are tried in one state, or listed in a file."""


@dataclass(frozen=True)
class Seat:
    """What a model says about one member of its team."""

    observes: tuple[str, ...] | None = None
    actions: tuple[str, ...] | None = None
    name: str | None = None


class FactoredModel(Model):
    """Every joint action is enabled until the formula `over` holds.

    `actions` holds only the joint actions that have been given a number, and grows. So `expand`
    also takes actions as [row, member], which it does not number: they show as action 0.
    """

    def __init__(
        self,
        start: Mapping[Variable, int],
        seats: Sequence[Seat],
        formulas: Mapping[str, str],
        labels: Sequence[str],
        rewards: Mapping[str, str],
    ) -> None:
        """Texts are PRISM expressions. A label names a formula or a variable. A reward is read in
        the state that a step leads to."""
        self.variables, self.seats = tuple(start), tuple(seats)
        self.packing = Packing(self.variables)
        self.sizes = tuple(len(seat.actions or ()) for seat in seats)
        self._limits = np.array(self.sizes, np.uint64)
        self.joint = JointNames([seat.actions or () for seat in seats])
        self.actions = self.joint  # type: ignore[assignment]
        self.start, self.formulas, self.rewards = tuple(start.values()), formulas, rewards
        self.reward_names = tuple(rewards)
        names = {
            each.name: variable(index, "bool" if each.boolean else "int")
            for index, each in enumerate(self.variables)
        }
        for name, text in formulas.items():
            names[name] = _bound(text, names)
        self.scope = Scope(names, {name: names[name] for name in labels})
        self._rewards = {name: _bound(text, names) for name, text in rewards.items()}

    @abstractmethod
    def move(self, values: Integers, actions: Integers) -> tuple[NDArray[np.float64], Integers]:
        """From [row, variable] and [row, member] to the probabilities [row, way], which may be 0,
        and the variables after each way [row, way, variable]."""

    def initial(self) -> tuple[States, NDArray[np.float64] | None]:
        return self.packing.pack(np.array([self.start])), np.ones(1)

    def enabled(self, states: States) -> NDArray[np.bool_]:
        return np.broadcast_to(~self.absorbing(states)[:, None], (len(states), len(self.actions)))

    def masks(self, states: States) -> NDArray[np.bool_]:
        """The members' masks side by side."""
        return np.ones((len(states), sum(self.sizes)), np.bool_)

    def absorbing(self, states: States) -> NDArray[np.bool_]:
        return self.evaluator([self.scope.names["over"]])(states)[:, 0].astype(np.bool_)

    def evaluator(self, nodes: Sequence[Node]) -> Callable[[States], NDArray[np.float64]]:
        return vector_evaluator(self, nodes)

    def action_space(self) -> spaces.MultiDiscrete:
        return spaces.MultiDiscrete(list(self.sizes))

    def checked(self, action: Any) -> Integers:
        """[member], from whole numbers or from the members' names joined by `_`."""
        with suppress(ValueError, TypeError):
            own = action
            if isinstance(action, str):
                pairs = zip(self.seats, action.split("_"), strict=True)
                own = [(seat.actions or ()).index(name) for seat, name in pairs]
            # As unsigned, a negative number is too large as well.
            array = np.asarray(own).astype(np.int64, casting="same_kind")
            if array.shape == self._limits.shape and (array.view(np.uint64) < self._limits).all():
                return array
        raise ModelError(
            f"{reprlib.repr(action)} is not an action. Give one for each of the "
            f"{len(self.sizes):,} members, as whole numbers from 0 or as names joined by _. The "
            f"first member's are {', '.join(self.seats[0].actions or ())}."
        )

    def every_action(self, purpose: str) -> Integers:
        """[joint action, member]"""
        if prod(self.sizes) > MAX_JOINT_ACTIONS:
            raise ModelError(
                f"{purpose} needs every joint action, and these {len(self.sizes):,} members have "
                f"more than the limit of {MAX_JOINT_ACTIONS:,}. Use fewer, or verify a team."
            )
        return np.indices(self.sizes).reshape(len(self.sizes), -1).T

    def draw(self, states: States, actions: Integers, draws: NDArray[np.float64]) -> Drawn:
        chances, after = self.move(self.packing.unpack(states), actions)
        ways = picked(chances.cumsum(axis=1), draws)
        arrived = self.packing.pack(after[np.arange(len(ways)), ways])
        return Drawn(arrived, self.evaluator([*self._rewards.values()])(arrived), None)

    def expand(
        self,
        states: States,
        actions: Integers | None = None,
        rewards: Sequence[str] = (),
        info: bool = False,
    ) -> Expansion:
        over, numbering = self.absorbing(states), self.joint.numbering
        counts, rows = np.ones(len(states), np.int64), np.arange(len(states))
        if actions is None and over.all():
            actions = np.zeros(len(states), np.int64)
        if actions is None:
            every = self.every_action("The whole model")
            counts[~over] = len(every)
            rows = rows.repeat(counts)
            place = np.arange(len(rows)) - offsets(counts)[rows]
            number, actions = numbering.numbers(every)[place], every[place]
        elif actions.ndim == 1:
            number, actions = actions, numbering.actions(actions)
        else:
            number = np.zeros(len(states), np.int64)
        going = np.flatnonzero(~over[rows])
        chances, after = self.move(self.packing.unpack(states)[rows[going]], actions[going])
        possible = chances > 0
        branches = np.ones(len(rows), np.int64)
        branches[going] = possible.sum(axis=1)
        moved = np.repeat(~over[rows], branches)
        successor = states[np.repeat(rows, branches)]
        successor[moved] = arrived = self.packing.pack(after[possible])
        probability, earned = np.ones(len(moved)), np.zeros((len(moved), len(rewards)))
        probability[moved] = chances[possible]
        if rewards:
            earned[moved] = self.evaluator([self._rewards[name] for name in rewards])(arrived)
        action = np.where(over[rows], UNNAMED, number).astype(np.int32)
        choice_start, branch_start = (offsets(each).astype(np.int32) for each in (counts, branches))
        return Expansion(choice_start, action, branch_start, probability, successor, earned)


def _bound(text: str, names: Mapping[str, Node]) -> Node:
    tree = parse_formula(text, "A formula of the model")
    return Binder(Scope(names)).typed(tree, ("bool", "int", "double"))
