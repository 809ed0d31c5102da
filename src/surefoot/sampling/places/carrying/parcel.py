"""Jobs with the user's files, to be set up in a folder on another machine."""

import io
import os
import pickle
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from surefoot.sampling.job import Job
from surefoot.sampling.places.carrying.luggage import Luggage
from surefoot.sampling.places.carrying.shipping import MOST_BYTES, MOST_FILES, Cargo, cargo_for

_INDEX = "jobs"


def parcel_of(jobs: Sequence[Job]) -> bytes:
    """Raises whatever pickling the jobs raises."""
    with closing(jobs[0].lanes()) as lanes:
        luggage = Luggage(jobs, lanes)
        luggage.try_out()
    plain = luggage.pack()
    cargo = cargo_for([plain.carried, *plain.specs.values()])
    if cargo.left:
        warnings.warn(
            f"Not sent to the Ray nodes, past {MOST_BYTES // 2**20} MiB or {MOST_FILES:,} files "
            f"in all: {', '.join(map(str, cargo.left))}. If episodes read these, the nodes need "
            "them at the same paths.",
            stacklevel=1,
        )
    packed = luggage.pack(_marker(cargo))
    index = packed, _inner(Path.cwd()), [*map(_inner, cargo.import_paths)]
    files = {_inner(path): content for path, content in cargo.files.items()}
    links = {_inner(path): str(path) for path in cargo.left}
    folders = [*map(_inner, (Path.cwd(), *cargo.folders))]
    return pickle.dumps((files | {_INDEX: pickle.dumps(index)}, links, folders))


def unpack(parcel: Any, folder: Path) -> None:
    """Several processes may do so at once, and the first wins."""
    files, links, folders = pickle.loads(parcel)
    draft = Path(tempfile.mkdtemp(prefix=folder.name, dir=folder.parent))
    try:
        for name in folders:
            (draft / name).mkdir(parents=True, exist_ok=True)
        for name in (*files, *links):
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (draft / name).write_bytes(content)
            # It may be a simulator.
            (draft / name).chmod(0o700)
        for name, target in links.items():
            with suppress(OSError):
                (draft / name).symlink_to(target)
        with suppress(OSError):
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@dataclass(frozen=True)
class Unpacked:
    """Gives the jobs when called, and moves the process into the copy of the user's folders."""

    folder: Path

    def __call__(self) -> Sequence[Job]:
        packed, working, import_paths = pickle.loads((self.folder / _INDEX).read_bytes())
        os.chdir(self.folder / working)
        sys.path[:0] = [str(self.folder / each) for each in import_paths]
        jobs: Sequence[Job] = packed(lambda file: _Reader(file, self.folder))
        return jobs


def _inner(path: PurePath) -> str:
    """Where its copy lies. Folders keep their places, so `../maps` still leads there."""
    return "/".join(("files", *path.parts[1:]))


def _marker(cargo: Cargo) -> Callable[[object], Any]:
    """Marks each absolute path that leads to something shipped, such as a module's `__file__`."""
    shipped = {str(path) for path in (*cargo.files, *cargo.folders)}
    # Code finds its data from its own place, also a folder or two further up.
    code = (path for path in cargo.files if path.suffix == ".py")
    tops = [each.parent for each in cargo.import_paths if len(each.parts) > 3]
    for path in code:
        shipped.add(str(path.parent))
        shipped |= {str(each) for each in path.parents if any(map(each.is_relative_to, tops))}

    def mark(item: object) -> Any:
        if (type(item) is str or isinstance(item, Path)) and str(item) in shipped:
            return isinstance(item, Path), _inner(Path(item))
        return None

    return mark


class _Reader(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, folder: Path) -> None:
        super().__init__(file)
        self._folder = folder

    def persistent_load(self, mark: Any) -> Any:
        is_path, inner = mark
        return self._folder / inner if is_path else str(self._folder / inner)
