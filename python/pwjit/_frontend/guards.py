"""What a decorated function takes from outside itself, and whether that has changed since.

Reading `cfg.rate` leaves two guards: the global `cfg` is this object, and its attribute `rate` is
that one. Every call compares those addresses, in C. Only when one differs are the values compared,
here, so rebinding a name to an equal value is no error.
"""

import functools
import reprlib
from collections.abc import Iterable, Iterator
from types import FunctionType
from typing import Any, NamedTuple

from pwjit._frontend.listing import Span
from pwjit._frontend.names import UNDEFINED, is_library, is_users_function
from pwjit._native import GUARD_ATTRIBUTE, GUARD_ENTRY, GUARD_ITEMS, Error, guards_hold
from pwjit._values import literal

Function = Any  # a FunctionType as a field, which type checkers would take for a method


class Guard(NamedTuple):
    """native/guards.c reads these fields by position."""

    kind: int
    holder: object
    key: str | None
    expected: object


class Capture(NamedTuple):
    """One reading of a dotted name in a function, or of an attribute such as its `__code__`."""

    function: Function
    path: tuple[str, ...]
    place: Span
    value: Any  # for a library's function, the library
    rest: tuple[str, ...]  # of the path, within that library
    constant: str | None  # the value's text
    guards: tuple[Guard, ...]

    @property
    def name(self) -> str:
        is_own = self.path[0] in _DEFINITION
        return ".".join((self.function.__name__, *self.path) if is_own else self.path)

    def read_again(self) -> "Capture":
        return capture(self.function, self.path, self.place)


_DEFINITION = ("__code__", "__defaults__", "__kwdefaults__")


def look_up(function: FunctionType, name: str) -> Guard:
    """A guard on what a name that is not local to `function` holds now."""
    if name in _DEFINITION:
        return _attribute(function, name)
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    if name not in cells:
        scope = function.__globals__
        return Guard(GUARD_ENTRY, scope, name, scope.get(name, UNDEFINED))
    try:
        return _attribute(cells[name], "cell_contents")
    except ValueError:
        return Guard(GUARD_ATTRIBUTE, cells[name], "cell_contents", UNDEFINED)


def _attribute(holder: object, name: str) -> Guard:
    return Guard(GUARD_ATTRIBUTE, holder, name, getattr(holder, name, UNDEFINED))


def _contents(value: object) -> Iterator[Guard]:
    """Guards on whatever can change inside a constant, or inside a function's defaults."""
    if isinstance(value, functools.partial):
        value = value.func, value.args, value.keywords
    if isinstance(value, list):
        yield Guard(GUARD_ITEMS, value, None, tuple(value))
    if isinstance(value, dict):
        yield from (Guard(GUARD_ENTRY, value, key, item) for key, item in value.items())
        value = tuple(value.values())
    for item in value if isinstance(value, list | tuple) else ():
        yield from _contents(item)


def capture(function: FunctionType, path: tuple[str, ...], place: Span) -> Capture:
    steps = [look_up(function, path[0])]
    while len(steps) < len(path) and steps[-1].expected is not UNDEFINED:
        steps.append(_attribute(steps[-1].expected, path[len(steps)]))
    value = steps[-1].expected
    constant = literal(value)
    library = next((i for i, step in enumerate(steps[:-1]) if is_library(step.expected)), None)
    if library is None or constant or is_users_function(value):
        return Capture(function, path, place, value, (), constant, (*steps, *_contents(value)))
    # The language has members, such as pwjit.exp, that the module itself lacks.
    guards = tuple(step for step in steps if step.expected is not UNDEFINED)
    module, rest = steps[library].expected, path[library + 1 :]
    return Capture(function, path, place, module, rest, None, guards)


def capture_definition(function: FunctionType, place: Span) -> list[Capture]:
    names = _DEFINITION if function.__code__.co_kwonlyargcount else _DEFINITION[:-1]
    return [capture(function, (name,), place) for name in names]


def guards_of(captures: Iterable[Capture]) -> tuple[Guard, ...]:
    guards = (guard for each in captures for guard in each.guards)
    return tuple({(id(guard.holder), guard.key): guard for guard in guards}.values())


def stale(captures: Iterable[Capture]) -> list[Capture]:
    return [each for each in captures if not guards_hold(each.guards)]


def renew_constants(captures: Iterable[Capture]) -> tuple[Capture, ...]:
    """The captures, with each constant guarded anew. It is an error if one has another value."""
    renewed = []
    for old in captures:
        new = old.read_again() if old.constant and not guards_hold(old.guards) else old
        if new.constant != old.constant:
            raise changed([old])
        renewed.append(new)
    return tuple(renewed)


def changed(captures: list[Capture]) -> Error:
    """The error for captures of which at least one has changed."""
    first = captures[0]
    names = " or ".join(dict.fromkeys(each.name for each in captures))
    change = "has been defined" if first.value is UNDEFINED else "has changed"
    if first.constant and (now := first.read_again()).constant:
        change += f" to {reprlib.repr(now.value)}"
    return first.place.error(
        f"{names} {change} since the kernel was made; pass it as an argument, bind it with "
        "constants=, or make the kernel again"
    )
