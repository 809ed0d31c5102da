"""What every verb works on: an environment, an agent and properties, loaded and fitted together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack

import gymnasium as gym

from surefoot.api.foreign.games import is_game
from surefoot.api.foreign.true_game import LIFE_CUTTER
from surefoot.api.foreign.vectors import copies_in, is_vector, one_of
from surefoot.api.loading.environment import EnvMaker, ModelOptions, env_maker, is_model_file
from surefoot.api.loading.normalisers import normalises, paused
from surefoot.api.zoo.folder import Training
from surefoot.api.zoo.options import remember, with_training
from surefoot.core.errors import EnvError, UsageError, describe, suggest
from surefoot.core.policy import Policy
from surefoot.core.user_code import load_object
from surefoot.logic.perception import Perceive, perceive_at
from surefoot.logic.question import Question, bind_sheet, extend_scope
from surefoot.logic.scope import Scope
from surefoot.logic.statements import Sheet
from surefoot.models.environment import ModelEnv
from surefoot.models.vocabulary import vocabulary
from surefoot.models.wrappers import Env, is_guard, wrappers_of
from surefoot.policies.frames import MarkResets
from surefoot.policies.options import AgentKeywords
from surefoot.sampling.checks.shared_state import try_out
from surefoot.sampling.lanes import Copies, Lane, VectorLanes

if TYPE_CHECKING:
    from surefoot.core.guard import Guard

Properties = str | PathLike[str] | Sequence[str | PathLike[str]]
"""Texts in the property language. A `pathlib.Path` among them is a properties file."""


class SubjectOptions(AgentKeywords, total=False):
    env_args: Mapping[str, Any] | None
    wrap: Any
    """A wrapper, `package.module:Wrapper`, or a list of these with the innermost first."""
    properties_file: str | PathLike[str] | None
    perceive: Perceive | str | None
    constants: Mapping[str, Any] | None
    reward: str | None
    observe: str | Sequence[str] | None
    disabled: Literal["error", "best"]
    open_choices: Literal["error", "uniform"]
    attack: Any
    attacked_members: Sequence[int] | None
    denoiser: Any
    shield: Any
    rules: Any


@dataclass(frozen=True)
class Subject:
    env: Env
    """One copy of the environment, with its wrappers."""
    policy: Policy | None
    scope: Scope
    questions: list[Question]
    perceive: Perceive | None
    notes: tuple[str, ...]
    maker: EnvMaker | None = None
    """Makes further copies. None if `env` is an object of the user's."""
    vector: gym.vector.VectorEnv[Any, Any, Any] | None = None
    """A vector environment that cannot be taken apart. `env` then only holds its spaces."""
    guard: "Guard | None" = None
    """A shield or rules, which stand between the agent and the environment."""


def load_subject(
    env: Any,
    agent: Any,
    properties: Properties,
    once: bool = False,
    /,
    **options: Unpack[SubjectOptions],
) -> Subject:
    """With `once` the environment is made a single time, for a verb that needs no copies."""
    if unknown := options.keys() - SubjectOptions.__annotations__.keys():
        name = min(unknown)
        raise UsageError(f"There is no option '{name}'. {suggest(name, _option_names())}")
    for name in ("constants", "env_args"):
        if not isinstance(given := options.get(name) or {}, Mapping):
            raise UsageError(f"{name} is {given!r}, but must be a dict such as {{'N': 4}}.")
    # First, since a typo should not wait for a simulator to start.
    sheet = read_sheet(properties, options.get("properties_file"))
    constants = options.get("constants") or {}
    if not is_model_file(env) and (stray := constants.keys() - sheet.undefined.keys()):
        raise UsageError(
            f"Nothing declares the constant {min(stray)}. Constants belong to a PRISM file or a "
            "properties file. For an environment's argument, use --env-arg."
        )
    agent, options, training, notes = with_training(env, agent, options)
    wrap = options.get("wrap") or ()
    maker = env_maker(
        env,
        options.get("env_args") or {},
        wrap if isinstance(wrap, list | tuple) else [wrap],
        ModelOptions(
            constants,
            list(sheet.undefined),
            options.get("reward"),
            options.get("open_choices", "error"),
        ),
    )
    subject = _with_env(maker, once=once)
    if is_guard(subject.env):
        from surefoot.api.loading.shield_option import with_own_guard

        subject, options = with_own_guard(subject, options)
    if options.get("frame_stack"):
        subject = _with_marked_resets(subject)
    policy = None
    if agent is not None:
        policy = _load_agent(agent, subject.env, options, training)
        remember(policy, agent, training)
        if notes:
            policy.notes = (*notes, *policy.notes)
    policy = _under_attack(policy, options)
    perceive = options.get("perceive")
    perceive = load_object(perceive) if isinstance(perceive, str) else perceive
    scope = replace(
        vocabulary(subject.env).scope,
        spaces={"obs": subject.env.observation_space, "action": subject.env.action_space},
        perceived=None if perceive is None else _perceived_names(perceive, subject),
    )
    scope = extend_scope(scope, sheet, constants)
    subject = replace(
        subject,
        policy=policy,
        scope=scope,
        questions=bind_sheet(Sheet(sheet.statements), scope),
        perceive=perceive,
        notes=(*policy.notes, *_mask_note(agent, subject.env)) if policy else (),
    )
    return replace(subject, guard=_load_guard(subject, options))


def _mask_note(agent: Any, env: Env) -> tuple[str, ...]:
    """Taxi's mask rules out legal moves, so this is not the baseline that papers report."""
    if isinstance(agent, str) and agent == "random" and hasattr(env.unwrapped, "action_mask"):
        return ("The random agent draws only among the actions that the mask allows.",)
    return ()


def _under_attack(policy: Policy | None, options: SubjectOptions) -> Policy | None:
    attack, denoiser = options.get("attack"), options.get("denoiser")
    members = options.get("attacked_members")
    if attack is None and denoiser is None and members is None:
        return policy
    if policy is None:
        raise UsageError("An attack or a denoiser acts on an agent. Give one with --agent.")
    from surefoot.api.loading.attack_option import attacked

    return attacked(policy, attack=attack, members=members, denoiser=denoiser)


def _load_guard(subject: Subject, options: SubjectOptions) -> "Guard | None":
    shield, rules = options.get("shield"), options.get("rules")
    if shield is not None and rules is not None:
        raise UsageError(
            "A shield and rules could each undo the other's correction. Give one of the two, and "
            "put the whole requirement in it."
        )
    if shield is not None:
        from surefoot.api.loading.shield_option import shield_guard

        return shield_guard(shield, subject)
    if rules is not None:
        from surefoot.api.loading.rules_option import rules_guard

        return rules_guard(rules, subject)
    return subject.guard


def _option_names() -> list[str]:
    return [*SubjectOptions.__annotations__, "epsilon", "episodes", "kappa", "seed", "workers"]


def read_sheet(properties: Properties, file: str | PathLike[str] | None) -> Sheet:
    sheet = Sheet()
    if file is not None:
        sheet.add_file(file)
    for each in [properties] if isinstance(properties, str | PathLike) else properties:
        if isinstance(each, PathLike):
            sheet.add_file(each)
        elif isinstance(each, str):
            sheet.add_text(each)
        else:
            raise UsageError(
                f"A property is text, such as 'P=? [ F \"goal\" ]', not a {type(each).__name__}. "
                "Property objects go to surefoot.Evaluator."
            )
    return sheet


def _with_env(maker: EnvMaker, *, once: bool) -> Subject:
    bare: Any = replace(maker, time_limit=None, wrappers=())()
    vectors = bare if isinstance(bare, list | tuple) and bare else [bare]
    if any(map(is_vector, vectors)) or vectors[0] is not bare:
        inside = [copies_in(each) if is_vector(each) else [each] for each in vectors]
        if None not in inside:
            single = one_of([env for envs in inside for env in envs or ()])
            return _subject(replace(maker, base=lambda **_: single)())
        if maker.wrappers or maker.time_limit is not None:
            raise UsageError("Wrap a vector environment, and limit its time, before passing it.")
        return replace(_subject(Lane(vectors[0])), vector=vectors[0])
    if not isinstance(bare, gym.Env):
        raise EnvError(
            f"The environment is a {type(bare).__name__}. Give a Gymnasium id, a gymnasium.Env, "
            "a function that returns one, or a model."
        )
    env = (replace(maker, base=lambda **_: bare) if once else maker)()
    # A function such as `lambda: env` makes no copies.
    if env.unwrapped is bare.unwrapped:
        return _subject(env)
    bare.close()
    return replace(_subject(env), maker=maker)


def _subject(env: Env) -> Subject:
    try:
        _ = env.observation_space, env.action_space
    except AttributeError as error:
        raise EnvError(
            f"The environment needs an observation_space and an action_space: {describe(error)}"
        ) from error
    return Subject(env, None, Scope(), [], None, ())


def _with_marked_resets(subject: Subject) -> Subject:
    if not any(type(each).__name__ == LIFE_CUTTER for each in wrappers_of(subject.env)):
        return subject
    maker = subject.maker and replace(subject.maker, wrappers=[*subject.maker.wrappers, MarkResets])
    return replace(subject, env=MarkResets(subject.env), maker=maker)


def _load_agent(agent: Any, env: Env, options: SubjectOptions, training: Training | None) -> Policy:
    from surefoot.api.loading.model_agent import load_model_agent
    from surefoot.api.teams.load import is_team, load_team
    from surefoot.policies.load import load_policy

    given: Any = options
    if is_game(env) or is_team(agent):
        shared = () if is_game(env) else ("device", "outputs", "activation")
        for name in (*shared, "frame_stack"):
            if given.get(name) is not None:
                raise UsageError(
                    f"--{name.replace('_', '-')} is for a single agent. Load each member with "
                    "surefoot.load_policy, and pass these."
                )
    if is_game(env):
        from surefoot.api.foreign.games_players import load_players

        return load_players(agent, env, options)
    seats = getattr(getattr(env.unwrapped, "model", None), "seats", None)
    if seats and isinstance(agent, str) and agent == "random":
        agent = [agent] * len(seats)
    if is_team(agent):
        for name in ("observe", "normalize"):
            if options.get(name) is not None:
                raise UsageError(f"--{name} is for a single agent. A team's members say their own.")
        stochastic, disabled = options.get("stochastic", False), options.get("disabled", "error")
        return load_team(agent, env, stochastic=stochastic, disabled=disabled)
    keywords: Any = {name: given[name] for name in AgentKeywords.__annotations__ if name in given}
    if normalises(env):
        if options.get("normalize") not in (None, False, "none"):
            raise UsageError(
                "The environment already normalises its observations, and statistics apply once. "
                "Leave --normalize out."
            )
        keywords["normalize"] = False
    elif (
        training is not None and options.get("normalize") is None and not isinstance(agent, Policy)
    ):
        keywords["normalize"] = training.statistics(Path(agent))
    if isinstance(env.unwrapped, ModelEnv):
        return load_model_agent(
            agent,
            env,
            observe=options.get("observe"),
            disabled=options.get("disabled", "error"),
            **keywords,
        )
    for name, default in (("reward", None), ("observe", None), ("disabled", "error")):
        if options.get(name, default) != default:
            raise UsageError(f"--{name} is for a PRISM file or a Python model. Leave it out.")
    return load_policy(agent, env.observation_space, env.action_space, **keywords)


def _perceived_names(perceive: Perceive, subject: Subject) -> frozenset[str]:
    """Those that it returns in the first steps of an episode."""
    if not callable(perceive):
        raise UsageError("perceive must be a function of (obs, info), or file.py:name.")
    lanes = VectorLanes(subject.vector) if subject.vector else Copies(lambda: subject.env)
    with paused(subject.env):
        answers = try_out(lanes, "perceive", perceive, partial(perceive_at, perceive))
    return frozenset(name for values in answers for name in values or ())
