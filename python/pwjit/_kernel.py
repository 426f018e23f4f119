"""pwjit.kernel and the kernels it makes. Calling one is the business of its base class, in C."""

import contextlib
import functools
import importlib
import inspect
import json
import re
import sys
import textwrap
from collections.abc import Callable, Iterable
from types import FunctionType, ModuleType
from typing import Any, Literal, NamedTuple, Self, TypeVar, Unpack, overload

from pwjit import _foreach, _foreign, _native
from pwjit._frontend import dynamo, guards
from pwjit._frontend.listing import Listing, Span
from pwjit._frontend.names import UNDEFINED
from pwjit._frontend.translate import Helper, NotDefinedYet, Translation, define_rule, translate
from pwjit._native import CALL_OPTIONS, RUN, Error, KernelTypeError, KernelValueError
from pwjit._options import PROMOTIONS, GivenOptions, Options, check_choice, check_options
from pwjit._values import DTYPE_NUMBERS, dtype_name, literal, type_name

_FORMATS = tuple(name for name in _native.FORMATS if name != "object")  # those that are text
# Of pickles and descriptions. Format 2 adds `check`, `batch_rank` and gradients that sum, and holds
# only the options that were given.
_SAVED_FORMAT = 2
_DEFINITION = re.compile(r"^(@[\w.]*derivative\b.*\n)?def (\w+)", re.MULTILINE)

Rule = TypeVar("Rule", bound=Callable[..., Any])


class Derivation(NamedTuple):
    wanted: tuple[int, ...]  # the inputs whose gradients are computed
    given: tuple[int, ...]  # the outputs whose gradients are passed in
    # Each gradient has its input's shape. If not, as in format 1, a pointwise one has the call's.
    sums: bool = False


class Kernel(_native.Dispatcher):
    """A scalar function that runs over whole arrays as one native kernel; see `pwjit.kernel`.

    Call it with inputs by position or name, and optionally `out`, `where`, `dtype` and `casting`.
    """

    __module__ = "pwjit"

    def __init__(
        self,
        source: Listing | FunctionType,
        options: Options,
        bound_names: tuple[str, ...] = (),
        derivations: tuple[Derivation, ...] = (),
    ) -> None:
        if not isinstance(options, Options):
            raise KernelTypeError("kernels are made by pwjit.kernel()")
        self.__name__ = "kernel"
        self._source = source  # a function until it has been translated
        self._function = source if isinstance(source, FunctionType) else None
        self._captures: tuple[guards.Capture, ...] = ()
        self._options = options
        self._bound_names = bound_names
        self._derivations = derivations  # each makes it the gradient of the kernel so far
        self._sums = bool(derivations) and derivations[-1].sums
        if self._sums:
            self._summed_to = bytes(derivations[-1].wanted)
        self._rule: FunctionType | None = None
        self._is_called = False
        self._is_copied = False  # into another kernel
        self._described = ""
        self._memo: dict[object, Any] = {}  # for the modules that plan calls of it
        self._parsed_kernels: dict[tuple[int, int], object] = {}
        self._specialised: dict[tuple[tuple[str, str], ...], Kernel] = {}

    def foreach(self, /, *arguments: Any, **keywords: Any) -> Any:
        """Gives what a call on each entry of some lists would, in as few launches as it can.

        Any input, and `out`, may be a list or tuple with an item for each entry. Other arguments
        are shared. It returns a list, or for several outputs a tuple of lists, and `out` has the
        same form.
        """
        if dynamo.is_tracing():
            return _foreach.trace(self, arguments, keywords)
        return _foreach.serve(self, arguments, keywords)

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

    def gradient(self, wanted: str | Iterable[str], given: int | Iterable[int] = 0) -> "Kernel":
        """The kernel that is this one's backward pass.

        It takes this kernel's inputs, then `grad_N` for each output that `given` numbers. It
        returns the gradient of each input that `wanted` names, in that input's shape.
        """
        self._recheck()
        names = (wanted,) if isinstance(wanted, str) else tuple(wanted)
        outputs = (given,) if isinstance(given, int) else tuple(given)
        for name in names:
            if name not in self._inputs:
                inputs = ", ".join(self._inputs)
                raise KernelValueError(
                    f"no input is named {name!r}; the kernel's inputs are ({inputs})"
                )
        for output in outputs:
            if not isinstance(output, int) or not 0 <= output < _native.MAX_OPERANDS:
                raise KernelValueError(f"the kernel has no output {output!r}")
        self._is_copied = True
        gradient = self._gradient(tuple(map(self._inputs.index, names)), outputs)
        gradient._inputs  # noqa: B018 (derives it, so that errors are raised here)
        return gradient

    def __repr__(self) -> str:
        is_ready = isinstance(self._source, Listing)
        return f"<pwjit.Kernel {self.__name__}({', '.join(self._inputs) if is_ready else '...'})>"

    def __copy__(self) -> Self:
        """A kernel is its own copy, as a function is, so a copy too notices what changes."""
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        self._recheck()
        spans = tuple(tuple(span) for span in self._listing().spans)
        options = tuple(self._options.items())
        return Kernel._unpickle, (
            _SAVED_FORMAT,
            self.__name__,
            vars(self).get("__doc__"),
            spans,
            options,
            tuple(map(tuple, self._derivations)),
        )

    @staticmethod
    def _unpickle(version: int, *state: Any) -> "Kernel":
        """Pickles name this method, so it must stay, and must go on reading every version."""
        check_format(version, _SAVED_FORMAT)
        return _restore(version, *state)

    def _listing(self) -> Listing:
        source = self._source
        return source if isinstance(source, Listing) else self._adopt(self._translate(source))

    def _translate(self, function: FunctionType) -> Translation:
        return translate(function, self._options.constants, self._rule, _as_helper)

    def _adopt(self, translation: Translation) -> Listing:
        self._guards = guards.guards_of(translation.captures)
        self._captures, self._source = translation.captures, translation.listing
        return translation.listing

    def _take_function(self, function: FunctionType) -> None:
        # As in Python, a function may use a name that is defined later, but before its first call.
        self._source, self._captures, self._guards = function, (), ()
        for cache in self._parsed_kernels, self._memo, self._specialised:
            cache.clear()
        vars(self).pop("_inputs", None)
        with contextlib.suppress(NotDefinedYet):
            constants = self._options.constants
            self._adopt(translate(function, constants, self._rule, _as_helper, may_wait=True))
            self._inputs  # noqa: B018 (parses the text, so that its errors are raised here)

    def _recheck(self) -> None:
        stale = guards.stale(self._captures)
        if not stale or not self._function:
            return
        if not self._is_called and any(each.value is UNDEFINED for each in stale):
            self._take_function(self._function)  # the user's name wins over the language's
            return
        translation = Translation(self._listing(), guards.renew_constants(self._captures))
        # A helper that was defined again, as by running its cell again, may be what it was.
        if helpers := [each for each in stale if not each.constant]:
            try:
                translation = self._translate(self._function)
            except Error as error:
                raise guards.changed(helpers) from error
            if translation.listing.text != self._listing().text:
                raise guards.changed(helpers)
        self._adopt(translation)

    def _gradient(
        self, wanted: tuple[int, ...], given: tuple[int, ...], sums: bool = True
    ) -> "Kernel":
        """The kernel that takes this one's inputs, then the gradients of the `given` outputs."""
        key = wanted, given, sums
        if key not in self._memo:
            derivations = (*self._derivations, Derivation(*key))
            self._memo[key] = self._variant(self._options, derivations, "_gradient")
        gradient: Kernel = self._memo[key]
        return gradient

    def _primal(self) -> "Kernel":
        """The kernel that this is a gradient of, of any order; or else this one."""
        if self._derivations and "primal" not in self._memo:
            self._memo["primal"] = Kernel(self._listing(), self._options, self._bound_names)
        primal: Kernel = self._memo.get("primal", self)
        return primal

    def _batched(self) -> "Kernel":
        """The kernel whose operands have one more dimension, last, that reductions do not see."""
        if "batched" not in self._memo:
            options = Options(self._options, batch_rank=self._options.get("batch_rank", 0) + 1)
            self._memo["batched"] = self._with_options(options)
        batched: Kernel = self._memo["batched"]
        return batched

    def _with_options(self, options: Options) -> "Kernel":
        return self._variant(options, self._derivations)

    def _variant(
        self, options: Options, derivations: tuple[Derivation, ...], suffix: str = ""
    ) -> "Kernel":
        variant = Kernel(self._listing(), options, self._bound_names, derivations)
        variant.__name__ = self.__name__ + suffix
        return variant

    def _unused_prefix(self, stem: str) -> str:
        """For the new names in a text that is made from this kernel's."""
        taken = self._listing().text, *dict(self._options.constants)
        while any(stem in each for each in taken):
            stem += "_"
        return stem

    def _describe(self) -> str:
        if not self._described:
            self._is_called = True
            parts = self._listing().text, self._options, self._bound_names, self._derivations
            self._described = json.dumps([_SAVED_FORMAT, *parts])
        dynamo.check_assignments(self, self._captures)
        return self._described

    @functools.cached_property
    def _inputs(self) -> tuple[str, ...]:
        parsed = self._parsed(PROMOTIONS.index("numpy"), DTYPE_NUMBERS["float32"])
        return tuple(_native.inputs(parsed))

    def _parsed_for_call(self, promotion: int, default_float: int) -> object:
        parsed = self._parsed(promotion, default_float)
        self._is_called = True
        return parsed

    def _parsed(self, promotion: int, default_float: int) -> object:
        options: dict[str, Any] = {"promotion": promotion, "constants": ()}
        options |= self._options.numbered()
        if options["promotion"] != promotion:  # that default goes with the other rules
            default_float = DTYPE_NUMBERS["float32"]
        key = options["promotion"], default_float
        if key not in self._parsed_kernels:
            text = self._listing().text
            parsed = _native.parse(
                self, text, default_float, bound_names=self._bound_names, **options
            )
            for wanted, given, _ in self._derivations:
                parsed = _native.gradient(parsed, bytes(wanted), bytes(given))
            self._parsed_kernels[key] = parsed
        return self._parsed_kernels[key]

    def _error_at(self, message: str, line: int, column: int) -> Error:
        listing = self._listing()
        # The library's message is the place and the reason, the line, and a caret under it.
        form = r"(entry \d+: |)<kernel>:\d+:\d+: (.*)\n[^\n]*\n[^\n]*\^\n?"
        parts = re.fullmatch(form, message, re.DOTALL)
        if not parts or not listing.spans:
            return Error(message)
        return Error(f"{parts[1]}{listing.at(listing.offset(line, column - 1)).error(parts[2])}")

    def _serve_foreign(
        self, inputs: tuple[Any, ...], keywords: dict[str, Any] | None, order: str, format: int
    ) -> Any:
        if dynamo.is_tracing():  # the call has broken a graph
            import torch

            return torch.compiler.disable(self._serve_foreign)(inputs, keywords, order, format)
        options = _call_options(keywords)
        if keywords and "where" not in self._inputs and keywords.get("where", True) is not True:
            options["where"] = keywords["where"]
        outs = _foreign.outs_in(options.get("out"))
        kernel, inputs = self._bind_fixed(inputs)
        if kernel is not self and "where" not in options:
            return kernel._serve(inputs, options, order, format)
        _foreign.check_outs(out for out in outs if out is not None)
        if any(out is None for out in outs) and "where" not in options:
            return _ufunc("outputs").serve_incomplete(kernel, inputs, options, order, format)
        if container := _foreign.outermost_container((*inputs, options.get("where", True))):
            if format != RUN:
                raise KernelTypeError(
                    "only a call on plain arrays can be explained; pass np.asarray(x)"
                )
            return _ufunc(container).serve(kernel, inputs, options)
        inputs = tuple(map(_foreign.convert, kernel._inputs, inputs))
        if "where" in options:
            mask = _foreign.convert("where", options.pop("where"))
            kernel, inputs = _ufunc("outputs").masked_call(kernel, inputs, mask, options)
        is_tracked = any(map(_foreign.is_tracked, (*inputs, *outs)))
        return (kernel._serve_tracked if is_tracked else kernel._serve)(
            inputs, options, order, format
        )

    def _bind_fixed(self, inputs: tuple[Any, ...]) -> tuple["Kernel", tuple[Any, ...]]:
        """The kernel that is bound to the compile-time inputs, and the others."""
        given = dict(zip(self._inputs, inputs, strict=True))
        fixed = {name: value for name, value in given.items() if is_fixed(value)}
        return self._specialise(fixed), tuple(x for name, x in given.items() if name not in fixed)

    def _serve_tracked(
        self, inputs: tuple[Any, ...], keywords: dict[str, Any] | None, order: str, format: int
    ) -> Any:
        return _route_for(inputs).serve(self, inputs, _call_options(keywords), order, format)

    def _without_waiting(self) -> "Kernel":
        return self._with_options(Options(self._options, check="async"))

    def _specialise(self, values: dict[str, object]) -> "Kernel":
        """This kernel with some of its inputs bound at compile time."""
        if not values:
            return self
        constants = tuple((name, str(literal(value))) for name, value in values.items())
        if constants not in self._specialised:
            options = Options(self._options, constants=self._options.constants + constants)
            derivations = tuple(self._renumbered(each, values) for each in self._derivations)
            self._specialised[constants] = self._variant(options, derivations)
        return self._specialised[constants]

    def _renumbered(self, derivation: Derivation, bound: dict[str, object]) -> Derivation:
        left = [name for name in self._inputs if name not in bound]
        names = [self._inputs[i] for i in derivation.wanted]
        for name in names:
            if name in bound:
                raise KernelTypeError(f"input {name!r} is {bound[name]!r}, which has no gradient")
        return derivation._replace(wanted=tuple(map(left.index, names)))


def _call(self: Kernel, /, *arguments: Any, **keywords: Any) -> Any:
    """A call, as torch.compile reads it. Any other goes straight to C."""
    if dynamo.is_tracing():
        from pwjit.torch._kernels._tracing import trace

        return trace(self, arguments, keywords)
    return self._serve(arguments, keywords, "K", RUN)


_native.show_call(Kernel, _call)


def _route_for(inputs: tuple[Any, ...]) -> ModuleType:
    name = "pwjit.jax._route" if _foreign.has_jax(inputs) else "pwjit.torch._kernels._route"
    loaded = sys.modules.get(name)  # another thread may be halfway through importing it
    return loaded if loaded and hasattr(loaded, "serve") else importlib.import_module(name)


def _ufunc(name: str) -> ModuleType:
    return importlib.import_module(f"pwjit._ufunc.{name}")


def _call_options(keywords: dict[str, Any] | None) -> dict[str, Any]:
    if not keywords:
        return {}
    return {name: keywords[name] for name in CALL_OPTIONS if keywords.get(name) is not None}


@functools.lru_cache(maxsize=1024)
def described_kernel(description: str) -> Kernel:
    """The kernel whose `_description` that is, which an earlier release may have saved."""
    version, *parts = json.loads(description)
    check_format(version, _SAVED_FORMAT)
    text, options, bound_names, derivations = parts
    listing = Listing.of_file("<kernel>", text)
    options = _saved_options(version, options)
    made = Kernel(listing, options, tuple(bound_names), _saved_derivations(derivations))
    made.__name__ = _name_in(text) + "_gradient" * len(derivations)
    return made


def _name_in(text: str) -> str:
    return ["kernel", *(name for rule, name in _DEFINITION.findall(text) if not rule)][-1]


def check_format(version: int, newest: int) -> None:
    if not 1 <= version <= newest:
        raise KernelValueError(
            f"the kernel was saved in format {version}, which pwjit {_native.version} cannot "
            "read; use the version of pwjit that saved it, or a later one"
        )


def _saved_options(version: int, saved: Any) -> Options:
    options = Options(saved)
    if version == 1:  # which also holds the options that were not given
        unset = (None, "precise", "on_store", "cpu")
        options = Options(item for item in options.items() if item[1] not in unset)
    return Options(options, constants=tuple(map(tuple, options.constants)))


def _saved_derivations(saved: Any) -> tuple[Derivation, ...]:
    return tuple(Derivation(tuple(wanted), tuple(given), *rest) for wanted, given, *rest in saved)


@functools.lru_cache(maxsize=256)
def _restore(
    version: int,
    name: str,
    documentation: str | None,
    spans: Any,
    options: Any,
    derivations: Any = (),
) -> Kernel:
    """A worker may be sent a kernel with every task, and keeps the code from the first."""
    listing = Listing(Span(*span) for span in spans)
    restored = Kernel(
        listing, _saved_options(version, options), (), _saved_derivations(derivations)
    )
    restored.__name__, restored.__doc__ = name, documentation
    return restored


def is_fixed(value: object) -> bool:
    """Whether an argument is of a kind that exists only at compile time."""
    return value is None or isinstance(value, str) or dtype_name(value) is not None


def _as_helper(value: object) -> Helper | None:
    if not isinstance(value, Kernel):
        return None
    if value._derivations:
        raise KernelTypeError(
            f"{value.__name__} is a gradient kernel, which another kernel cannot call"
        )
    value._is_copied = True
    if not value._function:
        return Helper(value._listing(), value._inputs, value._options, None)
    guards.renew_constants(value._captures)  # refuses what a call of the helper would
    return Helper(value._function, (), value._options, value._rule)


def text_kernel(text: str, options: Options, bound_names: tuple[str, ...] = ()) -> Kernel:
    text = textwrap.dedent(re.sub(r"\r\n?", "\n", text))
    made = Kernel(Listing.of_file("<kernel>", text), options, bound_names)
    made.__name__ = _name_in(text)
    made._inputs  # noqa: B018 (parses the text, so that its errors are raised here)
    return made


def _partial_kernel(partial: "functools.partial[Any]", options: Options) -> Kernel:
    """What a partial application has bound becomes constants."""
    try:
        bound = inspect.signature(partial.func).bind_partial(*partial.args, **partial.keywords)
    except (TypeError, ValueError) as error:
        raise Error(f"the partial's arguments do not suit its function: {error}") from None
    constants = check_options({"constants": bound.arguments}).constants
    return _function_kernel(partial.func, Options(options, constants=constants + options.constants))


def _function_kernel(function: object, options: Options) -> Kernel:
    if isinstance(function, functools.partial):
        return _partial_kernel(function, options)
    if isinstance(function, staticmethod):
        function = function.__func__
    if not isinstance(function, FunctionType):
        raise KernelTypeError(
            f"a kernel is made from text or a Python function, not a {type_name(function)}"
        )
    if function.__code__.co_argcount and function.__code__.co_varnames[0] in ("self", "cls"):
        raise KernelTypeError(
            f"{function.__qualname__} takes {function.__code__.co_varnames[0]}, but a kernel in a "
            "class is a static method: pass what it needs as arguments"
        )
    made = Kernel(function, options)
    functools.update_wrapper(made, function, updated=())
    made._take_function(function)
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
        promotion: the "torch", "numpy" or "jax" rules; by default, those of each call's arrays.
        rounding: when narrow floats are rounded, "on_store" (the default) or "each_op".
        constants: values for parameters, bound at compile time.
        backend: "llvm", "gccjit" or "interpreter"; by default the first that is installed.
        max_iterations: the most rounds that one loop may take; 100,000 by default.
        fallback: for a call that its device cannot compute, "cpu" (the default) or "error".
        check: for an element that fails on a GPU. With "sync" (the default), a kernel that can fail
            waits, and its call raises. With "async" no call waits, and a failure is a device-side
            assert.
    """
    checked = check_options(options)
    if source is None:
        return lambda function: _function_kernel(function, checked)
    if isinstance(source, str):
        return text_kernel(source, checked)
    return _function_kernel(source, checked)


def derivative(function: Callable[..., Any], /) -> Callable[[Rule], Rule]:
    """Decorates the derivative of a kernel, or of a Python function that kernels call.

    The derivative takes the gradient of the function's result, then the parameters of the function
    that it needs, under the same names. It returns the gradient of each of those, in its own order.
    """

    def define(rule: Rule) -> Rule:
        if not isinstance(rule, FunctionType):
            raise KernelTypeError(f"a derivative is a Python function, not a {type_name(rule)}")
        if isinstance(function, Kernel):
            _define_kernel_rule(function, rule)
        elif isinstance(function, FunctionType):
            define_rule(function, rule)
        else:
            raise KernelTypeError(
                f"pwjit.derivative takes a kernel or a Python function, not a {type_name(function)}"
            )
        return rule

    return define


def _define_kernel_rule(made: Kernel, rule: FunctionType) -> None:
    function = made._function
    if function is None:
        raise Error("this kernel was made from text; write its @derivative in that text")
    if made._rule:
        raise Error(f"{made.__name__} has a derivative already")
    if made._is_called or made._is_copied:
        raise Error(f"{made.__name__} is in use already; define its derivative straight after it")
    made._rule = rule
    try:
        made._take_function(function)
    except Error:
        made._rule = None
        made._take_function(function)
        raise
    finally:
        made._is_copied = False  # the rule may have named it
