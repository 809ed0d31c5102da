"""Independent calls of Surefoot's own functions, here or as Ray tasks."""

import pickle
from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeVar

from surefoot.core.deferred_interrupts import interrupts_deferred
from surefoot.core.errors import RunError, SurefootError
from surefoot.sampling.places.connection import connected, lost, remote, result_of
from surefoot.sampling.places.order import POLL_SECONDS

_T = TypeVar("_T")


def map_calls(calls: Sequence[Callable[[], _T]], address: str | None) -> Generator[tuple[int, _T]]:
    """Each call's number and result, as they finish. Closing this cancels the rest."""
    if address is None:
        yield from enumerate(each() for each in calls)
        return
    with connected(address) as ray:
        task, running = remote(ray, __name__, call.__name__), dict[Any, int]()
        try:
            with interrupts_deferred():
                running.update((task.remote(pickle.dumps(x)), i) for i, x in enumerate(calls))
            while running:
                with interrupts_deferred():
                    finished, _ = ray.wait(list(running), timeout=POLL_SECONDS)
                for done in finished:
                    yield running.pop(done), _result(ray, done)
        finally:
            with interrupts_deferred():
                for each in running:
                    # By force, since training takes an interrupt as its own end and goes on.
                    ray.cancel(each, force=True)


def call(pickled: bytes) -> Any:
    try:
        return pickle.loads(pickled)()
    except SurefootError as error:
        return error


def _result(ray: Any, done: Any) -> Any:
    try:
        result = result_of(ray, done)
    except ray.exceptions.RayError as error:
        raise RunError(lost(error)) from error
    if isinstance(result, SurefootError):
        raise result
    return result
