"""A function with one of JAX's prefixes has JAX's meaning, or is refused."""

import numpy as np
import pytest
from support import refused

import pwjit

jax = pytest.importorskip("jax")
jnp = jax.numpy

X = np.array([[-2.5, -0.75, 0, 0.25], [0.5, 1.5, 3, np.nan]], np.float32)
Y = np.array([[1.5, 2, 0.5, 0.25], [3, 1, 2, 0.75]], np.float32)
I = np.array([[1, -5, 3, 2], [7, 2, -1, 1]], np.int32)  # noqa: E741


def kernel(text):
    return pwjit.kernel(f"def f(x, y, i): return {text}", backend="interpreter")


def python(text):
    return eval(f"lambda x, y, i: ({text})", {"jax": jax, "jnp": jnp})


def assert_close(ours, theirs):
    for a, b in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        assert (np.shape(a), a.dtype.kind) == (np.shape(b), b.dtype.kind)
        np.testing.assert_allclose(a, b, rtol=2e-5, atol=2e-6)


ACTIVATIONS = """celu elu gelu hard_sigmoid hard_silu hard_swish hard_tanh identity leaky_relu
    log1mexp log_sigmoid log_softmax mish relu relu6 selu sigmoid silu soft_sign softmax softplus
    sparse_plus sparse_sigmoid squareplus standardize swish tanh"""
SMOOTH = [
    *(f"jax.nn.{name}(y * 2 - 2.1)," for name in ACTIVATIONS.split()),
    "jax.nn.gelu(y, approximate=False), jax.nn.gelu(y, False), jax.nn.squareplus(y, 2)",
    "jax.nn.softmax(y, axis=0), jax.nn.softmax(y, where=i > 2), jax.nn.logsumexp(y, 1)",
    "jax.nn.log_softmax(y, 1, i > 0), jax.scipy.special.softmax(y)",
    "jnp.var(y, axis=-1, keepdims=True), jnp.max(y, 0), jnp.linalg.norm(y, axis=1)",
    "jnp.asarray(y), jnp.array(y, jnp.float32), y[:, jnp.newaxis], jnp.clip(y, min=0.6)",
    "jax.lax.clamp(0.6, y, 2.1), jax.lax.select(i > 1, y, -y), jax.lax.max(y, 0.7)",
    "jax.lax.rsqrt(y) * jax.lax.stop_gradient(y), jax.lax.logistic(y), jax.lax.integer_pow(y, 3)",
]
OTHERS = [
    "jnp.take(y, i, 1, fill_value=2.0), jnp.take(y, i, mode='clip'), jnp.take(y, i, mode='wrap')",
    "jnp.sign(x), jnp.reciprocal(i), jnp.round(x), jnp.bool_(x), jnp.asarray(0.5) * y",
    "jnp.take(y, i, axis=1), jnp.take(i, i, 0), jnp.take(i > 1, i, 0)",
    "jnp.take(jnp.uint8(y), i, 1),",
    "jnp.take_along_axis(y, i, axis=1), jnp.take_along_axis(i, i, 1, fill_value=0)",
    "jax.lax.round(x), jax.lax.div(i, -2), jax.lax.div(x, y), jax.lax.rem(i, 2), jax.lax.sign(x)",
    "jax.lax.conj(x), jax.lax.erf_inv(x), jax.lax.min(x, y)",
    "jax.lax.convert_element_type(i, jnp.float32), jax.lax.bitcast_convert_type(y, jnp.int32)",
]


@pytest.fixture(scope="module")
def expected():
    """Compiled together, which is far quicker."""

    def everything(x, y, i):
        values = {text: python(text)(x, y, i) for text in SMOOTH + OTHERS}
        functions = {text: lambda y, text=text: python(text)(x, y, i) for text in SMOOTH}
        return values, {text: jax.vjp(f, y)[1](values[text]) for text, f in functions.items()}

    return jax.jit(everything, compiler_options={"xla_backend_optimization_level": 0})(X, Y, I)


@pytest.mark.parametrize("text", SMOOTH + OTHERS)
def test_values_are_jaxs(text, expected):
    assert_close(kernel(text)(X, Y, I), expected[0][text])


@pytest.mark.parametrize("text", SMOOTH)
def test_gradients_are_jaxs(text, expected):
    weights = [np.asarray(each) for each in expected[0][text]]
    gradient = kernel(text).gradient("y", range(len(weights)))
    assert_close(gradient(X, Y, I, *weights), expected[1][text])


def test_any_spelling_of_a_module_serves():
    from jax import lax, nn
    from jax.nn import gelu, softplus
    from jax.scipy.special import erf

    def f(y):
        return gelu(y) + softplus(y) + nn.swish(y) + erf(y) + lax.rsqrt(y) + jax.numpy.exp(y)

    assert_close(pwjit.kernel(f)(Y), jax.jit(f)(Y))
    text = "import jax.numpy as np\nfrom jax.nn import gelu\nnp.reciprocal(i) + gelu(y)"
    assert_close(pwjit.kernel(text)(I, Y), 1 / I + gelu(Y))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("jax.exp(x)", "unknown name 'exp'"),
        ("jax.random.gamma(x)", "unknown name 'random'"),
        ("jax.scipy.stats.gamma(x)", "unknown name 'stats'"),
        ("jax.nn.glu(x)", r"write a \* sigmoid\(b\)"),
        ("jnp.take_along_axis(x, i, 1, 'clip')", "clip the indices first"),
    ],
)
def test_what_is_refused(text, message):
    with refused(message):
        kernel(text)(X, Y, I)
