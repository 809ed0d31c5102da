"""What the fuzzers share: a budget of CPU time, and what counts as a finding.

    pip install atheris
    python fuzz/properties.py FOLDER [MINUTES] [SEED_FILE ...]

FOLDER keeps the corpus between runs, and an input for each finding: an exception that is no
SurefootError, over 2 CPU seconds on one input, or over 1 GB. With MINUTES at 0 the findings are
tried again, and those that are mended are deleted. The exit status is 1 while there are any.

Instrumented code never frees some arrays, so prism.py fills its memory within minutes. Run it in
short spells, and confirm a MemoryError without atheris.
"""

import gc
import hashlib
import os
import resource
import shutil
import signal
import sys
import time
import traceback
from pathlib import Path

import atheris
from mutation import token_mutator

SECONDS = 2
KILOBYTES = 2**20
# Numba cannot compile instrumented functions.
NOT_INSTRUMENTED = ["surefoot.models.prism.interpreter", "surefoot.exact", "surefoot.stats"]

FOLDER = Path(sys.argv[1]).resolve()
MINUTES = float(sys.argv[2]) if len(sys.argv) > 2 else 15
GIVEN = [Path(name).read_bytes() for name in sys.argv[3:]]
CORPUS, FINDINGS, SCRATCH = (FOLDER / name for name in ("corpus", "findings", "scratch"))
shutil.rmtree(SCRATCH, ignore_errors=True)
for folder in (CORPUS, FINDINGS, SCRATCH):
    folder.mkdir(parents=True, exist_ok=True)


class Hang(BaseException):
    """Not an Exception, which a reader might take for a damaged file."""


def instrumented(*libraries):
    return atheris.instrument_imports(include=["surefoot", *libraries], exclude=NOT_INSTRUMENTED)


def written(name, data):
    path = SCRATCH / name
    path.write_bytes(data)
    return path


def fuzz(check, seeds, words, longest=4096, mutator=None):
    """Mutate the seeds, with the help of `words`, and give each result to `check`."""
    from surefoot.core.errors import SurefootError

    def attempt(data, seconds=SECONDS):
        before = _peak()
        signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            check(data)
        except SurefootError:
            pass
        except (Exception, Hang) as error:
            return error
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        return MemoryError("over 1 GB") if _peak() > max(before, KILOBYTES) else None

    signal.signal(signal.SIGPROF, _interrupt)
    resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30, 3 * 2**30))
    for seed in seeds:
        # Untimed, since the first use imports and compiles.
        if error := attempt(seed, 0):
            _keep(seed, error)
        (CORPUS / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    if not MINUTES:
        for path in sorted(FINDINGS.iterdir()):
            if error := attempt(path.read_bytes()):
                print(path, "".join(traceback.format_exception(error, limit=-4)), sep="\n")
            else:
                path.unlink()
        sys.exit(any(FINDINGS.iterdir()))

    start, count = time.process_time(), 0

    def one(data):
        nonlocal count
        count += 1
        if count % 2000 == 0:
            # Among so many objects Python hardly ever does, and old garbage would count as a leak.
            gc.collect()
        try:
            error = attempt(data)
        except Hang as late:
            error = late
        if error:
            _keep(data, error)
        if (spent := time.process_time() - start) > 60 * MINUTES:
            print(f"Done: {count:,} inputs in {spent / 60:.1f} CPU minutes.", flush=True)
            os._exit(any(FINDINGS.iterdir()))  # libFuzzer takes a usual exit for a crash.

    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words)
    dictionary = written("words", "".join(f'"{word}"\n' for word in escaped).encode())
    flags = [f"-dict={dictionary}", f"-max_len={longest}", f"-artifact_prefix={FINDINGS}/"]
    # libFuzzer's own watch goes by the wall clock, and would blame an input for a busy machine.
    flags += ["-report_slow_units=1200", "-rss_limit_mb=0"]
    arguments = [sys.argv[0], str(CORPUS), *flags]
    atheris.Setup(arguments, one, custom_mutator=mutator or token_mutator(seeds, words))
    atheris.Fuzz()


def _interrupt(*_):
    raise Hang


def _peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _keep(data, error):
    """The shortest input for each kind of exception at each place in Surefoot."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [f"{Path(f.filename).stem}-{f.name}" for f in frames if "/surefoot/" in f.filename]
    path = FINDINGS / "-".join([type(error).__name__, *own[-1:]])
    if not path.exists() or len(data) < path.stat().st_size:
        path.write_bytes(data)
