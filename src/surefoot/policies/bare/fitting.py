"""Making a policy of a bare network, from what the user says of its outputs."""

from copy import deepcopy
from math import prod
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from surefoot.core.errors import AgentError, SurefootError, UsageError, describe, suggest
from surefoot.core.network import Floats
from surefoot.core.policy import Batch, Policy
from surefoot.policies.bare.network import BareNetwork, NotAChain
from surefoot.policies.bare.policy import BarePolicy, Indices, Inputs
from surefoot.policies.dense import DenseNetwork
from surefoot.policies.encoding import Encoding, check_normalizers
from surefoot.policies.heads import Bits, Continuous, Head, Logits, Values
from surefoot.policies.network_policy import NetworkPolicy
from surefoot.policies.options import AgentOptions
from surefoot.policies.sb3.statistics import check_none_beside, chosen_statistics
from surefoot.policies.spaces import Space, index_ranges, show
from surefoot.policies.stored import no_stochastic_mode

KINDS = ("values", "logits", "actions", "squashed", "unit")
_TRIALS = 8


def bare_policy(
    network: BareNetwork, observations: Space, actions: Space, options: AgentOptions
) -> Policy:
    if options.normalize is None and network.path is not None:
        check_none_beside(network.path)
    statistics = chosen_statistics(options.normalize)
    check_normalizers(statistics.normalizers, observations)
    inputs = Inputs(network, observations, statistics.normalizers)
    trials = _examples(observations)
    try:
        answers, again = (network.run(inputs(trials)) for _ in range(2))
    except SurefootError:
        raise
    except Exception as error:
        raise AgentError(
            f"{network.what} fails on observations in {show(observations)}: {describe(error)}. "
            "Check the environment and its wrappers, or pass a function that calls the network."
        ) from error

    kind, _, name = (options.outputs or _evident_kind(network, answers, actions)).partition(":")
    head = _head(kind, actions, network.log_std)
    name = _output(network, answers, name, head, kind)
    first, second = answers[name], again.get(name, ())
    if first.shape != np.shape(second) or not np.allclose(first, second, atol=1e-5, equal_nan=True):
        raise AgentError(
            f"{network.what} answered the same observations differently, so it draws random "
            "numbers or keeps a state. Let it give logits or mean actions, or pass a function."
        )
    _check_ending(network, name, kind, actions, options.stochastic)
    if options.stochastic and not head.can_sample:
        raise no_stochastic_mode(f"{network.what} gives {kind}, and so")

    policy: Policy = BarePolicy(network, name, inputs, head, unit=kind == "unit")
    assert isinstance(policy, BarePolicy)
    if network.device is None:
        policy = _dense(policy, trials) or policy
    chosen = (f"The network's output '{name}' was read as {kind}.",) * (len(answers) > 1)
    policy.random, policy.notes = options.stochastic, network.notes + chosen + statistics.notes
    return policy


def _examples(space: Space) -> Batch:
    space = deepcopy(space)
    space.seed(0)
    if isinstance(space, spaces.Box) and space.low.dtype.kind == "f":
        # A bound of 1e38 stands for none, and a draw of that size would overflow.
        middle = np.zeros_like(space.low).clip(space.low, space.high)
        near = middle + space.np_random.standard_normal((_TRIALS, *space.shape))
        return list(near.clip(space.low, space.high).astype(space.dtype))
    return [space.sample() for _ in range(_TRIALS)]


def _evident_kind(network: BareNetwork, answers: dict[str, NDArray[Any]], actions: Space) -> str:
    if index_ranges(actions) and any(each.dtype.kind in "iu" for each in answers.values()):
        return "actions"
    raise AgentError(
        f"{network.what} does not say what its outputs are. Say it with --outputs values (one for "
        "each action, as in DQN), --outputs logits (as in PPO) or --outputs actions."
    )


def _head(kind: str, space: Space, log_std: Floats | None) -> Head:
    if kind not in KINDS:
        raise UsageError(f"--outputs cannot be '{kind}'. {suggest(kind, KINDS, noun='kinds')}")
    if kind == "values":
        return Values(space)
    if kind == "logits":
        return Bits(space) if isinstance(space, spaces.MultiBinary) else Logits(space)
    if kind == "actions" and index_ranges(space):
        return Indices(space)
    if kind == "unit" and not (isinstance(space, spaces.Box) and space.is_bounded()):
        raise AgentError(f"--outputs unit needs a bounded Box, not {show(space)}. Try 'actions'.")
    return Continuous(space, squash=kind == "squashed", log_std=None if kind == "unit" else log_std)


def _output(
    network: BareNetwork, answers: dict[str, NDArray[Any]], name: str, head: Head, kind: str
) -> str:
    if name and name not in answers:
        hint = suggest(name, answers, noun="outputs")
        raise AgentError(f"{network.what} has no output '{name}'. {hint}")
    fitting = [
        key
        for key, each in answers.items()
        if name in ("", key) and each.shape[:1] == (_TRIALS,) and each[0].size == head.width
    ]
    if whole := [key for key in fitting if answers[key].dtype.kind != "f"]:
        fitting = whole if isinstance(head, Indices) else [k for k in fitting if k not in whole]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise AgentError(
            f"{network.what} has several outputs that could be {kind}: {', '.join(fitting)}. "
            f"Name one, as in --outputs {kind}:{fitting[0]}."
        )
    found = ", ".join(f"{prod(each.shape[1:])} ({each.dtype})" for each in answers.values())
    raise AgentError(
        f"As {kind} for {show(head.space)}, {head.width} numbers are needed, but the outputs of "
        f"{network.what} have {found or 'none'}. Check --outputs, and the environment."
    )


def _check_ending(network: BareNetwork, name: str, kind: str, space: Space, draws: bool) -> None:
    last = network.last_operation(name)
    if last == "softmax" and draws and kind == "logits":
        raise AgentError(
            f"{network.what} ends in a softmax, so it gives probabilities and not logits. Leave "
            "out --stochastic, or the softmax."
        )
    if last == "rescaling" and kind != "actions":
        raise AgentError(f"{network.what} scales its own actions. Give --outputs actions.")
    if last != "tanh" or not isinstance(space, spaces.Box) or kind == "unit":
        return
    if kind == "squashed" or not (np.all(space.low == -1) and np.all(space.high == 1)):
        raise AgentError(
            f"{network.what} ends in tanh, so its actions lie in [-1, 1], and the environment "
            f"takes {show(space)}. Stretch them over that with --outputs unit, as SAC and TD3 do. "
            "If it was trained without, pass a function that calls the network."
        )


def _dense(policy: BarePolicy, trials: Batch) -> NetworkPolicy | None:
    """The same policy in NumPy, where attacks and certification can look inside it."""
    head, inputs = policy.head, policy.inputs
    try:
        chain = policy.network.chain(policy.output)
        if chain.picks != isinstance(head, Indices) or inputs.dense_space is None:
            return None
        if chain.picks:
            head = Values(head.space)
        if policy.stretch is not None:
            chain.affine(*policy.stretch)
        encoding = Encoding(inputs.dense_space, inputs.normalizers)
        dense = NetworkPolicy(encoding, DenseNetwork(chain.finish()), head)
    except (NotAChain, AgentError, ValueError):
        return None
    # A reshape that moves values about, say, would show here.
    theirs, ours = policy.outputs(trials), dense.outputs(trials)
    if chain.picks:
        same = np.array_equal(head.best(ours, None), theirs[:, 0])
    else:
        same = np.allclose(ours, theirs, rtol=0, atol=1e-4 * max(1, np.abs(theirs).max()))
    return dense if same else None
