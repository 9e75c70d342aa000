"""The laws that a sampler's draws stand for, and the likelihood of each row under them."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from cdcompare.data.outcome import Outcome
from cdcompare.data.sample import Sample
from cdcompare.distribution import Curves
from cdcompare.distribution.curves import Blend
from cdcompare.distribution.ensemble import Ensemble
from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.numerics.blocks import distinct_rows

# Each parameter with its chains end to end, in shape (draws, ...).
Parameters: TypeAlias = Mapping[str, Any]
# From y (k, m), encoded rows (k, p) and the parameters, to values on (draw, k, m).
LogFormula: TypeAlias = Callable[[Floats, Floats, Parameters], Floats]

_QUADRATURE_ERROR = 0.02


@dataclass(frozen=True)
class SampledLaws(Ensemble):
    """One law for each draw of `parameters`, given on the log scale."""

    parameters: Parameters

    @abstractmethod
    def log_pdf(self, y: Floats, x: Floats) -> Floats: ...

    @abstractmethod
    def log_sf(self, y: Floats, x: Floats) -> Floats: ...

    def __len__(self) -> int:
        return len(next(iter(self.parameters.values())))

    def take(self, draws: slice | Ints) -> Self:
        return replace(self, parameters={name: v[draws] for name, v in self.parameters.items()})

    def pdf(self, y: Floats, x: Floats) -> Floats:
        return np.exp(self.log_pdf(y, x))

    def sf(self, y: Floats, x: Floats) -> Floats:
        return np.exp(self.log_sf(y, x))

    def log_likelihood(self, outcome: Outcome, x: Floats) -> Floats:
        """That of each row, on (draw, row)."""
        with np.errstate(all="ignore"):
            values: Floats = row_log_likelihood(
                np,
                outcome,
                by_row(lambda y: self.log_pdf(y, x)),
                by_row(lambda y: self.log_sf(y, x)),
            )
        return values


@dataclass(frozen=True)
class FormulaLaws(SampledLaws):
    """Laws given by a log-density. Without a log-cdf, each is integrated over `knots`."""

    logpdf: LogFormula
    logcdf: LogFormula | None
    lower: float
    knots: Floats

    @classmethod
    def of(
        cls, data: Sample, parameters: Parameters, logpdf: LogFormula, logcdf: LogFormula | None
    ) -> FormulaLaws:
        return cls(parameters, logpdf, logcdf, data.lower, _covering_knots(data))

    def log_pdf(self, y: Floats, x: Floats) -> Floats:
        return self._call(self.logpdf, y, x)

    def log_sf(self, y: Floats, x: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.sf(y, x))

    def sf(self, y: Floats, x: Floats) -> Floats:
        if self.logcdf is not None:
            return -np.expm1(np.minimum(self._call(self.logcdf, y, x), 0))
        survival = np.empty((len(self), *y.shape))
        rows, row = distinct_rows(x)
        for j, covariates in enumerate(rows):
            density = self.pdf(self.knots[None], covariates[None])[:, 0]
            mass = np.trapezoid(density, self.knots).mean()
            if not abs(mass - 1) < _QUADRATURE_ERROR:
                raise ValueError(
                    f"The density integrates to {mass:.3g} over the possible values of y, not 1. "
                    "Check that logpdf keeps its constants, or give logcdf too."
                )
            own = row == j
            curves = Blend(Curves(self.knots, density), np.arange(len(self))[:, None])
            values = curves.sf(np.tile(y[own].ravel(), (len(self), 1)))
            survival[:, own] = values.reshape(len(self), -1, y.shape[1])
        return survival

    def _call(self, formula: LogFormula, y: Floats, x: Floats) -> Floats:
        # The search for a quantile asks far out in the tails, where formulas overflow harmlessly.
        with np.errstate(all="ignore"):
            values = formula(y, x, self.parameters)
        # A formula written for positive times need not guard against the others.
        return np.where(np.isnan(values) & (y <= self.lower), -np.inf, values)


def by_row(formula: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    """A formula of (k, m) values, for one value in each row."""
    return lambda y: formula(y[:, None])[..., 0]


def row_log_likelihood(
    xp: Any, outcome: Outcome, log_pdf: Callable[[Floats], Any], log_sf: Callable[[Floats], Any]
) -> Any:
    """The log-likelihood of each row's outcome, given its entry, in NumPy or PyTensor (`xp`).

    The formulas take one value for each row. A row that does not need a formula is given a harmless
    value, since a NaN spoils a gradient even in the branch that is not taken.
    """
    exact, bracketed = outcome.left == outcome.right, outcome.bracketed
    inside = outcome.y[outcome.y > outcome.lower]
    harmless = np.median(inside) if inside.size else outcome.lower + 1
    # With the same times in both formulas, PyTensor finds their common part once.
    begun = outcome.left > outcome.lower
    left = np.where(begun | exact, outcome.left, harmless)
    total = 0.0
    if not exact.all():
        total = xp.where(begun, log_sf(np.where(begun, left, harmless)), 0.0)
    if bracketed.any():
        fall = log_sf(np.where(bracketed, outcome.right, harmless)) - total
        fall = xp.where(bracketed, xp.minimum(fall, -1e-300), -1.0)
        total = total + xp.where(bracketed, xp.log(-xp.expm1(fall)), 0.0)
    if exact.any():
        total = xp.where(exact, log_pdf(left), total)
    if outcome.entry is not None:
        late = outcome.entry > outcome.lower
        total = total - xp.where(late, log_sf(np.where(late, outcome.entry, harmless)), 0.0)
    return total


def _covering_knots(data: Sample) -> Floats:
    """Values of y that are close in the bulk and near a bound, and reach far into the tails."""
    first, median, third = np.quantile(data.y, [0.25, 0.5, 0.75])
    scale = (third - first or data.schema.span) / 2
    knots = median + scale * np.sinh(np.linspace(-9, 9, 801))
    if np.isfinite(data.lower):
        near = scale * np.geomspace(1e-12, 1, 200)
        knots = np.concatenate([knots, data.lower - near[:1], data.lower + near])
    return np.unique(knots[knots != data.lower])
