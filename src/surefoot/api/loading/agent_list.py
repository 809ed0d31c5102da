"""Several agents, each with a name of its own, from a list, a dict or folders of checkpoints."""

import glob
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from surefoot.core.errors import AgentError, UsageError
from surefoot.core.phrases import first_few
from surefoot.core.text_file import read_text
from surefoot.core.user_code import names_file
from surefoot.policies.bare.weights import SUFFIXES
from surefoot.policies.sb3.statistics import IN_NAME, agents_in, is_checkpoint

MOST_AGENTS = 1000
_SUFFIXES = (".zip", ".onnx", ".npz", ".npy", *SUFFIXES)
_NO_AGENT = re.compile(
    rf"{IN_NAME.pattern}|replay[-_]?buffer|optimi[sz]er|^(evaluations|train_eval_metrics)\.", re.I
)
_LISTED = 5


@dataclass(frozen=True)
class AgentList:
    names: tuple[str, ...]
    agents: tuple[Any, ...]
    notes: tuple[str, ...] = ()
    """What was taken from each folder, and what was left."""

    def twins(self) -> list[int]:
        """The places of the agents that are the first one again."""
        first, *others = (
            os.path.realpath(each) if isinstance(each, str | os.PathLike) else id(each)
            for each in self.agents
        )
        return [place for place, each in enumerate(others, 1) if each == first]


def agent_list(given: Any) -> AgentList:
    """A file's name is its path, with a number if it comes again."""
    if isinstance(given, Mapping):
        listed = AgentList(tuple(map(str, given)), tuple(given.values()))
    else:
        is_list = isinstance(given, Sequence) and not isinstance(given, str)
        listed = _expanded(given if is_list else [] if given is None else [given])
    if len(listed.agents) > MOST_AGENTS:
        raise UsageError(
            f"There are {len(listed.agents):,} agents, and the limit is {MOST_AGENTS:,}. Give "
            "fewer, such as every tenth checkpoint."
        )
    for name, agent in zip(listed.names, listed.agents, strict=True):
        if agent is None:
            raise UsageError(f"The agent '{name}' is None. Give an agent, or 'random'.")
        if listed.names.count(name) > 1:
            raise UsageError(f"Two agents are called '{name}'. Give each a name of its own.")
    return listed


def agents_at(
    given: Any, *, alone: bool = False, of_seeds: bool = False
) -> tuple[list[Any], str | None]:
    """The agents that a folder or a pattern stands for, with a note. Anything else is one agent.

    A run of the RL Zoo stands for its final agent, or if it is `alone` for its checkpoints. Among
    training seeds, a subfolder with several agents is refused: leaving it out would bias the rest.
    """
    if not isinstance(given, str | os.PathLike) or given == "random":
        return [given], None
    text = os.path.expanduser(given)  # noqa: PTH111 (Path raises for an unknown user)
    if matches := _matching(text):
        return matches, f"Took {len(matches)} from {given}: {matches[0]} to {matches[-1]}."
    folder, one = Path(text), [given if text == os.fspath(given) else text]
    if not os.path.isdir(text):  # noqa: PTH112 (Path raises where it cannot look)
        return one, None
    if _is_zoo(folder) and not (alone and any(map(is_checkpoint, agents_in(folder)))):
        return one, None
    found = checkpoints_in(folder, refuse_several=of_seeds)
    if _is_zoo(folder):
        # The Zoo does not keep the statistics that belong to it.
        found = [path for path in found if path.name != "best_model.zip"]
    if not found:
        raise AgentError(
            f"The folder {folder} holds no agent. Checkpoints end in {', '.join(_SUFFIXES)}, "
            "or .toml for teams. Name the folder that they were saved to, or a pattern such as "
            f"'{folder / '*' / '*' / 'best_model.zip'}'."
        )
    return list(map(str, found)), _taken(folder, found)


def checkpoints_in(folder: Path, *, refuse_several: bool = False) -> list[Path]:
    """The agents' files in natural order, or if there are none, the subfolders' agents."""
    entries = _entries(folder)
    return _agent_files(entries) or [
        found for each in entries if each.is_dir() and (found := _one_agent(each, refuse_several))
    ]


def _matching(text: str) -> list[str] | None:
    """The agents that a pattern stands for, in natural order. None if the text is no pattern."""
    if names_file(text) or os.path.lexists(text) or not any(mark in text for mark in "*?["):
        return None
    found = sorted(map(Path, glob.glob(text, recursive=True)), key=_natural)  # noqa: PTH207
    # A wide pattern also catches the logs and statistics that lie among the agents.
    agents = _agent_files(found) or [each for each in found if _holds_agents(each)]
    if not agents:
        raise UsageError(f"Nothing matches {text} that is an agent. Check the path.")
    return list(map(str, agents))


def _expanded(given: Sequence[Any]) -> AgentList:
    found = [agents_at(each, alone=len(given) == 1) for each in given]
    agents = [agent for own, _ in found for agent in own]
    notes = dict.fromkeys(note for _, note in found if note)
    return AgentList(tuple(_numbered(_names(agents))), tuple(agents), tuple(notes))


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted((e for e in folder.iterdir() if not e.name.startswith(".")), key=_natural)
    except OSError as error:
        raise AgentError(f"Cannot read the folder {folder}: {error.strerror}.") from error


def _natural(path: Path) -> tuple[list[str | int], str]:
    """Puts 9000 before 10000."""
    parts = re.split(r"([0-9]+)", str(path).lower())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], str(path)


def _agent_files(entries: list[Path]) -> list[Path]:
    files = [each for each in entries if not each.is_dir()]
    teams = [each for each in files if each.suffix == ".toml" and "[[member]]" in read_text(each)]
    # The networks beside a team's file are its members.
    return teams or [
        each
        for each in files
        if each.suffix.lower() in _SUFFIXES and not _NO_AGENT.search(each.name)
    ]


def _one_agent(folder: Path, refuse_several: bool) -> Path | None:
    if _is_zoo(folder):
        return folder
    files = _agent_files(_entries(folder))
    if files[1:] and refuse_several:
        pattern = folder.parent / "*" / files[0].name
        raise UsageError(
            f"{folder} holds several agents. Say which stands for each run, as in '{pattern}'."
        )
    return files[0] if len(files) == 1 else None


def _holds_agents(path: Path) -> bool:
    return path.is_dir() and bool(_agent_files(_entries(path)))


def _is_zoo(folder: Path) -> bool:
    """Its settings lie beside the zip on the Hub, and one level down in the Zoo."""
    zips = agents_in(folder)
    on_hub = len(zips) == 1 and (folder / "config.yml").is_file()
    return on_hub or sum((folder / each.stem / "config.yml").is_file() for each in zips) == 1


def _taken(folder: Path, found: list[Path]) -> str:
    names = [str(each.relative_to(folder)) for each in found]
    note = f"Took {names[0]} from {folder}."
    if len(found) > 1:
        note = f"Took {len(found)} agents from {folder}: {names[0]} to {names[-1]}."
    taken = {each.relative_to(folder).parts[0] for each in found}
    left = [each.name for each in _entries(folder) if each.name not in taken]
    # Statistics are not left out: each goes with its checkpoint.
    if left := [name for name in left if not IN_NAME.search(name)]:
        note += f" Left out: {', '.join(first_few(left, _LISTED))}."
    return note


def _names(agents: list[Any]) -> list[str]:
    """An object goes by its `__name__` if that tells it apart, and else by its index."""
    own = [
        os.fspath(each) if isinstance(each, str | os.PathLike) else getattr(each, "__name__", None)
        for each in agents
    ]
    counts = Counter(own)
    return [
        str(name)
        if isinstance(agent, str | os.PathLike)
        or (name and name != "<lambda>" and counts[name] == 1)
        else f"agent {index}"
        for index, (agent, name) in enumerate(zip(agents, own, strict=True))
    ]


def _numbered(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name + f" ({seen[name]})" * (seen[name] > 1))
    return numbered
