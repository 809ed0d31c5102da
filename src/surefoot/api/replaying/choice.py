"""Which agent, property and episode of a stored run are meant. No code of the run's is loaded."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from surefoot.api.choosing.algorithms_folder import agent_folder
from surefoot.core.counts import is_count
from surefoot.core.errors import RunError, UsageError, suggest
from surefoot.core.phrases import first_few
from surefoot.core.result import Episode, Result
from surefoot.core.shell import command_line
from surefoot.runs.header import HEADER, SAMPLES, damaged, stored_threshold
from surefoot.runs.stored import StoredRun
from surefoot.sampling.randomness import episode_seeds
from surefoot.sampling.remarks import REMEMBERED

End: TypeAlias = Literal["worst", "lowest", "highest"]


@dataclass(frozen=True)
class Choice:
    agent: int
    measure: int
    episode: int
    why: str | None
    """How it was chosen, if not by its number."""


def choose(
    run: StoredRun, episode: int | None, property: int | str | None, of: int | str | None, end: End
) -> Choice:
    if end not in ("worst", "lowest", "highest"):
        raise UsageError(f"end is 'worst', 'lowest' or 'highest', not {end!r}.")
    if episode is not None and end != "worst":
        raise UsageError(f"--episode and --{end} each choose the episode. Give one of the two.")
    agents, measures = _asked_for(run, property, of)
    pairs = [(agent, measure) for agent in agents for measure in measures]
    agent, measure = next((pair for pair in pairs if _is_violated(run, *pair)), pairs[0])
    values = samples(run, agent)[:, measure]
    if episode is not None:
        if not is_count(episode, 0, len(values) - 1):
            raise UsageError(
                f"{run.path} has the episodes 0 to {len(values) - 1}, and no episode {episode!r}. "
                "See those worth watching with --list."
            )
        for first, after in run.skipped(agent):
            if first <= episode < after:
                raise UsageError(
                    f"{run.header.agents[agent]} sat out the episodes {first} to {after - 1} of "
                    "the race. Choose another episode, or another agent with --of."
                )
        return Choice(agent, measure, int(episode), None)
    if end == "worst" and (result := _result(run, agent, measure)) and result.worst:
        if not is_count(number := result.worst[0].number, 0, len(values) - 1):
            raise damaged(run.path / SAMPLES, f"it has no episode {number!r}")
        return Choice(agent, measure, number, "the worst")
    if end == "worst":
        end = "highest" if has_upper_threshold(run, measure) else "lowest"
    why = f"the {end}" if len(np.unique(values)) > 1 else "as in every episode"
    return Choice(agent, measure, int(_ranked(values, end)[0]), why)


def refuse_algorithms(run: StoredRun) -> None:
    if run.header.verb == "compare_algorithms":
        names = run.header.agents
        which = [f"{agent_folder(run.path, at).name} is {name}" for at, name in enumerate(names)]
        command = command_line(["surefoot", "replay", str(agent_folder(run.path, 0))])
        raise UsageError(
            f"{run.path} compares algorithms, and each agent's episodes are in a folder of its "
            f"own. Name that, as in {command} ({'; '.join(first_few(which, 6))})."
        )


def extremes(
    run: StoredRun, property: int | str | None, of: int | str | None
) -> Iterator[tuple[int, int, End, Episode]]:
    """For each agent and property, the episodes at either end of its values."""
    refuse_algorithms(run)
    if not run.has_samples:
        raise UsageError(f"A run of {run.header.verb} has no episodes. Leave --list out.")
    agents, measures = _asked_for(run, property, of)
    ends: tuple[End, ...] = ("lowest", "highest")
    for agent in agents:
        for measure, values in zip(measures, samples(run, agent).T[measures], strict=True):
            known = np.unique(values[~np.isnan(values)])
            for end in ends[: len(known)]:
                for number in _ranked(values, end)[:REMEMBERED].tolist():
                    # Of a probability, say, no episode with the other outcome fills the list.
                    other = known[0 if end == "highest" else -1]
                    if values[number] in known and (values[number] != other or len(known) == 1):
                        (seed,) = episode_seeds(run.header.seed or 0, number, 1)
                        yield agent, measure, end, Episode(number, seed, float(values[number]))


def _asked_for(
    run: StoredRun, property: int | str | None, of: int | str | None
) -> tuple[list[int], list[int]]:
    header = run.header
    if not header.agents or not header.measures or header.seed is None or header.seed < 0:
        raise damaged(run.path / HEADER, "it lacks its agents, its properties or its seed")
    agents = list(range(len(header.agents))) if of is None else [_agent_number(run, of)]
    if property is None:
        return agents, list(range(len(header.measures)))
    return agents, [property_number(property_texts(run), property)]


def property_texts(run: StoredRun) -> list[tuple[str, ...]]:
    """For each property its name, or else its text, and then its text."""
    if not run.has_samples:
        return [(each.name or each.property, each.property) for each in run.results]
    texts = [str(each.get("property")) for each in run.header.questions]
    return [(name, *texts[i : i + 1]) for i, name in enumerate(run.header.measures)]


def samples(run: StoredRun, agent: int) -> NDArray[np.float64]:
    try:
        values = run.samples(agent)
    except ValueError:
        raise damaged(run.path / SAMPLES, "it is about other properties") from None
    if not len(values):
        raise RunError(f"No episode finished in {run.path}, so there is none to replay.")
    return values


def _own_results(run: StoredRun, agent: int) -> list[Result]:
    """Not the differences between agents."""
    standings = run.results.standings
    if agent < len(standings):
        return list(standings[agent].results)
    return list(run.results) if len(run.header.agents) <= 1 else []


def _agent_number(run: StoredRun, of: int | str) -> int:
    """By its name, or by its place from 1."""
    names = run.header.agents
    if of in names:
        return names.index(of)
    if (number := _place(of, len(names))) is None:
        raise UsageError(f"{run.path} has no agent {of}. {suggest(str(of), names, noun='agents')}")
    return number


def property_number(texts: list[tuple[str, ...]], asked: int | str) -> int:
    """By its name or text, or by its place from 1."""
    for number, own in enumerate(texts):
        if "".join(str(asked).split()) in ("".join(each.split()) for each in own):
            return number
    if (place := _place(asked, len(texts))) is None:
        listed = "".join(f"\n  {number}: {own[0]}" for number, own in enumerate(texts, 1))
        raise UsageError(f"The run has no property {asked}. Give one, or its number:{listed}")
    return place


def _place(given: Any, count: int) -> int | None:
    number = (
        int(given) if isinstance(given, str) and given[:9].isdecimal() and not given[9:] else given
    )
    return int(number) - 1 if is_count(number, 1, count) else None


def _result(run: StoredRun, agent: int, measure: int) -> Result | None:
    return next(iter(_own_results(run, agent)[measure:]), None)


def _is_violated(run: StoredRun, agent: int, measure: int) -> bool:
    return getattr(_result(run, agent, measure), "verdict", None) == "violated"


def has_upper_threshold(run: StoredRun, measure: int) -> bool:
    threshold = next(map(stored_threshold, run.header.questions[measure:]), None)
    return threshold is not None and threshold.is_upper


def _ranked(values: NDArray[np.float64], end: End) -> NDArray[np.intp]:
    """Unknown outcomes come last at either end."""
    return np.argsort(-values if end == "highest" else values, kind="stable")
