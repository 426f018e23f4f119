"""What the array libraries that differentiate kernels share.

The gradient of a table that many indices read is finished by the library's scatter-add. After an
output for each wanted input, a gradient kernel has two for each such look-up: the gradient of the
rows that it read, and their numbers. A row is the table's last dimensions, as many as the first of
those outputs has more than the second.
"""

from collections.abc import Callable, Iterator

from pwjit._kernel import Kernel
from pwjit._native import MAX_OPERANDS


def groups(wanted: tuple[int, ...], operand_count: int) -> list[tuple[int, ...]]:
    """Splits the inputs whose gradients are wanted among kernels that have room for them."""
    room = max((MAX_OPERANDS - operand_count) // 2, 1)  # the rest is for indices
    return [wanted[start : start + room] for start in range(0, len(wanted), room)]


def differentiated(gradient: Kernel) -> Kernel:
    """The kernel, perhaps a gradient too, that this one is the gradient of."""
    kernel = gradient._primal()
    for derivation in gradient._derivations[:-1]:
        kernel = kernel._gradient(*derivation)
    return kernel


def scatters(
    gradient: Kernel, count: int, count_outputs: Callable[[Kernel], int]
) -> Iterator[tuple[int, int]]:
    """For each look-up, the output of its table's gradient, and the first of its own two.

    The gradient has `count` outputs, and `count_outputs` tells that of one with the same inputs.
    """
    wanted, given, sums = gradient._derivations[-1]
    primal = differentiated(gradient)
    first = len(wanted)
    for output, i in enumerate(wanted):
        if first == count:
            return
        if output == len(wanted) - 1:
            end = count
        else:
            end = first + count_outputs(primal._gradient((i,), given, sums)) - 1
        yield from ((output, each) for each in range(first, end, 2))
        first = end
