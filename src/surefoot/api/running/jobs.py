"""From a subject to a job whose episodes are independent, and about the user's own environment."""

from collections.abc import Callable
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from math import inf

from surefoot.api.foreign.games import Game
from surefoot.api.foreign.true_game import is_atari, restore_true_game, true_game
from surefoot.api.foreign.true_vector import restore_true_vector
from surefoot.api.loading.environment import Constant, EnvMaker
from surefoot.api.loading.fresh_world import FreshWorld, keeps_its_world
from surefoot.api.loading.normalisers import (
    FROZEN_NOTE,
    Freeze,
    learning,
    paused,
    still_learning,
    with_own_statistics,
)
from surefoot.api.loading.snapshot import Snapshot
from surefoot.api.loading.subject import Subject
from surefoot.api.running.options import Sampling
from surefoot.core.block import Span
from surefoot.core.errors import AgentError, EnvError, UsageError
from surefoot.core.policy import Policy
from surefoot.logic.scope import RewardStructure
from surefoot.logic.tree import Node
from surefoot.models.environment import ModelEnv
from surefoot.models.vocabulary import time_limit, vocabulary
from surefoot.models.wrappers import Env, changer_of
from surefoot.policies.computed import ComputedPolicy
from surefoot.policies.network_policy import NetworkPolicy
from surefoot.sampling.checks.endless import endless_from
from surefoot.sampling.checks.references import reachable
from surefoot.sampling.checks.repeatability import INDEPENDENCE, find_dependence, same, trace
from surefoot.sampling.checks.shared_state import has_users_code, must_run_alone, users_state
from surefoot.sampling.facts import Last, Sum, Summary
from surefoot.sampling.job import Job
from surefoot.sampling.lanes import Copies, Lanes, VectorLanes, is_cheap
from surefoot.sampling.places.hangs import hangs_noticed
from surefoot.sampling.plan import Plan
from surefoot.sampling.randomness import episode_seeds, globals_restored
from surefoot.sampling.runner import Runner
from surefoot.sampling.waves import in_waves_if_suited

DEFAULT_MAX_STEPS = 200_000
DEFAULT_COPIES = 64
_ATTACK_COPIES = 256
"""A gradient attack makes dozens to a thousand small NumPy calls for a batch of any size."""
_ATARI_COPIES = 8
_MUJOCO_COPIES = 16
"""More would push each other out of the processor's cache."""
_TABLE_STATES_PER_PROCESS = 100_000


@dataclass(frozen=True)
class Prepared:
    subject: Subject
    job: Job
    unguarded: Callable[[], Lanes]
    """The job's environments without the shield or rules."""
    stays_here: bool
    """Whether the environment is an object that no other process can have a copy of."""


def new_plan(subject: Subject) -> Plan:
    structures: dict[str | None, RewardStructure] = dict(subject.scope.rewards.items())
    env = subject.env.unwrapped
    if isinstance(env, ModelEnv) and env.reward_name is not None:
        own = structures[env.reward_name]
        if env.reward_sign < 0:
            parts = (own.step, own.state, own.idle)
            own = RewardStructure(*[Node("neg", (part,), type="double") for part in parts])
        if not changer_of(subject.env, "reward"):
            structures[None] = own
    return Plan(structures, absorbing_earns=time_limit(subject.env) is None)


def prepare(subject: Subject, plan: Plan, sampling: Sampling, name: str = "agent") -> Prepared:
    with hangs_noticed(sampling.step_timeout):
        return _prepare(subject, plan, sampling, name)


def _prepare(subject: Subject, plan: Plan, sampling: Sampling, name: str) -> Prepared:
    if (policy := subject.policy) is None:
        raise UsageError("Sampling needs an agent. Give one with --agent, or use --agent random.")
    copies, calibrate, given = sampling.copies, sampling.calibrate, subject
    subject = _with_true_game(subject, calibrate)
    job = Job(
        partial(VectorLanes, subject.vector),  # type: ignore[arg-type]
        policy,
        plan,
        sampling.seed,
        sampling.max_steps or max(DEFAULT_MAX_STEPS, time_limit(subject.env) or 0),
        subject.perceive,
        vocabulary(subject.env).read_state,
        assume_independent=sampling.assume_independent,
        name=name,
    )
    notes = [*subject.notes, *(subject.guard.notes if subject.guard else ())]
    tried = not _is_plain_atari(subject)
    if subject.vector is not None:
        job, copied = replace(job, smallest_block=subject.vector.num_envs), False
        _require_independence(job, job.lanes(), tried)
    else:
        maker, copied = _maker(subject, job)
        maker = _with_frozen_normalisers(maker, subject, job, calibrate, notes)
        job = replace(job, width=copies or _default_copies(subject))
        most = job.width if copied else 1
        with closing(Copies(maker, most, owned=copied)) as lanes:
            if most > 1 and tried and must_run_alone(lanes, job.policy, job.perceive):
                most = lanes.most = 1
            if has_users_code(subject.env) or users_state(job.policy, job.perceive):
                # The copies have been played in, and a first episode may be unlike the others.
                lanes.close()
            if most == DEFAULT_COPIES and copies is None and is_cheap(subject.env):
                job = replace(job, batch=_worthwhile_batch(policy))
                most = max(most, job.batch)
            job = replace(job, lanes=partial(Copies, maker, most, owned=copied))
            if subject.guard is None:
                _refuse_endless(subject, job)
                if most > 1 and copies is None:
                    job = in_waves_if_suited(job, subject.env)
            _require_independence(job, lanes, tried)
    unguarded = job.lanes
    if subject.guard is not None:
        from surefoot.guard.wrapper import Guarded

        if subject.vector is not None:
            raise UsageError("A shield or rules need single environments. Pass a function.")
        guarded = partial(Guarded, guard=subject.guard, perceive=subject.perceive)
        maker = replace(maker, wrappers=[*maker.wrappers, guarded])
        job = replace(job, lanes=partial(Copies, maker, most, owned=copied), guarded=True)
    return Prepared(given, replace(job, notes=tuple(notes)), unguarded, stays_here=not copied)


def _require_independence(job: Job, lanes: Lanes, tried: bool) -> None:
    if tried and not job.assume_independent and (dependence := find_dependence(lanes)):
        raise EnvError(
            f"This environment's episodes do not follow from their seeds: {dependence}. An "
            "interval needs independent episodes, so draw all that varies from self.np_random "
            f"in reset, after super().reset(seed=seed). {INDEPENDENCE}"
        )


def _with_true_game(subject: Subject, calibrate: int | None) -> Subject:
    if subject.vector is not None:
        if calibrate:
            raise UsageError("--calibrate needs single environments. Pass a function.")
        vector, notes = restore_true_vector(subject.vector)
        return replace(subject, vector=vector, notes=(*subject.notes, *notes))
    env, notes = restore_true_game(with_own_statistics(subject.env))
    added: list[Callable[[Env], Env]] = [true_game] if notes else []
    if keeps_its_world(env):
        env, added = FreshWorld(env), [*added, FreshWorld]
    maker = subject.maker and replace(subject.maker, wrappers=[*subject.maker.wrappers, *added])
    return replace(subject, env=env, maker=maker, notes=(*subject.notes, *notes))


def _is_plain_atari(subject: Subject) -> bool:
    """The emulator follows its seed, and each trial of that would load the cartridge again."""
    plain = is_atari(subject.env) and not has_users_code(subject.env)
    return plain and not users_state(subject.policy, subject.perceive)


def _refuse_endless(subject: Subject, job: Job) -> None:
    """Only where a sum needs whole episodes. A probability can do with an unknown outcome."""
    sums = [
        measure.text
        for measure in job.plan.measures
        if not measure.binomial and (measure.tree is None or _needs_the_end(measure.tree, job.plan))
    ]
    if not sums or users_state(job.policy):
        return
    seed, state = episode_seeds(job.seed, 0, 1)[0], None
    # A fault of the agent's shows in the run, with its seed.
    with suppress(AgentError):
        state = endless_from(subject.env, job.policy, seed)
    if state is not None:
        raise EnvError(
            f"{sums[0]} needs the whole episode, but from state {state} the agent never ends it, "
            "whatever --max-steps allows. Give the environment a time limit (--env-arg "
            f"max_episode_steps=1000).\nIt can get there after env.reset(seed={seed})."
        )


def _needs_the_end(tree: Node, plan: Plan) -> bool:
    fact = plan.facts[tree.value] if tree.op == "var" else None
    return isinstance(fact, Summary | Last) or (isinstance(fact, Sum) and fact.steps == inf)


def _default_copies(subject: Subject) -> int:
    """Each copy of a table environment builds its own table."""
    if is_atari(subject.env):
        return _ATARI_COPIES
    if type(getattr(subject.env.unwrapped, "model", None)).__name__ == "MjModel":
        return _MUJOCO_COPIES
    table = getattr(subject.env.unwrapped, "P", None)
    states = len(table) if isinstance(table, dict | list) else 0
    return max(1, min(DEFAULT_COPIES, _TABLE_STATES_PER_PROCESS // (states + 1)))


def _worthwhile_batch(policy: Policy) -> int:
    """On a cheap simulator. Only for the project's own networks, whose cost is known."""
    if users_state(policy):
        return 1
    inside = list(reachable(policy))
    # By name, so that a run without an attack does not import the attacks.
    if any(type(each).__name__ == "GradientAttack" for each in inside):
        return _ATTACK_COPIES
    networks = any(isinstance(each, ComputedPolicy | NetworkPolicy) for each in inside)
    return DEFAULT_COPIES if networks else 1


def _maker(subject: Subject, job: Job) -> tuple[EnvMaker, bool]:
    """What makes the environments, and whether they are copies rather than the user's object."""
    if subject.maker is not None:
        return subject.maker, True
    env = subject.env
    checks = [measure.check for measure in job.plan.measures]
    users_code = (job.policy, job.perceive, subject.guard, *checks)
    # Code that reads the object directly would go on reading it while a copy is stepped.
    inner = env.unwrapped
    own = {id(inner), id(inner.game.unwrapped) if isinstance(inner, Game) else None}
    if not any(id(item) in own for item in reachable(users_code)):
        with suppress(Exception):
            snapshot = Snapshot(env)
            copy = snapshot()
            with paused(env), paused(copy):
                traces = [trace(Copies(Constant(each)), 0, seed=1) for each in (copy, env)]
            if same(*traces):
                return EnvMaker(snapshot), True
    return EnvMaker(Constant(env)), False


def _with_frozen_normalisers(
    maker: EnvMaker, subject: Subject, job: Job, calibrate: int | None, notes: list[str]
) -> EnvMaker:
    normalisers = learning(subject.env)
    if calibrate and not normalisers:
        raise UsageError("--calibrate is for a NormalizeObservation wrapper, and there is none.")
    if not normalisers:
        return maker
    name = getattr(normalisers[0], "title", "NormalizeObservation")
    if calibrate:
        env = maker()
        normalisers = learning(env)
        whole = Plan({})
        whole.steps_needed = inf
        lanes = partial(Copies, Constant(env), 1)
        # Another seed, so that no episode is both learnt from and judged.
        with globals_restored():
            Runner(
                replace(
                    job, lanes=lanes, plan=whole, assume_independent=True, seed=job.seed + 2**64
                )
            ).run_block(Span(0, calibrate))
        notes.append(
            f"{name} learnt from {calibrate:,} episodes, then was frozen. The interval holds "
            "for those statistics, and another seed gives others."
        )
    elif any(wrapper.obs_rms.count < 2 for wrapper in normalisers):
        raise still_learning(name)
    else:
        notes.append(FROZEN_NOTE.format(name))
    freeze = Freeze([deepcopy(wrapper.obs_rms) for wrapper in normalisers])
    return replace(maker, wrappers=[*maker.wrappers, freeze])
