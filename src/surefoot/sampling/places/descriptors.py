"""The files and connections that a fork inherits."""

import logging
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

_FOLDER = Path("/proc/self/fd")


class Use(Enum):
    READ = auto()
    WRITTEN = auto()
    OTHER = auto()
    """A socket, a pipe or a device."""


def hazards() -> set[Use]:
    """What is open that forks cannot all use. They can read files, and write logs."""
    harmless = set()
    # Like the standard streams, what came from the shell is not the program's own.
    for theirs in _listed(Path(f"/proc/{os.getppid()}/fd")):
        with suppress(OSError):
            if theirs.readlink() == (_FOLDER / theirs.name).readlink():
                harmless.add(int(theirs.name))
    for handler in (each() for each in vars(logging)["_handlerList"]):
        with suppress(AttributeError, OSError, ValueError):
            harmless.add(handler.stream.fileno())
    return {use for number, use in _open() if number not in harmless} - {Use.READ}


def read_apart() -> None:
    """A fork shares its place in each file with its parent, until it opens the file anew."""
    for number, use in list(_open()):
        with suppress(OSError):
            if use is Use.READ:
                own = os.open(_FOLDER / str(number), os.O_RDONLY)
                os.lseek(own, os.lseek(number, 0, os.SEEK_CUR), os.SEEK_SET)
                os.dup2(own, number, os.get_inheritable(number))
                os.close(own)


def _listed(folder: Path) -> list[Path]:
    with suppress(OSError):
        return list(folder.iterdir())
    return []


def _open() -> Iterator[tuple[int, Use]]:
    """All but the standard streams."""
    if sys.platform != "linux":
        return
    import fcntl

    for number in [int(each.name) for each in _listed(_FOLDER)]:
        # The listing had one of its own.
        with suppress(OSError):
            reads = fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
            # Python's shared memory, which holds the workers' pulses.
            if number > 2 and "/pym-" not in str((_FOLDER / str(number)).readlink()):
                is_file = stat.S_ISREG(os.fstat(number).st_mode)
                yield number, (Use.READ if reads else Use.WRITTEN) if is_file else Use.OTHER
