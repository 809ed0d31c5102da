"""From the record of an episode to one checked sample for each property."""

import math
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from operator import le
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.errors import PropertyError, SampleError, describe
from surefoot.logic.conditions import FAILURES, Conditions
from surefoot.logic.python_code import PythonCode
from surefoot.logic.tree import Node, constant
from surefoot.sampling.facts import Record
from surefoot.sampling.plan import Measure, Plan

_ROUNDING = 1e-9
"""How far past its range, relative to the range's ends, a sum of floats may land."""

_UNRECORDED = Record([], [], [], [], (), (), False, False, [])
_Score = Callable[[Record, dict[int, float]], float | None]


class Scorer:
    """One compiled function scores an episode, unless a value is missing or out of range."""

    def __init__(self, plan: Plan) -> None:
        self._measures = measures = plan.measures
        # Calling a bound method is twice as quick as calling its object.
        self._facts = [fact.__call__ for fact in plan.facts]  # type: ignore[operator]
        self._together = PythonCode(("state",)).values([*map(_expression, measures)])
        self._lows, self._highs = (
            [_limits(measure)[end] for measure in measures] for end in (0, 1)
        )
        self._checks = [(i, m, _score(m)) for i, m in enumerate(measures) if m.tree is None]

    def __call__(self, record: Record) -> Sequence[float]:
        """NaN stands for a probability's unknown outcome, and for nothing else."""
        return self._of_facts([fact(record) for fact in self._facts], record)

    def of_arrays(self, facts: NDArray[np.float64], known: NDArray[np.bool_]) -> NDArray[Any]:
        """From [fact, episode] to [episode, measure]. Its errors do not describe the episode."""
        values = np.full((facts.shape[1], len(self._measures)), math.nan)
        trees = [_expression(measure) for measure in self._measures]
        if all(tree.op == "var" for tree in trees):
            values[:] = np.where(known, facts, math.nan)[[tree.value for tree in trees]].T
        odd = np.flatnonzero(~((self._lows <= values) & (values <= self._highs)).all(axis=1))
        if len(odd):
            rows = list(map(tuple, np.where(known, facts, None).T[odd].tolist()))  # type: ignore[call-overload]
            scores = {row: self._of_facts(row, _UNRECORDED) for row in set(rows)}
            values[odd] = list(map(scores.__getitem__, rows))
        return values

    def _of_facts(self, facts: Sequence[Any], record: Record) -> Sequence[float]:
        try:
            values = self._together(facts)
            # A comparison would hide a NaN, and the sum refuses None.
            plain = (
                not math.isnan(sum(facts))
                and all(map(le, self._lows, values))
                and all(map(le, values, self._highs))
            )
        except FAILURES:
            plain = False
        if not plain:
            known = {i: value for i, value in enumerate(facts) if value is not None}
            return [_checked(each, score(record, known), record) for each, score in self._apart]
        if not self._checks:
            return values
        scores = list(values)
        for i, measure, score in self._checks:
            scores[i] = _checked(measure, score(record, {}), record)
        return scores

    @cached_property
    def _apart(self) -> list[tuple[Measure, _Score]]:
        return [(measure, _score(measure)) for measure in self._measures]


def _expression(measure: Measure) -> Node:
    tree = measure.tree or constant(0)
    if measure.binomial and tree.type != "bool":
        return tree.derive("!=", (tree, constant(0)), "bool")
    return tree


def _limits(measure: Measure) -> tuple[float, float]:
    """Between these, `_checked` has nothing to say."""
    if measure.tree is None:
        return 0, 0
    largest = sys.float_info.max
    return measure.bounds or (-largest, math.inf if measure.may_be_infinite else largest)


def _score(measure: Measure) -> _Score:
    check, tree, code = measure.check, measure.tree, PythonCode(("state",))

    def by_function(record: Record, facts: dict[int, float]) -> float | None:
        assert check is not None
        try:
            return float(check(record.trajectory)) if record.ended else None
        except (Exception, SystemExit) as error:
            raise PropertyError(
                f"The check_fn of {measure.text} failed, or did not return one number: "
                f"{describe(error)}"
            ) from error

    if tree is None:
        return by_function
    function, condition = code.function(tree), Conditions([tree], code)
    used = [node.value for node in tree.walk() if node.op == "var"]

    def by_expression(record: Record, facts: dict[int, float]) -> float | None:
        # A comparison would hide a NaN.
        if any(math.isnan(facts.get(i, 0)) for i in used):
            return math.nan
        try:
            value = function(facts)
        except KeyError:
            truth = condition.letter((facts,)) if measure.binomial else None
            return truth if truth in (0, 1) else None
        except FAILURES as error:
            raise SampleError(f"{measure.text} has no value: {error}.") from error
        return float(bool(value) if measure.binomial else value)

    return by_expression


def _checked(measure: Measure, value: float | None, record: Record) -> float:
    if value is None:
        if measure.binomial:
            return math.nan
        raise SampleError(
            f"{measure.text} needs the whole episode, but one had not ended after "
            f"{len(record.rewards):,} steps. Give the environment a time limit (--env-arg "
            "max_episode_steps=1000), or raise --max-steps if episodes really are that long."
        )
    if not math.isfinite(value) and not (value > 0 and measure.may_be_infinite):
        raise SampleError(
            f"{measure.text} came out as {'NaN' if math.isnan(value) else value}. Look for a NaN "
            "or infinite reward or value in this episode, a division by zero or a missed target."
        )
    if measure.binomial and value not in (0, 1):
        raise SampleError(
            f"{measure.text} is declared binomial, but came out as {value:.12g}. "
            "Return 0 or 1, or leave binomial out."
        )
    if measure.bounds is None:
        return value
    low, high = measure.bounds
    if low <= value <= high:
        return value
    slack = _ROUNDING * max(abs(low), abs(high))
    if not low - slack <= value <= high + slack:
        raise SampleError(
            f"{measure.text} came out as {value:.12g}, outside its range "
            f"[{low:.12g}, {high:.12g}]. The guarantee rests on the range, so declare one that "
            "holds for every episode."
        )
    return min(max(value, low), high)
