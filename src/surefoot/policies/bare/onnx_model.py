"""Reading an ONNX file into one message that is within limits and names no other file."""

from collections.abc import Iterator
from functools import cache
from importlib import util
from importlib.machinery import PathFinder
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from surefoot.core.errors import AgentError
from surefoot.policies.archive import MAX_BYTES, read_within_limit
from surefoot.policies.devices import optional

MAX_PARTS = 500_000
"""Nodes, attributes, tensors, dimensions and so on."""
MAX_NODES = 50_000
"""With functions written out, which can double with each function."""

_RANDOM = ("Random", "Multinomial", "Bernoulli")
_REMEDY = "Load the model yourself, and pass it as file.py:name."


class OnnxModel(NamedTuple):
    content: bytes
    loops: bool


@cache
def schema() -> Any:
    """The classes of the format. The rest of the package takes longer to import than Surefoot."""
    package = util.find_spec("onnx")
    spec = package and PathFinder.find_spec("onnx.onnx_ml_pb2", package.submodule_search_locations)
    if spec is None or spec.loader is None:
        return optional("onnx", "An ONNX agent")
    module = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def read_model(path: Path) -> OnnxModel:
    onnx = schema()
    model = onnx.ModelProto.FromString(read_within_limit(path))
    operations, outside, size = set(), [], 0
    for count, part in enumerate(_messages(model)):
        if count == MAX_PARTS:
            raise AgentError(f"It is past the limit of {MAX_PARTS:,} parts. {_REMEDY}")
        if isinstance(part, onnx.NodeProto):
            operations.add(part.op_type)
        elif isinstance(part, onnx.SparseTensorProto):
            # The runtime writes it out in full.
            size += 8 * abs(prod(part.dims[:64]))
        elif isinstance(part, onnx.TensorProto) and part.data_location == part.EXTERNAL:
            outside.append((part, extent := _extent(part, path)))
            size += extent.length
    if drawing := sorted(name for name in operations if name.startswith(_RANDOM)):
        raise AgentError(
            f"It draws random numbers ({drawing[0]}), which no seed reaches. Export its "
            "deterministic actions, or its logits for use with --stochastic."
        )
    if size > MAX_BYTES:
        raise AgentError(f"Its weights are past the limit of {MAX_BYTES >> 20} MiB. {_REMEDY}")
    _require_few_nodes(model)
    for tensor, extent in outside:
        # Moved in, so that the runtime opens no file.
        with extent.file.open("rb") as file:
            file.seek(extent.offset)
            tensor.raw_data = file.read(extent.length)
        tensor.ClearField("external_data")
        tensor.data_location = tensor.DEFAULT
    return OnnxModel(model.SerializeToString(), "Loop" in operations)


def _messages(message: Any) -> Iterator[Any]:
    """It and everything in it: a tensor can also sit in an attribute, a function or a branch."""
    yield message
    # Listing a tensor's fields would copy its data.
    if message.DESCRIPTOR.name != "TensorProto":
        for field, value in message.ListFields():
            if field.message_type is not None:
                for each in [value] if hasattr(value, "DESCRIPTOR") else value:
                    yield from _messages(each)


class _Extent(NamedTuple):
    file: Path
    offset: int
    length: int


def _extent(tensor: Any, model: Path) -> _Extent:
    entries = {each.key: each.value for each in tensor.external_data}
    file = model.parent / entries["location"]
    if file.resolve().parent != model.resolve().parent or not file.is_file():
        raise AgentError(
            f"It keeps weights in '{entries['location']}', which is no file beside it. Put that "
            "file in the same folder, or export the model as one file."
        )
    offset, size = int(entries.get("offset", 0)), file.stat().st_size
    length = int(entries.get("length", size - offset))
    if not 0 <= offset <= offset + length <= size:
        raise AgentError(f"Its weights in '{file.name}' are cut short. Copy that file again.")
    return _Extent(file, offset, length)


def _require_few_nodes(model: Any) -> None:
    functions: dict[tuple[str, str], list[Any]] = {}
    for function in model.functions:
        functions.setdefault((function.domain, function.name), []).extend(function.node)
    waiting, count = [model.graph.node], 0
    while waiting:
        nodes = waiting.pop()
        if (count := count + len(nodes)) > MAX_NODES:
            raise AgentError(
                f"With its functions written out, it is past the limit of {MAX_NODES:,} nodes. "
                + _REMEDY
            )
        for node in nodes:
            waiting.append(functions.get((node.domain, node.op_type), ()))
            waiting += [each.g.node for each in node.attribute if each.HasField("g")]
