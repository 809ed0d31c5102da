"""Binding a model's expressions, also as a renamed module sees them."""

from collections.abc import Mapping
from decimal import Decimal
from math import gcd
from typing import TypeAlias

from surefoot.core.errors import SurefootError
from surefoot.logic.bind import INTEGER, NUMBER, TRUTH, Binder
from surefoot.logic.scope import Scope
from surefoot.logic.tree import Node, Type, constant
from surefoot.models.prism.constants import DECLARED

_ALLOWED = {"bool": TRUTH, "int": INTEGER, "double": NUMBER, None: ("bool", *NUMBER)}
_MAX_EXACT_BITS = 4096

_Ratio: TypeAlias = tuple[int, int]
"""In lowest terms. `Fraction` is ten times slower, and a large file has a million of them."""


class ModelBinder(Binder):
    """Binds a shared tree once, so that the result is shared too."""

    def __init__(self, scope: Scope) -> None:
        super().__init__(scope)
        self._bound: dict[Node, Node] = {}
        self._named: dict[str, Node] = {}
        self._fractions: dict[Node, _Ratio | None] = {}

    def resolve(self, node: Node) -> Node:
        known, named, op = self._bound, self._named, node.op
        if (bound := known.get(node)) is not None:
            return bound
        if op == "name":
            bound = named[node.value] = self.expand(node, self.scope.names)
            return bound
        if op == "label":
            bound = self.expand(node, self.scope.labels)
        elif op == DECLARED:
            self.fitting(node.args[0], node.value)
            value = self.value(node.args[0], _ALLOWED[node.value])
            bound = constant(float(value) if node.value == "double" else value, node)
        else:
            # Most operands are numbers and names, for which a call would cost more than all else.
            args = []
            for arg in node.args if op != "call" else (call := self._function(node)).args:
                if arg.type is None:
                    ready = named.get(arg.value) if arg.op == "name" else known.get(arg)
                    args.append(ready or self.bind(arg))
                else:
                    args.append(arg)
            bound = self.combine(call if op == "call" else node, tuple(args))
        known[node] = bound
        return bound

    def define(self, name: str) -> Node:
        """Going through the names in order keeps a long chain of definitions from nesting."""
        use = Node("name", value=name)
        bound = self.bind(use)
        if bound.op == "const" and bound.type != "bool":
            self._fraction(use)
        return bound

    def fitting(self, node: Node, kind: Type | None) -> Node:
        """The bound value for a constant or a variable of that type."""
        bound = node if node.type else self.bind(node)
        if bound.type == kind:
            return bound
        if kind == "int" and bound.type == "double":
            raise node.error(
                "expected an integer, but this is a real number ('/' always gives one). "
                "Round it with floor(...), ceil(...) or round(...)."
            )
        return self.typed(node, _ALLOWED[kind])

    def probability(self, node: Node) -> Node:
        """A constant is worked out in fractions, or 1-0.7-0.3 would open a branch that is shut."""
        bound = self.typed(node, NUMBER)
        if bound.op == "const" and bound is not node:
            exact = self._fraction(node)
            if exact is not None and abs(exact[0]) <= 2 * exact[1]:
                return constant(exact[0] / exact[1], node)
        return bound

    def definition(self, name: str) -> tuple["ModelBinder", Node]:
        """What a name stands for, and the binder to read that with."""
        return self, self.scope.names[name]

    def _fraction(self, node: Node) -> _Ratio | None:
        if node.type == "int" and node.op == "const":
            return node.value, 1
        if node not in self._fractions:
            try:
                exact = self._work_out(node)
            except (ArithmeticError, ValueError):
                exact = None
            if exact and (exact[0] * exact[1]).bit_length() > _MAX_EXACT_BITS:
                exact = None
            self._fractions[node] = exact
        return self._fractions[node]

    def _work_out(self, node: Node) -> _Ratio | None:
        op = node.op
        if op == "name":
            binder, definition = self.definition(node.value)
            return binder._fraction(definition)
        if op == DECLARED:
            return self._fraction(node.args[0])
        if op not in ("+", "*", "/", "neg"):
            return Decimal(repr(self.bind(node).value)).as_integer_ratio()
        result = None
        for arg in node.args:
            if (part := self._fraction(arg)) is None:
                return None
            result = part if result is None else _combined(op, result, part)
        return (-result[0], result[1]) if result and op == "neg" else result


def _combined(op: str, left: _Ratio, right: _Ratio) -> _Ratio:
    (a, b), (c, d) = left, right[::-1] if op == "/" else right
    if not d:
        raise ZeroDivisionError
    above, below = a * d + c * b if op == "+" else a * c, b * d
    common = gcd(above, below) if below > 0 else -gcd(above, below)
    return above // common, below // common


class ModuleBinder(ModelBinder):
    """Formulas are written out first. Then every other name is renamed, all at once."""

    def __init__(
        self, outer: ModelBinder, formulas: Mapping[str, Node], renames: Mapping[str, str]
    ) -> None:
        super().__init__(Scope(outer.scope.names))
        self._outer = outer
        self._formulas = formulas
        self._renames = renames

    def expand(self, node: Node, definitions: Mapping[str, Node]) -> Node:
        if node.op == "label" or (self._renames and node.value in self._formulas):
            return Binder.expand(self, node, definitions)
        if node.value in self._renames:
            node = Node("name", (), self._renames[node.value], node.source, node.at)
        return self._outer.expand(node, definitions)

    def definition(self, name: str) -> tuple[ModelBinder, Node]:
        if self._renames and name in self._formulas:
            return self, self._formulas[name]
        return self._outer.definition(self._renames.get(name, name))

    def unknown(self, node: Node) -> SurefootError:
        return node.error("a module cannot use a label. Define it as a formula, without quotes.")

    def _function(self, node: Node) -> Node:
        if (name := self._renames.get(node.value)) and name in self.functions():
            node = Node("call", node.args, name, node.source, node.at)
        return super()._function(node)
