"""The state dict of a dense network, such as CleanRL and COOL-MC save."""

import re
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.errors import AgentError, UsageError, suggest
from surefoot.policies.activations import ACTIVATIONS
from surefoot.policies.archive import read_within_limit, reading
from surefoot.policies.bare.module import ModuleNetwork
from surefoot.policies.bare.network import BareNetwork, Chain
from surefoot.policies.dense import DenseNetwork
from surefoot.policies.devices import optional
from surefoot.policies.options import AgentOptions
from surefoot.policies.sb3.inert import Inert
from surefoot.policies.sb3.tensors import NeedsRunning, StateDict, TorchFile

SUFFIXES = (".pt", ".pth", ".chkpt", ".ckpt", ".cleanrl_model")

MAX_SHARED = 20_000_000
"""Numbers in a file that has fewer bytes, as when any number of layers share one storage."""

_HOLDERS = ("state_dict", "model_state_dict", "model_weights")
_NOT_ACTOR = re.compile(r"(critic|fc_logstd)\.")


def read_weights(path: Path, options: AgentOptions) -> BareNetwork:
    with reading(path, "a file written by torch.save"):
        try:
            file = TorchFile(read_within_limit(path))
            return Weights(path, StateDict(file, _actor_in(file.content)), options.activation)
        except NeedsRunning as reason:
            if not options.trust:
                raise AgentError(
                    f"It holds {reason}, which can only be opened by running the file. If you "
                    "trust it, give --trust. Otherwise save the network's state_dict()."
                ) from None
        if options.activation is not None:
            raise UsageError(
                "It holds a whole module with its activations. Leave out --activation."
            )
        torch = optional("torch", "A whole module")
        module = torch.load(path, map_location="cpu", weights_only=False)
        if not isinstance(module, torch.nn.Module):
            raise AgentError(f"It holds a {type(module).__name__}. Save a module or a state dict.")
        network = ModuleNetwork(module, options.device)
        network.path = path
        return network


def _actor_in(content: Any) -> Any:
    if isinstance(content, dict):
        content = next((content[key] for key in _HOLDERS if key in content), content)
    # CleanRL's DDPG and TD3 save (actor, critic, ...).
    if isinstance(content, tuple) and content and "action_scale" in _entries(content[0]):
        content = content[0]
    if isinstance(content, Inert) and not content.name.startswith(("collections.", "torch._utils")):
        raise NeedsRunning(f"a whole object ({content.short_name})")
    entries = _entries(content)
    if not entries or not all(_is_tensor(each) for each in entries.values()):
        found = ", ".join(map(str, list(entries)[:10])) or "no named tensors"
        raise AgentError(f"It is no state dict ({found}). Save only the actor's state_dict().")
    return entries


def _entries(content: Any) -> dict[Any, Any]:
    entries = content.items if isinstance(content, Inert) else content
    return entries if isinstance(entries, dict) else {}


def _is_tensor(value: Any) -> bool:
    return isinstance(value, Inert) and value.name.startswith("torch._utils._rebuild")


class Weights(BareNetwork):
    """Its layers in the order in which they were saved, with the activation between them."""

    def __init__(self, path: Path, tensors: StateDict, activation: str | None) -> None:
        self.path, self.what = path, str(path)
        left = _actor_tensors(tensors, room := max(MAX_SHARED, path.stat().st_size))
        names = [name for name, each in left.items() if name.endswith("weight") and each.ndim == 2]
        pairs = [(left.pop(name).T, left.pop(name[:-6] + "bias", 0.0)) for name in names]
        scale, shift = left.pop("action_scale", None), left.pop("action_bias", 0.0)
        if "actor_logstd" in left:
            self.log_std = left.pop("actor_logstd").astype(np.float32).ravel()
        if left or not pairs:
            raise AgentError(
                f"It holds '{min(left, default='')}', which is no part of a chain of dense layers. "
                "Load it into its torch.nn.Module, and pass that as file.py:name."
            )
        between = _checked_activation(activation) if pairs[1:] else "identity"
        self._chain = Chain(room=2 * room)
        for at, (weight, bias) in enumerate(pairs):
            if at:
                self._chain.activate(between)
            self._chain.linear(weight, bias)
        if scale is not None:
            self._chain.activate("tanh")
            self._chain.affine(scale, shift)
        self._network = DenseNetwork(self._chain.finish())
        self._rescales = scale is not None
        self.shape = (self._network.inputs,)
        order = ", ".join(name.removesuffix("weight").rstrip(".") for name in names)
        ending = ", then tanh, action_scale and action_bias" * self._rescales
        self.notes = (f"The layers were read as {order}, with {between} between them{ending}.",)
        if self.log_std is not None:
            self.notes += (
                "CleanRL trains such agents behind NormalizeObservation and does not save its "
                "statistics. If this one was, add that wrapper and --calibrate it.",
            )

    def run(self, x: Any) -> dict[str, NDArray[Any]]:
        return {"0": self._network.forward(x)}

    def chain(self, output: str) -> Chain:
        return deepcopy(self._chain)

    def last_operation(self, output: str) -> str | None:
        return "rescaling" if self._rescales else None


def _actor_tensors(tensors: StateDict, room: int) -> dict[str, NDArray[Any]]:
    found = {}
    for name in tensors:
        if not _NOT_ACTOR.match(name):
            found[name] = tensors[name]
            if (room := room - found[name].size) < 0:
                raise AgentError(
                    f"Its tensors unfold to more numbers than it has bytes, past the limit of "
                    f"{MAX_SHARED:,}. Load it into its module, and pass that as file.py:name."
                )
    return found


def _checked_activation(name: str | None) -> str:
    if name is None:
        raise AgentError(
            "A state dict does not record its activation. Say it with --activation: COOL-MC and "
            "CleanRL's DQN, DDPG, TD3 and SAC use relu, and CleanRL's PPO uses tanh."
        )
    if (plain := name.lower().replace("_", "")) not in ACTIVATIONS:
        hint = suggest(name, ACTIVATIONS, noun="activations")
        raise UsageError(f"There is no activation '{name}'. {hint}")
    return plain
