"""What a worker has in place of something that could not be sent to it."""

import sys
from collections.abc import Collection
from typing import Any, NoReturn

missed: list[str] = []
"""What this process has asked for in vain. Users' code may swallow the error, but not this."""


class LeftBehind:
    def __init__(self, name: str) -> None:
        object.__setattr__(self, "_name", name)

    def __reduce__(self) -> tuple[Any, ...]:
        return LeftBehind, (self._name,)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        _miss(self._name)


def _miss(name: str) -> NoReturn:
    missed.append(f"your code uses {name}, which cannot be pickled")
    raise RuntimeError(missed[-1])


# Python looks these up in the class, and would otherwise answer some of them by itself.
for _operation in ("call", "bool", "len", "iter", "next", "contains", "getitem", "setitem"):
    setattr(LeftBehind, f"__{_operation}__", lambda self, *_, **__: _miss(self._name))
for _operation in ("setattr", "enter", "exit", "eq", "str", "add", "radd", "index", "array"):
    setattr(LeftBehind, f"__{_operation}__", lambda self, *_, **__: _miss(self._name))


def refuse_imports(names: Collection[str]) -> None:
    """Of modules that the calling process has loaded, and may have changed."""

    class Finder:
        def find_spec(self, name: str, *_: object) -> None:
            if name in names:
                missed.append(f"your code imports {name} by a name that it computes")
                raise ImportError(missed[-1])

    sys.meta_path.insert(0, Finder())
