"""Choosing an episode, and refusing what is not the recorded one or would run a stranger's code."""

import json
import os
import shlex
import shutil

import gymnasium as gym
import pytest
from command_line import surefoot_command as command

import surefoot

LAKE = ("FrozenLake-v1", "--agent", "random", "--seed", 1, "--workers", 1, "--episodes", 200)
CODE = """
from pathlib import Path
import gymnasium as gym
Path(__file__).with_name("ran").touch()
def make(): return gym.make("CartPole-v1")
def act(obs): return int(obs[2] > 0)
def wrap(env): return env
def look(obs, info): return {"tilted": obs[2] > 0}
def push(obs, alpha): return obs
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lake")
    properties = (
        "-p",
        'P=? [ F "hole" ]',
        "-p",
        '"short": length <= 3',
        "-p",
        'P<0.5 [ F "wall" ]',
    )
    assert command("evaluate", *LAKE, *properties, "--out", folder).status == 1
    return folder


@pytest.fixture
def lake(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "lake")


def shown(*arguments):
    status, out, err = command("replay", *arguments, "--json")
    assert status == 0, err
    return json.loads(out)


def refusal(*arguments):
    status, out, err = command("replay", *arguments)
    assert (status, out) == (2, "") and "Traceback" not in err
    return err


def edit(folder, **changes):
    header = json.loads((folder / "run.json").read_text())
    header["settings"] |= changes.pop("settings", {})
    (folder / "run.json").write_text(json.dumps(header | changes))


def test_the_default_is_the_worst_of_the_first_violated_property(lake):
    run = surefoot.open_run(lake)
    violated = next(i for i, each in enumerate(run.results) if each.verdict == "violated")
    episode = shown(lake)
    assert violated > 0 and episode["property"] == run.header.measures[violated]
    assert episode["value"] == run.samples()[:, violated].max()
    assert episode["seed"] == run.results[violated].worst[0].seed


def test_either_end_of_any_property(lake):
    holes = {5, 7, 11, 12}
    assert shown(lake, "-p", 1, "--highest")["steps"][-1]["observation"] in holes
    assert shown(lake, "-p", 'P=?[F "hole"]')["steps"][-1]["observation"] not in holes
    assert shown(lake, "-p", "short", "--lowest")["value"] == 2


def test_the_list_holds_what_the_run_remembers(lake):
    listed = shown(lake, "--list", "-p", "short")["episodes"]
    highest = [(each["episode"], each["seed"]) for each in listed if each["end"] == "highest"]
    assert highest == [(e.number, e.seed) for e in surefoot.open_run(lake).results[1].worst]
    assert str(highest[0][1]) in command("replay", lake, "--list").out


def test_a_killed_run_replays(lake):
    expected = shown(lake, "-p", 3)["steps"]
    (lake / "results.json").unlink()
    assert shown(lake, "-p", 3)["steps"] == expected


@pytest.mark.parametrize(
    "arguments, told",
    [
        (["--episode", 200], "episodes 0 to 199"),
        (["--episode", -1], "episodes 0 to 199"),
        (["-p", "long"], "2: short"),
        (["-p", 0], "no property 0"),
        (["--of", "bob"], "no agent bob"),
        (["--episode", 1, "--highest"], "one of the two"),
        (["--gif", "a.png"], "ends in .gif"),
        (["--env", "FrozenLake8x8-v1"], "the environment"),
        (["--env-arg", "is_slippery=false"], "the environment"),
    ],
)
def test_bad_choices(lake, arguments, told):
    assert told in refusal(lake, *arguments)


def test_damaged_and_newer_folders(lake):
    assert "is not a run" in refusal(".")
    (lake / "samples.bin").write_bytes((lake / "samples.bin").read_bytes()[:300])
    assert "samples.bin is damaged" in refusal(lake)
    edit(lake, version=99)
    assert "newer release" in refusal(lake)


@pytest.mark.parametrize(
    "changes",
    [
        {"settings": {"env": None}},
        {"settings": {"env_args": 5}},
        {"settings": {"wrap": 5}},
        {"settings": {"properties": {"a": 1}}},
        {"settings": {"properties": []}},
        {"settings": {"max_steps": "many"}},
        {"settings": {"shield": [1]}},
        {"seed": -1},
        {"seed": 2},
        {"agents": []},
        {"measures": ["length"]},
    ],
)
def test_an_edited_header_is_refused(lake, changes):
    edit(lake, **changes)
    refusal(lake)


def test_a_changed_agent_is_named(tmp_path):
    (tmp_path / "mine.py").write_text(CODE)
    surefoot.evaluate("CartPole-v1", "mine.py:act", "return", episodes=4, out="run")
    (tmp_path / "mine.py").write_text(CODE.replace("int(obs[2] > 0)", "int(obs[3] > 0)"))
    assert "differs from the run: the agent." in refusal("run", "--trust")


def test_a_change_that_only_playing_shows(monkeypatch):
    class Paid(gym.RewardWrapper):
        def reward(self, reward):
            return float(os.environ["WAGE"]) if self.unwrapped.s == 15 else 0.0

    monkeypatch.setenv("WAGE", "1")
    path = [1, 0, 0, 0, 1, 0, 0, 0, 2, 1, 0, 0, 0, 2, 2, 0]
    options = {"env_args": {"is_slippery": False}, "episodes": 1, "out": "run", "workers": 1}
    surefoot.evaluate("FrozenLake-v1", path, "length", wrap=Paid, **options)
    assert surefoot.replay("run", wrap=Paid).total_reward == 1
    monkeypatch.setenv("WAGE", "1.0000000001")
    with pytest.raises(surefoot.SurefootError, match=r"had return 1\.0 in 6 .* 1\.0000000001 in"):
        surefoot.replay("run", wrap=Paid)


@pytest.mark.parametrize(
    "settings",
    [
        {"env": "theirs.py:make"},
        {"env": {"path": "theirs.py:make"}},
        {"env": "theirs:CartPole-v1"},
        {"env_args": {"id": "theirs:CartPole-v1"}},
        {"agent": "theirs.py:act"},
        {"agent": "theirs:act"},
        {"agent": ["random", "theirs.py:act"]},
        {"agent": "team.toml"},
        {"agents": ["theirs.py:act"]},
        {"wrap": ["theirs:wrap"]},
        {"wrap": "RecordVideo"},
        {"perceive": "theirs.py:look"},
        {"attack": "theirs.py:push:0.1"},
        {"attack": ["theirs:e", 0.1]},
        {"trust": True},
    ],
)
def test_opening_a_run_runs_none_of_it(lake, tmp_path, settings):
    (tmp_path / "theirs.py").write_text(CODE)
    (tmp_path / "team.toml").write_text('[[member]]\npolicy = "theirs.py:act"\n')
    edit(lake, settings=settings, directory=str(tmp_path))
    assert "names code to run" in refusal(lake)
    assert command("replay", lake, "--list").status == 0
    assert not (tmp_path / "ran").exists()


def test_the_suggested_commands_work_from_any_folder(tmp_path, monkeypatch):
    (tmp_path / "my code.py").write_text(CODE)
    (tmp_path / "gate.props").write_text('P>=0.9 [ G !"tilted" ]\n')
    status, out, _ = command(
        *("evaluate", "my code.py:make", "--agent", "my code.py:act", "--wrap", "my code.py:wrap"),
        *("--perceive", "my code.py:look", "--properties", "gate.props", "--out", "run"),
        *("--seed", 1, "--workers", 1),
    )
    watch = shlex.split(out.partition("Watch it: surefoot replay")[2])
    episode = shown(*watch)
    assert status == 1 and f"with seed {episode['seed']} " in out
    (tmp_path / "far").mkdir()
    monkeypatch.chdir(tmp_path / "far")
    partly = refusal("../run", "--agent", "../my code.py:act")
    assert shown(*shlex.split(partly.splitlines()[-1])[2:]) == episode
    assert shown("../run", "--trust", "--gif", "a.gif") == episode
    assert (tmp_path / "far" / "a.gif").exists()


def watched(*arguments):
    """The episode that the command under a violated threshold shows."""
    _, out, err = command(*arguments, "--workers", 1, "--seed", 1)
    assert "Watch it" in out, err
    return shown(*shlex.split(out.partition("Watch it: surefoot replay")[2]))


def test_a_property_that_is_named_as_a_number():
    asked = ("-p", '"2": P>0.5 [ F "hole" ]', "-p", '"wins": P>0.5 [ F "goal" ]')
    assert watched("evaluate", *LAKE[:3], *asked, "--out", "run")["property"] == "wins"


def test_a_properties_file_that_was_changed_for_a_resume(tmp_path):
    for text in (
        'P>0.5 [ F "goal" ]',
        '"wins": P>0.5 [ F "goal" ] +- 0.05',
        '"w": P>0.5 [F "goal"] +- 0.05',
    ):
        (tmp_path / "gate.props").write_text(f'P=? [ F "hole" ] +- 0.2\n{text}')
        run = ("--properties", "gate.props", "--out", "run", "--resume")
        assert watched("evaluate", *LAKE[:3], *run)["value"] == 0
    assert shown("run", "-p", "w")["property"] == "w"


def test_a_copied_project_and_a_moved_run_use_the_files_at_hand(tmp_path, monkeypatch):
    (project := tmp_path / "project").mkdir()
    (project / "mine.py").write_text(CODE)
    monkeypatch.chdir(project)
    surefoot.evaluate("CartPole-v1", "mine.py:act", "return", episodes=4, workers=1, out="run")
    expected = shown("run", "--trust")
    shutil.move(project / "run", tmp_path / "download")
    assert shown("../download", "--trust") == expected
    shutil.move(tmp_path / "download", project / "run")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(project, "copy")
    assert shown("copy/run", "--trust") == expected
    (tmp_path / "copy" / "mine.py").write_text(CODE.replace("int(obs[2]", "int(obs[3]"))
    assert "differs from the run: the agent." in refusal("copy/run", "--trust")


def test_another_version_is_suspected_of_a_difference(lake):
    edit(lake, identity={}, versions={"surefoot": "0.0.1"})
    assert "surefoot was 0.0.1" in refusal(lake)


def test_results_that_are_not_the_runs_own(lake):
    content = json.loads((lake / "results.json").read_text())
    for changes in ({"results": content["results"][:1]}, {"seed": 2}):
        (lake / "results.json").write_text(json.dumps(content | changes))
        assert "results.json is damaged" in refusal(lake)
        assert command("report", lake).status == 2


DICE = """mdp
module m
  s : [0..3];
  [safe] s=0 -> 0.3:(s'=1) + 0.7:(s'=3);
  [fair] s=0 -> 0.5:(s'=1) + 0.01:(s'=2) + 0.49:(s'=3);
  [bold] s=0 -> 0.92:(s'=1) + 0.08:(s'=2);
endmodule
"""


@pytest.mark.parametrize("killed", [False, True])
def test_an_agent_that_sat_out_a_part_of_a_race(tmp_path, killed):
    (tmp_path / "dice.prism").write_text(DICE)
    agents = {name: (lambda obs, name=name: name) for name in ("safe", "fair", "bold")}
    race = {"maximize": "P=? [ F s=1 ]", "require": "P<0.05 [ F s=2 ]", "epsilon": 0.05}
    # Small blocks, since without its results a run knows only of whole blocks that were sat out.
    race["copies"] = 64
    results = surefoot.compare("dice.prism", agents, **race, seed=2, workers=1, out="run")
    (_, end), *_ = results.standings[1].skipped
    values = surefoot.open_run("run").samples("fair")
    if killed:
        (tmp_path / "run" / "results.json").unlink()
    again = {"of": "fair", "agent": agents["fair"], "property": 1}
    with pytest.raises(surefoot.SurefootError, match=rf"fair sat out .* to {end - 1} "):
        surefoot.replay("run", end - 1, **again)
    assert (surefoot.open_run("run").samples("fair")[end : len(values)] == values[end:]).all()
    assert surefoot.replay("run", len(values) - 1, **again).value == values[-1, 0]


def test_objects_are_asked_for_by_keyword():
    surefoot.evaluate("CartPole-v1", lambda obs: 0, "return", episodes=2, out="run")
    assert "surefoot.replay('run', agent=...)" in refusal("run")


def test_a_run_that_drew_on_screen_opens_no_window(lake):
    expected = shown(lake)
    edit(lake, settings={"env_args": {"render_mode": "human"}})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gym.make("FrozenLake-v1").unwrapped.__class__, "render", None)
        assert shown(lake) == expected
