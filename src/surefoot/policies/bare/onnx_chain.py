"""Finding a chain of dense layers in an ONNX graph."""

from typing import Any

import numpy as np

from surefoot.policies.bare.network import Chain, NotAChain
from surefoot.policies.bare.onnx_model import schema

_RESHAPES = {"Identity", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "Expand"}
_ACTIVATIONS: dict[str, dict[str, Any]] = {
    **{name: {} for name in ("Relu", "Tanh", "Sigmoid", "Softplus", "Softsign", "Mish")},
    **{"HardSwish": {}, "Selu": {}, "Gelu": {"approximate": b"none"}},
    **{"Elu": {"alpha": 1.0}, "Celu": {"alpha": 1.0}},
    "LeakyRelu": {"alpha": float(np.float32(0.01))},
}
"""Each with the attributes for which it is Surefoot's activation of that name."""
_FLOAT_TYPES = (1, 11)
_MOST_ALIASES = 8
_ATTRIBUTES = {1: "f", 2: "i", 3: "s", 4: "t"}
"""By the format's number for the type, the field that holds the value. No layer needs another."""
_TENSORS = {1: ("<f4", "float_data"), 11: ("<f8", "double_data"), 10: ("<f2", None)}
"""By the format's number for the type, how raw data is laid out, and what holds any other."""


class Graph:
    def __init__(self, model: bytes) -> None:
        graph = schema().ModelProto.FromString(model).graph
        self._tensors = {each.name: each for each in graph.initializer}
        self._inputs = {each.name for each in graph.input} - self._tensors.keys()
        given = {"", *self._tensors, *self._inputs}
        self._nodes = {x: node for node in graph.node for x in node.output if x not in given}
        """The runtime has refused any graph with a cycle."""

    def last_operation(self, name: str) -> str | None:
        while (node := self._nodes.get(name)) and node.op_type in _RESHAPES and node.input:
            name = node.input[0]
        return node.op_type.lower() if node else None

    def chain(self, name: str) -> Chain:
        chain, whole = Chain(), False
        path: list[tuple[Any, list[str]]] = []
        while node := self._nodes.get(name):
            if node.domain not in ("", "ai.onnx") or not node.input:
                raise NotAChain
            name, settings = node.input[0], self._settings(node)
            if node.op_type in _RESHAPES or settings.get("to") in _FLOAT_TYPES:
                continue
            if node.op_type == "Cast" and not (path or chain.picks):
                whole = True
            elif node.op_type == "ArgMax" and not path and not settings.get("select_last_index"):
                chain.picks = True
            elif not (chain.picks and not path and self._keeps_order(node)):
                if node.op_type in ("Add", "Mul") and self._is_constant(name):
                    name = node.input[1]
                path.append((node, [x for x in node.input if x and x != name]))
        if name not in self._inputs or (whole and not chain.picks):
            raise NotAChain
        for node, others in reversed(path):
            _extend(chain, node.op_type, self._settings(node), list(map(self._constant, others)))
        return chain

    def _keeps_order(self, node: Any) -> bool:
        """Whether it only turns logits into probabilities or their logarithms."""
        other = self._nodes.get(node.input[-1]) if node.op_type == "Sub" else None
        if other is not None:
            return bool(other.op_type == "ReduceLogSumExp" and other.input[:1] == node.input[:1])
        return node.op_type in ("Softmax", "LogSoftmax")

    def _settings(self, node: Any) -> dict[str, Any]:
        return {
            each.name: getattr(each, _ATTRIBUTES.get(each.type, "ints")) for each in node.attribute
        }

    def _tensor(self, name: str) -> Any:
        for _ in range(_MOST_ALIASES):
            if (node := self._nodes.get(name)) and node.op_type == "Identity" and node.input:
                name = node.input[0]
        if node is not None and node.op_type == "Constant":
            return next((each.t for each in node.attribute if each.name == "value"), None)
        return self._tensors.get(name)

    def _is_constant(self, name: str) -> bool:
        return self._tensor(name) is not None

    def _constant(self, name: str) -> Any:
        if (tensor := self._tensor(name)) is None or tensor.data_type not in _TENSORS:
            raise NotAChain
        layout, field = _TENSORS[tensor.data_type]
        if field is None or tensor.HasField("raw_data"):
            values = np.frombuffer(tensor.raw_data, layout)
        else:
            values = np.array(getattr(tensor, field))
        return values.astype(np.float64).reshape(tuple(tensor.dims))


def _extend(chain: Chain, operation: str, settings: dict[str, Any], constants: list[Any]) -> None:
    match operation, constants:
        case "Gemm", [weight, *bias] if not settings.get("transA"):
            weight = settings.get("alpha", 1) * (weight.T if settings.get("transB") else weight)
            chain.linear(weight, settings.get("beta", 1) * sum(bias))
        case "MatMul", [weight]:
            chain.linear(weight)
        case "Add" | "Sub", [shift]:
            chain.affine(shift=shift if operation == "Add" else -shift)
        case "Mul" | "Div", [scale]:
            chain.affine(scale if operation == "Mul" else 1 / scale)
        case _, [] if (
            operation in _ACTIVATIONS and settings.items() <= _ACTIVATIONS[operation].items()
        ):
            chain.activate(operation.lower())
        case _:
            raise NotAChain
