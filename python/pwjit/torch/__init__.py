"""pwjit inside PyTorch: a `torch.compile` backend, and kernels for eager's pointwise ops."""
