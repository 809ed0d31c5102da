"""Shields at work: following an episode through the arena, and judging each action."""

import math
from bisect import bisect_right
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from surefoot.core.errors import ModelError
from surefoot.core.guard import Arrival, Guard, Memory, Move, Position
from surefoot.guard.shields.budget import TIE, Budget
from surefoot.guard.shields.odds import BROKEN, ENDED
from surefoot.guard.shields.rails import Rails

_OPEN_ROAD, _DEAD_END = {"dead_end": False}, {"dead_end": True}
_MOST_PAIRS = 200_000
_FINISHED = (Arrival(None),)


class _Branch(NamedTuple):
    successor: int
    ends: bool
    breaks: bool
    terminated: bool
    reward: float | None


class _Follower(Guard):
    def __init__(self, rails: Rails, obs_is_state: bool) -> None:
        self._rails, self._obs_is_state = rails, obs_is_state
        self._actions = rails.enabled.shape[1]
        self._width = 0 if rails.values is None else rails.values.shape[1]
        reads = {"obs" if obs_is_state else "state"}
        reads |= set() if rails.reward is None else {"reward"}
        reads |= {"step"} if (rails.ends != rails.terminated).any() else set()
        self.reads = frozenset(reads)
        self._pairs: dict[int, dict[Hashable, list[_Branch]]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_pairs": {}}

    def meaning(self) -> tuple[Any, ...]:
        """What stored runs know it by: the arrays of its file."""
        return "shield", {
            name: each for name, each in vars(self._rails).items() if each is not None
        }

    def _seen(self, position: Position) -> Any:
        if self._obs_is_state:
            return position[0]
        state = position[7]
        return state[0] if self._rails.values is None else tuple(state[: self._width])

    def _shown(self, state: int) -> Any:
        """What `_seen` gives in this state of the arena."""
        place, values = self._rails.place, self._rails.values
        state = state if place is None else int(place[state])
        return state if values is None else tuple(values[state].tolist())

    @cached_property
    def _entries(self) -> dict[Hashable, int]:
        states = self._rails.entries.tolist()
        return dict(zip(map(self._shown, states), range(len(states)), strict=True))

    def _entry(self, position: Position) -> int:
        """An index into `entries`."""
        entry = self._entries.get(seen := self._seen(position))
        if entry is None:
            raise ModelError(
                f"The episode starts in the state {seen}, where this shield cannot start. Make the "
                "shield from an environment that starts there."
            )
        return entry

    def _follow(self, pair: int, position: Position) -> _Branch:
        branches = self._pairs.get(pair) or self._learn(pair)
        for branch in branches.get(self._seen(position), ()):
            _, ends, _, terminated, reward = branch
            if (
                terminated == position[2]
                and (terminated or not ends or position[3])
                and (reward is None or math.isclose(reward, position[1], rel_tol=2e-7))
            ):
                return branch
        state, action = divmod(pair, self._actions)
        earned = f"reward {position[1]} and " if "reward" in self.reads else ""
        raise ModelError(
            f"In the state {self._shown(state)}, action {action} led to the state "
            f"{self._seen(position)} with {earned}terminated={position[2]}. The "
            "shield's model has no such transition, so its guarantee is void. Make the model say "
            "what the environment does, and make the shield again."
        )

    def _learn(self, pair: int) -> dict[Hashable, list[_Branch]]:
        rails = self._rails
        if len(self._pairs) > _MOST_PAIRS:
            self._pairs.clear()
        span = slice(*rails.branch_start[pair : pair + 2].tolist())
        columns = [
            column[span].tolist()
            for column in (rails.successor, rails.ends, rails.breaks, rails.terminated)
        ]
        rewards = [None] * len(columns[0]) if rails.reward is None else rails.reward[span].tolist()
        found = self._pairs[pair] = {}
        # Of two that look alike, trust the one that keeps the rule: after the other, all is lost.
        for branch in sorted(map(_Branch, *columns, rewards), key=lambda branch: branch.breaks):
            found.setdefault(self._shown(branch.successor), []).append(branch)
        return found


class PruningGuard(_Follower):
    """Memory is a state of the arena, and during a move a pair."""

    def key(self, position: Position) -> Hashable:
        seen = position[0] if self._obs_is_state else self._seen(position)
        return seen if self._rails.reward is None else (seen, position[1])

    def start(self, position: Position) -> Memory:
        return int(self._rails.entries[self._entry(position)])

    def allowed(self, memory: Memory, position: Position) -> Sequence[bool]:
        allowed: list[bool] = self._rails.allowed[memory].tolist()
        return allowed if any(allowed) else self._rails.enabled[memory].tolist()

    def correct(
        self, memory: Memory, position: Position, action: Any, may_refuse: bool
    ) -> Sequence[Move]:
        allowed = self.allowed(memory, position)
        info = _OPEN_ROAD if any(self._rails.allowed[memory].tolist()) else _DEAD_END
        taken = [action] if allowed[action] else [i for i, fine in enumerate(allowed) if fine]
        return [Move(i, memory * self._actions + i, 1 / len(taken), 0.0, info) for i in taken]

    def advance(self, memory: Memory, position: Position) -> Sequence[Arrival]:
        return (Arrival(self._follow(memory, position).successor),)


class BudgetGuard(_Follower):
    """Memory is (state, steps left, slack), and during a move (pair, steps left, slack per need).

    Steps left stay at 0 where there is no time limit. A slack of 1 never runs out.
    """

    def __init__(self, rails: Rails, obs_is_state: bool, budget: Budget) -> None:
        super().__init__(rails, obs_is_state)
        self._budget = budget
        self.reads |= {"step"} if len(budget.least) > 1 else set()
        self._levels: list[float] = budget.levels.tolist()
        self._choices: dict[int, list[list[tuple[float, int]]]] = {}
        self._means: dict[tuple[int, int], tuple[float, float]] = {}

    def meaning(self) -> tuple[Any, ...]:
        return *super().meaning(), vars(self._budget)

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__() | {"_choices": {}, "_means": {}}
        state.pop("_tables", None)
        return state

    @cached_property
    def _tables(self) -> tuple[Any, ...]:
        """Memory views give Python's numbers, several times faster than NumPy gives its own."""
        budget = self._budget
        return tuple(
            each.data for each in (budget.row_of, budget.least, budget.need, budget.safest)
        )

    def start(self, position: Position) -> Memory:
        entry, budget = self._entry(position), self._budget
        state = int(self._rails.entries[entry])
        return state, len(budget.least) - 1, float(budget.first_slack[entry])

    def allowed(self, memory: Memory, position: Position) -> Sequence[bool]:
        state, left, slack = memory
        row_of, least, _, safest = self._tables
        row, first = row_of[state], state * self._actions
        most = (least[left, row] + slack) * TIE
        allowed = [
            self._after(first + i, left and left - 1)[0] <= most for i in range(self._actions)
        ]
        allowed[safest[left, row]] = True
        return allowed

    def correct(
        self, memory: Memory, position: Position, action: Any, may_refuse: bool
    ) -> Sequence[Move]:
        state, left, slack = memory
        row_of, least, _, safest = self._tables
        row, pair, later = row_of[state], state * self._actions + action, left and left - 1
        floor = least[left, row]
        risk, need = self._after(pair, later)
        if risk <= (floor + slack) * TIE:
            room = floor + slack - risk
            rate = math.inf if slack == 1 else room / need if need and room > 0 else 0.0
            return (Move(action, (pair, later, rate), 1.0, 0.0, _OPEN_ROAD),)
        other = safest[left, row]
        share = slack / (risk - floor)
        rate = math.inf if slack == 1 else 0.0
        instead = Move(other, (pair - action + other, later, rate), 1 - share, 0.0, _OPEN_ROAD)
        if not share:
            return (instead,)
        return Move(action, (pair, later, 0.0), share, 0.0, _OPEN_ROAD), instead

    def advance(self, memory: Memory, position: Position) -> Sequence[Arrival]:
        pair, left, rate = memory
        state, _, breaks, _, _ = self._follow(pair, position)
        if position[2] or position[3]:
            return _FINISHED
        row_of, least, need, _ = self._tables
        if not left and len(least) > 1:
            raise ModelError(
                f"The episode is past the {len(least) - 1} steps that the risk budget covers. "
                "Make the shield from an environment with this one's time limit."
            )
        if not rate or (breaks and rate != math.inf):
            return (Arrival((state, left, 0.0)),)
        slack, levels = rate * need[left, row_of[state]], self._levels
        if slack >= 1:
            return (Arrival((state, left, 1.0)),)
        above = bisect_right(levels, slack)
        low, high = levels[above - 1], levels[above]
        up = (slack - low) / (high - low)
        # Down is always safe, and spares the explorer a state that hardly ever occurs.
        if up < 1e-9:
            return (Arrival((state, left, low)),)
        return Arrival((state, left, low), 1 - up), Arrival((state, left, high), up)

    def _after(self, pair: int, left: int) -> tuple[float, float]:
        """The mean least risk and need after a pair, each for the open choice that is highest."""
        if (known := self._means.get((pair, left))) is not None:
            return known
        if len(self._means) > _MOST_PAIRS:
            self._means.clear()
        choices = self._choices.get(pair)
        if choices is None:
            choices = self._learn_choices(pair)
        _, least, need, _ = self._tables
        most_risk, most_need = 0.0 if choices else math.inf, 0.0
        for branches in choices:
            risk = needed = 0.0
            for probability, row in branches:
                risk += probability * least[left, row]
                needed += probability * need[left, row]
            if risk > most_risk:
                most_risk = risk
            if needed > most_need:
                most_need = needed
        self._means[pair, left] = most_risk, most_need
        return most_risk, most_need

    def _learn_choices(self, pair: int) -> list[list[tuple[float, int]]]:
        rails, row_of = self._rails, self._tables[0]
        assert rails.probability is not None
        if len(self._choices) > _MOST_PAIRS:
            self._choices.clear()
        choices = self._choices[pair] = []
        first, end = rails.branch_start[pair : pair + 2].tolist()
        for i in range(first, end if rails.enabled.flat[pair] else first):
            if i == first or (rails.opens is not None and rails.opens[i]):
                choices.append([])
            row = ENDED if rails.ends[i] else row_of[int(rails.successor[i])]
            choices[-1].append((float(rails.probability[i]), BROKEN if rails.breaks[i] else row))
        return choices
