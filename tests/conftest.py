"""Settings that every test shares: no display, one BLAS thread, and repeatable examples."""

import os
import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from cdcompare.cli import main

os.environ["MPLBACKEND"] = "Agg"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    """Parallel test workers would otherwise fight over the cores."""
    with threadpool_limits(1):
        yield


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture
def cohort(tmp_path, monkeypatch):
    """A table with status coded 1/2, saved as cohort.csv in an empty working folder."""
    rng, n = np.random.default_rng(1), 150
    age = rng.integers(40, 80, n)
    time, censoring = 400 * rng.weibull(1.5, n) * np.exp((60 - age) / 40), rng.uniform(50, 900, n)
    days = np.minimum(time, censoring).round(1)
    table = pd.DataFrame(
        {
            "age": age,
            "arm": rng.choice(["drug", "placebo"], n),
            "days": days,
            "status": 1 + (time <= censoring),
            "joined": (days * rng.uniform(-1, 0.5, n)).clip(0).round(1),
        }
    )
    monkeypatch.chdir(tmp_path)
    table.to_csv("cohort.csv", index=False)
    return table


@pytest.fixture
def run(capsys):
    """Run the command in this process. The first argument is split at spaces."""

    def command(words, *more):
        with pytest.raises(SystemExit) as ending:
            main([*words.split(), *map(str, more)])
        return Run(ending.value.code, *capsys.readouterr())

    return command
