"""A kernel that reduces, through PyTorch's operator, tracers and vmap, and a call's options."""

import io
import itertools
import json
import pickle

import numpy as np
import pytest
import torch
from support import assert_same, counted, refused, require
from torch._dynamo.testing import CompileCounterWithBackend
from torch.export import Dim, export
from torch.func import grad, hessian, jacfwd, jacrev, vmap
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import pwjit
from pwjit.torch._kernels._custom_op import arguments_for, operator
from pwjit.torch._kernels._inference import as_tuple

NORM = """
def norm(x, w):
    r = rsqrt(mean(x * x, -1, keepdim=True) + 0.1)
    return x * r * w, r, sum(x, 0)
"""
norm = pwjit.kernel(NORM)
affine = pwjit.kernel("sum(x * w, -1) + b")


def eager_norm(x, w):
    r = torch.rsqrt((x * x).mean(-1, keepdim=True) + 0.1)
    return x * r * w, r, x.sum(0)


@pytest.fixture(autouse=True)
def fresh():
    torch.manual_seed(0)
    torch.compiler.reset()


def tensors(*shapes, device="cpu"):
    return [torch.randn(s, dtype=torch.float64, device=device).requires_grad_() for s in shapes]


def with_gradients(function, inputs):
    outputs = function(*inputs)
    return outputs, torch.autograd.grad(sum(y.sin().sum() for y in outputs), inputs)


# ---- The operator and the tracers ----------------------------------------------------------------


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_opcheck(order):
    x, w = tensors((3, 4, 3), (1,))
    x = x.detach().permute(order).requires_grad_()
    torch.library.opcheck(operator, arguments_for(norm, (x, w), {}))


@pytest.mark.parametrize("options", [{}, {"order": "F"}, {"dtype": torch.float16}])
@pytest.mark.parametrize("shape", [(3, 4, 5), (1, 4, 5), (3, 1, 5), (0, 4, 5)])
def test_meta_results_are_laid_out_as_real_ones(shape, options):
    inputs = torch.ones(shape[::-1]).permute(2, 1, 0), torch.ones(5)
    real = operator(*arguments_for(norm, inputs, options))
    meta = operator(*arguments_for(norm, [x.to("meta") for x in inputs], options))
    for a, b in zip(real, meta, strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        assert a.stride() == b.stride() or not a.numel()


@pytest.mark.parametrize("backend", ["aot_eager", "inductor", "pwjit"])
def test_one_graph_serves_all_sizes(backend, device):
    def model(x, w, b, norm=norm, affine=affine):
        y, r, columns = norm(x * 2 + 1, w)
        return affine(y, w, b) * 3, y * r + columns

    def expected(*inputs):
        return model(*inputs, eager_norm, lambda x, w, b: (x * w).sum(-1) + b)

    counter = CompileCounterWithBackend(backend)
    compiled = torch.compile(model, backend=counter, dynamic=True, fullgraph=True)
    for m, n in (3, 5), (7, 7), (9, 2):
        inputs = tensors((m, n), (n,), (m,), device=device)
        assert_close(with_gradients(compiled, inputs), with_gradients(expected, inputs))
    assert counter.frame_count == 1


def test_a_layout_that_depends_on_equal_sizes_is_guarded():
    kernel = pwjit.kernel("sum(a, 0) + sum(b)")
    compiled = torch.compile(lambda a, b: kernel(a, b) * 2, dynamic=True, fullgraph=True)
    for n in 5, 4:
        a, b = torch.randn(2, 3, 4), torch.randn(n, 3).t()
        assert_close(compiled(a, b), (a.sum(0) + b.sum()) * 2)


def test_export_keeps_apart_sizes_that_are_equal_by_chance():
    class Model(torch.nn.Module):
        def forward(self, x, w, b):
            return affine(x, w, b).unsqueeze(1).expand_as(x), *norm(x, w)

    m, n = Dim("m", min=2), Dim("n", min=2)
    examples = torch.randn(4, 4), torch.randn(4), torch.randn(4)
    program = export(Model(), examples, dynamic_shapes=({0: m, 1: n}, {0: n}, {0: m}))
    torch.export.save(program, file := io.BytesIO())
    inputs = torch.randn(3, 6), torch.randn(6), torch.randn(3)
    assert_close(torch.export.load(file).module()(*inputs), Model()(*inputs), rtol=0, atol=0)


def test_a_size_that_depends_on_data():
    def model(x, w):
        return norm(x[x[:, 0] > 0], w)

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
        for count in 3, 1, 0:
            x, w = torch.rand(5, 4), torch.rand(4)
            x[count:] *= -1
            assert_close(compiled(x, w), eager_norm(x[:count], w))


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace")
@pytest.mark.parametrize(
    "trace",
    [
        lambda f, inputs: make_fx(f, tracing_mode="symbolic")(*inputs),
        pytest.param(
            lambda f, inputs: torch.jit.trace(f, inputs),
            marks=pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="PyTorch has none"),
        ),
        lambda f, inputs: torch.fx.symbolic_trace(f),
    ],
)
def test_a_trace_runs_on_other_shapes(trace):
    traced = trace(lambda x, w: norm(x, w), tensors((3, 4), (4,)))
    inputs = tensors((5, 6), (6,))
    assert_close(with_gradients(traced, inputs), with_gradients(eager_norm, inputs))


def test_a_gradient_saved_by_0_1_keeps_the_whole_shape():
    description = json.dumps([1, "x * b", {"constants": []}, [], [[[1], [0]]]])
    x, b = torch.randn(3, 4), torch.randn(4)
    for to in "cpu", "meta":
        (result,) = operator(
            f"1 ttt {{}} {description}", [x.to(to), b.to(to), x.to(to)], *[None] * 5
        )
        assert result.shape == x.shape
    (result,) = operator(f"1 ttt {{}} {description}", [x, b, x], *[None] * 5)
    assert_same(result, x * x)


def test_under_enable():
    inputs = tensors((3, 4), (4,))
    with pwjit.torch.enable():
        actual = with_gradients(norm, inputs)
    assert_close(actual, with_gradients(eager_norm, inputs))


# ---- vmap ----------------------------------------------------------------------------------------

MAPPED = [
    ("sum(a * b)", (3, 3), (3,)),
    ("sum(a, 0) + b, mean(a * b, 1, keepdim=True)", (3, 3), (3,)),
    ("sum(a, -1) + b, sum(b * b)", (3, 2), (3,)),
    ("softmax(a, 0) * sum(b, (0, 2))", (3, 2), (4, 2, 5)),
    ("sum(a, 0) * b, amax(b, -1)", (), (3,)),
    ("sin(a + b)", (3, 2), (2,)),
    ("a * b * b", (3,), ()),
]


def both(text):
    kernel = pwjit.kernel(f"def f(a, b):\n    return ({text},)")
    eager = eval(f"lambda a, b: ({text},)", dict(vars(torch)))
    return lambda a, b: y if isinstance(y := kernel(a, b), tuple) else (y,), eager


def batch_of(shape, d, size):
    shape = shape if d is None else (*shape[:d], size, *shape[d:])
    return torch.randn(shape, dtype=torch.float64)


@pytest.mark.parametrize("case", MAPPED, ids=str)
def test_vmap_gives_each_samples_results_and_gradients(case):
    text, *shapes = case
    functions = both(text)
    slopes = [
        grad(lambda a, b, f=f: sum(y.sin().sum() for y in f(a, b)), (0, 1)) for f in functions
    ]
    last = len(shapes[0])
    for dims, size in [((0, 0), 3), ((last, None), 3), ((None, 0), 4), ((0, None), 1)]:
        inputs = [batch_of(shape, d, size) for shape, d in zip(shapes, dims, strict=True)]
        for ours, theirs in functions, slopes:
            assert_close(vmap(ours, dims)(*inputs), vmap(theirs, dims)(*inputs))
        leaves = [x.requires_grad_() for x in inputs]
        assert_close(*(with_gradients(vmap(f, dims), leaves) for f in functions))


@pytest.mark.parametrize("case", MAPPED, ids=str)
def test_nested_vmap(case):
    text, *shapes = case
    for outer, inner in itertools.product([(0, None), (0, 0)], [(None, 0), (0, 0)]):
        inputs = [
            batch_of(batch_of(shape, i, 3).shape, o, 2)
            for shape, i, o in zip(shapes, inner, outer, strict=True)
        ]
        assert_close(*(vmap(vmap(f, inner), outer)(*inputs) for f in both(text)))


@pytest.mark.parametrize("case", MAPPED, ids=str)
@pytest.mark.parametrize("transform", [jacrev, jacfwd, hessian])
def test_jacobians(transform, case):
    text, *shapes = case
    inputs = [torch.randn(shape, dtype=torch.float64) for shape in shapes]
    assert_close(*(transform(f, (0, 1))(*inputs) for f in both(text)))


@pytest.mark.parametrize(
    "name",
    """sum nansum prod mean nanmean amax amin aminmax nanmax nanmin argmax argmin any all var std
    var_mean count_nonzero softmax log_softmax logsumexp vector_norm""".split(),  # noqa: SIM905
)
def test_no_function_reduces_the_batch(name):
    x = torch.randn(3, 3, 3).relu()
    for dim in "0", "-1", "None":
        kernel = pwjit.kernel(f"{name}(x, dim={dim})", backend="interpreter")
        samples = [as_tuple(kernel(sample)) for sample in x]
        expected = tuple(map(torch.stack, zip(*samples, strict=True)))
        assert_close(as_tuple(vmap(kernel)(x)), expected, rtol=0, atol=0)


def test_vmap_of_a_reduction_under_each_samples_condition():
    kernel = pwjit.kernel("sum(x, 0) if sum(x) > 0 else amax(x, 0)")
    x = torch.stack([torch.ones(2, 3), -torch.ones(2, 3)])
    assert vmap(kernel)(x).tolist() == [[2] * 3, [-1] * 3]


def test_vmap_is_one_call_with_the_bits_of_each_sample(device):
    kernel = pwjit.kernel("sum(x * x)")
    x = torch.randn(50, 3, 100, device=device)
    with counted() as counts:
        result = vmap(kernel)(x)
    assert counts["launches"] == 1
    assert torch.equal(result, torch.stack([kernel(sample) for sample in x]))
    assert vmap(kernel)(x[:0]).shape == (0,)


def test_vmap_keeps_positions_promotion_and_out():
    x, scale = torch.randn(3, 4, 5), torch.randn(3, dtype=torch.float64)
    for text in "sum(x * index(0), 1) * s", "sum(x, 1) * s", "x * sum(float64(x)) + s":
        kernel = pwjit.kernel(text)
        assert_same(vmap(kernel)(x, scale), torch.stack(list(map(kernel, x, scale))))
    kernel, out = pwjit.kernel("sum(x, 0)"), torch.empty(3, 5)
    vmap(lambda x, out: kernel(x, out=out))(x, out)
    assert_same(out, pwjit.kernel("sum(x, 1)")(x))
    with refused("dimension 2 of 'sum' is out of range"):
        vmap(pwjit.kernel("sum(x, 2)"))(x)


def test_vmap_sees_draws_and_seeds_through_methods():
    def mapped(text):
        kernel = pwjit.kernel(f"def f(x, s):\n    return {text}")
        return vmap(lambda x: kernel(x, pwjit.torch.draw_seed("cpu")), randomness="different")

    x = torch.zeros(2, 8)
    with refused("draws from one seed for all samples"):
        mapped("(x + rand(7, 0)).sum()")(x)
    first, second = mapped("(x + rand(s.sum(), 0)).sum()")(x)
    assert first != second


def test_compiled_vmap():
    compiled = torch.compile(vmap(norm, (0, None)), backend="aot_eager", dynamic=True)
    for shape in (2, 3, 4), (5, 5, 5):
        inputs = torch.randn(shape), torch.randn(shape[-1])
        assert_close(compiled(*inputs), vmap(eager_norm, (0, None))(*inputs))


# ---- Options and other libraries -----------------------------------------------------------------


@pytest.mark.parametrize("is_compiled", [False, True])
def test_out_and_in_place(is_compiled):
    def call(x, w, r, columns):
        return norm(x, w, out=(x, r, columns))

    call = torch.compile(call, backend="aot_eager", fullgraph=True) if is_compiled else call
    x, w, r, columns = torch.randn(30, 40), torch.randn(40), torch.empty(30, 1), torch.empty(40)
    expected = norm(x, w)
    call(x, w, r, columns)
    assert_close((x, r, columns), expected, rtol=0, atol=0)


@pytest.mark.parametrize("to", ["cpu", "meta"])
def test_an_out_of_another_shape_is_refused(to):
    x = torch.ones(3, 4, device=to)
    with refused(r"output 0 has shape \(3, 4\), but its result has shape \(4,\)"):
        pwjit.kernel("sum(x, 0)")(x, out=x.clone())


def test_dtype_explain_and_pickle():
    x, w = np.arange(12.0).reshape(3, 4), np.ones(4)
    results = pickle.loads(pickle.dumps(norm))(x, w, dtype=np.float32)
    for actual, expected in zip(results, norm(x, w), strict=True):
        assert_same(actual, expected.astype(np.float32))
    assert norm.explain(*tensors((3, 4), (4,))) == norm.explain(
        *(y.detach() for y in tensors((3, 4), (4,)))
    )
    assert_same(pwjit.evaluate("x - mean(x, 0)", order="F"), x - x.mean(0))
    assert pwjit.evaluate("x - mean(x, 0)", order="F").flags.f_contiguous


def test_lists_and_series():
    pandas = pytest.importorskip("pandas")
    series = pandas.Series([1.0, 2.0, 6.0], index=list("abc"))
    centred, total = pwjit.kernel("x - mean(x), sum(x)")(series)
    assert centred.equals(series - 3)
    assert_same(total, np.float64(9))
    assert_same(pwjit.kernel("sum(x, 0)")([[1, 2], [3, 4]]), np.array([4, 6]))


@pytest.mark.parametrize("library", ["jax.numpy", "cupy"])
def test_other_libraries(library):
    if library == "cupy":
        require("cuda:0" in pwjit.devices(), "there is no NVIDIA GPU")
    module = pytest.importorskip(library)
    x, w = np.arange(12, dtype=np.float32).reshape(3, 4), np.ones(4, np.float32)
    kernel = pwjit.kernel("x * w - amax(x, 0), sum(x, 1, keepdim=True), sum(x)")
    given = module.asarray(x)
    for actual, expected in zip(kernel(given, module.asarray(w)), kernel(x, w), strict=True):
        assert type(actual) is type(given)
        assert (actual.shape, actual.tolist()) == (expected.shape, expected.tolist())
