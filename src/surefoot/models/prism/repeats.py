"""Parsing repeated text once. Generated models spell the same terms out thousands of times.

A command is cut up as text, and only new pieces are parsed. So a tree points at the first copy of
its text.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial

from surefoot.core.errors import ModelError
from surefoot.logic.parser import NOT
from surefoot.logic.source import END, NUMERAL
from surefoot.logic.tree import Node
from surefoot.models.prism.commands import CERTAIN, CommandParser, Effect
from surefoot.models.prism.cursor import MAX_STATEMENT
from surefoot.models.prism.syntax import Command, Name, RewardItem, Update

_LABELLED = re.compile(rf'\s*+\[\s*+([A-Za-z_]\w*+|)\s*+\]([^;"]{{0,{MAX_STATEMENT}}}+);')
_WITHOUT_PROBABILITY = re.compile(r"\s*+(?:\(\s*+\w++\s*+'|true\s*+$)")
_NUMERAL = re.compile(rf"\s*+({NUMERAL})\s*+")
_ENCLOSES = {sign: re.compile(rf"\([^(){sign}]*+[({sign}]") for sign in "+&"}
"""Found wherever the sign may stand inside parentheses."""
_PATIENCE = 20_000
"""Cutting pays if it spares the parser a quarter of the text. It may fall this far short."""
_PAUSE = 2000
"""Commands that are then parsed whole."""


class _Miscut(Exception):
    """A piece is not what it was taken for, so the text around it must be parsed as a whole."""


class Repeats:
    """For one module or reward structure."""

    def __init__(self, parser: CommandParser) -> None:
        self._parser = parser
        self._conjunct = partial(parser.expression, NOT)
        self._cutting = True
        self._credit, self._pause = _PATIENCE, 0
        self._effects: dict[str, Effect] = {}
        self._earnings: dict[str, tuple[Node, Node]] = {}
        self._guards: dict[str, Node] = {}
        self._conjuncts: dict[str, Node] = {}
        self._probabilities: dict[str, Node] = {}
        self._changes: dict[str, tuple[tuple[Node, ...], int]] = {}
        self._assignments: dict[str, Node] = {}

    def commands(self) -> Iterator[Command]:
        """As many as come next and have not been fed yet."""
        effects, place = self._effects, self._parser.place
        for found in self._labelled():
            action, rest = found.groups()
            at = place(found.start())
            effect = effects.get(rest)
            if effect is None:
                effect = effects[rest] = self._effect(rest, found.start(2))
            yield Command(action, effect[0], effect[1], at)

    def reward_items(self) -> Iterator[RewardItem]:
        parser = self._parser
        for found in self._labelled():
            action, rest = found.groups()
            name = Name(action, parser.place(found.start(1)))
            if rest not in self._earnings:
                parser.feed(f"{rest};", found.start(2))
                self._earnings[rest] = parser.guarded_reward()
            yield RewardItem(name, *self._earnings[rest])

    def _labelled(self) -> Iterator[re.Match[str]]:
        parser = self._parser
        if parser.tokens[parser.at] == END:
            while found := _LABELLED.match(parser.text, parser.offset):
                parser.offset = found.end()
                yield found

    def _effect(self, text: str, offset: int) -> Effect:
        guard, arrow, updates = text.partition("->")
        if arrow and self._cutting and self._is_worth_cutting(text):
            try:
                condition = self._guards.get(guard) or self._guard(guard, offset)
                return condition, self._updates(updates, offset + len(guard) + 2)
            except _Miscut:
                pass
            except ModelError:
                # The whole tells better what is wrong. Wording an error is slow, so once is enough.
                self._cutting, self._parser.nesting = False, 0
        self._parser.feed(f"{text};", offset)
        return self._parser.effect()

    def _is_worth_cutting(self, text: str) -> bool:
        if self._credit < 0:
            self._credit, self._pause = _PATIENCE, _PAUSE
        if self._pause:
            self._pause -= 1
            return False
        self._credit += 3 * len(text) // 4
        return True

    def _guard(self, text: str, offset: int) -> Node:
        parser = self._parser
        try:
            parts = self._joined(text, offset, self._conjuncts, self._conjunct)
        except _Miscut:
            parts = (self._piece(text, offset, self._guards, parser.expression),)
        guard = parts[0]
        if len(parts) > 1:
            guard = Node("&", parts, None, parser.source, parser.place(offset + text.index("&")))
        self._guards[text] = guard
        return guard

    def _updates(self, text: str, offset: int) -> tuple[Update, ...]:
        if _WITHOUT_PROBABILITY.match(text):
            return (Update(CERTAIN, *(self._changes.get(text) or self._change(text, offset))),)
        updates, probabilities, known = [], self._probabilities, self._changes
        for piece in _cut(text, "+"):
            chance, colon, changes = piece.partition(":")
            probability = probabilities.get(chance)
            if probability is None or not colon:
                if not colon or "?" in chance:
                    raise _Miscut
                probability = self._amount(chance, offset, probabilities)
            assignments, at = known.get(changes) or self._change(changes, offset + len(chance) + 1)
            updates.append(Update(probability, assignments, at))
            offset += len(piece) + 1
        return tuple(updates)

    def _amount(self, text: str, offset: int, known: dict[str, Node]) -> Node:
        parser = self._parser
        if (numeral := _NUMERAL.fullmatch(text)) is None:
            return self._piece(text, offset, known, parser.expression)
        node = known[text] = parser.number(numeral[1], parser.place(offset))
        return node

    def _change(self, text: str, offset: int) -> tuple[tuple[Node, ...], int]:
        assignments: tuple[Node, ...] = ()
        if text.strip() != "true":
            assignments = self._joined(text, offset, self._assignments, self._parser.assignment)
        change = self._changes[text] = (assignments, self._parser.place(offset))
        return change

    def _joined(
        self, text: str, offset: int, known: dict[str, Node], parse: Callable[[], Node]
    ) -> tuple[Node, ...]:
        """The pieces between the ampersands."""
        if "&" not in text:
            return (known.get(text) or self._piece(text, offset, known, parse),)
        parts = []
        for piece in _cut(text, "&"):
            parts.append(known.get(piece) or self._piece(piece, offset, known, parse))
            offset += len(piece) + 1
        return tuple(parts)

    def _piece(
        self, text: str, offset: int, known: dict[str, Node], parse: Callable[[], Node]
    ) -> Node:
        parser, bare = self._parser, text.strip()
        node = known.get(bare)
        if node is None:
            self._credit -= len(text)
            parser.feed(text, offset)
            node = parse()
            if parser.tokens[parser.at] != END:
                parser.at = parser.place(offset)  # Drops the tokens that are left.
                raise _Miscut
        known[text] = known[bare] = node
        return node


def _cut(text: str, sign: str) -> list[str]:
    """At each sign outside parentheses."""
    pieces = text.split(sign)
    if len(pieces) == 1 or not _ENCLOSES[sign].search(text):
        return pieces
    whole, first, depth = [], 0, 0
    for last, piece in enumerate(pieces, 1):
        depth += piece.count("(") - piece.count(")")
        if not depth:
            whole.append(piece if last == first + 1 else sign.join(pieces[first:last]))
            first = last
    if depth:
        raise _Miscut
    return whole
