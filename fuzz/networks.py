"""Fuzz ONNX files and state dicts. See harness.py to run. The seeds need PyTorch and onnx.

The first byte picks the kind of file and what its outputs are said to be. Opening a file in the
folder above the agent's is a finding too.
"""

import io
import os
import random
import sys
import warnings
from pathlib import Path

import atheris
import gymnasium as gym
import numpy as np
import onnx
import torch
from graphs import mutated
from harness import SCRATCH, fuzz, instrumented
from torch import nn

WORDS = """location offset length weights.data ../outside link ./weights.data . a.onnx 0 -1 12 1e3
99999999999 ai.onnx com.microsoft alpha beta transA transB axis to value select_last_index rows
weight bias action_scale action_bias actor_logstd critic.weight state_dict""".split()  # noqa: SIM905
BOX, THREE = gym.spaces.Box(-1, 1, (4,)), gym.spaces.Discrete(3)
TORQUES = gym.spaces.Box(-2, 2, (3,))
USES = [
    ("values", THREE),
    ("logits", THREE),
    (None, THREE),
    ("actions", TORQUES),
    ("unit", TORQUES),
]


class Calls(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.inner = nn.Sequential(nn.Linear(4, 4), nn.ELU(), nn.Linear(4, 3))
        self.function = function

    def forward(self, x):
        return self.function(self.inner, x)


def exported(function, shape=(1, 4), rows=None):
    names = {"input_names": ["x"], "dynamic_axes": rows and {"x": {0: rows}}}
    buffer = io.BytesIO()
    torch.onnx.export(Calls(function), (torch.zeros(shape),), buffer, dynamo=False, **names)
    return buffer.getvalue()


def graphs():
    plain = exported(lambda f, x: f(x), rows="rows")
    external = {"save_as_external_data": True, "location": "weights.data", "size_threshold": 0}
    onnx.save(onnx.load_from_string(plain), "agent/a.onnx", **external)
    return [
        (0, plain),
        (0, Path("agent/a.onnx").read_bytes()),
        (0, exported(lambda f, x: f(x), (4,))),
        (1, exported(lambda f, x: f(x.flatten(1)).softmax(1), (3, 4))),
        (1, exported(lambda f, x: f(x.view(-1, 1, 4)).squeeze(1), rows="rows")),
        (2, exported(lambda f, x: (f(x) - f(x).logsumexp(1, True)).argmax(1), rows="rows")),
        (3, exported(lambda f, x: 2 * f((x - 1) / 3) + 1, rows="rows")),
        (4, exported(lambda f, x: f(x.double().float()).tanh())),
    ]


def saved(tensors):
    torch.save(tensors, buffer := io.BytesIO(), _use_new_zipfile_serialization=False)
    return buffer.getvalue()


def state_dict(rng):
    """A sound file of odd tensors."""
    tensors = dict(Calls(None).inner.state_dict())
    for _ in range(rng.randrange(3)):
        shape = rng.choices([0, 1, 3, 3, 4, 4], k=rng.randrange(4))
        value, kind = rng.choice([0, 1, 1e38, np.nan]), rng.choice(["half", "float", "double"])
        name = rng.choice([*tensors, *WORDS[-6:], "3.weight", 3])
        tensors[name] = getattr(torch.full(shape, float(value)), kind)()
    return saved(tensors)


def mutate(data, longest, seed):
    rng = random.Random(seed)
    use = bytes([rng.randrange(2 * len(USES))]) if rng.random() < 0.1 else data[:1] or b"\0"
    if rng.random() < 0.15:
        return use + atheris.Mutate(data[1:], longest - 1)
    if data[1:2] == b"\x80":
        return use + state_dict(rng)
    try:
        return (use + mutated(data[1:], DONORS, WORDS, rng))[:longest]
    except Exception:  # Changed bytes have left no model.
        return rng.choice(seeds)


def play(data):
    outputs, actions = USES[data[0] % len(USES)]
    is_graph = data[1:2] != b"\x80"
    (path := Path("agent/a.onnx" if is_graph else "agent/a.pt")).write_bytes(data[1:])
    options = {"outputs": outputs} if is_graph else {"outputs": outputs, "activation": "relu"}
    try:
        policy = load_policy(path, BOX, actions, **options)
        for rows in (1, 5):
            rngs = [np.random.default_rng(0)] * rows
            obs = rngs[0].uniform(-1, 1, (rows, 4)).astype(np.float32)
            chosen = policy.act(obs, None, [None] * rows, [0] * rows, rngs)[0]
            assert len(chosen) == rows and all(map(actions.contains, chosen))
    finally:
        if STRAYED:
            raise AssertionError(f"{STRAYED.pop()} was opened")


def watch(event, arguments):
    if event == "open" and str(arguments[0]).endswith(("outside", "link")):
        STRAYED.append(arguments[0])


with instrumented():
    from surefoot.policies.load import load_policy

    os.chdir(SCRATCH)
    Path("agent").mkdir()
    Path("outside").write_bytes(bytes(999))
    Path("agent/link").symlink_to("../outside")
    STRAYED = []
    sys.addaudithook(watch)
    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore"):
        GRAPHS = graphs()
    DONORS = [graph for _, graph in GRAPHS]
    seeds = [bytes([use]) + graph for use, graph in GRAPHS]
    seeds += [bytes([use]) + saved(Calls(None).inner.state_dict()) for use in (0, 3)]
    for seed in seeds:
        play(seed)
    np.seterr(all="ignore")
    fuzz(lambda data: data and play(data), seeds, WORDS, 8192, mutate)
