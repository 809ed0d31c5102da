"""Reading a run folder. It may still be being written."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, cached_property
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from surefoot.core.block import Block, Span, Task
from surefoot.core.errors import RunError, suggest
from surefoot.core.result import Result, Results
from surefoot.runs.header import (
    HEADER,
    HISTORY,
    RESOURCES,
    RESULTS,
    SAMPLES,
    damaged,
    read_header,
    read_json,
)
from surefoot.runs.journal import read_blocks

_MALFORMED = (KeyError, TypeError, ValueError, AttributeError, OverflowError)


class StoredRun:
    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self.header = read_header(self.path)

    @property
    def directory(self) -> Path:
        """The working folder, as far as the run's folder can tell after a move."""
        return Path(os.path.normpath(self.path.resolve() / self.header.directory))

    @property
    def finished(self) -> bool:
        """False while it runs, and after it was killed."""
        return (self.path / RESULTS).exists()

    @cached_property
    def results(self) -> Results:
        """Of a run that has not finished, those that it logged last."""
        if not self.finished:
            results = Results(logged[-1] for logged in self.history() if logged)
            results.seed, results.interrupted = self.header.seed, True
            return results
        return self.read_results(Results.from_dict)

    def read_results(self, read: Callable[[Any], Results]) -> Results:
        """Of a run that has finished, as `read` makes them from the JSON."""
        try:
            results = read(read_json(self.path / RESULTS))
            _require_types(results)
        except _MALFORMED as error:
            raise damaged(self.path / RESULTS, _cause(error)) from None
        asked = self.header.seed, len(self.header.questions)
        if self.has_samples and (results.seed, len(results)) != asked:
            raise damaged(self.path / RESULTS, f"its seed or properties are not those of {HEADER}")
        return results

    @property
    def stopped_early(self) -> bool:
        """Whether a signal or the time limit ended it, so that a repeat would end elsewhere."""
        timed = self.header.settings.get("timeout") and not all(r.converged for r in self.results)
        return bool(self.results.interrupted or timed)

    def history(self) -> list[list[Result]]:
        """For each result, what it was at each log."""
        return [self._logged(self.path / name / HISTORY) for name in self.header.folders()]

    def _logged(self, path: Path) -> list[Result]:
        try:
            results = Results(map(Result.from_dict, whole_lines(path)))
            _require_types(results)
        except _MALFORMED as error:
            raise damaged(path, _cause(error)) from None
        return list(results)

    def resources(self) -> list[dict[str, Any]]:
        """At each log the episodes, steps, seconds and memory_bytes."""
        return whole_lines(self.path / RESOURCES)

    def agent_number(self, agent: int | str) -> int:
        names = self.header.agents
        if agent in names:
            return names.index(agent)
        if isinstance(agent, int) and 0 <= agent < len(names):
            return agent
        hint = suggest(str(agent), names, noun="agents")
        raise RunError(f"{self.path} has no agent {agent}. {hint}")

    def blocks(self, agent: int | str = 0) -> Iterator[tuple[Span, Block]]:
        """As they were played, so the last may reach past the episodes that count."""
        for task, block in self.blocks_of([self.agent_number(agent)]):
            yield task.span, block

    def blocks_of(self, agents: Iterable[int]) -> Iterator[tuple[Task, Block]]:
        """The blocks of several agents, in one pass over the file."""
        path = self.path / SAMPLES
        if not self.has_samples:
            raise RunError(f"{self.path} holds no samples. They come from evaluate and compare.")
        counts = {agent: self.reach(agent) for agent in agents}
        ends = dict.fromkeys(counts, 0)
        if path.exists():
            with _reading(path) as file:
                for task, block in read_blocks(file):
                    counted = counts.get(task.agent, 0)
                    if block.values.shape[1] != len(self.header.measures):
                        raise damaged(path, "it is of other properties")
                    if counted is None or ends.get(task.agent, 0) < counted:
                        ends[task.agent] = task.span.end
                        yield task, block
        for agent, counted in counts.items():
            if counted is not None and ends[agent] < counted:
                raise damaged(path, f"it has {ends[agent]:,} of {counted:,} episodes")

    @property
    def has_samples(self) -> bool:
        return bool(self.header.stages)

    def episodes(self, agent: int | str = 0) -> int | None:
        """How many of the agent's episodes count. None if the run has not finished."""
        if not self.finished:
            return None
        if standings := self.results.standings:
            return standings[self.agent_number(agent)].episodes
        return max((each.episodes or 0 for each in self.results), default=0)

    def skipped(self, agent: int | str = 0) -> tuple[tuple[int, int], ...]:
        """The episodes (first, end) that the agent sat out in a race."""
        if standings := self.results.standings:
            return standings[self.agent_number(agent)].skipped
        return tuple(self._gaps.get(self.agent_number(agent), ()))

    @cached_property
    def _gaps(self) -> dict[int, list[tuple[int, int]]]:
        """A race that has not finished has no standings, but its blocks have their numbers."""
        agents = range(len(self.header.agents))
        gaps: dict[int, list[tuple[int, int]]] = {agent: [] for agent in agents}
        if not self.finished and agents[1:]:
            ends = dict.fromkeys(agents, 0)
            for (agent, span), _ in self.blocks_of(agents):
                if span.first > ends[agent]:
                    gaps[agent].append((ends[agent], span.first))
                ends[agent] = span.end
        return gaps

    def reach(self, agent: int | str = 0) -> int | None:
        """The number after the agent's last episode that counts."""
        if (count := self.episodes(agent)) is None:
            return None
        return count + sum(end - first for first, end in self.skipped(agent))

    def samples(self, agent: int | str = 0) -> NDArray[np.float64]:
        """[episode, measure]. NaN is an unknown outcome, or an episode that the agent sat out."""
        empty = np.empty((0, len(self.header.measures)))
        counted = self.values({self.agent_number(agent): self.episodes(agent)})
        rows = np.concatenate([empty, *(values for _, values in counted)])
        for first, end in self.skipped(agent):
            rows = np.insert(rows, np.full(end - first, first), np.nan, axis=0)
        return rows

    def values(self, most: Mapping[int, int | None]) -> Iterator[tuple[int, NDArray[np.float64]]]:
        """Each agent's first so many samples, a block at a time and in one pass over the file."""
        left = {agent: sys.maxsize if count is None else count for agent, count in most.items()}
        rests = {agent: [first for first, _ in self.skipped(agent)] for agent in most}
        for (agent, span), block in self.blocks_of(most):
            end = min(n for n in (*rests[agent], span.end) if n > span.first)
            values = block.values[: min(end - span.first, left[agent])]
            left[agent] -= len(values)
            yield agent, values


def open_run(path: str | PathLike[str]) -> StoredRun:
    """Read a folder that `out=` or `--out` made. None of the user's code runs."""
    return StoredRun(path)


def whole_lines(path: Path) -> list[Any]:
    """A log's entries, up to the first that a kill left unfinished."""
    if not path.exists():
        return []
    with _reading(path) as file:
        *lines, _ = file.read().split(b"\n")
    entries = []
    for line in lines:
        try:
            entries.append(json.loads(line))
        except (ValueError, RecursionError):
            break
    return entries


@contextmanager
def _reading(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise RunError(f"Cannot read {path}: {error.strerror}.") from error


def _require_types(results: Results) -> None:
    """So that a file that was edited is refused here, and not wherever a field is first used."""
    facts = {name: getattr(results, name) for name in Results.__annotations__}
    _checker().validate_python({"results": list(results), **facts})


@cache
def _checker() -> Any:
    from pydantic import ConfigDict, TypeAdapter, create_model

    fields: Any = {name: (kind, ...) for name, kind in Results.__annotations__.items()}
    config = ConfigDict(revalidate_instances="always", strict=True)
    return TypeAdapter(
        create_model("Run", __config__=config, results=(list[Result], ...), **fields)
    )


def _cause(error: Exception) -> str:
    if errors := getattr(error, "errors", None):
        first = errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)
