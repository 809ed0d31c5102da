"""`run.json`: what a run was asked to do. With the seed, it decides all else in the folder."""

import json
import os
import platform
import re
import shlex
import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_info

from surefoot.core.errors import RunError
from surefoot.core.result import Threshold

FORMAT = "surefoot-run"
VERSION = 1
HEADER, RESULTS, SAMPLES, RESOURCES = "run.json", "results.json", "samples.bin", "resources.jsonl"
HISTORY = "results.jsonl"
_LIBRARIES = {
    "surefoot": "surefoot",
    "gymnasium": "gymnasium",
    "numpy": "numpy",
    "numba": "numba",
    "torch": "torch",
    "stable_baselines3": "stable-baselines3",
    "onnxruntime": "onnxruntime",
    "mujoco": "mujoco",
    "ale_py": "ale-py",
    "minigrid": "minigrid",
    "pettingzoo": "pettingzoo",
}


@dataclass(frozen=True)
class Stage:
    """From episode `first` on, the run had this limit and goal. Resuming can add a stage."""

    first: int
    limit: int | None
    goal: Any
    settings: dict[str, Any] | None = None
    """With `command`, how it was asked for. Those of the last stage are the header's own."""
    command: str | None = None
    cut_short: bool = False
    """Whether a signal or the time limit ended it."""


@dataclass(frozen=True)
class Header:
    verb: str
    """evaluate, compare, compare_algorithms, verify or attack."""
    settings: dict[str, Any]
    """The verb's arguments by keyword. What is no plain data stands as {"object": its type}."""
    seed: int | None = None
    agents: tuple[str, ...] = ()
    measures: tuple[str, ...] = ()
    """The columns of the samples."""
    questions: tuple[dict[str, Any], ...] = ()
    """One for each result that is logged."""
    identity: dict[str, str] = field(default_factory=dict)
    """A digest of each thing that the samples depend on, by a name fit for a message."""
    stages: tuple[Stage, ...] = ()
    command: str | None = None
    """As it was typed, if the run came from the command line."""
    directory: str = field(default_factory=os.getcwd)
    """What relative paths in the settings start from. It may be relative to the run's folder."""
    first_names: tuple[str, ...] = ()
    """If the questions were renamed on resuming, the names that their folders keep."""
    versions: dict[str, str] = field(default_factory=lambda: versions())

    def names(self) -> tuple[str, ...]:
        """Of the questions, as they were when the run began."""
        return self.first_names or tuple(q.get("name") or q["property"] for q in self.questions)

    def kept_in(self, folder: Path) -> "Header":
        """Where it can, without the working folder's name, so that both can move and be shared."""
        inside, outside = folder.resolve(), Path(self.directory)
        if not (outside.is_absolute() and inside.is_relative_to(outside)):
            return self
        return replace(self, directory="/".join([".."] * len(inside.relative_to(outside).parts)))

    def folders(self) -> list[str]:
        slugs = (re.sub(r"[^A-Za-z0-9]+", "_", name)[:40].strip("_") for name in self.names())
        return [f"{number}-{slug or 'property'}" for number, slug in enumerate(slugs, 1)]

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, "version": VERSION} | asdict(self)


def read_header(folder: Path) -> Header:
    from pydantic import ValidationError

    path = folder / HEADER
    if not path.is_file():
        raise RunError(f"{folder} is not a run: it has no {HEADER}. Name a folder made by --out.")
    content = read_json(path)
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise RunError(f"{path} is not a Surefoot run. Name a folder made by --out.")
    if content.get("version") != VERSION:
        raise RunError(
            f"{path} has format version {content.get('version')}, and this Surefoot reads version "
            f"{VERSION}. It was written by a newer release: upgrade Surefoot."
        )
    try:
        header = _validator()(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise damaged(path, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    if header.verb not in ("verify", "compare_algorithms", "attack") and not header.stages:
        raise damaged(path, "it has no stages")
    for each in header.questions:
        if not (isinstance(each.get("property"), str) and isinstance(each.get("name"), str | None)):
            raise damaged(path, "a question lacks its property or its name")
    if header.first_names and len(header.first_names) != len(header.questions):
        raise damaged(path, "its first_names do not match its questions")
    return header


def stored_threshold(question: Mapping[str, Any]) -> Threshold | None:
    match question.get("threshold"):
        case {"comparison": "<" | "<=" | ">" | ">=" as comparison, "value": int(x) | float(x)}:
            return Threshold(comparison, x)
    return None


@cache
def _validator() -> Callable[[Any], Header]:
    from pydantic import TypeAdapter

    return TypeAdapter(Header).validate_python


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise RunError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise damaged(path, str(error)) from None


def damaged(path: Path, cause: str) -> RunError:
    remedy = "Restore it from a copy, or start again in a new folder."
    if path.name != HEADER:
        remedy = "Repeat the run's command with --resume, which makes it again."
    return RunError(f"{path} is damaged ({cause}). {remedy}")


def settings_of(given: Mapping[str, Any]) -> dict[str, Any]:
    return {key: plain(value) for key, value in given.items() if key != "on_progress"}


def plain(value: Any) -> Any:
    """`value` as it comes back from JSON."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, os.PathLike):
        return {"path": os.fspath(value)}
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if value is None or isinstance(value, str | int | float):
        return value
    return {"object": getattr(value, "__qualname__", None) or type(value).__qualname__}


def typed_command(verb: str) -> str | None:
    is_ours = Path(sys.argv[0]).stem == "surefoot" and sys.argv[1:2] == [verb]
    return shlex.join(["surefoot", *sys.argv[1:]]) if is_ours else None


def processor() -> str:
    """The kind that decides the last digits of a network's output."""
    kernels = [each["architecture"] for each in threadpool_info() if each.get("architecture")]
    return " ".join([platform.machine(), *sorted(set(kernels))])


def moved_versions(header: Header) -> list[str]:
    """In words, each library that is no longer the run's."""
    then, now = header.versions, versions()
    return [f"{k} was {then[k]} and is {now[k]}" for k in now if then.get(k, now[k]) != now[k]]


def versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "platform": platform.platform(terse=True)}
    found["processor"] = processor()
    for module, package in _LIBRARIES.items():
        if module in sys.modules:
            try:
                found[package] = version(package)
            except PackageNotFoundError:
                continue
    return found
