"""The options of a kernel, checked, and in the form that the library takes."""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from pwjit._native import ENUM_OPTIONS, KernelTypeError, KernelValueError
from pwjit._values import literal, type_name

Constants = tuple[tuple[str, str], ...]  # names, and values in the kernel language


class GivenOptions(TypedDict, total=False):
    """Type checkers cannot read the library's list, so a test holds this one to it."""

    math: Literal["precise", "fast"]
    promotion: Literal["torch", "numpy", "jax"] | None
    rounding: Literal["on_store", "each_op"]
    constants: Mapping[str, object] | None
    backend: str | None
    max_iterations: int | None
    fallback: Literal["cpu", "error"]
    check: Literal["sync", "async"]


OPTION_NAMES = tuple(GivenOptions.__annotations__)
PROMOTIONS = ENUM_OPTIONS["promotion"]


class Options(dict[str, Any]):
    """The options that were given, once checked. They never change, and pickles hold the items."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    @property
    def constants(self) -> Constants:
        constants: Constants = self.get("constants", ())
        return constants

    def numbered(self) -> dict[str, Any]:
        """The same, with the library's number in place of each choice."""
        return {
            name: check_choice(name, value, ENUM_OPTIONS[name]) if name in ENUM_OPTIONS else value
            for name, value in self.items()
        }


def check_options(given: Mapping[str, Any]) -> Options:
    options = Options((name, value) for name, value in given.items() if value is not None)
    for name in given:
        if name not in OPTION_NAMES:
            raise KernelTypeError(no_option(name, OPTION_NAMES))
        if name in ENUM_OPTIONS and name in options:
            check_choice(name, options[name], ENUM_OPTIONS[name])
    if "constants" in options:
        options["constants"] = _constants(options["constants"])
    backend, limit = options.get("backend"), options.get("max_iterations")
    if not isinstance(backend, str | None):
        raise KernelTypeError(f"backend must be a name, not {backend!r}")
    if limit is not None and not (isinstance(limit, int) and 0 < limit < 2**64):
        raise KernelValueError(f"max_iterations must be a positive 64-bit integer, not {limit!r}")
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
        raise KernelValueError(
            f"{option} must be one of {', '.join(map(repr, choices))}, not {value!r}"
        )
    return choices.index(value)


def _constants(given: object) -> Constants:
    if not isinstance(given, Mapping):
        raise KernelTypeError(f"constants must map names to values, not be a {type_name(given)}")
    texts = []
    for name, value in given.items():
        text = literal(value)
        if text is None:
            raise KernelTypeError(
                f"constant {name!r} is a {type_name(value)}; constants are numbers, strings, "
                "dtypes, None and tuples of these"
            )
        texts.append((name, text))
    return tuple(texts)
