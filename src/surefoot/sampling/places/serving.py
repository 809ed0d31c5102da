"""What a worker process does: set the jobs up, then play the blocks that it is sent."""

import ctypes
import gc
import math
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import Enum, auto
from multiprocessing.connection import Connection
from types import FrameType
from typing import Any, NamedTuple

from surefoot.core.block import Task
from surefoot.core.capacity import own_memory
from surefoot.core.deferred_interrupts import SIGNALS
from surefoot.core.errors import SurefootError, describe
from surefoot.sampling.job import Job
from surefoot.sampling.places.carrying.left_behind import missed
from surefoot.sampling.places.descriptors import read_apart
from surefoot.sampling.places.hangs import current_call, is_loop, look_every, seeds_in
from surefoot.sampling.places.order import Outcome
from surefoot.sampling.places.player import Player, narrowed, one_by_one

UNKNOWN, SEVERAL = -1, -2
_PR_SET_PDEATHSIG = 1
_INHERITED = 2**29
"""Bytes that a fork may come to copy. The rest, such as a replay buffer, stays shared."""


class Pulse(ctypes.Structure):
    """Memory that a worker shares with its parent, who can still read it after a crash."""

    _fields_ = (
        ("beats", ctypes.c_int64),  # stands still while one call lasts
        ("seed", ctypes.c_int64),  # of the episode being played, or UNKNOWN or SEVERAL
        ("calls", ctypes.c_int64),  # since a traced block began
        ("stop", ctypes.c_bool),
    )


class Mode(Enum):
    QUICK = auto()
    TRACED = auto()
    """The pulse follows each call, which is slow."""
    ALONE = auto()
    """Traced, and one episode at a time. It gives no block."""


class Greeting(NamedTuple):
    problem: str | None = None
    """Why the jobs cannot be set up. It may also come later, in place of a block."""
    memory: int = 0
    """The bytes that the worker will need, or 0 if it has not measured that."""


class _Stop(BaseException):
    pass


def serve(
    pipe: Connection,
    pulse: Pulse,
    parent: int,
    step_timeout: float,
    jobs: Sequence[Job] | None,
    measure: bool,
) -> None:
    """Without `jobs`, it asks for a function that loads them. A fork measures only if told to."""
    # A fork must not finalise its parent's garbage, which may have files to flush or delete.
    gc.freeze()
    if torch := sys.modules.get("torch"):
        # It would wait for ever for threads that only the parent has.
        torch.set_num_threads(1)
    _leave_signals_to(parent)
    watched = pulse, parent, threading.get_ident(), look_every(step_timeout)
    threading.Thread(target=_beat, args=watched, daemon=True).start()
    with suppress(EOFError, OSError, _Stop):
        if player := _greet(pipe, jobs, measure):
            try:
                while order := pipe.recv():
                    outcome = _outcome(player, pulse, *order)
                    pipe.send(Greeting(missed[0]) if missed else outcome)
            finally:
                with suppress(Exception):
                    player.close()
    with suppress(Exception):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(0)


def _leave_signals_to(parent: int) -> None:
    # Not SIG_IGN, which a simulator started from here would inherit.
    for number in SIGNALS:
        signal.signal(number, lambda *_: None)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
    if sys.platform == "linux":
        # Unlike the thread that looks for the parent, this also ends a hang in C code.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _beat(pulse: Pulse, parent: int, thread: int, seconds: float) -> None:
    last = None
    while _lives(parent):
        time.sleep(seconds)
        if (call := current_call(thread)) is None or call != last:
            pulse.beats += 1
        last = call
    os._exit(1)


def _lives(parent: int) -> bool:
    if os.name == "posix":
        return os.getppid() == parent
    import psutil

    return bool(psutil.pid_exists(parent))


def _greet(pipe: Connection, jobs: Sequence[Job] | None, measure: bool) -> Player | None:
    if jobs is not None:
        read_apart()
        player = Player(jobs)
        greeting = Greeting(memory=_memory_needed(player, _INHERITED) if measure else 0)
    else:
        pipe.send(None)
        load: Callable[[], Sequence[Job]] = pipe.recv()
        try:
            player = Player(load())
            greeting = Greeting(memory=_memory_needed(player))
        except Exception as error:
            problem = str(error) if isinstance(error, SurefootError) else describe(error)
            pipe.send(Greeting(next(iter(missed), problem)))
            return None
    # Simulators written in Python make many short-lived objects, and few of them form cycles.
    gc.freeze()
    gc.set_threshold(50_000)
    pipe.send(greeting)
    return player


def _memory_needed(player: Player, most_inherited: float = math.inf) -> int:
    """Once all copies of the environment are made, judging by the second."""
    shared = max(own_memory() - most_inherited, 0)
    lanes, _ = player.set_up(0)
    before = own_memory()
    lanes.open(min(2, lanes.most))
    return int(before - shared + max(own_memory() - before, 0) * (lanes.most - 1))


def _outcome(player: Player, pulse: Pulse, task: Task, mode: Mode) -> Outcome | None:
    def tick() -> None:
        if pulse.stop:
            raise _Stop

    def trace(frame: FrameType, *_: object) -> None:
        for loop in (frame, frame.f_back):
            if loop is not None and is_loop(loop):
                seeds = seeds_in(loop)
                pulse.seed = seeds[0] if len(seeds) == 1 else SEVERAL
                pulse.calls += 1
                break

    tick()
    pulse.seed, pulse.calls = UNKNOWN, 0
    tracer: Any = sys.gettrace()
    try:
        if mode is not Mode.QUICK:
            sys.settrace(trace)
        if mode is not Mode.ALONE:
            return narrowed(lambda each: player.play(each, tick), task, player.jobs[0].seed)
        for one in one_by_one(task):
            player.play(one, tick)
    except (Exception, KeyboardInterrupt, SystemExit) as error:
        return _portable(error)
    finally:
        sys.settrace(tracer)
    return None


def _portable(error: BaseException) -> BaseException:
    """A pickle drops the traceback, and not every exception survives one."""
    story = "".join(traceback.format_exception(error))
    try:
        copy: BaseException = pickle.loads(pickle.dumps(error))
    except Exception:
        copy = RuntimeError(describe(error))
    copy.add_note(f"In a worker:\n{story}")
    return copy
