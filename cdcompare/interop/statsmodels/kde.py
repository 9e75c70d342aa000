"""statsmodels' conditional kernel density as an estimator."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from cdcompare.composite.method import Method
from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution
from cdcompare.numerics.arrays import Floats
from cdcompare.plumbing.limits import refuse_above
from cdcompare.protocol import Capabilities, Estimator

Rule = Literal["normal_reference", "cv_ml", "cv_ls"]
MAX_CROSS_VALIDATED_ROWS = 20_000


@dataclass(frozen=True)
class StatsmodelsKDE(Method):
    """`KDEMultivariateConditional`, or `KDEMultivariate` if there is no covariate.

    It cannot use censored rows. `bandwidth` is statsmodels' rule for choosing the bandwidths.
    """

    bandwidth: Rule = "normal_reference"

    def __post_init__(self) -> None:
        if self.bandwidth not in get_args(Rule):
            raise ValueError(f"bandwidth must be one of {get_args(Rule)}, not {self.bandwidth!r}.")

    _name = "statsmodels_kde"
    capabilities = Capabilities(censoring=False)

    def _fit(self, sample: Sample) -> FittedDistribution:
        if self.bandwidth != "normal_reference":
            mend = "Use nadaraya_watson, whose cross-validation is not quadratic in the rows."
            refuse_above(MAX_CROSS_VALIDATED_ROWS, sample.n, "rows to cross-validate", mend)
        low, high = sample.bulk
        table = np.column_stack([sample.y, sample.design])[sample.canonical_order()]
        table = table[(table[:, 0] >= low) & (table[:, 0] <= high)]
        levels = np.array([0, *(len(covariate.levels or ()) for covariate in sample.covariates)])
        # The optimiser's tolerances are absolute, so it works on standardised columns.
        units = np.where((levels > 0) | (np.ptp(table, axis=0) == 0), 1, table.std(axis=0))
        chosen = np.abs(_model(sample, table / units, self.bandwidth).bw) * units
        # Past (c − 1)/c, other categories would outweigh a row's own.
        bandwidths = np.minimum(chosen, np.where(levels > 0, 1 - 1 / np.maximum(levels, 1), np.inf))
        bandwidths[0] = max(bandwidths[0], sample.step)
        return _Fit(sample, self, np.where(bandwidths > 0, bandwidths, 1.0))


def _model(sample: Sample, table: Floats, bandwidths: Floats | str) -> Any:
    from statsmodels.nonparametric.kernel_density import KDEMultivariate, KDEMultivariateConditional

    kinds = "".join("c" if covariate.levels is None else "u" for covariate in sample.covariates)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", FutureWarning)
        if not kinds:
            return KDEMultivariate(table, "c", bandwidths)
        return KDEMultivariateConditional(table[:, :1], table[:, 1:], "c", kinds, bandwidths)


class _Fit(FittedDistribution):
    def __init__(self, data: Sample, estimator: Estimator, bandwidths: Floats) -> None:
        start = data.bulk[0] if data.y.min() < data.bulk[0] else -np.inf
        super().__init__(data, estimator, start=start, horizon=data.horizon)
        self._bandwidths = bandwidths
        self._model = _model(data, np.column_stack([data.y, data.design]), bandwidths)

    def facts(self) -> dict[str, float | str]:
        names = [covariate.name for covariate in self.schema.covariates]
        keys = ["bandwidth_x"] if len(names) == 1 else [f"bandwidth_x_{name}" for name in names]
        return dict(zip(["bandwidth_y", *keys], self._bandwidths.tolist(), strict=True))

    def _pdf(self, y: Floats, x: Floats) -> Floats:
        return self._ask(self._model.pdf, y, x)

    def _cdf(self, y: Floats, x: Floats) -> Floats:
        return np.clip(self._ask(self._model.cdf, y, x), 0, 1)

    def _ask(self, method: Any, y: Floats, x: Floats) -> Floats:
        points = np.column_stack([y.ravel(), np.repeat(x, y.shape[1], axis=0)])
        # statsmodels transposes a square query, so one is made taller.
        points = np.vstack([points, points[:1]]) if len(points) == x.shape[1] else points
        parts = [points[:, :1], points[:, 1:]] if x.size else [points]
        with np.errstate(invalid="ignore"):
            return np.ravel(method(*parts))[: y.size].reshape(y.shape)

    def _knots(self, x: Floats) -> Floats:
        reach = 6 * self._bandwidths[0]
        low, high = self.schema.bulk
        knots = np.linspace(max(low - reach, self.start), min(high + reach, self.horizon), 1025)
        return np.tile(knots, (len(x), 1))

    def _refit(self, resample: Sample) -> FittedDistribution:
        return _Fit(resample, StatsmodelsKDE(), self._bandwidths)
