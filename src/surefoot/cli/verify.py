"""`surefoot verify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from surefoot.cli import options as shared
from surefoot.cli.answer import JUnit, answer
from surefoot.cli.groups import SUBJECT, takes
from surefoot.cli.options import option

if TYPE_CHECKING:
    from surefoot.core.result import Results


@takes(SUBJECT)
def verify(
    env: shared.Env,
    agent: shared.Agent = None,
    properties: shared.Properties = None,
    properties_file: shared.PropertiesFile = None,
    max_states: Annotated[
        int | None, option(metavar="N", help="Stop the search there. The bounds stay true.")
    ] = None,
    timeout: shared.Timeout = None,
    witness: Annotated[
        bool | None,
        option(
            "--witness/--no-witness",
            help="Show the most probable path to the outcome. Default: on small models.",
        ),
    ] = None,
    save_policy: Annotated[
        Path | None, option(metavar="FILE.npz", help="Save the optimum as an agent.")
    ] = None,
    export: Annotated[
        Path | None,
        option(metavar="FILE", help="Write what was explored: .drn, or .tra for PRISM's files."),
    ] = None,
    out: shared.Out = None,
    json: shared.Json = False,
    junit: JUnit = None,
    **options: Any,
) -> None:
    """Compute properties exactly, with proven bounds, on a model.

    \b
    Example:
      surefoot verify FrozenLake-v1 -p 'Pmax=? [ F "goal" ]'

    Without an agent every choice is open. Without a property the whole model is counted.

    Exit status: 0 if every threshold holds, 1 if one is violated, 2 on an error, 3 if one is
    undecided.
    """
    from surefoot.api.verify import verify

    answer(
        "verify",
        lambda display: verify(
            env,
            agent,
            properties or (),
            max_states=max_states,
            timeout=timeout,
            witness=witness,
            save_policy=save_policy,
            export=export,
            properties_file=properties_file,
            out=out,
            on_progress=display,
            **options,
        ),
        _report,
        json=json,
        junit=junit,
        out=out,
    )


def _report(results: "Results", _: object) -> str:
    from surefoot.cli.witness import verify_report

    return verify_report(results)
