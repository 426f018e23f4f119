"""Kernels in other processes."""

import copy
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from support import assert_same, refused

import pwjit

X = np.arange(8, dtype=np.int32)


def make_kernel():
    """One that no other process could import."""
    gain = 3

    def helper(x):
        return x * gain

    @pwjit.kernel(promotion="torch", constants={"offset": 1})
    def local(x, offset):
        """Scales and shifts."""
        return (helper(x) + offset) / 2 + (x & 1)

    return local


EXPECTED = ((X * 3 + 1) / 2 + (X & 1)).astype(np.float32)


def test_a_pickle_holds_the_source_and_options():
    restored = pickle.loads(pickle.dumps(make_kernel()))
    assert_same(restored(X), EXPECTED)
    assert (restored.__name__, restored.__doc__) == ("local", "Scales and shifts.")
    assert_same(pwjit.kernel(lambda x: -restored(x), promotion="torch")(X), -EXPECTED)
    with refused(r"test_pickle.py:\d+:\d+: .*\n.*\(x & 1\)\n"):
        restored(X * 0.5)
    assert_same(copy.deepcopy(pwjit.kernel("a + 1"))(X), X + 1)


def test_a_kernel_that_arrives_again_is_not_compiled_again():
    data = pickle.dumps(pwjit.kernel("x * 77"))
    before = pwjit.stats()["compiles"]
    for _ in range(3):
        assert_same(pickle.loads(data)(X), X * 77)
    assert pwjit.stats()["compiles"] == before + 1


def test_format_1_stays_readable():
    spans = (("a * b", "<kernel>", 1, 0, "a * b"),)
    options = (("math", "precise"), ("constants", (("b", "(2)"),)))
    assert_same(pwjit.Kernel._unpickle(1, "kernel", None, spans, options)(X), X * 2)
    old = pwjit.Kernel._unpickle(1, "kernel", None, spans, options)
    assert_same(pwjit.kernel(lambda x: old(x), math="fast")(X), X * 2)  # math was not given
    with refused("format 3"):
        pwjit.Kernel._unpickle(3, "whatever", ["it", "holds"])


def test_an_error_crosses_processes():
    assert type(pickle.loads(pickle.dumps(pwjit.Error("why")))) is pwjit.Error


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_multiprocessing(method):
    kernel = make_kernel()
    large = np.tile(X, 2**17)
    kernel(large)  # starts this process's threads before the fork
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert_same(pool.submit(kernel, large).result(120)[-8:], EXPECTED)


def test_dask_map_blocks_on_a_cluster():
    distributed = pytest.importorskip("dask.distributed")
    da = pytest.importorskip("dask.array")
    x = da.from_array(X, chunks=3)
    with (
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        assert_same(da.map_blocks(make_kernel(), x).compute(), EXPECTED)
        assert_same(da.map_blocks(pwjit.kernel("a - b"), x, 2 * x, dtype="int32").compute(), -X)
        (counters,) = client.run(pwjit.stats).values()
    assert (counters["compiles"], counters["launches"]) == (2, 6)
