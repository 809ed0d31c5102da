"""The decorator. Both ways to run a kernel give the same bits, if its source keeps to these rules.

- Arrays are read and written one element at a time. They may be sliced only to be returned.
- What is written to a record is scratch, which the caller may not see.
- Arithmetic that can wrap around goes through `np.uint64` or `np.int64`. `np.uint32` is only for
  a value that fits, to spare Numba's test for a negative index.
- Where a divisor can be zero it is `np.divide`, not `/`.
- Of `np` and `math` there is only what `plain.py` lists.
- A kernel calls only kernels of its own file: Numba's cache misses a change in any other.
"""

import time
from collections.abc import Callable
from functools import cached_property
from types import FunctionType
from typing import Any, TypeVar, cast

from surefoot.core.deferred_interrupts import interrupts_deferred
from surefoot.core.kernels import plain
from surefoot.core.kernels.allowance import ALLOWANCE, Allowance

Function = TypeVar("Function", bound=Callable[..., object])
Steps = Callable[..., float]
"""From a call's arguments, by name, to a rough bound on its microseconds in plain Python."""


def kernel(
    steps: Steps | None, *, open_ended: bool = False, **options: Any
) -> Callable[[Function], Function]:
    """`steps` is None for one that only kernels call. The options are Numba's.

    It is `open_ended` if it is called before the size of the job is known.
    """
    options = {"nogil": True, "error_model": "numpy", **options}

    def decorate(function: Function) -> Function:
        return cast(Function, _Kernel(function, steps, open_ended, options))

    return decorate


class _Kernel:
    def __init__(
        self, function: Any, steps: Steps | None, open_ended: bool, options: dict[str, Any]
    ) -> None:
        self._function: FunctionType = function
        self._steps, self._open_ended, self._options = steps, open_ended, options

    def __call__(self, *arguments: Any) -> Any:
        allowance = ALLOWANCE.get()
        if allowance is not None and allowance.seconds > 0 and self._steps is not None:
            named = dict(zip(self._function.__code__.co_varnames, arguments, strict=False))
            if allowance.covers(self._steps(**named), self._open_ended):
                return self._run_plain(allowance, arguments)
        return self.compiled(*arguments)

    def _run_plain(self, allowance: Allowance, arguments: tuple[Any, ...]) -> Any:
        start = time.process_time()
        # Callers rely on Ctrl-C falling between kernels, as it does between compiled ones.
        with interrupts_deferred():
            result = self.plain(*plain.to_python(arguments, allowance.records))
            allowance.spend(time.process_time() - start, self._open_ended)
        return plain.to_numpy(result)

    @cached_property
    def plain(self) -> Callable[..., Any]:
        return self._rebound(
            lambda each: each.plain if isinstance(each, _Kernel) else plain.stand_in(each)
        )

    @cached_property
    def compiled(self) -> Callable[..., Any]:
        from surefoot.core.kernels import compiled

        function = self._rebound(
            lambda each: each.compiled if isinstance(each, _Kernel) else compiled.stand_in(each)
        )
        return compiled.compile_lazily(function, self._options)

    def _rebound(self, replace: Callable[[Any], Any]) -> FunctionType:
        """The same code, which finds other things under the global names that it uses."""
        code, own = self._function.__code__, self._function.__globals__
        names = {name: replace(own[name]) for name in code.co_names if name in own}
        return FunctionType(code, own | names)
