"""The ways in which a kernel behaves as a ufunc of NumPy's does.

`outputs` has the options `where` and `out`. Each other module serves one kind of container: its
`serve(kernel, inputs, options)` takes the arrays out and calls the kernel again.
"""
