"""What a kernel sees as plain Python: memory views for arrays, and Python's own numbers.

NumPy's scalars would be several times slower, overflow at 32 bits and warn.
"""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np


def to_python(value: Any, records: dict[int, Any]) -> Any:
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [to_python(each, records) for each in value])
    if not isinstance(value, np.ndarray):
        return stand_in(value)
    if value.dtype.names is None:
        return value.data
    if id(value) not in records:
        names, rows = value.dtype.names, value.ravel().tolist()
        objects = [SimpleNamespace(**dict(zip(names, row, strict=True))) for row in rows]
        shaped = objects if value.ndim == 1 else np.array(objects, object).reshape(value.shape)
        # The array is held so that no other gets its id.
        records[id(value)] = value, shaped
    return records[id(value)][1]


def to_numpy(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(to_numpy, value))
    return np.asarray(value) if isinstance(value, memoryview) else value


def stand_in(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return _STAND_INS.get(id(value), value)


def _as_in_c(function: Callable[..., float], ufunc: np.ufunc) -> Callable[..., float]:
    """Python raises where C gives an infinity or NaN. NumPy's other values may differ from C's."""

    def total(*numbers: float) -> float:
        try:
            return function(*numbers)
        except (ValueError, ArithmeticError):
            with np.errstate(all="ignore"):
                return float(ufunc(*numbers))

    return total


def _uint64(value: int) -> int:
    return value & 0xFFFF_FFFF_FFFF_FFFF


def _int64(value: float) -> int:
    if -0x8000_0000_0000_0000 <= value < 0x8000_0000_0000_0000:
        return int(value)
    return _uint64(int(value) + 2**63) - 2**63


_MATH = SimpleNamespace(
    inf=math.inf,
    nan=math.nan,
    isfinite=math.isfinite,
    exp=_as_in_c(math.exp, np.exp),
    log=_as_in_c(math.log, np.log),
    pow=_as_in_c(math.pow, np.power),
    sqrt=_as_in_c(math.sqrt, np.sqrt),
)
_NUMPY = SimpleNamespace(
    inf=math.inf,
    bool_=np.bool_,
    int32=np.int32,
    uint32=int,
    int64=_int64,
    uint64=_uint64,
    ceil=np.ceil,
    floor=np.floor,
    divide=_as_in_c(float.__truediv__, np.divide),
    empty=lambda *arguments: np.empty(*arguments).data,
    full=lambda *arguments: np.full(*arguments).data,
    zeros=lambda *arguments: np.zeros(*arguments).data,
)
_STAND_INS = {id(math): _MATH, id(np): _NUMPY, id(np.int64): _int64, id(np.uint64): _uint64}
