"""The options of a kernel, checked, and in the form that the library takes."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypedDict

from pwjit._native import Error
from pwjit._values import literal, type_name

# Each in the order of the library's enumeration.
MATH_MODES = ("precise", "fast")
PROMOTIONS = ("torch", "numpy")
ROUNDINGS = ("on_store", "each_op")
FALLBACKS = ("cpu", "error")


class GivenOptions(TypedDict, total=False):
    math: Literal["precise", "fast"]
    promotion: Literal["torch", "numpy"] | None
    rounding: Literal["on_store", "each_op"]
    constants: Mapping[str, object] | None
    backend: str | None
    max_iterations: int | None
    fallback: Literal["cpu", "error"]


class Options(NamedTuple):
    """Pickles hold these fields by name."""

    math: str = "precise"
    promotion: str | None = None  # None follows each call's arrays
    rounding: str = "on_store"
    constants: tuple[tuple[str, str], ...] = ()  # names, and values in the kernel language
    backend: str | None = None
    max_iterations: int | None = None
    fallback: str = "cpu"


def check_options(given: Mapping[str, Any]) -> Options:
    for name in given:
        if name not in Options._fields:
            raise Error(no_option(name, Options._fields))
    chosen = {name: value for name, value in given.items() if value is not None}
    chosen["constants"] = _constants(chosen.get("constants", {}))
    options = Options(**chosen)
    check_choice("math", options.math, MATH_MODES)
    check_choice("rounding", options.rounding, ROUNDINGS)
    check_choice("fallback", options.fallback, FALLBACKS)
    if options.promotion is not None:
        check_choice("promotion", options.promotion, PROMOTIONS)
    if not isinstance(options.backend, str | None):
        raise Error(f"backend must be a name, not {options.backend!r}")
    limit = options.max_iterations
    if limit is not None and not (isinstance(limit, int) and 0 < limit < 2**64):
        raise Error(f"max_iterations must be a positive 64-bit integer, not {limit!r}")
    return options


def no_option(name: str, options: tuple[str, ...]) -> str:
    """Why `name` is refused."""
    import difflib  # here, so that `import pwjit` does not pay for it

    nearest = difflib.get_close_matches(name, options, n=1)
    advice = f"did you mean {nearest[0]!r}?" if nearest else f"the options are {', '.join(options)}"
    return f"no option is named {name!r}; {advice}"


def check_choice(option: str, value: object, choices: tuple[str, ...]) -> int:
    """The position of `value` among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise Error(f"{option} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return choices.index(value)


def _constants(given: object) -> tuple[tuple[str, str], ...]:
    if not isinstance(given, Mapping):
        raise Error(f"constants must map names to values, not be a {type_name(given)}")
    texts = []
    for name, value in given.items():
        text = literal(value)
        if text is None:
            raise Error(
                f"constant {name!r} is a {type_name(value)}; constants are numbers, strings, "
                "dtypes, None and tuples of these"
            )
        texts.append((name, text))
    return tuple(texts)
