"""The grammar of a module's commands and of the items of a reward structure."""

from typing import TypeAlias

from surefoot.core.errors import SurefootError
from surefoot.logic.tree import Node, constant
from surefoot.models.prism.cursor import Cursor
from surefoot.models.prism.syntax import ASSIGN, Command, Update

CERTAIN = constant(1.0)

Effect: TypeAlias = tuple[Node, tuple[Update, ...]]
"""What follows a command's action: its guard and its updates."""


class CommandParser(Cursor):
    def _action(self) -> str:
        self.expect("[")
        action = "" if self.tokens[self.at] == "]" else self.name("an action's name or ']'")
        self.expect("]")
        return action

    def command(self) -> Command:
        at = self.at
        action, (guard, updates) = self._action(), self.effect()
        return Command(action, guard, updates, at)

    def effect(self) -> Effect:
        tokens, guard = self.tokens, self.expression()
        self.expect("->")
        start = self.at
        if tokens[start + 2] == "'" or tokens[start : start + 2] == ["true", ";"]:
            updates = [Update(CERTAIN, self._changes(), start)]
            if tokens[self.at] == "+":
                raise self.source.error(
                    start, "each of several updates needs a probability, as in 0.5 : (x'=1)."
                )
        else:
            updates = [self._update()]
            while self.accept("+"):
                updates.append(self._update())
        self.expect(";")
        return guard, tuple(updates)

    def _update(self) -> Update:
        at = self.at
        if self.tokens[at] == "[":
            raise self._unsupported(at, "[low,high]", "interval probabilities")
        if "'" in self.tokens[at + 1 : at + 3]:
            raise self.source.error(at, "write this update as in 0.5 : (x'=1) & (y'=2).")
        probability = self.expression()
        if not self.accept(":"):
            raise self.unexpected("':' after a probability, or an update such as (x'=1)")
        return Update(probability, self._changes(), at)

    def _changes(self) -> tuple[Node, ...]:
        if self.accept("true"):
            return ()
        assignments = [self.assignment()]
        while self.accept("&"):
            assignments.append(self.assignment())
        return tuple(assignments)

    def assignment(self) -> Node:
        at, tokens = self.at, self.tokens
        if tokens[at] != "(" or tokens[at + 2] != "'":
            raise self.source.error(at, "expected an assignment such as (x'=1), or 'true'.")
        self.at += 1
        name = self.name("a variable")
        self.at += 1
        self.expect("=")
        value = self.expression()
        self.expect(")")
        return Node(ASSIGN, (value,), name, self.source, at + 1)

    def guarded_reward(self) -> tuple[Node, Node]:
        guard = self.expression()
        self.expect(":")
        value = self.expression()
        self.expect(";")
        return guard, value

    def _unsupported(self, at: int, word: str, feature: str) -> SurefootError:
        return self.source.error(
            at, f"'{word}' is for {feature}, which Surefoot does not model. Write a dtmc or an mdp."
        )
