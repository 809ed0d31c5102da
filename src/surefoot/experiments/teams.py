"""The experiments of Gross et al. on teams: train one, verify it, attack it and defend it."""

import shutil
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import gymnasium as gym

from surefoot.api.attack import attack
from surefoot.api.denoiser import denoise
from surefoot.api.teams.training import train_team
from surefoot.api.verify import verify
from surefoot.core.errors import RunError, UsageError, suggest
from surefoot.core.new_file import new_file, require_new
from surefoot.core.result import Result, Results
from surefoot.envs.benchmark import BenchmarkEnv
from surefoot.experiments.side_by_side import map_runs
from surefoot.views.attack_results import AttackResult

ALPHA = 0.1
SEED = 128
_ATTACKED_STATES = 5_000_000
"""More than an attacker can reach in the job shop, so that the bounds are as tight as can be."""
MAX_STATES = 100_000
"""Where the search of a whole model gives up. The job shop's has hundreds of branches a state."""


@dataclass(frozen=True)
class Query:
    """A row of the paper's tables, with its published figures."""

    label: str
    formula: str
    value: float
    states: int
    transitions: int
    seconds: int
    attacked: tuple[float, float, float, float]
    """Table 2: clean, attacked, denoised, both."""
    wanted: bool = False
    """Whether the team wants it to hold, so that an attacker lowers its probability."""
    negated: bool = False
    """Whether Table 2 shows the probability that it does not hold."""


@dataclass(frozen=True)
class Case:
    env: str
    states: int
    transitions: int
    """The published size of the whole model."""
    queries: tuple[Query, ...]
    """The first one's optimum is computed."""
    env_args: Mapping[str, Any] = field(default_factory=dict)


# fmt: off
CASES = {
    "job-shop": Case("surefoot/JobShop-v0", 10_331_493, 2_037_223_057, (
        Query("done", 'F "jobs_done"', 0.58, 11629, 27157, 8440, (0.42, 0.44, 0.42, 0.42),
              wanted=True, negated=True),
        Query("collision", 'F "collision"', 0.22, 11479, 27007, 6432, (0.22, 0.26, 0.22, 0.22)),
        Query("wrong order", 'F "wrong_order"', 0.25, 11711, 27239, 8162, (0.25,) * 4),
        Query("time", 'F "time"', 0, 11871, 27399, 8335, (0,) * 4),
        Query("bankruptcy", 'F "no_budget"', 0.004, 9241, 24769, 5065, (0.004, 0.1, 0.004, 0.004)),
    )),
    "trains": Case("surefoot/Trains-v0", 217, 31_372, (
        Query("arrived", 'F "arrived"', 0.99, 11, 16, 7, (0.01, 0.1, 0.01, 0.01),
              wanted=True, negated=True),
        Query("delayed", 'F "delay"', 0.0975, 10, 15, 6, (0.0975,) * 4),
        Query("crashed", 'F "crash"', 0, 13, 18, 8, (0,) * 4),
        Query("train21", '!"train1_arrives" U "train2_arrives"', 0.99, 8, 11, 4, (0.99,) * 4,
              wanted=True),
    )),
    # The question is whether they ever fail, so the time limit goes.
    "philosophers": Case("surefoot/Philosophers-v0", 190, 855, (
        Query("end", 'F "done"', 0, 7, 7, 1, (0, 1, 1, 1)),
    ), {"max_episode_steps": -1}),
}
# fmt: on


@dataclass(frozen=True)
class Row:
    query: Query
    checked: Result
    seconds: float
    attacked: AttackResult
    """Of Table 2's formula, on the side to which an attacker pushes it."""

    def to_dict(self) -> dict[str, Any]:
        results = {"checked": self.checked.to_dict(), "attacked": self.attacked.to_dict()}
        return {"label": self.query.label, "seconds": self.seconds} | results


@dataclass(frozen=True)
class Findings:
    name: str
    rows: list[Row]
    chain: Results
    """The size of all that the team reaches."""
    whole: Results
    """The size of the whole model, or of its first `MAX_STATES` states."""
    optimum: Result | None
    """None if the whole model is larger than that."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "rows": [each.to_dict() for each in self.rows],
            "chain": self.chain.to_dict(),
            "whole": self.whole.to_dict(),
            "optimum": self.optimum and self.optimum.to_dict(),
        }


def cases(names: list[str] | None) -> list[str]:
    for name in names or ():
        if name not in CASES:
            hint = suggest(name, CASES, noun="benchmarks")
            raise UsageError(f"There is no benchmark '{name}'. {hint}")
    return list(dict.fromkeys(names or CASES))


def reproduce_side_by_side(
    names: list[str], folder: Path, workers: int | None, ray: str | None, **options: Any
) -> list[Findings]:
    """Each benchmark is a task. Its files come back into `folder`, under its name."""
    require_new(*(folder / name for name in names))
    found, runs = {}, [partial(_with_files, name, **options) for name in names]
    with closing(map_runs(runs, workers, ray)) as finished:
        for i, (findings, files) in finished:
            found[i] = findings
            for file, content in files.items():
                with new_file(folder / file) as copy:
                    copy.write(content)
    return [found[i] for i in range(len(names))]


def _with_files(name: str, **options: Any) -> tuple[Findings, dict[Path, bytes]]:
    with TemporaryDirectory() as folder:
        findings = reproduce(name, Path(folder, name), **options)
        files = filter(Path.is_file, Path(folder).rglob("*"))
        return findings, {each.relative_to(folder): each.read_bytes() for each in files}


def reproduce(
    name: str,
    folder: Path,
    *,
    seed: int = SEED,
    shipped: bool = False,
    steps: int | None = None,
    tell: Callable[[str], None] = lambda _: None,
) -> Findings:
    """Leaves the team, its denoisers and the model's PRISM file in `folder`, which must be new."""
    case = CASES[name]
    env = gym.make(case.env).unwrapped
    assert isinstance(env, BenchmarkEnv)
    team, denoisers = folder / "team.toml", folder / "denoisers"
    try:
        folder.mkdir(parents=True)
        if shipped:
            shutil.copytree(env.shipped_team.parent, folder, dirs_exist_ok=True)
    except OSError as error:
        raise RunError(f"{folder} cannot be made: {error.strerror}. Give another --out.") from None
    env.export_prism(folder / "model.prism")
    if not shipped:
        tell(f"{name}: training the team")
        train_team(case.env, out=team, seed=seed, steps=steps)
    tell(f"{name}: training the denoisers")
    denoise(case.env, team, alpha=ALPHA, out=denoisers, seed=seed)

    tell(f"{name}: verifying, attacking and certifying")
    attacks = attack(
        case.env,
        team,
        [_attacked(query) for query in case.queries],
        alpha=ALPHA,
        denoiser=denoisers,
        max_states=_ATTACKED_STATES,
        env_args=case.env_args,
    )
    rows = []
    for query, attacked in zip(case.queries, attacks.rows, strict=True):
        start = perf_counter()
        [checked] = verify(case.env, team, [f"P=? [ {query.formula} ]"], env_args=case.env_args)
        rows.append(Row(query, checked, perf_counter() - start, attacked))

    tell(f"{name}: building the whole model")
    chain = verify(case.env, team, env_args=case.env_args)
    whole = verify(case.env, env_args=case.env_args, max_states=MAX_STATES)
    if whole.notes:
        return Findings(name, rows, chain, whole, None)
    goal = case.queries[0]
    best = f"P{'max' if goal.wanted else 'min'}=? [ {goal.formula} ]"
    [optimum] = verify(case.env, None, [best], env_args=case.env_args)
    return Findings(name, rows, chain, whole, optimum)


def _attacked(query: Query) -> str:
    formula = f"!({query.formula})" if query.negated else query.formula
    return f"P{'min' if query.wanted and not query.negated else 'max'}=? [ {formula} ]"
