"""A kernel as PyTorch's own ops, for compilers and runtimes that do not have pwjit.

The kernel's text is run on whole tensors. Where a condition is a tensor, both arms are run and
`where` chooses between them.
"""

import ast
import functools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import torch

import pwjit
from pwjit._kernel import Kernel
from pwjit._native import ABSENT, Error
from pwjit._values import DTYPE_NUMBERS
from pwjit.torch._compile._inlining import definitions
from pwjit.torch._kernels import _custom_op
from pwjit.torch._kernels._fake import empty_results
from pwjit.torch._kernels._inference import as_results, as_tuple, tensors_in
from pwjit.torch._table import _aten

Scope = dict[str, Any]

_OPERATORS: dict[type, Callable[..., Any]] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul},
    **{ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod},
    **{ast.Pow: operator.pow, ast.LShift: operator.lshift, ast.RShift: operator.rshift},
    **{ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor},
    **{ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: operator.invert},
    **{ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le},
    **{ast.Gt: operator.gt, ast.GtE: operator.ge, ast.Is: operator.is_, ast.IsNot: operator.is_not},
    ast.Not: lambda x: x.logical_not() if torch.is_tensor(x) else not x,
    ast.In: lambda x, items: x in items,
}
_CONSTANTS = {"pi": math.pi, "e": math.e, "inf": math.inf, "nan": math.nan}
_CONSTANTS |= {name: getattr(torch, name) for name in DTYPE_NUMBERS}

# The language's functions that take the arguments of PyTorch's of the same name.
_REDUCTIONS = "sum mean prod amax amin argmax argmin any all var std logsumexp softmax log_softmax"
_NAMESAKES = {name.removeprefix("special_") for name in _aten.NAMESAKES} - {"threshold"}
_NAMESAKES |= {*_REDUCTIONS.split(), "vector_norm", "pow", "square", "isfinite", "clip", "elu"}
_MEMBERS = """dtype is_floating_point real to type_as float double half bfloat16 long int bool
    detach clone contiguous unsqueeze squeeze shape"""
_LIBRARIES = ("pwjit", "np", "numpy", "math", "torch", "torch.special", "torch.nn.functional")
# Those that mean the same after `np.` or `math.`.
_UNIVERSAL = "exp expm1 log log1p log2 sqrt sin cos tan tanh erf where maximum minimum"


def decompose(kernel: Kernel) -> Callable[..., Any]:
    """A function that computes what `kernel` does with PyTorch's own ops.

    It takes the kernel's inputs by position. If the kernel cannot be written so, a call raises an
    Error that says why.
    """
    if not isinstance(kernel, Kernel):
        raise Error(f"decompose takes a kernel, not {kernel!r}")

    def decomposed(*inputs: Any) -> Any:
        missing = [ABSENT] * (len(kernel._inputs) - len(inputs))
        return as_results(_results(kernel, [*inputs, *missing], {}))

    function: Callable[..., Any] = torch.compiler.allow_in_graph(decomposed)
    return function


def decompositions() -> dict[Any, Callable[..., Any]]:
    """For `ExportedProgram.run_decompositions`, which then leaves no call of a kernel."""

    def call(description: str, *operands: Any) -> list[torch.Tensor]:
        decoded = _custom_op.decode(description)
        values = _custom_op._unpack(decoded, *operands)
        inputs, outs = _custom_op._split(decoded.kinds, values)
        if outs or "shard" in decoded.options:
            raise Error("a kernel's call with out=, or on a shard, cannot be decomposed")
        return _results(decoded.kernel, inputs, decoded.options)

    return {_custom_op.operator: call}


def _results(kernel: Kernel, inputs: Sequence[Any], options: Scope) -> list[torch.Tensor]:
    tensors = tensors_in(inputs)
    if kernel._derivations or kernel._options.get("promotion") == "numpy" or not tensors:
        raise Error(
            "a gradient, a kernel with NumPy's rules or a call with no tensor cannot be decomposed"
        )
    stored = empty_results(kernel, inputs, options.get("dtype"))
    text, (name,) = definitions((kernel,))
    interpreter = _Interpreter(text, tensors)
    given = {key: x for key, x in zip(kernel._inputs, inputs, strict=True) if x is not ABSENT}
    values = map(interpreter.as_tensor, as_tuple(interpreter.names[name](**given)))
    # Each result is a new tensor, though the kernel may return an input.
    return [
        value.expand(like.shape).to(like.device, like.dtype, copy=True)
        for value, like in zip(values, stored, strict=True)
    ]


def _where(condition: Any, first: Any, second: Any) -> Any:
    if not torch.is_tensor(condition):
        return first if condition else second
    if first is second:
        return first
    if isinstance(first, tuple):
        return tuple(_where(condition, *pair) for pair in zip(first, second, strict=True))
    if not torch.is_tensor(first) and not torch.is_tensor(second):
        raise TypeError("a choice between two numbers has no dtype in PyTorch; cast one of them")
    return torch.where(condition.bool(), first, second)


class _Interpreter:
    def __init__(self, text: str, tensors: Sequence[torch.Tensor]) -> None:
        self._tensors = tensors
        self._device = max(tensors, key=torch.Tensor.dim).device
        self.names: Scope = {}
        self._run(ast.parse(text).body, self.names)

    def as_tensor(self, value: Any, dtype: torch.dtype | None = None) -> torch.Tensor:
        return (
            value
            if torch.is_tensor(value)
            else torch.full((), value, dtype=dtype, device=self._device)
        )

    def _refuse(self, node: ast.AST, reason: object) -> NoReturn:
        line = ast.unparse(node).partition("\n")[0]
        raise Error(f"`{line}` cannot be decomposed: {reason}") from None

    def _run(self, statements: Sequence[ast.stmt], scope: Scope) -> Any:
        """Gives what is returned, or None."""
        for place, node in enumerate(statements):
            match node:
                case ast.Return(value=ast.expr() as value):
                    return self._value(value, scope)
                case ast.Assign(targets=targets, value=value):
                    result = self._value(value, scope)
                    for target in targets:
                        self._assign(target, result, scope)
                case ast.AnnAssign(target=target, value=ast.expr() as value):
                    self._assign(target, self._value(value, scope), scope)
                case ast.AugAssign(target=target, op=op, value=value):
                    self._assign(target, self._value(ast.BinOp(target, op, value), scope), scope)
                case ast.If():
                    return self._branch(node, statements[place + 1 :], scope)
                case ast.For(target=target, iter=items, body=body):
                    if any(isinstance(each, ast.Return) for each in ast.walk(node)):
                        self._refuse(node, "it may end early")
                    for item in self._value(items, scope):
                        self._assign(target, item, scope)
                        self._run(body, scope)
                case ast.With(body=body):  # which is np.errstate
                    return self._run([*body, *statements[place + 1 :]], scope)
                case ast.FunctionDef():
                    if scope is not self.names:
                        self._refuse(node, "it is an inner function; move it to the top level")
                    self._define(node)
                case ast.Expr() | ast.Pass() | ast.Assert():  # Typing has checked the assertions.
                    pass
                case _:
                    self._refuse(node, "each element may take its own number of rounds")
        return None

    def _branch(self, node: ast.If, rest: Sequence[ast.stmt], scope: Scope) -> Any:
        condition = self._value(node.test, scope)
        if not torch.is_tensor(condition):
            return self._run([*(node.body if condition else node.orelse), *rest], scope)
        returns = any(isinstance(each, ast.Return) for each in ast.walk(node))
        first, second = dict(scope), dict(scope)
        results = [
            self._run([*arm, *(rest if returns else ())], own)
            for arm, own in [(node.body, first), (node.orelse, second)]
        ]
        try:
            if returns:
                return _where(condition, *results)
            scope |= {x: _where(condition, first[x], second[x]) for x in first if x in second}
        except TypeError as error:
            self._refuse(node, error)
        return self._run(rest, scope)

    def _assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            for part, item in zip(target.elts, value, strict=True):
                self._assign(part, item, scope)
        else:
            scope[ast.unparse(target)] = value

    def _define(self, node: ast.FunctionDef) -> None:
        decorators = [ast.unparse(each) for each in node.decorator_list]
        if any("promote(" in each or "numpy" in each for each in decorators):
            self._refuse(node, "it has rules of its own for dtypes")
        has_gradient = torch.is_grad_enabled() and any(x.requires_grad for x in self._tensors)
        if has_gradient and any("derivative(" in each for each in decorators):
            self._refuse(node, "PyTorch's ops would not use this derivative")
        arguments = node.args
        names = [each.arg for each in (*arguments.posonlyargs, *arguments.args)]
        defaults = dict(zip(reversed(names), reversed(arguments.defaults), strict=False))

        def function(*values: Any, **keywords: Any) -> Any:
            scope = {name: self._value(value, {}) for name, value in defaults.items()}
            return self._run(node.body, scope | dict(zip(names, values, strict=False)) | keywords)

        if arguments.kwonlyargs:
            self._refuse(node, "it has keyword-only parameters")
        self.names[node.name] = function

    def _value(self, node: ast.expr, scope: Scope) -> Any:
        try:
            return self._evaluate(node, scope)
        except (TypeError, RuntimeError, KeyError, AttributeError) as error:
            self._refuse(node, str(error).partition("\n")[0])

    def _evaluate(self, node: ast.expr, scope: Scope) -> Any:
        value = functools.partial(self._value, scope=scope)
        match node:
            case ast.Constant():
                return node.value
            case ast.Tuple() | ast.List():
                return tuple(map(value, node.elts))
            case ast.Name() | ast.Attribute():
                return self._named(node, scope)
            case ast.UnaryOp():
                return _OPERATORS[type(node.op)](value(node.operand))
            case ast.BinOp():
                return _OPERATORS[type(node.op)](value(node.left), value(node.right))
            case ast.Compare():
                sides = list(map(value, [node.left, *node.comparators]))
                tests = (_OPERATORS[type(x)](*sides[i : i + 2]) for i, x in enumerate(node.ops))
                return functools.reduce(operator.and_, tests)
            case ast.BoolOp(op=op, values=[head, *tail]):
                first, rest = value(head), ast.BoolOp(op, tail) if tail[1:] else tail[0]
                if not torch.is_tensor(first):
                    return first if bool(first) == isinstance(op, ast.Or) else value(rest)
                arms = first, value(rest)
                return _where(first, *(arms if isinstance(op, ast.Or) else arms[::-1]))
            case ast.IfExp():
                if not torch.is_tensor(condition := value(node.test)):
                    return value(node.body if condition else node.orelse)
                return _where(condition, value(node.body), value(node.orelse))
            case ast.Subscript():
                items, place = value(node.value), value(node.slice)
                if isinstance(items, tuple) and isinstance(place, int):
                    return items[place]
            case ast.Call():
                keywords = {str(each.arg): value(each.value) for each in node.keywords}
                function, arguments = value(node.func), list(map(value, node.args))
                if isinstance(function, torch.dtype):
                    return self._cast(arguments[0], function)
                return function(*arguments, **keywords)
        self._refuse(node, "PyTorch has no op with just that meaning")

    def _named(self, node: ast.Name | ast.Attribute, scope: Scope) -> Any:
        *prefix, name = path = ast.unparse(node).split(".")
        if not prefix and (name in scope or name in self.names):
            return scope[name] if name in scope else self.names[name]
        library = ".".join(prefix)
        if isinstance(node, ast.Attribute) and (path[0] in scope or library not in _LIBRARIES):
            owner = self._value(node.value, scope)
            if name in (*_MEMBERS.split(), *_REDUCTIONS.split()):
                return getattr(owner, name)
            if name in _NAMESAKES - {"where", "polygamma"}:
                return functools.partial(self._apply, name, owner)
        elif name in _CONSTANTS:
            return _CONSTANTS[name]
        elif library in ("", "pwjit") and name in self._builtins():
            return self._builtins()[name]
        elif name in (_UNIVERSAL.split() if library in ("np", "numpy", "math") else _NAMESAKES):
            return functools.partial(self._apply, name)
        self._refuse(node, "PyTorch has no op with just that meaning")

    def _builtins(self) -> Scope:
        def extreme(name: str, *values: Any) -> Any:
            return functools.reduce(functools.partial(self._apply, name), values)

        def index(dim: int) -> torch.Tensor:
            sizes = frame()[dim:]
            return (
                torch.arange(sizes[0], device=self._device)
                .view(-1, *[1] * len(sizes[1:]))
                .expand(frame())
            )

        def frame() -> Any:
            return torch.broadcast_shapes(*(tensor.shape for tensor in self._tensors))

        return {
            **{"range": range, "len": len, "unlikely": lambda x: x, "cast": self._cast},
            **{"index": index, "size": lambda dim: self.as_tensor(frame()[dim], torch.int64)},
            **{name: functools.partial(extreme, f"{name}imum") for name in ("max", "min")},
        }

    def _cast(self, value: Any, dtype: torch.dtype) -> torch.Tensor:
        return self.as_tensor(value, dtype).to(dtype)

    def _apply(self, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        tensors = tensors_in([*arguments, *keywords.values()])
        if not tensors:
            fields = [*map(repr, arguments), *(f"{key}={x!r}" for key, x in keywords.items())]
            return pwjit.kernel(f"{name}({', '.join(fields)})")().item()
        if name == "where":
            return _where(*arguments)
        if name in _REDUCTIONS.split() and arguments[1:2] == (None,):
            arguments = arguments[0], tuple(range(arguments[0].dim())), *arguments[2:]
        if name in ("var", "std") and arguments[1:] and isinstance(arguments[1], int):
            arguments = arguments[0], [arguments[1]], *arguments[2:]  # or it would be `unbiased`
        names = name, f"special_{name}", f"linalg_{name}"
        op = next(filter(None, (getattr(torch.ops.aten, each, None) for each in names)))
        try:
            return op(*arguments, **keywords)
        except RuntimeError:  # Many ops take only tensors.
            return op(*self._as_tensors(arguments), **keywords)

    def _as_tensors(self, values: Sequence[Any]) -> Iterator[torch.Tensor]:
        first = tensors_in(values)[0]
        return (self.as_tensor(each, torch.result_type(first, each)) for each in values)
