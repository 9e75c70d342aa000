"""What each covariate is worth to a model, on rows that the model has not seen."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from cdcompare.data.outcome import Outcome
from cdcompare.data.sample import Sample
from cdcompare.evaluation.fitting import require_sample
from cdcompare.evaluation.metadata import describe_sample, stamp
from cdcompare.evaluation.models import Models
from cdcompare.evaluation.record import Record
from cdcompare.evaluation.scoring.cross_validation import (
    Progress,
    fit_to_all_rows,
    fit_without_fold,
    held_out,
)
from cdcompare.evaluation.scoring.errors import RowDesign
from cdcompare.evaluation.scoring.folds import Folds
from cdcompare.evaluation.scoring.forecast import Forecast
from cdcompare.evaluation.scoring.rule import ScoringRule
from cdcompare.evaluation.scoring.sheet import log_scores
from cdcompare.numerics.arrays import Floats
from cdcompare.plumbing.limits import refuse_above
from cdcompare.protocol import Estimator

# A short sample is shuffled several times, towards this many rows in all.
_SHUFFLED_ROWS, _MOST_SHUFFLES = 2000, 5
_MOST_LOSSES = 200_000_000


def importance(
    data: Sample,
    models: Models = "spline_hazard",
    folds: Any = 5,
    seed: int = 0,
    *,
    refit: bool = False,
    progress: Progress | None = None,
) -> xr.Dataset:
    """How much held-out log score each model loses without each covariate.

    Parameters
    ----------
    data
        The sample.
    models
        As in `compare`.
    folds, seed, progress
        As in `cross_validate`.
    refit
        By default, each held-out row takes the covariate from a random training row (Breiman,
        2001), which shows what the model relies on. If true, the model is refitted without the
        covariate, which shows what no other covariate can replace.

    Returns
    -------
    xarray.Dataset
        On (covariate, model): `importance`, the loss in log score per row, and its standard error
        `se`; and `interacts_with`, the covariates with which the fit to all rows has it interact.
    """
    require_sample(data)
    names = data.schema.names
    if not names:
        raise ValueError("The sample has no covariate, so none can matter. Give some with x=….")
    rng = np.random.default_rng(seed)
    split = Folds.of(data, folds, rng)
    whole, estimators = fit_to_all_rows(data.take(split.order), models)
    shape = len(names), len(whole), data.n
    refuse_above(_MOST_LOSSES, int(np.prod(shape)), "covariates × models × rows", "Use fewer.")
    losses, outcomes = np.full(shape, np.nan), Record.of(data).outcome(data)
    shuffles = min(-(-_SHUFFLED_ROWS // data.n), _MOST_SHUFFLES)
    for k, (rule, forecasts, rows) in enumerate(held_out(data, estimators, split, progress)):
        seen, x = outcomes.take(rows), data.design[rows]
        full = log_scores(rule, forecasts, seen, x)
        usable = rule.known.design[rule.answerable(rule.known.design)]
        donors = usable[rng.integers(len(usable), size=shuffles * rows.size)]
        for j in range(len(names) if rows.size else 0):
            if refit:
                without = log_scores(rule, _refitted_without(j, rule, estimators, k), seen, x)
            else:
                without = _shuffled(j, rule, forecasts, seen, x, donors)
            losses[j][:, rows] = (full - without).T
    scored = ~np.isnan(losses[0, 0])
    design = _design(data, split).take(scored)
    mean, error = np.moveaxis(np.apply_along_axis(design.mean, -1, losses[..., scored]), -1, 0)
    partners = [[_partners(name, fit.interactions) for fit in whole.values()] for name in names]
    dims = "covariate", "model"
    result = xr.Dataset(
        {
            "importance": (dims, mean, {"long_name": "loss in held-out log score per row"}),
            "se": (dims, error),
            "interacts_with": (dims, np.array(partners, dtype=object)),
        },
        {"covariate": names, "model": list(whole)},
    )
    settings = {"models": estimators, "folds": len(split), "seed": seed, "refit": refit}
    return stamp(result, "importance", sample=describe_sample(data), **settings)


def _shuffled(
    j: int,
    rule: ScoringRule,
    forecasts: Sequence[Forecast],
    seen: Outcome,
    x: Floats,
    donors: Floats,
) -> Floats:
    """The mean log score of each row with covariate j taken from each of its donors."""
    rows = np.arange(len(donors)) % len(x)
    mixed = x[rows]
    mixed[:, j] = donors[:, j]
    scores = log_scores(rule, forecasts, seen.take(rows), mixed)
    return np.asarray(scores.reshape(-1, len(x), len(forecasts)).mean(axis=0))


def _refitted_without(
    j: int, rule: ScoringRule, estimators: Mapping[str, Estimator], k: int
) -> list[Forecast]:
    training = rule.known
    others = training.covariates[:j] + training.covariates[j + 1 :]
    reduced = training.with_covariates(others, np.delete(training.design, j, axis=1))
    return rule.forecasts(
        {label: fit_without_fold(label, model, reduced, k) for label, model in estimators.items()}
    )


def _design(data: Sample, split: Folds) -> RowDesign:
    groupings = [data.outcome.cluster, split.fold if split.chosen else None]
    return RowDesign(
        data.outcome.row_weights,
        tuple(grouping for grouping in groupings if grouping is not None),
    )


def _partners(name: str, interactions: Sequence[tuple[str, ...]]) -> str:
    found = (other for members in interactions if name in members for other in members)
    return ", ".join(other for other in dict.fromkeys(found) if other != name)
