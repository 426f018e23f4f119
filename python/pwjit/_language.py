"""The kernel language's names as attributes of `pwjit`, so that editors can follow an import."""

import functools
import math
from typing import NoReturn

from pwjit import _native
from pwjit._native import BUILTINS, DTYPES, KernelTypeError

_NUMBERS = {name: getattr(math, name) for name in BUILTINS if hasattr(math, name)}


class Name:
    """Stands for a function or a dtype in the source of a kernel, which Python never runs."""

    def __init__(self, name: str, summary: str) -> None:
        self.__name__, self.__doc__ = name, summary

    def __call__(self, *arguments: object, **keywords: object) -> NoReturn:
        raise KernelTypeError(
            f"pwjit.{self.__name__} can be called only in a kernel; decorate the function that "
            "calls it with @pwjit.kernel, or use pwjit.evaluate"
        )

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return f"pwjit.{self.__name__}"


Name.__module__ = "pwjit"  # where pickle looks each one up


@functools.cache
def members() -> dict[str, object]:
    summaries = dict.fromkeys(BUILTINS, "A name of the kernel language.")
    summaries |= dict.fromkeys(DTYPES, "A dtype. Calling it casts a value to it.")
    summaries |= {name: f"{name}({each})\n\n{text}" for name, each, text in _native.functions()}
    return {name: Name(name, summary) for name, summary in summaries.items()} | _NUMBERS
