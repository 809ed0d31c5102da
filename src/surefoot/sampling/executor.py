"""Blocks in order, from this process, from workers or from Ray. Which one changes no value."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from surefoot.core.block import Block, Task
from surefoot.sampling.job import Job
from surefoot.sampling.places.hangs import DEFAULT_STEP_TIMEOUT
from surefoot.sampling.places.here import play_here
from surefoot.sampling.places.local import Local
from surefoot.sampling.places.order import in_order
from surefoot.sampling.places.player import Player
from surefoot.sampling.places.threads import one_thread
from surefoot.sampling.randomness import globals_restored


@dataclass(frozen=True)
class Place:
    workers: int | None = None
    """None is as many as this process may use."""
    ray: str | None = None
    """A cluster's address."""
    step_timeout: float | None = None
    """Seconds that one call to the environment or the agent may take. None is the default."""


def map_blocks(
    jobs: Sequence[Job],
    tasks: Iterator[Task],
    place: Place,
    tick: Callable[[], None],
    wanted: Callable[[Task], bool],
    end: int | None = None,
) -> Generator[tuple[Task, Block]]:
    """`tick` may raise to end the run. `end` is an episode number that no task goes past.

    A task that is no longer `wanted` when its turn comes gives nothing, not even its error.
    """
    step_timeout = place.step_timeout or DEFAULT_STEP_TIMEOUT
    with globals_restored():
        if place.ray is not None:
            from surefoot.sampling.places.cluster import open_cluster

            with open_cluster(place.ray, jobs, step_timeout, place.workers) as cluster:
                yield from in_order(cluster, tasks, tick, wanted)
            return
        with one_thread(), closing(Player(jobs)) as player:
            if place.workers == 1:
                yield from play_here(player, filter(wanted, tasks), step_timeout, tick)
                return
            with closing(Local(player, place.workers, step_timeout, tick)) as local:
                yield from local.play(tasks, wanted, end)
