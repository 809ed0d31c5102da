"""CartPole's native vector form must give the very episodes of the plain loop."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot
from surefoot import SurefootError
from surefoot.sampling.randomness import episode_seeds

TEXTS = [
    "return",
    "return(0.9)",
    "R=? [ C<=7 ]",
    "total(abs(obs[2]) * action)",
    "highest(obs[-1] / 3)",
    "last(obs[0] + step)",
    "total(terminated ? 2 : 1)",
    "T=? [ F (terminated | truncated | obs[2] > 0.05) ]",
    "P=? [ G abs(obs[2]) < 0.15 ]",
    "P=? [ F (truncated & !terminated) ]",
    "P=? [ responds(action=1, action=0, 2) ]",
    "P=? [ reward>0 U[3,9] obs[1]>0.4 ]",
    "P=? [ F G action=1 ]",
]


class Wobbly:
    def predict(self, obs, state=None, episode_start=None, deterministic=True):
        return (obs[:, 2] + 0.02 * obs[:, 3] > 0).astype(int), None


@pytest.fixture
def plain_steps(monkeypatch):
    """Each checks its action once. A patch on the step itself would turn the native form off."""
    steps, check = [], gym.spaces.Discrete.contains
    monkeypatch.setattr(gym.spaces.Discrete, "contains", lambda *x: steps.append(1) or check(*x))
    return steps


def run(env, agent, texts, episodes=200, workers=1, **options):
    return surefoot.evaluate(
        env, agent, texts, episodes=episodes, seed=5, workers=workers, **options
    ).to_json()


@pytest.mark.parametrize("agent", ["random", Wobbly()], ids=["random", "predict"])
@pytest.mark.parametrize(
    "env_args",
    [{}, {"sutton_barto_reward": True, "max_episode_steps": 20}, {"max_episode_steps": 1}],
)
def test_the_same_results_as_the_plain_loop(agent, env_args, plain_steps):
    native = run("CartPole-v1", agent, TEXTS, env_args=env_args)
    assert len(plain_steps) < 150
    assert native == run("CartPole-v1", agent, TEXTS, env_args=env_args, copies=64)


conditions = st.sampled_from(
    ["action=1", "obs[2]>0", "obs[1]<-0.3", "terminated", "truncated", "reward<0", "step>=4"]
)
formulas = st.recursive(
    conditions,
    lambda inner: (
        st.builds("{} ({})".format, st.sampled_from(["X", "F", "G", "!", "F<=3"]), inner)
        | st.builds(
            "({}) {} ({})".format, inner, st.sampled_from(["U", "W", "&", "|", "=>"]), inner
        )
    ),
    max_leaves=4,
)


@settings(max_examples=25, deadline=None)
@given(st.lists(formulas, min_size=3, max_size=3))
def test_any_formula_is_judged_as_in_the_plain_loop(bodies):
    texts = [f"P=? [ {body} ]" for body in bodies]
    options = {"env_args": {"sutton_barto_reward": True, "max_episode_steps": 14}, "episodes": 40}
    assert run("CartPole-v1", "random", texts, **options) == run(
        "CartPole-v1", "random", texts, copies=64, **options
    )


def test_changed_physics_and_wrappers_are_heeded():
    env = gym.make("CartPole-v1")
    env.unwrapped.force_mag = 30.0
    changed = run(env, "random", "length")
    assert changed == run(env, "random", "length", copies=64)
    assert changed != run("CartPole-v1", "random", "length")
    doubled = gym.wrappers.TransformReward(env, lambda reward: 2 * reward)
    length, earned = surefoot.evaluate(doubled, "random", ["length", "return"], episodes=50)
    assert earned.value == pytest.approx(2 * length.value)


def test_workers_change_nothing():
    one, two = (run("CartPole-v1", "random", "length", 30_000, workers) for workers in (1, 2))
    assert one == two


def test_an_error_names_the_episode():
    env, seeds = gym.make("CartPole-v1"), episode_seeds(5, 0, 200)
    with pytest.raises(SurefootError, match="outside its range") as caught:
        run("CartPole-v1", Wobbly(), "length within [1, 60]")
    (seed,) = [seed for seed in seeds if f"env.reset(seed={seed})" in str(caught.value)]
    (obs, _), steps, over = env.reset(seed=seed), 0, False
    while not over:
        obs, _, over, *_ = env.step(Wobbly().predict(np.array([obs]))[0][0])
        steps += 1
    assert f"came out as {steps}," in str(caught.value)
