"""A model written in Python, as a successor function on arrays of states."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import ArrayLike, NDArray

from surefoot.core.counts import is_count
from surefoot.core.errors import ModelError
from surefoot.core.policy import Batch
from surefoot.logic.bind import Binder
from surefoot.logic.scope import Scope
from surefoot.logic.statements import parse_formula
from surefoot.logic.tree import OPERATORS, TEMPORAL, Node, variable
from surefoot.models.model import UNNAMED, Drawn, Expansion, Model
from surefoot.models.packing import Packing, States, Variable
from surefoot.models.python.assembly import Group, assemble
from surefoot.models.python.branch import Branch, StateBatch
from surefoot.models.python.calls import Call, Way, set_column
from surefoot.models.python.declarations import (
    Initial,
    Range,
    declared_names,
    declared_starts,
    declared_variables,
)
from surefoot.models.python.observations import checked_observations
from surefoot.models.python.stacked import drawn_branch, stacked_ways
from surefoot.models.vector_code import vector_evaluator

__all__ = ["Branch", "PythonModel", "StateBatch"]

Condition: TypeAlias = str | Callable[[StateBatch], ArrayLike]


class PythonModel(Model):
    """`step(state, action)` returns the `Branch`es of one named action for many states at once.

    A model without `actions` is a Markov chain, and its `action` is None. An episode is over after
    a `terminated` branch, in a state where `ended` holds, and where no action is `enabled`.
    """

    def __init__(
        self,
        variables: Mapping[str, Range],
        initial: Initial,
        step: Callable[[StateBatch, Any], Branch | Sequence[Branch]],
        *,
        actions: Sequence[str] = (),
        enabled: Callable[[StateBatch, str], ArrayLike] | None = None,
        ended: Condition | None = None,
        labels: Mapping[str, Condition] | None = None,
        rewards: Sequence[str] = ("",),
        observe: Callable[[StateBatch], Any] | None = None,
        observation_space: Space[Any] | None = None,
        horizon: int | None = None,
    ) -> None:
        self._own = declared_variables(variables)
        self._index = {each.name: i for i, each in enumerate(self._own)}
        self.actions = declared_names(actions, "actions")
        self.reward_names = declared_names(rewards, "rewards")
        self._step, self._enabled, self._observe = step, enabled, observe
        self._space = observation_space
        self.horizon = horizon
        labels = {} if labels is None else labels
        self._check_options(labels)
        # A function's answer is stored in the state, where both engines read it as a variable.
        self._computed = {name: each for name, each in labels.items() if callable(each)}
        flags = [Variable(f'"{name}"', 0, 1, boolean=True) for name in self._computed]
        self.variables = (*self._own, *flags)
        self.packing = Packing(self.variables)
        self.scope = self._scope(labels)
        self._ended = ended if ended is None or callable(ended) else self._bind(ended, "ended")
        values, self._start_probability = declared_starts(initial, self._own)
        self._starts = self._labelled(self.packing.pack(np.pad(values, ((0, 0), (0, len(flags))))))
        self._try_out()

    def meaning(self) -> tuple[Any, ...]:
        """What stored runs know it by: all that it was declared with."""
        variables = [(each.name, each.low, each.high, each.boolean) for each in self._own]
        starts = self.packing.unpack(self._starts).tolist(), self._start_probability
        code = self._step, self._enabled, self._ended, self._observe, self._computed
        names = self.actions, self.reward_names, dict(self.scope.labels)
        return "python model", variables, starts, code, names, self._space

    def initial(self) -> tuple[States, NDArray[np.float64] | None]:
        return self._starts, self._start_probability

    def enabled(self, states: States) -> NDArray[np.bool_]:
        enabled = np.zeros((len(states), len(self.actions)), np.bool_)
        rows = np.flatnonzero(~self._has_ended(states))
        for action in range(len(self.actions)):
            enabled[self._where_enabled(states, rows, action), action] = True
        return enabled

    def absorbing(self, states: States) -> NDArray[np.bool_]:
        absorbing = self._has_ended(states)
        if self._enabled is not None:
            rows = np.flatnonzero(~absorbing)
            for action in range(len(self.actions)):
                rows = rows[~self._allows(states[rows], action)]
            absorbing[rows] = True
        return absorbing

    def expand(
        self,
        states: States,
        actions: NDArray[np.int64] | None = None,
        rewards: Sequence[str] = (),
        info: bool = False,
    ) -> Expansion:
        going = np.flatnonzero(~self._has_ended(states))
        if not self.actions:
            asked = {UNNAMED: going}
        elif actions is None:
            asked = dict.fromkeys(range(len(self.actions)), going)
        else:
            picked = actions[going]
            asked = {a: going[picked == a] for a in np.flatnonzero(np.bincount(picked)).tolist()}
        groups, left = [], np.ones(len(states), np.bool_)
        for action, rows in asked.items():
            if len(rows := self._where_enabled(states, rows, action)):
                call, branches = self._branches(states[rows], action)
                ways = stacked_ways(call, branches) or call.ways(branches)
                groups.append(Group(rows, action, ways))
                left[rows] = False
        stuck = np.flatnonzero(left)
        if len(stuck) and len(stuck := stuck[self.absorbing(states[stuck])]):
            stay = Way(slice(None), np.ones(len(stuck)), states[stuck], {}, None)
            groups.append(Group(stuck, UNNAMED, [stay]))
        expansion = assemble(states, groups, rewards)
        self._labelled(expansion.successor)
        if expansion.terminated is None:
            return expansion
        return replace(
            expansion, terminated=expansion.terminated | self.absorbing(expansion.successor)
        )

    def draw(
        self, states: States, actions: NDArray[np.int64], draws: NDArray[np.float64]
    ) -> Drawn | None:
        successor, terminated = np.empty_like(states), np.zeros(len(states), np.bool_)
        earned = np.empty((len(states), len(self.reward_names)))
        taken = np.bincount(actions).nonzero()[0].tolist() if self.actions else [UNNAMED]
        for action in taken:
            rows = (actions == action).nonzero()[0] if taken[1:] else slice(None)
            if self._enabled is not None and not self._allows(states[rows], action).all():
                return None
            drawn = drawn_branch(*self._branches(states[rows], action), draws[rows])
            if drawn is None:
                return None
            successor[rows], earned[rows] = drawn.successor, drawn.rewards
            if drawn.terminated is not None:
                terminated[rows] = drawn.terminated
        return Drawn(self._labelled(successor), earned, terminated)

    def observe(self, states: States) -> Batch:
        if self._observe is None:
            return np.ascontiguousarray(self.packing.unpack(states)[:, : len(self._own)])
        call = self._call(states, "observe")
        return checked_observations(call, call.run(self._observe), self.observation_space())

    def observation_space(self) -> Space[Any]:
        if self._space is not None:
            return self._space
        low, high = np.array([(each.low, each.high) for each in self._own], np.int64).T
        return spaces.Box(low, high, dtype=np.int64)

    def observed(self) -> tuple[str, ...] | None:
        return tuple(self._index) if self._observe is None else None

    def evaluator(self, nodes: Sequence[Node]) -> Callable[[States], NDArray[np.float64]]:
        return vector_evaluator(self, nodes)

    def describe(self, state: NDArray[np.uint64]) -> dict[str, int | bool]:
        return {name: each for name, each in super().describe(state).items() if name in self._index}

    def _call(self, states: States, name: str) -> Call:
        return Call(self, self._index, states, name)

    def _branches(self, states: States, action: int) -> tuple[Call, Sequence[Branch]]:
        name = None if action == UNNAMED else self.actions[action]
        call = self._call(states, f"step with '{name}'" if name else "step")
        return call, call.branches(self._step, name)

    def _has_ended(self, states: States) -> NDArray[np.bool_]:
        if self._ended is None or not len(states):
            return np.zeros(len(states), np.bool_)
        if isinstance(self._ended, Node):
            return self.evaluator([self._ended])(states)[:, 0].astype(np.bool_)
        return self._call(states, "ended").truths(self._ended).copy()

    def _allows(self, states: States, action: int) -> NDArray[np.bool_]:
        if self._enabled is None or not len(states):
            return np.ones(len(states), np.bool_)
        name = self.actions[action]
        return self._call(states, f"enabled with '{name}'").truths(self._enabled, name)

    def _where_enabled(
        self, states: States, rows: NDArray[np.intp], action: int
    ) -> NDArray[np.intp]:
        return rows if self._enabled is None else rows[self._allows(states[rows], action)]

    def _labelled(self, states: States) -> States:
        for i, (name, function) in enumerate(self._computed.items() if len(states) else ()):
            truths = self._call(states, f'the label "{name}"').truths(function)
            set_column(self, states, len(self._own) + i, truths)
        return states

    def _scope(self, labels: Mapping[str, Condition]) -> Scope:
        nodes = [variable(i, "bool" if v.boolean else "int") for i, v in enumerate(self.variables)]
        trees = dict(zip(self._computed, nodes[len(self._own) :], strict=True))
        for name, text in labels.items():
            if isinstance(text, str):
                trees[name] = parse_formula(text, f'The label "{name}"')
        scope = Scope(dict(zip(self._index, nodes, strict=False)), trees, actions=self.actions)
        return replace(scope, labels={name: _condition(trees[name], scope) for name in labels})

    def _bind(self, text: str, where: str) -> Node:
        if not isinstance(text, str):
            raise ModelError(f'{where} must be a function or an expression such as "x=9".')
        return _condition(parse_formula(text, where), self.scope)

    def _check_options(self, labels: Any) -> None:
        horizon, space = self.horizon, self._space
        faults = {
            "step must be a function (state, action).": not callable(self._step),
            "enabled needs actions. For a chain, use ended.": self._enabled and not self.actions,
            "observe and observation_space go together: a function, and the Gymnasium space of "
            "its rows.": (self._observe, space) != (None, None)
            and not (callable(self._observe) and isinstance(space, Space)),
            f"horizon must be a number of steps above 0, not {horizon!r}.": horizon is not None
            and not is_count(horizon),
            "labels must be a dict from names to expressions or functions.": not (
                isinstance(labels, Mapping)
                and all(isinstance(each, str) or callable(each) for each in labels.values())
            ),
        }
        for message, is_fault in faults.items():
            if is_fault:
                raise ModelError(message)

    def _try_out(self) -> None:
        """On copies of one state, so that code which only works on single states fails now."""
        copies = self._starts[[0] * 32]
        expansion = self.expand(copies, None, self.reward_names)
        for part in (expansion.probability, expansion.successor, expansion.rewards):
            if len(part) % 32 or not all(
                np.array_equal(each, part[: len(each)]) for each in np.split(part, 32)
            ):
                raise ModelError(
                    f"step gives different branches for copies of {self.show(copies[0])}. "
                    "It must not draw at random: return each outcome with its probability."
                )
        self.observe(copies)


def _condition(tree: Node, scope: Scope) -> Node:
    for part in tree.walk():
        if part.op in TEMPORAL | OPERATORS | {"index", "??"}:
            raise part.error("a model's condition reads only its variables and labels.")
    return Binder(scope).typed(tree, ("bool",))
