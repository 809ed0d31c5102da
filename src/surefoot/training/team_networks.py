"""One Q-network for each member, trained side by side in stacked arrays."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from surefoot.core.network import Floats, Layer


class Networks:
    """ReLU networks of one shape, as views of one vector. Rows are [member, row, value]."""

    def __init__(self, members: int, sizes: Sequence[int]) -> None:
        shapes = [(members, *shape) for a, b in pairwise(sizes) for shape in ((a, b), (1, b))]
        ends = np.cumsum([np.prod(shape) for shape in shapes])
        self.vector = np.zeros(ends[-1], np.float32)
        parts = np.split(self.vector, ends[:-1])
        arrays = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
        self.weights, self.biases = arrays[::2], arrays[1::2]

    def randomize(self, rng: np.random.Generator) -> None:
        """As PyTorch starts a linear layer."""
        for weight, bias in zip(self.weights, self.biases, strict=True):
            for array in (weight, bias):
                array[:] = rng.uniform(-1, 1, array.shape) / np.sqrt(weight.shape[1])

    def activations(self, x: Floats) -> list[Floats]:
        """The input, and what each layer gives."""
        seen = [x]
        for weight, bias in zip(self.weights, self.biases, strict=True):
            if len(seen) > 1:
                np.maximum(x, 0, out=x)
            x = x @ weight
            x += bias
            seen.append(x)
        return seen

    def __call__(self, x: Floats) -> Floats:
        return self.activations(x)[-1]

    def backward(self, seen: list[Floats], error: Floats, into: "Networks") -> None:
        """Writes the gradient of Σ error · outputs by the parameters."""
        for layer in reversed(range(len(self.weights))):
            np.matmul(seen[layer].transpose(0, 2, 1), error, out=into.weights[layer])
            error.sum(axis=1, keepdims=True, out=into.biases[layer])
            if layer:
                error = error @ self.weights[layer].transpose(0, 2, 1)
                error *= seen[layer] > 0

    def layers(self, member: int, inputs: int, outputs: int) -> list[Layer]:
        """One member's network, without the inputs and outputs that only pad it."""
        weights = [each[member].copy() for each in self.weights]
        biases = [each[member, 0].copy() for each in self.biases]
        weights[0] = weights[0][:inputs]
        weights[-1], biases[-1] = weights[-1][:, :outputs], biases[-1][:outputs]
        activations = ["relu"] * (len(weights) - 1) + ["identity"]
        return list(map(Layer, weights, biases, activations))
