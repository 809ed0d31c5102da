"""Looking ahead: whether any way of going on could still keep some rules.

The environment is given the benefit of every doubt, so a state is only called lost when the
formulas and the actions that exist prove it.
"""

from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from itertools import product
from typing import Any, TypeAlias

from surefoot.logic.automaton import HOLDS, VIOLATED
from surefoot.logic.conditions import FAILURES
from surefoot.logic.monitor import Monitor
from surefoot.logic.python_code import PythonCode
from surefoot.logic.tree import CONNECTIVES, Node, variable

States: TypeAlias = tuple[int, ...]
"""One for each monitor."""
Letters: TypeAlias = list[tuple[int, ...]]
"""For each action, the letters that could go with it. If actions are not discrete, one entry."""

_MOST_ATOMS = 10
_MOST_STEPS = 20_000
"""Of one search. Past this the state is taken to have a way on."""
_MOST_KNOWN = 100_000
_MOST_WAYS = 4


def possible_letters(conditions: Sequence[Node], actions: Sequence[int] | None) -> Letters:
    """Comparisons of a discrete action are worked out, and all other atoms are left free."""
    atoms: dict[Hashable, tuple[int, Node]] = {}

    def skeleton(node: Node) -> Node:
        if node.op in CONNECTIVES:
            return node.derive(node.op, tuple(map(skeleton, node.args)), "bool")
        if node.op == "const":
            return node
        return variable(atoms.setdefault(node.key(), (len(atoms), node))[0], "bool")

    letter = PythonCode(("state",)).letter([skeleton(condition) for condition in conditions])
    code = PythonCode(("action",))
    decided = [
        code.function(atom) if actions and atom.reads() == {"action"} else None
        for _, atom in atoms.values()
    ]
    if decided.count(None) > _MOST_ATOMS:
        return [tuple(range(1 << len(conditions)))] * len(actions or [0])
    cases = [tuple(_truths(atom, action) for atom in decided) for action in actions or [0]]
    found = {case: tuple(sorted(set(map(letter, product(*case))))) for case in set(cases)}
    return [found[case] for case in cases]


def _truths(atom: Any, action: int) -> tuple[bool, ...]:
    try:
        return (False, True) if atom is None else (bool(atom(action)),)
    except FAILURES:
        return (False, True)


class Outlook:
    """For one rule, or for several that must share the agent's actions."""

    def __init__(self, monitors: Sequence[Monitor], letters: Sequence[Letters]) -> None:
        self._monitors = monitors
        self._actions = list(dict.fromkeys(zip(*letters, strict=True)))
        self._known: dict[States, bool] = {}
        self._ways = deque[tuple[int, ...]](maxlen=_MOST_WAYS)
        """The letters that ended the last searches. Most new states have the same way out."""

    def is_open(self, states: States) -> bool:
        """Whether some endless run from here violates nothing."""
        if VIOLATED in states:
            return False
        if states not in self._known:
            if len(self._known) > _MOST_KNOWN:
                self._known.clear()
            self._search(states)
        return self._known[states]

    def _search(self, start: States) -> None:
        known, path = self._known, {start: self._successors(start)}
        for _ in range(_MOST_STEPS):
            states = next(reversed(path))
            after, letters = next(path[states], (None, ()))
            if after is None:
                del path[states]
                known[states] = False
                if not path:
                    return
            elif after in path or self._is_known_open(after):
                if letters not in self._ways:
                    self._ways.appendleft(letters)
                break
            elif after not in known:
                path[after] = self._successors(after)
        known.update(dict.fromkeys(path, True))

    def _is_known_open(self, states: States) -> bool:
        return self._known.get(states) or min(states) == max(states) == HOLDS

    def _successors(self, states: States) -> Iterator[tuple[States, tuple[int, ...]]]:
        """Each with the letters that lead there."""
        for way in self._ways:
            after = tuple(map(Monitor.step, self._monitors, states, way))
            if self._is_known_open(after):
                yield after, way
        for action in self._actions:
            # Low numbers first: those states were met early, and tend to owe the least.
            choices = [
                sorted({monitor.step(m, letter): letter for letter in letters}.items())
                for monitor, m, letters in zip(self._monitors, states, action, strict=True)
            ]
            kept = [[choice for choice in each if choice[0] != VIOLATED] for each in choices]
            for chosen in product(*kept):
                after, way = zip(*chosen, strict=True)
                yield after, way
