"""xarray's arrays, whose dimensions are matched by name."""

import importlib
from collections.abc import Hashable, Sequence
from typing import Any

from pwjit._foreign import container_of, outs_in
from pwjit._inference import infer_with_shapes
from pwjit._kernel import Kernel
from pwjit._native import Error, KernelTypeError, KernelValueError
from pwjit._ufunc import methods, spellings
from pwjit._ufunc.protocol import convert_others, delegate, sketch

xr = importlib.import_module("xarray")  # by name, which spares type checkers its sources


def serve(kernel: Kernel, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
    inputs = convert_others(kernel, inputs, options)
    labelled = {i: x for i, x in enumerate(inputs) if container_of(x) == "labelled"}
    others = [x for i, x in enumerate(inputs) if i not in labelled]
    if methods.find(kernel, methods.XARRAY, others):
        return _reduce_by_name(kernel, inputs, options, _checked(labelled))
    outputs = sketch(kernel, inputs)
    if outputs.reduces or kernel._sums:
        names = _result_dimensions(kernel, inputs, _checked(labelled))
        results = _call(kernel, inputs, options, {i: x.data for i, x in labelled.items()})
        return _label_all(results, outs_in(results), names, labelled)
    if spellings.find(kernel, [".fillna"]) and not _are_aligned(labelled):
        reason = "fillna keeps its first array's labels, and a kernel those that all inputs share"
        spellings.refuse(kernel, [".fillna"], f"{reason}; pass other.reindex_like(x)")
    return delegate(kernel, inputs, options, len(outputs.dtypes), "labelled")


def _are_aligned(labelled: dict[int, Any]) -> bool:
    try:
        xr.align(*(x for x in labelled.values() if hasattr(x, "coords")), join="exact", copy=False)
    except ValueError:
        return False
    return True


def _checked(labelled: dict[int, Any]) -> dict[int, Any]:
    """xarray aligns at each step. Aligning them all first would change what is reduced."""
    if not all(isinstance(x, xr.DataArray) for x in labelled.values()):
        raise KernelTypeError(
            "a kernel that reduces, looks up or shifts takes DataArrays; use dataset.map"
        )
    if not _are_aligned(labelled):
        raise KernelValueError(
            "a kernel that reduces, looks up or shifts needs inputs with the same labels along "
            "each dimension; pass xarray.align(...) of them"
        )
    return labelled


def _call(
    kernel: Kernel, inputs: Sequence[Any], options: dict[str, Any], arrays: dict[int, Any]
) -> Any:
    return kernel(*(arrays.get(i, x) for i, x in enumerate(inputs)), **options)


def _reduce_by_name(
    kernel: Kernel, inputs: Sequence[Any], options: dict[str, Any], labelled: dict[int, Any]
) -> Any:
    """Every value has all the dimensions, in one order, with an extent of 1 in those it lacks."""
    names = list(dict.fromkeys(name for x in labelled.values() for name in x.dims))
    texts = tuple(map(str, names))
    rest = sketch(methods.replace(kernel._primal(), methods.XARRAY, texts, omits=True), inputs)
    is_plain = any(getattr(x, "ndim", 0) for i, x in enumerate(inputs) if i not in labelled)
    if rest.reduces or rest.is_positional or is_plain:
        spellings.refuse_uses(
            kernel,
            methods.find(kernel, methods.XARRAY, ()),
            "xarray's reductions go by name, so a kernel that has one cannot take an unlabelled "
            "array, or use a dimension by its number; write np.nanmean(x, axis) or its like",
        )
    arrays = {
        i: x.transpose(*names, missing_dims="ignore").data[_axes_of(names, x.dims, None)]
        for i, x in labelled.items()
    }
    replaced = methods.replace(kernel, methods.XARRAY, texts)
    probes = [
        tuple(1 + (name in x.dims) for name in names) if i in labelled else ()
        for i, x in enumerate(inputs)
    ]
    shapes = [each.shape for each in infer_with_shapes(replaced, inputs, probes).layouts]
    kept = [[names[d] for d, extent in enumerate(shape) if extent > 1] for shape in shapes]
    results = _call(replaced, inputs, options, arrays)
    data = [
        x[_axes_of(names[: x.ndim], own, 0)] for x, own in zip(outs_in(results), kept, strict=True)
    ]
    return _label_all(results, data, kept, labelled)


def _axes_of(names: Sequence[Hashable], own: Sequence[Hashable], other: Any) -> tuple[Any, ...]:
    """A subscript that leaves a value's own dimensions alone, and adds or drops the others."""
    return tuple(slice(None) if name in own else other for name in names)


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


def _label_all(
    results: Any, data: Sequence[Any], names: list[list[Hashable]], labelled: dict[int, Any]
) -> Any:
    wrapped = [_label(*pair, list(labelled.values())) for pair in zip(data, names, strict=True)]
    return tuple(wrapped) if isinstance(results, tuple) else wrapped[0]


def _label(data: Any, dimensions: list[Hashable], sources: Sequence[Any]) -> Any:
    kept = [
        x.coords.to_dataset().drop_dims(set(x.dims) - set(dimensions), errors="ignore")
        for x in sources
    ]
    coordinates = xr.merge(kept, compat="minimal", join="exact").coords
    name = sources[0].name if all(x.name == sources[0].name for x in sources) else None
    described = [xr.Dataset(attrs=x.attrs) for x in sources if xr.get_options()["keep_attrs"]]
    attributes = xr.merge(described, combine_attrs="drop_conflicts").attrs
    return xr.DataArray(data, coordinates, dimensions, name, attributes)
