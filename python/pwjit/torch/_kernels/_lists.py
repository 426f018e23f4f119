"""A call on lists that PyTorch must see. To autograd and tracers each entry is a call."""

from collections.abc import Sequence
from typing import Any

from pwjit._foreach import Row, blamed
from pwjit._native import Error


def serve(rows: Sequence[Row], options: dict[str, Any]) -> list[Any]:
    results = []
    for i, (kernel, inputs, out) in enumerate(rows):
        try:
            results.append(kernel(*inputs, **options, out=out))
        except Error as error:
            raise blamed(i, error) from None
    return results
