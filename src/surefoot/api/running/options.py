"""The keywords of every verb that samples: how, where, for how long and into which folder."""

import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

from surefoot.api.loading.subject import SubjectOptions
from surefoot.core.counts import require_count, require_time
from surefoot.core.errors import UsageError
from surefoot.core.progress import OnProgress
from surefoot.sampling.executor import Place


class RunOptions(SubjectOptions, total=False):
    seed: int | None
    timeout: float | None
    workers: int | None
    ray: str | None
    step_timeout: float | None
    max_steps: int | None
    copies: int | None
    calibrate: int | None
    assume_independent: bool
    out: str | PathLike[str] | None
    resume: bool
    on_progress: OnProgress | None


SAMPLING_KEYWORDS = [
    name for name in RunOptions.__annotations__ if name not in SubjectOptions.__annotations__
]
OF_EPISODES = ("max_steps", "copies", "calibrate", "assume_independent")
"""Those that have a say in the samples, beside the seed. Repeating a run needs them."""


@dataclass(frozen=True)
class Sampling:
    """`RunOptions` without the subject's, checked and with a seed."""

    seed: int = 0
    timeout: float | None = None
    workers: int | None = None
    ray: str | None = None
    step_timeout: float | None = None
    max_steps: int | None = None
    copies: int | None = None
    calibrate: int | None = None
    assume_independent: bool = False
    out: str | PathLike[str] | None = None
    resume: bool = False
    on_progress: OnProgress | None = None
    asked_at: float = field(default_factory=time.time)
    """Files that were written after this may not be the ones that were loaded."""

    @property
    def place(self) -> Place:
        return Place(self.workers, self.ray, self.step_timeout)


def split_options(options: Mapping[str, Any]) -> tuple[Sampling, SubjectOptions]:
    rest: Any = dict(options)
    own = {name: rest.pop(name) for name in SAMPLING_KEYWORDS if name in rest}
    sampling = Sampling(**own)
    require_count("seed", own.get("seed"), least=0)
    for name in ("workers", "max_steps", "copies", "calibrate"):
        require_count(name, own.get(name))
    for name in ("timeout", "step_timeout"):
        require_time(name, own.get(name))
    if sampling.resume and sampling.out is None:
        raise UsageError("--resume carries on the run in a folder. Name it with --out.")
    seed = own.get("seed")
    return replace(sampling, seed=_new_seed(sampling) if seed is None else int(seed)), rest


def _new_seed(sampling: Sampling) -> int:
    if sampling.resume and sampling.out is not None:
        from surefoot.runs.header import HEADER, read_header

        if Path(sampling.out, HEADER).exists():
            return read_header(Path(sampling.out)).seed or 0
    return secrets.randbits(32)
