"""The experiment of De Sanctis, "Verification Guided RL" (2025): Q-learning on pruned lakes."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache, partial
from os import PathLike
from pathlib import Path

import gymnasium as gym

from surefoot.api.shield import shield
from surefoot.core.counts import require_count
from surefoot.core.new_file import require_new
from surefoot.core.progress import OnProgress, Progress
from surefoot.experiments.pruning_results import FILES, Arm, Findings, Setting
from surefoot.experiments.pruning_trial import Lake, Outcome, run_trial
from surefoot.experiments.side_by_side import map_runs
from surefoot.guard.shields.shield import Shield
from surefoot.models.wrappers import Env

RISK = 0.1

_SMALL = ("SFFF", "FHFH", "FFFH", "HFFG")
_LARGE = (
    "SFHHFFFFF",
    "FFFFFFFFF",
    "FFFFFFFFF",
    "FFHFFFFFF",
    "HFFHHFHHF",
    "FFFFFFFFF",
    "FFFFFFFFF",
    "HFFFFFFHF",
    "FFHHFFHFG",
)
"""The first of Gymnasium's random maps (seed 3) on which a sure route leads over slippery ice."""


@dataclass(frozen=True)
class Ground:
    rows: tuple[str, ...]
    slippery: bool
    limit: int
    episodes: int
    """A multiple of the number of checks."""

    @property
    def name(self) -> str:
        return f"{len(self.rows)}×{len(self.rows[0])} {'slippery' if self.slippery else 'firm'}"

    def make(self) -> Env:
        return gym.make(
            "FrozenLake-v1",
            desc=list(self.rows),
            is_slippery=self.slippery,
            max_episode_steps=self.limit,
        )


GROUNDS = (
    Ground(_SMALL, False, 100, 300),
    Ground(_SMALL, True, 100, 1500),
    Ground(_LARGE, False, 200, 600),
    Ground(_LARGE, True, 200, 3000),
)


def reproduce_pruning(
    out: str | PathLike[str] | None = None,
    *,
    seeds: int = 20,
    grounds: Sequence[Ground] = GROUNDS,
    seed: int = 0,
    workers: int | None = None,
    ray: str | None = None,
    on_progress: OnProgress | None = None,
) -> Findings:
    """Train behind each shield, with seeds from `seed` on. `out` gets results and pictures."""
    require_count("seeds", seeds, least=2)
    require_count("seed", seed, least=0)
    numbers = range(seed, seed + seeds)
    if out is not None:
        require_new(*(Path(out, name) for name in FILES))
    began, episodes, outcomes = time.monotonic(), 0, {}
    shields = {ground: _shields(ground) for ground in grounds}
    trials = [(x, name, number) for x in shields for name in shields[x] for number in numbers]
    with closing(map_runs([partial(_trial, *each) for each in trials], workers, ray)) as finished:
        for i, outcome in finished:
            outcomes[trials[i]] = outcome
            episodes += trials[i][0].episodes
            if on_progress:
                on_progress(Progress(time.monotonic() - began, episodes=episodes))
    settings = []
    for ground in grounds:
        env, arms = ground.make(), []
        for name, each in shields[ground].items():
            own = [outcomes[ground, name, number] for number in numbers]
            arms.append(Arm(name, each, Lake(env, each).best, ground.episodes, own))
        settings.append(Setting(ground.name, env, arms))
    findings = Findings(settings)
    if out is not None:
        findings.save(Path(out))
    return findings


def shields_for(ground: Ground) -> dict[str, Shield | None]:
    # As in the paper. On slippery ice, heading for a wall is often the one safe thing to do.
    env, rule = ground.make(), 'G !"hole"' if ground.slippery else 'G !("hole" | "wall")'
    return {
        "none": None,
        "one-step": shield(env, rule, one_step=True),
        "sure": shield(env, rule),
        f"risk {RISK}": shield(env, rule, risk=RISK),
    }


_shields = lru_cache(len(GROUNDS))(shields_for)


@lru_cache(1)
def _lake(ground: Ground, name: str) -> Lake:
    return Lake(ground.make(), _shields(ground)[name])


def _trial(ground: Ground, name: str, seed: int) -> Outcome:
    return run_trial(_lake(ground, name), ground.episodes, seed)
