"""xarray's arrays, whose dimensions are matched by name."""

import importlib
from collections.abc import Hashable, Sequence
from typing import Any

from pwjit._foreign import container_of, outs_in
from pwjit._inference import infer_with_shapes
from pwjit._kernel import Kernel
from pwjit._native import Error, KernelTypeError, KernelValueError
from pwjit._ufunc.protocol import convert_others, delegate, sketch

xr = importlib.import_module("xarray")  # by name, which spares type checkers its sources


def serve(kernel: Kernel, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
    inputs = convert_others(kernel, inputs, options)
    outputs = sketch(kernel, inputs)
    if not outputs.reduces and not kernel._sums:
        return delegate(kernel, inputs, options, len(outputs.dtypes), "labelled")
    labelled = {i: x for i, x in enumerate(inputs) if container_of(x) == "labelled"}
    if not all(isinstance(x, xr.DataArray) for x in labelled.values()):
        raise KernelTypeError(
            "a kernel that reduces, looks up or shifts takes DataArrays; use dataset.map"
        )
    names = _result_dimensions(kernel, inputs, labelled)
    aligned = xr.align(*labelled.values(), join=xr.get_options()["arithmetic_join"], copy=False)
    labelled = dict(zip(labelled, aligned, strict=True))
    results = kernel(
        *(labelled[i].data if i in labelled else x for i, x in enumerate(inputs)), **options
    )
    wrapped = [_label(*pair, aligned) for pair in zip(outs_in(results), names, strict=True)]
    return tuple(wrapped) if isinstance(results, tuple) else wrapped[0]


def _result_dimensions(
    kernel: Kernel, inputs: Sequence[Any], labelled: dict[int, Any]
) -> list[list[Hashable]]:
    """Such a kernel numbers each input's own dimensions. So it is typed with an extent for each
    name, which shows whether it matches only dimensions of one name, and where each goes."""
    names = list(dict.fromkeys(name for x in labelled.values() for name in x.dims))
    shapes = [
        tuple(2 + names.index(name) for name in x.dims)
        if i in labelled
        else (1,) * getattr(x, "ndim", 0)
        for i, x in enumerate(inputs)
    ]
    try:
        layouts = infer_with_shapes(kernel, inputs, shapes).layouts
    except Error:
        infer_with_shapes(kernel, inputs, [(1,) * len(shape) for shape in shapes])
        listed = " and ".join(str(x.dims) for x in labelled.values())
        raise KernelValueError(
            f"the kernel would match dimensions of different names among {listed}; "
            "transpose the inputs, or pass xarray.broadcast(...) of them"
        ) from None
    if any(1 in each.shape or len(set(each.shape)) < len(each.shape) for each in layouts):
        raise KernelValueError(
            "a result has a dimension with no name of its own, as keepdim=True or an unlabelled "
            "input leaves; drop it, label that input, or pass x.data"
        )
    return [[names[extent - 2] for extent in each.shape] for each in layouts]


def _label(data: Any, dimensions: list[Hashable], sources: Sequence[Any]) -> Any:
    kept = [
        x.coords.to_dataset().drop_dims(set(x.dims) - set(dimensions), errors="ignore")
        for x in sources
    ]
    coordinates = xr.merge(kept, compat="minimal", join="exact").coords
    name = sources[0].name if all(x.name == sources[0].name for x in sources) else None
    return xr.DataArray(data, coordinates, dimensions, name)
