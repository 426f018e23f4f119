"""Turns a Python function into one self-contained text in the kernel language.

The function's body is kept as its author wrote it, except for the names that it takes from outside:
a constant becomes its value, a library's function gets that library's own prefix, and a helper is
copied in ahead of it. Whether the result is in the language is left to the library's parser.
"""

import ast
import functools
import inspect
import itertools
import weakref
from collections.abc import Callable, Collection
from types import FunctionType
from typing import NamedTuple

from pwjit._frontend import rewrite
from pwjit._frontend.guards import Capture, Function, capture, capture_definition, look_up
from pwjit._frontend.listing import Listing, Span
from pwjit._frontend.names import UNDEFINED, is_in_library, language_names, library_function
from pwjit._frontend.source import (
    Definition,
    all_variables,
    assigned_names,
    find_definition,
    outside_names,
)
from pwjit._native import ENUM_OPTIONS, Error
from pwjit._options import Constants, Options
from pwjit._values import literal, type_name


class Helper(NamedTuple):
    """A kernel, as the translator needs to know it."""

    source: Listing | Function
    inputs: tuple[str, ...]  # of a listing
    options: Options
    rule: Function | None  # the derivative of a function


class Translation(NamedTuple):
    listing: Listing
    captures: tuple[Capture, ...]


class NotDefinedYet(Exception):
    """Tells a caller that may wait to translate the function later."""


class _Scope(NamedTuple):
    """The `constants` of a function's kernel, which its plain helpers and its rule see too."""

    owner: Function | None = None
    constants: Constants = ()

    def constant(self, function: FunctionType, name: str) -> str | None:
        """The text that is bound to a name that `function` reads.

        A helper keeps a variable of its own if the owner means something else by that name.
        """
        text = dict(self.constants).get(name)
        if not text or not self.owner or (value := look_up(function, name).expected) is UNDEFINED:
            return text
        code = self.owner.__code__
        is_read = name in outside_names(code)
        is_other = is_read and look_up(self.owner, name).expected is not value
        return None if is_other or name in code.co_varnames else text


# Gives the Helper for a value that is a kernel.
HelperFinder = Callable[[object], Helper | None]


# The attribute in which a function keeps itself and its derivative. functools.wraps copies it to a
# wrapper, whose derivative is another.
_RULE = "_pwjit_derivative"
_translated: weakref.WeakSet[FunctionType] = weakref.WeakSet()


def _rule_of(function: FunctionType) -> FunctionType | None:
    owner, rule = getattr(function, _RULE, (None, None))
    return rule if owner is function else None


def define_rule(function: FunctionType, rule: FunctionType) -> None:
    if _rule_of(function):
        raise Error(f"{function.__name__} has a derivative already")
    if function in _translated:
        raise Error(
            f"{function.__name__} is part of a kernel already; define its derivative straight "
            "after it"
        )
    setattr(function, _RULE, (function, rule))


def translate(
    function: FunctionType,
    constants: Constants,
    rule: FunctionType | None,
    as_helper: HelperFinder,
    *,
    may_wait: bool = False,
) -> Translation:
    translator = _Translator(function, constants, as_helper)
    translator.add_function(function, rule, translator.scope, ())
    if may_wait and not translator.is_complete:
        raise NotDefinedYet
    translator.check_undefined()
    _translated.update(each.function for each in translator.captures.values())
    return Translation(Listing(translator.spans), tuple(translator.captures.values()))


def _scope_of(function: FunctionType, constants: Constants) -> _Scope:
    return _Scope(function, constants) if constants else _Scope()


class _Translator:
    def __init__(self, entry: FunctionType, constants: Constants, as_helper: HelperFinder) -> None:
        self.spans: list[Span] = []
        self.captures: dict[object, Capture] = {}
        self.is_complete = True
        self.scope = _scope_of(entry, constants)
        self._as_helper = as_helper
        self._names: dict[object, str] = {}  # of the functions and kernels added so far
        # The library binds a constant throughout the text, and a call can make one of any input.
        self._reserved = {*language_names(), *dict(constants), *entry.__code__.co_varnames}
        self._defined: set[str] = set()

    def check_undefined(self) -> None:
        """Refuses the undefined names to which the library's parser would give a meaning."""
        for each in self.captures.values():
            name = each.path[0]
            is_cell = name in each.function.__code__.co_freevars
            if each.value is UNDEFINED and (is_cell or name in self._defined):
                raise each.place.error(f"{name} is not defined yet")

    def _fresh_name(self, wanted: str, hidden: Collection[str]) -> str:
        stem = wanted if wanted.isidentifier() else "kernel"
        names = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(1)))
        taken = {*self._reserved, *self._defined, *hidden}
        name = next(name for name in names if name not in taken)
        self._defined.add(name)
        return name

    def _language_name(self, path: list[str]) -> str | None:
        """Keeps the entry's constants from hiding a name of the language's in another kernel."""
        return ".".join(["pwjit", *path]) if path[0] in dict(self.scope.constants) else None

    def add_function(
        self,
        function: FunctionType,
        rule: FunctionType | None,
        scope: _Scope,
        hidden: Collection[str],
    ) -> str:
        """Adds a definition, after its rule and helpers, under a name that is not in `hidden`."""
        rule = rule or _rule_of(function)
        key = function, rule, scope
        if key in self._names:
            return self._names[key]
        name = self._names[key] = self._fresh_name(function.__name__, hidden)
        if rule:
            definition = self._definition(rule, self._fresh_name(rule.__name__, ()), scope)
            self.spans += [definition[0]._replace(text=f"@derivative({name})\n"), *definition]
        definition = self._definition(function, name, scope)
        self.spans += definition
        return name

    def _definition(self, function: FunctionType, name: str, scope: _Scope) -> list[Span]:
        """Adds the function's helpers, and gives its own text."""
        code = function.__code__
        if hasattr(function, "__wrapped__") and code.co_flags & inspect.CO_VARARGS:
            raise Error(
                f"{function.__name__} has a decorator that a kernel cannot follow; leave it off, "
                f"or use {function.__name__}.__wrapped__. In place of no_grad, write detach(x)"
            )
        file, node = find_definition(function)
        local_names, hidden = rewrite.local_names(node), all_variables(node)

        def replace(path: list[str], place: Span) -> str | None:
            first = path[0]
            if first in local_names:
                return None
            if constant := scope.constant(function, first):
                # The library binds the entry's constants itself, and checks that each is used.
                return None if scope == self.scope else ".".join([constant, *path[1:]])
            captured = self._keep(capture(function, tuple(path), place))
            if look_up(function, first).expected is not UNDEFINED:
                return self._text_for_capture(captured, scope, hidden)
            is_bound_later = file.last_bindings.get(first, 0) > (node.end_lineno or 0)
            is_bound_later |= first in code.co_freevars
            self.is_complete &= first in language_names() and not is_bound_later
            return self._language_name(path)

        place = file.listing.at(rewrite.start(file.listing, node))
        for captured in capture_definition(function, place):
            self._keep(captured)
        defaults = self._defaults(function, scope, place)
        return rewrite.function(file.listing, node, name, defaults, replace)

    def _keep(self, captured: Capture) -> Capture:
        self.captures.setdefault((captured.function, captured.path), captured)
        return captured

    def _defaults(self, function: FunctionType, scope: _Scope, place: Span) -> dict[str, str]:
        return {
            parameter: self._text_for_value(value, f"the default of {parameter}", place, scope, ())
            for parameter, value in _default_values(function).items()
        }

    def _text_for_capture(self, captured: Capture, scope: _Scope, hidden: Collection[str]) -> str:
        value, place = captured.value, captured.place
        if value is UNDEFINED:
            raise place.error(f"{captured.name} is not defined")
        if captured.rest:
            return ".".join([value.__name__, *captured.rest])
        return self._text_for_value(value, captured.name, place, scope, hidden)

    def _text_for_value(
        self, value: object, what: str, place: Span, scope: _Scope, hidden: Collection[str]
    ) -> str:
        text = literal(value) or library_function(value)
        if text:
            return text
        if isinstance(value, FunctionType):
            return self.add_function(value, None, scope, hidden)
        if type(value) is functools.partial:
            parts = [("", part) for part in (value.func, *value.args)]
            parts += [(f"{name}=", part) for name, part in value.keywords.items()]
            texts = (
                keyword + self._text_for_value(part, f"a part of {what}", place, scope, hidden)
                for keyword, part in parts
            )
            return f"functools.partial({', '.join(texts)})"
        if isinstance(value, tuple | list) and any(map(callable, value)):
            texts = (
                self._text_for_value(item, f"an item of {what}", place, scope, hidden) + ", "
                for item in value
            )
            return f"({''.join(texts)})"
        helper = self._as_helper(value)
        if helper:
            if value not in self._names:
                self._names[value] = (
                    self._add_function_kernel(helper.source, helper, place, hidden)
                    if isinstance(helper.source, FunctionType)
                    else self._add_text_kernel(helper.source, helper, hidden)
                )
            return self._names[value]
        advice = (
            "a kernel calls the functions in pwjit.ops(), Python functions and other kernels"
            if callable(value)
            else "constants are numbers, strings, dtypes and tuples; pass arrays as arguments"
        )
        raise place.error(f"{what} is a {type_name(value)}; {advice}")

    def _add_function_kernel(
        self, function: FunctionType, helper: Helper, place: Span, hidden: Collection[str]
    ) -> str:
        scope = _scope_of(function, helper.options.constants)
        name = self.add_function(function, helper.rule, scope, hidden)
        file, node = find_definition(function)
        defaults = self._defaults(function, scope, place)
        return self._bind(file.listing, node, name, defaults, helper.options, hidden)

    def _bind(
        self,
        listing: Listing,
        node: Definition,
        callee: str,
        defaults: dict[str, str],
        options: Options,
        hidden: Collection[str],
    ) -> str:
        """The name of a function that is `callee` with its kernel's options and constants."""
        constants, choices = dict(options.constants), _choices(options)
        if not choices and constants.keys().isdisjoint(rewrite.parameter_names(node)):
            return callee
        name = self._fresh_name(callee, hidden)
        self._add_options(listing, node, choices)
        self.spans.append(rewrite.partial(listing, node, name, callee, defaults, constants))
        return name

    def _add_options(self, listing: Listing, node: rewrite.Node, keywords: list[str]) -> None:
        """Shows the library the next definition's options, to check them against its caller's."""
        if keywords:
            text = f"@pwjit.kernel({', '.join(keywords)})\n"
            self.spans.append(listing.new_span(rewrite.start(listing, node), text))

    def _add_text_kernel(self, listing: Listing, helper: Helper, hidden: Collection[str]) -> str:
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
        local_names = {name for node in functions for name in all_variables(node)}
        taken = {*hidden, *local_names, *helper.inputs}
        names = {name: self._fresh_name(name, taken) for name in defined}

        constants = dict(helper.options.constants)
        meanings = imported_names(statements) | names | constants

        def renamer(scope: Collection[str]) -> rewrite.Replacer:
            def replace(path: list[str], _: Span) -> str | None:
                if path[0] in scope:
                    return None
                if path[0] in meanings:
                    return ".".join([meanings[path[0]], *path[1:]])
                return self._language_name(path)

            return replace

        def text_of(node: ast.expr) -> str:
            return Listing(rewrite.copy(listing, [node], renamer(()))).text

        def defaults_of(node: ast.FunctionDef) -> dict[str, str]:
            return {name: text_of(value) for name, value in rewrite.default_nodes(node).items()}

        for node in statements:
            if isinstance(node, ast.FunctionDef):
                for call in _decorators(node, "derivative") + _decorators(node, "promote"):
                    text = f"@{text_of(call)}\n"
                    self.spans.append(listing.new_span(rewrite.start(listing, call), text))
                for call in _decorators(node, "kernel"):
                    keywords = getattr(call, "keywords", ())
                    self._add_options(listing, call, [ast.unparse(each) for each in keywords])
                replace = renamer(rewrite.local_names(node))
                self.spans += rewrite.function(
                    listing, node, names[node.name], defaults_of(node), replace
                )
            elif _is_assignment(node) and constants.keys().isdisjoint(assigned_names(node)):
                self.spans += rewrite.copy(listing, [node], renamer(()))
                self.spans.append(listing.new_span(rewrite.end(listing, node), "\n"))
        if expressions := [node for node in statements if _is_expression(node)]:
            name, replace = self._fresh_name("kernel", hidden), renamer(helper.inputs)
            self._add_options(listing, expressions[-1], _choices(helper.options))
            self.spans += rewrite.expression(
                listing, expressions[-1], name, list(helper.inputs), replace
            )
            return name
        entry = [node for node in functions if not _decorators(node, "derivative")][-1]
        defaults = defaults_of(entry)
        return self._bind(listing, entry, names[entry.name], defaults, helper.options, hidden)


def _choices(options: Options) -> list[str]:
    return [f"{name}={value!r}" for name, value in options.items() if name in ENUM_OPTIONS]


def _is_assignment(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assign | ast.AnnAssign)


def _is_expression(node: ast.stmt) -> bool:
    """False for a docstring."""
    return isinstance(node, ast.Expr) and not isinstance(getattr(node.value, "value", None), str)


def _decorators(node: ast.FunctionDef, name: str) -> list[ast.expr]:
    """Those of a definition in a kernel's text that have this name, after any prefix."""
    return [
        decorator
        for decorator in node.decorator_list
        if ast.unparse(getattr(decorator, "func", decorator)).rpartition(".")[2] == name
    ]


def imported_names(statements: list[ast.stmt]) -> dict[str, str]:
    """The full name of each thing that a kernel's text imports from a library."""
    names: dict[str, str] = {}
    for node in statements:
        if isinstance(node, ast.Import):
            names |= {alias.asname: alias.name for alias in node.names if alias.asname}
        elif isinstance(node, ast.ImportFrom):
            names |= {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}
    return {name: full for name, full in names.items() if is_in_library(full)}


def _default_values(function: FunctionType) -> dict[str, object]:
    code, values = function.__code__, function.__defaults__ or ()
    names = code.co_varnames[code.co_argcount - len(values) : code.co_argcount]
    return dict(zip(names, values, strict=True)) | (function.__kwdefaults__ or {})
