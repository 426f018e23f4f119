"""NumPy and PyTorch behind one interface, as the references that kernels are compared with."""

import operator
import warnings

import numpy as np
import torch

SHARED_DTYPES = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
)


class NoRule(Exception):
    """The library refuses the operation, so it says nothing of what the result should be."""


class Library:
    def apply(self, function, *arguments):
        with warnings.catch_warnings(action="ignore"):
            try:
                return self.function(function)(*arguments)
            except (TypeError, ValueError, RuntimeError, OverflowError) as error:
                raise NoRule(error) from None

    def __repr__(self):
        return type(self).__name__


class NumPy(Library):
    dtypes = SHARED_DTYPES
    has_negative_strides = True

    def function(self, name):
        return getattr(np, name)

    def array(self, values, dtype):
        return np.asarray(values).astype(dtype)

    def permute(self, array, order):
        return array.transpose(order)

    def element_strides(self, array):
        """NumPy gives no meaning to the stride along an extent of 1."""
        dimensions = zip(array.shape, array.strides, strict=True)
        return [stride // array.itemsize for extent, stride in dimensions if extent != 1]

    def combine(self, arrays):
        """The result of one ufunc over all of the arrays."""
        return np.asarray(np.frompyfunc(lambda *_: 0.0, len(arrays), 1)(*arrays), order="K")


class PyTorch(Library):
    dtypes = (*SHARED_DTYPES, "bfloat16", "complex32")
    has_negative_strides = False

    def function(self, name):
        if name in COMPARISONS:  # unlike torch.lt, the operators take a number on the left
            return COMPARISONS[name]
        return getattr(torch, {"power": "pow", "invert": "bitwise_not"}.get(name, name))

    def array(self, values, dtype):
        with warnings.catch_warnings(action="ignore"):
            return torch.from_numpy(np.array(values)).to(getattr(torch, dtype))

    def permute(self, array, order):
        return array.permute(order)

    def element_strides(self, array):
        return array.stride()

    def combine(self, arrays):
        """The result of one operation over all of the arrays."""
        return (torch.neg, torch.add, torch.addcmul)[len(arrays) - 1](*arrays)


COMPARISONS = {"less": operator.lt, "greater_equal": operator.ge, "equal": operator.eq}
LIBRARIES = (NumPy(), PyTorch())
