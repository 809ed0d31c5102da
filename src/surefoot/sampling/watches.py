"""Following many formulas at the price of few: a step of a panel of them is one lookup."""

from collections.abc import Sequence
from copy import copy
from functools import cache
from typing import TypeAlias

from surefoot.logic.automaton import HOLDS
from surefoot.logic.conditions import Conditions, Position, explain
from surefoot.logic.monitor import Monitor, OpenConditionError
from surefoot.logic.python_code import ABSENT, PythonCode
from surefoot.logic.tree import POSITION, Node

_PANEL = 32
"""Formulas in a panel. With more, its states would seldom come up twice."""
_PANEL_MEMORY = 2_000_000
"""What all panels together may remember, in words of about 32 bytes."""
_MONITOR_MEMORY = 100_000
"""Steps that a monitor may remember before new episodes start on a fresh one."""
_ACTION = POSITION.index("action")

Letters: TypeAlias = tuple[int, ...]
"""One for each formula of a panel."""
_Move: TypeAlias = tuple["_State", list[int]]
"""Where it leads, and the formulas that it decides, by their numbers in the plan."""


class _State:
    __slots__ = ("each", "is_open", "moves", "verdicts")

    def __init__(self, each: tuple[int, ...]) -> None:
        self.each = each
        self.is_open = max(each) > HOLDS
        self.verdicts = [None if m > HOLDS else m == HOLDS for m in each]
        self.moves: dict[Letters | tuple[Letters, Letters], _Move] = {}
        """By a position's letters, or for the last position by the two that it has."""


class Panel:
    """The product of some monitors, built as far as episodes go."""

    def __init__(self, formulas: Sequence[Node], first: int, room: int, code: PythonCode) -> None:
        self._formulas, self._first = formulas, first
        self._most_moves = room // (len(formulas) + 8)
        self._begin()
        conditions = [monitor.conditions for monitor in self.monitors]
        self.quickly = code.letters(conditions)
        self._alone = cache(lambda i: Conditions(conditions[i], code))
        self.reads_action = any("action" in formula.reads() for formula in formulas)

    def renewed(self) -> "Panel":
        """With fresh monitors. Episodes that are under way keep this one."""
        panel = copy(self)
        panel._begin()
        return panel

    def carefully(self, state: _State, at: Position) -> Letters:
        """Where a value is missing or faulty, which is no concern of a formula that is decided."""
        return tuple(
            [self._alone(i).letter(at) if m > HOLDS else 0 for i, m in enumerate(state.each)]
        )

    def move(
        self, state: _State, letters: Letters, arriving: Letters | None, at: Position
    ) -> _Move:
        """`arriving` marks the last position, as in `Monitor.finish`."""
        each, decided = list(state.each), []
        try:
            for i, (m, monitor) in enumerate(zip(state.each, self.monitors, strict=True)):
                if m <= HOLDS:
                    continue
                if arriving:
                    after = int(monitor.finish(m, letters[i], arriving[i]))
                elif (after := monitor.steps.get((m, letters[i]), -1)) < 0:
                    after = monitor.step(m, letters[i])
                    self.is_worn |= len(monitor.steps) > _MONITOR_MEMORY
                each[i] = after
                if after <= HOLDS:
                    decided.append(self._first + i)
        except OpenConditionError as error:
            raise explain(error.conditions, at, error) from None
        if self._moves == self._most_moves:
            self._forget()
        self._moves += 1
        move = self._state(tuple(each)), decided
        state.moves[(letters, arriving) if arriving else letters] = move
        return move

    def _begin(self) -> None:
        self.monitors = [Monitor(formula, forgetful=True) for formula in self._formulas]
        self.is_worn = False
        self._states: dict[tuple[int, ...], _State] = {}
        self._forget()

    def _forget(self) -> None:
        for state in self._states.values():
            state.moves.clear()
        self._states, self._moves = {}, 0
        self.start = self._state(tuple(monitor.start for monitor in self.monitors))

    def _state(self, each: tuple[int, ...]) -> _State:
        return self._states.get(each) or self._states.setdefault(each, _State(each))


class Watch:
    """One panel, in one episode. It notes in `decided_at` where each verdict falls."""

    __slots__ = ("_decided_at", "_quickly", "panel", "state")

    def __init__(self, panel: Panel, decided_at: list[int]) -> None:
        self.panel, self.state = panel, panel.start
        self._quickly, self._decided_at = panel.quickly, decided_at

    def advance(self, at: Position, step: int, letters: Letters | None = None) -> bool:
        """Reads a position that is not the last. Returns whether that leaves nothing open."""
        state = self.state
        if letters is None:
            try:
                letters = self._quickly(*at)
            except Exception:
                letters = self.panel.carefully(state, at)
        self.state, decided = state.moves.get(letters) or self.panel.move(state, letters, None, at)
        if not decided:
            return False
        for formula in decided:
            self._decided_at[formula] = step
        return not self.state.is_open

    def finish(self, at: Position, step: int) -> None:
        """Reads the last position, given with the action that led there."""
        state, panel = self.state, self.panel
        letters = arriving = self._letters(at)
        if panel.reads_action:
            letters = self._letters((*at[:_ACTION], ABSENT, *at[_ACTION + 1 :]))
        move = state.moves.get((letters, arriving)) or panel.move(state, letters, arriving, at)
        self.state, decided = move
        for formula in decided:
            self._decided_at[formula] = step

    def _letters(self, at: Position) -> Letters:
        try:
            return self._quickly(*at)
        except Exception:
            return self.panel.carefully(self.state, at)


class Panels:
    """All the formulas of a plan."""

    def __init__(self, formulas: Sequence[Node], code: PythonCode) -> None:
        self._count, firsts = len(formulas), range(0, len(formulas), _PANEL)
        self._panels = [
            Panel(formulas[first : first + _PANEL], first, _PANEL_MEMORY // len(firsts), code)
            for first in firsts
        ]

    def watches(self) -> tuple[list[Watch], list[int]]:
        """For a new episode, with the list in which they note where each verdict falls."""
        watches, decided_at = [], [0] * self._count
        for i, panel in enumerate(self._panels):
            if panel.is_worn:
                self._panels[i] = panel.renewed()
            watches.append(Watch(self._panels[i], decided_at))
        return watches, decided_at


def verdicts_of(watches: list[Watch]) -> list[bool | None]:
    verdicts: list[bool | None] = []
    for watch in watches:
        verdicts += watch.state.verdicts
    return verdicts
