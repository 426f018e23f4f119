"""Look-ups as a user writes them: hard indices, spellings, tables of every kind, and refusals."""

import mmap

import numpy as np
import pytest
import torch
from support import assert_same, between_guards, counted, load_examples, refused, require_torch_gpu

import pwjit

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
OUT_OF_RANGE = "index .*(out of range|outside)"


def run(text, *inputs, **options):
    return pwjit.kernel(text)(*inputs, **options)


def on(device, *values):
    return [torch.tensor(value, device=device) for value in values]


def test_the_examples_in_the_docs(tmp_path):
    examples = load_examples(tmp_path, "lookups.md")
    assert examples.rows.tolist() == [[[0, 0, 32], [32, 0, 0]]]
    assert examples.slopes.tolist() == [0.5, 2, 4, 2.5]


# ---- Indices -------------------------------------------------------------------------------------


@pytest.mark.parametrize("text", ["t[i]", "take(t, i)", "take_along_dim(t, i, 0)"])
def test_a_negative_index_counts_from_the_end_and_no_further(text, device):
    table, last = on(device, [10, 20, 30], [-1, -3, 2])
    assert run(text, table, last).tolist() == [30, 10, 30]
    for outside in on(device, [0, 3], [-4, 0]):
        with refused(OUT_OF_RANGE):
            run(text, table, outside)


@pytest.mark.parametrize("length", [3, 300])
def test_a_tuple_is_checked_as_an_array_is(length, device):
    kernel = pwjit.kernel(f"{tuple(range(10, 10 + length))}[i]")
    inside, *outside = on(device, [-1, -length, 2], [length], [-length - 1])
    assert kernel(inside).tolist() == [9 + length, 10, 12]
    for i in outside:
        with refused(OUT_OF_RANGE):
            kernel(i)


def test_where_looks_up_on_both_sides_and_a_branch_does_not(device):
    i, table = on(device, [7, 1], [10, 20, 30])
    with refused(OUT_OF_RANGE):
        run("where(i < 3, table[i], 0)", i, table)
    assert run("table[i] if i < 3 else 0", i=i, table=table).tolist() == [0, 20]
    branch = "def f(i, table):\n    if i < 3:\n        return table[i]\n    return 0"
    assert run(branch, i, table).tolist() == [0, 20]


def test_a_loop_follows_a_chain_of_indices(device):
    kernel = pwjit.kernel("""
def root(node, parents):
    while parents[node] != node:
        node = parents[node]
    return node
""")
    nodes, parents = on(device, [4, 3, 1, 5], [0, 0, 1, 2, 5, 5])
    assert kernel(nodes, parents).tolist() == [5, 0, 0, 5]


def wild_indices(dtype, extent):
    limits = np.iinfo(dtype)
    near = [
        0,
        extent,
        -extent,
        limits.min,
        limits.max,
        *(s * 2**b for b in range(7, 64) for s in (1, -1)),
    ]
    values = [v + d for v in near for d in (-1, 0, 1) if limits.min <= v + d <= limits.max]
    return np.array(values, dtype)


def by_each_mode(table, indices):
    extent, exact = len(table), indices.astype(object)
    wrapped = table[(exact % extent).astype(int)]
    is_inside = ((exact >= -extent) & (exact < extent)).reshape(-1, *[1] * (table.ndim - 1))
    clipped = table[np.clip(exact, 0, extent - 1).astype(int)]
    return wrapped, clipped, np.where(is_inside, wrapped, 7).astype(table.dtype)


EACH_MODE = "take(t, i, 0, mode='wrap'), take(t, i, 0, mode='clip'), take(t, i, 0, fill=7)"


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize(
    ("shape", "item"), [((37,), np.uint8), ((5,), np.float32), ((3, 21), np.float16)]
)
def test_no_index_reads_outside_its_table(dtype, shape, item):
    values = np.arange(np.prod(shape)).reshape(shape).astype(item)
    indices = wild_indices(dtype, len(values))
    each_mode, checked = pwjit.kernel(EACH_MODE), pwjit.kernel("t[i]")
    for is_at_end in False, True:
        for step in 1, -1:
            table = between_guards(values, is_at_end)[::step]
            for actual, expected in zip(
                each_mode(table, indices), by_each_mode(table, indices), strict=True
            ):
                assert_same(actual, expected)
            with refused(OUT_OF_RANGE):
                checked(table, indices)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("shape", [(37,), (3, 24)])
def test_any_index_on_a_gpu(dtype, shape):
    require_torch_gpu()
    table = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    indices = wild_indices(dtype, len(table))
    inputs = on("cuda", table, indices)
    for actual, expected in zip(run(EACH_MODE, *inputs), by_each_mode(table, indices), strict=True):
        assert_same(actual.cpu().numpy(), expected)
    with refused(OUT_OF_RANGE):
        run("t[i]", *inputs)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64, np.complex64])
@pytest.mark.parametrize("place", ["j + 3", "j ^ 1", "299 - j", "j + (j == 77)", "j * 5 // 4"])
def test_indices_that_nearly_make_a_run(dtype, place):
    table = np.random.default_rng(0).integers(256, size=800 * np.dtype(dtype).itemsize, dtype="B")
    kernel = pwjit.kernel(f"def f(x, t):\n    j = index(-1)\n    return t[{place}]")
    for t in table.view(dtype), table.view(dtype)[::2], table.view(dtype)[::-1]:
        assert kernel(np.zeros(300), t).tobytes() == t[eval(place, {"j": np.arange(300)})].tobytes()


@pytest.mark.parametrize("bad_row", [0, 1, 30, 69])
def test_rows_that_are_fetched_early_are_still_checked_and_guarded(bad_row):
    table, ids = np.arange(320.0).reshape(5, 64), np.arange(70).reshape(70, 1) % 5
    assert_same(run("take_along_dim(t, i, 0)", table, ids), table[ids[:, 0]])
    ids[bad_row] = 2**40
    with refused(OUT_OF_RANGE):
        run("take_along_dim(t, i, 0)", table, ids)
    assert_same(
        pwjit.kernel("take_along_dim(t, i, 0) if i < 5 else 0.0")(table, ids),
        np.where(ids < 5, table[ids[:, 0] % 5], 0),
    )


def test_an_empty_table_serves_only_no_indices(device):
    table, none, zero = torch.ones(0, device=device), *on(device, np.zeros(0, int), [0])
    assert run("t[i]", table, none).shape == (0,)
    assert run("take(t, i, fill=5)", table, zero).tolist() == [5]
    for text in "t[i]", "take(t, i, mode='wrap')", "take(t, i, mode='clip')":
        with refused(OUT_OF_RANGE):
            run(text, table, zero)


def test_one_kernel_serves_tables_of_all_lengths(device):
    kernel = pwjit.kernel("t[i]")
    indices = torch.arange(256, dtype=torch.uint8, device=device)
    kernel(torch.ones(1000, device=device), indices)
    assert kernel(torch.arange(256.0, device=device), indices).tolist() == [*range(256)]
    with counted() as counts:
        for length in 257, 70_000:
            assert kernel(torch.arange(1.0 * length, device=device), indices).tolist() == [
                *range(256)
            ]
        with refused(OUT_OF_RANGE):
            kernel(torch.ones(255, device=device), indices)
    assert counts["compiles"] == 0


def test_a_table_of_more_than_four_gigabytes():
    table = np.frombuffer(mmap.mmap(-1, 2**32 + 8, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS), np.uint8)
    places = np.array([5, 2**31 + 1, 2**32 + 7])
    table[places] = 1, 2, 3
    kernel = pwjit.kernel("t[i]")
    assert kernel(table[:9], places[:1]).tolist() == [1]
    assert kernel(table, np.tile(places, 20)).tolist() == [1, 2, 3] * 20
    assert kernel(table, np.int8([-1, 5])).tolist() == [3, 1]
    assert kernel(table.reshape(-1, 8), np.int32([-1, 2**28]))[:, [1, 7]].tolist() == [
        [0, 3],
        [2, 0],
    ]


# ---- Tables --------------------------------------------------------------------------------------


@pytest.mark.parametrize(
    "name",
    [
        "bool",
        "int8",
        "int16",
        "uint64",
        "float8_e5m2",
        "bfloat16",
        "float64",
        "complex64",
        "complex128",
    ],
)
def test_a_table_keeps_its_dtype_and_bits(name, device):
    dtype = getattr(torch, name)
    raw = torch.randint(
        2 if dtype == torch.bool else 256, (9, 50 * dtype.itemsize), dtype=torch.uint8
    )
    rows, columns = torch.randint(9, (70,)), torch.randint(50, (70,))
    table, i, j = (x.to(device) for x in (raw.view(dtype), rows, columns))
    items = raw.view(9, 50, -1)
    for actual, expected in zip(
        run("t[i], t[i, j]", table, i, j), (items[rows], items[rows, columns]), strict=True
    ):
        assert actual.dtype == dtype
        assert torch.equal(actual.cpu().view(torch.uint8).flatten(), expected.flatten())


def test_a_conjugated_or_negated_view_is_read_as_it_appears(device):
    z, i = on(device, [1 + 2j, 3 - 4j], [1, 0, 1])
    for table in z.conj(), z.conj().imag, z[:1].expand(2):
        assert run("t[i]", table, i).tolist() == table[i].tolist()


def test_the_table_or_the_indices_may_be_the_output(device):
    order = torch.randperm(100_000, device=device)
    kernel, table = pwjit.kernel("t[i]"), torch.arange(100_000, device=device) * 3
    for _ in range(2):
        expected = table[order]
        assert torch.equal(kernel(table, order, out=table), expected)
    expected = order[order]
    assert torch.equal(kernel(order, order, out=order), expected)


def test_a_table_is_no_part_of_the_frame():
    table, i = np.arange(10.0), np.zeros((2, 3), int)
    actual = run("t[i] + len(t) * index(0) + size(-1)", table, i)
    assert actual.tolist() == [[3] * 3, [13] * 3]


def test_tuples_of_tuples_and_captured_tuples(device):
    palette = tuple((n, n * n, -n / 4) for n in range(4096))

    @pwjit.kernel
    def colour(i):
        red, green, blue = palette[i]
        return red + green, blue

    i = torch.randint(-4096, 4096, (1000,), device=device)
    whole, fraction = colour(i)
    assert whole.tolist() == [palette[n][0] + palette[n][1] for n in i.tolist()]
    assert fraction.tolist() == [palette[n][2] for n in i.tolist()]
    assert len(colour.explain(i, format="ir").splitlines()) < 200


@pytest.mark.parametrize(
    "text",
    [
        "np.take(t, i, axis=1)",
        "t.take(i)",
        "np.take_along_axis(t, i, axis=0)",
        "t[i, i[0]]",
        "t[..., i][1]",
        "t[:, None, -1] * i[0]",
        "(t * t)[i] + t.sum(0)[i][..., None]",
    ],
)
def test_numpys_spellings(text):
    t, i = np.arange(9.0).reshape(3, 3), np.array([[2, 0, -1], [1, 1, 0]])
    assert_same(run(text, t=t, i=i), eval(text))


@pytest.mark.parametrize(
    "text",
    [
        "torch.take(t, i)",
        "torch.take_along_dim(t, i, 1)",
        "t.take_along_dim(i, dim=0)",
        "torch.searchsorted(t, i, right=True)",
    ],
)
def test_pytorchs_spellings(text):
    t, i = torch.arange(9.0).view(3, 3), torch.tensor([[2, 0, 1], [1, 1, 0], [0, 2, 2]])
    assert_same(run(text, t=t, i=i), eval(text))


# ---- Sorted tables -------------------------------------------------------------------------------

HARD = np.array([-np.inf, -3, -0.0, 0, 0.5, 1, 1.5, 2, 7, 7.5, 100, np.inf, np.nan])


@pytest.mark.parametrize("length", [0, 1, 2, 3, 8, 9, 100, 1025])
def test_searches_are_numpys(length, device):
    random = np.random.default_rng(length)
    table = np.sort(random.choice(np.append(HARD, random.normal(size=length)), length))
    edges = table[~np.isnan(table)]
    x = np.append(HARD, table)
    for right in False, True:
        side = "right" if right else "left"
        actual = run(f"searchsorted(t, x, '{side}')", *on(device, table, x))
        assert_same(actual.cpu().numpy(), np.searchsorted(table, x, side))
        for bins in edges, edges[::-1].copy():
            actual = run(f"digitize(x, bins, {right})", *on(device, x, bins))
            assert_same(actual.cpu().numpy(), np.digitize(x, bins, right))


def test_a_search_compares_wide_integers_exactly():
    table = 2**60 + np.arange(20)
    assert run("searchsorted(t, x)", table, table[::-1]).tolist() == [*range(20)][::-1]


@pytest.mark.parametrize("options", ["", ", left=-1, right=99"])
@pytest.mark.parametrize(
    "fp", [[5.0], [1, 4, -2, 8, 3], [1.0, np.inf, np.inf, 0, np.nan], [1j, 2, 3 - 1j]], ids=str
)
def test_interp_is_numpys(fp, options, device):
    x, xp, fp = HARD, np.array([-1.0, 0.5, 2, 2, 8][: len(fp)]), np.array(fp)
    text = f"np.interp(x, xp, fp{options})"
    expected = eval(text) if len(fp) > 1 else np.where(np.isnan(x), x, eval(text))
    actual = run(text, *on(device, x, xp, fp)).cpu().numpy()
    np.testing.assert_allclose(actual, expected, rtol=1e-15, strict=True)


# ---- Refusals ------------------------------------------------------------------------------------


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t[i > 0]", "a mask cannot be an index"),
        ("t[i * 0.5]", "an index must be an integer"),
        ("t[1:] + i", "can only negate a slice"),
        ("t[i, i, i]", r"too many indices for a value of shape \(3, 4\)"),
        ("t[..., i, ...]", "only one '...'"),
        ("take(t, i, 2)", "dimension 2 .* out of range"),
        ("take(t, i, mode='edge')", "mode must be 'raise', 'clip' or 'wrap'"),
        ("take(t, i, mode='wrap', fill=0)", "either mode or fill"),
        ("take_along_dim(t, i, 1)", "as many dimensions as the table"),
        ("searchsorted(t, i)", "a sorted table must have one dimension"),
        ("interp(t, i, t[0])", "xp and fp must have the same length"),
        ("t[0, i] + t[0]", "broadcast"),
        ("exp(t)[0, i] if i > 0 else 0", "cannot be computed under a condition that varies"),
    ],
)
def test_what_is_refused(text, message):
    with refused(message):
        run(text, t=np.ones((3, 4)), i=np.array([0, 1]))
