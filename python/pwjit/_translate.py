"""Turns a Python function into one self-contained text in the kernel language.

The function's body is kept as its author wrote it, except for the names that it takes from outside:
a constant becomes its value, a library's function gets that library's own prefix, and a helper is
copied in ahead of it. Whether the result is in the language is left to the library's parser.
"""

import ast
import itertools
import weakref
from collections.abc import Callable, Collection
from types import FunctionType
from typing import Any, NamedTuple

from pwjit import _rewrite
from pwjit._listing import Listing, Span
from pwjit._names import UNDEFINED, is_library, language_names, library_function, look_up
from pwjit._native import Error
from pwjit._source import assigned_names, find_definition
from pwjit._values import literal, type_name


class Helper(NamedTuple):
    """A kernel, as one that calls it needs to know it."""

    source: Listing | FunctionType  # a function that awaits its own translation
    inputs: tuple[str, ...]  # of a listing
    constants: dict[str, str]
    rule: FunctionType | None  # the derivative of a function


class Translation(NamedTuple):
    listing: Listing
    is_complete: bool  # false if it uses a name that is not defined yet


# Gives the Helper for a value that is a kernel.
HelperFinder = Callable[[object], Helper | None]


_RULE = "_pwjit_derivative"  # the attribute in which a function keeps its derivative
_translated: weakref.WeakSet[FunctionType] = weakref.WeakSet()


def define_rule(function: FunctionType, rule: FunctionType) -> None:
    if hasattr(function, _RULE):
        raise Error(f"{function.__name__} has a derivative already")
    if function in _translated:
        raise Error(
            f"{function.__name__} is part of a kernel already; define its derivative straight "
            "after it"
        )
    setattr(function, _RULE, rule)


def translate(
    function: FunctionType, as_helper: HelperFinder, rule: FunctionType | None
) -> Translation:
    translator = _Translator(as_helper)
    translator.add_function(function, rule, {}, ())
    if translator.is_complete:
        _translated.update(translator.functions)
    return Translation(Listing(translator.spans), translator.is_complete)


class _Translator:
    def __init__(self, as_helper: HelperFinder) -> None:
        self.spans: list[Span] = []
        self.is_complete = True
        self.functions: list[FunctionType] = []
        self._as_helper = as_helper
        self._names: dict[object, str] = {}  # of the functions and kernels added so far
        self._taken = set(language_names())

    def _fresh_name(self, wanted: str, hidden: Collection[str]) -> str:
        stem = wanted if wanted.isidentifier() else "kernel"
        names = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(1)))
        name = next(name for name in names if name not in self._taken and name not in hidden)
        self._taken.add(name)
        return name

    def add_function(
        self,
        function: FunctionType,
        rule: FunctionType | None,
        bound: dict[str, str],
        hidden: Collection[str],
    ) -> str:
        """Adds a definition, after its rule and helpers, under a name that is not in `hidden`."""
        rule = rule or getattr(function, _RULE, None)
        key = function, rule, *bound.items()
        if key in self._names:
            return self._names[key]
        name = self._names[key] = self._fresh_name(function.__name__, hidden)
        self.functions.append(function)
        if rule:
            definition = self._definition(rule, self._fresh_name(rule.__name__, ()), {})
            self.spans += [definition[0]._replace(text=f"@derivative({name})\n"), *definition]
        definition = self._definition(function, name, bound)
        self.spans += definition
        return name

    def _definition(self, function: FunctionType, name: str, bound: dict[str, str]) -> list[Span]:
        """Adds the function's helpers, and gives its own text."""
        (listing, _, last_bindings), node = find_definition(function)
        local_names = {*function.__code__.co_varnames, *function.__code__.co_cellvars}

        def replace(path: list[str], place: Span) -> str | None:
            if path[0] in local_names:
                return None
            value = look_up(function, path[0])
            if value is not UNDEFINED:
                return self._text_for_path(value, path, place, local_names)
            is_bound_later = last_bindings.get(path[0], 0) > (node.end_lineno or 0)
            self.is_complete &= path[0] in language_names() and not is_bound_later
            return None

        place = listing.at(_rewrite.start(listing, node))
        defaults = {
            parameter: self._text_for_value(value, f"the default of {parameter}", place, ())
            for parameter, value in _default_values(function).items()
        }
        return _rewrite.function(listing, node, name, defaults, bound, replace)

    def _text_for_path(
        self, value: object, path: list[str], place: Span, hidden: Collection[str]
    ) -> str:
        rest = path[1:]
        while rest and not is_library(value):
            value = getattr(value, rest.pop(0), UNDEFINED)
            if value is UNDEFINED:
                raise place.error(f"{'.'.join(path)} is not defined")
        if not rest:
            return self._text_for_value(value, ".".join(path), place, hidden)
        member: Any = value
        full_name = ".".join([member.__name__, *rest])
        for attribute in rest:
            member = getattr(member, attribute, UNDEFINED)
        return literal(member) or full_name

    def _text_for_value(
        self, value: object, what: str, place: Span, hidden: Collection[str]
    ) -> str:
        text = literal(value) or library_function(value)
        if text:
            return text
        if isinstance(value, FunctionType):
            return self.add_function(value, None, {}, hidden)
        helper = self._as_helper(value)
        if helper:
            source, _, constants, rule = helper
            if isinstance(source, FunctionType):
                return self.add_function(source, rule, constants, hidden)
            if value not in self._names:
                self._names[value] = self._add_kernel(source, helper, hidden)
            return self._names[value]
        advice = (
            "a kernel calls the functions in pwjit.ops(), Python functions and other kernels"
            if callable(value)
            else "constants are numbers, strings, dtypes and tuples; pass arrays as arguments"
        )
        raise place.error(f"{what} is a {type_name(value)}; {advice}")

    def _add_kernel(self, listing: Listing, helper: Helper, hidden: Collection[str]) -> str:
        """Copies in a kernel's text, with new names for all that it defines."""
        try:
            statements = ast.parse(listing.text).body
        except (SyntaxError, RecursionError) as error:
            raise Error(
                f"Python cannot parse the text of a kernel used as a helper: {error}"
            ) from None
        functions = [node for node in statements if isinstance(node, ast.FunctionDef)]
        defined = [node.name for node in functions]
        defined += [
            name for node in statements if node not in functions for name in assigned_names(node)
        ]
        local_names = {name for node in functions for name in assigned_names(node)}
        taken = {*hidden, *local_names, *helper.inputs}
        names = {name: self._fresh_name(name, taken) for name in defined}

        def renamer(scope: Collection[str]) -> _rewrite.Replacer:
            return lambda path, _: (
                ".".join([names[path[0]], *path[1:]])
                if path[0] in names and path[0] not in scope
                else None
            )

        entries = [node for node in functions if not _rule_target(node)]
        for node in statements:
            if isinstance(node, ast.FunctionDef):
                if target := _rule_target(node):
                    decorator = f"@derivative({names[target]})\n"
                    self.spans.append(listing.stand_in(_rewrite.start(listing, node), decorator))
                defaults = {
                    parameter: Listing(_rewrite.copy(listing, [value], renamer(()))).text
                    for parameter, value in _rewrite.default_nodes(node).items()
                }
                bound = helper.constants if node is entries[-1] else {}
                replace = renamer(assigned_names(node))
                self.spans += _rewrite.function(
                    listing, node, names[node.name], defaults, bound, replace
                )
            elif not isinstance(node, ast.Expr):
                self.spans += _rewrite.copy(listing, [node], renamer(()))
                self.spans.append(listing.stand_in(_rewrite.end(listing, node), "\n"))
        if entries:
            return names[entries[-1].name]
        name = self._fresh_name("kernel", hidden)
        parameters = [*helper.inputs, *(f"{key}={text}" for key, text in helper.constants.items())]
        self.spans += _rewrite.expression(listing, statements[-1], name, parameters, renamer(()))
        return name


def _rule_target(node: ast.FunctionDef) -> str | None:
    """The function that a definition in a kernel's text is the derivative of."""
    for call in node.decorator_list:
        if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("derivative"):
            return ast.unparse(call.args[0])
    return None


def _default_values(function: FunctionType) -> dict[str, object]:
    code, values = function.__code__, function.__defaults__ or ()
    names = code.co_varnames[code.co_argcount - len(values) : code.co_argcount]
    return dict(zip(names, values, strict=True)) | (function.__kwdefaults__ or {})
