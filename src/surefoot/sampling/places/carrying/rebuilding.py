"""How a module of the user's, its functions and their caches are made again without importing."""

import builtins
import gc
import sys
from collections.abc import Callable
from functools import cache, lru_cache
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec, spec_from_file_location
from types import CellType, FunctionType, ModuleType
from typing import Any

Recipe = tuple[Any, ...]
"""What `__reduce__` returns."""
CACHED = type(cache(len))
_OF_A_FUNCTION = (
    *("__qualname__", "__module__", "__doc__", "__annotations__"),
    *("__defaults__", "__kwdefaults__"),
)


def module_recipe(module: ModuleType) -> Recipe:
    """It arrives empty, and its globals follow one by one."""
    file, folders = vars(module).get("__file__"), vars(module).get("__path__")
    return _empty_module, (module.__name__, file, None if folders is None else list(folders))


def _empty_module(name: str, file: str | None, folders: list[str] | None) -> ModuleType:
    spec = file and spec_from_file_location(name, file, submodule_search_locations=folders)
    if not spec:
        spec = ModuleSpec(name, None)
        spec.submodule_search_locations = folders
    module = sys.modules[name] = module_from_spec(spec)
    # An import from C code, as in `array.mean()`, looks for this in its caller's globals.
    vars(module)["__builtins__"] = vars(builtins)
    return module


def function_recipe(function: FunctionType, module: ModuleType) -> Recipe:
    """Unlike cloudpickle's, it shares the globals of its module and the cells of its closure."""
    state = {name: getattr(function, name) for name in _OF_A_FUNCTION} | vars(function)
    parts = function.__code__, module, function.__name__, function.__closure__
    return _function, parts, state, None, None, _set_attributes


def _function(code: Any, module: ModuleType, name: str, closure: Any) -> FunctionType:
    return FunctionType(code, vars(module), name, None, closure)


def cell_recipe(cell: CellType) -> Recipe:
    state = dict(zip(["cell_contents"], gc.get_referents(cell), strict=False))
    return _cell, (), state, None, None, _set_attributes


def _cell() -> CellType:
    return CellType()


def _set_attributes(item: object, state: dict[str, Any]) -> None:
    for name, value in state.items():
        setattr(item, name, value)


def cached_recipe(cached: Any) -> Recipe:
    """With its answers, which may be a random map or settings that were changed since."""
    answers = [(arguments, cached(*arguments)) for arguments in _asked_of(cached)]
    parts = cached.__wrapped__, cached.cache_parameters()
    return _cached, parts, answers, None, None, _set_answers


def _asked_of(cached: Any) -> list[tuple[Any, ...]]:
    """The calls without keywords that it remembers. Only the garbage collector can list them."""
    tables = [x for x in gc.get_referents(cached) if type(x) is dict and x is not vars(cached)]
    keys = tables[-1] if tables and not cached.cache_parameters()["typed"] else ()
    calls = [key if type(key) is tuple else (key,) for key in keys]
    return [each for each in calls if not any(type(x) is object for x in each)]


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    def answer(*arguments: Any, **keywords: Any) -> Any:
        # Not sooner, since an argument may need its module's globals to be hashed.
        while brought:
            known.update([brought.pop()])
        if not keywords and arguments in known:
            return known[arguments]
        return function(*arguments, **keywords)

    brought: list[Any] = []
    known: dict[Any, Any] = {}
    cached: Any = lru_cache(**parameters)(answer)
    cached.__wrapped__, cached.__name__, cached._brought = function, function.__name__, brought
    return cached


def _set_answers(cached: Any, answers: list[Any]) -> None:
    vars(cached).pop("_brought").extend(answers)
