"""Comparing algorithms over training seeds, from scores and from agents."""

import json

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from typer.testing import CliRunner

import surefoot
from surefoot.api.choosing.algorithms_agents import trained_agents
from surefoot.cli.main import application
from surefoot.core.errors import AgentError, PropertyError, RunError, SampleError, UsageError

A = [410.0, 385, 500, 120, 455, 470, 398, 430]
B = [300.0, 410, 350, 280, 390]


def test_values_agree_with_scipy():
    mean, iqm, _, _, better = surefoot.compare_scores({"a": A, "b": B})
    assert (mean.lower, mean.upper) == pytest.approx(stats.ttest_1samp(A, 0).confidence_interval())
    assert iqm.value == pytest.approx(stats.trim_mean(A, 0.25))
    assert better.value == pytest.approx(stats.mannwhitneyu(B, A).statistic / 40)
    assert (better.agent, better.against, better.statistic) == ("b", "a", "improvement")
    assert [each.sound for each in (mean, iqm, better)] == [False, False, True]
    assert "31% of training runs" in mean.notes[0]


def test_five_wins_out_of_five_are_a_coin_that_came_up_five_times():
    scores = {"a": [1, 2, 3, 4, 5], "b": [6, 7, 8, 9, 10]}
    better = surefoot.compare_scores(scores)[-1]
    assert (better.lower, better.upper) == pytest.approx((0.025**0.2, 1))
    wilson = stats.binomtest(5, 5).proportion_ci(method="wilson")
    assert surefoot.compare_scores(scores, approximate=True)[-1].lower == pytest.approx(wilson.low)


def test_seeds_and_episodes_are_told_apart():
    rng = np.random.default_rng(0)
    table = rng.normal(0, 2, (300, 1)) + rng.normal(0, 20, (300, 100))
    mean = surefoot.compare_scores({"a": table})[0]
    assert (mean.seed_std, mean.episode_error) == pytest.approx((2, 2), rel=0.15)
    assert (mean.seeds, mean.episodes) == (300, 30_000)
    assert any("More episodes" in note for note in mean.notes)


def test_noise_cannot_hide_that_one_algorithm_is_always_better():
    rng = np.random.default_rng(0)
    scores = {"a": rng.normal(0, 1, (40, 25)), "b": rng.normal(0.1, 1, (40, 25))}
    better = surefoot.compare_scores(scores)[-1]
    assert better.value < 0.8
    assert better.upper > 0.99


def misses(draw, truths, runs, **options):
    rng, missed = np.random.default_rng(1), np.zeros(3)
    for _ in range(runs):
        mean, iqm, *_, better = surefoot.compare_scores(draw(rng), **options)
        pairs = zip((mean, iqm, better), truths, strict=True)
        missed += [not each.lower <= truth <= each.upper for each, truth in pairs]
    return missed


@pytest.mark.parametrize("seeds", [3, 10])
def test_approximate_intervals_cover_normal_seeds_under_noise(seeds):
    def draw(rng):
        return {
            name: rng.normal(mean, 1, (seeds, 1)) + rng.normal(0, 3, (seeds, 20))
            for name, mean in (("a", 0), ("b", 1))
        }

    missed = misses(draw, (0, 0, stats.norm.cdf(0.5**0.5)), 150)
    assert missed.max() <= stats.binom.ppf(0.99, 150, 0.05)


@pytest.mark.parametrize(("seeds", "failing", "iqm"), [(3, 0.5, 0.5), (5, 0.1, 1), (20, 0.3, 0.9)])
def test_sound_intervals_cover_where_some_runs_fail(seeds, failing, iqm):
    def draw(rng):
        return {"a": rng.random(seeds) > failing, "b": rng.uniform(0.4, 0.6, seeds)}

    missed = misses(draw, (1 - failing, iqm, failing), 150, within=(0, 1))
    assert missed.max() <= stats.binom.ppf(0.99, 150, 0.05)


def test_many_seeds_give_narrow_sound_intervals():
    mean, iqm = surefoot.compare_scores({"a": np.linspace(0, 1, 400) ** 2}, within=(0, 1))
    assert 0.28 < mean.lower < 1 / 3 < mean.upper < 0.39
    assert 0.17 < iqm.lower < 13 / 48 < iqm.upper < 0.39


SCORES = st.lists(st.integers(0, 20), min_size=3, max_size=12)


@settings(max_examples=30, deadline=None)
@given(SCORES, SCORES, st.booleans())
def test_negating_scores_mirrors_every_result(a, b, approximate):
    options = {"within": (-20, 20), "approximate": approximate}
    results = surefoot.compare_scores({"a": a, "b": b}, **options)
    mirrored = surefoot.compare_scores({"a": -np.array(a[::-1]), "b": -np.array(b)}, **options)
    for one, other in zip(results, mirrored, strict=True):
        total = 1 if one.against else 0
        assert one.lower <= one.value <= one.upper
        sums = one.value + other.value, one.lower + other.upper, one.upper + other.lower
        assert sums == pytest.approx([total] * 3, abs=1e-6)


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ({"a": [1, 2]}, "at least 3"),
        ({"a": [1, 2, float("nan")]}, "Entry 2 of a"),
        ({"a": [1, 2, 11]}, r"in \[0, 10\]"),
        ({"a": [[1, 2], [1, 2], 3]}, "two or more"),
        ({"a": ["x", "y", "z"]}, "list with a number"),
        ({"a": 3}, "list with a number"),
        ([1, 2, 3], "by name"),
    ],
)
def test_bad_scores(scores, message):
    with pytest.raises(UsageError, match=message):
        surefoot.compare_scores(scores, within=(0, 10))


class Arms(gym.Env):
    """One step, whose reward is the action plus noise."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(10)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, float(action + self.np_random.uniform(-1, 1)), True, False, {}


def pulling(*arms):
    return [lambda obs, arm=arm: arm for arm in arms]


def test_agents_whose_scores_are_known():
    algorithms = {"low": pulling(1, 2, 3, 3), "high": pulling(5, 7, 9)}
    results = surefoot.compare_algorithms(Arms, algorithms, "return", seed=1, workers=1)
    assert [each.value for each in results] == pytest.approx([2.25, 2.5, 7, 7, 1], abs=0.1)
    assert results[2].seed_std == pytest.approx(2, abs=0.1)
    assert results[2].episode_error == pytest.approx((1 / 3 / 200) ** 0.5, rel=0.1)
    # The two equal agents played episodes of their own.
    assert len({each.results[0].value for each in results.standings}) == 7
    assert results == surefoot.compare_algorithms(Arms, algorithms, "return", seed=1, workers=1)


def test_ctrl_c_reports_the_agents_that_have_played():
    def interrupted(obs):
        if armed:
            raise KeyboardInterrupt
        return 0

    armed, agents = [], [*pulling(1, 2, 3), interrupted]
    results = surefoot.compare_algorithms(
        Arms, {"a": agents}, "return within [-1, 10]", workers=1, on_progress=armed.append
    )
    assert (results.interrupted, results[0].seeds, results[0].sound) == (True, 3, False)
    assert "left out" in results[0].notes[0]


@pytest.fixture
def runs(tmp_path):
    """Q-tables for the firm lake: the good reach the goal, and the bad stay at the start."""
    route = np.eye(4)[[1, 0, 0, 0, 1, 0, 0, 0, 2, 1, 1, 0, 0, 2, 2, 0]]
    for name, table in (("good", route), ("bad [1]", np.eye(4)[[0] * 16])):
        (tmp_path / name).mkdir()
        (tmp_path / name / "notes.txt").write_text("not an agent")
        for seed in range(3):
            np.save(tmp_path / name / f"seed{seed}.npy", table)
    return tmp_path


def test_the_command_with_a_folder_and_a_pattern_and_resuming(runs):
    command = ["compare-algorithms", "FrozenLake-v1", "--env-arg", "is_slippery=false"]
    command += ["--algorithm", f"bad={runs / 'bad [1]'}", "--algorithm", f"good={runs}/good/*.npy"]
    command += ["-p", 'P=? [ F "goal" ]', "--episodes", "20", "--workers", "1"]
    command += ["--out", str(runs / "out"), "--resume"]
    printed = json.loads(
        CliRunner().invoke(application(), [*command, "--json"], catch_exceptions=False).stdout
    )
    assert [(each["agent"], each["statistic"], each["value"]) for each in printed["results"]] == [
        *(("bad", "mean", 0), ("bad", "iqm", 0), ("good", "mean", 1), ("good", "iqm", 1)),
        ("good", "improvement", 1),
    ]
    assert all(each["sound"] for each in printed["results"])
    table = CliRunner().invoke(application(), command, catch_exceptions=False).stdout
    assert "good against bad" in table
    assert f"--seed {printed['seed']}" in table


def test_the_combined_results_are_stored_and_reported(runs):
    def study(**options):
        algorithms = {"bad": runs / "bad [1]", "good": runs / "good"}
        given = {"episodes": 10, "workers": 1, "out": runs / "out"} | options
        return surefoot.compare_algorithms("FrozenLake-v1", algorithms, "return", **given)

    results = study()
    stored = surefoot.open_run(runs / "out").results
    assert stored == results and (stored[1].statistic, stored[1].seeds) == ("iqm", 3)
    for format in ("md", "html"):
        text = surefoot.report(runs / "out", format=format)
        assert "good against bad" in text and "IQM of return" in text
        assert "good − bad" not in text and "Difference" not in text
        assert str(runs / "good" / "seed2.npy") in text.replace("\\", "")
    with pytest.raises(RunError, match="never overwritten"):
        study()
    with pytest.raises(RunError, match="the seed"):
        study(resume=True, seed=results.seed + 1)
    assert surefoot.open_run(runs / "out").header.seed == results.seed
    assert study(resume=True) == results
    with pytest.raises(UsageError, match=r"replay .*agent-0.*agent-1 is good: .*seed0\.npy"):
        surefoot.replay(runs / "out")
    assert surefoot.replay(runs / "out" / "agent-1").to_json()


def test_checkpoints_of_one_run_give_no_sound_interval(runs):
    def results():
        folder, asked = {"a": runs / "good"}, 'P=? [ F "goal" ]'
        return surefoot.compare_algorithms("FrozenLake-v1", folder, asked, episodes=2, workers=1)

    assert results()[0].sound
    for step, file in enumerate(list((runs / "good").glob("*.npy"))):
        file.rename(file.with_name(f"q_{step}_steps.npy"))
    assert not any(each.sound for each in results())


def test_a_folder_of_runs_with_logs_among_the_agents(runs):
    def seeds():
        folder = {"a": runs / "good"}
        return surefoot.compare_algorithms("FrozenLake-v1", folder, "return", episodes=2)[0].seeds

    for file in list((runs / "good").glob("*.npy")):
        file.with_suffix("").mkdir()
        file.rename(file.with_suffix("") / "q.npy")
        np.savez(file.with_suffix("") / "evaluations.npz", results=[1])
    assert seeds() == 3
    np.save(runs / "good" / "seed1" / "best.npy", np.zeros((16, 4)))
    with pytest.raises(UsageError, match="seed1 holds several agents"):
        seeds()


def test_a_run_of_the_zoo_is_one_seed_whatever_else_it_saved(tmp_path):
    folders = [tmp_path / f"CartPole-v1_{number}" for number in range(3)]
    for folder in folders:
        (folder / "CartPole-v1").mkdir(parents=True)
        for name in ("CartPole-v1.zip", "best_model.zip", "CartPole-v1/config.yml"):
            (folder / name).touch()
    for named in (folders, tmp_path, f"{tmp_path}/*"):
        agents, doubts = trained_agents({"ppo": named})
        assert [str(each.agent) for each in agents] == list(map(str, folders)) and not doubts
    agents, doubts = trained_agents({"ppo": f"{tmp_path}/*/*.zip"})
    assert len(agents) == 6 and "checkpoints of one training run" in doubts[0]


def test_bad_agents_and_properties(runs):
    def compare(agents, text="return", **options):
        surefoot.compare_algorithms("FrozenLake-v1", {"a": agents}, text, workers=1, **options)

    good = runs / "good"
    (runs / "empty").mkdir()
    with pytest.raises(AgentError, match="holds no agent"):
        compare(runs / "empty")
    for agents, message in [
        (f"{runs}/*.zip", "Nothing matches"),
        ([good, good / "seed0.npy"], "seed0.npy twice"),
        (good / "seed0.npy", "1 trained agent,"),
    ]:
        with pytest.raises(UsageError, match=message):
            compare(agents)
    with pytest.raises(UsageError, match="Leave out the threshold"):
        compare(good, "return >= 0.5")
    with pytest.raises(PropertyError, match="does not answer cvar"):
        compare(good, "cvar(return, 0.1)")
    with pytest.raises(SampleError, match="cut off"):
        compare(good, 'P=? [ F "goal" ]', max_steps=3)
    np.save(good / "seed1.npy", np.zeros((5, 4)))
    with pytest.raises(AgentError, match=r"seed1\.npy"):
        compare(good)
