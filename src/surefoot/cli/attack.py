"""`surefoot attack`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from surefoot.cli import options as shared
from surefoot.cli.answer import JUnit, answer
from surefoot.cli.groups import SAMPLING, SUBJECT, takes
from surefoot.cli.options import option
from surefoot.core.phrases import confidence, how_to_repeat

if TYPE_CHECKING:
    from surefoot.views.attack_results import AttackResults


@takes(SAMPLING, SUBJECT, but=("attack",))
def attack(
    env: shared.Env,
    alpha: Annotated[
        float, option(metavar="A", help="The most that an attack moves each observed value.")
    ],
    agent: shared.Agent = None,
    properties: shared.Properties = None,
    properties_file: shared.PropertiesFile = None,
    method: Annotated[
        str,
        option(metavar="NAME", help="fgsm (default), pgd, fgsm-q, pgd-q, noise or file.py:name."),
    ] = "fgsm",
    plot: Annotated[
        Path | None, option(metavar="FILE", help="Draw the values from 0 to α: .png, .svg or .pdf.")
    ] = None,
    points: Annotated[int, option(metavar="N", help="Values of α in the plot. Default: 9.")] = 9,
    max_states: Annotated[
        int | None, option(metavar="N", help="The most states that one check explores.")
    ] = None,
    epsilon: shared.Epsilon = None,
    relative: shared.Relative = False,
    kappa: shared.Kappa = 0.05,
    episodes: Annotated[
        int | None,
        option(metavar="N", help="Estimate from at most N episodes."),
    ] = None,
    approximate: shared.Approximate = False,
    out: Annotated[
        Path | None, option("--out", metavar="DIR", help="Keep the results in a new folder.")
    ] = None,
    json: shared.Json = False,
    junit: JUnit = None,
    **options: Any,
) -> None:
    """Show what attacks on the observations do, and bound what any attack can do.

    \b
    Example:
      surefoot attack surefoot/Trains-v0 --agent team.toml -p 'P>=0.9 [ F "arrived" ]' --alpha 0.1

    Exit status: 0 if every threshold holds under every attack, 1 if an attack violates one, 2 on an
    error, 3 if one is undecided, as it stays where there is no model to prove it on.
    """
    from surefoot.api.attack import attack

    answer(
        "attack",
        lambda display: attack(
            env,
            agent,
            properties or (),
            properties_file=properties_file,
            alpha=alpha,
            method=method,
            plot=plot,
            points=points,
            max_states=max_states,
            epsilon=epsilon,
            relative=relative,
            kappa=kappa,
            episodes=episodes,
            approximate=approximate,
            out=out,
            on_progress=display,
            **options,
        ),
        lambda results, _: attack_report(cast("AttackResults", results)),
        json=json,
        junit=junit,
        out=out,
        replayable=False,
    )


def attack_report(results: "AttackResults") -> str:
    """The table, the thresholds, and how to read them."""
    from surefoot.cli.table import aligned, wrapped
    from surefoot.core.rounding import label
    from surefoot.views.attack_table import table_cells, threshold_lines

    rows = results.rows
    notes = []
    for note in dict.fromkeys(note for row in rows for note in row.notes):
        own = [label(row) for row in rows if note in row.notes]
        notes.append(note if len(own) == len(rows) else f"On {', '.join(own)}: {note}")
    if any(row.bare.outcome.found for row in rows):
        knowing = ", whether or not it knows the denoisers" * bool(rows[0].defended)
        notes.append(f"Some attack reaches the best found. None passes what is certified{knowing}.")
    if results.seed is not None:
        level = confidence(rows[0].kappa)
        notes.append(f"Each interval is at {level}. {how_to_repeat(results.seed)}")
    parts = aligned(table_cells(rows)), threshold_lines(rows), list(map(wrapped, notes))
    # A console without Unicode, such as a pipe on Windows, cannot print the letter.
    return "\n\n".join("\n".join(lines) for lines in parts if lines).replace("α", "alpha")
