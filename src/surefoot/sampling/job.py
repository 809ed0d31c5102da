"""The unit of sampling. A block's values depend on the job and the block's number alone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from surefoot.core.block import Span
from surefoot.core.policy import Policy
from surefoot.logic.perception import Perceive
from surefoot.sampling.lanes import Lanes
from surefoot.sampling.plan import Plan


@dataclass(frozen=True)
class Job:
    """Everything that a process needs to run any block. It travels to workers as a pickle."""

    lanes: Callable[[], Lanes]
    policy: Policy
    plan: Plan
    seed: int
    max_steps: int
    perceive: Perceive | None = None
    read_state: Callable[[Any], Sequence[int]] | None = None
    guarded: bool = False
    """Whether each environment is in a guard's wrapper, which decides and then executes."""
    assume_independent: bool = False
    smallest_block: int = 4
    width: int = 64
    """How many episodes run side by side, and so the block size from which batches are full."""
    batch: int = 1
    """No block but the last is smaller. More than 1 where policy calls outweigh the simulator."""
    native: bool = False
    """Whether blocks are played as waves of arrays, which gives the same episodes."""
    smallest_wave: int = 256
    """The size of the first native blocks. A step costs nearly as much for few copies as many."""
    largest_wave: int = 1024
    scouts: bool = False
    """Whether waves start small: an endless episode holds up its wave, and a timeout loses it."""
    name: str = "agent"
    """The agent's, as results and messages give it."""
    notes: tuple[str, ...] = ()
    """What every result from this job has to say."""


def spans(job: Job, limit: int | None, first: int = 0) -> Iterator[Span]:
    """Small at first, for slow environments, and never more than a few percent of a long run.

    They shrink again before the limit, so that no worker is left with a long last block. Batch
    size moves a network's output slightly, so the number of workers has no say here.
    """
    smallest = job.smallest_block
    while limit is None or first < limit:
        if job.native:
            size = min(max(min(first, 1024), first // 4, job.smallest_wave), job.largest_wave)
            size = min(size, max(first, 32) if first else 1) if job.scouts else size
        else:
            size = max(min(first // 4, job.width), min(first // 32, 2048), 1)
            size = size if limit is None else min(size, max((limit - first) // 4, 1))
            size = max(size, job.batch)
        size = -(-size // smallest) * smallest
        if limit is not None and first + size >= limit:
            yield Span(first, limit - first)
            return
        yield Span(first, size)
        first += size
