"""`surefoot reproduce envelope`."""

from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from surefoot.cli.options import FirstSeed, Json, Ray, RunWorkers, option

if TYPE_CHECKING:
    from surefoot.experiments.envelope_trial import Outcome


def envelope(
    sizes: Annotated[
        list[int] | None,
        option("--size", metavar="N", help="7, 9, 11, 13 or 15. Repeatable. Default: 7 and 9."),
    ] = None,
    pairs: Annotated[
        list[int] | None,
        option(
            metavar="N", help="Pairs of runs, once or for each size. Default: 10, and 5 from 9."
        ),
    ] = None,
    algo: Annotated[
        str, option(metavar="NAME", help="The learner: a2c (default) or recurrent-ppo.")
    ] = "a2c",
    steps: Annotated[
        int | None, option(metavar="N", help="The most steps of a run. Default: size² × 10,000.")
    ] = None,
    out: Annotated[
        Path | None,
        option(metavar="DIR", help="Draw Figs. 5 and 6 here, and keep each run so as to resume."),
    ] = None,
    seed: FirstSeed = 0,
    workers: RunWorkers = None,
    ray: Ray = None,
    json: Json = False,
) -> None:
    """Train with and without the safety envelope, as Mallozzi et al. did.

    \b
    Example:
      surefoot reproduce envelope --size 7 --pairs 3 --out envelope-run
    """
    from surefoot.cli.table import titled_tables
    from surefoot.experiments.envelope import draw, pairs_by_size, run_pairs
    from surefoot.experiments.envelope_tables import LEGEND, tables

    sizes = sizes or [7, 9]
    wanted = pairs_by_size(sizes, pairs or [10 if size == 7 else 5 for size in sizes])
    results = run_pairs(
        wanted, algo, cap=steps, out=out, seed=seed, workers=workers, ray=ray, on_outcome=_tell
    )
    pictures = [] if out is None else list(map(str, draw(results, out)))
    if json:
        runs = [run for pairs in results.values() for pair in pairs for run in pair]
        typer.echo(dumps({"runs": [run.model_dump(mode="json") for run in runs]}))
        return
    typer.echo(titled_tables(tables(results), LEGEND))
    if pictures:
        typer.echo(f"Figs. 5 and 6: {', '.join(pictures)}")
    else:
        typer.echo("For Figs. 5 and 6, give --out DIR.")


def _tell(outcome: "Outcome") -> None:
    trial, steps = outcome.trial, outcome.converged_at
    arm = "with the envelope" if trial.enveloped else "without"
    end = f"converged after {steps:,} steps" if steps else "did not converge"
    typer.echo(
        f"size {trial.size}, pair {trial.seed}, {arm}: {end}, {outcome.deaths} deaths", err=True
    )
