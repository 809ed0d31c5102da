"""A model's random numbers, which follow from a seed and a count, for many seeds at once.

Each seed starts the generator SplitMix64 (Steele, Lea and Flood, 2014) at a scrambled place.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

SEEDS = 2**64
"""A seed is below this."""
_STRIDE = 0x9E3779B97F4A7C15


def stream_of(seed: Any) -> Any:
    """Where the numbers of a seed start. It takes an integer, or an array of uint64."""
    return _scrambled((seed + _STRIDE) & SEEDS - 1)


def uniforms(streams: Any, first: int, count: int) -> NDArray[np.float64]:
    """[draw, stream] in [0, 1). Draw 0 picks the initial state, and draw t step t's outcome."""
    places = np.arange(first + 1, first + count + 1, dtype=np.uint64)[:, None] * _STRIDE + streams
    numbers: NDArray[np.float64] = (_scrambled(places) >> 11).view(np.int64) * 2.0**-53
    return numbers


def _scrambled(x: Any) -> Any:
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        x ^= x >> shift
        x *= factor
        if isinstance(x, int):
            x %= SEEDS
    return x ^ x >> 31


def picked(ends: NDArray[np.float64], draws: NDArray[np.float64]) -> NDArray[np.intp]:
    """[row]: the outcome that each draw picks, given the running sums [row, outcome] of chances."""
    outcomes: NDArray[np.intp] = (ends > (draws * ends[:, -1])[:, None]).argmax(axis=1)
    return outcomes
