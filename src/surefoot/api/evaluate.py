"""`surefoot.evaluate`: estimating properties from episodes."""

from dataclasses import replace
from typing import Any, Unpack

from surefoot.api.loading.model_agent import is_chain, load_model_agent
from surefoot.api.loading.subject import Properties, load_subject
from surefoot.api.running.estimates import Wanted, planned
from surefoot.api.running.jobs import prepare
from surefoot.api.running.options import RunOptions, split_options
from surefoot.api.running.sample import DEFAULT_LIMIT, sample
from surefoot.core.counts import require_count
from surefoot.core.errors import UsageError
from surefoot.core.result import Results
from surefoot.sampling.engine import Schedule
from surefoot.sampling.places.hangs import hangs_noticed
from surefoot.sampling.tallies.estimates import Estimates


def evaluate(
    env: Any,
    agent: Any,
    properties: Properties = (),
    *,
    epsilon: float | None = None,
    relative: bool = False,
    kappa: float = 0.05,
    episodes: int | None = None,
    method: str | None = None,
    approximate: bool = False,
    sound: bool = True,
    **options: Unpack[RunOptions],
) -> Results:
    """Estimate each property from one stream of episodes, with a confidence interval.

    The keywords mirror the options of `surefoot evaluate`. By default a probability is estimated
    to ±0.01 and a mean to ±5%, and a threshold runs until it is decided. `sound=False` asks for the
    standard methods, which need fewer episodes and guarantee nothing. Ctrl-C ends the run and
    returns the intervals reached so far.
    """
    given = {name: value for name, value in locals().items() if name != "options"} | options
    require_count("episodes", episodes)
    sampling, of_subject = split_options(options)
    with hangs_noticed(sampling.step_timeout):
        subject = load_subject(env, agent, properties, **of_subject)
        if agent is None and is_chain(subject.env):
            given["agent"] = "random"
            subject = replace(subject, policy=load_model_agent("random", subject.env))
    if not subject.questions:
        raise UsageError("There is nothing to estimate. Give a property, as in -p return.")
    fixed = episodes is not None and not (
        epsilon is not None or relative or any(q.epsilon or q.threshold for q in subject.questions)
    )
    method = method or (None if sound else "standard")
    limit = episodes or DEFAULT_LIMIT
    wanted = Wanted(epsilon, relative, kappa, limit, fixed, method, approximate or not sound)
    plan, tracked = planned(subject, subject.questions, wanted)
    prepared = prepare(subject, plan, sampling)
    schedule = Schedule(limit, sampling.timeout)
    return sample("evaluate", [prepared], Estimates(tracked), schedule, sampling, given)
