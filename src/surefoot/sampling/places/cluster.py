"""Blocks as Ray tasks. Ray places them, and runs again those whose node is lost."""

import math
import pickle
import secrets
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from surefoot.core.block import Task
from surefoot.core.deferred_interrupts import interrupts_deferred
from surefoot.core.errors import RunError, UsageError, describe
from surefoot.sampling.job import Job
from surefoot.sampling.places import node
from surefoot.sampling.places.carrying.parcel import parcel_of
from surefoot.sampling.places.connection import connected, lost, remote, result_of
from surefoot.sampling.places.losses import in_block
from surefoot.sampling.places.order import Outcome

_SECONDS_PER_TASK = 0.3
"""Ray takes a few milliseconds for each."""
_BLOCKS_PER_TASK = 32
_TASKS_PER_CPU = 2
"""Those that wait keep the CPUs busy, and tell an autoscaler that more would be used."""
_SECONDS_PER_COUNT = 1.0
_SECONDS_TO_CLEAR = 5.0


class Cluster:
    """A `Pool`. With `most` it uses no more CPUs than that."""

    def __init__(self, ray: Any, parcel: bytes, terms: node.Terms, most: int | None) -> None:
        self._ray, self._terms, self._most = ray, terms, most
        # An array, which a task gets without a copy being made.
        self._parcel = ray.put(np.frombuffer(parcel, np.uint8))
        self._play = remote(ray, node.__name__, "play")
        self._running: dict[Any, list[Task]] = {}
        self._pace = math.inf
        """Seconds for an episode."""
        self._bundled = 1
        self._room, self._counted = 0, -math.inf
        self._count_cpus()

    @property
    def slots(self) -> int:
        return self._room * self._bundled

    def take(self, tasks: Iterator[Task]) -> None:
        while len(self._running) < self._room:
            bundle, episodes = [], 0
            for task in tasks:
                bundle.append(task)
                episodes += task.span.size
                if episodes * self._pace >= _SECONDS_PER_TASK or len(bundle) == _BLOCKS_PER_TASK:
                    self._bundled = len(bundle)
                    break
            if not bundle:
                return
            with interrupts_deferred():
                self._running[
                    self._play.remote(self._parcel, pickle.dumps((self._terms, bundle)))
                ] = bundle

    def collect(self, seconds: float) -> list[tuple[Task, Outcome]]:
        self._count_cpus()
        outcomes = []
        # Inside Ray an interrupt would be printed as a fault, or lost.
        with interrupts_deferred():
            running = list(self._running)
            if self._ray.wait(running, timeout=seconds)[0]:
                for done in self._ray.wait(running, num_returns=len(running), timeout=0)[0]:
                    outcomes += self._outcomes(done, self._running.pop(done))
        return outcomes

    def close(self) -> None:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        ray = self._ray
        with interrupts_deferred(), suppress(ray.exceptions.RayError):
            for task in self._running:
                ray.cancel(task)
            if running := list(self._running):
                ray.wait(running, num_returns=len(running), timeout=_SECONDS_TO_CLEAR)
            clear = remote(ray, node.__name__, "clear", num_cpus=0, max_retries=0)
            clearing = [
                clear.options(
                    scheduling_strategy=NodeAffinitySchedulingStrategy(each["NodeID"], soft=False)
                ).remote(self._terms.name)
                for each in ray.nodes()
                if each["Alive"] and each["Resources"].get("CPU")
            ]
            if clearing:
                ray.wait(clearing, num_returns=len(clearing), timeout=_SECONDS_TO_CLEAR)

    def _outcomes(self, done: Any, bundle: list[Task]) -> list[tuple[Task, Outcome]]:
        try:
            played: node.Played = result_of(self._ray, done)
        except self._ray.exceptions.RayError as error:
            return [
                (task, RunError(f"{lost(error)}\n{in_block(task, self._terms.seed)}"))
                for task in bundle
            ]
        if played.seconds:
            self._pace = played.seconds / sum(task.span.size for task in bundle)
        return played.outcomes

    def _count_cpus(self) -> None:
        if time.monotonic() - self._counted >= _SECONDS_PER_COUNT:
            self._counted = time.monotonic()
            with interrupts_deferred():
                cpus = int(self._ray.cluster_resources().get("CPU", 0))
            if not cpus:
                warnings.warn("The Ray cluster has no CPUs. Waiting for a node.", stacklevel=1)
            self._room = self._most if self._most and self._most < cpus else _TASKS_PER_CPU * cpus
            self._room = max(self._room, 1)


@contextmanager
def open_cluster(
    address: str, jobs: Sequence[Job], step_timeout: float, most: int | None
) -> Iterator[Cluster]:
    try:
        parcel = parcel_of(jobs)
    except Exception as error:
        raise UsageError(
            f"The environment or the agent cannot be sent to Ray: {describe(error)}\n"
            "Have a function make what cannot be pickled, or run without --ray."
        ) from error
    terms = node.Terms(f"surefoot-{secrets.token_hex(8)}", jobs[0].seed, step_timeout)
    with connected(address) as ray:
        cluster = Cluster(ray, parcel, terms, most)
        try:
            yield cluster
        finally:
            cluster.close()
