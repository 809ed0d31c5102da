"""Seeds for episodes, and control over the generators that users' code draws from.

An agent or environment that owns a generator is copied with it. Left alone, every copy would
draw the same numbers, and the episodes would not be independent.
"""

import pickle
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from hashlib import shake_128
from typing import Any

import numpy as np
from gymnasium import Space
from numpy.random.bit_generator import ISeedSequence

from surefoot.sampling.checks.references import reachable

_UNDO = ContextVar[dict[int, Callable[[], object]] | None]("undo", default=None)


def episode_seeds(seed: int, first: int, count: int) -> list[int]:
    """Independent draws, so that runs with nearby seeds share no episodes.

    They have 32 bits, the most that `np.random.seed` in an older environment accepts.
    """
    seeds: list[int] = (np.random.PCG64(seed).advance(first).random_raw(count) >> 32).tolist()
    return seeds


class _Hashed(ISeedSequence):
    """Seeds a generator five times faster than NumPy's own `SeedSequence`."""

    def __init__(self, seed: int, stream: int) -> None:
        self.entropy = seed, stream

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        digest = shake_128(b"%d %d" % self.entropy).digest(8 * n_words)
        return np.frombuffer(digest, dtype, n_words)


def agent_generator(seed: int) -> np.random.Generator:
    """What an agent draws from in this episode. The environment's numbers are unrelated."""
    seeding: Any = _Hashed(seed, 1)
    return np.random.Generator(np.random.PCG64(seeding))


def find_generators(root: object) -> list[Any]:
    return [
        item
        for item in reachable(root)
        if isinstance(item, np.random.Generator | np.random.RandomState | Space)
        or type(item) is random.Random
        or (type(item).__name__ == "Generator" and type(item).__module__ == "torch._C")
    ]


def reseed(generators: Sequence[Any], *entropy: int) -> None:
    """Seeds these and the global generators, each with a stream of its own."""
    seeds = np.random.SeedSequence(entropy).generate_state(len(generators) + 3).tolist()
    np.random.seed(seeds.pop())
    random.seed(seeds.pop())
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seeds[-1])
    for_spaces = np.random.default_rng(seeds[-1])
    undo = _UNDO.get()
    for generator, seed in zip(generators, seeds, strict=False):
        if undo is not None and id(generator) not in undo:
            undo[id(generator)] = _way_back(generator)
        if isinstance(generator, np.random.Generator):
            bits, seeding = generator.bit_generator, _Hashed(seed, 0)
            bits.state = type(bits)(seeding).state  # type: ignore[arg-type]
        elif isinstance(generator, Space):
            # Space.seed for every copy would cost more than a short block does.
            generator._np_random = for_spaces
        elif hasattr(generator, "manual_seed"):
            generator.manual_seed(seed)
        else:
            generator.seed(seed)


def _way_back(generator: Any) -> Callable[[], object]:
    """Puts it into its present state."""
    if isinstance(generator, np.random.Generator):
        return partial(_set_state, generator, generator.bit_generator.state)
    if isinstance(generator, Space):
        return partial(setattr, generator, "_np_random", generator._np_random)
    if isinstance(generator, random.Random):
        return partial(generator.setstate, generator.getstate())
    return partial(generator.set_state, generator.get_state())


def _set_state(generator: np.random.Generator, state: Any) -> None:
    generator.bit_generator.state = state


def states_of(generators: Sequence[Any]) -> list[Any]:
    """It differs after any draw from these or from the global generators."""
    torch = sys.modules.get("torch")
    states: list[Any] = [random.getstate(), pickle.dumps(np.random.get_state())]
    for each in (*generators, *([torch.default_generator] if torch else [])):
        if hasattr(each, "manual_seed"):
            states.append(each.get_state().numpy().tobytes())
        else:
            states.append(pickle.dumps(each._np_random if isinstance(each, Space) else each))
    return states


@contextmanager
def globals_restored() -> Iterator[None]:
    """Leaves global and reseeded generators as they were, so training around it is undisturbed."""
    torch = sys.modules.get("torch")
    states = np.random.get_state(), random.getstate(), torch and torch.get_rng_state()
    outer, undo = _UNDO.get(), dict[int, Callable[[], object]]()
    _UNDO.set(undo)
    try:
        yield
    finally:
        _UNDO.set(outer)
        for way_back in undo.values():
            way_back()
        np.random.set_state(states[0])
        random.setstate(states[1])
        if torch:
            torch.set_rng_state(states[2])
