"""External validation: the scores of fixed fits on new rows."""

from typing import Any

import numpy as np
import xarray as xr

from cdcompare.data.sample import Sample
from cdcompare.data.schema import within_reach
from cdcompare.data.status import fold_word
from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.fitting import require_sample
from cdcompare.evaluation.metadata import describe_sample, stamp
from cdcompare.evaluation.models import Models, label_models
from cdcompare.evaluation.record import Record
from cdcompare.evaluation.scoring.completion import recoded
from cdcompare.evaluation.scoring.rule import ScoringRule
from cdcompare.evaluation.scoring.sheet import ScoreSheet
from cdcompare.numerics.arrays import Bools


def score(fits: Models, data: Sample, *, at: Any = None, seed: int = 0) -> xr.Dataset:
    """Score fits on new data, as `cross_validate` does, but with nothing refitted.

    Parameters
    ----------
    fits
        A fitted distribution, or several in a list or by label. They may come from `load`.
    data
        The new sample. It needs each fit's covariates, by name, and may have others.
    at
        Times at which to judge the predicted risk of the event. With delayed entry they count
        from each row's entry.
    seed
        Fixes the randomised PIT.

    Returns
    -------
    xarray.Dataset
        The pointwise scores of `cross_validate`, which `rank` and `calibration` take. A row whose
        x is far from the data of any fit is `left_out`. With `at`, there are also `concordance`
        (Uno's), `auc`, `brier_at`, `calibration_slope` and `observed_over_expected` on
        (model, time), each with a standard error, and the points of the calibration plot.
    """
    require_sample(data)
    given, answerable = _fixed(fits), np.ones(data.n, dtype=bool)
    for label, fit in given.items():
        answerable &= _answerable(label, fit, data)
    if answerable.sum() < 2 or not data.event[answerable].any():
        raise ValueError(
            f"Only {answerable.sum()} of the {data.n} new rows are within reach of the data that "
            "were fitted, which is too few. Check the covariates' units and categories."
        )
    horizon = max(fit.horizon for fit in given.values())
    record = Record.of(data, given.values())
    sheet = ScoreSheet(data, record, list(given), at, np.random.default_rng(seed), horizon)
    for label, fit in given.items():
        if sheet.times is not None and data.entry is None and sheet.times.last > fit.horizon:
            raise ValueError(
                f"The fit {label!r} says nothing past {fit.horizon:g}, where its follow-up ended. "
                "Give earlier times with at=…."
            )
    rule = ScoringRule.of(data.take(answerable), record, horizon)
    # A heap that a fit did not foresee is a fault to show, not one to mend from the new rows.
    sheet.enter(rule, rule.forecasts(given, adds_heaps=False), np.flatnonzero(answerable))
    methods = {label: fit.estimator for label, fit in given.items()}
    return stamp(sheet.dataset(), "score", sample=describe_sample(data), models=methods, seed=seed)


def _fixed(fits: Models) -> dict[str, FittedDistribution]:
    fixed = {}
    for label, fit in label_models(fits).items():
        if not isinstance(fit, FittedDistribution):
            raise ValueError(
                f"The model {label!r} is not fitted. Give the result of its fit(sample) or of "
                "load(path). To fit and score on one sample, use cross_validate."
            )
        fixed[label] = fit
    return fixed


def _answerable(label: str, fit: FittedDistribution, data: Sample) -> Bools:
    own, new = ([fold_word(code) for code in causes] for causes in (fit.schema.causes, data.causes))
    if set(own) != set(new):
        raise ValueError(
            f"The fit {label!r} has the competing causes {list(fit.schema.causes)}, and the new "
            f"data have {list(data.causes)}. Read both with the same event_value=… and competing=…."
        )
    try:
        design = recoded(data.design, data.covariates, fit.schema.covariates)
    except ValueError as error:
        raise ValueError(f"The fit {label!r} cannot be scored. {error}") from error
    return within_reach(fit.schema.covariates, design)
