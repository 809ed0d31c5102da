"""When a run ends, and what it then says."""

import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from stats.simulation import coin, constant, fed, near_zero, run

from surefoot.core.errors import SampleError
from surefoot.core.result import Threshold
from surefoot.stats.estimate import Estimate
from surefoot.stats.target import Target

PROBABILITY = Target(binomial=True, epsilon=0.01)
MEAN = Target(epsilon=0.05, relative=True, floor=True)


def threshold(comparison, value, **setting):
    return Target(**{"binomial": True, **setting}, threshold=Threshold(comparison, value))


def relative(low, high):
    return Target(bounds=(low, high), epsilon=0.025, relative=True)


def normal(mean, std):
    return lambda rng, size: rng.normal(mean, std, size)


def outcomes(ones, unknown):
    return lambda rng, size: rng.choice(
        [0, 1, math.nan], size, p=[1 - ones - unknown, ones, unknown]
    )


def noted(result, text):
    return any(text in note for note in result.notes)


@pytest.mark.parametrize(
    ("draw", "target", "runs", "most"),
    [
        (coin(0.5), PROBABILITY, 60, 11_500),
        (coin(0.01), PROBABILITY, 100, 900),
        (normal(41.7, 2), relative(-1000, 100), 5, 2973),
        (lambda rng, n: -101 + 352 * rng.beta(2.04, 0.59, n), relative(-101, 251), 40, 1635),
        (lambda rng, n: coin(0.5)(rng, n) * rng.beta(1.109, 2.613, n), relative(-1, 1), 15, 15_000),
    ],
)
def test_episodes_to_a_precision(draw, target, runs, most):
    results = [run(draw, target, seed) for seed in range(runs)]
    assert np.mean([each.episodes for each in results]) <= most
    for each in results:
        scale = abs(each.lower + each.upper) if target.relative else 2
        assert each.converged and each.upper - each.lower <= target.epsilon * scale


@pytest.mark.parametrize("size", [100, 5000])
def test_fixed_runs_are_nearly_as_narrow_as_clopper_pearson(size):
    results = [run(coin(0.3), Target(binomial=True, episodes=size), seed) for seed in range(20)]
    exact = stats.binomtest(size * 3 // 10, size).proportion_ci()
    assert all(each.converged and each.episodes == size for each in results)
    assert np.mean([each.upper - each.lower for each in results]) < 1.15 * (exact.high - exact.low)


@pytest.mark.parametrize("rate", [1e-3, 1e-6])
def test_a_flawless_agent_is_cleared_soon(rate):
    for target, value in [(threshold("<", rate), 0), (threshold(">=", 1 - rate), 1)]:
        result = run(constant(value), target)
        assert result.verdict == "holds" and result.converged
        assert math.log(40) / rate < result.episodes < 4.1 / rate


def test_a_tiny_probability_to_a_relative_precision():
    result = run(coin(1e-4), Target(binomial=True, epsilon=0.2, relative=True))
    assert result.converged and result.lower < 1e-4 < result.upper and result.episodes < 2e6


@pytest.mark.parametrize(
    ("comparison", "value", "verdict"),
    [(">", 0, "holds"), ("<=", 0, "violated"), ("<", 1, "holds"), (">=", 1, "violated")],
)
@pytest.mark.parametrize("method", [None, "ebstop", "chow-robbins"])
def test_only_a_witness_decides_a_threshold_at_an_end(comparison, value, verdict, method):
    estimate = fed(threshold(comparison, value, method=method, approximate=True), [value] * 50_000)
    estimate.update(np.array([math.nan]))
    assert not estimate.done and estimate.result("x").verdict == "undecided"
    estimate.update(np.array([1.0 - value]))
    assert estimate.done and estimate.result("x").verdict == verdict


def test_a_threshold_with_a_precision_ends_on_either():
    close = run(coin(0.5), threshold(">", 0.5, epsilon=0.05))
    assert (close.verdict, close.converged) == ("undecided", True)
    far = run(coin(0.1), threshold(">", 0.5, epsilon=0.001))
    assert far.verdict == "violated" and far.episodes < 100


def test_no_range_is_approximate_and_takes_a_thousand_episodes():
    target = Target(threshold=Threshold(">", 0), approximate=True)
    assert fed(target, np.full(999, 5)).result("x").verdict == "undecided"
    for result in run(normal(5, 0.1), MEAN), run(normal(5, 0.1), target):
        assert 1000 <= result.episodes < 1020 and result.converged
        assert not result.sound and noted(result, "within")


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_the_floor_ends_a_mean_near_zero_at_any_scale(scale):
    bounded = replace(MEAN, bounds=(-scale, scale))
    for draw, target, half_width in [
        (constant(0), bounded, 0.001),
        (lambda rng, size: scale * near_zero(rng, size), bounded, 0.006),
        (normal(0, scale), MEAN, 0.0102),
    ]:
        result = run(draw, target)
        assert result.converged and noted(result, "near zero") and result.episodes < 150_000
        assert result.upper - result.lower <= 2 * half_width * scale


@pytest.mark.parametrize("draw", [normal(1, 1), constant(1)])
def test_the_floor_ignores_a_loose_range(draw):
    result = run(draw, replace(MEAN, bounds=(-1e4, 1e4)))
    assert result.upper - result.lower <= 0.05 * (result.upper + result.lower)
    assert not result.notes


def test_a_sequence_keeps_narrowing_in_flat_memory():
    rng, estimate, widths = np.random.default_rng(0), Estimate(PROBABILITY), []
    for size in 30, 300, 3000, 30_000, 300_000, 1_000_000:
        estimate.update(coin(0.3)(rng, size))
        result = estimate.result("x")
        widths.append(result.upper - result.lower)
        assert len(pickle.dumps(estimate)) < 100_000
    assert all(np.diff(widths) < 0) and widths[-1] < 0.005


def test_running_on_ends_at_the_limit():
    result = run(coin(0.5), Target(binomial=True, epsilon=0.2, episodes=3000, run_on=True))
    assert result.episodes == 3000 and result.converged and result.upper - result.lower < 0.1


def test_resuming_to_a_smaller_epsilon_keeps_the_interval():
    rng = np.random.default_rng(0)
    first = fed(replace(PROBABILITY, epsilon=0.05), coin(0.5)(rng, 600))
    second = Estimate(replace(PROBABILITY, epsilon=0.02))
    second.restore(first.state())
    before, after = first.result("x"), second.result("x")
    assert first.done and not second.done
    assert (before.lower, before.upper) == (after.lower, after.upper)
    second.update(coin(0.5)(rng, 20_000))
    assert second.done and second.result("x").lower > before.lower


def test_an_end_that_is_the_mean_is_explained():
    lucky, steady = (fed(PROBABILITY, x) for x in ([0] * 100 + [0, 1] * 8, [0, 0, 0, 1] * 29))
    assert lucky.result("x").upper == lucky.result("x").value == 8 / 116
    assert noted(lucky.result("x"), "widened") and not noted(steady.result("x"), "widened")


def test_a_drifting_agent_is_reported():
    estimate = fed(PROBABILITY, [0, 0, 1] * 300 + [1] * 5000)
    result = estimate.result("x")
    assert estimate.done and not result.converged and noted(result, "contradict")
    assert result.lower <= result.value <= result.upper


@pytest.mark.parametrize(
    "target",
    [PROBABILITY, replace(PROBABILITY, method="paper"), threshold("<", 0.001), threshold(">", 0)],
)
def test_all_outcomes_unknown(target):
    result = run(constant(math.nan), target)
    assert (result.lower, result.upper, result.converged, result.sound) == (0, 1, False, True)
    assert result.episodes <= 48 and noted(result, f"{result.episodes} of")
    assert noted(result, "--max-steps") and math.isnan(result.value)


@pytest.mark.parametrize("target", [PROBABILITY, threshold(">", 0.5)])
def test_unknown_outcomes_put_the_answer_out_of_reach(target):
    result = run(outcomes(0.4, 0.2), target)
    assert not result.converged and result.episodes < 1000 and noted(result, "out of reach")
    assert result.lower < 0.4 and result.upper > 0.6


def test_unknown_outcomes_that_leave_the_answer_in_reach():
    assert run(outcomes(0.4, 0.2), threshold(">", 0.3)).verdict == "holds"
    assert run(outcomes(0.4, 0.002), PROBABILITY).converged


def test_giving_up_before_the_plan_is_not_sound():
    assert not run(outcomes(0.4, 0.2), replace(PROBABILITY, method="paper")).sound


@pytest.mark.parametrize("setting", [{}, {"epsilon": 1}, {"method": "standard", "episodes": 99}])
def test_an_infinite_sample_proves_an_infinite_mean(setting):
    estimate = fed(Target(**setting), [1, math.inf, 2])
    result = estimate.result("x")
    assert estimate.done and result.sound and result.converged
    assert result.lower == result.value == result.upper == math.inf


def test_an_infinite_mean_has_a_verdict():
    target = Target(threshold=Threshold("<=", 5), approximate=True)
    assert fed(target, [math.inf]).result("x").verdict == "violated"


@pytest.mark.parametrize("value", [-math.inf, math.nan])
def test_values_without_a_mean_are_refused(value):
    with pytest.raises(SampleError):
        fed(Target(), [1, value])


@pytest.mark.filterwarnings("error")
@given(
    low=st.floats(-1e12, 1e12),
    span=st.floats(0, 1e12),
    shares=st.lists(st.floats(0, 1), min_size=1, max_size=20),
    repeats=st.integers(1, 40),
    kappa=st.floats(1e-100, 0.99),
    epsilon=st.none() | st.floats(1e-300, 0.99),
    relative=st.booleans(),
    method=st.sampled_from([None, "paper", "standard"]),
)
def test_intervals_hold_the_mean_and_stay_in_range(
    low, span, shares, repeats, kappa, epsilon, relative, method
):
    target = Target(kappa, (low, low + span), epsilon=epsilon, relative=relative, method=method)
    result = fed(target, low + span * np.array(shares * repeats)).result("x")
    assert low <= result.lower <= result.value <= result.upper <= low + span
