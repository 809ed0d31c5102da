"""`surefoot reproduce pruning`."""

from pathlib import Path
from typing import Annotated

import typer

from surefoot.cli import options as shared
from surefoot.cli.options import option

_KEY = """\
kept        state-action pairs that the shield allows
falls       training episodes that ended in a hole
late goals  episodes in the last tenth of the training that reached the goal
converged   runs whose value came to stay at 90% of the best
episodes    until then: the median run (and the quartiles)
value       the final greedy policy's exact P(goal) without the shield, mean ± standard deviation
best        the highest value possible with the shield's actions (behind a risk budget, with all)"""


def pruning(
    out: Annotated[
        Path | None, option("--out", metavar="DIR", help="Keep each run and the pictures there.")
    ] = None,
    seeds: Annotated[
        int, option("--seeds", metavar="N", help="Runs for each map and shield. Default: 20.")
    ] = 20,
    seed: shared.FirstSeed = 0,
    workers: shared.RunWorkers = None,
    ray: shared.Ray = None,
    json: shared.Json = False,
) -> None:
    """Q-learning on FrozenLake with no shield and with each kind. It takes a few minutes.

    \b
    Example:
      surefoot reproduce pruning --out pruning
    """
    from surefoot.cli.progress import show_progress
    from surefoot.cli.table import aligned
    from surefoot.experiments.pruning import reproduce_pruning

    with show_progress() as display:
        findings = reproduce_pruning(
            out, seeds=seeds, seed=seed, workers=workers, ray=ray, on_progress=display
        )
    lines = [*aligned(findings.table()), "", _KEY]
    if out is not None:
        lines += ["", f"Each run and the pictures are in {out}."]
    typer.echo(findings.to_json() if json else "\n".join(lines))
