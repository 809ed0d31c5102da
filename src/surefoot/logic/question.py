"""A property, bound and ready for an engine."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from surefoot.core.errors import PropertyError
from surefoot.core.result import Threshold
from surefoot.core.tail import Tail
from surefoot.logic.bind import NUMBER
from surefoot.logic.bind_property import PropertyBinder
from surefoot.logic.scope import Scope
from surefoot.logic.statements import Sheet, Statement, parse_formula
from surefoot.logic.tails import bind_tail
from surefoot.logic.tree import MIRRORED, OPERATORS, QUANTITIES, SUMMARIES, Node, Operator, constant


@dataclass(frozen=True)
class Question:
    text: str
    subject: Node
    """What is measured, without the threshold.

    One of: P, rewards or T with `=?`; an expression over quantities, whose mean or `tail`
    is meant; a filter; or an expression over states, which may hold further operators.
    """
    threshold: Threshold | None = None
    name: str | None = None
    within: tuple[float, float] | None = None
    epsilon: float | None = None
    relative: bool = False
    notes: tuple[str, ...] = ()
    tail: Tail | None = None
    """What is asked of the subject's values in place of their mean."""

    def refuse_tail(self, asker: str) -> None:
        """For whatever knows only means and probabilities."""
        if self.tail is not None:
            raise PropertyError(
                f"{self.text}: {asker} does not answer {self.tail.statistic}. Estimate it with "
                "evaluate, or ask for a probability, as in P=? [ return < 100 ]."
            )


def bind_sheet(
    sheet: Sheet, scope: Scope, constants: Mapping[str, Any] | None = None
) -> list[Question]:
    binder = PropertyBinder(extend_scope(scope, sheet, constants or {}))
    return [_question(statement, binder) for statement in sheet.statements]


def extend_scope(scope: Scope, sheet: Sheet, constants: Mapping[str, Any]) -> Scope:
    given = {}
    for name, place in sheet.undefined.items():
        if name not in constants:
            raise place.error(f"the constant {name} has no value. Give it one: --const {name}=...")
        value = constants[name]
        is_text = isinstance(value, str)
        given[name] = parse_formula(value, f"--const {name}") if is_text else constant(value, place)
    labels = {*scope.labels, *(scope.perceived or ())}
    for own, taken in ((sheet.labels, labels), (sheet.names, scope.names)):
        for name, tree in own.items():
            if name in taken:
                raise tree.error(f"the environment already defines '{name}'. Choose another name.")
    return replace(
        scope,
        names={**scope.names, **sheet.names, **given},
        labels={**scope.labels, **sheet.labels},
    )


def is_range(node: Node) -> bool:
    return node.op == "filter" and node.value == "range"


def _question(statement: Statement, binder: PropertyBinder) -> Question:
    of_tail = bind_tail(statement.tree, binder)
    subject, threshold, tail, notes = of_tail or (*_split(binder.bind(statement.tree)), None, ())
    for node in subject.parts():
        if is_range(node) and (threshold or node is not subject):
            raise node.error(
                "filter(range, ...) is an interval, as in PRISM, and not a number. Ask for it "
                "alone, or use filter(min, ...) and filter(max, ...)."
            )
    within = epsilon = None
    if statement.within is not None:
        low, high = within = (
            float(binder.value(statement.within[0], NUMBER)),
            float(binder.value(statement.within[1], NUMBER)),
        )
        if not -math.inf < low <= high < math.inf:
            raise statement.within[0].error("a range needs two finite numbers, the lower first.")
    if statement.epsilon is not None:
        epsilon = binder.value(statement.epsilon, NUMBER) / (100 if statement.percent else 1)
        if not 0 < epsilon < math.inf:
            raise statement.epsilon.error("a precision must be above 0, as in +- 0.01 or +- 5%.")
    return Question(
        statement.text,
        subject,
        threshold,
        statement.name,
        within,
        epsilon,
        statement.percent,
        statement.notes + notes + _pairing_notes(subject),
        tail,
    )


def _pairing_notes(subject: Node) -> tuple[str, ...]:
    """In a formula the same condition is about the action chosen there, which is easily missed."""
    for node in subject.parts():
        if node.op in SUMMARIES and node.args[0].type == "bool":
            reads = node.args[0].reads()
            if "action" in reads and reads & {"obs", "state", "perceived"}:
                return (
                    f"In {node.op}(...), action is the one that led to what is seen, and not the "
                    "one chosen there. For that, ask P=? [ F (...) ], or count with a check_fn.",
                )
    return ()


def _split(tree: Node) -> tuple[Node, Threshold | None]:
    if tree.op in ("P", "rewards", "T") and tree.value.comparison is not None:
        asked = replace(tree.value, comparison=None)
        subject = tree.derive(tree.op, tree.args[:1], "double", asked)
        return subject, Threshold(tree.value.comparison, tree.args[1].value)
    if tree.op in MIRRORED:
        left, right = tree.args
        if right.op == "const" and left.find(QUANTITIES | OPERATORS):
            return left, Threshold(MIRRORED[MIRRORED[tree.op]], float(right.value))
        if left.op == "const" and right.find(QUANTITIES | OPERATORS):
            return right, Threshold(MIRRORED[tree.op], float(left.value))
    of_episodes = tree.find(QUANTITIES) and not tree.find(OPERATORS)
    if tree.type == "path" or (tree.type == "bool" and of_episodes):
        return tree.derive("P", (tree,), "double", Operator(None, None)), None
    return tree, None
