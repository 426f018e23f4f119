"""Random draws that follow PyTorch's generator."""

import torch


def draw_seed(device: torch.device | str | int) -> torch.Tensor:
    """A new seed for one call of a kernel, from PyTorch's default generator for `device`.

    It is a 0-d int64 tensor on that device. Give the kernel 0 as its offset.
    """
    # Checkpointing, the compilers, vmap and CUDA graphs all know this op to be random.
    return torch.randint(2**63 - 1, (), dtype=torch.int64, device=device)
