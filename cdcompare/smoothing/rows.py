"""A sample made ready for smoothing: sorted, weighted, and with its outliers set aside."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cdcompare.censoring.design_effect import effective_weights
from cdcompare.data.covariates import Covariate
from cdcompare.data.outcome import Outcome
from cdcompare.data.sample import Sample, even_shares
from cdcompare.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Rows:
    """Rows in increasing order of y, whatever their order in the sample.

    Attributes
    ----------
    outcome
        A late outlier is censored at the end of the bulk. With delayed entry, `lower` is the first
        entry, and no entry is earlier.
    design
        The covariates, and then any indices that were learnt from them.
    weights
        What each row counts for in a likelihood.
    index
        Where each row is in the sample.
    below
        The share of the sample that was left out as outlying on the low side.
    step
        The step to which the response was rounded, or 0.
    """

    outcome: Outcome
    design: Floats
    weights: Floats
    index: Ints
    covariates: tuple[Covariate, ...]
    below: float
    step: float

    @classmethod
    def of(cls, sample: Sample) -> Rows:
        (low, high), index = sample.bulk, sample.value_order()
        outlying = np.count_nonzero(sample.y < low)
        index = index[outlying:]
        outcome, lower = sample.outcome.take(index), low if outlying else sample.lower
        left, entry = np.minimum(outcome.left, high), outcome.risk_start
        if entry is not None:
            entry = np.minimum(np.maximum(entry, lower), left)
            lower = float(entry.min())
        right = np.where(outcome.right > high, np.inf, outcome.right)
        outcome = replace(outcome, left=left, right=right, entry=entry, lower=lower)
        weights = (
            np.broadcast_to(1.0, index.shape) if outcome.independent else effective_weights(outcome)
        )
        design = sample.design.T.take(index, axis=1).T
        return cls(
            outcome, design, weights, index, sample.covariates, outlying / sample.n, sample.step
        )

    def __len__(self) -> int:
        return len(self.outcome)

    def __getitem__(self, part: slice | Ints) -> Rows:
        columns = {name: getattr(self, name)[part] for name in ("design", "weights", "index")}
        return replace(self, outcome=self.outcome.take(part), **columns)

    @cached_property
    def y(self) -> Floats:
        """The response. Rows that are known only to an interval are spread evenly over theirs."""
        outcome = self.outcome
        if not self.bracketed.size:
            return outcome.left
        y, own = outcome.y.copy(), self.bracketed
        y[own] += (y[own] - outcome.right[own]) * (1 - 2 * self.shares)
        return y

    @cached_property
    def bracketed(self) -> Ints:
        """The rows that are known only to an interval."""
        return np.flatnonzero(self.outcome.bracketed)

    @property
    def several_covariates(self) -> bool:
        return bool(self.design.shape[1] > 1)

    @property
    def shares(self) -> Floats:
        """For each bracketed row, a number in (0, 1). Any run of them fills that evenly."""
        return even_shares(self.bracketed.size)

    @property
    def event(self) -> Bools:
        return self.outcome.event

    @property
    def entry(self) -> Floats | None:
        return self.outcome.entry

    @property
    def lower(self) -> float:
        return self.outcome.lower

    @cached_property
    def events(self) -> float:
        """Their effective number."""
        return max(float(self.weights @ self.event), 1.0)

    def folds(self, count: int) -> Ints:
        """Even folds for cross-fitting, which keep a cluster together."""
        cluster = self.outcome.cluster
        if cluster is None:
            return np.arange(len(self)) % count
        _, firsts, cluster = np.unique(cluster, return_index=True, return_inverse=True)
        return np.argsort(np.argsort(firsts))[cluster] % count

    def thinning(self, most: int) -> slice:
        """At most `most` evenly spaced rows, unless that would leave too few events."""
        by_events = max(int(np.count_nonzero(self.event)) // (most // 8), 1)
        stride = min(-(-len(self) // most), by_events)
        return slice(stride // 2, None, stride)

    def thinned(self, most: int) -> Rows:
        return self if len(self) <= most else self[self.thinning(most)]

    def with_column(self, values: Floats) -> Rows:
        """These rows with one more column in their design."""
        return replace(self, design=np.vstack([self.design.T, values]).T)
