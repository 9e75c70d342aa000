import pytensor
import pytest

COMPILED = {"cxx": pytensor.config.cxx, "mode": pytensor.config.mode}


@pytest.fixture(scope="module", autouse=True)
def _no_compiler():
    """Most of these graphs are small, so NumPy runs them before a compiler could start."""
    with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE"):
        yield


@pytest.fixture
def compiled():
    """PyTensor's own default, for a test that runs NUTS on a larger graph."""
    with pytensor.config.change_flags(**COMPILED):
        yield
