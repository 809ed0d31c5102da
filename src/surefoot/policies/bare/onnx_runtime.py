"""ONNX Runtime on one thread, with bounds on what a graph may take."""

from contextlib import suppress
from functools import cache
from threading import Timer
from typing import Any

from surefoot.core.errors import AgentError
from surefoot.policies.devices import optional

TRIAL_BYTES = 768 << 20
"""Of the values that a graph computes from the observations on which it is first tried."""
LOOP_SECONDS = 10
"""For one call of a graph with a loop. Not even Ctrl-C could end it."""

_WARY = {
    "session.use_env_allocators": "1",
    "session.use_device_allocator_for_initializers": "1",
    "session.disable_prepacking": "1",
}


def open_session(content: bytes, *, wary: bool) -> Any:
    """A wary one has `TRIAL_BYTES` to work in, and computes nothing in advance."""
    runtime = _runtime()
    settings = runtime.SessionOptions()
    settings.intra_op_num_threads = settings.inter_op_num_threads = 1
    settings.log_severity_level = 4
    settings.add_session_config_entry("session.load_model_format", "ONNX")
    if wary:
        settings.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        for key, value in _WARY.items():
            settings.add_session_config_entry(key, value)
    # Falling back would print, and there is nothing to fall back to.
    return runtime.InferenceSession(
        content, settings, providers=["CPUExecutionProvider"], enable_fallback=False
    )


def run_timed(session: Any, names: list[str], feed: dict[str, Any], what: str) -> Any:
    options = _runtime().RunOptions()
    timer = Timer(LOOP_SECONDS, setattr, (options, "terminate", True))
    timer.start()
    try:
        return session.run(names, feed, options)
    except Exception:
        if not options.terminate:
            raise
        raise AgentError(
            f"{what} has a loop that ran past the limit of {LOOP_SECONDS} seconds for one call. "
            "If it does end, pass a function that calls the network."
        ) from None
    finally:
        timer.cancel()


@cache
def _runtime() -> Any:
    runtime = optional("onnxruntime", "An ONNX agent")
    runtime.disable_telemetry_events()
    kind = runtime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    place = runtime.OrtMemoryInfo("Cpu", kind, 0, runtime.OrtMemType.DEFAULT)
    arena = runtime.OrtArenaCfg({"max_mem": TRIAL_BYTES, "arena_extend_strategy": 1})
    # A process has room for one shared allocator, and the program may have set its own.
    with suppress(RuntimeError):
        runtime.create_and_register_allocator(place, arena)
    return runtime
