"""The `surefoot` command."""

import io
import sys
import traceback
import warnings
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from surefoot.cli.answer import discard_earlier_junit
from surefoot.core.errors import SurefootError
from surefoot.core.kernels.allowance import plain_kernels
from surefoot.sampling.places.ownership import claim_process, keep_imports

_COMMANDS = (
    "evaluate",
    "verify",
    "compare",
    "compare-algorithms",
    "replay",
    "shield",
    "report",
    "attack",
    "train",
    "denoise",
    "export",
    "demo",
)
"""Each is the function of that name, in the module of that name."""
_EXPERIMENTS = ("pydsmc", "teams", "pruning", "envelope")


def application(first_word: str | None = None) -> typer.Typer:
    """Reading a command's options takes time, so it is spent only on what the first word needs."""
    # Without Rich's markup, help comes twice as fast and brackets in properties stay as they are.
    app = typer.Typer(
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        add_completion=False,
        no_args_is_help=True,
    )
    # Typer imports pydantic to read a --help that was not given, and after a command none can be.
    app.callback(add_help_option=first_word not in _COMMANDS)(_surefoot)
    if first_word in _COMMANDS:
        _add(app, first_word)
        return app
    only_listed = first_word == "--help"
    for name in _COMMANDS:
        _add(app, name, only_listed=only_listed)
    reproduce = typer.Typer(rich_markup_mode=None, no_args_is_help=True, callback=_reproduce)
    for name in () if only_listed else _EXPERIMENTS:
        _add(reproduce, name, "reproduce_")
    app.add_typer(reproduce, name="reproduce", short_help="Repeat a paper's experiments.")
    return app


def _add(group: typer.Typer, name: str, prefix: str = "", *, only_listed: bool = False) -> None:
    function = name.replace("-", "_")
    command = getattr(import_module(f"surefoot.cli.{prefix}{function}"), function)
    # Left to itself, the list of commands cuts each summary off at the end of its line.
    summary = (command.__doc__ or "").partition("\n")[0]
    # `compare` explains stray words itself: most are a pattern that the shell has expanded.
    settings = {"allow_extra_args": name == "compare"}
    add = group.command(name, short_help=summary, context_settings=settings)
    add((lambda: None) if only_listed else command)


def _reproduce() -> None:
    """Repeat a paper's experiments.

    \b
    Example:
      surefoot reproduce pruning --seeds 3
    """


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"surefoot {version('surefoot')}")
        raise typer.Exit


def _surefoot(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Tell whether a reinforcement-learning agent can be trusted.

    \b
    Example:
      surefoot evaluate CartPole-v1 --agent random -p 'P=? [ F terminated ]' -p length
    """


def main() -> None:
    claim_process()
    # A pipe on Windows is cp1252, which has no κ or ε. Standard error escapes by itself.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    # `module:id` finds a module in this folder, as it does under `python -m`.
    sys.path.append(str(Path.cwd()))
    try:
        discard_earlier_junit(sys.argv[1:])
        app = application(*sys.argv[1:2])
        if "--help" in sys.argv:
            keep_imports()
        with plain_kernels():
            app(prog_name="surefoot")
    except SurefootError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
    except Exception:
        # Python's own status of 1 would read as a violated threshold.
        traceback.print_exc()
        typer.echo("Error: this is a fault in Surefoot. Please report the lines above.", err=True)
        sys.exit(2)
