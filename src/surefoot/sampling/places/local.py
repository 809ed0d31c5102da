"""Playing in this process until a run has proved long enough, and then on workers."""

import time
import warnings
from collections.abc import Callable, Generator, Iterator
from functools import cached_property
from itertools import chain, tee
from math import inf
from typing import TYPE_CHECKING

from surefoot.core.block import Block, Task
from surefoot.sampling.places.descriptors import Use, hazards
from surefoot.sampling.places.hangs import hangs_noticed
from surefoot.sampling.places.here import HandOverError, play_here
from surefoot.sampling.places.order import POLL_SECONDS, in_order
from surefoot.sampling.places.ownership import OWN_PROCESS
from surefoot.sampling.places.player import Player
from surefoot.sampling.randomness import globals_restored

if TYPE_CHECKING:
    from surefoot.sampling.places.carrying.luggage import Luggage
    from surefoot.sampling.places.workers import Workers

_FIRST_LOOK = 0.02
"""Seconds after which forks may take over, if they would run no code of the user's."""
_HEAD_START = 0.15
"""The same for all else. Until then, what the user's functions collect is complete."""
_WORTH_FORKS, _WORTH_PROCESSES = 0.1, 1.2
"""Seconds of work that must be left, or the workers would cost more than they save."""

_Wanted = Callable[[Task], bool]
_Played = Generator[tuple[Task, Block], None, Iterator[Task] | None]


class Local:
    def __init__(
        self, player: Player, count: int | None, step_timeout: float, tick: Callable[[], None]
    ) -> None:
        self._player, self._count, self._tick = player, count, tick
        self._jobs, self._step_timeout = player.jobs, step_timeout
        self._began = self._polled = time.monotonic()
        self._first: int | None = None
        self._to_come = inf
        """The episodes after the present block, for each one that has been played."""
        self._started = self._warned = False
        self._hazards: set[Use] = set()

    @cached_property
    def _pool(self) -> "Workers":
        from surefoot.sampling.places.workers import Workers

        return Workers(self._jobs[0].seed, self._step_timeout, self._count)

    @cached_property
    def _luggage(self) -> "Luggage":
        from surefoot.sampling.places.carrying.luggage import Luggage

        return Luggage(self._jobs, self._player.set_up(0)[0])

    def play(
        self, tasks: Iterator[Task], wanted: _Wanted, end: int | None
    ) -> Iterator[tuple[Task, Block]]:
        left: Iterator[Task] | None = tasks
        if OWN_PROCESS.get():
            self._hazards = hazards()
        # A fork stands in for the command until other workers are ready, and may crash instead.
        if not (OWN_PROCESS.get() and self._pool.fork(self._jobs)):
            left = yield from self._until_workers_are_ready(tasks, wanted, end)
        if left is not None:
            left = yield from self._on_workers(left, wanted)
        if left is not None:
            yield from self._here(left, wanted, self._tick)

    def close(self) -> None:
        if "_pool" in vars(self):
            self._pool.close()

    def _until_workers_are_ready(
        self, tasks: Iterator[Task], wanted: _Wanted, end: int | None
    ) -> _Played:
        """Returns the tasks that are left, or None if there are none."""
        left = yield from self._for_a_while(tasks, wanted, end, _FIRST_LOOK, _WORTH_FORKS)
        if left is None:
            return None
        from surefoot.sampling.places.worker import can_fork

        if not self._luggage.is_all_library:
            left = yield from self._for_a_while(left, wanted, end, _HEAD_START, _WORTH_FORKS)
            if left is None:
                return None
        self._hazards = hazards()
        if can_fork() and self._allow_forks() and self._pool.fork(self._jobs):
            self._start()
            return left
        left = yield from self._for_a_while(left, wanted, end, _HEAD_START, _WORTH_PROCESSES)
        if left is None:
            return None
        with hangs_noticed(self._step_timeout):
            self._luggage.try_out()
        self._start()
        return (yield from self._here(left, wanted, self._tick_polling))

    def _on_workers(self, tasks: Iterator[Task], wanted: _Wanted) -> _Played:
        """Returns the tasks that are left, if the workers turn out to lack something."""
        tasks, unplayed = tee(tasks)
        try:
            for task, block in in_order(self._pool, tasks, self._tick_waiting, wanted):
                next(each for each in unplayed if each == task)
                yield task, block
        except HandOverError:
            return unplayed
        return None

    def _allow_forks(self) -> bool:
        """Users' code may hold a file or a connection, which two forks would use at once."""
        luggage = self._luggage
        allowed = (
            luggage.is_sealed
            or not self._hazards
            or (self._hazards == {Use.WRITTEN} and luggage.is_whole)
        )
        if allowed:
            self._pool.allow_forks(sealed=luggage.is_sealed)
        return allowed

    def _for_a_while(
        self, tasks: Iterator[Task], wanted: _Wanted, end: int | None, least: float, worth: float
    ) -> _Played:
        """Until `least` seconds have gone, and over `worth` seconds seem to be left."""

        def stop_if_due(least: float, worth: float) -> None:
            gone = time.monotonic() - self._began
            if gone >= least and gone * self._to_come >= worth:
                raise HandOverError

        def before(task: Task) -> None:
            first = self._first = task.span.first if self._first is None else self._first
            size = task.span.size / len(self._jobs)
            done = task.span.first - first + task.agent * size
            # A first block that is still under way may have far to go.
            self._to_come = ((end or inf) - first - done - size) / (done or size / 8)
            stop_if_due(least, worth)

        def tick() -> None:
            self._tick()
            # Later than between blocks, since what was played of this one is lost.
            stop_if_due(2 * least, 2 * worth)

        return (yield from self._here(tasks, wanted, tick, before))

    def _here(self, tasks: Iterator[Task], wanted: _Wanted, *ticks: Callable[..., None]) -> _Played:
        try:
            yield from play_here(self._player, filter(wanted, tasks), self._step_timeout, *ticks)
        except HandOverError as error:
            return chain(error.unplayed, tasks)
        return None

    def _tick_polling(self) -> None:
        self._tick()
        if time.monotonic() - self._polled >= POLL_SECONDS / 10:
            # Starting processes must not draw from the block's generators.
            with globals_restored():
                self._pool.collect(0)
            self._warn()
            if self._pool.ready:
                raise HandOverError
            self._polled = time.monotonic()

    def _tick_waiting(self) -> None:
        self._tick()
        gone = time.monotonic() - self._began if self._pool.alive else inf
        due = not self._started and gone >= 2 * _FIRST_LOOK
        if due and (self._allow_forks() or gone >= _HEAD_START):
            self._start()
        self._warn()
        if self._pool.lacks and not self._pool.alive:
            raise HandOverError
        self._pool.require_workers()

    def _start(self) -> None:
        self._started = True
        self._pool.start(self._luggage.pack)

    def _warn(self) -> None:
        if self._pool.problem and not self._warned:
            self._warned = True
            warnings.warn(
                "Sampling in one process, since the job cannot be sent to workers: "
                f"{self._pool.problem}. The results are the same, but take longer.",
                stacklevel=1,
            )
