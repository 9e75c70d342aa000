"""The work that goes to a worker: draw some samples, and fit and measure each method on them."""

import hashlib
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from cdcompare.data.sample import Sample
from cdcompare.numerics.arrays import Floats
from cdcompare.protocol import Estimator
from cdcompare.simulation.metrics import METRICS, Estimate, Trial, pointwise_curves
from cdcompare.simulation.scenario import Scenario, as_sample
from cdcompare.simulation.truth import Truth

_LONGEST_MESSAGE = 300


@dataclass(frozen=True)
class Settings:
    """What all the results in one study, and in one store, have in common."""

    seed: int
    grid: int
    metrics: tuple[str, ...]
    coverage: float | None


@dataclass(frozen=True)
class Measurement:
    """One method on one sample. `errors` has shape (curve, x, y), and is None if it failed."""

    row: dict[str, float | str]
    errors: Floats | None = None


def replicate_sample(scenario: Scenario, n: int, replicate: int, seed: int = 0) -> Sample:
    """The sample that a study with this seed draws, to look into one of its results.

    Parameters
    ----------
    scenario
        The scenario, at the censoring rate that the study used.
    n
        The sample size.
    replicate
        Its index, from 0.
    seed
        The study's seed.

    Returns
    -------
    Sample
    """
    return scenario.sample(n, _seed(scenario, n, replicate, seed))


def _seed(scenario: Scenario, n: int, replicate: int, seed: int) -> int:
    digest = hashlib.sha256(f"{seed}/{n}/{replicate}/{scenario.name}".encode()).digest()
    return int.from_bytes(digest[:16])


@dataclass(frozen=True)
class Batch:
    """Consecutive replicates of one scenario and size, for the models that still lack them."""

    label: str
    truth: Truth
    n: int
    replicates: range
    models: dict[str, Estimator]
    settings: Settings

    def run(self) -> tuple[dict[str, list[Measurement]], float]:
        """Each model's measurements, and the seconds that they took."""
        began = time.perf_counter()
        # One thread everywhere: workers do not compete, and their number cannot change a sum.
        with _thread_pools(len(sys.modules)).limit(limits=1), _global_generator_restored():
            done = [self._replicate(index) for index in self.replicates]
        measurements = {label: [each[label] for each in done] for label in self.models}
        return measurements, time.perf_counter() - began

    def _replicate(self, index: int) -> dict[str, Measurement]:
        seed = _seed(self.truth.scenario, self.n, index, self.settings.seed)
        x, y, event = self.truth.scenario.draw(self.n, seed)
        drawn: dict[str, float | str] = {"censored_share": float(np.mean(~event))}
        try:
            trial = Trial(self.truth, as_sample(x, y, event))
        except ValueError as error:
            return dict.fromkeys(self.models, _failure(drawn, error))
        measurements = {}
        for label, estimator in self.models.items():
            try:
                row, errors = self._measure(estimator, trial, seed % 2**32)
                measurements[label] = Measurement(drawn | row, errors)
            except Exception as error:
                measurements[label] = _failure(drawn, error)
        return measurements

    def _measure(
        self, estimator: Estimator, trial: Trial, seed: int
    ) -> tuple[dict[str, float | str], Floats]:
        metrics, level = self.settings.metrics, self.settings.coverage
        # For methods that draw from NumPy's global generator, as scikit-learn does by default.
        np.random.seed(seed)  # noqa: NPY002
        began = time.perf_counter()
        estimate = Estimate(estimator.fit(trial.sample), trial)
        # Many fits put off their work until asked, so the first metric is timed with the fit.
        row: dict[str, float | str] = {metrics[0]: METRICS[metrics[0]](estimate)}
        row["seconds"] = time.perf_counter() - began
        row |= {name: METRICS[name](estimate) for name in metrics[1:]}
        row |= {} if level is None else estimate.coverage(level, seed)
        row["beyond_horizon"] = float(np.mean(self.truth.y > estimate.fit.horizon))
        row |= dict(map(_fact, estimate.fit.facts().items()))
        return row, np.array([estimate.error(curve) for curve in pointwise_curves(metrics)])


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """The search for thread pools is slow, so it is repeated only after an import."""
    return ThreadpoolController()


def _fact(fact: tuple[str, Any]) -> tuple[str, float | str]:
    name, value = fact
    return (
        (f"number:{name}", float(value))
        if isinstance(value, Real)
        else (f"text:{name}", str(value))
    )


def _failure(drawn: dict[str, float | str], error: Exception) -> Measurement:
    message = " ".join(f"{type(error).__name__}: {error}".split())
    return Measurement(drawn | {"message": message[:_LONGEST_MESSAGE]})


@contextmanager
def _global_generator_restored() -> Iterator[None]:
    state = np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002
