"""The user's own files that a job needs, for machines that cannot see them.

Nothing is sent for merely lying in a folder. A file goes if the job names it, or if code or
settings that go name it.
"""

import ast
import io
import os
import pickletools
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from importlib.machinery import all_suffixes
from pathlib import Path
from typing import Any

from surefoot.sampling.checks.references import is_installed

MOST_BYTES = 256 * 2**20
MOST_FILES = 10_000
_LONGEST_WORD = 1024
_LARGEST_SETTINGS = 2**20
_CODE = tuple(all_suffixes())
_SETTINGS = (".json", ".toml", ".yaml", ".yml", ".ini", ".cfg", ".xml")
SECRET = re.compile(
    r"\..*|id_(rsa|dsa|ecdsa|ed25519).*|.*\.(pem|key|p12|pfx|kdbx|env)"
    r"|(.*[._-])?(secrets?|credentials?|passwords?|token|api_?keys?)([._-].*)?",
    re.IGNORECASE,
)
_NOT_DATA = ("pyvenv.cfg", "conda-meta", "run.json")
"""These mark a virtual environment or a run folder."""


@dataclass
class Cargo:
    files: dict[Path, bytes] = field(default_factory=dict)
    folders: set[Path] = field(default_factory=set)
    """Those that go with all that is in them."""
    import_paths: list[Path] = field(default_factory=list)
    left: list[Path] = field(default_factory=list)
    """Named, but too large."""


def cargo_for(pickles: Iterable[bytes]) -> Cargo:
    words = {
        argument
        for pickled in pickles
        for argument in _arguments(pickled)
        if isinstance(argument, str)
    }
    return _Search().run(words)


def _arguments(pickles: bytes) -> Iterator[Any]:
    """Of several pickles in a row."""
    stream = io.BytesIO(pickles)
    while stream.tell() < len(pickles):
        yield from (argument for _, argument, _ in pickletools.genops(stream))


class _Search:
    def __init__(self) -> None:
        self._cargo, self._bytes = Cargo(), 0
        self._roots = [path for path in map(_absolute, sys.path) if not is_installed(path)]
        self._modules = _users_modules(self._roots)
        self._bases = [Path.cwd()]
        """What relative paths are tried against."""
        self._words: set[str] = set()
        self._new: set[str] = set()

    def run(self, words: set[str]) -> Cargo:
        self._new = words
        while new := {w for w in self._new - self._words if 0 < len(w) < _LONGEST_WORD}:
            self._words |= new
            for name in {re.split(r"[.:]", word)[0] for word in new} & self._modules.keys():
                self._add_module(self._modules.pop(name))
            for word in sorted(filter(os.path.isabs, new)):
                if any(_absolute(word).is_relative_to(x) for x in (Path.cwd(), *self._roots)):
                    self._add(_absolute(word))
            for base in list(self._bases):
                for path in sorted(set(self._named_in(base))):
                    self._add(path)
        return self._cargo

    def _add_module(self, path: Path) -> None:
        code = [each for each in _walk(path) if each.name.endswith(_CODE)]
        if code and path.parent not in self._cargo.import_paths:
            self._cargo.import_paths.append(path.parent)
        self._load(path, code)

    def _named_in(self, base: Path) -> Iterator[Path]:
        """Also by a pattern, or by the two ends of a name such as f"maps/level{n}.txt"."""
        endings = tuple(word for word in self._words if re.fullmatch(r"[\w-]*\.\w+", word))
        listed: dict[Path, list[Path]] = {}
        for word in self._words:
            if os.path.isabs(word) or not re.search(r"\w", word) or re.search(r"[\0\n]", word):  # noqa: PTH117
                continue
            path = _absolute(base / word)
            with suppress(OSError, ValueError):
                if path.exists():
                    yield path
                    continue
                if path.parent not in listed:
                    listed[path.parent] = list(path.parent.iterdir())
                pattern = re.sub(r"\{[^{}]*\}|%\d*[sd]", "*", path.name)
                matches = "*" in pattern and re.search(r"\w", word.replace(path.name, pattern))
                for each in listed[path.parent]:
                    ends = each.name.startswith(path.name) and len(path.name) > 2
                    ends = ends and each.name[len(path.name) :].endswith(endings)
                    if (ends or (matches and fnmatch(each.name, pattern))) and each.is_file():
                        yield each

    def _add(self, path: Path) -> None:
        cargo = self._cargo
        if path in cargo.files or path in cargo.folders or path in cargo.left:
            return
        with suppress(OSError, ValueError):
            own = next(x for x in (Path.cwd(), *self._roots, *path.parents) if x in path.parents)
            if is_installed(path) or any(map(_is_private, (path, *_between(own, path)))):
                return
            if path.is_file():
                self._load(path, [path])
            elif path.is_dir() and not _holds_much_else(path, self._roots):
                files = [each for _, each in zip(range(MOST_FILES + 1), _walk(path), strict=False)]
                if self._load(path, files):
                    cargo.folders.add(path)

    def _load(self, named: Path, files: list[Path]) -> bool:
        cargo = self._cargo
        files = [each for each in files if each not in cargo.files]
        size = sum(each.stat().st_size for each in files)
        if self._bytes + size > MOST_BYTES or len(cargo.files) + len(files) > MOST_FILES:
            cargo.left.append(named)
            return False
        self._bytes += size
        for path in files:
            cargo.files[path] = content = path.read_bytes()
            if words := _words_in(path, content):
                self._new = self._new | words
                if path.parent not in self._bases:
                    self._bases.append(path.parent)
        return True


def _absolute(path: str | Path) -> Path:
    """Without following links, so that a linked folder arrives under the name that code uses."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _between(top: Path, path: Path) -> list[Path]:
    return [each for each in path.parents if top in each.parents]


def _is_private(path: Path) -> bool:
    if path.name.endswith(_CODE) and not path.name.startswith("."):
        return False
    if SECRET.fullmatch(path.name) or path.name == "__pycache__":
        return True
    return path.is_dir() and any((path / mark).exists() for mark in _NOT_DATA)


def _holds_much_else(folder: Path, roots: list[Path]) -> bool:
    return any(each.is_relative_to(folder) for each in (Path.home(), Path.cwd(), *roots))


def _walk(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(each for each in folders if not _is_private(Path(folder, each)))
        files = (Path(folder, name) for name in sorted(names))
        yield from (each for each in files if each.is_file() and not _is_private(each))


def _users_modules(roots: list[Path]) -> dict[str, Path]:
    """Top-level modules and packages by name, whether or not they have been imported yet."""
    found: dict[str, Path] = {}
    for root in reversed(roots):
        with suppress(OSError):
            for path in root.iterdir():
                name = path.name.partition(".")[0]
                if name.isidentifier() and (path.name.endswith(_CODE) or path.is_dir()):  # noqa: SIM102
                    if path.is_file() or name not in found or (path / "__init__.py").exists():
                        found[name] = path
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if name.isidentifier() and isinstance(file, str):
            path = _absolute(file)
            found[name] = path.parent if path.stem == "__init__" else path
    return {
        name: path
        for name, path in found.items()
        if name not in sys.stdlib_module_names
        and name == path.name.partition(".")[0] != "__main__"
        and not (is_installed(path) or _is_private(path))
    }


def _words_in(path: Path, content: bytes) -> set[str]:
    if path.suffix in _SETTINGS and len(content) <= _LARGEST_SETTINGS:
        return set(re.findall(r"[\w./\\-]*[^\W\d][\w./\\-]*", content.decode(errors="ignore")))
    words: set[str] = set()
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(content)) if path.suffix == ".py" else ():
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                words.add(node.value)
            elif isinstance(node, ast.Import):
                words.update(each.name for each in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                words.add(node.module)
    return words
