"""Random draws that follow PyTorch's generator."""

import ast
import functools
from collections import defaultdict

import torch

# The language's functions that draw, each with how many parameters come before its seed.
_DRAWS = {"randbits": 0, "rand": 0, "randn": 0, "dropout": 2}
_STATE = ("seed", "offset", "stream")


def draw_seed(device: torch.device | str | int) -> torch.Tensor:
    """A new seed for one call of a kernel, from PyTorch's default generator for `device`.

    It is a 0-d int64 tensor on that device. Give the kernel 0 as its offset.
    """
    # Checkpointing, the compilers, vmap and CUDA graphs all know this op to be random.
    return torch.randint(2**63 - 1, (), dtype=torch.int64, device=device)


def _names_in(*nodes: ast.AST) -> set[str]:
    return {each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name)}


@functools.lru_cache(maxsize=256)
def seed_sources(text: str) -> list[set[str]]:
    """For each draw in a kernel's text, the names that its seed, offset and stream come from.

    It follows assignments and arguments. Variables of one name count as one, whatever their scope.
    """
    nodes = list(ast.walk(ast.parse(text)))
    functions = {node.name: node.args for node in nodes if isinstance(node, ast.FunctionDef)}
    sources: dict[str, set[str]] = defaultdict(set)
    draws: list[set[str]] = []

    def assign(target: ast.expr, value: ast.expr) -> None:
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            for pair in zip(target.elts, value.elts, strict=False):
                assign(*pair)
        else:
            for name in _names_in(target):
                sources[name] |= _names_in(value)

    def call(node: ast.Call) -> None:
        name = ast.unparse(node.func)
        keywords = {str(keyword.arg): keyword.value for keyword in node.keywords}
        if name in functions:
            parameters = [
                each.arg for each in (*functions[name].posonlyargs, *functions[name].args)
            ]
            for parameter, value in (*zip(parameters, node.args, strict=False), *keywords.items()):
                sources[parameter] |= _names_in(value)
        elif (first := _DRAWS.get(name.rpartition(".")[2])) is not None:
            named = [keywords[each] for each in _STATE if each in keywords]
            draws.append(_names_in(*node.args[first:], *named))

    for node in nodes:
        match node:
            case ast.Assign(targets, value):
                for target in targets:
                    assign(target, value)
            case (
                ast.AugAssign(target, _, value)
                | ast.AnnAssign(target, _, ast.expr() as value)
                | ast.For(target, value)
            ):
                assign(target, value)
            case ast.Call():
                call(node)
    for names in draws:
        while more := set().union(*(sources[name] for name in names)) - names:
            names |= more
    return draws
