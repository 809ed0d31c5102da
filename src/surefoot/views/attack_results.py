"""What `surefoot attack` answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

from surefoot.core.result import Result, Results, Threshold, Verdict

Side: TypeAlias = Literal["min", "max"]


@dataclass(frozen=True)
class Outcome:
    """One property at one α, for the agent either with or without its denoisers."""

    alpha: float
    attacked: Result
    """Under the chosen attack, which does not know the denoisers."""
    found: Mapping[Side, Result] = field(default_factory=dict)
    """The farthest that any attack tried moves the value, on each side that matters."""
    certified: Mapping[Side, Result] = field(default_factory=dict)
    """What no attack passes. Empty if the agent cannot be certified."""

    def reached(self, side: Side) -> float:
        """What the best attack found surely reaches, even if a limit ended its search."""
        result = self.found[side]
        return result.upper if side == "min" else result.lower

    def bound(self, side: Side) -> float:
        result = self.certified[side]
        return result.lower if side == "min" else result.upper

    @property
    def worst(self) -> Result:
        """All in one, with the value and the bounds that `AttackResult` describes."""
        worst, used = self.attacked, [*self.found.values(), *self.certified.values()]
        if len(self.found) == 1:
            [(side, best)] = self.found.items()
            worst = replace(best, value=self.reached(side))
        if not self.certified:
            return worst
        return replace(
            worst,
            lower=self.bound("min") if "min" in self.certified else worst.lower,
            upper=self.bound("max") if "max" in self.certified else worst.upper,
            converged=all(each.converged for each in used),
            notes=tuple(dict.fromkeys(x for each in self.certified.values() for x in each.notes)),
        )

    @property
    def verdict(self) -> Verdict | None:
        """On every attack: a bound proves the threshold, or an attack that was found breaks it."""
        if self.attacked.verdict is None:
            return None
        if any(each.verdict == "violated" for each in (self.attacked, *self.found.values())):
            return "violated"
        proved = {each.verdict for each in self.certified.values()} == {"holds"}
        return "holds" if proved else "undecided"

    def to_dict(self) -> dict[str, Any]:
        return {
            "alpha": self.alpha,
            "attacked": self.attacked.to_dict(),
            "found": {side: each.to_dict() for side, each in self.found.items()},
            "certified": {side: each.to_dict() for side, each in self.certified.items()},
            "verdict": self.verdict,
        }


@dataclass(frozen=True)
class Robustness:
    """One property of the agent, either with or without its denoisers."""

    clean: Result
    outcome: Outcome
    largest_alpha: float | None = None
    """The largest α, to three digits, for which the threshold is proved. None if there is none."""
    curve: tuple[Outcome, ...] = ()
    """From 0 to α, if a plot was asked for."""

    @property
    def verdict(self) -> Verdict | None:
        """To change nothing is an attack too."""
        return "violated" if self.clean.verdict == "violated" else self.outcome.verdict

    def to_dict(self) -> dict[str, Any]:
        return self.outcome.to_dict() | {
            "verdict": self.verdict,
            "clean": self.clean.to_dict(),
            "worst": replace(self.outcome.worst, verdict=self.verdict).to_dict(),
            "largest_alpha": self.largest_alpha,
            "curve": [each.to_dict() for each in self.curve],
        }


@dataclass(frozen=True, kw_only=True, repr=False)
class AttackResult(Result):
    """The fields of a `Result` are about the agent with its denoisers, if it has any.

    For a threshold, a minimum or a maximum, `value` is the best attack found, and the best attack
    that exists is between `lower` and `upper`. Otherwise `value` is the chosen attack's, and every
    attack's is between them. Without a certificate they are one attack's own interval, and a
    threshold can be violated but cannot hold.
    """

    bare: Robustness
    defended: Robustness | None = None
    threshold: Threshold | None = None

    @property
    def columns(self) -> dict[str, Result]:
        """Clean and attacked, and with denoisers also denoised and both."""
        columns = {"clean": self.bare.clean, "attacked": self.bare.outcome.attacked}
        if self.defended is None:
            return columns
        return columns | {"denoised": self.defended.clean, "both": self.defended.outcome.attacked}

    def to_dict(self) -> dict[str, Any]:
        parts = {"bare": self.bare.to_dict(), "defended": self.defended and self.defended.to_dict()}
        return super().to_dict() | parts


class AttackResults(Results):
    """An `AttackResult` for each property."""

    alpha: float
    method: str

    @property
    def rows(self) -> list[AttackResult]:
        return [each for each in self if isinstance(each, AttackResult)]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"alpha": self.alpha, "attack": self.method}


def by_column(content: Mapping[str, Any]) -> Results:
    """From the JSON of `AttackResults`, a row for each column of its table, for a report.

    Only each property's last row has a verdict, which is about every attack.
    """
    results, size = Results.from_dict(content), f"α = {content['alpha']:g}"
    one, rows = f"{content['attack']}, {size}", []
    for whole, row in zip(results, content["results"], strict=True):
        parts = [(row["bare"], ""), *[(row["defended"], ", denoised")] * bool(row["defended"])]
        for part, defence in parts:
            for key, name in (("clean", "clean"), ("attacked", one)):
                own = Result.from_dict(part[key])
                rows.append(replace(own, agent=name + defence, verdict=None))
            worst, is_last = _worst_row(whole, part), part is parts[-1][0]
            name = f"{'worst case' if part['certified'] else 'the attacks tried'}, {size}{defence}"
            if not is_last and worst.verdict:
                said = f"Without the denoisers the threshold's verdict is: {worst.verdict}."
                worst = replace(worst, verdict=None, notes=(said, *worst.notes))
            rows.append(replace(worst, agent=name))
    results[:] = rows
    return results


def _worst_row(whole: Result, part: Mapping[str, Any]) -> Result:
    worst = replace(Result.from_dict(part["worst"]), property=whole.property, name=whole.name)
    notes = list(worst.notes if part["certified"] else whole.notes)
    if (largest := part["largest_alpha"]) is not None:
        notes.insert(0, f"It is certified up to α = {largest:g}.")
    return replace(worst, notes=tuple(notes))
