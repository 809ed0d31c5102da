"""What the solvers take and what they return."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int32]
# Numba tests every signed index for wrap-around, which doubles the cost of a sweep.
Unsigned = NDArray[np.uint32]
Values = NDArray[np.float64]
Mask = NDArray[np.bool_]
# Some states, as one boolean for each state or as their numbers.
States = NDArray[np.bool_] | NDArray[np.integer]


@dataclass(frozen=True)
class Mdp:
    """States have choices and choices have branches. A chain has one choice a state."""

    choice_start: Indices  # [states + 1]; every state has at least one choice
    branch_start: Indices  # [choices + 1]
    successor: Indices  # [branches]; may repeat within a choice
    probability: Values  # [branches]; positive, and each choice sums to 1 up to rounding

    def __post_init__(self) -> None:
        # Any other type or layout would compile every kernel once more.
        for name in ("choice_start", "branch_start", "successor", "probability"):
            dtype = np.float64 if name == "probability" else np.int32
            object.__setattr__(self, name, np.require(getattr(self, name), dtype, ["C", "W"]))

    @property
    def states(self) -> int:
        return len(self.choice_start) - 1

    @property
    def choices(self) -> int:
        return len(self.branch_start) - 1

    @property
    def is_chain(self) -> bool:
        return self.choices == self.states

    @property
    def graph(self) -> tuple[Indices, Indices, Indices]:
        return self.choice_start, self.branch_start, self.successor

    @property
    def rows(self) -> tuple[Unsigned, Unsigned, Unsigned, Values]:
        choice_start, branch_start, successor = (a.view(np.uint32) for a in self.graph)
        return choice_start, branch_start, successor, self.probability

    @cached_property
    def owner(self) -> Indices:
        """The state of each choice."""
        from surefoot.exact.solve.graph_kernels import owners_by_start

        return owners_by_start(self.choice_start)

    @cached_property
    def incoming(self) -> tuple[Indices, Indices]:
        """(start, choice): choice[start[s]:start[s + 1]] are the choices that can lead to s."""
        from surefoot.exact.solve.graph_kernels import transpose

        return transpose(*self.graph)

    def forget(self) -> None:
        """Free what graph analysis has cached."""
        for name in ("owner", "incoming"):
            self.__dict__.pop(name, None)

    def mask(self, states: States | None) -> Mask:
        """A new array of one boolean for each state. None is no state."""
        mask = np.zeros(self.states, np.bool_)
        if states is not None:
            mask[states] = True
        return mask


@dataclass(frozen=True)
class Solution:
    """Bounds for each state that hold up to floating-point rounding."""

    lower: Values
    upper: Values
    # When asked for: each state's choice, numbered as in the whole MDP. The value of this policy
    # lies within the bounds. `sweep` gives a row for each step, the first step first.
    choice: Indices | None
    method: str
