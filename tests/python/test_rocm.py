"""No AMD card is needed to see which device an array is taken to be on."""

from support import run_python


def test_cupy_for_rocm_reaches_the_hip_device():
    output = run_python(
        """
        import sys, types, numpy, pwjit

        class ndarray:
            data = types.SimpleNamespace(ptr=1 << 40, device_id=200)
            dtype, shape, strides = numpy.dtype("float32"), (4,), (4,)

        cuda = types.SimpleNamespace(
            runtime=types.SimpleNamespace(is_hip=True),
            get_current_stream=lambda index: types.SimpleNamespace(ptr=0),
        )
        sys.modules["cupy"] = types.SimpleNamespace(ndarray=ndarray, cuda=cuda)
        try:
            pwjit.kernel("-x")(ndarray(), out=ndarray())
        except pwjit.Error as error:
            print(error)
        """
    )
    assert "cannot use hip:200" in output
