"""The commands or calls that repeat a stored run."""

import math
import shlex
import sys
from dataclasses import dataclass, replace
from typing import Any

from surefoot.core.shell import quote
from surefoot.runs.header import HEADER, Header, damaged
from surefoot.runs.stored import StoredRun

# Files that exist by now would be refused or replaced, and a cluster has no say in the numbers.
_LEFT_OUT = ("out", "save_policy", "export", "plot", "junit", "ray", "seed")
_OPTIONS_LEFT_OUT = [f"--{name.replace('_', '-')}" for name in _LEFT_OUT]
_DEFAULTS = {"kappa": 0.05, "sound": True, "open_choices": "error", "disabled": "error"}
_DEFAULTS |= {"normalize": None, "witness": None}
"""The default of any other flag is False."""
_MAPPINGS = ("env_args", "constants", "agents")
_WIDTH = 96


@dataclass(frozen=True)
class Repeat:
    texts: tuple[str, ...]
    """One for each stage."""
    cautions: tuple[str, ...]
    """Why it may not give the same numbers."""


def repeat_of(run: StoredRun) -> Repeat:
    header, cautions, earlier = run.header, [], run.header.stages[:-1]
    objects: dict[str, str] = {}
    stages = [replace(header, settings=e.settings or {}, command=e.command) for e in earlier]
    out = f"{run.path.resolve().name}-again" if earlier else None
    try:
        texts = tuple(
            _command(each, out) if each.command else _call(each, out, objects)
            for each in (*stages, header)
        )
    except (ValueError, RecursionError) as error:
        raise damaged(run.path / HEADER, f"command: {error}") from None
    if objects:
        named = ", ".join(f"{name} ({kind})" for name, kind in objects.items())
        cautions.append(f"A run does not store Python objects. Define these first: {named}.")
    if run.stopped_early or any(each.cut_short for each in earlier):
        cautions.append(
            "The run was stopped from outside or by its time limit. A repeat starts "
            "alike, but will not stop at the same point."
        )
    if earlier:
        points = ", ".join(f"{each.first:,}" for each in header.stages[1:])
        file = " The properties file must be as it was at each."
        cautions.append(
            f"The run was resumed with another precision or limit after {points} episodes. Run "
            f"these stages in order.{file * bool(header.settings.get('properties_file'))}"
        )
    return Repeat(texts, tuple(cautions))


def _command(header: Header, out: str | None) -> str:
    kept: list[str] = []
    words, last = iter(shlex.split(header.command or "")), []
    for word in words:
        option, joined, _ = word.partition("=")
        if word == "--":
            last = [word, *words]
        elif option in _OPTIONS_LEFT_OUT:
            if not joined:
                next(words, None)
        elif word != "--resume":
            kept.append(word)
    seed = [] if header.seed is None else ["--seed", str(header.seed)]
    storing = ["--out", out, "--resume"] if out else []
    phrases: list[str] = []
    for word in (*kept, *seed, *storing, *last):
        if word.startswith("-") or not phrases:
            phrases.append(quote(word))
        else:
            phrases[-1] += f" {quote(word)}"
    line = " ".join(phrases)
    # No one mark continues a line in both of Windows's shells.
    return line if len(line) <= _WIDTH or sys.platform == "win32" else " \\\n  ".join(phrases)


def _call(header: Header, out: str | None, objects: dict[str, str]) -> str:
    """`objects` receives the variables that the call needs, each with its type."""

    def written(value: Any, name: str) -> str:
        match value:
            case {"path": str(path)} if len(value) == 1 and name not in _MAPPINGS:
                return f"Path({path!r})"
            case {"object": str(kind)} if len(value) == 1 and name not in _MAPPINGS:
                objects[name] = kind
                return name
            case dict():
                pairs = enumerate(value.items())
                inner = (f"{key!r}: {written(each, f'{name}_{i}')}" for i, (key, each) in pairs)
                return f"{{{', '.join(inner)}}}"
            case list():
                return f"[{', '.join(written(x, f'{name}_{i}') for i, x in enumerate(value))}]"
            case float() if not math.isfinite(value):
                return f"float('{value}')"
        return repr(value)

    given = {
        name: value
        for name, value in header.settings.items()
        if name not in (*_LEFT_OUT, "resume") and value is not None
        if (value != _DEFAULTS[name] if name in _DEFAULTS else value is not False)
    }
    if header.verb == "evaluate":
        given = {"env": None, "agent": None} | given
    if isinstance(agents := given.get("agents"), list) and agents != list(header.agents):
        given["agents"] = dict(zip(header.agents, agents, strict=True))
    if header.seed is not None:
        given["seed"] = header.seed
    if out:
        given |= {"out": out, "resume": True}
    if not all(name.isidentifier() for name in (header.verb, *given)):
        raise ValueError("a keyword is no name")
    arguments = "".join(f"    {name}={written(value, name)},\n" for name, value in given.items())
    imports = "from pathlib import Path\n" * ("Path(" in arguments) + "import surefoot\n"
    return f"{imports}\nresults = surefoot.{header.verb}(\n{arguments})"
