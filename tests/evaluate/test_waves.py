"""A model's waves must give the very episodes of the plain loop, which `copies=` selects."""

import math
import random
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models.model_kit import prism, walk
from random_prism import random_program

import surefoot
from surefoot import Branch, ModelEnv, PythonModel, SurefootError
from surefoot.core.network import Layer
from surefoot.models import stepping
from surefoot.models.find import model_of
from surefoot.policies.network_policy import network_policy
from surefoot.sampling.episode import Recorder
from surefoot.sampling.randomness import episode_seeds

SUMS = [
    "return",
    "return(0.9)",
    "length",
    "average(reward / 3 + step)",
    "total(terminated ? 0.1 : 0.7)",
    "highest(obs[0] - action)",
    "lowest(reward)",
    "last(obs[-1] * step)",
    "P=? [ return < -7 | length > 9 ]",
    "return / length",
]


def episodes(env, agent, texts, count=80, **options):
    """[episode, column]: the length, the return and each value. Or the error, as text."""
    with TemporaryDirectory() as folder:
        out, options = Path(folder) / "run", {"seed": 5, "workers": 1} | options
        try:
            results = surefoot.evaluate(env, agent, texts, episodes=count, out=out, **options)
        except SurefootError as error:
            return str(error).partition("\nThis was")[0]
        blocks = [block for _, block in surefoot.open_run(out).blocks()]
        rows = [np.column_stack([b.lengths, b.returns.round(9), b.values]) for b in blocks]
        return np.concatenate(rows), [each.notes for each in results]


def same_as_plain(env, agent, texts, count=80, *, in_waves=True, may_fail=False, **options):
    plain, played, episode = (
        episodes(env, agent, texts, count, copies=7, **options),
        [],
        Recorder.episode,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Recorder, "episode", lambda *args: played.append(1) or episode(*args))
        waves = episodes(env, agent, texts, count, **options)
    if isinstance(plain, str):
        assert may_fail and isinstance(waves, str), plain
    else:
        # The first block and the last may be too small for a wave.
        assert in_waves is None or (len(played) < count / 2) == in_waves
        np.testing.assert_array_equal(waves[0], plain[0])
        assert waves[1] == plain[1]
    return waves


@pytest.fixture(params=["table", "no table"])
def either_way(request, monkeypatch):
    if request.param == "no table":
        monkeypatch.setattr(stepping, "_MOST_TABLED", 0)


conditions = st.sampled_from(
    [
        *('"a"', '"b"', "x0>1", "action=0", "terminated", "truncated", "reward>1", "step>=4"),
        *('(action=0 & "a")', "(reward<1 | x0=0)", "(reward>0.6 & action!=0)", "obs[0]=1"),
    ]
)
formulas = st.recursive(
    conditions,
    lambda inner: (
        st.builds("{} ({})".format, st.sampled_from(["X", "F", "G", "!", "F<=3", "G[2,5]"]), inner)
        | st.builds(
            "({}) {} ({})".format, inner, st.sampled_from(["U", "W", "&", "|", "U<=6"]), inner
        )
    ),
    max_leaves=4,
)
EARNED = [
    'R{"cost"}=? [ C<=7 ]',
    'R{"time"}=? [ I=3 ]',
    "R=? [ I=0 ]",
    'R{"time"}=? [ Cdiscount=0.8 ]',
    'R{"cost"}=? [ F ("a" | step>5) ]',
    'T=? [ F ("b" | step>8) ]',
    *SUMS,
]


@settings(max_examples=60, deadline=None)
@given(
    st.integers(0, 10**6),
    st.lists(formulas.map("P=? [ {} ]".format), max_size=3),
    st.lists(st.sampled_from(EARNED), max_size=3, unique=True),
    st.sampled_from([None, 1, 12]),
    st.sampled_from(["cost", "-time"]),
    st.sampled_from([0, 1 << 22]),
)
def test_random_models_and_properties(number, probabilities, sums, limit, reward, tabled):
    options = {"open_choices": "uniform", "reward": reward, "max_steps": 15}
    options |= {"env_args": {"max_episode_steps": limit}} if limit else {}
    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(stepping, "_MOST_TABLED", tabled)
        path = Path(folder) / "random.prism"
        path.write_text(random_program(random.Random(number)))
        texts = list(dict.fromkeys([*probabilities, *sums, 'P=? [ F<=2 "a" ]']))
        model = surefoot.load_prism(path)
        in_waves = None if model.absorbing(model.initial()[0])[0] else True
        same_as_plain(path, "random", texts, 70, in_waves=in_waves, may_fail=True, **options)


def juggler(**changes):
    """Several words a state, branches that change many variables or none, and odd probabilities."""
    names = [f"v{i}" for i in range(4)]

    def step(state, action):
        bold = np.where(state.v0 % 3 == 0, 0.0, 0.3)
        return [
            Branch(bold, v0=state.v0 - 1, reward={"gain": state.v1 / 7, "time": 1}),
            Branch(0.4 - bold, **{name: (state[name] * 5 + 3) % 2**30 for name in names}),
            Branch(0.25, reward={"time": 0.1}, terminated=state.v3 % 4 == 1),
            Branch(0.35, v3=np.minimum(state.v3 + 1.0 + (action == "b"), 99), up=~state.up),
        ]

    options = {
        "variables": dict.fromkeys(names, (0, 2**30)) | {"up": bool},
        "initial": [(p, dict.fromkeys(names, v) | {"up": False}) for p, v in ((0.3, 0), (0.7, 4))],
        "actions": ["a", "b"],
        "rewards": ["gain", "time"],
        "labels": {"goal": lambda state: state.v3 % 5 == 2, "odd": "mod(v0, 2)=1"},
        "horizon": 150,
    }
    return PythonModel(step=step, **options | changes)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("make", [walk, juggler])
def test_python_models(make):
    texts = [*SUMS, 'P=? [ !"odd" U<=2 "goal" ]', "P=? [ responds(action=0, action=1, 2) ]"]
    same_as_plain(make(), "random", texts, 300)
    same_as_plain(make(), "random", ['P=? [ F<=3 "goal" ]', "R=? [ C<=2 ]"])


@pytest.mark.usefixtures("either_way")
def test_an_absorbing_state_goes_on_earning(tmp_path):
    texts = ['R{"height"}=? [ C<=9 ]', 'R{"height"}=? [ Cdiscount=0.5 ]', 'R{"height"}=? [ I=6 ]']
    same_as_plain(prism(tmp_path), "random", texts, 200)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("stochastic", [False, True])
@pytest.mark.parametrize("outputs", ["logits", "values"])
def test_a_network_that_is_held_to_the_enabled_actions(outputs, stochastic):
    env = ModelEnv(walk(horizon=40))
    layer = Layer(
        np.array([[0.5, -0.25], [-1, 1]], np.float32), np.zeros(2, np.float32), "identity"
    )
    agent = network_policy(
        [layer], env.observation_space, env.action_space, outputs=outputs, observes=["x", "tired"]
    )
    if outputs == "logits" or not stochastic:
        same_as_plain(env, agent, SUMS, stochastic=stochastic, disabled="best")


TABLES = [
    ("FrozenLake-v1", {}, ['"hole"', '"wall"', "row>col", '"goal"']),
    ("FrozenLake-v1", {"desc": ["SFFH", "FSFG"], "is_slippery": False}, ['"wall"', "s=5"]),
    ("FrozenLake-v1", {"map_name": "8x8", "success_rate": 0.7}, ['"wall"', "obs>20"]),
    ("CliffWalkingSlippery-v1", {"max_episode_steps": 40}, ['"cliff"', "row=0", "col>2"]),
    ("Taxi-v4", {"is_rainy": True, "max_episode_steps": 150}, ["passenger=4", "taxi_row=0"]),
]


@pytest.mark.parametrize(("name", "arguments", "labels"), TABLES)
def test_gymnasiums_tables_give_the_episodes_of_the_real_environment(name, arguments, labels):
    texts = ["return(0.9)", "total(obs * action)", "last(s)", "P=? [ F G truncated ]"]
    for label in labels:
        texts += [f"P=? [ X G<=4 !({label}) ]", f"P=? [ F G ({label}) ]", f"total({label})"]
    same_as_plain(name, "random", texts, 150, env_args=arguments)
    same_as_plain(name, "random", f"P=? [ F<=3 {labels[0]} ]", env_args=arguments)


def test_a_changed_table_is_heeded():
    lake = gym.make("FrozenLake-v1")
    lake.unwrapped.P[0] = {action: [(0.5, 15, 7, True), (0.5, 5, 0, True)] for action in range(4)}
    found, _ = same_as_plain(lake, "random", "return")
    assert set(found[:, 2]) == {0, 7}
    lake.unwrapped.P[0] = {action: [(0.2, 15, n, True) for n in range(5)] for action in range(4)}
    found, _ = same_as_plain(lake, "random", "return", in_waves=False)
    assert set(found[:, 2]) == set(range(5))


def test_what_is_not_in_the_table_is_left_to_the_environment():
    same_as_plain(
        "Taxi-v4", "random", "return", 9, in_waves=False, env_args={"fickle_passenger": True}
    )
    same_as_plain("FrozenLake-v1", "random", "total(info.prob)", in_waves=False)


ROUTE = np.array([0, 3, 3, 3, 0, 0, 2, 0, 3, 1, 0, 0, 0, 2, 1, 0])


def test_functions_that_keep_nothing_play_in_waves():
    def careful(obs, mask):
        _, tired = obs
        return "rest" if tired and all(mask[i] for i in range(2)) else "walk"

    same_as_plain(walk(), careful, SUMS)
    same_as_plain("FrozenLake-v1", lambda s: int(ROUTE[s]), "return")
    same_as_plain("Taxi-v4", lambda s, mask: np.flatnonzero(mask)[s % mask.sum()], "total(obs)")


def remembering_functions():
    steps, box, array, path = 0, [0], np.zeros(1, int), []

    def by_name(s):
        nonlocal steps
        steps = steps + 1 if s else 0
        return 1 + steps % 2

    def by_entry(s):
        box[0] = box[0] + 1 if s else 0
        return 1 + box[0] % 2

    def in_place(s, own=array):
        own += 1 if s else -own
        return 1 + own[0] % 2

    def by_method(s):
        path.append(s) if s else path.clear()
        return 1 + len(path) % 2

    return [by_name, by_entry, in_place, by_method, lambda s: by_entry(s)]


@pytest.mark.parametrize("agent", remembering_functions())
def test_a_function_that_remembers_plays_one_episode_after_another(agent):
    same_as_plain("FrozenLake-v1", agent, "length", in_waves=False)


@pytest.mark.parametrize("source", [np.random, np.random.default_rng(1), random])
def test_an_agent_that_draws_by_itself_is_left_to_the_plain_loop(source, monkeypatch):
    class Coin:
        def predict(self, obs, **_):
            return np.array([int(4 * source.random()) if s == 10 else 2 - s % 2 for s in obs]), None

    played, episode = [], Recorder.episode
    monkeypatch.setattr(Recorder, "episode", lambda *args: played.append(1) or episode(*args))
    episodes("FrozenLake-v1", Coin(), "length", 200)
    assert len(played) >= 200


def test_a_stored_episode_is_replayed_and_played_on(tmp_path):
    options = {"episodes": 40, "seed": 2, "out": tmp_path / "run"}
    surefoot.evaluate(juggler(), "random", "P=? [ F<=2 up ]", **options)
    env, further = ModelEnv(juggler()), 0
    for number in range(0, 40, 3):
        shown = surefoot.replay(tmp_path / "run", number, env=juggler())
        obs, over = env.reset(seed=shown.seed)[0], False
        for moment in shown.steps[:-1]:
            assert moment.observation == obs.tolist() and not over
            obs, _, *flags, _ = env.step(moment.action)
            over = any(flags)
        assert over
        further += len(shown.steps) - 1 - shown.length
    assert further > 0


def test_a_table_as_a_model():
    env = ModelEnv(model_of(gym.make("Taxi-v4", is_rainy=True, max_episode_steps=30)))
    same_as_plain(env, "random", ["return", "total(obs)", "P=? [ F reward<-5 ]"])


@pytest.mark.parametrize("name", ["Philosophers", "JobShop", "Trains"])
def test_teams(name):
    env = gym.make(f"surefoot.envs:surefoot/{name}-v0", max_episode_steps=40)
    texts = ["return", "total(action[1])", "P=? [ F<=20 over ]", "P=? [ G action[0]<2 ]"]
    for agent in ("random", env.unwrapped.shipped_team):
        same_as_plain(env, agent, texts, 20)


def test_a_formula_with_many_conditions():
    ladder = " & ".join(f"(F (mod(v3 + step, 11)={i}))" for i in range(8))
    guards = " & ".join(f"(G (v0={i} => X v0!={i + 100}))" for i in range(40))
    same_as_plain(juggler(), "random", [f"P=? [ {ladder} ]", f"P=? [ {guards} ]"], 99)


def test_an_episode_is_the_one_that_the_environment_gives():
    class First:
        def predict(self, obs, **_):
            return np.zeros(len(obs), int), None

    found, _ = same_as_plain(juggler(), First(), "last(v0)", observe="declared")
    env = ModelEnv(juggler())
    for seed, (length, _, last) in zip(episode_seeds(5, 0, 80), found, strict=True):
        env.reset(seed=seed)
        steps = [env.step(0)]
        while not any(steps[-1][2:4]):
            steps.append(env.step(0))
        assert (len(steps), steps[-1][0][0]) == (length, last)


@pytest.mark.parametrize("number", range(6))
def test_estimates_agree_with_exact_values(tmp_path, number):
    path = tmp_path / "chain.prism"
    path.write_text(random_program(random.Random(number), "dtmc"))
    texts = ['P=? [ "a" U<=5 "b" ]', 'P=? [ G<=4 !"a" ]', 'R{"cost"}=? [ C<=6 ]']
    found, _ = episodes(path, "random", texts, 20_000)
    for exact, samples in zip(surefoot.verify(path, None, texts), found.T[2:], strict=True):
        slack = 4.5 * samples.std() / math.sqrt(len(samples)) + 1e-3
        assert samples.mean() == pytest.approx(exact.value, abs=slack)


def test_identical_episodes_are_noted(tmp_path):
    model = prism(tmp_path, "dtmc module m x : [0..3]; [] x<3 -> (x'=x+1); endmodule")
    _, notes = same_as_plain(model, "random", ["length", "P=? [ F x=9 ]"])
    assert "identical" in notes[0][-1]


def test_episodes_cut_at_max_steps_are_unknown():
    found, _ = same_as_plain(walk(), "random", 'P=? [ F "goal" ]', max_steps=5)
    assert 0 < np.isnan(found[:, 2]).sum() < len(found)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(
    ("commands", "text", "words"),
    [
        ("[a] x<9 -> 0.5:(x'=x+1) + 0.5:true; [b] x>5 -> (x'=0);", "length", "needs the whole"),
        ("[a] true -> 0.5:(x'=x+1) + 0.5:true;", "P=? [ G<=50 x<20 ]", "range"),
        ("[a] x<9 -> (x'=x+1); [a] x=4 -> (x'=0);", "length", "open-choices"),
        ("[a] x<9 -> 0.5:(x'=x+1) + 0.5:true;", "length within [0, 20]", "outside its range"),
        ("[a] x<9 -> (x'=x+1);", "total(1 / (x - 4))", "came out as inf"),
    ],
)
def test_a_fault_is_worded_by_the_plain_loop(tmp_path, commands, text, words):
    model = prism(tmp_path, f"mdp module m x : [0..9]; {commands} endmodule")
    with pytest.raises(SurefootError, match=rf"(?s){words}.*episode with seed"):
        surefoot.evaluate(model, "random", text, episodes=99, seed=1, max_steps=60, workers=1)


@pytest.mark.usefixtures("either_way")
def test_a_disabled_action_is_refused_though_an_unnamed_command_could_run(tmp_path):
    class Second:
        def predict(self, obs, **_):
            return np.ones(len(obs), int), None

    commands = "[] x<9 -> (x'=x+1); [a] x=7 -> (x'=8); [b] x=9 -> true;"
    model = prism(tmp_path, f"mdp module m x : [0..9]; {commands} endmodule")
    with pytest.raises(SurefootError, match=r"'b' is disabled in the state \(x=7\)"):
        surefoot.evaluate(model, Second(), "length", episodes=50, max_steps=60, observe="x")


def test_faults_that_no_episode_meets_stay_unseen(tmp_path):
    model = prism(
        tmp_path, "dtmc module m x : [0..9]; [] x!=5 -> 0.5:(x'=x+1) + 0.5:true; endmodule"
    )
    same_as_plain(model, "random", "length")


def test_what_changes_a_step_is_heeded():
    class Doubled(ModelEnv):
        def step(self, action):
            obs, reward, *rest = super().step(action)
            return obs, 2 * reward, *rest

    wrapped = gym.wrappers.TransformReward(ModelEnv(walk()), lambda reward: 2 * reward)
    plain, _ = episodes(walk(), "random", "return")
    for env in (Doubled(walk()), wrapped):
        found, _ = same_as_plain(env, "random", "return", in_waves=False)
        np.testing.assert_array_equal(found[:, 2], 2 * plain[:, 2])


def test_workers_change_nothing():
    one, two = (episodes(juggler(), "random", "return", 40_000, workers=n)[0] for n in (1, 2))
    np.testing.assert_array_equal(one, two)


def test_a_hang_in_a_wave_names_its_seed():
    def step(state, _):
        while (state.x == 90).any():
            time.sleep(0.01)
        return [Branch(0.5, x=state.x + 1), Branch(0.5)]

    model = PythonModel({"x": (0, 2**30)}, {"x": 0}, step, horizon=900)
    with pytest.raises(SurefootError, match=r"(?s)did not return.*the episode with seed"):
        surefoot.evaluate(model, "random", "length", episodes=20, workers=1, step_timeout=0.5)


def test_a_step_that_was_patched_in_its_class_is_what_plays(monkeypatch):
    from gymnasium.envs.toy_text import FrozenLakeEnv

    stock = FrozenLakeEnv.step

    def step(self, action):
        obs, reward, *rest = stock(self, action)
        return obs, 7 * reward, *rest

    def mean():
        return surefoot.evaluate("FrozenLake-v1", "random", "return", episodes=999, seed=1)[0].value

    before = mean()
    monkeypatch.setattr(FrozenLakeEnv, "step", step)
    assert mean() == pytest.approx(7 * before) and before > 0


def test_a_chain_needs_no_agent(tmp_path):
    path = tmp_path / "coin.prism"
    path.write_text("dtmc module m x:[0..2]; [] x=0 -> 0.25:(x'=1) + 0.75:(x'=2); endmodule")
    [result] = surefoot.evaluate(path, None, "P=? [ F x=1 ]", seed=1, out=tmp_path / "run")
    assert result.lower < 0.25 < result.upper
    assert surefoot.replay(tmp_path / "run", episode=0) is not None


def test_a_count_says_which_action_it_pairs_with_what_is_seen():
    texts = ["total(obs=4 & action=1)", "total(action=1)", "P=? [ F (obs=4 & action=1) ]"]
    results = surefoot.evaluate("FrozenLake-v1", "random", texts, episodes=20)
    assert [any("led to" in note for note in each.notes) for each in results] == [1, 0, 0]
