"""Seeded random PyTorch programs, with views, mutation, aliasing, narrow floats and gradients.

Their pointwise arithmetic is only of the kind that has one right answer, so results are compared
exactly. Sums have one too, given their order, and so have the ops that are made of them.
"""

import random
import warnings
from typing import NamedTuple

import torch

DTYPES = [torch.bfloat16, torch.bfloat16, torch.float16, torch.float32, torch.float64]
SHAPES = [
    (2, 3, 2, 2),
    (2, 3, 2, 2),
    (2, 1, 3, 2),
    (3, 3),
    (4, 4),
    (4, 6),
    (2, 3, 4),
    (1, 2, 4),
    (5,),
    (),
]
# Some that no narrow float holds, and some that Python takes for equal. Tensors hold them too.
NUMBERS = [0.7, -0.7, 0.1, 0.3, 1.3, 3, -2, 0.001, 257, 0.0, -0.0, 0, 1, 1.0, True]
BOUNDS = [0.1, 0.3, 0.7, 1.3]

# In these, a, b and c are tensors, s and t are numbers, p is a positive one and d is a dimension.
POINTWISE = [
    *("{a} + {b}", "{a} - {b}", "{a} * {b}", "{a} * {b}", "{a} / ({b}.abs() + 1)"),
    *("{a} + {s}", "{s} - {a}", "{a} * {s}", "({a} + {s}) * {b}", "{a} * {s} + {b} * {t}"),
    *("-{a}", "{a}.abs()", "{a}.floor()", "{a}.sign()", "{a}.square()", "{a}.relu()"),
    *("{a} > {s}", "{a} == {s}", "{a} <= {b}", "{a} * ({b} >= {s})", "{a}.maximum({b})"),
    *("torch.where({a} < {s}, {b}, {c})", "torch.where({a} != {s}, {b}, {t})"),
    *("{a}.masked_fill({b} > {s}, {t})", "{a}.clamp(-{p}, {p})", "{a}.clamp(min={b})"),
    *("F.hardtanh({a}, -{p}, {p})", "F.threshold({a}, {p}, {s})", "F.leaky_relu({a}, {p})"),
    *("F.hardshrink({a}, {p})", "F.softshrink({a}, {p})", "{a}.fmod({p})", "{a} % {p}"),
    "{a}.copysign(-0.0) * {b} + {a}.copysign(0.0)",
    *("{a}.to({dtype})", "{a}.to({dtype}, memory_format=torch.contiguous_format)"),
    *("{a}.clone()", "{a}.contiguous()", "{a}.contiguous(memory_format=torch.channels_last)"),
]
VIEWS = [
    *("{a}.transpose(0, -1)", "{a}.movedim({d}, -1)", "{a}[1:]", "{a}[..., ::2]", "{a}[0]"),
    *("{a}[..., :1]", "{a}.unsqueeze({d})", "{a}.expand_as({b})", "{a}.view_as({a})"),
    *("{a}.reshape(-1)", "{a}.reshape_as({b})", "{a}.detach()", "{a}.diagonal()"),
    *("{a}.unflatten({d}, (2, -1))", "{a}.flatten(0, 1)", "{a}.reshape(-1, 2)", "{a}.squeeze()"),
    *("{a}.reshape(3, -1)", "{a}.mT", "{a}.chunk(2, {d})[1]", "{a}[..., 2:]", "{a}[..., -2:]"),
    *("{a}.unbind({d})[-1]", "{a}.t().t()", "({a} + 1).as_strided((3,), (1,))"),
]
OTHERS = [
    *("{a}.roll(1, {d})", "{a}.roll(1, {d}) * {s}", "({a}.roll(1, 0) + {b}).contiguous()"),
    *("{a}.amax({d}, True)", "{a}.sort({d}, stable=True)[0]", "F.dropout({a}, training=False)"),
    *("{a}.cummax({d})[0]", "{a} * torch.rand_like({a})", "{a} @ {b}.mT", "F.max_pool2d({a}, 1)"),
    *("F.conv2d({a}, {b})", "F.pixel_unshuffle({a}, 2)", "F.interpolate({a}, scale_factor=2)"),
    *("{a} * {b}.shape[0]", "{a}.frexp()[1]", "({a} * 1j + {b}).conj().imag", "{a}.long() // 2"),
]
REDUCTIONS = [
    *("{a}.sum({d})", "{a}.sum({d}, True)", "{a}.sum()", "{a}.sum((0, -1))", "{a}.mean({d}, True)"),
    *("{a} - {b}.mean({d}, True)", "{a} * ({a} * {b}).sum({d})", "{a}.sum({d}, dtype={dtype})"),
    *(
        "{a}.expand_as({b}).sum({d})",
        "{a}.amin({d})",
        "{a}.max()",
        "{a}.argmax({d})",
        "{a}.argmin()",
    ),
    *("{a}.max({d})[1]", "{a}.min({d}, True)[0]", "({a} > {s}).any({d})", "{a}.all()"),
    *("({a} > {s}).sum({d})", "{a}.var({d}, correction=0)", "torch.var_mean({a}, {d})[1]"),
    *("{a}.norm(dim={d})", "{a}.prod({d})", "{a}.softmax({d})", "{a}.log_softmax({d})"),
    *("{a}.logsumexp({d})", "F.layer_norm({a}, {a}.shape[-1:])", "F.group_norm({a}, 1)"),
    *("F.layer_norm({a}, {b}.shape, {b}, {c})", "F.rms_norm({a}, {a}.shape[-1:])"),
    *("F.batch_norm({a}, None, None, training=True)", "F.mse_loss({a}, {b})"),
    *("F.smooth_l1_loss({a}, {b})", "F.huber_loss({a}, {b}, reduction='none')"),
    "F.nll_loss({a}, {b}.argmax(1), {c}.flatten()[:3].detach(), reduction='sum')",
    "F.cross_entropy({a}, {b}.argmax(1), ignore_index=1)",
]
PARTS = [
    *("torch.stack([{a} * {s}, -{b}, {a}])[1:] + {a}", "F.pad(-{a}, (1, 1))[..., 1:-1] * {a}"),
    *("torch.cat([{a} + 1, {b}, {a}], {d}).t().cummax(0)[0]", "torch.stack([-{a}, {b}])[1] * {a}"),
    *("torch.cat([{a}, {b}], {d})", "torch.cat([{a} * {s}, {b}], {d})", "F.pad({a}, (1, 0))"),
    *("torch.cat([{a}, -{b}, {c} + 1], {d})", "torch.stack([{a}.abs(), {b}], {d}) * {s}"),
    *("torch.cat([-{a}.chunk(2, -1)[1], {a}.chunk(2, -1)[0]], -1) * {b}", "{a}.repeat(2, 1)"),
    *("torch.cat([-{a}[..., 2:], {a}[..., :2]], -1) * {b}", "({a} * {b})[1:] + {s}"),
    *("torch.cat([{a}.new_empty(0), {a}], {d})", "F.pad({a} * {b}, (1, 2, 0, 1), value={s})"),
    *("{a}.tril()", "{a}.triu(1) * {b}", "torch.full_like({a}, {s})", "{a}.new_ones(2, 1) * {b}"),
    *("{a} * torch.arange({a}.shape[-1], device={a}.device)", "torch.zeros_like({a}) + {b}"),
    "{a}.masked_fill(torch.arange(2, 2 + {a}.shape[-2], device={a}.device)[:, None] > 2, {s})",
]
LOOK_UPS = [
    *("{a}[[1, 0]]", "{a}[({b} > {s}).long()]", "{a}[:, -({b} > {s}).long()]", "{a}[..., [-1, 0]]"),
    *("{a}[({b} > 0).long(), ({c} > 0).long()]", "{a}[[0, 1], :, [1, 1]]", "{a}.flip({d})"),
    *("{a}.gather({d}, {b}.argmax({d}, True))", "({a} * {s}).gather({d}, ({b} > 0).long())"),
    *("F.embedding(({b} > {s}).long(), {a})", "{a}.index_select({d}, ({b} > 0).int().flatten())"),
]
MUTATIONS = [
    *(
        "{a}[1:].copy_({b}[1:] * {s})",
        "{a}.index_put_((torch.tensor([1], device={a}.device),), {b}[0])",
    ),
    *("{a}.mul_({s})", "{a}.add_({b})", "{a}.mul_({b})", "{a}.copy_({b})", "{a}.relu_()"),
    *("{a}.clamp_(-{p}, {p})", "{a}[0].sub_({s})", "{a}.detach().mul_(3)", "{a}.fill_({s})"),
    *("{a}.masked_fill_({b} < {s}, {t})", "F.hardtanh_({a}, -{p}, {p})", "{a}.transpose_(0, -1)"),
    *("torch.mul({b}, {c}, out={a})", "{a}[..., 0].copy_({b}[..., -1])"),
]


class Program(NamedTuple):
    seed: int
    device: str
    lines: list[str]
    results: list[str]

    def inputs(self):
        """New tensors at each call, with the same values, layouts and aliasing."""
        draw = random.Random(self.seed)
        shape, dtype = draw.choice(SHAPES), draw.choice(DTYPES)
        tensors = []
        for _ in range(3):
            if tensors and draw.random() < 0.1:
                tensors.append(draw.choice([tensors[0], tensors[0].view(tensors[0].shape)]))
                continue
            own_shape = shape if draw.random() < 0.8 else shape[draw.randint(1, 4) :]
            own_dtype = dtype if draw.random() < 0.8 else draw.choice([*DTYPES, torch.int32])
            tensor = random_tensor(draw, own_shape, own_dtype, self.device)
            tensors.append(tensor.requires_grad_(draw.random() < 0.5 and own_dtype in DTYPES))
        # Unlike a leaf, the result of an op may be changed in place.
        return [x.clone() if x.requires_grad and draw.random() < 0.3 else x for x in tensors]

    def function(self):
        scope = {"torch": torch, "F": torch.nn.functional}
        exec(str(self), scope)
        return scope["program"]

    def __str__(self):
        lines = [*self.lines, f"return {', '.join(self.results)},"]
        return "def program(x0, x1, x2):\n" + "".join(f"    {line}\n" for line in lines)


def random_tensor(draw, shape, dtype, device):
    """Its dimensions lie in memory in any order, and it may have gaps."""
    order = draw.choice([list(range(len(shape))), draw.sample(range(len(shape)), len(shape))])
    if len(shape) == 4 and draw.random() < 0.5:
        order = [0, 2, 3, 1]
    step = draw.choice([1, 1, 1, 2])
    count = torch.Size(shape).numel() * step
    values = [draw.choice([draw.choice(NUMBERS), draw.uniform(-2, 2)]) for _ in range(count)]
    memory = torch.tensor(values, dtype=torch.float64).to(device, dtype)[::step]
    permuted = memory.view([shape[d] for d in order])
    return permuted.permute([order.index(d) for d in range(len(shape))]).detach()


def generate(seed, device):
    """Each statement is kept only if eager PyTorch accepts the program with it."""
    draw = random.Random(f"statements {seed}")
    program = Program(seed, device, [], [])
    names = ["x0", "x1", "x2"]
    length = draw.randint(3, 10)
    while len(program.lines) < length:
        (forms,) = draw.choices(
            [POINTWISE, VIEWS, REDUCTIONS, PARTS, LOOK_UPS, OTHERS, MUTATIONS],
            [10, 5, 4, 3, 2, 2, 3],
        )
        expression = draw.choice(forms).format(
            **{key: draw.choice([names[-1], *names]) for key in "bc"},
            **{key: draw.choice(NUMBERS) for key in "st"},
            a=draw.choice(names if forms is MUTATIONS else [names[-1], draw.choice(names)]),
            p=draw.choice(BOUNDS),
            d=draw.choice([0, 1, -1]),
            dtype=draw.choice(DTYPES),
        )
        name = f"t{len(program.lines)}"
        longer = Program(seed, device, [*program.lines, f"{name} = {expression}"], [*names, name])
        # The CPU goes first, since an index that is out of range would make a GPU unusable.
        if _is_valid(longer._replace(device="cpu")) and (device == "cpu" or _is_valid(longer)):
            program = longer
            names += [] if forms is MUTATIONS else [name]
    results = dict.fromkeys([names[-1], *draw.sample(names, 2)])
    return program._replace(results=list(results))


def _is_valid(program):
    try:
        with warnings.catch_warnings(action="error"):
            results = [y.clone() for y in program.function()(*program.inputs())]
    except (RuntimeError, IndexError, TypeError, ValueError, Warning):
        return False
    return 0 < results[-1].numel() < 500


def observe(program, wrap=lambda function, inputs: function):
    """All that the caller of `wrap(function, inputs)` could see, by name.

    Some inputs and results are changed in place between the forward and backward passes.
    """
    draw = random.Random(f"caller {program.seed}")
    inputs = program.inputs()
    function = wrap(program.function(), inputs)
    sources = [x for x in inputs if x.is_leaf and x.requires_grad]
    sources += [torch.autograd.graph.get_gradient_edge(x) for x in inputs if not x.is_leaf]
    torch.manual_seed(program.seed)
    results = function(*inputs)

    tensors = dict(zip(["x0", "x1", "x2"], inputs, strict=True))
    tensors |= {f"result {name}": y for name, y in zip(program.results, results, strict=True)}
    addresses = [tensor.untyped_storage().data_ptr() for tensor in tensors.values()]
    seen = {"aliasing": [addresses.index(address) for address in addresses]}
    for name, tensor in tensors.items():
        seen |= _describe(name, tensor)

    for tensor in tensors.values():
        if draw.random() < 0.15:
            tensor.detach()[(0,) * tensor.dim()].fill_(5)
    ends = [y for y in results if y.requires_grad]
    if ends:
        weights = [random_tensor(draw, y.shape, y.dtype, y.device) for y in ends]
        try:
            slopes = torch.autograd.grad(ends, sources, weights, allow_unused=True)
        except Exception as error:
            return seen | {"backward": str(error)}
        seen["backward"] = "ran"
        for place, slope in enumerate(slopes):
            seen |= {} if slope is None else _describe(f"gradient {place}", slope)
    return seen


def _describe(name, tensor):
    """A stride has no meaning along a size of 1, and `maximum` may give either zero."""
    strides = [step for size, step in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]
    values = [repr(value + 0) for value in tensor.flatten().tolist()]
    return {name: (tensor.dtype, tensor.shape, values), f"strides of {name}": strides}
