"""Ports a kernel to the peers that take source code, by running it on symbols.

As in a kernel written by hand, narrow floats are computed in float32 and rounded on store, and
literals have the precision of what they meet.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch

from .functions import (
    Function,
    UnsupportedError,
    as_tuple,
    dtype_name,
    in_torch,
    instantiate,
    to_computed,
)
from .workloads import Workload

OPERATORS = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%",
    "and_": "&", "or_": "|", "xor": "^", "lshift": "<<", "rshift": ">>",
    "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
}  # fmt: skip


@dataclass
class Language:
    """Forms have {0}, {1} and {2} for the arguments, and "cast" has {dtype} too."""

    forms: Mapping[str, str]
    literal: Callable[[Any, str], str]
    # Given a result's name, dtype and expression, returns what later steps call it.
    bind: Callable[[str, str, str], str]
    steps: int = field(default=0, init=False)

    def apply(self, name: str, function: Function, *arguments: Any, **keywords: Any) -> "Symbol":
        infix = f"({{0}} {OPERATORS[name]} {{1}})" if name in OPERATORS else None
        form = self.forms.get(name, infix)
        if form is None:
            raise UnsupportedError(f"no {name}")
        if keywords:
            raise UnsupportedError(f"no keywords for {name}")
        sample = function(*(x.sample if isinstance(x, Symbol) else x for x in arguments))
        dtypes = [x.sample.dtype for x in arguments if isinstance(x, Symbol)]
        met = dtypes[0] if sample.dtype == torch.bool else sample.dtype
        texts = [
            x.text if isinstance(x, Symbol) else self.literal(x, dtype_name(met.to_real()))
            for x in arguments
        ]
        self.steps += 1
        dtype = dtype_name(sample.dtype)
        return Symbol(
            self, self.bind(f"v{self.steps}", dtype, form.format(*texts, dtype=dtype)), sample
        )

    def look_up(self, name: str) -> Function | None:
        function = in_torch(name, to_computed)
        operation = "cast" if isinstance(getattr(torch, name, None), torch.dtype) else name
        return function and partial(self.apply, operation, function)

    def translate(self, workload: Workload, inputs: Sequence[Any]) -> list[str]:
        """The outputs' expressions, in terms of inputs named x0, x1 and so on."""
        symbols = []
        for i, tensor in enumerate(inputs):
            symbol = Symbol(self, f"x{i}", torch.ones(1).to(tensor.dtype))
            is_narrow = to_computed(tensor.dtype) != tensor.dtype
            symbols.append(self.apply("cast", torch.Tensor.float, symbol) if is_narrow else symbol)
        return [result.text for result in as_tuple(instantiate(workload, self.look_up)(*symbols))]


@dataclass
class Symbol:
    language: Language
    text: str
    sample: Any  # a tensor of one element, through which PyTorch works out the dtypes

    def __neg__(self) -> "Symbol":
        return self.language.apply("neg", operator.neg, self)

    def __getitem__(self, index: object) -> "Symbol":
        raise UnsupportedError("no look-ups")

    def __bool__(self) -> bool:
        raise UnsupportedError("a branch cannot be traced")


def _define_operator(name: str) -> None:
    function, method = getattr(operator, name), name.rstrip("_")
    setattr(Symbol, f"__{method}__", lambda x, y: x.language.apply(name, function, x, y))
    setattr(Symbol, f"__r{method}__", lambda x, y: x.language.apply(name, function, y, x))


for _name in OPERATORS:
    _define_operator(_name)


def calls(prefix: str, names: str) -> dict[str, str]:
    """The forms of functions of one argument that keep their names."""
    return {name: f"{prefix}{name}({{0}})" for name in names.split()}
