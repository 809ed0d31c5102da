"""Plain Python and compiled code give the same bits and the same errors."""

import dataclasses
import json
import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prism.test_bytecode import FORMULAS, VALUES, VARIABLES, expression
from prism_search import reachable, read
from random_prism import random_program
from solve.brute_force import Model

import surefoot
from surefoot.core.kernels.allowance import plain_kernels
from surefoot.exact.explore.table import Table
from surefoot.exact.solve import queries

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SEEDS = st.integers(0, 2**32)


def bits(value):
    if isinstance(value, np.ndarray):
        # The sign of a NaN means nothing.
        known = np.where(np.isnan(value), np.nan, value) if value.dtype == float else value
        return value.dtype, value.shape, known.tobytes()
    if isinstance(value, list | tuple):
        return [bits(each) for each in value]
    if dataclasses.is_dataclass(value):
        return bits([getattr(value, field.name) for field in dataclasses.fields(value)])
    return repr(value)


def outcome(work):
    try:
        return bits(work())
    except surefoot.SurefootError as error:
        return type(error), str(error)


def agreed(work):
    compiled = outcome(work)
    with plain_kernels(always=True):
        assert outcome(work) == compiled
    return compiled


def test_small_cases_of_the_benchmark_set(data):
    folder, names = data / "qvbs", ("cases.json", "cases_bounded_derived.json")
    cases = [case for name in names for case in json.loads((folder / name).read_text())]
    small = [case for case in cases if case.get("states", 10**9) < 3000]
    assert len(small) > 20
    for case in small:
        constants = dict(pair.split("=") for pair in case["constants"].split(",") if pair)
        arguments = Path(folder / case["model"]), None, case["property"]
        agreed(lambda: surefoot.verify(*arguments, constants=constants))  # noqa: B023


@settings(max_examples=40)
@given(SEEDS)
def test_random_programs(seed):
    text = random_program(random.Random(seed), "mdp" if seed % 3 else "dtmc")
    properties = [
        'Pmax=? [ "a" U "b" ]',
        'Pmin=? [ F<=7 "a" ]',
        'Pmax=? [ (F "a") & (G "b") ]',
        'R{"cost"}min=? [ F "b" ]',
        'R{"cost"}max=? [ Cdiscount=0.9 ]',
    ]

    def steps():
        model = read(text)
        states = reachable(model)
        chosen = np.arange(len(states)) % max(1, len(model.actions))
        return (
            model.expand(states, None, model.reward_names),
            model.expand(states, chosen),
            model.enabled(states),
            model.absorbing(states),
            model.state_rewards(states, "time"),
        )

    agreed(steps)
    assert len(agreed(lambda: surefoot.verify(read(text), None, properties, witness=True))) == 5


def each_value(model, values):
    evaluate = model.evaluator([model.scope.names["f"]])
    states = model.packing.pack(np.array(values))
    return lambda: [outcome(lambda: evaluate(state[None])) for state in states]  # noqa: B023


@settings(max_examples=200)
@given(SEEDS, st.sampled_from("IDB"))
def test_random_expressions(seed, kind):
    text = expression(random.Random(seed), kind, 3)
    model = read(f"{FORMULAS} formula f = {text}; module m {VARIABLES} endmodule")
    agreed(each_value(model, VALUES[seed % 7 :: 7]))


REALS = "0.0 (-x*0.0) 1.0 -1.0 0.5 -0.5 -3.0 3.7 709.779 1e308 -1e308 5e-324 (1/x) (-1/x) (x/x)"
INTEGERS = "0 1 -1 2 -2 -7 53 54 1025 9007199254740991 -9007199254740991"


@pytest.mark.parametrize(
    ("form", "numbers"),
    [(form, REALS) for form in ("a/b", "a*b", "pow(a,b)", "log(a,b)", "min(a,b)", "max(a,b)")]
    + [(f"{name}(a)*b", REALS) for name in ("sqrt", "exp", "floor", "ceil", "round")]
    + [(form, INTEGERS) for form in ("a*b", "a+b", "pow(a,b)", "mod(a,b)", "a/b")],
)
def test_numbers_at_the_edges(form, numbers):
    *others, last = numbers.split()
    a, b = ("".join(f"{v}={k} ? {n} : " for k, n in enumerate(others)) + last for v in "ij")
    model = read(
        f"formula a = {a}; formula b = {b}; formula f = {form};"
        "module m x:[0..1]; i:[0..20]; j:[0..20]; endmodule"
    )
    count = len(others) + 1
    agreed(each_value(model, [(0, i, j) for i in range(count) for j in range(count)]))


@pytest.mark.parametrize(
    "body",
    [
        "[] true -> (x'=x+1); endmodule",
        "[] true -> 0.5:(x'=1) + x/4:(x'=0); endmodule",
        "[] true -> (1-2*x):(x'=1) + 2*x:(x'=0); endmodule",
        "[] true -> x/x:(x'=1); endmodule",
        "[] mod(3,x)=0 -> (x'=1); endmodule",
        "[] true -> (x'=floor(1/x)); endmodule",
        "[] true -> (x'=1); endmodule rewards true : 1/x; endrewards",
    ],
)
def test_faults(body):
    def explore():
        model = read(f"module m x:[0..2]; {body}")
        return model.expand(reachable(model), None, model.reward_names)

    _, message = agreed(explore)
    assert "in the state (x=" in message


def test_the_top_bit_of_a_word():
    commands = "".join(f"[a{i:03}] mod(z,3)={i % 3} -> (z'=mod(z+{i},8));" for i in range(130))
    text = f"""module m x:[0..{2**31 - 1}]; y:[-1..{2**30 - 2}]; z:[0..7]; w:[0..3]; {commands}
        [] true -> 0.5:(z'=7)&(w'=3) + 0.5:(z'=0)&(y'={2**30 - 2}); endmodule"""
    assert (reachable(read(text)) >> np.uint64(63)).any()
    agreed(lambda: read(text).expand(reachable(read(text))))
    agreed(lambda: surefoot.verify(read(text), None, "Pmax=? [ F<=2 z=7 & w=3 ]"))


@given(st.integers(1, 3), st.lists(st.integers(0, 2**64 - 1), min_size=3, max_size=40))
def test_a_table_can_be_filled_one_way_and_read_the_other(words, numbers):
    keys = np.array(numbers[: len(numbers) // words * words], np.uint64).reshape(-1, words)
    table = Table(words)
    with plain_kernels(always=True):
        given = table.add(keys)
    assert table.find(keys).tolist() == given.tolist()
    assert table.keys[given].tolist() == keys.tolist()


@given(SEEDS, st.booleans(), st.sampled_from([(1, 2, 3), (1, 1, 10**9, 10**20)]))
def test_solvers(seed, maximize, weights):
    model = Model(seed, (0, -1, 1, 3), weights)
    mdp, rewards, how = model.mdp, model.rewards, {"maximize": maximize, "policy": True}
    agreed(lambda: queries.reach(mdp, model.target, avoid=model.avoid, **how))
    agreed(lambda: queries.reward_until(mdp, rewards, model.target, **how))
    agreed(lambda: queries.total_reward(mdp, rewards, **how))
    agreed(lambda: queries.sweep(mdp, model.target, 5, rewards=rewards, gamma=0.9, **how))


def test_a_risk_budget():
    def best():
        options = {"goal": 'F "goal"', "risk": 0.1, "env_args": {"max_episode_steps": 12}}
        return surefoot.shield("FrozenLake-v1", 'G !"hole"', **options).costs.best_shielded

    assert float(agreed(best)) > 0
