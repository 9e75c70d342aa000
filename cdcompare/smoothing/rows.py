"""A sample made ready for smoothing: sorted, with rounding undone and outlying values set aside."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cdcompare.data.covariates import Covariate
from cdcompare.data.sample import Sample
from cdcompare.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Rows:
    """Rows in increasing order of the recorded y, whatever their order in the sample.

    Attributes
    ----------
    y
        The response. A rounded event time is moved to a point of its rounding cell, so that tied
        rows fill the cell evenly; a censoring time is moved to the cell's end.
    entry
        When each row came under observation, or None if all did so at `lower`.
    index
        Where each row is in the sample.
    lower
        The least possible response, which may be -inf. With delayed entry, the first entry.
    below
        The share of the sample left out as outlying on the low side.
    step
        The step to which the response was rounded, or 0.
    """

    y: Floats
    event: Bools
    design: Floats
    entry: Floats | None
    index: Ints
    covariates: tuple[Covariate, ...]
    lower: float
    below: float
    step: float

    @classmethod
    def of(cls, sample: Sample) -> Rows:
        (low, high), step = sample.bulk, sample.step
        index = sample.value_order()
        y = sample.y.take(index)
        outlying = np.count_nonzero(y < low)
        index, y = index[outlying:], y[outlying:]
        event = sample.event.take(index) & (y <= high)
        lower = low if outlying else sample.lower
        entry = None
        if sample.risk_start is not None:
            entry = np.maximum(sample.risk_start[index], lower)
            lower = float(entry.min())
        np.minimum(y, high, out=y)
        entry = None if entry is None else np.minimum(entry, y)
        design = sample.design.T.take(index, axis=1).T
        return cls(
            y, event, design, entry, index, sample.covariates, lower, outlying / sample.n, step
        )

    def __len__(self) -> int:
        return self.y.size

    def __getitem__(self, part: slice | Bools) -> Rows:
        return replace(
            self,
            y=self.y[part],
            event=self.event[part],
            design=self.design[part],
            entry=None if self.entry is None else self.entry[part],
            index=self.index[part],
        )

    def thinned(self, most: int) -> Rows:
        """At most `most` evenly spaced rows, unless that would leave too few events."""
        stride = min(
            -(-len(self) // most), max(int(np.count_nonzero(self.event)) // (most // 8), 1)
        )
        return self[stride // 2 :: stride]
