"""Reading a regular transition table in a third of the time that the general reader takes.

Most of a shield's time goes into reading `P`. `marshal` writes its tuples as records of one size,
faster than anything else walks them, and NumPy reads those in place. Nothing is ever unmarshalled.
"""

import marshal
from functools import reduce
from operator import iadd, itemgetter
from typing import Any

import numpy as np

from surefoot.models.spans import offsets
from surefoot.models.table_arrays import Table

_STATES_AT_ONCE = 1024
"""Few enough that their tuples stay in the CPU's cache from one pass to the next."""
_VERSION = 2
"""The last format without references to objects that were written before."""
_LIST_HEAD = 5
_RECORDS = {
    tag: np.dtype(
        [
            ("head", "<u4"),
            ("head_end", "<u2"),
            ("probability", "<f8"),
            ("successor_tag", "u1"),
            ("successor", "<i4"),
            ("reward_tag", "u1"),
            ("reward", reward),
            ("terminated", "u1"),
        ]
    )
    for tag, reward in ((ord("i"), "<i4"), (ord("g"), "<f8"))
}
_HEAD = np.frombuffer(b"(\4\0\0", "<u4")[0], np.frombuffer(b"\0g", "<u2")[0]
"""A tuple of four, of which the first is a float."""


def quick_table(table: Any, states: int, actions: int) -> Table | None:
    """None for any table that is not flawless and regular. The general reader then says why."""
    parts = []
    for first in range(0, states, _STATES_AT_ONCE):
        numbers = range(first, min(states, first + _STATES_AT_ONCE))
        try:
            by_state = map(itemgetter(*range(actions)), map(table.__getitem__, numbers))
            rows: list[Any] = reduce(iadd, by_state, [])
            counts = np.frombuffer(bytes(map(len, rows)), np.uint8)
            written = marshal.dumps(reduce(iadd, rows, []), _VERSION)
        except (LookupError, TypeError, ValueError):
            return None
        if (part := _columns(written, counts, states)) is None:
            return None
        parts.append((counts, *part))
    counts, *columns = map(np.concatenate, zip(*parts, strict=True)) if parts[1:] else parts[0]
    return Table(states, actions, offsets(counts), *columns)


def _columns(written: bytes, counts: Any, states: int) -> tuple[Any, ...] | None:
    start = offsets(counts)
    sizes = {_LIST_HEAD + start[-1] * record.itemsize: tag for tag, record in _RECORDS.items()}
    if len(written) not in sizes or not counts.all():
        return None
    tag = sizes[len(written)]
    records = np.frombuffer(written, _RECORDS[tag], offset=_LIST_HEAD)
    probability, successor = records["probability"].copy(), records["successor"].copy()
    reward, flag = records["reward"].astype(np.float64), records["terminated"].copy()
    terminated = flag == ord("T")
    expected = {
        "head": _HEAD[0],
        "head_end": _HEAD[1],
        "successor_tag": ord("i"),
        "reward_tag": tag,
    }
    is_sound = (
        all((records[name] == value).all() for name, value in expected.items())
        and (terminated | (flag == ord("F"))).all()
        and probability.min() > 0
        and 0 <= successor.min() <= successor.max() < states
        and np.isfinite(reward).all()
        and np.abs(np.add.reduceat(probability, start[:-1]) - 1).max() <= 1e-14
    )
    return (probability, successor, reward, terminated) if is_sound else None
