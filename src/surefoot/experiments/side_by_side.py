"""An experiment's independent runs, here, in worker processes or on Ray."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from typing import TypeVar

from surefoot.core.counts import require_count
from surefoot.core.errors import RunError
from surefoot.sampling.places.calls import map_calls

_T = TypeVar("_T")
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def map_runs(
    runs: Sequence[Callable[[], _T]], workers: int | None, ray: str | None
) -> Generator[tuple[int, _T]]:
    """Each run's number and result, as they finish. Closing this ends the rest."""
    require_count("workers", workers)
    if ray is not None or min(workers or 1, len(runs)) < 2:
        yield from map_calls(runs, ray)
        return
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(min(workers or 1, len(runs)), env=_ONE_THREAD)
    try:
        numbers = {pool.submit(run): number for number, run in enumerate(runs)}
        yield from ((numbers[each], each.result()) for each in as_completed(numbers))
    except BrokenExecutor as error:
        raise RunError(
            "A worker died, perhaps for lack of memory. Give fewer --workers."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)
