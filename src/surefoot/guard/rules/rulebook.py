"""All the rules together: what an action would do to them."""

from collections.abc import Sequence
from itertools import count
from operator import getitem
from typing import Any, NamedTuple, TypeAlias

from surefoot.core.errors import PropertyError
from surefoot.core.guard import Position, with_action
from surefoot.guard.rules.actions import Actions
from surefoot.guard.rules.binding import bind_rule
from surefoot.guard.rules.outlook import Outlook, States
from surefoot.guard.rules.reading import Reader
from surefoot.guard.rules.rule import MOST_RULES, Rule
from surefoot.guard.rules.tracker import Tracker
from surefoot.logic.conditions import explain
from surefoot.logic.monitor import OpenConditionError
from surefoot.logic.scope import Scope

_MOST_SHARING = 8
"""Rules whose deadlines are planned together."""
_MOST_KNOWN = 500_000
"""Combinations of states that are remembered, times the words that each takes."""

_Outcome: TypeAlias = tuple[States, tuple[int, ...]]
"""A judgement without its action."""


class Judgement(NamedTuple):
    action: Any
    after: States
    broken: tuple[int, ...]
    """The rules that the action breaks, by their index."""


class Rulebook:
    def __init__(self, rules: Sequence[Rule], scope: Scope) -> None:
        if len(rules) > MOST_RULES:
            raise PropertyError(f"There are more rules than the limit of {MOST_RULES:,}.")
        self.rules = rules
        self.names = _names(rules)
        self.actions = Actions(scope.spaces["action"], scope.actions)
        self.bound = [bind_rule(rule, scope) for rule in rules]
        self.safe_actions = [self.actions.checked(rule) for rule in rules]
        self.trackers = [
            Tracker(rule, bound, self.actions.discrete)
            for rule, bound in zip(rules, self.bound, strict=True)
        ]
        self.start: States = tuple(tracker.monitor.start for tracker in self.trackers)
        self.enforcing = frozenset(i for i, rule in enumerate(rules) if rule.mode == "enforcing")
        self.calls_back = any(callable(self.safe_actions[i]) for i in self.enforcing)
        self.tiers = self._tiers()
        """The enforcing rules by rank, the most important first."""
        conditions = [tracker.conditions for tracker in self.trackers]
        self._reader, self._quick = Reader(conditions), Reader(conditions, self.actions.discrete)
        self._kept = [tracker.kept for tracker in self.trackers]
        self._sharing = self._rules_to_plan()
        self._outlooks: dict[tuple[int, ...], Outlook] = {}
        self._steps: dict[tuple[States, tuple[int, ...]], _Outcome] = {}
        self._exposed: dict[States, list[int]] = {}

    def judge(
        self, states: States, position: Position, action: Any, first: bool = False
    ) -> Judgement:
        """`first` is for a step's proposal, which also finds the faults of the position."""
        at = with_action(position, action)
        letters = (self._reader if first else self._quick).letters(at)
        known = self._steps.get((states, letters))
        if known is None:
            if len(self._steps) * (len(states) + 4) > _MOST_KNOWN:
                self._steps.clear()
            known = self._steps[states, letters] = self._step(states, letters, at)
        return Judgement(action, *known)

    def _step(self, states: States, letters: tuple[int, ...], at: Position) -> _Outcome:
        after: list[Any] = list(map(dict.get, map(getitem, self._kept, states), letters))
        # No kept step leads to state 0, so only None is false.
        if all(after):
            return tuple(after), ()
        broken, i = [], -1
        for _ in range(after.count(None)):
            i = after.index(None, i + 1)
            try:
                after[i] = self.trackers[i].step(states[i], letters[i])
            except OpenConditionError as error:
                raise explain(error.conditions, at, error) from None
            if after[i] is None:
                after[i] = self.trackers[i].mend(states[i], letters[i])
                broken.append(i)
        return tuple(after), tuple(broken)

    def lost_anyway(self, states: States, position: Position, among: Sequence[int]) -> set[int]:
        """The rules that this position is seen to break, without trying any action."""
        letters = self._reader.letters(position)
        return {i for i in among if self.trackers[i].is_lost_anyway(states[i], letters[i])}

    def lost_on_arrival(self, states: States, position: Position, last_action: Any) -> list[int]:
        """The rules that this position breaks, whichever action is chosen there."""
        lost = self._exposed.get(states)
        if lost is None:
            if len(self._exposed) * (len(states) + 4) > _MOST_KNOWN:
                self._exposed.clear()
            lost = [i for i, m in enumerate(states) if self.trackers[i].is_exposed(m)]
            self._exposed[states] = lost
        if not lost:
            return lost
        try:
            for action in self.actions.discrete or [last_action]:
                letters = self._quick.letters(with_action(position, action))
                lost = [i for i in lost if self._breaks(i, states[i], letters[i])]
                if not lost or all("action" not in self.trackers[i].reads for i in lost):
                    return lost
            return (
                lost if self.actions.discrete else sorted(self.lost_anyway(states, position, lost))
            )
        except PropertyError:
            # These actions are only supposed. A fault with the real one is reported at its step.
            return []

    def _breaks(self, i: int, m: int, letter: int) -> bool:
        try:
            return letter not in self._kept[i][m] and self.trackers[i].step(m, letter) is None
        except OpenConditionError:
            return False

    def unmet_at_end(self, states: States, position: Position, last_action: Any) -> list[int]:
        arriving = with_action(position, last_action)
        letters = zip(self._reader.letters(position), self._reader.letters(arriving), strict=True)
        try:
            return [
                i
                for i, both in enumerate(letters)
                if not self.trackers[i].monitor.finish(states[i], *both)
            ]
        except OpenConditionError as error:
            raise explain(error.conditions, arriving, error) from None

    def crowded(self, states: States) -> tuple[int, ...]:
        """Rules that could each be kept from here, but for which the steps left do not suffice."""
        rules = self._sharing
        if not rules or self._fit(states, rules):
            return ()
        for i in self._sharing:
            if not self._fit(states, others := tuple(j for j in rules if j != i)):
                rules = others
        return rules

    def _fit(self, states: States, rules: tuple[int, ...]) -> bool:
        if len(rules) < 2:
            return True
        if rules not in self._outlooks:
            trackers = [self.trackers[i] for i in rules]
            monitors, letters = [each.monitor for each in trackers], [t.letters for t in trackers]
            self._outlooks[rules] = Outlook(monitors, letters)
        return self._outlooks[rules].is_open(tuple([states[i] for i in rules]))

    def _rules_to_plan(self) -> tuple[int, ...]:
        """Two deadlines for two actions would each wait until the last step, and then clash."""
        acting = [i for i in sorted(self.enforcing) if "action" in self.trackers[i].reads]
        timed = [i for i in acting if self.trackers[i].has_deadline]
        bans = [i for i in acting if self.trackers[i].reads == {"action"} and i not in timed]
        return tuple((timed + bans)[:_MOST_SHARING]) if timed and self.actions.discrete else ()

    def _tiers(self) -> list[frozenset[int]]:
        ranks = {i: self.rules[i].rank for i in sorted(self.enforcing)}
        unranked = [i for i, rank in ranks.items() if rank is None]
        if unranked and len(unranked) < len(ranks):
            raise self.rules[unranked[0]].error(
                "rank", "other enforcing rules have a rank, but this has none. Rank all or none."
            )
        tiers: dict[int, set[int]] = {}
        for i, rank in ranks.items():
            tiers.setdefault(rank or 0, set()).add(i)
        return [frozenset(tiers[rank]) for rank in sorted(tiers)]


def _names(rules: Sequence[Rule]) -> tuple[str, ...]:
    taken: set[str] = set()
    for rule in rules:
        if rule.name in taken:
            raise rule.error("name", f"another rule is also named '{rule.name}'. Rename one.")
        if rule.name:
            taken.add(rule.name)
    names = []
    for rule in rules:
        name, numbers = rule.name or rule.formula, count(2)
        while not rule.name and name in taken:
            name = f"{rule.formula} ({next(numbers)})"
        taken.add(name)
        names.append(name)
    return tuple(names)
