"""An ONNX file, run by ONNX Runtime on one thread."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.errors import AgentError
from surefoot.policies.archive import MAX_BYTES, read_within_limit, reading
from surefoot.policies.bare.network import BareNetwork, Chain
from surefoot.policies.bare.onnx_chain import Graph
from surefoot.policies.devices import optional

_RANDOM = ("Random", "Multinomial", "Bernoulli")


class OnnxNetwork(BareNetwork):
    def __init__(self, path: Path) -> None:
        self.path, self.what = path, str(path)
        with reading(path, "an ONNX model"):
            onnx = optional("onnx", "An ONNX agent")
            model = onnx.load_model_from_string(read_within_limit(path))
            left = MAX_BYTES
            for part in _messages(model):
                if isinstance(part, onnx.TensorProto) and part.data_location == part.EXTERNAL:
                    left -= _take_in(part, path, left)
                elif isinstance(part, onnx.NodeProto) and part.op_type.startswith(_RANDOM):
                    raise AgentError(
                        f"It draws random numbers ({part.op_type}), which no seed reaches. Export "
                        "its deterministic actions, or its logits for use with --stochastic."
                    )
            self._bytes: bytes = model.SerializeToString()
            kinds = {each.name: each.type.tensor_type.elem_type for each in model.graph.input}
            inputs = self._session.get_inputs()
            self._types = {
                each.name: onnx.helper.tensor_dtype_to_np_dtype(kinds[each.name]) for each in inputs
            }
            self._names = [each.name for each in self._session.get_outputs()]
            declared = inputs[0].shape
        self._batch = declared[0] if declared and isinstance(declared[0], int) else None
        """The number of rows that it was exported for, if it takes no other."""
        if len(inputs) == 1 and all(isinstance(size, int) for size in declared[1:]):
            self.shape = tuple(declared[1:])
        # Exported from a single observation, it has no axis for rows.
        self._rowless = len(inputs) == len(declared) == 1 and (self._batch or 0) > 1
        if self._rowless:
            self.shape, self._batch = tuple(declared), 1

    @property
    def content(self) -> bytes:
        """The model, with the weights from other files taken in."""
        return self._bytes

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("_session", "_graph")}

    @cached_property
    def _session(self) -> Any:
        runtime = optional("onnxruntime", "An ONNX agent")
        runtime.disable_telemetry_events()
        settings = runtime.SessionOptions()
        settings.intra_op_num_threads = settings.inter_op_num_threads = 1
        settings.log_severity_level = 4
        return runtime.InferenceSession(self._bytes, settings, providers=["CPUExecutionProvider"])

    @cached_property
    def _graph(self) -> Graph:
        return Graph(optional("onnx", "An ONNX agent"), self._bytes)

    def chain(self, output: str) -> Chain:
        return self._graph.chain(output)

    def last_operation(self, output: str) -> str | None:
        return self._graph.last_operation(output)

    def run(self, x: Any) -> dict[str, NDArray[Any]]:
        given = x if isinstance(x, dict) else {next(iter(self._types)): x}
        if missing := self._types.keys() - given.keys():
            raise AgentError(
                f"{self.what} has the input '{min(missing)}', which is no part of the observation. "
                "Name its inputs as the keys of a Dict observation. For a state or a mask, pass "
                "an object whose predict runs the file."
            )
        feed = {name: np.ascontiguousarray(given[name], kind) for name, kind in self._types.items()}
        if self._batch is None:
            return dict(zip(self._names, self._session.run(None, feed), strict=True))
        count, size, parts = len(next(iter(feed.values()))), self._batch, []
        for at in range(0, count, size):
            # The last batch is filled up with repeats.
            rows = slice(at, at + size) if at + size <= count else np.arange(at, at + size) % count
            piece = {name: each[at if self._rowless else rows] for name, each in feed.items()}
            parts.append(self._session.run(None, piece))
        return {
            name: np.array(each).reshape(len(parts) * size, -1)[:count]
            for name, each in zip(self._names, zip(*parts, strict=True), strict=True)
            if np.size(each[0]) % size == 0
        }


def _messages(message: Any) -> Iterator[Any]:
    """It and everything in it: a tensor can also sit in an attribute, a function or a branch."""
    yield message
    for field in message.DESCRIPTOR.fields:
        if field.message_type is not None:
            value = getattr(message, field.name)
            if not hasattr(value, "DESCRIPTOR"):
                for each in value:
                    yield from _messages(each)
            elif message.HasField(field.name):
                yield from _messages(value)


def _take_in(tensor: Any, model: Path, limit: int) -> int:
    """Move a tensor's external data into it, so that the runtime opens no file. Gives its size."""
    entries = {each.key: each.value for each in tensor.external_data}
    source = model.parent / entries["location"]
    if source.resolve().parent != model.resolve().parent or not source.is_file():
        raise AgentError(
            f"It keeps weights in '{entries['location']}', which is no file beside it. Put that "
            "file in the same folder, or export the model as one file."
        )
    offset = int(entries.get("offset", 0))
    length = int(entries.get("length", source.stat().st_size - offset))
    if not 0 <= length <= limit:
        raise AgentError(
            f"Its weights are past the limit of {MAX_BYTES >> 20} MiB. Pass a function."
        )
    with source.open("rb") as file:
        file.seek(offset)
        tensor.raw_data = file.read(length)
    tensor.ClearField("external_data")
    tensor.data_location = tensor.DEFAULT
    return length
