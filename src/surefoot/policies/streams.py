"""The generators of a wave of episodes, from which uniform numbers can be had as one array."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from surefoot.policies.drawing import uniforms

_AHEAD = 128
_PERIOD = 2**128


class Streams(Sequence[np.random.Generator]):
    """It draws ahead until somebody asks for a generator itself, and then takes that back.

    Either way each row gets the numbers of `make(seed)`, which must be a PCG64.
    """

    def __init__(self, seeds: Sequence[int], make: Callable[[int], np.random.Generator]) -> None:
        self.rows = np.arange(len(seeds))
        """The episodes that still run. They only ever become fewer."""
        self._seeds, self._make = seeds, make
        self._made: dict[int, np.random.Generator] = {}
        self._ahead = np.empty((len(seeds), 0))
        self._handed_out = False

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, row: int) -> np.random.Generator:  # type: ignore[override]
        self._take_back()
        return self._made[self.rows[row]]

    def __iter__(self) -> Iterator[np.random.Generator]:
        self._take_back()
        return self._generators()

    def uniforms(self, count: int) -> NDArray[np.float64]:
        """[row, count] in [0, 1)."""
        if self._handed_out:
            return uniforms(self, count)
        if (left := self._ahead.shape[1]) < count:
            ahead = np.empty((len(self._seeds), left + count * max(4, _AHEAD // count)))
            ahead[:, :left] = self._ahead
            for row, generator in zip(self.rows.tolist(), self._generators(), strict=True):
                generator.random(out=ahead[row, left:])
            self._ahead = ahead
        drawn, self._ahead = self._ahead[self.rows, :count], self._ahead[:, count:]
        return drawn

    def _generators(self) -> Iterator[np.random.Generator]:
        rows = self.rows.tolist()
        self._made = self._made or {row: self._make(self._seeds[row]) for row in rows}
        return map(self._made.__getitem__, rows)

    def _take_back(self) -> None:
        if not self._handed_out:
            self._handed_out, generators = True, self._generators()
            for generator in generators if (unused := self._ahead.shape[1]) else ():
                generator.bit_generator.advance(_PERIOD - unused)  # type: ignore[attr-defined]
