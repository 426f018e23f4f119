"""Kernels on a mesh of four devices. test_jax_transforms.py runs this in a process of its own."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import P
from jax.sharding import AxisType

import pwjit

norm = pwjit.kernel("x * rsqrt(mean(x * x, -1, keepdim=True)) * w")
rng = np.random.default_rng(0)
X, W = rng.normal(size=(8, 4)).astype("float32"), rng.normal(size=4).astype("float32")


def plain_norm(x, w):
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True)) * w


def both_passes(function):
    def loss(x, w):
        return jnp.sin(function(x, w)).sum()

    return jax.jit(lambda x, w: (function(x, w), *jax.grad(loss, (0, 1))(x, w)))


def check(actual, expected):
    for ours, theirs in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5, strict=True)


def per_sample(function):
    return jax.vmap(jax.grad(lambda x, w: jnp.sin(function(x, w)).sum(), 1), (0, None))


expected = both_passes(plain_norm)(X, W)
expected_per_sample = jax.jit(per_sample(plain_norm))(X, W)

for kind in (AxisType.Auto, AxisType.Explicit):
    with jax.set_mesh(jax.make_mesh((2, 2), ("a", "b"), (kind, kind))):
        rows, w = jax.device_put(X, P(("a", "b"))), jax.device_put(W, P())
        for check_vma in (True, False):
            specs = {"in_specs": (P(("a", "b")), P()), "out_specs": P(("a", "b"))}
            program = both_passes(jax.shard_map(norm, check_vma=check_vma, **specs))
            check(program(rows, w), expected)

        # The rows are split, and so is the dimension that is reduced.
        blocks = jax.device_put(X, P("a", "b"))
        check(both_passes(norm)(blocks, w), expected)
        check(norm(blocks, w), expected[0])
        check(jax.jit(per_sample(norm))(rows, w), expected_per_sample)
        check(pwjit.kernel("x + index(0)")(rows), X + np.arange(8, dtype="float32")[:, None])
        check(pwjit.kernel("roll(x, 1, 0), sum(x, 0)")(blocks), (np.roll(X, 1, 0), X.sum(0)))
        if kind == AxisType.Explicit:
            assert jax.typeof(norm(blocks, w)).sharding.spec == P("a", None)
            assert jax.typeof(pwjit.kernel("x * w")(blocks, w)).sharding.spec == P("a", "b")
            for function in (norm, jax.vmap(norm, (0, None))):
                program = both_passes(function).lower(rows, w).compile()
                assert "all-gather" not in program.as_text()
                check(program(rows, w), expected)

# An eager call's results stay on its arrays' device.
add, second = pwjit.kernel("a + b"), jax.devices()[1]
result = add(jax.device_put(jnp.ones(4), second), 1)
assert result.devices() == {second} and result.tolist() == [2] * 4
with jax.disable_jit():
    results = add(result, 1), add(result, 2)
assert [(x.devices(), x.tolist()) for x in results] == [({second}, [3] * 4), ({second}, [4] * 4)]
