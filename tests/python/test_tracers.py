"""Calls under PyTorch's tracers, modes and transforms, which must all see them."""

import io
import pickle
import sys
import threading

import numpy as np
import pytest
import torch
from support import assert_same, counted, refused
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.autograd import forward_ad
from torch.func import functionalize, grad, jvp
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode
from torch.testing import assert_close
from torch.utils import checkpoint
from torch.utils._mode_utils import no_dispatch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

import pwjit
from pwjit.torch._kernels._custom_op import operator

pytestmark = pytest.mark.filterwarnings(
    "ignore::UserWarning", "ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning"
)

square = pwjit.kernel("a * a")
affine = pwjit.kernel("def affine(x, scale, shift=1):\n    return x * scale + shift, x > 0")
ramp = pwjit.kernel("start + index(0)")


def in_place(x):
    y = x + 1
    square(y, out=y)
    return y


def into_views(x):
    y = x.new_zeros(2, x.shape[0])
    affine(x, 2, out=(y[0], y[1]))
    return y


def scalars_into_out(x):
    y = torch.zeros_like(x, dtype=torch.float64)
    return ramp(0.25, out=y) + x


# Each call, and what it means.
CALLS = {
    "plain": (lambda x: x + square(x), lambda x: x + x * x),
    "numbers": (lambda x: affine(x, 0.5, 3)[0], lambda x: x * 0.5 + 3),
    "a default": (lambda x: affine(x, True)[0], lambda x: x + 1),
    "a size": (lambda x: affine(x, x.shape[0])[0], lambda x: x * len(x) + 1),
    "a NumPy scalar": (lambda x: affine(x, np.float64(2))[0], lambda x: x * 2 + 1),
    "dtype": (lambda x: square(x, dtype=torch.float64), lambda x: (x * x).double()),
    "evaluate": (lambda x: pwjit.evaluate("x * x + y", x=x, y=2.5), lambda x: x * x + 2.5),
    "scalars alone": (lambda x: x * float(square(3.0)), lambda x: x * 9),
    "in place": (in_place, lambda x: (x + 1) ** 2),
    "views as out": (into_views, lambda x: torch.stack([x * 2 + 1, (x > 0).float()])),
    "scalars into out": (
        scalars_into_out,
        lambda x: torch.arange(3, device=x.device).double() + 0.25 + x,
    ),
    "no input": (
        lambda x: pwjit.evaluate("index(0) * 2", out=x + 1) + x,
        lambda x: torch.arange(3, device=x.device) * 2 + x,
    ),
    "a larger out": (
        lambda x: ramp(x, out=x.new_zeros(2, 3)),
        lambda x: torch.stack([x, x + 1]),
    ),
}


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def reloaded(namespace, program):
    file = io.BytesIO()
    namespace.save(program, file)
    file.seek(0)
    return namespace.load(file)


def exported(function, x):
    return reloaded(torch.export, torch.export.export(Module(function), (x,))).module()


def jit_trace(f, x):
    if not hasattr(torch.jit, "trace"):
        pytest.skip("this PyTorch has no torch.jit.trace")
    return reloaded(torch.jit, torch.jit.trace(f, x))


TRACERS = {
    "make_fx": lambda f, x: make_fx(f)(x),
    "fake": lambda f, x: make_fx(f, tracing_mode="fake")(x),
    "symbolic": lambda f, x: make_fx(f, tracing_mode="symbolic")(x),
    "pre-dispatch": lambda f, x: make_fx(f, pre_dispatch=True)(x),
    "functionalized": lambda f, x: make_fx(functionalize(f))(x),
    "jit.trace": jit_trace,
    "symbolic_trace": lambda f, x: pickle.loads(pickle.dumps(torch.fx.symbolic_trace(f))),
    "export": exported,
    "vmap": lambda f, x: lambda x: torch.vmap(f)(torch.stack([x * 2, x]))[1],
}


@pytest.mark.parametrize("tracer", TRACERS)
@pytest.mark.parametrize("name", CALLS)
def test_a_trace_computes_from_its_new_input(name, tracer, device):
    call, meaning = CALLS[name]
    traced = TRACERS[tracer](call, torch.tensor([1.0, 2.0, 3.0], device=device))
    x = torch.tensor([-4.0, 5.0, 7.0], device=device)
    assert_same(traced(x), meaning(x))


@pytest.mark.parametrize("name", ["in place", "views as out", "scalars into out", "a larger out"])
def test_out_breaks_no_compiled_graph(name):
    call, meaning = CALLS[name]
    x = torch.tensor([-4.0, 5.0, 7.0])
    assert_same(torch.compile(call, backend="aot_eager", fullgraph=True)(x), meaning(x))


@pytest.mark.parametrize("tracer", ["make_fx", "pre-dispatch", "jit.trace", "export"])
@pytest.mark.parametrize("needs_grad", [False, True])
def test_a_trace_has_gradients(tracer, needs_grad):
    traced = TRACERS[tracer](square, torch.ones(2, requires_grad=needs_grad))
    x = torch.tensor([3.0, 5.0], requires_grad=True)
    assert torch.autograd.grad(traced(x).sum(), x)[0].tolist() == [6, 10]


def test_a_backward_pass_is_traced():
    def slope(x):
        return torch.autograd.grad(square(x).sum(), x)[0]

    traced = make_fx(slope)(torch.ones(2, requires_grad=True))
    assert traced(torch.tensor([3.0, 5.0])).tolist() == [6, 10]


def test_linearize(device):
    x = torch.tensor([5.0], device=device)
    y, linear = torch.func.linearize(pwjit.kernel("a * a + 1"), x)
    assert (y.item(), linear(x * 0 + 2).item(), linear(x * 0 - 3).item()) == (26, 20, -30)


def dual_tangent(function, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(function(forward_ad.make_dual(x, x + 1))).tangent


def slope_of_vjp(function, x):
    """The pullback runs on the wrappers of a level that has ended."""
    x = x.clone().requires_grad_()
    (slope,) = torch.func.vjp(function, x)[1](torch.ones(2))
    return torch.autograd.grad(slope.sum(), x)


def total(function):
    return lambda x: function(x).sum()


TRANSFORMS = {
    "jvp": lambda f, x: jvp(f, (x,), (x + 1,)),
    "forward mode": dual_tangent,
    "grad": lambda f, x: grad(total(f))(x),
    "hessian": lambda f, x: torch.func.hessian(total(f))(x),
    "jacfwd twice": lambda f, x: torch.func.jacfwd(torch.func.jacfwd(f))(x),
    "jacrev of jacfwd": lambda f, x: torch.func.jacrev(torch.func.jacfwd(f))(x),
    "jacrev twice": lambda f, x: torch.func.jacrev(torch.func.jacrev(f))(x),
    "backward of vjp": slope_of_vjp,
    "grad of vmap": lambda f, x: grad(total(torch.vmap(f)))(torch.stack([x, x + 1])),
    "functionalize of grad": lambda f, x: functionalize(grad(total(f)))(x),
    "grad of functionalize": lambda f, x: grad(total(functionalize(f)))(x),
    "functionalize of jvp": lambda f, x: functionalize(lambda x: jvp(f, (x,), (x + 1,)))(x),
    "no_grad inside grad": lambda f, x: grad(lambda x: (torch.no_grad()(f)(x) * x).sum())(x),
    "traced grad": lambda f, x: make_fx(grad(total(f)))(x * 0)(x),
}


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize("is_exported", [False, True])
def test_transforms_give_derivatives(name, is_exported):
    cube, x = pwjit.kernel("a * a * a"), torch.tensor([3.0, 5.0])
    function = exported(cube, x * 0) if is_exported else cube
    assert_close(TRANSFORMS[name](function, x), TRANSFORMS[name](lambda a: a * a * a, x))


class DispatchLog(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        self.seen.append(function)
        return function(*arguments, **keywords or {})


class FunctionLog(TorchFunctionMode):
    def __init__(self):
        self.seen = []

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        self.seen.append(function)
        return function(*arguments, **keywords or {})


@pytest.mark.parametrize("mode", [DispatchLog, FunctionLog])
@pytest.mark.parametrize("context", [torch.enable_grad, torch.inference_mode])
@pytest.mark.parametrize("name", [name for name in CALLS if name != "scalars alone"])
def test_a_mode_sees_each_call_once(name, context, mode):
    call, meaning = CALLS[name]
    x = torch.tensor([-4.0, 5.0, 7.0])
    with context(), torch.device("cpu"), mode() as log, counted() as counts:
        y = call(x)
    assert_same(y, meaning(x))
    assert (log.seen.count(operator), counts["launches"]) == (1, 1)


@pytest.mark.parametrize("mode", [DispatchLog, FunctionLog])
def test_a_mode_changes_no_refusal(mode):
    x, weight = torch.ones(3), torch.ones(3, requires_grad=True)
    with mode():
        with refused("casting"):
            square(x, out=x.long())
        with refused("casting"):
            square(x, dtype=torch.int8)
        with refused("shape"):
            square(x, out=torch.ones(2))
        with refused("out or dtype"):
            square(x, out=x, dtype=torch.float32)
        with refused("does not support autograd"):
            square(weight, out=x)
        with refused("cannot be mixed"):
            square(x, out=np.ones(3))
        assert square(x * 1.5, out=x.long(), casting="unsafe").tolist() == [2, 2, 2]
        assert "float32" in square.explain(x)


@pytest.mark.parametrize("order", "KCFA")
def test_a_mode_changes_no_layout(order):
    def call(x):
        return pwjit.evaluate("x + 1", x=x, order=order)

    for x in (torch.ones(2, 3), torch.ones(3, 2).T):
        with DispatchLog():
            real = call(x)
        assert real.stride() == call(x.to("meta")).stride() == call(x).stride()


def test_a_mode_that_is_off_or_of_another_thread_sees_nothing():
    x, results = torch.tensor([3.0]), []
    with DispatchLog() as log:
        with no_dispatch():
            results.append(square(x, dtype=torch.float64))
        thread = threading.Thread(target=lambda: results.append(square(x)))
        thread.start()
        thread.join()
    assert ([y.item() for y in results], log.seen) == ([9, 9], [])


def test_fake_mode_runs_nothing_on_real_tensors():
    x = torch.full((3,), 2.0)
    with FakeTensorMode(allow_non_fake_inputs=True), counted() as counts:
        assert isinstance(square(x), FakeTensor)
        assert ramp(1, out=torch.empty(4)).shape == (4,)
        with refused("does not fit"):
            square(x, out=torch.empty(4))
        with refused("2 outputs"):
            affine(x, 2, out=torch.empty(3))
    assert counts["launches"] == 0


def test_a_default_device_moves_no_result():
    x = torch.tensor([3.0], requires_grad=True)
    with torch.device("meta"):
        direct = square(x)
        with FlopCounterMode(display=False):
            dispatched = affine(x, np.float32(2))[0]
    assert (direct.item(), dispatched.item()) == (9, 7)
    assert torch.autograd.grad(direct + dispatched, x)[0].item() == 8


@pytest.mark.parametrize(("saved", "launches"), [([operator], 2), ([], 3)])
def test_selective_checkpointing_follows_its_policy(saved, launches):
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    with counted() as counts:
        checkpoint.checkpoint(
            lambda x: square(x + 1) ** 2,
            x,
            use_reentrant=False,
            context_fn=lambda: checkpoint.create_selective_checkpoint_contexts(saved),
        ).sum().backward()
    assert (x.grad.tolist(), counts["launches"]) == ([32, 108], launches)


def test_an_inference_tensor_is_written_only_in_inference_mode():
    x = torch.full((2,), 3.0)
    with torch.inference_mode():
        out = torch.zeros(2)
    for target in (out, out[:]):
        with refused("out: an inference tensor cannot be written outside inference mode"):
            square(x, out=target)
    with torch.no_grad(), refused("inference tensor"):
        affine(1.0, 2.0, out=(x, out))
    assert (out.tolist(), x.tolist()) == ([0, 0], [3, 3])
    with DispatchLog(), pytest.raises(RuntimeError, match="inference tensor"):
        square(x, out=out)
    with torch.inference_mode():
        assert square(x, out=out).tolist() == [9, 9]
    assert square(out).tolist() == [81, 81]


def test_vmap_refuses_one_out_for_all_samples():
    out = torch.zeros(3)
    with refused("out: under vmap it must be batched"):
        torch.vmap(lambda x: square(x, out=out))(torch.ones(3, 3))


@pytest.mark.parametrize("strategy", ["reverse-mode", "forward-mode"])
def test_the_old_vmap_is_refused_by_name(strategy):
    with refused("vectorize="):
        torch.autograd.functional.jacobian(square, torch.ones(2), vectorize=True, strategy=strategy)


def test_compiling_is_not_upset_by_imports_in_another_thread(fresh_compiler):
    """Dynamo reads the whole of a dictionary that traced code looks into, such as sys.modules."""
    kernel = pwjit.kernel("a + 1")
    is_done = threading.Event()

    def keep_importing():
        while not is_done.is_set():
            if sys.modules.pop("a_module_that_comes_and_goes", None) is None:
                sys.modules["a_module_that_comes_and_goes"] = threading
            is_done.wait(1e-4)

    def function(x):
        return kernel(x) + kernel.foreach([x])[0]

    importer = threading.Thread(target=keep_importing)
    importer.start()
    try:
        for _ in range(10):
            torch.compiler.reset()
            result = torch.compile(function, backend="eager", fullgraph=True)(torch.ones(3))
            assert result.tolist() == [4, 4, 4]
    finally:
        is_done.set()
        importer.join()
        sys.modules.pop("a_module_that_comes_and_goes", None)
