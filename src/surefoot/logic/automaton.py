"""Deterministic automata for path formulas, by progression.

A state is what remains to be shown, and says so by its value. No state is stored here, so a caller
decides how many to keep.
"""

from typing import TypeAlias

from surefoot.core.errors import SurefootError
from surefoot.logic.normal_form import Bit, Formula, Junction, Kind, NormalForm, Temporal
from surefoot.logic.obligations import FALSE, TRUE, Clause, Obligations, Remainder
from surefoot.logic.tree import Node, allow_nesting

VIOLATED, HOLDS = 0, 1
"""The numbers that a monitor gives to the two states that are decided."""

_MOST_KNOWN = 50_000
"""Steps of parts that are remembered. States are many, but mostly made of the same few parts."""

_Known: TypeAlias = dict[Formula | int | Clause, Remainder]
"""For one letter, where it takes a formula, an obligation or a clause."""


class Automaton:
    """Reads letters: integers whose bit i says whether `conditions[i]` holds."""

    def __init__(self, formula: Node) -> None:
        allow_nesting()
        self.tree = formula
        form = NormalForm(formula)
        self.conditions: list[Node] = form.conditions
        self.kind: Kind = form.kind
        self.alternation: Node | None = form.alternation
        self._algebra = Obligations(form.temporals, self.too_large)
        whole = form.formula
        self.start: Remainder = (self._algebra.pack(whole, whole.first, whole.last),), ()
        self._known: dict[int, _Known] = {}
        self._room = _MOST_KNOWN
        self._lasting: dict[tuple[Formula | int, int], bool] = {}

    def __getstate__(self) -> dict[str, object]:
        # TRUE and FALSE are told by identity, which a copy would lose.
        return {**vars(self), "_known": {}}

    def step(self, q: Remainder, letter: int) -> Remainder:
        if self._room < 0:
            self._known, self._room = {}, _MOST_KNOWN
        known = self._known.get(letter) or self._known.setdefault(letter, {})
        self._algebra.work = 0
        parts = [known.get(each) or self._obligation(each, letter, known) for each in q[0]]
        if q[1] and FALSE not in parts:
            parts += [known.get(each) or self._clause(each, letter, known) for each in q[1]]
        return self._algebra.all(parts)

    def verdict(self, q: Remainder) -> bool | None:
        """Whether the formula holds, or None while that depends on what follows."""
        return True if q == TRUE else False if q == FALSE else None

    def at_end(self, q: Remainder, letter: int) -> bool:
        """Whether the formula holds if this letter comes next and then repeats for ever."""
        if len(self._lasting) > _MOST_KNOWN:
            self._lasting.clear()
        return all(self._for_ever(f, letter) for f in q[0]) and all(
            any(all(self._for_ever(f, letter) for f in term) for term in clause) for clause in q[1]
        )

    def in_limit(self, q: Remainder) -> bool:
        """Whether a run that visits `q` infinitely often satisfies the formula.

        All states on a cycle agree. It means nothing if `kind` is "general".
        """
        return all(
            any(all(self._algebra.unpack(f)[0].limit for f in term) for term in clause)
            for clause in ((q[0],), *q[1])
        )

    def too_large(self, limit: str) -> SurefootError:
        return self.tree.error(
            f"this formula's automaton is past the limit of {limit}. Split it into several "
            "properties, or use smaller step bounds."
        )

    # Each of these gives what must hold from the next position on, for its part to hold from this.

    def _obligation(self, obligation: int, letter: int, known: _Known) -> Remainder:
        algebra = self._algebra
        f, first, last = algebra.unpack(obligation)
        if last == 0:
            after = known.get(f.right) or self._formula(f.right, letter, known)
        else:
            later = (algebra.pack(f, first and first - 1, last and last - 1),), ()
            left = known.get(f.left) or self._formula(f.left, letter, known)
            after = algebra.both(left, later) if f.until else algebra.either(left, later)
            if first == 0:
                right = known.get(f.right) or self._formula(f.right, letter, known)
                after = algebra.either(right, after) if f.until else algebra.both(right, after)
        return self._remember(known, obligation, after)

    def _formula(self, f: Formula, letter: int, known: _Known) -> Remainder:
        if isinstance(f, Bit):
            after = TRUE if bool(letter >> f.index & 1) == f.positive else FALSE
        elif isinstance(f, Temporal):
            obligation = self._algebra.pack(f, f.first, f.last)
            after = known.get(obligation) or self._obligation(obligation, letter, known)
        else:
            parts, settles = [], FALSE if f.conjunction else TRUE
            for part in f.parts:
                parts.append(known.get(part) or self._formula(part, letter, known))
                if parts[-1] is settles:
                    return self._remember(known, f, settles)
            after = self._algebra.all(parts) if f.conjunction else self._algebra.any(parts)
        return self._remember(known, f, after)

    def _clause(self, clause: Clause, letter: int, known: _Known) -> Remainder:
        alternatives = []
        for term in clause:
            parts = [known.get(each) or self._obligation(each, letter, known) for each in term]
            alternatives.append(self._algebra.all(parts) if parts[1:] else parts[0])
            if alternatives[-1] is TRUE:
                return TRUE
        self._room -= sum(map(len, clause)) // 8
        return self._remember(known, clause, self._algebra.any(alternatives))

    def _remember(self, known: _Known, part: Formula | int | Clause, after: Remainder) -> Remainder:
        self._room -= 1 + len(after[0]) // 8
        for clause in after[1]:
            self._room -= sum(map(len, clause)) // 8
        known[part] = after
        return after

    def _for_ever(self, f: Formula | int, letter: int) -> bool:
        if (holds := self._lasting.get((f, letter))) is not None:
            return holds
        if isinstance(f, Bit):
            return bool(letter >> f.index & 1) == f.positive
        if isinstance(f, Junction):
            conjunction, parts = f.conjunction, f.parts
        else:
            g, first = self._algebra.unpack(f)[:2] if isinstance(f, int) else (f, f.first)
            conjunction, parts = g.until, (g.left, g.right) if first else (g.right,)
        truths = [self._for_ever(part, letter) for part in parts]
        holds = self._lasting[f, letter] = all(truths) if conjunction else any(truths)
        return holds
