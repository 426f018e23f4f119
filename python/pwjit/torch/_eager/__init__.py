"""Kernels in the place of eager PyTorch's own, for `enable` and for vendors' devices."""
