"""`surefoot reproduce teams`."""

from contextlib import nullcontext
from json import dumps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from surefoot.cli.options import Json, Ray, RunWorkers, option


def teams(
    benchmarks: Annotated[
        list[str] | None,
        option(
            "--benchmark",
            metavar="NAME",
            help="job-shop, trains or philosophers. Repeatable. Default: all three.",
        ),
    ] = None,
    shipped: Annotated[
        bool, option("--shipped", help="Use the teams that come with Surefoot, and train none.")
    ] = False,
    steps: Annotated[
        int | None, option(metavar="N", help="Steps of training. Default: the benchmark's own.")
    ] = None,
    seed: Annotated[
        int, option(metavar="S", help="Repeats a run. Default: the paper's, 128.")
    ] = 128,
    out: Annotated[
        Path | None,
        option(metavar="DIR", help="Draw Fig. 5 here, and keep teams, denoisers and PRISM files."),
    ] = None,
    workers: RunWorkers = None,
    ray: Ray = None,
    json: Json = False,
) -> None:
    """Train teams, then verify, attack and defend them, as Gross et al. did.

    \b
    Example:
      surefoot reproduce teams --benchmark trains --out teams-run
    """
    from surefoot.cli.table import titled_tables
    from surefoot.experiments.teams import cases, reproduce, reproduce_side_by_side
    from surefoot.experiments.teams_scaling import SIZES, cost, draw
    from surefoot.experiments.teams_tables import LEGEND, costs_table, tables

    with TemporaryDirectory() if out is None else nullcontext(out) as folder:
        names, options = cases(benchmarks), dict[str, Any](seed=seed, shipped=shipped, steps=steps)
        if ray is None and workers in (None, 1):
            found = [reproduce(name, Path(folder, name), tell=_tell, **options) for name in names]
        else:
            _tell(f"{', '.join(names)}: running side by side")
            found = reproduce_side_by_side(names, Path(folder), workers, ray, **options)
    _tell("Fig. 5: measuring the cost of a state")
    costs = [cost(members) for members in SIZES]
    if out is not None:
        draw(costs, out / "fig5.png")
    if json:
        content = {
            "benchmarks": [each.to_dict() for each in found],
            "costs": list(map(vars, costs)),
        }
        typer.echo(dumps(content, allow_nan=False))
        return
    typer.echo(titled_tables(tables(found) | costs_table(costs), LEGEND))
    if out is None:
        typer.echo("For a picture of Fig. 5, give --out DIR.")
    else:
        typer.echo(f"Fig. 5: {out / 'fig5.png'}")


def _tell(stage: str) -> None:
    typer.echo(stage, err=True)
