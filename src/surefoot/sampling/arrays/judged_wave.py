"""Episodes that are judged as they go, and dropped as soon as the plain loop would leave them."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from surefoot.core.errors import AgentError
from surefoot.core.policy import Batch, Masks
from surefoot.logic.automaton import HOLDS
from surefoot.sampling.arrays.expressions import At, Expressions
from surefoot.sampling.arrays.formulas import Formulas
from surefoot.sampling.arrays.running_facts import Endings, RunningFacts
from surefoot.sampling.arrays.world import Rows, World
from surefoot.sampling.job import Job

Follower: TypeAlias = Callable[[Rows, NDArray[np.int64]], int | None]
"""Is shown the running episodes and their actions. It returns a row that must not be left yet."""


class Judge:
    """A plan's expressions and automata, set up once for all the waves of a process."""

    def __init__(self, job: Job, world: World, action_space: Any) -> None:
        self.world, plan = world, job.plan
        self.formulas, self.facts = Formulas(plan.formulas, world), RunningFacts(plan.facts)
        self.series, self.starts, self.ends = (
            Expressions(nodes, world) for nodes in (plan.series, plan.starts, plan.ends)
        )
        self.counts = len(plan.series), len(plan.ends)
        self.max_steps, self.last_step = job.max_steps, min(plan.steps_needed, job.max_steps)
        self.takes_masks = job.policy.takes_masks
        self._shape = action_space.shape
        self._sizes = np.array(action_space.nvec if self._shape else action_space.n, np.uint64)

    def checked(self, actions: Batch, count: int) -> NDArray[np.int64]:
        array = np.asarray(actions).astype(np.int64, casting="same_kind", copy=False)
        # As unsigned, a negative number is too large as well.
        if array.shape != (count, *self._shape) or (array.view(np.uint64) >= self._sizes).any():
            raise AgentError("That is not an action.")
        return array


class JudgedWave:
    def __init__(self, judge: Judge, seeds: Sequence[int], follower: Follower | None) -> None:
        self._judge, self._world, self._follower = judge, judge.world, follower
        count = len(seeds)
        self.rows = np.arange(count)
        self._states, self._chance = self._world.start(seeds)
        self._reward, self._step = np.zeros(count), 0
        self._marks = judge.formulas.start(count)
        self._kept = judge.facts.start(judge.starts(At(self._states, None, False, False, None, 0)))
        self.last_states = self._states.copy()
        self.endings = Endings(
            np.zeros(count, np.int64),
            np.zeros(count, np.bool_),
            np.zeros(count, np.bool_),
            self._marks.copy(),
            self._kept.copy(),
            *[np.zeros((each, count)) for each in judge.counts],
        )

    def shown(self) -> tuple[Batch, Masks]:
        world, states = self._world, self._states
        return world.observe(states), world.masks(states) if self._judge.takes_masks else None

    def step(self, given: Batch) -> None:
        judge, step = self._judge, self._step
        actions = judge.checked(given, len(self.rows))
        followed = self._follower(self.rows, actions) if self._follower else None
        if len(self._marks):
            at = At(self._states, self._reward, False, False, actions, step)
            judge.formulas.advance(self._marks, at)
        if step >= judge.last_step:
            leaving = self._marks.max(axis=0, initial=HOLDS) <= HOLDS
            if step >= judge.max_steps:
                leaving[:] = True
            if followed is not None:
                leaving[followed] = False
            if len(gone := leaving.nonzero()[0]):
                actions = actions.take(self._drop(gone, leaving), 0)
                if not len(actions):
                    return
        self._move(actions)

    def _move(self, actions: NDArray[np.int64]) -> None:
        judge, endings = self._judge, self.endings
        step = self._step = self._step + 1
        states, reward, terminated, *rest = self._world.step(
            self._states, actions, self._chance(self.rows, step)
        )
        self._states, self._reward = states, reward
        truncated = step == self._world.limit
        at = At(states, reward, terminated, truncated, actions, step, *rest)
        series = judge.series(at)
        judge.facts.add(self._kept, step, reward, series, self._marks)
        over = np.ones(len(states), np.bool_) if truncated else terminated
        if len(gone := over.nonzero()[0]):
            last, episodes = at.of(gone), self.rows.take(gone)
            if len(self._marks):
                marks = self._marks.take(gone, 1)
                judge.formulas.finish(marks, last)
                self._marks[:, gone] = marks
            endings.ended[episodes], endings.terminated[episodes] = True, last.terminated
            endings.series[:, episodes] = series.take(gone, 1)
            endings.ends[:, episodes] = judge.ends(last)
            self.last_states[episodes] = last.states
            self._drop(gone, over)

    def _drop(self, gone: Rows, is_gone: NDArray[np.bool_]) -> Rows:
        """Returns the rows that stay."""
        endings, episodes, stay = self.endings, self.rows.take(gone), (~is_gone).nonzero()[0]
        endings.lengths[episodes] = self._step
        endings.marks[:, episodes] = self._marks.take(gone, 1)
        endings.kept[:, episodes] = self._kept.take(gone, 1)
        self.rows, self._reward = self.rows.take(stay), self._reward.take(stay)
        self._marks, self._kept = self._marks.take(stay, 1), self._kept.take(stay, 1)
        self._states = self._states.take(stay, 0)
        return stay
