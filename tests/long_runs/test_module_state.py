"""Workers play with what the user's modules hold now, and not with what an import gives."""

import math
import os
import sys
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from textwrap import dedent

import gymnasium as gym
import numpy as np
import pytest

import surefoot
from surefoot.sampling.places.carrying.carrier import Carrier
from surefoot.sampling.randomness import episode_seeds

CONFIG = """
WIND = 0
LATE = 0
with open("imports.txt", "a") as file:
    file.write("once")
TABLE = {"gust": 0}
"""
WORLD = """
import datetime, enum, functools, os, random, time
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

KINDS = []

class Hazard:
    def __init_subclass__(cls):
        KINDS.append(cls)

class Fire(Hazard):
    pass

class Tile(enum.IntEnum):
    LAVA = 12

@functools.lru_cache
def level(number):
    return Settings(random.SystemRandom().randrange(10**6))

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
            kinds=len(KINDS), hazards=len(Hazard.__subclasses__()),
            year=int(datetime.date(2001, 1, 1).strftime("%Y")),
            tile=Tile.LAVA, cached=level(3).mass, by_text=getattr(config, "WI" + "ND".strip()),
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
class Brain:
    def __init__(self, answer):
        self.answer = answer

BRAIN = Brain(0)

def act(obs):
    return BRAIN.answer
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "windy"
    folder.mkdir()
    (folder / "plugin.py").write_text("from .world import Hazard\nclass Ice(Hazard): ...")
    files = {"__init__": "", "config": CONFIG, "world": WORLD, "late": LATE, "agent": AGENT}
    for name, text in files.items():
        (folder / f"{name}.py").write_text(dedent(text))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    for name in ("world", "agent", "plugin"):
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
    world.KINDS.remove(world.Fire)
    values |= {"kinds": 1, "hazards": 2, "year": 2001}
    values |= {"tile": 12, "cached": world.level(3).mass, "by_text": 1}
    return values | {"patched": 8, "default": 19, "edited": 1, "drawn": world.DRAWN}


def assert_workers_agree(project, env, **options):
    expected = change_everything(project)
    texts = ["last(info.away)", "return", *(f"last(info.{key})" for key in expected)]
    away, earned, *results = surefoot.evaluate(
        env, project.agent.act, texts, episodes=20_000, **options
    )
    assert away.value > 0
    assert earned.value == 1
    assert Path("imports.txt").read_text() == "once"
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


def test_an_episode_that_needs_what_was_left_behind_brings_the_run_home(project, no_forks):
    class Logged(gym.Wrapper):
        def reset(self, *, seed=None, options=None):
            # Rarely, and never in the trial steps.
            if seed > 2 and seed % 300 == 0:
                with suppress(Exception):
                    log.write(f"{seed}\n")
            return self.env.reset(seed=seed)

    def run(workers):
        options = {"episodes": 3000, "seed": 1, "workers": workers}
        return surefoot.evaluate(lambda: Logged(make()), "random", "return", **options)

    make, log = project.world.World, Path("log.txt").open("w")  # noqa: SIM115
    with log, pytest.warns(UserWarning, match="one process.*uses a TextIOWrapper"):
        there = run(2)
    seeds = {str(seed) for seed in episode_seeds(1, 0, 3000) if seed % 300 == 0}
    assert set(Path("log.txt").read_text().split()) == seeds != set()
    project.world.HOME = None
    assert there == run(1)


def test_a_library_that_plays_otherwise_in_workers_keeps_the_run_here(
    project, no_forks, monkeypatch
):
    monkeypatch.setattr(math, "tau", 1)
    with pytest.warns(UserWarning, match="one process.*does other things with the same seed"):
        (result,) = surefoot.evaluate(
            project.world.World, lambda obs: int(math.tau == 1), "return", episodes=2000, workers=2
        )
    assert result.value == 1


def test_a_key_that_no_code_reads_is_not_sent(project, monkeypatch):
    monkeypatch.setenv("ANY", "hush-hush")
    project.config.environ = os.environ
    project.config.API_KEY, project.config.NAME = "hush-hush", "plain-text"
    carried = Carrier(project.world.World, [], []).dumps(lambda _: None)
    assert b"plain-text" in carried and b"hush-hush" not in carried


def test_the_callers_generators_are_left_as_they_were():
    mine, twin = np.random.default_rng(0), np.random.default_rng(0)
    surefoot.evaluate("FrozenLake-v1", lambda obs: int(mine.integers(4)), "return", episodes=20)
    assert mine.random() == twin.random()
