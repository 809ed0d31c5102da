"""Opening a run's folder: a new one, or one that this very run has written before."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from surefoot.api.running.identity import differences, identity
from surefoot.api.running.jobs import Prepared
from surefoot.api.running.options import Sampling
from surefoot.core.block import Block, Task
from surefoot.core.errors import RunError
from surefoot.runs.folder import RunFolder
from surefoot.runs.header import (
    SAMPLES,
    Header,
    Stage,
    moved_versions,
    plain,
    processor,
    settings_of,
    typed_command,
    versions,
)
from surefoot.runs.journal import read_blocks
from surefoot.runs.stored import StoredRun
from surefoot.sampling.checks.repeatability import same
from surefoot.sampling.engine import Schedule
from surefoot.sampling.executor import map_blocks
from surefoot.sampling.job import Job, spans
from surefoot.sampling.tally import Tally

_TRIED, _SECONDS_TRIED = 16, 0.5
"""How many of the first episodes are played again, and for how long."""
_TRIED_AFTER_UPGRADE = 64
"""Then the last block is played again too, and there is no limit on the time."""


def open_folder(
    verb: str,
    prepared: Sequence[Prepared],
    tally: Tally,
    schedule: Schedule,
    sampling: Sampling,
    given: Mapping[str, Any],
) -> RunFolder:
    assert sampling.out is not None
    header = Header(
        verb,
        settings_of(given),
        sampling.seed,
        tuple(each.job.name for each in prepared),
        tuple(each.text for each in prepared[0].job.plan.measures),
        tuple(plain(tally.questions)),
        identity(prepared, given, sampling.asked_at),
        (Stage(0, schedule.episodes, plain(tally.goal)),),
        typed_command(verb),
    )
    resume = (
        partial(_carry_on, header, tally, [each.job for each in prepared], sampling)
        if sampling.resume
        else None
    )
    return RunFolder(sampling.out, header, resume)


def _carry_on(
    asked: Header, tally: Tally, jobs: Sequence[Job], sampling: Sampling, run: StoredRun
) -> Header:
    stored = run.header
    if stored.verb != asked.verb:
        raise RunError(f"{run.path} holds a run of {stored.verb}. Name a new folder.")
    changed = differences(stored.identity, asked.identity)
    if stored.seed != asked.seed:
        changed = [f"the seed (it was {stored.seed})"]
    elif stored.agents != asked.agents:
        changed = [f"the agents (they were {', '.join(stored.agents)})"]
    elif "the properties" not in changed and _fixed(stored) != _fixed(asked):
        changed.append("the properties' thresholds, κ or method")
    if changed:
        raise _not_continued(run, f"this differs from the stored run: {'; '.join(changed)}")
    _check_samples(jobs, sampling, run)
    last, (wanted,) = stored.stages[-1], asked.stages
    # Replay and reports find the properties by their latest texts.
    latest = replace(
        asked, first_names=stored.names(), versions=stored.versions, stages=stored.stages
    )
    if (last.limit, last.goal) == (wanted.limit, wanted.goal):
        return stored if stored.questions == asked.questions else latest
    if not tally.anytime:
        raise RunError(
            f"The run in {run.path} has a method that holds only for the precision and number of "
            "episodes it was started with. Give those again, or name a new folder."
        )
    stage = replace(wanted, first=max(last.first, _episodes_seen(run)))
    last = replace(
        last, settings=stored.settings, command=stored.command, cut_short=run.stopped_early
    )
    return replace(latest, stages=(*stored.stages[:-1], last, stage))


def _check_samples(jobs: Sequence[Job], sampling: Sampling, run: StoredRun) -> None:
    """Catches what no digest sees: a simulator outside Python, or a change in Surefoot itself."""
    if not (run.path / SAMPLES).exists():
        return
    then, limits = run.header.versions, {stage.limit for stage in run.header.stages}
    upgraded = then.get("surefoot") != versions().get("surefoot")
    tried, last = dict[Task, Block](), dict[Task, Block]()
    with (run.path / SAMPLES).open("rb") as file:
        for task, block in read_blocks(file):
            span = task.span
            if all(next(spans(jobs[0], each, span.first), None) != span for each in limits):
                raise _not_continued(run, "its episodes would now be played in other blocks")
            if span.first < (_TRIED_AFTER_UPGRADE if upgraded else _TRIED):
                tried[task] = block
            last = {each: last[each] for each in last if each.span == span} | {task: block}
    if upgraded:
        alike = _plays_alike(jobs, sampling, tried | last, math.inf)
    else:
        # Another processor rounds differently, which a chaotic simulator makes much of.
        futile = then.get("processor") != processor() or jobs[0].assume_independent
        alike = futile or _plays_alike(jobs, sampling, tried, _SECONDS_TRIED)
    if not alike:
        raise _not_continued(
            run,
            "this differs from the stored run: how its episodes go, so the environment, the agent "
            "or a library",
        )


def _plays_alike(
    jobs: Sequence[Job], sampling: Sampling, stored: Mapping[Task, Block], seconds: float
) -> bool:
    here, start = replace(sampling.place, workers=1, ray=None), time.monotonic()
    with closing(map_blocks(jobs, iter(stored), here, lambda: None, lambda _: True)) as played:
        for task, block in played:
            if not same(*((b.values, b.returns, b.lengths) for b in (block, stored[task]))):
                return False
            if time.monotonic() - start > seconds and task.agent == len(jobs) - 1:
                break
    return True


def _not_continued(run: StoredRun, reason: str) -> RunError:
    moved = ", ".join(moved_versions(run.header))
    return RunError(
        f"{run.path} cannot be resumed, since {reason}. "
        + f"Since the run, {moved}. " * bool(moved)
        + "Resume it with all that it was started with, or name a new folder. Its results can "
        "still be read and reported."
    )


def _fixed(header: Header) -> list[dict[str, Any]]:
    """A property's text holds its precision, which may change."""
    return [each | {"property": None, "name": None} for each in header.questions]


def _episodes_seen(run: StoredRun) -> int:
    """A new goal must not steer the bets on episodes whose result the user may know."""
    if run.finished:
        return max(run.reach(agent) or 0 for agent in range(len(run.header.agents)))
    logged = [each.episodes or 0 for each in run.results]
    if not (run.path / SAMPLES).exists():
        return max(logged, default=0)
    with (run.path / SAMPLES).open("rb") as file:
        return max([0, *logged, *(task.span.end for task, _ in read_blocks(file))])
