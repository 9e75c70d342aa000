"""The form that the regression models share: S(y | x) = S₀(z), with z linear in coefficients."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri, ndtri_exp

from cdcompare.data.covariates import Covariate
from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution, Quantity
from cdcompare.distribution.ensemble import Ensemble
from cdcompare.interop.lifelines.likelihood import standard_law
from cdcompare.numerics.arrays import Floats
from cdcompare.protocol import Estimator

if TYPE_CHECKING:
    import pandas as pd


def indicator_columns(covariates: tuple[Covariate, ...], design: Floats) -> Floats:
    """The design, with each categorical column replaced by indicators of all levels but one."""
    columns = [
        values[:, None] == np.arange(1, len(c.levels)) if c.levels else values[:, None]
        for c, values in zip(covariates, design.T, strict=True)
    ]
    return np.hstack([np.empty((len(design), 0)), *columns])


@dataclass(frozen=True)
class Regressors:
    """The terms of z: 1, v = log(y / unit), a natural cubic spline in v, and standardised x."""

    covariates: tuple[Covariate, ...]
    centre: Floats
    rotation: Floats
    unit: float
    knots: tuple[float, ...] = ()

    def of_covariates(self, x: Floats) -> Floats:
        terms: Floats = (indicator_columns(self.covariates, x) - self.centre) @ self.rotation
        return terms

    def of_time(self, v: Floats, derivative: bool = False) -> Floats:
        def cubed(knot: float) -> Floats:
            past: Floats = np.maximum(v - knot, 0)
            return past * past * (3 if derivative else past)

        terms = [np.zeros_like(v), np.ones_like(v)] if derivative else [np.ones_like(v), v]
        for knot in self.knots[1:-1]:
            first, last = self.knots[0], self.knots[-1]
            share = (last - knot) / (last - first)
            terms.append(cubed(knot) - share * cubed(first) - (1 - share) * cubed(last))
        return np.stack(terms, axis=-1)

    @property
    def grid(self) -> Floats:
        """Values of v outside which z is linear."""
        return np.linspace(self.knots[0], self.knots[-1], 2049) if self.knots else np.arange(2.0)


class LogTimeFit(FittedDistribution):
    """z has the normal law, or else the extreme-value law, for which z = log cumulative hazard.

    With delayed entry, the fit is conditional on survival to the first entry, as Kaplan–Meier is.
    """

    def __init__(
        self,
        data: Sample,
        estimator: Estimator,
        regressors: Regressors,
        estimates: Floats,
        covariance: Floats,
        normal: bool,
        proportional: bool,
    ) -> None:
        start = 0.0 if data.entry is None else max(float(data.entry.min()), 0.0)
        super().__init__(data, estimator, start=start, horizon=data.horizon)
        self.regressors, self.estimates, self._covariance = regressors, estimates, covariance
        self._normal, self._proportional = normal, proportional

    @property
    def coefficients(self) -> pd.DataFrame:
        """Each covariate's coefficient and standard error, and its ratio with a 95% interval.

        The ratio is of hazards for the Cox model, and otherwise of times. It is for one unit of a
        numeric covariate, and against the first category of a categorical one.
        """
        import pandas as pd

        rotation, first = self.regressors.rotation, self._time.size
        values, gradient = rotation @ self._effects, np.pad(rotation, ((0, 0), (first, 0)))
        if not self._proportional:
            values, gradient = -values / self._time[1], -gradient / self._time[1]
            gradient[:, 1] = -values / self._time[1]
        errors = np.sqrt(np.sum(gradient @ self._covariance * gradient, axis=1))
        names = [
            name
            for c in self.schema.covariates
            for name in (
                [f"{c.name} = {level}" for level in c.levels[1:]] if c.levels else [c.name]
            )
        ]
        ends = np.exp(np.minimum(values + ndtri(0.975) * errors * np.array([[0], [-1], [1]]), 700))
        ratio = "hazard_ratio" if self._proportional else "time_ratio"
        columns = {"coefficient": values, "standard_error": errors}
        columns |= dict(zip((ratio, "lower", "upper"), ends, strict=True))
        if not (self._proportional or self._normal):
            columns["hazard_ratio"] = np.exp(np.minimum(-values * self._time[1], 700))
        return pd.DataFrame(columns, pd.Index(names, name="term"))

    @property
    def _time(self) -> Floats:
        return self.estimates[: max(len(self.regressors.knots), 2)]

    @property
    def _effects(self) -> Floats:
        return self.estimates[len(self._time) :]

    @cached_property
    def is_proper(self) -> bool:
        """Whether the hazard is positive everywhere, which a spline does not ensure."""
        return bool((self.regressors.of_time(self.regressors.grid, True) @ self._time > 0).all())

    def facts(self) -> dict[str, float | str]:
        parameters = self._time.size + self._effects.size
        return {"parameters": parameters, "effective_sample_size": int(self.schema.events)}

    def band_kind(self, quantity: Quantity) -> str:
        return "analytic"

    def _ensemble(self, count: int, rng: np.random.Generator) -> Ensemble:
        """Draws from the estimate's normal law. One whose hazard would be negative is redrawn."""
        mean, draws = self.estimates, np.empty((0, len(self._covariance)))
        slopes = self.regressors.of_time(
            self.regressors.grid[:: self.regressors.grid.size // 64 or 1], True
        )
        sizes, axes = np.linalg.eigh(self._covariance)
        # The symmetric root does not depend on the signs that the eigenvectors happen to have.
        root = axes * np.sqrt(np.abs(sizes)) @ axes.T
        while len(draws) < count:
            more = mean + rng.standard_normal((count, mean.size)) @ root
            draws = np.vstack(
                [draws, more[(more[:, : self._time.size] @ slopes.T > 0).all(axis=1)]]
            )
            root *= 0.9
        return _Coefficients(self, draws[:count])

    def _log_time(self, y: Floats) -> Floats:
        # A Weibull density may be infinite at 0.
        v: Floats = np.log(np.maximum(y / self.regressors.unit, 1e-12))
        return v

    def _shift(self, x: Floats) -> Floats:
        # With a column of coefficients for each draw, the draws come first.
        return np.moveaxis(self.regressors.of_covariates(x) @ self._effects, 0, -1)[..., None]

    def _of_time(self, v: Floats, derivative: bool = False) -> Floats:
        values: Floats = self.regressors.of_time(v, derivative) @ self._time
        return values if self._time.ndim == 1 else np.moveaxis(values, -1, 0)

    def _z(self, v: Floats, x: Floats) -> Floats:
        return self._of_time(v) + self._shift(x)

    def _log_survival_to_start(self, x: Floats) -> Floats:
        z = self._z(self._log_time(np.full((len(x), 1), self.start)), x)
        return standard_law(z, self._normal)[0] if self.start > 0 else np.zeros_like(z)

    def _logs(self, y: Floats, x: Floats) -> tuple[Floats, Floats]:
        """The log survival function and the log hazard."""
        v = self._log_time(y)
        log_survival, log_hazard = standard_law(self._z(v, x), self._normal)
        slope = np.maximum(self._of_time(v, True), 1e-300)
        log_survival = np.minimum(log_survival - self._log_survival_to_start(x), 0)
        return log_survival * (y > self.start), log_hazard + np.log(
            slope / self.regressors.unit
        ) - v

    def _pdf(self, y: Floats, x: Floats) -> Floats:
        log_survival, log_hazard = self._logs(y, x)
        return np.exp(log_survival + log_hazard)

    def _cdf(self, y: Floats, x: Floats) -> Floats:
        return -np.expm1(self._logs(y, x)[0])

    def _sf(self, y: Floats, x: Floats) -> Floats:
        return np.exp(self._logs(y, x)[0])

    def _hazard(self, y: Floats, x: Floats) -> Floats:
        return np.exp(self._logs(y, x)[1])

    def _quantile(self, q: Floats, x: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            log_survival = np.log1p(-q) + self._log_survival_to_start(x)
            z = -ndtri_exp(log_survival) if self._normal else np.log(-log_survival)
        z -= self._shift(x)
        grid = self.regressors.grid
        baseline = self.regressors.of_time(grid) @ self._time
        low, high = self.regressors.of_time(grid[[0, -1]], True) @ self._time
        outside = np.minimum(z - baseline[0], 0) / low + np.maximum(z - baseline[-1], 0) / high
        with np.errstate(over="ignore"):
            y = self.regressors.unit * np.exp(np.interp(z, baseline, grid) + outside)
        return np.where(
            y <= self.horizon * (1 + 1e-6), np.clip(y, self.start, self.horizon), np.nan
        )

    def _band(self, quantity: Quantity, y: Floats, x: Floats, level: float) -> Floats:
        """The delta method, on the log of the density, the hazard or the cumulative hazard."""
        of_cumulative, of_log_hazard = self._gradients_from_start(y, x)
        if quantity in ("pdf", "hazard"):
            value = self._value(quantity, y, x)[..., None]
            gradient = of_log_hazard - of_cumulative * (quantity == "pdf")
        else:
            value = -self._logs(y, x)[0][..., None]
            gradient = of_cumulative / np.where(value > 0, value, np.inf)
        with np.errstate(over="ignore", invalid="ignore"):
            error = np.sqrt(np.abs(np.sum(gradient @ self._covariance * gradient, axis=-1)))
        margin = np.fmin(ndtri((1 + level) / 2) * error, 50)
        ends: Floats = value * np.exp(margin[..., None] * np.array([-1, 1]))
        if quantity == "sf":
            return np.exp(-ends[..., ::-1])
        return -np.expm1(-ends) if quantity == "cdf" else ends

    def _hazard_covariance(self, y: Floats, x: Floats) -> Floats:
        gradients = self._gradients_from_start(y, x)[0]
        return np.asarray(gradients @ self._covariance @ gradients.mT)

    def _gradients_from_start(self, y: Floats, x: Floats) -> tuple[Floats, Floats]:
        of_cumulative, of_log_hazard = self._gradients(y, x)
        if self.start > 0:
            of_cumulative -= self._gradients(np.full((len(x), 1), self.start), x)[0]
        return of_cumulative, of_log_hazard

    def _gradients(self, y: Floats, x: Floats) -> tuple[Floats, Floats]:
        """Those of the cumulative hazard and of the log hazard, by the coefficients."""
        v = self._log_time(y)
        z = self._z(v, x)[..., None]
        effects = np.repeat(self.regressors.of_covariates(x)[:, None], y.shape[1], axis=1)
        of_z = np.concatenate([self.regressors.of_time(v), effects], axis=-1)
        rate, slopes = np.exp(standard_law(z, self._normal)[1]), self.regressors.of_time(v, True)
        of_log_hazard = of_z * (rate - z if self._normal else 1)
        of_log_hazard[..., : self._time.size] += slopes / (slopes @ self._time)[..., None]
        return of_z * rate, of_log_hazard


class _Coefficients(Ensemble):
    """The fit's own formulas, with a column of coefficients for each draw."""

    def __init__(self, fit: LogTimeFit, draws: Floats) -> None:
        self._fit, self._draws, self._all = fit, draws, copy.copy(fit)
        self._all.estimates = draws.T

    def __len__(self) -> int:
        return len(self._draws)

    def take(self, draws: slice) -> _Coefficients:
        return _Coefficients(self._fit, self._draws[draws])

    def sf(self, y: Floats, x: Floats) -> Floats:
        return self._all._sf(y, x)

    def pdf(self, y: Floats, x: Floats) -> Floats:
        return self._all._pdf(y, x)
