"""Ctrl-C ends a run at once, but never in the middle of an update."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from surefoot.core.deferred_interrupts import SIGNALS


class Interrupts:
    """Also stands in for SIGTERM's handler, where the program has made that the same as Ctrl-C."""

    def __init__(self) -> None:
        self._held = self._came = False

    def __enter__(self) -> "Interrupts":
        in_main = threading.current_thread() is threading.main_thread()
        self._signals = [
            number
            for number in SIGNALS
            if in_main and signal.getsignal(number) is signal.default_int_handler
        ]
        for number in self._signals:
            signal.signal(number, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        for number in self._signals:
            signal.signal(number, signal.default_int_handler)

    @contextmanager
    def held(self) -> Iterator[None]:
        """An interrupt that comes meanwhile waits for the next `check`."""
        before, self._held = self._held, True
        yield
        self._held = before

    def hold(self) -> None:
        """From now on, since the run is ending anyway."""
        self._held = True

    def check(self) -> None:
        """Also catches an interrupt that users' code swallowed."""
        if self._came:
            raise KeyboardInterrupt

    def _handle(self, *_: object) -> None:
        self._came = True
        if not self._held:
            self._held = True
            raise KeyboardInterrupt
