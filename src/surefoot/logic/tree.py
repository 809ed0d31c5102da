"""The one expression tree, for PRISM models and for properties.

| `op`                             | `args`                      | `value`                 |
|----------------------------------|-----------------------------|-------------------------|
| const                            |                             | bool, int, float or str |
| `& \\| + *` min max               | two or more (a - b: a + -b) |                         |
| `!` neg floor ceil round abs sqrt exp | one                    |                         |
| `/ ^ = != < <= > >= => <=>` mod log | two                      |                         |
| `?`                              | if, then, if, then ... else |                         |
| `??`                             | a read, its default         |                         |
| X F G U W R                      | operands                    | `Steps`                 |
| P, rewards, T                    | body, and threshold if any  | `Operator`              |
| C, Cdiscount, I                  | the number, if any          |                         |
| filter                           | property, states if any     | how to combine          |

Only before `bind`: name and label (`value`), index (container, key), call (`value` names it).

Only after `bind`, when each node also has a `type`:

| var                              |                             | index into the state    |
| read                             | keys and indices            | one of `POSITION`       |
| return                           |                             | the discount            |
| length                           |                             |                         |
| init (a model's initial states)  |                             |                         |
| total average highest lowest last | one                        |                         |
"""

import sys
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from surefoot.core.errors import SurefootError
from surefoot.core.result import Comparison
from surefoot.logic.source import Source

MAX_NESTING = 500

Type: TypeAlias = Literal["bool", "int", "double", "any", "text", "path"]
"""`any` is a value from the environment, which serves as a number or as a truth value."""

POSITION = (
    "obs",
    "reward",
    "terminated",
    "truncated",
    "info",
    "action",
    "step",
    "state",
    "perceived",
)
"""What an expression can read at one position of an episode, in the order it is passed."""

TEMPORAL = frozenset("XFGUWR")
CONNECTIVES = frozenset({"!", "&", "|", "=>", "<=>"})
SUMMARIES = frozenset({"total", "average", "highest", "lowest", "last"})
QUANTITIES = SUMMARIES | {"return", "length"}
OPERATORS = frozenset({"P", "rewards", "T", "filter"})
TAILS = frozenset({"quantile", "cvar"})
"""Never in a bound tree: they become the `tail` of a question."""
MIRRORED: dict[str, Comparison] = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}

_BUILT_IN = Source("")
_TYPES: dict[type, Type] = {bool: "bool", int: "int", float: "double", str: "text"}


class Node:
    """Never changed once built, so trees share their parts freely."""

    __slots__ = ("args", "at", "depth", "op", "size", "source", "type", "value")

    def __init__(
        self,
        op: str,
        args: tuple["Node", ...] = (),
        value: Any = None,
        source: Source = _BUILT_IN,
        at: int = 0,
        type: Type | None = None,
    ) -> None:
        self.op = op
        self.args = args
        self.value = value
        self.source = source
        self.at = at
        self.type = type
        depth = size = 0
        for arg in args:
            size += arg.size
            if arg.depth > depth:
                depth = arg.depth
        self.depth: int = depth + 1
        self.size: int = size + 1

    def __repr__(self) -> str:
        parts = [repr(self.value)] * (self.value is not None) + [repr(arg) for arg in self.args]
        return f"{self.op}({', '.join(parts)})"

    def derive(self, op: str, args: tuple["Node", ...], type: Type, value: Any = None) -> "Node":
        """A bound node that stands at this one's place in the text."""
        return Node(op, args, value, self.source, self.at, type)

    def placed(self, use: "Node") -> "Node":
        """A tree that has no text of its own, put where it is used, for errors to point at."""
        copies: dict[int, Node] = {}

        def copy(node: Node) -> Node:
            if node.source is _BUILT_IN and id(node) not in copies:
                args = tuple(map(copy, node.args))
                copies[id(node)] = Node(node.op, args, node.value, use.source, use.at, node.type)
            return copies.get(id(node), node)

        return copy(self)

    def error(self, message: str) -> SurefootError:
        return self.source.error(self.at, message)

    def walk(self) -> Iterator["Node"]:
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack.extend(reversed(node.args))

    def parts(self) -> Iterator["Node"]:
        """As `walk`, but a shared part comes once, however often formulas have doubled it."""
        stack, seen = [self], set()
        while stack:
            if (node := stack.pop()) not in seen:
                seen.add(node)
                yield node
                stack.extend(reversed(node.args))

    def find(self, ops: frozenset[str]) -> "Node | None":
        return next((node for node in self.parts() if node.op in ops), None)

    def reads(self) -> frozenset[str]:
        """The parts of `POSITION` that this bound expression depends on."""
        return frozenset(
            node.value if node.op == "read" else "state"
            for node in self.parts()
            if node.op in ("read", "var")
        )

    def key(self) -> Hashable:
        """Equal for bound trees that say the same, wherever they were written."""
        return self._key({})

    def _key(self, known: dict["Node", Hashable]) -> Hashable:
        if self not in known:
            known[self] = (self.op, self.type, self.value, *[arg._key(known) for arg in self.args])
        return known[self]


@dataclass(frozen=True)
class Steps:
    """A step bound, both ends included. Trees before `bind`, and integers after it."""

    first: Any = 0
    last: Any = None


@dataclass(frozen=True)
class Operator:
    extreme: Literal["min", "max"] | None
    comparison: Comparison | None
    """None for `=?`."""
    rewards: str | int | None = None
    """The reward structure's name, or its number from 1. After `bind`, its name."""


def variable(index: int, type: Type = "int") -> Node:
    return Node("var", value=index, type=type)


def constant(value: bool | int | float | str, place: Node | None = None) -> Node:
    if place is None:
        return Node("const", (), value, _BUILT_IN, 0, _TYPES[type(value)])
    return Node("const", (), value, place.source, place.at, _TYPES[type(value)])


def allow_nesting() -> None:
    """Trees are walked recursively, with a few frames for each level."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 12 * MAX_NESTING))
