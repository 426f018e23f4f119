"""A user's kernel inside PyTorch: its operator, gradients, batching, sharding and tracing."""
