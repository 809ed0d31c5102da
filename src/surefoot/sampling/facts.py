"""What is recorded while an episode runs, and the single values that are read off the record."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import mul
from typing import Any, NamedTuple, TypeAlias

from surefoot.logic.arithmetic import decimal_sum


class Step(NamedTuple):
    """One step of a trajectory: an observation, the action taken there, and what that earned."""

    state: Any
    action: Any
    reward: float
    terminated: bool
    truncated: bool
    info: dict[str, Any]


class Record(NamedTuple):
    rewards: list[float]
    columns: Sequence[Sequence[float]]
    """For each series, its value at each step. Empty if there was no step."""
    verdicts: list[bool | None]
    """For each formula. None if it was still open when the episode was cut."""
    decided_at: list[int]
    """For each formula, the position at which its verdict fell."""
    start: tuple[float, ...]
    """The values that are read at position 0 alone."""
    end: tuple[float, ...]
    """Those that are read at the last position alone."""
    terminated: bool
    ended: bool
    """False if Surefoot stopped the episode, and not the environment."""
    trajectory: list[Step]
    last_obs: Any = None
    """Good only until the environment is used again."""


Fact: TypeAlias = Callable[[Record], float | None]
"""None where the episode was cut before the value was known."""


@dataclass(frozen=True)
class Series:
    """A value for each step: the rewards, or one of the columns."""

    column: int | None = None

    def __call__(self, record: Record) -> Sequence[float]:
        if self.column is None:
            return record.rewards
        return record.columns[self.column] if record.columns else ()


@dataclass(frozen=True)
class Holds:
    formula: int

    def __call__(self, record: Record) -> float | None:
        return record.verdicts[self.formula]


@dataclass(frozen=True)
class Sum:
    series: Series
    discount: float = 1.0
    steps: float = math.inf
    idle: Series | None = None
    """What an absorbing state goes on earning at each step, as PRISM's R operator has it."""

    def __call__(self, record: Record) -> float | None:
        values = self.series(record)
        if len(values) >= self.steps:
            return decimal_sum(values[: int(self.steps)])
        if not record.ended:
            return None
        n, discount = len(values), self.discount
        if discount != 1:
            values = list(map(mul, values, _powers(discount, 1 << n.bit_length())))
        total = decimal_sum(values)
        idle = self.idle(record)[-1] if self.idle and record.terminated else 0
        return total + idle * self.rest(n) if idle else total

    def rest(self, n: int) -> float:
        """The weight of all the steps after the first n."""
        return self.steps - n if self.discount == 1 else self.discount**n / (1 - self.discount)


@dataclass(frozen=True)
class SumUntil:
    """Infinite if the target is missed. Without a series it counts the steps."""

    series: Series | None
    formula: int

    def __call__(self, record: Record) -> float | None:
        reached, steps = record.verdicts[self.formula], record.decided_at[self.formula]
        if not reached:
            return None if reached is None else math.inf
        return steps if self.series is None else decimal_sum(self.series(record)[:steps])


@dataclass(frozen=True)
class Instant:
    series: Series
    start: int
    position: int

    def __call__(self, record: Record) -> float | None:
        values = [record.start[self.start], *self.series(record)]
        if self.position < len(values):
            return values[self.position]
        return values[-1] if record.ended else None


@dataclass(frozen=True)
class Last:
    index: int

    def __call__(self, record: Record) -> float | None:
        return record.end[self.index] if record.ended else None


@dataclass(frozen=True)
class Summary:
    op: str
    series: Series

    def __call__(self, record: Record) -> float | None:
        if not record.ended:
            return None
        values = self.series(record)
        # max and min would pass over a NaN.
        return math.nan if math.isnan(sum(values)) else _SUMMARIES[self.op](values)


_SUMMARIES: dict[str, Callable[[Sequence[float]], float]] = {
    "length": len,
    "total": decimal_sum,
    "average": lambda values: decimal_sum(values, len(values)),
    "highest": max,
    "lowest": min,
}


@lru_cache(maxsize=256)
def _powers(discount: float, count: int) -> list[float]:
    return [discount**i for i in range(count)]
