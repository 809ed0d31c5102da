"""What a program may have changed in the libraries behind its environment."""

import os
import sys
from collections.abc import Iterable, Iterator
from functools import partial, reduce
from inspect import getattr_static
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from surefoot.core.after_import import after_import
from surefoot.sampling.places.carrying.modules import is_own

_FRAMEWORKS = sys.stdlib_module_names | {"numpy", "scipy", "surefoot", "torch", "cloudpickle"}
_DEEPEST_DATA = 6


class Setting(NamedTuple):
    module: str
    attributes: tuple[str, ...]
    """The way from the module to the value, as in ("AcrobotEnv", "LINK_MASS_2")."""
    value: Any

    def apply(self) -> None:
        after_import(self.module, self._put)

    def _put(self) -> None:
        *way, name = self.attributes
        setattr(reduce(getattr_static, way, sys.modules[self.module]), name, self.value)


def settings_behind(kinds: Iterable[type]) -> Iterator[Setting]:
    """In the installed packages of these classes: public constants, and what the user put in."""
    homes = {base.__module__ for kind in kinds for base in kind.__mro__}
    for name in sorted({each for home in homes for each in _relatives(home)}):
        yield from _settings_in(name, (), sys.modules[name])


def _relatives(name: str) -> list[str]:
    package, module = name.partition(".")[0], sys.modules.get(name)
    if package in _FRAMEWORKS or module is None or name == "__main__" or is_own(module):
        return []
    # Gymnasium's environments have one module each.
    if package in ("gymnasium", "stable_baselines3"):
        return [name]
    return [x for x, loaded in list(sys.modules.items()) if loaded and x.split(".")[0] == package]


def _settings_in(module: str, way: tuple[str, ...], owner: Any) -> Iterator[Setting]:
    for name, value in list(vars(owner).items()):
        here = (*way, name)
        if isinstance(value, type):
            if (value.__module__, value.__qualname__) == (module, ".".join(here)):
                yield from _settings_in(module, here, value)
        elif (not name.startswith("_") and _is_data(value)) or _is_put_in(value):
            yield Setting(module, here, value)


def _is_put_in(value: Any) -> bool:
    """Whether it is a mock or a function of the user's. Globals tell, which `wraps` leaves."""
    while isinstance(value, staticmethod | classmethod | property | partial):
        value = next(getattr(value, x) for x in ("__func__", "fget", "func") if hasattr(value, x))
    if not isinstance(value, FunctionType):
        return type(value).__module__ == "unittest.mock"
    name = value.__globals__.get("__name__", "")
    return name in ("__main__", "unittest.mock") or is_own(sys.modules.get(name))


def _is_data(value: Any, depth: int = _DEEPEST_DATA) -> bool:
    kind = type(value)
    if kind in (dict, list, tuple, set):
        parts = value.values() if kind is dict else value
        return depth > 0 and all(_is_data(each, depth - 1) for each in parts)
    if kind is str:
        # Where a package is installed differs from one machine to the next.
        return not os.path.isabs(value)  # noqa: PTH117
    return kind in (type(None), bool, int, float, np.ndarray) or isinstance(value, np.generic)


class Arithmetic(NamedTuple):
    """The switches of NumPy and PyTorch that change what code computes."""

    errors: Any
    torch: tuple[Any, bool] | None

    @classmethod
    def now(cls, *, with_torch: bool) -> "Arithmetic":
        torch = sys.modules.get("torch") if with_torch else None
        switches = (torch.get_default_dtype(), torch.is_grad_enabled()) if torch else None
        return cls(np.geterr(), switches)

    def apply(self) -> None:
        np.seterr(**self.errors)
        if self.torch is not None:
            import torch

            torch.set_default_dtype(self.torch[0])
            torch.set_grad_enabled(self.torch[1])
