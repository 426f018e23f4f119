"""`Kernel.foreach`: cuts lists into entries, which native/foreach.c launches together.

A column holds one operand of every entry. It is a tuple, or a shared value repeated.
"""

import contextlib
import importlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from pwjit import _foreign, _native
from pwjit._native import CALL_OPTIONS, Error, KernelTypeError, KernelValueError

if TYPE_CHECKING:
    from pwjit._kernel import Kernel

Row = tuple["Kernel", tuple[Any, ...], Any]  # with its inputs, and its `out` or None

_LISTS = list, tuple


def _outputs(out: Any) -> tuple[Any, ...]:
    """What `out` holds for each of the kernel's outputs: a list, or an array that is shared."""
    if out is None:
        return ()
    if isinstance(out, tuple) and any(isinstance(each, _LISTS) for each in out):
        return out
    if isinstance(out, list) and out and isinstance(out[0], _LISTS):
        raise KernelTypeError(
            "out is a list of lists; for several outputs, pass a tuple of one list for each"
        )
    return (out,)


def _count(names: Sequence[str], inputs: Sequence[Any], outputs: Sequence[Any]) -> int:
    def describe(i: int) -> str:
        if i < len(inputs):
            return f"input {names[i]!r}"
        return f"out[{i - len(inputs)}]" if len(outputs) > 1 else "out"

    lengths = [(i, len(x)) for i, x in enumerate((*inputs, *outputs)) if isinstance(x, _LISTS)]
    if not lengths:
        raise KernelTypeError("foreach needs a list or tuple for at least one input, or for out")
    first, count = lengths[0]
    for i, length in lengths:
        if length != count:
            raise KernelValueError(
                f"entry {min(count, length)} is incomplete: {describe(first)} has length {count}, "
                f"but {describe(i)} has length {length}"
            )
    return count


def _columns(values: Iterable[Any], count: int) -> list[Sequence[Any]]:
    return [tuple(x) if isinstance(x, _LISTS) else (x,) * count for x in values]


def _across(columns: Sequence[Sequence[Any]], count: int, empty: Any) -> Iterable[Any]:
    return zip(*columns, strict=True) if columns else itertools.repeat(empty, count)


def _rows(
    kernel: "Kernel", inputs: Sequence[Any], outputs: Sequence[Any], count: int
) -> Iterable[Row]:
    return zip(
        itertools.repeat(kernel),
        _across(_columns(inputs, count), count, ()),
        _across(_columns(outputs, count), count, None),
    )


def _gather(results: list[Any], out: Any) -> Any:
    """Turns each entry's results into a list for each output."""
    if out is not None:
        return out
    counts = [len(each) if isinstance(each, tuple) else 1 for each in results]
    if len(set(counts)) > 1:
        odd = next(i for i, count in enumerate(counts) if count != counts[0])
        raise KernelValueError(
            f"entry {odd} has {counts[odd]} outputs, but entry 0 has {counts[0]}"
        )
    if not results or counts[0] == 1:
        return results
    return tuple([list(column) for column in zip(*results, strict=True)])


@contextlib.contextmanager
def blaming(entry: int) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise type(error)(f"entry {entry}: {error}") from None


def _serve_others(rows: list[Row], options: dict[str, Any]) -> list[Any]:
    """For entries with operands that must be converted, or that their library must see."""
    operands = [x for _, inputs, _ in rows for x in inputs]
    if _foreign.has_jax(operands) or _foreign.outermost_container(operands):
        return _call_each(rows, options)
    converted: list[Row] = []
    for i, (kernel, inputs, out) in enumerate(rows):
        with blaming(i):
            _foreign.check_outs(_foreign.outs_in(out))
            kernel, inputs = kernel._bind_fixed(inputs)
            converted.append((kernel, tuple(map(_foreign.convert, kernel._inputs, inputs)), out))
    results = _native.foreach(converted, len(converted), options, False)
    if results is None:
        results = importlib.import_module("pwjit.torch._kernels._lists").serve(converted, options)
    return results


def _call_each(rows: list[Row], options: dict[str, Any]) -> list[Any]:
    results = []
    for i, (kernel, inputs, out) in enumerate(rows):
        with blaming(i):
            results.append(kernel(*inputs, out=out, **options))
    return results


def serve(kernel: "Kernel", arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    inputs = kernel._match(arguments, keywords)
    options = {name: keywords[name] for name in CALL_OPTIONS if keywords.get(name) is not None}
    out = options.pop("out", None)
    outputs = _outputs(out)
    count = _count(kernel._inputs, inputs, outputs)
    results = _native.foreach(_rows(kernel, inputs, outputs, count), count, options, False)
    if results is None:
        results = _serve_others(list(_rows(kernel, inputs, outputs, count)), options)
    return _gather(results, out)


def launch(kernel: "Kernel", inputs: Sequence[Any], out: Any = None) -> Any:
    """Is to `serve` what `Kernel._launch` is to a call."""
    outputs = _outputs(out)
    count = _count(kernel._inputs, inputs, outputs)
    results = _native.foreach(_rows(kernel, inputs, outputs, count), count, {}, True)
    assert results is not None
    return _gather(results, out)


def trace(kernel: "Kernel", arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """The call as torch.compile reads it, which is a call for each entry."""
    named = {name: value for name, value in keywords.items() if name not in CALL_OPTIONS}
    options = {name: value for name, value in keywords.items() if name in CALL_OPTIONS}
    out = options.pop("out", None)
    inputs, outputs = (*arguments, *named.values()), _outputs(out)
    count = _count((*kernel._inputs[: len(arguments)], *named), inputs, outputs)
    input_columns, output_columns = _columns(inputs, count), _columns(outputs, count)
    results = []
    for i in range(count):
        row = [column[i] for column in input_columns]
        given = dict(zip(named, row[len(arguments) :], strict=True))
        if outputs:
            given["out"] = tuple([column[i] for column in output_columns])
        results.append(kernel(*row[: len(arguments)], **given, **options))
    return _gather(results, out)
