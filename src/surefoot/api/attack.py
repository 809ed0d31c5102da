"""`surefoot.attack`: each property clean, attacked, denoised and both, and under every attack."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import count
from os import PathLike
from typing import Any, Unpack

from surefoot.api.attack_study import Engine, Study, certifiable, sides
from surefoot.api.evaluate import evaluate
from surefoot.api.loading.attack_option import (
    attacked,
    each_member,
    policies_of,
    refuse_attack_options,
)
from surefoot.api.loading.subject import Properties, Subject, load_subject
from surefoot.api.running.options import RunOptions, split_options
from surefoot.attacks.attack import checked_alpha, read_attack
from surefoot.attacks.certified import leaves_choices
from surefoot.attacks.denoiser import denoiser_of, without_denoiser
from surefoot.core.counts import require_count
from surefoot.core.errors import ModelError, SurefootError, UsageError
from surefoot.core.policy import Policy
from surefoot.core.progress import OnProgress, Progress
from surefoot.core.result import Result
from surefoot.logic.question import Question
from surefoot.models.find import model_of
from surefoot.views.attack_plot import check_plot, plot_attack
from surefoot.views.attack_results import AttackResult, AttackResults, Robustness

MAX_POINTS = 200
OPEN_STATES = 50_000
"""An attacker with choices can reach most of a huge model. Without `max_states` its search ends
here, or at three times the states of the other columns, with bounds that are wider but true."""
_MOMENT = 0.001
_FITTING = ("stochastic", "normalize", "observe", "disabled", "denoiser", "attacked_members")
"""The options that a loaded agent has taken in already."""


def attack(
    env: Any,
    agent: Any,
    properties: Properties = (),
    *,
    alpha: float,
    method: str | Callable[..., Any] = "fgsm",
    plot: str | PathLike[str] | None = None,
    points: int = 9,
    max_states: int | None = None,
    epsilon: float | None = None,
    relative: bool = False,
    kappa: float = 0.05,
    episodes: int | None = None,
    approximate: bool = False,
    **options: Unpack[RunOptions],
) -> AttackResults:
    """What attacks within `alpha` do to each property, without and with the agent's denoisers.

    The keywords mirror the options of `surefoot attack`. On a model the values are exact, and come
    with the best attack found and a bound on every attack. Without one, or with `episodes`, they
    are estimates under `method` alone, made as by `evaluate`, and a threshold that is not violated
    is undecided. `out` keeps the results for `report`, without the episodes.
    """
    given = {name: value for name, value in locals().items() if name != "options"} | options
    chosen = read_attack((method, checked_alpha(alpha)))
    if chosen.leaves_choices:
        raise UsageError(f"--method is one attack, such as pgd. The table has {method} already.")
    require_count("max_states", max_states)
    require_count("points", points, 2, MAX_POINTS)
    refuse_attack_options(options, "attack")
    if options.pop("resume", False):
        raise UsageError("attack stores no episodes, so it cannot resume. Name a new folder.")
    members, out = options.pop("attacked_members", None), options.pop("out", None)
    sampling, of_subject = split_options(options)
    subject = load_subject(env, agent, properties, **of_subject)
    if subject.policy is None:
        raise UsageError("An attack acts on an agent. Give one with --agent.")
    if not (questions := subject.questions):
        raise UsageError("There is nothing to attack. Give a property with -p.")
    if plot is not None:
        check_plot(plot, len(questions))
    # Now, so that a wrong member or property does not wait for the clean run.
    attacked(subject.policy, attack=chosen, members=members)
    for question in questions:
        sides(question)

    policies = [subject.policy]
    if any(denoiser_of(own) for own in policies_of(subject.policy)):
        policies.insert(0, each_member(subject.policy, lambda own, _: without_denoiser(own)))
    curve = [float(f"{alpha * at / (points - 1):.12g}") for at in range(points)] if plot else []
    alphas = len({alpha, *curve})

    results, engine = AttackResults(), None
    results.alpha, results.method = chosen.alpha, chosen.name
    if (sampled := _why_sampled(subject, episodes)) is None:
        # Each α has three checks. The last part is for the search for the largest that is safe.
        times = _shares(sampling.timeout, len(policies) * (1 + 3 * alphas) + 1, fewest=2)
        engine = _exact(subject, max_states, times, sampling.on_progress)
    else:
        # One seed for all, so that the columns differ by the attack and not by their episodes.
        results.seed = sampling.seed
        times = _shares(sampling.timeout, len(policies) * (1 + alphas), fewest=1)
        rest: Any = {key: value for key, value in options.items() if key not in _FITTING}
        rest |= {"epsilon": epsilon, "relative": relative, "kappa": kappa, "episodes": episodes}
        rest |= {"approximate": approximate, "seed": sampling.seed}

        def engine(policy: Policy, _: Sequence[Question]) -> Sequence[Result]:
            try:
                estimates = evaluate(env, policy, properties, **rest | {"timeout": next(times)})
            except SurefootError as error:
                # One column's results would pass for the whole table's.
                error.results = None
                raise
            if estimates.interrupted:
                raise KeyboardInterrupt
            return estimates

    studies = [Study(engine, each, chosen, members, exact=not sampled) for each in policies]
    with _kept_in(out, given, results):
        parts = [study.run(questions, curve) for study in studies]
        notes = [*filter(None, [sampled]), *(note for study in studies for note in study.notes)]
        results.extend(_row(q, own, notes) for q, *own in zip(questions, *parts, strict=True))
    if plot is not None:
        plot_attack(results, plot)
    return results


@contextmanager
def _kept_in(
    out: str | PathLike[str] | None, given: Mapping[str, Any], results: AttackResults
) -> Iterator[None]:
    """The folder is taken before the work, and given the results after it."""
    if out is None:
        yield
        return
    from surefoot.runs.folder import RunFolder
    from surefoot.runs.header import Header, settings_of, typed_command

    header = Header("attack", settings_of(given), results.seed, command=typed_command("attack"))
    started = time.monotonic()
    with closing(RunFolder(out, header)) as folder:
        yield
        folder.finish(Progress(time.monotonic() - started), results)


def _why_sampled(subject: Subject, episodes: int | None) -> str | None:
    only = "These are estimates under one attack, and prove nothing about another."
    if episodes is not None:
        return f"{only} On a model, leave out --episodes for a certified bound."
    try:
        model_of(subject.env)
    except ModelError as error:
        return f"{only} A certified bound needs a model. {str(error).partition('. ')[0]}."
    return None


def _shares(timeout: float | None, runs: int, fewest: int) -> Iterator[float | None]:
    """For each run in turn, the time that is left over the runs that are left, or `fewest`."""
    started = time.monotonic()
    for to_come in count(runs, -1):
        left = timeout and max(timeout - (time.monotonic() - started), _MOMENT)
        yield left and left / max(to_come, fewest)


def _exact(
    subject: Subject,
    max_states: int | None,
    times: Iterator[float | None],
    on_progress: OnProgress | None,
) -> Engine:
    from surefoot.api.verify import setting_of
    from surefoot.exact.engine import Engine as ExactEngine
    from surefoot.exact.explore.limits import Limits

    setting, open_states = setting_of(subject), OPEN_STATES

    def engine(policy: Policy, questions: Sequence[Question]) -> Sequence[Result]:
        nonlocal open_states
        is_open = any(map(leaves_choices, policies_of(policy)))
        limits = Limits(max_states or (open_states if is_open else None), next(times), on_progress)
        answers = ExactEngine(replace(setting, policy=policy), limits).answers(questions, False)
        own = (*policy.notes, *(subject.guard.notes if subject.guard else ()))
        results = [replace(each.result, notes=each.result.notes + own) for each in answers]
        if limits.interrupted:
            raise KeyboardInterrupt
        if not is_open:
            open_states = max(open_states, *(3 * (each.states or 0) for each in results))
        return results

    return engine


def _row(question: Question, parts: Sequence[Robustness], notes: list[str]) -> AttackResult:
    outcome = parts[-1].outcome
    used = [*outcome.found.values(), *outcome.certified.values()]
    if outcome.found and not outcome.certified and not certifiable(question):
        notes = [*notes, "Only a mean, or P, R or T with no operator inside, can be certified."]
    columns = [note for part in parts for note in part.outcome.attacked.notes]
    unfinished = [note for each in used for note in each.notes if "search was" in note]
    if outcome.attacked.verdict == "holds" and not outcome.found:
        notes = [*notes, "To judge a threshold under this attack alone, use evaluate --attack."]
    said = tuple(dict.fromkeys([*columns, *unfinished, *notes]))
    summary = replace(outcome.worst, verdict=parts[-1].verdict, notes=said)
    defended = parts[1] if len(parts) > 1 else None
    return AttackResult(
        **vars(summary), bare=parts[0], defended=defended, threshold=question.threshold
    )
