"""pwjit run: values, scalars and options."""

import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

FUSED = "a * conj(b) + exp(c)"


def fused_operands():
    random = np.random.default_rng(1)
    a, b = random.uniform(-2, 2, (2, 301, 517, 2)).astype(np.float32).view(np.complex64)[..., 0]
    return {"a": a, "b": np.asfortranarray(b), "c": random.uniform(-2, 2, 517).astype(np.float32)}


def test_complex_fortran_and_broadcast_operands_match_numpy(pwjit):
    operands = fused_operands()
    a, b, c = operands.values()
    y = pwjit.evaluate(FUSED, **operands)
    assert y.dtype == np.complex64
    assert_allclose(
        y, a.astype(np.complex128) * np.conj(b) + np.exp(np.float64(c)), atol=2e-6, rtol=0
    )
    assert y.tobytes() == pwjit.evaluate(FUSED, "--backend", "interpreter", **operands).tobytes()


def test_the_same_bits_on_gpu(pwjit, gpu):
    on_cpu = pwjit.evaluate(FUSED, **fused_operands())
    assert pwjit.evaluate(FUSED, "--device", gpu, **fused_operands()).tobytes() == on_cpu.tobytes()


def test_scalars_and_empty_arrays_on_gpu(pwjit, gpu):
    assert pwjit.evaluate("a * s", "s=3", "--device", gpu, a=np.float32(2)) == 6
    y = pwjit.evaluate("a * s", "--device", gpu, a=np.arange(3), s=np.int64(2))
    assert y.tolist() == [0, 2, 4]
    assert pwjit.evaluate("a + 1", "--device", gpu, a=np.zeros((0, 3))).shape == (0, 3)


def check_second_process(pwjit, device):
    def traced_run():
        trace = {"PWJIT_CACHE_DIR": str(Path("cache").resolve()), "LD_DEBUG": "files"}
        words = ["run", "sin(x)", "x=x.npy", "-o", "y.npy", "--device", device]
        result = pwjit(*words, env=os.environ | trace)
        assert result.returncode == 0, result.stderr
        assert_allclose(np.load("y.npy"), np.sin(np.arange(100.0)), rtol=1e-15)
        os.remove("y.npy")
        return result.stderr

    np.save("x.npy", np.arange(100.0))
    assert "libpwjit_llvm" in traced_run()
    assert "libpwjit_llvm" not in traced_run()


def test_a_second_process_never_loads_the_compiler(pwjit):
    check_second_process(pwjit, "cpu")


def test_a_second_process_never_loads_the_compiler_on_gpu(pwjit, gpu):
    check_second_process(pwjit, gpu)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("True", np.True_),
        ("-9223372036854775808", np.int64(-(2**63))),
        ("18446744073709551615", np.uint64(2**64 - 1)),
        ("0x10", np.int64(16)),
        ("0.1", np.float64(0.1)),
        ("-1e-3", np.float64(-1e-3)),
        ("-inf", np.float64("-inf")),
        ("2j", np.complex128(2j)),
        ("1e1-2.5j", np.complex128(10 - 2.5j)),
    ],
)
def test_scalars(pwjit, text, expected):
    y = pwjit.evaluate("s", f"s={text}")
    assert (y.dtype, y.shape, y) == (expected.dtype, (), expected)


def test_a_number_is_weak_and_a_saved_scalar_is_not(pwjit):
    x = np.ones(3, np.float16)
    assert pwjit.evaluate("x * s", "s=0.5", x=x).dtype == np.float16
    assert pwjit.evaluate("x * s", x=x, s=np.float64(0.5)).dtype == np.float64


def test_an_operand_hides_a_constant_of_its_name(pwjit):
    assert pwjit.evaluate("x * e", "e=2", x=np.ones(1)) == 2
    assert pwjit.evaluate("x * e", x=np.ones(1)) == np.e


def test_a_kernel_may_start_with_a_minus_sign(pwjit):
    assert pwjit.evaluate("-x", x=np.ones(1)) == -1
    pwjit.succeeds("run", "--output=y.npy", "--", "--x", "x=x.npy")
    assert np.load("y.npy") == 1


def test_inputs_with_defaults_may_be_left_out(pwjit):
    assert pwjit.evaluate("def f(x, a=10, b=20): return x + a - b", "b=1", x=np.zeros(1)) == 9


@pytest.mark.parametrize(
    ("words", "dtype"),
    [
        ([], np.float64),
        (["--promotion", "torch"], np.float32),
        (["--promotion=torch", "--default-float=float64"], np.float64),
    ],
)
def test_promotion(pwjit, words, dtype):
    assert pwjit.evaluate("x / 2", *words, x=np.arange(3, dtype=np.int32)).dtype == dtype


def test_rounding(pwjit):
    x = np.float16([2048])
    assert pwjit.evaluate("x + 1 - x", x=x) == 1
    assert pwjit.evaluate("x + 1 - x", "--rounding", "each_op", x=x) == 0


def test_math_mode(pwjit):
    kernel = "x + (1 if math_mode == 'fast' else 2)"
    assert pwjit.evaluate(kernel, x=np.zeros(1)) == 2
    assert pwjit.evaluate(kernel, "--math", "fast", "--threads", "1", x=np.zeros(1)) == 1


@pytest.mark.parametrize("path", ["kernels.pw", "kernels.py", "KERNELS.PW"])
def test_a_file_and_a_function_in_it(pwjit, path):
    Path(path).write_text("def first(x):\n    return x + 1\n\ndef last(x):\n    return x + 2\n")
    assert pwjit.evaluate(path, x=np.zeros(1)) == 2
    assert pwjit.evaluate(path, "--function", "first", x=np.zeros(1)) == 1


def test_an_output_dtype_follows_the_casting_rule(pwjit):
    np.save("x.npy", [1.5, -2.5])
    pwjit.succeeds("run", "x", "x=x.npy", "-o", "half.npy:float16")
    assert np.load("half.npy").tobytes() == np.float16([1.5, -2.5]).tobytes()
    message = pwjit.refuses("run", "x", "x=x.npy", "-o", "y.npy:int8")
    assert "float64" in message and "int8" in message
    pwjit.succeeds("run", "x", "x=x.npy", "-o", "y.npy:int8", "--casting", "unsafe")
    assert_array_equal(np.load("y.npy"), [1, -2])
