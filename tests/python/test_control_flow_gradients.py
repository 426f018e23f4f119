"""Gradients of random functions with branches, loops and early exits, against Python running the
same text on dual numbers. Python computes no arm that it does not take, and so no stray NaN."""

import math
from dataclasses import dataclass

import torch
from test_control_flow import COUNT, LOCALS, Author

import pwjit


@dataclass
class Dual:
    value: float
    slope: complex = 0  # by a in the real part, and by b in the imaginary

    def __add__(self, other):
        return Dual(self.value + lift(other).value, self.slope + lift(other).slope)

    def __mul__(self, other):
        other = lift(other)
        return Dual(self.value * other.value, self.slope * other.value + other.slope * self.value)

    def __lt__(self, other):
        return self.value < lift(other).value

    def __gt__(self, other):
        return self.value > lift(other).value

    __radd__, __rmul__ = __add__, __mul__


def lift(x):
    return x if isinstance(x, Dual) else Dual(x)


def on_duals(function, derivative):
    return lambda x: Dual(function(lift(x).value), derivative(lift(x).value) * lift(x).slope)


PYTHON = {
    "unlikely": bool,
    "atan": on_duals(math.atan, lambda x: 1 / (1 + x * x)),
    "sqrt": on_duals(math.sqrt, lambda x: 0.5 / math.sqrt(x)),
}


class SmoothAuthor(Author):
    """Its loops have constant bounds, and its tests no ties."""

    def number(self, names, depth=2):
        pick = self.random.choice
        if depth == 0 or self.random.random() < 0.2:
            return pick(names)
        a, b = self.number(names, depth - 1), self.number(names, depth - 1)
        forms = [f"({a} + -0.7 * {b})", f"atan({a} * {b})", f"(sqrt({a}) if {a} > 0.013 else {b})"]
        forms += [f"({a} if {self.test(names, depth - 1)} else {b})"]
        forms += [f"{helper}(a * {a}, b + {b}, s)[{pick('01')}]" for helper in self.helpers]
        return pick(forms)

    def test(self, names, depth=1):
        simple = f"{self.number(names, depth)} < {self.random.uniform(-1, 2)}"
        if depth == 0 or self.random.random() < 0.6:
            return simple
        return self.random.choice([f"({simple} or {self.test(names, 0)})", f"unlikely({simple})"])

    def assignment(self, names):
        return [f"{self.random.choice(LOCALS)} = 2 * atan(a + {self.number(names)})"]

    def loop(self, names, depth):
        self.loops += 1
        i = f"i{self.loops}"
        heads = [[f"for {i} in range(3):"], [f"for {i} in (2, b):"]]
        heads += [[f"{i} = 0", f"while {i} < 2 and {self.test(names)}:", f"    {i} += 1"]]
        heads += [[f"{i} = 0", "while True:", f"    {i} += 1", f"    if {i} > 2: break"]]
        return self.random.choice(heads) + self.block([*names, i], depth, True)

    def leave(self, names):
        return f"return b * {self.number(names)}, a * p + q * r"


def test_gradients_are_those_of_dual_numbers():
    torch.manual_seed(0)
    a, b = (x.requires_grad_() for x in torch.randn(2, 12, dtype=torch.float64))
    for seed in range(COUNT // 5):
        author = SmoothAuthor(seed)
        text = (author.function("helper", 1) if seed % 2 else "") + author.function("f", 3)
        scope = dict(PYTHON)
        exec(text, scope)
        first, second = pwjit.kernel(text, backend="interpreter" if seed % 25 else None)(a, b, 0.5)
        found = torch.complex(*torch.autograd.grad((first + 3 * second).sum(), (a, b)))
        pairs = zip(a.tolist(), b.tolist(), strict=True)
        results = [scope["f"](Dual(x, 1), Dual(y, 1j), 0.5) for x, y in pairs]
        expected = torch.tensor([(y + 3 * z).slope for y, z in results], dtype=found.dtype)
        torch.testing.assert_close(found, expected, msg=text)
