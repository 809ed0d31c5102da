"""PRISM's expressions, by precedence climbing. Models and properties both build on this."""

from surefoot.core.errors import SurefootError
from surefoot.logic.source import END, Source, is_name, is_quoted, tokens_of
from surefoot.logic.tree import MAX_NESTING, Node, allow_nesting

CHOICE, IMPLIES, IFF, OR, AND, NOT, EQUALITY, ORDER, SUM, PRODUCT, POWER, SIGN = range(1, 13)

_LEVELS = {
    **{"?": CHOICE, "=>": IMPLIES, "<=>": IFF, "|": OR, "&": AND, "=": EQUALITY, "!=": EQUALITY},
    **{"<": ORDER, "<=": ORDER, ">": ORDER, ">=": ORDER},
    **{"+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT, "^": POWER},
}
_FOREIGN = {"==": "=", "&&": "&", "||": "|", "and": "&", "or": "|", "not": "!", "~": "!"}


class Parser:
    """A cursor over the tokens of a source."""

    def __init__(self, source: Source, tokens: list[str] | None = None) -> None:
        allow_nesting()
        self.source = source
        self.tokens = tokens or tokens_of(source.text)
        self.at = 0
        self.nesting = 0
        self.stops: set[int] = set()
        """Tokens that look like operators but end the expression before them."""

    def accept(self, token: str) -> bool:
        if self.tokens[self.at] != token:
            return False
        self.at += 1
        return True

    def expect(self, token: str) -> None:
        if self.tokens[self.at] != token:
            raise self.unexpected(f"'{token}'")
        self.at += 1

    def name(self, wanted: str = "a name") -> str:
        token = self.tokens[self.at]
        if not is_name(token):
            raise self.unexpected(wanted)
        self.at += 1
        return token

    def quoted(self, wanted: str = "a name in double quotes") -> str:
        token = self.tokens[self.at]
        if not is_quoted(token):
            raise self.unexpected(wanted)
        self.at += 1
        return token[1:-1]

    def unexpected(self, wanted: str) -> SurefootError:
        token = self.tokens[self.at]
        if token in _FOREIGN:
            return self.source.error(self.at, f"write '{_FOREIGN[token]}' in place of '{token}'.")
        if token == '"':
            return self.source.error(self.at, "this quote is never closed. Add the second one.")
        shown = token[:40] if token.isprintable() else ascii(token[:40])[1:-1]
        found = "the text ends" if token == END else f"found '{shown}'"
        hint = ' Labels take straight double quotes: "goal".' if token in set("'“”‘’") else ""
        return self.source.error(self.at, f"expected {wanted}, but {found}.{hint}")

    def expression(self, lowest: int = CHOICE, first: Node | None = None) -> Node:
        """An expression whose operators bind at least as tightly as `lowest`.

        `first` is its first operand, if that has been read already.
        """
        self.nesting += 1
        if self.nesting > 2 * MAX_NESTING:
            raise self.too_deep()
        tokens = self.tokens
        left = first or self.operand()
        while (level := _LEVELS.get(tokens[self.at], 0)) >= lowest and self.at not in self.stops:
            at, op = self.at, tokens[self.at]
            if level == CHOICE:
                left = self._choices(left)
            elif level in (OR, AND, SUM) or op == "*":
                left = self._chain(left, level)
            else:
                self.at += 1
                right = self.expression(level if op == "=>" else level + 1)
                left = Node(op, (left, right), None, self.source, at)
            if left.depth > MAX_NESTING:
                raise self.too_deep()
        self.nesting -= 1
        return left

    def too_deep(self) -> SurefootError:
        return self.source.error(
            self.at, f"this is nested more than {MAX_NESTING} levels deep. Simplify it."
        )

    def _chain(self, first: Node, level: int) -> Node:
        """One flat node for a & b & c, so that a long chain is not a deep tree."""
        tokens, start = self.tokens, self.at
        op = "+" if level == SUM else tokens[start]
        args = [first]
        while self.at not in self.stops:
            at = self.at
            if tokens[at] == op:
                self.at += 1
                args.append(self.expression(level + 1))
            elif level == SUM and tokens[at] == "-":
                self.at += 1
                args.append(Node("neg", (self.expression(level + 1),), None, self.source, at))
            else:
                break
        return Node(op, tuple(args), None, self.source, start)

    def _choices(self, last: Node) -> Node:
        start, args = self.at, []
        while self.accept("?"):
            args += [last, self.expression()]
            self.expect(":")
            last = self.expression(IMPLIES)
        return Node("?", (*args, last), None, self.source, start)

    def operand(self) -> Node:
        at = self.at
        token = self.tokens[at]
        first = token[:1]
        self.at = at + 1
        if "0" <= first <= "9" or (first == "." and token[-1].isdigit()):
            return self.number(token, at)
        if first.isalpha() or first == "_":
            if token in ("true", "false"):
                return Node("const", (), token == "true", self.source, at, "bool")
            if self.tokens[at + 1] == "(" and self.starts_call(token):
                return Node("call", self.arguments(), token, self.source, at)
            return Node("name", (), token, self.source, at)
        if token == "(":
            inner = self.whole()
            self.expect(")")
            return inner
        if token == "!":
            return Node("!", (self.expression(NOT),), None, self.source, at)
        if token == "-":
            return Node("neg", (self.expression(SIGN),), None, self.source, at)
        if is_quoted(token):
            return Node("label", (), token[1:-1], self.source, at)
        self.at = at
        raise self.unexpected("an expression")

    def number(self, token: str, at: int) -> Node:
        if not token.isdigit():
            return Node("const", (), float(token), self.source, at, "double")
        if len(token) > 18:
            raise self.source.error(at, "this integer is too large. Write it as 1e20 is.")
        return Node("const", (), int(token), self.source, at, "int")

    def whole(self) -> Node:
        """Whatever may stand between parentheses."""
        return self.expression()

    def starts_call(self, name: str) -> bool:
        return True

    def arguments(self) -> tuple[Node, ...]:
        self.expect("(")
        args = [self.whole()]
        while self.accept(","):
            args.append(self.whole())
        self.expect(")")
        return tuple(args)
