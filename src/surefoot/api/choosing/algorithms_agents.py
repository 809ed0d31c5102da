"""The trained agents that stand for each algorithm."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from surefoot.api.loading.agent_list import agents_at
from surefoot.core.errors import UsageError
from surefoot.stats.comparing.algorithms import require_seeds


@dataclass(frozen=True)
class Trained:
    algorithm: str
    label: str
    agent: Any


def trained_agents(algorithms: Mapping[str, Any]) -> tuple[list[Trained], list[str]]:
    """The algorithms take turns, so that a run that ends early has some of each.

    Also the doubts that the agents are independent, as notes. With any, no interval is sound.
    """
    if not isinstance(algorithms, Mapping) or not algorithms:
        raise UsageError(
            "Give each algorithm a name and its agents, as in --algorithm ppo='runs/ppo-*.zip', "
            "or in Python {'ppo': [...], 'dqn': [...]}."
        )
    groups, notes = [], []
    for key, given in algorithms.items():
        name, parts = str(key), given if isinstance(given, list | tuple) else [given]
        if any(part is None for part in parts):
            raise UsageError(f"{name} lists None. Give an agent, a folder or a pattern.")
        agents = [agent for part in parts for agent in agents_at(part, of_seeds=True)[0]]
        require_seeds(name, len(agents))
        paths = (agent for agent in agents if isinstance(agent, str | os.PathLike))
        files = [Path(each).resolve() for each in paths if os.path.exists(each)]  # noqa: PTH110 (never raises)
        if len(set(files)) < len(files):
            raise UsageError(
                f"{name} lists {max(files, key=files.count)} twice, which would count one "
                "training run as two. Give each agent once."
            )
        if _share_a_run(files):
            notes.append(
                f"Some files of {name} look like checkpoints of one training run. The intervals "
                "hold only if each agent comes from a run of its own."
            )
        groups.append(
            [
                Trained(name, f"{name}: {agent if isinstance(agent, str | Path) else at}", agent)
                for at, agent in enumerate(agents)
            ]
        )
    return [each for turn in zip_longest(*groups) for each in turn if each is not None], notes


def _share_a_run(files: list[Path]) -> bool:
    """Training writes its best model and its numbered checkpoints beside its final agent."""
    runs = {(path.parent, re.sub(r"_\d+_steps$", "_steps", path.stem)) for path in files}
    folders = Counter(path.parent for path in files)
    best_among_others = any(
        path.stem == "best_model" and folders[path.parent] > 1 for path in files
    )
    return best_among_others or len(runs) < len({(path.parent, path.stem) for path in files})
