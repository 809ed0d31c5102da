"""What each release leaves for later ones to open. At a release, run this with its new folder.

A folder that is there is never made again: it stands for what users have kept.
"""

import json
import platform
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import gymnasium as gym
import numpy as np

import surefoot
from surefoot.attacks.denoiser import Denoiser, save_denoiser
from surefoot.core.network import Layer
from surefoot.policies.dense import DenseNetwork
from surefoot.policies.network_policy import network_policy
from surefoot.policies.npz import save_policy
from surefoot.policies.table import TablePolicy

CAR, LAKE = "MountainCar-v0", "FrozenLake-v1"
HOLE, GOAL = 'P=? [ F "hole" ]', 'P=? [ F "goal" ]'
BRIEF = {"max_episode_steps": 20}
LAKE_ACTIONS = [0, 3, 3, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 1, 0]
TEXTS = {
    "rules.json": '{"monitors": {"formulas": {"slow": {"mode": "enforcing", "action_planner": 1,\n'
    '"formula": "G !(obs[1] > 0.03 & action=2)"}}}}\n',
    "walk.prism": "mdp const double p; module m x: [0..2];\n"
    "[go] x<2 -> p: (x'=x+1) + 1-p: true; [run] x<2 -> (x'=2); endmodule\n"
    'label "end" = x=2; rewards "time" x<2: 1; endrewards\n',
    "team.toml": '[[member]]\npolicy = "random"\n' * 3,
}

# Whole numbers only, so that the last digits of another CPU change no sample.
_ON_THE_HILL = ["return within [-200, 0]", "P=? [ F<=120 obs[0] > 0.3 ]"]
RUNS = {
    "plain": (surefoot.evaluate, CAR, "car.npz", {}),
    "defended": (
        surefoot.evaluate,
        CAR,
        "car.npz",
        {"attack": "fgsm:0.001", "denoiser": "denoiser.npz", "rules": "rules.json"},
    ),
    "compared": (surefoot.compare, CAR, ["car.npz", "random"], {}),
}

# Only their digests are kept, so they do not tie down which episodes a seed gives.
SUBJECTS = {
    "shield": (LAKE, "lake.npz", [GOAL, "cvar(length, 0.1)"], {"shield": "shield.npz"}),
    "risk budget": (LAKE, "random", [HOLE], {"shield": "budget.npz", "env_args": BRIEF}),
    "prism": (
        "walk.prism",
        "random",
        ['R{"time"}=? [ F "end" ]', "P=? [ x=0 U<=3 x>0 ]"],
        {"constants": {"p": 0.5}},
    ),
    "philosophers": ("surefoot/Philosophers-v0", "team.toml", ['P=? [ F "starved" ]'], {}),
    "job shop": ("surefoot/JobShop-v0", "random", ["return(0.9)"], {}),
    "trains": ("surefoot/Trains-v0", "random", ["last(reward)"], {}),
}


def play(name, **options):
    verb, env, agent, own = RUNS[name]
    options = {"episodes": 24, "seed": 1, "workers": 1, "out": name} | own | options
    return verb(env, agent, _ON_THE_HILL, **options)


def digests(name):
    """Gymnasium's own attributes count for its environments, and may change with its version."""
    env, agent, properties, options = SUBJECTS[name]
    with TemporaryDirectory() as out:
        surefoot.evaluate(env, agent, properties, episodes=2, workers=1, out=out, **options)
        found = surefoot.open_run(out).header.identity
    return {key: each for key, each in found.items() if (env, key) != (LAKE, "the environment")}


def _layer(weight, bias):
    return Layer(np.array(weight, np.float32), np.array(bias, np.float32))


def make():
    for name, text in TEXTS.items():
        Path(name).write_text(text)
    car = gym.make(CAR)
    with_the_motion = _layer([[0, 0, 0], [-100, 0, 100]], [0.01, -1, 0])
    spaces = car.observation_space, car.action_space
    save_policy(network_policy([with_the_motion], *spaces, outputs="values"), "car.npz")
    save_policy(TablePolicy(LAKE_ACTIONS), "lake.npz")
    halves_the_speed = DenseNetwork([_layer([[0, 0], [0, -0.5]], [0, 0])])
    save_denoiser(Denoiser(halves_the_speed, residual=True), "denoiser.npz")
    surefoot.shield(LAKE, 'G !"hole"').save("shield.npz")
    surefoot.shield(LAKE, 'G !"hole"', goal='F "goal"', risk=0.1, env_args=BRIEF).save("budget.npz")
    surefoot.verify(LAKE, "lake.npz", [GOAL], out="verified")
    for name in RUNS:
        play(name)
    Path("digests.json").write_text(json.dumps({n: digests(n) for n in SUBJECTS}, indent=2) + "\n")
    for lock in Path().glob("*/.lock"):
        lock.unlink()


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    with chdir(sys.argv[1]), patch("platform.platform", lambda **_: platform.system()):
        make()
