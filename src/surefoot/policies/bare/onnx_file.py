"""An ONNX file as a bare network."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.errors import AgentError
from surefoot.policies.archive import reading
from surefoot.policies.bare.network import BareNetwork, Chain
from surefoot.policies.bare.onnx_chain import Graph
from surefoot.policies.bare.onnx_model import read_model
from surefoot.policies.bare.onnx_runtime import TRIAL_BYTES, open_session, run_timed

_TYPES = {
    **{"tensor(float)": "float32", "tensor(double)": "float64"},
    **{f"tensor({name})": name for name in ("float16", "bool")},
    **{f"tensor({u}int{bits})": f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)},
}


class OnnxNetwork(BareNetwork):
    def __init__(self, path: Path) -> None:
        self.path, self.what = path, str(path)
        with reading(path, "an ONNX model"):
            self._bytes, self._loops = read_model(path)
            self._wary = open_session(self._bytes, wary=True)
            inputs = self._wary.get_inputs()
            if not inputs or any(each.type not in _TYPES for each in inputs):
                found = ", ".join(each.type for each in inputs) or "nothing"
                raise AgentError(f"It takes {found}. Export it with arrays of numbers as inputs.")
            self._types = {each.name: np.dtype(_TYPES[each.type]) for each in inputs}
            # Others, such as a classifier's map from labels to probabilities, are no action.
            self._names = [each.name for each in self._wary.get_outputs() if each.type in _TYPES]
            if not self._names:
                raise AgentError("It gives no array of numbers. Export its logits or its actions.")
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
        kept = {k: v for k, v in vars(self).items() if k not in ("_session", "_graph")}
        return {**kept, "_wary": None}

    @cached_property
    def _session(self) -> Any:
        return open_session(self._bytes, wary=False)

    @cached_property
    def _graph(self) -> Graph:
        return Graph(self._bytes)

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
        if self._wary is not None:
            self._try(feed)
        return self._run(self._session, feed)

    def _try(self, feed: dict[str, NDArray[Any]]) -> None:
        """A few bytes of a graph can ask for any amount of memory."""
        row = sum(each[0].nbytes + 8 for each in feed.values())
        try:
            if row * (self._batch or 1) > TRIAL_BYTES // 8:
                raise MemoryError
            self._run(self._wary, feed)
        except Exception as error:
            if not isinstance(error, MemoryError) and "Available memory" not in str(error):
                raise
            raise AgentError(
                f"{self.what} needs more than the limit of {TRIAL_BYTES >> 20} MiB for a few "
                "observations. Export it for fewer rows, or pass a function that calls it."
            ) from None
        self._wary = None

    def _run(self, session: Any, feed: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        if self._batch is None:
            return dict(zip(self._names, self._call(session, feed), strict=True))
        count, size, parts = len(next(iter(feed.values()))), self._batch, []
        for at in range(0, count, size):
            # The last batch is filled up with repeats.
            rows = slice(at, at + size) if at + size <= count else np.arange(at, at + size) % count
            piece = {name: each[at if self._rowless else rows] for name, each in feed.items()}
            parts.append(self._call(session, piece))
        return {
            name: np.array(each).reshape(len(parts) * size, -1)[:count]
            for name, each in zip(self._names, zip(*parts, strict=True), strict=True)
            if np.size(each[0]) % size == 0
        }

    def _call(self, session: Any, feed: dict[str, NDArray[Any]]) -> Any:
        if self._loops:
            return run_timed(session, self._names, feed, self.what)
        return session.run(self._names, feed)
