"""A sample made ready for smoothing: sorted, with rounding undone and outlying values set aside."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cdcompare.data.covariates import Covariate
from cdcompare.data.sample import Sample
from cdcompare.numerics.arrays import Bools, Floats, Ints
from cdcompare.numerics.blocks import blocks

_GOLDEN = (np.sqrt(5) - 1) / 2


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
        index = np.argsort(np.concatenate([_sort_key(sample, part) for part in blocks(sample.n)]))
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
        for part in blocks(y.size) if step else ():
            share = np.arange(*part.indices(y.size)) * _GOLDEN + 0.5
            share -= np.floor(share)
            cell_start, cell_end = np.maximum(y[part] - step / 2, lower), y[part] + step / 2
            y[part] = cell_end - event[part] * (1 - share) * (cell_end - cell_start)
        if entry is not None:
            entry = np.minimum(np.where(entry > lower, entry + step / 2, lower), y)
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


def _sort_key(sample: Sample, part: slice) -> Floats:
    """Orders by y, and breaks ties by the other columns at the cost of a single sort."""
    low, high = sample.bulk
    key: Floats = np.clip((sample.y[part] - low) / (high - low), -1, 2)
    tie_break: Floats = 2.0 * ~sample.event[part]
    for j, (covariate, values) in enumerate(zip(sample.covariates, sample.design.T, strict=True)):
        span = (covariate.high - covariate.low) or 1.0
        tie_break += (values[part] - covariate.low) * (_GOLDEN ** (j + 2) / span)
    if sample.entry is not None:
        tie_break += (sample.entry[part] - low) / (high - low) / np.pi
    # Within a fraction of the rounding step, the order of different times means nothing.
    return key + max(1e-8, sample.step / (high - low) / (9 * np.pi)) * tie_break
