"""ArviZ's comparison table, from held-out scores."""

from __future__ import annotations

import copy
import inspect
from importlib.metadata import PackageNotFoundError, version
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from scipy.optimize import minimize

from cdcompare.evaluation.mean_ranks import KIND as BENCHMARK
from cdcompare.evaluation.mean_ranks import SUMMARY_KIND, mean_ranks
from cdcompare.evaluation.metadata import read_settings
from cdcompare.evaluation.scoring.errors import RowDesign
from cdcompare.evaluation.scoring.sheet import check_scores
from cdcompare.numerics.arrays import Floats

if TYPE_CHECKING:
    import pandas as pd

# Past these, a sampler's or an approximation's own diagnostic sets `warning`.
_ALARMS = {"divergences": 0, "r_hat": 1.05, "pareto_k": 0.7}


def rank(scores: xr.Dataset) -> pd.DataFrame:
    """The models from best to worst by held-out log score, as `arviz_stats.compare` tabulates them.

    `elpd` is the total log score and `se` its standard error. `elpd_diff`, never positive, is the
    gap to the best model, and `dse` the standard error of that gap. `weight` is the model's share
    in the mixture that predicts best, and `p` its effective number of parameters, which is 0 for
    a fit that was not refitted. The errors allow for weights, clusters and folds given by label.

    Parameters
    ----------
    scores
        The result of `cross_validate` or `score`. That of `benchmark` gives mean ranks, wins and
        losses instead, with the Friedman test in the table's `attrs`.

    Returns
    -------
    pandas.DataFrame
        A row for each model.
    """
    if getattr(scores, "attrs", {}).get("kind") in (BENCHMARK, SUMMARY_KIND):
        return mean_ranks(scores)
    from arviz_stats import compare

    check_scores(scores, ["log_score"])
    design, labels = RowDesign.of(scores), np.atleast_1d(scores["model"]).tolist()
    pointwise = np.atleast_2d(scores["log_score"].transpose(..., "obs"))
    scored = ~np.isnan(pointwise).any(axis=0)
    if not scored.any():
        raise ValueError("No row has a score, so there is nothing to rank. Select more rows.")
    pointwise, design = pointwise[:, scored], design.take(scored)
    parameters = np.atleast_1d(scores.get("effective_parameters", np.zeros(len(labels))))
    blank, results = _blank_result(), {}
    for label, own, count in zip(labels, pointwise, parameters, strict=True):
        result = results[label] = copy.copy(blank)
        result.elpd, result.se, result.p = float(own.sum()), _error(own, design), float(count)
        result.elpd_i = xr.DataArray(own, dims="obs")
        result.n_data_points, result.n_folds = own.size, read_settings(scores).get("folds", 1)
    # Releases differ in whether they round, and in the sign of a difference.
    unrounded = {"round_to": "none"} if "round_to" in inspect.signature(compare).parameters else {}
    table = compare(results, method="pseudo-bma", **unrounded)
    table["elpd_diff"] = 0.0 - table["elpd_diff"].abs()
    best = pointwise[labels.index(table.index[0])]
    table.loc[labels, "dse"] = [_error(own - best, design) for own in pointwise]
    table.loc[labels, "weight"] = _stacking_weights(pointwise / design.weights, design.weights)
    table["warning"] = table.get("warning", False)
    for name, most in _ALARMS.items():
        if name in scores and scores[name].notnull().any():
            table.loc[labels, name] = np.atleast_1d(scores[name])
            table["warning"] = table["warning"].astype(bool) | (table[name] > most)
    if _has_old_arviz():
        table = table.assign(elpd_loo=table["elpd"], p_loo=table["p"], scale="log")
    return table


def _has_old_arviz() -> bool:
    """Whether `arviz.plot_compare` would look for the columns under their earlier names."""
    try:
        return version("arviz").startswith("0.")
    except PackageNotFoundError:
        return False


def _stacking_weights(pointwise: Floats, row_weights: Floats) -> Floats:
    """The mixture with the best log score.

    ArviZ maximises the total, and on long samples stops at its first guess of equal weights. The
    mean has the same maximum, on a scale that depends on neither n nor the unit of y.
    """
    likelihood = np.exp(pointwise - pointwise.max(axis=0))
    shares = row_weights / row_weights.sum()

    def loss(weights: Floats) -> tuple[float, Floats]:
        mixture = np.maximum(weights @ likelihood, 1e-12)
        # The second term makes the best weights sum to 1 with no constraint.
        value = weights.sum() - shares @ np.log(mixture)
        return value, 1 - likelihood @ (shares / mixture)

    count = len(pointwise)
    weights: Floats = minimize(
        loss,
        np.full(count, 1 / count),
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, None)] * count,
        options={"ftol": 1e-15, "gtol": 1e-9},
    ).x
    return weights / float(weights.sum())


def _error(weighted: Floats, design: RowDesign) -> float:
    """The standard error of the total of scores that already carry their rows' weights."""
    return design.mean(weighted / design.weights)[1] * float(design.weights.sum())


def _blank_result() -> Any:
    """An ArviZ K-fold result to fill in.

    Its class and constructor change between releases, so ArviZ makes it, from two rows of zeros.
    """
    from arviz_base import from_dict
    from arviz_stats import SamplingWrapper, loo_kfold

    class Zeros(SamplingWrapper):  # type: ignore[misc]
        def sel_observations(self, idx: Any) -> tuple[None, None]:
            return None, None

        def sample(self, modified_observed_data: None) -> None:
            return None

        def get_inference_data(self, fitted_model: None) -> None:
            return None

        def log_likelihood__i(self, excluded_obs: None, idata__i: None) -> xr.DataArray:
            return xr.DataArray(np.zeros((1, 1, 1)), dims=("chain", "draw", "obs"))

    zeros = from_dict({"log_likelihood": {"y": np.zeros((1, 1, 2))}}, dims={"y": ["obs"]})
    return loo_kfold(zeros, Zeros(None), pointwise=True, folds=np.array([1, 2]))
