"""`surefoot.train`: learning an agent, behind a shield or rules if there are any."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from surefoot.api.loading.subject import Subject, load_subject
from surefoot.core.counts import require_count
from surefoot.core.errors import PropertyError, UsageError, suggest
from surefoot.core.guard import narrowed
from surefoot.core.progress import OnProgress
from surefoot.guard.wrapper import Guarded
from surefoot.models.environment import ModelEnv
from surefoot.models.vocabulary import time_limit
from surefoot.models.wrappers import Env, changer_of
from surefoot.sampling.randomness import globals_restored, reseed
from surefoot.training.practice import Budget, Practice
from surefoot.training.q_table import TableTrainer
from surefoot.training.saving import output_file, save_agent
from surefoot.training.sb3_learners import ALGORITHMS, NetworkTrainer
from surefoot.training.summary import RECENT, Training

ALGOS = ("q-learning", *ALGORITHMS, "team-dqn")
TABLE_STEPS = 500_000
NETWORK_STEPS = 100_000
ENDLESS = 10_000
"""Steps after which an episode is cut off, if the environment has no known time limit."""


class TrainOptions(TypedDict, total=False):
    env_args: Mapping[str, Any] | None
    wrap: Any
    properties_file: str | os.PathLike[str] | None
    perceive: Any
    constants: Mapping[str, Any] | None
    reward: str | None
    open_choices: Any
    shield: Any
    rules: Any


def train(
    env: Any,
    algo: str,
    out: str | os.PathLike[str] | None = None,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    max_steps: int | None = None,
    seed: int | None = None,
    params: Mapping[str, Any] | None = None,
    on_progress: OnProgress | None = None,
    **options: Unpack[TrainOptions],
) -> Training:
    """Train an agent, and save it as the new file `out` if that is given.

    The keywords mirror the options of `surefoot train`, and `params` go to the learner. Ctrl-C
    ends the training and keeps what was learnt.
    """
    _check(algo, steps, episodes, max_steps, seed, params, options)
    seed = secrets.randbelow(10**6) if seed is None else int(seed)
    if algo == "team-dqn":
        budget = Budget(steps, episodes, max_steps)
        return _train_team(env, out, budget, seed, params or {}, on_progress, options)
    tabular = algo == "q-learning"
    path = None if out is None else output_file(Path(out), algo, ".npz" if tabular else ".zip")
    if isinstance(options.get("shield"), str | os.PathLike):
        from surefoot.api.shield import load_shield

        options["shield"] = load_shield(options["shield"])
    subject = load_subject(env, None, (), **options)
    if subject.vector is not None:
        raise UsageError("train takes one environment. Give its id, or a function that makes it.")
    if steps is None and episodes is None:
        steps = TABLE_STEPS if tabular else NETWORK_STEPS
    cut = max_steps or (ENDLESS if time_limit(subject.env) is None else None)
    notes = list(subject.guard.notes if subject.guard else ())
    guarded, judge = _guarded(subject, options.get("shield"), notes)
    practice = Practice(guarded, Budget(steps, episodes, cut), on_progress)
    trainer = (
        TableTrainer(practice, subject.env, params or {}, seed)
        if tabular
        else NetworkTrainer(algo, practice, params or {}, seed)
    )
    masked, interrupted = algo in ("q-learning", "maskable-ppo"), False
    with globals_restored(), _lent(subject, masked):
        reseed((), seed)
        try:
            trainer.learn()
        except KeyboardInterrupt:
            if not practice.steps:
                raise
            interrupted = True
        agent = trainer.agent()
    notes += [*trainer.notes, *_practice_notes(practice, max_steps)]
    if path is not None:
        path = save_agent(agent, path, notes)
    return Training(
        algo,
        agent,
        path,
        seed,
        practice.steps,
        len(practice.returns),
        fmean(practice.returns[-RECENT:]) if practice.returns else None,
        practice.returns,
        replaced=practice.replaced + practice.disabled,
        refused=practice.refused,
        violations=None if judge is None else _violations(judge),
        interrupted=interrupted,
        needs={} if tabular else _needs(subject, algo),
        notes=tuple(notes),
    )


def _check(
    algo: Any, steps: Any, episodes: Any, max_steps: Any, seed: Any, params: Any, options: Any
) -> None:
    if algo not in ALGOS:
        listed = ", ".join(ALGOS)
        raise UsageError(f"There is no algorithm {algo!r}. --algo is one of {listed}.")
    if unknown := options.keys() - TrainOptions.__annotations__.keys():
        known = [*TrainOptions.__annotations__, "steps", "episodes", "max_steps", "seed", "params"]
        raise UsageError(
            f"train has no option '{min(unknown)}'. {suggest(min(unknown), known, noun='options')} "
            "A learner's own settings go in params."
        )
    for name, count in (("steps", steps), ("episodes", episodes), ("max_steps", max_steps)):
        require_count(name, count)
    require_count("seed", seed, 0, 2**32 - 1)
    if steps is not None and episodes is not None:
        raise UsageError("--steps and --episodes both say how long to train. Give one of the two.")
    if params is not None and not isinstance(params, Mapping):
        raise UsageError(f"params is a dict, such as {{'gamma': 0.9}}, not {params!r}.")


def _train_team(
    env: Any,
    out: str | os.PathLike[str] | None,
    budget: Budget,
    seed: int,
    params: Mapping[str, Any],
    on_progress: OnProgress | None,
    options: TrainOptions,
) -> Training:
    from surefoot.api.teams.training import train_team

    if options.get("shield") is not None or options.get("rules") is not None:
        raise UsageError("team-dqn cannot train behind a shield or rules. Use --algo maskable-ppo.")
    if out is None:
        raise UsageError("A team is kept in files. Give out, such as team.toml.")
    settings = dict(params)
    team = settings.pop("team", None)
    if budget.max_steps is not None:
        settings["max_length"] = budget.max_steps
    trained = train_team(
        env,
        params=settings,
        out=out,
        team=team,
        seed=seed,
        steps=budget.steps,
        episodes=budget.episodes,
        on_progress=on_progress,
        **options,
    )
    path, counts = trained.path, (trained.steps, trained.episodes)
    return Training("team-dqn", path, path, seed, *counts, trained.mean_return)


class _Judge(Guarded):
    """Only watches, so the environment's own masks pass through, also those in its info."""

    def action_masks(self) -> NDArray[np.bool_]:
        own = None if self._own_masks else self._position[4].get("action_mask")
        masks = super().action_masks()
        return masks if own is None else narrowed(masks, np.asarray(own))


def _guarded(subject: Subject, shield: Any, notes: list[str]) -> tuple[Env, Guarded | None]:
    """The environment behind its guard, and the wrapper that counts violations."""
    env, guard, perceive = subject.env, subject.guard, subject.perceive
    if guard is None:
        return env, None
    if shield is None:
        from surefoot.guard.rules.guard import RulesGuard

        guarded = Guarded(env, guard, perceive)
        return guarded, guarded if isinstance(guard, RulesGuard) else None
    from surefoot.api.loading.rules_option import rules_guard
    from surefoot.guard.rules.rule import Rule

    # What really happens is judged by the formula, and not by the shield's own account of it.
    try:
        judge = _Judge(env, rules_guard(Rule(shield.formula, mode="watching"), subject), perceive)
    except PropertyError:
        notes.append(
            f"Violations were not counted, since {shield.formula} cannot be read here. Give the "
            "--properties and --perceive that the shield was made with."
        )
        return Guarded(env, guard, perceive), None
    return Guarded(judge, guard, perceive), judge


@contextmanager
def _lent(subject: Subject, masked: bool) -> Iterator[None]:
    """A model draws an enabled action in place of a disabled one, for a learner without masks."""
    inner: Any = subject.env.unwrapped
    before = inner.on_disabled if isinstance(inner, ModelEnv) else None
    if before is not None and not masked:
        inner.on_disabled = "random"
    try:
        yield
    finally:
        if before is not None:
            inner.on_disabled = before
        if subject.maker is not None:
            subject.env.close()


def _violations(env: Guarded) -> int:
    events: Mapping[Any, int] = env.events
    return sum(count for (_, kind), count in events.items() if kind == "violated")


def _needs(subject: Subject, algo: str) -> dict[str, str]:
    env: Env = subject.env
    if not isinstance(env.unwrapped, ModelEnv):
        return {}
    needs = {}
    if env.unwrapped.model.observed() and not changer_of(env, "obs"):
        needs["observe"] = "declared"
    if algo not in ("maskable-ppo", "recurrent-ppo"):
        needs["disabled"] = "best"
    return needs


def _practice_notes(practice: Practice, max_steps: int | None) -> Iterator[str]:
    if practice.cut and max_steps is None:
        yield (
            f"{practice.cut:,} episodes had not ended after {ENDLESS:,} steps and were cut off. "
            "Set another length with --max-steps."
        )
    if practice.disabled:
        yield (
            f"This learner takes no masks, so {practice.disabled:,} disabled actions were each "
            "replaced by a random enabled one. maskable-ppo and q-learning never pick one."
        )
