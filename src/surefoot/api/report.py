"""`surefoot.report`: stored runs or results, as a page or a table."""

from collections.abc import Iterable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TypeAlias, overload

from surefoot.api.replaying.command import replay_command
from surefoot.core.errors import UsageError
from surefoot.core.new_file import require_new, write_text
from surefoot.core.result import Result, Results
from surefoot.runs.stored import StoredRun
from surefoot.views.attack_results import AttackResults, by_column
from surefoot.views.source import Source
from surefoot.views.table_csv import csv_table
from surefoot.views.table_latex import latex_table
from surefoot.views.table_markdown import markdown_table

File: TypeAlias = str | PathLike[str]
Run: TypeAlias = File | StoredRun | Results | Result
Runs: TypeAlias = Run | Iterable[Run]

_TABLES = {"csv": csv_table, "md": markdown_table, "tex": latex_table}
_FORMATS = ("html", *_TABLES)


@overload
def report(runs: Runs, out: None = None, *, format: str | None = None) -> str: ...
@overload
def report(runs: Runs, out: File, *, format: str | None = None) -> None: ...
def report(runs: Runs, out: File | None = None, *, format: str | None = None) -> str | None:
    """Write a report to the new file `out`, or without one return its text.

    `runs` is a run folder or `Results`, or a list of these. The format is html, csv, md or tex: by
    default the suffix of `out`, or else md. None of the user's code runs.
    """
    format = _format(out, format)
    sources = _sources(runs)
    if out is not None:
        require_new(out)
    if format == "html":
        from surefoot.views.page.render import html_page

        text = html_page(sources)
    else:
        text = _TABLES[format]([(each.name, each.results) for each in sources])
    if out is None:
        return text
    write_text(out, text)
    return None


def _format(out: File | None, format: str | None) -> str:
    if not isinstance(out, str | PathLike | None):
        raise UsageError("out is the name of a file. For several runs, give one list of them.")
    if format is not None and format not in _FORMATS:
        raise UsageError(f"There is no format '{format}'. Give one of {', '.join(_FORMATS)}.")
    suffix = "md" if out is None else Path(out).suffix.lower().removeprefix(".")
    if format is None and suffix not in _FORMATS:
        raise UsageError(
            f"The name {out} tells no format. End it in .html, .csv, .md or .tex, or give --format."
        )
    if out is not None and format not in (None, suffix) and suffix in _FORMATS:
        raise UsageError(f"The format is {format}, but {out} ends in .{suffix}. Change either.")
    return format or suffix


def _sources(runs: Runs) -> list[Source]:
    given: list[object] = [runs]
    if isinstance(runs, Iterable) and not isinstance(runs, str | bytes | Results):
        given = list(runs)
    if not given:
        raise UsageError("There is no run to report. Name a folder made by --out.")
    # A slice of Results is a plain list.
    if len(rows := [each for each in given if isinstance(each, Result)]) == len(given):
        given = [Results(rows)]
    names = [f"Results {n}" for n in range(1, len(given) + 1)] if given[1:] else ["Results"]
    return list(map(_source, given, names))


def _source(run: object, name: str) -> Source:
    if isinstance(run, AttackResults):
        return Source(name, by_column(run.to_dict()))
    if isinstance(run, Result | Results):
        return Source(name, run if isinstance(run, Results) else Results([run]))
    if isinstance(run, str | PathLike):
        run = StoredRun(run)
    if not isinstance(run, StoredRun):
        raise UsageError(
            f"A report is made from run folders or Results, and not from {type(run).__name__}."
        )
    if run.header.verb == "attack" and run.finished:
        return Source(str(run.path), run.read_results(by_column), run)
    return Source(str(run.path), run.results, run, partial(replay_command, run.path, shared=True))
