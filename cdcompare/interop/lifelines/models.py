"""The Cox model and two accelerated failure time models, in the form that lifelines gives them."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from cdcompare.composite.method import Method
from cdcompare.data.outcome import Outcome
from cdcompare.data.sample import Sample
from cdcompare.interop.lifelines.likelihood import LogTimeLikelihood
from cdcompare.interop.lifelines.log_time_model import LogTimeFit, Regressors, indicator_columns
from cdcompare.numerics.arrays import Floats
from cdcompare.protocol import Capabilities, UnsupportedSampleError

MAX_COEFFICIENTS = 300


@dataclass(frozen=True)
class _LogTimeModel(Method):
    capabilities = Capabilities(entry=True, intervals=True, weights=True, negative=False)
    _chases_ties = False
    _normal: ClassVar[bool] = False
    # Whether a coefficient is the log of a hazard ratio, as against a time ratio.
    _proportional: ClassVar[bool] = False

    def _fit(self, sample: Sample) -> LogTimeFit:
        width = sum(len(c.levels) - 1 if c.levels else 1 for c in sample.covariates)
        if width > min(MAX_COEFFICIENTS, sample.n - 3):
            raise UnsupportedSampleError(
                f"{self._name} cannot use {width:,} coefficients with {sample.n:,} rows: it has no "
                f"penalty, and takes at most {MAX_COEFFICIENTS}. Use spline_hazard instead."
            )
        outcome = _positive_outcome(sample)
        whitening = _whitening(indicator_columns(sample.covariates, sample.design))
        regressors = Regressors(sample.covariates, *whitening, unit=float(np.median(outcome.y)))
        initial = np.zeros(2 + regressors.rotation.shape[1])
        initial[:2] = np.log(outcome.event.mean()), 1 / max(np.log(outcome.y).std(), 1e-6)
        fit = self._maximised(sample, outcome, regressors, initial)
        if fit is None:
            raise UnsupportedSampleError(
                f"{self._name} cannot fit these data: it did not converge. The events may be too "
                "few for the covariates. Use fewer, or a method such as spline_hazard."
            )
        return self._refined(fit, sample, outcome)

    def _refined(self, fit: LogTimeFit, sample: Sample, outcome: Outcome) -> LogTimeFit:
        return fit

    def _maximised(
        self, sample: Sample, outcome: Outcome, regressors: Regressors, initial: Floats
    ) -> LogTimeFit | None:
        effects = regressors.of_covariates(sample.design)
        entry = np.zeros(sample.n) if outcome.entry is None else outcome.entry
        v = np.log(outcome.left / regressors.unit)

        def at(times: Floats, rows: np.ndarray) -> Floats:
            return np.hstack(
                [regressors.of_time(np.log(times[rows] / regressors.unit)), effects[rows]]
            )

        ends = np.hstack([regressors.of_time(v), effects]), regressors.of_time(v, True)
        others = at(outcome.right, outcome.bracketed), at(entry, entry > 0)
        estimates = LogTimeLikelihood(outcome, *ends, *others, self._normal).maximise(initial)
        if estimates is None:
            return None
        return LogTimeFit(sample, self, regressors, *estimates, self._normal, self._proportional)


@dataclass(frozen=True)
class Cox(_LogTimeModel):
    """Proportional hazards, with a cubic spline in log time for the log cumulative baseline.

    `knots` is lifelines' `n_baseline_knots`. Fewer are used if the fit does not converge to a
    positive hazard, down to 1, which is the Weibull model.
    """

    knots: int = 4

    _name = "cox"
    _proportional = True

    def __post_init__(self) -> None:
        if self.knots not in range(1, 21):
            raise ValueError(f"knots must be a whole number from 1 to 20, not {self.knots!r}.")

    def _refined(self, fit: LogTimeFit, sample: Sample, outcome: Outcome) -> LogTimeFit:
        times = outcome.y[outcome.event] / fit.regressors.unit
        for count in range(int(self.knots), 1, -1):
            knots = np.log(np.percentile(times, np.linspace(5, 95, count + 1)))
            if np.diff(knots).min() < 1e-9:
                continue
            regressors = replace(fit.regressors, knots=tuple(knots.tolist()))
            initial = np.insert(fit.estimates, 2, np.zeros(count - 1))
            curved = self._maximised(sample, outcome, regressors, initial)
            if curved is not None and curved.is_proper:
                return curved
        return fit


@dataclass(frozen=True)
class WeibullAFT(_LogTimeModel):
    """A Weibull response whose log scale is linear in the covariates."""

    _name = "weibull_aft"


@dataclass(frozen=True)
class LogNormalAFT(_LogTimeModel):
    """A log-normal response whose mean log is linear in the covariates."""

    _name = "lognormal_aft"
    _normal = True


def _positive_outcome(sample: Sample) -> Outcome:
    """The outcome for a model of log time, with late outliers censored at the bulk's end."""
    outcome, last = sample.outcome, sample.bulk[1]
    # A time of zero really means less than the first positive one.
    least = sample.y[sample.y > 0].min() / 2
    left = np.clip(
        outcome.left, np.where(outcome.left == outcome.right, least, least * 1e-30), last
    )
    right = np.where(outcome.right > last, np.inf, np.maximum(outcome.right, left))
    entry = None if outcome.entry is None else np.minimum(outcome.entry, left)
    return replace(outcome, left=left, right=right, entry=entry)


def _whitening(columns: Floats) -> tuple[Floats, Floats]:
    """A centre and a matrix that decorrelate the columns, and drop those that add nothing."""
    centre, spread = columns.mean(axis=0), columns.std(axis=0)
    spread[spread <= 1e-12 * np.abs(centre)] = np.inf
    standard = (columns - centre) / spread
    variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
    kept = variances > 1e-9
    return centre, axes[:, kept] / np.sqrt(variances[kept]) / spread[:, None]
