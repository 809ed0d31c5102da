"""Joining a Ray cluster, and calling Surefoot's functions on its nodes."""

import logging
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from typing import Any
from urllib.parse import urlsplit

from surefoot.core.deferred_interrupts import interrupts_deferred
from surefoot.core.errors import RunError, UsageError, describe, missing_package

RETRIES = 10
"""How often Ray runs a task again whose node or worker was lost."""
_SECONDS_TO_ANSWER = 5
_HTTP2_HELLO = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_HTTP2_SETTINGS = b"\x04"
_PACKAGES = {
    "ale_py": "ale-py",
    "gymnasium": "gymnasium",
    "minigrid": "minigrid",
    "mujoco": "mujoco",
    "numpy": "numpy",
    "onnxruntime": "onnxruntime",
    "pettingzoo": "pettingzoo",
    "stable_baselines3": "stable-baselines3",
    "surefoot": "surefoot",
    "torch": "torch",
}
"""By module, those whose version can change an episode."""


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Gives the `ray` module. A connection that the program has made is used, and stays open."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    # Ray's default is to try for ever, also an episode that always runs out of memory.
    os.environ.setdefault("RAY_task_oom_retries", str(RETRIES))
    try:
        with interrupts_deferred():
            import ray
    except ModuleNotFoundError as error:
        raise missing_package("ray", "--ray") from error
    if ray.is_initialized():
        yield ray
        return
    address = _reachable(address)
    try:
        # Ray sets its own handlers for signals, both when it starts and when it ends.
        with interrupts_deferred():
            _init(ray, address)
        yield ray
    finally:
        with interrupts_deferred():
            ray.shutdown()


def _init(ray: Any, address: str) -> None:
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except SystemExit:
        raise KeyboardInterrupt from None
    except Exception as error:
        cause = describe(error.__cause__ or error)
        raise RunError(
            f"Joining the Ray cluster at {address} failed: {cause}\nRun Surefoot on one of the "
            "cluster's nodes, with the same versions of Python and Ray."
        ) from error


def _reachable(address: str) -> str:
    """Ray itself would go on trying for many minutes."""
    remedy = "Start a cluster with `ray start --head`, and give the address that this prints."
    if address == "auto":
        from ray._private.services import get_ray_address_from_environment

        try:
            address = get_ray_address_from_environment(address, None)
        except ConnectionError:
            raise RunError(f"No Ray cluster is running on this machine. {remedy}") from None
    host = port = None
    with suppress(ValueError):
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    if not host or not port:
        raise UsageError(f"--ray takes HOST:PORT or auto, not '{address}'. {remedy}")
    try:
        with socket.create_connection((host, port), _SECONDS_TO_ANSWER) as line:
            if os.environ.get("RAY_USE_TLS", "0").lower() not in ("1", "true"):
                line.sendall(_HTTP2_HELLO)
                if line.recv(4)[3:] != _HTTP2_SETTINGS:
                    raise OSError("something else listens there")
    except (OSError, UnicodeError) as error:
        raise RunError(f"No Ray cluster answers at {address} ({error}). {remedy}") from None
    return address


def remote(ray: Any, module: str, name: str, **options: Any) -> Any:
    """Surefoot's function as a Ray task, which first checks what its node has installed."""
    versions = {}
    for imported, package in _PACKAGES.items():
        with suppress(metadata.PackageNotFoundError):
            if imported in sys.modules:
                versions[package] = metadata.version(package).partition("+")[0]
    checked: list[bool] = []

    # It travels by value and uses nothing of Surefoot's, so that it can say that this is missing.
    def surefoot_task(*arguments: Any) -> Any:
        import importlib.metadata
        import platform

        for package, wanted in () if checked else versions.items():
            try:
                found = importlib.metadata.version(package).partition("+")[0]
            except importlib.metadata.PackageNotFoundError:
                found = None
            if found != wanted:
                has = f"{package} {found}" if found else f"no {package}"
                return f"The Ray node {platform.node()} has {has}, and this machine {wanted}.", None
        checked[:] = [True]
        return None, getattr(importlib.import_module(module), name)(*arguments)

    return ray.remote(**{"num_cpus": 1, "max_retries": RETRIES} | options)(surefoot_task)


def result_of(ray: Any, task: Any) -> Any:
    """Of a finished task of `remote`. Raises Ray's own errors too."""
    mismatch, result = ray.get(task)
    if mismatch:
        raise RunError(
            f"{mismatch} Install the same versions on every node, since others may give other "
            "episodes."
        )
    return result


def lost(error: Exception) -> str:
    last_line = str(getattr(error, "cause", None) or error).strip().partition("\n")[0]
    return f"Ray gave up on a task ({type(error).__name__}: {last_line})."
