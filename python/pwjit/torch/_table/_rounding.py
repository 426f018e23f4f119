"""Makes an op on narrow floats round where PyTorch's own kernel does.

That kernel converts its tensors to the op's dtype, computes in float32, and rounds the result. It
may round a scalar to the op's dtype too, or keep it in float32. On a CPU, for instance, bfloat16
`x + 0.7` rounds 0.7 and `x * 0.7` does not. The choice differs from op to op and from device to
device, so the op is tried: if nudging a scalar by less than half a step changes nothing, it is
rounded.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from pwjit._values import literal

# For an op's scalars, in order. Every narrow float holds these, and they are valid for every op.
_SCALARS = (0.21875, 0.4375, 0.875, 1.75)
# For its tensors. These meet each scalar exactly, also when another scalar multiplies them.
_ELEMENTS = (*_SCALARS, 0.5, 1.0, 2.0, 4.0, *(1.13**power for power in range(-32, 24)))

Attempt = Callable[[Mapping[str, Any]], Sequence[torch.Tensor]]


def narrow_dtype(operands: Sequence[Any], result: torch.dtype) -> torch.dtype | None:
    """The dtype of an op that gives `result`, if it is a narrow one."""
    dtype = torch.result_type(operands[0], operands[-1]) if result == torch.bool else result
    is_float = dtype.is_floating_point or dtype.is_complex
    return dtype if is_float and dtype.to_real().itemsize < 4 else None


def operand_texts(operands: Mapping[str, Any], dtype: torch.dtype, attempt: Attempt) -> list[str]:
    """Each operand as the op sees it, with "{}" for its value. `attempt` runs the op on others."""
    exact = _unrounded_scalars(operands, dtype, attempt)
    texts = []
    for name, value in operands.items():
        is_complex = value.is_complex() if torch.is_tensor(value) else isinstance(value, complex)
        widened = "complex64({})" if is_complex else "float32({})"
        if _is_bool(value):
            texts.append("{}")
        elif name in exact or is_complex > dtype.is_complex or _has_dtype(value, dtype):
            texts.append(widened)
        else:
            narrow = literal(dtype if is_complex else dtype.to_real())
            is_double = isinstance(value, float) or _has_dtype(value, torch.float64)
            source = "{}" if is_double and _rounds_once(dtype, value) else widened
            texts.append(widened.format(f"cast({source}, {narrow})"))
    return texts


def _rounds_once(dtype: torch.dtype, like: Any) -> bool:
    """Whether PyTorch casts a float64 straight to that dtype. Its older releases go by float32."""
    past_a_tie = 1 + torch.finfo(dtype).eps / 2 + 2**-40
    device = like.device if torch.is_tensor(like) else "cpu"
    number = torch.tensor(past_a_tie, dtype=torch.float64, device=device)
    return bool(number.to(dtype.to_real()).item() > 1)


def rounded(expression: str, dtypes: Sequence[torch.dtype]) -> str:
    """The expression, with each of its results cast to its dtype."""
    if len(dtypes) == 1:
        return f"cast({expression}, {literal(dtypes[0])})"
    return ", ".join(rounded(f"({expression})[{i}]", [dtype]) for i, dtype in enumerate(dtypes))


def _unrounded_scalars(
    operands: Mapping[str, Any], dtype: torch.dtype, attempt: Attempt
) -> set[str]:
    tensors = {name: value for name, value in operands.items() if torch.is_tensor(value)}
    varied = [name for name, tensor in tensors.items() if tensor.dim()]
    varied = varied or [name for name, tensor in tensors.items() if tensor.dtype == dtype]
    scalars = [name for name in operands if name not in varied and not _is_bool(operands[name])]
    values = dict(zip(scalars, _SCALARS, strict=False))

    def bits(numbers: Mapping[str, float]) -> list[list[int]]:
        samples = {name: _elements(tensors[name], turn) for turn, name in enumerate(varied)}
        samples |= {name: _scalar(operands[name], number) for name, number in numbers.items()}
        return [result.flatten().view(torch.uint8).tolist() for result in attempt(samples)]

    def is_unrounded(name: str) -> bool:
        nudge = 0.49 * torch.finfo(dtype).eps * values[name] / _SCALARS[-1]
        above, below = ({**values, name: values[name] + sign * nudge} for sign in (1, -1))
        return bits(above) != bits(below)

    return set(filter(is_unrounded, scalars)) if varied else set()


def _elements(like: torch.Tensor, turn: int) -> torch.Tensor:
    """Each of an op's tensors gets them in another order, so that none cancels another."""
    elements = [*_ELEMENTS, *(-element for element in _ELEMENTS)]
    elements = elements[11 * turn :] + elements[: 11 * turn]
    if like.dtype == torch.bool:
        elements = [element > 0 for element in elements]
    return torch.tensor(elements, dtype=torch.float32, device=like.device).to(like.dtype)


def _scalar(like: Any, number: float) -> Any:
    """A 0-d integer could not hold the number, and a float is converted by the same rule."""
    if not torch.is_tensor(like):
        return number
    dtype = like.dtype if like.is_floating_point() or like.is_complex() else torch.float32
    return torch.tensor(number, dtype=dtype, device=like.device)


def _is_bool(value: Any) -> bool:
    return isinstance(value, bool) or _has_dtype(value, torch.bool)


def _has_dtype(value: Any, dtype: torch.dtype) -> bool:
    return isinstance(value, torch.Tensor) and value.dtype == dtype
