"""What an agent or environment consists of, in a form that is the same in any process.

A pickle will not do: it changes with the order of sets, with which strings are shared, and with
the name under which a user's file was loaded, and it holds a module's functions only by name.
"""

import marshal
import os.path
import random
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import cached_property, partial
from hashlib import sha256
from logging import Logger
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space

from surefoot.models.memo import Memo
from surefoot.sampling.checks.contents_code import function_parts, module_parts, read_code
from surefoot.sampling.checks.references import is_users, parts

Leaf = tuple[bytes, bytes]
"""Where a value is, and the value."""
MeaningOf = Callable[[Any], tuple[Any, ...] | None]
"""The values that stand for an object, or None if it is to be taken apart."""

_MOST_OBJECTS = 200_000
_LARGE_CONTAINER = 64
_LONGEST_PATH = 1000
_SAYS_NOTHING = (
    Logger,
    np.random.Generator,
    np.random.RandomState,
    random.Random,
)
_FOR_SHOW = {"notes", "render_mode", "spec", "_cached_spec", "_saved_kwargs", "_ezpickle_kwargs"}
_FOR_SHOW |= {"metadata"}
_FOR_SHOW_IN_LIBRARIES = {"start_time", "t_start", "training", "action_dist", "optimizer"}
_FOR_MESSAGES = {"Team": {"names", "_own_notes"}, "JoinedNames": {"_members"}}
_CONTAINERS = (dict, list, tuple, deque, partial, MethodType, CodeType, ModuleType)
_FILE_NAME = re.compile(r"\S*[/\\]\S*\.[A-Za-z]\w*")


class Layer(NamedTuple):
    """An environment or a wrapper by its own attributes: some pickle as a constructor's call."""

    env: Any


def digest(leaves: Iterable[Leaf]) -> str:
    total = sha256()
    for place, value in leaves:
        total.update(place + sha256(value).digest())
    return total.hexdigest()[:32]


def leaves_of(
    root: object, meaning_of: MeaningOf, files: set[Path] | None = None
) -> Iterator[Leaf]:
    """Numbers, arrays, texts and the user's own code, nearest first.

    The files that the user's code or objects name are added to `files`.
    """
    # With each item, whether a user's object holds it. None in a meaning, where no text is a path.
    queue: deque[tuple[bytes, Any, bool | None]] = deque([(b"", root, None)])
    visited: dict[int, tuple[bytes, Any]] = {}
    room = _MOST_OBJECTS
    while queue:
        place, item, users = queue.popleft()
        if isinstance(item, str | os.PathLike):
            text = str.__str__(os.fsdecode(item))
            yield place, b"%a" % text if users is None else _text(text, users, files)
        elif isinstance(item, set | frozenset):
            members = sorted(digest(leaves_of(each, meaning_of)) for each in item)
            yield place, "".join(members).encode()
        elif (value := _value(item)) is not None:
            yield place, value
        elif id(item) in visited:
            yield place, visited[id(item)][0]
        elif (room := room - 1) >= 0:
            # Whether equal tuples are one object is up to the compiler.
            if not isinstance(item, tuple | CodeType):
                visited[id(item)] = place, item
            owner = item.env if isinstance(item, Layer) else item
            if (meaning := meaning_of(owner)) is not None:
                users = None
            elif not isinstance(owner, _CONTAINERS):
                users = is_users(owner)
            elif users is None and isinstance(owner, partial):
                users = True
            for name, part in _named_parts(item) if meaning is None else enumerate(meaning):
                queue.append((sha256(b"%s%a" % (place, name)).digest()[:12], part, users))


def _telling(owner: Any, attributes: Mapping[Any, Any]) -> list[tuple[Any, Any]]:
    """Without those that have no say in an episode."""
    kind, left = type(owner), set(_FOR_SHOW)
    if not is_users(owner):
        left |= _FOR_SHOW_IN_LIBRARIES | _FOR_MESSAGES.get(kind.__name__, set())
        left |= {k for k in attributes if isinstance(getattr(kind, str(k), None), cached_property)}
    elif "_forward_hooks" in attributes:
        left |= _FOR_SHOW_IN_LIBRARIES
    return [(key, attributes[key]) for key in sorted(attributes.keys() - left, key=str)]


def _text(text: str, users: bool, files: set[Path] | None) -> bytes:
    """Where a file lies does not count. A library has read it, but the user's code may yet."""
    if len(text) < _LONGEST_PATH:
        is_file = os.path.isfile(text)  # noqa: PTH113
        if is_file and (not users or text.endswith(".py")):
            return b"file"
        if is_file and files is not None:
            files.add(Path(text))
        # Also before it exists, since episodes may make it.
        if is_file or (users and _FILE_NAME.fullmatch(text)):
            text = Path(text).name
        elif users and os.path.isabs(text) and os.path.isdir(text):  # noqa: PTH112, PTH117
            around = (Path(text), *Path(text).parents)
            if code := next((each for each in around if any(each.glob("*.py"))), None):
                text = str(Path(text).relative_to(code))
    return b"%a" % text


def _value(item: Any) -> bytes | None:
    """None for what has to be taken apart."""
    if isinstance(item, np.generic):
        item = item.item()
    if isinstance(item, bytes | bytearray):
        return bytes(item)
    if item is None or isinstance(item, str | int | float | complex | range | np.dtype):
        return hex(item).encode() if isinstance(item, int) else b"%a" % item
    if isinstance(item, np.ndarray) and item.dtype != object:
        return b"%a%s" % ((item.dtype.str, item.shape), sha256(item.tobytes()).digest())
    if isinstance(item, _SAYS_NOTHING) or type(item).__name__ == "Generator":
        return b""
    if isinstance(item, Space):
        return re.sub(rb" at 0x\w+", b"", b"%a" % item)
    if isinstance(item, FunctionType | type) and not is_users(item):
        return item.__name__.encode()
    if isinstance(item, dict | list | tuple) and len(item) > _LARGE_CONTAINER:
        with suppress(ValueError):
            # Later versions mark the objects that happen to be shared.
            return marshal.dumps(dict(item) if isinstance(item, dict) else item, 2)
    return None


def _named_parts(item: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(item, Layer):
        own = _telling(item.env, vars(item.env) | {"env": None})
        return [("type", type(item.env)), *own]
    if isinstance(item, dict):
        named = [(_key(key), value) for key, value in item.items()]
        return [
            *named,
            ("default", item.default_factory if isinstance(item, defaultdict) else None),
        ]
    if isinstance(item, list | tuple | deque):
        return enumerate(item)
    if isinstance(item, np.ndarray):
        return enumerate(item.flat)
    if isinstance(item, CodeType):
        return enumerate(read_code(item)[:2])
    if isinstance(item, FunctionType):
        return function_parts(item)
    if isinstance(item, ModuleType):
        return module_parts(item)
    if isinstance(item, Memo):
        # What it has learnt changes no episode.
        return [("", item.model)]
    if isinstance(item, type):
        own = [(k, v) for k, v in vars(item).items() if callable(v) or not k.startswith("__")]
        return [*(each for each in own if each[0] not in _FOR_SHOW), ("", item.__bases__)]
    if isinstance(item, MethodType | partial):
        return enumerate(parts(item))
    if isinstance(item, property):
        return enumerate((item.fget, item.fset))
    if isinstance(item, staticmethod | classmethod):
        return [("", item.__func__)]
    if not is_users(item) and "__wrapped__" in getattr(item, "__dict__", ()):
        # A cache or a compiler around a function.
        return [("", item.__wrapped__)]
    return [("type", type(item)), *_state(item)]


def _key(key: Any) -> bytes | str:
    """An object that is taken apart can hold this very dictionary, so only tuples are."""
    if isinstance(key, tuple):
        return str([_key(each) for each in key])
    if isinstance(key, frozenset):
        return str(sorted(str(_key(each)) for each in key))
    return _value(key) or (key.name if isinstance(key, Enum) else type(key).__name__)


def _state(item: Any) -> Iterable[tuple[Any, Any]]:
    """As it would be sent to a worker, which leaves out caches."""
    library = str(getattr(type(item), "__module__", "")).partition(".")[0]
    if library == "torch" and hasattr(item, "numpy"):
        return [("", item.detach().cpu().double().numpy())]
    if library in ("stable_baselines3", "sb3_contrib"):
        # The rest of an algorithm is for training.
        item = getattr(item, "policy", item)
    try:
        reduced: list[Any] = list(item.__reduce_ex__(4))
    except Exception:
        reduced = [None, (), getattr(item, "__dict__", None)]
    _, arguments, state, *rest = [*reduced, None, None]
    named = _telling(item, state) if isinstance(state, dict) else [("state", state)]
    return [("arguments", arguments), *named, *enumerate(list(each or ()) for each in rest[:2])]
