"""A pool of worker processes on this machine, in which one that dies costs only its block."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from heapq import heappop, heappush
from multiprocessing.connection import wait

import psutil

from surefoot.core.block import Task
from surefoot.core.capacity import free_memory, own_memory, usable_cores
from surefoot.core.deferred_interrupts import interrupts_deferred
from surefoot.core.errors import EnvError, describe
from surefoot.sampling.job import Job
from surefoot.sampling.places.losses import Case, Loss, ending
from surefoot.sampling.places.order import POLL_SECONDS, Outcome
from surefoot.sampling.places.serving import Greeting, Mode
from surefoot.sampling.places.worker import Worker, end, fork

Loader = Callable[[], Sequence[Job]]
_QUEUED_PER_WORKER = 2
_MOST_FALSE_STARTS = 8
_MEMORY_SHARE = 0.8


class Workers:
    """A `Pool`. Without a `count` it has as many workers as cores and memory allow."""

    def __init__(self, seed: int, step_timeout: float, count: int | None) -> None:
        self._seed, self._step_timeout, self._asked = seed, step_timeout, count
        self._workers: list[Worker] = []
        self._count = 1
        self._pack: Callable[[], Loader] | None = None
        self._load: Loader | None = None
        self._own_jobs: Sequence[Job] | None = None
        self._all_may_fork = self._sealed = False
        self._memory = self._false_starts = 0
        self._cases: dict[Task, Case] = {}
        self._again: list[tuple[int, Task]] = []
        self._checked = time.monotonic()
        self.problem: str | None = None
        """Why no new process can have the jobs."""
        self.lacks = False
        """Whether that came out only when an episode asked for something that was not sent."""

    @property
    def slots(self) -> int:
        return self._count * _QUEUED_PER_WORKER

    @property
    def alive(self) -> bool:
        return bool(self._workers)

    @property
    def ready(self) -> bool:
        return any(worker.ready for worker in self._workers)

    @property
    def _awaits_measure(self) -> bool:
        # After a false start, such as a failed measurement, the estimate has to do.
        return (
            self._all_may_fork and self._asked is None and not (self._memory or self._false_starts)
        )

    def allow_forks(self, *, sealed: bool) -> None:
        """For jobs that hold nothing that two forks would use at once. Any may have one fork."""
        self._all_may_fork, self._sealed = True, sealed

    def fork(self, jobs: Sequence[Job]) -> bool:
        """Tries for a worker that needs no time to start."""
        measure, sealed = self._awaits_measure, self._sealed
        with interrupts_deferred():
            if worker := fork(self._step_timeout, jobs, measure=measure, sealed=sealed):
                self._workers.append(worker)
        self._own_jobs = jobs if worker else None
        self._all_may_fork &= worker is not None
        return worker is not None

    def start(self, pack: Callable[[], Loader]) -> None:
        """Does not wait for the processes. None starts if this one samples on the only core."""
        # Until a worker has measured its need: twice this process, which holds the same things.
        self._count = self._room(2 * own_memory())
        if self._asked is None and usable_cores() == 1 and self._own_jobs is None:
            return
        self._pack = pack
        self._fill()

    def take(self, tasks: Iterator[Task]) -> None:
        # A block that waits behind another could have gone to a worker that is about to start.
        starting = len(self._workers) < self._count or not all(x.ready for x in self._workers)
        for depth in range(1 if starting else _QUEUED_PER_WORKER):
            for worker in self._workers:
                if worker.ready and len(worker.tasks) == depth:
                    task = heappop(self._again)[1] if self._again else next(tasks, None)
                    if task is None:
                        return
                    worker.give(task, self._cases[task].mode if task in self._cases else Mode.QUICK)

    def collect(self, seconds: float) -> list[tuple[Task, Outcome]]:
        outcomes: list[tuple[Task, Outcome]] = []
        readable = wait([worker.pipe for worker in self._workers], seconds)
        if check_all := time.monotonic() - self._checked >= POLL_SECONDS / 2:
            self._checked = time.monotonic()
        for worker in [each for each in self._workers if check_all or each.pipe in readable]:
            if worker not in self._workers:
                continue
            # Asked first, so that all it sent before it died is read.
            loss = worker.loss()
            for message in worker.messages():
                if worker.ready and isinstance(message, Greeting):
                    self._give_up(message.problem)
                    break
                if worker.ready:
                    outcomes.append(self._finish(worker.tasks.popleft(), message))
                    loss = loss if loss and loss.status is not None else None
                else:
                    self._welcome(worker, message)
            if loss and worker in self._workers:
                outcomes += self._bury(worker, loss)
        self._fill()
        return outcomes

    def kill_hogs(self) -> None:
        """A worker that has taken nearly all that there was, before someone else is killed."""
        free = free_memory()
        if free < psutil.virtual_memory().total / 10:
            for family in (worker.family() for worker in self._workers):
                if family and sum(own_memory(each.pid) for each in family) > 4 * free:
                    with suppress(psutil.Error):
                        family[0].kill()

    def require_workers(self) -> None:
        if not self._workers:
            raise EnvError(f"No worker process can be started: {self.problem}")

    def abandon(self) -> None:
        """Drops the blocks in hand. New workers start when it is next asked to collect."""
        self.close()
        self._again.clear()
        self._cases.clear()

    def close(self) -> None:
        workers, self._workers = self._workers, []
        with interrupts_deferred():
            end(workers)

    def _finish(self, task: Task, outcome: Outcome | None) -> tuple[Task, Outcome]:
        self._false_starts = 0
        case = self._cases.pop(task, None)
        if outcome is None:
            assert case is not None
            return task, case.error()
        return task, outcome

    def _welcome(self, worker: Worker, greeting: Greeting | None) -> None:
        if greeting is None:
            worker.send(self._load)
        elif greeting.problem is not None:
            self.problem = greeting.problem
            self._dismiss(worker)
        else:
            worker.ready = True
            if greeting.memory and not self._memory:
                self._memory = greeting.memory
                self._count = self._room(self._memory)

    def _give_up(self, problem: str | None) -> None:
        """On new processes. A fork has all that this process has."""
        self.problem, self.lacks = problem, True
        for worker in [each for each in self._workers if not each.forked]:
            self._dismiss(worker)
            for task in worker.tasks:
                heappush(self._again, (task.span.first, task))

    def _bury(self, worker: Worker, loss: Loss) -> list[tuple[Task, Outcome]]:
        self._dismiss(worker)
        if self._memory:
            self._count = self._room(self._memory)
        outcomes = []
        if not worker.ready:
            self._false_starts += 1
            if self._false_starts >= _MOST_FALSE_STARTS * self._count:
                self.problem = f"workers die while they start ({ending(loss.status or 0)})"
        elif worker.tasks:
            task = worker.tasks[0]
            case = self._cases.setdefault(task, Case(task, self._seed, self._step_timeout))
            if error := case.add(loss):
                outcomes.append(self._finish(worker.tasks.popleft(), error))
        for task in worker.tasks:
            heappush(self._again, (task.span.first, task))
        return outcomes

    def _dismiss(self, worker: Worker) -> None:
        with interrupts_deferred():
            self._workers.remove(worker)
            end([worker], patiently=False)

    def _fill(self) -> None:
        idle = sorted((x for x in self._workers if not x.tasks), key=lambda x: (x.ready, x.forked))
        for worker in idle[: max(len(self._workers) - self._count, 0)]:
            self._dismiss(worker)
        while len(self._workers) < self._count:
            # Forks are busy at once, and a busy one is not dismissed. So one measures first.
            if self._awaits_measure and self._own_jobs and len(self._workers) > 1:
                return
            forked = any(worker.forked for worker in self._workers)
            if self._own_jobs and (self._all_may_fork or not forked) and self.fork(self._own_jobs):
                continue
            if self._pack is None or self.problem:
                return
            try:
                self._load = self._load or self._pack()
                with interrupts_deferred():
                    self._workers.append(Worker(self._step_timeout))
            # Whatever pickling raises, and a daemon process may have no children.
            except Exception as error:
                self.problem = describe(error)

    def _room(self, need: int) -> int:
        if self._asked is not None:
            return self._asked
        held = sum(own_memory(each.pid) for worker in self._workers for each in worker.family())
        return max(1, min(usable_cores(), int(_MEMORY_SHARE * (free_memory() + held) / need)))
