"""A network that does not say what its inputs and outputs mean."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.network import Floats, Layer


class NotAChain(Exception):
    """The network is more than dense layers, so its own library has to run it."""


@dataclass
class Chain:
    """Dense layers, collected operation by operation, with fixed scalings folded into them."""

    layers: list[Layer] = field(default_factory=list)
    picks: bool = False
    """Whether it ends by taking the index of its highest output."""
    room: int = 1 << 25
    """For weights. One tensor can serve in any number of layers, and scalings become matrices."""
    _scale: Any = 1.0
    _shift: Any = 0.0

    def linear(self, weight: NDArray[Any], bias: Any = 0.0) -> None:
        if weight.ndim != 2:
            raise NotAChain
        self._spend(weight.size)
        scale, shift = (np.broadcast_to(x, len(weight)) for x in (self._scale, self._shift))
        wide: Any = weight.astype(np.float64)
        self.layers.append(Layer(scale[:, None] * wide, shift @ wide + np.ravel(bias)))
        self._scale, self._shift = 1.0, 0.0

    def affine(self, scale: Any = 1.0, shift: Any = 0.0) -> None:
        scale, shift = np.ravel(scale), np.ravel(shift)
        self._spend(scale.size + shift.size)
        self._scale, self._shift = self._scale * scale, self._shift * scale + shift

    def activate(self, name: str) -> None:
        self.finish()
        if self.layers[-1].activation != "identity":
            self._pass_on()
        self.layers[-1] = Layer(self.layers[-1].weight, self.layers[-1].bias, name)

    def finish(self) -> list[Layer]:
        if not self.layers:
            raise NotAChain
        last, scale, shift = self.layers[-1], self._scale, self._shift
        if max(np.size(scale), np.size(shift)) not in (1, last.weight.shape[1]):
            raise NotAChain
        if last.activation == "identity":
            self.layers[-1] = Layer(last.weight * scale, last.bias * scale + shift)
            self._scale, self._shift = 1.0, 0.0
        elif np.any(scale != 1) or np.any(shift != 0):
            self._pass_on()
        return self.layers

    def _pass_on(self) -> None:
        width = len(self.layers[-1].bias)
        if width * width > self.room:
            raise NotAChain
        self.linear(np.eye(width))

    def _spend(self, numbers: int) -> None:
        self.room -= numbers
        if self.room < 0:
            raise NotAChain


class BareNetwork(ABC):
    what: str
    """How messages name it."""
    path: Path | None = None
    shape: tuple[int, ...] | None = None
    """Of one row of its input, if it has one input and that is known."""
    log_std: Floats | None = None
    device: str | None = None
    notes: tuple[str, ...] = ()

    @abstractmethod
    def run(self, x: Any) -> dict[str, NDArray[Any]]:
        """Its outputs by name, for an array of rows or a dict of these."""

    @abstractmethod
    def chain(self, output: str) -> Chain:
        """The dense layers behind an output. Raises NotAChain."""

    def last_operation(self, output: str) -> str | None:
        """In lower case, if it is known."""
        return None
