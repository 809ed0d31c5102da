"""The contract of a guard's steps in arrays, for one with so many memories that calls add up."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.core.guard import Memory, Position

Integers = NDArray[np.int64]


class Draws(NamedTuple):
    """Each row of a question has one or more, in the guard's own order."""

    row: Integers
    weight: NDArray[np.float64]
    memory: NDArray[Any]
    """For a move, what `advance` is given. For an arrival, what `memory` is given."""


class GuardSteps(ABC):
    """The same answers as the guard's, bit for bit, less their info. The guard never refuses."""

    @abstractmethod
    def correct(
        self, memories: Sequence[Memory], rows: Integers, actions: Integers
    ) -> tuple[Draws, Integers]:
        """The moves for `memories[rows[i]]` and `actions[i]`, and the action that each executes."""

    @abstractmethod
    def advance(self, held: NDArray[Any], positions: Sequence[Position], rows: Integers) -> Draws:
        """The arrivals for `held[i]` at `positions[rows[i]]`."""

    @abstractmethod
    def memory(self, code: int) -> Memory:
        """The guard's own memory after an arrival."""
