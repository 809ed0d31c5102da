"""Fitting an agent to a model: which variables it sees, and what its actions are called."""

from collections.abc import Sequence
from copy import deepcopy
from math import prod
from typing import Any, Literal, Unpack

import gymnasium as gym

from surefoot.core.errors import AgentError, UsageError, suggest
from surefoot.core.policy import Policy
from surefoot.models.changing import changing_variables
from surefoot.models.environment import ModelEnv
from surefoot.models.model import Model
from surefoot.models.wrappers import Env, changer_of
from surefoot.policies.adapters import RenamedActions, SelectedVariables
from surefoot.policies.bare.network import BareNetwork
from surefoot.policies.best_enabled import BestEnabled
from surefoot.policies.layered import LayeredPolicy
from surefoot.policies.load import fit_agent, open_agent
from surefoot.policies.network_policy import NetworkPolicy
from surefoot.policies.options import AgentKeywords, AgentOptions

Observe = str | Sequence[str] | None


def is_chain(env: Env) -> bool:
    """Whether it is a model that leaves an agent nothing to pick."""
    return isinstance(env.unwrapped, ModelEnv) and not env.unwrapped.model.actions


def load_model_agent(
    agent: Any,
    env: Env,
    *,
    observe: Observe = None,
    disabled: Literal["error", "best"] = "error",
    **keywords: Unpack[AgentKeywords],
) -> Policy:
    """A policy that takes the observations of `env`, a `ModelEnv`, and gives its actions."""
    if disabled not in ("error", "best"):
        raise UsageError(f"--disabled is 'error' or 'best', not {disabled!r}.")
    assert isinstance(env.unwrapped, ModelEnv)
    model = env.unwrapped.model
    # What the agent records decides the spaces to which it is fitted, so it is opened first.
    agent, options = open_agent(agent, AgentOptions(**keywords))
    if (options.frame_stack or 1) > 1:
        raise UsageError(
            "An agent on a model observes variables, not a stack of frames. Pass an object that "
            "keeps the stack itself, with a reset()."
        )

    shown = None if changer_of(env, "obs") else model.observed()
    columns = _columns(agent, model, shown, observe)
    space: Any = env.observation_space
    if columns is not None:
        space = gym.spaces.Box(space.low[columns], space.high[columns], dtype=space.dtype)
    names = () if changer_of(env, "action") else model.actions
    own = getattr(agent, "action_names", None) if isinstance(agent, Policy) else None
    renamed = own if own and names and own != names else None
    targets = [_action(name, names) for name in renamed or ()]

    policy = fit_agent(
        agent,
        space,
        gym.spaces.Discrete(len(targets)) if targets else env.action_space,
        options,
        renamed or names or None,
    )
    ranks = policy.preferences([example_of(space)]) if disabled == "best" else None
    if columns is not None:
        policy = SelectedVariables(policy, columns)
    if targets:
        policy = RenamedActions(policy, targets, len(names))
    if disabled == "error" or policy.takes_masks:
        return policy
    if ranks is None:
        raise AgentError(
            "--disabled best needs an agent that ranks its actions, as a dense network does. This "
            "one gives a single action. Let it take the mask: write it as agent(obs, mask)."
        )
    return BestEnabled(policy)


def example_of(space: gym.Space[Any]) -> Any:
    space = deepcopy(space)
    space.seed(0)
    return space.sample()


def _action(name: str, names: tuple[str, ...]) -> int:
    if name not in names:
        raise AgentError(
            f"The agent has the action '{name}', which the model lacks. "
            f"{suggest(name, names, noun='actions')} Check that the agent was made for this model."
        )
    return names.index(name)


def _columns(
    agent: Any, model: Model, shown: tuple[str, ...] | None, observe: Observe
) -> list[int] | None:
    """Where the agent's inputs are in an observation, or None if it takes it whole."""
    recorded = getattr(agent, "observes", None) if isinstance(agent, Policy) else None
    if shown is None:
        if observe is None and recorded is None:
            return None
        raise AgentError(
            f"{'The agent' if recorded else '--observe'} names variables, but this environment's "
            "observations come from a wrapper or an observation function. Leave out one of them."
        )
    width = input_width(agent)
    if observe is not None:
        wanted = _chosen(observe, model, shown, len(recorded) if recorded else width)
        if recorded is not None and wanted != recorded:
            raise AgentError(
                f"The agent records that it observes {_listed(recorded)}, but --observe gives "
                f"{_listed(wanted)}. Leave out --observe."
            )
    elif recorded is not None:
        wanted = recorded
    elif is_network(agent) and len(shown) > 1:
        raise AgentError(
            "The agent does not record which variables it observes, and a wrong order would give "
            f"no other sign. Say it with --observe declared ({_listed(shown)}), which is what the "
            "model's environment shows; --observe alphabetical, as COOL-MC trains; or a list such "
            f"as --observe {shown[1]},{shown[0]}."
        )
    else:
        wanted = shown
    for name in wanted:
        if name not in shown:
            hint = suggest(name, shown, noun="variables")
            raise AgentError(f"The agent observes '{name}', which the model lacks. {hint}")
    if width is not None and width != len(wanted):
        raise AgentError(
            f"The agent takes {width} values, but would observe {len(wanted)} variables "
            f"({_listed(wanted)}). List the ones that it was trained on with --observe."
        )
    return None if wanted == shown else [shown.index(name) for name in wanted]


def _chosen(
    observe: str | Sequence[str], model: Model, shown: tuple[str, ...], width: int | None
) -> tuple[str, ...]:
    if observe == "declared":
        return shown
    if observe == "alphabetical":
        return _alphabetical(model, shown, width)
    names = observe.split(",") if isinstance(observe, str) else observe
    if not (isinstance(names, Sequence) and names and all(isinstance(n, str) for n in names)):
        raise UsageError(
            f"--observe is declared, alphabetical or variables' names, not {observe!r}."
        )
    return tuple(name.strip() for name in names)


def _alphabetical(model: Model, shown: tuple[str, ...], width: int | None) -> tuple[str, ...]:
    """COOL-MC's order, which leaves out the variables that never change."""
    every = tuple(sorted(shown))
    if width is not None and width >= len(every):
        return every
    found = changing_variables(model)
    changing = tuple(name for name in every if name in found)
    if changing == every or len(changing) == width:
        return changing
    agent = "does not say how many values it takes" if width is None else f"takes {width} values"
    raise AgentError(
        f"--observe alphabetical is ambiguous: the agent {agent}, and the model has {len(every)} "
        f"variables ({_listed(every)}), of which {len(changing)} were seen to change "
        f"({_listed(changing)}). List the ones that it was trained on with --observe."
    )


def is_network(agent: Any) -> bool:
    networks = NetworkPolicy | LayeredPolicy | BareNetwork
    return isinstance(agent, networks) or hasattr(owner_of(agent), "predict")


def input_width(agent: Any) -> int | None:
    if isinstance(agent, BareNetwork):
        return prod(agent.shape) if agent.shape else None
    if isinstance(agent, NetworkPolicy | LayeredPolicy):
        space: Any = agent.encoding.space
    else:
        space = getattr(owner_of(agent), "observation_space", None)
    return prod(space.shape) if isinstance(space, gym.Space) and space.shape else None


def owner_of(agent: Any) -> Any:
    """The object, if the agent is its bound `predict`."""
    is_predict = getattr(agent, "__name__", None) == "predict"
    return getattr(agent, "__self__", agent) if is_predict else agent


def _listed(names: Sequence[str]) -> str:
    return ",".join(names[:30]) + ",..." * (len(names) > 30)
