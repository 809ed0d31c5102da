"""What a user's agent or environment holds on to: attributes, closures and the globals it names."""

import gc
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from functools import partial
from logging import Logger
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from gymnasium import Space

from surefoot.logic.tree import Node
from surefoot.models.memo import Memo, Place
from surefoot.models.packing import Variable

_MOST_OBJECTS = 20_000
_LARGE_CONTAINER = 256
_PLAIN = (str, int, float, type(None), np.generic, np.dtype, frozenset, Node, Place, Variable)
_CONTAINERS = (dict, list, tuple)
_OPAQUE = (ModuleType, np.ndarray, set, Logger)
LIBRARIES = {"gymnasium", "numpy", "scipy", "stable_baselines3", "surefoot", "torch"}
LIBRARIES |= {"ale_py", "Box2D", "cloudpickle", "minigrid", "mujoco", "numba", "sb3_contrib"}
LIBRARIES |= sys.stdlib_module_names


def reachable(root: object) -> Iterator[Any]:
    """Nearest first, in an order that is the same in any process."""
    visited, queue = {id(root)}, [(root, 0)]
    for item, nesting in queue:
        yield item
        # Containers in containers in containers are data, such as a transition table.
        nesting = nesting + 1 if isinstance(item, _CONTAINERS) else 0
        if nesting <= 2 and len(queue) < _MOST_OBJECTS:
            for part in parts(item):
                if id(part) not in visited and not isinstance(part, _PLAIN):
                    visited.add(id(part))
                    queue.append((part, nesting))


def parts(item: Any, *, named: bool = True) -> Sequence[Any]:
    """`named` is whether a function's parts include the globals that it names."""
    if isinstance(item, _CONTAINERS):
        small = 0 < len(item) <= _LARGE_CONTAINER
        return () if not small else _values(item) if isinstance(item, dict) else item
    if isinstance(item, _OPAQUE):
        return ()
    if isinstance(item, BuiltinFunctionType):
        return (item.__self__,)
    if isinstance(item, FunctionType):
        cells = gc.get_referents(*item.__closure__ or ())
        return [*cells, item.__defaults__, item.__kwdefaults__, *(_named_by(item) if named else ())]
    if isinstance(item, type):
        return () if _from_library(item) else [*_values(vars(item)), *item.__bases__]
    if isinstance(item, Space):
        return parts(getattr(item, "spaces", ()))
    if isinstance(item, (MethodType, partial)):
        return gc.get_referents(item)
    if isinstance(item, Memo):
        # What it has learnt changes no episode.
        return (item.model,)
    if type(item).__name__ == "PrismModel":
        return ()
    attributes = getattr(item, "__dict__", None)
    if isinstance(attributes, dict) and attributes:
        if "_forward_hooks" in attributes:
            # Each PyTorch module has a dozen of these.
            attributes = {k: v for k, v in attributes.items() if "_hooks" not in k or v}
        return [*_values(attributes), type(item)]
    return gc.get_referents(item)


def _values(mapping: Any) -> list[Any]:
    names = [
        key
        for key in mapping
        if (key[:2] != "__" if isinstance(key, str) else isinstance(key, int))
    ]
    return [mapping[name] for name in sorted(names, key=str)]


def is_users(item: Any) -> bool:
    """Whether this function, class or object is not from a library that is known to behave."""
    return not _from_library(item if isinstance(item, (FunctionType, type)) else type(item))


def is_installed(path: Path) -> bool:
    """Whether the path lies in Python itself, in an installed package or in Surefoot."""
    homes = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[2])
    installed = {"site-packages", "dist-packages"}.intersection(path.parts)
    return bool(installed) or any(map(path.is_relative_to, homes))


def _from_library(item: Any) -> bool:
    # Types that SWIG makes, as for Box2D, have no module.
    return str(getattr(item, "__module__", "builtins")).partition(".")[0] in LIBRARIES


def codes_in(code: CodeType) -> list[CodeType]:
    """It, and the functions and comprehensions inside it, outer ones first."""
    codes = [code]
    for each in codes:
        codes += [inner for inner in each.co_consts if isinstance(inner, CodeType)]
    return codes


def _named_by(function: FunctionType) -> list[Any]:
    if _from_library(function):
        return []
    # pytest adds names that start with @ to a function with an assert.
    codes = codes_in(function.__code__)
    names = [name for code in codes for name in code.co_names if name.isidentifier()]
    named = [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [
        vars(module)
        for module in named
        if isinstance(module, ModuleType) and module.__name__.partition(".")[0] not in LIBRARIES
    ]
    return named + [module[name] for module in modules for name in names if name in module]
