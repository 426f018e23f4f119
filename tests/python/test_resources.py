"""What calls cost in compiles, memory and the GIL."""

import contextlib
import ctypes
import gc
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support import run_python

import pwjit


@pytest.mark.parametrize("library", [np, torch])
def test_a_thousand_sizes_and_scalars_compile_once(library):
    scale = pwjit.kernel("x * s")
    before = pwjit.stats()
    for n in range(1, 1001):
        x = library.arange(n, dtype=library.float32)
        assert (scale(x, n / 8) == x * (n / 8)).all()
    after = pwjit.stats()
    assert after["compiles"] - before["compiles"] == 1
    assert after["launches"] - before["launches"] == 1000


def test_a_second_process_compiles_nothing(tmp_path):
    program = """
        import numpy as np, pwjit
        assert pwjit.evaluate("x * 2", x=np.ones(3)).sum() == 6
        counters, maps = pwjit.stats(), open("/proc/self/maps").read()
        print(counters["compiles"], counters["disk_hits"], "pwjit_llvm" in maps)
        """
    assert run_python(program, PWJIT_CACHE_DIR=str(tmp_path)) == "1 0 True\n"
    assert run_python(program, PWJIT_CACHE_DIR=str(tmp_path)) == "0 1 False\n"


class MallocInfo(ctypes.Structure):
    _fields_ = (
        ("before", ctypes.c_size_t * 7),
        ("in_use", ctypes.c_size_t),
        ("after", ctypes.c_size_t * 2),
    )


def memory_in_use():
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = MallocInfo
    for _ in range(3):  # Finalizers of earlier tests' garbage make more of it.
        gc.collect()
    return np.array([sys.getallocatedblocks(), mallinfo2().in_use])


def test_a_million_calls_leak_nothing():
    add, both = pwjit.kernel("a + b"), pwjit.kernel("def f(a, b=1.5): return a + b, a > b")
    x, y, t, u = np.ones(64), np.ones(64), torch.ones(64), torch.ones(64)
    swapped, scalar, values, integers = x.astype(">f8"), np.float32(2), [1.0], np.ones(64, int)

    def refusals():
        for arguments in ((x, x[:3]), (x, t), (swapped, {}), (x,)):
            with contextlib.suppress(pwjit.Error):
                add(*arguments)
        with contextlib.suppress(pwjit.Error):
            both(x, dtype="int8")

    calls = [
        (500_000, lambda: add(x, y)),
        (200_000, lambda: add(t, u)),
        (100_000, lambda: add(x, b=2**40, out=y)),
        (50_000, lambda: add(t, 1.0, out=u)),
        (50_000, lambda: both(t)),
        (50_000, lambda: both(scalar)),
        (20_000, lambda: add(swapped, scalar, dtype="float32")),
        (20_000, lambda: pwjit.evaluate("a + 1", a=integers)),
        (10_000, lambda: add(x, values)),
        (5_000, refusals),
    ]
    watched = (add, x, y, t, u, swapped, scalar, values, x.dtype, torch.float32)
    for _, call in calls * 2:
        for _ in range(50):
            call()
    memory = memory_in_use()
    references = [sys.getrefcount(item) for item in watched]
    for count, call in calls:
        for _ in range(count):
            call()
    blocks, heap_bytes = memory_in_use() - memory
    assert [sys.getrefcount(item) for item in watched] == references
    # Caches settle, but the rarest call would leak 5,000 blocks, or 160,000 bytes from malloc.
    assert blocks < 1000
    assert heap_bytes < 100_000


def test_a_kernel_is_freed():
    def use_one():
        kernel = pwjit.kernel("a + 1", backend="interpreter")
        for _ in range(20):
            kernel(np.ones(1))
        kernel(torch.ones(1))
        return weakref.ref(kernel)

    assert use_one()() is None
    memory = memory_in_use()
    for _ in range(500):
        use_one()
    assert (memory_in_use() - memory)[1] < 100_000


def lets_another_thread_run(call, attempts):
    """With so long a switch interval, a waiting thread runs only when the GIL is given up."""
    gate, ran = threading.Lock(), []
    gate.acquire()
    thread = threading.Thread(target=lambda: ran.append(gate.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread.start()
        gate.release()
        for _ in range(attempts):
            call()
            if ran:
                return True
        return False
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_the_gil_is_released_for_large_calls_and_for_compiles_alone():
    cube = pwjit.kernel("x * x * x")
    small, large = np.ones(8), np.ones(2**20)
    cube(small)
    assert not lets_another_thread_run(lambda: cube(small), 10_000)
    assert lets_another_thread_run(lambda: cube(large), 10_000)
    assert lets_another_thread_run(lambda: pwjit.kernel("x * x")(small), 1000)


@pytest.mark.parametrize("threads", [1, 2])
def test_threads_share_a_kernel(threads):
    kernel = pwjit.kernel("a * b + 1")

    def work(n):
        library = torch if n % 2 else np
        x = library.arange(n * 9973 % 300_000, dtype=library.int64)
        assert (kernel(x, n) == x * n + 1).all()

    pwjit.set_num_threads(threads)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(work, range(100)))
    finally:
        pwjit.set_num_threads(0)
