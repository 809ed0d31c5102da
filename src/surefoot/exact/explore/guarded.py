"""A shield or rules as a part of the product: they correct the agent, and remember."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.errors import AgentError
from surefoot.core.guard import MOST_REFUSALS, Guard, Move, narrowed, step_info, with_mask
from surefoot.core.no_collection import no_collection
from surefoot.exact.explore.memory import Numbering, Positions
from surefoot.exact.explore.picks import Integers, Picks, one_of, picks_of
from surefoot.exact.explore.reading import Reader
from surefoot.exact.explore.table import Tabulated
from surefoot.exact.solve.mdp import Values
from surefoot.models.packing import States
from surefoot.models.spans import owners
from surefoot.models.table_info import TableInfo, table_info

if TYPE_CHECKING:
    from surefoot.exact.explore.world import World

Infos = Sequence[Mapping[str, Any]] | None


class GuardMemory:
    """Its word stands for the guard's memory and what the guard reads of the position."""

    def __init__(self, guard: Guard, world: "World") -> None:
        self._guard, self._world = guard, world
        self.reads = guard.reads
        self._reader = Reader(world, guard.reads)
        self._words = Numbering[tuple[Any, int]]()
        self._held = Numbering[tuple[Any, tuple[tuple[str, Any], ...]]]()
        self._arrivals: dict[tuple[int, int], tuple[Any, ...]] = {}
        """Each arrival's word, weight and info in turn. Flat, since there can be millions."""
        self._steps = steps = world.setting.guard_steps
        if steps is not None:
            words = self._words
            self._word_of = Tabulated(lambda code, at: words((steps.memory(code), at)), 2, np.int64)

    def start(self, positions: Positions) -> Integers:
        at = self._reader.positions
        numbers = self._reader(positions).tolist()
        return np.array([self._words((self._guard.start(at[n]), n)) for n in numbers], np.int64)

    def first_infos(self, words: Integers, infos: Infos) -> Infos:
        """A table's info refuses unknown keys, but a guard's are known to be missing at first."""
        if not infos or not isinstance(infos[0], TableInfo):
            return infos
        memory, position = self._place(int(words[0]))
        action = list(self._guard.allowed(memory, position)).index(True)
        action += self._world.setting.first_action
        told = step_info(action, self._guard.correct(memory, position, action, False)[0])
        return [_with(info, {}, (*told, "unshaped_reward", "refusals")) for info in infos]

    @no_collection()
    def correct(
        self, words: Integers, states: States, informed: bool
    ) -> tuple[Picks, NDArray[Any]]:
        """The actions that are executed, and for each what the guard holds during the step."""
        world, policy = self._world, self._world.setting.policy
        places = [self._place(word) for word in words.tolist()]
        if self._guard.heeds_masks:
            own = zip(places, world.model.masks(states), strict=True)
            places = [(memory, with_mask(position, mask)) for (memory, position), mask in own]
        if policy is None:
            # Not the masks: those of a table only advise an agent.
            enabled = (
                world.model.enabled(states)
                if world.model.actions
                else np.ones((len(states), 1), np.bool_)
            )
            proposed = one_of(enabled | ~enabled.any(axis=1, keepdims=True))
        else:
            masks = None
            if policy.takes_masks:
                allowed = np.array([self._guard.allowed(*place) for place in places], np.bool_)
                masks = narrowed(allowed, world.model.masks(states))
            proposed = picks_of(world.ask(states, masks), len(states))
        if self._steps is not None and not informed:
            first, memories = world.setting.first_action, [memory for memory, _ in places]
            asked = proposed.row[proposed.option], proposed.action + first
            (pick, share, holds), executed = self._steps.correct(memories, *asked)
            weight = proposed.weight[pick] * share
            return Picks(proposed.row, proposed.option[pick], executed - first, weight), holds
        return self._one_by_one(places, proposed, informed)

    def _one_by_one(
        self, places: list[tuple[Any, Any]], proposed: Picks, informed: bool
    ) -> tuple[Picks, Integers]:
        world = self._world
        lotteries: dict[int, list[tuple[int, float]]] = defaultdict(list)
        for option, action, weight in zip(*(each.tolist() for each in proposed[1:]), strict=True):
            lotteries[option].append((action + world.setting.first_action, weight))
        rows = proposed.row.tolist()
        done = [
            (
                option,
                move.action,
                weight,
                self._held(
                    (
                        move.memory,
                        (*step_info(asked, move).items(), ("refusals", n)) if informed else (),
                    )
                ),
            )
            for option, lottery in lotteries.items()
            for asked, move, weight, n in self._executed(
                places[rows[option]], lottery, len(rows) > len(places), informed
            )
        ]
        options, actions, weights, held = map(np.array, zip(*done, strict=True))
        actions = actions.astype(np.int64) - world.setting.first_action
        return Picks(proposed.row, options, actions, weights), held

    @no_collection()
    def arrive(self, held: NDArray[Any], at: Positions) -> tuple[Integers, Values, Positions]:
        """A guard may draw lots, so a branch becomes several: each one's origin, and weight."""
        if self._steps is not None and held.ndim > 1:
            numbers = self._reader(at).astype(np.int64)
            branch, weights, codes = self._steps.advance(held, self._reader.positions, numbers)
            return branch, weights, _arrived(at, branch, self._word_of(codes, numbers[branch]))
        holds = held.tolist()
        pairs, known = zip(holds, self._reader(at).tolist(), strict=True), self._arrivals.get
        drawn = [known(pair) or self._advance(pair) for pair in pairs]
        flat = list(chain.from_iterable(drawn))
        branch, weights = owners(np.array(list(map(len, drawn))) // 3), np.array(flat[1::3])
        info = None
        if self._held.items[holds[0]][1]:
            assert at.reward is not None
            info = []
            for i, arrived in zip(branch.tolist(), flat[2::3], strict=True):
                told = dict(self._held.items[holds[i]][1], **(arrived or {}))
                told["unshaped_reward"] = float(at.reward[i])
                info.append(_with(at.info[i] if at.info else {}, told, tuple(told)))
        return branch, weights, _arrived(at, branch, flat[::3], info)

    def _place(self, word: int) -> tuple[Any, Any]:
        memory, number = self._words.items[word]
        return memory, self._reader.positions[number]

    def _executed(
        self, place: tuple[Any, Any], lottery: list[tuple[int, float]], is_open: bool, counts: bool
    ) -> list[tuple[int, Move, float, int]]:
        """A refused agent draws again, until the guard takes an action for it.

        With `counts`, moves are kept apart by the number of refusals before them.
        """
        if len(lottery) == 1:
            [(action, weight)] = lottery
            moves = self._guard.correct(*place, action, True)
            if moves[0].action is not None:
                return [(action, move, weight * move.weight, 0) for move in moves]
        passed, refused = [], []
        for action, weight in lottery:
            moves = self._guard.correct(*place, action, True)
            if moves[0].action is None:
                refused.append((action, weight))
            else:
                passed += [(action, move, weight * move.weight) for move in moves]
        if refused and passed and is_open:
            raise AgentError(
                "verify cannot follow a team that both draws and is left open while rules refuse "
                "its actions. Give the rules a safe action, or leave out --stochastic."
            )
        again = sum(weight for _, weight in refused)
        tries = [again**n for n in range(MOST_REFUSALS + 1 if refused else 1)]
        tries = tries if counts else [sum(tries)]
        return [
            (action, move, weight * share, n)
            for action, move, weight in passed
            for n, share in enumerate(tries)
        ] + [
            (action, move, again**MOST_REFUSALS * weight * move.weight, MOST_REFUSALS)
            for action, weight in refused
            for move in self._guard.correct(*place, action, False)
        ]

    def _advance(self, pair: tuple[int, int]) -> tuple[Any, ...]:
        held, number = pair
        flat: tuple[Any, ...] = ()
        for each in self._guard.advance(self._held.items[held][0], self._reader.positions[number]):
            flat += self._words((each.memory, number)), each.weight, each.info or None
        self._arrivals[pair] = flat
        return flat


def _arrived(at: Positions, branch: Integers, words: Any, info: Infos = None) -> Positions:
    arrays: dict[str, Any] = {
        name: part[branch] for name, part in vars(at).items() if isinstance(part, np.ndarray)
    }
    arrays["keys"][:, -1] = words
    return replace(at, info=info, **arrays)


def _with(
    info: Mapping[str, Any], told: dict[str, Any], keys: tuple[str, ...]
) -> Mapping[str, Any]:
    joined = {**info, **told}
    return table_info((*info.known, *keys), joined) if isinstance(info, TableInfo) else joined
