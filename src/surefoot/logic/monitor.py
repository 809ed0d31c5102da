"""An automaton together with the rules for the two ends of an episode. Every engine reads this.

Its letters come from `Conditions`, and may leave conditions open. At the first position an open
condition takes its truth from the second; at the last, one that reads the action takes it from the
position before. Anywhere else it is an error, if it matters.
"""

import marshal
from collections.abc import Callable, Sized
from typing import TypeAlias, TypeVar

from surefoot.logic.automaton import HOLDS, VIOLATED, Automaton
from surefoot.logic.obligations import FALSE, TRUE, Remainder
from surefoot.logic.tree import Node

MAX_STATES = 400_000
MAX_BYTES = 256 << 20
"""Of all states together, for a formula that keeps thousands of steps open at once."""
_FORGETFUL_SHARE = 8
"""A forgetful monitor keeps this many times less."""
_SMALL = 1 << 32
"""Every state that spells itself out is larger."""

_MOST_OPEN = 12
"""With more open conditions than this, they are taken to matter without trying each case."""
_VERSION = 2
"""Marshal's last format in which equal values have equal bytes. Only our own are ever read."""
_FRESH, _UNDER_WAY = -2, -1

_Outcome = TypeVar("_Outcome")
_Memory: TypeAlias = tuple[Remainder, int, int]
"""The automaton's state. The letter before, as far as the last position may need it. The first
letter while the second has yet to complete it, and else `_FRESH` or `_UNDER_WAY`."""


class OpenConditionError(KeyError):
    """The outcome depends on conditions that have no value. `explain` words it for the user."""

    def __init__(self, conditions: list[Node]) -> None:
        super().__init__(None)
        self.conditions = conditions


class Monitor:
    """States are small integers, counted up from `VIOLATED` and `HOLDS`, and there is a limit.

    A `forgetful` monitor has none. Once it is full, a new state is a very large integer that
    spells out its own content, and so stays valid although nothing is kept of it.
    """

    def __init__(self, formula: Node, *, forgetful: bool = False) -> None:
        self.automaton = Automaton(formula)
        self.conditions = self.automaton.conditions
        self._width = len(self.conditions)
        self._need_action = sum(
            1 << i for i, condition in enumerate(self.conditions) if "action" in condition.reads()
        )
        self._kept = self._need_action | self._need_action << self._width
        self._forgetful, share = forgetful, _FORGETFUL_SHARE if forgetful else 1
        self._most_states, self._room = MAX_STATES // share, MAX_BYTES // share
        self._memories = [marshal.dumps((q, 0, _UNDER_WAY), _VERSION) for q in (FALSE, TRUE)]
        self._numbers = {memory: m for m, memory in enumerate(self._memories)}
        self.steps: dict[tuple[int, int], int] = {}
        """Steps taken so far between small states, for loops that cannot afford a call."""
        self._ends: dict[tuple[int, int, int], bool] = {}
        self.start = self._number((self.automaton.start, 0, _FRESH))

    def step(self, m: int, letter: int) -> int:
        """The state after a position that is not the last."""
        if (after := self.steps.get(key := (m, letter))) is not None:
            return after
        # Marshal would write one of NumPy's integers as its bytes.
        (q, before, waiting), letter = self._memory(m), int(letter)
        if waiting == _FRESH and letter >> self._width:
            after = self._number((q, before, letter))
        else:
            if waiting >= 0:
                q = self._caught_up(q, waiting, letter)
            q = self._settle(q, letter, self.automaton.step)
            if q is TRUE or q is FALSE:
                after = HOLDS if q is TRUE else VIOLATED
            else:
                after = self._number((q, letter & self._kept, _UNDER_WAY))
        if not self._forgetful or self._may_keep(self.steps, m | after):
            self.steps[key] = after
        return after

    def finish(self, m: int, letter: int, arriving: int) -> bool:
        """Whether the formula holds, given the last position.

        `letter` is read without an action, and `arriving` with the action that led there. The
        latter only settles what neither position could, as `reward<0 & action=1` after one step.
        """
        if (holds := self._ends.get(key := (m, letter, arriving))) is not None:
            return holds
        q, before, waiting = self._memory(m)
        if letter >> self._width:
            letter = self._fill(letter, before if waiting < 0 else waiting, self._need_action)
            letter = self._fill(letter, arriving, self._need_action)
        if waiting >= 0:
            q = self._caught_up(q, waiting, letter)
        holds = self._settle(q, letter, self.automaton.at_end)
        if not self._forgetful or self._may_keep(self._ends, m):
            self._ends[key] = holds
        return holds

    def verdict(self, m: int) -> bool | None:
        return None if m > HOLDS else m == HOLDS

    def in_limit(self, m: int) -> bool:
        return self.automaton.in_limit(self._memory(m)[0])

    def _number(self, memory: _Memory) -> int:
        written = marshal.dumps(memory, _VERSION)
        if (m := self._numbers.get(written)) is not None:
            return m
        if (m := len(self._memories)) < self._most_states and self._room > 0:
            self._numbers[written] = m
            self._memories.append(written)
            self._room -= len(written)
            return m
        if self._forgetful:
            return int.from_bytes(written)
        limit = f"{MAX_STATES:,} states" if self._room > 0 else f"{MAX_BYTES >> 20} MB"
        raise self.automaton.too_large(limit)

    def _memory(self, m: int) -> _Memory:
        written = self._memories[m] if m < _SMALL else m.to_bytes((m.bit_length() + 7) // 8)
        memory: _Memory = marshal.loads(written)
        return memory

    def _may_keep(self, known: Sized, m: int) -> bool:
        return m < _SMALL and len(known) < 4 * self._most_states

    def _caught_up(self, q: Remainder, first: int, second: int) -> Remainder:
        return self._settle(q, self._fill(first, second, -1), self.automaton.step)

    def _fill(self, letter: int, neighbour: int, allowed: int) -> int:
        taken = (letter & ~neighbour) >> self._width & allowed
        return letter & ~(taken << self._width) | neighbour & taken

    def _settle(
        self, q: Remainder, letter: int, move: Callable[[Remainder, int], _Outcome]
    ) -> _Outcome:
        """The move's outcome, if it is the same whatever the open conditions are."""
        if not letter >> self._width:
            return move(q, letter)
        unknown = [i for i in range(self._width) if letter >> (self._width + i) & 1]
        cases = [letter & (1 << self._width) - 1]
        if is_open := self.automaton.verdict(q) is None:
            for i in unknown[:_MOST_OPEN]:
                cases += [case | 1 << i for case in cases]
        outcomes = {move(q, case) for case in cases}
        if len(outcomes) > 1 or (is_open and len(unknown) > _MOST_OPEN):
            raise OpenConditionError([self.conditions[i] for i in unknown])
        return outcomes.pop()
