"""PyTorch's tensors on the CPU."""

import numpy as np
import pytest
import torch
from support import assert_same, refused, run_python

import pwjit

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")

add = pwjit.kernel("a + b")
X = torch.arange(12.0).reshape(3, 4)
Z = torch.tensor([1 + 2j, 3 - 4j])


@pytest.mark.parametrize(
    "name", ["bool", "uint16", "uint64", "float8_e4m3fn", "float8_e5m2", "bfloat16", "complex32"]
)
def test_every_dtype_goes_in_and_out(name):
    dtype = getattr(torch, name)
    narrow = pwjit.kernel(f"{name}(x)")(X)
    assert narrow.dtype == dtype
    assert_same(pwjit.kernel("complex64(x)")(narrow), X.to(dtype).to(torch.complex64))
    assert add(X, 0, dtype=dtype, casting="unsafe").dtype == dtype


def test_a_result_is_an_ordinary_tensor():
    result = add(X[:, 1:].T, 1)
    assert_same(result, X[:, 1:].T + 1)
    assert result._base is None
    assert result.resize_(100).shape == (100,)
    with torch.inference_mode():
        assert add(X, 1).is_inference()
    with torch.device("meta"):
        assert add(X, 1).device.type == "cpu"


@pytest.mark.parametrize("default", [torch.float64, torch.float16, torch.bfloat16, torch.float32])
def test_the_default_dtype_is_followed(default):
    integers = torch.tensor([1, 2])
    torch.set_default_dtype(default)
    try:
        assert_same(add(integers, 0.5), integers + 0.5)
    finally:
        torch.set_default_dtype(torch.float32)


def test_lazy_conjugates_and_negations():
    assert_same(add(Z.conj(), Z), Z.conj() + Z)
    assert_same(add(Z.conj().imag, 0), torch.tensor([-2.0, 4.0]))
    assert_same(add(Z.conj()[0], Z.conj().imag[1]), torch.tensor(5 - 2j))
    out = torch.zeros_like(Z)
    add(Z, 1, out=out.conj())
    assert_same(out.conj(), Z + 1)
    add(1.0, 2.0, out=out.conj().imag)
    assert_same(out.imag, torch.tensor([-3.0, -3.0]))


def test_writing_bumps_the_version_counter():
    weight = torch.ones(3, requires_grad=True)
    saved = torch.ones(3)
    loss = (weight * saved).sum()
    add(saved, 1)
    with refused("shape"):
        add(X, 1, out=saved)
    assert saved._version == 0
    add(1.0, 1.0, out=saved[:2])
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: X.to_sparse(), "sparse_coo"),
        (lambda: X.to_sparse_csr(), "sparse_csr"),
        (lambda: torch.nested.nested_tensor([X[0], X[1, :2]]), "nested"),
        (lambda: torch.empty(2, dtype=torch.float4_e2m1fn_x2), r"float4.*view\(torch.uint8\)"),
        (lambda: torch.ones((1,) * 65), "64"),
        (lambda: np.ones(4), "numpy array cannot be mixed with torch"),
        (lambda: [1.0], "numpy array cannot be mixed with torch"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_would_be_misread_is_refused_by_name(make, message):
    value = make()
    with refused(f"input 'b': .*{message}"):
        add(X, value)


@pytest.mark.parametrize("offset", [0, 2])
def test_a_tensor_whose_storage_was_freed_is_refused(offset):
    x = torch.ones(8)[offset:]
    x.untyped_storage().resize_(0)
    with refused("input 'a': the tensor has no memory"):
        add(x, 1)


def test_a_functionalized_view_with_an_offset():
    x = torch.arange(8.0).reshape(2, 4)
    assert_same(torch.func.functionalize(lambda x: add(x[1], 2.0))(x), x[1] + 2)


def test_numpy_scalars_go_with_tensors():
    assert_same(add(np.float64(0.5), X), X + 0.5)
    assert_same(add(np.array(2, np.int16), X), X + 2)


def test_empty_tensors():
    assert_same(add(X[:0], X[0]), X[:0] + X[0])
    assert_same(add(torch.empty(0), 1), torch.empty(0))


def test_capsules_serve_where_there_is_no_exchange_table():
    run_python(
        """
        import pwjit, torch
        torch.Tensor.__dlpack_c_exchange_api__ = None
        torch._C._dynamo.guards._empty_strided_cpu = None
        z = torch.tensor([[1 + 2j, 3j], [4, 5]]).T
        result = pwjit.kernel("a + b")(z.conj(), z.conj().imag)
        assert torch.equal(result, z.conj() - z.imag) and result.stride() == z.stride()
        """
    )
