"""A resumed run is the run that was never broken, or it is refused."""

import json
import shutil
import subprocess
import sys
from importlib.resources import files

import gymnasium as gym
import numpy as np
import pytest
from scripted import LAKE_GOAL, LAKE_POLICY, Coin

import surefoot
from surefoot import SurefootError

GOAL = 'P=? [ F "goal" ]'
CARTPOLE = str(files("surefoot") / "agents" / "cartpole.npz")


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    """Only a power cut could tell, and these tests resume a thousand times."""
    monkeypatch.setattr("os.fsync", lambda _: None)


def lake_agent(state):
    return LAKE_POLICY[state]


def coin_run(out, *, p=0.3, properties="P=? [ return=1 ]", agent="random", **options):
    options = {"seed": 3, "workers": 1, "epsilon": 0.05, "resume": True} | options
    return surefoot.evaluate(lambda: Coin(p), agent, properties, out=out, **options)


def test_resume_starts_a_new_folder_and_storing_changes_nothing(tmp_path):
    assert coin_run(tmp_path / "a" / "b").to_json() == coin_run(None, resume=False).to_json()


def test_a_finished_run_resumes_to_itself_and_takes_its_stored_seed(tmp_path):
    first = coin_run(tmp_path, seed=None)
    stored = {each: each.read_bytes() for each in tmp_path.rglob("*") if each.is_file()}
    assert coin_run(tmp_path, seed=None).to_json() == first.to_json()
    assert stored == {each: each.read_bytes() for each in tmp_path.rglob("*") if each.is_file()}


@pytest.mark.parametrize(
    ("env", "agent", "properties"),
    [
        ("FrozenLake-v1", lake_agent, [GOAL, "length"]),
        ("CartPole-v1", CARTPOLE, ["highest(abs(obs[2])) within [0, 1] +- 0.003"]),
        ("Pendulum-v1", "random", ["return within [-3300, 0] +- 60"]),
    ],
)
def test_runs_ended_by_timeouts_add_up_to_the_unbroken_one(tmp_path, env, agent, properties):
    options = {"seed": 1, "workers": 1, "epsilon": 0.04, "relative": True}
    unbroken = surefoot.evaluate(env, agent, properties, **options)
    for attempt in range(100):
        timeout = 0.03 * 1.5**attempt
        results = surefoot.evaluate(
            env, agent, properties, out=tmp_path, resume=True, timeout=timeout, **options
        )
        if not any("time limit first" in note for each in results for note in each.notes):
            break
    assert attempt > 0
    assert results.to_json() == unbroken.to_json()
    logged = [each["episodes"] for each in surefoot.open_run(tmp_path).resources()]
    assert logged == sorted(set(logged))


def test_each_file_cut_at_any_byte_resumes_or_is_named(tmp_path):
    whole, options = tmp_path / "whole", {"episodes": 20, "epsilon": None}
    unbroken = coin_run(whole, **options).to_json()
    for path in sorted(each for each in whole.rglob("*") if each.is_file()):
        content, name = path.read_bytes(), path.relative_to(whole)
        # Every byte of the samples. The others are JSON, where one cut is much like the next.
        for size in range(0, len(content) - 1, 1 if name.suffix == ".bin" else 23):
            folder = shutil.copytree(whole, tmp_path / "cut")
            (folder / name).write_bytes(content[:size])
            if name.name == "run.json":
                with pytest.raises(SurefootError, match=r"run\.json is damaged"):
                    coin_run(folder, **options)
            else:
                assert coin_run(folder, **options).to_json() == unbroken, (name, size)
                assert len(surefoot.open_run(folder).samples()) == 20
            shutil.rmtree(folder)


def test_a_changed_byte_among_the_samples_is_named_and_then_mended(tmp_path):
    unbroken = coin_run(tmp_path)
    whole = (tmp_path / "samples.bin").read_bytes()
    (tmp_path / "samples.bin").write_bytes(whole[:999] + bytes([whole[999] ^ 1]) + whole[1000:])
    with pytest.raises(SurefootError, match=r"samples\.bin is damaged.*--resume"):
        surefoot.open_run(tmp_path).samples()
    assert coin_run(tmp_path).to_json() == unbroken.to_json()
    assert (tmp_path / "samples.bin").read_bytes() == whole


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 4}, r"the seed \(it was 3\)"),
        # Too small a change to show in any episode.
        ({"p": 0.3000001}, "the environment"),
        ({"agent": lambda obs: 0}, "the agent"),
        ({"properties": "P=? [ return=0 ]"}, "the properties"),
        ({"properties": ["P=? [ return=1 ]", "length"]}, "the properties"),
        ({"properties": "P>0.5 [ return=1 ]"}, "thresholds"),
        ({"kappa": 0.1}, "κ"),
        ({"max_steps": 7}, "--max-steps"),
    ],
)
def test_another_run_is_refused_and_nothing_is_lost(tmp_path, change, named):
    first = coin_run(tmp_path)
    with pytest.raises(SurefootError, match=f"cannot be resumed.*{named}"):
        coin_run(tmp_path, **change)
    assert surefoot.open_run(tmp_path).results == first


def test_one_weight_or_one_line_of_code_is_a_difference(tmp_path):
    options = {"episodes": 8, "seed": 1, "workers": 1, "resume": True}
    agent = tmp_path / "agent.npz"
    shutil.copy(CARTPOLE, agent)
    surefoot.evaluate("CartPole-v1", agent, "return", out=tmp_path / "a", **options)
    surefoot.evaluate("CartPole-v1", CARTPOLE, "return", out=tmp_path / "a", **options)
    arrays = dict(np.load(agent))
    weights = max((each for each in arrays.values() if each.dtype.kind == "f"), key=np.size)
    weights.flat[0] *= 1.0001
    np.savez(agent, **arrays)
    with pytest.raises(SurefootError, match=r"stored run: the agent\."):
        surefoot.evaluate("CartPole-v1", agent, "return", out=tmp_path / "a", **options)

    script = tmp_path / "agent.py"
    code = "FAR = {}\ndef far(x): return x > FAR\ndef act(obs): return int(far(obs[0]))\n"
    script.write_text(code.format(50))
    surefoot.evaluate("CartPole-v1", f"{script}:act", "return", out=tmp_path / "b", **options)
    script.write_text("# A comment changes nothing.\n" + code.format(50))
    surefoot.evaluate("CartPole-v1", f"{script}:act", "return", out=tmp_path / "b", **options)
    script.write_text(code.format(60))
    with pytest.raises(SurefootError, match=r"stored run: the agent\."):
        surefoot.evaluate("CartPole-v1", f"{script}:act", "return", out=tmp_path / "b", **options)


def test_an_object_that_has_been_used_is_the_same_until_a_parameter_changes(tmp_path):
    class Remembering:
        def reset(self):
            self.last = 0

        def __call__(self, obs):
            self.last = 1 - self.last
            return self.last

    env, agent = gym.make("CartPole-v1"), Remembering()
    options = {"episodes": 9, "seed": 1, "workers": 1, "resume": True, "out": tmp_path}
    first = surefoot.evaluate(env, agent, "return", **options)
    env.reset(seed=5)
    env.step(0)
    assert surefoot.evaluate(env, agent, "return", **options) == first
    env.unwrapped.x_threshold = 2.39
    with pytest.raises(SurefootError, match=r"stored run: the environment\."):
        surefoot.evaluate(env, agent, "return", **options)


@pytest.mark.parametrize(
    ("env", "agent"),
    [
        ("surefoot/Trains-v0", "shipped"),
        ("MiniGrid-Dynamic-Obstacles-5x5-v0", "random"),
        ("LunarLander-v3", "random"),
        ("pettingzoo.classic.tictactoe_v3:env", "random"),
    ],
)
def test_another_process_knows_the_run_for_the_same(tmp_path, env, agent):
    first = surefoot.evaluate(env, agent, "length", episodes=3, out=tmp_path)
    call = f"evaluate({env!r}, {agent!r}, 'length', episodes=3, out='.', resume=True)"
    code = f"import surefoot; print(surefoot.{call}.to_json())"
    again = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert again.stdout.splitlines()[-1:] == [first.to_json()], again.stderr


def test_a_change_outside_python_shows_in_the_first_episodes(tmp_path, monkeypatch):
    class Outside(Coin):
        def step(self, action):
            import os

            return 0, float(os.environ["PRIZE"]), True, False, {}

    options = {"episodes": 9, "seed": 1, "workers": 1, "resume": True, "out": tmp_path}
    monkeypatch.setenv("PRIZE", "1")
    surefoot.evaluate(Outside, "random", "return", **options)
    monkeypatch.setenv("PRIZE", "2")
    with pytest.raises(SurefootError, match="how its episodes go"):
        surefoot.evaluate(Outside, "random", "return", **options)


def test_a_smaller_epsilon_narrows_the_interval_it_had(tmp_path):
    options = {"seed": 1, "workers": 1, "resume": True, "out": tmp_path, "kappa": 1e-3}
    (rough,) = surefoot.evaluate("FrozenLake-v1", lake_agent, f"{GOAL} +- 0.1", **options)
    (fine,) = surefoot.evaluate("FrozenLake-v1", lake_agent, f"{GOAL} +- 0.04", **options)
    assert rough.lower <= fine.lower <= LAKE_GOAL <= fine.upper <= rough.upper
    assert fine.upper - fine.lower <= 0.08
    assert fine.episodes > rough.episodes
    # The stages are stored, so that this too can be broken anywhere.
    samples = tmp_path / "samples.bin"
    samples.write_bytes(samples.read_bytes()[:700])
    (tmp_path / "results.json").unlink()
    assert surefoot.evaluate("FrozenLake-v1", lake_agent, GOAL, epsilon=0.04, **options)[
        0
    ].to_dict() == fine.to_dict() | {"property": GOAL}


def test_resuming_until_the_interval_pleases_still_misses_in_at_most_kappa(tmp_path):
    """Someone who knows the truth tries six precisions, and keeps the first miss."""
    misses, runs, kappa = 0, 60, 0.4
    for seed in range(runs):
        for epsilon in (0.3, 0.24, 0.19, 0.15, 0.12, 0.1):
            (result,) = coin_run(
                tmp_path / str(seed), p=0.5, seed=seed, epsilon=epsilon, kappa=kappa
            )
            if not result.lower <= 0.5 <= result.upper:
                misses += 1
                break
    assert 0 < misses <= kappa * runs


def test_more_episodes_are_added_to_those_there_are(tmp_path):
    coin_run(tmp_path, epsilon=None, episodes=101)
    before = surefoot.open_run(tmp_path).samples()
    (result,) = coin_run(tmp_path, epsilon=None, episodes=250)
    after = surefoot.open_run(tmp_path).samples()
    assert (result.episodes, result.value) == (250, pytest.approx(after.mean()))
    assert np.array_equal(after[:101], before)
    # A limit below what has been seen takes nothing back.
    assert coin_run(tmp_path, epsilon=None, episodes=50)[0].episodes == 250


def test_a_method_for_one_size_is_not_resumed_to_another(tmp_path):
    coin_run(tmp_path, method="clopper-pearson", epsilon=0.2)
    with pytest.raises(SurefootError, match="holds only for the precision"):
        coin_run(tmp_path, method="clopper-pearson", epsilon=0.1)


def test_two_writers_cannot_share_a_folder(tmp_path):
    refusals = []

    def intrude(progress):
        if not refusals:
            with pytest.raises(SurefootError, match="Another process is writing") as refusal:
                coin_run(tmp_path, epsilon=0.002)
            refusals.append(refusal)
            raise KeyboardInterrupt

    assert coin_run(tmp_path, epsilon=0.002, on_progress=intrude).interrupted


def test_folders_that_are_not_this_run_are_left_alone(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(SurefootError, match=r"holds files, but no run\.json"):
        coin_run(tmp_path)
    assert [each.name for each in tmp_path.iterdir()] == ["thesis.tex"]
    with pytest.raises(SurefootError, match="Cannot write the run"):
        coin_run(tmp_path / "thesis.tex")
    with pytest.raises(SurefootError, match="Name it with --out"):
        coin_run(None)
    surefoot.verify("FrozenLake-v1", None, 'Pmax=? [ F "goal" ]', out=tmp_path / "exact")
    with pytest.raises(SurefootError, match="holds a run of verify"):
        coin_run(tmp_path / "exact")


def test_a_newer_format_is_named(tmp_path):
    coin_run(tmp_path)
    header = json.loads((tmp_path / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps(header | {"version": 2}))
    for use in (surefoot.open_run, coin_run):
        with pytest.raises(SurefootError, match=r"format version 2.*upgrade Surefoot"):
            use(tmp_path)


@pytest.mark.skipif(sys.platform == "win32", reason="A limit on file size stands in for the disk.")
@pytest.mark.parametrize("room", [0, 300, 3_000, 9_000])
def test_a_full_disk_is_named_and_the_folder_resumes(tmp_path, room):
    import resource

    unbroken = coin_run(None, resume=False)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(SurefootError, match=r"Cannot write the run.*room"):
            coin_run(tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert coin_run(tmp_path).to_json() == unbroken.to_json()
