"""Blocks played in the calling process."""

from collections.abc import Callable, Iterator

from surefoot.core.block import Block, Task
from surefoot.sampling.places.hangs import Watchdog
from surefoot.sampling.places.ownership import named_in_a_crash
from surefoot.sampling.places.player import Player, narrowed


class HandOverError(Exception):
    """A tick raises this to break off, so that the remaining blocks can be played elsewhere."""

    def __init__(self) -> None:
        self.unplayed: list[Task] = []


def play_here(
    player: Player,
    tasks: Iterator[Task],
    step_timeout: float,
    on_tick: Callable[[], None],
    before: Callable[[Task], None] = lambda _: None,
) -> Iterator[tuple[Task, Block]]:
    seed = player.jobs[0].seed

    # The watchdog knows it by this name, and does not take it for a step.
    def tick() -> None:
        on_tick()

    def play(task: Task) -> Block:
        words = (
            f"episodes {task.span.first} to {task.span.end - 1} of --seed {seed}. "
            "A worker can tell which, so try --workers 2"
        )
        with watchdog.naming_seeds():
            return named_in_a_crash(words, lambda: player.play(task, tick))

    with Watchdog(step_timeout) as watchdog:
        for task in tasks:
            try:
                before(task)
                # Also here, since a block of short episodes may end before its first tick.
                tick()
                block = narrowed(play, task, seed)
            except HandOverError as error:
                error.unplayed.append(task)
                raise
            yield task, block
