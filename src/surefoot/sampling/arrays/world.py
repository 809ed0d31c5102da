"""The contract between a wave and the environment that it stands for."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from surefoot.logic.tree import Node

Rows = NDArray[np.intp]
Chance = Callable[[Rows, int], NDArray[np.float64]]
"""From a wave's running episodes and a step's number, counted from 1, to a draw for each."""


class Arrival(NamedTuple):
    states: NDArray[Any]
    reward: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    earned: Any = None
    """[row, structure]"""
    absorbing: Any = None


class World(Protocol):
    """Any error sends the block to the plain loop, which words it and names the seed."""

    variables: int
    """How many of the values that `variable(i)` reads belong to the state alone."""
    limit: int | None
    """The step at which episodes are truncated."""

    def observe(self, states: NDArray[Any]) -> Any: ...

    def masks(self, states: NDArray[Any]) -> NDArray[np.bool_] | None: ...

    def start(self, seeds: Sequence[int]) -> tuple[NDArray[Any], Chance]:
        """Each episode's state after `reset(seed=...)`."""

    def step(
        self, states: NDArray[Any], actions: NDArray[np.int64], draws: NDArray[np.float64]
    ) -> Arrival: ...

    def evaluator(self, nodes: Sequence[Node]) -> Callable[[NDArray[Any]], NDArray[np.float64]]:
        """A function from states to [row, node], for expressions that read only the state."""

    def values(self, states: NDArray[Any]) -> Sequence[Any]:
        """[row]: what compiled expressions take as the state."""

    def earning(self, index: int, states: NDArray[Any], earned: Any, absorbing: Any) -> Any:
        """[row]: `variable(index)` past those of the state, which is part of a reward structure."""
