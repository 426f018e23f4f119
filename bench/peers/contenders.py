"""Each library's way to run a job. Every call allocates its results."""

import importlib.util
import itertools
import math
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch

import pwjit

from .functions import UnsupportedError, as_tuple, dtype_name, first_with, in_torch, instantiate
from .trace import Language, calls
from .workloads import Workload


@dataclass
class Job:
    workload: Workload
    buffers: Sequence[Any]
    inputs: Sequence[Any]
    shape: tuple[int, ...]  # that the inputs broadcast to
    output_shapes: Sequence[tuple[int, ...]]
    dtypes: Sequence[Any]

    def allocate(self) -> tuple[Any, ...]:
        return tuple(
            torch.empty(shape, dtype=dtype, device=self.buffers[0].device)
            for shape, dtype in zip(self.output_shapes, self.dtypes, strict=True)
        )


@dataclass
class Runner:
    call: Callable[[], Any]
    to_torch: Callable[[Any], Any] = lambda result: result
    # For a library whose work torch.cuda.synchronize does not wait for.
    wait: Callable[[Any], object] = lambda results: None


def _statements(lines: list[str]) -> Callable[[str, str, str], str]:
    def bind(name: str, _dtype: str, expression: str) -> str:
        lines.append(f"{name} = {expression}")
        return name

    return bind


def _names(prefix: str, items: Sequence[Any]) -> list[str]:
    return [f"{prefix}{i}" for i in range(len(items))]


def _keeps_row_major(job: Job) -> bool:
    """Whether a result that follows its first operand's order is row-major."""
    strides = list(job.inputs[0].stride())
    return strides == sorted(strides, reverse=True)


# ---- pwjit and PyTorch ---------------------------------------------------------------------------


def kernel_text(workload: Workload) -> str:
    """The source up to the end of the workload's function, which makes that the kernel."""
    end = workload.source.find("\ndef ", workload.source.index(f"def {workload.name}("))
    return workload.source if end < 0 else workload.source[:end]


def _pwjit(job: Job, mode: Literal["precise", "fast"]) -> Runner:
    """As in the peers, a bad index stops a GPU's work, and the call does not wait to hear of it."""
    kernel = pwjit.kernel(kernel_text(job.workload), math=mode, check="async")
    if _keeps_row_major(job):
        return Runner(partial(kernel, *job.inputs))
    return Runner(lambda: kernel(*job.inputs, out=job.allocate()))


def _torch_function(job: Job) -> Callable[..., Any]:
    function = instantiate(job.workload, in_torch)
    if _keeps_row_major(job):
        return function
    return lambda *inputs: tuple(y.contiguous() for y in as_tuple(function(*inputs)))


def _eager(job: Job) -> Runner:
    return Runner(partial(_torch_function(job), *job.inputs))


def _inductor(job: Job) -> Runner:
    torch.compiler.reset()
    return Runner(
        partial(torch.compile(_torch_function(job), dynamic=False, fullgraph=True), *job.inputs)
    )


# ---- JAX -----------------------------------------------------------------------------------------


def _jax(job: Job) -> Runner:
    """JAX has no views, so it gets the buffers and XLA fuses the slicing."""
    import jax
    import jax.numpy as jnp
    import jax.scipy.special

    def reduction(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda x, dim=None, keepdim=False: function(x, axis=dim, keepdims=keepdim)

    renamed = {
        "clamp": jnp.clip,
        "rsqrt": jax.lax.rsqrt,
        "gelu": partial(jax.nn.gelu, approximate=False),
        "gather": lambda x, dim, at: jnp.take_along_axis(x, at, dim, mode="promise_in_bounds"),
        "logsumexp": reduction(jax.nn.logsumexp),
        "var": reduction(partial(jnp.var, ddof=1)),
    }
    renamed |= {name: reduction(getattr(jnp, name)) for name in ["sum", "mean", "amax", "argmax"]}

    def look_up(name: str) -> Any:
        if isinstance(getattr(torch, name, None), torch.dtype):
            return lambda x: x.astype(name)
        return renamed.get(name) or first_with(name, jnp, jax.nn, jax.scipy.special)

    def to_torch(result: Any) -> Any:
        if "float8" in result.dtype.name:
            return torch.from_dlpack(result.view("uint8")).view(getattr(torch, result.dtype.name))
        return torch.from_dlpack(result)

    function = instantiate(job.workload, look_up)
    compiled = jax.jit(lambda *buffers: function(*job.workload.views(*buffers)))
    arrays = [jnp.from_dlpack(buffer) for buffer in job.buffers]
    return Runner(partial(compiled, *arrays), to_torch, jax.block_until_ready)


# ---- NumPy, numexpr and Numba --------------------------------------------------------------------


def _numpy_operands(job: Job, refused: Sequence[str]) -> tuple[list[Any], Callable[[], list[Any]]]:
    dtypes = [dtype_name(dtype) for dtype in job.dtypes]
    for dtype in [*dtypes, *(dtype_name(x.dtype) for x in job.inputs)]:
        if any(word in dtype for word in refused):
            raise UnsupportedError(f"no {dtype}")
    return [x.numpy() for x in job.inputs], lambda: [np.empty(job.shape, d) for d in dtypes]


def _numpy(job: Job) -> Runner:
    inputs, _ = _numpy_operands(job, ["bfloat16", "float8"])
    function = instantiate(job.workload, lambda name: first_with(name, np))

    def call() -> tuple[Any, ...]:
        try:
            return tuple(np.asarray(y, order="C") for y in as_tuple(function(*inputs)))
        except (NameError, TypeError) as error:  # for a function or a keyword of PyTorch's
            raise UnsupportedError(str(error)) from error

    return Runner(call, torch.from_numpy)


def _numexpr(job: Job) -> Runner:
    import numexpr

    inputs, allocate = _numpy_operands(job, ["bfloat16", "float8"])
    variables = dict(zip(_names("x", inputs), inputs, strict=True))

    def literal(value: Any, dtype: str) -> str:
        name = f"c{len(variables)}"
        variables[name] = np.array(value, dtype)
        return name

    forms = calls("", "sqrt exp log sin cos tanh abs conj") | {
        "asin": "arcsin({0})",
        "angle": "arctan2(imag({0}), real({0}))",
        "sigmoid": "(1 / (1 + exp(-{0})))",
        "clamp": "minimum(maximum({0}, {1}), {2})",
        "where": "where({0}, {1}, {2})",
        "neg": "(-{0})",
        "cast": "{0}",
    }
    language = Language(forms, literal, lambda _name, _dtype, expression: expression)
    expressions = language.translate(job.workload, job.inputs)

    def call() -> tuple[Any, ...]:
        return tuple(
            numexpr.evaluate(expression, variables, out=out, casting="unsafe")
            for expression, out in zip(expressions, allocate(), strict=True)
        )

    return Runner(call, torch.from_numpy)


def _numba(job: Job) -> Runner:
    """One nest of loops, the outermost parallel."""
    import numba

    inputs, allocate = _numpy_operands(job, ["float16", "float8"])
    indices = _names("i", job.shape)
    body = []
    for name, array in zip(_names("x", inputs), inputs, strict=True):
        own = zip(indices[-array.ndim :], array.shape, strict=True)
        body.append(f"{name} = in_{name}[{', '.join(i if n > 1 else '0' for i, n in own)}]")
    forms = calls("math.", "sqrt exp log sin cos tanh asin erf") | {
        "abs": "abs({0})",
        "conj": "{0}.conjugate()",
        "angle": "math.atan2({0}.imag, {0}.real)",
        "sigmoid": "np.{dtype}(1) / (np.{dtype}(1) + math.exp(-{0}))",
        "clamp": "min(max({0}, {1}), {2})",
        "where": "{1} if {0} else {2}",
        "neg": "-{0}",
        "cast": "np.{dtype}({0})",
    }
    language = Language(forms, lambda value, dtype: f"np.{dtype}({value!r})", _statements(body))
    results = language.translate(job.workload, job.inputs)
    body += [f"y{i}[{', '.join(indices)}] = {result}" for i, result in enumerate(results)]
    lines = [f"def loops({', '.join(_names('in_x', inputs) + _names('y', results))}):"]
    for d, index in enumerate(indices):
        lines.append(f"{' ' * (d + 1)}for {index} in {'range' if d else 'prange'}(y0.shape[{d}]):")
    lines += [" " * (len(indices) + 1) + line for line in body]
    scope: dict[str, Any] = {"math": math, "np": np, "prange": numba.prange}
    exec("\n".join(lines), scope)
    loops = numba.njit(parallel=True, error_model="numpy")(scope["loops"])

    def call() -> tuple[Any, ...]:
        outputs = allocate()
        loops(*inputs, *outputs)
        return tuple(outputs)

    return Runner(call, torch.from_numpy)


# ---- CuPy and FlagGems ---------------------------------------------------------------------------

_C_TYPES = {
    "bool": "bool", "int8": "signed char", "uint8": "unsigned char", "int16": "short",
    "int32": "int", "int64": "long long", "float32": "float", "float64": "double",
    "complex64": "complex<float>", "complex128": "complex<double>",
}  # fmt: skip

# C's and Triton's integer division rounds toward zero.
_ROUNDS_UP = "(({0} % {1} != 0) & (({0} < 0) != ({1} < 0)))"


def _cupy(job: Job) -> Runner:
    """One ElementwiseKernel."""
    import cupy

    if any("float8" in str(dtype) for dtype in job.dtypes):
        raise UnsupportedError("no float8")
    lines: list[str] = []

    def bind(name: str, dtype: str, expression: str) -> str:
        lines.append(f"const {_C_TYPES[dtype]} {name} = {expression};")
        return name

    forms = calls("", "sqrt exp log sin cos tanh asin erf abs conj") | {
        "angle": "arg({0})",
        "sigmoid": "1 / (1 + exp(-{0}))",
        "clamp": "min(max({0}, {1}), {2})",
        "where": "{0} ? {1} : {2}",
        "floordiv": "{0} / {1} - " + _ROUNDS_UP,
        "mod": "{0} % {1} + (" + _ROUNDS_UP + " ? {1} : 0)",
        "neg": "-{0}",
        "cast": "{0}",
    }
    language = Language(forms, lambda value, dtype: f"({_C_TYPES[dtype]}){value!r}", bind)
    results = language.translate(job.workload, job.inputs)
    lines += [f"y{i} = {result};" for i, result in enumerate(results)]
    letters = iter("ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    parameters = [
        ", ".join(f"{next(letters)} {name}" for name in names)
        for names in (_names("x", job.inputs), _names("y", results))
    ]
    kernel = cupy.ElementwiseKernel(*parameters, "\n".join(lines), f"{job.workload.name}_kernel")
    inputs = [cupy.from_dlpack(x) for x in job.inputs]
    dtypes = [cupy.from_dlpack(y).dtype for y in job.allocate()]
    return Runner(
        lambda: kernel(*inputs, *(cupy.empty(job.shape, dtype) for dtype in dtypes)),
        torch.from_dlpack,
    )


_module_numbers = itertools.count()


def _flag_gems(job: Job) -> Runner:
    """One fused pointwise_dynamic kernel. Triton reads a function's source from its file."""
    if any(x.is_complex() for x in job.inputs):
        raise UnsupportedError("no fused complex kernels")
    body: list[str] = []
    forms = calls("tl.", "sqrt exp log sin cos erf abs sigmoid")
    forms |= calls("tl.extra.cuda.libdevice.", "asin tanh") | {
        "clamp": "tl.minimum(tl.maximum({0}, {1}), {2})",
        "where": "tl.where({0}, {1}, {2})",
        "floordiv": "tl.where(" + _ROUNDS_UP + ", {0} // {1} - 1, {0} // {1})",
        "mod": "tl.where(" + _ROUNDS_UP + ", {0} % {1} + {1}, {0} % {1})",
        "neg": "-{0}",
        "cast": "{0}.to(tl.{dtype})",
    }
    language = Language(forms, lambda value, _dtype: repr(value), _statements(body))
    results = language.translate(job.workload, job.inputs)
    name = f"fused_{next(_module_numbers)}"
    lines = [
        "import triton",
        "import triton.language as tl",
        "from flag_gems.utils import pointwise_dynamic",
        f"@pointwise_dynamic(num_outputs={len(results)}, "
        f"promotion_methods={[(0, 'DEFAULT')] * len(results)})",
        "@triton.jit",
        f"def {name}({', '.join(_names('x', job.inputs))}):",
        *(f"    {line}" for line in body),
        f"    return {', '.join(results)}\n",
    ]
    folder = Path(os.environ["FLAGGEMS_CACHE_DIR"], name)
    folder.mkdir(parents=True)
    (folder / f"{name}.py").write_text("\n".join(lines))
    sys.path.append(str(folder))
    kernel = getattr(importlib.import_module(name), name)
    keywords = _names("out", results)
    return Runner(lambda: kernel(*job.inputs, **dict(zip(keywords, job.allocate(), strict=True))))


@dataclass(frozen=True)
class Contender:
    module: str
    devices: tuple[str, ...]
    prepare: Callable[[Job], Runner]

    @property
    def installed(self) -> bool:
        return importlib.util.find_spec(self.module) is not None


CONTENDERS = {
    "pwjit": Contender("pwjit", ("cpu", "cuda"), partial(_pwjit, mode="precise")),
    "pwjit fast": Contender("pwjit", ("cpu", "cuda"), partial(_pwjit, mode="fast")),
    "eager": Contender("torch", ("cpu", "cuda"), _eager),
    "Inductor": Contender("torch", ("cpu", "cuda"), _inductor),
    "JAX": Contender("jax", ("cpu", "cuda"), _jax),
    "NumPy": Contender("numpy", ("cpu",), _numpy),
    "numexpr": Contender("numexpr", ("cpu",), _numexpr),
    "Numba": Contender("numba", ("cpu",), _numba),
    "FlagGems": Contender("flag_gems", ("cuda",), _flag_gems),
    "CuPy": Contender("cupy", ("cuda",), _cupy),
}
