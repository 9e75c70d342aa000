"""A Bayesian regression as a fitted distribution, from its posterior draws and its log-density."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy.special import ndtr, ndtri

from cdcompare.data.sample import Sample
from cdcompare.data.schema import Schema
from cdcompare.distribution import Curves, FittedDistribution, Quantity, TabulatedDistribution
from cdcompare.evaluation.fitting import require_sample
from cdcompare.evaluation.metadata import storable_name
from cdcompare.interop.arviz.draws import FormulaLaws, Parameters, SampledLaws
from cdcompare.interop.arviz.groups import diagnostics, pooled, with_log_likelihood
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import blocks
from cdcompare.plumbing.limits import MAX_BOOTSTRAP_VALUES
from cdcompare.protocol import Estimator

UserFormula: TypeAlias = Callable[[Floats, Any, Parameters], Any]

_VALUES_AT_ONCE = 1 << 18
_SKETCH_DRAWS = 8
# The normal scores of the quantiles that a sketch searches for, and of those that are its knots.
_SOUGHT_SCORES, _KNOT_SCORES = np.linspace(-6, 6, 13), np.linspace(-6, 6, 257)
_PROBES_BETWEEN = 12


def from_posterior(
    data: Sample, posterior: Any, logpdf: UserFormula, logcdf: UserFormula | None = None
) -> PosteriorDistribution:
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
    refuse_causes(data, "from_posterior")
    density = _OnPoints(logpdf, data.schema)
    cdf = None if logcdf is None else _OnPoints(logcdf, data.schema)
    return PosteriorDistribution(
        data, posterior, FormulaLaws.of(data, pooled(posterior), density, cdf)
    )


def refuse_causes(data: Sample, caller: str) -> None:
    if data.causes:
        raise ValueError(
            f"{caller} was given one law, and the sample has competing causes. Use PyMCModel, "
            "which fits each cause in turn, or pymc_likelihood."
        )


class PosteriorDistribution(FittedDistribution):
    """The mean of the model's law over posterior draws. Its bands are credible intervals."""

    # Which draw comes first. Chains that share only their seed must not be read in step.
    _first_draw = 0

    def __init__(
        self,
        data: Sample,
        idata: Any,
        laws: SampledLaws,
        estimator: Estimator | None = None,
        **limits: float,
    ) -> None:
        super().__init__(data, estimator, **limits)
        self._sampled, self._laws = idata, laws
        # Weights make a pseudo-posterior, whose draws cannot be reweighted to leave a row out.
        self._is_bayesian = data.outcome.weights is None
        self._response_name = storable_name(data.y_name, {"chain", "draw", "obs"})
        self._pointwise: Callable[[], Floats] | None = self._log_likelihood

    @cached_property
    def idata(self) -> Any:
        """The draws as ArviZ data, with each row's whole log-likelihood for `az.loo`."""
        if self._pointwise is None or len(self._laws) * self.data.n > MAX_BOOTSTRAP_VALUES:
            return self._sampled
        return with_log_likelihood(self._sampled, self._response_name, self._pointwise())

    def band_kind(self, quantity: Quantity) -> str:
        return "credible"

    def facts(self) -> dict[str, float | str]:
        return {"posterior_draws": len(self._laws), **self._diagnostics}

    @cached_property
    def _diagnostics(self) -> dict[str, float | str]:
        return diagnostics(self._sampled)

    def _pdf(self, y: Floats, x: Floats) -> Floats:
        return self._mean_over_draws("pdf", y, x)

    def _cdf(self, y: Floats, x: Floats) -> Floats:
        return 1 - self._sf(y, x)

    def _sf(self, y: Floats, x: Floats) -> Floats:
        return self._mean_over_draws("sf", y, x)

    def _knots(self, x: Floats) -> Floats:
        return self._sketch._knots(x)

    def _band(self, quantity: Quantity, y: Floats, x: Floats, level: float) -> Floats:
        formula = getattr(self._laws, "sf" if quantity == "cdf" else quantity)
        points, rows = y.reshape(-1, 1), np.repeat(x, y.shape[1], axis=0)
        ends = []
        for block in blocks(y.size, max(8 * _VALUES_AT_ONCE // len(self._laws), 1)):
            values = formula(points[block], rows[block])[..., 0]
            values = 1 - values if quantity == "cdf" else values
            # Without interpolation, which fails where some draws have an infinite density.
            ends.append(
                np.quantile(values, [(1 - level) / 2, (1 + level) / 2], 0, method="nearest")
            )
        return np.hstack(ends).T.reshape(*y.shape, 2)

    def _ensemble(self, count: int, rng: np.random.Generator) -> SampledLaws:
        """Draws that are evenly spaced along the chains, and so as independent as they can be."""
        total = len(self._laws)
        return self._laws.take((self._first_draw + np.arange(count) * total // count) % total)

    def _mean_over_draws(self, quantity: Quantity, y: Floats, x: Floats) -> Floats:
        total = np.zeros(y.shape)
        for draws in blocks(len(self._laws), max(_VALUES_AT_ONCE // max(y.size, 1), 1)):
            total += getattr(self._laws.take(draws), quantity)(y, x).sum(axis=0)
        return total / len(self._laws)

    def _log_likelihood(self) -> Floats:
        outcome, x = self.data.outcome, self._rows(self.data.design)
        parts = blocks(len(self._laws), max(_VALUES_AT_ONCE // len(x), 1))
        return np.vstack([self._laws.take(draws).log_likelihood(outcome, x) for draws in parts])

    @cached_property
    def _sketch(self) -> _Sketch:
        few = self._laws.take(slice(None, None, max(len(self._laws) // _SKETCH_DRAWS, 1)))
        limits = {"start": self.start, "horizon": self.horizon}
        return _Sketch(PosteriorDistribution(self.data, None, few, None, **limits))


class _Sketch(TabulatedDistribution):
    """The mean of a few draws as a table, which says quickly where a row's mass lies."""

    def __init__(self, few: PosteriorDistribution) -> None:
        super().__init__(few.data, start=few.start, horizon=few.horizon)
        self._few = few

    def _tabulates(self, x: Floats) -> bool:
        return False

    def _curves(self, x: Floats) -> Curves:
        below, beyond = self._few._mass_below(x), self._few._mass_beyond(x)
        placed = np.maximum(1 - below - beyond, 1e-300)
        coarse = self._few._quantile(below + ndtr(_SOUGHT_SCORES) * placed, x)
        shares = np.arange(_PROBES_BETWEEN) / _PROBES_BETWEEN
        between = coarse[:, :-1, None] + np.diff(coarse)[..., None] * shares
        probes = np.hstack([between.reshape(len(x), -1), coarse[:, -1:]])
        scores = ndtri(np.clip((self._few._cdf(probes, x) - below) / placed, 1e-12, 1 - 1e-12))
        knots = np.array(
            [np.interp(_KNOT_SCORES, *row) for row in zip(scores, probes, strict=True)]
        )
        density = np.nan_to_num(self._few._pdf(knots, x), posinf=0)
        return Curves(knots, density, below, beyond)


@dataclass(frozen=True)
class _OnPoints:
    """A user's formula of m points, on the (k, m) values of k encoded rows."""

    formula: UserFormula
    schema: Schema

    def __call__(self, y: Floats, x: Floats, parameters: Parameters) -> Floats:
        draws = {name: values[:, None] for name, values in parameters.items()}
        shape = len(next(iter(draws.values()))), y.size
        rows = self.schema.decode(np.repeat(x, y.shape[1], axis=0))
        values = np.asarray(self.formula(y.reshape(1, -1), rows, draws), dtype=float)
        if values.shape != shape:
            raise ValueError(
                f"The log-density or log-cdf gave shape {values.shape} for {shape[0]} draws and "
                f"{shape[1]} points. Return shape (draws, points)."
            )
        return values.reshape(-1, *y.shape)
