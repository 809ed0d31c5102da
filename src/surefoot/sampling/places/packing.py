"""Jobs as bytes, for a process that has not run the user's script."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cloudpickle
import gymnasium as gym

from surefoot.core.errors import EnvError
from surefoot.models.wrappers import wrappers_of
from surefoot.sampling.checks.references import is_users, reachable
from surefoot.sampling.checks.repeatability import same
from surefoot.sampling.checks.shared_state import glimpse
from surefoot.sampling.job import Job
from surefoot.sampling.lanes import Lanes
from surefoot.sampling.places.module_state import Spot, restore
from surefoot.sampling.places.survey import Survey


@dataclass(frozen=True)
class Packed:
    """Gives the jobs when called."""

    jobs: bytes
    """With the values of the globals that they depend on."""
    digests: Mapping[Spot, bytes]
    specs: Mapping[str, bytes]
    """A user's script may have registered the environment that their function makes."""
    glimpse: bytes | None
    """What the first job did at home, if that could be repeated."""

    def __call__(
        self, loads: Callable[[bytes], Any] = pickle.loads, root: str = ""
    ) -> Sequence[Job]:
        loaded: tuple[Sequence[Job], Mapping[Spot, Any]] = loads(self.jobs)
        jobs, values = loaded
        restore(values, self.digests, root)
        for name, spec in self.specs.items():
            with suppress(Exception):
                gym.registry[name] = loads(spec)
        if self.glimpse is not None:
            with closing(jobs[0].lanes()) as lanes:
                lanes.open(1)
                if not same(glimpse(lanes, jobs[0].policy), loads(self.glimpse)):
                    raise EnvError(
                        "in a new process the environment or the agent does other things with the "
                        "same seed. If your program sets something up for them, do that in the "
                        "function that makes the environment, or where the agent is defined"
                    )
        return jobs


class Luggage:
    """Jobs that may have to leave this process. It is asked between episodes."""

    def __init__(self, jobs: Sequence[Job], lanes: Lanes) -> None:
        self._jobs, self._lanes = jobs, lanes
        self._env = lanes.open(1)[0][0]
        self._glimpse: bytes | None = None

    @cached_property
    def is_all_library(self) -> bool:
        return not any(map(is_users, reachable((self._jobs, self._env))))

    @cached_property
    def suits_forks(self) -> bool:
        """Users' code may hold a file or a connection, which two forks would use at once."""
        if self._env.render_mode is not None:
            return False
        with suppress(Exception):
            return self.is_all_library or self._survey().contained
        return False

    def pack(self, dumps: Callable[[Any], bytes] = cloudpickle.dumps) -> Packed:
        """Raises whatever pickling the jobs raises."""
        specs = {}
        for name, spec in gym.registry.items():
            if not str(spec.entry_point).startswith(("gymnasium.", "minigrid.", "ale_py.")):
                with suppress(Exception):
                    specs[name] = dumps(spec)
        survey = self._survey()
        return Packed(dumps((self._jobs, survey.values)), survey.digests, specs, self._glimpse)

    def try_out(self) -> None:
        """Has the other processes check that they play as this one does."""
        if not self.is_all_library and not self._jobs[0].assume_independent:
            first, again = (glimpse(self._lanes, self._jobs[0].policy) for _ in range(2))
            with suppress(Exception):
                self._glimpse = cloudpickle.dumps(first) if same(first, again) else None

    def _survey(self) -> Survey:
        inner = self._env.unwrapped
        game = getattr(vars(inner).get("game"), "unwrapped", inner)
        return Survey(self._jobs, map(type, (*wrappers_of(self._env), inner, game)))
