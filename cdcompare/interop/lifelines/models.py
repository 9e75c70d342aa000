"""lifelines' regression models as estimators. lifelines fits them; they answer like any other."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cdcompare.composite.method import Method
from cdcompare.data.sample import Sample
from cdcompare.interop.lifelines.log_time_model import (
    LogTimeFit,
    Regressors,
    indicator_columns,
    positive_outcome,
)
from cdcompare.numerics.arrays import Floats
from cdcompare.protocol import Capabilities, UnsupportedSampleError

MAX_COEFFICIENTS = 300
_FIT_OPTIONS = {"ftol": 1e-14, "maxiter": 1000}


@dataclass(frozen=True)
class _LogTimeModel(Method):
    capabilities = Capabilities(entry=True, intervals=True, weights=True, negative=False)
    _chases_ties = False


@dataclass(frozen=True)
class Cox(_LogTimeModel):
    """Proportional hazards, with a cubic spline in log time for the log cumulative baseline.

    `knots` is lifelines' `n_baseline_knots`. Fewer are used if the fit does not converge to a
    positive hazard, down to 1, which is the Weibull model.
    """

    knots: int = 4

    _name = "cox"

    def __post_init__(self) -> None:
        if self.knots not in range(1, 21):
            raise ValueError(f"knots must be a whole number from 1 to 20, not {self.knots!r}.")

    def _fit(self, sample: Sample) -> LogTimeFit:
        from lifelines.exceptions import ConvergenceError

        regressors, table = _prepare(sample, self._name)
        weibull = _fit_aft(table, self._name, normal=False)
        times = np.clip(
            sample.y[sample.event], table["right"].min() * regressors.unit, sample.bulk[1]
        )
        for count in range(int(self.knots), 1, -1):
            knots = np.log(np.percentile(times / regressors.unit, np.linspace(5, 95, count + 1)))
            if np.diff(knots).min() < 1e-9:
                continue
            try:
                estimates = _fit_spline(table, knots, weibull[0])
            except ConvergenceError:
                continue
            fit = LogTimeFit(
                sample, self, replace(regressors, knots=tuple(knots)), *estimates, False
            )
            if fit.is_proper:
                return fit
        return LogTimeFit(sample, self, regressors, *weibull, False)


@dataclass(frozen=True)
class WeibullAFT(_LogTimeModel):
    """A Weibull response whose log scale is linear in the covariates."""

    _name = "weibull_aft"

    def _fit(self, sample: Sample) -> LogTimeFit:
        regressors, table = _prepare(sample, self._name)
        return LogTimeFit(sample, self, regressors, *_fit_aft(table, self._name, False), False)


@dataclass(frozen=True)
class LogNormalAFT(_LogTimeModel):
    """A log-normal response whose mean log is linear in the covariates."""

    _name = "lognormal_aft"

    def _fit(self, sample: Sample) -> LogTimeFit:
        regressors, table = _prepare(sample, self._name)
        return LogTimeFit(sample, self, regressors, *_fit_aft(table, self._name, True), True)


def _prepare(sample: Sample, name: str) -> tuple[Regressors, Any]:
    """The rows in a fixed order and free of units, on which lifelines converges best."""
    import pandas as pd

    width = sum(len(c.levels) - 1 if c.levels else 1 for c in sample.covariates)
    if width > min(MAX_COEFFICIENTS, sample.n - 3):
        raise UnsupportedSampleError(
            f"{name} cannot use {width:,} coefficients with {sample.n:,} rows: it has no penalty, "
            f"and takes at most {MAX_COEFFICIENTS}. Use a method such as spline_hazard."
        )
    order = sample.canonical_order()
    outcome, design = positive_outcome(sample).take(order), sample.design[order]
    columns = indicator_columns(sample.covariates, design)
    unit = float(np.median(outcome.y))
    regressors = Regressors(sample.covariates, *_whitening(columns), unit=unit)
    table = pd.DataFrame(regressors.of_covariates(design)).add_prefix("x")
    table["left"], table["right"] = outcome.left / unit, outcome.right / unit
    entry = np.zeros(sample.n) if outcome.entry is None else outcome.entry
    table["entry"] = np.clip(entry, 0, outcome.left * (1 - 1e-9)) / unit
    table["weight"] = 1.0 if outcome.weights is None else outcome.weights
    return regressors, table


def _whitening(columns: Floats) -> tuple[Floats, Floats]:
    """A centre and a matrix that decorrelate the columns, and drop those that add nothing."""
    centre, spread = columns.mean(axis=0), columns.std(axis=0)
    spread[spread <= 1e-12 * np.abs(centre)] = np.inf
    standard = (columns - centre) / spread
    variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
    kept = variances > 1e-9
    return centre, axes[:, kept] / np.sqrt(variances[kept]) / spread[:, None]


def _estimates(fitter: Any, table: Any, keys: list[tuple[str, str]], **options: Any) -> Any:
    """Fit, and return the parameters named by `keys` with their covariance."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        # Its advice is about a table that the user never sees.
        warnings.simplefilter("ignore")
        options |= {"entry_col": "entry", "weights_col": "weight", "fit_options": _FIT_OPTIONS}
        event = np.isfinite(table["right"])
        if (event & (table["left"] < table["right"])).any():
            fitter.fit_interval_censoring(table, "left", "right", **options)
        else:
            fitter.fit(table.assign(right=event), "left", "right", **options)
    return fitter.params_[keys].to_numpy(), fitter.variance_matrix_.loc[keys, keys].to_numpy()


def _fit_aft(table: Any, name: str, normal: bool) -> tuple[Floats, Floats]:
    """The coefficients of z = (log time − location) / scale, and their covariance."""
    from lifelines import LogNormalAFTFitter, WeibullAFTFitter
    from lifelines.exceptions import ConvergenceError

    location, ancillary, sign = ("mu_", "sigma_", -1) if normal else ("lambda_", "rho_", 1)
    keys = [(location, "Intercept"), (ancillary, "Intercept")]
    keys += [(location, column) for column in table.columns[:-4]]
    fitter = LogNormalAFTFitter() if normal else WeibullAFTFitter()
    try:
        parameters, covariance = _estimates(fitter, table, keys)
    except ConvergenceError as error:
        raise ValueError(
            f"{name} did not converge. The events may be too few, or a covariate may separate "
            "them from the censored rows. Use fewer covariates."
        ) from error
    shape = np.exp(sign * parameters[1])
    coefficients = -shape * parameters
    coefficients[1] = shape
    jacobian = -shape * np.eye(parameters.size)
    jacobian[:, 1] = sign * coefficients
    return coefficients, jacobian @ covariance @ jacobian.T


def _fit_spline(table: Any, knots: Floats, weibull: Floats) -> tuple[Floats, Floats]:
    from lifelines import CoxPHFitter

    columns, count = list(table.columns[:-4]), knots.size - 1
    baseline = [f"phi{i}_" for i in range(1, count + 1)]
    keys = [("beta_", "Intercept"), *((name, "Intercept") for name in baseline)]
    keys += [("beta_", column) for column in columns]
    start = {name: np.zeros(1) for name in baseline}
    start |= {"phi1_": weibull[1:2], "beta_": np.append(weibull[0], weibull[2:])}
    fitter = CoxPHFitter(baseline_estimation_method="spline", n_baseline_knots=count)
    # Its own argument for the knots adds a term that is zero everywhere.
    fitter.knots = np.exp(knots)
    formula = " + ".join(["1", *columns])
    estimates: tuple[Floats, Floats] = _estimates(
        fitter, table, keys, initial_point=start, formula=formula
    )
    return estimates
