from typing import Any, Protocol

version: str

class Error(Exception): ...

class _TextOwner(Protocol):
    def _error_at(self, message: str, line: int, column: int) -> Error: ...

class Dispatcher:
    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any: ...
    def _serve(
        self, arguments: tuple[Any, ...], keywords: dict[str, Any], order: str, format: int, /
    ) -> Any:
        """A call with its results in NumPy's `order`; or, as bytes, its explanation in `format`."""

    def _launch(
        self,
        inputs: tuple[Any, ...],
        out: Any = None,
        shard: tuple[tuple[int, ...], tuple[int, ...]] = ...,
        /,
    ) -> Any:
        """A call from below autograd: it bumps no version counter, and casts freely to `out`.

        `shard` is the shape of the whole tensor, and the origin in it of the part that is covered.
        """

    # What a subclass provides.
    def _variant(self, promotion: int, default_float: int) -> object:
        """What `parse` gives for the rules that a call's arrays ask for."""

    def _error_at(self, message: str, line: int, column: int) -> Error:
        """The exception for the library's message about that place in the kernel's text."""

    def _serve_foreign(
        self, arguments: tuple[Any, ...], keywords: dict[str, Any], order: str, format: int
    ) -> Any:
        """`_serve`, for a call with an operand that no adapter takes."""

def parse(
    owner: _TextOwner,
    text: str,
    backend: str | None,
    promotion: int,
    default_float: int,
    math: int,
    rounding: int,
    max_iterations: int,
    constants: tuple[tuple[str, str], ...],
    bound_names: tuple[str, ...],
) -> object:
    """A capsule that owns a C kernel. The arguments are those of pwj_kernel_options."""

def inputs(kernel: object, /) -> dict[str, int]:
    """The position of each input of a kernel from `parse`."""

def dtypes() -> list[str]:
    """The dtypes' names, in the order of their numbers, which start at 1."""

def ops() -> list[str]: ...
def devices() -> list[str]: ...
def stats() -> dict[str, int]: ...
def set_num_threads(count: int, /) -> None: ...
