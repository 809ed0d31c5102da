"""`surefoot shield`."""

from enum import StrEnum
from json import dumps
from pathlib import Path
from typing import Annotated, Any

import typer

from surefoot.cli import options as shared
from surefoot.cli.groups import ENVIRONMENT, takes
from surefoot.cli.options import option
from surefoot.core.errors import UsageError


class Engine(StrEnum):
    builtin = "builtin"
    spin = "spin"


@takes(ENVIRONMENT, but=("open_choices",))
def shield(
    env: shared.Env,
    formulas: Annotated[
        list[str] | None,
        option("-p", "--property", metavar="FORMULA", help="The safety formula to keep."),
    ] = None,
    goal: Annotated[
        str | None,
        option(
            metavar="FORMULA", help='What is to be reached. Default: F "goal", if there is one.'
        ),
    ] = None,
    risk: Annotated[
        str,
        option(metavar="R", help="The share of episodes that may break the rule. Default: 0."),
    ] = "0",
    one_step: Annotated[
        bool, option("--one-step", help="Only drop actions that can break the rule at once.")
    ] = False,
    engine: Annotated[Engine, typer.Option(help="What finds the unsafe actions.")] = Engine.builtin,
    promela: Annotated[
        Path | None, option(metavar="DIR", help="Keep what was given to SPIN in this folder.")
    ] = None,
    out: Annotated[Path | None, option(metavar="FILE", help="Save the shield.")] = None,
    plot: Annotated[
        Path | None, option(metavar="FILE", help="Draw the allowed actions on the map.")
    ] = None,
    properties_file: Annotated[
        Path | None, option("--properties", metavar="FILE", help="A file that defines labels.")
    ] = None,
    json: shared.Json = False,
    **options: Any,
) -> None:
    """Work out which actions keep a rule, and what that costs.

    \b
    Example:
      surefoot shield FrozenLake8x8-v1 -p 'G !"hole"' --out lake.shield

    Give the file to train, evaluate or verify with --shield.
    """
    from surefoot.api.shield import load_shield_subject, shield_of
    from surefoot.core.new_file import require_new
    from surefoot.core.no_collection import no_collection
    from surefoot.sampling.places.ownership import keep_imports
    from surefoot.views.figure import require_picture

    keep_imports()
    if not formulas or formulas[1:]:
        raise UsageError(
            "Give one rule, such as -p 'G !\"hole\"'. Join several with &: -p '(G a) & (G b)'."
        )
    if out is not None:
        require_new(out)
    if plot is not None:
        require_picture(plot)
    # A table is millions of small objects, none of them garbage.
    with no_collection():
        subject = load_shield_subject(env, properties_file=properties_file, **options)
    made = shield_of(
        subject,
        formulas[0],
        goal=goal,
        risk=_number(risk),
        one_step=one_step,
        engine=engine.value,
        promela=promela,
    )
    if out is not None:
        made.save(out)
    typer.echo(dumps(made.to_dict(), allow_nan=False) if json else str(made))
    if plot is not None:
        if made.needs_memory:
            raise UsageError(
                "What this shield allows depends on the episode so far, so no map can show it. "
                "Leave out --plot."
            )
        from surefoot.views.shield_map import draw_shield

        draw_shield(made, subject.env, plot)


def _number(text: str) -> float | str:
    """Text such as 10% is passed on, for a refusal that says what to write."""
    try:
        return float(text)
    except ValueError:
        return text
