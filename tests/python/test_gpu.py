"""PyTorch, CuPy and JAX on an NVIDIA GPU. PWJIT_TEST_REQUIRE_GPU=1 makes a skip a failure."""

import contextlib
import importlib.util
import re
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support import assert_same, refused, require, require_torch_gpu
from torch.utils.flop_counter import FlopCounterMode

import pwjit

add = pwjit.kernel("a + b")
SPIN_CYCLES = 500_000_000  # far longer than it takes to queue a call


@pytest.fixture(autouse=True)
def gpu():
    require_torch_gpu()


@pytest.fixture
def cupy():
    require(importlib.util.find_spec("cupy"), "CuPy is not installed")
    return importlib.import_module("cupy")


@pytest.mark.parametrize("dtype", [torch.bool, torch.int64, torch.bfloat16, torch.complex64])
def test_torch_layouts(dtype):
    x = torch.arange(240, device="cuda").reshape(2, 4, 5, 6).to(dtype)
    last = x.contiguous(memory_format=torch.channels_last)
    for a, b in [
        (x, x),
        (last, x),
        (x[..., 1::2], x[0, 0, :, :1]),
        (x[:0], x[0]),
        (x[0, 0, 0, 1], x),
    ]:
        result = add(a, b)
        assert_same(result, a + b)
        assert (result.device, result.stride()) == (x.device, (a + b).stride())


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.float32, torch.float64])
@pytest.mark.parametrize("columns", [131, 1027, 5001])
def test_large_odd_rows_give_the_cpus_bits(dtype, columns):
    """Large enough for seams, prefetches and the narrower chunks of many shifted views."""
    kernel = pwjit.kernel("gelu(a * row) + column, a + row")
    stencil = pwjit.kernel("a + b + c - d")

    def results(x):
        inner = x[1:-1, 1:-1].contiguous()
        views = x[:-2, 1:-1], x[2:, 1:-1], x[1:-1, :-2], x[1:-1, 2:]
        yield from kernel(a=inner, row=x[0, 2:], column=x[2:, :1])
        yield stencil(inner, x[0, 2:], x[2:, :1], inner, out=inner)
        yield stencil(*views)

    x = (3 * torch.rand(6_000_000 // columns, columns + 2)).to(dtype)
    for ours, expected in zip(results(x.cuda()), results(x), strict=True):
        assert torch.equal(ours.cpu(), expected)


def test_torch_results_come_from_its_allocator():
    x = torch.ones(1024, device="cuda")
    before = torch.cuda.memory_allocated()
    result = add(x, x)
    assert torch.cuda.memory_allocated() == before + result.nbytes


def test_torch_flags_and_out():
    z = torch.tensor([1 + 2j, 3j], device="cuda")
    assert_same(add(z.conj(), z.conj().imag), z.conj() - z.imag)
    x = torch.arange(4.0, device="cuda").reshape(2, 2)
    assert add(x, x.T, out=x).tolist() == [[0, 3], [3, 6]]
    assert x._version == 1


def test_only_scalars_may_be_on_another_device():
    x = torch.ones(3, device="cuda")
    assert_same(add(torch.tensor(2.0), x), x + 2)
    assert_same(add(x, np.float32(2)), x + 2)
    assert_same(add(torch.tensor(2.0), x[0]), x[0] + 2)
    for arguments, keywords in [
        ((x, x.cpu()), {}),
        ((x, x), {"out": x.cpu()}),
        ((x.cpu(), x[0]), {}),
    ]:
        with refused("(?=.*cpu)(?=.*cuda:0)"):
            add(*arguments, **keywords)


def test_torch_side_stream():
    x = torch.zeros(1000, device="cuda")
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        torch.cuda.synchronize()
        add(x.fill_(0), 1)  # loads the kernels and fills the allocator's pool, which may wait
        torch.cuda._sleep(SPIN_CYCLES)
        x.fill_(5)
        result = add(x, 1)
        assert not stream.query()
        assert result.tolist() == [6] * 1000


def test_torch_graph_capture():
    x, rate = torch.zeros(1000, device="cuda"), torch.tensor(1.0, device="cuda")
    step = pwjit.kernel("x * rate + 1")  # first compiled during the capture
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = step(x, rate)
    del step
    for value in (2, 3):
        x.fill_(value)
        rate.fill_(value)
        graph.replay()
        assert result.tolist() == [value * value + 1] * 1000


def test_a_repeated_call_follows_its_data_and_stream():
    x = torch.arange(400_100, device="cuda", dtype=torch.float32)
    torch.cuda.synchronize()
    for offset in range(40):
        with torch.cuda.stream(torch.cuda.Stream()):
            part = x[offset : offset + 400_000]
            assert torch.equal(add(part, offset), part + offset)


def test_a_call_from_a_new_thread():
    x = torch.ones(3, device="cuda")
    with ThreadPoolExecutor(1) as pool:
        assert_same(pool.submit(add, x, x).result(), x + x)


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float64", "complex64"])
def test_cupy_layouts(cupy, dtype):
    x = np.arange(60).reshape(3, 4, 5).astype(dtype)
    on_gpu = cupy.asarray(x)
    views = [
        lambda x: (x, x),
        lambda x: (x.transpose(1, 2, 0), x[:, 0, 0]),
        lambda x: (x[::-1, :, ::-2], 2.5),
        lambda x: (x[:0], x[0]),
    ]
    for view in views:
        result, expected = add(*view(on_gpu)), np.add(*view(x))
        assert type(result) is cupy.ndarray
        assert_same(result.get(), expected)
        assert result.strides == expected.strides or not result.size
    assert_same(add(on_gpu[1, 1, 1], on_gpu[0, 0, 1]), on_gpu[1, 1, 1] + on_gpu[0, 0, 1])


def test_cupy_pool_out_and_mixing(cupy):
    x = cupy.ones(1024, "float32")
    before = cupy.get_default_memory_pool().used_bytes()
    result = add(x, x)
    assert cupy.get_default_memory_pool().used_bytes() == before + result.nbytes
    assert add(x, 2, out=result) is result
    assert_same(result, x + 2)
    for other in (np.ones(1024), torch.ones(1024, device="cuda")):
        with refused("cannot be mixed with cupy"):
            add(x, other)


def test_cupy_side_stream(cupy):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.zeros(1000, "float32")
        x.fill(1)
        add(x, 1)
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            torch.cuda._sleep(SPIN_CYCLES)
        x.fill(5)
        result = add(x, 1)
        assert not stream.done
        assert result.tolist() == [6] * 1000


def test_cupy_graph_capture(cupy):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.zeros(1000, "float32")
        add(x, 1)  # leaves a block in the pool, since nothing may be allocated during a capture
        stream.begin_capture()
        result = add(x, 1)
        graph = stream.end_capture()
        for value in (2, 3):
            x.fill(value)
            graph.launch(stream)
            assert result.tolist() == [value + 1] * 1000


def test_jax():
    jax = importlib.import_module("jax")
    require(jax.default_backend() == "gpu", "JAX was installed without CUDA")
    x = jax.numpy.arange(2**24, dtype="int32")
    result = add(x, x[::-1])
    assert result.devices() == x.devices()
    assert (result == 2**24 - 1).all()
    scalar_on_cpu = jax.device_put(jax.numpy.int32(1), jax.devices("cpu")[0])
    assert add(scalar_on_cpu, x).devices() == x.devices()


def test_explain_shows_ptx():
    assert ".entry" in add.explain(torch.ones(3, device="cuda"), 1, format="asm")


# ---- Elements that fail --------------------------------------------------------------------------

HALVE = "def halve(x):\n    while x > 1:\n        x /= 2\n    return x"
SOUND, ENDLESS, HALVED = [1.0, 3.0, 8.0], [1.0, np.inf, 8.0], [1.0, 0.75, 1.0]


@pytest.fixture(params=["torch", "cupy", "jax"])
def to_gpu(request):
    if request.param == "torch":
        return lambda values: torch.tensor(values, device="cuda")
    if request.param == "cupy":
        return request.getfixturevalue("cupy").asarray
    jax = importlib.import_module("jax")
    require(jax.default_backend() == "gpu", "JAX was installed without CUDA")
    return jax.numpy.asarray


def test_an_overrun_is_an_error_of_its_own_call(to_gpu):
    halve = pwjit.kernel(HALVE, max_iterations=100)
    for _ in range(4):  # a repeated call takes a shorter path
        with refused("max_iterations"):
            halve(to_gpu(ENDLESS))
        assert halve(to_gpu(SOUND)).tolist() == HALVED


@pytest.mark.parametrize("way", ["backward", "torch.func"])
def test_an_overrun_under_autograd(way):
    scale = pwjit.kernel(f"{HALVE}\ndef scale(w, x): return w * halve(x)", max_iterations=100)

    def gradient(values):
        w, x = torch.ones(3, device="cuda"), torch.tensor(values, device="cuda")
        if way == "torch.func":
            return torch.func.grad(lambda w: scale(w, x).sum())(w)
        return torch.autograd.grad(scale(w.requires_grad_(), x).sum(), w)[0]

    with refused("max_iterations"):
        gradient(ENDLESS)
    assert gradient(SOUND).tolist() == HALVED


def waits_for_the_gpu(call):
    call()  # loads the code, which may wait
    torch.cuda._sleep(SPIN_CYCLES)
    call()
    has_waited = torch.cuda.current_stream().query()
    torch.cuda.synchronize()
    return has_waited


@pytest.mark.parametrize(
    ("text", "check", "waits"),
    [
        (HALVE, "sync", True),
        (HALVE, "async", False),
        ("igamma(x, x) + exp(x)", "sync", False),
        (
            "def f(x):\n    for _ in range(1000):\n        x = x / 2 + 1\n    return x",
            "sync",
            False,
        ),
    ],
)
def test_only_a_kernel_that_can_fail_waits(text, check, waits):
    kernel, x = pwjit.kernel(text, check=check), torch.tensor(SOUND, device="cuda")
    assert waits_for_the_gpu(lambda: kernel(x, out=x)) == waits


# Each is a kernel's text, an input for which it fails, and the message. All give HALVED for SOUND.
FAILURES = {
    "loop": (HALVE, ENDLESS, "a loop passed its limit of rounds"),
    "index": ("(1.0, 0.75, 1.0)[int32(x) // 3]", [1.0, 30.0, 8.0], "an index is out of range"),
}

WAITING = {
    "eager": contextlib.nullcontext,
    "dispatch mode": lambda: FlopCounterMode(display=False),
    "function mode": torch.overrides.BaseTorchFunctionMode,
    "enable": lambda: pwjit.torch.enable(include=["mul"]),
}


@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.parametrize("way", WAITING)
def test_a_failure_is_raised_by_its_call_outside_a_graph(way, failure):
    text, failing, message = FAILURES[failure]
    kernel = pwjit.kernel(text, max_iterations=100)
    with WAITING[way]():
        with refused(message):
            kernel(torch.tensor(failing, device="cuda"))
        assert (kernel(torch.tensor(SOUND, device="cuda")) * 1).tolist() == HALVED


@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.parametrize("backend", ["inductor", "pwjit"])
def test_a_compiled_graph_does_not_wait(backend, failure):
    torch.compiler.reset()
    kernel, x = pwjit.kernel(FAILURES[failure][0]), torch.tensor(SOUND, device="cuda")
    compiled = torch.compile(lambda x: kernel(x) * 2, backend=backend, fullgraph=True)
    assert not waits_for_the_gpu(lambda: compiled(x))


def test_an_op_under_enable_does_not_wait():
    x = torch.tensor([2, 3], device="cuda")
    pwjit.torch.report(clear=True)
    with pwjit.torch.enable(include=["pow"]):
        assert not waits_for_the_gpu(lambda: (x**x, x**7))
    assert re.search(r"ran +2 x aten.pow.Tensor_Scalar$", pwjit.torch.report(), re.MULTILINE)


WITHOUT_WAITING = {
    "async": 'call = pwjit.kernel(text, max_iterations=100, check="async")',
    "torch.compile": "call = torch.compile(lambda x: kernel(x) * 1, fullgraph=True)",
    "backend": 'call = torch.compile(lambda x: kernel(x) * 1, backend="pwjit", fullgraph=True)',
    "graph": """
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    result = kernel(x)
call = lambda x: graph.replay() or result
""",
}


@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.parametrize("way", WITHOUT_WAITING)
def test_a_failure_that_is_not_waited_for_is_a_device_side_assert(way, failure):
    """In a child, since a process cannot use its GPU after one."""
    text, failing, message = FAILURES[failure]
    start = f"""
        import torch, pwjit
        text, x = {text!r}, torch.tensor({SOUND}, device="cuda")
        kernel = pwjit.kernel(text, max_iterations=100)
        """
    finish = f"""
        print(call(x).tolist(), flush=True)
        x[1] = float("{failing[1]}")
        call(x)
        torch.cuda.synchronize()
        """
    program = textwrap.dedent(start) + WITHOUT_WAITING[way] + textwrap.dedent(finish)
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert str(HALVED) in done.stdout, done.stderr
    assert done.returncode != 0
    assert "device-side assert" in done.stderr
    assert message in done.stdout + done.stderr
