"""Binding PRISM's expressions: names resolved, types checked and constants folded."""

import math
from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import Any

from surefoot.core.errors import SurefootError, suggest
from surefoot.logic.arithmetic import FUNCTIONS, meaning
from surefoot.logic.scope import Scope
from surefoot.logic.tree import CONNECTIVES, MAX_NESTING, Node, Type, allow_nesting, constant

MAX_SIZE = 5_000_000
"""Of one expression with its formulas written out, which can double with each formula."""

_WORDS = {
    "bool": "true or false",
    "int": "an integer",
    "double": "a real number",
    "any": "a value from the environment",
    "text": "text",
    "path": "a path formula",
}
_CONSTANT = frozenset({"const"})
_OP = attrgetter("op")
TRUTH = ("bool", "any")
INTEGER = ("int", "any")
NUMBER = ("double", "int", "any")


def require(node: Node, allowed: tuple[str, ...], place: Node | None = None) -> Node:
    """`place` is where the node was used, if it was defined somewhere else."""
    if node.type not in allowed:
        wanted = "a number" if allowed[0] == "double" else _WORDS[allowed[0]]
        hint = ""
        if node.type == "path":
            hint = " A temporal operator needs parentheses to end it: (F a) & (G b)."
        elif allowed[0] == "bool" and node.type in NUMBER:
            hint = " Compare it with something, as in x>0."
        elif node.type == "bool":
            hint = " To count it, write (condition ? 1 : 0)."
        found = _WORDS[node.type or "any"]
        raise (place or node).error(f"expected {wanted}, but this is {found}.{hint}")
    return node


class Binder:
    def __init__(self, scope: Scope) -> None:
        allow_nesting()
        self.scope = scope
        self._expanded: dict[tuple[str, str], Node] = {}
        self._expanding: list[tuple[str, str]] = []
        self._nesting = 0
        self._types: dict[tuple[str | None, ...], Type] = {}
        """Of a binary operator's result, by its operands', where those were found valid."""

    def bind(self, node: Node) -> Node:
        if node.type is not None:
            return node
        self._nesting += 1
        try:
            bound = None if self._nesting > 2 * MAX_NESTING else self.resolve(node)
        finally:
            self._nesting -= 1
        if bound is None or bound.depth > MAX_NESTING or bound.size > MAX_SIZE:
            raise node.error(
                f"with its formulas written out, this is past the limit of {MAX_NESTING} levels "
                f"or {MAX_SIZE:,} operations. Simplify it."
            )
        return bound

    def typed(self, node: Node, allowed: tuple[str, ...]) -> Node:
        bound = node if node.type else self.bind(node)
        return bound if bound.type in allowed else require(bound, allowed, node)

    def value(self, node: Node, allowed: tuple[str, ...]) -> Any:
        """The value of an expression that must be constant."""
        bound = self.typed(node, allowed)
        if bound.op == "const":
            return bound.value
        for part in bound.parts():
            if part.args and all(arg.op == "const" for arg in part.args) and part.op != "read":
                try:
                    meaning(part.op, part.type)(*[arg.value for arg in part.args])
                except (ArithmeticError, ValueError) as error:
                    raise part.error(f"this has no value: {error}.") from None
                except KeyError:
                    break
        raise node.error("this must be a constant, but it depends on the state or the episode.")

    def resolve(self, node: Node) -> Node:
        if node.op == "name":
            return self.expand(node, self.scope.names)
        if node.op == "label":
            return self.expand(node, self.scope.labels)
        if node.op == "call":
            return self.resolve(self._function(node))
        return self.combine(node, tuple([self.bind(arg) for arg in node.args]))

    def expand(self, node: Node, definitions: Mapping[str, Node]) -> Node:
        key = (node.op, node.value)
        if key not in self._expanded:
            if node.value not in definitions:
                raise self.unknown(node)
            if key in self._expanding:
                cycle = [name for _, name in self._expanding[self._expanding.index(key) :]]
                raise node.error(
                    f"'{node.value}' is defined in terms of itself "
                    f"({' -> '.join([*cycle, node.value])}). Break the cycle."
                )
            self._expanding.append(key)
            try:
                self._expanded[key] = self.bind(definitions[node.value])
            finally:
                self._expanding.pop()
        return self._expanded[key]

    def unknown(self, node: Node) -> SurefootError:
        if node.op == "label":
            hint = suggest(node.value, self.scope.labels, noun="labels", quote='"')
            return node.error(f'unknown label "{node.value}". {hint}')
        return node.error(f"unknown name '{node.value}'. {suggest(node.value, self.scope.names)}")

    def functions(self) -> Iterable[str]:
        return FUNCTIONS

    def _function(self, node: Node) -> Node:
        name, args = node.value, node.args
        if name == "func" and args[0].op == "name":
            name, args = args[0].value, args[1:]
        if name not in FUNCTIONS:
            hint = suggest(name, self.functions(), noun="functions")
            raise node.error(f"unknown function '{name}'. {hint}")
        count_arguments(node, name, len(args), *FUNCTIONS[name])
        return Node("^" if name == "pow" else name, args, None, node.source, node.at)

    def combine(self, node: Node, args: tuple[Node, ...]) -> Node:
        """The operator of `node` applied to its bound arguments."""
        op = node.op
        if len(args) == 2:
            a, b = args
            kind = self._types.get(key := (op, a.type, b.type))
            kind = kind or self._types.setdefault(key, _result_type(node, args))
            is_constant = a.op == b.op == "const"
        else:
            kind, is_constant = _result_type(node, args), _CONSTANT.issuperset(map(_OP, args))
        if op == "?":
            return _choose(node, args, kind)
        if is_constant:
            try:
                value = meaning(op, kind)(*[arg.value for arg in args])
            except (ArithmeticError, ValueError):
                # No error yet: it may stand in a branch that is never taken.
                return node.derive(op, args, kind)
            if kind == "int" and abs(value) >= 2**63:
                raise node.error("this is too large for an integer. Write a factor as 2.0 is.")
            return constant(float(value) if kind == "double" else value, node)
        return Node(op, args, None, node.source, node.at, kind)


def count_arguments(node: Node, name: str, given: int, least: int, most: int | None) -> None:
    if not least <= given <= (most or math.inf):
        wanted = least if least == most else f"{least} or {most or 'more'}"
        raise node.error(f"{name} takes {wanted} argument{'s' * (most != 1)}, not {given}.")


def common_type(written: Iterable[Node], args: Iterable[Node]) -> Type:
    """The type of values that must be alike: all truth values, or all numbers."""
    pairs = list(zip(args, written, strict=True))
    known = next((arg.type for arg, _ in pairs if arg.type != "any"), "any")
    allowed = TRUTH if known == "bool" else NUMBER
    kinds = {require(arg, allowed, place).type for arg, place in pairs}
    if known in ("bool", "any"):
        return "bool" if known == "bool" else "any"
    return "int" if kinds == {"int"} else "double" if "double" in kinds else "any"


def _result_type(node: Node, args: tuple[Node, ...]) -> Type:
    op, written = node.op, node.args
    if op == "?":
        for arg, place in zip(args[:-1:2], written[:-1:2], strict=True):
            require(arg, TRUTH, place)
        return common_type((*written[1::2], written[-1]), (*args[1::2], args[-1]))
    if op in ("=", "!="):
        if args[0].type != "int" or args[1].type != "int":
            common_type(written, args)
        return "bool"
    allowed = (*TRUTH, "path") if op in CONNECTIVES else INTEGER if op == "mod" else NUMBER
    kinds = {arg.type for arg in args}
    if not kinds.issubset(allowed):
        for arg, place in zip(args, written, strict=True):
            require(arg, allowed, place)
    if op in CONNECTIVES:
        return "path" if "path" in kinds else "bool"
    if op in ("<", "<=", ">", ">="):
        return "bool"
    if op in ("floor", "ceil", "round"):
        return "int"
    if op in ("/", "log", "sqrt", "exp") or "double" in kinds:
        return "double"
    return "any" if "any" in kinds else "int"


def _choose(node: Node, args: tuple[Node, ...], kind: Type) -> Node:
    kept: list[Node] = []
    last = args[-1]
    for condition, then in zip(args[:-1:2], args[1::2], strict=True):
        if condition.op != "const":
            kept += [condition, then]
        elif condition.value:
            last = then
            break
    if kept:
        return node.derive("?", (*kept, last), kind)
    if last.op == "const" and kind == "double":
        return constant(float(last.value), node)
    widened = kind == "double" and last.type == "int"
    return node.derive("*", (last, constant(1.0)), kind) if widened else last
