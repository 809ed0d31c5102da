"""What Surefoot's own objects mean, apart from how they are built.

Stored runs hold digests of these values. So when a class is moved or an attribute renamed, its
entry follows and gives what it gave. A class without an entry is taken apart like a user's, which
is safe but makes its internals count.
"""

from collections.abc import Callable
from hashlib import sha256
from typing import Any

from surefoot.logic.tree import Node, Operator, Steps
from surefoot.policies.npz import description_of

Meaning = tuple[Any, ...]


def meaning_of(item: Any) -> Meaning | None:
    """Only for the very class, since a subclass may hold more."""
    package, _, module = str(getattr(type(item), "__module__", "")).partition(".")
    if package != "surefoot":
        return None
    entry = MEANINGS.get(f"{module}:{type(item).__name__}")
    return None if entry is None else entry(item)


def _formula(tree: Node) -> Meaning:
    """The same whichever of its parts are shared."""
    known: dict[Node, bytes] = {}
    for node in sorted(tree.parts(), key=lambda each: each.depth):
        value = node.value
        if isinstance(value, Steps):
            value = value.first, value.last
        elif isinstance(value, Operator):
            value = value.extreme, value.comparison, value.rewards
        parts = node.op, value, [known[each] for each in node.args]
        known[node] = sha256(ascii(parts).encode()).digest()
    return (known[tree],)


def _policy(policy: Any) -> Meaning:
    return "policy", description_of(policy), policy.random


def _denoiser(denoiser: Any) -> Meaning:
    layers = [(each.weight, each.bias, each.activation) for each in denoiser.network.layers]
    return "denoiser", layers, denoiser.residual


def _prism(model: Any) -> Meaning:
    from surefoot.logic.source import tokens_of

    text, _, constants, _ = model.__reduce__()[1]
    return "prism", " ".join(tokens_of(text)), sorted(constants.items())


def _model_env(env: Any) -> Meaning:
    choices = env.on_disabled, env.open_choices
    return "model", env.model, env.model.horizon, env.reward_name, env.reward_sign, *choices


def _guarded(env: Any) -> Meaning:
    return "guarded", env.guard, env.perceive


def _vec_normalize(env: Any) -> Meaning:
    moments = {key: (each.mean, each.var) for key, each in env.obs_rms.parts.items()}
    return "VecNormalize", moments, env.epsilon, env._clip


def _follows_from_the_rest(_: Any) -> Meaning:
    return ()


MEANINGS: dict[str, Callable[[Any], Meaning]] = {
    "logic.tree:Node": _formula,
    # Agents
    "policies.network_policy:NetworkPolicy": _policy,
    "policies.table:TablePolicy": _policy,
    "policies.q_table:QTable": _policy,
    "policies.encoding:Normalizer": lambda own: (own.mean, own.std, own.clip),
    "attacks.denoiser:Denoiser": _denoiser,
    "attacks.attack:Attack": lambda own: (own.function or own.name, own.alpha),
    # Guards
    "guard.shields.guards:PruningGuard": lambda guard: guard.meaning(),
    "guard.shields.guards:BudgetGuard": lambda guard: guard.meaning(),
    "guard.rules.guard:RulesGuard": lambda guard: guard.meaning(),
    "guard.wrapper:Guarded": _guarded,
    "api.envelope:Envelope": _guarded,
    # Models and environments
    "models.prism.model:PrismModel": _prism,
    "models.python_model:PythonModel": lambda model: model.meaning(),
    "models.environment:ModelEnv": _model_env,
    "envs.philosophers:Philosophers": _model_env,
    "envs.philosophers:Table": lambda model: ("philosophers", model.start),
    "envs.job_shop:JobShop": _model_env,
    "envs.job_shop:Shop": lambda model: ("job shop", model.start),
    "envs.trains:Trains": _model_env,
    "envs.trains:Network": lambda model: ("trains", model.start),
    "envs.water_rooms.environment:WaterRooms": lambda env: (
        "water rooms",
        (env.width, env.layout_seed, env.max_steps),
    ),
    "api.foreign.games:ParallelGame": lambda env: ("parallel game", env.game),
    "api.foreign.games:TurnGame": lambda env: ("game in turns", env.game),
    "sampling.lanes:Lane": lambda env: ("vector", env.vector),
    # Wrappers that Surefoot adds, or puts in the place of a library's
    "api.foreign.vectors_sb3:_Normalized": _vec_normalize,
    "api.foreign.vectors_sb3:_Stacked": lambda env: ("VecFrameStack", env._stack),
    "api.foreign.vectors_sb3:VecNormalizeReward": _follows_from_the_rest,
    "api.foreign.true_game:_Lives": lambda _: ("EpisodicLifeEnv",),
    "api.foreign.true_game:_WholeGame": _follows_from_the_rest,
    "api.zoo.atari:MaxAndSkipEnv": lambda env: ("MaxAndSkipEnv", env._skip),
    "api.loading.fresh_world:FreshWorld": _follows_from_the_rest,
    "policies.frames:MarkResets": _follows_from_the_rest,
}
