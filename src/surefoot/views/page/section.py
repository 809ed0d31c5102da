"""All that the page says about one run."""

import textwrap
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from surefoot.core.result import AlgorithmResult, Result
from surefoot.core.table import shown, whose
from surefoot.views.page import charts
from surefoot.views.page.asked import Asked, asked_of
from surefoot.views.page.cards import Card, steps_of, worst_of
from surefoot.views.page.distribution import Distribution, distributions
from surefoot.views.page.headline import headline_of
from surefoot.views.page.repeat import repeat_of
from surefoot.views.page.rows import Entry, Rows, one_property, property_entry, rows_of
from surefoot.views.source import Source

MOST_AGENTS = 3
"""Of more agents than this, the charts show the first. The tables list all."""


class Section:
    def __init__(self, source: Source) -> None:
        self.name, self.results, self.run = source.name, source.results, source.run
        self.headline = headline_of(self.results)
        self.repeat = repeat_of(self.run) if self.run else None
        questions = self.run.header.questions if self.run else ()
        self._questions = {str(each.get("property")): each for each in questions}
        self._listed, self._replay = shown(self.results), source.replay
        self.notes = list(dict.fromkeys(note for each, _ in self._listed for note in each.notes))
        self.own = [
            Entry(each, self._asked(each), whose(each), "", status, each.agent == self.results.best)
            for each, status in self._listed
            if each.against is None and not isinstance(each, AlgorithmResult)
        ]
        self.agents = list(dict.fromkeys(each.agent for each, _ in self._listed if each.agent))

    def tables(self) -> list[Rows]:
        """One agent has one table. Several have one of differences and one of values for each."""
        if not self.agents:
            entries = [property_entry(each.result, each.asked) for each in self.own]
            return [Rows("Property", [rows_of([each])[0] for each in entries])] if entries else []
        tables = self._over_seeds()
        for text in self._properties():
            differences = [
                Entry(each, self._asked(each), whose(each))
                for each, _ in self._listed
                if each.property == text and each.against is not None
                if not isinstance(each, AlgorithmResult)
            ]
            own = [each for each in self.own if each.result.property == text]
            for heading, entries in (("Difference", differences), ("Agent", own)):
                if entries:
                    tables.append(one_property(heading, entries))
        return tables

    def cards(self) -> list[Card]:
        if self._over_seeds():  # The evidence is in the agents' own runs.
            return []
        logs = self.run.history() if self.run else []
        return [card for text in self._properties() if (card := self._card(text, logs))]

    def facts(self) -> dict[str, str]:
        """What the run was about, to stand under its title."""
        settings = self.run.header.settings if self.run else {}
        played = _played([each.result for each in self.own] or self.results)
        # The rows of an attack are of one agent, under several conditions.
        several = bool(self.agents) and "alpha" not in settings
        episodes = sum(played.values()) if several else max(played.values(), default=0)
        facts = {
            "Environment": _named(settings.get("env")),
            "Arguments": _assigned(settings.get("env_args")),
            "Constants": _assigned(settings.get("constants")),
            "Agent": "" if several else _named(settings.get("agent")),
            "Agents": str(len(self.run.header.agents if self.run else self.agents)) * several,
            "Actions": "stochastic" * bool(settings.get("stochastic")),
            **{name.capitalize(): _named(settings.get(name)) for name in _CONDITIONS},
            "Episodes": f"{episodes:,}" * bool(episodes),
            "Method": ", ".join(dict.fromkeys(each.method for each, _ in self._listed)),
            "Seed": "" if self.results.seed is None else str(self.results.seed),
        }
        return {name: text for name, text in facts.items() if text}

    def _over_seeds(self) -> list[Rows]:
        """A table for each statistic of a comparison of algorithms."""
        groups: dict[tuple[str, str], list[Entry]] = {}
        for each in self.results:
            if isinstance(each, AlgorithmResult):
                entry = Entry(each, self._asked(each), whose(each))
                groups.setdefault((each.property, each.statistic), []).append(entry)
        return [one_property("Algorithm", entries) for entries in groups.values()]

    def _card(self, text: str, logs: Sequence[Sequence[Result]]) -> Card:
        asked_for = [each for each, _ in self._listed if each.property == text]
        first, charted = asked_for[0], self._charted_agents
        asked = self._asked(first)
        own = [each for each in asked_for if each.against is None and each.agent in charted]
        narrowings = [
            (log[-1], chart)
            for log in logs
            if log and log[-1].property == text and (log[-1].agent in charted or not own)
            if (chart := charts.narrowing([e for e in log if whose(e) == whose(log[-1])], asked))
        ]
        counted = [(each, found) for each in own if (found := self._distribution(each))]
        spreads = charts.spreads([found for _, found in counted], asked)
        return Card(
            property_entry(first, asked),
            narrowings[:MOST_AGENTS],
            [(each, spread) for (each, _), spread in zip(counted, spreads, strict=True)],
            [worst_of(each, asked, self._replay(each)) for each in own if each.worst],
            steps_of(first.witness) if first.witness else [],
            self._replay(first) if first.witness else None,
        )

    def _properties(self) -> list[str]:
        return list(dict.fromkeys(each.property for each, _ in self._listed))

    def _asked(self, result: Result) -> Asked:
        return asked_of(result, self._questions.get(result.property, {}))

    @cached_property
    def _charted_agents(self) -> dict[str | None, int]:
        """Each with its number of episodes."""
        played = _played([each.result for each in self.own])
        return dict(list(played.items())[:MOST_AGENTS])

    @cached_property
    def _distributions(self) -> dict[str | None, list[Distribution]]:
        run = self.run
        if run is None or not run.has_samples:
            return {}
        numbers = {name: run.agent_number(name or 0) for name in self._charted_agents}
        found = distributions(run, {numbers[name]: n for name, n in self._charted_agents.items()})
        return {name: found[number] for name, number in numbers.items()}

    def _distribution(self, result: Result) -> Distribution | None:
        """An agent's results are in the order of the measures."""
        own = [each.result for each in self.own if each.result.agent == result.agent]
        pairs = zip(own, self._distributions.get(result.agent, ()), strict=False)
        return next((found for each, found in pairs if each is result and found.total), None)


_CONDITIONS = ("attack", "denoiser", "shield", "rules")


def _played(results: Sequence[Result]) -> dict[str | None, int]:
    """By agent. A method with a planned size can leave a property with fewer than were played."""
    played: dict[str | None, int] = {}
    for each in results:
        played[each.agent] = max(played.get(each.agent, 0), each.episodes or 0)
    return played


def _assigned(setting: Any) -> str:
    pairs = setting.items() if isinstance(setting, dict) else ()
    return ", ".join(f"{key}={textwrap.shorten(_named(value), 60)}" for key, value in pairs)


def _named(setting: Any) -> str:
    """A path or an object is stored as a mapping with one entry."""
    if isinstance(setting, dict):
        setting = list(setting.values())
    if isinstance(setting, list):
        return ", ".join(map(_named, setting))
    return "" if setting is None else str(setting)
