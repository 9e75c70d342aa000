"""One replicate of a study: draw a sample, and fit and measure each method on it."""

import hashlib
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution
from cdcompare.numerics.arrays import Ints
from cdcompare.protocol import Estimator
from cdcompare.simulation.experiment import SAME_TO, Source
from cdcompare.simulation.metrics import BAND_METRICS, METRICS, Estimate, pointwise_curves
from cdcompare.simulation.sampling import has_ended
from cdcompare.simulation.scenario import Scenario
from cdcompare.simulation.store import Record
from cdcompare.simulation.totals import Measurement, Row, Totals
from cdcompare.simulation.trial import Trial, common_horizon
from cdcompare.simulation.truth import Truth

_SIGNATURE_ROWS = 1000
_QUADRATURE = 0.01

OwnMetric = Callable[[FittedDistribution, Scenario], float]


@dataclass(frozen=True)
class Settings:
    """What all the results in one study, and in one store, have in common."""

    seed: int
    grid: int
    metrics: tuple[str, ...]
    coverage: float | None

    @property
    def measures(self) -> tuple[str, ...]:
        return *self.metrics, *(() if self.coverage is None else BAND_METRICS)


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
class Simulation(Source):
    """Samples of one scenario, measured against its truth."""

    truth: Truth
    settings: Settings
    own_metrics: Mapping[str, OwnMetric]

    @property
    def tolerances(self) -> dict[str, float]:
        """If the density agrees, its integral may differ as one release's quadrature does."""
        measures = self.settings.measures
        integrated = ("survival_ise", "hazard_ise") if "ise" in measures else ()
        return {name: _QUADRATURE if name in integrated else SAME_TO for name in measures}

    def measure(
        self, n: int, replicate: int, models: Mapping[str, Estimator]
    ) -> dict[str, Measurement]:
        seed = _seed(self.truth.scenario, n, replicate, self.settings.seed)
        drawn: Row = {}
        try:
            columns = self.truth.scenario.columns(n, seed)
            drawn["censored_share"] = float(np.mean(~has_ended(columns)))
            trial = Trial(self.truth, Sample(**columns), seed)
        except ValueError as error:
            return dict.fromkeys(models, Measurement.of_failure(error, drawn))
        measurements = {}
        for label, estimator in models.items():
            try:
                measurements[label] = self._fit_and_measure(estimator, trial, drawn)
            except Exception as error:
                measurements[label] = Measurement.of_failure(error, drawn)
        return measurements

    def most_telling(self, n: int, replicates: Ints, stored: Totals) -> int:
        """Release 0.1.0 measured past the horizon too, which shows most where that is earliest."""
        if stored.terms is not None or stored.failed[replicates[0]]:
            return int(replicates[0])

        def horizon(replicate: int) -> float:
            scenario, seed = self.truth.scenario, self.settings.seed
            return common_horizon(replicate_sample(scenario, n, replicate, seed))

        return int(min(replicates.tolist(), key=horizon))

    def record(self, label: str) -> Record:
        """What results say of the scenario, with sums over a fixed sample that identify it."""
        truth, scenario = self.truth, self.truth.scenario
        x, y, event = scenario.draw(_SIGNATURE_ROWS, 0)
        covariates = x.values() if isinstance(x, dict) else [] if x is None else [x]
        columns = scenario.columns(_SIGNATURE_ROWS, 0)
        others = ["left", "entry", "weights", "cluster", "step", *["event"] * bool(scenario.causes)]
        tables = [y, event, *covariates, truth.curves["pdf"], truth.x_values, truth.y]
        tables += [np.asarray(columns[name]) for name in others if name in columns]
        return {
            "label": label,
            "name": scenario.name,
            "censoring_rate": scenario.expected_censoring,
            "x": [] if x is None else truth.x_values.tolist(),
            "y": truth.y.tolist(),
            "signature": list(map(_weighted_sum, tables)),
        }

    def _fit_and_measure(self, estimator: Estimator, trial: Trial, drawn: Row) -> Measurement:
        (first, *others), level = self.settings.metrics, self.settings.coverage
        # For methods that draw from NumPy's global generator, as scikit-learn does by default.
        np.random.seed(seed := trial.seed % 2**32)  # noqa: NPY002
        began = time.perf_counter()
        estimate = Estimate(estimator.fit(trial.sample), trial)
        # Many fits put off their work until asked, so the first metric is timed with the fit.
        row = drawn | {first: self._metric(first, estimate)}
        row["seconds"] = time.perf_counter() - began
        row |= {name: self._metric(name, estimate) for name in others}
        row |= {} if level is None else estimate.coverage(level, seed)
        row["beyond_horizon"] = float(np.mean(self.truth.y > trial.horizon))
        row |= dict(map(_fact, estimate.fit.facts().items()))
        curves = pointwise_curves(self.settings.metrics)
        return Measurement(row, np.array([estimate.error(curve) for curve in curves]))

    def _metric(self, name: str, estimate: Estimate) -> float:
        if name not in self.own_metrics:
            return METRICS[name](estimate)
        value = np.asarray(self.own_metrics[name](estimate.fit, self.truth.scenario))
        if value.size != 1 or value.dtype.kind not in "biuf" or np.isinf(value).any():
            raise ValueError(f"The metric {name!r} must give one number or NaN, not {value!r}.")
        return float(value.item())


def _weighted_sum(table: Any) -> float:
    values = np.unique(table, return_inverse=True)[1] if table.dtype.kind in "OU" else table
    return float(
        np.sum(np.where(np.isfinite(values), values, 0).ravel() * np.linspace(1, 2, values.size))
    )


def _fact(fact: tuple[str, Any]) -> tuple[str, float | str]:
    name, value = fact
    return (
        (f"number:{name}", float(value))
        if isinstance(value, Real)
        else (f"text:{name}", str(value))
    )
