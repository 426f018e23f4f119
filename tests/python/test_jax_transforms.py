"""Kernels under JAX's transformations, on its default device, against the same code in JAX."""

import functools
import re
import shutil
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import assert_same, counted, refused, require, run_python

import pwjit

add = pwjit.kernel("a + b")


def normal(*shape, seed=0, dtype="float32"):
    rng = np.random.default_rng([seed, *shape])
    values = rng.normal(size=shape) + (1j * rng.normal(size=shape) if "complex" in dtype else 0)
    return jnp.asarray(np.asarray(values).astype(jnp.dtype(dtype)))


def indices(*shape, below):
    return jnp.asarray(np.random.default_rng(shape).integers(-below, below, shape, np.int32))


def assert_close(actual, expected, tolerance=2e-5):
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for ours, theirs in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, strict=True)


def rms_norm(x, w):
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6) * w


def position(x, d):
    return jax.lax.broadcasted_iota(x.dtype, x.shape, d)


# The text, the same in JAX, and the inputs. The first input and all floats are differentiated.
CASES = {
    "pointwise": (
        "silu(x) * w",
        lambda x, w: jax.nn.silu(x) * w,
        lambda: (normal(3, 4), normal(4)),
    ),
    "norm": (
        "x * rsqrt(mean(x * x, -1, keepdim=True) + 1e-6) * w",
        rms_norm,
        lambda: (normal(3, 4), normal(4)),
    ),
    "outputs of several shapes": (
        "sum(x * x * w, 0), x > w, sum(w * w)",
        lambda x, w: ((x * x * w).sum(0), x > w, (w * w).sum()),
        lambda: (normal(3, 4), normal(4)),
    ),
    "table": (
        "tanh(t[i] * w) + sum(t * t)",
        lambda t, i, w: jnp.tanh(t[i] * w) + (t * t).sum(),
        lambda: (normal(3, 4), indices(2, 5, below=3), normal()),
    ),
    "position": (
        "sin(x * index(0)) * w",
        lambda x, w: jnp.sin(x * position(x, 0)) * w,
        lambda: (normal(3, 4), normal(4)),
    ),
    "complex": (
        "x * conj(x + w) * exp(w)",
        lambda x, w: x * jnp.conj(x + w) * jnp.exp(w),
        lambda: (normal(3, dtype="complex64"), normal(3)),
    ),
}


def with_floats(function, inputs):
    """The function from its inexact inputs to its inexact outputs, and those inputs."""
    moving = {i: x for i, x in enumerate(inputs) if jnp.issubdtype(x.dtype, jnp.inexact)}

    def of_floats(own):
        results = jax.tree.leaves(function(*(own.get(i, x) for i, x in enumerate(inputs))))
        return [x for x in results if jnp.issubdtype(x.dtype, jnp.inexact)]

    return of_floats, moving


def gradient(function, *inputs):
    of_floats, moving = with_floats(function, inputs)
    return jax.grad(lambda own: sum(jnp.sin(y).real.sum() for y in of_floats(own)))(moving)


def tangents(function, *inputs):
    of_floats, moving = with_floats(function, inputs)
    return jax.jvp(of_floats, (moving,), (jax.tree.map(jnp.cos, moving),))


def mapped(which):
    """Over a batch of those inputs, in their last dimension."""

    def transform(function, *inputs):
        axes = [-1 if i in which else None for i in range(len(inputs))]
        scaled = lambda x: x * 0.5 if x.dtype.kind != "i" else ~x  # noqa: E731
        batch = [jnp.stack([x, scaled(x)], -1) if d else x for x, d in zip(inputs, axes)]  # noqa: B905
        return jax.vmap(function, axes)(*batch)

    return transform


def compose(outer, inner):
    return lambda function, *inputs: outer(functools.partial(inner, function), *inputs)


TRANSFORMS = {
    "jit": lambda function, *inputs: function(*inputs),
    "grad": gradient,
    "jvp": tangents,
    "vmap of vmap": compose(mapped({0}), mapped({1})),
    "grad of vmap": compose(gradient, mapped({1})),
    "grad of vmap of all": compose(gradient, mapped({0, 1, 2})),
    "vmap of grad": compose(mapped({1}), gradient),
    "vmap of jvp": compose(mapped({0}), tangents),
    "jvp of grad": compose(tangents, gradient),
    "grad of jvp": compose(gradient, tangents),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_transformation_gives_what_it_gives_for_plain_jax(case, name):
    text, plain, make_inputs = CASES[case]
    both = [functools.partial(TRANSFORMS[name], each) for each in (pwjit.kernel(text), plain)]
    assert_close(*jax.jit(lambda *inputs: [each(*inputs) for each in both])(*make_inputs()), 1e-4)


@pytest.mark.parametrize("name", ["grad", "jvp", "vmap of grad"])
def test_transformations_need_no_jit(name):
    text, plain, make_inputs = CASES["norm"]
    expected = jax.jit(functools.partial(TRANSFORMS[name], plain))(*make_inputs())
    assert_close(TRANSFORMS[name](pwjit.kernel(text), *make_inputs()), expected)


@pytest.mark.parametrize("case", ["pointwise", "norm"])
def test_a_batch_and_its_backward_pass_are_one_call_each(case):
    kernel = pwjit.kernel(CASES[case][0])
    loss = lambda x, w: jnp.sin(jax.vmap(kernel, (0, None))(x, w)).sum()  # noqa: E731
    text = jax.jit(jax.grad(loss, (0, 1))).lower(normal(5, 3, 4), normal(4)).as_text()
    assert text.count("custom_call @pwjit") == 2
    assert "while" not in text and "transpose" not in text


def test_a_model_trains_with_the_gradients_of_plain_jax():
    norm, swiglu = pwjit.kernel(CASES["norm"][0]), pwjit.kernel("silu(a) * b")
    tokens, labels = indices(32, below=16), indices(32, below=16) % 4

    def train(embed, norm, swiglu):
        @jax.checkpoint
        def block(x, layer):
            h = norm(x, layer["scale"])
            return x + swiglu(h @ layer["gate"], h @ layer["up"]) @ layer["down"], None

        def loss(p):
            x, _ = jax.lax.scan(block, embed(p["table"], tokens), p["layers"])
            return -jax.nn.log_softmax(x[:, :4])[jnp.arange(32), labels].mean()

        @jax.jit
        def step(p):
            value, slopes = jax.value_and_grad(loss)(p)
            return jax.tree.map(lambda x, slope: x - 0.1 * slope, p, slopes), value, slopes

        layers = {"gate": normal(2, 8, 16) / 3, "up": normal(2, 8, 16, seed=1) / 3}
        layers |= {"down": normal(2, 16, 8) / 4, "scale": jnp.ones((2, 8))}
        p, history = {"table": normal(16, 8), "layers": layers}, []
        with jax.default_matmul_precision("highest"):
            for _ in range(20):
                p, *facts = step(p)
                history.append(facts)
        return history

    ours = train(pwjit.kernel("t[i]"), norm, swiglu)
    assert_close(ours, train(lambda t, i: t[i], rms_norm, lambda a, b: jax.nn.silu(a) * b), 1e-4)
    assert ours[-1][0] < ours[0][0] / 2


def test_a_rule_of_ones_own_need_not_be_linear():
    kernel = pwjit.kernel(
        "def f(x): return x\n@derivative(f)\ndef _(grad, x): return clamp(grad, -1.0, 1.0)\n"
        "def g(x): return f(x) * 5"
    )
    assert jax.jit(jax.grad(kernel))(2.0) == 1


def test_a_kernel_on_tangents_is_transposed():
    slope = pwjit.kernel("cos(x) * dx")
    sine = jax.custom_jvp(jnp.sin)
    sine.defjvps(lambda dx, _, x: slope(x, dx))
    assert_close(jax.jit(jax.grad(lambda x: sine(x).sum()))(normal(5)), jnp.cos(normal(5)))


def test_a_reduction_under_a_samples_own_condition():
    kernel = pwjit.kernel("def f(x, flag):\n  if flag:\n    return sum(x)\n  return amax(x)")
    x, flags = normal(2, 5), jnp.array([True, False])
    assert_close(jax.vmap(kernel)(x, flags), jnp.stack([x[0].sum(), x[1].max()]))


@pytest.mark.parametrize("size", [0, 1])
def test_the_shortest_batches(size):
    kernel = pwjit.kernel("sum(x, -1), sum(w), c * 2")
    results = jax.jit(jax.vmap(lambda x: kernel(x, jnp.ones(3), 1.5)))(jnp.ones((size, 4)))
    assert [each.tolist() for each in results] == [[4] * size, [3] * size, [3] * size]


def test_a_batch_of_scalars_keeps_its_say_under_the_torch_rules():
    kernel, x = pwjit.kernel("x * s", promotion="torch"), normal(3, dtype="float16")
    assert_same(jax.vmap(kernel, (None, 0))(x, jnp.ones(2, "float32")), jnp.stack([x, x]))


def test_every_kind_of_argument_gives_the_bits_of_an_eager_call():
    kernel = pwjit.kernel(
        "def f(x, seed, large, z, kind, flag, p=0.25):\n"
        "  return cast(dropout(x, p, seed, large), kind), x * z if flag else z, x * 1e-38 / 64"
    )
    others = np.int64(2**40 + 1), 2**64 - 1000, 1.5 - 2j, jnp.bfloat16, True
    x = normal(100)
    expected = kernel(x, *others)
    assert np.asarray(expected[2]).view("int32").all()  # subnormals, which XLA's threads flush
    for function, arguments in [
        (lambda y: kernel(y, *others), [x]),
        (lambda: kernel(x, *others), []),
    ]:
        for ours, theirs in zip(jax.jit(function)(*arguments), expected, strict=True):
            assert ours.dtype == theirs.dtype and ours.tobytes() == theirs.tobytes()


def test_equal_numbers_of_other_types_are_other_programs():
    kernel, x = pwjit.kernel("copysign(1.0, b) + a * 0, a * b"), jnp.ones((1, 1), "int32")
    results = [jax.vmap(lambda a, b=b: kernel(a=a, b=b))(x) for b in (0, 0.0, -0.0)]
    assert [(sign.item(), y.dtype.kind) for sign, y in results] == [(1, "i"), (1, "f"), (-1, "f")]


@pytest.mark.parametrize("name", sorted(set(pwjit._native.DTYPES) - {"complex32"}))
def test_each_dtype_reaches_the_kernel(name):
    with jax.enable_x64(True):
        x = jnp.asarray(np.array([1, 2, 4]).astype(jnp.dtype(name)))
        copy, wide = jax.jit(pwjit.kernel("x, complex128(x)"))(x)
        assert_same(copy, x)
        assert wide.tolist() == x.tolist()


def test_options_lists_and_expressions():
    x = normal(3)
    assert_same(jax.jit(lambda x: add(x, 1, dtype="bfloat16"))(x), (x + 1).astype("bfloat16"))
    assert_same(jax.jit(lambda x: pwjit.evaluate("x * 2"))(x), x * 2)
    assert_same(jax.jit(lambda x: add(x, np.ones(3)))(x), x + 1)
    assert_close(jax.jit(lambda xs: add.foreach(xs, 1))([x, x[0]]), [x + 1, x[0] + 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: add(x, 1, out=x), "out: JAX arrays are immutable"),
        (lambda x: add(x, 1, dtype="int32"), "casting 'same_kind' does not allow"),
        (lambda x: add(x, 1, dtype="float64"), "float64, which JAX would narrow"),
        (lambda x: add(x, x[:2]), "broadcast"),
        (lambda x: add(x, 2**64), "input 'b': the integer fits neither"),
        (lambda x: add(x, jax.random.key(0)), r"input 'b': .*jax\.random\.bits"),
        (lambda x: add(x.astype("int4"), 1), "input 'a': dtype int4 is not supported"),
        (lambda x: add.explain(x, 1), "outside jax.jit"),
        (jax.grad(lambda x: pwjit.kernel("zeta(x, 2.0)")(x).sum()), "derivative"),
    ],
)
def test_refusals_come_while_tracing(call, message):
    with refused(message):
        jax.eval_shape(call, normal(3))


def test_symbolic_shapes_are_refused():
    kind = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), "float32")
    with refused("symbolic shapes"):
        jax.eval_shape(add, kind, kind)


def test_an_element_that_fails_is_an_error():
    look_up = pwjit.kernel("t[i]")
    # Without jit the call waits, even on a GPU, where under jit it would stop the device.
    calls = [jax.vmap(look_up, (None, 0))] + [jax.jit(look_up)] * (jax.default_backend() == "cpu")
    for call in calls:
        with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="index is out of range"):
            call(normal(3), jnp.array([1, 3])).block_until_ready()
        assert_same(call(normal(3), jnp.array([1, 2])), normal(3)[1:])


def test_a_program_outlives_its_kernels_place_in_the_table():
    program, x = jax.jit(pwjit.kernel("x * 7")), normal(3)
    program(x).block_until_ready()
    other = add._parsed_for_call(0, pwjit._values.DTYPE_NUMBERS["float32"])
    for i in range(2048):
        pwjit._native.xla_keep(i.to_bytes(16), other)
    with counted() as counts:
        assert_same(program(x), x * 7)
    assert counts["launches"] == 1


def test_an_exported_program_runs_in_another_process(tmp_path):
    checks = [jax.export.DisabledSafetyCheck.custom_call("pwjit")]
    program = jax.jit(lambda x: pwjit.kernel("sum(x * c)")(x, 0.5))
    exported = jax.export.export(program, disabled_checks=checks)(jnp.ones(6))
    (tmp_path / "program").write_text(exported.mlir_module())
    output = run_python(
        f"""
        import jax, jax.extend, pwjit.jax
        client, devices = jax.extend.backend.get_backend(), jax.devices()[:1]
        program = client.compile_and_load(open({str(tmp_path / "program")!r}).read(), devices)
        print(program.execute([jax.numpy.ones(6)])[0])
        """
    )
    assert output == "3.0\n"


def test_several_devices():
    run_python(
        f"import runpy; runpy.run_path({str(Path(__file__).with_name('jax_devices.py'))!r})",
        JAX_PLATFORMS="cpu",
        JAX_NUM_CPU_DEVICES="4",
    )


def test_the_default_device_is_the_gpu():
    """So that the other tests here are known to have run on it."""
    require(jax.default_backend() == "gpu", "JAX was installed without CUDA")
    x = normal(2048, 2048)
    # Products before and after it would race with a kernel on any stream but XLA's.
    results = jax.jit(lambda x: [f(x @ x, 1.0) @ x for f in (add, jnp.add)])(x)
    assert results[0].devices() == x.devices()
    assert abs(results[0] - results[1]).max() < 1e-2 * abs(results[1]).max()


OURS_AND_XLAS = {
    "metadata": ("Metadata", "version api_version, traits traits"),
    "version": ("Api_Version", "major major_version, minor minor_version"),
    "extension": ("InternalExtension", "type type"),
    "metadata_query": ("Metadata_Extension", "metadata metadata"),
    "failure": ("Error_Create_Args", "message message, code errc"),
    "stream_query": ("Stream_Get_Args", "context ctx, stream stream"),
    "ordinal_query": ("DeviceOrdinal_Get_Args", "context ctx, ordinal device_ordinal"),
    "api": (
        "Api",
        "version api_version, create_error XLA_FFI_Error_Create, get_stream XLA_FFI_Stream_Get, "
        "get_ordinal XLA_FFI_DeviceOrdinal_Get",
    ),
    "buffer": ("Buffer", "dtype dtype, data data, rank rank, shape dims"),
    "buffers": ("Args", "count size, items args"),
    "string": ("ByteSpan", "bytes ptr, length len"),
    "array": ("Array", "dtype dtype, count size, data data"),
    "attributes": ("Attrs", "count size, kinds types, items attrs"),
    "frame": ("CallFrame", "api api, context ctx, operands args, results rets, attributes attrs"),
}
ABI = Path(__file__).parents[2] / "python/native/xla/abi.h"


@pytest.mark.skipif(not (ABI.exists() and shutil.which("cc")), reason="it needs the sources and cc")
def test_our_declarations_are_those_of_jaxlib():
    same = [
        f"offsetof(pwj_xla_{ours}, {a}) == offsetof(XLA_FFI_{theirs}, {b})"
        for ours, (theirs, members) in OURS_AND_XLAS.items()
        for a, b in re.findall(r"(\w+) (\w+)", members)
    ]
    numbers = {"METADATA": "Extension_Metadata", "ARRAY": "AttrType_ARRAY", "MAJOR": "API_MAJOR"}
    numbers |= {"STRING": "AttrType_STRING"}
    numbers |= {name: f"Error_Code_{name}" for name in ("INVALID_ARGUMENT", "RESOURCE_EXHAUSTED")}
    same += [f"PWJ_XLA_{a} == (int)XLA_FFI_{b}" for a, b in numbers.items()]
    text = f'#include "{ABI}"\n#include "xla/ffi/api/c_api.h"\n'
    text += "".join(f'_Static_assert({each}, "");\n' for each in same)
    text += '#define X(a, b, n) _Static_assert(XLA_FFI_DataType_##b == n, "");\nPWJ_XLA_DTYPES(X)\n'
    command = ["cc", "-fsyntax-only", "-I", jax.ffi.include_dir(), "-xc", "-"]
    subprocess.run(command, input=text, text=True, check=True)
