"""The command is killed outright, again and again, and still arrives at the unbroken result."""

import json
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil

import surefoot

COMMAND = [shutil.which("surefoot", path=Path(sys.executable).parent), "evaluate", "FrozenLake-v1"]
COMMAND += ["--agent", "random", "-p", 'P=? [ F "goal" ]', "-p", "length", "--epsilon", "0.3"]
COMMAND += ["--relative", "--seed", "7", "--json"]
# In waves the run would be over after a handful of blocks.
COMMAND += ["--copies", "64"]
KILLS = 50


def size_of(path):
    return path.stat().st_size if path.exists() else -1


def test_fifty_kills_at_random_moments(tmp_path):
    unbroken = subprocess.run([*COMMAND, "--out", tmp_path / "whole"], capture_output=True)
    assert unbroken.returncode == 0, unbroken.stderr
    total = size_of(tmp_path / "whole" / "samples.bin")
    rng, orphans, cut_at = random.Random(0), [], set()
    # Moments by what is written, not by the clock, so that they spread on a machine of any speed.
    moments = [-1] * 5 + sorted(rng.randrange(total) for _ in range(KILLS - 8)) + [total] * 3
    for kill, moment in enumerate(moments):
        # Five runs, so that each is killed ten times between its start and its end.
        out = tmp_path / f"run{kill % 5}"
        workers = ["--workers", "2" if kill % 8 == 7 else "1"]
        process = psutil.Popen(
            [*COMMAND, *workers, "--out", out, "--resume"], stdout=subprocess.DEVNULL
        )
        while process.poll() is None and not (
            out.exists() and size_of(out / "samples.bin") >= moment
        ):
            time.sleep(0.001)
        time.sleep(rng.random() * 0.004)
        orphans += process.children(recursive=True) if process.poll() is None else []
        process.kill()
        assert process.wait() != 2
        cut_at.add(size_of(out / "samples.bin"))
        # Each folder as the kill left it is resumed too, in this process to save the start-up.
        copy = shutil.copytree(out, tmp_path / "copy")
        resumed = surefoot.evaluate(
            "FrozenLake-v1",
            "random",
            ['P=? [ F "goal" ]', "length"],
            epsilon=0.3,
            relative=True,
            seed=7,
            copies=64,
            workers=1,
            out=copy,
            resume=True,
        )
        assert resumed.to_dict() == json.loads(unbroken.stdout)
        shutil.rmtree(copy)
    assert len(cut_at) > KILLS // 2
    last = subprocess.run([*COMMAND, "--out", out, "--resume"], capture_output=True)
    assert last.stdout == unbroken.stdout
    _, alive = psutil.wait_procs(orphans, timeout=30)
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []
