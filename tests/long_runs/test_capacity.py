"""How many workers there are by default, and how many environments each keeps."""

import os
import sys
import time
from dataclasses import replace
from functools import partial

import loky
import pytest
from faulty import Walk, run

import surefoot
from surefoot.api.loading.subject import load_subject
from surefoot.api.running.jobs import new_plan, prepare
from surefoot.api.running.options import Sampling
from surefoot.core import capacity
from surefoot.core.block import Span, Task
from surefoot.sampling.executor import Place, map_blocks
from surefoot.sampling.lanes import Copies

GB = 2**30
linux = pytest.mark.skipif(sys.platform != "linux", reason="cgroups")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """64 cores, and cgroup files as given."""
    monkeypatch.setattr(loky, "cpu_count", lambda: 64)
    monkeypatch.setattr(capacity, "_CGROUPS", tmp_path / "groups")
    monkeypatch.setattr(capacity, "_MEMBERSHIP", tmp_path / "groups/own")
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)

    def write(files):
        for name, text in files.items():
            (tmp_path / "groups" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "groups" / name).write_text(f"{text}\n")

    return write


@linux
def test_the_limits_of_an_enclosing_group_count(machine):
    machine({"own": "0::/job/step", "job/step/cpu.max": "max 100000"})
    assert capacity.usable_cores() == 64
    machine({"job/cpu.max": "250000 100000", "job/step/memory.max": "max"})
    machine({"job/memory.max": 900, "job/memory.current": 700})
    machine({"job/memory.stat": "anon 600\ninactive_file 50"})
    assert (capacity.usable_cores(), capacity.free_memory()) == (3, 250)


@linux
def test_cgroups_of_version_1(machine):
    machine({"own": "4:memory:/job\n3:cpu,cpuacct:/job"})
    machine({"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000})
    machine({"cpu/job/cpu.cfs_quota_us": 500000, "cpu/job/cpu.cfs_period_us": 100000})
    machine({"memory/job/memory.limit_in_bytes": 900, "memory/job/memory.usage_in_bytes": 100})
    machine({"memory/job/memory.stat": "total_inactive_file 1"})
    assert (capacity.usable_cores(), capacity.free_memory()) == (5, 801)


def test_slurms_allocation(machine, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "12")
    assert capacity.usable_cores() == 12
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "6")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "100")
    assert capacity.usable_cores() == 6 and capacity.free_memory() < 1200 * 2**20


@linux
@pytest.mark.parametrize(("free", "workers"), [(20 * GB, 2), (GB, 1)])
def test_workers_are_as_many_as_their_environments_leave_memory_for(
    machine, tmp_path, free, workers
):
    machine({"own": "0::/", "cpu.max": "200000 100000", "memory.stat": "anon 0"})
    machine({"memory.max": free, "memory.current": 0})
    here = os.getpid()

    def make():
        env = Walk(pause=0.002 if os.getpid() == here else 0, marks=tmp_path)
        # 64 copies would take a gigabyte.
        env.ballast = bytearray(b"x") * (0 if os.getpid() == here else 16 * 2**20)
        return env

    def seen():
        return {each.name for each in tmp_path.glob("[0-9]*")} - {str(here)}

    def stop_after_a_while(progress):
        if len(seen()) >= workers:
            since.append(time.monotonic())
            if since[-1] - since[0] > 1 and since[-2] - since[0] <= 1:
                raise KeyboardInterrupt

    since = []
    surefoot.evaluate(make, "random", "return", episodes=10**9, on_progress=stop_after_a_while)
    assert len(seen()) == workers


FORKING = """
import psutil, time, surefoot
from surefoot.sampling.places import ownership, serving, workers
ownership.claim_process()
workers.usable_cores, workers.free_memory = lambda: 4, lambda: 100 * 2**30
serving._memory_needed = lambda *_: 25 * 2**30
since = []
def look(progress):
    count = sum(x.cmdline() == psutil.Process().cmdline() for x in psutil.Process().children())
    if since or count > 2:
        since.append(time.monotonic())
        if since[-1] - since[0] > 1 >= since[-2] - since[0]:
            print(count)
            raise KeyboardInterrupt
surefoot.evaluate("Pendulum-v1", "random", "return", episodes=10**9, timeout=60, on_progress=look)
"""


@linux
def test_forked_workers_too_are_as_many_as_fit_in_memory():
    assert run([], program=["-c", FORKING])[1] == 3


class Counted(Walk):
    open = most = 0

    def __init__(self, kind):
        super().__init__()
        Counted.open += 1
        Counted.most = max(Counted.most, Counted.open)

    def close(self):
        Counted.open -= 1


@pytest.mark.parametrize(("kinds", "most"), [(1, 4), (40, 32)])
def test_many_agents_do_not_each_keep_their_environments(kinds, most):
    subject = load_subject(Walk, "random", "return")
    plan = new_plan(subject)
    plan.add(subject.questions[0], (0, 3))
    job = prepare(subject, plan, Sampling(1)).job
    jobs = [replace(job, lanes=partial(Copies, partial(Counted, i % kinds), 4)) for i in range(40)]
    tasks = [Task(agent, Span(first, 4)) for first in (0, 4) for agent in range(40)]
    Counted.most = 0
    played = list(map_blocks(jobs, iter(tasks), Place(1), lambda: None, lambda _: True))
    assert (Counted.most, Counted.open) == (most, 0)
    assert len({block.values.tobytes() for _, block in played}) == 2
