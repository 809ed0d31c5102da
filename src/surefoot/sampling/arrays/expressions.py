"""Bound expressions at one position of many episodes."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.logic.tree import CONNECTIVES, TEMPORAL, Node, variable
from surefoot.models.vector_code import compute_arrays
from surefoot.sampling.arrays.world import World

SCALARS = ("reward", "terminated", "truncated", "action", "step")


class At(NamedTuple):
    """Each part has a row for each episode, or is one value for all."""

    states: NDArray[Any]
    reward: Any
    terminated: Any
    truncated: Any
    action: Any
    step: int
    earned: Any = None
    """[row, structure]"""
    absorbing: Any = None

    def of(self, rows: NDArray[np.intp]) -> "At":
        return At._make([x.take(rows, 0) if type(x) is np.ndarray else x for x in self])


def agrees(node: Node) -> bool:
    """Whether this operator means the same on arrays: it mixes no truth values with numbers."""
    if node.op == "??" or node.type == "text":
        return False
    if node.op in CONNECTIVES | TEMPORAL:
        return True
    values = (*node.args[1::2], node.args[-1]) if node.op == "?" else node.args
    truths = [arg.type == "bool" for arg in values]
    if node.op == "?" and node.type == "bool":
        return all(truths)
    return not any(truths) or (all(truths) and node.op in ("=", "!="))


class Expressions:
    """The world computes the largest parts that read only the state, and NumPy the rest."""

    def __init__(self, nodes: Sequence[Node], world: World) -> None:
        self._world = world
        self._leaves: list[Node] = []
        self._of_state: dict[Node, bool] = {}
        self._rebuilt: dict[Node, Node] = {}
        self._alike: dict[Hashable, Node] = {}
        self._roots = [self._over_leaves(node) for node in nodes]
        own = [leaf for leaf in self._leaves if self._reads_only_state(leaf)]
        self._columns = {leaf: column for column, leaf in enumerate(own)}
        self._evaluate: Callable[[Any], Any] = world.evaluator(own) if own else lambda _: None
        self._is_direct = own == list(nodes)
        self._reads_obs = any(leaf.value == "obs" for leaf in self._leaves)

    def __call__(self, at: At) -> NDArray[np.float64]:
        """[node, row]"""
        if not self._roots:
            return np.empty((0, len(at.states)))
        of_state = self._evaluate(at.states)
        if self._is_direct:
            return of_state.T  # type: ignore[no-any-return]
        obs = self._world.observe(at.states) if self._reads_obs else None
        leaves = [self._leaf(leaf, at, of_state, obs) for leaf in self._leaves]
        values, known = np.empty((len(self._roots), len(at.states))), dict[Node, Any]()
        with np.errstate(all="raise"):
            for i, root in enumerate(self._roots):
                is_leaf = root.op == "var"
                values[i] = (
                    leaves[root.value]
                    if is_leaf
                    else compute_arrays(root, leaves.__getitem__, known)
                )
        return values

    def _leaf(self, leaf: Node, at: At, of_state: Any, obs: Any) -> Any:
        if leaf in self._columns:
            return of_state[:, self._columns[leaf]]
        if leaf.op == "var":
            return self._world.earning(leaf.value, at.states, at.earned, at.absorbing)
        value = np.asarray(obs if leaf.value == "obs" else getattr(at, leaf.value))
        value = value[(..., *[key.value for key in leaf.args])]
        return value != 0 if leaf.type == "bool" else value

    def _over_leaves(self, node: Node) -> Node:
        """Parts that say the same become one, and so are computed once."""
        if node not in self._rebuilt:
            kind = node.type or "any"
            is_leaf = node.op in ("read", "var") or (node.args and self._reads_only_state(node))
            args = tuple(map(self._over_leaves, node.args)) if not is_leaf else ()
            key = (
                node.key() if node.op == "read" else (node.op, kind, node.value, args or node.args)
            )
            if key not in self._alike and is_leaf:
                self._alike[key] = variable(len(self._leaves), kind)
                self._leaves.append(node)
            elif key not in self._alike:
                self._alike[key] = node.derive(node.op, args, kind, node.value)
            self._rebuilt[node] = self._alike[key]
        return self._rebuilt[node]

    def _reads_only_state(self, node: Node) -> bool:
        if node not in self._of_state:
            self._of_state[node] = (
                node.value < self._world.variables
                if node.op == "var"
                else node.op != "read" and all(map(self._reads_only_state, node.args))
            )
        return self._of_state[node]
