"""What each pointwise aten op is in the kernel language. The backend and `enable` both read this.

A row serves all of an op's overloads, in-place and `out=` ones too, and names the arguments of
their schemas in braces. Tensors are first mentioned in the order that PyTorch's own kernel takes
them, since that order decides the result's layout when theirs disagree.
"""

import functools
import math

import torch

aten = torch.ops.aten

# These are the language's function of the same name, less any "special_", on all their arguments.
_NAMESAKES = """
    abs neg sign sgn signbit reciprocal add sub mul div floor_divide fmod copysign
    addcmul addcdiv lerp gcd lcm heaviside maximum minimum fmax fmin clamp clamp_min clamp_max
    floor ceil trunc round frac frexp ldexp nextafter
    eq ne lt le gt ge isnan isinf isposinf isneginf nan_to_num where masked_fill
    logical_and logical_or logical_xor logical_not
    bitwise_and bitwise_or bitwise_xor bitwise_not bitwise_left_shift bitwise_right_shift
    sqrt rsqrt hypot exp exp2 expm1 log log2 log10 log1p logaddexp logaddexp2 xlogy
    sin cos tan asin acos atan atan2 sinc deg2rad rad2deg sinh cosh tanh asinh acosh atanh
    conj_physical angle complex polar
    relu leaky_relu celu gelu silu mish sigmoid logit softplus threshold
    hardsigmoid hardswish hardshrink softshrink
    erf erfc erfinv lgamma digamma igamma igammac i0
    special_erfcx special_ndtri special_log_ndtr special_entr special_xlog1py special_zeta
    special_i0e special_i1 special_i1e special_spherical_bessel_j0 special_airy_ai
    special_bessel_j0 special_bessel_j1 special_bessel_y0 special_bessel_y1
    special_modified_bessel_i0 special_modified_bessel_i1
    special_modified_bessel_k0 special_modified_bessel_k1
    special_scaled_modified_bessel_k0 special_scaled_modified_bessel_k1
    special_chebyshev_polynomial_t special_shifted_chebyshev_polynomial_t
    special_chebyshev_polynomial_u special_shifted_chebyshev_polynomial_u
    special_chebyshev_polynomial_v special_shifted_chebyshev_polynomial_v
    special_chebyshev_polynomial_w special_shifted_chebyshev_polynomial_w
    special_hermite_polynomial_h special_hermite_polynomial_he
    special_laguerre_polynomial_l special_legendre_polynomial_p
"""

# Both forms of gelu are x * gate(x), and each of these is gate(x) + x * gate'(x).
_ERF_SLOPE = (
    f"0.5 + 0.5 * erf({{self}} * {math.sqrt(0.5)})"
    f" + {{self}} * exp(-0.5 * {{self}} * {{self}}) * {1 / math.sqrt(2 * math.pi)}"
)
_LINEAR = 2 * math.sqrt(2 / math.pi)
_CUBIC = 0.044715 * _LINEAR
_GATE = f"sigmoid({{self}} * ({_LINEAR} + {_CUBIC} * {{self}} * {{self}}))"
_TANH_SLOPE = (
    f"{_GATE} * (1 + (1 - {_GATE}) * {{self}} * ({_LINEAR} + {3 * _CUBIC} * {{self}} * {{self}}))"
)

_SPELLED_OUT = {
    "clone": "{self}",
    "_to_copy": "{self} if {dtype} is None else cast({self}, {dtype})",
    "_conj_physical": "conj({self})",
    "rsub": "sub({other}, {self}, {alpha})",
    # PyTorch takes a square root for these exponents, which differs from a power at -0.0 and -inf.
    "pow": (
        "sqrt({self}) if is_constant({exponent}) and {exponent} == 0.5"
        " else rsqrt({self}) if is_constant({exponent}) and {exponent} == -0.5"
        " else pow({self}, {exponent})"
    ),
    # PyTorch's zero has the sign of the dividend.
    "remainder": "where(fmod({self}, {other}) == 0, fmod({self}, {other}), {self} % {other})",
    "__lshift__": "{self} << {other}",
    "__rshift__": "{self} >> {other}",
    # The operator takes what the kernel language refuses: bounds that cross.
    "hardtanh": "hardtanh({self}, {max_val} if {min_val} > {max_val} else {min_val}, {max_val})",
    "polygamma": "polygamma({n}, {self})",
    "_prelu_kernel": "prelu({self}, {weight})",
    "elu": (
        "{self} * {scale} if {self} > 0 else {alpha} * {scale} * expm1({self} * {input_scale})"
    ),
    # The second result is for PyTorch's own backward kernel.
    "log_sigmoid_forward": "log_sigmoid({self}) + 0.0, exp(-abs({self}))",
    # What autograd calls.
    "sigmoid_backward": "{grad_output} * conj((1 - {output}) * {output})",
    "tanh_backward": "{grad_output} * conj(1 - {output} * {output})",
    "gelu_backward": (
        f"{{grad_output}} * ({_TANH_SLOPE} if {{approximate}} == 'tanh' else {_ERF_SLOPE})"
    ),
    "silu_backward": (
        "{grad_output} * conj(sigmoid({self}) * (1 + {self} * (1 - sigmoid({self}))))"
    ),
    "mish_backward": (
        "{grad_output} * (tanh(softplus({self}))"
        " + {self} * sigmoid({self}) * (1 - tanh(softplus({self})) ** 2))"
    ),
    "softplus_backward": (
        "{grad_output} if {self} * {beta} > {threshold}"
        " else {grad_output} * sigmoid({self} * {beta})"
    ),
    "log_sigmoid_backward": "{grad_output} * sigmoid(-{self})",
    "logit_backward": (
        "{grad_output} / ({self} * (1 - {self}))"
        " if not ({self} < 0 or {self} > 1 if {eps} is None or {eps} < 0"
        " else {self} < {eps} or {self} > 1 - {eps})"
        " else nan if {eps} is None or {eps} < 0 else 0"
    ),
    "elu_backward": (
        "{grad_output} * ({scale} if not {self_or_result} <= 0"
        " else {input_scale} * ({self_or_result} + {alpha} * {scale}) if {is_result}"
        " else {input_scale} * {alpha} * {scale} * exp({self_or_result} * {input_scale}))"
    ),
    "threshold_backward": "where({self} <= {threshold}, 0, {grad_output})",
    "leaky_relu_backward": "where({self} > 0, {grad_output}, {grad_output} * {negative_slope})",
    "_prelu_kernel_backward": (
        "where({self} > 0, 1, {weight}) * {grad_output},"
        " where({self} > 0, 0, {self} * {grad_output})"
    ),
    "hardtanh_backward": (
        "{grad_output} if not ({self} <= {min_val} or {self} >= {max_val})"
        " else zeros_like({grad_output})"
    ),
    "hardsigmoid_backward": (
        "{grad_output} * (1 / 6) if -3 < {self} < 3 else zeros_like({grad_output})"
    ),
    "hardswish_backward": (
        "{grad_output} * ({self} / 3 + 0.5) if -3 < {self} < 3"
        " else 0 if {self} <= -3 else {grad_output}"
    ),
    "hardshrink_backward": "{grad_out} if not abs({self}) <= {lambd} else zeros_like({grad_out})",
    "softshrink_backward": (
        "{grad_output} if not abs({self}) <= {lambd} else zeros_like({grad_output})"
    ),
    "native_dropout_backward": "{grad_output} * {mask} * {scale}",
}

NAMESAKES = frozenset(_NAMESAKES.split())
NAMES = NAMESAKES.union(_SPELLED_OUT)

# Tracing also leaves these, from outside aten.
_SPELLED_OUT |= {"convert_element_type": "cast({a}, {dtype})", "fma": "fma({a}, {b}, {c})"}

# Arguments for whose common values the language has quicker code, if they are constants.
EXPONENTS = frozenset(["exponent", "n", "decimals"])

# Arguments that a tensor is compared with, where the last bit of either can change the result.
THRESHOLDS = frozenset(["min_val", "max_val", "threshold", "lambd"])

# These depend on the format of a narrow float, so they cannot be computed in float32.
FORMAT_BOUND = frozenset(["nextafter", "nan_to_num"])

# These lay their result out as `memory_format` says.
COPIES = frozenset(["clone", "_to_copy", "convert_element_type"])

# These cost less than a read of memory, so they may be computed more often than eager does.
_CHEAP = """
    clone copy _to_copy convert_element_type abs neg add sub rsub mul maximum minimum clamp relu
    eq ne lt le gt ge where masked_fill logical_and logical_or logical_not
    bitwise_and bitwise_or bitwise_not tril triu arange scalar_tensor fill embedding index
    full zeros ones full_like zeros_like ones_like new_full new_zeros new_ones
"""
CHEAP = frozenset(_CHEAP.split())

FILLS = (
    *(aten.full.default, aten.zeros.default, aten.ones.default, aten.scalar_tensor.default),
    *(aten.full_like.default, aten.zeros_like.default, aten.ones_like.default, aten.fill.Scalar),
    *(aten.new_full.default, aten.new_zeros.default, aten.new_ones.default),
)

RANGES = aten.arange.default, aten.arange.start, aten.arange.start_step
LOOK_UPS = aten.embedding.default, aten.index_select.default, aten.gather.default, aten.index.Tensor
TRIANGLES = aten.tril.default, aten.triu.default

# In these rows {dtype} is the result's, and every reduction keeps its dimensions.
_SPREAD = "({self}, {dim}, None, True, correction=1 if {correction} is None else {correction})"
_LARGEST, _SMALLEST = "amax({self}, {dim}, True)", "amin({self}, {dim}, True)"
_REDUCTIONS = {
    "sum(cast({self}, {dtype}), {dim}, True)": (aten.sum.default, aten.sum.dim_IntList),
    "nansum(cast({self}, {dtype}), {dim}, True)": (aten.nansum.default,),
    "prod(cast({self}, {dtype}), {dim}, True)": (aten.prod.default, aten.prod.dim_int),
    "mean(cast({self}, {dtype}), {dim}, True)": (aten.mean.default, aten.mean.dim),
    _LARGEST: (aten.amax.default, aten.max.default),
    _SMALLEST: (aten.amin.default, aten.min.default),
    f"{_SMALLEST}, {_LARGEST}": (aten.aminmax.default,),
    "argmax({self}, {dim}, True)": (aten.argmax.default,),
    "argmin({self}, {dim}, True)": (aten.argmin.default,),
    f"{_LARGEST}, argmax({{self}}, {{dim}}, True)": (aten.max.dim,),
    f"{_SMALLEST}, argmin({{self}}, {{dim}}, True)": (aten.min.dim,),
    "any({self}, {dim}, True)": (aten.any.default, aten.any.dim, aten.any.dims),
    "all({self}, {dim}, True)": (aten.all.default, aten.all.dim, aten.all.dims),
    f"var{_SPREAD}": (aten.var.correction,),
    f"std{_SPREAD}": (aten.std.correction,),
    f"var_mean{_SPREAD}": (aten.var_mean.correction,),
    "vector_norm(cast({self}, {dtype}), {ord}, {dim}, True)": (aten.linalg_vector_norm.default,),
    "logsumexp(cast({self}, {dtype}), {dim}, True)": (aten.logsumexp.default,),
    "softmax(cast({self}, {dtype}), {dim})": (aten._softmax.default,),
}
REDUCTIONS = {op: row for row, ops in _REDUCTIONS.items() for op in ops}

FLOATS = frozenset([torch.float16, torch.bfloat16, torch.float32, torch.float64])
# Those that all of PyTorch's reductions take, if they take any of that kind.
REDUCED_DTYPES = FLOATS | {
    torch.bool,
    torch.uint8,
    torch.int8,
    torch.int16,
    torch.int32,
    torch.int64,
}


def _in_place_name(name: str) -> str:
    return f"__i{name[2:]}" if name.startswith("__") else f"{name}_"


_ROW_OF = {f"aten::{form}": name for name in NAMES for form in (name, _in_place_name(name))}
_ROW_OF |= {f"prims::{name}": name for name in _SPELLED_OUT.keys() - NAMES}


def row_of(op: torch._ops.OpOverload) -> str | None:
    """The name under which this table has `op`, if it does."""
    return _ROW_OF.get(op._schema.name)


def expression_of(op: torch._ops.OpOverload) -> str:
    name = _ROW_OF[op._schema.name]
    if name in _SPELLED_OUT:
        return _SPELLED_OUT[name]
    fields = (f"{{{argument.name}}}" for argument in op._schema.arguments if not argument.is_out)
    return f"{name.removeprefix('special_')}({', '.join(fields)})"


@functools.cache
def overloads(name: str) -> list[torch._ops.OpOverload]:
    """Those that reach a kernel of PyTorch's for the CPU. The rest are written in terms of them."""
    packets = [getattr(aten, word, None) for word in (name, _in_place_name(name))]
    ops = [getattr(packet, key) for packet in packets if packet for key in packet.overloads()]
    return [op for op in ops if has_kernel(op, "CPU")]


def has_kernel(op: torch._ops.OpOverload, dispatch_key: str) -> bool:
    # TorchScript has overloads on plain numbers that the dispatcher has never heard of.
    return bool(
        torch._C._dispatch_has_kernel(op.name())
        and torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), dispatch_key)
    )


def reaches_a_kernel(op: torch._ops.OpOverload, dispatch_key: str) -> bool:
    """One of that key's own, or one that serves every device below autograd."""
    if has_kernel(op, "CompositeImplicitAutograd"):
        return has_kernel(op, dispatch_key)
    return bool(torch._C._dispatch_has_computed_kernel_for_dispatch_key(op.name(), dispatch_key))
