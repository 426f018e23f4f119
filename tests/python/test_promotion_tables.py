"""docs/promotion.md prints what the library does."""

from pathlib import Path

import pytest

import pwjit

PAGE = Path(__file__).parents[2] / "docs" / "promotion.md"
SHORT = {
    "bool": "b",
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
    "float8_e4m3fn": "e4",
    "float8_e5m2": "e5",
    "float16": "f16",
    "bfloat16": "bf",
    **{f"float{bits}": f"f{bits}" for bits in (32, 64)},
    **{f"complex{bits}": f"c{bits}" for bits in (32, 64, 128)},
}
WEAK = ["1", "1.0", "1j"]


def row(promotion, left):
    """The dtype of `left` times each dtype and weak scalar, found by its place in SHORT."""
    products = [f"({left}(x) * {right}(x))" for right in SHORT]
    products += [f"({left}(x) * {literal})" for literal in WEAK]
    places = [
        " + ".join(f"{place} * ({product}.dtype == {name})" for place, name in enumerate(SHORT))
        for product in products
    ]
    kernel = pwjit.kernel(", ".join(places), promotion=promotion, backend="interpreter")
    return [list(SHORT.values())[place[0]] for place in kernel([1])]


def table(promotion):
    rows = [["", *SHORT.values(), *(f"`{literal}`" for literal in WEAK)]]
    rows.append(["---"] * len(rows[0]))
    rows += [[f"**{short}**", *row(promotion, name)] for name, short in SHORT.items()]
    return "".join("| " + " | ".join(cells) + " |\n" for cells in rows)


@pytest.mark.skipif(not PAGE.exists(), reason="the docs are not here")
@pytest.mark.parametrize("promotion", ["torch", "numpy"])
def test_the_printed_table_is_true(promotion):
    assert f"## The `{promotion}` table\n\n{table(promotion)}" in PAGE.read_text()


@pytest.mark.parametrize("promotion", ["torch", "numpy"])
@pytest.mark.parametrize("name", ["float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"])
def test_the_other_float8_dtypes_promote_as_e4_does(promotion, name):
    def check(own, like):
        dtypes = f"({name}(x) * {own}).dtype", f"(float8_e4m3fn(x) * {like}).dtype"
        return f"{dtypes[0]} == ({name} if {dtypes[1]} == float8_e4m3fn else {dtypes[1]})"

    others = [f"{other}(x)" for other in SHORT if other != "float8_e4m3fn"] + WEAK
    checks = [check(other, other) for other in others]
    checks += [check(f"{name}(x)", "float8_e4m3fn(x)"), check("float8_e4m3fn(x)", "float32(x)")]
    text = f"def f(x): return {', '.join(checks)}"
    assert all(pwjit.kernel(text, promotion=promotion, backend="interpreter")([1]))
