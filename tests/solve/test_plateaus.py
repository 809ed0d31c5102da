"""Blocks in which a policy can linger for longer than any certificate allows."""

import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from hypothesis import assume, given
from hypothesis import strategies as st

import surefoot
from surefoot.exact.solve import policy_iteration, strategy
from surefoot.exact.solve.effort import Effort
from surefoot.exact.solve.mdp import Mdp
from surefoot.exact.solve.plateaus import merge_plateaus
from surefoot.exact.solve.policy_iteration import PolicyIteration
from surefoot.exact.solve.system import System


@given(st.integers(0, 2**32), st.sampled_from([-1, 1]), st.sampled_from([0.02, 0.2, 1e9]))
def test_merging_never_lowers_a_value(seed, sign, flatness):
    rng, states = np.random.default_rng(seed), 40
    leak = rng.random((states, 2)) / 2 + 0.01
    # With losses, value iteration would take a policy that never leaves for the best.
    leak[:, 1] *= rng.random(states) < (0.2 if sign > 0 else 1)
    constant = sign * leak * rng.uniform(0.9, 1, (states, 2))
    successor = (np.arange(states)[:, None, None] + rng.integers(1, 40, (states, 2, 3))) % states
    probability = rng.dirichlet(np.ones(3), (states, 2)) * (1 - leak[..., None])
    x = np.zeros(states)
    for _ in range(3000):
        x = (constant + (probability * x[successor]).sum(axis=2)).max(axis=1)
    starts = 2 * np.arange(states + 1), 3 * np.arange(2 * states + 1)
    system = System(
        Mdp(*starts, successor.ravel(), probability.ravel()), *map(np.ravel, (leak, constant))
    )
    merged = merge_plateaus(system, x, flatness, 10)
    assume(merged)
    start = merged.follow(system.greedy(x), np.zeros(states))
    solver = PolicyIteration(merged.system, start, Effort(1e-7), 10**6, scipy=False)
    upper = min((each.upper for each in solver.bounds(merged=True)), key=np.max)[merged.group]
    assert (x - 1e-12 <= upper).all()
    assert upper.max() <= (constant[leak > 0] / leak[leak > 0]).max() + 1e-6


def best_chance(size, seed):
    lake = {"desc": generate_random_map(size, 0.9, seed), "max_episode_steps": -1}
    [result] = surefoot.verify("FrozenLake-v1", None, 'Pmax=? [ F "goal" ]', env_args=lake)
    return result


def test_a_lake_with_few_holes(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(policy_iteration, "_FLATNESSES", ())
        exact = best_chance(40, 0)
    assert "long numbers" in exact.method
    monkeypatch.setattr(strategy, "solve_with_long_numbers", lambda *_: None)
    for large in (policy_iteration._LARGE, 0):
        monkeypatch.setattr(policy_iteration, "_LARGE", large)
        monkeypatch.setattr(policy_iteration, "_WIDE_PLATEAU", 10)
        found = best_chance(40, 0)
        assert found.upper - found.lower < 1e-7
        assert found.lower - 1e-12 <= exact.value <= found.upper + 1e-12
