"""An optimum as a table that acts on observations, if one can attain it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.errors import UsageError
from surefoot.core.policy import Batch, Choices, Masks, Policy
from surefoot.exact.check.measure import Measured
from surefoot.exact.check.problems import Chance
from surefoot.exact.engine import PRECISION, Answer, Engine
from surefoot.exact.explore.limits import Limits
from surefoot.exact.explore.world import Setting
from surefoot.exact.solve.graph import choices_of, reachable
from surefoot.exact.solve.mdp import Indices, Mdp, Values
from surefoot.exact.solve.queries import reward_until
from surefoot.exact.witness import MOST_TIMED_CHOICES
from surefoot.logic.question import Question
from surefoot.models.spans import offsets
from surefoot.policies.table import TablePolicy

Actions = dict[tuple[int, ...], int]
_TIE = 1e-10
"""The share of its value that a step may lose. Whether the sum of them counts is verified."""


def optimal_table(
    question: Question, answer: Answer, setting: Setting, limits: Limits
) -> TablePolicy:
    """Each candidate is verified as an agent, so what is saved is known to attain the optimum."""
    measured, model = answer.measured, setting.model
    assert measured is not None
    if not answer.result.converged or measured.problem.unknown.any():
        raise UsageError("The search was not finished, so no optimum was saved. Raise the limit.")
    operator, maximize = question.subject, measured.aim.maximize
    worst = replace(operator.value, extreme="min" if maximize else "max")
    opposed = Question(question.text, operator.derive(operator.op, operator.args, "double", worst))
    for choice in _candidates(measured):
        recorder = _Recorder(_by_observation(measured, choice))
        engine = Engine(replace(setting, policy=recorder), limits)
        attained = next(engine.answers([opposed], witness=False)).result.value
        if np.isclose(attained, answer.result.value, rtol=2 * PRECISION, atol=0):
            # An episode goes on after the property is decided, so the table has to as well.
            if engine.whole().limit:
                raise UsageError("The agent reaches too many states to list. Raise the limit.")
            seen = recorder.seen or {_rows(model.observe(model.initial()[0]))[0]: 0}
            states = np.array(list(seen))
            return TablePolicy(
                np.array(list(seen.values())) + setting.first_action,
                states[:, 0] if model.observation_space().shape == () else states,
                observes=model.observed(),
                action_names=model.actions if setting.is_model_env else None,
            )
    if getattr(measured.problem, "steps", None) is not None:
        cause = "depends on the step. Remove the step bound or the time limit (--env-arg "
        cause += "max_episode_steps=-1)"
    elif measured.task.request.memories or measured.task.request.world.clock:
        cause = "has to remember the path so far. Use a formula with one temporal operator"
    else:
        cause = "picks between commands that share a name or have none, or between states that "
        cause += "look alike. Give each command a name of its own, and show the whole state"
    raise UsageError(
        f"No policy was saved: a table sees only the observation, but the optimum of "
        f"{answer.result.value:.7g} {cause}."
    )


def _candidates(measured: Measured) -> Iterator[Indices]:
    problem = measured.problem
    if (problem.steps or 0) * len(problem.graph) > MOST_TIMED_CHOICES:
        return
    found = problem.solve(measured.aim._replace(policy=True))
    choice = found.choice
    if isinstance(problem, Chance) and measured.aim.maximize and choice is not None:
        yield from _briskest(problem, found.lower, choice)
    if choice is not None and len(choice):
        yield choice if choice.ndim == 1 else choice[0]
    # With steps to spare, backward induction may dawdle. The unbounded optimum never does.
    if problem.steps is not None and getattr(problem, "final", None) is None:
        unbounded = replace(problem, steps=None).solve(measured.aim._replace(policy=True)).choice
        yield from () if unbounded is None else (unbounded,)


def _briskest(problem: Chance, values: Values, choice: Indices) -> Iterator[Indices]:
    """Of the choices that keep the value, those that settle the matter soonest.

    The solver's own pick among them can take millions of steps where hundreds would do.
    """
    mdp, over = problem.graph.mdp, problem.yes | problem.no | (values == 0)
    if problem.steps is not None or problem.alive is not None or (problem.limit & ~over).any():
        return
    kept = np.add.reduceat(mdp.probability * values[mdp.successor], mdp.branch_start[:-1])
    good = (kept >= kept[choice][mdp.owner] * (1 - _TIE)) & choices_of(mdp, ~over)
    good[choice] = True
    origin, lengths = np.flatnonzero(good).astype(np.int32), np.diff(mdp.branch_start)
    branches = good.repeat(lengths)
    ties = Mdp(
        offsets(np.bincount(mdp.owner[origin])).astype(np.int32),
        offsets(lengths[origin]).astype(np.int32),
        mdp.successor[branches],
        mdp.probability[branches],
    )
    steps = np.ones(len(origin))
    soonest = reward_until(ties, steps, over, maximize=False, precision=1e-3, policy=True).choice
    assert soonest is not None
    yield origin[soonest]


def _by_observation(measured: Measured, choice: Indices) -> Actions:
    graph = measured.problem.graph
    mdp, world = graph.mdp, graph.world
    taken = np.zeros(mdp.choices, np.bool_)
    taken[choice] = True
    met = reachable(mdp, measured.aim.wanted, taken & choices_of(mdp, graph.expanded))
    rows = np.flatnonzero(met & graph.expanded)
    if not len(rows):
        return {}
    states = world.states(graph.keys[rows])
    moves = world.model.expand(states)
    actions = moves.action[moves.choice_start[:-1] + choice[rows] - mdp.choice_start[rows]]
    pairs = zip(_rows(world.model.observe(states)), actions.tolist(), strict=True)
    return {obs: action for obs, action in reversed(list(pairs)) if action >= 0}


def _rows(obs: Batch) -> list[tuple[int, ...]]:
    rows: NDArray[Any] = np.asarray(obs)
    if rows.dtype.kind not in "iubf" or (rows != rows.astype(np.int64)).any():
        raise UsageError(
            "No policy was saved: a table needs observations that are whole numbers. "
            "Leave out the observation wrapper."
        )
    return list(map(tuple, rows.astype(np.int64).reshape(len(rows), -1).tolist()))


class _Recorder(Policy):
    """Takes the given action, or where any will do the first that is enabled."""

    takes_masks = True

    def __init__(self, actions: Actions) -> None:
        self._actions = actions
        self.seen: Actions = {}

    def act(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError("It is only ever verified.")

    def choices(self, obs: Batch, masks: Masks) -> Sequence[Choices]:
        assert masks is not None
        picked = [
            self.seen.setdefault(row, self._actions.get(row, first))
            for row, first in zip(_rows(obs), masks.argmax(axis=1).tolist(), strict=True)
        ]
        return [Choices(picked=np.array(picked, np.int64))]
