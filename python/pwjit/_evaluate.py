"""pwjit.evaluate, which is called as numexpr.evaluate is."""

import functools
import numbers
import re
import sys
from collections.abc import Mapping
from types import FrameType
from typing import Any, Literal

from pwjit._kernel import CALL_OPTIONS, RUN, Kernel, text_kernel
from pwjit._names import language_names
from pwjit._native import Error
from pwjit._options import Options, check_choice, check_options, no_option
from pwjit._values import type_name

_ORDERS = ("K", "C", "F", "A")
_OPTIONS = (*Options._fields, *CALL_OPTIONS, "order", "local_dict", "global_dict")
_ELEMENTWISE = {"sum": "+", "prod": "*", "min": "minimum(a, b)", "max": "maximum(a, b)"}
# A comment, a string, or a name that follows no dot together with the bracket that calls it.
_TOKEN = re.compile(r"""#.*|'[^']*'|"[^"]*"|(?<![\w.])([^\W\d]\w*)\s*(\()?""")


def evaluate(
    ex: str,
    local_dict: Mapping[str, Any] | None = None,
    global_dict: Mapping[str, Any] | None = None,
    out: Any = None,
    order: Literal["K", "C", "F", "A"] = "K",
    casting: Literal["no", "equiv", "safe", "same_kind", "unsafe"] = "same_kind",
    **variables: Any,
) -> Any:
    """Computes the expression `ex`, element by element, in one pass.

    A name is looked up in `variables`, then in `local_dict`, then in `global_dict`; the last two
    are the caller's own variables by default. `order` is the layout of a result that is allocated,
    and `casting` says which conversions into `out` are allowed; both are as in NumPy.

    A keyword that the expression does not use may be `dtype`, as in a kernel's call, or an option
    of `pwjit.kernel`. Any other is ignored if it is an array or a number, and refused if not.
    """
    if not isinstance(ex, str):
        raise Error(f"the expression must be a string, not a {type_name(ex)}")
    if order != "K":
        check_choice("order", order, _ORDERS)
    for given in (local_dict, global_dict):
        if given is not None and not hasattr(given, "keys"):
            raise Error(f"local_dict and global_dict must be mappings, not a {type_name(given)}")
    caller = sys._getframe(1)
    if local_dict is None:
        local_dict = _locals_of(caller, _names_in(ex).difference(variables))
    scopes = (variables, local_dict, caller.f_globals if global_dict is None else global_dict)
    hiding = tuple([name for name in _names_to_hide(ex) if _is_operand(name, scopes)])
    kernel, inputs = _kernel_for(ex, hiding)
    keywords = {"out": out, "casting": casting}
    if variables and not inputs.issuperset(variables):
        options = _options_among(variables, inputs)
        keywords["dtype"] = options.pop("dtype", None)
        if options:
            kernel, _ = _kernel_for(ex, hiding, check_options(options))
    arguments = tuple([_look_up(name, scopes) for name in kernel._inputs])
    return kernel._serve(arguments, keywords, order, RUN)


def _locals_of(caller: FrameType, names: frozenset[str]) -> Mapping[str, Any]:
    """Reading them keeps them all alive until the caller returns, so it is not done for nothing."""
    if not names:
        return {}
    code, dynamo = caller.f_code, sys.modules.get("torch._dynamo.utils")
    if code in getattr(dynamo, "orig_code_map", ()):
        own = names.intersection((*code.co_varnames, *code.co_cellvars, *code.co_freevars))
        if own:
            name = min(own)
            raise Error(f"torch.compile hides the value of {name!r}; pass it, as {name}={name}")
    return caller.f_locals


def _options_among(variables: dict[str, Any], inputs: frozenset[str]) -> dict[str, Any]:
    options = {}
    for name, value in variables.items():
        if name in inputs:
            continue
        if name in _OPTIONS:
            options[name] = value
        elif not _is_array_or_number(value):
            raise Error(f"the expression does not use {name!r}, and {no_option(name, _OPTIONS)}")
    return options


def _is_array_or_number(value: Any) -> bool:
    kind = type(value)  # a dtype such as np.float32 has the attributes of its instances
    if hasattr(kind, "__dlpack__") or hasattr(kind, "__array__"):
        return True
    if isinstance(value, (numbers.Number, list, tuple, range)):
        return True
    try:
        memoryview(value)
    except TypeError:
        return False
    return True


@functools.lru_cache(maxsize=1024)
def _names_in(ex: str) -> frozenset[str]:
    """Those that are not called."""
    uses = _TOKEN.findall(ex)
    for name, bracket in uses:
        if bracket and name in _ELEMENTWISE:
            raise Error(
                f"{name}() is a reduction in numexpr, and pwjit has none: apply np.{name} to the "
                f"result, or write {_ELEMENTWISE[name]} to combine element by element"
            )
    return frozenset(name for name, bracket in uses if not bracket)


@functools.lru_cache(maxsize=1024)
def _names_to_hide(ex: str) -> tuple[str, ...]:
    """The language's own names, such as `e` or `size`, that a variable would take the place of."""
    return tuple(sorted(_names_in(ex) & language_names()))


@functools.lru_cache(maxsize=1024)
def _kernel_for(
    ex: str, hiding: tuple[str, ...], options: Options | None = None
) -> tuple[Kernel, frozenset[str]]:
    """The kernel, and the names of its inputs."""
    kernel = text_kernel(ex.strip(), options or Options(), hiding)
    return kernel, frozenset(kernel._inputs)


def _is_operand(name: str, scopes: tuple[Mapping[str, Any], ...]) -> bool:
    """False also for a function or dtype that was imported under the language's name for it."""
    return any(name in scope for scope in scopes) and not callable(_look_up(name, scopes))


def _look_up(name: str, scopes: tuple[Mapping[str, Any], ...]) -> Any:
    for scope in scopes:
        if name in scope:
            return scope[name]
    raise Error(f"the expression uses {name!r}, which is not defined")
