"""Folding blocks of episodes into a tally, in order, until it is done or a limit is met."""

import math
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import chain, tee
from typing import TYPE_CHECKING

from surefoot.core.block import Block, Span, Task
from surefoot.core.errors import AgentError, EnvError, RunError, SampleError, SurefootError
from surefoot.core.progress import OnProgress, Progress
from surefoot.core.result import Result, Results
from surefoot.sampling.executor import Place, map_blocks
from surefoot.sampling.interrupts import Interrupts
from surefoot.sampling.job import Job, spans
from surefoot.sampling.remarks import Remarks
from surefoot.sampling.tally import Tally

if TYPE_CHECKING:
    from surefoot.runs.folder import RunFolder

_SECONDS_PER_REPORT = 0.1
_ENDINGS = {
    "limit": "The run met its limit of {episodes:,} episodes first. Raise it with --episodes.",
    "timeout": "The run met its time limit first. Raise it with --timeout.",
    "interrupt": "The run was interrupted first.",
    "error": "An error ended the run first. These are the episodes before it.",
}


@dataclass(frozen=True)
class Schedule:
    episodes: int | None
    """The limit, for each agent."""
    seconds: float | None = None
    run_on: bool = False
    """Whether to go on to a limit after the tally is done."""
    first_check: int | None = None
    check_every: int | None = None
    log_every: int | None = None

    def next_check(self, n: int) -> int:
        """Set by episode numbers alone, so a seed stops at the same episode on any machine."""
        if n == 0 and self.first_check:
            return self.first_check
        return n + (self.check_every or max(16, n // 64))

    def next_log(self, n: int) -> int:
        return n + (self.log_every or max(16, n // 8))


class _TimeUpError(Exception):
    pass


class Run:
    """There is one job for each agent. All have the same seed, measures and block sizes."""

    def __init__(
        self,
        jobs: Sequence[Job],
        tally: Tally,
        schedule: Schedule,
        place: Place,
        folder: "RunFolder | None" = None,
        on_progress: OnProgress | None = None,
    ) -> None:
        self._jobs, self._tally, self._schedule, self._place = jobs, tally, schedule, place
        self._folder, self._on_progress = folder, on_progress
        self._remarks = [Remarks(job) for job in jobs]
        self._interrupts = Interrupts()
        self._started = self._reported = time.monotonic()
        self._episodes = self._played = self._recalled = self._steps = 0
        self._reached = [0] * len(jobs)
        self._skipped: list[list[tuple[int, int]]] = [[] for _ in jobs]
        self._check_at, self._log_at = schedule.next_check(0), schedule.next_log(0)
        self._stages = deque(folder.stages if folder else ())
        """The goals that a resumed run has had. It goes through them again."""
        self._recalling = folder is not None

    def finish(self) -> Results:
        """An error that ends the run carries the results so far."""
        ending, failure = "limit", None
        with self._interrupts, closing(self._rounds(self._spans())) as rounds:
            try:
                self._enter_stages()
                for span, blocks in rounds:
                    with self._interrupts.held():
                        if self._fold(span, blocks):
                            ending = "done" if self._episodes != self._schedule.episodes else ending
                            break
                    self._tick()
            except _TimeUpError:
                ending = "timeout"
            except KeyboardInterrupt:
                ending = "interrupt"
            except SurefootError as error:
                ending, failure = "error", error
            self._interrupts.hold()
            rounds.close()
            results = self._final(ending)
            resumable = self._folder is not None and ending in ("timeout", "interrupt")
            progress = replace(self._progress(), results=results, resumable=resumable)
            # What is stored may be further on than a run that stopped while reading it.
            if self._folder and not (self._recalling and ending == "interrupt"):
                try:
                    self._folder.finish(progress, results)
                except RunError as error:
                    failure = failure or error
        if self._on_progress:
            self._on_progress(progress)
        if failure:
            failure.results = results if self._episodes else None
            raise failure
        return results

    def _spans(self) -> Iterator[Span]:
        """Each stage has the blocks that it would have had as the last."""
        limits = [stage.limit for stage in self._stages] or [self._schedule.episodes]
        ends = [*(stage.first for stage in self._stages), math.inf][-len(limits) :]

        def in_order() -> Iterator[Span]:
            first = 0
            for limit, end in zip(limits, ends, strict=True):
                for span in spans(self._jobs[0], limit, first):
                    if span.first >= end:
                        break
                    first = span.end
                    yield span

        return in_order()

    def _rounds(self, spans: Iterator[Span]) -> Generator[tuple[Span, dict[int, Block]]]:
        """Each span, with the block of every agent that is active when its turn comes."""
        tally, folder = self._tally, self._folder
        if folder:
            for span in spans:
                if (stored := folder.recall(span, tally.active)) is None:
                    spans = chain([span], spans)
                    break
                yield span, stored
            else:
                return
        self._recalling = False
        while True:
            spans, ahead = tee(spans)
            with closing(self._played_rounds(ahead)) as rounds:
                for span, blocks in rounds:
                    next(spans)
                    yield span, blocks
                    # What was asked for ahead lacks an agent that has come back.
                    if not blocks.keys() >= set(tally.active):
                        break
                else:
                    return

    def _played_rounds(self, spans: Iterator[Span]) -> Generator[tuple[Span, dict[int, Block]]]:
        tally, folder = self._tally, self._folder
        tasks = (Task(agent, span) for span in spans for agent in tuple(tally.active))
        played = map_blocks(
            self._jobs,
            tasks,
            self._place,
            self._tick,
            lambda task: task.agent in tally.active,
            self._schedule.episodes,
        )
        blocks: dict[int, Block] = {}
        with closing(played), self._naming_agent(lambda: tally.active[len(blocks)]):
            for task, block in played:
                blocks[task.agent] = block
                if len(blocks) == len(tally.active):
                    if folder:
                        with self._interrupts.held():
                            folder.add(task.span, blocks)
                    yield task.span, blocks
                    blocks = {}

    @contextmanager
    def _naming_agent(self, playing: Callable[[], int]) -> Iterator[None]:
        try:
            yield
        except (AgentError, EnvError, SampleError) as error:
            if len(self._jobs) > 1:
                error.args = (f"With {self._jobs[playing()].name}: {error}",)
            raise

    def _fold(self, span: Span, blocks: dict[int, Block]) -> bool:
        """Returns whether the run is over. Episodes past that point are dropped."""
        used, over, playing = dict.fromkeys(blocks, 0), False, list(blocks)
        limit = self._schedule.episodes or math.inf
        try:
            while self._episodes < span.end and not over:
                stage = self._stages[0].first if self._stages else limit
                until = int(min(self._check_at, self._log_at, stage, span.end))
                rows = slice(self._episodes - span.first, until - span.first)
                active = set(self._tally.active)
                if playing := [i for i in playing if i in active]:
                    self._tally.update({i: blocks[i].values[rows] for i in playing})
                for i in playing:
                    if self._reached[i] < self._episodes:
                        self._skipped[i].append((self._reached[i], self._episodes))
                    used[i], self._reached[i] = rows.stop, until
                    self._played += until - self._episodes
                    if self._recalling:
                        self._recalled = self._played
                    self._steps += int(blocks[i].lengths[rows].sum())
                self._episodes = until
                over = self._at_milestone(limit)
        finally:
            for i, block in blocks.items():
                self._remarks[i].add(span, block, used[i])
        return over

    def _at_milestone(self, limit: float) -> bool:
        done, at_limit = False, self._episodes >= limit
        if self._episodes == self._check_at:
            self._check_at = self._schedule.next_check(self._episodes)
            done = self._tally.check()
        if self._enter_stages() or at_limit:
            done = self._tally.check()
        if self._episodes == self._log_at:
            self._log_at = self._schedule.next_log(self._episodes)
            if self._folder and not self._recalling:
                self._folder.log(self._progress())
        if not self._tally.active:
            return True
        return not self._stages and (at_limit or (done and not self._schedule.run_on))

    def _enter_stages(self) -> bool:
        entered = False
        while self._stages and self._stages[0].first == self._episodes:
            self._tally.aim(self._stages.popleft().goal)
            entered = True
        return entered

    def _tick(self) -> None:
        self._interrupts.check()
        now, seconds = time.monotonic(), self._schedule.seconds
        if seconds is not None and now - self._started >= seconds and not self._recalling:
            raise _TimeUpError
        if self._on_progress and now - self._reported >= _SECONDS_PER_REPORT:
            self._reported = now
            # Asking for results can update the tally.
            with self._interrupts.held():
                progress = self._progress()
            self._interrupts.check()
            self._on_progress(progress)

    def _progress(self) -> Progress:
        seconds = time.monotonic() - self._started
        results = self._tally.results()
        return Progress(seconds, results, self._played, self._steps, recalled=self._recalled)

    def _final(self, ending: str) -> Results:
        results = self._tally.results()
        results.seed, results.interrupted = self._jobs[0].seed, ending == "interrupt"
        results.failed = ending == "error"
        names = [job.name for job in self._jobs]

        def remarked(result: Result, measure: int) -> Result:
            notes = list(result.notes)
            if not result.converged and ending in _ENDINGS:
                notes.insert(0, _ENDINGS[ending].format(episodes=self._episodes))
            if not self._episodes:
                notes.append(
                    "No episode finished. If they can go on for ever, give the environment a time "
                    "limit, as with --env-arg max_episode_steps=1000."
                )
            remarks = self._remarks[0 if result.agent is None else names.index(result.agent)]
            return remarks.on(replace(result, notes=tuple(notes)), measure)

        measures = len(self._jobs[0].plan.measures)
        results[:] = [remarked(each, i % measures) for i, each in enumerate(results)]
        results.standings = tuple(
            replace(
                each,
                results=tuple(map(remarked, each.results, range(measures))),
                skipped=tuple(skipped),
            )
            for each, skipped in zip(results.standings, self._skipped, strict=False)
        )
        return results
