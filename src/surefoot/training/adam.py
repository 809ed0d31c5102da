"""Adam, on parameters that are one vector."""

import numpy as np

from surefoot.core.network import Floats

_BETAS = (0.9, 0.999)
_TINY = np.float32(1e-15)


class Adam:
    def __init__(self, parameters: Floats) -> None:
        self._parameters, self._steps = parameters, 0
        self._mean, self._square, self._work = np.zeros((3, len(parameters)), np.float32)

    def step(self, gradient: Floats, rate: float) -> None:
        """Overwrites `gradient`. The moments are kept as plain sums, which saves two passes."""
        mean, square, work = self._mean, self._square, self._work
        self._steps += 1
        # An idle unit's moments would decay into subnormal numbers, which are very slow.
        gradient += _TINY
        mean *= _BETAS[0]
        mean += gradient
        gradient *= gradient
        square *= _BETAS[1]
        square += gradient
        first, second = ((1 - beta) / (1 - beta**self._steps) for beta in _BETAS)
        np.sqrt(square, out=work)
        work += 1e-8 / second**0.5
        np.divide(mean, work, out=work)
        work *= rate * first / second**0.5
        self._parameters -= work
