"""How a command that has results ends: a table or JSON, the JUnit file, and the exit status."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from surefoot.core.errors import RunError, SurefootError, describe
from surefoot.sampling.places.ownership import keep_imports

if TYPE_CHECKING:
    from surefoot.core.progress import OnProgress, Progress
    from surefoot.core.result import Results


def discard_earlier_junit(arguments: Sequence[str]) -> None:
    """Before they are parsed, since a fault in any of them must not leave an old pass."""
    for word, following in pairwise([*arguments, ""]):
        option, joined, value = word.partition("=")
        if option == "--junit" and "--help" not in arguments:
            from surefoot.views.junit import discard_junit

            discard_junit(value if joined else following)


JUnit = Annotated[
    Path | None,
    typer.Option(
        "--junit",
        metavar="FILE",
        help="Also write the verdicts as JUnit XML.",
        show_default=False,
    ),
]


def answer(
    verb: str,
    run: "Callable[[OnProgress], Results]",
    table: "Callable[[Results, Progress], str]",
    *,
    json: bool = False,
    junit: Path | None = None,
    out: Path | None = None,
    replayable: bool = True,
) -> NoReturn:
    """Calls `run` with the progress display. An error goes on, after the results so far."""
    from surefoot.cli.progress import show_progress

    keep_imports()
    if junit is not None:
        _reserve(junit, verb, out)
    failure: Exception | None = None
    results, message = None, None
    with show_progress() as display:
        try:
            results = run(display)
        except SurefootError as error:
            results, failure, message = error.results, error, str(error)
        except KeyboardInterrupt:
            message = "The run was interrupted before it had any result."
            failure = SurefootError(message)
        except Exception as error:
            failure, message = error, describe(error)
    if results is not None:
        if json:
            typer.echo(results.to_json())
        else:
            parts = [
                table(results, display.latest),
                *(_violations(results, out) if replayable else ()),
            ]
            typer.echo("\n\n".join(parts))
    if junit is not None:
        # The run's own error says more than one about this file, which it may have caused.
        with suppress(*[RunError] * (failure is not None)):
            _write(
                junit, verb, results, display.latest.seconds, message, out if replayable else None
            )
    if failure is not None:
        raise failure
    assert results is not None
    if junit is not None and not results.outcome and not any(each.verdict for each in results):
        typer.echo("Warning: no property has a threshold, so nothing could fail.", err=True)
    raise typer.Exit(results.exit_status)


def _reserve(junit: Path, verb: str, out: Path | None) -> None:
    """Refuses a bad name before the run, and leaves an error behind if the run is killed."""
    _write(junit, verb, None, 0.0, "The run did not finish.", None)
    # A new run's folder has to be empty.
    if out is not None and junit.resolve().is_relative_to(out.resolve()):
        junit.unlink()
        for folder in junit.resolve().parents:
            if not folder.is_relative_to(out.resolve()) or any(folder.iterdir()):
                break
            folder.rmdir()


def _write(
    junit: Path,
    verb: str,
    results: "Results | None",
    seconds: float,
    error: str | None,
    out: Path | None,
) -> None:
    from surefoot.api.replaying.command import replay_command
    from surefoot.views.junit import junit_xml, write_junit

    replay = partial(replay_command, out) if out else None
    write_junit(junit, junit_xml(results, verb, seconds=seconds, error=error, replay=replay))


def _violations(results: "Results", out: Path | None) -> list[str]:
    """In a race, agents that do not qualify are no news."""
    if results.exit_status != 1 or results.outcome:
        return []
    from surefoot.api.replaying.command import replay_command
    from surefoot.views.evidence import counterexample, judged, title

    replay = partial(replay_command, out) if out else None
    parts = [
        "\n  ".join([f"Violated: {title(each)}", *counterexample(each, replay)])
        for each in judged(results)
        if each.verdict == "violated" and each.worst
    ]
    return parts + ["With --out DIR, surefoot replay shows such an episode."] * bool(
        parts and not out
    )
