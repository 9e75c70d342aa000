import pytest


@pytest.fixture(scope="module", autouse=True)
def _no_compiler():
    """These graphs are small, so NumPy runs them in less time than a compiler takes to start."""
    import pytensor

    with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE"):
        yield
