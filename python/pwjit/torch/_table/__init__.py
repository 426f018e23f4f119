"""What each aten op is in the kernel language. The backend and the eager ops share it."""
