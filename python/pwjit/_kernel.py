"""pwjit.kernel and the kernels it makes. Calling one is the business of its base class, in C."""

import functools
import re
import textwrap
from collections.abc import Callable
from types import FunctionType
from typing import Any, Literal, Unpack, overload

from pwjit import _foreign, _native
from pwjit._listing import Listing, Span
from pwjit._native import Error
from pwjit._options import (
    MATH_MODES,
    PROMOTIONS,
    ROUNDINGS,
    GivenOptions,
    Options,
    check_choice,
    check_options,
)
from pwjit._translate import Helper, translate
from pwjit._values import DTYPE_NUMBERS, dtype_name, literal, type_name

RUN = -1  # in place of a format, asks Dispatcher._serve to run the call
_CALL_OPTIONS = ("out", "dtype", "casting")
_FORMATS = ("plan", "ir", "llvm", "asm")  # in the order of the library's enumeration
_PICKLE_VERSION = 1


class Kernel(_native.Dispatcher):
    """A scalar function that runs over whole arrays as one native kernel; see `pwjit.kernel`.

    Call it with its inputs by position or by name, and optionally `out`, `dtype` and `casting`.
    """

    __module__ = "pwjit"

    def __init__(
        self, source: Listing | FunctionType, options: Options, bound_names: tuple[str, ...] = ()
    ) -> None:
        if not isinstance(options, Options):
            raise Error("kernels are made by pwjit.kernel()")
        self.__name__ = "kernel"
        self._source = source  # a function until it has been translated
        self._options = options
        self._bound_names = bound_names
        self._variants: dict[tuple[int, int], object] = {}
        self._specialised: dict[tuple[tuple[str, str], ...], Kernel] = {}

    def explain(
        self,
        /,
        *arguments: Any,
        format: Literal["plan", "ir", "llvm", "asm"] = "plan",
        **keywords: Any,
    ) -> str:
        """What a call with these arguments would do, as text for people. Nothing is run.

        The format "plan" shows the results' dtypes and the loop plan; "ir" is pwjit's own IR,
        "llvm" is LLVM's, and "asm" is assembly, or PTX for a GPU.
        """
        text: bytes = self._serve(
            arguments, keywords, "K", check_choice("format", format, _FORMATS)
        )
        return text.decode(errors="replace")

    def __repr__(self) -> str:
        is_ready = isinstance(self._source, Listing)
        return f"<pwjit.Kernel {self.__name__}({', '.join(self._inputs) if is_ready else '...'})>"

    def __reduce__(self) -> tuple[Any, ...]:
        spans = tuple(tuple(span) for span in self._listing().spans)
        options = tuple(self._options._asdict().items())
        return Kernel._unpickle, (
            _PICKLE_VERSION,
            self.__name__,
            vars(self).get("__doc__"),
            spans,
            options,
        )

    @staticmethod
    def _unpickle(version: int, *state: Any) -> "Kernel":
        """Pickles name this method, so it must stay, and must go on reading every version."""
        if version != _PICKLE_VERSION:
            raise Error(
                f"the kernel was pickled in format {version}, which pwjit {_native.version} cannot "
                "read; use the same version of pwjit on both sides"
            )
        return _restore(*state)

    def _listing(self) -> Listing:
        if not isinstance(self._source, Listing):
            self._source = translate(self._source, _as_helper).listing
        return self._source

    @functools.cached_property
    def _inputs(self) -> tuple[str, ...]:
        parsed = self._variant(PROMOTIONS.index("numpy"), DTYPE_NUMBERS["float32"])
        return tuple(_native.inputs(parsed))

    def _variant(self, promotion: int, default_float: int) -> object:
        options = self._options
        if options.promotion is not None:
            promotion = PROMOTIONS.index(options.promotion)
        if (promotion, default_float) not in self._variants:
            self._variants[promotion, default_float] = _native.parse(
                owner=self,
                text=self._listing().text,
                backend=options.backend,
                promotion=promotion,
                default_float=default_float,
                math=MATH_MODES.index(options.math),
                rounding=ROUNDINGS.index(options.rounding),
                max_iterations=options.max_iterations or 0,
                constants=options.constants,
                bound_names=self._bound_names,
            )
        return self._variants[promotion, default_float]

    def _error_at(self, message: str, line: int, column: int) -> Error:
        listing = self._listing()
        # The library's message is the place and the reason, the line, and a caret under it.
        parts = re.fullmatch(r"<kernel>:\d+:\d+: (.*)\n[^\n]*\n[^\n]*\^\n?", message, re.DOTALL)
        if not parts or not listing.spans:
            return Error(message)
        return listing.at(listing.offset(line, column - 1)).error(parts[1])

    def _serve_foreign(
        self, arguments: tuple[Any, ...], keywords: dict[str, Any], order: str, format: int
    ) -> Any:
        positional = dict(zip(self._inputs, arguments, strict=False))
        named = {name: value for name, value in keywords.items() if name not in _CALL_OPTIONS}
        fixed = {name: value for name, value in (positional | named).items() if _is_fixed(value)}
        converter = _foreign.Converter()
        converter.check_out(keywords.get("out"))
        arguments = tuple(
            converter.convert(name, value)
            for name, value in positional.items()
            if name not in fixed
        )
        keywords = {name: keywords[name] for name in _CALL_OPTIONS if name in keywords} | {
            name: converter.convert(name, value)
            for name, value in named.items()
            if name not in fixed
        }
        result = self._specialise(fixed)._serve(arguments, keywords, order, format)
        return (
            converter.restore(result) if format == RUN and keywords.get("out") is None else result
        )

    def _specialise(self, values: dict[str, object]) -> "Kernel":
        """This kernel with some of its inputs bound at compile time."""
        if not values:
            return self
        constants = tuple((name, str(literal(value))) for name, value in values.items())
        if constants not in self._specialised:
            options = self._options._replace(constants=self._options.constants + constants)
            self._specialised[constants] = Kernel(self._listing(), options, self._bound_names)
        return self._specialised[constants]


@functools.lru_cache(maxsize=256)
def _restore(name: str, documentation: str | None, spans: Any, options: Any) -> Kernel:
    """A worker may be sent a kernel with every task, and keeps the code from the first."""
    restored = Kernel(Listing(Span(*span) for span in spans), Options(**dict(options)))
    restored.__name__, restored.__doc__ = name, documentation
    return restored


def _is_fixed(value: object) -> bool:
    """Whether an argument is of a kind that exists only at compile time."""
    return value is None or isinstance(value, str) or dtype_name(value) is not None


def _as_helper(value: object) -> Helper | None:
    if not isinstance(value, Kernel):
        return None
    constants = dict(value._options.constants)
    if isinstance(value._source, Listing):
        return Helper(value._source, value._inputs, constants)
    return Helper(value._source, (), constants)


def text_kernel(text: str, options: Options, bound_names: tuple[str, ...] = ()) -> Kernel:
    text = textwrap.dedent(re.sub(r"\r\n?", "\n", text))
    made = Kernel(Listing.of_file("<kernel>", text), options, bound_names)
    made.__name__ = ["kernel", *re.findall(r"^def (\w+)", text, re.MULTILINE)][-1]
    made._inputs  # noqa: B018 (parses the text, so that its errors are raised here)
    return made


def _function_kernel(function: object, options: Options) -> Kernel:
    if isinstance(function, staticmethod):
        function = function.__func__
    if not isinstance(function, FunctionType):
        raise Error(f"a kernel is made from text or a Python function, not a {type_name(function)}")
    if function.__code__.co_argcount and function.__code__.co_varnames[0] in ("self", "cls"):
        raise Error(
            f"{function.__qualname__} takes {function.__code__.co_varnames[0]}, but a kernel in a "
            "class is a static method: pass what it needs as arguments"
        )
    # As in Python, a function may use a name that is defined later, but before its first call.
    listing, is_complete = translate(function, _as_helper)
    made = Kernel(listing if is_complete else function, options)
    functools.update_wrapper(made, function, updated=())
    if is_complete:
        made._inputs  # noqa: B018 (parses the text, so that its errors are raised here)
    return made


@overload
def kernel(source: str | Callable[..., Any], /, **options: Unpack[GivenOptions]) -> Kernel: ...
@overload
def kernel(**options: Unpack[GivenOptions]) -> Callable[[Callable[..., Any]], Kernel]: ...
def kernel(
    source: str | Callable[..., Any] | None = None, /, **options: Unpack[GivenOptions]
) -> Kernel | Callable[[Callable[..., Any]], Kernel]:
    """Makes a kernel from text in the kernel language or, as a decorator, from a function.

    Options:
        math: "precise" (the default) or "fast".
        promotion: the "torch" or the "numpy" rules; by default, those of each call's arrays.
        rounding: when narrow floats are rounded, "on_store" (the default) or "each_op".
        constants: values for parameters, bound at compile time.
        backend: "llvm" or "interpreter".
        max_iterations: the most rounds that one loop may take; 100,000 by default.
    """
    checked = check_options(options)
    if source is None:
        return lambda function: _function_kernel(function, checked)
    if isinstance(source, str):
        return text_kernel(source, checked)
    return _function_kernel(source, checked)
