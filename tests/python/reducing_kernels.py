"""Random kernels that reduce, each with its arguments and with what NumPy makes of its text.

A kernel grows a statement at a time, and NumPy runs each statement as it is written. Inputs are
small integers, and most statements keep them so. Such values are *exact*, and only they decide
conditions.
"""

import math
import textwrap
import warnings

import numpy as np

MOST_ELEMENTS = 400_000
SMALL = [0, 1, 1, 1, 2, 2, 3, 3, 4, 5, 5, 7, 8, 16, 17, 33]
LARGE = [2, 3, 64, 130, 256, 257, 600, 1000, 4099, 20_001, 70_000]

HELPERS = """\
def pick(c, x, y):
    if c > 1:
        return x
    if c < 0:
        return 1
    else:
        return y

def centred(x, dim):
    return x - amax(x, dim, keepdim=True)

def dot(x, y, dim, keepdim=False):
    return sum(x * y, dim, keepdim)

def both(x, y, dim):
    return x + y, dot(centred(x, dim), y, dim)

"""

# {t} is the new variable, {x} and {y} are earlier ones, and {c} is an exact one. {d} is any of the
# dimensions of {x}, {e} another choice of them, {i} is a single one and {k} is keepdim.
EXACT = [
    "{t} = {x} + {y}",
    "{t} = {x} * {y} - {c}",
    "{t} = where({c} > 0, {x}, {y})",
    "{t} = maximum({x}, {y}) * s",
    "{t} = {x} * 0 + 1",
    "{t} = {x} + cast(index({p}), T)",
    "{t} = {x} - cast(size({p}), T)",
    "{t} = sum({x}, {d}, keepdim={k})",
    "{t} = sum({x}, {i})",
    "{t} = sum({x} * {y}, {d}, keepdim={k})",
    "{t} = np.sum({x} - {y}, axis={d}, keepdims={k})",
    "{t} = sum({x} * 0 + s, {d}, keepdim={k})",
    "{t} = sum({x} + cast(index({p}) % 3, T), {d}, keepdim={k})",
    "{t} = {x} - sum({x}, {d}, keepdim=True)",
    "{t} = {y} - sum({x}, {d}, keepdim=True)",
    "{t} = sum(amax({x} + {y}, {d}, keepdim=True) - {x}, {e}, keepdim={k})",
    "{t} = sum({x}, {d}, keepdim=True) + sum({x} + {y}, {e}, keepdim=True)",
    "{t} = amax({x}, {d}, keepdim={k})",
    "{t} = amin({x} - {y}, {d}, keepdim={k})",
    "{t} = ({x} + {y}).max({d})",
    "{t} = cast(argmax({x} * 0 + {c}, {i}, keepdim={k}), T)",
    "{t} = cast(argmin({c}), T)",
    "{t} = cast(any({x} * 0 + {c} > 2, {d}, keepdim={k}), T)",
    "{t} = cast(all({x} * 0 + {c} > -3, {d}, keepdim={k}), T)",
    "{t} = cast(count_nonzero({x} * 0 + {c}, {d}), T)",
    "{t} = prod(cast(where({x} * 0 + {c} > 0, 1, -1), T), {d}, keepdim={k})",
    "{t} = centred({x}, {d})",
    "{t} = dot({x}, {y}, {d}, keepdim={k})",
    "_, {t} = both({x}, {y}, {d})",
    """
    {t} = {x} + {y}
    if sum({c}) > 0:
        {t} = {t} - sum({x}, {d}, keepdim=True)
    """,
    """
    if s > 2:
        {t} = sum({x} + {y}, {d}, keepdim={k})
    elif sum({c}) % 2 == 0:
        {t} = amax({x} - {y}, {d}, keepdim={k})
    else:
        {t} = sum({x} * {y}, {d}, keepdim={k})
    """,
    """
    {t} = {x}
    for n in range(2):
        {t} = {t} - amax({t} + {y}, {d}, keepdim=True) + n
    """,
    """
    {t} = {x} + {y}
    for n in range(3):
        if sum({c}) % 3 == n:
            break
        {t} = {y} - amax({t}, {d}, keepdim=True) + {x}
    """,
    """
    {t} = {x}
    for dim in ({d}, {e}):
        {t} = amax({t}, dim, keepdim=True) - {t}
    """,
    """
    {t} = {x} - {y}
    for n in range(s):
        {t} = {t} + {y}
    """,
]

# Conditions that vary by element, and how NumPy has to say them.
BY_ELEMENT = {
    "{t} = {x} if {c} > 0 else {y}": "{t} = where({c} > 0, {x}, {y})",
    "{t} = cast(sum(2 if {c} > 0 else 2), T)": "{t} = cast(sum({c} * 0 + 2), T)",
    "{t} = pick({c}, {x} + {y}, {y})": "{t} = where({c} > 1, {x} + {y}, where({c} < 0, 1, {y}))",
    "{t} = ({x}, {y}, 3)[int64({c}) % 3]": (
        "{t} = where({c} % 3 == 0, {x}, where({c} % 3 == 1, {y}, 3))"
    ),
    "{t} = cast(sum({c} > 0 or True), T)": "{t} = cast(sum({c} * 0 + 1), T)",
    "{t} = {x} if {c} > 0 > 1 else {y}": "{t} = where({c} * 0, {x}, {y})",
    "{t} = cast({c} not in (), T)": "{t} = {c} * 0 + 1",
    "{t} = {c} and {x}": "{t} = where({c} != 0, {x}, 0)",
    "{t} = sum({x} if {c} > 0 else 2, {d}, keepdim={k})": (
        "{t} = sum(where({c} > 0, {x}, 2), {d}, keepdim={k})"
    ),
    """
    {t} = {x}
    if {c} > 1:
        {t} = {t} + 1
    elif unlikely({c} < -1):
        {t} = {y}
    """: "{t} = where({c} > 1, {x} + 1, where({c} < -1, {y}, {x}))",
    """
    {t} = {x}
    for n in range(3):
        if {c} <= n:
            break
        {t} += {y}
    """: "{t} = {x} + clip({c}, 0, 3) * {y}",
    """
    {t} = {c} % 7
    while {t} > 2:
        {t} -= 3
    """: "{t} = {c} % 7 % 3",
}

INEXACT = [
    "{t} = mean({x}, {d}, keepdim={k})",
    "{t} = {x} * rsqrt(mean({x} * {x}, {d}, keepdim=True) + 1) * {y}",
    "{t} = softmax({x} + {y}, {i})",
    "{t} = logsumexp({x}, {d}, keepdim={k})",
    "{t} = var({x} + {y}, {d}, keepdim={k}, correction=0)",
    "{t} = sum(exp(tanh({x}) * tanh({y})), {d}, keepdim={k})",
]


def logsumexp(x, axis, keepdims):
    shift = np.max(x, axis, keepdims=True)
    total = np.log(np.sum(np.exp(x - shift), axis, keepdims=True)) + shift
    return total if keepdims else np.squeeze(total, axis)


def exact_sum(x, axis, keepdims):
    if x.dtype == np.float32 and np.abs(x).sum(axis, np.float64).max(initial=0) >= 2**24:
        raise ValueError("the sum would depend on its order")
    return np.sum(x, axis, keepdims=keepdims)


def numpy_names(dtype, inputs):
    """The kernel language's names, on whole arrays."""

    def reduction(function):
        return lambda x, dim=None, keepdim=False, **more: function(x, dim, keepdims=keepdim, **more)

    def frame():
        return np.broadcast_shapes(*(x.shape for x in inputs))

    def index(dim):
        if math.prod(frame()) > MOST_ELEMENTS:
            raise ValueError("the frame is too large")
        return np.indices(frame())[dim]

    names = {name: getattr(np, name) for name in ["where", "maximum", "clip", "exp", "tanh"]}
    for name in [
        "amax",
        "amin",
        "argmax",
        "argmin",
        "any",
        "all",
        "count_nonzero",
        "prod",
        "mean",
        "var",
    ]:
        names[name] = reduction(getattr(np, name))
    names |= {
        "np": np,
        "T": dtype,
        "sum": reduction(exact_sum),
        "logsumexp": reduction(logsumexp),
        "softmax": lambda x, dim: np.exp(x - logsumexp(x, dim, True)),
        "rsqrt": lambda x: 1 / np.sqrt(x),
        "cast": lambda x, to: np.asarray(x).astype(to),
        "index": index,
        "size": lambda dim: frame()[dim],
    }
    return names


class RandomKernel:
    """`text` takes `inputs` and then `scalar`, and should return `outputs`."""

    helpers = HELPERS
    by_element = BY_ELEMENT

    def __init__(self, seed, differentiable=False):
        self.random = np.random.default_rng(seed)
        self.dtype = self.pick([np.float64, np.float64, np.float32, np.float32, np.int64])
        self.differentiable = differentiable  # so that its inputs need not be integers
        if differentiable:
            self.dtype = np.float64
        self.inputs = [self.choose_values(shape) for shape in self.choose_shapes()]
        self.scalar = self.pick([1, 2, 3])
        parameters = [f"a{i}" for i in range(len(self.inputs))]
        self.values = self.numpy_names() | {"s": self.scalar}
        exec(self.helpers, self.values)
        self.values |= zip(parameters, self.inputs, strict=True)
        self.variables, self.exact, self.lines = parameters[:], set(parameters), []

        # A kernel with no reduction would give every output one shape.
        self.add_statement("{t} = sum({x}, {d}, keepdim={k})")
        templates = self.choose_templates()
        for _ in range(self.random.integers(1, 8)):
            self.add_statement(self.pick(templates))
        results = [self.variables[-1]] + [
            self.pick(self.variables) for _ in range(self.pick([0, 1, 3]))
        ]
        self.outputs = [np.asarray(self.values[name]) for name in results]
        body = textwrap.indent("\n".join([*self.lines, f"return {', '.join(results)}"]), "    ")
        head = (
            f"T = {self.dtype.__name__}\n\n{self.helpers}def kernel({', '.join(parameters)}, s):\n"
        )
        self.text = head + body + "\n"

    def numpy_names(self):
        return numpy_names(self.dtype, self.inputs)

    def choose_templates(self):
        templates = EXACT + [*BY_ELEMENT] * 2 + INEXACT * 2 * (self.dtype == np.float64)
        if self.differentiable:  # which takes loops that can be unrolled
            return [t for t in templates if "while" not in t and "range(s)" not in t]
        return templates

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def choose_shapes(self):
        """Most are parts of one shape. The others have its extents, in any order."""
        extents = LARGE if self.random.random() < 0.35 else SMALL
        least = MOST_ELEMENTS // 3 if extents is LARGE else 0
        whole = [MOST_ELEMENTS + 1]
        while not least <= math.prod(whole) <= MOST_ELEMENTS:
            pool = [self.pick(extents) for _ in range(self.pick([1, 2, 4, 4]))]
            whole = [self.pick(pool) for _ in range(self.pick([1, 2, 2, 2, 3, 3, 4, 5]))]
        shapes = [whole]
        for _ in range(self.pick([0, 1, 2, 3])):
            shape = self.random.permutation(whole) if self.random.random() < 0.25 else whole
            shape = shape[self.pick([0, 0, self.random.integers(len(whole) + 1)]) :]
            shapes.append([1 if self.random.random() < 0.3 else extent for extent in shape])
        return [tuple(shapes[i]) for i in self.random.permutation(len(shapes))]

    def choose_values(self, shape):
        """Now and then they repeat along a dimension, as those of a broadcast view do."""
        distinct = [min(extent, 1) if self.random.random() < 0.07 else extent for extent in shape]
        return np.broadcast_to(self.random.integers(-3, 4, distinct), shape).astype(self.dtype)

    def choose_dims(self, rank):
        if rank == 0 or self.random.random() < 0.1:
            return None
        dims = [-1 - int(d) for d in self.random.permutation(rank)]
        return dims[0] if self.random.random() < 0.7 else tuple(dims[: self.pick([1, 2, 2, 3])])

    def choose_fields(self):
        x = self.pick(self.variables[-2:] + self.variables)
        y = self.pick(self.variables[-2:] + self.variables)
        exact = [name for name in self.variables if name in self.exact]
        c = self.pick(exact[: len(self.inputs)] if self.differentiable else exact)
        rank = np.ndim(self.values[x])
        return {
            "t": f"t{len(self.variables)}",
            "x": x,
            "y": y,
            "c": c,
            "d": self.choose_dims(rank),
            "e": self.choose_dims(rank),
            "i": int(self.random.integers(-rank, rank)) if rank else 0,
            "k": self.pick([False, True]),
            "p": self.pick([-1, -1, 0, -2]),
        }

    def run(self, template, fields):
        """The statement's value. It raises what NumPy raises."""
        used = [self.values[fields[name]] for name in "xyc" if f"{{{name}}}" in template]
        if math.prod(np.broadcast_shapes(*map(np.shape, used))) > MOST_ELEMENTS:
            raise ValueError("the value is too large")
        if template in self.by_element and np.ndim(self.values[fields["c"]]) == 0:
            raise ValueError(
                "the condition might be a constant, which drops a branch and its shape"
            )
        # Every branch must be one that NumPy could take, since the kernel's types cover them all.
        if "amax" in template and not all(np.size(value) for value in used):
            raise ValueError("a maximum of nothing")
        with warnings.catch_warnings(action="error"):
            exec(
                textwrap.dedent(self.by_element.get(template, template)).format(**fields),
                self.values,
            )
        return self.values[fields["t"]]

    def add_statement(self, template):
        for _ in range(20):
            fields = self.choose_fields()
            try:
                value = self.run(template, fields)
            except (ValueError, IndexError, RuntimeWarning):
                continue
            name = fields["t"]
            self.lines.append(textwrap.dedent(template).strip().format(**fields))
            self.variables.append(name)
            used = {fields[key] for key in "xy" if f"{{{key}}}" in template}
            if template not in INEXACT and used <= self.exact:
                self.exact.add(name)
            if np.abs(value).max(initial=0) > 200:
                bounded = f"{name} % 19 - 9" if name in self.exact else f"tanh({name} / 1000)"
                self.lines.append(f"{name} = {bounded}")
                exec(self.lines[-1], self.values)
            return
