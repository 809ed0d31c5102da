"""Surefoot's internals do not count towards a run's identity. All that its objects mean does."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import gymnasium as gym
import numpy as np
import pytest
from stored.releases import BRIEF, CAR, HOLE, LAKE, LAKE_ACTIONS

import surefoot
from surefoot import Member, Rule, SurefootError
from surefoot.api.running.meanings import MEANINGS
from surefoot.attacks.denoiser import load_denoiser

HERE = Path(__file__).parent
SLOW = Rule("G !(obs[1] > 0.03 & action=2)", safe_action=1)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(HERE / "0.1.0", tmp_path / "kept"))


def resume(env=CAR, agent="car.npz", properties="P=? [ F<=1 terminated ]", **options):
    options = {"episodes": 2, "seed": 1, "workers": 1, "out": "run", "resume": True} | options
    return surefoot.evaluate(env, agent, properties, **options)


@pytest.mark.parametrize("name", MEANINGS)
def test_each_meaning_is_of_a_class_that_exists(name):
    if "sb3" in name:
        pytest.importorskip("stable_baselines3")
    assert resolve_name(f"surefoot.{name}").__module__ == f"surefoot.{name.partition(':')[0]}"


RENAMED = {
    "NetworkPolicy": "DensePolicy",
    "GradientAttacked": "Pushed",
    "Denoised": "Cleaned",
    "FunctionPolicy": "Caller",
    "RulesGuard": "Warden",
    "PruningGuard": "Pruner",
    "Holds": "Truth",
    "_check": "_checking",
    "_rails": "_tracks",
    "_book": "_volume",
    "_memo": "_learnt",
    "_own": "_declared",
    "takes_masks": "reads_masks",
    "reward_sign": "reward_factor",
}
SCRIPT = """
import gymnasium, surefoot

CAR, LAKE = "MountainCar-v0", "FrozenLake-v1"

car = gymnasium.make(CAR)
loaded = surefoot.load_policy("car.npz", car.observation_space, car.action_space)
model = surefoot.PythonModel(
    {"x": (0, 2)}, {"x": 0}, lambda s, a: surefoot.Branch(1, x=2), actions=["go"], ended="x>0"
)
subjects = [
    (CAR, "car.npz", {"attack": "fgsm:0.001", "denoiser": "denoiser.npz", "rules": "rules.json"}),
    (CAR, loaded, {}),
    (LAKE, lambda obs: 0, {"shield": "shield.npz"}),
    (model, "random", {}),
    ("surefoot/Philosophers-v0", "team.toml", {}),
]
for number, (env, agent, options) in enumerate(subjects):
    options |= {"episodes": 2, "seed": 1, "workers": 1, "out": f"run{number}", "resume": True}
    surefoot.evaluate(env, agent, ["length", "P=? [ F terminated ]"], **options)
print(type(loaded).__name__)
"""


def test_runs_resume_after_classes_and_attributes_were_renamed(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    later = shutil.copytree(Path(surefoot.__file__).parent, tmp_path / "surefoot", ignore=ignored)
    pattern, met = re.compile(rf"\b({'|'.join(RENAMED)})\b"), set()
    for path in later.rglob("*.py"):
        met.update(pattern.findall(text := path.read_text("utf-8")))
        path.write_text(pattern.sub(lambda found: RENAMED[found[0]], text), "utf-8")
    assert met == set(RENAMED)
    for first, name in (("", "NetworkPolicy"), (str(tmp_path), "DensePolicy")):
        env = os.environ | {"PYTHONPATH": first}
        done = subprocess.run([sys.executable, "-c", SCRIPT], env=env, capture_output=True)
        assert done.stdout.decode().split() == [name], done.stderr.decode()


def left(obs):
    return 0


def right(obs):
    return 1


def rules(**change):
    return {"rules": replace(SLOW, **change)}


def table(name):
    return {"env": "surefoot/Philosophers-v0", "agent": name}


@pytest.mark.parametrize(
    ("first", "second", "named"),
    [
        ({}, {"attack": "fgsm:1e-9"}, "agent"),
        ({"attack": "fgsm:1e-9"}, {"attack": "fgsm:2e-9"}, "agent"),
        ({"attack": "fgsm:1e-9"}, {"attack": "pgd:1e-9"}, "agent"),
        ({}, {"denoiser": "denoiser.npz"}, "agent"),
        ({"agent": "random"}, {}, "agent"),
        (table([left, right, left]), table([left, right, right]), "agent"),
        (table([left] * 3), table([left, left, Member(left, observes=["h0"])]), "agent"),
        (
            table([left] * 3) | {"attack": "noise:0.1", "attacked_members": [0]},
            table([left] * 3) | {"attack": "noise:0.1", "attacked_members": [1]},
            "agent",
        ),
        (table("random"), table("random") | {"env_args": {"n": 4}}, "environment"),
        ({}, {"env_args": {"max_episode_steps": 199}}, "environment"),
        ({}, rules(), "shield or rules"),
        (rules(), rules(formula="G !(obs[1] > 0.031 & action=2)"), "shield or rules"),
        (rules(), rules(context="obs[0] < 0"), "shield or rules"),
        (rules(), rules(safe_action=0), "shield or rules"),
        (rules(), rules(mode="shaping", safe_action=None), "shield or rules"),
        (rules(), rules(violated=-1), "shield or rules"),
        ({}, {"properties": "P=? [ F<=2 terminated ]"}, "properties"),
        (
            {"properties": ['label "far" = obs[0] > 5;', 'P=? [ F<=1 "far" ]']},
            {"properties": ['label "far" = obs[0] > 6;', 'P=? [ F<=1 "far" ]']},
            "properties",
        ),
    ],
)
def test_a_change_that_these_episodes_need_not_show_is_refused(first, second, named):
    assert resume(**first) == resume(**first)
    with pytest.raises(SurefootError, match=f"stored run: the {named}\\."):
        resume(**second)


def test_a_shield_counts_by_its_content():
    lake = {"env": LAKE, "agent": LAKE_ACTIONS, "properties": HOLE, "env_args": BRIEF}
    first = resume(**lake, shield="budget.npz")
    assert resume(**lake, shield=surefoot.load_shield("budget.npz")) == first
    other = surefoot.shield(LAKE, 'G !"hole"', goal='F "goal"', risk=0.11, env_args=BRIEF)
    with pytest.raises(SurefootError, match=r"stored run: the shield or rules\."):
        resume(**lake, shield=other)


def test_objects_count_by_their_weights():
    def objects():
        car = gym.make(CAR)
        policy = surefoot.load_policy("car.npz", car.observation_space, car.action_space)
        return {"agent": policy, "denoiser": load_denoiser("denoiser.npz")}

    assert resume(**objects()) == resume(**objects())
    for name in ("agent", "denoiser"):
        changed = objects()
        changed[name].network.layers[0].bias[0] += 1e-6
        with pytest.raises(SurefootError, match=r"stored run: the agent\."):
            resume(**changed)


def test_a_file_that_is_saved_over_while_it_loads_matches_nothing():
    other = dict(np.load("car.npz"))
    max(other.values(), key=lambda each: each.ndim)[0, 0] = 1e-9
    np.savez("other.npz", **other)
    saving = [True]

    def perceive(obs, info):
        if saving and saving.pop():
            shutil.copy("other.npz", "car.npz")
        return {}

    resume(perceive=perceive)
    with pytest.raises(SurefootError, match=r"stored run: the agent\."):
        resume(perceive=perceive)


def test_an_agent_of_the_library_counts_with_its_statistics():
    sb3 = pytest.importorskip("stable_baselines3")
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    vector = VecNormalize(DummyVecEnv([lambda: gym.make(CAR)]))
    model = sb3.A2C("MlpPolicy", vector, seed=0, policy_kwargs={"net_arch": [4]}).learn(10)
    Path("agent").mkdir()
    model.save("agent/model.zip")
    vector.save("agent/vec_normalize.pkl")
    agents = {"live": model, "file": "agent/model.zip"}
    first = {out: resume(agent=each, out=out) for out, each in agents.items()}
    loaded = sb3.A2C.load("agent/model.zip", vector, force_reset=False)
    assert resume(agent=loaded, out="live") == first["live"]
    assert resume(agent="agent", out="file") == first["file"]
    for out, each in agents.items():
        with pytest.raises(SurefootError, match=r"stored run: the agent\."):
            resume(agent=each, out=out, stochastic=True)
    vector.obs_rms.mean += 1e-9
    vector.save("agent/vec_normalize.pkl")
    for out, each in agents.items():
        with pytest.raises(SurefootError, match=r"stored run: the agent\."):
            resume(agent=each, out=out)
    assert resume(vector, "random") == resume(vector, "random")
    vector.obs_rms.mean += 1e-9
    with pytest.raises(SurefootError, match=r"stored run: the environment\."):
        resume(vector, "random")


def test_a_text_that_happens_to_name_a_file_is_still_that_text():
    for name in ("a", "b"):
        Path(name).touch()
    resume(properties="P=? [ F<=1 (info.a ?? false) ]")
    with pytest.raises(SurefootError, match=r"stored run: the properties\."):
        resume(properties="P=? [ F<=1 (info.b ?? false) ]")


def test_the_code_that_a_team_file_names_counts():
    Path("team.toml").write_text('[[member]]\npolicy = "own.py:act"\nobserves = "own.py:see"\n' * 3)
    code = "def act(seen): return 0\ndef see(obs): return min(obs[1], {})"
    Path("own.py").write_text(code.format(50))
    assert resume(**table("team.toml")) == resume(**table(Path("team.toml").absolute()))
    Path("own.py").write_text(code.format(51))
    with pytest.raises(SurefootError, match=r"stored run: the agent\."):
        resume(**table("team.toml"))


def test_the_code_that_a_trusted_file_imports_counts(monkeypatch):
    sb3 = pytest.importorskip("stable_baselines3")
    Path("own_activation.py").write_text(
        "import torch\nTOP = 50\n"
        "class Capped(torch.nn.Module):\n def forward(self, x): return x.clamp(max=TOP)"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    module = import_module("own_activation")
    sb3.A2C("MlpPolicy", CAR, policy_kwargs={"activation_fn": module.Capped}).save("own.zip")
    assert resume(agent="own.zip", trust=True) == resume(agent="own.zip", trust=True)
    module.TOP = 51
    with pytest.raises(SurefootError, match=r"stored run: the agent\."):
        resume(agent="own.zip", trust=True)


def test_weights_beside_an_onnx_file_count():
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    make, real = onnx.helper, onnx.TensorProto.FLOAT
    graph = make.make_graph(
        [make.make_node("MatMul", ["obs", "w"], ["values"])],
        "agent",
        [make.make_tensor_value_info("obs", real, [None, 2])],
        [make.make_tensor_value_info("values", real, [None, 3])],
        [onnx.numpy_helper.from_array(np.eye(2, 3, dtype=np.float32), "w")],
    )
    model = make.make_model(graph, ir_version=8, opset_imports=[make.make_opsetid("", 17)])
    onnx.save(model, "a.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    assert resume(agent="a.onnx", outputs="values") == resume(agent="a.onnx", outputs="values")
    (np.eye(2, 3, dtype=np.float32) * np.float32(1.0001)).tofile("w.bin")
    with pytest.raises(SurefootError, match=r"stored run: the agent\."):
        resume(agent="a.onnx", outputs="values")
