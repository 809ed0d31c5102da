import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from teams.team_kit import PHILOSOPHERS, TRAINS, walkers

import surefoot
from surefoot.api.teams.training import train_team
from surefoot.policies.team import Member
from surefoot.training.adam import Adam
from surefoot.training.team_dqn import DqnSettings
from surefoot.training.team_networks import Networks

QUICK = {"hidden": (16,), "steps_per_update": 4, "learning_rate": 0.01, "trial_episodes": 16}


def test_the_defaults_are_the_paper_s():
    own = DqnSettings()
    assert (own.epsilon, own.epsilon_decay, own.epsilon_min, own.gamma) == (0.1, 0.9999, 0.01, 0.99)
    assert (own.target_interval, own.batch_size, own.buffer_size) == (304, 32, 300_000)
    assert own.hidden == (128, 128)


def test_gradients_and_adam_match_pytorch():
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    networks, gradient = Networks(2, (3, 5, 4, 2)), Networks(2, (3, 5, 4, 2))
    networks.randomize(rng)
    weights, biases = (
        [torch.tensor(each, requires_grad=True) for each in part]
        for part in (networks.weights, networks.biases)
    )
    ours, theirs = Adam(networks.vector), torch.optim.Adam([*weights, *biases], lr=0.01)
    for _ in range(5):
        x, wanted = (rng.normal(size=(2, 7, width)).astype(np.float32) for width in (3, 2))
        seen = networks.activations(x)
        networks.backward(seen, seen[-1] - wanted, gradient)
        ours.step(gradient.vector, 0.01)
        out = torch.tensor(x)
        for layer, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
            out = (out.relu() if layer else out) @ weight + bias
        theirs.zero_grad()
        ((out - torch.tensor(wanted)) ** 2 / 2).sum().backward()
        theirs.step()
    for own, other in zip([*networks.weights, *networks.biases], [*weights, *biases], strict=True):
        assert own == pytest.approx(other.detach().numpy(), abs=1e-5)


def test_trains_learn_to_arrive(tmp_path):
    trained = train_team(TRAINS, out=tmp_path / "trains", seed=0, steps=60_000)
    assert trained.path == tmp_path / "trains" / "team.toml"
    assert surefoot.verify(TRAINS, trained.path, ['P>=0.99 [ F "arrived" ]'])[0].verdict == "holds"


@pytest.mark.parametrize(("reward", "chance"), [(None, 0.25), ("-progress", 0)])
def test_a_prism_file_says_who_its_members_are(tmp_path, reward, chance):
    model = walkers(tmp_path, comments="//AGENT1_CONFIGURATION:x\n//AGENT2_CONFIGURATION:y")
    out = tmp_path / "w.toml"
    train_team(model, out=out, seed=0, steps=6000, params=QUICK, reward=reward)
    assert 'policy = "w1.npz"\nobserves = ["y"]\nactions = ["go", "wait"]' in out.read_text()
    assert surefoot.verify(model, out, ["P=? [ F x=2 & y=2 ]"])[0].value == pytest.approx(chance)


class Signals(gym.Env):
    """One step, which earns 1 for each member that repeats its own signal."""

    observation_space = spaces.MultiDiscrete([2, 3])
    action_space = spaces.MultiDiscrete([2, 3], start=[0, 1])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.signals = self.np_random.integers([2, 3])
        return self.signals, {}

    def step(self, action):
        return self.signals, float(np.sum(action - [0, 1] == self.signals)), True, False, {}


@pytest.mark.parametrize("env", [Signals, Signals()], ids=["copies", "one object"])
def test_a_plain_environment(tmp_path, env):
    team = [Member(None, [0]), Member(None, [1])]
    settings = QUICK | {"epsilon": 0.5}
    trained = train_team(env, out=tmp_path, team=team, seed=0, episodes=1200, params=settings)
    assert trained.episodes == 1200
    [result] = surefoot.evaluate(Signals, trained.path, ["return"], episodes=50, seed=0, workers=1)
    assert result.value == trained.mean_return == 2


def test_a_seed_repeats_a_run(tmp_path):
    def weights(name, seed):
        train_team(PHILOSOPHERS, out=tmp_path / name, seed=seed, steps=500, params=QUICK)
        return np.load(tmp_path / name / "team0.npz")["array2"].tolist()

    assert weights("a", 1) == weights("b", 1) != weights("c", 2)


@pytest.mark.parametrize(
    ("env", "options", "words"),
    [
        (TRAINS, {"steps": 0}, "steps is 0"),
        (TRAINS, {"params": {"gama": 1}}, "Did you mean 'gamma'"),
        (TRAINS, {"params": {"gamma": 2}}, "from 0 to 1"),
        (TRAINS, {"params": {"hidden": 64}}, "widths"),
        (TRAINS, {"params": {"hidden": (10**5, 10**5)}}, "more than 4 GB"),
        (TRAINS, {"team": [Member(None, len)] * 3}, "Member 0: It has an observation function"),
        (TRAINS, {"team": "team.npz"}, "list of members"),
        ("CartPole-v1", {}, "a part for each member"),
    ],
)
def test_bad_input(tmp_path, env, options, words):
    with pytest.raises(surefoot.SurefootError, match=words):
        train_team(env, out=tmp_path, **options)
