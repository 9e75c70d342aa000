"""Score every model on the same held-out rows."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from cdcompare.data.outcome import Outcome
from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.fitting import fit_models, require_sample
from cdcompare.evaluation.metadata import describe_sample, stamp
from cdcompare.evaluation.models import Models, label_models, resolve_models
from cdcompare.evaluation.scoring.folds import assign_folds
from cdcompare.evaluation.scoring.outcomes import entry_times, scored_outcome
from cdcompare.evaluation.scoring.quadratic_scores import QuadraticGrid
from cdcompare.evaluation.scoring.rule import ScoringRule
from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.numerics.blocks import blocks
from cdcompare.protocol import Estimator

KIND = "cross_validate"

_POINTWISE = {
    "log_score": "held-out log score (higher is better)",
    "brier": "integrated Brier score (lower is better)",
    "contrast": "held-out contrast (lower is better)",
    "pit": "probability integral transform, drawn between pit_lower and pit_upper",
    "pit_lower": "least value of the cdf that the outcome allows",
    "pit_upper": "greatest value of the cdf that the outcome allows",
    "defended": "the model all but ruled out this outcome, or gave no answer",
}
_ROWS_AT_ONCE = 2048


def cross_validate(
    data: Sample,
    models: Models = None,
    folds: Any = 10,
    seed: int = 0,
    *,
    progress: Callable[[int, int], object] | None = None,
) -> xr.Dataset:
    """Refit each model, tuning included, without each fold, and score it on that fold's rows.

    Parameters
    ----------
    data
        The sample.
    models
        As in `compare`. A fitted distribution stands for the estimator that made it.
    folds
        How many folds to deal, stratified by event, or a fold label for each row.
    seed
        Fixes the folds and the randomised PIT.
    progress
        Called after each fit to a fold with the number of fits done and their total.

    Returns
    -------
    xarray.Dataset
        `log_score`, `brier`, `contrast`, `pit` and `defended` on (obs, model), with obs in the
        sample's order. A row whose x is far from all its training rows is `left_out`: it is NaN for
        every model.
    """
    require_sample(data)
    labelled = None if models is None else label_models(models)
    order, rng = data.canonical_order(), np.random.default_rng(seed)
    draws = np.empty((2, data.n))
    draws[:, order] = rng.random(draws.shape)
    fold = assign_folds(data, folds, order, rng)
    count = int(fold.max()) + 1

    # The fit to all rows comes first, so that a model which refuses the sample does so at once.
    whole = fit_models(data.take(order), labelled)
    estimators = resolve_models({label: label for label in whole} if labelled is None else labelled)
    sheet = _ScoreSheet(data, len(whole), QuadraticGrid(data, phase=draws[0]))
    in_sample = sheet.in_sample(ScoringRule.of(data), list(whole.values()))
    for k in range(count):
        held_out = fold[order] == k
        training, fits = data.take(order[~held_out]), []
        for label, estimator in estimators.items():
            fits.append(_fit_without_fold(label, estimator, training, k))
            if progress is not None:
                progress(k * len(whole) + len(fits), count * len(whole))
        sheet.enter(ScoringRule.of(training), fits, order[held_out])

    values = sheet.values
    values["pit"] = values["pit_lower"] + draws[1, :, None] * (
        values["pit_upper"] - values["pit_lower"]
    )
    optimism = np.nansum(in_sample - values["log_score"], axis=0)
    scores = xr.Dataset(
        {name: (("obs", "model"), values[name], {"long_name": _POINTWISE[name]}) for name in values}
        | {
            "effective_parameters": ("model", optimism),
            "fold": ("obs", fold),
            "left_out": ("obs", sheet.left_out),
            "past_horizon": ("obs", sheet.past_horizon),
            "brier_times": ("edge", sheet.grid.edges),
        }
        | _rows(data),
        {"obs": np.arange(data.n), "model": list(estimators)},
    )
    return stamp(
        scores, KIND, sample=describe_sample(data), models=estimators, folds=count, seed=seed
    )


def _fit_without_fold(label: str, model: Estimator, training: Sample, k: int) -> FittedDistribution:
    try:
        return model.fit(training)
    except ValueError as error:
        raise ValueError(
            f"The model {label!r} cannot be fitted to the {training.n} rows outside fold {k}. "
            f"{error} More folds leave more rows to fit."
        ) from error


class _ScoreSheet:
    """The pointwise results, filled in fold by fold."""

    def __init__(self, data: Sample, models: int, grid: QuadraticGrid) -> None:
        self.design, self.outcomes, self.grid = data.design, scored_outcome(data), grid
        self.shape = (data.n, models)
        self.values: dict[str, NDArray[Any]] = {
            name: np.zeros(self.shape, bool) if name == "defended" else np.full(self.shape, np.nan)
            for name in _POINTWISE
        }
        self.left_out = np.ones(data.n, dtype=bool)
        self.past_horizon = np.zeros(data.n, dtype=bool)

    def enter(self, rule: ScoringRule, fits: list[FittedDistribution], held_out: Ints) -> None:
        for rows, outcomes, x in self._blocks(rule, held_out):
            self.left_out[rows] = False
            self.past_horizon[rows] = (
                np.where(np.isinf(outcomes.right), outcomes.left, outcomes.right) > rule.limit
            )
            placed = self.grid.place(rows)
            for j, fit in enumerate(fits):
                survival = rule.survival(fit, placed.times, x, entry_times(outcomes))
                for name, row in (
                    rule.log_score(fit, outcomes, x) | placed.losses(survival)
                ).items():
                    self.values[name][rows, j] = row

    def in_sample(self, rule: ScoringRule, fits: list[FittedDistribution]) -> Floats:
        """The log score of fits that have seen every row."""
        scores = np.full(self.shape, np.nan)
        for rows, outcomes, x in self._blocks(rule, np.arange(len(scores))):
            for j, fit in enumerate(fits):
                scores[rows, j] = rule.log_score(fit, outcomes, x)["log_score"]
        return scores

    def _blocks(self, rule: ScoringRule, rows: Ints) -> Iterator[tuple[Ints, Outcome, Floats]]:
        rows = rows[rule.answerable(self.design[rows])]
        for part in blocks(rows.size, _ROWS_AT_ONCE):
            block = rows[part]
            yield block, self.outcomes.take(block), self.design[block]


def _rows(data: Sample) -> dict[str, Any]:
    """The sample itself, by which scores can be broken down. Categories are stored by code."""
    rows: dict[str, Any] = {"y": ("obs", data.y), "event": ("obs", data.event)}
    if data.covariates:
        rows["x"] = xr.DataArray(
            data.design, {"covariate": [c.name for c in data.covariates]}, ("obs", "covariate")
        )
    return rows
