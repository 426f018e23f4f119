"""A kernel's text is also Python, so giving its names another library's meaning ports it."""

import ast
import itertools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from .workloads import Workload

Function = Callable[..., Any]

_module_numbers = itertools.count()


class UnsupportedError(Exception):
    """A peer has no way to run this workload."""


def instantiate(workload: Workload, look_up: Callable[[str], Any]) -> Function:
    """The kernel as a Python function, or NAME_for_peers if the source has that other spelling.

    `look_up` gives None for a name that it does not know.
    """
    tree = ast.parse(workload.source)
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    # Dynamo looks a function's globals up by the name of its module.
    module = ModuleType(f"kernel_{next(_module_numbers)}")
    sys.modules[module.__name__] = module
    scope = vars(module)
    scope.update({name: meaning for name in names if (meaning := look_up(name)) is not None})
    exec(compile(tree, workload.name, "exec"), scope)
    function: Function = scope.get(f"{workload.name}_for_peers", scope[workload.name])
    return function


def first_with(name: str, *modules: Any) -> Any:
    return next((getattr(module, name) for module in modules if hasattr(module, name)), None)


def as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def in_torch(name: str, widen: Callable[[Any], Any] = lambda dtype: dtype) -> Any:
    meaning = first_with(name, torch, torch.special, torch.nn.functional)
    if isinstance(meaning, torch.dtype):
        dtype = widen(meaning)
        return lambda x: x.to(dtype)
    return meaning


def to_double(dtype: Any) -> Any:
    if dtype.is_complex:
        return torch.complex128
    return torch.float64 if dtype.is_floating_point else dtype


def to_computed(dtype: Any) -> Any:
    return torch.float32 if dtype.is_floating_point and dtype.itemsize < 4 else dtype
