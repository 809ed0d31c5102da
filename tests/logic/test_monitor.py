"""What a monitor holds on to, for formulas with very many states."""

import copy
import random

import gymnasium as gym
import numpy as np
import pytest

import surefoot
from surefoot.guard.rules import tracker
from surefoot.logic import automaton, monitor
from surefoot.logic.bind_property import PropertyBinder
from surefoot.logic.monitor import Monitor
from surefoot.logic.scope import Scope
from surefoot.logic.statements import parse_formula
from surefoot.logic.tree import variable


def monitor_of(text, **options):
    scope = Scope({name: variable(i, "bool") for i, name in enumerate("abc")})
    return Monitor(PropertyBinder(scope).bind(parse_formula(text)), **options)


@pytest.fixture
def little_room(monkeypatch):
    monkeypatch.setattr(monitor, "MAX_STATES", 64)
    monkeypatch.setattr(automaton, "_MOST_KNOWN", 30)
    monkeypatch.setattr(tracker, "_MOST_KEPT", 10)
    monkeypatch.setattr(tracker, "_MOST_SURVEYED", 20)


def test_a_forgetful_monitor_has_no_limit_and_keeps_little(little_room):
    watching, rng = monitor_of("F (a & F[12,12] b)", forgetful=True), random.Random(0)
    for _ in range(40):
        m, word = watching.start, []
        while watching.verdict(m) is None:
            word.append((rng.random() < 0.5, rng.random() < 0.02))
            m = watching.step(m, word[-1][0] + 2 * word[-1][1])
            assert (m == automaton.HOLDS) == (len(word) > 12 and word[-13][0] and word[-1][1])
            assert watching.finish(m, 2, 2) == any(a for a, _ in word[-12:]) or m == automaton.HOLDS
        watching = copy.deepcopy(watching)
    assert len(watching.steps) <= 32


def test_equal_states_have_equal_numbers_when_none_is_kept(little_room):
    watching = monitor_of("G (a => F[12,12] b)", forgetful=True)

    def after(word):
        m = watching.start
        for a in word:
            m = watching.step(m, np.int64(2 + a))
        return m

    assert after([1] * 9 + [1, 0] * 6) == after([0, 1] * 20 + [1, 0] * 6) != after([1] * 12)


def test_a_deadline_for_either_of_two_needs_one_state_for_each_step_left():
    watching = monitor_of("G (a => (F<=30 b) | (F<=40 c))")
    states = [watching.start]
    for m in states:
        states += {watching.step(m, letter) for letter in range(8)} - set(states)
        assert len(states) <= 43


class Coins(gym.Env):
    observation_space, action_space = gym.spaces.MultiBinary(4), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(4, np.int8), {}

    def step(self, action):
        return (self.np_random.random(4) < 0.15).astype(np.int8), 0.0, False, False, {}


def test_a_rule_runs_on_past_the_limit_of_states(little_room):
    formula = "responds(obs[0]=1, obs[1]=1, 25) & responds(obs[2]=1, obs[3]=1, 30)"
    env, firsts = surefoot.Envelope(Coins(), [surefoot.Rule(formula, mode="watching")]), []
    for seed in range(20):
        env.reset(seed=seed)
        step, since, late = 0, [None, None], False
        while not late:
            obs, *_, info = env.step(0)
            step += 1
            for i, deadline in enumerate((25, 30)):
                since[i] = None if obs[2 * i + 1] else since[i] or (step if obs[2 * i] else None)
                late |= since[i] == step - deadline
            assert bool(info["violated_rules"]) == late
        firsts.append(step)
    assert sum(firsts) > 2000
