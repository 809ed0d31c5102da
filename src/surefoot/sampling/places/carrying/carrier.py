"""A pickle of jobs that holds the user's modules by value.

Importing them again would lose what the program has changed in them, draw their random maps anew
and repeat whatever else they do at import, such as emptying a log or a folder of checkpoints.
"""

import io
import os
import pickle
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from types import CellType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from surefoot.sampling.checks.references import LIBRARIES, codes_in
from surefoot.sampling.places.carrying import rebuilding
from surefoot.sampling.places.carrying.installed import Arithmetic, settings_behind
from surefoot.sampling.places.carrying.left_behind import LeftBehind, refuse_imports
from surefoot.sampling.places.carrying.modules import is_own, own_modules
from surefoot.sampling.places.carrying.shipping import SECRET

Mark = Callable[[Any], Any]
"""A pickler's `persistent_id`."""
MOST_BYTES = 2**31
_SET_BY_IMPORT = {"__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__"}
_WITH_HANDLES = {"ctypes", "mmap", "multiprocessing", "mujoco", "numba"}
_LOCKS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}
_CODE = (type, FunctionType, ModuleType, CellType, rebuilding.CACHED)
_IN_MEMORY = (io.BytesIO, io.StringIO)
_OF_METACLASSES = ("__prepare__", "__new__", "__init__", "__init_subclass__")
_kept: list[type] = []


class Carrier:
    """Raises whatever pickling `root` raises. `kinds` are the classes that make the environment."""

    def __init__(self, root: object, kinds: Iterable[type], homes: Iterable[str]) -> None:
        """`homes` are modules that `root` refers to by name."""
        self._root, self._own = root, own_modules()
        self._settings = list(settings_behind(kinds := list(kinds)))
        self.modules: dict[str, ModuleType] = {}
        self.packages: set[str] = set()
        """The others that the user's code refers to."""
        self.names: set[str] = set()
        """All names and texts in the user's code."""
        self.is_whole = True
        """Whether nothing had to be left behind."""
        for name in (*homes, *(base.__module__ for each in kinds for base in each.__mro__)):
            self.meet(sys.modules.get(name))
        # A round may find more code, whose names call for more modules.
        while True:
            before = len(self.modules), len(self.names)
            self._write(_Sink(), lambda _: None)
            self._meet_named_modules()
            if (len(self.modules), len(self.names)) == before:
                break

    @property
    def is_sealed(self) -> bool:
        """Whether the jobs are known to hold no file, connection, device or thread."""
        return self.is_whole and self.packages <= LIBRARIES - _WITH_HANDLES

    def dumps(self, mark: Mark) -> bytes:
        self._write(buffer := io.BytesIO(), mark)
        return buffer.getvalue()

    def meet(self, module: ModuleType | None) -> None:
        if module is None or module.__name__ in self.modules:
            return
        name = module.__name__
        if is_own(module):
            self.modules[name] = self._own[name] = module
            self.meet(sys.modules.get(name.rpartition(".")[0]))
        elif name != "__main__":
            self.packages.add(name.partition(".")[0])

    def _meet_named_modules(self) -> None:
        """A function may import one only when it runs, and by a relative name."""
        packages = {name.partition(".")[0] for name in self.modules}
        for name, module in list(self._own.items()):
            parts = name.split(".")
            starts = range(len(parts) if parts[0] in packages else 1)
            if any(".".join(parts[start:]) in self.names for start in starts):
                self.meet(module)
        imported = (self.names & sys.modules.keys()) - self._own.keys()
        self.packages |= {name.partition(".")[0] for name in imported} - LIBRARIES

    def _write(self, file: Any, mark: Mark) -> None:
        with ExitStack() as cleanup:
            # That is for classes. Others may have asked for it, and keep it.
            for name in self._own.keys() - cloudpickle.list_registry_pickle_by_value():
                if sys.modules.get(self._own[name].__name__) is self._own[name]:
                    with suppress(ValueError):
                        cloudpickle.register_pickle_by_value(self._own[name])
                        cleanup.callback(_unregister, self._own[name])
            pickler = _Pickler(file, self, mark)
            for step in self._steps(pickler):
                pickler.dump(step)

    def _steps(self, pickler: "_Pickler") -> Iterator[tuple[Any, ...]]:
        """Calls for the worker to make. Globals come in the order in which imports set them."""
        yield Arithmetic.apply, Arithmetic.now(with_torch="torch" in self.packages)
        modules = [module for name, module in self._own.items() if name in self.modules]
        yield _prepare, modules, set(self._own) - set(self.modules), self._submodules()
        for module in modules:
            for name, value in list(vars(module).items()):
                if name not in _SET_BY_IMPORT:
                    stays = name not in self.names and self._may_stay(module, name, value)
                    yield setattr, module, name, LeftBehind(name) if stays else value
        yield from ((type(each).apply, each) for each in self._settings)
        yield id, self._root
        for kind in pickler.classes if "__subclasses__" in self.names else ():
            yield _set_subclasses, kind, type.__subclasses__(kind)
        yield from pickler.hooks
        yield None, self._root

    def _may_stay(self, module: ModuleType, name: str, value: Any) -> bool:
        """If no code names it: a secret, or a part of a package that only others have imported."""
        part = f"{module.__name__}.{name}"
        if value is self._own.get(part, self):
            return part not in self.modules
        return type(value) is str and bool(SECRET.fullmatch(name))

    def _submodules(self) -> list[str]:
        """After `import scipy.linalg`, code reaches it through `scipy`."""
        return [
            name
            for name in list(sys.modules)
            if "." in name and name not in self._own and self.names.issuperset(name.split("."))
        ]


def load(unpickler: pickle.Unpickler) -> Any:
    """The root, once all that it depends on is in place."""
    while True:
        call, *arguments = unpickler.load()
        if call is None:
            return arguments[0]
        call(*arguments)


def _prepare(modules: list[ModuleType], left: set[str], submodules: list[str]) -> None:
    refuse_imports(left)
    for name in submodules:
        with suppress(ImportError):
            import_module(name)


def _set_subclasses(kind: type, subclasses: list[type]) -> None:
    for each in subclasses:
        # This makes it the last in its parent's list, and so restores the order.
        type.__setattr__(each, "__bases__", each.__bases__)
    if type.__subclasses__(kind) != subclasses:
        raise ImportError(f"{kind.__name__} has other subclasses in a new process")
    # A class holds its subclasses only weakly.
    _kept.extend(subclasses)


def _unregister(module: ModuleType) -> None:
    # A module may be loaded under two names.
    with suppress(ValueError):
        cloudpickle.unregister_pickle_by_value(module)


class _Sink:
    def __init__(self) -> None:
        self._bytes = 0

    def write(self, data: Any) -> None:
        self._bytes += memoryview(data).nbytes
        if self._bytes > MOST_BYTES:
            raise pickle.PicklingError(f"with your globals it is over {MOST_BYTES >> 30} GB")


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: Any, carrier: Carrier, mark: Mark) -> None:
        self.persistent_id, self._carrier = mark, carrier
        self._trial = _Trial()
        self.classes: list[type] = []
        self.hooks: list[tuple[Any, ...]] = []
        """Steps that give classes what would act on the making of others. They come last."""
        super().__init__(file, pickle.HIGHEST_PROTOCOL)

    def reducer_override(self, item: Any) -> Any:
        kind, carrier = type(item), self._carrier
        if isinstance(item, ModuleType):
            carrier.meet(item)
            return rebuilding.module_recipe(item) if is_own(item) else NotImplemented
        if kind is FunctionType:
            return self._function(item)
        if isinstance(item, type):
            return self._class(item)
        if kind is CellType:
            return rebuilding.cell_recipe(item)
        if kind is rebuilding.CACHED and _is_users(item.__module__):
            return rebuilding.cached_recipe(item)
        if item is os.environ:
            # After `from os import environ`. A node has its own, and this one holds secrets.
            return getattr, (os, "environ")
        if kind in _LOCKS:
            return _LOCKS[kind], ()
        if isinstance(item, Path):
            # In one piece, so that the search for files to ship finds it.
            return Path, (str(item),)
        if _is_users(kind.__module__) or kind.__module__.startswith("surefoot."):
            return NotImplemented
        if self._trial.passes(item):
            return NotImplemented
        carrier.is_whole = False
        return LeftBehind, (f"a {kind.__qualname__}",)

    def _class(self, kind: type) -> Any:
        self._carrier.meet(sys.modules.get(kind.__module__))
        recipe = super().reducer_override(kind)
        if _is_users(kind.__module__) and recipe is not NotImplemented:
            self.classes.append(kind)
            # They have run already. Run again, they would fill their registries a second time.
            for name in _OF_METACLASSES if issubclass(kind, type) else ("__init_subclass__",):
                if name in (attributes := recipe[2][0]):
                    self.hooks.append((type.__setattr__, kind, name, attributes.pop(name)))
        return recipe

    def _function(self, function: FunctionType) -> Any:
        name = function.__globals__.get("__name__", "")
        module = sys.modules.get(name)
        self._carrier.meet(module)
        if _is_users(name):
            for code in codes_in(function.__code__):
                # Of the script, only the globals that a function names go with it.
                if ("globals" if name == "__main__" else "__main__") in code.co_names:
                    raise pickle.PicklingError(f"{function.__name__} looks through the script")
                texts = (each for each in code.co_consts if isinstance(each, str))
                self._carrier.names.update(code.co_names, (each.lstrip(".") for each in texts))
        if module is not None and vars(module) is function.__globals__ and is_own(module):
            return rebuilding.function_recipe(function, module)
        return super().reducer_override(function)


class _Trial(cloudpickle.Pickler):  # type: ignore[misc]
    """A library's object goes whole or not at all: half a writer would wait for its thread."""

    def __init__(self) -> None:
        super().__init__(_Sink(), pickle.HIGHEST_PROTOCOL)
        self._passed: dict[int, Any] = {}
        self._met: dict[int, Any] = {}

    def passes(self, item: object) -> bool:
        if id(item) not in self._passed:
            self._met = {}
            self.clear_memo()
            try:
                self.dump(item)
            except Exception:
                return False
            self._passed |= self._met
        return True

    def reducer_override(self, item: Any) -> Any:
        self._met[id(item)] = item
        is_file = isinstance(item, io.IOBase) and not isinstance(item, _IN_MEMORY)
        if is_file and item is not sys.stdout and item is not sys.stderr:
            # cloudpickle would send a text file's content in its place.
            raise pickle.PicklingError
        return NotImplemented

    def persistent_id(self, item: Any) -> int | None:
        """What is carried in a way of its own has no say."""
        kind = type(item)
        apart = isinstance(item, _CODE) or kind in _LOCKS or _is_users(kind.__module__)
        return 0 if apart else None


def _is_users(module: str | None) -> bool:
    return module == "__main__" or (
        module not in LIBRARIES and is_own(sys.modules.get(module or ""))
    )
