import os

import pytest
from hypothesis import HealthCheck, settings

# The same examples on every run. PWJIT_TEST_EXAMPLES asks for more of them.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("PWJIT_TEST_EXAMPLES", "250")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Set before pwjit reads them, which is at its first use, and inherited by child processes.
os.environ["PWJIT_CACHE_DIR"] = ""
os.environ.pop("PWJIT_BACKEND", None)
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
# Spares Inductor a slow probe of the C++ compiler. A patch of its config would not reach the
# threads that it compiles in.
os.environ["TORCHINDUCTOR_VEC_ISA_OK"] = "0"

pytest.register_assert_rewrite("support")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """A PyTorch device."""
    from support import require_torch_gpu

    if request.param == "cuda":
        require_torch_gpu()
    return request.param


@pytest.fixture
def fresh_compiler():
    """PyTorch with a fixed seed, no compiled graphs and an empty report."""
    import torch

    import pwjit

    torch.manual_seed(0)
    torch.compiler.reset()
    pwjit.torch.report(clear=True)
