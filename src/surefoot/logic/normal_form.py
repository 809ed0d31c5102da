"""Path formulas in negation normal form, with only Until and Release left."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from surefoot.logic.tree import Node

Limit: TypeAlias = bool | None
"""What an obligation counts as if it stays open for ever.

True under an unbounded Release, False under an unbounded Until, None if it cannot stay open.
"""


@dataclass(frozen=True, eq=False)
class Bit:
    index: int
    positive: bool


@dataclass(frozen=True, eq=False)
class Junction:
    """True is an empty "and", and false an empty "or"."""

    conjunction: bool
    parts: tuple["Formula", ...]


@dataclass(frozen=True, eq=False, slots=True)
class Temporal:
    until: bool
    left: "Formula"
    right: "Formula"
    first: int
    last: int | None
    limit: Limit
    family: int
    """The same for formulas that differ only in their step bounds."""


Formula: TypeAlias = Bit | Junction | Temporal
Kind: TypeAlias = Literal["bounded", "safety", "co-safety", "obligation", "general"]
"""An obligation is a boolean combination of safety and co-safety formulas."""


class NormalForm:
    """Equal formulas are one object, so they compare and hash by identity."""

    def __init__(self, tree: Node) -> None:
        self.conditions: list[Node] = []
        """The largest parts without temporal operators. A `Bit` refers to one by index."""
        self._indices: dict[Hashable, int] = {}
        self._shared: dict[Hashable, Formula] = {}
        self._families: dict[Hashable, int] = {}
        self._members: dict[tuple[int, int, int | None], Temporal] = {}
        self._converted: dict[tuple[Node, bool, Limit], Formula] = {}
        self._limits: set[bool] = set()
        self.alternation: Node | None = None
        """An unbounded operator under one of the other kind, as F is in G F a."""
        whole = self._convert(tree, True, None)
        if not isinstance(whole, Temporal):
            whole = self._temporal(True, self._junction(True), whole, 0, 0, None)
        self.formula: Temporal = whole
        """One that is not temporal at the top is written as F<=0 of itself."""
        self.temporals = list(self._members.values())

    @property
    def kind(self) -> Kind:
        if self.alternation is not None:
            return "general"
        if len(self._limits) == 1:
            return "safety" if True in self._limits else "co-safety"
        return "obligation" if self._limits else "bounded"

    def _temporal(
        self, until: bool, left: Formula, right: Formula, first: int, last: int | None, limit: Limit
    ) -> Temporal:
        family = self._families.setdefault((until, left, right, limit), len(self._families))
        made = Temporal(until, left, right, first, last, limit, family)
        return self._members.setdefault((family, first, last), made)

    def _junction(self, conjunction: bool, *parts: Formula) -> Formula:
        return self._shared.setdefault((conjunction, parts), Junction(conjunction, parts))

    def _convert(self, node: Node, positive: bool, limit: Limit) -> Formula:
        # Remembered, since nested <=> would otherwise double the work at each level.
        key = (node, positive, limit)
        if key not in self._converted:
            self._converted[key] = self._build(node, positive, limit)
        return self._converted[key]

    def _build(self, node: Node, positive: bool, limit: Limit) -> Formula:
        def part(arg: Node, sign: bool = True) -> Formula:
            return self._convert(arg, positive == sign, limit)

        op, args = node.op, node.args
        if node.type != "path":
            return self._condition(node, positive)
        if op == "!":
            return part(args[0], False)
        if op in ("&", "|"):
            plain = tuple(arg for arg in args if arg.type != "path")
            if len(plain) > 1:
                args = (node.derive(op, plain, "bool"), *[a for a in args if a.type == "path"])
            return self._junction((op == "&") == positive, *map(part, args))
        if op == "=>":
            return self._junction(not positive, part(args[0], False), part(args[1]))
        if op == "<=>":
            both, neither = (
                self._junction(positive, part(args[0], sign), part(args[1], sign))
                for sign in (True, False)
            )
            return self._junction(not positive, both, neither)
        return self._operator(node, positive, limit)

    def _condition(self, node: Node, positive: bool) -> Formula:
        if node.op == "const":
            return self._junction(bool(node.value) == positive)
        if node.op == "!":
            return self._condition(node.args[0], not positive)
        index = self._indices.setdefault(node.key(), len(self.conditions))
        if index == len(self.conditions):
            self.conditions.append(node)
        return self._shared.setdefault(("bit", index, positive), Bit(index, positive))

    def _operator(self, node: Node, positive: bool, limit: Limit) -> Formula:
        first, last = node.value.first, node.value.last
        until = (node.op in "XFU") == positive
        if last is None:
            if limit == until and self.alternation is None:
                self.alternation = node
            limit = not until
            self._limits.add(limit)
        *rest, right = [self._convert(arg, positive, limit) for arg in node.args]
        if node.op != "W":
            left = rest[0] if rest else self._junction(until)
            return self._temporal(until, left, right, first, last, limit)
        # a W[f,l] b: a holds before step f, and from there on b releases a | b.
        either = self._junction(not positive, rest[0], right)
        if first == 0:
            return self._temporal(until, right, either, 0, last, limit)
        later = self._temporal(until, right, either, 0, last and last - first, limit)
        unit = self._junction(until)
        return self._junction(
            positive,
            self._temporal(until, unit, rest[0], 0, first - 1, limit),
            self._temporal(until, unit, later, first, first, limit),
        )
