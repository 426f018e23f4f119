"""JAX's arrays, on its default device."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import assert_same, refused

import pwjit

add = pwjit.kernel("a + b")


def matrix(dtype="float32"):
    return jnp.arange(6).reshape(2, 3).astype(dtype)


@pytest.mark.parametrize("dtype", ["bool", "int8", "float8_e4m3fn", "bfloat16", "complex64"])
def test_results_are_jax_arrays(dtype):
    x = matrix(dtype)
    result = add(x, x[1])
    assert_same(result, x + x[1])
    assert result.devices() == x.devices()
    assert result.committed == x.committed
    assert add(x, 0, dtype=jnp.float16, casting="unsafe").dtype == jnp.float16
    assert_same(result + result, (x + x[1]) + (x + x[1]))


DTYPES = [
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float8_e4m3fn", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
]


def assert_dtypes_are_jaxs(text, *inputs):
    """For an expression in a, b and so on, unless JAX refuses it."""
    names = {"where": jnp.where, "exp": jnp.exp, "sum": jnp.sum, "mean": jnp.mean}
    names |= {"float32": jnp.float32, "maximum": jnp.maximum}
    header = f"def f({', '.join('abc'[: len(inputs)])}): return"
    exec(f"{header} {text}", names)
    try:
        expected = jax.eval_shape(names["f"], *inputs)
    except jax.dtypes.TypePromotionError:
        return
    actual = jax.eval_shape(pwjit.kernel(f"{header} {text}"), *inputs)
    assert [x.dtype for x in actual] == [x.dtype for x in expected], inputs


@pytest.mark.parametrize("has_x64", [False, True])
def test_dtypes_follow_jaxs_rules(has_x64):
    with jax.enable_x64(has_x64):
        names = dict.fromkeys(jax.dtypes.canonicalize_dtype(jnp.dtype(each)) for each in DTYPES)
        arrays = [jax.ShapeDtypeStruct((2,), name) for name in names]
        for a in arrays:
            assert_dtypes_are_jaxs(
                "a * 1, a * 1.0, a / 2, exp(a), sum(a), mean(a), a // 1"
                if a.dtype.kind != "c"
                else "a * 1, a / 2",
                a,
            )
            assert_dtypes_are_jaxs("a * 1j, a", a)
            for b in [*(jax.ShapeDtypeStruct((), name) for name in names), 1, 1.0, 1j]:
                assert_dtypes_are_jaxs("a * b, a / b", a, b)


def test_weak_types_last_from_one_operation_to_the_next():
    text = (
        "(a * 0.5) * b, where(a > 0, 1.0, 0.0) * b, exp(c) * b, (c * c + 1) * b, (a * c) * b, "
        "maximum(c, 0) * b, float32(c) * b, exp(a) * b, (a * c + float32(1)) * b"
    )
    assert_dtypes_are_jaxs(text, matrix("int32"), matrix("bfloat16"), 0.5)
    assert add(matrix("bfloat16"), jnp.full(3, 0.5)).dtype == "bfloat16"
    assert add(matrix("bfloat16"), jnp.float32(0.5)).dtype == "float32"


@pytest.mark.parametrize("shape", [(), (0, 2), (5,)])
def test_results_share_no_memory(shape):
    x = jnp.ones(shape)
    first, second = add(x, 1), add(x, 2)
    assert_same(first, x + 1)
    assert_same(second, x + 2)
    assert not jnp.zeros(shape).any()


def test_an_input_that_is_still_being_computed_is_waited_for():
    x = jnp.ones((600, 600))
    assert (np.asarray(add(x @ x @ x, 1)) == 600 * 600 + 1).all()


def test_out_is_refused():
    with refused("out: JAX arrays are immutable"):
        add(matrix(), 1, out=matrix())


def test_a_list_of_arrays_is_refused():
    with refused("input 'a': list .* holds a jax.*foreach, or stack them"):
        add([matrix(), matrix()], 1)


def test_a_64_bit_result_is_stored_as_jax_would_store_it():
    widen, x = pwjit.kernel("float64(x), sum(int32(x))"), matrix()
    assert [each.dtype for each in widen(x)] == ["float32", "int32"]
    with jax.enable_x64(True):
        assert [each.dtype for each in widen(x)] == ["float64", "int64"]
        assert pwjit.kernel("int32(x) * 0.5", promotion="torch")(x).dtype == "float32"
    with refused("float64, which JAX would narrow to float32"):
        add(x, 1, dtype="float64")
    with refused("int64, which JAX would narrow to int32"):
        pwjit.kernel("sum(int32(x))", promotion="torch")(x)


def test_what_is_no_plain_array_is_refused():
    deleted = matrix()
    deleted.delete()
    with refused("input 'a': .*deleted"):
        add(deleted, 1)
    with refused("input 'a': .*(key|Key)"):
        add(jax.random.key(0), 1)
    with refused("cannot be mixed"):
        add(matrix(), np.ones(3))
