"""Random functions full of branches, loops and early exits, against Python running the same text.

Compiled code and the interpreter share the front end and lowering, so comparing those two with each
other cannot find a fault there. Python shares nothing with them.
"""

import os
import random

import numpy as np
import pytest

import pwjit

COUNT = int(os.environ.get("PWJIT_TEST_EXAMPLES", "250"))
LOCALS = ["p", "q", "r"]


class Author:
    """Writes functions whose values stay small and whose loops end."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.loops = 0
        self.helpers = []

    def number(self, names, depth=2):
        pick = self.random.choice
        if depth == 0 or self.random.random() < 0.3:
            return pick([*names, *names, str(self.random.randint(-3, 9))])
        a, b = self.number(names, depth - 1), self.number(names, depth - 1)
        forms = [f"({a} {pick('+-*^&')} {b})", f"({a} // ({b} | 1))"]
        forms += [f"({a} if {self.test(names, depth - 1)} else {b})", f"({a}, 4, {b})[{a} % 3]"]
        forms += [f"{helper}({a} % 50, {b} % 50, s)[{pick('01')}]" for helper in self.helpers]
        return pick(forms)

    def test(self, names, depth=1):
        a, b = self.number(names, depth), self.number(names, 0)
        simple = self.random.choice([f"{a} < {b}", f"{a} % 3 == 0", f"0 < {a} <= {b}", "s > 2"])
        if depth == 0 or self.random.random() < 0.6:
            return simple
        other = self.test(names, depth - 1)
        return self.random.choice(
            [f"({simple} and {other})", f"({simple} or not {other})", f"unlikely({simple})"]
        )

    def assignment(self, names):
        # Now and then to a name that has no first value, and so may be unassigned.
        first, second = self.random.sample([*LOCALS, *LOCALS, "late"], 2)
        if self.random.random() < 0.2:
            return [f"{first}, {second} = {self.number(names)} % 97, {self.number(names)} % 89"]
        return [f"{first} = {self.number(names)} % 101"]

    def branch(self, names, depth, in_loop):
        lines = []
        for keyword in ["if"] + ["elif"] * self.random.choice([0, 0, 1, 2]):
            lines += [f"{keyword} {self.test(names)}:", *self.block(names, depth, in_loop)]
        if self.random.random() < 0.5:
            lines += ["else:", *self.block(names, depth, in_loop)]
        return lines

    def loop(self, names, depth):
        self.loops += 1
        i, bound = f"i{self.loops}", f"{self.number(names, 1)} % 5"
        head = self.random.choice(
            [
                [f"for {i} in range({bound}):"],
                [f"for {i} in range({bound}, -2, -2):"],
                [f"for {i} in range(3):"],
                [f"for {i} in (2, {self.number(names, 0)}, 7):"],
                [f"{i} = 0", f"while {i} < {bound}:", f"    {i} += 1"],
                [f"{i} = 0", "while True:", f"    {i} += 1", f"    if {i} > {bound}: break"],
            ]
        )
        return head + self.block([*names, i], depth, True)

    def block(self, names, depth, in_loop):
        lines = []
        for _ in range(self.random.randint(1, 3)):
            choice = self.random.random() if depth else 0
            if choice < 0.45:
                lines += self.assignment(names)
            elif choice < 0.8:
                lines += self.branch(names, depth - 1, in_loop)
            else:
                lines += self.loop(names, depth - 1)
        exits = [self.leave(names)] + ["break", "continue"] * in_loop
        if self.random.random() < 0.3:
            lines.append(self.random.choice(exits))
        return ["    " + line for line in lines]

    def leave(self, names):
        late = " + late" if self.random.random() < 0.03 else ""
        return f"return {self.number(names)} % 1009{late}, p + 101 * q + 10201 * r"

    def function(self, name, depth):
        names = ["a", "b", "s", *LOCALS]
        lines = [f"def {name}(a, b, s):", "    p, q, r = a, 1, s", "    if False: late = 0"]
        lines += self.block(names, depth, False) + self.block(names, depth, False)
        lines.append("    " + self.leave(names))
        self.helpers.append(name)
        return "\n".join(lines) + "\n"


@pytest.mark.parametrize(("backend", "count"), [("interpreter", COUNT // 2), ("llvm", COUNT // 25)])
def test_kernels_compute_what_python_does(backend, count):
    a, b = np.random.default_rng(0).integers(-6, 12, (2, 43))
    compared = 0
    for seed in range(count):
        author = Author(f"{backend}{seed}")
        text = (author.function("helper", 1) if seed % 2 else "") + author.function("f", 3)
        scope = {"unlikely": bool}
        exec(text, scope)
        kernel = pwjit.kernel(text, backend=backend)
        for s in (1, 4):
            try:
                got = np.stack(kernel(a, b, s), axis=1).tolist()
            except pwjit.Error as error:
                assert "'late'" in str(error), text
                break
            # If a name that the kernel accepted is unassigned after all, Python raises here.
            assert got == [
                list(scope["f"](int(x), int(y), s)) for x, y in zip(a, b, strict=True)
            ], text
        else:
            compared += 1
    assert compared > count / 2
