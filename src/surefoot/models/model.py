"""The contract between a model and whatever explores or simulates it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from surefoot.core.policy import Batch
from surefoot.logic.python_code import PythonCode
from surefoot.logic.scope import Scope
from surefoot.logic.tree import Node
from surefoot.models.packing import Packing, States, Variable

UNNAMED = -1
"""The action of a choice that no agent picks: a command without a name, or a chain's step."""


@dataclass(frozen=True)
class Expansion:
    """The choices of some states, and the branches of each. Branches may share a successor."""

    choice_start: NDArray[np.int32]
    """[row + 1]: the choices of row i are those from `choice_start[i]` up to the next."""
    action: NDArray[np.int32]
    """[choice]: an index into `Model.actions`, or `UNNAMED`."""
    branch_start: NDArray[np.int32]
    """[choice + 1]"""
    probability: NDArray[np.float64]
    """[branch], each above 0."""
    successor: States
    """[branch, word]"""
    rewards: NDArray[np.float64]
    """[branch, structure asked for]: all that the step earns, the state reward included."""
    terminated: NDArray[np.bool_] | None = None
    """[branch]: whether the step ends the episode. None if `Model.absorbing` tells."""
    info: Sequence[Mapping[str, Any]] | None = None
    """[branch]: what the environment's step returns, if it was asked for and there is any."""


class Drawn(NamedTuple):
    """One branch for each row. The fields are those of `Expansion`."""

    successor: States
    rewards: NDArray[np.float64]
    terminated: NDArray[np.bool_] | None


def disabled_fault(model: "Model", state: States, action: int, enabled: Iterable[int]) -> str:
    name = model.actions[action]
    remedy = "Use an agent that takes masks, or its best enabled action with --disabled best."
    if "_" in name:
        remedy += (
            " For a team neither may be enough: each member chooses alone, among its parts of the "
            "enabled actions. Then change the team, or enable every combination of those parts."
        )
    return (
        f"The action '{name}' is disabled in the state {model.show(state)}. Enabled there: "
        f"{', '.join(model.actions[each] for each in enabled)}. {remedy}"
    )


class Model(ABC):
    """A finite Markov chain or decision process that answers for many states at once.

    It can be pickled. Faults in the user's model are a `ModelError` that shows the state.
    """

    variables: tuple[Variable, ...]
    """In order of declaration."""
    packing: Packing
    actions: tuple[str, ...]
    """An agent's action is an index into these. A chain has none."""
    reward_names: tuple[str, ...] = ()
    """In order of declaration. The one structure without a name is ""."""
    scope: Scope
    """Variables (as `variable(i)`), formulas, constants, labels and action names."""
    horizon: int | None = None
    """The time limit: an episode is truncated after this many steps."""

    @abstractmethod
    def initial(self) -> tuple[States, NDArray[np.float64] | None]:
        """The initial states and their probabilities, or None if the model gives none."""

    @abstractmethod
    def enabled(self, states: States) -> NDArray[np.bool_]:
        """[row, action]"""

    @abstractmethod
    def expand(
        self,
        states: States,
        actions: NDArray[np.int64] | None = None,
        rewards: Sequence[str] = (),
        info: bool = False,
    ) -> Expansion:
        """All choices, or with `actions` only each row's action's and the unnamed ones.

        A state in which nothing at all is enabled has one unnamed choice that stays there. Only a
        row whose action is disabled while another one is enabled can be left without a choice.
        """

    @abstractmethod
    def absorbing(self, states: States) -> NDArray[np.bool_]:
        """[row]: whether an episode is over here because no choice can leave the state."""

    def draw(
        self, states: States, actions: NDArray[np.int64], draws: NDArray[np.float64]
    ) -> Drawn | None:
        """The branch of `expand` that each draw picks, with all rewards. No state is absorbing.

        None if the model has no quicker way to that, or if anything is amiss.
        """
        return None

    def observe(self, states: States) -> Batch:
        """What the environment shows: by default the variables, in order of declaration."""
        return self.packing.unpack(states)

    def observation_space(self) -> Space[Any]:
        """The space of what `observe` gives."""
        low = np.array([variable.low for variable in self.variables], np.int64)
        high = np.array([variable.high for variable in self.variables], np.int64)
        return spaces.Box(low, high, dtype=np.int64)

    def observed(self) -> tuple[str, ...] | None:
        """The variables that make up an observation, or None if it is anything else."""
        return tuple(variable.name for variable in self.variables)

    def masks(self, states: States) -> NDArray[np.bool_]:
        """[row, action]: what an agent that takes masks is shown. A chain has one column.

        By default the enabled actions, or all where none is, since any takes the unnamed choices.
        """
        if not self.actions:
            return np.ones((len(states), 1), np.bool_)
        enabled = self.enabled(states)
        masks: NDArray[np.bool_] = enabled | ~enabled.any(axis=1, keepdims=True)
        return masks

    def initial_info(self, states: States) -> Sequence[Mapping[str, Any]] | None:
        """[row]: the info that the environment's reset returns, if there is any."""
        return None

    def state_rewards(self, states: States, name: str) -> NDArray[np.float64]:
        """[row]: the part of a structure's reward that belongs to the state alone."""
        return np.zeros(len(states))

    def evaluator(self, nodes: Sequence[Node]) -> Callable[[States], NDArray[np.float64]]:
        """A function from states to [row, node], for bound expressions that read only the state."""
        values = PythonCode(("state",)).values(nodes)

        def evaluate(states: States) -> NDArray[np.float64]:
            rows = [values(state) for state in self.packing.unpack(states).tolist()]
            return np.array(rows, np.float64).reshape(len(states), len(nodes))

        return evaluate

    def describe(self, state: NDArray[np.uint64]) -> dict[str, int | bool]:
        """One state's variables by name."""
        values = self.packing.unpack(state[None])[0].tolist()
        return {
            variable.name: bool(value) if variable.boolean else value
            for variable, value in zip(self.variables, values, strict=True)
        }

    def show(self, state: NDArray[np.uint64]) -> str:
        """One state for a message, as in (x=1, done=false)."""
        values = self.describe(state).items()
        return f"({', '.join(f'{name}={str(value).lower()}' for name, value in values)})"
