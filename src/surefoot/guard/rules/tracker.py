"""One rule's monitor, which tells a violation as early as it can and carries on after it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from surefoot.guard.rules.binding import BoundRule
from surefoot.guard.rules.outlook import Outlook, possible_letters
from surefoot.guard.rules.rule import Rule
from surefoot.logic.automaton import HOLDS
from surefoot.logic.monitor import Monitor, OpenConditionError
from surefoot.logic.tree import TEMPORAL

MOST_CONDITIONS = 12
_MOST_KEPT = 50_000
_MOST_SURVEYED = 20_000
"""States times letters. A state that is met later seldom comes up often enough to repay it."""


class Tracker:
    def __init__(self, rule: Rule, bound: BoundRule, actions: Sequence[int] | None) -> None:
        self.monitor = Monitor(bound.formula, forgetful=True)
        self.conditions = self.monitor.conditions
        if len(self.conditions) > MOST_CONDITIONS:
            raise rule.error(
                "formula",
                f"this has {len(self.conditions)} conditions between its temporal operators, and "
                f"the limit is {MOST_CONDITIONS}. Split it into several rules.",
            )
        if rule.mode == "enforcing" and self.monitor.automaton.kind not in ("bounded", "safety"):
            raise rule.error(
                "formula",
                "this asks for something to happen some day, with no deadline, so no action is "
                "ever too late and nothing can be enforced. Give a deadline, as in F<=10 or "
                "responds(a, b, 10), or use the mode shaping or watching.",
            )
        self.reads = bound.formula.reads()
        self.has_deadline = any(
            node.op in TEMPORAL and node.value.last for node in bound.formula.walk()
        )
        # With a default for the action, a condition has a value although none is given.
        self._with_default = sum(
            any(part.op == "??" and "action" in part.reads() for part in condition.walk()) << i
            for i, condition in enumerate(self.conditions)
        )
        self.letters = possible_letters(self.conditions, actions)
        self._outlook = Outlook([self.monitor], [self.letters])
        self.kept = defaultdict[int, dict[int, int]](dict)
        """By state and letter, the next state of the known steps that keep the rule."""
        self._exposed: dict[int, bool] = {}
        self._last_surveyed = _MOST_SURVEYED // sum(map(len, set(self.letters)))
        self._mended: dict[tuple[int, int], int] = {}

    def step(self, m: int, letter: int) -> int | None:
        """The next state, or None if nothing that follows could satisfy the rule any more."""
        if len(self.kept) + len(self._mended) > _MOST_KEPT:
            self.kept.clear()
            self._mended.clear()
        after = self.monitor.step(m, letter)
        if not self._outlook.is_open((after,)):
            return None
        self.kept[m][letter] = after
        return after

    def mend(self, m: int, letter: int) -> int:
        """The state after a violation: as if the step had kept the rule, with the least change.

        Starting afresh instead would forget a ban that is still in force, and reopen a window.
        """
        if (m, letter) not in self._mended:
            self._mended[m, letter] = self._nearest(m, letter)
        return self._mended[m, letter]

    def is_exposed(self, m: int) -> bool:
        """False only if some action keeps the rule from here, whatever the next position holds."""
        if m > self._last_surveyed:
            return True
        if m not in self._exposed:
            self._exposed[m] = all(
                any(self.step(m, letter) is None for letter in letters)
                for letters in set(self.letters)
            )
        return self._exposed[m]

    def is_lost_anyway(self, m: int, letter: int) -> bool:
        """Whether the step breaks the rule however the letter's open conditions turn out."""
        width = len(self.conditions)
        unknown = letter >> width | self._with_default
        cases = (
            case for case in self.letters[0] if (case ^ letter) & ~unknown & ~(-1 << width) == 0
        )
        return all(self.step(m, case) is None for case in cases)

    def _nearest(self, m: int, letter: int) -> int:
        for size in range(1, len(self.conditions) + 1):
            # A change that meets the rule for good would let the next violations pass.
            if states := sorted(self._changed(m, letter, size), key=lambda after: after == HOLDS):
                return states[0]
        return self.monitor.start

    def _changed(self, m: int, letter: int, size: int) -> Iterator[int]:
        # The last conditions first: in a => b, it is b that was owed.
        for flipped in combinations(reversed(range(len(self.conditions))), size):
            try:
                after = self.step(m, letter ^ sum(1 << i for i in flipped))
            except OpenConditionError:
                continue
            if after is not None:
                yield after
