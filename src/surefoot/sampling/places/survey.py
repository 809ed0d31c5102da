"""Which globals and class attributes a job depends on, found by the names in its code."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from surefoot.sampling.checks.references import LIBRARIES, is_installed
from surefoot.sampling.places.module_state import Spot, digest

_HOLDERS = {
    staticmethod: "__func__",
    classmethod: "__func__",
    property: "fget",
    cached_property: "func",
}
_WITH_HANDLES = {"os", "posix", "multiprocessing", "ctypes", "mujoco", "numba"}
"""Through these, code can hold a file, a device or threads in what looks like plain data."""
_FRAMEWORKS = sys.stdlib_module_names | {"numpy", "scipy", "surefoot", "torch", "cloudpickle"}
_REFERENCES = (FunctionType, BuiltinFunctionType, type, ModuleType, io.IOBase)
_DEEPEST_DATA = 6


class Survey:
    """Raises whatever pickling `root` raises. `kinds` are the classes that make the environment.

    Of the user's own modules it takes whatever the code names. Of an installed environment it
    takes the public constants, and the functions that the user has put in.
    """

    def __init__(self, root: object, kinds: Iterable[type]) -> None:
        self.values: dict[Spot, Any] = {}
        self.digests: dict[Spot, bytes] = {}
        """Of the values that an equal one may stand in for."""
        self.contained = True
        """Whether the code was seen to hold nothing that two forks would use at once."""
        self._names: set[str] = set()
        self._own: dict[str, ModuleType] = {}
        self._installed: set[str] = set()
        self._seen: dict[int, object] = {}
        self._visited: set[Spot] = set()
        self._inside: dict[Spot | None, set[int]] = {}
        self._digest(root, None)
        for kind in {base for each in kinds for base in each.__mro__}:
            self._note(kind)
            self._installed.update(_relatives(kind.__module__))
        while spots := self._next_spots():
            for spot, value in spots:
                self._visited.add(spot)
                self._visit(spot, value, spot.attributes[0])
        # What one value holds of another, such as a sentinel, must arrive as one object.
        held = set[int]().union(*self._inside.values()) & set(map(id, self.values.values()))
        for spot, value in self.values.items():
            if id(value) in held or not held.isdisjoint(self._inside[spot]):
                del self.digests[spot]

    def _next_spots(self) -> list[tuple[Spot, Any]]:
        # A function may import a module only when it runs.
        for name in self._names & sys.modules.keys():
            self._note(sys.modules[name])
        named = [(module, self._names) for module in self._own]
        named += [(x, set(vars(sys.modules[x]))) for x in self._installed - self._own.keys()]
        return [
            (spot, vars(sys.modules[module])[name])
            for module, names in named
            for name in sorted(vars(sys.modules[module]).keys() & names)
            if not _is_special(name) and (spot := Spot(module, (name,))) not in self._visited
        ]

    def _note(self, item: Any) -> None:
        if id(item) in self._seen:
            return
        self._seen[id(item)] = item
        if isinstance(item, io.IOBase):
            self.contained = False
            return
        name = str(getattr(item, "__name__" if isinstance(item, ModuleType) else "__module__", ""))
        module, package = sys.modules.get(name), name.partition(".")[0]
        if package in LIBRARIES:
            self.contained &= package not in _WITH_HANDLES or isinstance(item, type)
        elif module is not None and not _travels_whole(module) and not _is_own(module):
            self.contained = False
            self._installed.add(name)
        else:
            if module is not None and not _travels_whole(module):
                self._own[name] = module
                self._note(sys.modules.get(module.__package__ or name, module))
            self._names.add(getattr(item, "__qualname__", "").partition(".")[0])
            if isinstance(item, FunctionType):
                self._read(item)

    def _read(self, function: FunctionType) -> None:
        codes = [function.__code__]
        for code in codes:
            self._names.update(code.co_names)
            codes += [each for each in code.co_consts if isinstance(each, CodeType)]
        for cell in function.__closure__ or ():
            # The cell may be empty.
            with suppress(ValueError):
                self._pickles(cell.cell_contents)

    def _visit(self, spot: Spot, value: Any, title: str) -> None:
        """`title` is the qualified name that the value has if it was defined at this spot."""

        def visit(name: str, part: Any, title: str = title) -> None:
            self._visit(Spot(spot.module, (*spot.attributes, name)), part, title)

        own = spot.module in self._own
        if isinstance(value, type) and _is_defined_as(value, spot.module, title):
            for name, part in list(vars(value).items()):
                if not _is_special(name) or isinstance(part, FunctionType):
                    visit(name, part, f"{title}.{name}")
            for base in value.__bases__ if own else ():
                self._note(base)
        elif not own:
            public = not any(name.startswith("_") for name in spot.attributes)
            if (public and _is_data(value)) or _is_put_in(value):
                self._take(spot, value)
        elif not _is_defined_as(_function_in(value), spot.module, title):
            self._take(spot, value)
        elif inner := _holder_of(value):
            self._pickles(value if isinstance(value, FunctionType) else type(value))
            visit(inner, getattr(value, inner))
        else:
            self._note(value)
            for name in ("__code__", "__defaults__", "__kwdefaults__"):
                if (part := getattr(value, name)) is not None:
                    visit(name, part)

    def _take(self, spot: Spot, value: Any) -> None:
        if isinstance(value, ModuleType | io.IOBase):
            self._note(value)
        elif (found := self._pickles(value, spot)) is not None:
            self.values[spot], self.digests[spot] = value, found

    def _digest(self, value: Any, spot: Spot | None) -> bytes:
        inside = self._inside.setdefault(spot, set())

        def meet(item: Any) -> None:
            if isinstance(item, _REFERENCES):
                self._note(item)
            elif item is not value:
                inside.add(id(item))

        return digest(value, meet)

    def _pickles(self, value: Any, spot: Spot | None = None) -> bytes | None:
        try:
            return self._digest(value, spot)
        except Exception:
            # A connection or a lock, which each process gets from its own import.
            self.contained = False
            return None


def _relatives(name: str) -> Iterator[str]:
    """The loaded modules of an installed environment. Gymnasium's have one each."""
    package = name.partition(".")[0]
    if package in _FRAMEWORKS or name not in sys.modules:
        return
    if _travels_whole(sys.modules[name]) or _is_own(sys.modules[name]):
        return
    if package in ("gymnasium", "stable_baselines3"):
        yield name
    else:
        loaded = list(sys.modules.items())
        yield from (each for each, module in loaded if module and each.split(".")[0] == package)


def _travels_whole(module: ModuleType) -> bool:
    name = module.__name__
    return name == "__main__" or name in cloudpickle.list_registry_pickle_by_value()


def _is_own(module: ModuleType) -> bool:
    """Python source outside `site-packages`, or a folder of it with no `__init__.py`."""
    if file := vars(module).get("__file__"):
        return file.endswith(".py") and not is_installed(Path(file))
    return any(not is_installed(Path(each)) for each in vars(module).get("__path__", ()))


def _is_special(name: str) -> bool:
    """Python's own bookkeeping, and the names that pytest adds."""
    return name.startswith(("__", "_abc_", "@")) and (name.endswith("__") or name[:2] != "__")


def _holder_of(value: Any) -> str | None:
    """The attribute through which a descriptor or a decorator holds its function."""
    wraps = callable(value) and "__wrapped__" in getattr(value, "__dict__", ())
    return _HOLDERS.get(type(value)) or ("__wrapped__" if wraps else None)


def _function_in(value: Any) -> FunctionType | None:
    while inner := _holder_of(value):
        value = getattr(value, inner)
    return value if isinstance(value, FunctionType) else None


def _is_defined_as(item: Any, module: str, title: str) -> bool:
    return item is not None and (item.__module__, item.__qualname__) == (module, title)


def _is_put_in(value: Any) -> bool:
    """Whether it is a function of the user's. Its globals tell, which `wraps` does not copy."""
    if not isinstance(value, FunctionType):
        return False
    module = sys.modules.get(value.__globals__.get("__name__", ""))
    return module is not None and (_travels_whole(module) or _is_own(module))


def _is_data(value: Any, depth: int = _DEEPEST_DATA) -> bool:
    if isinstance(value, dict | list | tuple | set):
        parts = value.values() if isinstance(value, dict) else value
        return depth > 0 and all(_is_data(each, depth - 1) for each in parts)
    if isinstance(value, str):
        # Where a package is installed differs from one machine to the next.
        return not os.path.isabs(value)  # noqa: PTH117
    return value is None or isinstance(value, int | float | np.generic | np.ndarray)
