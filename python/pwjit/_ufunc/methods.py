"""The reductions of xarray, pandas and Polars, which are not NumPy's.

On a Series, `x.std()` skips NaN and has a correction of 1. So such a call runs another kernel, in
whose text each of these reductions calls a helper that has the library's meaning. NumPy's functions
hand these containers to their own methods, so `np.mean(x)` is replaced too.
"""

import ast
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pwjit._foreign import container_of
from pwjit._frontend import rewrite
from pwjit._frontend.listing import Listing
from pwjit._kernel import Kernel
from pwjit._ufunc import spellings
from pwjit._ufunc.spellings import Use
from pwjit._values import literal


class Library(NamedTuple):
    name: str
    skipping: tuple[str, ...]  # the reductions that skip NaN
    correction: int  # of the methods `var` and `std`


_SKIPPING = ("max", "min", "sum", "prod", "mean", "var", "std")
XARRAY = Library("xarray", _SKIPPING, 0)
PANDAS = Library("pandas", (*_SKIPPING, "any"), 1)
POLARS = Library("Polars", ("max", "min"), 1)

_REDUCTIONS = {
    prefix + name: name for name in (*_SKIPPING, "any", "all") for prefix in (".", "np.")
}
_REDUCTIONS |= {"np.amax": "max", "np.amin": "min", ".count": "count"}
_PLACES = (".argmax", ".argmin", "np.argmax", "np.argmin")
# These, and the ufuncs, give a container. NumPy's other functions give a plain array.
_KEEP_THE_KIND = (*_REDUCTIONS, "np.clip", "np.round")
# Pointwise expressions of the same kind of dtype, where `x * 1` is not.
_LIKE_THE_RESULT = dict.fromkeys(("any", "all"), "x != 0")
_LIKE_THE_RESULT |= dict.fromkeys(("mean", "var", "std"), "x / 1")

_AXES_OF_A_COLUMN = """\
    assert dim is None and axis in (None, 0), "a column's reduction takes no dimension"
    return None
"""
_AXES_BY_NAME = """\
    dims = (dim,) if dim in {names} else dim
    is_named = dims is None or (dims not in tuple(range(-16, 16)) and "" not in dims)
    assert is_named and axis is None and all(each in {names} for each in dims or ()), {message}
    return dims and tuple(d for d, name in enumerate({names}) if name in dims)
"""


def find(kernel: Kernel, library: Library, others: Sequence[Any]) -> list[Use]:
    """The reductions to replace, where `others` are the inputs that are not the library's.

    It refuses what differs and cannot be replaced.
    """
    spellings.refuse(
        kernel,
        _PLACES,
        f"in {library.name} this skips NaN, and in a kernel it does not; write "
        "pwjit.argmax(np.where(np.isnan(x), -np.inf, x), axis), or the like for argmin",
    )
    if library is not POLARS:
        reason = f"{library.name} reverses the labels with the values, and a kernel does not"
        spellings.refuse(kernel, ("::", "np.flip"), f"{reason}; reverse it before the call")
    uses = spellings.find(kernel, _REDUCTIONS)
    made = list(filter(_gives_a_plain_array, spellings.find(kernel))) if uses else []
    is_mixed = any(container_of(x) or getattr(x, "ndim", 0) for x in others)
    is_mixed |= not all(each.is_last for each in made)

    def is_doubtful(use: Use) -> bool:
        if use.call is None:
            return is_mixed or bool(made)
        has_dim = bool(use.call.args) or any(each.arg == "dim" for each in use.call.keywords)
        if library is XARRAY and use.spelling[0] == "." and has_dim:  # which NumPy's would refuse
            return False
        return is_mixed or not {each.node for each in made}.isdisjoint(ast.walk(use.call))

    spellings.refuse_uses(
        kernel,
        list(filter(is_doubtful, uses)),
        f"this may reduce an array of {library.name} or a plain one, which treat NaN and ddof "
        "differently; write np.nanmean(x) or its like to skip NaN, or pwjit.mean(x) to pass it on",
    )
    return uses


def _gives_a_plain_array(use: Use) -> bool:
    if not use.spelling.startswith("np.") or use.spelling in _KEEP_THE_KIND:
        return False
    function = getattr(np, use.spelling.removeprefix("np."), None)
    if isinstance(function, type):
        return issubclass(function, np.generic) and use.call is not None
    return callable(function) and not isinstance(function, np.ufunc)


def _helper(spelling: str, library: Library, arguments: str, omits: bool) -> str:
    """Its parameters and its body."""
    name = _REDUCTIONS[spelling]
    parameters = "x, dim=None, *, axis=None, skipna=None, keep_attrs=None"
    if name in ("var", "std"):
        parameters += f", ddof={library.correction if spelling[0] == '.' else 0}"
        arguments += ", ddof=ddof"
    if omits:
        result = _LIKE_THE_RESULT.get(name, "x * 1")
    elif name == "count":
        result = f"numpy.sum(x.notnull() | {library is POLARS}, {arguments})"
    else:
        result = f"numpy.{name}(x, {arguments})"
        if name in library.skipping:
            skips = "numpy.any(x.fillna(0)" if name == "any" else f"numpy.nan{name}(x"
            result += f" if skipna == False else {skips}, {arguments})"
    return f"({parameters}): return {result}\n"


def _rewritten(
    kernel: Kernel, library: Library, names: tuple[str, ...] | None, omits: bool
) -> Listing:
    """`x.mean(...)` becomes `functools.partial(helper, x)(...)`."""
    listing, own = kernel._listing(), kernel._unused_prefix("own_")
    message = f"name dimensions among {names}; to give their numbers, write np.nanmean or its like"
    axes = _AXES_OF_A_COLUMN if names is None else _AXES_BY_NAME
    axes = axes.format(names=literal(names), message=literal(message))
    helpers, edits = [], []
    for number, use in enumerate(spellings.find(kernel, _REDUCTIONS)):
        start, end = rewrite.start(listing, use.node), rewrite.end(listing, use.node)
        name = f"{own}{_REDUCTIONS[use.spelling]}{number}"
        arguments = f"{name}_axes(dim, axis), keepdims={names is not None}"
        helper = _helper(use.spelling, library, arguments, omits)
        text = f"def {name}_axes(dim, axis):\n{axes}def {name}{helper}"
        helpers += [listing.new_span(start, line) for line in text.splitlines(keepends=True)]
        if isinstance(use.node, ast.Call):
            end = rewrite.end(listing, use.node.func)
            edits.append((start, start, f"functools.partial({name}, "))
            edits.append((listing.text.rindex(".", 0, end), end, ")"))
        else:
            edits.append((start, end, name))
    # The walk met outer calls first, and the sort is stable.
    return Listing(helpers + listing.edited(sorted(edits, key=lambda edit: edit[:2])))


def replace(
    kernel: Kernel, library: Library, names: tuple[str, ...] | None = None, *, omits: bool = False
) -> Kernel:
    """With `names`, every input has those dimensions, and reductions keep them with an extent of 1.

    If it `omits` the reductions, the result shows whether the kernel has any others.
    """
    key = "methods", library, names, omits
    if key not in kernel._memo:
        listing = _rewritten(kernel, library, names, omits)
        made = Kernel(listing, kernel._options, kernel._bound_names, kernel._derivations)
        made.__name__ = kernel.__name__
        kernel._memo[key] = made
    replaced: Kernel = kernel._memo[key]
    return replaced
