"""Setting a stored run's job up again, and refusing if it is no longer the same."""

import os
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from surefoot.api.choosing.compare_roles import Roles
from surefoot.api.loading.subject import Subject, SubjectOptions, load_subject
from surefoot.api.property_object import Property
from surefoot.api.replaying.command import (
    anchored,
    as_options,
    code_in,
    objects_in,
    stored_settings,
    working_folder,
)
from surefoot.api.running.estimates import known_range
from surefoot.api.running.identity import differences, identity
from surefoot.api.running.jobs import Prepared, new_plan, prepare
from surefoot.api.running.options import OF_EPISODES, split_options
from surefoot.api.zoo.folder import agent_file, training_of
from surefoot.core.errors import RunError, SurefootError, UsageError, describe, suggest
from surefoot.core.lists import as_list
from surefoot.core.shell import command_line
from surefoot.logic.question import bind_sheet
from surefoot.logic.statements import Sheet
from surefoot.runs.header import HEADER, damaged, moved_versions, typed_command
from surefoot.runs.stored import StoredRun
from surefoot.sampling.plan import Measure, Plan

_ROLES = ("maximize", "minimize", "require", "lower_is_better")
_KEYWORDS = ("env", "agent", "properties", *_ROLES, *SubjectOptions.__annotations__, *OF_EPISODES)
_MALFORMED = (TypeError, ValueError, AttributeError, LookupError, RecursionError)


def settings_for(
    run: StoredRun, agent: int, given: Mapping[str, Any], trust: bool, command: Sequence[str]
) -> dict[str, Any]:
    """The run's, under those `given`. `command` is the one that lacks a permission, if any does."""
    if unknown := given.keys() - _KEYWORDS:
        hint = suggest(min(unknown), _KEYWORDS, noun="options")
        raise UsageError(f"replay has no option '{min(unknown)}'. {hint}")
    given = anchored(given, str(Path.cwd()))
    with _blaming_the_header(run):
        stored = stored_settings(run, agent)
        stored = {name: each for name, each in stored.items() if name in _KEYWORDS}
        unnamed = {name: each for name, each in stored.items() if name not in given}
        objects, code = objects_in(unnamed), {} if trust else code_in(unnamed)
    if objects:
        listed = ", ".join(f"{name} ({kind})" for name, kind in objects.items())
        again = ", ".join(f"{name}=..." for name in objects)
        raise UsageError(
            f"The run was given Python objects, which its folder cannot keep: {listed}. Pass them "
            f"again: surefoot.replay({str(run.path)!r}, {again})"
        )
    if code:
        listed = ", ".join(f"{name} {each!r:.200}" for name, each in code.items())
        named = {name: given[name] for name in given if name in code_in(stored)}
        typed = shlex.split(typed_command("replay") or "") or [*command, *as_options(named)]
        line = command_line([*typed, *as_options(code)])
        raise UsageError(
            f"{run.path} names code to run ({listed}), and opening a run runs none unasked. If you "
            f"trust that code, give this command, or the same keywords in Python:\n  {line}"
        )
    return stored | given | {"trust": bool(stored.get("trust"))}


@contextmanager
def surroundings(run: StoredRun, trust: bool) -> Iterator[None]:
    """Trusted code finds its modules and files as it did in the run."""
    directory = str(working_folder(run))
    if not (trust and os.path.isdir(directory)):  # noqa: PTH112 (never raises)
        yield
        return
    sys.path.append(directory)
    try:
        with chdir(directory):
            yield
    finally:
        sys.path.remove(directory)


def prepare_again(run: StoredRun, agent: int, settings: Mapping[str, Any]) -> Prepared:
    rest = dict(settings)
    env, own = rest.pop("env", None), rest.pop("agent", None)
    listed = as_list(rest.pop("properties", None))
    roles = [rest.pop(name, None) for name in _ROLES]
    objects = [each for each in listed if isinstance(each, Property)]
    with _blaming_the_header(run):
        if run.header.verb == "compare":
            listed = Roles(listed, rest.get("properties_file"), *roles).properties
        arguments = dict(rest.get("env_args") or {})
        if on_screen := arguments.get("render_mode") == "human":
            rest["env_args"] = arguments | {"render_mode": None}
        sampling, options = split_options(rest | {"seed": run.header.seed or 0})
        subject = load_subject(env, own, [] if objects else listed, **options)
        if subject.questions:
            plan = _plan_of_questions(run, subject)
        else:
            plan = _plan_of_evaluator(run, subject, objects)
        prepared = prepare(subject, plan, sampling, run.header.agents[agent])
    now = identity([prepared], {**settings, "agent": own}, sampling.asked_at)
    if on_screen:
        del now["the environment"]
    elif agent and _bring_their_own([own, stored_settings(run, 0).get("agent")]):
        # The rest was stored for the first agent's environment. Playing the block checks it.
        now = {name: each for name, each in now.items() if name.startswith("the agent")}
    if changed := differences(run.header.identity, now):
        raise _changed(run, changed)
    return prepared


def _bring_their_own(agents: Sequence[Any]) -> bool:
    """Whether one is in a folder of the RL Zoo, which can add wrappers and a time limit."""
    try:
        return any(training_of(agent_file(each), trust=False) for each in agents)
    except SurefootError:
        return True


def _changed(run: StoredRun, things: Sequence[str]) -> RunError:
    moved = ", ".join(moved_versions(run.header))
    return RunError(
        f"{run.path} cannot be replayed, since this differs from the run: {'; '.join(things)}. "
        "Restore what the run used, which includes the globals that your code reads, such as a "
        "config that a sweep has changed. If a file has moved, name it with --env, --agent or "
        "--properties (in Python env=, agent= or properties_file=)."
        + f" Another version can count as a difference: {moved}."
        * bool(moved)
    )


def _plan_of_questions(run: StoredRun, subject: Subject) -> Plan:
    """All of the run's, since together they decide when an episode is left."""
    plan, left = new_plan(subject), list(subject.questions)
    for text in run.header.measures:
        question = next((each for each in left if text in (each.name, each.text)), None)
        if question is None:
            raise _changed(run, [f"the properties (there is no {text})"])
        left.remove(question)
        plan.add(question, known_range(question, subject))
    return plan


def _plan_of_evaluator(run: StoredRun, subject: Subject, objects: Sequence[Property]) -> Plan:
    """The folder has the formulas. A `check_fn` has to be given again."""
    plan, checks = new_plan(subject), {each.name: each for each in objects if each.check_fn}
    for stored in run.header.questions:
        name, bounds = stored["name"], stored.get("bounds") and tuple(stored["bounds"])
        if (asked := checks.get(name)) and asked.check_fn:
            check = partial(asked.check_fn, asked)
            plan.add_check(Measure(name, None, check, asked.binomial, asked.declared_range()))
            continue
        if stored["property"] == name and name not in ("return", "length"):
            raise UsageError(
                f"The property {name} has a check_fn, which a run's folder cannot keep. Pass it "
                f"again: surefoot.replay({str(run.path)!r}, properties=evaluator.properties)"
            )
        sheet = Sheet()
        sheet.add_text(stored["property"])
        plan.add(replace(bind_sheet(sheet, subject.scope)[0], name=name), bounds)
    return plan


@contextmanager
def _blaming_the_header(run: StoredRun) -> Iterator[None]:
    """The verb accepted these settings once, so one of the wrong kind was put there since."""
    try:
        yield
    except _MALFORMED as error:
        raise damaged(run.path / HEADER, f"in its settings, {describe(error)}") from error
