"""Settings that every test shares: no display, one BLAS thread, and repeatable examples."""

import os

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

os.environ["MPLBACKEND"] = "Agg"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    """Parallel test workers would otherwise fight over the cores."""
    with threadpool_limits(1):
        yield
