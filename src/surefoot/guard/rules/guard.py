"""Rules as a `Guard`: perception, monitors, enforcement and shaping."""

from collections.abc import Hashable, Sequence
from copy import deepcopy
from typing import Any, NamedTuple, TypeAlias

from surefoot.core.guard import Arrival, Guard, Move, Position, with_action
from surefoot.guard.rules.enforcement import Enforcer
from surefoot.guard.rules.outlook import States
from surefoot.guard.rules.reading import Key, Reader, make_key, no_key
from surefoot.guard.rules.rule import Rule
from surefoot.guard.rules.rulebook import Rulebook
from surefoot.logic.scope import Scope
from surefoot.logic.tree import constant

_MOST_KEYED = 1_000_000
"""Questions asked times the size of a key. Past it, situations repeat too seldom to be kept."""
_QUIET = {"enforced_rules": (), "violated_rules": (), "violations": 0}


_Memory: TypeAlias = tuple[States, tuple[int, ...]]
"""The monitors before the present position, and the rules that the arrival there has broken."""


class _Pending(NamedTuple):
    """What the verdicts on the step's arrival need."""

    states: States
    action: Any
    enforced: tuple[int, ...]
    violated: tuple[int, ...]
    respected: tuple[int, ...]


class RulesGuard(Guard):
    """A step answers for its action and for where it arrives, with one verdict on each rule.

    Its events are (name, "enforced") and (name, "violated"). With `masked`, an action that
    `info["action_mask"]` disables does not exist. Without, it is taken for the agent only if no
    other keeps the rules.
    """

    def __init__(self, rules: Sequence[Rule], scope: Scope, *, masked: bool = False) -> None:
        book = self._book = Rulebook(rules, scope)
        self._enforcer = Enforcer(book, scope, masked)
        self._masked = masked = masked and bool(book.enforcing)
        self.names = book.names
        paid = [rule.mode != "watching" for rule in rules]
        self._penalties = [float(r.violated) * pays for r, pays in zip(rules, paid, strict=True)]
        self._bonuses = {
            i: float(r.respected) for i, r in enumerate(rules) if r.respected and paid[i]
        }
        self._contexts = [book.bound[i].context or constant(True) for i in self._bonuses]
        self._in_context = Reader([[context] for context in self._contexts])

        reads = {part for tracker in book.trackers for part in tracker.reads}
        self.reads = frozenset(reads | _named(obs=book.calls_back, info=masked)) - {"action"}
        self.shapes = bool(book.enforcing or self._bonuses or any(self._penalties))
        self.stops_actions = any("action" in book.trackers[i].reads for i in book.enforcing)
        self.heeds_masks = self.stops_actions and bool(book.actions.discrete) and not masked
        self.notes = tuple(note for bound in book.bound for note in bound.notes)
        self.notes += tuple(
            f"The rule '{book.names[i]}' does not speak of the action, so it is recorded but "
            "cannot be enforced."
            for i in sorted(book.enforcing)
            if "action" not in book.trackers[i].reads
        )
        if not rules:
            self.notes = ("No rule is active, so nothing was guarded.",)
        self._install_key()

    def meaning(self) -> tuple[Any, ...]:
        """What stored runs know it by."""
        book = self._book
        formulas = [(each.formula, each.context) for each in book.bound]
        effects = [(each.mode, each.rank, each.safe_action) for each in book.rules]
        rewards = [(float(each.respected), float(each.violated)) for each in book.rules]
        return "rules", book.names, formulas, effects, rewards, self._masked

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "key"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._install_key()

    def start(self, position: Position) -> _Memory:
        return self._book.start, ()

    def allowed(self, memory: _Memory, position: Position) -> Sequence[bool]:
        return self._enforcer.allowed(memory[0], position)

    def correct(
        self, memory: _Memory, position: Position, action: Any, may_refuse: bool
    ) -> Sequence[Move]:
        book, proposed, (states, charged) = self._book, action, memory
        self._questions_left -= 1
        if not self._questions_left:
            vars(self)["key"] = no_key
        if not book.actions.discrete:
            action = book.actions.proposed(action, clip=bool(book.enforcing))
        taken = book.judge(states, position, action, first=True)
        enforced: tuple[int, ...] = ()
        if not book.enforcing.isdisjoint(taken.broken) or book.crowded(taken.after):
            instead, enforced = self._enforcer.rule_on(states, position, taken, may_refuse)
            if instead is None:
                return [self._move(None, memory, _Pending(states, None, enforced, (), ()))]
            taken = instead
        violated = tuple([i for i in taken.broken if i not in charged]) if charged else taken.broken
        respected: tuple[int, ...] = ()
        if self._bonuses:
            letters = self._in_context.letters(with_action(position, taken.action))
            earning = zip(self._bonuses, letters, strict=True)
            failed = enforced + violated
            respected = tuple([i for i, letter in earning if letter == 1 and i not in failed])
        pending = _Pending(taken.after, taken.action, enforced, violated, respected)
        # An environment may change its action in place, and a safe action is used again.
        executed = proposed if taken.action is proposed else deepcopy(taken.action)
        return [self._move(executed, pending, pending)]

    def advance(self, memory: _Pending, position: Position) -> Sequence[Arrival]:
        book = self._book
        if position[2] or position[3]:
            broken = book.unmet_at_end(memory.states, position, memory.action)
            after: _Memory = book.start, ()
        else:
            broken = book.lost_on_arrival(memory.states, position, memory.action)
            after = memory.states, tuple(broken)
        if not broken or not (late := [i for i in broken if i not in memory.violated]):
            return [Arrival(after)]
        shaping = sum(self._penalties[i] for i in late if i not in memory.enforced)
        shaping -= sum(self._bonuses[i] for i in late if i in memory.respected)
        info = self._info(memory.enforced, sorted([*memory.violated, *late]))
        return [Arrival(after, 1.0, shaping, info, self._events(late, "violated"))]

    def _move(self, action: Any, memory: _Memory | _Pending, pending: _Pending) -> Move:
        _, _, enforced, violated, respected = pending
        shaping = sum([self._bonuses[i] for i in respected], 0.0) if respected else 0.0
        if not (enforced or violated):
            return Move(action, memory, 1.0, shaping, _QUIET)
        shaping += sum(self._penalties[i] for i in {*enforced, *violated})
        events = self._events(enforced, "enforced") + self._events(violated, "violated")
        return Move(action, memory, 1.0, shaping, self._info(enforced, violated), events)

    def _info(self, enforced: Sequence[int], violated: Sequence[int]) -> dict[str, Any]:
        return {
            "enforced_rules": tuple([self.names[i] for i in enforced]),
            "violated_rules": tuple([self.names[i] for i in violated]),
            "violations": len(violated),
        }

    def _events(self, rules: Sequence[int], kind: str) -> tuple[Hashable, ...]:
        return tuple([(self.names[i], kind) for i in rules])

    def _install_key(self) -> None:
        key: Key = no_key
        size = 0
        if (actions := self._book.actions.discrete) and not self._book.calls_back:
            conditions = [each for tracker in self._book.trackers for each in tracker.conditions]
            key, size = make_key([*conditions, *self._contexts], actions, self._masked)
        self._questions_left = _MOST_KEYED // max(size, len(self.names), 1)
        # In place of the method, which would be one more call at each step.
        vars(self)["key"] = key


def _named(**parts: bool) -> set[str]:
    return {name for name, is_read in parts.items() if is_read}
