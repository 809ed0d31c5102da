"""What a result's property asks: the threshold to draw, and the quantity that runs may share."""

import math
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from surefoot.core.errors import SurefootError
from surefoot.core.result import Result, Threshold
from surefoot.logic.bind import NUMBER
from surefoot.logic.bind_property import PropertyBinder
from surefoot.logic.scope import Scope
from surefoot.logic.statements import Sheet
from surefoot.logic.tree import MIRRORED, Node
from surefoot.runs.header import stored_threshold

_ANYWHERE = (-math.inf, math.inf)


@dataclass(frozen=True)
class Asked:
    formula: str
    """The text without its name."""
    key: Hashable
    """The same whatever the name, spacing, declared range and precision."""
    threshold: Threshold | None = None
    bounds: tuple[float, float] = _ANYWHERE
    """Where the value can lie."""
    binomial: bool = False
    """Whether each episode's value is true or false."""


def asked_of(result: Result, stored: Mapping[str, Any]) -> Asked:
    """A threshold that the run has not `stored` is found if it names no constant."""
    tree, formula = _tree(result.property), result.property
    if result.name is not None and formula.startswith(f'"{result.name}"'):
        formula = formula[len(result.name) + 2 :].lstrip().removeprefix(":").lstrip()
    key = formula if tree is None else tree.key()
    threshold = stored_threshold(stored) or (None if tree is None else _written_threshold(tree))
    bounds = _ANYWHERE
    match stored.get("bounds"):
        case [int(low) | float(low), int(high) | float(high)] if result.against is None:
            bounds = (low, high)
    binomial = bool(stored.get("binomial")) or (tree is not None and tree.op == "P")
    return Asked(formula, key, threshold, (0, 1) if binomial else bounds, binomial)


@lru_cache
def _tree(text: str) -> Node | None:
    sheet = Sheet()
    try:
        sheet.add_text(text)
    except SurefootError:  # A Python function's result has only a name.
        return None
    return sheet.statements[0].tree if len(sheet.statements) == 1 else None


def _written_threshold(tree: Node) -> Threshold | None:
    sides = []
    if tree.op in ("P", "rewards", "T") and tree.value.comparison:
        sides = [(tree.value.comparison, tree.args[1])]
    elif tree.op in MIRRORED:
        sides = [(MIRRORED[MIRRORED[tree.op]], tree.args[1]), (MIRRORED[tree.op], tree.args[0])]
    for comparison, side in sides:
        with suppress(SurefootError):
            return Threshold(comparison, PropertyBinder(Scope()).value(side, NUMBER))
    return None
