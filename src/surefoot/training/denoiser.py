"""Training a denoiser on pairs of attacked and clean observations, with Adam in NumPy."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.attacks.denoiser import Denoiser
from surefoot.attacks.rows import Rows
from surefoot.core.errors import AgentError
from surefoot.core.network import Floats, Layer
from surefoot.policies.dense import DenseNetwork
from surefoot.training.adam import Adam
from surefoot.training.denoiser_inputs import Inputs


@dataclass(frozen=True)
class Recipe:
    hidden: tuple[int, ...] = (64, 64)
    learning_rate: float = 1e-3
    epochs: int = 100
    batch: int = 32
    examples: int = 10_000
    """Shuffled copies fill the data up to this many pairs."""


PAPER = Recipe(hidden=(1048,) * 4, learning_rate=1e-4)
_LIFT = 2
"""More than a sawtooth falls within α of a whole number."""


def fit_denoiser(
    clean: Rows, attacked: Rows, alpha: float, recipe: Recipe, rng: np.random.Generator
) -> Denoiser:
    """Least squares from each attacked row, and from each clean one, to the clean one.

    The network learns a correction in units of α. One that had to rebuild the whole observation
    would need to be right to a fraction of α before it did any good.
    """
    seen, wanted = _examples(clean, attacked, recipe.examples, rng)
    front = Inputs(clean, seen, alpha)
    inputs = front(seen)
    targets = ((wanted - seen) / alpha).astype(np.float32)
    hidden = [width + len(front.whole) for width in recipe.hidden]
    learner = _Learner((inputs.shape[1], *hidden, clean.shape[1]), rng)
    learner.subtract(front.whole)
    with np.errstate(all="ignore"):
        for epoch in range(recipe.epochs):
            order = rng.permutation(len(inputs))
            x, y = inputs[order], targets[order]
            # Falling to nothing over the last half, so that the last batches leave no jitter.
            rate = recipe.learning_rate * min(1, 2 * (1 - epoch / recipe.epochs))
            for at in range(0, len(x), recipe.batch):
                learner.step(x[at : at + recipe.batch], y[at : at + recipe.batch], rate)
    weights: list[Any] = [weight.astype(np.float64) for weight, _ in learner.layers]
    biases: list[Any] = [bias.astype(np.float64) for _, bias in learner.layers]
    if not all(np.isfinite(each).all() for each in weights + biases):
        raise AgentError("Training the denoiser diverged. Lower the learning rate.")
    weights[-1], biases[-1] = weights[-1] * alpha, biases[-1] * alpha
    activations = ["relu"] * len(recipe.hidden) + ["identity"]
    first, *rest = map(Layer, weights, biases, activations)
    return Denoiser(DenseNetwork([*front.before(first), *rest]), residual=True)


def _examples(
    clean: Rows, attacked: Rows, count: int, rng: np.random.Generator
) -> tuple[Rows, Rows]:
    """The real pairs, and synthetic ones: a real pair with its entries in a random order."""
    seen, wanted = np.vstack([attacked, clean]), np.vstack([clean, clean])
    rows = rng.integers(len(seen), size=(max(0, count - len(seen)), 1))
    columns = rng.random((len(rows), clean.shape[1])).argsort(axis=1)
    return np.vstack([seen, seen[rows, columns]]), np.vstack([wanted, wanted[rows, columns]])


class _Learner:
    """A ReLU network whose parameters are views of one array, so that Adam is a few calls."""

    def __init__(self, sizes: tuple[int, ...], rng: np.random.Generator) -> None:
        self._shapes = list(pairwise(sizes))
        count = sum((inputs + 1) * outputs for inputs, outputs in self._shapes)
        values, self._gradient = np.zeros((2, count), np.float32)
        self.layers, self._slopes = self._views(values), self._views(self._gradient)
        self._adam = Adam(values)
        for weight, bias in self.layers[:-1]:
            weight[:] = rng.normal(0, (2 / len(weight)) ** 0.5, weight.shape)
            bias[:] = rng.normal(0, 0.5, bias.shape)

    def subtract(self, columns: NDArray[np.intp]) -> None:
        """Start as the map that takes the last inputs, one for each of `columns`, from those.

        They travel through units that never switch off, which keeps certified bounds tight.
        """
        if count := len(columns):
            for weight, bias in self.layers[:-1]:
                weight[:, -count:], bias[-count:] = 0, 0
                weight[-count:, -count:] = np.eye(count)
            self.layers[0][1][-count:] = _LIFT
            weight, bias = self.layers[-1]
            weight[np.arange(-count, 0), columns], bias[columns] = -1, _LIFT

    def step(self, x: Floats, targets: Floats, rate: float) -> None:
        inputs = [x]
        for weight, bias in self.layers[:-1]:
            inputs.append(np.maximum(inputs[-1].dot(weight) + bias, 0))
        error = inputs[-1].dot(self.layers[-1][0]) + self.layers[-1][1] - targets
        for at in reversed(range(len(self.layers))):
            np.dot(inputs[at].T, error, out=self._slopes[at][0])
            error.sum(axis=0, out=self._slopes[at][1])
            if at:
                error = error.dot(self.layers[at][0].T) * (inputs[at] > 0)
        self._adam.step(self._gradient, rate)

    def _views(self, flat: Floats) -> list[tuple[NDArray[Any], NDArray[Any]]]:
        views, at = [], 0
        for inputs, outputs in self._shapes:
            block = flat[at : (at := at + (inputs + 1) * outputs)].reshape(-1, outputs)
            views.append((block[:-1], block[-1]))
        return views
