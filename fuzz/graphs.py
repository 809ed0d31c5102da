"""Changing an ONNX model by whole fields and nodes. Changed bytes seldom get past protobuf."""

import random

import numpy as np
from onnx import ModelProto, defs, helper, numpy_helper

_INTEGERS = [-(2**31), -2, -1, 0, 0, 1, 1, 2, 3, 4, 7, 9, 10, 11, 16, 1000, 40_000, 2**31 - 1]
_REALS = [0.0, 1.0, -1.0, 0.01, 1e-30, 3e38, float("inf"), float("nan")]
_OPERATORS = sorted({schema.name for schema in defs.get_all_schemas() if not schema.domain})
_USUAL = """Gemm MatMul Add Sub Mul Div Relu Tanh Identity Flatten Reshape Squeeze Unsqueeze Expand
Cast ArgMax Softmax Constant Dropout Transpose""".split()  # noqa: SIM905


def mutated(data, donors, words, rng: random.Random):
    model = ModelProto.FromString(data)
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        change = rng.choice([_set_field, _set_field, _insert_node, _new_tensor, _rewire])
        change(model, ModelProto.FromString(rng.choice(donors)), words, rng)
    return model.SerializeToString()


def _messages(message):
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for each in [value] if hasattr(value, "DESCRIPTOR") else value:
                yield from _messages(each)


def _names(model):
    graph = model.graph
    given = [each.name for each in (*graph.input, *graph.initializer)]
    return ["", *given, *(name for node in graph.node for name in node.output)]


def _set_field(model, donor, words, rng):
    message = rng.choice(list(_messages(model)))
    present = [field for field, _ in message.ListFields()]
    field = rng.choice(present if present and rng.random() < 0.8 else message.DESCRIPTOR.fields)
    old = getattr(message, field.name)
    if rng.random() < 0.1:
        message.ClearField(field.name)
    elif field.message_type:
        alike = [each for each in _messages(donor) if field.message_type == each.DESCRIPTOR]
        if alike:
            (old.add() if hasattr(old, "add") else old).CopyFrom(rng.choice(alike))
    else:
        text = rng.choice(rng.choice([words, _names(model), _USUAL]))
        value = {
            field.CPPTYPE_STRING: text.encode() if field.type == field.TYPE_BYTES else text,
            field.CPPTYPE_FLOAT: rng.choice(_REALS),
            field.CPPTYPE_DOUBLE: rng.choice(_REALS),
            field.CPPTYPE_ENUM: rng.randrange(2),
            field.CPPTYPE_UINT64: abs(rng.choice(_INTEGERS)),
        }.get(field.cpp_type, rng.choice(_INTEGERS))
        if not hasattr(old, "append"):
            setattr(message, field.name, value)
        elif old and rng.random() < 0.7:
            old[rng.randrange(len(old))] = value
        else:
            old.append(value)


def _insert_node(model, donor, words, rng):
    """Behind another, so that it is on the way to the output."""
    nodes = model.graph.node
    if not nodes or not nodes[at := rng.randrange(len(nodes))].output:
        return
    name, nodes[at].output[0] = nodes[at].output[0], f"n{rng.randrange(10**6)}"
    inputs = [nodes[at].output[0]]
    for _ in range(rng.choice([0, 0, 1, 1, 2])):
        made = rng.random() < 0.7
        inputs.append(_add_tensor(model, rng) if made else rng.choice(_names(model)))
    if rng.random() < 0.2:
        rng.shuffle(inputs)
    operator = rng.choice(rng.choice([_USUAL, _USUAL, _OPERATORS]))
    settings = {"Cast": {"to": rng.randrange(1, 18)}, "ArgMax": {"axis": rng.randrange(-1, 2)}}
    outputs = [name, ""] if rng.random() < 0.1 else [name]
    nodes.insert(at + 1, helper.make_node(operator, inputs, outputs, **settings.get(operator, {})))


def _add_tensor(model, rng, name=None):
    shape = rng.choice(
        [(), (0,), (1,), (2,), (3,), (4,), (1, 1), (4, 1), (1, 3), (3, 3), (2, 4, 3)]
    )
    kind, values = rng.choice([("f4", _REALS), ("f4", [0.5, -2]), ("i8", _INTEGERS)])
    array = np.array(rng.choices(values, k=int(np.prod(shape))), kind).reshape(shape)
    name = name or f"t{rng.randrange(10**6)}"
    model.graph.initializer.append(numpy_helper.from_array(array, name))
    return name


def _new_tensor(model, donor, words, rng):
    if tensors := model.graph.initializer:
        _add_tensor(model, rng, tensors.pop(rng.randrange(len(tensors))).name)


def _rewire(model, donor, words, rng):
    if wired := [node for node in model.graph.node if node.input]:
        inputs = rng.choice(wired).input
        inputs[rng.randrange(len(inputs))] = rng.choice(_names(model))
    if rng.random() < 0.5:
        # A declared shape would refuse most changes before anything ran.
        for output in model.graph.output:
            output.ClearField("type")
