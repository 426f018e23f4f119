"""JAX's arrays, on its default device."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import assert_same, refused, run_python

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


def test_the_torch_rules_apply():
    assert_same(add(matrix("int32"), 0.5), matrix("int32") + 0.5)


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
    with refused("input 'a': list .* holds a jax.*on each, or stack them"):
        add([matrix(), matrix()], 1)


def test_tracers_are_refused():
    x = matrix()
    for transform in (jax.jit, jax.vmap, jax.grad):
        with refused("outside jax.jit"):
            transform(lambda y: add(y, 1))(x)
    with refused("inside jax.jit"):
        jax.jit(lambda: add(x, 1))()


def test_a_result_that_jax_would_narrow_is_refused():
    widen = pwjit.kernel("float64(x)")
    x = matrix()
    with refused("float64, which JAX would narrow to float32"):
        widen(x)
    with jax.enable_x64(True):
        assert_same(widen(x), x.astype("float64"))


def test_what_is_no_plain_array_is_refused():
    deleted = matrix()
    deleted.delete()
    with refused("input 'a': .*deleted"):
        add(deleted, 1)
    with refused("input 'a': .*(key|Key)"):
        add(jax.random.key(0), 1)
    with refused("cannot be mixed"):
        add(matrix(), np.ones(3))


def test_a_sharded_array_is_refused_and_a_placed_one_keeps_its_device():
    output = run_python(
        """
        import jax, pwjit
        add, devices = pwjit.kernel("a + b"), jax.devices()
        result = add(jax.device_put(jax.numpy.ones(4), devices[1]), 1)
        assert result.devices() == {devices[1]} and result.tolist() == [2] * 4
        with jax.disable_jit():
            first, second = add(result, 1), add(result, 2)
        assert first.devices() == second.devices() == {devices[1]}
        assert (first.tolist(), second.tolist()) == ([3] * 4, [4] * 4)
        sharding = jax.NamedSharding(jax.sharding.Mesh(devices, "i"), jax.P("i"))
        try:
            add(jax.device_put(result, sharding), 1)
        except pwjit.Error as error:
            print(error)
        """,
        JAX_PLATFORMS="cpu",
        JAX_NUM_CPU_DEVICES="2",
    )
    assert "sharded" in output
