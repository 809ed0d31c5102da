"""What remains of a formula to be shown, in a form that is cheap to combine and to compare.

An obligation is an Until or a Release with its step bounds, packed into one integer. What remains
is a conjunction of obligations and of clauses, each a disjunction of terms, each a conjunction of
obligations. So independent parts stay side by side instead of being multiplied out. Everything is
sorted and nothing is kept that a neighbour implies: without that, k pending deadlines would need
2^k states.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain, product
from math import prod
from typing import TypeAlias

from surefoot.core.errors import SurefootError
from surefoot.logic.normal_form import Temporal

MAX_TERMS = 1_024
MAX_WORK = 1_000_000
"""Of one step: the obligations that are gathered or compared, in alternatives alone."""

Term: TypeAlias = tuple[int, ...]
Clause: TypeAlias = tuple[Term, ...]
Remainder: TypeAlias = tuple[Term, tuple[Clause, ...]]
TRUE: Remainder = ((), ())
FALSE: Remainder = ((), ((),))


class Obligations:
    """From the top, an obligation's bits hold its family, its first step and its last.

    The steps are counted so that smaller is stronger: a narrow Until, and a wide Release. One
    obligation then implies another of its family if neither field is larger.
    """

    def __init__(
        self, formulas: Collection[Temporal], too_large: Callable[[str], SurefootError]
    ) -> None:
        self._families = {f.family: f for f in formulas}
        self._width = (max(max(f.first, f.last or 0) for f in formulas) + 1).bit_length()
        self._shift, self._top = 2 * self._width, (1 << self._width) - 1
        self._too_large = too_large
        self.work = 0

    def pack(self, f: Temporal, first: int, last: int | None) -> int:
        top = self._top
        if last is None:
            last = top
        if f.until:
            return f.family << self._shift | top - first << self._width | last
        return f.family << self._shift | first << self._width | top - last

    def unpack(self, obligation: int) -> tuple[Temporal, int, int | None]:
        """A formula of its family, and its own bounds."""
        f, top = self._families[obligation >> self._shift], self._top
        first, last = obligation >> self._width & top, obligation & top
        if f.until:
            return f, top - first, None if last == top else last
        return f, first, top - last if last else None

    def both(self, a: Remainder, b: Remainder) -> Remainder:
        return b if a is TRUE else a if b is TRUE or a is FALSE else self.all([a, b])

    def either(self, a: Remainder, b: Remainder) -> Remainder:
        return b if a is FALSE else a if b is FALSE or a is TRUE else self.any([a, b])

    def all(self, parts: Sequence[Remainder]) -> Remainder:
        if len(parts) < 2:
            return parts[0] if parts else TRUE
        formulas: list[int] = []
        clauses: list[Clause] = []
        for part in parts:
            formulas += part[0]
            if part[1]:
                if part is FALSE:
                    return FALSE
                clauses += part[1]
        if clauses:
            term = self._strongest(formulas) if formulas else ()
            return term, self._needed(clauses, term)
        return (self._strongest(formulas), ()) if formulas else TRUE

    def any(self, parts: Sequence[Remainder]) -> Remainder:
        parts = [part for part in parts if part is not FALSE]
        if len(parts) < 2:
            return parts[0] if parts else FALSE
        if TRUE in parts:
            return TRUE
        terms: list[Term] = []
        for term, clauses in parts:
            if not clauses:
                terms.append(term)
            elif not term and len(clauses) == 1:
                terms += clauses[0]
            else:
                terms += self._multiplied(term, clauses)
        clause = self._weakest(terms)
        self._require_few(len(clause))
        return (clause[0], ()) if len(clause) == 1 else ((), (clause,))

    def _multiplied(self, term: Term, clauses: tuple[Clause, ...]) -> list[Term]:
        self._require_few(count := prod(map(len, clauses)))
        self._spend(count * (len(term) + sum(max(map(len, clause)) for clause in clauses)))
        return [self._strongest([*term, *chain(*each)]) for each in product(*clauses)]

    def _strongest(self, obligations: list[int]) -> Term:
        """In their order, whatever an earlier one implies, the last one kept implies too."""
        obligations.sort()
        kept, family_end, least, top = [], obligations[0] - 1, 0, self._top
        fields = top << self._width | top
        for each in obligations:
            if each > family_end or each & top < least:
                kept.append(each)
                family_end, least = each | fields, each & top
        return tuple(kept)

    def _weakest(self, terms: list[Term]) -> Clause:
        """Those that imply no other."""
        if max(map(len, terms)) == 1:
            # Inverting the bits reverses both the order and the implications.
            return tuple([(~each,) for each in self._strongest([~f for (f,) in terms])[::-1]])
        self._spend(sum(map(len, terms)))
        shift = self._shift
        families = {term: {f >> shift for f in term} for term in terms}
        uses = Counter(chain.from_iterable(families.values()))
        # A term can only imply one whose families it has too.
        by_rarest: dict[int, list[Term]] = {}
        for term, own in families.items():
            by_rarest.setdefault(min(own, key=uses.__getitem__), []).append(term)
        kept = []
        for term, own in families.items():
            rivals = [other for family in own for other in by_rarest.get(family, ())]
            self._spend(len(rivals))
            rivals = [other for other in rivals if other is not term and families[other] <= own]
            if not (rivals and self._implies_one(self._by_family(term), rivals)):
                kept.append(term)
        return tuple(sorted(kept))

    def _needed(self, clauses: list[Clause], certain: Term) -> tuple[Clause, ...]:
        """Those that follow neither from `certain` nor from an earlier one of the same families."""
        self._spend(sum(map(len, clauses)))
        if certain:
            known = self._by_family(certain)
            clauses = [clause for clause in clauses if not self._implies_one(known, clause)]
        if len(clauses) < 2:
            return tuple(clauses)
        kept, shift = [], self._shift
        latest: dict[Clause, Clause] = {}
        for clause in sorted(set(clauses)):
            shape = tuple([tuple([f >> shift for f in term]) for term in clause])
            rival = latest.get(shape)
            if rival is None or not all(map(self._implies, chain(*rival), chain(*clause))):
                kept.append(clause)
                latest[shape] = clause
        return tuple(kept)

    def _by_family(self, term: Term) -> dict[int, list[int]]:
        families: dict[int, list[int]] = {}
        for f in term:
            families.setdefault(f >> self._shift, []).append(f)
        return families

    def _implies_one(self, known: dict[int, list[int]], terms: Iterable[Term]) -> bool:
        shift, implies = self._shift, self._implies
        for term in terms:
            for f in term:
                rivals = known.get(f >> shift)
                if not rivals or not (f in rivals or any(implies(mine, f) for mine in rivals)):
                    break
            else:
                return True
        return False

    def _implies(self, a: int, b: int) -> bool:
        """For two of a family."""
        return a <= b and a & self._top <= b & self._top

    def _require_few(self, terms: int) -> None:
        if terms > MAX_TERMS:
            raise self._too_large(f"{MAX_TERMS:,} alternatives in one state")

    def _spend(self, work: int) -> None:
        self.work += work
        if self.work > MAX_WORK:
            raise self._too_large(f"{MAX_WORK:,} operations for one step")
