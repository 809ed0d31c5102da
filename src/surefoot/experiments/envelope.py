"""The experiment of Mallozzi et al. (2019): learning with and without the envelope."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, get_args

from surefoot.core.counts import require_count
from surefoot.core.errors import UsageError, missing_package, suggest
from surefoot.core.new_file import free_name, require_new
from surefoot.experiments.envelope_convergence import step_cap
from surefoot.experiments.envelope_trial import Learner, Outcome, Trial, stored
from surefoot.experiments.side_by_side import map_runs

SIZES = (7, 9, 11, 13, 15)
LEARNERS: tuple[Learner, ...] = get_args(Learner)


class Pair(NamedTuple):
    enveloped: Outcome
    plain: Outcome


def run_pairs(
    pairs: dict[int, int],
    learner: str = "a2c",
    *,
    cap: int | None = None,
    out: Path | None = None,
    seed: int = 0,
    workers: int | None = None,
    ray: str | None = None,
    on_outcome: Callable[[Outcome], None] = lambda _: None,
) -> dict[int, list[Pair]]:
    """`pairs` says how many for each size. What `out` already holds is not trained again."""
    known = _check(pairs, learner, cap)
    require_count("seed", seed, least=0, most=2**31)

    def arms(size: int, pair: int) -> list[Trial]:
        steps = cap or step_cap(size)
        return [
            Trial(learner=known, size=size, seed=seed + pair, enveloped=enveloped, cap=steps)
            for enveloped in (True, False)
        ]

    trials = [each for size, count in pairs.items() for i in range(count) for each in arms(size, i)]
    found = {each: outcome for each in trials if out and (outcome := stored(each, out))}
    missing = [each for each in trials if each not in found]
    if out:
        require_new(*(each.file_in(out) for each in missing))
    with closing(map_runs([partial(_train, each) for each in missing], workers, ray)) as finished:
        for i, outcome in finished:
            found[missing[i]] = outcome
            if out:
                outcome.save(out)
            on_outcome(outcome)
    return {
        size: [Pair(*(found[each] for each in arms(size, i))) for i in range(count)]
        for size, count in pairs.items()
    }


def draw(results: dict[int, list[Pair]], out: Path) -> list[Path]:
    """Figs. 5 and 6, of the first pair in which both converged, or else of the very first."""
    from surefoot.views.envelope import Curve, draw_deaths, draw_rewards

    pairs = [pair for each in results.values() for pair in each]
    pair = next((pair for pair in pairs if all(each.converged_at for each in pair)), pairs[0])
    curves = [
        Curve(
            "with the envelope" if each.trial.enveloped else "without",
            [point.step for point in each.curve],
            [point.reward for point in each.curve],
            [point.standard_error for point in each.curve],
            [point.deaths for point in each.curve],
            each.converged_at,
        )
        for each in pair
    ]
    trial = pair.plain.trial
    title = f"{trial.learner} on WaterRooms, size {trial.size}, layout {trial.seed}"
    # A run that is resumed finds the pictures of the one before.
    paths = [free_name(out / f"envelope-{name}.png") for name in ("rewards", "deaths")]
    draw_rewards(curves, title, paths[0])
    draw_deaths(curves, title, paths[1])
    return paths


def pairs_by_size(sizes: Sequence[int], counts: Sequence[int]) -> dict[int, int]:
    if len(set(sizes)) < len(sizes):
        raise UsageError("--size gives one size twice. Keep one.")
    if len(counts) not in (1, len(sizes)):
        raise UsageError("Give --pairs once, or once for each --size.")
    return dict(zip(sizes, list(counts) * (len(sizes) // len(counts)), strict=True))


def _check(pairs: dict[int, int], learner: str, cap: int | None) -> Learner:
    for size, count in pairs.items():
        if size not in SIZES:
            raise UsageError(f"The paper's sizes are {', '.join(map(str, SIZES))}, not {size}.")
        if count < 1:
            raise UsageError(f"--pairs is a number from 1, not {count}.")
    if cap is not None and cap < 1:
        raise UsageError(f"--steps is a number from 1, not {cap}.")
    for known in LEARNERS:
        if known == learner:
            return known
    raise UsageError(
        f"There is no learner '{learner}'. {suggest(learner, LEARNERS, noun='learners')}"
    )


def _train(trial: Trial) -> Outcome:
    needed = ["stable_baselines3", "minigrid", *["sb3_contrib"] * (trial.learner != "a2c")]
    for module in needed:
        if find_spec(module) is None:
            raise missing_package(module, "The envelope experiment")
    from surefoot.experiments.envelope_training import train

    return train(trial)
