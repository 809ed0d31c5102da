"""`surefoot.shield`: which actions keep a rule, worked out on a model."""

import math
import numbers
import warnings
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Unpack

from surefoot.api.loading.subject import Subject, SubjectOptions, load_subject
from surefoot.core.errors import UsageError, suggest
from surefoot.core.new_file import require_new
from surefoot.guard.shields.build import Order, build_shield
from surefoot.guard.shields.costs import Kind, cut_off_note
from surefoot.guard.shields.explicit import list_model, require_model
from surefoot.guard.shields.files import read_shield
from surefoot.guard.shields.formulas import Formula, read_formula
from surefoot.guard.shields.lake_map import check_map, is_lake
from surefoot.guard.shields.shield import Shield
from surefoot.logic.scope import Scope
from surefoot.models.find import model_of
from surefoot.models.wrappers import is_guard, wrappers_of

_ENGINES = ("builtin", "spin")


def shield(
    env: Any,
    formula: str,
    *,
    goal: str | None = None,
    risk: float = 0.0,
    one_step: bool = False,
    engine: Literal["builtin", "spin"] = "builtin",
    promela: str | PathLike[str] | None = None,
    out: str | PathLike[str] | None = None,
    **options: Unpack[SubjectOptions],
) -> Shield:
    """A shield under which no agent breaks the safety `formula`, such as `G !"hole"`.

    Args:
        goal: What the agent is there to reach. By default `F "goal"`, if there is such a label.
            If one is given and the shield cuts it off, there is a warning.
        risk: The share of episodes in which the rule may be broken.
        one_step: Only drop the actions that can break the rule at once. This guarantees nothing.
        engine: "spin" has the SPIN model checker find the same answer.
        promela: A folder in which SPIN's input is kept.
        out: A file to save the shield in.
    """
    if out is not None:
        require_new(out)
    subject = load_shield_subject(env, **options)
    made = shield_of(
        subject, formula, goal=goal, risk=risk, one_step=one_step, engine=engine, promela=promela
    )
    if out is not None:
        made.save(out)
    if goal is not None and made.costs.cuts_off_goal:
        warnings.warn(" ".join([cut_off_note(made.kind), *made.terms.notes]), stacklevel=2)
    return made


def load_shield(path: str | PathLike[str]) -> Shield:
    """A shield that was saved. Opening the file runs none of it."""
    if not isinstance(path, str | PathLike):
        raise UsageError(
            f"A shield is a Shield object or the path of a saved one, not a {type(path).__name__}."
        )
    return read_shield(path)


def load_shield_subject(env: Any, **options: Unpack[SubjectOptions]) -> Subject:
    if any(options.get(name) is not None for name in ("shield", "rules")):
        raise UsageError("A shield is made for the bare environment. Leave out shield and rules.")
    subject = load_subject(env, None, (), True, **options)
    if subject.guard is not None or any(map(is_guard, wrappers_of(subject.env))):
        raise UsageError("A shield is made for the bare environment. Leave out its present guard.")
    require_model(subject.env)
    if is_lake(subject.env):
        check_map(subject.env.unwrapped.desc, math.inf)  # type: ignore[attr-defined]
    return subject


def shield_of(
    subject: Subject,
    formula: str,
    *,
    goal: str | None,
    risk: float | str,
    one_step: bool,
    engine: str,
    promela: str | PathLike[str] | None,
) -> Shield:
    kind = _kind(risk, one_step, engine, promela)
    if goal is None and "goal" in subject.scope.labels:
        goal = 'F "goal"'

    def read(scope: Scope) -> tuple[Formula, Formula | None]:
        rule = read_formula(formula, scope, "rule")
        return rule, None if goal is None else read_formula(goal, scope, "goal")

    # First, so that a typo does not wait for a large model.
    asked = read(subject.scope)
    info = any(each.needs_info for each in asked if each)
    model = model_of(subject.env)
    # A running copy may take its state from the observation, and its map's size from itself.
    if any(e.reads_past(len(model.variables)) or "obs" in e.tree.reads() for e in asked if e):
        scope, own = subject.scope, model.scope
        names, labels = {**scope.names, **own.names}, {**scope.labels, **own.labels}
        asked = read(replace(scope, names=names, labels=labels))
    order = Order(
        *asked,
        kind,
        float(risk),
        engine,
        None if promela is None else Path(promela),
        subject.perceive,
    )
    return build_shield(list_model(subject.env, model, info=info), order)


def _kind(risk: float | str, one_step: bool, engine: str, promela: object) -> Kind:
    if isinstance(risk, bool) or not isinstance(risk, numbers.Real) or risk < 0 or not risk <= 1:
        raise UsageError(
            f"The risk is a probability from 0 to 1, not {risk!r}. For 5% of episodes, give 0.05."
        )
    if engine not in _ENGINES:
        hint = suggest(str(engine), _ENGINES, noun="engines")
        raise UsageError(f"There is no engine {engine!r}. {hint}")
    if risk and one_step:
        raise UsageError("--risk and --one-step are two kinds of shield. Give one of the two.")
    if risk and engine == "spin":
        raise UsageError("SPIN knows no probabilities, as --risk needs. Leave out --engine spin.")
    if promela is not None and engine != "spin":
        raise UsageError("Only SPIN's engine writes Promela. Add --engine spin.")
    return "risk" if risk else "one-step" if one_step else "sure"
