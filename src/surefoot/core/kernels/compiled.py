"""Compiling a kernel once, and loading it in later processes without Numba's front end."""

import warnings
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numba
from llvmlite import ir
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic

from surefoot.core.kernels import primitives


class _Cache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first `refresh`: import all that it can compile, SciPy's BLAS included.
        # Finished code needs only the runtime, and after a miss the compiler refreshes anyway.
        rtsys.initialize(target_context)
        context = target_context.subtarget(refresh=lambda: None)
        return super().load_overload(sig, context)  # type: ignore[no-untyped-call]

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]
        except OSError:
            _warn_uncached()


def compile_lazily(function: FunctionType, options: dict[str, Any]) -> Callable[..., Any]:
    """It must not hash text, since only the front end defines the symbols for that."""
    dispatcher: Any = numba.njit(**options)(function)
    if not options.get("forceinline"):
        try:
            dispatcher._cache = _Cache(function)  # type: ignore[no-untyped-call]
        except RuntimeError:  # Neither the install nor the user's cache folder can be written.
            _warn_uncached()
    compiled: Callable[..., Any] = dispatcher
    return compiled


def stand_in(value: Any) -> Any:
    if value is primitives.lowest_bit:
        return numbers.trailing_zeros
    return intrinsic(_prefetch) if value is primitives.prefetch else value


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), ir.IntType(8).as_pointer())
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        prefetch = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(prefetch, [address, flag(0), flag(3), flag(1)])

    return numba.types.void(array, index), generate


@cache
def _warn_uncached() -> None:
    warnings.warn(
        "Compiled code cannot be saved, so each run compiles it again. Set NUMBA_CACHE_DIR to a "
        "folder that can be written.",
        stacklevel=1,
    )
