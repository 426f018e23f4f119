"""Users' own kernels, as functions that the kernel of a group calls."""

import functools
import re
from collections.abc import Sequence
from types import FunctionType
from typing import cast

from pwjit._frontend.listing import Listing
from pwjit._frontend.translate import Helper, _Translator
from pwjit._inference import Outputs
from pwjit._kernel import Kernel
from pwjit._native import MAX_OPERANDS
from pwjit._options import Options
from pwjit.torch._kernels._custom_op import Call
from pwjit.torch._table._formula import UncoveredError

# The names that a group's own text uses.
_TAKEN = frozenset(["shaped", *(f"{x}{i}" for x in "xt" for i in range(16 * MAX_OPERANDS))])
_DEFAULTS = {"math": "precise", "promotion": "torch", "rounding": "on_store", "fallback": "cpu"}


def check(call: Call, outputs: Outputs, math: str) -> None:
    """Refuses a kernel that might give other bits inside a group's."""
    kernel = call.kernel
    options = _DEFAULTS | dict(kernel._options.items())
    if kernel._derivations:
        raise UncoveredError("it is a gradient, which has no text of its own")
    if outputs.reduces or outputs.is_positional:
        raise UncoveredError("it depends on its operands' dimensions")
    if call.options or "o" in call.kinds or "-" in call.kinds.rstrip("-"):
        raise UncoveredError("its call has options, or leaves out an input before the last")
    for name in ("constants", "check"):
        options.pop(name, None)
    has_decorator = re.search(r"^@(\w+\.)?kernel\(", kernel._listing().text, re.MULTILINE)
    if options != _DEFAULTS | {"math": math} or has_decorator:
        raise UncoveredError("its options are not the group's")
    if len(outputs.dtypes) > 1 and any(
        x.is_floating_point and x.itemsize < 4 for x in outputs.dtypes
    ):
        raise UncoveredError("one of its results may read another that is rounded")


def name_of(kernel: Kernel) -> str:
    """One that no op of PyTorch's has."""
    return f"pwjit_{definitions((kernel,))[1][0]}"


@functools.lru_cache(maxsize=256)
def definitions(kernels: Sequence[Kernel]) -> tuple[str, list[str]]:
    """Text that defines them, and the name that it gives each."""
    translator = _Translator(cast(FunctionType, lambda: None), (), lambda value: None)
    names = []
    for kernel in kernels:
        listing, options = kernel._listing(), Options(constants=kernel._options.constants)
        helper = Helper(listing, kernel._inputs, options, None)
        names.append(translator._add_text_kernel(listing, helper, _TAKEN))
    return Listing(translator.spans).text, names
