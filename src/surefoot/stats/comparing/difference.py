"""From the interval for a difference to a verdict: better, worse, or equal within ε."""

from dataclasses import dataclass

from surefoot.core.result import Result, Verdict
from surefoot.stats.central_limit import NO_RANGE_NOTE, Asymptotic, ChowRobbins
from surefoot.stats.comparing.gaps import Gap
from surefoot.stats.comparing.margin import margin
from surefoot.stats.precision import is_within
from surefoot.stats.target import Target

DIRECTIONS = {
    False: "Higher counts as better.",
    True: "Lower counts as better.",
    None: "Nothing says which way is better. For a cost or a risk, give --lower-is-better.",
}
"""Every difference has one of these notes."""


@dataclass(frozen=True)
class Compared:
    """A property on which agents are compared."""

    text: str
    name: str | None
    target: Target
    """Its ε is the one that the user gave, if any. It has `episodes` only if exactly those run."""
    lower_is_better: bool = False
    direction_assumed: bool = False
    """Whether higher counts as better only because nothing says otherwise."""


@dataclass(frozen=True)
class Difference:
    result: Result
    done: bool
    """Whether more episodes are of no use."""


def judge(compared: Compared, gap: Gap, own: Result, other: Result) -> Difference:
    """Of `own` minus `other`. An ε that the user gave is also the precision of the interval."""
    target = compared.target
    epsilon = margin(target, (own, other))
    verdict = _verdict(gap, epsilon, compared.lower_is_better)
    endless = gap.both_infinite or gap.lower == gap.upper
    precise = target.epsilon is None or endless or is_within(gap.lower, gap.upper, epsilon)
    converged, hopeless = verdict != "undecided" and precise, False
    if target.episodes is not None:
        converged = gap.episodes >= target.episodes
    elif gap.blur is not None:
        low, high = gap.blur
        if verdict == "undecided":
            hopeless = low < 0 < high and max(-low, high) > epsilon
        else:
            hopeless = high - low > 2 * epsilon
    notes = [DIRECTIONS[None if compared.direction_assumed else compared.lower_is_better]]
    if verdict == "equal" and not gap.both_infinite:
        notes.append(f"Equal means within ±{epsilon:g}. Set --epsilon to ask for another margin.")
    if not gap.sound:
        notes.append(NO_RANGE_NOTE)
    if not gap.ready and gap.episodes:
        notes.append(
            f"With no range, a verdict needs {Asymptotic.earliest:,} episodes, or a run of exactly "
            f"{ChowRobbins.earliest} or more."
        )
    result = Result(
        compared.text,
        gap.value,
        gap.lower,
        gap.upper,
        gap.sound,
        converged,
        gap.method,
        verdict,
        gap.episodes,
        notes=(*notes, *gap.notes),
        name=compared.name,
        kappa=target.kappa,
        std=gap.std,
        agent=own.agent,
        against=other.agent,
        direction_assumed=compared.direction_assumed,
    )
    return Difference(result, converged or hopeless)


def _verdict(gap: Gap, epsilon: float, lower_is_better: bool) -> Verdict:
    if not (gap.ready and gap.episodes):
        return "undecided"
    if gap.lower > 0 or gap.upper < 0:
        return "better" if (gap.upper < 0) == lower_is_better else "worse"
    within = -epsilon <= gap.lower and gap.upper <= epsilon
    return "equal" if within or gap.both_infinite else "undecided"
