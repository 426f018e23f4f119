"""Finds a Python function's definition in its file or notebook cell.

The file may have been edited since Python read it. So a definition counts only if compiling it
gives the very code that the function runs.
"""

import __future__

import ast
import contextlib
import functools
import inspect
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import NamedTuple

from pwjit._frontend.listing import Listing
from pwjit._native import Error

Definition = ast.FunctionDef | ast.Lambda


class File(NamedTuple):
    listing: Listing
    statements: list[ast.stmt]
    definitions: list[Definition]  # outer ones before inner ones
    last_bindings: dict[str, int]  # the last line at which a top-level `def` or `=` binds each name


def find_definition(function: FunctionType) -> tuple[File, Definition]:
    """The file that defines `function`, and the definition's node in it."""
    return _find(function.__code__, function.__code__.co_filename)


@functools.lru_cache(maxsize=1024)
def _find(code: CodeType, file_name: str) -> tuple[File, Definition]:
    """The name is part of the key because code from two files can be equal."""
    try:
        file = _parse_file(file_name, "".join(inspect.findsource(code)[0]))
        matches = [node for node in file.definitions if _defines(node, code)]
    except (OSError, SyntaxError):
        matches = []
    if not matches:
        raise Error(
            f"Python has no source for the function {code.co_qualname!r}, as happens at a "
            "plain prompt, in exec() and when its file has changed; give the kernel as text: "
            'pwjit.kernel("a * b + c") or pwjit.kernel("def f(a, b): ...")'
        )
    # Lambdas may nest, and then the innermost one that holds all the code is the one.
    node = matches[-1]
    if not any(_holds_code(module, code) for module in _compilations(file, node, code)):
        raise Error(
            f"the source of {code.co_qualname!r} in {file_name} is not the code that Python runs: "
            "the file has changed since it was imported, or an import hook rewrote it; reload the "
            "module, or give the kernel as text"
        )
    return file, node


@functools.lru_cache(maxsize=8)
def _parse_file(name: str, text: str) -> File:
    tree = ast.parse(text)
    definitions = [node for node in ast.walk(tree) if isinstance(node, Definition)]
    bindings = {name: node.lineno for node in tree.body for name in _bound_names(node)}
    return File(Listing.of_file(name, text), tree.body, definitions, bindings)


def _compilations(file: File, node: Definition, code: CodeType) -> Iterator[CodeType | None]:
    """The code around `node`, in each way that Python may have compiled it."""
    text, flags = file.listing.text, code.co_flags & __future__.annotations.compiler_flag
    yield _compile(text, flags)
    # A notebook compiles each statement alone, and `np.exp(x)` differs if np's import is not seen.
    for statement in file.statements:
        if any(part is node for part in ast.walk(statement)):
            yield _compile(ast.Module([statement], []), flags)
    if "@pytest_ar" in code.co_names:  # pytest has rewritten the function's assertions
        tree = ast.parse(text)
        sys.modules["_pytest.assertion.rewrite"].rewrite_asserts(tree, text.encode())
        yield _compile(tree, flags)


@functools.lru_cache(maxsize=8)
def _compile(source: str | ast.Module, flags: int) -> CodeType | None:
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    with contextlib.suppress(SyntaxError, RecursionError):
        module: CodeType = compile(source, "<source>", "exec", flags, dont_inherit=True)
        return module
    return None


def _holds_code(outer: object, code: CodeType) -> bool:
    return isinstance(outer, CodeType) and (
        outer == code or any(_holds_code(inner, code) for inner in outer.co_consts)
    )


def assigned_names(node: ast.AST) -> list[str]:
    """The parameters and the targets of assignments anywhere in `node`."""
    parts = list(ast.walk(node))
    return [part.arg for part in parts if isinstance(part, ast.arg)] + [
        part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)
    ]


def all_variables(node: Definition) -> set[str]:
    """Every name that is local somewhere in a function, inner functions' names included."""
    inner = (part for part in ast.walk(node) if isinstance(part, ast.FunctionDef))
    return {*assigned_names(node), *(part.name for part in inner if part is not node)}


def outside_names(code: CodeType) -> set[str]:
    """The names that a function, or one inside it, may read from outside."""
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return {*code.co_names, *code.co_freevars}.union(*map(outside_names, inner))


def _bound_names(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.FunctionDef):
        return [node.name]
    return assigned_names(node) if isinstance(node, ast.Assign | ast.AnnAssign) else []


def _defines(node: Definition, code: CodeType) -> bool:
    positional = tuple(parameter.arg for parameter in [*node.args.posonlyargs, *node.args.args])
    if positional != code.co_varnames[: code.co_argcount]:
        return False
    if isinstance(node, ast.Lambda):
        is_here = code.co_name == "<lambda>" and node.lineno == code.co_firstlineno
        return is_here and _holds_instructions(node, code)
    first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
    return node.name == code.co_name and first_line == code.co_firstlineno


def _holds_instructions(node: ast.Lambda, code: CodeType) -> bool:
    """Tells apart lambdas that start on one line."""
    start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
    places = [
        (line, column)
        for line, _, column, end_column in code.co_positions()
        if line is not None and column is not None and end_column
    ]
    return bool(places) and all(start <= place < end for place in places)
