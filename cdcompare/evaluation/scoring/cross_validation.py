"""Score every model on the same held-out rows."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr

from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.fitting import fit_models, require_sample
from cdcompare.evaluation.metadata import describe_sample, stamp
from cdcompare.evaluation.models import Models, label_models, resolve_models
from cdcompare.evaluation.record import Record
from cdcompare.evaluation.scoring.folds import Folds
from cdcompare.evaluation.scoring.forecast import Forecast
from cdcompare.evaluation.scoring.rule import ScoringRule
from cdcompare.evaluation.scoring.sheet import ScoreSheet, log_scores
from cdcompare.numerics.arrays import Ints
from cdcompare.protocol import Estimator, UnsupportedSampleError

KIND = "cross_validate"

Progress = Callable[[int, int], object]


class _FoldRefusedError(UnsupportedSampleError):
    label: str


def cross_validate(
    data: Sample,
    models: Models = None,
    folds: Any = 10,
    seed: int = 0,
    *,
    at: Any = None,
    progress: Progress | None = None,
) -> xr.Dataset:
    """Refit each model, tuning included, without each fold, and score it on that fold's rows.

    Parameters
    ----------
    data
        The sample.
    models
        As in `compare`. A fitted distribution stands for the estimator that made it; to test a
        fit as it is, use `score`.
    folds
        How many folds to deal, stratified by status and keeping each cluster together; a fold
        label for each row; or a scikit-learn splitter.
    seed
        Fixes the folds and the randomised PIT.
    at
        Times at which to add the concordance, AUC, Brier score and calibration, as in `score`.
    progress
        Called after each fit to a fold with the number of fits done and their total.

    Returns
    -------
    xarray.Dataset
        `log_score`, `brier`, `contrast`, `pit` and `defended` on (obs, model), with obs in the
        sample's order. The three scores are multiplied by any sampling weights. A row whose x is
        far from all its training rows is `left_out`: it is NaN for every model.
    """
    require_sample(data)
    split = Folds.of(data, folds, np.random.default_rng(seed))
    whole, estimators = fit_to_all_rows(data.take(split.order), models)
    while True:
        try:
            scores = _validated(data, whole, estimators, split, at, seed, progress)
            break
        except _FoldRefusedError as refusal:
            # A default that cannot use some fold is left out, as if it could not use the sample.
            if models is not None or len(whole) == 1:
                raise
            del whole[refusal.label], estimators[refusal.label]
    return stamp(
        scores, KIND, sample=describe_sample(data), models=estimators, folds=len(split), seed=seed
    )


def score_fold(
    data: Sample, fits: Mapping[str, FittedDistribution], training: Sample, tested: Ints, seed: int
) -> xr.Dataset:
    """One fold of `cross_validate`: the scores at the rows `tested` of fits made to `training`."""
    sheet = _sheet(data, list(fits), None, seed)
    rule = ScoringRule.of(training, Record.of(data))
    sheet.enter(rule, rule.forecasts(fits), tested[rule.answerable(data.design[tested])])
    return sheet.dataset().isel(obs=tested)


def _sheet(data: Sample, labels: list[str], at: Any, seed: int) -> ScoreSheet:
    return ScoreSheet(data, Record.of(data), labels, at, np.random.default_rng(seed).spawn(1)[0])


def _validated(
    data: Sample,
    whole: Mapping[str, FittedDistribution],
    estimators: Mapping[str, Estimator],
    split: Folds,
    at: Any,
    seed: int,
    progress: Progress | None,
) -> xr.Dataset:
    sheet, seen = _sheet(data, list(whole), at, seed), ScoringRule.of(data).forecasts(whole)
    sheet.note_diagnostics(seen)
    optimism = np.zeros(len(whole))
    for rule, forecasts, rows in held_out(data, estimators, split, progress):
        sheet.enter(rule, forecasts, rows)
        # Under the fold's own rule, or the gap would also count the rules' different horizons.
        in_sample = log_scores(rule, seen, sheet.outcomes.take(rows), data.design[rows])
        optimism += data.outcome.row_weights[rows] @ (in_sample - sheet.values["log_score"][rows])
    scores = sheet.dataset(split.fold if split.chosen else None)
    return scores.assign(effective_parameters=("model", optimism), fold=("obs", split.fold))


def fit_to_all_rows(
    data: Sample, models: Models
) -> tuple[dict[str, FittedDistribution], dict[str, Estimator]]:
    """Each model's fit and estimator. It comes first, so that a refusal comes at once."""
    if models is None:
        fits = fit_models(data)
        return fits, resolve_models(list(fits))
    given = label_models(models)
    estimators = resolve_models(given)
    fitted = {label: fit for label, fit in given.items() if isinstance(fit, FittedDistribution)}
    fitted = fit_models(data, fitted) if fitted else {}
    kept = {label: fit for label, fit in fitted.items() if _is_fit_to(fit, data)}
    fits = fit_models(data, estimators | kept)
    for label, fit in fitted.items():
        # A method may have filled or dropped rows, so its new fit shows what the old should hold.
        if label not in kept and not _is_fit_to(fit, fits[label].data):
            warnings.warn(
                f"The fit {label!r} was made from other data, or loaded from a file. It is about "
                "to be refitted, so only its method is tested. To test the fit itself, use "
                "cdcompare.score.",
                stacklevel=3,
            )
    return fits, estimators


def held_out(
    data: Sample, estimators: Mapping[str, Estimator], split: Folds, progress: Progress | None
) -> Iterator[tuple[ScoringRule, list[Forecast], Ints]]:
    """For each fold: its rule, the forecasts made without it, and its rows within reach."""
    record = Record.of(data)
    for k, (fitted, tested) in enumerate(split):
        training, fits = data.take(fitted), {}
        for label, estimator in estimators.items():
            fits[label] = fit_without_fold(label, estimator, training, k)
            if progress is not None:
                progress(k * len(estimators) + len(fits), len(split) * len(estimators))
        rule = ScoringRule.of(training, record)
        yield rule, rule.forecasts(fits), tested[rule.answerable(data.design[tested])]


def fit_without_fold(label: str, model: Estimator, training: Sample, k: int) -> FittedDistribution:
    try:
        return model.fit(training)
    except ValueError as error:
        message = (
            f"The model {label!r} cannot be fitted to the {training.n} rows outside fold {k}. "
            f"{error} More folds leave more rows to fit."
        )
        if not isinstance(error, UnsupportedSampleError):
            raise ValueError(message) from error
        refusal = _FoldRefusedError(message)
        refusal.label = label
        raise refusal from error


def _is_fit_to(fit: FittedDistribution, data: Sample) -> bool:
    own = vars(fit).get("data")
    if own is None or own.design.shape != data.design.shape:
        return False
    first, second = (
        np.column_stack([s.y, s.event, s.design])[s.canonical_order()] for s in (own, data)
    )
    return np.array_equal(first, second, equal_nan=True)
