"""Bound expressions over a model's variables, computed for many states at once with NumPy."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.logic.arithmetic import meaning
from surefoot.logic.python_code import PythonCode
from surefoot.logic.tree import Node, allow_nesting
from surefoot.models.model import Model
from surefoot.models.packing import States

_OPERATORS: dict[str, Any] = {
    "+": np.add,
    "*": np.multiply,
    "/": np.divide,
    "&": np.logical_and,
    "|": np.logical_or,
    "=>": lambda a, b: np.logical_or(np.logical_not(a), b),
    "<=>": lambda a, b: np.logical_not(np.logical_xor(a, b)),
    "=": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "min": np.minimum,
    "max": np.maximum,
    "mod": np.mod,
}
_FUNCTIONS: dict[str, Any] = {
    "!": np.logical_not,
    "neg": np.negative,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": lambda x: np.floor(x + 0.5),
    "abs": np.abs,
    "sqrt": np.sqrt,
}
_BOUNDED = frozenset({"var", "?", "neg", "abs", "min", "max", "mod"})
"""Their whole numbers are no larger than those that they are given."""


def column(model: Model, states: States, index: int) -> NDArray[np.int64]:
    """One variable's values, without unpacking the others."""
    packing = model.packing
    field = states[:, packing.word[index]] >> packing.shift[index] & packing.mask[index]
    values: NDArray[np.int64] = field.view(np.int64) + packing.low[index]
    return values


def vector_evaluator(
    model: Model,
    nodes: Sequence[Node],
    columns: Callable[[States, int], NDArray[Any]] | None = None,
) -> Callable[[States], NDArray[np.float64]]:
    """As `Model.evaluator`. `columns(states, i)` gives `variable(i)`, by default from the state."""
    allow_nesting()

    def evaluate(states: States) -> NDArray[np.float64]:
        def read(index: int) -> NDArray[Any]:
            return columns(states, index) if columns else column(model, states, index)

        result = np.empty((len(states), len(nodes)))
        known: dict[Node, Any] = {}
        for i, node in enumerate(nodes):
            try:
                with np.errstate(all="raise"):
                    result[:, i] = compute_arrays(node, read, known)
            except (ArithmeticError, ValueError):
                # The fault may lie in a branch that these states do not take.
                result[:, i] = _one_by_one(model, node, states, read)
        return result

    return evaluate


def compute_arrays(node: Node, read: Callable[[int], NDArray[Any]], known: dict[Node, Any]) -> Any:
    if node in known:
        return known[node]
    if node.op == "const":
        if node.type == "int" and abs(node.value) >= 2**53:
            raise OverflowError
        return np.float64(node.value)
    op, args = node.op, [compute_arrays(arg, read, known) for arg in node.args]
    value: Any
    if op == "var":
        value = read(node.value).astype(np.float64)
    elif op == "?":
        value = args[-1]
        for i in range(len(args) - 3, -1, -2):
            value = np.where(args[i], args[i + 1], value)
    elif op in _FUNCTIONS:
        value = _FUNCTIONS[op](args[0])
    elif op in _OPERATORS:
        value = reduce(_OPERATORS[op], args)
    else:
        # NumPy's powers and logarithms can differ from Python's in the last bit.
        whole = int if node.type == "int" else float
        each = np.frompyfunc(lambda *x: meaning(op, node.type)(*map(whole, x)), len(args), 1)
        value = np.asarray(each(*args), np.float64)
    if node.type == "int" and op not in _BOUNDED and not np.abs(value).max(initial=0) < 2.0**53:
        raise OverflowError
    known[node] = value
    return value


def _one_by_one(
    model: Model, node: Node, states: States, read: Callable[[int], NDArray[Any]]
) -> list[float]:
    function = PythonCode(("state",)).function(node)
    used = {part.value: read(part.value).tolist() for part in node.walk() if part.op == "var"}
    results = []
    for row, state in enumerate(states):
        try:
            results.append(float(function({i: values[row] for i, values in used.items()})))
        except (ArithmeticError, ValueError) as error:
            raise node.error(f"this has no value in {model.show(state)}: {error}.") from None
    return results
