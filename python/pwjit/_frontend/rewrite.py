"""Copies definitions out of a listing, replacing some of the names in them.

The text is cut and not printed from the syntax tree, so every character keeps its place in the
user's file, and a sum of thousands of terms needs no recursion.
"""

import ast
from collections.abc import Callable, Collection, Iterator, Sequence

from pwjit._frontend.listing import Listing, Span
from pwjit._frontend.source import Definition, assigned_names

Node = ast.stmt | ast.expr | ast.arg
# Given a dotted name, such as ["np", "exp"], and its place: the text to put there instead, if any.
Replacer = Callable[[list[str], Span], str | None]

# The language has none of these, and its parser is to be the one that says so, or reads no names.
_LEFT_ALONE = ast.ClassDef | ast.JoinedStr | ast.Try | ast.Raise | ast.SetComp | ast.DictComp
_Comprehension = ast.ListComp | ast.GeneratorExp


def start(listing: Listing, node: Node) -> int:
    return listing.offset_of_byte(node.lineno, node.col_offset)


def end(listing: Listing, node: Node) -> int:
    return listing.offset_of_byte(node.end_lineno or 0, node.end_col_offset or 0)


def default_nodes(node: Definition) -> dict[str, ast.expr]:
    positional = [*node.args.posonlyargs, *node.args.args]
    pairs = [
        *zip(reversed(positional), reversed(node.args.defaults), strict=False),
        *zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True),
    ]
    return {parameter.arg: value for parameter, value in pairs if value}


def dotted_name(node: ast.AST) -> list[str] | None:
    attributes: list[str] = []
    while isinstance(node, ast.Attribute):
        attributes.insert(0, node.attr)
        node = node.value
    return [node.id, *attributes] if isinstance(node, ast.Name) else None


def local_names(node: Definition) -> set[str]:
    """The function's own variables, and not those of functions or comprehensions in it."""
    names = set(parameter_names(node))
    pending: list[ast.AST] = list(_body(node))
    while pending:
        part = pending.pop()
        if isinstance(part, ast.FunctionDef):
            names.add(part.name)
        elif isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
            names.add(part.id)
        elif not isinstance(part, ast.Lambda | _Comprehension):
            pending += ast.iter_child_nodes(part)
    return names


def _body(node: Definition) -> Sequence[ast.AST]:
    return [node.body] if isinstance(node, ast.Lambda) else node.body


def _dotted_names(nodes: Sequence[Node]) -> Iterator[tuple[ast.expr, list[str]]]:
    """Leaves out the variables of inner functions and comprehensions."""
    pending: list[tuple[ast.AST, set[str]]] = [(node, set()) for node in nodes]
    while pending:
        node, bound = pending.pop()
        parts: Sequence[ast.AST] = ()
        if isinstance(node, ast.expr) and (path := dotted_name(node)):
            if path[0] not in bound:
                yield node, path
        elif isinstance(node, Definition):
            parts, inside = list(default_nodes(node).values()), bound | local_names(node)
            pending += [(part, inside) for part in _body(node)]
        elif isinstance(node, _Comprehension):
            parts = [node.generators[0].iter]
            inside = bound.union(*(assigned_names(each.target) for each in node.generators))
            clauses = [part for each in node.generators for part in (each.iter, *each.ifs)]
            pending += [(part, inside) for part in (node.elt, *clauses[1:])]
        elif isinstance(node, ast.AnnAssign):
            parts = [node.target, node.value] if node.value else []
        elif not isinstance(node, _LEFT_ALONE):
            parts = list(ast.iter_child_nodes(node))
        pending += [(part, bound) for part in parts]


def copy(listing: Listing, nodes: Sequence[Node], replace: Replacer) -> list[Span]:
    """The text from the first of `nodes` to the last."""
    edits = []
    for node, path in sorted(_dotted_names(nodes), key=lambda use: start(listing, use[0])):
        offset = start(listing, node)
        text = replace(path, listing.at(offset))
        if text is not None:
            edits.append((offset, end(listing, node), text))
    return listing.edited(edits, start(listing, nodes[0]), end(listing, nodes[-1]))


def expression(
    listing: Listing, node: Node, name: str, parameters: list[str], replace: Replacer
) -> list[Span]:
    """The definition of a function that returns the expression `node`."""
    offset = start(listing, node)
    return [
        listing.new_span(offset, f"def {name}({', '.join(parameters)}): return ("),
        *copy(listing, [node], replace),
        listing.new_span(offset, ")\n"),
    ]


def function(
    listing: Listing, node: Definition, name: str, defaults: dict[str, str], replace: Replacer
) -> list[Span]:
    """A definition under a new name, without decorators or annotations."""
    parameters = _parameters(listing, node, defaults, ())
    if isinstance(node, ast.Lambda):
        return expression(listing, node.body, name, parameters, replace)
    offset, first = start(listing, node), node.body[0]
    margin = listing.text[listing.offset(first.lineno) : start(listing, first)]
    return [
        listing.new_span(offset, f"def {name}({', '.join(parameters)}):\n"),
        listing.new_span(offset, margin if margin.isspace() else " "),
        *copy(listing, node.body, replace),
        listing.new_span(offset, "\n"),
    ]


def partial(
    listing: Listing,
    node: Definition,
    name: str,
    callee: str,
    defaults: dict[str, str],
    bound: dict[str, str],
) -> Span:
    """A function that calls `node`, which is named `callee`, with text for some parameters."""
    parameters = ", ".join(_parameters(listing, node, defaults, bound))
    arguments = ", ".join(f"{each}={bound.get(each, each)}" for each in parameter_names(node))
    text = f"def {name}({parameters}): return {callee}({arguments})\n"
    return listing.new_span(start(listing, node), text)


def parameter_names(node: Definition) -> list[str]:
    return [each.arg for each in (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs)]


def _parameters(
    listing: Listing, node: Definition, defaults: dict[str, str], omitted: Collection[str]
) -> list[str]:
    if starred := node.args.vararg or node.args.kwarg:
        place = listing.at(start(listing, starred))
        raise place.error(
            "a kernel's parameters must each have a name of their own, with no * or **"
        )

    def texts(parameters: list[ast.arg]) -> list[str]:
        names = [parameter.arg for parameter in parameters if parameter.arg not in omitted]
        return [f"{name}={defaults[name]}" if name in defaults else name for name in names]

    keyword_only = texts(node.args.kwonlyargs)
    return [
        *texts([*node.args.posonlyargs, *node.args.args]),
        *(["*", *keyword_only] if keyword_only else []),
    ]
