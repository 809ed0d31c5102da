"""When the command loads Numba."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest

from surefoot.core.kernels.allowance import plain_kernels
from surefoot.core.kernels.kernel import kernel

WALK = """dtmc const int N; module m x:[0..N] init 1;
[] x>0 & x<N -> 0.5:(x'=x-1) + 0.5:(x'=x+1); endmodule"""
COMMAND = """
import atexit, sys
from surefoot.cli.main import main
atexit.register(lambda: print(*sorted({"numba", "rich", "scipy"} & set(sys.modules))))
main()
"""


def run(folder, verb, size, *options):
    (folder / "walk.prism").write_text(WALK)
    words = [verb, "walk.prism", f"--const=N={size}", "-p", "P=? [ F x=N ]", "--json", *options]
    printed = subprocess.check_output([sys.executable, "-c", COMMAND, *words], cwd=folder)
    answer, loaded = printed.decode().splitlines()
    return json.loads(answer)["results"][0], loaded.split()


def test_a_small_model_is_verified_without_slow_imports(tmp_path):
    result, loaded = run(tmp_path, "verify", 8)
    assert result["value"] == pytest.approx(1 / 8, rel=1e-12)
    assert not loaded


def test_a_small_model_is_sampled_without_slow_imports(tmp_path):
    options = "--agent=random", "--episodes=50", "--seed=1", "--workers=1"
    result, loaded = run(tmp_path, "evaluate", 8, *options)
    assert result["lower"] < 1 / 8 < result["upper"]
    assert not loaded


def test_a_search_that_goes_on_is_compiled_half_way(tmp_path):
    result, loaded = run(tmp_path, "verify", 20_000)
    assert result["value"] == pytest.approx(1 / 20_000, rel=1e-7)
    assert "numba" in loaded


def press_ctrl_c():
    signal.raise_signal(signal.SIGINT)


@kernel(lambda **_: 1)
def interrupted(done):
    press_ctrl_c()
    done[0] = True


def test_ctrl_c_waits_for_the_end_of_a_plain_kernel():
    done = np.zeros(1, np.bool_)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with plain_kernels(always=True), pytest.raises(KeyboardInterrupt):
            interrupted(done)
    finally:
        signal.signal(signal.SIGINT, before)
    assert done[0]
