"""Surefoot's own file for networks and tables: a JSON header and plain arrays in an `.npz`."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from surefoot.core.errors import AgentError, RunError
from surefoot.core.network import Layer
from surefoot.core.new_file import new_file
from surefoot.core.policy import Policy
from surefoot.policies.archive import Archive, parse_json, reading
from surefoot.policies.dense import DenseNetwork
from surefoot.policies.encoding import Encoding, Normalizer
from surefoot.policies.heads import Bits, Continuous, Head, Logits, Values
from surefoot.policies.network_policy import NetworkPolicy
from surefoot.policies.spaces import Space
from surefoot.policies.stored import StoredPolicy
from surefoot.policies.table import TablePolicy

VERSION = 1

_HEADS: dict[str, Any] = {
    "values": Values,
    "logits": Logits,
    "bits": Bits,
    "continuous": Continuous,
}


def save_policy(policy: Policy, path: str | os.PathLike[str]) -> None:
    """Write a network or a table, including any that `load_policy` rebuilt from another format."""
    if not isinstance(policy, NetworkPolicy | TablePolicy):
        raise AgentError(
            f"Only dense networks and tables can be saved, not a {type(policy).__name__}. "
            "Keep this agent in a Python file, and pass it as file.py:name."
        )
    if Path(path).suffix.lower() != ".npz":
        raise RunError(f"A policy cannot be saved as {path}. Give a name that ends in .npz.")
    arrays: dict[str, Any] = {}

    def store(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        arrays[name := f"array{len(arrays)}"] = value
        return {"array": name}

    body = description_of(policy)
    header = json.dumps({"format": "surefoot", "version": VERSION, **body}, default=store)
    with new_file(path) as file:
        np.savez_compressed(file, allow_pickle=False, header=np.array(header), **arrays)


def read_npz(path: Path) -> StoredPolicy:
    with reading(path, "a Surefoot policy"), Archive(path) as archive:
        text = archive.header()
        outline = parse_json(text)
        if outline.get("format") != "surefoot":
            raise AgentError(
                "It holds arrays, but is not a Surefoot policy. Build one from them with "
                "network_policy or TablePolicy, and write it with save_policy."
            )
        if outline["version"] > VERSION:
            raise AgentError(
                f"It has format version {outline['version']}, and this Surefoot reads up to "
                f"{VERSION}. Upgrade Surefoot."
            )
        header = json.loads(
            text, object_hook=lambda o: archive.array(o["array"]) if "array" in o else o
        )
        names = {key: header[key] for key in ("observes", "action_names")}
        if header["kind"] == "table":
            return TablePolicy(header["actions"], header["states"], **names)
        return NetworkPolicy(*_network_parts(header), **names)


def description_of(policy: NetworkPolicy | TablePolicy) -> dict[str, Any]:
    """All that its file holds. Stored runs know a policy by this too."""
    names = {"observes": policy.observes, "action_names": policy.action_names}
    if isinstance(policy, NetworkPolicy):
        return _describe_network(policy) | names
    return {"kind": "table", "actions": policy.actions, "states": policy.states} | names


def _describe_network(policy: NetworkPolicy) -> dict[str, Any]:
    encoding, head = policy.encoding, policy.head
    return {
        "kind": "network",
        "observation_space": _describe_space(encoding.space),
        "action_space": _describe_space(head.space),
        "scale_images": encoding.scale_images,
        "normalizers": [[key, vars(each)] for key, each in encoding.normalizers.items()],
        "layers": [vars(layer) for layer in policy.network.layers],
        "head": next(name for name, kind in _HEADS.items() if isinstance(head, kind)),
        "head_settings": {name: getattr(head, name) for name in head.settings},
    }


def _network_parts(header: dict[str, Any]) -> tuple[Encoding, DenseNetwork, Head]:
    network = DenseNetwork(Layer(**layer) for layer in header["layers"])
    normalizers = {key: Normalizer(**each) for key, each in header["normalizers"]}
    space = _space(header["observation_space"])
    encoding = Encoding(space, normalizers, scale_images=header["scale_images"])
    head = _HEADS[header["head"]](_space(header["action_space"]), **header["head_settings"])
    return encoding, network, head


def _describe_space(space: Space) -> list[Any]:
    if isinstance(space, spaces.Dict):
        return ["Dict", [[key, _describe_space(part)] for key, part in space.items()]]
    if isinstance(space, spaces.Box):
        return ["Box", space.low, space.high]
    if isinstance(space, spaces.Discrete):
        return ["Discrete", space.n, space.start]
    if isinstance(space, spaces.MultiDiscrete):
        return ["MultiDiscrete", space.nvec, space.start]
    return ["MultiBinary", space.shape]


def _space(description: list[Any]) -> Space:
    match description:
        case ["Dict", parts]:
            return spaces.Dict([(key, _space(part)) for key, part in parts])
        case ["Box", low, high]:
            return spaces.Box(low, high, dtype=low.dtype)
        case ["Discrete", count, start]:
            return spaces.Discrete(count, start=start)
        case ["MultiDiscrete", counts, starts]:
            return spaces.MultiDiscrete(counts, start=starts)
        case ["MultiBinary", shape]:
            return spaces.MultiBinary(shape)
    raise ValueError("unknown kind of space")
