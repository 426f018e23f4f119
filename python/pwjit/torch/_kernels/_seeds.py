"""Whether each of a kernel's random draws is seeded from one of some given inputs.

The text is run on sets in place of numbers. A value's set holds `_MARKED` if it is computed from
one of those inputs, and any function that it may be. With the input `s` marked, this has one draw
that is seeded so and one that is not:

    def noise(x): return randn(x, 0)
    def f(x, s): return x + noise(s + 1) + noise(7)

Both arms of a branch are taken, and their results are merged.
"""

import ast
import contextlib
import functools
from collections import ChainMap
from collections.abc import Iterable, Mapping, MutableMapping

# The language's functions that draw, each with how many parameters come before its seed.
DRAWS = {"randbits": 0, "rand": 0, "randn": 0, "dropout": 2}
_STATE = ("seed", "offset", "stream")
_MARKED = "<marked>"

Atoms = frozenset[str | ast.FunctionDef]  # `_MARKED`, names in `DRAWS`, and the text's functions
Value = Atoms | tuple["Value", ...]
Scope = MutableMapping[str, Value]

_NOTHING: Atoms = frozenset()


@functools.lru_cache(maxsize=256)
def is_seeded_from(text: str, inputs: frozenset[str]) -> bool:
    """True if every draw has a seed, offset or stream that is computed from one of `inputs`."""
    module = ast.parse(text.removeprefix("\ufeff"))
    marked: dict[str, Value] = dict.fromkeys(inputs, frozenset([_MARKED]))
    flow = _Flow()
    flow.run(module.body, flow.globals)
    last = module.body[-1]
    if isinstance(last, ast.Expr) and not isinstance(last.value, ast.Constant):
        flow.evaluate(last.value, ChainMap(marked, flow.globals))
    else:
        functions = [each for each in module.body if isinstance(each, ast.FunctionDef)]
        for kernel in [each for each in functions if not _is_derivative(each)][-1:]:
            flow.call(kernel, (), marked)
    return not flow.has_other_draw


def _is_derivative(function: ast.FunctionDef) -> bool:
    names = (ast.unparse(each).partition("(")[0] for each in function.decorator_list)
    return any(name.endswith("derivative") for name in names)


def _flat(values: Iterable[Value]) -> Atoms:
    return _NOTHING.union(*(_flat(each) if isinstance(each, tuple) else each for each in values))


def _merged(a: Value, b: Value) -> Value:
    if isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
        return tuple(map(_merged, a, b))
    return _flat([a, b])


def _library_value(name: str) -> Atoms:
    return frozenset([name] if name in DRAWS else [])


class _Flow:
    def __init__(self) -> None:
        self.globals: Scope = {}
        self.has_other_draw = False
        self._results: dict[object, Value] = {}  # by a function and its arguments

    def call(
        self, function: ast.FunctionDef, arguments: Iterable[Value], keywords: Mapping[str, Value]
    ) -> Value:
        signature = function.args
        names = [each.arg for each in (*signature.posonlyargs, *signature.args)]
        defaults = dict(zip(reversed(names), reversed(signature.defaults), strict=False))
        for each, default in zip(signature.kwonlyargs, signature.kw_defaults, strict=True):
            defaults |= {each.arg: default} if default else {}
        scope: dict[str, Value] = dict.fromkeys(names, _NOTHING)
        scope |= {name: self.evaluate(default, self.globals) for name, default in defaults.items()}
        scope |= {**dict(zip(names, arguments, strict=False)), **keywords}
        key = function, *scope.items()
        if key not in self._results:
            self._results[key] = _NOTHING  # an arm that the compiler drops may call it again
            returned = self.run(function.body, ChainMap(scope, self.globals))
            self._results[key] = functools.reduce(_merged, returned) if returned else _NOTHING
        return self._results[key]

    def run(self, statements: Iterable[ast.stmt], scope: Scope) -> list[Value]:
        """What those may return."""
        returned: list[Value] = []
        for statement in statements:
            match statement:
                case ast.FunctionDef(name):
                    scope[name] = frozenset([statement])
                case ast.ImportFrom(_, names):
                    scope.update({x.asname or x.name: _library_value(x.name) for x in names})
                case ast.Assign(targets, source):
                    value = self.evaluate(source, scope)
                    for target in targets:
                        self._assign(target, value, scope)
                case ast.AnnAssign(target, _, ast.expr() as source):
                    self._assign(target, self.evaluate(source, scope), scope)
                case ast.AugAssign(target, _, source):
                    self._assign(target, self._combine([target, source], scope), scope)
                case ast.Return(ast.expr() as source):
                    returned.append(self.evaluate(source, scope))
                case ast.If(test, body, otherwise):
                    self.evaluate(test, scope)
                    arm: dict[str, Value] = {}
                    returned += self.run(body, ChainMap(arm, scope))
                    returned += self.run(otherwise, scope)
                    self._merge_into(scope, arm)
                case ast.With(_, body):
                    returned += self.run(body, scope)
                case ast.For() | ast.While():
                    returned += self._loop(statement, scope)
        return returned

    def _loop(self, loop: ast.For | ast.While, scope: Scope) -> list[Value]:
        """Runs rounds until one changes no variable."""
        while True:
            assigned: dict[str, Value] = {}
            inner = ChainMap(assigned, scope)
            if isinstance(loop, ast.For):
                self._assign(loop.target, self._combine([loop.iter], scope), inner)
            else:
                self.evaluate(loop.test, scope)
            returned = self.run(loop.body, inner)
            if not self._merge_into(scope, assigned):
                return returned

    def _merge_into(self, scope: Scope, assigned: Mapping[str, Value]) -> bool:
        """True if that changes a variable."""
        merged = {name: _merged(scope.get(name, new), new) for name, new in assigned.items()}
        is_changed = any(scope.get(name) != value for name, value in merged.items())
        scope.update(merged)
        return is_changed

    def _assign(self, target: ast.expr, value: Value, scope: Scope) -> None:
        if isinstance(target, ast.Name):
            scope[target.id] = value
        elif isinstance(target, ast.Tuple | ast.List):
            if not isinstance(value, tuple) or len(value) != len(target.elts):
                value = (_flat([value]),) * len(target.elts)
            for item, part in zip(target.elts, value, strict=True):
                self._assign(item, part, scope)

    def evaluate(self, node: ast.expr, scope: Scope) -> Value:
        match node:
            case ast.Name(name):
                return scope.get(name, _library_value(name))
            case ast.Attribute(owner, "real" | "imag"):
                return self.evaluate(owner, scope)
            case ast.Attribute(_, name):  # such as pwjit.rand, or x.dtype, which has no data
                return _library_value(name)
            case ast.Tuple(items) | ast.List(items):
                return tuple([self.evaluate(item, scope) for item in items])
            case ast.Subscript(owner, index):
                value = self.evaluate(owner, scope)
                if isinstance(value, tuple):
                    with contextlib.suppress(ValueError, TypeError, IndexError):
                        item: Value = value[ast.literal_eval(index)]
                        return item
                return _flat([value, self.evaluate(index, scope)])
            case ast.IfExp(test, first, second):
                self.evaluate(test, scope)
                return _merged(self.evaluate(first, scope), self.evaluate(second, scope))
            case ast.Call():
                return self._evaluate_call(node, scope)
            case ast.Lambda(signature, body):  # Its arguments are not followed, and have no marks.
                names = (each.arg for each in ast.walk(signature) if isinstance(each, ast.arg))
                self._combine(filter(None, [*signature.defaults, *signature.kw_defaults]), scope)
                return self.evaluate(body, ChainMap(dict.fromkeys(names, _NOTHING), scope))
            case ast.ListComp(element, clauses) | ast.GeneratorExp(element, clauses):
                inner: Scope = ChainMap({}, scope)
                for clause in clauses:
                    self._assign(clause.target, self._combine([clause.iter], inner), inner)
                return _flat([self.evaluate(element, inner)])
        return self._combine(ast.iter_child_nodes(node), scope)

    def _combine(self, nodes: Iterable[ast.AST], scope: Scope) -> Atoms:
        """The value of an operation on those. A long sum takes no recursion."""
        pending, values = list(nodes), []
        while pending:
            node = pending.pop()
            if isinstance(node, ast.BinOp):
                pending += [node.left, node.right]
            elif isinstance(node, ast.expr):
                values.append(self.evaluate(node, scope))
        return _flat(values)

    def _evaluate_call(self, node: ast.Call, scope: Scope) -> Value:
        arguments = [self.evaluate(each, scope) for each in node.args]
        keywords = {str(each.arg): self.evaluate(each.value, scope) for each in node.keywords}
        # A method, such as x.sum(), is of the value before the dot. A module there has no marks.
        owner = (
            [self.evaluate(node.func.value, scope)] if isinstance(node.func, ast.Attribute) else []
        )
        combined = _flat([*owner, *arguments, *keywords.values()])
        results: list[Value] = []
        for callee in self._combine([node.func], scope):
            if isinstance(callee, ast.FunctionDef):
                results.append(self.call(callee, arguments, keywords))
            elif callee in DRAWS:
                named = [keywords[name] for name in _STATE if name in keywords]
                self.has_other_draw |= _MARKED not in _flat([*arguments[DRAWS[callee] :], *named])
                results.append(combined)
        if results:
            return functools.reduce(_merged, results)
        # A function that goes to map, reduce or partial may be called on any of the other values.
        for function in combined - {_MARKED}:
            if isinstance(function, ast.FunctionDef):
                self.call(function, [combined - {function}] * len(function.args.args), {})
            else:
                self.has_other_draw |= _MARKED not in combined
        return combined
