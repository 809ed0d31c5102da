"""Text in PRISM's syntax: its tokens, and errors that point into it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from surefoot.core.errors import PropertyError, SurefootError

END = ""

NUMERAL = r"(?:[0-9]++(?:\.[0-9]++)?|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"

_TOKEN = re.compile(
    rf"""\s*+(?://[^\n]*+\s*+)*+
    ( [()':+*,;] | [^\W\d]\w*+
    | {NUMERAL} | \.\.
    | "[^"\n]*"
    | <=> | => | -> | <= | >= | != | \?\? | == | && | \|\|
    | \S | \Z )""",
    re.VERBOSE,
)
_LONG_WORD = re.compile(r"(\w{200})\w+")


@dataclass(frozen=True, eq=False)
class Source:
    """A place in a source is the number of a token. Lines are only worked out for an error."""

    text: str
    file: str | None = None
    error_type: type[SurefootError] = PropertyError
    offsets: dict[int, int] = field(default_factory=lambda: {0: 0})
    """Where in the text some tokens are. The numbers after each count on from there."""

    def spans(self, offset: int = 0) -> Iterator[tuple[int, int]]:
        return (match.span(1) for match in _TOKEN.finditer(self.text, offset))

    def span(self, at: int) -> tuple[int, int]:
        first = next(known for known in range(at, -1, -1) if known in self.offsets)
        matches = islice(_TOKEN.finditer(self.text, self.offsets[first]), at - first, None)
        return next((match.span(1) for match in matches), (0, 0))

    def error(self, at: int, message: str) -> SurefootError:
        if not self.text and self.file is None:
            return self.error_type(f"The property: {message}")
        start, end = self.span(at)
        if start == end:
            start = end = len(self.text.rstrip())
        line_start = self.text.rfind("\n", 0, start) + 1
        shown_start = max(line_start, start - 60)
        before = self.text[shown_start:start].replace("\t", " ")
        after = self.text[start : start + 60].partition("\n")[0].replace("\t", " ")
        place = f"column {start - line_start + 1}"
        if self.file is not None or "\n" in self.text.strip():
            line = self.text.count("\n", 0, start) + 1
            place = f"line {line}, {place}"
        caret = " " * len(before) + "^" * max(1, min(end - start, 60))
        where = self.file or "The property"
        message = _LONG_WORD.sub(r"\1...", message)
        return self.error_type(f"{where}, {place}: {message}\n    {before}{after}\n    {caret}")


def tokens_of(text: str) -> list[str]:
    """All tokens, then enough `END`s that a parser may look ahead without checking."""
    tokens = _TOKEN.findall(text)
    tokens += END, END, END
    return tokens


def is_name(token: str) -> bool:
    return token[:1].isalpha() or token[:1] == "_"


def is_quoted(token: str) -> bool:
    return len(token) > 1 and token[0] == '"'
