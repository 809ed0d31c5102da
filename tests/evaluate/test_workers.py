"""Runs that are long enough for workers to take over."""

import itertools
import os
import subprocess
import sys
import time
from importlib.resources import files

import gymnasium as gym
import numpy as np
import psutil
import pytest
from scripted import LAKE_POLICY, Coin

import surefoot
from surefoot import SurefootError

CARTPOLE = files("surefoot") / "agents" / "cartpole.npz"


def only_workers_finish(env):
    """This process crawls, so that on any machine the workers take over."""
    here = os.getpid()

    class Crawling(gym.Wrapper):
        def step(self, action):
            if os.getpid() == here:
                time.sleep(0.002)
            return self.env.step(action)

    return lambda: Crawling(env())


def test_any_number_of_workers_gives_the_same_json():
    def lake():
        return gym.make("FrozenLake-v1")

    def run(env, workers):
        texts = ['P=? [ F "goal" ] +- 0.02', "length"]
        return surefoot.evaluate(env, LAKE_POLICY, texts, seed=4, workers=workers).to_json()

    assert run(lake, 1) == run(only_workers_finish(lake), 2) == run(only_workers_finish(lake), 3)
    commands = [" ".join(child.cmdline()) for child in psutil.Process().children()]
    assert not any("LokyProcess" in command for command in commands)


def test_a_network_and_a_private_generator_repeat_on_workers():
    rng = np.random.default_rng(0)

    def pole():
        return gym.make("CartPole-v1")

    for agent in (CARTPOLE, lambda obs: int(rng.integers(2))):
        here, there = (
            surefoot.evaluate(env, agent, "total(obs[2])", episodes=300, seed=1, workers=workers)
            for env, workers in ((pole, 1), (only_workers_finish(pole), 2))
        )
        assert here == there


def test_an_error_in_a_worker_arrives_with_its_seed():
    with pytest.raises(SurefootError, match=r"(?s)outside its range.*seed \d+"):
        env = only_workers_finish(lambda: Coin(0.0002, 9))
        surefoot.evaluate(env, "random", "return within [0, 1]", episodes=10**6, seed=1, workers=2)


def test_a_worker_that_dies_is_an_error():
    here = os.getpid()

    class Dying(gym.Wrapper):
        def reset(self, *, seed=None, options=None):
            # Small seeds are those of the trials before a worker's first block.
            if os.getpid() != here and seed > 2:
                os._exit(1)
            return self.env.reset(seed=seed)

    env = only_workers_finish(lambda: Dying(Coin()))
    with pytest.raises(SurefootError, match="worker process died"):
        surefoot.evaluate(env, "random", "return", episodes=10**6, workers=2, timeout=100)


def test_workers_that_die_before_their_first_block_leave_the_run_here():
    here = os.getpid()

    def agent(obs):
        return 0 if os.getpid() == here else os._exit(1)

    stopped = []

    def stop_once_warned(progress):
        if len(caught) and not stopped:
            stopped.append(True)
            raise KeyboardInterrupt

    options = {"episodes": 10**6, "workers": 2, "timeout": 100, "on_progress": stop_once_warned}
    with pytest.warns(UserWarning, match="one process.*die while they start") as caught:
        assert surefoot.evaluate(only_workers_finish(Coin), agent, "return", **options).interrupted


def test_an_agent_that_cannot_travel_runs_here():
    zeros = (0 for _ in itertools.count())

    def agent(obs):
        return next(zeros)

    with pytest.warns(UserWarning, match="one process"):
        (result,) = surefoot.evaluate(
            only_workers_finish(Coin), agent, "return", episodes=2000, workers=2
        )
    assert result.episodes == 2000


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_forks_never_share_a_file_that_the_agent_reads(tmp_path):
    (tmp_path / "reading.py").write_text(
        "import time\n"
        "FILE = open(__file__, 'rb', buffering=0)\n"
        "def act(obs):\n"
        "    FILE.seek(0)\n"
        "    time.sleep(0.0005)\n"
        "    return int(FILE.read(6) != b'import')\n"
    )
    script = (
        "import reading, surefoot\n"
        "(result,) = surefoot.evaluate(\n"
        "    'FrozenLake-v1', reading.act, 'highest(action)', episodes=200, workers=3\n"
        ")\n"
        "assert result.value == 0\n"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_network_whose_threads_have_run_is_played_in_forks():
    pytest.importorskip("torch")
    script = """
import os, psutil, surefoot, torch
torch.set_num_threads(2)
torch.ones(999, 999) @ torch.ones(999, 999)
layers = torch.nn.Linear(6, 512), torch.nn.Linear(512, 512), torch.nn.Linear(512, 3)
own, forks = psutil.Process(), set()
def look(_):
    forks.update(each.pid for each in own.children() if each.cmdline() == own.cmdline())
def run(workers):
    return surefoot.evaluate(
        "Acrobot-v1", torch.nn.Sequential(*layers), "last(obs[4])", outputs="values", seed=1,
        episodes=256, workers=workers, on_progress=look, env_args={"max_episode_steps": 99},
    )
assert run(2) == run(1) and len(forks) == 2 and torch.get_num_threads() == 2
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_workers_notice_state_that_is_carried_from_episode_to_episode():
    here = os.getpid()

    class Wearing(gym.Wrapper):
        """Only in a worker, and only after the trial steps."""

        resets = 0

        def reset(self, **options):
            Wearing.resets += os.getpid() != here
            return self.env.reset(**options)

        def step(self, action):
            obs, reward, *rest = self.env.step(action)
            return obs, reward + (Wearing.resets > 200), *rest

    env = only_workers_finish(lambda: Wearing(Coin()))
    with pytest.raises(SurefootError, match="keeps state from one episode to the next"):
        surefoot.evaluate(env, "random", "return", episodes=50_000, workers=2, seed=1)
