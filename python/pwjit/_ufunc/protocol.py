"""Types that take part in NumPy's `__array_ufunc__` protocol."""

import itertools
from collections.abc import Sequence
from typing import Any

from pwjit._foreign import container_of, convert, refusal
from pwjit._inference import Described, Outputs, Rules, infer
from pwjit._kernel import Kernel
from pwjit._native import ABSENT, MAX_REDUCING_RANK, Error
from pwjit._values import DTYPE_NUMBERS, dtype_name


class Ufunc:
    """A pointwise kernel as the protocol passes it. It takes the inputs that the call gave."""

    signature = identity = None

    def __init__(
        self, kernel: Kernel, inputs: Sequence[Any], options: dict[str, Any], nout: int
    ) -> None:
        self._kernel, self._options = kernel, options
        self._are_given = [x is not ABSENT for x in inputs]
        self.nin, self.nout = sum(self._are_given), nout
        self.nargs = self.nin + nout
        # Libraries know ufuncs by name, and would run NumPy's for a kernel that is called `add`.
        self.__name__ = f"pwjit.{kernel.__name__}"

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        rest = iter(arguments)
        inputs = [next(rest) if is_given else ABSENT for is_given in self._are_given]
        return self._kernel(*inputs, **self._options, **keywords)

    def __repr__(self) -> str:
        return f"<ufunc {self.__name__!r}>"


def convert_others(kernel: Kernel, inputs: Sequence[Any], options: dict[str, Any]) -> list[Any]:
    """For the containers whose results are always new."""
    pairs = list(zip(kernel._inputs, inputs, strict=True))
    if container_of(options.get("where")):
        raise refusal("where", options["where"], "pass x.values, or np.asarray(x)")
    if "out" in options or "where" in options:
        name, value = next((name, x) for name, x in pairs if container_of(x))
        raise refusal(name, value, "it takes neither out= nor where=; assign the result instead")
    return [x if container_of(x) else convert(name, x) for name, x in pairs]


def sketch(kernel: Kernel, inputs: Sequence[Any]) -> Outputs:
    """How many outputs there are, and whether the kernel is pointwise, whatever the shapes.

    A Dataset has no one dtype or rank, and matching by name adds dimensions. So it tries several.
    """

    def describe(value: Any, guess: str, rank: int) -> Any:
        if not container_of(value) and not hasattr(value, "dtype"):
            return value
        dtype = dtype_name(getattr(value, "dtype", None)) or guess
        own = getattr(value, "ndim", 1)
        return Described.of(DTYPE_NUMBERS[dtype], (1,) * (own and (rank or own)))

    errors = []
    for rank, guess in itertools.product((0, MAX_REDUCING_RANK), ("float64", "int64")):
        try:
            return infer(kernel, Rules("numpy"), [describe(x, guess, rank) for x in inputs])
        except Error as error:
            errors.append(error)
    raise errors[0]


def delegate(
    kernel: Kernel, inputs: Sequence[Any], options: dict[str, Any], nout: int, container: str
) -> Any:
    """Offers the call to each input of that kind in turn, as NumPy would."""
    ufunc = Ufunc(kernel, inputs, options, nout)
    given = [x for x in inputs if x is not ABSENT]
    pairs = [
        pair
        for pair in zip(kernel._inputs, inputs, strict=True)
        if container_of(pair[1]) == container
    ]
    for _, value in sorted(pairs, key=lambda pair: -len(type(pair[1]).__mro__)):  # subclasses first
        result = type(value).__array_ufunc__(value, ufunc, "__call__", *given)
        if result is not NotImplemented:
            return result
    raise refusal(*pairs[0], "its __array_ufunc__ declines the kernel; pass np.asarray(x)")


def serve(kernel: Kernel, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
    inputs = convert_others(kernel, inputs, options)
    outputs = sketch(kernel, inputs)
    if outputs.reduces or outputs.is_positional or kernel._sums:
        pairs = zip(kernel._inputs, inputs, strict=True)
        raise refusal(
            *next(pair for pair in pairs if container_of(pair[1]) == "protocol"),
            "it may run a ufunc on parts of itself, which this kernel must see whole; "
            "pass np.asarray(x)",
        )
    return delegate(kernel, inputs, options, len(outputs.dtypes), "protocol")
