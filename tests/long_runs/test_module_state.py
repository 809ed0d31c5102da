"""Workers play with what the user's modules hold now, and not with what an import gives."""

import os
import sys
import threading
from importlib import import_module
from textwrap import dedent

import gymnasium as gym
import pytest

import surefoot

CONFIG = """
WIND = 0
LATE = 0
TABLE = {"gust": 0}
"""
WORLD = """
import os, random, time
from dataclasses import dataclass
import gymnasium as gym
from . import config
from .config import WIND

HOME = None
DRAWN = random.SystemRandom().randrange(10**6)
MISSING = object()

@dataclass
class Settings:
    mass: float = 0

SETTINGS = Settings()

def edited():
    return 1

def scaled(by=0, given=MISSING):
    return by + 10 * (given is MISSING)

class Base(gym.Env):
    inherited = 0

class World(Base):
    observation_space = action_space = gym.spaces.Discrete(2)
    own = 0

    def patched(self):
        return 0

    @property
    def described(self):
        return config.TABLE["gust"]

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        from .late import value

        if os.getpid() == HOME:
            time.sleep(0.002)
        info = dict(
            named=config.WIND, copied=WIND, table=self.described, late=value(), drawn=DRAWN,
            mass=SETTINGS.mass, own=self.own, inherited=self.inherited, patched=self.patched(),
            default=scaled(), edited=edited(), away=os.getpid() != HOME,
        )
        return 0, float(action), True, False, info
"""
LATE = """
from . import config

def value():
    return config.LATE
"""
AGENT = """
import threading

class Brain:
    def __init__(self, answer, lock=None):
        self.answer, self.lock = answer, lock

BRAIN = Brain(0)

def act(obs):
    return BRAIN.answer
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "windy"
    folder.mkdir()
    files = {"__init__": "", "config": CONFIG, "world": WORLD, "late": LATE, "agent": AGENT}
    for name, text in files.items():
        (folder / f"{name}.py").write_text(dedent(text))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    for name in ("world", "agent"):
        import_module(f"windy.{name}")
    sys.modules["windy.world"].HOME = os.getpid()
    yield sys.modules["windy"]
    gym.registry.pop("Windy-v0", None)
    for name in [name for name in sys.modules if name.partition(".")[0] == "windy"]:
        del sys.modules[name]


@pytest.fixture
def no_forks():
    """As in a notebook, on macOS and on Windows."""
    over = threading.Event()
    thread = threading.Thread(target=over.wait)
    thread.start()
    yield
    over.set()
    thread.join()


def change_everything(project):
    """Returns what each key of the info is then."""
    config, world = project.config, project.world
    config.WIND, world.WIND, config.TABLE["gust"], config.LATE = 1, 2, 3, 4
    world.SETTINGS.mass, world.World.own, world.Base.inherited = 5, 6, 7
    world.World.patched = lambda self: 8
    world.scaled.__defaults__ = (9, world.MISSING)
    project.agent.BRAIN = project.agent.Brain(1)
    with open(world.__file__, "a") as file:  # noqa: PTH123
        file.write("def edited():\n    return 2\n")
    values = {"named": 1, "copied": 2, "table": 3, "late": 4, "mass": 5, "own": 6, "inherited": 7}
    return values | {"patched": 8, "default": 19, "edited": 1, "drawn": world.DRAWN}


def assert_workers_agree(project, env, **options):
    expected = change_everything(project)
    texts = ["last(info.away)", "return", *(f"last(info.{key})" for key in expected)]
    away, earned, *results = surefoot.evaluate(
        env, project.agent.act, texts, episodes=20_000, **options
    )
    assert away.value > 0
    assert earned.value == 1
    assert dict(zip(expected, (each.value for each in results), strict=True)) == expected


def test_changed_modules_reach_new_processes(project, no_forks):
    assert_workers_agree(project, project.world.World, workers=2)


def test_so_they_do_for_an_id_that_names_its_module(project, no_forks):
    gym.register("Windy-v0", "windy.world:World")
    assert_workers_agree(project, "Windy-v0", workers=2)


def test_a_changed_constant_of_gymnasium_reaches_new_processes(no_forks, monkeypatch):
    from gymnasium.envs.classic_control import AcrobotEnv

    def run(workers):
        question = "highest(obs[4])"
        return surefoot.evaluate("Acrobot-v1", "random", question, workers=workers, **options)

    options = {"episodes": 1500, "seed": 1, "env_args": {"max_episode_steps": 50}}
    monkeypatch.setattr(AcrobotEnv, "LINK_MASS_2", 0.2)
    assert run(2) == run(1)


def test_what_cannot_be_carried_over_keeps_the_run_here(project, no_forks):
    project.agent.BRAIN = project.agent.Brain(1, threading.Lock())
    with pytest.warns(UserWarning, match="one process.*does other things with the same seed"):
        (result,) = surefoot.evaluate(
            project.world.World, project.agent.act, "return", episodes=3000, workers=2
        )
    assert result.value == 1
