"""The `torch.compile` backend, which fuses a graph's pointwise ops into kernels."""
