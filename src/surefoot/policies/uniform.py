"""The agent `random`: every enabled action is as likely as any other."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from surefoot.core.policy import Batch, Choices, Masks, Policy
from surefoot.policies.drawing import Rngs, checked_masks, groups, pick, uniforms
from surefoot.policies.spaces import Space, index_ranges, show
from surefoot.policies.streams import Streams


def random_policy(space: Space) -> Policy:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return _Composite(space)
    if (ranges := index_ranges(space)) is not None:
        return _Indices(space, *ranges)
    if isinstance(space, spaces.Box) and space.is_bounded():
        return _Bounded(space)
    return _Sampled(space)


class _Random(Policy):
    random = True

    def act(
        self, obs: Batch, masks: Masks, memory: list[Any], step: Sequence[int], rngs: Rngs
    ) -> tuple[Batch, list[Any]]:
        return self.draw(masks, rngs), memory

    @abstractmethod
    def draw(self, masks: Masks, rngs: Rngs) -> Batch: ...


class _Indices(_Random):
    takes_masks = True

    def __init__(self, space: Space, starts: Any, sizes: Any) -> None:
        self._space, self._starts, self._sizes, self._groups = space, starts, sizes, groups(sizes)
        self._single = (int(starts[0]), int(sizes[0])) if space.shape == () else None

    def draw(self, masks: Masks, rngs: Rngs) -> Batch:
        free = masks is None or (masks.shape[1:] == (self._groups[-1].stop,) and masks.all())
        if self._single and free and (self._single[1] == 1 or not isinstance(rngs, Streams)):
            start, count = self._single
            if count == 1:
                return np.full(len(rngs), start)
            # Generator.integers takes ten times as long as Generator.random.
            return [start + int(rng.random() * count) for rng in rngs]
        count = len(self._groups)
        draws = rngs.uniforms(count) if isinstance(rngs, Streams) else uniforms(rngs, count)
        if free:
            picked = (draws * self._sizes).astype(np.int64)
        else:
            masks = checked_masks(masks, self._groups)
            picked = np.array(
                [pick(masks[:, g], draws[:, i]) for i, g in enumerate(self._groups)]
            ).T
        actions: Batch = (
            (picked + self._starts).astype(self._space.dtype).reshape(-1, *self._space.shape or ())
        )
        return actions

    def choices(self, obs: Batch, masks: Masks) -> Sequence[Choices]:
        if self._single is None:
            return super().choices(obs, masks)
        if masks is None:
            return [Choices(weights=np.full((len(obs), self._single[1]), 1 / self._single[1]))]
        masks = checked_masks(masks, self._groups)
        return [Choices(weights=masks / masks.sum(axis=1, keepdims=True))]


class _Bounded(_Random):
    def __init__(self, space: spaces.Box) -> None:
        self._shape, self._dtype = (-1, *space.shape), space.low.dtype
        self._whole = self._dtype.kind != "f"
        self._low = space.low.astype(np.float64).ravel()
        self._span = space.high.astype(np.float64).ravel() - self._low + self._whole

    def draw(self, masks: Masks, rngs: Rngs) -> Batch:
        steps = uniforms(rngs, len(self._low)) * self._span
        actions = self._low + (np.floor(steps) if self._whole else steps)
        return actions.astype(self._dtype).reshape(self._shape)


class _Composite(_Random):
    def __init__(self, space: Any) -> None:
        self._keys = list(space.spaces) if isinstance(space, spaces.Dict) else None
        parts = space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces
        self._parts: list[Any] = [random_policy(part) for part in parts]
        self.notes = tuple(note for part in self._parts for note in part.notes)

    def draw(self, masks: Masks, rngs: Rngs) -> Batch:
        rows = zip(*(part.draw(None, rngs) for part in self._parts), strict=True)
        if self._keys is None:
            return list(rows)
        return [dict(zip(self._keys, row, strict=True)) for row in rows]


class _Sampled(_Random):
    def __init__(self, space: Space) -> None:
        self._space = copy.deepcopy(space)
        self.notes = (
            f"Random actions in {show(space)} come from its sample(), which need not be uniform.",
        )

    def draw(self, masks: Masks, rngs: Rngs) -> Batch:
        actions = []
        for rng in rngs:
            self._space.seed(int(rng.integers(2**63)))
            actions.append(self._space.sample())
        return actions
