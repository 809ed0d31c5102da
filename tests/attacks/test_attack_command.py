"""On the ledge, running once turns 0.9⁴ into 0.9³·0.5, and twice into 0.9²·0.5²."""

import csv
import json
from importlib import import_module

import numpy as np
import pytest
import typer
from attacks.victims import agent
from attacks.walks import ledge
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import surefoot
from surefoot.attacks.denoiser import Denoiser
from surefoot.attacks.radius import largest_alpha
from surefoot.cli.attack import attack, attack_report
from surefoot.core.errors import SurefootError
from surefoot.core.network import Layer
from surefoot.policies.dense import DenseNetwork
from surefoot.policies.npz import save_policy

CLEAN, ONCE, TWICE = 0.9**4, 0.9**3 * 0.5, 0.9**2 * 0.5**2
HOME = 'P=? [ F "home" ]'
# It lifts what is below 0 to 0, so only the far end can still be attacked.
FLOOR = Denoiser(DenseNetwork([Layer(np.float32([[1]]), np.float32([0]), "relu")]))


def push(obs, alpha):
    return obs - alpha


def test_the_four_columns_and_the_bounds(tmp_path):
    [row] = surefoot.attack(*ledge(tmp_path), HOME, alpha=0.6, method=push, denoiser=FLOOR)
    columns = {name: result.value for name, result in row.columns.items()}
    assert columns == pytest.approx(
        {"clean": CLEAN, "attacked": ONCE, "denoised": CLEAN, "both": CLEAN}
    )
    for part, worst in ((row.bare, TWICE), (row.defended, ONCE)):
        assert part.outcome.found["min"].value == pytest.approx(worst)
        assert [part.outcome.bound(side) for side in ("min", "max")] == pytest.approx(
            [worst, CLEAN]
        )
    assert (row.lower, row.value, row.upper) == pytest.approx((ONCE, CLEAN, CLEAN))


def test_thresholds_get_a_verdict_on_every_attack_and_their_largest_alpha(tmp_path):
    asked = [f'P>={p} [ F "home" ]' for p in (0.6, 0.3, 0.7)] + ["P<0.5 [ F fallen ]"]
    results = surefoot.attack(*ledge(tmp_path), asked, alpha=0.3)
    assert [row.verdict for row in results] == ["violated", "holds", "violated", "violated"]
    assert [row.bare.largest_alpha for row in results] == [0.249, 0.499, None, 0.249]
    # FGSM has no gradient at x = 0, and so misses the attack that the search finds.
    assert results[0].columns["attacked"].verdict == "holds"
    assert results.exit_status == 1


def test_means_are_bounded_on_both_sides(tmp_path):
    [row] = surefoot.attack(*ledge(tmp_path), "length", alpha=0.3)
    walking = 1 + 0.9 + 0.81
    assert (row.lower, row.upper) == pytest.approx((1 + 0.5 * walking, 1 + 0.9 * walking))
    assert row.verdict is None and row.bare.outcome.found["min"].verdict is None


def test_a_disabled_action_ends_the_certified_range(tmp_path):
    env, policy = ledge(tmp_path, guard=" & x>0")
    [row] = surefoot.attack(env, policy, 'P>=0.1 [ F "home" ]', alpha=0.1)
    assert (row.verdict, row.bare.largest_alpha) == ("holds", 0.249)
    with pytest.raises(SurefootError, match="'run' is disabled"):
        surefoot.attack(env, policy, HOME, alpha=0.3)


def test_what_cannot_be_certified_is_never_said_to_hold(tmp_path):
    env, policy = ledge(tmp_path)
    nested = 'P>=0.1 [ F P>0.99 [ F "home" ] ]'
    [row] = surefoot.attack(env, policy, nested, alpha=0.1)
    assert row.verdict == "undecided" and "no operator inside" in " ".join(row.notes)
    [row] = surefoot.attack(env, lambda obs: "walk", 'P>=0.1 [ F "home" ]', alpha=1, method="noise")
    assert row.verdict == "undecided" and "Nothing is certified" in " ".join(row.notes)


def test_without_a_model_the_columns_are_estimates():
    policy = agent(np.random.default_rng(0), (4, 8, 2))
    options = {"episodes": 40, "seed": 1, "workers": 1}
    results = surefoot.attack("CartPole-v1", policy, "length", alpha=0.5, **options)
    [alone] = surefoot.evaluate("CartPole-v1", policy, "length", attack="fgsm:0.5", **options)
    assert results[0].columns["attacked"].value == alone.value != results[0].columns["clean"].value
    assert "prove nothing about another" in attack_report(results)
    assert "certified " not in attack_report(results).splitlines()[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": -1}, "from 0 to"),
        ({"method": "any"}, "one attack"),
        ({"method": "fgsn"}, "Did you mean 'fgsm'"),
        ({"plot": "plot.txt"}, r"\.png"),
        ({"plot": f"{__file__}/plot.png"}, "cannot be written"),
        ({"points": 1}, "from 2"),
        ({"attack": "pgd:0.1"}, "no place here"),
        ({"attacked_members": [1]}, "member 0"),
        ({"properties": ()}, "Give a property"),
        ({"properties": 'Pmax>=0.5 [ F "home" ]'}, "Leave out max"),
    ],
)
def test_bad_options(options, message, tmp_path):
    with pytest.raises(SurefootError, match=message):
        surefoot.attack(*ledge(tmp_path), **{"properties": HOME, "alpha": 0.1} | options)


@given(st.floats(1e-3, 500), st.sampled_from([0.1, 0.123456, 1, 0.9999]))
def test_the_largest_alpha_is_rounded_down_to_three_digits(limit, start):
    found = largest_alpha(lambda alpha: alpha <= limit, start)
    assert 0.99 * limit <= found <= limit and found == float(f"{found:.3g}")


def test_the_command(tmp_path):
    env, policy = ledge(tmp_path)
    save_policy(policy, tmp_path / "agent.npz")
    app = typer.Typer()
    app.command()(attack)
    line = [env, "--agent", str(tmp_path / "agent.npz"), "--alpha", "0.6"]

    shown = CliRunner().invoke(app, [*line, "-p", 'P>=0.3 [ F "home" ]'])
    assert shown.exit_code == 1
    assert shown.stdout.splitlines()[1].split()[-5:] == [
        "0.6561",
        "0.6561",
        "0.2025",
        ">=",
        "0.2025",
    ]
    assert "certified up to alpha = 0.499" in shown.stdout

    plot = tmp_path / "plot.png"
    shown = CliRunner().invoke(app, [*line, "-p", HOME, "--json", "--plot", plot, "--points", "3"])
    [row] = json.loads(shown.stdout)["results"]
    bounds = {at["alpha"]: at["certified"]["min"]["lower"] for at in row["bare"]["curve"]}
    assert bounds == pytest.approx({0: CLEAN, 0.3: ONCE, 0.6: TWICE})
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_the_command_takes_the_options_of_evaluate(tmp_path):
    env, policy = ledge(tmp_path)
    save_policy(policy, tmp_path / "agent.npz")
    app = typer.Typer()
    app.command()(attack)
    line = [env, "--agent", str(tmp_path / "agent.npz"), "--alpha", "0.6", "--workers", "1"]

    def run(*more):
        return CliRunner().invoke(app, [*line, *map(str, more)])

    assert run("-p", 'P>=0.3 [ F "home" ]', "--junit", tmp_path / "a.xml").exit_code == 1
    assert 'failures="1"' in (tmp_path / "a.xml").read_text()
    assert run("-p", 'P>=0.3 [ F "home" ]', "--timeout", "1e-9").exit_code == 3

    sampled = ("-p", HOME, "--episodes", 100_000, "--epsilon", 0.1, "--kappa", 0.01, "--seed", 1)
    assert "Each interval is at 99%" in run(*sampled).stdout
    [row] = json.loads(run(*sampled, "--json").stdout)["results"]
    assert row["kappa"] == 0.01 and row["episodes"] < 2000
    assert row["lower"] <= CLEAN <= row["upper"] <= row["lower"] + 0.2

    # Walking uses up this shield's whole budget of risk, so no attack can make the agent run.
    surefoot.shield(env, "G !fallen", risk=1 - CLEAN + 1e-9).save(tmp_path / "a.shield")
    [row] = json.loads(run("-p", HOME, "--shield", tmp_path / "a.shield", "--json").stdout)[
        "results"
    ]
    assert row["lower"] == pytest.approx(CLEAN)


def test_a_certification_that_is_cut_off_stays_true_and_says_so(tmp_path, monkeypatch):
    # Only an attacked agent runs, and running leads onto a long road home.
    env, policy = ledge(tmp_path)
    (tmp_path / "ledge.prism").write_text("""mdp module ledge x:[0..4]; road:[0..500];
        [walk] x<4 & road=0 -> (x'=x+1);
        [run] x<4 & road=0 -> (x'=2) & (road'=1);
        [walk] road>0 & road<500 -> (road'=road+1); endmodule
        label "home" = x=4 | road=500;""")
    asked = 'P>=0.9 [ F "home" ]'
    [whole] = surefoot.attack(env, policy, asked, alpha=0.3)
    assert (whole.verdict, whole.lower) == ("holds", 1)
    monkeypatch.setattr(import_module("surefoot.api.attack"), "OPEN_STATES", 50)
    [cut] = surefoot.attack(env, policy, asked, alpha=0.3)
    assert (cut.verdict, cut.lower, cut.converged) == ("undecided", 0, False)
    assert any("search was ended" in note for note in cut.notes)
    assert cut.bare.largest_alpha == 0.249
    assert surefoot.attack(env, policy, asked, alpha=0.3, max_states=1000)[0].verdict == "holds"


def test_surviving_one_sampled_attack_is_no_pass(tmp_path):
    """FGSM leaves the ledge's agent at 0.6561 for α = 0.6, where another attack reaches 0.2025."""
    env, policy = ledge(tmp_path)
    options = {"alpha": 0.6, "episodes": 2000, "seed": 1, "workers": 1}
    results = surefoot.attack(env, policy, 'P>=0.3 [ F "home" ]', **options)
    assert results[0].columns["attacked"].verdict == "holds"
    assert (results[0].verdict, results.exit_status) == ("undecided", 3)
    assert "For other attacks it is undecided" in attack_report(results)
    [broken] = surefoot.attack(env, policy, 'P>=0.9 [ F "home" ]', **options)
    assert broken.verdict == broken.to_dict()["bare"]["verdict"] == "violated"


@pytest.mark.parametrize("sampled", [{}, {"episodes": 300, "seed": 1, "workers": 1}])
def test_a_stored_attack_is_reported_column_by_column(tmp_path, sampled):
    asked, out = [HOME, 'P>=0.9 [ F "home" ]'], tmp_path / "run"
    results = surefoot.attack(
        *ledge(tmp_path), asked, alpha=0.6, denoiser=FLOOR, out=out, **sampled
    )
    assert json.loads((out / "results.json").read_text()) == json.loads(results.to_json())
    assert surefoot.open_run(out).results.exit_status == 1
    worst = "the attacks tried" if sampled else "worst case"
    rows = list(csv.DictReader(surefoot.report(out, format="csv").splitlines()))
    assert [each["agent"] for each in rows[:6]] == [
        "clean",
        "fgsm, α = 0.6",
        f"{worst}, α = 0.6",
        "clean, denoised",
        "fgsm, α = 0.6, denoised",
        f"{worst}, α = 0.6, denoised",
    ]
    assert [float(each["value"]) for each in (*rows[:2], *rows[3:5])] == [
        each.value for each in results[0].columns.values()
    ]
    assert [each["verdict"] for each in rows] == [""] * 11 + ["violated"]
    if not sampled:
        assert float(rows[8]["value"]) == pytest.approx(0.9**2 * 0.5**2)
        assert "Without the denoisers the threshold's verdict is: violated" in surefoot.report(out)
    assert surefoot.report(results) == surefoot.report(out)
    page = surefoot.report(out, format="html")
    assert "The threshold is violated" in page and "surefoot.attack(" in page
    with pytest.raises(SurefootError, match="never overwritten"):
        surefoot.attack(*ledge(tmp_path), asked, alpha=0.6, out=out)
