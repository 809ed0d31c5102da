"""What the modules behind a job hold now, for a process that imports them afresh.

A pickle refers to a module's functions and classes by name. So `config.WIND = 5`, a map drawn at
import, a patched method and a file edited since would all be different in a worker.
"""

import os
import pickle
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from hashlib import sha256
from inspect import getattr_static
from pathlib import PurePath
from types import CodeType
from typing import Any, NamedTuple

import cloudpickle

from surefoot.core.after_import import after_import


class Spot(NamedTuple):
    module: str
    attributes: tuple[str, ...]
    """The way from the module to the value, as in ("Env", "step", "__defaults__")."""


_IMMUTABLE = frozenset({str, bytes, int, float, bool, type(None), tuple, frozenset, CodeType})


def digest(value: object, note: Callable[[Any], None] | None = None, root: str = "") -> bytes:
    """Raises whatever pickling raises. `note` is shown each object whose identity counts.

    `root` is a folder under which absolute paths have been laid out again.
    """
    total = sha256()

    class Sink:
        write = total.update

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, item: object) -> str | None:
            if (type(item) is str or isinstance(item, PurePath)) and os.path.isabs(item):  # noqa: PTH117
                return str(item).removeprefix(root)
            if note and type(item) not in _IMMUTABLE:
                note(item)
            return None

    Pickler(Sink(), pickle.HIGHEST_PROTOCOL).dump(value)
    return total.digest()


def restore(values: Mapping[Spot, Any], digests: Mapping[Spot, bytes], root: str) -> None:
    """In each module once it is imported. What has its digest stays, and keeps its identity."""

    def put_all(spots: Iterable[Spot]) -> None:
        for spot in spots:
            _put(spot, values[spot], digests.get(spot), root)

    modules: dict[str, list[Spot]] = {}
    for spot in values:
        modules.setdefault(spot.module, []).append(spot)
    for module, spots in modules.items():
        after_import(module, partial(put_all, spots))


def _put(spot: Spot, value: object, wanted: bytes | None, root: str) -> None:
    owner: Any = sys.modules[spot.module]
    *way, name = spot.attributes
    try:
        for step in way:
            owner = _attribute(owner, step)
        with suppress(Exception):
            own = _attribute(owner, name)
            if own == value if isinstance(value, CodeType) else digest(own, root=root) == wanted:
                return
        setattr(owner, name, value)
    except (AttributeError, TypeError, ValueError) as error:
        place = ".".join((spot.module, *(x for x in spot.attributes if not x.startswith("__"))))
        raise ImportError(f"{place} is no longer what importing its module gives") from error


def _attribute(owner: object, name: str) -> Any:
    return getattr_static(owner, name) if isinstance(owner, type) else getattr(owner, name)
