"""Events and exits counted by time and by covariate cell: all that a fit keeps of the rows."""

from typing import Any

import numpy as np
from scipy import sparse

from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.numerics.blocks import blocks, edges_passed
from cdcompare_baselines.scales import ScaledSample

# Up to this many distinct values, a column is not binned; more for the published η₁.
_EXACT, _EXACT_JUMPS = 2048, 20_000
_MOST_DENSE_COUNTS = 6_000_000
# Outside the observed range a few extreme rows take all the weight, so these are never binned.
_EXTREME_ROWS = 64
# The largest share of the rows still at risk that one slot may hold. With covariates it grows with
# the sample, as the risk sets near each x do.
_SLOT_SHARES = 1e-3, 2e-2


class SlotCounts:
    """Counts of shape (slots, cells). A slot is one distinct time, or a short run if they are many.

    A late entry counts as the exit of a row of weight −1, which gives the right risk sets.

    Attributes
    ----------
    cells
        The scaled covariate rows to which the sample's rows are assigned.
    sizes, low_outliers
        For each cell, its rows, and those among them that lay below the bulk.
    opens, closes
        The first and the last time of each slot.
    exits
        The events and the censorings. These and `tied` are counted only if Q varies.
    closing
        The part of `events` at the slot's last time, if each is shared between its ends.
    tied, merged
        How many events each slot holds, and whether it holds several times.
    """

    def __init__(self, rows: ScaledSample, bandwidths: Floats) -> None:
        times = _timeline(rows)
        bounds = _slot_bounds(times, bandwidths[-1], rows)
        self.opens, self.closes = times[bounds[:-1]], times[bounds[1:] - 1]
        self.merged = (self.opens < self.closes)[:, None]
        self.cells = _cells(rows, bandwidths)
        shape = self.opens.size, len(self.cells)
        dense = shape[0] * shape[1] < min(32 * times.size, _MOST_DENSE_COUNTS)
        exits, events, closing = (_Counts(shape, dense) for _ in range(3))
        self.sizes, self.low_outliers = np.zeros((2, shape[1]))
        tied, spans = np.zeros(shape[0]), np.maximum(self.closes - self.opens, 1e-300)
        for block in blocks(rows.y.size):
            y, outlying, mass = rows.y[block], rows.low_outliers[block], rows.event_weights[block]
            slot = edges_passed(self.opens[1:], y)
            columns, shares = _membership(rows, self.cells, block)
            np.add.at(self.sizes, columns.ravel(), shares.ravel())
            if outlying.any():
                np.add.at(
                    self.low_outliers, columns[:, outlying].ravel(), shares[:, outlying].ravel()
                )
                shares *= ~outlying
            index = slot * shape[1] + columns
            events.add(index, weighted := shares * mass)
            if self.merged.any():
                closing.add(index, weighted * ((y - self.opens.take(slot)) / spans.take(slot)))
            if rows.uses_risk:
                exits.add(index, shares)
                tied += np.bincount(slot, mass, shape[0])
        late = ~rows.low_outliers[rows.entries]
        columns, shares = _membership(rows, self.cells, rows.entries[late])
        exits.add(
            edges_passed(self.opens[1:], rows.entry_times[late]) * shape[1] + columns, -shares
        )
        self.exits, self.events, self.closing = exits.table(), events.table(), closing.table()
        self.tied = tied[:, None]


class _Counts:
    """A table that is filled a block at a time, by flat index."""

    def __init__(self, shape: tuple[int, int], dense: bool) -> None:
        self._shape, self._sums = shape, np.zeros(shape[0] * shape[1]) if dense else None
        self._indices: list[Ints] = [np.empty(0, np.intp)]
        self._values: list[Floats] = [np.empty(0)]

    def add(self, index: Ints, values: Floats) -> None:
        if self._sums is not None:
            np.add.at(self._sums, index.ravel(), values.ravel())
        else:
            filled = np.flatnonzero(values != 0)
            self._indices.append(index.take(filled))
            self._values.append(values.take(filled))

    def table(self) -> Any:
        if self._sums is not None:
            return self._sums.reshape(self._shape)
        places = [a.astype(np.int32) for a in divmod(np.concatenate(self._indices), self._shape[1])]
        return sparse.csr_array((np.concatenate(self._values), places), self._shape)


def interpolation(values: Floats, nodes: Floats) -> Any:
    """The sparse (values, nodes) matrix of linear interpolation. Its transpose bins linearly."""
    columns, shares = _neighbours(values, nodes)
    starts = np.arange(0, shares.size + 1, 2)
    return sparse.csr_array(
        (shares.T.ravel(), columns.T.ravel(), starts), (values.size, nodes.size)
    )


def _neighbours(values: Floats, nodes: Floats) -> tuple[Ints, Floats]:
    """The nodes on either side of each value, and the share of each, as (2, values)."""
    values = values.clip(nodes[0], nodes[-1])
    columns, shares = np.empty((2, values.size), np.intp), np.empty((2, values.size))
    columns[0] = left = edges_passed(nodes[1:], values)
    np.minimum(left + 1, nodes.size - 1, out=columns[1])
    np.divide(values - nodes.take(left), np.diff(nodes, append=np.inf).take(left), out=shares[1])
    np.subtract(1, shares[1], out=shares[0])
    return columns, shares


def _timeline(rows: ScaledSample) -> Floats:
    """The times of the exits and the late entries, sorted."""
    exits: Floats = rows.ordered[-1][np.count_nonzero(rows.low_outliers) :]
    if not rows.entries.size:
        return exits
    return np.sort(np.append(exits, rows.entry_times[~rows.low_outliers[rows.entries]]))


def _cells(rows: ScaledSample, bandwidths: Floats) -> Floats:
    if rows.x.shape[1] != 1:
        return rows.x if rows.categorical else np.empty((1, 0))
    values = rows.ordered[0]
    gaps = np.diff(values, append=np.inf)
    kept = gaps > 0
    if np.count_nonzero(kept) > _EXACT:
        spacing = min(bandwidths[0], values[-1] - values[0]) * 2 / rows.method.kernel.resolution
        kept[_EXTREME_ROWS:-_EXTREME_ROWS] = gaps[_EXTREME_ROWS:-_EXTREME_ROWS] > spacing / 2
        kept[np.searchsorted(values, _covariate_grid(values, spacing))] = True
    return np.unique(values[kept])[:, None]


def _membership(rows: ScaledSample, cells: Floats, part: Ints | slice) -> tuple[Ints, Floats]:
    """The cells that these rows belong to, and their share in each, with a column for each row."""
    if cells.shape[1] == 1:
        return _neighbours(rows.x[part, 0], cells[:, 0])
    index = np.arange(*part.indices(rows.y.size)) if isinstance(part, slice) else part
    return index[None] * bool(rows.categorical), np.ones((1, index.size))


def _covariate_grid(ordered: Floats, spacing: float) -> Floats:
    """Even steps through the values, set off so that rounded values do not fall on them."""
    spacing = max(spacing, (ordered[-1] - ordered[0]) / (16 * ordered.size))
    return np.arange(ordered[0] + spacing / np.e, ordered[-1], spacing).clip(max=ordered[-1])


def _slot_bounds(times: Floats, bandwidth: float, rows: ScaledSample) -> Ints:
    """Where each slot begins among the sorted times, and lastly their number."""
    n = times.size
    changes = times[1:] > times[:-1]
    literal = rows.jumps and not rows.method.corrected
    if np.count_nonzero(changes) < (_EXACT_JUMPS if literal else _EXACT):
        return np.concatenate([[0], np.flatnonzero(changes) + 1, [n]])
    share = np.clip(n / 2e6, *_SLOT_SHARES) if rows.categorical else _SLOT_SHARES[0]
    remaining = np.geomspace(1, n, int(np.log(n) / share)).astype(int)
    # With late entries, the risk set is small at the start too.
    marks = times[np.append(n - remaining, remaining - 1) if rows.entries.size else n - remaining]
    cuts = np.searchsorted(
        times,
        np.append(marks, _covariate_grid(times, bandwidth * 2 / rows.method.kernel.resolution)),
    )
    ends = np.searchsorted(times, marks, "right")
    # A mark that many rows share gets a slot to itself.
    return np.unique(np.concatenate([cuts, ends[ends > cuts[: marks.size] + 1], [0, n]]))
