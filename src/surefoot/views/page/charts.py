"""The geometry of each chart. All places are in percent, from the left and from the bottom."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from surefoot.core.result import AlgorithmResult, Result
from surefoot.views.page.asked import Asked
from surefoot.views.page.axis import Axis, Tick, axis_over, short
from surefoot.views.page.distribution import Distribution

_OTHERS = {"-inf": "-inf", "inf": "inf", "nan": "unknown"}


class Range(NamedTuple):
    start: float
    size: float


class Reference(NamedTuple):
    """A threshold, or the zero of a difference."""

    at: float
    text: str
    allowed: Range | None


@dataclass(frozen=True)
class Strip:
    """One interval on a line."""

    interval: Range | None
    value: float | None
    reference: Reference | None
    ends: tuple[str, str] | None
    """The axis's ends, where no reference gives the scale."""


@dataclass(frozen=True)
class Narrowing:
    band: str
    line: str
    reference: Reference | None
    x_ticks: list[Tick]
    y_ticks: list[Tick]


class Bar(NamedTuple):
    span: Range
    height: float
    text: str


@dataclass(frozen=True)
class Histogram:
    bars: list[Bar]
    x_ticks: list[Tick]
    y_ticks: list[Tick]


class Share(NamedTuple):
    text: str
    episodes: int
    percent: float


@dataclass(frozen=True)
class Spread:
    """A histogram, values counted one by one, or both if some values are not finite."""

    episodes: int
    histogram: Histogram | None
    shares: list[Share]


def strips(results: Sequence[Result], asked: Asked) -> list[Strip]:
    """On one axis. The results are all differences, or none is."""
    points = [x for each in results for x in (each.lower, each.value, each.upper)]
    mark, bounds = _mark(results[0], asked), _bounds(results[0], asked)
    if mark is not None:
        axis = axis_over([*points, mark], 0.3, bounds)
    elif results[1:] or math.inf in map(abs, points):
        axis = axis_over(points, 0.1, bounds)
    else:
        axis = axis_over([*points, *bounds] if math.isfinite(sum(bounds)) else [*points, 0])
    if mark is None:
        axis = _rounded(axis, bounds)
    reference = _reference(axis, results[0], asked)
    low = "-inf" if -math.inf in points else short(axis.low)
    high = "inf" if math.inf in points else short(axis.high)
    return [
        Strip(
            None if math.isnan(each.lower) or math.isnan(each.upper) else _range(axis, each),
            None if math.isnan(each.value) else axis.place(each.value),
            reference,
            None if reference else (low, high),
        )
        for each in results
    ]


def narrowing(history: Sequence[Result], asked: Asked) -> Narrowing | None:
    by_episodes = {each.episodes: each for each in history if each.episodes}
    logs = {n: each for n, each in by_episodes.items() if not math.isnan(each.value)}
    if len(logs) < 2 or math.isinf(logs[max(logs)].value):
        return None
    last = logs[max(logs)]
    # The first intervals may span the whole range, and would flatten the rest.
    later = [each for n, each in logs.items() if n >= max(logs) / 16]
    points = [x for each in later for x in (each.lower, each.upper)]
    points += [each.value for each in logs.values()]
    mark = _mark(last, asked)
    y = axis_over([*points, *([] if mark is None else [mark])], 0.12, _bounds(last, asked))
    x = axis_over(map(math.log10, logs))

    def path(field: str) -> list[str]:
        pairs = ((math.log10(n), getattr(each, field)) for n, each in logs.items())
        return [f"{x.place(n)},{100 - y.place(v, 900):.2f}" for n, v in pairs if not math.isnan(v)]

    band = " ".join([*path("upper"), *reversed(path("lower"))])
    reference = _reference(y, last, asked)
    return Narrowing(band, " ".join(path("value")), reference, _log_ticks(x), y.ticks())


def spreads(distributions: Sequence[Distribution], asked: Asked) -> list[Spread]:
    """The histograms share their horizontal axis and their bins."""
    drawn = [each for each in distributions if each.values is None]
    least, edges = max((each.width for each in drawn), default=0), []
    for each in drawn:
        width, counts = each.bars(least)
        edges += [_edge(each, min(counts), width), _edge(each, max(counts) + 1, width)]
    axis = axis_over(edges)
    names = {0.0: "false", 1.0: "true"} if asked.binomial else {}
    found = []
    for each in distributions:
        values = dict.fromkeys(names, 0) | dict(each.values or {})
        counted = [(names.get(x) or short(x), values[x]) for x in sorted(values)]
        counted += [(text, each.others[key]) for key, text in _OTHERS.items() if each.others[key]]
        shares = [Share(text, n, 100 * n / max(each.total, 1)) for text, n in counted]
        histogram = _histogram(each, axis, least) if each.values is None else None
        found.append(Spread(each.total, histogram, shares))
    return found


def _histogram(distribution: Distribution, x: Axis, least: float) -> Histogram:
    width, counts = distribution.bars(least)
    y, bars = Axis(0, 1.08 * max(counts.values())), []
    for i, count in counts.items():
        left, right = (x.place(_edge(distribution, end, width)) for end in (i, i + 1))
        values = f"{short(i * width)} to under {short((i + 1) * width)}"
        if distribution.whole and width == 1:
            values = short(i)
        # One bad episode in a million must still be seen.
        height = max(y.place(count), 1.2)
        bars.append(Bar(Range(left, round(right - left, 2)), height, f"{values}: {count:,}"))
    return Histogram(bars, x.ticks(6, whole=distribution.whole), y.ticks(4, whole=True))


def _edge(distribution: Distribution, number: int, width: float) -> float:
    """The bar of a whole number is centred on it."""
    return number * width - 0.5 * distribution.whole


def _parity(result: Result) -> float:
    """Where neither side is ahead: a difference of 0, or an even chance of improvement."""
    return 0.5 if isinstance(result, AlgorithmResult) else 0


def _mark(result: Result, asked: Asked) -> float | None:
    if result.against is not None:
        return _parity(result)
    return asked.threshold.value if asked.threshold else None


def _bounds(result: Result, asked: Asked) -> tuple[float, float]:
    return asked.bounds if result.against is None else (-math.inf, math.inf)


def _reference(axis: Axis, result: Result, asked: Asked) -> Reference | None:
    if result.against is not None:
        return Reference(axis.place(_parity(result)), f"{_parity(result):g}", None)
    if (threshold := asked.threshold) is None:
        return None
    at, comparison = axis.place(threshold.value), threshold.comparison
    sign = {"<=": "≤", ">=": "≥"}.get(comparison, comparison)
    allowed = Range(0, at) if threshold.is_upper else Range(at, round(100 - at, 2))
    return Reference(at, f"{sign} {short(threshold.value)}", allowed)


def _range(axis: Axis, result: Result) -> Range:
    start = axis.place(result.lower)
    return Range(start, max(round(axis.place(result.upper) - start, 2), 0))


def _rounded(axis: Axis, bounds: tuple[float, float]) -> Axis:
    """Outwards, to ends that are short to print."""
    step = 10.0 ** math.floor(math.log10((axis.high - axis.low) / 2))
    low, high = math.floor(axis.low / step) * step, math.ceil(axis.high / step) * step
    return Axis(max(low, min(bounds[0], axis.low)), min(high, max(bounds[1], axis.high)))


def _log_ticks(axis: Axis) -> list[Tick]:
    factors = (1,) if axis.high - axis.low > 2 else (1, 2, 5)
    powers = range(math.floor(axis.low), math.floor(axis.high) + 1)
    counts = [factor * 10**power for power in powers for factor in factors]
    inside = [n for n in counts if axis.low <= math.log10(n) <= axis.high]
    if len(inside) < 2:
        inside = [round(10**axis.low), round(10**axis.high)]
    return [Tick(axis.place(math.log10(n)), _count(n)) for n in inside]


def _count(n: int) -> str:
    for size, letter in ((10**6, "M"), (10**3, "k")):
        if n % size == 0:
            return f"{n // size}{letter}"
    return f"{n:,}"
