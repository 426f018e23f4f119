from collections.abc import Iterable
from typing import Any, Protocol

version: str
ABSENT: object  # in a list of a kernel's inputs, one that is left to its default
MAX_OPERANDS: int
MAX_REDUCING_RANK: int  # of an operand of a kernel that reduces, or of a gradient that sums
VIEW_WEAK: int  # the flags of a view
VIEW_WEAK_TYPE: int
RUN: int  # in place of a format, asks Dispatcher._serve to run the call
CALL_OPTIONS: tuple[str, ...]  # the keywords of a call that are not inputs
BUILTINS: tuple[str, ...]  # the language's names that are not among `ops`, dtypes or Python's

# Names, in the order of the library's enums.
DTYPES: tuple[str, ...]  # whose numbers start at 1
FORMATS: tuple[str, ...]
ENUM_OPTIONS: dict[str, tuple[str, ...]]  # for each kernel option that is an enum

# The kinds of guard.
GUARD_ENTRY: int  # of a dict; ABSENT is expected of a key that it lacks
GUARD_ATTRIBUTE: int
GUARD_ITEMS: int  # of a list, which are expected as a tuple

# The families of PyTorch's devices. The vendor's is PrivateUse1, once that has been registered.
FAMILY_CPU: int
FAMILY_CUDA: int
FAMILY_VENDOR: int

class Error(Exception): ...
class KernelTypeError(Error, TypeError): ...
class KernelValueError(Error, ValueError): ...
class KernelIndexError(Error, IndexError): ...

class _TextOwner(Protocol):
    def _error_at(self, message: str, line: int, column: int) -> Error: ...

class Dispatcher:
    _guards: tuple[tuple[Any, ...], ...]  # checked before a call, and before `_description`
    _summed_to: bytes  # of a gradient that sums: the input whose shape each output has

    @property
    def _description(self) -> str:
        """What `_describe` gives."""

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any: ...
    def _serve(
        self,
        arguments: tuple[Any, ...],
        keywords: dict[str, Any],
        order: str,
        format: int,
        shard: tuple[tuple[int, ...], tuple[int, ...]] = ...,
        /,
    ) -> Any:
        """A call with its results in NumPy's `order`; or, as bytes, its explanation in `format`.

        `shard` is the shape of the whole tensor, and the origin in it of the part that is covered.
        """

    def _launch(self, inputs: tuple[Any, ...], out: Any = None, /) -> Any:
        """A call from below autograd: it bumps no version counter, and casts freely to `out`."""

    def _match(self, arguments: tuple[Any, ...], keywords: dict[str, Any], /) -> tuple[Any, ...]:
        """A call's inputs in the kernel's order, with ABSENT for those that take their defaults."""

    # What a subclass provides.
    def _parsed_for_call(self, promotion: int, default_float: int) -> object:
        """What `parse` gives for the rules that a call's arrays ask for."""

    def _error_at(self, message: str, line: int, column: int) -> Error:
        """What to say for the library's message about that place in the kernel's text."""

    def _recheck(self) -> None:
        """Replaces guards of which one has failed, or raises the error that says what changed."""

    def _describe(self) -> str:
        """Text from which the kernel can be made again."""

    def _serve_foreign(
        self, inputs: tuple[Any, ...], keywords: dict[str, Any] | None, order: str, format: int
    ) -> Any:
        """`_serve`, for a call with `where`, or with an operand that no adapter takes.

        `inputs` has every input, those among the keywords too.
        """

    def _serve_tracked(
        self, inputs: tuple[Any, ...], keywords: dict[str, Any] | None, order: str, format: int
    ) -> Any:
        """The same for a call with an array that its library tracks, such as for its gradient."""

def foreach(
    rows: Iterable[tuple[Dispatcher, tuple[Any, ...], Any]],
    count: int,
    options: dict[str, Any],
    is_bare: bool,
    only_checks: bool = False,
    /,
) -> list[Any] | None:
    """Makes `count` calls as one list. A row is a kernel, its inputs, and `out` or None.

    It gives each call's results, or None for one that has `out`. If an operand is foreign or
    tracked, it runs nothing and returns None. A bare call is as in `Dispatcher._launch`.
    With `only_checks`, the calls are prepared but not launched, and the list is empty.
    """

def attach(node: object, state: tuple[Any, ...], /, *inputs: object) -> Any:
    """The forward method of autograd's Function for a call that has run already."""

def guards_hold(guards: tuple[tuple[Any, ...], ...], /) -> bool:
    """Whether each `pwjit._frontend.guards.Guard` finds the very object that it expects."""

def show_call(kind: type, function: object, /) -> None:
    """Lists `function` as a class's `__call__`, but leaves calls of its instances as they are."""

def parse(
    owner: _TextOwner,
    text: str,
    default_float: int,
    constants: tuple[tuple[str, str], ...],
    bound_names: tuple[str, ...],
    backend: str | None = None,
    max_iterations: int = 0,
    batch_rank: int = 0,
    **enum_options: int,
) -> object:
    """A capsule that owns a C kernel. The arguments are those of pwj_kernel_options."""

def gradient(kernel: object, wanted: bytes, given: bytes, /) -> object:
    """pwj_kernel_gradient of a kernel from `parse`, or from here. Each byte is an index."""

def infer(
    owner: Dispatcher, kernel: object, inputs: tuple[object, ...], /
) -> tuple[bytes, list[tuple[tuple[int, ...], tuple[int, ...], int]], bytes, bool, bool]:
    """The outputs' dtypes, layouts and originals; `positional` and `reduces`.

    A layout is a shape, strides in elements, and `reduced_extents`.
    An input is ABSENT, a number, or an array's dtype, shape, strides in elements and any flags.
    """

def compile(
    owner: Dispatcher,
    kernel: object,
    operands: tuple[object, ...],
    input_count: int,
    casting: str = "unsafe",
    /,
) -> None:
    """Loads the code for a call that is only described, with the GIL released.

    An operand is a number, or else what `infer` takes for an array, its device's name and an
    address, of which only the alignment and the overlap with others matter. The inputs come first.
    """

def inputs(kernel: object, /) -> dict[str, int]:
    """The position of each input of a kernel from `parse`."""

def tie_extension_device(kind: str, /) -> None:
    """Takes DLPack's extension device, as which PyTorch exports PrivateUse1, to be of this kind."""

def xla_handlers() -> dict[str, object]:
    """For each of JAX's platforms, a capsule of the function that XLA calls to run a kernel."""

def xla_keep(digest: bytes, kernel: object, /) -> None:
    """Spares those functions the parsing of a kernel from `parse`, for which they need the GIL."""

def functions() -> list[tuple[str, str, str]]:
    """The name, parameters and summary of each of `ops`."""

def ops() -> list[str]: ...
def devices() -> list[str]: ...
def stats() -> dict[str, int]: ...
def set_num_threads(count: int, /) -> None: ...
