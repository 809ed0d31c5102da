"""What a Ray task does on its node.

It has a worker process play the blocks. So crashes and hangs are met as on one machine, and the
user's modules, folder and threads never touch a Ray worker that other tasks share.
"""

import pickle
import platform
import shutil
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple

from surefoot.core.block import Task
from surefoot.core.errors import RunError
from surefoot.sampling.places.carrying.parcel import Unpacked, unpack
from surefoot.sampling.places.order import POLL_SECONDS, Outcome
from surefoot.sampling.places.workers import Workers

_IDLE_SECONDS = 60
"""After which a worker ends, in case the run was killed."""


class Terms(NamedTuple):
    name: str
    """Of the run's folder on each node."""
    seed: int
    step_timeout: float


class Played(NamedTuple):
    outcomes: list[tuple[Task, Outcome]]
    seconds: float
    """Without the set-up."""


_lock = threading.Lock()
_kept: dict[str, "_Kept"] = {}


class _Kept:
    """A worker that waits for this Ray worker's next task, until the run's folder is gone."""

    def __init__(self, terms: Terms, parcel: Any) -> None:
        self._name, self._folder = terms.name, _folder(terms.name)
        if not self._folder.exists():
            unpack(parcel, self._folder)
        self.pool, self.used = Workers(terms.seed, terms.step_timeout, 1), time.monotonic()
        self.pool.start(lambda: Unpacked(self._folder))
        threading.Thread(target=self._expire, daemon=True).start()

    def close(self) -> None:
        if _kept.get(self._name) is self:
            del _kept[self._name]
        self.pool.close()

    def _expire(self) -> None:
        while True:
            time.sleep(2 * POLL_SECONDS)
            with _lock:
                if not self._folder.exists() or time.monotonic() - self.used > _IDLE_SECONDS:
                    return self.close()


def play(parcel: Any, order: bytes) -> Played:
    """The order is a pickle, so that Ray needs none of Surefoot's classes to start the task."""
    terms, tasks = pickle.loads(order)
    with _lock:
        if terms.name not in _kept:
            _kept[terms.name] = _Kept(terms, parcel)
        kept = _kept[terms.name]
        try:
            return _play(kept.pool, tasks)
        except BaseException:
            kept.close()
            raise
        finally:
            kept.used = time.monotonic()


def _play(pool: Workers, tasks: list[Task]) -> Played:
    outcomes: dict[Task, Outcome] = {}
    waiting, began = iter(tasks), time.monotonic()
    while len(outcomes) < len(tasks):
        if not pool.alive and pool.problem:
            error = RunError(
                f"The run cannot be set up on the Ray node {platform.node()}: {pool.problem}\n"
                "Each node needs the packages that your code imports, and any file that is not "
                "sent to it."
            )
            return Played([(task, outcomes.get(task, error)) for task in tasks], 0)
        began = began if pool.ready else time.monotonic() + POLL_SECONDS
        pool.take(waiting)
        outcomes.update(finished := pool.collect(POLL_SECONDS))
        if not finished:
            # Ray would kill this process instead, and with it the search for the episode.
            pool.kill_hogs()
        # The run ends at an agent's first error, and each further crash or hang would take long.
        failed = {
            task.agent: (task.span, outcome)
            for task in reversed(tasks)
            if isinstance(outcome := outcomes.get(task), BaseException)
        }
        open_tasks = [task for task in tasks if task not in outcomes]
        if open_tasks and all(
            task.agent in failed and task.span > failed[task.agent][0] for task in open_tasks
        ):
            outcomes |= {task: failed[task.agent][1] for task in open_tasks}
            pool.abandon()
    return Played(list(outcomes.items()), max(time.monotonic() - began, 0))


def clear(name: str) -> None:
    shutil.rmtree(_folder(name), ignore_errors=True)


def _folder(name: str) -> Path:
    import ray

    return Path(ray.get_runtime_context().get_temp_dir(), name)
