"""What the page says, and that its commands do what it says."""

import json
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import pytest
from command_line import surefoot_command as command
from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot
from surefoot import Result, Results, open_run, report
from surefoot.core.result import Standing

PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


def judged(verdict, sound=True):
    return Result("return > 1", 2, 1.5, 2.5, sound, verdict != "undecided", "betting", verdict)


def shell(line, folder):
    options = {"capture_output": True, "text": True, "env": os.environ | {"PATH": PATH}}
    return subprocess.run(line, shell=True, cwd=folder, **options)


def test_a_sampled_run(runs, page):
    text, results = page(runs / "sampled"), open_run(runs / "sampled").results
    assert "1 of 2 thresholds is violated" in text
    episodes = results[1].episodes
    arrived = round(results[1].value * episodes)
    assert f"false {episodes - arrived} " in text
    assert f"true {arrived} " in text
    for episode in results[1].worst:
        assert f"{episode.number} {episode.seed}" in text
    assert f"gymnasium {gym.__version__}" in text


def test_a_proof_shows_its_threshold_and_witness(runs, page):
    text = page(runs / "proved")
    assert "> 0.9" in text
    assert "hole=true" in text or "goal=true" in text


def test_a_proof_shows_a_threshold_that_is_a_constant(page, tmp_path):
    (sheet := tmp_path / "a.props").write_text('const double most = 1/8;\nP<most [ F "goal" ]')
    surefoot.verify("FrozenLake-v1", "random", properties_file=sheet, out=tmp_path / "run")
    assert "< 0.125" in page(tmp_path / "run")


def test_a_tiny_kappa_is_no_certainty(page):
    assert "99.9999999% interval" in page(replace(judged("holds"), kappa=1e-9))


def test_runs_that_share_a_property_stand_side_by_side(page):
    one, other = judged("holds"), Result('"named":return>1 +- 5%', 9, 8, 10, True, True, "dkw")
    assert "Side by side" in page([Results([one]), Results([other])])
    unlike = Result("return > 2", 9, 8, 10, True, True, "dkw")
    assert "Side by side" not in page([Results([one, one]), Results([unlike])])


@pytest.mark.parametrize(
    ("verdicts", "headline"),
    [
        (["holds", "holds", None], "Both thresholds hold"),
        (["holds", "undecided"], "1 of 2 thresholds is undecided"),
        (["violated", "undecided", "violated"], "2 of 3 thresholds are violated"),
        ([None], "1 result, and no threshold"),
    ],
)
def test_the_headline_is_the_worst_verdict(page, verdicts, headline):
    assert headline in page(Results(map(judged, verdicts)))


def test_an_approximate_verdict_says_so_at_the_top(page):
    assert "The threshold holds This rests on approximate" in page(judged("holds", sound=False))
    assert "This rests on" not in page(judged("holds"))
    for other in ("holds", "undecided"):
        assert "This rests on" not in page([judged("violated"), judged(other, sound=False)])


def test_the_interval_is_drawn_on_its_side_of_the_threshold():
    def places(text):
        drawn = report(Result(text, -2, -3, -1, True, True, "dkw"), format="html")
        return [
            float(re.search(rf'class="{name}" \w+="([\d.]+)%"', drawn)[1])
            for name in ("allowed", "interval", "point", "mark")
        ]

    # From -5 to -1, with 0.3 of that to spare on each side.
    assert places("return >= -5") == places("-5 <= return") == [18.75, 50, 65.62, 18.75]
    assert places("return >= -10/2") == places("1 - 6 <= return") == places("return >= -5")
    assert places("return < -5")[0] == 0


@settings(max_examples=60)
@given(st.lists(st.floats(allow_nan=False), min_size=3, max_size=3), st.booleans(), st.booleans())
def test_any_numbers_can_be_drawn(numbers, unknown, threshold):
    lower, value, upper = sorted(numbers)
    text = "return > 1" if threshold else "return"
    result = Result(text, math.nan if unknown else value, lower, upper, True, True, "dkw")
    places = re.findall(r'="([^"]*)%"', report(result, format="html"))
    assert places
    assert all(0 <= float(each) <= 100 for each in places)


def test_a_killed_run_is_never_green(runs, page, tmp_path):
    killed = shutil.copytree(runs / "sampled", tmp_path / "killed")
    (killed / "results.json").unlink()
    os.truncate(killed / "samples.bin", (killed / "samples.bin").stat().st_size - 5)
    assert "Unfinished run" in page(killed)
    assert "has not finished" in report(killed)
    for log in killed.glob("*/results.jsonl"):
        log.unlink()
    assert 'class="banner open"' in report(killed, format="html")


def test_a_run_remembers_ctrl_c(page, tmp_path):
    steps = iter(range(2000))

    def agent(obs):
        if next(steps, None) is None:
            raise KeyboardInterrupt
        return 1

    surefoot.evaluate("FrozenLake-v1", agent, 'P=? [ F "hole" ] +- 0.001', workers=1, out=tmp_path)
    assert "Unfinished run" in page(tmp_path)
    assert "will not stop at the same point" in page(tmp_path)


@pytest.mark.parametrize(
    "command",
    [
        "evaluate FrozenLake-v1 --agent random --episodes 60 --workers 1 --out=run --resume",
        "verify FrozenLake-v1 --out run --agent random --export graph.drn",
    ],
)
def test_the_command_repeats_the_run(page, tmp_path, command):
    awkward = shlex.quote('"it\'s $HOME; `ls` <b>": P=? [ F<=6 "hole" ]')
    first = shell(f"surefoot {command} --json -p {awkward}", tmp_path)
    (repeat,) = page(tmp_path / "run").code["repeat"]
    again = shell(repeat, tmp_path)
    assert again.returncode == 0, again.stderr
    (one,), (other,) = (json.loads(each.stdout)["results"] for each in (first, again))
    assert one | {"notes": None} == other | {"notes": None}


def test_the_call_repeats_a_run_from_python(page, tmp_path):
    sheet = tmp_path / "it's.props"
    sheet.write_text('P=? [ F "hole" ]')
    options = {"env_args": {"map_name": "8x8"}, "sound": False, "kappa": 0.1, "episodes": 50}

    def down(obs):
        return 1

    first = surefoot.evaluate(
        "FrozenLake-v1", down, [sheet, "length"], workers=1, out=tmp_path / "run", **options
    )
    text = page(tmp_path / "run")
    assert "Define these first: agent (" in text
    assert "Arguments map_name=8x8" in text
    variables = {"agent": down}
    exec(text.code["repeat"][0], variables)
    assert variables["results"] == first


def test_the_calls_repeat_each_stage_of_a_resumed_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for episodes in (40, 80):
        options = {"episodes": episodes, "epsilon": 0.01, "workers": 1, "resume": True}
        last = surefoot.evaluate("FrozenLake-v1", "random", "length", out="run", **options)
    text = page("run")
    assert "another precision or limit after 40 episodes" in text
    assert "will not stop" not in text
    exec("\n".join(text.code["repeat"]), variables := {})
    assert variables["results"] == last


def test_the_commands_repeat_each_stage_of_a_resumed_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lake = ["evaluate", "FrozenLake-v1", "--agent", "random", "--workers", 1, "--json"]
    for text in ("P=? [ F row=2 ] +- 0.1", '"deep": P=? [ F row=2 ] +- 0.05'):
        last = command(*lake, "-p", text, "--out", "run", "--resume", "--junit", "ci.xml")
    text = page("run")
    assert "as it narrowed" in text
    Path("ci.xml").unlink()
    for line in text.code["repeat"]:
        again = command(*shlex.split(line.replace("\\\n", ""))[1:])
    assert again.out == last.out and not Path("ci.xml").exists()
    assert len(open_run("run").history()[0]) == len(open_run("run").resources())


def test_a_run_that_an_error_ended_never_passes(page, tmp_path):
    asked = ['P>0.5 [ F "hole" ]', "length within [0, 40] +- 0.001"]
    with pytest.raises(surefoot.SurefootError, match="outside its range"):
        surefoot.evaluate("FrozenLake-v1", "random", asked, seed=1, copies=64, out=tmp_path)
    results = open_run(tmp_path).results
    assert [each.verdict for each in results] == ["holds", None]
    assert "An error ended the run Repeat the run" in page(tmp_path)
    assert 'class="banner open"' in report(tmp_path, format="html")
    with pytest.raises(AssertionError, match="An error ended"):
        surefoot.assert_holds(results)


def test_a_page_keeps_the_working_folder_to_itself(page, tmp_path, monkeypatch):
    (project := tmp_path / "private").mkdir()
    (project / "mine.py").write_text("def act(obs): return 1")
    monkeypatch.chdir(project)
    surefoot.evaluate("FrozenLake-v1", "mine.py:act", "length", episodes=9, workers=1, out="a/b")
    assert "private" not in Path("a/b/run.json").read_text()
    for folder, run, ending in ((project, "a/b", "mine.py:act"), (project / "a", "b", "--trust")):
        monkeypatch.chdir(folder)
        assert "private" not in report(run, format="html")
        (line,) = page(run).code["replay"]
        assert line.endswith(ending) and command(*shlex.split(line)[1:]).status == 0


def test_a_comparison_shows_differences_and_each_agents_own_spread(runs, page):
    text, results = page(runs / "compared"), open_run(runs / "compared").results
    for each in results:
        assert f"{each.agent} − left" in text
    for each in results.standings:
        assert f"Distribution of {each.episodes} episodes {each.agent}" in text


def test_a_violated_threshold_leads_a_comparison(page):
    difference = replace(judged("better"), agent="b", against="a")
    results = Results([difference])
    assert "b is better than a" in page(results)
    results.standings = (Standing("b", "", 9, (replace(judged("violated"), agent="b"),)),)
    assert "The threshold is violated Violated: return > 1 (b). b is better than a" in page(results)


def test_a_race_names_its_winner_first(runs, page):
    results = open_run(runs / "raced").results
    assert f"The best agent is {results.best} {results.notes[0]}" in page(runs / "raced")
    assert f" {results.best} " in str(results).splitlines()[1]


def test_the_call_repeats_a_race_under_the_same_names(runs, page):
    variables = {"agents_0": lambda obs: 0, "agents_1": lambda obs: 1}
    exec(page(runs / "raced").code["repeat"][0], variables)
    assert variables["results"].to_dict() == open_run(runs / "raced").results.to_dict()


def test_the_replay_command_shows_the_listed_episode(runs, page, tmp_path):
    worst = open_run(runs / "sampled").results[2].worst[0]
    done = shell(page(runs / "sampled").code["replay"][-1], tmp_path)
    assert done.returncode == 0, done.stderr
    assert str(worst.seed) in done.stdout
