"""The cells of the table that `surefoot attack` prints."""

import math
from collections.abc import Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal

from surefoot.core.result import Result
from surefoot.core.rounding import label
from surefoot.views.attack_results import AttackResult, Outcome, Robustness, Side

_DIGITS = 4


def table_cells(results: list[AttackResult]) -> list[list[str]]:
    """The heading, and a row for each property. Cells that do not apply are empty."""
    heading = ["property", *results[0].columns, "best found", "certified"]
    if results[0].defended:
        heading += ["found, denoised", "certified, denoised"]
    rows = [heading]
    for result in results:
        cells = [label(result)]
        cells += map(_value, result.columns.values())
        for part in filter(None, (result.bare, result.defended)):
            cells += [_found(part.outcome), _certified(part.outcome)]
        rows.append(cells)
    return rows


def threshold_lines(results: list[AttackResult]) -> list[str]:
    """What is known of each threshold."""
    lines = []
    for result in (each for each in results if each.threshold is not None):
        parts = {" without the denoisers": result.bare, " with the denoisers": result.defended}
        for defence, part in parts.items():
            if part is not None:
                name = label(result)
                lines.append(f"{name}{defence * bool(result.defended)}: {_judgement(part)}")
    return lines


def _judgement(part: Robustness) -> str:
    outcome = part.outcome
    if not outcome.found:
        said = f"{part.clean.verdict} when clean, and {outcome.attacked.verdict} under this attack."
        return said + " For other attacks it is undecided." * (part.verdict == "undecided")
    if part.clean.verdict == "violated":
        return "violated even with no attack."
    words = {"holds": "holds under every attack", "violated": "violated by an attack"}
    said = words.get(outcome.verdict or "", "undecided")
    largest = part.largest_alpha
    return f"{said}." + ("" if largest is None else f" It is certified up to α = {largest:g}.")


def _value(result: Result) -> str:
    lower, upper = _number(result.lower, ROUND_FLOOR), _number(result.upper, ROUND_CEILING)
    if result.episodes is not None:
        return f"{_number(result.value)} [{lower}, {upper}]"
    narrow = math.isclose(result.lower, result.upper, rel_tol=1e-5, abs_tol=1e-14)
    return _number(result.value) if narrow else f"[{lower}, {upper}]"


def _found(outcome: Outcome) -> str:
    """A search that was cut short only bounds what its attack reaches."""
    signs = {"min": "<= ", "max": ">= "}
    cells = [
        ("" if result.converged else signs[side]) + _number(outcome.reached(side))
        for side, result in outcome.found.items()
    ]
    return " to ".join(dict.fromkeys(cells))


def _certified(outcome: Outcome) -> str:
    """Rounded outwards, so that what is printed is still a bound."""
    roundings: Mapping[Side, str] = {"min": ROUND_FLOOR, "max": ROUND_CEILING}
    ends = {side: _number(outcome.bound(side), roundings[side]) for side in outcome.certified}
    if len(ends) == 1:
        return f">= {ends['min']}" if "min" in ends else f"<= {ends['max']}"
    return " to ".join(dict.fromkeys(ends.values()))


def _number(x: float, rounding: str = ROUND_HALF_EVEN) -> str:
    if not math.isfinite(x):
        return "none" if math.isnan(x) else str(x)
    # A probability of 0.99999 is not 1.
    near_one = max(0, -math.floor(math.log10(1 - x)) - 3) if 0.999 < x < 1 - 1e-12 else 0
    # The solvers' bounds hold up to rounding, so the last bits say nothing.
    rounded = Context(_DIGITS + near_one, rounding).create_decimal(Decimal(f"{x:.12g}"))
    return f"{float(rounded) + 0.0:.12g}"
