"""An agent as the user gave it: its files' contents, the user's objects, and the options.

The policy that Surefoot builds from these is left aside, so how it is built may change freely.
"""

import os
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from hashlib import file_digest
from pathlib import Path
from types import FunctionType
from typing import Any

from surefoot.api.foreign.games import is_game
from surefoot.api.loading.model_agent import owner_of
from surefoot.api.loading.subject import Subject
from surefoot.api.teams.load import is_team, members_of
from surefoot.api.zoo.folder import agent_file
from surefoot.api.zoo.options import with_training
from surefoot.core.errors import AgentError
from surefoot.core.lists import as_list
from surefoot.core.user_code import load_object, names_code, names_file
from surefoot.policies.bare.onnx_file import OnnxNetwork
from surefoot.policies.sb3.live import from_library, model_statistics
from surefoot.policies.sb3.statistics import statistics_beside
from surefoot.policies.team import Member
from surefoot.sampling.checks.references import is_users, reachable

_COUNTED_ELSEWHERE = {"env_args", "wrap", "constants", "reward", "open_choices"}
_COUNTED_ELSEWHERE |= {"properties_file", "perceive", "shield", "rules"}
_IDLE = {"trust", "device"}
_DEFAULTS = {"stochastic": False, "disabled": "error", "frame_stack": 1}
_OF_EXPLORING = ("exploration_rate", "sde_sample_freq", "n_steps", "train_freq")


class AgentSource:
    def __init__(self, subject: Subject, options: Mapping[str, Any], loaded_since: float) -> None:
        self._env, self._policy = subject.env, subject.policy
        self._options, self._since = options, loaded_since

    def of(self, agent: Any) -> tuple[Any, ...]:
        """An option counts unless it is listed above, and only where it is not the default."""
        given: Any = self._options
        agent, merged, _, _ = with_training(None, agent, given)
        options: dict[str, Any] = {
            name: value
            for name, value in merged.items()
            if name not in _COUNTED_ELSEWHERE | _IDLE
            and value is not None
            and not (name in _DEFAULTS and value == _DEFAULTS[name])
        }
        if "normalize" in options:
            statistics = options["normalize"]
            options["normalize"] = statistics not in (False, "none") and self._file(statistics)
        if "attack" in options:
            from surefoot.attacks.attack import read_attack

            options["attack"] = read_attack(options["attack"])
        if denoisers := as_list(options.pop("denoiser", None)):
            options["denoiser"] = list(map(self._denoiser, denoisers))
        return self._agent(agent), sorted(options.items())

    def _agent(self, agent: Any) -> Any:
        if is_team(agent):
            return "team", list(map(self._member, members_of(agent, self._env)[0]))
        if isinstance(agent, Mapping) and is_game(self._env):
            return {str(name): self._agent(own) for name, own in agent.items()}
        if isinstance(agent, str | os.PathLike):
            return self._named(os.fspath(agent_file(agent)))
        if from_library(model := owner_of(agent)):
            return self._live(model)
        return agent

    def _member(self, member: Member) -> tuple[Any, ...]:
        observes = member.observes
        if isinstance(observes, str) and names_file(observes):
            observes = load_object(observes)
        own = self._agent(member.policy), observes, member.actions, self._denoiser(member.denoiser)
        # A game seats its members by name.
        return (*own, member.name) if is_game(self._env) else own

    def _live(self, model: Any) -> tuple[Any, ...]:
        """An algorithm of Stable-Baselines3 is digested as its policy, which lacks these."""
        statistics = None
        if self._options.get("normalize") is None:
            with suppress(AgentError):  # It was loaded, so the environment has the statistics.
                statistics = model_statistics(model, None).normalizers
        names = _OF_EXPLORING if self._options.get("stochastic") else ()
        exploring = [getattr(model, name, None) for name in names]
        return model, vars(model).get("predict"), statistics, exploring

    def _named(self, name: str) -> Any:
        if name == "random":
            return name
        if name.lower().endswith(".onnx"):
            # Its weights may lie in further files.
            return self._unless_rewritten(Path(name), OnnxNetwork(Path(name)).content)
        if names_code(name) and not os.path.isfile(name):  # noqa: PTH113 (never raises)
            return self._agent(load_object(name))
        parts: list[Any] = [self._file(name)]
        if name.lower().endswith(".zip") and self._options.get("normalize") is None:
            parts.append(self._statistics(Path(name)))
        if self._options.get("trust"):
            # A pickle holds the classes and functions of the user's modules only by name.
            code = (
                each for each in reachable(self._policy) if isinstance(each, type | FunctionType)
            )
            parts += filter(is_users, code)
        return parts if parts[1:] else parts[0]

    def _statistics(self, agent: Path) -> bytes | None:
        found = None
        with suppress(AgentError):  # As above.
            found = statistics_beside(agent)
        return None if found is None else self._file(found)

    def _denoiser(self, given: Any) -> Any:
        if not isinstance(given, str | os.PathLike):
            return given
        if not Path(given).is_dir():
            return self._file(given)
        return {each.name: self._file(each) for each in sorted(Path(given).glob("denoiser*.npz"))}

    def _file(self, path: str | os.PathLike[str]) -> bytes:
        try:
            with Path(path).open("rb") as file:
                return self._unless_rewritten(Path(path), file_digest(file, "sha256").digest())
        except OSError as error:
            raise AgentError(f"Cannot read {path}: {error.strerror}. Check the path.") from error

    def _unless_rewritten(self, path: Path, content: bytes) -> bytes:
        """If training has saved over the file since it was loaded, it matches no other."""
        rewritten = self._since < path.stat().st_mtime <= time.time()
        return secrets.token_bytes() if rewritten else content
