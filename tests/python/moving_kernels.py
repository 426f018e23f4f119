"""Random kernels that look up and shift, among the statements of those that reduce."""

import numpy as np
from reducing_kernels import RandomKernel

# Besides the fields of those: {a} is an input, {n} the extent of {x} along {i}, {h} any dimension
# of {a} and {m} its extent, {j} a second one of {x}, {o} and {q} are offsets, and {b} is a border.
LOOK_UPS = [
    "{t} = take({x}, among({c}, {n}), {i})",
    "{t} = take({x} * {y}, among({c}, 2), {i}) + 1",
    "{t} = take({x}, int32({c}) * 5, {i}, mode='wrap')",
    "{t} = np.take({x}, int8({c}) * 2, axis={i}, mode='clip')",
    "{t} = take({x}, int64({c}) * 3, {i}, fill=s)",
    "{t} = take({x}, uint8({c} % 5), mode='wrap')",
    "{t} = take({x} + {y}, among({c}, 3))",
    "{t} = {x}[among({c}, len({x}))]",
    "{t} = {x}[..., among({c}, 1)] * 2",
    "{t} = {x}[:, among({c}, 2)]",
    "{t} = {x}[among({c}, len({x})), among({c} + 1, 2)]",
    "{t} = {x}[among({c}, 2), :, among(amax({c}), 2)]",
    "{t} = {x}[None, ..., -1, None] + {y}[0]",
    "{t} = {x}[s - 2] * {x}[:, None]",
    "{t} = take_along_dim({x}, among({c}, {n}), {i})",
    "{t} = take_along_dim({x} - {y}, among({x} * 0 + {c}, {n}), {i})",
    "{t} = take_along_dim(centred({x}, {d}), among({x} * 0 + {c}, {n}), {i})",
    "{t} = take(sum({x}, {j}, keepdim=True), int64({c}), {i}, mode='wrap')",
    "{t} = sum(take({x}, among({c}, {n}), {i}), {d}, keepdim={k})",
    "{t} = cast(searchsorted((-2, -2, 0, 1, 1, 3, 4, 9, 20), {c}, right={k}), T) + {x}",
]

# Those that have a gradient.
OF_INPUTS = [
    "{t} = take({a}, among({c}, {m}), {h})",
    "{t} = {a}[among({c}, len({a}))] * {y}",
    "{t} = {a}[among({c}, len({a})), among({c} + 1, 2)]",
    "{t} = take({a}, int64({c}) * 3, {h}, fill=s)",
    "{t} = take({a}, uint8({c} % 5), mode='wrap')",
    "{t} = take_along_dim({a}, among({c}, {m}), {h})",
    "{t} = {x}[..., -1] * {y}[0]",
]
ONCE_EACH = (
    "{t} = take_along_dim({x} * {x}, among(sum({c} + {x} * 0 > 0, {i}, keepdim=True), {n}), {i})"
)

SHIFTS = [
    "{t} = roll({x}, {o}, {i})",
    "{t} = roll({x} * {y}, s, {i}) - roll({x}, -s * {q}, {j})",
    "{t} = np.roll({x} + {y}, ({o}, {q}), axis=({i}, {j}))",
    "{t} = roll({x}, {n} // 2, {i}) * {y} + {x}",
    "{t} = roll({x}, {o})",
    "{t} = roll({x}, int64(sum({c})), {i})",
    "{t} = shift({x}, {o}, {i})",
    "{t} = shift({x} - {y}, s * {q}, {i}, fill=amax({c}))",
    "{t} = shift({x}, {o}, {i}, mode={b})",
    "{t} = shift(shift({x}, {o}, {i}, mode={b}) + {y}, {q}, {j}, 2)",
    "{t} = shift(shift({x}, {o}, {i}, fill=s), {q}, {i}, mode={b})",
    "{t} = shift({x}, 1, {i}, mode={b}) + shift({x}, -1, {i}, mode={b}) - 2 * {x}",
    "{t} = sum({x} * shift({x}, {o}, {i}, mode={b}), {d}, keepdim={k})",
    "{t} = roll(centred({x}, {d}), {o}, {i})",
    """
    {t} = {x}
    for n in range(2):
        {t} = {t} - roll({t}, n + 1, {i})
    """,
]

UNDER_CONDITIONS = {
    "{t} = roll({a}, {o}, {h}) if {c} > 0 else {y}": (
        "{t} = where({c} > 0, roll({a}, {o}, {h}), {y})"
    ),
    "{t} = take({a}, int64({c})) if {c} in (0, 1) else {y}": (
        "{t} = where({c} == 0, take({a}, 0), where({c} == 1, take({a}, 1), {y}))"
    ),
}

HELPERS = """\
def among(c, n):
    return int64(c) % (2 * n) - n

"""


def take(x, indices, dim=None, mode="raise", fill=None):
    extent = np.size(x, dim)
    if np.size(indices) * np.size(x) > 400_000 * extent:
        raise ValueError("the value is too large, or the table is empty")
    if fill is None:
        return np.take(x, indices, dim, mode=mode)
    padded = np.concatenate([x, np.full_like(np.take(x, [0], dim), fill)], dim)
    is_inside = (indices >= -extent) & (indices < extent)
    return np.take(padded, np.where(is_inside, indices % extent, extent), dim)


def shift(x, offset, dim, fill=0, mode="constant"):
    extent = np.shape(x)[dim]
    widths = [(0, 0)] * np.ndim(x)
    widths[dim] = max(offset, 0), max(-offset, 0)
    padded = np.pad(x, widths, mode, **({"constant_values": fill} if mode == "constant" else {}))
    return np.take(padded, np.arange(extent) + max(-offset, 0), dim)


class MovingKernel(RandomKernel):
    helpers = RandomKernel.helpers + HELPERS
    by_element = RandomKernel.by_element | UNDER_CONDITIONS

    def numpy_names(self):
        names = super().numpy_names()
        for name in ["roll", "int8", "uint8", "int32", "int64"]:
            names[name] = getattr(np, name)
        return names | {
            "take": take,
            "shift": shift,
            "take_along_dim": np.take_along_axis,
            "searchsorted": lambda t, x, right: np.searchsorted(t, x, "right" if right else "left"),
        }

    def choose_templates(self):
        """The frame leaves out what is only looked up in, so kernels that read it only shift."""
        others = super().choose_templates()
        others = [self.pick(others) for _ in range(12)]
        if self.random.random() < 0.3:
            return SHIFTS * 2 + others + ["{t} = {x} + cast(index({p}), T)"] * 8
        look_ups = OF_INPUTS * 3 if self.differentiable else LOOK_UPS + OF_INPUTS
        others = [t for t in others if "{p}" not in t]
        return look_ups + SHIFTS + [ONCE_EACH, *UNDER_CONDITIONS] * 2 + others

    def choose_fields(self):
        fields = super().choose_fields()
        a = int(self.random.integers(len(self.inputs)))
        own, table = np.shape(self.values[fields["x"]]) or (1,), self.inputs[a].shape or (1,)
        h = int(self.random.integers(len(table)))
        extent = own[fields["i"]]
        return fields | {
            "a": f"a{a}",
            "h": h,
            "m": table[h],
            "n": extent,
            "j": int(self.random.integers(-len(own), 0)),
            "o": self.pick([1, -1, 2, -3, 0, extent, 1 - extent, extent // 2, 2 * extent + 1, -70]),
            "q": self.pick([1, -1, 5, -2]),
            "b": self.pick(["'edge'", "'reflect'", "'wrap'"]),
        }

    def run(self, template, fields):
        used = [self.values[fields[name]] for name in "xya" if f"{{{name}}}" in template]
        if template in LOOK_UPS + OF_INPUTS + SHIFTS + [ONCE_EACH, *UNDER_CONDITIONS]:
            if not all(map(np.ndim, used)):
                raise ValueError("a table has no dimensions")
            if (
                "[" in template
                and max(map(np.size, used)) * np.size(self.values[fields["c"]]) > 1e7
            ):
                raise ValueError("the value might be too large")
        value = super().run(template, fields)
        if np.size(value) > 400_000 or np.ndim(value) > 12:
            raise ValueError("the value is too large")
        if template == ONCE_EACH and np.size(value) * fields["n"] != np.size(used[0]):
            raise ValueError("an element is read twice, so only an input would have a gradient")
        return value
