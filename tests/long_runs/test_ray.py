"""The command and the library on a real cluster of two nodes."""

import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest
from faulty import finished, is_running, run, sampling, seed_of, started, wait_until, walk
from ray_cluster import RayCluster

import surefoot
from surefoot import SurefootError
from surefoot.sampling.places.carrying import shipping

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not find_spec("ray"), reason="needs Ray, and process groups"
)


@pytest.fixture(scope="module")
def cluster():
    with RayCluster([1, 1]) as cluster:
        yield cluster


def on(cluster, arguments, **options):
    return started([*arguments, "--ray", cluster.address], variables=cluster.variables, **options)


def leftovers(cluster):
    return list(cluster.folder.glob("surefoot-*"))


def test_a_node_killed_half_way_changes_nothing(cluster, tmp_path):
    node = cluster.nodes[-1]
    with on(cluster, walk(episodes=2500, pause=0.001, marks=tmp_path)) as process:
        theirs = lambda: {each.pid for each in node.children(recursive=True)}  # noqa: E731
        wait_until(lambda: theirs() & set(sampling(tmp_path)), process)
        for each in (process, *cluster.processes()):
            for line in each.net_connections() if each.is_running() else ():
                ends = {end.ip for end in (line.laddr, line.raddr) if end}
                assert ends <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
        assert process.poll() is None
        cluster.kill(node)
        # It joins a run that is under way.
        cluster.add_node()
        status, printed, _ = finished(process)
    assert (status, printed) == run(walk("--workers", 1, episodes=2500))[:2]
    assert not leftovers(cluster)


PROJECT = {
    "envs/main.py": """
import json
from pathlib import Path
import gymnasium as gym
import physics.wind
def make():
    from late import bonus
    scale = json.loads((Path(__file__).parent / "scale.json").read_text())
    gain = float(open(scale["file"]).read()) * float(open(f"maps/level{1 + 1}.txt").read())
    return gym.wrappers.TransformReward(gym.make("mine:Mine-v0"), lambda r: r * gain + bonus)
""",
    "envs/late.py": "bonus = 0.25",
    "envs/scale.json": '{"file": "data/gain.dat"}',
    "envs/physics/__init__.py": "",
    "envs/physics/wind.py": "",
    "mine.py": """
import gymnasium as gym
from gymnasium.envs.classic_control import CartPoleEnv
class Mine(CartPoleEnv): pass
gym.register("Mine-v0", "mine:Mine", max_episode_steps=20)
""",
    "data/gain.dat": "3",
    "maps/level2.txt": "0.5",
    "script.py": """
import os, sys
import gymnasium as gym, ray, surefoot
gym.register("Scripted-v0", lambda: gym.make("FrozenLake-v1").unwrapped, max_episode_steps=9)
turn = 1
cases = [
    ("envs/main.py:make", "pole.npz", "return"),
    (lambda: gym.make("Scripted-v0"), lambda obs: (obs + turn) % 4, "length"),
    ("coin.prism", "random", "P=? [ F x=1 ]"),
]
def evaluate(case, **place):
    return surefoot.evaluate(*case, episodes=40, seed=1, **place)
here = [evaluate(case, workers=1) for case in cases]
ray.init(sys.argv[1], log_to_driver=False)
put = ray.put
def put_and_hide(parcel):
    # The nodes are on this machine, and must not find the files where they were.
    os.rename(folder, folder + "-hidden")
    return put(parcel)
ray.put, folder = put_and_hide, os.getcwd()
for case, expected in zip(cases, here):
    assert evaluate(case, ray="auto") == expected
    os.rename(folder + "-hidden", folder)
assert ray.is_initialized()
print(here[0].to_json())
""",
    "coin.prism": "mdp module m x:[0..2]; [a] x=0 -> 0.3:(x'=1) + 0.7:(x'=2); endmodule",
}


def test_the_users_files_are_shipped_over_the_programs_own_connection(cluster, tmp_path):
    project = tmp_path / "project"
    for name, text in PROJECT.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    shutil.copy(files("surefoot") / "agents" / "cartpole.npz", project / "pole.npz")
    status, printed, err = run(
        [cluster.address], program=["script.py"], variables=cluster.variables, cwd=project
    )
    assert status == 0, err
    assert printed["results"][0]["value"] == 20 * (3 * 0.5 + 0.25)


def test_a_crash_on_a_node_ends_the_run_with_its_seed(cluster):
    at = seed_of(100)
    with on(cluster, walk(how="segfault", at=at)) as process:
        status, printed, err = finished(process)
    assert status == 2 and "SIGSEGV" in err and f"env.reset(seed={at})" in err
    assert 64 < printed["results"][0]["episodes"] <= 100


def test_sigterm_cancels_the_tasks_and_leaves_the_cluster_running(cluster, tmp_path):
    def busy():
        return sum(psutil.Process(pid).cpu_times().user for pid in sampling(tmp_path))

    # One task at a time, so the blocks before the one that is stuck have arrived.
    arguments = walk("--workers", 1, episodes=10**9, how="gil", at=seed_of(100), marks=tmp_path)
    with on(cluster, arguments) as process:
        since = wait_until(busy, process)
        wait_until(lambda: busy() > since + 1.5, process)
        os.killpg(process.pid, signal.SIGTERM)
        status, printed, err = finished(process)
    assert (status, err) == (3, "") and printed["results"][0]["episodes"] > 0
    wait_until(lambda: not sampling(tmp_path))
    assert not leftovers(cluster) and all(is_running(node.pid) for node in cluster.nodes)


def test_an_experiment_gives_the_same_findings(cluster):
    script = (
        "import sys\n"
        "from surefoot.experiments.pruning import Ground, reproduce_pruning as run\n"
        "grounds = [Ground(('SF', 'HG'), True, 10, 100)]\n"
        "there = run(seeds=3, grounds=grounds, ray=sys.argv[1]).to_json()\n"
        "assert there == run(seeds=3, grounds=grounds).to_json()\n"
        "print(there)\n"
    )
    status, printed, err = run(
        [cluster.address], program=["-c", script], variables=cluster.variables
    )
    assert status == 0 and printed, err


def test_another_version_on_the_nodes_is_named(cluster, tmp_path):
    metadata = tmp_path / "gymnasium-0.1.dist-info" / "METADATA"
    metadata.parent.mkdir()
    metadata.write_text("Name: gymnasium\nVersion: 0.1\n")
    variables = cluster.variables | {"PYTHONPATH": str(tmp_path)}
    status, _, err = run(walk("--ray", cluster.address), variables=variables)
    assert status == 2 and "has gymnasium 1." in err and "this machine 0.1" in err


@pytest.mark.parametrize("address", ["local", "127.0.0.1", "127.0.0.1:port", "unused"])
def test_an_address_without_a_cluster_is_refused(address):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = address.replace("unused", f"127.0.0.1:{unused.getsockname()[1]}")
        with pytest.raises(SurefootError, match=rf"{address}.*ray start --head"):
            surefoot.evaluate("CartPole-v1", "random", "length", ray=address)


def test_a_missing_ray_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(SurefootError, match="--ray needs the module 'ray'"):
        surefoot.evaluate("CartPole-v1", "random", "length", ray="auto")


def test_only_what_is_named_is_shipped_and_nothing_private(tmp_path, monkeypatch):
    sent = ["maps/a.txt", "maps/deep/b.txt", "one.map", "table.csv"]
    private = [".env", ".git/config", "maps/.token", "maps/server.pem", "credentials.json"]
    others = ["notes.txt", "venv/pyvenv.cfg", "venv/lib.py", "old/run.json", "old/samples"]
    for name in (*sent, *private, *others, "large.bin"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("x" * (1000 if name == "large.bin" else 1))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shipping, "MOST_BYTES", 999)
    named = ["maps", "*.map", str(tmp_path / "table.csv"), "large.bin", "venv", "old", *private]
    wide = [".", "..", "*", f"../{tmp_path.name}", str(tmp_path), str(Path.home())]
    cargo = shipping.cargo_for([pickle.dumps([*named, *wide])])
    assert sorted(cargo.files) == [tmp_path / name for name in sent]
    assert cargo.left == [tmp_path / "large.bin"]


def test_what_a_script_changed_in_its_modules_reaches_the_nodes(cluster, tmp_path):
    (tmp_path / "paying.py").write_text(
        "import gymnasium as gym\nRARE = 0\n"
        "def make():\n"
        "    env = gym.make('FrozenLake-v1')\n"
        "    return gym.wrappers.TransformReward(env, lambda reward: reward * RARE)\n"
    )
    script = (
        "import paying, surefoot\npaying.RARE = 100\n"
        "def run(**place):\n"
        "    place |= dict(episodes=999, seed=1)\n"
        "    return surefoot.evaluate(paying.make, 'random', 'return', **place)\n"
        f"there = run(ray='{cluster.address}')\n"
        "assert there == run(workers=1) and there[0].value > 0\n"
    )
    variables = os.environ | cluster.variables
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=variables, check=True)
