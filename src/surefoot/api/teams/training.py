"""Training a team, and saving it as a team file with its policies."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from gymnasium import spaces

from surefoot.api.loading.subject import Subject, SubjectOptions, load_subject
from surefoot.api.teams.load import is_team, members_of
from surefoot.api.teams.member import checked_actions
from surefoot.api.teams.seats import Seating, Sight
from surefoot.core.counts import require_count
from surefoot.core.errors import AgentError, UsageError, suggest
from surefoot.core.new_file import free_name
from surefoot.core.progress import OnProgress
from surefoot.models.environment import ModelEnv
from surefoot.models.vocabulary import time_limit
from surefoot.models.wrappers import changes, wrappers_of
from surefoot.policies.network_policy import network_policy
from surefoot.policies.npz import save_policy
from surefoot.policies.spaces import show
from surefoot.policies.team import Member, blaming
from surefoot.policies.team_file import write_team
from surefoot.training.saving import team_files
from surefoot.training.team_arena import Arena, CopiesArena, ModelArena
from surefoot.training.team_dqn import DqnSettings, learn
from surefoot.training.team_play import Layout

_USUAL = (DqnSettings(), 400_000)
_BY_BENCHMARK = {
    "philosophers": (DqnSettings(), 200_000),
    "job_shop": (DqnSettings(), 3_000_000),
    "trains": (DqnSettings(hidden=(64, 64), epsilon=0.5, epsilon_min=0.1), 200_000),
}
"""The published settings, and a number of steps that is enough."""
_COPIES = 16


@dataclass(frozen=True)
class TrainedTeam:
    path: Path
    """The team file. It is an agent for `verify` and `evaluate`."""
    mean_return: float
    """Discounted, in the trial that chose this team. Being the best of many, it flatters."""
    steps: int
    episodes: int

    def __fspath__(self) -> str:
        return str(self.path)


def train_team(
    env: Any,
    *,
    out: str | PathLike[str],
    team: Any = None,
    seed: int | None = None,
    steps: int | None = None,
    episodes: int | None = None,
    params: DqnSettings | Mapping[str, Any] | None = None,
    on_progress: OnProgress | None = None,
    **options: Unpack[SubjectOptions],
) -> TrainedTeam:
    """Trains one Q-network for each member on the environment's reward.

        train_team(env, *, out, team=None, seed=None, steps=None, episodes=None, params=None,
                   on_progress=None, **SubjectOptions) -> TrainedTeam

    `out` is a .toml file, or a folder for team.toml. The policies are written beside it.
    `team` is a team file or a list of `Member`s, of which only `observes`, `actions` and `name`
    are read. Without it the environment must say who its members are. Training stops at `steps`
    or `episodes`, whichever comes first, and with neither after 400,000 steps, or a benchmark's
    own number. `params` are the published settings, with the changes that a dict gives.
    """
    require_count("seed", seed, least=0)
    require_count("steps", steps)
    require_count("episodes", episodes)
    subject = load_subject(env, None, [], **options)
    inner = subject.env.unwrapped
    if isinstance(inner, ModelEnv) and inner.reward_name is None:
        raise UsageError("The model has no rewards to learn from. Add a reward structure.")
    seating = Seating(subject.env)
    members, names = _members(team, subject, seating)
    seats = seating.seats(len(members))
    sights, own_actions = [], []
    for member, name, seat in zip(members, names, seats, strict=True):
        with blaming(name):
            sights.append(
                _sight(seating, seat.observes if member.observes is None else member.observes)
            )
            own_actions.append(checked_actions(member.actions))
    joint, actions = seating.joint(own_actions, names)
    for name, space, own, expected in zip(names, joint.spaces, own_actions, actions, strict=True):
        if not isinstance(space, spaces.Discrete):
            raise AgentError(f"{name} acts in {show(space)}, but DQN needs discrete actions.")
        if own and expected and set(own) != set(expected):
            raise AgentError(
                f"{name} lists the actions {', '.join(own)}, but the environment gives it "
                f"{', '.join(expected)}. Leave out its actions."
            )
    path, *files = team_files(Path(out), len(members))

    seen = [sight.space for sight in sights if sight.space is not None]
    usual_settings, usual_steps = _BY_BENCHMARK.get(getattr(inner, "benchmark", ""), _USUAL)
    learned = learn(
        _arenas(subject),
        Layout([sight.view for sight in sights], seen, joint),
        params if isinstance(params, DqnSettings) else _changed(usual_settings, params or {}),
        steps=steps or (None if episodes else usual_steps),
        episodes=episodes,
        limit=time_limit(subject.env),
        seed=seed,
        on_progress=on_progress,
    )
    saved = []
    for at, (member, sight) in enumerate(zip(members, sights, strict=True)):
        policy = network_policy(
            learned.networks[at],
            seen[at],
            joint.spaces[at],
            outputs="values",
            observes=sight.names,
            action_names=actions[at],
        )
        save_policy(policy, file := free_name(files[at]))
        observes = sight.names or _plain(member.observes)
        saved.append(Member(file.name, observes, actions[at], name=member.name or seats[at].name))
    write_team(path := free_name(path), saved)
    return TrainedTeam(path, learned.mean_return, learned.steps, learned.episodes)


def _changed(settings: DqnSettings, given: Mapping[str, Any]) -> DqnSettings:
    if unknown := given.keys() - vars(settings).keys():
        hint = suggest(min(unknown), vars(settings), noun="settings")
        raise UsageError(f"There is no setting '{min(unknown)}'. {hint}")
    return replace(settings, **given)


def _members(team: Any, subject: Subject, seating: Seating) -> tuple[list[Member], list[str]]:
    if team is not None:
        if not is_team(team):
            raise UsageError(f"The team is a .toml file or a list of members, not {show(team)}.")
        return members_of(team, subject.env, need_policies=False)
    size, model = seating.size(), seating.model
    if size is None and model and model.actions:
        size = min(name.count("_") for name in model.actions) + 1
    return members_of([None] * (size or 1), subject.env)


def _sight(seating: Seating, observes: Any) -> Sight:
    sight = seating.sight(observes)
    if sight.space is None:
        raise AgentError(
            "It has an observation function, which training cannot size or save. List variables "
            "or places in its observes, or compute them in an observation wrapper (--wrap)."
        )
    return sight


def _plain(observes: Any) -> Any:
    """Without NumPy's types, for the team file."""
    return None if observes is None else [e if isinstance(e, str) else int(e) for e in observes]


def _arenas(subject: Subject) -> Callable[[int], Arena]:
    env, maker = subject.env, subject.maker
    inner = env.unwrapped
    if subject.vector is not None:
        raise UsageError("A team is trained on one environment. Pass that, not a vector of them.")
    unchanged = not any(map(changes, wrappers_of(env)))
    if isinstance(inner, ModelEnv) and type(inner).step is ModelEnv.step and unchanged:
        return lambda lanes: ModelArena(inner, lanes)
    return lambda lanes: CopiesArena([maker() for _ in range(_COPIES)] if maker else [env])
