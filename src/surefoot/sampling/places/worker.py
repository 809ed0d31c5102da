"""One worker process, as its parent sees it."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.reduction import ForkingPickler
from multiprocessing.sharedctypes import RawValue
from pathlib import Path
from typing import Any

from surefoot.core.block import Task
from surefoot.core.deferred_interrupts import SIGNALS
from surefoot.sampling.job import Job
from surefoot.sampling.places.hangs import Patience
from surefoot.sampling.places.losses import KILLED, Loss
from surefoot.sampling.places.serving import Mode, Pulse, serve

_SETTINGS = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
) | {"PYGAME_HIDE_SUPPORT_PROMPT": "1"}
_SECONDS_TO_CLOSE = 1.0


class _Shared:
    """Arrives as the shared memory itself, which loky's own pickler cannot send."""

    def __init__(self, memory: object) -> None:
        self._memory = memory

    def __reduce__(self) -> Any:
        return pickle.loads, (bytes(ForkingPickler.dumps(self._memory)),)


class Worker:
    """With `jobs` it is a fork of this process, which has them already."""

    def __init__(
        self, step_timeout: float, jobs: Sequence[Job] | None = None, measure: bool = False
    ) -> None:
        self.forked, self.ready = jobs is not None, False
        self.tasks: deque[Task] = deque()
        """It is playing the first."""
        self._pulse: Any = RawValue(Pulse)
        self._patience = Patience(step_timeout)
        self.pipe, theirs = multiprocessing.Pipe()
        pulse = self._pulse if self.forked else _Shared(self._pulse)
        arguments = theirs, pulse, os.getpid(), step_timeout, jobs, measure
        self._process: Any
        if sys.platform == "linux" and self.forked:
            self._process = multiprocessing.get_context("fork").Process(None, serve, args=arguments)
        else:
            from loky.backend import get_context

            # Unlike the standard library's, these do not run the user's script again.
            self._process = get_context("loky").Process(None, serve, args=arguments, env=_SETTINGS)
        with theirs, _signals_blocked(self.forked):
            self._process.start()

    def give(self, task: Task, mode: Mode) -> None:
        self.tasks.append(task)
        self.send((task, mode))

    def send(self, message: object) -> None:
        # A death shows in `loss`.
        with suppress(OSError):
            self.pipe.send(message)

    def messages(self) -> Iterator[Any]:
        with suppress(EOFError, OSError):
            while self.pipe.poll():
                yield self.pipe.recv()

    def loss(self) -> Loss | None:
        """How it ended, if it has died or hangs."""
        pulse, status = self._pulse, self._process.exitcode
        state = (pulse.beats, self.tasks[0]) if self.tasks else None
        if status is None and not self._patience.runs_out(state):
            return None
        if status is None and self._is_stopped():
            status = KILLED
        return Loss(status, pulse.seed, pulse.calls)

    def _is_stopped(self) -> bool:
        import psutil

        return bool(psutil.Process(self._process.pid).status() == psutil.STATUS_STOPPED)

    def family(self) -> list[Any]:
        """Itself, and the simulators that it has started."""
        import psutil

        with suppress(psutil.Error):
            if self._process.exitcode is None:
                own = psutil.Process(self._process.pid)
                return [own, *own.children(recursive=True)]
        return []


def end(workers: Sequence[Worker], *, patiently: bool = True) -> None:
    """With patience, they have a moment to close their environments."""
    import psutil

    processes = [each for worker in workers for each in worker.family()]
    try:
        closing = [worker for worker in workers if patiently and worker.ready]
        for worker in closing:
            worker._pulse.stop = True
            worker.send(None)
        deadline = time.monotonic() + _SECONDS_TO_CLOSE
        for worker in closing:
            while worker._process.exitcode is None and time.monotonic() < deadline:
                time.sleep(0.001)
    finally:
        for each in processes:
            with suppress(psutil.Error):
                each.kill()
        for worker in workers:
            worker._process.join()
            worker.pipe.close()


def can_fork() -> bool:
    """A fork lacks other threads, so any locks they hold stay shut. Nor can it use a GPU."""
    torch = sys.modules.get("torch")
    return (
        sys.platform == "linux"
        and threading.active_count() == 1
        and not (torch and torch.cuda.is_initialized())
    )


def fork(step_timeout: float, jobs: Sequence[Job], *, measure: bool, sealed: bool) -> Worker | None:
    """None unless that is safe. Jobs that are `sealed` need no library's own threads."""
    threads = Path("/proc/self/task")
    if not can_fork() or not threads.is_dir():
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            worker = Worker(step_timeout, jobs, measure)
    # The assertion is for a daemon process, which may have no children.
    except (OSError, AssertionError):
        return None
    if sealed:
        return worker
    # Counted afterwards, since BLAS ends its own threads for a fork, and they take a moment to go.
    for _ in range(5):
        if len(list(threads.iterdir())) == 1:
            return worker
        time.sleep(0.001)
    end([worker], patiently=False)
    return None


@contextmanager
def _signals_blocked(forked: bool) -> Iterator[None]:
    """A worker inherits this, so Ctrl-C cannot make it print a traceback while it starts."""
    if sys.platform == "win32":
        yield
        return
    if not forked:
        from multiprocessing import resource_tracker

        from loky.backend import resource_tracker as lokys_tracker

        # Starting these helper processes unblocks the signals, so they go first.
        resource_tracker.ensure_running()
        lokys_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
