"""The float8 dtypes, four-bit values and roundings, against ml_dtypes and PyTorch."""

from pathlib import Path

import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import torch
from support import load_examples, refused, require_torch_gpu

import pwjit

pytestmark = pytest.mark.filterwarnings("ignore:(invalid value|overflow):RuntimeWarning")

PAGE = Path(__file__).parents[2] / "docs" / "formats.md"
LATER = ["float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"]
FLOAT8 = ["float8_e4m3fn", "float8_e5m2", *LATER]
NARROW = [*FLOAT8, "float16", "bfloat16"]


def dtype_of(name):
    return np.dtype(getattr(np, name, None) or getattr(ml_dtypes, name))


def codes(x):
    return x.view(f"u{x.itemsize}")


def every(name):
    size = dtype_of(name).itemsize
    return np.arange(16 if "float4" in name else 256**size, dtype=f"u{size}").view(dtype_of(name))


def to_torch(x):
    return torch.from_numpy(codes(x).copy()).view(getattr(torch, x.dtype.name))


def from_torch(x):
    name = str(x.dtype).removeprefix("torch.")
    return x.cpu().view(torch.uint8).numpy().view(dtype_of(name))


def assert_same_bits(found, expected):
    """Every NaN counts as one."""
    assert found.dtype == expected.dtype
    both_nan = np.isnan(found.astype(np.float64)) & np.isnan(expected.astype(np.float64))
    np.testing.assert_array_equal(codes(found)[~both_nan], codes(expected)[~both_nan])


@pytest.fixture(params=["llvm", "cuda"])
def run(request):
    """Runs the body of a function of x, or of x and y, on NumPy arrays."""
    if request.param == "cuda":
        require_torch_gpu()

    def call(body, *arrays):
        kernel = pwjit.kernel(f"def f({', '.join('xy'[: len(arrays)])}): return {body}")
        if request.param != "cuda":
            return kernel(*arrays)
        results = kernel(*[to_torch(x).cuda() for x in arrays])
        return tuple(map(from_torch, results)) if type(results) is tuple else from_torch(results)

    return call


def values_and_ties(name, dtype):
    """Each finite magnitude of a format, the tie above it, and the neighbours of both."""
    values = magnitudes(name)
    steps = np.diff(values)[np.r_[: len(values) - 1, -1]]
    points = np.concatenate([values, values + steps / 2]).astype(dtype)
    return np.concatenate([points, np.nextafter(points, 0), -np.nextafter(points, np.inf)])


def magnitudes(name):
    values = np.unique(np.abs(every(name).astype(np.float64)))
    return values[np.isfinite(values)]


@pytest.mark.parametrize("source", ["float16", "bfloat16", "float32"])
def test_casts_match_pytorch_on_every_16_bit_input_and_at_every_tie(run, source):
    ties = np.concatenate([values_and_ties(name, np.float32) for name in FLOAT8])
    x = ties if source == "float32" else every(source)
    for name, found in zip(FLOAT8, run(", ".join(f"{n}(x)" for n in FLOAT8), x), strict=True):
        theirs = to_torch(x)
        if name == "float8_e4m3fn":  # PyTorch 2.11 does not saturate yet
            theirs = theirs.clamp(-448, 448)
        if name == "float8_e8m0fnu" and torch.__version__ >= "2.14":  # see docs/differences.md
            size = theirs.double().abs() * 2.0**127
            theirs = theirs.masked_fill((size > 1) & (size < 1.5), 2.0**-126)
        assert_same_bits(found, from_torch(theirs.to(getattr(torch, name))))


@pytest.mark.parametrize("source", ["float16", "bfloat16"])
def test_casts_match_ml_dtypes_but_for_the_listed_differences(run, source):
    x = every(source)
    wide = x.astype(np.float32)
    differs = {
        "float8_e4m3fn": np.abs(wide) > 464,
        "float8_e8m0fnu": (wide <= 0) | ((wide > 2.0**-127) & (wide < 1.5 * 2.0**-127)),
    }
    for name, found in zip(FLOAT8, run(", ".join(f"{n}(x)" for n in FLOAT8), x), strict=True):
        same = ~differs.get(name, np.zeros(len(x), bool))
        assert_same_bits(found[same], wide.astype(dtype_of(name))[same])


@pytest.mark.parametrize("value", ["x * y", "x * -1.0", "x - 0.0", "where(y > 0, -x, x * y)"])
@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_a_computed_value_is_rounded_as_a_loaded_one_whatever_its_low_bits(run, name, value):
    lower = np.uint32([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF])
    x = (np.arange(2**16, dtype="uint32")[:, None] << 16 | lower).view("float32")
    y = np.ones_like(x)
    assert_same_bits(run(f"{name}({value})", x, y), run(f"{name}(x)", run(value, x, y)))


@pytest.mark.parametrize("name", LATER)
def test_every_code_is_read(run, name):
    x = every(name)
    wide, copy, is_negative = run("float32(x), x, uint8(signbit(x))", x)
    assert_same_bits(wide, x.astype(np.float32))
    np.testing.assert_array_equal(codes(copy), codes(x))
    np.testing.assert_array_equal(is_negative, wide < 0)


def test_wide_numbers_round_once_to_a_power_of_two(run):
    tie = 3 << 40
    for x in np.int64([tie - 1, tie]), np.float64([tie - 1, tie]):
        assert codes(run("float8_e8m0fnu(x)", x)).tolist() == [127 + 41, 127 + 42]


@pytest.mark.parametrize("name", LATER)
def test_jax_arrays_go_in_and_out(name):
    x = jnp.array([0.5, 3, 90])
    narrow = pwjit.kernel(f"{name}(x)")(x)
    assert_same_bits(np.asarray(narrow), np.asarray(x).astype(dtype_of(name)))
    assert pwjit.kernel("float32(x)")(narrow).tolist() == np.float32(narrow).tolist()


@pytest.mark.parametrize("name", LATER)
def test_cupy_holds_them_as_bytes_cuda(name):
    require_torch_gpu()
    cupy = pytest.importorskip("cupy")
    x = np.float32([0.5, 3, 90])
    with pytest.raises(pwjit.Error, match=f"CuPy has no {name}; .*bitcast"):
        pwjit.kernel(f"{name}(x)")(cupy.asarray(x))
    stored = pwjit.kernel(f"bitcast({name}(x), uint8)")(cupy.asarray(x))
    expected = x.astype(dtype_of(name)).astype(np.float32)
    assert pwjit.kernel(f"float32(bitcast(x, {name}))")(stored).tolist() == expected.tolist()


@pytest.mark.parametrize("name", LATER)
def test_finfo_matches_ml_dtypes(name):
    fields = (
        "min",
        "max",
        "eps",
        "smallest_normal",
        "smallest_subnormal",
        "nmant",
        "minexp",
        "maxexp",
    )
    text = "def f(x): return " + ", ".join(f"float64(finfo(x.dtype).{f})" for f in fields)
    found = pwjit.kernel(text, backend="interpreter")(every(name)[0])
    assert found == tuple(float(getattr(ml_dtypes.finfo(dtype_of(name)), f)) for f in fields)


@pytest.mark.parametrize("name", ["float8_e4m3fn", *LATER])
def test_a_number_out_of_range_is_compared_as_it_is(name):
    compare = pwjit.kernel("x < y, x <= y, x == y, x != y, x > y", backend="interpreter")
    x = every(name)
    wide = x.astype(np.float32)
    for y in (0, -1, 2, 3e38, -3e38, np.inf, -np.inf, np.nan):
        np.testing.assert_array_equal(compare(x, y), compare(wide, y))
    assert compare(x.dtype.type(0.1), 0.1)[2]


@pytest.mark.parametrize("name", LATER)
def test_nextafter_and_spacing_step_through_every_value(name):
    x = every(name)[np.argsort(every(name).astype(np.float32))][:-1]  # NaN is sorted last
    step = pwjit.kernel("nextafter(x, y)", backend="interpreter")
    assert_same_bits(step(x[:-1], x[-1]), x[1:])
    assert_same_bits(step(x[1:], x[0]), x[:-1])
    x = x[x.astype(np.float32) >= 0]
    gaps = pwjit.kernel("float64(spacing(x))", backend="interpreter")(x)
    np.testing.assert_array_equal(gaps, np.diff(x.astype(np.float64), append=np.nan))


@pytest.mark.parametrize("name", LATER)
def test_safe_casting_keeps_every_value(name):
    copy = pwjit.kernel("x", backend="interpreter")
    for source, target in [pair for n in [*NARROW, "bool"] for pair in ((n, name), (name, n))]:
        x = np.array([False, True]) if source == "bool" else every(source)
        wide = x.astype(np.float32)
        back = wide.astype(dtype_of(target)).astype(np.float32)
        if np.array_equal(back, wide, equal_nan=True):
            copy(x, dtype=dtype_of(target), casting="safe")
        else:
            with refused("safe"):
                copy(x, dtype=dtype_of(target), casting="safe")


@pytest.mark.parametrize("source", ["float16", "bfloat16", "float32", "float64"])
def test_float4_matches_ml_dtypes(run, source):
    x = every(source) if source in NARROW else values_and_ties("float4_e2m1fn", source)
    wide = np.nan_to_num(x.astype(np.float64))
    # ml_dtypes takes a float64 by way of float32. This moves it off a tie that it only lies near.
    single = wide.clip(-7, 7).astype(np.float32)
    single += np.sign(wide.clip(-7, 7) - single).astype(np.float32) / 1024 * np.abs(single)
    expected = codes(np.copysign(single, wide).astype(ml_dtypes.float4_e2m1fn))
    packed = run("pack_float4(x, y)", x, x[::-1])
    np.testing.assert_array_equal(packed, expected | expected[::-1] << 4)


def test_every_byte_is_unpacked_and_packed_again(run):
    x = np.arange(256, dtype=np.uint8)
    halves = x & 15, x >> 4
    for call, narrow, wide in [
        ("float4({})", ml_dtypes.float4_e2m1fn, np.float32),
        ("int4({})", ml_dtypes.int4, np.int8),
        ("int4({}, signed=False)", ml_dtypes.uint4, np.uint8),
    ]:
        values = run("unpack_" + call.format("x"), x)
        for found, half in zip(values, halves, strict=True):
            assert_same_bits(found, half.view(narrow).astype(wide))
        np.testing.assert_array_equal(run("pack_" + call.format("x, y"), *values), x)


@pytest.mark.parametrize("source", ["int16", "float16", "bfloat16"])
@pytest.mark.parametrize("narrow", [ml_dtypes.int4, ml_dtypes.uint4])
def test_int4_matches_ml_dtypes_but_saturates_floats(run, source, narrow):
    x, limits = every(source), ml_dtypes.iinfo(narrow)
    held = x if source == "int16" else np.nan_to_num(np.float32(x)).clip(limits.min, limits.max)
    expected = codes(held.astype(narrow)) & 15
    packed = run(f"pack_int4(x, y, {limits.min < 0})", x, x[::-1])
    np.testing.assert_array_equal(packed, expected | expected[::-1] << 4)


def neighbours(x, name):
    """The values of the format on either side of each |x|, which must be within its range."""
    values = magnitudes(name)
    below = values[np.searchsorted(values, np.abs(x), "right") - 1]
    return below, values[np.searchsorted(values, np.abs(x), "left")]


def between_values(name, places):
    """Numbers at those places in the lowest steps, the highest, and some at random."""
    values = magnitudes(name)
    first_normal = np.searchsorted(values, float(ml_dtypes.finfo(dtype_of(name)).smallest_normal))
    steps = np.r_[0:3, max(first_normal - 1, 0), first_normal, len(values) - 2]
    steps = np.r_[steps, np.random.default_rng(0).integers(0, len(values) - 1, 4)]
    x = (values[steps, None] + np.diff(values)[steps, None] * places).ravel()
    return x if name == "float8_e8m0fnu" else x * np.resize([1, -1, -1], len(x))


@pytest.mark.parametrize("source", [np.float32, np.float64])
@pytest.mark.parametrize("name", NARROW)
def test_the_mean_over_all_16_bit_draws_is_exact(run, name, source):
    x = between_values(name, np.array([0, 1, 0x5A5B, 0x8000, 0xFFFF, 0x10000]) / 2**16)
    x = x.astype(source)[:, None]
    found = run(f"round_stochastic(x, {name}, y)", x, every("uint16")).astype(np.float64)
    below, above = neighbours(x, name)
    assert ((np.abs(found) == below) | (np.abs(found) == above)).all()
    np.testing.assert_array_equal(found.sum(1) / 2**16, x[:, 0])  # each sum is exact


@pytest.mark.parametrize("name", NARROW)
def test_32_bit_draws_round_up_from_exactly_the_right_one(run, name):
    x = between_values(name, np.random.default_rng(1).integers(1, 2**24, 200) / 2**24)
    x = x.astype(np.float32)
    below, above = neighbours(x, name)
    x, below, above = (each[below != above] for each in (x, below, above))
    first_up = (1 - (np.abs(x) - below) / (above - below)) * 2**32
    bits = np.stack([0 * first_up, first_up - 1, first_up, 0 * first_up + 2**32 - 1])
    found = run(f"round_stochastic(x, {name}, y)", x, bits.astype(np.uint32))
    np.testing.assert_array_equal(np.abs(found.astype(np.float64)), [below, below, above, above])


@pytest.mark.parametrize("name", NARROW)
def test_zeros_and_what_is_past_the_range_round_as_in_a_cast(run, name):
    largest = np.float32(magnitudes(name)[-1])
    nans = np.uint32([0x7F800001, 0x7FFFFFFF]).view(np.float32)
    x = np.float32([0, largest, np.nextafter(largest, np.inf), largest * 1.6, np.inf, *nans])
    x = np.concatenate([x, -x])[:, None]
    assert_same_bits(*run(f"round_stochastic(x, {name}, y), {name}(x)", x, every("uint16")))


@pytest.mark.parametrize("source", [np.float32, np.float64])
@pytest.mark.parametrize("name", NARROW)
def test_directed_casts_give_the_two_neighbours(run, name, source):
    values = magnitudes(name)
    x = values_and_ties(name, source)
    x = x[(np.abs(x) <= values[-1]) & (np.abs(x) >= values[0])]
    found = run(f"cast_toward_zero(x, {name}), cast_away_from_zero(x, {name})", x)
    for ours, right in zip(found, neighbours(x, name), strict=True):
        signed = right if name == "float8_e8m0fnu" else np.copysign(right, x)
        assert_same_bits(ours, signed.astype(dtype_of(name)))
    past = source([np.nextafter(source(values[-1]), np.inf), np.finfo(source).max, np.inf, np.nan])
    toward, away = run(f"cast_toward_zero(x, {name}), cast_away_from_zero(x, {name})", past)
    nearest = run(f"{name}(x)", past)
    assert_same_bits(toward, np.concatenate([values[[-1, -1]].astype(away.dtype), nearest[2:]]))
    assert_same_bits(away, nearest[[2, 2, 2, 3]])


def test_a_narrow_sum_is_not_rounded_to_nearest_first(run):
    one = np.ones(1, ml_dtypes.bfloat16)
    found = run("round_stochastic(x + 2.0**-12, x.dtype, y)", one, every("uint16"))
    assert found.astype(np.float64).mean() == 1 + 2.0**-12


@pytest.mark.parametrize(
    "call",
    [
        *(f"{name}(x)" for name in LATER),
        "round_stochastic(x, float8_e8m0fnu, randbits(1, 0))",
        "cast_toward_zero(x, float16)",
        "cast_away_from_zero(x, bfloat16)",
    ],
)
@pytest.mark.parametrize("rounding", ["on_store", "each_op"])
def test_a_gradient_passes_through_unrounded(call, rounding):
    x = torch.tensor([0.3, 5.0, 9.0], requires_grad=True)
    weights = torch.tensor([-1.001, 0, 1e6])
    text = f"def f(x, w): return float32({call}) * w"
    pwjit.kernel(text, backend="interpreter", rounding=rounding)(x, weights).sum().backward()
    assert x.grad.tolist() == weights.tolist()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("round_stochastic(x, bfloat16, int32(x))", "unsigned"),
        ("round_stochastic(x, bfloat16, rand(1, 0))", "unsigned"),
        ("round_stochastic(x, int8, uint32(x))", "to a float dtype"),
        ("unpack_int4(int32(x))", "uint8 or int8"),
        ("unpack_float4(x)", "uint8 or int8"),
        ("pack_float4(x, 1j)", "real"),
    ],
)
def test_what_would_lose_bits_is_refused(call, cause):
    with refused(cause):
        pwjit.kernel(call)(np.float32([1]))


@pytest.mark.skipif(not PAGE.exists(), reason="the docs are not here")
def test_the_examples_in_the_docs_run(tmp_path):
    page = load_examples(tmp_path, PAGE.name)
    assert page.packed.tolist() == [0xA1, 0x75]
    assert page.back.shape == (64, 256)


@pytest.mark.parametrize("name", LATER)
def test_an_expression_names_the_dtype(name):
    assert pwjit.kernel(f"cast(x, {name})")(np.float32([1])).dtype == dtype_of(name)
