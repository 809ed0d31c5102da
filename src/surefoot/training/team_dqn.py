"""Independent deep Q-learning: each member learns alone, from the reward that all share."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

import numpy as np

from surefoot.core.counts import is_count
from surefoot.core.errors import UsageError
from surefoot.core.network import Floats, Layer
from surefoot.core.progress import OnProgress, Progress
from surefoot.training.adam import Adam
from surefoot.training.team_arena import Arena
from surefoot.training.team_networks import Networks
from surefoot.training.team_play import Layout, Play, Round

MAX_BYTES = 4 * 2**30
_TRIALS = 40
"""How often in a run the team is tried without exploration."""


@dataclass(frozen=True)
class DqnSettings:
    """Down to `buffer_size` these are the published settings."""

    hidden: tuple[int, ...] = (128, 128)
    epsilon: float = 0.1
    epsilon_decay: float = 0.9999
    """The factor by which `epsilon` shrinks with each update."""
    epsilon_min: float = 0.01
    gamma: float = 0.99
    target_interval: int = 304
    """How many updates the target network stays as it is."""
    batch_size: int = 32
    buffer_size: int = 300_000
    learning_rate: float = 1e-3
    """Adam's rate at the start. It falls evenly to a tenth of that."""
    steps_per_update: int = 16
    trial_episodes: int = 256
    max_length: int = 200
    """Where an episode is cut, if the environment has no time limit that is known."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is float:
                fits = isinstance(value, Real) and 0 <= float(value) <= 1
                wanted = "a number from 0 to 1"
            elif field.type is int:
                fits, wanted = is_count(value), "a whole number from 1"
            else:
                fits = isinstance(value, tuple | list) and all(map(is_count, value))
                wanted = "the layers' widths, such as (128, 128)"
            if not fits:
                raise UsageError(f"The setting {field.name} is {wanted}, not {value!r}.")


@dataclass(frozen=True)
class Learned:
    networks: list[list[Layer]]
    """For each member, from its observation to its actions' values."""
    mean_return: float
    """Discounted, in the trial that chose these networks."""
    steps: int
    episodes: int


def learn(
    arenas: Callable[[int], Arena],
    layout: Layout,
    settings: DqnSettings,
    *,
    steps: int | None,
    episodes: int | None,
    limit: int | None,
    seed: int | None,
    on_progress: OnProgress | None = None,
) -> Learned:
    """Trains until `steps` or `episodes` is reached, and keeps the team that did best in a trial.

    `arenas(lanes)` gives an arena with at most so many lanes. If it has only one, it may be shared.
    """
    started, rng = time.perf_counter(), np.random.default_rng(seed)
    learner = _Learner(layout, settings, min(settings.buffer_size, steps or 2**62), rng)
    arena, trial_arena, trial_seed = arenas(64), arenas(256), int(rng.integers(2**63))

    def play(arena: Arena, rng: np.random.Generator) -> Play:
        return Play(arena, layout, limit or settings.max_length, settings.gamma, rng)

    def trial(epsilon: float) -> Floats:
        # Every trial has the same luck, so that teams are compared on equal terms.
        playing = play(trial_arena, np.random.default_rng(trial_seed))
        return playing.sample(learner.networks, epsilon, settings.trial_episodes).astype(np.float32)

    learner.calibrate(trial(epsilon=1))
    best, kept = -np.inf, learner.networks.vector.copy()
    taken = ended = 0
    done = 0.0
    # Ctrl-C keeps the best team so far.
    with suppress(KeyboardInterrupt):
        for stage in range(1, _TRIALS + 1):
            if done >= stage / _TRIALS:
                continue
            if taken == 0 or arena.lanes == 1:
                playing = play(arena, rng)
            while done < stage / _TRIALS:
                before = playing.episodes
                learner.remember(playing.round(learner.networks, learner.epsilon))
                taken, ended = taken + arena.lanes, ended + playing.episodes - before
                done = max(taken / (steps or np.inf), ended / (episodes or np.inf))
                while learner.updates < taken // settings.steps_per_update:
                    learner.update(settings.learning_rate * (1 - 0.9 * min(done, 1)))
            # A tie goes to the later team, which has learned more about what it does not do.
            if (score := float(trial(epsilon=0).mean())) >= best:
                best, kept = score, learner.networks.vector.copy()
            if on_progress:
                on_progress(Progress(time.perf_counter() - started, episodes=ended, steps=taken))
    if best == -np.inf:
        raise KeyboardInterrupt
    learner.networks.vector[:] = kept
    return Learned([learner.layers(member) for member in range(layout.members)], best, taken, ended)


class _Learner:
    def __init__(
        self, layout: Layout, settings: DqnSettings, capacity: int, rng: np.random.Generator
    ) -> None:
        self._layout, self._settings, self._rng = layout, settings, rng
        members, sizes = layout.members, (layout.inputs, *settings.hidden, layout.outputs)
        weights = int(np.dot(np.array(sizes[:-1], float), sizes[1:]))
        if members * (capacity * (8 * sizes[0] + sizes[-1] + 8) + 28 * weights) > MAX_BYTES:
            raise UsageError(
                f"Training {members:,} members would need more than {MAX_BYTES >> 30} GB. Use a "
                "smaller buffer_size or hidden in the settings, or fewer steps."
            )
        self.networks, self._target, self._gradient = (Networks(members, sizes) for _ in range(3))
        self.networks.randomize(rng)
        self._adam = Adam(self.networks.vector)
        self._memory: Any = Round(
            np.empty((members, capacity, layout.inputs), np.float32),
            np.empty((members, capacity), np.intp),
            np.empty((members, capacity, layout.inputs), np.float32),
            np.empty((members, capacity, layout.outputs), np.bool_),
            np.empty(capacity),
            np.empty(capacity, np.bool_),
        )
        self._capacity, self._stored, self.updates = capacity, 0, 0
        self._mean, self._spread = 0.0, 1.0

    @property
    def epsilon(self) -> float:
        own = self._settings
        return max(own.epsilon * own.epsilon_decay**self.updates, own.epsilon_min)

    def calibrate(self, returns: Floats) -> None:
        """Values are learned as mean + spread · output, so the size of rewards does not matter."""
        self._mean, self._spread = float(returns.mean()), float(returns.std()) or 1.0

    def remember(self, new: Round) -> None:
        at = (self._stored + np.arange(len(new.reward))) % self._capacity
        for memory, values in zip(self._memory, new, strict=True):
            memory[(at,) if memory.ndim == 1 else (slice(None), at)] = values
        self._stored += len(at)

    def update(self, rate: float) -> None:
        """One step down the mean squared error of Q(o, a) against r + γ·max Q'(o′)."""
        settings, size = self._settings, self._settings.batch_size
        if self.updates % settings.target_interval == 0:
            self._target.vector[:] = self.networks.vector
        self.updates += 1
        at = self._rng.integers(min(self._stored, self._capacity), size=size)
        batch = Round(*(each.take(at, axis=min(1, each.ndim - 1)) for each in self._memory))
        later = np.where(batch.next_allowed, self._target(batch.next_inputs), -np.inf).max(axis=2)
        discount = settings.gamma * ~batch.terminated
        target = (batch.reward + (discount - 1) * self._mean) / self._spread + discount * later
        seen = self.networks.activations(batch.inputs)
        error = seen[-1] - target.astype(np.float32)[:, :, None]
        error *= batch.picks[:, :, None] == np.arange(error.shape[2])
        self.networks.backward(seen, error, self._gradient)
        self._adam.step(self._gradient.vector, rate)

    def layers(self, member: int) -> list[Layer]:
        *rest, last = self._layout.layers(self.networks, member)
        spread, mean = np.float32(self._spread), np.float32(self._mean)
        return [*rest, Layer(last.weight * spread, last.bias * spread + mean)]
