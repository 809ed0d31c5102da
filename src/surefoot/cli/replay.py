"""`surefoot replay`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from surefoot.cli import options as shared
from surefoot.cli.groups import SUBJECT, takes
from surefoot.cli.options import option
from surefoot.core.errors import UsageError

_AGAIN = ("env_args", "wrap", "perceive", "normalize", "attack", "denoiser", "shield", "rules")


@takes({name: SUBJECT[name] for name in _AGAIN})
def replay(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="A folder made by --out.")],
    episode: Annotated[
        int | None, option(metavar="N", help="Its number, from 0. Default: the worst.")
    ] = None,
    property: Annotated[
        str | None,
        option("-p", "--property", metavar="NAME", help="Its name, text or number from 1."),
    ] = None,
    of: Annotated[
        str | None, option(metavar="NAME", help="A comparison's agent, or its number from 1.")
    ] = None,
    highest: Annotated[
        bool, option("--highest", help="The highest value: for P, where the formula holds.")
    ] = False,
    lowest: Annotated[
        bool, option("--lowest", help="The lowest value: for P, where the formula fails.")
    ] = False,
    listing: Annotated[bool, option("--list", help="List the episodes worth watching.")] = False,
    every_step: Annotated[bool, option("--all", help="Show every step of a long episode.")] = False,
    gif: Annotated[Path | None, option(metavar="FILE", help="Also write it as a GIF.")] = None,
    json: shared.Json = False,
    trust: Annotated[bool, option("--trust", help="Run all code that the run names.")] = False,
    env: Annotated[
        str | None, option("--env", metavar="ENV", help="The run's environment, named again.")
    ] = None,
    agent: Annotated[
        str | None, option("--agent", metavar="AGENT", help="The run's agent, named again.")
    ] = None,
    properties_file: shared.PropertiesFile = None,
    **again: Any,
) -> None:
    """Show an episode of a stored run step by step, or the witness path of verify.

    \b
    Example:
      surefoot replay runs/lake --gif lake.gif

    Code that the run names runs only if it is named again, or with --trust. If the episode does
    not come out as it was recorded, the exit status is 2.
    """
    if highest and lowest:
        raise UsageError("--highest and --lowest each choose the episode. Give one of the two.")
    if listing:
        if episode is not None or gif is not None or highest or lowest:
            raise UsageError("--list shows no episode. Give it with at most --property and --of.")
        from surefoot.cli.replay_list import episode_list

        typer.echo(episode_list(run, property, of, json))
        return
    from surefoot.api.replaying.replay import replay
    from surefoot.cli.progress import show_progress

    again |= {"env": env, "agent": agent, "properties_file": properties_file}
    with show_progress():
        shown = replay(
            run,
            episode,
            property=property,
            of=of,
            end="highest" if highest else "lowest" if lowest else "worst",
            gif=gif,
            trust=trust,
            **{name: each for name, each in again.items() if each not in (None, [])},
        )
    typer.echo(shown.to_json() if json else shown.table(every_step))
