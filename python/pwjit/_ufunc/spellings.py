"""The parts of a kernel's text that a container may give a meaning of its own.

A method is spelt ".mean", a function of NumPy's "np.mean", an operator as `ast` names it, such as
"Div", a subscript "[]", and a slice that has a step "::".
"""

import ast
from collections.abc import Collection, Iterator
from typing import NamedTuple

from pwjit._frontend import rewrite
from pwjit._frontend.names import is_in_library
from pwjit._frontend.translate import imported_names
from pwjit._kernel import Kernel
from pwjit._native import Error, KernelValueError

_USUAL_NAMES = {"np": "numpy", "jnp": "jax.numpy"}


class Use(NamedTuple):
    spelling: str
    node: ast.expr | ast.AugAssign  # of a method, its call
    call: ast.Call | None
    is_last: bool  # it is in the text's last statement, which gives the results


def find(kernel: Kernel, spellings: Collection[str] | None = None) -> list[Use]:
    if "spellings" not in kernel._memo:
        try:
            module = ast.parse(kernel._listing().text)
        except (SyntaxError, RecursionError) as error:
            raise Error(f"Python cannot parse this text ({error}); pass np.asarray(x)") from None
        imports = _USUAL_NAMES | imported_names(module.body)
        last = module.body[-1]
        last = last.body[-1] if isinstance(last, ast.FunctionDef) else last
        final = set(ast.walk(last)) if isinstance(last, ast.Return | ast.Expr) else set()
        calls = [node for node in ast.walk(module) if isinstance(node, ast.Call)]
        call_of: dict[ast.AST, ast.Call]
        call_of = {part: call for call in calls for part in (call, call.func)}
        kernel._memo["spellings"] = [
            Use(spelling, node, call_of.get(node), node in final)
            for node in ast.walk(module)
            if isinstance(node, ast.expr | ast.AugAssign)
            for spelling in _spell(node, imports)
        ]
    uses: list[Use] = kernel._memo["spellings"]
    return [use for use in uses if spellings is None or use.spelling in spellings]


def _spell(node: ast.AST, imports: dict[str, str]) -> Iterator[str]:
    def full_name(part: ast.AST) -> str:
        first, *rest = rewrite.dotted_name(part) or [""]
        return ".".join([imports.get(first, first), *rest])

    match node:
        case ast.Call(func=ast.Attribute() as callee) if not is_in_library(full_name(callee)):
            yield f".{callee.attr}"
        case ast.Name() | ast.Attribute() if full_name(node).startswith("numpy."):
            yield full_name(node).replace("numpy.", "np.")
        case ast.BinOp() | ast.AugAssign():
            yield type(node.op).__name__
        case ast.Compare():
            yield from (type(op).__name__ for op in node.ops)
        case ast.Subscript() if getattr(node.value, "attr", None) != "shape":
            yield "[]"
        case ast.Slice(step=ast.expr()):
            yield "::"


def refuse(kernel: Kernel, spellings: Collection[str], reason: str) -> None:
    """If the text has any of them."""
    refuse_uses(kernel, find(kernel, spellings), reason)


def refuse_uses(kernel: Kernel, uses: list[Use], reason: str) -> None:
    if uses:
        listing = kernel._listing()
        place = listing.at(min(rewrite.start(listing, use.node) for use in uses))
        raise KernelValueError(*place.error(reason).args)
