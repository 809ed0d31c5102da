"""The pruning experiment's measures, against known values, and its pictures."""

import json

import gymnasium as gym
import numpy as np
import pytest
from matplotlib.image import imread

from surefoot.api.shield import shield
from surefoot.core.errors import RunError, SurefootError, UsageError
from surefoot.experiments.pruning import GROUNDS, Ground, reproduce_pruning, shields_for
from surefoot.experiments.pruning_trial import Lake, converged_at
from surefoot.training.q_learning import QLearner, QSettings, Row
from surefoot.views.curves import interval
from surefoot.views.shield_map import draw_shield

SLIPPERY = GROUNDS[1]


@pytest.mark.parametrize(
    ("values", "best", "expected"),
    [([0, 1, 0, 0.9, 1], 1, 40), ([1, 1], 1, 10), ([1, 0.8], 1, None), ([0, 0], 0, None)],
)
def test_a_run_converges_when_it_comes_to_stay(values, best, expected):
    assert converged_at(values, best, 10) == expected


def test_exact_values_on_the_stock_map():
    lake, learner = Lake(SLIPPERY.make(), None), QLearner(4, QSettings(), 0)
    assert lake.best == pytest.approx(0.744190, abs=1e-6)
    assert Lake(SLIPPERY.make(), shields_for(SLIPPERY)["sure"]).best == 0
    textbook = [0, 3, 3, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 1, 0]
    learner.rows = {state: Row(4, 0, (action,)) for state, action in enumerate(textbook)}
    assert lake.value(learner) == pytest.approx(0.7402, abs=1e-4)


@pytest.mark.parametrize("name", ["none", "one-step", "sure", "risk 0.1"])
def test_the_quick_lake_plays_as_gymnasium_does_behind_the_wrapper(name):
    made, rng, episodes = shields_for(SLIPPERY)[name], np.random.default_rng(0), 400
    lake, real = Lake(SLIPPERY.make(), made), SLIPPERY.make()
    real = made.wrap(real) if made else real
    real.reset(seed=0)

    def falls(env, allowed):
        for _ in range(episodes):
            state, terminated, truncated = env.reset()[0], False, False
            while not (terminated or truncated):
                # The lowest allowed action, or now and then any: that one takes risks.
                actions = allowed(state)
                action = actions[int(rng.random() * len(actions)) if rng.random() < 0.3 else 0]
                state, reward, terminated, truncated, _ = env.step(int(action))
            yield terminated and not reward

    quick = sum(falls(lake, lake.allowed_in))
    slow = sum(falls(real, lambda _: np.flatnonzero(real.action_masks()) if made else range(4)))
    assert quick == lake.count("H")
    # Four standard deviations of the difference.
    assert abs(quick - slow) <= 4 * np.sqrt((quick + slow) * (1 - (quick + slow) / episodes / 2))


def test_a_seed_gives_the_same_run_in_a_worker():
    def runs(**options):
        grounds = [Ground(("SFF", "FHF", "FFG"), True, 20, 100)]
        return reproduce_pruning(grounds=grounds, **options).settings[0].arms[0].outcomes

    first, *others = runs(seeds=3)
    assert runs(seeds=2, seed=1, workers=2) == others and first not in others


def test_a_short_experiment(tmp_path):
    grounds = [Ground(("SFF", "FHF", "FFG"), False, 20, 100)]
    findings = reproduce_pruning(tmp_path / "out", seeds=3, grounds=grounds)
    results = json.loads((tmp_path / "out" / "pruning.json").read_text())["results"]
    assert [each["falls"] > 0 for each in results] == [True, False, False, False]
    assert [(each["converged"], each["value"]) for each in results[1:]] == [(3, 1)] * 3
    # Of the 28 pairs, 4 lead into the hole and 10 into a wall.
    assert results[2]["kept"] == 14 / 28
    assert len(findings.table()) == 5
    assert [imread(each).ndim for each in (tmp_path / "out").glob("*.png")] == [3] * 3
    with pytest.raises(RunError, match="exists already"):
        reproduce_pruning(tmp_path / "out")
    with pytest.raises(UsageError, match="from 2"):
        reproduce_pruning(seeds=1)


def test_students_interval():
    mean, half = interval([[1], [2], [3]])
    assert (mean[0], half[0]) == (2, pytest.approx(4.303 / 3**0.5, rel=1e-3))


@pytest.mark.parametrize(
    ("name", "rule", "cell", "arrows", "title"),
    [
        ("FrozenLake-v1", 'G !"hole"', (1, 0), {(0, -1)}, "sure: 4 of 44"),
        ("CliffWalking-v1", 'G !"cliff"', (0, 3), {(0, -1), (0, 1), (-1, 0)}, "sure: 137 of 148"),
    ],
)
def test_arrows_point_where_actions_head(name, rule, cell, arrows, title, tmp_path, monkeypatch):
    figures = []
    monkeypatch.setattr(
        "matplotlib.figure.Figure.savefig", lambda self, *_, **__: figures.append(self)
    )
    draw_shield(shield(name, rule), gym.make(name), tmp_path / "map.png")
    axes = figures[0].axes[0]
    drawn = next(each for each in axes.collections if hasattr(each, "U"))
    rows = zip(drawn.X, drawn.Y, np.sign(drawn.U), np.sign(drawn.V), strict=True)
    assert {(across, down) for x, y, across, down in rows if (x, y) == cell} == arrows
    assert axes.get_title() == title


def test_what_cannot_be_drawn(tmp_path):
    made, path = shield("FrozenLake-v1", 'G !"hole"'), tmp_path / "map.png"
    with pytest.raises(UsageError, match="Only FrozenLake and CliffWalking"):
        draw_shield(made, gym.make("Taxi-v4"), path)
    with pytest.raises(SurefootError, match="shield"):
        draw_shield(made, gym.make("FrozenLake8x8-v1"), path)
    with pytest.raises(RunError, match=r"\.png"):
        draw_shield(made, gym.make("FrozenLake-v1"), tmp_path / "map.doc")
    assert not list(tmp_path.iterdir())
