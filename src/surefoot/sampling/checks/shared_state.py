"""State that episodes would have in common if they ran side by side."""

import random
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import numpy as np

from surefoot.core.errors import UsageError
from surefoot.core.policy import Policy
from surefoot.logic.perception import Perceive, perceive_at
from surefoot.logic.python_code import ABSENT
from surefoot.models.wrappers import wrappers_of
from surefoot.sampling.checks.references import is_users, parts, reachable
from surefoot.sampling.checks.repeatability import same, trace
from surefoot.sampling.lanes import Lanes
from surefoot.sampling.masks import mask_reader
from surefoot.sampling.randomness import find_generators, reseed

_STEPS = 60
_LARGE_ARRAY = 100_000
_Ask = Callable[[Any, dict[str, Any], int], Any]
"""Is given an observation, its info and its step number."""


class Fingerprint:
    """Tells whether any of some objects was changed in place, or had an attribute or global set."""

    def __init__(self, items: list[Any]) -> None:
        self._items = items
        self._first = self._take()

    def __bool__(self) -> bool:
        return bool(self._items)

    def changed(self) -> bool:
        return self._take() != self._first

    def _take(self) -> list[Any]:
        return [[_value(part) for part in (item, *parts(item))] for item in self._items]


def _value(item: Any) -> Any:
    if isinstance(item, np.ndarray):
        return item.tobytes() if item.size < _LARGE_ARRAY else id(item)
    if isinstance(item, str | int | float | np.generic):
        return repr(item)
    return (id(item), len(item)) if isinstance(item, dict | list | set) else id(item)


def users_state(*roots: Any) -> Fingerprint:
    """Of what the user's own functions and objects among or under `roots` can reach."""
    own = [item for item in reachable(roots) if is_users(item)]
    return Fingerprint(list(reachable(own))[1:])


def has_users_code(env: Any) -> bool:
    return any(map(is_users, reachable([*wrappers_of(env), env.unwrapped])))


def must_run_alone(lanes: Lanes, policy: Policy, perceive: Perceive | None) -> bool:
    """Whether episodes side by side would disturb each other."""
    return _copies_interfere(lanes) or _remembers(lanes, policy, perceive)


def _copies_interfere(lanes: Lanes) -> bool:
    """By writing to a class attribute or a global, or by drawing from a global generator."""
    (one, other), _ = lanes.open(2)
    if not has_users_code(one):
        return False
    others = {id(item) for item in reachable(other)}
    common = Fingerprint([item for item in reachable(one) if id(item) in others])
    draws = set()

    def note_draws(*_: object) -> None:
        state = np.random.get_state(legacy=False)["state"]
        draws.add((state["key"].tobytes(), state["pos"], random.getstate()))

    def reset_the_other(obs: Any, info: Any, step: int) -> None:
        if step == 1:
            other.reset(seed=2)

    alone = trace(lanes, 0, seed=1, look=note_draws, steps=_STEPS)
    if len(draws) > 1 or common.changed():
        return True
    return not same(alone, trace(lanes, 0, seed=1, look=reset_the_other, steps=_STEPS))


def _remembers(lanes: Lanes, policy: Policy, perceive: Perceive | None) -> bool:
    """Whether the agent or `perceive` keeps something from one step to the next, in itself."""
    state = users_state(policy, perceive)
    if state and perceive:
        try_out(lanes, "perceive", perceive, partial(perceive_at, perceive))
    if state and policy.batched:
        try_out(lanes, "The agent", *_questioner(lanes, policy))
    return hasattr(perceive, "reset") or state.changed()


def _questioner(lanes: Lanes, policy: Policy) -> tuple[Any, _Ask]:
    """What holds the agent's generators, and a way to ask for its action."""
    rngs = [np.random.default_rng(0)]
    envs, _ = lanes.open(1)

    def ask(obs: Any, info: dict[str, Any], step: int) -> Any:
        read_masks = mask_reader(envs, [info]) if policy.takes_masks else None
        masks = read_masks([0]) if read_masks else None
        return policy.act([obs], masks, [None], [step], rngs)[0][0]

    return (policy, rngs), ask


def glimpse(lanes: Lanes, policy: Policy) -> Any:
    """A few random steps, and what an agent of the user's would have done at each."""
    if not users_state(policy):
        return trace(lanes, 0, seed=1)
    owner, ask = _questioner(lanes, policy)
    return _answers(lanes, find_generators(owner), ask, seed=1)


def _answers(
    lanes: Lanes, generators: list[Any], ask: _Ask, seed: int
) -> tuple[list[Any] | None, list[Any]]:
    answers = []

    def look(obs: Any, info: dict[str, Any], step: int) -> None:
        if step == 0:
            reseed(generators, seed)
        answer = ask(obs, info, step)
        answers.append(None if answer is ABSENT else copy(answer))

    return trace(lanes, 0, seed, look), answers


def try_out(lanes: Lanes, name: str, owner: Any, ask: _Ask) -> list[Any]:
    """Its answers in the first steps of an episode. They must not change after another episode."""
    state, play = users_state(owner), partial(_answers, lanes, find_generators(owner), ask)
    (episode, answers), _, (again, later) = map(play, (1, 2, 1))
    if state.changed() and same(episode, again) and not same(answers, later):
        raise UsageError(
            f"{name} keeps state from one episode to the next: it answered differently when one "
            "was played again. Give it a reset() that clears the state. That is called as each "
            "episode starts."
        )
    return answers
