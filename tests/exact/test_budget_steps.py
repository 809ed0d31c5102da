"""A risk budget's steps in arrays, against the guard that is asked one step at a time."""

import pytest
from shield_kit import DRONE, NO_HOLE, NO_HOLE_OR_WALL, lake, random_map

import surefoot
from surefoot.models.prism.model import PrismModel


def exported(folder, name, env, agent, shield):
    path = folder / f"{name}.drn"
    surefoot.verify(env, agent, shield=shield, export=path)
    return path.read_text()


def assert_same_graph(folder, monkeypatch, env, agent, shield):
    quick = exported(folder, "quick", env, agent, shield)
    monkeypatch.setattr("surefoot.api.verify._steps_of", lambda _: None)
    assert quick.splitlines() == exported(folder, "slow", env, agent, shield).splitlines()


@pytest.mark.parametrize("agent", [None, "random", lambda obs: obs % 4])
@pytest.mark.parametrize(
    ("rule", "risk", "steps"),
    [
        (NO_HOLE, 0.02, 9),
        (NO_HOLE, 0.4, -1),
        (NO_HOLE, 1, 6),
        (NO_HOLE_OR_WALL, 0.97, 4),
        (NO_HOLE_OR_WALL, 1, -1),
        ("G obs!=2", 0.6, 5),
    ],
)
def test_lakes(tmp_path, monkeypatch, agent, rule, risk, steps):
    env = lake(random_map(3, 4), max_episode_steps=steps)
    assert_same_graph(tmp_path, monkeypatch, env, agent, surefoot.shield(env, rule, risk=risk))


def test_a_model_with_disabled_actions(tmp_path, monkeypatch):
    model = PrismModel(DRONE)
    shield = surefoot.shield(model, 'G !"flat"', risk=0.2)
    assert_same_graph(tmp_path, monkeypatch, model, None, shield)
