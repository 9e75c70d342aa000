"""What an estimator is, and the checks that estimators share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from cdcompare.sample import Sample

if TYPE_CHECKING:
    from cdcompare.distribution import FittedDistribution

MIN_ROWS = 10


@runtime_checkable
class Estimator(Protocol):
    """An immutable setting of a method. Fitting returns a new object and changes nothing."""

    def fit(self, sample: Sample, /) -> FittedDistribution: ...


class UnsupportedSampleError(ValueError):
    """The sample is valid, but this method cannot use a feature of it."""


def usable_rows(
    sample: Sample,
    method: str,
    *,
    uses_entry: bool = False,
    max_covariates: int | None = None,
    min_rows: int = MIN_ROWS,
) -> Sample:
    """Refuse a sample that `method` cannot fit, and leave out the rows with a wild covariate."""
    if not isinstance(sample, Sample):
        raise TypeError(f"{method} fits a Sample, not a {type(sample).__name__}. Use Sample(y=…).")
    if sample.entry is not None and not uses_entry:
        raise UnsupportedSampleError(
            f"{method} cannot use delayed entry. Use a hazard method, such as spline_hazard."
        )
    if max_covariates is not None and len(sample.covariates) > max_covariates:
        raise UnsupportedSampleError(
            f"{method} takes at most {max_covariates} covariate(s), and the sample has "
            f"{len(sample.covariates)}. Use fewer, or an additive method such as spline_hazard."
        )
    if sample.n < min_rows:
        raise ValueError(f"Too few rows: {sample.n}. {method} needs at least {min_rows}.")
    if sample.y.min() == sample.y.max():
        raise ValueError(f"{sample.y_name!r} is constant, so it has no density to estimate.")
    tame = np.ones(sample.n, dtype=bool)
    for covariate, values in zip(sample.covariates, sample.design.T, strict=True):
        tame &= (values >= covariate.low) & (values <= covariate.high)
    return sample if tame.all() else sample.take(tame)
