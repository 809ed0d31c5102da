"""Past a limit there is a message that names it, and long input within the limits is answered."""

import io
import json
import tracemalloc
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from scripted import value_of

import surefoot
from surefoot.attacks.denoiser import load_denoiser
from surefoot.logic import monitor
from surefoot.models.prism.load import load_prism
from surefoot.policies.load import load_policy

MODULE = "module m x:[0..2]; [a] true -> true; endmodule\n"


def properties(path):
    surefoot.evaluate("FrozenLake-v1", "random", path, episodes=1, workers=1)


def team(path):
    surefoot.evaluate("surefoot/Trains-v0", path, "length", episodes=1, workers=1)


def zoo(path):
    for name in ("agent.zip", "args.yml"):
        path.with_name(name).touch()
    surefoot.evaluate("FrozenLake-v1", path.with_name("agent.zip"), "length", episodes=1)


def agent(path):
    load_policy(path, gym.spaces.Discrete(2), gym.spaces.Discrete(2))


READERS = {
    "a.props": properties,
    "a.prism": lambda path: load_prism(path).initial(),
    "a.json": surefoot.load_rules,
    "a.toml": team,
    "config.yml": zoo,
    "a.npy": agent,
    "a.pt": agent,
}


def repeated(template, count, joint="\n"):
    return joint.join(template.format(i, i + 1) for i in range(count))


def doubling(first, count):
    return f"formula f0 = {first};" + repeated("formula f{1} = f{0} + f{0};", count)


@pytest.mark.parametrize(
    ("name", "size", "limit"),
    [
        ("a.props", 2**26, "64 MB"),
        ("a.prism", 2**26, "64 MB"),
        ("a.json", 2**23, "8 MB"),
        ("a.toml", 2**24, "16 MB"),
        ("config.yml", 2**16, "64 KB"),
        ("a.npy", 2**30, "1024 MiB"),
        ("a.pt", 2**30, "1024 MiB"),
    ],
)
def test_a_file_one_byte_too_large(tmp_path, name, size, limit):
    with (path := tmp_path / name).open("wb") as file:
        file.truncate(size + 1)
    with pytest.raises(surefoot.SurefootError, match=f"limit of {limit}"):
        READERS[name](path)
    path.unlink()


@pytest.mark.skipif(not Path("/dev/zero").exists(), reason="needs a file without an end")
def test_a_file_without_an_end():
    with pytest.raises(surefoot.SurefootError, match="limit of 64 MB"):
        load_prism("/dev/zero")


PAST = [
    ("a.props", "length\n" * 150_000, "1,000,000 characters"),
    *[
        ("a.props", text, "500 levels")
        for text in ("(" * 9999, "obs=1 U " * 9999, "obs" + "[0]" * 9999, "R<(1 & " * 9999)
    ],
    ("a.props", doubling("obs", 60) + "total(f60)", "5,000,000 operations"),
    ("a.props", repeated("(F obs=2{1})", 1025, "|"), "1,024 alternatives"),
    ("a.props", repeated("(F obs=2{1})", 40, "<=>"), "1,024 alternatives"),
    ("a.props", "G F " * 240 + "obs=99", "1,000,000 operations for one step"),
    ("a.prism", MODULE + "formula f = " + "(" * 9999, "500 levels"),
    ("a.prism", MODULE + "formula f = " + "1+" * 2_500_000, "5,000,000 characters"),
    ("a.prism", MODULE + doubling("x", 60), "5,000,000 operations"),
    (
        "a.prism",
        f"formula f = {repeated('x*{0}', 2000, '+')} > 0;"
        + MODULE.replace("true ->", "f ->")
        + repeated("module m{0} = m [x=x{0}] endmodule", 1000),
        "renamed modules pass the limit of 5,000,000",
    ),
    (
        "a.prism",
        "module m0 endmodule " + repeated("module m{1} = m{0} [a=b] endmodule", 501),
        "copy of a copy is past the limit of 500",
    ),
    ("a.json", '{"a":' * 21 + "1" + "}" * 21, "20 levels"),
    ("a.json", "[" * 99_999, "20 levels"),
    ("a.json", "[" + "1," * 250_000 + "1]", "250,000 values"),
    (
        "a.json",
        json.dumps({"monitors": {"formulas": {f"r{i}": {} for i in range(10_001)}}}),
        "limit of 10,000",
    ),
    ("a.toml", "a=" + "[" * 99_999, "100 levels"),
    ("a.toml", "[[member]]\nname=" + "[" * 101 + "]" * 101, "100 levels"),
    ("a.toml", "a" + ".a . 'b'.\"c\"" * 30_000 + "=1", "100 levels"),
    ("config.yml", "[" * 9999, "50 levels"),
    ("config.yml", "a: &a [*a]", "50 levels"),
    ("config.yml", "a0: &a0 [1]\n" + repeated("a{1}: &a{1} [*a{0}, *a{0}]", 40), "100,000 values"),
]


@pytest.mark.parametrize(("name", "text", "limit"), PAST, ids=range(len(PAST)))
def test_text_past_a_limit(tmp_path, name, text, limit):
    (path := tmp_path / name).write_text(text)
    with pytest.raises(surefoot.SurefootError, match=limit):
        READERS[name](path)


def test_too_many_initial_states_are_counted_and_not_listed(tmp_path):
    ranges = "module m g : [0..999]; x : [0..2147483648]; y : [0..2147483648]; endmodule "
    (path := tmp_path / "a.prism").write_text(ranges + "init x+y<0/0 <=> x<0 endinit")
    model = load_prism(path)
    model.enabled(model.packing.pack(np.zeros((1, 3), np.int64)))  # Loads the kernels.
    tracemalloc.start()
    try:
        with pytest.raises(surefoot.SurefootError, match="more than 16,777,216 states"):
            model.initial()
        assert tracemalloc.get_traced_memory()[1] < 100 << 20
    finally:
        tracemalloc.stop()


def test_an_automaton_with_too_many_states(monkeypatch):
    monkeypatch.setattr(monitor, "MAX_STATES", 50)
    with pytest.raises(surefoot.SurefootError, match="limit of 50 states"):
        surefoot.verify("FrozenLake-v1", "random", 'P=? [ X F<=90 "goal" ]')


def test_an_automaton_whose_states_are_too_large(monkeypatch):
    monkeypatch.setattr(monitor, "MAX_BYTES", 1 << 20)
    with pytest.raises(surefoot.SurefootError, match="limit of 1 MB"):
        surefoot.verify("FrozenLake-v1", "random", 'P=? [ G (obs=0 => F[90,90] "goal") ]')


def test_a_map_with_too_many_cells():
    rows = ["S" * 2001] * 2000
    with pytest.raises(surefoot.SurefootError, match="cells, past the limit of 4,000,000"):
        surefoot.verify("FrozenLake-v1", "random", 'F "goal"', env_args={"desc": rows})


def archive(path, contents, declared):
    """With the sizes that some entries claim, since nothing should be unpacked to find out."""
    with zipfile.ZipFile(path, "w") as file:
        for name, content in contents.items():
            file.writestr(name, content)
        for name, size in declared.items():
            file.writestr(name, "")
            file.getinfo(name).file_size = size
    return path


@pytest.mark.parametrize(
    ("read", "name", "declared", "limit"),
    [
        (agent, "a.npz", {"a.npy": 600 << 20, "b.npy": 600 << 20}, "1200 MiB, past the limit"),
        (agent, "a.pt", {"a/data/0": 600 << 20, "a/data/1": 600 << 20}, "limit of 1024 MiB"),
        (agent, "a.npz", {"header.npy": 129 << 20}, "limit of 128 MiB"),
        (load_denoiser, "a.npz", {"weight0.npy": 1025 << 20}, "limit of 1024 MiB"),
        (surefoot.load_shield, "a.shield", {"surefoot_shield.npy": 5 << 30}, "limit of 4 GB"),
        (surefoot.load_shield, "a.shield", {"surefoot_shield.npy": 1 << 30}, "limit of 128 MiB"),
    ],
)
def test_an_archive_that_unpacks_to_too_much(tmp_path, read, name, declared, limit):
    with pytest.raises(surefoot.SurefootError, match=limit):
        read(archive(tmp_path / name, {}, declared))


@pytest.mark.parametrize("name", ["a.zip", "a.npz"])
def test_settings_with_too_many_values(tmp_path, name):
    text = "[" + "{}," * 500_000 + "{}]"
    np.save(header := io.BytesIO(), np.array(text))
    contents = {"data": text, "policy.pth": "", "header.npy": header.getvalue()}
    with pytest.raises(surefoot.SurefootError, match="limit of 1,000,000 values"):
        agent(archive(tmp_path / name, contents, {}))


@pytest.mark.parametrize("name", ["a.zip", "a.npz"])
def test_a_zip_with_too_many_entries(tmp_path, name):
    contents = {f"{number:01000}": "" for number in range(4100)}
    with pytest.raises(surefoot.SurefootError, match="list of entries is past the limit of 4 MiB"):
        agent(archive(tmp_path / name, contents, {}))


LONG = [
    # Each operand holds from the start until obs[0] reaches its number.
    (repeated("obs[0]<{1}", 300, " U ") + " U obs[0]=50", 1),
    (repeated("obs[0]<{1}", 300, " U ") + " U obs[0]=51", 0),
    (repeated("(F obs[0]=5{0})", 1000, "|"), 1),
    (repeated("(F obs[0]=6{0})", 1000, "|"), 0),
    (repeated("(G obs[0]!=6{0})", 1000, "&"), 1),
    (f"last({repeated('obs[0]', 3000, '+')})", 3000 * 50),
    (doubling("obs[0]", 14) + "last(f14)", 2**14 * 50),
    (doubling("(info.gone ?? 1)", 10) + "G f10=1024", 1),
]


@pytest.mark.parametrize(("text", "value"), LONG, ids=range(len(LONG)))
def test_long_formulas_within_the_limits(text, value):
    assert value_of(text, [0, 1, 2, 50]) == value


def test_a_long_name_is_not_repeated_in_full():
    with pytest.raises(surefoot.SurefootError, match="unknown name") as caught:
        value_of("a" * 99_999, [0, 1])
    assert len(str(caught.value)) < 999


def test_sampling_has_no_limit_of_automaton_states(monkeypatch):
    def run():
        text = "P=? [ G (obs=0 => F[9,9] obs<9) ]"
        return surefoot.evaluate("FrozenLake-v1", "random", text, episodes=300, seed=1)

    roomy = run()
    monkeypatch.setattr(monitor, "MAX_STATES", 16)
    assert run() == roomy and 0 < roomy[0].value < 1


@pytest.mark.parametrize("name", ["constants", "env_args"])
def test_arguments_as_text_are_refused(name):
    with pytest.raises(surefoot.SurefootError, match=f"{name} is 'N=4', but must be a dict"):
        surefoot.verify("FrozenLake-v1", "random", 'F "goal"', **{name: "N=4"})
