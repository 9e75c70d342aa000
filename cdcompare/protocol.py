"""What an estimator is, what it says that it can take, and the one place that refuses the rest."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution


@runtime_checkable
class Estimator(Protocol):
    """An immutable setting of a method. Fitting returns a new object and changes nothing.

    It may also have the attribute `capabilities`, a `Capabilities`.
    """

    def fit(self, sample: Sample, /) -> FittedDistribution:
        """Estimate the law of the response given the covariates.

        Parameters
        ----------
        sample : Sample
            The data.

        Returns
        -------
        FittedDistribution
        """


class UnsupportedSampleError(ValueError):
    """The sample is valid, but this method cannot use a feature of it."""


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """What a method can take. A sample with anything else is refused by name.

    Parameters
    ----------
    censoring : bool
        Right-censored rows, and so competing causes.
    entry : bool
        Delayed entry.
    intervals : bool
        Left- and interval-censored rows.
    weights : bool
        Sampling weights.
    gaps : bool
        Missing covariates, as NaN. Otherwise the method gets them filled.
    categories : bool
        Categorical covariates.
    negative : bool
        A response below zero.
    max_covariates : int, optional
        The most covariates.
    min_rows : int
        The fewest rows.
    """

    censoring: bool = True
    entry: bool = False
    intervals: bool = False
    weights: bool = False
    gaps: bool = False
    categories: bool = True
    negative: bool = True
    max_covariates: int | None = None
    min_rows: int = 10

    def admit(self, sample: Sample, method: str) -> None:
        """Raise unless the method called `method` can fit `sample`."""
        if not isinstance(sample, Sample):
            kind = type(sample).__name__
            raise TypeError(f"{method} fits a Sample, not a {kind}. Use Sample(y=…).")
        if fault := self._fault(sample):
            raise UnsupportedSampleError(f"{method} {fault}. Use a method such as spline_hazard.")
        if sample.n < self.min_rows:
            raise ValueError(f"Too few rows: {sample.n}. {method} needs at least {self.min_rows}.")
        if sample.y.min() == sample.y.max():
            raise ValueError(f"{sample.y_name!r} is constant, so it has no density to estimate.")

    def _fault(self, sample: Sample) -> str | None:
        outcome, count, most = sample.outcome, len(sample.covariates), self.max_covariates
        factor = next((c.name for c in sample.covariates if c.levels), None)
        faults = {
            "cannot use delayed entry": not self.entry and outcome.entry is not None,
            "cannot use left- or interval-censored rows": not self.intervals
            and not sample.rounding
            and outcome.bracketed.any(),
            "cannot use censored rows": not self.censoring and sample.censored,
            "cannot use competing causes": not self.censoring and bool(sample.causes),
            "cannot use weights": not self.weights and outcome.weights is not None,
            f"takes at most {most} covariate(s), and the sample has {count}": most is not None
            and count > most,
            f"needs a numeric covariate, and {factor!r} is categorical": not self.categories
            and factor is not None,
            f"models log time, and {sample.y_name!r} has negative values": not self.negative
            and sample.y.min() < 0,
        }
        return next((fault for fault, found in faults.items() if found), None)
