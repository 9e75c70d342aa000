"""A Bayesian regression as a fitted distribution, from its posterior draws and its log-density."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from cdcompare.data.sample import Sample
from cdcompare.distribution import Curves, FittedDistribution, Quantity
from cdcompare.distribution.curves import Blend
from cdcompare.evaluation.fitting import require_sample
from cdcompare.evaluation.scoring.completion import FallbackLaw
from cdcompare.numerics.arrays import Floats
from cdcompare.protocol import Estimator

Draws: TypeAlias = Mapping[str, Any]
LogFormula: TypeAlias = Callable[[Floats, Any, Draws], Any]

_VALUES_AT_ONCE = 1 << 18
_QUADRATURE_ERROR = 0.02


def from_posterior(
    data: Sample, posterior: Any, logpdf: LogFormula, logcdf: LogFormula | None = None
) -> "PosteriorDistribution":
    """The posterior predictive law of a model that was fitted to `data` by any sampler.

    Parameters
    ----------
    data
        The sample that the model was fitted to.
    posterior
        ArviZ data with a posterior group, or that group, on (chain, draw, ...).
    logpdf
        `logpdf(y, x, draws)` is the log-density of the uncensored response. It gets m values of y
        and of x, and each parameter with shape (draws, 1, ...), so that plain NumPy broadcasting
        gives a result of shape (draws, m).
    logcdf
        The log of the cdf, called in the same way. Without it, each draw's density is integrated
        numerically, which is slower.

    Returns
    -------
    FittedDistribution
        Its bands are credible intervals.
    """
    require_sample(data)
    return PosteriorDistribution(data, posterior, logpdf, logcdf)


class PosteriorDistribution(FittedDistribution):
    """The mean of the model's law over posterior draws. Its bands are credible intervals.

    Attributes
    ----------
    idata
        The ArviZ data that the draws came from.
    """

    def __init__(
        self,
        data: Sample,
        idata: Any,
        logpdf: LogFormula,
        logcdf: LogFormula | None,
        estimator: Estimator | None = None,
    ) -> None:
        super().__init__(data, estimator)
        self.idata = idata
        self._draws = _pooled_draws(idata)
        self._count = len(next(iter(self._draws.values())))
        self._logpdf, self._logcdf = logpdf, logcdf

    def band_kind(self, quantity: Quantity) -> str:
        return "credible"

    def facts(self) -> dict[str, float | str]:
        facts: dict[str, float | str] = {"posterior_draws": self._count}
        stats = getattr(self.idata, "sample_stats", None)
        if stats is not None and "diverging" in stats:
            facts["divergences"] = int(stats["diverging"].sum())
        return facts

    def _pdf(self, y: Floats, x: Floats) -> Floats:
        return self._summarise("pdf", y, x, lambda values: values.mean(axis=0))

    def _cdf(self, y: Floats, x: Floats) -> Floats:
        return self._summarise("cdf", y, x, lambda values: values.mean(axis=0))

    def _sf(self, y: Floats, x: Floats) -> Floats:
        return self._summarise("sf", y, x, lambda values: values.mean(axis=0))

    def _band(self, quantity: Quantity, y: Floats, x: Floats, level: float) -> Floats:
        def ends(values: Floats) -> Floats:
            # Without interpolation, which fails where some draws have an infinite density.
            return np.quantile(values, [(1 - level) / 2, (1 + level) / 2], 0, method="nearest").T

        return self._summarise(quantity, y, x, ends)

    def _summarise(
        self, quantity: Quantity, y: Floats, x: Floats, summary: Callable[[Floats], Floats]
    ) -> Floats:
        points, rows = y.reshape(1, -1), np.repeat(x, y.shape[1], axis=0)
        parts = [
            summary(self._by_draw(quantity, points[:, block], rows[block], self._draws))
            for block in _blocks(y.size, self._count)
        ]
        return np.concatenate(parts).reshape(y.shape + parts[0].shape[1:])

    def _by_draw(self, quantity: Quantity, y: Floats, x: Floats, draws: Draws) -> Floats:
        """A quantity on (draw, m), for m rows of x, and y of shape (1, m) or (draws, m)."""
        if quantity == "pdf":
            return np.exp(self._call(self._logpdf, y, x, draws))
        if quantity == "hazard":
            survival = self._by_draw("sf", y, x, draws)
            return self._by_draw("pdf", y, x, draws) / np.where(survival > 0, survival, np.nan)
        if self._logcdf is None:
            survival = self._integrated(Blend.sf, y, x, draws)
            return survival if quantity == "sf" else 1 - survival
        logcdf = self._call(self._logcdf, y, x, draws)
        return -np.expm1(logcdf) if quantity == "sf" else np.exp(logcdf)

    def _call(self, formula: LogFormula, y: Floats, x: Floats, draws: Draws) -> Floats:
        shape = len(next(iter(draws.values()))), y.shape[1]
        # The search for a quantile asks far out in the tails, where formulas overflow harmlessly.
        with np.errstate(all="ignore"):
            values = np.asarray(formula(y, self.schema.decode(x), draws), dtype=float)
        if values.shape != shape:
            raise ValueError(
                f"The log-density or log-cdf gave shape {values.shape} for {shape[0]} draws and "
                f"{shape[1]} points. Return shape (draws, points)."
            )
        # A formula written for positive times need not guard against the others.
        return np.where(np.isnan(values) & (y <= self.schema.lower), -np.inf, values)

    def _integrated(
        self, read: Callable[[Blend, Floats], Floats], values: Floats, x: Floats, draws: Draws
    ) -> Floats:
        """Survival or quantiles on (draw, m), from each draw's density on a fine grid."""
        knots, count = _covering_knots(self.data), len(next(iter(draws.values())))
        result = np.empty((count, len(x)))
        values = np.broadcast_to(values, result.shape)
        rows, row = np.unique(x, axis=0, return_inverse=True)
        for j, covariates in enumerate(rows):
            density = self._by_draw("pdf", knots[None], np.tile(covariates, (knots.size, 1)), draws)
            mass = np.trapezoid(density, knots).mean()
            if not abs(mass - 1) < _QUADRATURE_ERROR:
                raise ValueError(
                    f"The density integrates to {mass:.3g} over the possible values of y, not 1. "
                    "Check that logpdf keeps its constants, or give logcdf too."
                )
            mine = row.ravel() == j
            curves = Blend(Curves(knots, density), np.arange(count)[:, None])
            result[:, mine] = read(curves, values[:, mine])
        return result

    def _replicates(self, levels: Floats, x: Floats, entry: Floats | None) -> Floats:
        """Data sets on (replicate, row) from uniform `levels`, each under one posterior draw."""
        chosen = np.linspace(0, self._count, len(levels), endpoint=False).astype(int)
        draws = {name: values[chosen] for name, values in self._draws.items()}
        parts = []
        for block in _blocks(len(x), len(levels)):
            q, rows = levels[:, block], x[block]
            if entry is not None:
                q = 1 - (1 - q) * self._by_draw("sf", entry[None, block], rows, draws)
            if self._logcdf is None:
                parts.append(self._integrated(Blend.quantile, q, rows, draws))
            else:
                parts.append(_OneDrawEach(self, draws)._quantile(q.T, rows).T)
        return np.hstack(parts)


class _OneDrawEach(FittedDistribution):
    """Column j of a query is answered by posterior draw j."""

    def __init__(self, fit: PosteriorDistribution, draws: Draws) -> None:
        super().__init__(fit.data)
        self.fit, self._chosen = fit, draws

    def _pdf(self, y: Floats, x: Floats) -> Floats:
        return self.fit._by_draw("pdf", y.T, x, self._chosen).T

    def _cdf(self, y: Floats, x: Floats) -> Floats:
        return self.fit._by_draw("cdf", y.T, x, self._chosen).T


def _pooled_draws(idata: Any) -> dict[str, Floats]:
    """Each parameter with its chains end to end, in shape (draws, 1, ...)."""
    group = getattr(idata, "posterior", idata)
    variables = getattr(group, "data_vars", {})
    draws = {
        str(name): variable.transpose("chain", "draw", ...).to_numpy()
        for name, variable in variables.items()
        if {"chain", "draw"} <= set(variable.dims)
    }
    if not draws:
        raise ValueError(
            "posterior holds no draws on (chain, draw). Give ArviZ data with a posterior group, "
            "such as arviz_base.from_dict({'posterior': {name: array of shape (chains, draws)}})."
        )
    return {name: values.reshape(-1, 1, *values.shape[2:]) for name, values in draws.items()}


def _blocks(points: int, draws: int) -> Iterator[slice]:
    size = max(_VALUES_AT_ONCE // draws, 1)
    return (slice(first, first + size) for first in range(0, points, size))


def _covering_knots(data: Sample) -> Floats:
    """Values of y that are close in the bulk and near a bound, and reach far into the tails."""
    law = FallbackLaw.of(data)
    knots = law.centre + law.scale * np.sinh(np.linspace(-9, 9, 801))
    if np.isfinite(data.lower):
        near = law.scale * np.geomspace(1e-12, 1, 200)
        knots = np.concatenate([knots, data.lower - near[:1], data.lower + near])
    return np.unique(knots[knots != data.lower])
