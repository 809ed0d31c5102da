"""A bare network, run by its own library."""

from math import prod
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from surefoot.core.errors import AgentError, SurefootError, describe
from surefoot.core.network import Floats
from surefoot.core.policy import Batch, Masks
from surefoot.policies.actions import ActionCheck
from surefoot.policies.bare.network import BareNetwork
from surefoot.policies.computed import ComputedPolicy, finite
from surefoot.policies.drawing import Rngs
from surefoot.policies.encoding import Encoding, Normalizers
from surefoot.policies.heads import Head
from surefoot.policies.spaces import Space, index_ranges, show

_ROWS_AT_ONCE = 4096


class Inputs:
    """Observations in the shape that the network declares. Nothing is scaled."""

    def __init__(self, network: BareNetwork, space: Space, normalizers: Normalizers) -> None:
        self.normalizers, self._shape = normalizers, network.shape
        self._keys = list(space) if isinstance(space, spaces.Dict) else None
        self._one_hot: Encoding | None = None
        self._move_channels = False
        self.dense_space: Space | None = None
        """The space whose `Encoding` gives the same rows, if there is one."""
        if space.shape is None:
            if self._keys is None or self._shape is not None:
                raise AgentError(
                    f"{network.what} takes an array, but the environment gives {show(space)}. "
                    "Flatten that as in training, as with --wrap FlattenObservation."
                )
            return
        own, size, ranges = self._shape, prod(space.shape), index_ranges(space)
        if own is None or own == space.shape or (prod(own) == size and len(own) <= 1):
            plain = isinstance(space, spaces.Box | spaces.MultiBinary)
            self.dense_space = space if plain else spaces.Box(-np.inf, np.inf, space.shape)
        elif len(own) == 3 and own == (*space.shape[2:], *space.shape[:2]):
            self._move_channels = True
        elif ranges and not isinstance(space, spaces.MultiBinary) and own == (ranges[1].sum(),):
            self._one_hot, self.dense_space = Encoding(space, normalizers), space
        else:
            raise AgentError(
                f"{network.what} takes inputs of shape {own}, but the environment gives "
                f"{show(space)}. Give the wrappers (--wrap) and the --frame-stack of its training."
            )

    def __call__(self, obs: Batch) -> Any:
        if self._keys is not None:
            return {key: self._part(key, [each[key] for each in obs]) for key in self._keys}
        if self._one_hot is not None:
            return self._one_hot(obs)
        x = self._part(None, obs)
        if self._move_channels:
            return x.transpose(0, 3, 1, 2)
        return x if self._shape is None else x.reshape(len(x), *self._shape)

    def _part(self, key: str | None, rows: Batch) -> NDArray[Any]:
        x = np.asarray(rows)
        return self.normalizers[key](x) if key in self.normalizers else x


class Indices(Head):
    """Outputs that are the discrete action itself."""

    can_sample = False

    def __init__(self, space: Space) -> None:
        self.space, self.width = space, prod(space.shape or ())
        self._check = ActionCheck(space)

    def best(self, out: Floats, masks: Masks) -> NDArray[Any]:
        rows = out.reshape(len(out), *self.space.shape or ())
        return np.asarray(self._check.many(rows, ["(not shown)"] * len(rows)))

    def sample(self, out: Floats, masks: Masks, rngs: Rngs) -> NDArray[Any]:
        return self.best(out, masks)


class BarePolicy(ComputedPolicy):
    def __init__(
        self, network: BareNetwork, output: str, inputs: Inputs, head: Head, *, unit: bool
    ) -> None:
        self.network, self.output, self.inputs, self.head = network, output, inputs, head
        self.on_device = network.device is not None
        self.stretch: tuple[Any, Any] | None = None
        """The factor and the offset that take [-1, 1] to the action space."""
        if unit:
            assert isinstance(head.space, spaces.Box)
            low, high = head.space.low.ravel(), head.space.high.ravel()
            self.stretch = (high - low) / 2, (high + low) / 2

    def outputs(self, obs: Batch) -> Floats:
        if len(obs) > _ROWS_AT_ONCE:
            starts = range(0, len(obs), _ROWS_AT_ONCE)
            return np.concatenate([self.outputs(obs[at : at + _ROWS_AT_ONCE]) for at in starts])
        x = self.inputs(obs)
        try:
            out = self.network.run(x)[self.output].reshape(len(obs), self.head.width)
        except SurefootError:
            raise
        except Exception as error:
            raise AgentError(
                f"{self.network.what} fails on a batch of {len(obs)} observations: "
                f"{describe(error)}. Export it with an axis for rows, or pass a function."
            ) from error
        if self.stretch is not None:
            out = out * self.stretch[0] + self.stretch[1]
        return finite(out, obs)
