"""`surefoot.verify`: proven bounds on properties, from the states that an agent can reach."""

from contextlib import ExitStack, closing
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from surefoot.api.loading.subject import Properties, Subject, SubjectOptions, load_subject
from surefoot.core.counts import require_count, require_time
from surefoot.core.errors import PropertyError, UsageError
from surefoot.core.guard import Guard
from surefoot.core.guard_steps import GuardSteps
from surefoot.core.progress import OnProgress, Progress
from surefoot.core.result import Result, Results
from surefoot.exact.engine import Answer, Engine, limit_note
from surefoot.exact.explore.limits import Limits
from surefoot.exact.explore.world import Setting
from surefoot.logic.question import Question
from surefoot.logic.tree import OPERATORS
from surefoot.models.environment import ModelEnv
from surefoot.models.find import model_of
from surefoot.models.prism.model import PrismModel
from surefoot.models.stage import borrowed
from surefoot.models.vocabulary import vocabulary
from surefoot.policies.options import AgentKeywords

File = str | PathLike[str] | None


def verify(
    env: Any,
    agent: Any = None,
    properties: Properties = (),
    *,
    max_states: int | None = None,
    timeout: float | None = None,
    witness: bool | None = None,
    save_policy: File = None,
    export: File = None,
    out: File = None,
    on_progress: OnProgress | None = None,
    **options: Unpack[SubjectOptions],
) -> Results:
    """A lower and an upper bound on each property, which hold up to floating-point rounding.

    The keywords mirror the options of `surefoot verify`. Without an agent, every choice is open.
    Without a property, the whole model is built and counted. A limit or Ctrl-C ends the search
    and leaves bounds that are wider, but still true. By default a witness is found on small models.
    """
    given = {name: value for name, value in locals().items() if name != "options"} | options
    require_count("max_states", max_states)
    require_time("timeout", timeout)
    if options.get("open_choices", "error") != "error":
        raise UsageError("verify draws no open choices: it bounds them all. Ask for Pmin or Pmax.")
    if agent is None and (stray := [n for n in _OF_AN_AGENT if options.get(n)]):
        raise UsageError(f"--{stray[0]} is about an agent. Give one with --agent, or leave it out.")
    subject = load_subject(env, agent, properties, True, **options)
    _check_outputs(subject, save_policy, export)
    setting, limits = setting_of(subject), Limits(max_states, timeout, on_progress)
    with ExitStack() as cleanup:
        folder = None
        if out is not None:
            from surefoot.runs.folder import RunFolder
            from surefoot.runs.header import Header, settings_of, typed_command

            asked = tuple(
                {"property": q.text, "name": q.name, "threshold": q.threshold and vars(q.threshold)}
                for q in subject.questions
            )
            command = typed_command("verify")
            header = Header("verify", settings_of(given), questions=asked, command=command)
            folder = cleanup.enter_context(closing(RunFolder(out, header)))
        results = _answers(subject, setting, limits, witness, save_policy, export)
        states = results.states or max(result.states or 0 for result in results)
        progress = Progress(limits.seconds, results, states=states)
        if on_progress is not None:
            on_progress(progress)
        if folder is not None:
            folder.finish(progress, results)
    return results


def _answers(
    subject: Subject,
    setting: Setting,
    limits: Limits,
    witness: bool | None,
    save_policy: File,
    export: File,
) -> Results:
    engine, results = Engine(setting, limits), Results()
    if not subject.questions:
        graph = engine.whole(setting.model.reward_names if export else ())
        results.states, results.transitions = len(graph), len(graph.mdp.successor)
        if graph.limit:
            results.notes = (f"{limit_note(graph.limit, len(graph))} The model has more.",)
        results.notes += _model_notes(setting)
        if export is not None:
            from surefoot.exact import export as files
            from surefoot.exact.listing import whole_listing

            listing = whole_listing(graph)
            files.write(listing, Path(export))
            results.notes += listing.cautions
    shared = (*subject.notes, *(subject.guard.notes if subject.guard else ()))
    for answer in engine.answers(subject.questions, witness):
        result = _under_attack(answer.result, subject.questions[len(results)], subject)
        notes = [*result.notes, *shared, *_model_notes(setting)]
        if export is not None:
            notes += _export(answer, Path(export))
        if save_policy is not None:
            from surefoot.exact.optimum import optimal_table
            from surefoot.policies import npz

            table = optimal_table(subject.questions[0], answer, setting, limits)
            npz.save_policy(table, save_policy)
        results.append(replace(result, notes=tuple(dict.fromkeys(notes))))
        del answer  # It holds a graph, whose memory the next search may need.
    results.interrupted = limits.interrupted
    return results


_OF_AN_AGENT = ("observe", *AgentKeywords.__annotations__)


def _under_attack(result: Result, question: Question, subject: Subject) -> Result:
    if subject.policy is None or result.verdict is None:
        return result
    from surefoot.api.attack_study import as_far_as_proved

    return as_far_as_proved(result, question, subject.policy)


def _model_notes(setting: Setting) -> tuple[str, ...]:
    model = getattr(setting.model, "inner", setting.model)
    return model.notes() if isinstance(model, PrismModel) else ()


def setting_of(subject: Subject) -> Setting:
    if hasattr(subject.perceive, "reset"):
        raise PropertyError(
            "This perceive has a reset(), so it remembers earlier steps, which a search of the "
            "model cannot follow. Write the memory as a temporal formula, or use evaluate."
        )
    model, inner = model_of(subject.env), subject.env.unwrapped
    if subject.guard is not None and subject.env.action_space.shape:
        raise UsageError(
            "verify follows rules only over Discrete actions. Use evaluate, or write the model as "
            "a PRISM file with surefoot export."
        )
    own, fixed = isinstance(inner, ModelEnv), tuple[int, ...]()
    if not own and (read := vocabulary(subject.env).read_state):
        with borrowed(subject.env) as playing:
            playing.reset(seed=0)
            fixed = tuple(map(int, read(playing.unwrapped)[len(model.variables) :]))
    return Setting(
        model,
        subject.policy,
        inner.reward_name if isinstance(inner, ModelEnv) else "",
        inner.reward_sign if isinstance(inner, ModelEnv) else 1.0,
        0 if own else int(getattr(subject.env.action_space, "start", 0)),
        subject.perceive,
        subject.guard,
        own,
        fixed,
        None if subject.guard is None else _steps_of(subject.guard),
    )


def _steps_of(guard: Guard) -> GuardSteps | None:
    from surefoot.guard.shields.budget_steps import BudgetSteps
    from surefoot.guard.shields.guards import BudgetGuard

    return BudgetSteps(guard) if type(guard) is BudgetGuard else None


def _check_outputs(subject: Subject, save_policy: File, export: File) -> None:
    """Before the search, which may take long."""
    if save_policy is None and export is None:
        return
    from surefoot.exact import export as files

    for option, name, suffixes in (
        ("--save-policy", save_policy, (".npz",)),
        ("--export", export, files.SUFFIXES),
    ):
        if name is not None and Path(name).suffix not in suffixes:
            raise UsageError(f"{option} takes a name that ends in {' or '.join(suffixes)}.")
        if name is not None:
            files.require_room(Path(name))
    subjects = [question.subject for question in subject.questions]
    single = len(subjects) == 1 and subjects[0].op in OPERATORS - {"filter"}
    if export is not None and subjects[1:]:
        raise UsageError("--export writes the graph of one property. Give one, or none.")
    if save_policy is not None:
        if not (single and (subjects[0].value.extreme or subject.questions[0].threshold)):
            raise UsageError("--save-policy needs one property, such as Pmax=? [ ... ] or Rmin=?.")
        if subject.policy is not None or subject.guard is not None:
            raise UsageError(
                "--save-policy finds the best agent for the model as it is. Leave out --agent, "
                "--shield and --rules."
            )


def _export(answer: Answer, path: Path) -> tuple[str, ...]:
    from surefoot.exact import export as files
    from surefoot.exact.listing import problem_listing

    if answer.measured is None:
        raise UsageError(
            "--export takes one operator or mean, not a filter or a combination. Give that alone, "
            "or no property for the whole model with its labels."
        )
    listing = problem_listing(answer.measured)
    files.write(listing, path)
    return *listing.cautions, f"To confirm this, check {listing.query} on {path}."
