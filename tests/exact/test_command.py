"""The command, its files and its witnesses."""

import json
import math

import pytest
import typer
from typer.testing import CliRunner

import surefoot
from surefoot.cli.verify import verify
from surefoot.core.errors import RunError, UsageError
from surefoot.models.prism.model import PrismModel

FIRM = {"env_args": {"is_slippery": False}}
FREE = {"env_args": {"max_episode_steps": -1}}
COUNTER = """mdp const int N; module m x : [0..N]; lost : bool;
  [safe] x<N & !lost -> 0.99:(x'=x+1) + 0.01:(lost'=true);
  [bold] x<N & !lost -> 0.5:(x'=min(N,x+2)) + 0.5:(lost'=true); endmodule"""


def run(*arguments):
    app = typer.Typer()
    app.command()(verify)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def counter(tmp_path):
    (tmp_path / "counter.prism").write_text(COUNTER)
    return tmp_path / "counter.prism"


def test_json(counter):
    whole = run(counter, "--const", "N=2", "--json")
    assert json.loads(whole.stdout) == {"results": [], "states": 5, "transitions": 11}
    done = run(counter, "--const", "N=2", "-p", "Tmin=? [ F x=N ]", "--json")
    (result,) = json.loads(done.stdout)["results"]
    assert done.exit_code == 0
    assert (result["value"], result["sound"], result["verdict"], result["states"]) == (
        "inf",
        True,
        None,
        5,
    )


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (["-p", "Pmax>0.9 [ F x=N ]"], 0),
        (["-p", "P>0.9 [ F x=N ]"], 1),
        (["-p", "Pmax>0.9 [ F x=N ]", "--max-states", 4], 3),
    ],
)
def test_exit_status(counter, options, status):
    assert run(counter, "--const", "N=5", *options).exit_code == status


def test_a_long_witness_is_shortened(counter):
    arguments = (counter, "--const", "N=40", "-p", "Pmax=? [ F x=N ]")
    text = run(*arguments).stdout
    assert f"probability {0.99**40:.4g}" in text and "x=40" in text and "safe" in text
    assert "17 more steps" in text
    assert "probable path" not in run(*arguments, "--no-witness").stdout


def test_the_witness_of_a_safety_formula_is_its_likeliest_violation():
    (result,) = surefoot.verify("FrozenLake-v1", [1] * 16, 'P=? [ G !"hole" ]')
    steps = result.witness.steps
    assert (len(steps), steps[-1].state["s"], steps[0].action, steps[-1].action) == (
        3,
        5,
        "down",
        None,
    )
    assert result.witness.probability == pytest.approx(1 / 9)
    assert result.witness.probability == pytest.approx(math.prod(s.probability for s in steps))


def test_a_missed_target_has_a_witness_and_a_threshold_that_holds_has_none():
    missed, met = surefoot.verify(
        "FrozenLake-v1", [1] * 16, ['P>0.5 [ F "goal" ]', 'P>0.5 [ F "hole" ]'], **FIRM
    )
    assert [step.state["s"] for step in missed.witness.steps] == [0, 4, 8, 12]
    assert met.witness is None


@pytest.mark.parametrize(
    ("env", "text", "options", "best"),
    [
        ("FrozenLake-v1", 'Pmax=? [ F "goal" ]', FREE, 14 / 17),
        ("FrozenLake-v1", 'Pmax=? [ F "goal" ]', FIRM, 1),
        ("FrozenLake-v1", 'Pmax=? [ G !"hole" ]', FREE, 1),
        ("CliffWalking-v1", "Rmax=? [ C ]", {}, -13),
        (PrismModel(COUNTER, constants={"N": 4}), "Pmax=? [ F x=2 ]", {}, 0.99**2),
    ],
)
def test_a_saved_optimum_attains_it(env, text, options, best, tmp_path):
    path = tmp_path / "best.npz"
    assert surefoot.verify(env, None, text, save_policy=path, **options)[0].value == pytest.approx(
        best
    )
    again = surefoot.verify(env, path, [text.replace("max", ""), "R=? [ C<=1000 ]"], **options)
    assert again[0].value == pytest.approx(best)


@pytest.mark.parametrize(
    ("env", "text", "words"),
    [
        ("FrozenLake-v1", 'Pmax=? [ F "goal" ]', "depends on the step"),
        ("CliffWalking-v1", "Tmin=? [ F s=0 & F s=36 ]", "remember"),
        (
            PrismModel(COUNTER.replace("bold", "safe"), constants={"N": 2}),
            "Pmax=? [ F x=2 ]",
            "share a name",
        ),
        ("FrozenLake-v1", "return", "needs one property"),
    ],
)
def test_an_optimum_that_no_table_attains_is_refused(env, text, words, tmp_path):
    with pytest.raises(UsageError, match=words):
        surefoot.verify(env, None, text, save_policy=tmp_path / "best.npz")
    assert not list(tmp_path.iterdir())


def test_a_run_folder_is_never_overwritten(tmp_path):
    results = surefoot.verify("FrozenLake-v1", "random", "return", out=tmp_path / "run")
    stored = json.loads((tmp_path / "run/results.json").read_text())
    assert stored["results"] == results.to_dict()["results"]
    assert json.loads((tmp_path / "run/run.json").read_text())["version"] == 1
    with pytest.raises(RunError, match="never overwritten"):
        surefoot.verify("FrozenLake-v1", "random", "return", out=tmp_path / "run")


@pytest.mark.parametrize(
    "options",
    [
        {"max_states": 0},
        {"timeout": -1},
        {"export": "chain.txt"},
        {"stochastic": True},
        {"open_choices": "uniform"},
    ],
)
def test_bad_options(options):
    with pytest.raises(UsageError):
        surefoot.verify("FrozenLake-v1", None, 'Pmax=? [ F "goal" ]', **options)


def test_a_saved_policy_does_not_dawdle_where_choices_tie(tmp_path):
    from gymnasium.envs.toy_text.frozen_lake import generate_random_map

    lake = {"env_args": {"desc": generate_random_map(20, 0.98, 4), "max_episode_steps": -1}}
    best, steps = tmp_path / "best.npz", 'Tmin=? [ F "goal" ]'
    [sure] = surefoot.verify("FrozenLake-v1", None, 'Pmax=? [ F "goal" ]', save_policy=best, **lake)
    [least], [own] = (surefoot.verify("FrozenLake-v1", x, steps, **lake) for x in (None, best))
    assert sure.value == 1 and own.value == pytest.approx(least.value, rel=0.01)
