"""Jobs as bytes, for a process that has not run the user's script."""

import io
import pickle
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property

import cloudpickle
import gymnasium as gym

from surefoot.core.errors import EnvError
from surefoot.models.wrappers import wrappers_of
from surefoot.sampling.checks.references import is_users, reachable
from surefoot.sampling.checks.repeatability import same
from surefoot.sampling.checks.shared_state import glimpse
from surefoot.sampling.job import Job
from surefoot.sampling.lanes import Lanes
from surefoot.sampling.places.carrying.carrier import Carrier, Mark, load
from surefoot.sampling.places.carrying.left_behind import missed

_UNLIKE = (
    "in a new process the environment or the agent does other things with the same seed. If your "
    "program sets a library up for them, do that in the function that makes the environment"
)


@dataclass(frozen=True)
class Packed:
    """Gives the jobs when called."""

    carried: bytes
    specs: Mapping[str, bytes]
    """A user's script may have registered the environment that their function makes."""
    glimpse: bytes | None
    """What the first job did at home, if that could be repeated."""

    def __call__(
        self, reader: Callable[[io.BytesIO], pickle.Unpickler] = pickle.Unpickler
    ) -> Sequence[Job]:
        jobs: Sequence[Job] = load(reader(io.BytesIO(self.carried)))
        for name, spec in self.specs.items():
            with suppress(Exception):
                gym.registry[name] = pickle.loads(spec)
        # Those that could not be loaded belong to modules that these jobs do not use.
        missed.clear()
        if self.glimpse is not None:
            with closing(jobs[0].lanes()) as lanes:
                lanes.open(1)
                if not same(glimpse(lanes, jobs[0].policy), pickle.loads(self.glimpse)):
                    raise EnvError(_UNLIKE)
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
    def is_sealed(self) -> bool:
        """Whether the jobs are known to hold no file, connection, device or thread."""
        with suppress(Exception):
            drawn = self._env.render_mode is not None
            return not drawn and (self.is_all_library or self._carrier.is_sealed)
        return False

    @property
    def is_whole(self) -> bool:
        """Whether all that they can reach from Python could be pickled, so that none is a file."""
        with suppress(Exception):
            return self._carrier.is_whole
        return False

    def pack(self, mark: Mark = lambda _: None) -> Packed:
        """Raises whatever pickling the jobs raises."""
        specs = {}
        for name, spec in gym.registry.items():
            if not str(spec.entry_point).startswith(("gymnasium.", "minigrid.", "ale_py.")):
                with suppress(Exception):
                    specs[name] = cloudpickle.dumps(spec)
        return Packed(self._carrier.dumps(mark), specs, self._glimpse)

    def try_out(self) -> None:
        """Has the other processes check that they play as this one does."""
        if not self.is_all_library and not self._jobs[0].assume_independent:
            first, again = (glimpse(self._lanes, self._jobs[0].policy) for _ in range(2))
            with suppress(Exception):
                self._glimpse = cloudpickle.dumps(first) if same(first, again) else None

    @cached_property
    def _carrier(self) -> Carrier:
        inner = self._env.unwrapped
        game = getattr(vars(inner).get("game"), "unwrapped", inner)
        entry = getattr(inner.spec, "entry_point", None)
        home = (
            entry.partition(":")[0] if isinstance(entry, str) else getattr(entry, "__module__", "")
        )
        return Carrier(self._jobs, map(type, (*wrappers_of(self._env), inner, game)), [home])
