"""ONNX files and state dicts that no exporter would write, or that ask for too much."""

import subprocess
import sys

import numpy as np
import pytest
from policies.kit import BOX, act, load, samples, stacked

from surefoot.core.errors import AgentError
from surefoot.policies.bare import onnx_runtime
from surefoot.policies.network_policy import NetworkPolicy

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

node, info = onnx.helper.make_node, onnx.helper.make_tensor_value_info
FLOAT = onnx.TensorProto.FLOAT
OBS = samples(BOX)
W = np.random.default_rng(0).normal(size=(4, 3)).astype(np.float32)
BEST = (stacked(OBS) @ W).argmax(1)
PRODUCT = node("MatMul", ["x", "w"], ["p"])


def model_of(nodes, outputs=("y",), rows="rows", functions=(), **tensors):
    given = [onnx.numpy_helper.from_array(np.asarray(v), k) for k, v in {"w": W, **tensors}.items()]
    outputs = [onnx.ValueInfoProto(name=name) for name in outputs]
    graph = onnx.helper.make_graph(nodes, "g", [info("x", FLOAT, [rows, 4])], outputs, given)
    sets = [onnx.helper.make_opsetid(*each) for each in (("", 17), ("ai.onnx.ml", 1), ("own", 1))]
    return onnx.helper.make_model(graph, opset_imports=sets, ir_version=8, functions=functions)


@pytest.fixture
def agent(tmp_path):
    def read(model):
        (path := tmp_path / "a.onnx").write_bytes(model.SerializeToString())
        return load(path, outputs="values")

    return read


def test_a_dense_graph_needs_no_import_of_the_onnx_package(tmp_path):
    onnx.save(model_of([PRODUCT], ["p"]), path := tmp_path / "a.onnx")
    script = (
        "import sys, numpy, gymnasium.spaces as s; from surefoot.policies.load import load_policy;"
        "load_policy(sys.argv[1], s.Box(-1, 1, (4,)), s.Discrete(3), outputs='values');"
        "assert 'onnx' not in sys.modules; import onnx; onnx.checker.check_tensor("
        "onnx.load(sys.argv[1]).graph.initializer[0])"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)


def test_weights_that_are_listed_and_not_raw(agent):
    model = model_of([PRODUCT], ["p"])
    model.graph.initializer[0].CopyFrom(onnx.helper.make_tensor("w", FLOAT, (4, 3), W.ravel()))
    policy = agent(model)
    assert isinstance(policy, NetworkPolicy)
    np.testing.assert_array_equal(act(policy, OBS), BEST)


def test_outputs_that_are_no_arrays_of_numbers(agent):
    labelled = node("ZipMap", ["p"], ["map"], domain="ai.onnx.ml", classlabels_int64s=[0, 1, 2])
    nodes = [PRODUCT, labelled, node("Cast", ["p"], ["text"], to=onnx.TensorProto.STRING)]
    np.testing.assert_array_equal(act(agent(model_of(nodes, ["map", "text", "p"])), OBS), BEST)
    with pytest.raises(AgentError, match="no array of numbers"):
        agent(model_of(nodes, ["map", "text"]))


def test_an_output_without_a_name_starts_no_endless_walk(agent):
    same = onnx.numpy_helper.from_array(np.tile(np.float32([0, 0, 1]), (1, 1)))
    nodes = [node("Constant", [], ["c"], value=same), node("Dropout", ["c"], ["y", ""])]
    assert set(act(agent(model_of(nodes, rows=1)), OBS)) == {2}


def test_a_constant_whose_value_is_no_tensor(agent):
    constant = node("Constant", [], ["c"], value=1.5)
    nodes = [PRODUCT, constant, node("Add", ["p", "c"], ["y"])]
    np.testing.assert_array_equal(act(agent(model_of(nodes)), OBS), BEST)


def test_a_graph_that_fails_only_on_later_batches(agent):
    nodes = [PRODUCT, node("Reshape", ["p", "shape"], ["y"])]
    policy = agent(model_of([*nodes, node("Abs", ["y"], ["z"])], ["z"], shape=[8, 3]))
    with pytest.raises(AgentError, match="fails on a batch of 5 observations"):
        act(policy, OBS[:5])


def test_activations_in_a_row_do_not_become_huge_matrices(agent):
    wide = np.tile(W, (1, 3000))
    nodes = [node("MatMul", ["x", "wide"], ["0"])]
    nodes += [node("Tanh", [str(i)], [str(i + 1)]) for i in range(20)]
    nodes += [node("MatMul", ["20", "first"], ["y"])]
    policy = agent(model_of(nodes, wide=wide, first=np.eye(9000, 3, dtype=np.float32)))
    assert not isinstance(policy, NetworkPolicy)


def doubling(levels):
    sets = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid("own", 1)]
    for level in range(levels):
        inner = {"op_type": f"f{level - 1}", "domain": "own"} if level else {"op_type": "Relu"}
        body = [node(inputs=[a], outputs=[b], **inner) for a, b in ("ab", "bc")]
        yield onnx.helper.make_function("own", f"f{level}", ["a"], ["c"], body, sets)


def sparse():
    model = model_of([PRODUCT], ["p"])
    parts = (onnx.numpy_helper.from_array(each, "s") for each in (W[0], np.arange(3)))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(*parts, [2**31]))
    return model


def spread(source):
    nodes = [node("Expand", [source, "shape"], ["e"]), node("ReduceSum", ["e"], ["s"])]
    return model_of([PRODUCT, *nodes, node("Add", ["p", "s"], ["y"])], shape=[2**26, 1, 1])


@pytest.mark.parametrize(
    ("model", "limit"),
    [
        (lambda: spread("p"), "limit of 768 MiB"),
        (lambda: spread("w"), "limit of 768 MiB"),
        (lambda: model_of([PRODUCT], ["p"], rows=2**31), "limit of 768 MiB"),
        (sparse, "limit of 1024 MiB"),
        (
            lambda: model_of([node("f39", ["x"], ["y"], domain="own")], functions=doubling(40)),
            "limit of 50,000 nodes",
        ),
        (lambda: onnx.ModelProto.FromString(b"\x42\0" * 500_001), "limit of 500,000 parts"),
    ],
)
def test_a_small_file_that_asks_for_much(agent, model, limit):
    with pytest.raises(AgentError, match=limit):
        agent(model())


def test_a_loop_that_never_ends(agent, monkeypatch):
    inputs = [info("i", 7, []), info("on", 9, []), info("a", FLOAT, None)]
    inner = [node("Identity", ["on"], ["still"]), node("Identity", ["a"], ["b"])]
    body = onnx.helper.make_graph(inner, "b", inputs, [info("still", 9, []), info("b", 1, None)])
    nodes = [PRODUCT, node("Loop", ["n", "yes", "p"], ["y"], body=body)]
    np.testing.assert_array_equal(act(agent(model_of(nodes, n=3, yes=True)), OBS), BEST)
    monkeypatch.setattr(onnx_runtime, "LOOP_SECONDS", 0.1)
    with pytest.raises(AgentError, match="loop that ran past the limit"):
        agent(model_of(nodes, n=2**62, yes=True))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "w.data", "offset": "-1"}, "cut short"),
        ({"location": "w.data", "length": "49"}, "cut short"),
        ({"location": "."}, "no file beside it"),
        ({"offset": "0"}, "damaged"),
    ],
)
def test_external_data_that_is_not_there(agent, tmp_path, entries, message):
    (tmp_path / "w.data").write_bytes(W.tobytes())
    tensor = (model := model_of([PRODUCT], ["p"])).graph.initializer[0]
    tensor.data_location = tensor.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=value)
    with pytest.raises(AgentError, match=message):
        agent(model)


def test_a_refusal_prints_nothing(tmp_path, capfd):
    content = model_of([node("Odd", ["x"], ["y"])]).SerializeToString()
    (path := tmp_path / "a.onnx").write_bytes(content.replace(b"Odd", b"\x99dd"))
    with pytest.raises(AgentError, match="damaged"):
        load(path, outputs="values")
    (path := tmp_path / "b.onnx").write_bytes(content.replace(b"\x01y", b"\x01\x99"))
    with pytest.raises(AgentError, match="damaged"):
        load(path, outputs="values")
    assert capfd.readouterr().out == ""


def test_layers_that_share_one_storage_count_each(tmp_path):
    torch = pytest.importorskip("torch")
    layers = dict.fromkeys((f"{i}.weight" for i in range(1100)), torch.zeros(500, 500))
    torch.save(layers, path := tmp_path / "a.pt", _use_new_zipfile_serialization=False)
    with pytest.raises(AgentError, match="limit of 20,000,000"):
        load(path, outputs="values", activation="relu")
