"""What a model has answered about single states, kept for all its environments in a process."""

import math
import uuid
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from surefoot.models.factored import FactoredModel
from surefoot.models.model import Expansion, Model
from surefoot.models.packing import States
from surefoot.models.stepping import idle_rewards, running_sums

MAX_BYTES = 200_000_000
"""Roughly. A memo that grows past this starts afresh."""
_FEW = 16
_MOST_SURVEYED = 50_000
"""Pairs of a state and an action."""
_PAIRS_PER_BATCH = 200
"""A survey is made once there has been a batch for every so many pairs, since it has a cost too."""


Outcome: TypeAlias = tuple[bytes, tuple[float, ...], bool, Mapping[str, Any] | None]
"""The successor, each structure's reward, whether the episode ends, and the info."""


class _Batch:
    """The branches of moves that were learnt together. In a large model few are ever drawn."""

    def __init__(self, found: Expansion) -> None:
        starts = found.branch_start[found.choice_start]
        ends = running_sums(found.probability, starts[1:] - starts[:-1])
        self.width: int = ends.shape[1]
        self.ends = ends.ravel().data
        """Where each outcome ends, on a line from 0."""
        self.starts: list[int] = starts.tolist()
        self.outcomes: dict[int, Outcome] = {}
        # Copies, since these may lie in larger buffers.
        self._successor, self._rewards = found.successor.copy(), found.rewards.copy()
        self._terminated, self._info = found.terminated, found.info
        self.nbytes = ends.nbytes + self._successor.nbytes + self._rewards.nbytes

    def successors(self) -> list[bytes]:
        """Those of the branches that do not end the episode, each once."""
        going = self._successor[slice(None) if self._terminated is None else ~self._terminated]
        return list(dict.fromkeys(going.view(f"V{8 * going.shape[1]}").ravel().tolist()))

    def outcome(self, branch: int) -> Outcome:
        outcome = self.outcomes[branch] = (
            self._successor[branch].tobytes(),
            tuple(self._rewards[branch].tolist()) if self._rewards.size else (),
            self._terminated is not None and bool(self._terminated[branch]),
            None if self._info is None else self._info[branch],
        )
        return outcome


class Move:
    """All that can follow one action, with open choices mixed evenly."""

    __slots__ = ("_batch", "_first", "_last", "_shift", "open_choices")

    def __init__(self, batch: _Batch, row: int) -> None:
        self._batch, self._first = batch, row * batch.width
        self._shift = batch.starts[row] - self._first
        self._last = batch.starts[row + 1] - self._shift - 1
        self.open_choices = 0
        """How many choices there are if they differ in effect."""

    def outcome(self, uniform: float) -> Outcome:
        """The one that a draw from [0, 1) picks."""
        batch, last = self._batch, self._last
        ends = batch.ends
        branch = bisect_right(ends, uniform * ends[last], self._first, last) + self._shift
        return batch.outcomes.get(branch) or batch.outcome(branch)


@dataclass(slots=True)
class Place:
    """A state, and the moves from it that have been asked for."""

    key: bytes
    values: tuple[int, ...]
    obs: Any
    mask: NDArray[np.int8]
    enabled: bytes
    """Whether each action is."""
    absorbing: bool
    moves: dict[int | bytes, Move]
    """By action, or for a factored model by the bytes of the members' actions."""
    standing: tuple[float, ...] | None = None
    """Each structure's state reward."""
    idle: tuple[float, ...] | None = None

    @property
    def states(self) -> States:
        return _states([self.key])


_memos: "WeakValueDictionary[int | str, Memo]" = WeakValueDictionary()
"""By the model's identity, and by a token that survives pickling."""


def memo_of(model: Model, token: str | None = None) -> "Memo":
    memo = _memos.get(token or id(model))
    if memo is None:
        memo = Memo(model, token or uuid.uuid4().hex)
        _memos[id(model)] = _memos[memo.token] = memo
    return memo


class Memo:
    def __init__(self, model: Model, token: str) -> None:
        self.model = model
        self.token = token
        self.places: dict[bytes, Place] = {}
        self.news = 0
        """How many moves it has learnt, which tells whether it still meets new ones."""
        self._bytes = self._batches = 0
        self._pairs = _pairs_at_most(model)
        self._starts: tuple[States, NDArray[np.float64] | None] | None = None

    def __reduce__(self) -> tuple[Callable[..., "Memo"], tuple[Model, str]]:
        return memo_of, (self.model, self.token)

    def __deepcopy__(self, _: object) -> "Memo":
        return self

    def starts(self) -> tuple[States, NDArray[np.float64] | None]:
        """The initial states, and where each but the last ends from 0 to 1, if that is known."""
        if self._starts is None:
            states, probabilities = self.model.initial()
            self._starts = states, None if probabilities is None else np.cumsum(probabilities)[:-1]
        return self._starts

    def place(self, key: bytes) -> Place:
        return self.places.get(key) or self.places_of([key])[0]

    def places_of(self, keys: list[bytes]) -> list[Place]:
        if self._bytes > MAX_BYTES:
            self.places.clear()
            self._bytes = 0
        if new := [key for key in dict.fromkeys(keys) if key not in self.places]:
            self._learn(new)
        return [self.places[key] for key in keys]

    def move(self, place: Place, action: int | bytes) -> Move:
        batch = self.learn_moves([(place, action)])
        if batch.width <= _FEW:
            # Asking about a few states costs no more than asking about one.
            self.places_of([batch.outcome(branch)[0] for branch in range(batch.width)])
        return place.moves[action]

    def survey_when_due(self) -> None:
        """Learns a small model level by level, in far fewer batches than episodes would need."""
        self._batches += 1
        if self._pairs > _MOST_SURVEYED or self._batches != 4 + self._pairs // _PAIRS_PER_BATCH:
            return
        level = list(self.places.values())
        for _ in range(16 * self._batches):
            asked: list[tuple[Place, int | bytes]] = [
                (place, action)
                for place in level
                if not place.absorbing
                for action, enabled in enumerate(place.enabled)
                if enabled and action not in place.moves
            ]
            if not asked or self._bytes > MAX_BYTES / 4:
                return
            level = self.places_of(self.learn_moves(asked).successors())

    def learn_moves(self, asked: Sequence[tuple[Place, int | bytes]]) -> _Batch:
        """Each action must be enabled in its place."""
        model, chosen = self.model, [action for _, action in asked]
        actions: NDArray[np.int64] | None = None
        if isinstance(chosen[0], bytes):
            actions = np.frombuffer(b"".join(chosen), np.int64).reshape(len(asked), -1)  # type: ignore[arg-type]
        elif model.actions:
            actions = np.array(chosen, np.int64)
        states = _states([place.key for place, _ in asked])
        found = model.expand(states, actions, model.reward_names, info=True)
        batch = _Batch(found)
        rows = enumerate(pairwise(found.choice_start.tolist()))
        for (place, action), (row, (first, end)) in zip(asked, rows, strict=True):
            move = Move(batch, row)
            if end - first > 1 and _differ(batch, found, first, end):
                move.open_choices = end - first
            place.moves[action] = move
        self.news += len(asked)
        self._bytes += 1500 + 400 * len(asked) + batch.nbytes
        self._bytes += 0 if actions is None else actions.nbytes
        # An outcome that has been drawn takes more, so a few are counted for each move.
        self._bytes += (250 + states[0].nbytes) * min(len(found.probability), 4 * len(asked))
        return batch

    def standing(self, place: Place) -> tuple[float, ...]:
        model = self.model
        place.standing = tuple(
            float(model.state_rewards(place.states, name)[0]) for name in model.reward_names
        )
        return place.standing

    def idle(self, place: Place) -> tuple[float, ...]:
        """What a step in an absorbing state earns: NaN where that depends on the choice."""
        if place.idle is None:
            place.idle = tuple(idle_rewards(self.model, place.states)[0].tolist())
        return place.idle

    def _learn(self, keys: list[bytes]) -> None:
        model, states = self.model, _states(keys)
        values = list(map(tuple, model.packing.unpack(states).tolist()))
        observations = model.observe(states)
        shown = enabled = model.masks(states)
        # Only a model with masks of its own may show other actions than it allows.
        if type(model).masks is not Model.masks and not isinstance(model, FactoredModel):
            enabled = Model.masks(model, states)
        masks, flags, width = shown.astype(np.int8), enabled.tobytes(), enabled.shape[1]
        allowed = [flags[at : at + width] for at in range(0, len(flags), width)]
        rows = zip(keys, values, observations, masks, allowed, strict=True)
        for row, absorbing in zip(rows, model.absorbing(states).tolist(), strict=True):
            self.places[row[0]] = Place(*row, absorbing, {})
        each = 900 + 9 * (len(values[0]) + width) + getattr(observations[0], "nbytes", 0)
        self._bytes += each * len(keys)


def _pairs_at_most(model: Model) -> int:
    if isinstance(model, FactoredModel):
        return _MOST_SURVEYED + 1
    sizes = (variable.high - variable.low + 1 for variable in model.variables)
    return max(1, len(model.actions)) * math.prod(sizes)


def _states(keys: list[bytes]) -> States:
    return np.frombuffer(bytearray().join(keys), np.uint64).reshape(len(keys), -1)


def _differ(batch: _Batch, found: Expansion, first: int, end: int) -> bool:
    """Whether these choices differ in effect."""
    effects: list[dict[object, float]] = []
    for branches in pairwise(found.branch_start[first : end + 1].tolist()):
        effects.append(defaultdict(float))
        for branch in range(*branches):
            effects[-1][batch.outcome(branch)[:3]] += float(found.probability[branch])
    return not all(_alike(effects[0], effect) for effect in effects[1:])


def _alike(a: dict[object, float], b: dict[object, float]) -> bool:
    return a.keys() == b.keys() and all(math.isclose(a[k], b[k], rel_tol=1e-12) for k in a)
