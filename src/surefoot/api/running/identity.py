"""What a run's samples depend on, as digests that can be stored and compared.

They must not change from one release to the next. So Surefoot's own objects count by what they
mean (`meanings.py`), and an agent by what it was loaded from (`agent_source.py`).
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from hashlib import file_digest
from pathlib import Path
from typing import Any

from surefoot.api.loading.subject import SubjectOptions
from surefoot.api.running.agent_source import AgentSource
from surefoot.api.running.jobs import Prepared
from surefoot.api.running.meanings import meaning_of
from surefoot.models.wrappers import wrappers_of
from surefoot.policies.black_box import BlackBox
from surefoot.sampling.checks.contents import Layer, Leaf, digest, leaves_of
from surefoot.sampling.checks.references import reachable
from surefoot.sampling.checks.repeatability import trace
from surefoot.sampling.job import Job
from surefoot.sampling.lanes import Lanes
from surefoot.sampling.randomness import globals_restored

_ONLOOKERS = {"Monitor", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics"}
_FILE = "the file "
_TICK = 0.01
"""Seconds by which a file's time can lag behind the clock."""


def identity(
    prepared: Sequence[Prepared], given: Mapping[str, Any], loaded_since: float
) -> dict[str, str]:
    """`given` is the verb's arguments. Keys are fit for a message, as in "the environment"."""
    first = prepared[0]
    job = first.job
    asked = {each.name or each.text: each.subject for each in first.subject.questions}
    things: dict[str, object] = {
        # An Evaluator has no questions. It is never resumed, and replay takes its stored formulas.
        "the properties": [
            (asked.get(each.text, each.text), _of_check(each.check), each.bounds)
            for each in job.plan.measures
        ],
        "perceive": job.perceive,
        "the shield or rules": first.subject.guard,
        "--max-steps": job.max_steps,
        "--copies": given.get("copies"),
    }
    options = {name: given[name] for name in given.keys() & SubjectOptions.__annotations__}
    for each, agent in zip(prepared, given.get("agents") or [given["agent"]], strict=True):
        name = "the agent" + f" {each.job.name}" * (each.job.name != "agent")
        things[name] = AgentSource(each.subject, options, loaded_since).of(agent)
    with globals_restored():
        _forget_last_episode([each.job for each in prepared])
        files, start = set[Path](), time.time()
        found = {name: digest(leaves_of(each, meaning_of, files)) for name, each in things.items()}
        return {"the environment": digest(_parameters(first, files))} | found | _read(files, start)


def differences(stored: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """Of the things in `now`, those that are not as stored. Episodes may have made a new file."""
    changed = [name for name, digest in now.items() if stored.get(name) != digest]
    return [
        name + " (move it away if episodes only write it)" * name.startswith(_FILE)
        for name in changed
        if name in stored or not name.startswith(_FILE)
    ]


def _read(files: set[Path], start: float) -> dict[str, str]:
    """Without the files that the trial episodes since `start` wrote, such as logs."""
    contents: dict[str, set[bytes]] = {}
    for path in files:
        with suppress(OSError), path.open("rb") as file:
            if (
                facts := path.stat()
            ).st_size and not start - _TICK <= facts.st_mtime <= time.time():
                content = file_digest(file, "sha256").digest()
                contents.setdefault(_FILE + path.name, set()).add(content)
    return {name: digest((b"", x) for x in sorted(contents[name])) for name in sorted(contents)}


def _of_check(check: Any) -> Any:
    """It is bound to its Property, which also holds the latest result."""
    if check is None:
        return None
    return check.func, {k: v for k, v in vars(check.args[0]).items() if k != "result"}


def _forget_last_episode(jobs: Sequence[Job]) -> None:
    """What an agent or `perceive` with a reset() remembers is no part of it."""
    policies = reachable([job.policy for job in jobs])
    for each in [jobs[0].perceive, *(p.owner for p in policies if isinstance(p, BlackBox))]:
        # A fault in it shows in the run, with its seed.
        with suppress(Exception):
            each.reset()  # type: ignore[union-attr]


def _parameters(prepared: Prepared, files: set[Path]) -> Iterator[Leaf]:
    """All that two copies have in common after different episodes, which leaves out the state."""
    with closing(prepared.unguarded()) as one, closing(prepared.unguarded()) as other:
        common = set(_after_episodes(one, (1,), files))
        yield from (leaf for leaf in _after_episodes(other, (2, 3), files) if leaf in common)


def _after_episodes(lanes: Lanes, seeds: Sequence[int], files: set[Path]) -> list[Leaf]:
    for seed in seeds:
        trace(lanes, 0, seed)
    (env,), _ = lanes.open(1)
    layers = [
        Layer(each)
        for each in (env.unwrapped, *wrappers_of(env))
        if type(each).__name__ not in _ONLOOKERS and meaning_of(each) != ()
    ]
    return list(leaves_of(layers, meaning_of, files))
