"""One thread for matrix products: more would change the order of sums, and so the last digits."""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController


def one_thread() -> AbstractContextManager[Any]:
    limit: AbstractContextManager[Any] = _controller(len(sys.modules)).limit(limits=1)
    return limit


@lru_cache(1)
def _controller(modules: int) -> ThreadpoolController:
    """Finding the loaded libraries takes milliseconds, and only an import brings a new one."""
    return ThreadpoolController()
