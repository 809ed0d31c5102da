"""What a user's function consists of, without its comments, docstring and place."""

import ast
import dis
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from surefoot.sampling.checks.references import codes_in, is_users, parts

_IDLE = ("NOP", "EXTENDED_ARG")


class Code(NamedTuple):
    steps: bytes
    constants: tuple[Any, ...]
    """Those that it uses, which leaves out the docstring."""
    global_names: tuple[str, ...]
    imports: tuple[str, ...]


@lru_cache(4096)
def read_code(code: CodeType) -> Code:
    steps, constants, names, imports = [], [], [], []
    for each in dis.get_instructions(code):
        if each.opcode in dis.hasconst:
            constants.append(code.co_consts[each.arg or 0])
            steps.append(each.opname)
        elif each.opname not in _IDLE:
            steps.append(f"{each.opname}{each.arg}")
        if each.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            names.append(each.argval)
        elif each.opname == "IMPORT_NAME":
            imports.append(each.argval)
    text = " ".join((*steps, *code.co_names)).encode()
    return Code(text, tuple(constants), tuple(names), tuple(imports))


def function_parts(function: FunctionType) -> Iterator[tuple[Any, Any]]:
    """Each has a name. A module's constants count as far as the code names them."""
    held = parts(function, named=False)
    yield from enumerate((function.__code__, *held))
    # An installed package's globals lead through all of it, and into its caches.
    if "-packages" in function.__code__.co_filename:
        return
    codes = codes_in(function.__code__)
    # pytest adds names that start with @ to a function with an assert.
    words = dict.fromkeys(name for code in codes for name in code.co_names if name.isidentifier())
    used = {name for code in codes for name in read_code(code).global_names}
    spaces = [("", function.__globals__, used)]
    for prefix, space, wanted in spaces:
        for name in (name for name in words if name in wanted and name in space):
            if not isinstance(value := space[name], ModuleType):
                yield prefix + name, value
            elif _is_open(value) and all(vars(value) is not each for _, each, _ in spaces[1:]):
                spaces.append((f"{prefix}{name}.", vars(value), set(words)))
    for name in (name for code in codes for name in read_code(code).imports):
        yield f"import {name}", _imported(name, function)


def module_parts(module: ModuleType) -> list[tuple[str, Any]]:
    """Of one that is held as a value, as a configuration may be."""
    if not _is_open(module) or "-packages" in (getattr(module, "__file__", None) or "-packages"):
        return []
    return sorted(each for each in vars(module).items() if not each[0].startswith("__"))


def _is_open(module: ModuleType) -> bool:
    return module.__name__ == "__main__" or is_users(type("", (), {"__module__": module.__name__}))


def _imported(name: str, function: FunctionType) -> str | None:
    """The syntax of a module beside the function. It may not have run yet, and is not run here."""
    file = function.__globals__.get("__file__")
    here = Path(file).parent if file else Path()
    depth = str(function.__module__).count(".")
    for folder in (here, *here.parents[:depth]) if name not in sys.stdlib_module_names else ():
        path = folder.joinpath(*name.split("."))
        for candidate in (Path(f"{path}.py"), path / "__init__.py"):
            with suppress(OSError, SyntaxError, ValueError):
                return ast.dump(ast.parse(candidate.read_bytes()))
    return None
