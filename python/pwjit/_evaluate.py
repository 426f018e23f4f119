"""pwjit.evaluate, which is called as numexpr.evaluate is."""

import functools
import inspect
import numbers
import re
import sys
from collections.abc import Hashable, Mapping
from types import CodeType, FrameType
from typing import Any, Literal, NamedTuple

from pwjit._frontend.names import language_names, library_function
from pwjit._kernel import Kernel, text_kernel
from pwjit._native import CALL_OPTIONS, RUN, Error, KernelTypeError
from pwjit._options import OPTION_NAMES, Options, check_choice, check_options, no_option
from pwjit._values import literal, type_name

_ORDERS = ("K", "C", "F", "A")
_OPTIONS = (*OPTION_NAMES, *CALL_OPTIONS, "order", "local_dict", "global_dict")
# The keywords of NumPy, numexpr and PyTorch that we lack, and other words for those that we have.
_FOREIGN_OPTIONS = (
    *("where", "mask", "axis", "axes", "dim", "dims", "keepdims", "keepdim", "initial"),
    *("subok", "signature", "sig", "extobj", "copy", "inplace", "like", "device", "stream"),
    *("requires_grad", "truediv", "optimization", "sanitize", "disable_cache", "_frame_depth"),
    *("threads", "nthreads", "num_threads", "parallel", "fast", "fastmath", "cache"),
    *("output", "result", "dest", "destination", "dst", "into", "target"),
)
_INSTEAD = {
    "where": 'evaluate has no such option; write evaluate("where(mask, ..., y)", out=y)',
    "axis": 'evaluate has no such option; write evaluate("sum(a, axis=0)")',
}
# In numexpr these reduce, and their second argument is an axis.
_REDUCTIONS = {"min": "pwjit.amin", "max": "pwjit.amax"}
# A comment, a string, a keyword, or a name that follows no dot with the bracket that calls it.
_TOKEN = re.compile(r"""#.*|'[^']*'|"[^"]*"|\w+\s*=(?!=)|(?<![\w.])([^\W\d]\w*)\s*(\()?""")

Aliases = tuple[tuple[str, str], ...]  # names, and the full names to write in their place


class _Names(NamedTuple):
    """Those in an expression."""

    values: frozenset[str]  # that are not called
    called: frozenset[str]
    hideable: tuple[str, ...]  # the language's own, whose place the caller's would take


def evaluate(
    ex: str,
    local_dict: Mapping[str, Any] | None = None,
    global_dict: Mapping[str, Any] | None = None,
    out: Any = None,
    order: Literal["K", "C", "F", "A"] = "K",
    casting: Literal["no", "equiv", "safe", "same_kind", "unsafe"] = "same_kind",
    **variables: Any,
) -> Any:
    """Computes the expression `ex` as one kernel.

    A name is looked up in `variables`, then in `local_dict`, then in `global_dict`; the last two
    are the caller's own variables by default. `order` is the layout of a result that is allocated,
    and `casting` says which conversions into `out` are allowed; both are as in NumPy.

    A keyword that the expression does not use may be `dtype`, as in a kernel's call, or an option
    of `pwjit.kernel`. Any other is refused, unless it is an array or a number whose name is like
    no option's.
    """
    if not isinstance(ex, str):
        raise KernelTypeError(f"the expression must be a string, not a {type_name(ex)}")
    if order != "K":
        check_choice("order", order, _ORDERS)
    for given in (local_dict, global_dict):
        if given is not None and not hasattr(given, "keys"):
            raise KernelTypeError(
                f"local_dict and global_dict must be mappings, not a {type_name(given)}"
            )
    caller, names = sys._getframe(1), _names_in(ex)
    if local_dict is None:
        local_dict = _locals_of(caller, names, variables)
    scopes = (variables, local_dict, caller.f_globals if global_dict is None else global_dict)
    hiding, aliases = _hidden_names(names, scopes) if names.hideable else ((), ())
    kernel, inputs = _kernel_for(ex, hiding, aliases)
    keywords = {"out": out, "casting": casting}
    if variables and not inputs.issuperset(variables):
        options = _options_among(variables, inputs)
        keywords["dtype"] = options.pop("dtype", None)
        if options:
            kernel, unbound = _kernel_for(ex, hiding, aliases, check_options(options))
            if twice := (inputs - unbound).intersection(variables):
                raise KernelTypeError(f"{min(twice)!r} is given both as a keyword and in constants")
    arguments = tuple([_look_up(name, scopes) for name in kernel._inputs])
    return kernel._serve(arguments, keywords, order, RUN)


def _locals_of(caller: FrameType, names: _Names, given: dict[str, Any]) -> Mapping[str, Any]:
    """Reading them keeps them all alive until the caller returns, so it is not done for nothing."""
    code, wanted = caller.f_code, names.values.difference(given)
    if names.called:
        is_function = code.co_flags & inspect.CO_OPTIMIZED
        wanted |= names.called.intersection(_own_names(code)) if is_function else names.called
    if not wanted:
        return {}
    if code in getattr(sys.modules.get("torch._dynamo.utils"), "orig_code_map", ()):
        own = wanted.intersection(_own_names(code))
        if own:
            name = min(own)
            raise Error(f"torch.compile hides the value of {name!r}; pass it, as {name}={name}")
    return caller.f_locals


def _own_names(code: CodeType) -> tuple[str, ...]:
    return code.co_varnames + code.co_cellvars + code.co_freevars


def _options_among(variables: dict[str, Any], inputs: frozenset[str]) -> dict[str, Any]:
    options = {}
    for name, value in variables.items():
        if name in inputs:
            continue
        if name in _OPTIONS:
            options[name] = value
        elif not _is_array_or_number(value) or _is_like_an_option(name):
            why = _INSTEAD.get(name) or no_option(name, _OPTIONS)
            raise KernelTypeError(f"the expression does not use {name!r}, and {why}")
    return options


@functools.lru_cache(maxsize=1024)
def _is_like_an_option(name: str) -> bool:
    import difflib  # here, so that `import pwjit` does not pay for it

    name = name.lower()
    if name in _FOREIGN_OPTIONS or not {"out", "output", "dtype"}.isdisjoint(name.split("_")):
        return True
    return bool(difflib.get_close_matches(name, (*_OPTIONS, "output", "where"), n=1, cutoff=0.7))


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
def _names_in(ex: str) -> _Names:
    uses = _TOKEN.findall(ex)
    values = frozenset(name for name, bracket in uses if name and not bracket)
    called = frozenset(name for name, bracket in uses if bracket)
    return _Names(values, called, tuple(sorted(called | (values & language_names()))))


def _hidden_names(
    names: _Names, scopes: tuple[Mapping[str, Any], ...]
) -> tuple[tuple[str, ...], Aliases]:
    """The caller's variables, such as `e`, and functions or dtypes that hide the language's."""
    hiding, aliases = [], []
    for name in names.hideable:
        for scope in scopes:
            if name not in scope:
                continue
            value = scope[name]
            if callable(value):
                aliases.append(
                    (name, _full_name(name, value if isinstance(value, Hashable) else None))
                )
            elif name in names.values:
                hiding.append(name)
            break
    return tuple(hiding), tuple(aliases)


@functools.lru_cache(maxsize=256)
def _full_name(name: str, value: object) -> str:
    """The language's name for a function or a dtype that the caller knows as `name`."""
    text = literal(value) or library_function(value)
    if not text:
        instead = f", or write pwjit.{name} for the language's" if name in language_names() else ""
        raise Error(
            f"{name} is the caller's own function, which evaluate cannot compile; call it from a "
            f"function under @pwjit.kernel{instead}"
        )
    # math's functions take no arrays, so one that was imported for scalars only gives way.
    return name if text == f"math.{name}" and name != "remainder" else text


@functools.lru_cache(maxsize=1024)
def _kernel_for(
    ex: str, hiding: tuple[str, ...], aliases: Aliases, options: Options | None = None
) -> tuple[Kernel, frozenset[str]]:
    """The kernel, and the names of its inputs."""

    def rename(token: re.Match[str]) -> str:
        name = token[1] or ""
        full_name = dict(aliases).get(name, name)
        if token[2]:
            full_name = _REDUCTIONS.get(full_name, full_name)
        return full_name + token[0].removeprefix(name)

    kernel = text_kernel(_TOKEN.sub(rename, ex.strip()), options or Options(), hiding)
    return kernel, frozenset(kernel._inputs)


def _look_up(name: str, scopes: tuple[Mapping[str, Any], ...]) -> Any:
    for scope in scopes:
        if name in scope:
            return scope[name]
    raise Error(f"the expression uses {name!r}, which is not defined")
