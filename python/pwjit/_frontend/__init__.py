"""Turns a Python function into text in the kernel language, and notices when that goes stale.

`source` finds the function's definition, `names` says what its names stand for, and `translate`
joins it and its helpers into a `listing`, out of pieces that `rewrite` cuts. `guards` and `dynamo`
watch what it has captured.
"""
