"""When kernels run as plain Python: while that takes less time than loading Numba would.

Only the command asks for this. In a user's process calls repeat, so loading at once pays.
"""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

_LOADING_SECONDS = 0.25
_PATIENCE_SECONDS = 0.04
_STEP_SECONDS = 1e-6


@dataclass
class Allowance:
    """CPU seconds that are left for plain Python."""

    seconds: float
    patience: float
    """Those for work with no end in sight. A large job loses no more than this."""
    records: dict[int, Any] = field(default_factory=dict)
    """Arrays of records that have been turned into objects, by `id`."""

    def covers(self, steps: float, open_ended: bool) -> bool:
        if self.seconds < math.inf:
            left = min(self.seconds, self.patience) if open_ended else self.seconds
            if steps * _STEP_SECONDS > left or "numba" in sys.modules:
                self.seconds = 0
        return self.seconds > 0

    def spend(self, seconds: float, open_ended: bool) -> None:
        self.seconds -= seconds
        self.patience -= seconds if open_ended else 0


ALLOWANCE = ContextVar[Allowance | None]("allowance", default=None)
"""A thread starts without one, so a plain kernel is never run by two at once."""


@contextmanager
def plain_kernels(*, always: bool = False) -> Iterator[None]:
    """Within this, kernels run as plain Python until the job turns out to be large."""
    token = ALLOWANCE.set(Allowance(math.inf if always else _LOADING_SECONDS, _PATIENCE_SECONDS))
    try:
        yield
    finally:
        ALLOWANCE.reset(token)


def foresee(steps: float) -> None:
    """Open-ended work is about to start that cannot take more steps than this."""
    allowance = ALLOWANCE.get()
    if allowance is not None and steps < allowance.seconds / _STEP_SECONDS < math.inf:
        allowance.patience += steps * _STEP_SECONDS
