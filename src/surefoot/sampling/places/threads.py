"""One thread for matrix products: more would change the order of sums, and so the last digits."""

import sys
from contextlib import AbstractContextManager
from typing import Any

from threadpoolctl import ThreadpoolController

_found: dict[int, ThreadpoolController] = {}
"""By the number of modules: the search takes milliseconds, and only an import brings a library."""


def one_thread() -> AbstractContextManager[Any]:
    modules = len(sys.modules)
    if (controller := _found.get(modules)) is None:
        _found.clear()
        controller = _found[modules] = ThreadpoolController()
    limit: AbstractContextManager[Any] = controller.limit(limits=1)
    return limit
