"""Which CPUs pwjit's threads use once an OpenMP runtime has pinned the main thread."""

import ctypes.util
import os

import pytest
from support import run_python

CPUS = sorted(os.sched_getaffinity(0))[:2]
LIBGOMP = ctypes.util.find_library("gomp")
LOADERS = {
    "torch": "import torch; torch.ones(1 << 20).sin()",
    "libgomp": f"import ctypes; ctypes.CDLL({LIBGOMP!r}).omp_get_place_num()",
}

pytestmark = pytest.mark.skipif(len(CPUS) < 2, reason="there is one CPU")


def masks_of_workers(loader, given, then="", **environment):
    """`given` stands for taskset, and `then` runs once the runtime has pinned the thread."""
    return run_python(
        f"""
        import os
        os.sched_setaffinity(0, {given})
        {LOADERS[loader]}
        assert os.sched_getaffinity(0) == {{{given[0]}}}
        {then}
        import numpy as np, pwjit
        pwjit.kernel("sin(x)")(np.ones(1 << 20))
        for task in os.listdir("/proc/self/task"):
            if open(f"/proc/self/task/{{task}}/comm").read() == "pwjit\\n":
                print(sorted(os.sched_getaffinity(int(task))))
        """,
        PWJIT_NUM_THREADS="",
        OMP_PLACES="threads",
        **environment,
    ).splitlines()


@pytest.mark.parametrize("loader", LOADERS)
def test_workers_use_the_cpus_of_the_process(loader):
    assert masks_of_workers(loader, CPUS, OMP_PROC_BIND="close") == [str(CPUS)]


@pytest.mark.parametrize("loader", LOADERS)
def test_taskset_still_limits_them(loader):
    assert masks_of_workers(loader, CPUS[1:], OMP_PROC_BIND="close") == []


def test_places_alone_pin_too():
    assert masks_of_workers("libgomp", CPUS) == [str(CPUS)]


def test_a_later_choice_of_cpu_is_kept():
    assert masks_of_workers("libgomp", CPUS, then=f"os.sched_setaffinity(0, {CPUS[1:]})") == []
