"""Fit each of several models once."""

from typing import Any

import numpy as np

from cdcompare.data.sample import Sample
from cdcompare.data.schema import Schema
from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.models import Models, label_models
from cdcompare.protocol import UnsupportedSampleError

DEFAULT_MODELS = ("projection", "spline_hazard", "nadaraya_watson", "eta1", "eta2")


def default_models(data: Sample) -> list[str]:
    """The package's own methods, their hazard forms with delayed entry, and Cox for times."""
    hazard_forms = [] if data.entry is None else ["eta1_hazard", "eta2_hazard"]
    return [*DEFAULT_MODELS, *hazard_forms, *(["cox"] if is_timed(data) else [])]


def is_timed(data: Sample) -> bool:
    """Whether the response is known to be a time to an event."""
    return data.censored or data.entry is not None or bool(data.causes)


def fit_models(data: Sample, models: Models = None) -> dict[str, FittedDistribution]:
    """Fitted distributions by label. Models that are already fitted pass through.

    Without `models`, these are the defaults that can use the sample's covariates and entry times.
    """
    fits = {}
    for label, model in label_models(default_models(data) if models is None else models).items():
        if isinstance(model, FittedDistribution):
            _refuse_other_covariate(label, model.schema, data)
        try:
            fits[label] = model if isinstance(model, FittedDistribution) else model.fit(data)
        except Exception as error:
            if models is None and isinstance(error, UnsupportedSampleError):
                continue
            error.add_note(f"The model {label!r} could not be fitted.")
            raise
    return fits


def is_fit_to(fit: FittedDistribution, data: Sample) -> bool:
    """Whether a fit was made from these rows, though its method may have altered some."""
    own = vars(fit).get("data")
    if own is None or own.schema.names != data.schema.names:
        return False
    rows = np.ones(data.n, dtype=bool) if own.n == data.n else ~data.outlying.any(axis=1)
    if own.n != rows.sum():
        return False
    altered = np.isnan(data.design) | data.outlying
    return bool(
        ((own.design == data.design[rows]) | altered[rows]).all()
        and np.array_equal(own.event, data.event[rows])
        and np.abs(own.y - data.y[rows]).max() <= (data.step if data.rounding else 0)
    )


def can_draw(fit: FittedDistribution, replicates: int) -> bool:
    """Whether a fit has draws, if it may be refitted `replicates` times."""
    return fit.has_posterior or (replicates > 0 and fit.estimator is not None)


def require_sample(data: Any) -> None:
    if not isinstance(data, Sample):
        raise ValueError(
            f"data must be a Sample, not a {type(data).__name__}. "
            "Make one with Sample(x=…, y=…) or read_table(table, x=…, y=…)."
        )


def _refuse_other_covariate(label: str, fitted: Schema, data: Sample) -> None:
    """A lone covariate is passed without its name, so a fit would take it for its own."""
    names = [covariate.name for covariate in (*fitted.covariates, *data.covariates)]
    if len(fitted.covariates) == len(data.covariates) == 1 and len({*names} - {"x"}) > 1:
        raise ValueError(
            f"The fit {label!r} is conditional on {names[0]!r}, and the sample on {names[1]!r}. "
            "Give its estimator, or a fit to this sample."
        )
