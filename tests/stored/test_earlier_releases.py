"""What was stored with a release opens whole. If a test fails, mend the code, not the folder."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from scripted import LAKE_GOAL
from stored.releases import BRIEF, CAR, GOAL, HOLE, LAKE, RUNS, SUBJECTS, digests, play

import surefoot
from surefoot import SurefootError
from surefoot.attacks.denoiser import load_denoiser
from surefoot.core.block import Span
from surefoot.sampling import runner
from surefoot.sampling.randomness import episode_seeds

RELEASES = sorted(each.parent for each in Path(__file__).parent.glob("*/digests.json"))


@pytest.fixture(autouse=True, params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "kept"))


def from_an_earlier_release(name):
    """Then the stored episodes are played again on any CPU."""
    header = json.loads(Path(name, "run.json").read_text())
    if header["versions"]["gymnasium"] != gym.__version__:
        pytest.skip("Another Gymnasium may count as another environment.")
    header["versions"] |= {"surefoot": "0.0.1", "processor": "abacus"}
    Path(name, "run.json").write_text(json.dumps(header))
    return surefoot.open_run(name)


def files_of(name):
    return {p: p.read_bytes() for p in Path(name).rglob("*") if p.is_file() and p.name != ".lock"}


def test_policies_and_the_denoiser_do_what_they_did():
    car = gym.make(CAR)
    policy = surefoot.load_policy("car.npz", car.observation_space, car.action_space)
    moving = np.array([[-0.5, -0.02], [-0.5, 0.02]], np.float32)
    assert policy.choices(moving, None)[0].picked.tolist() == [0, 2]
    assert load_denoiser("denoiser.npz")(moving) == pytest.approx(moving * [1, 0.5])
    assert surefoot.verify(LAKE, "lake.npz", GOAL)[0].value == pytest.approx(LAKE_GOAL)


def test_shields_keep_their_promises():
    worst = HOLE.replace("P=", "Pmax=")
    assert surefoot.load_shield("shield.npz").allowed[:4].tolist() == [[0, 0, 0, 1]] * 4
    assert surefoot.verify(LAKE, None, worst, shield="shield.npz")[0].upper == 0
    [risk] = surefoot.verify(LAKE, "random", HOLE, shield="budget.npz", env_args=BRIEF)
    assert 0 < risk.lower <= risk.upper <= 0.1 + 1e-9


@pytest.mark.parametrize("name", [*RUNS, "verified"])
def test_a_run_is_read_whole_and_reported(name):
    stored, run = json.loads(Path(name, "results.json").read_text()), surefoot.open_run(name)
    assert json.loads(run.results.to_json()) == stored
    assert all(run.history())
    for format in ("html", "md", "csv", "tex"):
        assert ("goal" if name == "verified" else "return") in surefoot.report(name, format=format)
    if name != "verified":
        own = stored["standings"][0] if "standings" in stored else stored
        means = [each["value"] for each in own["results"]]
        assert run.samples().mean(axis=0) == pytest.approx(means)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_is_replayed_and_carried_on(name):
    run = from_an_earlier_release(name)
    before, values = run.samples(), [each.value for each in run.results]
    assert surefoot.replay(name, 5).total_reward == before[5, 0]
    assert [each.value for each in play(name, resume=True)] == pytest.approx(values)
    assert play(name, resume=True, episodes=40)[0].episodes == 40
    assert np.array_equal(surefoot.open_run(name).samples()[:24], before)


@pytest.mark.parametrize("name", SUBJECTS)
def test_the_same_subject_has_the_same_digests(name):
    assert digests(name) == json.loads(Path("digests.json").read_text())[name]


def test_a_release_that_plays_other_episodes_refuses_and_still_reports(monkeypatch):
    from_an_earlier_release("defended")
    kept = files_of("defended")
    monkeypatch.setattr(runner, "episode_seeds", lambda seed, *at: episode_seeds(seed + 1, *at))
    with pytest.raises(SurefootError, match=r"how its episodes go.*surefoot was 0\.0\.1"):
        play("defended", resume=True, episodes=40)
    with pytest.raises(SurefootError, match=r"cannot be replayed.*surefoot was 0\.0\.1"):
        surefoot.replay("defended")
    assert files_of("defended") == kept
    assert "return" in surefoot.report("defended", format="html")


def test_a_release_with_other_blocks_refuses_and_still_replays(monkeypatch):
    returns, kept = from_an_earlier_release("plain").samples()[:, 0], files_of("plain")

    def in_threes(job, limit, first=0):
        return (Span(at, min(3, limit - at)) for at in range(first, limit, 3))

    for module in ("sampling.engine", "api.running.resume"):
        monkeypatch.setattr(f"surefoot.{module}.spans", in_threes)
    with pytest.raises(SurefootError, match="other blocks"):
        play("plain", resume=True)
    assert files_of("plain") == kept
    assert surefoot.replay("plain", 5).total_reward == returns[5]
