"""Leave-one-out scores from one posterior, by Pareto-smoothed importance sampling.

The method is that of Vehtari, Gelman and Gabry (2017), and the score is that of `cross_validate`.
"""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import logsumexp

from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution
from cdcompare.distribution.ensemble import Ensemble
from cdcompare.evaluation.fitting import fit_models, require_sample
from cdcompare.evaluation.metadata import describe_sample, stamp
from cdcompare.evaluation.models import Models
from cdcompare.evaluation.record import Record
from cdcompare.evaluation.scoring.cross_validation import KIND, cross_validate, score_fold
from cdcompare.evaluation.scoring.rule import ScoringRule
from cdcompare.evaluation.scoring.sheet import DIAGNOSTICS
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import blocks

# Past this Pareto k, importance sampling cannot be trusted to leave a row out.
_WORST_K = 0.7
_FEWEST_DRAWS, _MOST_DRAWS = 50, 4000
_VALUES_AT_ONCE = 1 << 19


def loo(data: Sample, models: Models, folds: int = 10, seed: int = 0) -> xr.Dataset:
    """Held-out log scores, from each sampled model's one posterior and with no refit if possible.

    A row whose Pareto k is over 0.7 is scored by a refit without it. A model with more such rows
    than `folds` is cross-validated, as is any that does not come from a sampler. A fit that cannot
    be refitted keeps its estimates, and `rank` gives it a warning.

    Parameters
    ----------
    data
        The sample.
    models
        As in `compare`. A fit, such as that of `from_pymc`, must be to these rows.
    folds
        The most refits of any model, and the number of folds if it is cross-validated.
    seed
        Fixes the draws and any folds.

    Returns
    -------
    xarray.Dataset
        `log_score` on (obs, model), by the rule of `cross_validate`, for `rank`. On (model),
        `pareto_k` is the largest k of the rows that were not refitted, and `refits` counts refits.
    """
    require_sample(data)
    fits = fit_models(data, models)
    parts = [_one_model(data, label, fit, folds, seed) for label, fit in fits.items()]
    scores = xr.concat(parts, "model").assign_coords(model=list(fits), obs=np.arange(data.n))
    scores["log_score"] = scores["log_score"].transpose("obs", "model")
    scores["left_out"] = scores["log_score"].isnull().any("model")
    scores["log_score"] = scores["log_score"].where(~scores["left_out"])
    columns = {"weight": data.outcome.weights, "cluster": data.outcome.cluster}
    scores = scores.assign({name: ("obs", v) for name, v in columns.items() if v is not None})
    methods = {label: fit.estimator for label, fit in fits.items()}
    return stamp(
        scores, KIND, sample=describe_sample(data), models=methods, folds=data.n, seed=seed
    )


def log_scores_by_draw(
    fit: FittedDistribution, ensemble: Ensemble, data: Sample, plain: bool = False
) -> Floats:
    """The log score of each row under each draw of `fit`, on (draw, row).

    If `plain`, it is the likelihood that the fit was made with: no row is defended or cut short.
    """
    record, count = Record.of(data), len(ensemble)
    rule, outcomes = ScoringRule.of(data, record), record.outcome(data)
    rule = replace(rule, defence=1e-200, limit=np.inf) if plain else rule
    # The fit as a whole decides how it is rounded, and its draws are then read in the same way.
    forecast = copy.copy(rule.forecasts({"fit": fit})[0])
    forecast.fit = _Stacked(fit, ensemble)
    scores = np.empty((count, data.n))
    for block in blocks(data.n, max(_VALUES_AT_ONCE // count, 1)):
        rows = np.tile(np.arange(data.n)[block], count)
        found = rule.log_score(forecast, outcomes.take(rows), data.design[rows])
        scores[:, block] = found["log_score"].reshape(count, -1)
    return scores


def _one_model(
    data: Sample, label: str, fit: FittedDistribution, folds: int, seed: int
) -> xr.Dataset:
    _require_same_rows(label, fit, data)
    facts = fit.facts()
    # Laplace's approximation holds a method's tuning fixed, so reweighting it would flatter it.
    if not (fit._is_bayesian and "posterior_draws" in facts and data.outcome.independent):
        if fit.estimator is None:
            raise ValueError(
                f"No row can be left out of the fit {label!r} by reweighting draws, as with "
                "weights, clusters or a latent covariate. Give a model that can be refitted, such "
                "as a PyMCModel, or test this fit on new rows with score."
            )
        return _cross_validated(data, label, fit, folds, seed)
    count = min(int(facts["posterior_draws"]), _MOST_DRAWS)
    if count < _FEWEST_DRAWS:
        raise ValueError(f"The fit {label!r} has {count} draws. Sample at least {_FEWEST_DRAWS}.")
    ensemble = fit._ensemble(count, np.random.default_rng(seed))
    by_draw = log_scores_by_draw(fit, ensemble, data)
    weights, k = _smoothed_weights(log_scores_by_draw(fit, ensemble, data, plain=True))
    scores = logsumexp(weights + by_draw, axis=0)
    scores[data.outlying.any(axis=1) & (fit.data.n < data.n)] = np.nan
    doubtful = np.flatnonzero((k > _WORST_K) & ~np.isnan(scores) & (fit.estimator is not None))
    if doubtful.size > folds:
        return _cross_validated(data, label, fit, folds, seed)
    found: dict[str, Any] = {name: facts.get(name, np.nan) for name in DIAGNOSTICS}
    for row in doubtful:
        assert fit.estimator is not None
        rest = data.take(np.arange(data.n) != row)
        refit = score_fold(data, {label: fit.estimator.fit(rest)}, rest, np.array([row]), seed)
        scores[row], k[row] = refit["log_score"].item(), np.nan
        found |= {n: f(found[n], refit[n].item()) for n, f in DIAGNOSTICS.items() if n in refit}
    in_sample = logsumexp(by_draw, axis=0) - np.log(count)
    return _result(scores, np.nansum(in_sample - scores), float(np.nanmax(k)), doubtful.size, found)


def _cross_validated(
    data: Sample, label: str, fit: FittedDistribution, folds: int, seed: int
) -> xr.Dataset:
    scores = cross_validate(data, {label: fit}, folds, seed).squeeze("model", drop=True)
    found = {name: float(scores.get(name, np.nan)) for name in DIAGNOSTICS}
    parameters = float(scores["effective_parameters"])
    return _result(scores["log_score"].to_numpy(), parameters, np.nan, folds, found)


def _result(
    scores: Floats, parameters: float, k: float, refits: int, diagnostics: dict[str, Any]
) -> xr.Dataset:
    pointwise = ("obs", scores, {"long_name": "held-out log score (higher is better)"})
    totals = {"effective_parameters": parameters, "pareto_k": k, "refits": refits}
    return xr.Dataset({"log_score": pointwise} | totals | diagnostics)


def _smoothed_weights(log_likelihood: Floats) -> tuple[Floats, Floats]:
    """The log weights on (draw, row) that leave each row out, and each row's Pareto k."""
    from arviz_stats import loo as psis_loo

    weights, k = np.zeros(log_likelihood.shape), np.zeros(log_likelihood.shape[1])
    # A row on which the draws agree has no tail to fit, and needs none.
    if (varied := np.ptp(log_likelihood, axis=0) > 1e-6).any():
        group = xr.Dataset({"y": (("chain", "draw", "obs"), log_likelihood[None][..., varied])})
        tree = xr.DataTree.from_dict({"log_likelihood": group})
        with warnings.catch_warnings(action="ignore"):
            result = psis_loo(tree, pointwise=True, reff=1.0)
        weights[:, varied] = result.log_weights.transpose("chain", "draw", "obs")[0]
        k[varied] = result.pareto_k
    return weights - logsumexp(weights, axis=0), k


def _require_same_rows(label: str, fit: FittedDistribution, data: Sample) -> None:
    """A method may have dropped the rows with an outlying covariate, and no others."""
    own = getattr(fit, "data", None)
    kept = (data.y, data.y[~data.outlying.any(axis=1)])
    if own is None or not any(
        own.n == y.size and np.allclose(np.sort(own.y), np.sort(y), rtol=1e-9, atol=0) for y in kept
    ):
        raise ValueError(
            f"The fit {label!r} was not made from these rows, so none can be left out of it. "
            "Give the sample that it was fitted to, or test it on these rows with score."
        )


class _Stacked(FittedDistribution):
    """Every draw as one fit, for queries that repeat the same rows once for each draw in turn."""

    _takes_gaps = True

    def __init__(self, fit: FittedDistribution, ensemble: Ensemble) -> None:
        super().__init__(fit.data, start=fit.start, horizon=fit.horizon)
        self._fit, self._draws = fit, ensemble

    def _pdf(self, y: Floats, x: Floats) -> Floats:
        return self._ask(self._draws.pdf, y, x)

    def _sf(self, y: Floats, x: Floats) -> Floats:
        return self._ask(self._draws.sf, y, x)

    def _cdf(self, y: Floats, x: Floats) -> Floats:
        return 1 - self._sf(y, x)

    def _incidence(self, y: Floats, x: Floats, cause: int) -> Floats:
        return self._ask(lambda y, x: self._draws.incidence(y, x, cause), y, x)

    def _mass_below(self, x: Floats) -> Floats:
        once = self._fit._rows(x[: len(x) // len(self._draws)])
        return np.tile(self._fit._mass_below(once), (len(self._draws), 1))

    def _cause_shares(self, y: Floats, x: Floats) -> Floats:
        """The shares of the rise in incidence just around y."""
        ends = self._clip(y + 1e-4 * self.schema.span * np.array([-1, 1]))
        causes = range(len(self.schema.causes))
        rises = np.maximum([np.diff(self._incidence(ends, x, c)) for c in causes], 1e-300)
        return np.asarray(rises / rises.sum(axis=0))

    def _ask(self, formula: Callable[[Floats, Floats], Floats], y: Floats, x: Floats) -> Floats:
        once = slice(len(x) // len(self._draws))
        return formula(y[once], self._fit._rows(x[once])).reshape(y.shape)
