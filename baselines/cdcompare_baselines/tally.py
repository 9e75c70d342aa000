"""Events and exits counted by time and by covariate cell: all that a fit keeps of the rows."""

from typing import Any

import numpy as np
from scipy import sparse

from cdcompare.arrays import Floats, Ints
from cdcompare_baselines.scales import ScaledSample

# Up to this many distinct values, a column is not binned at all.
_EXACT = 2048
_CELLS_PER_BANDWIDTH = 12
# Outside the observed range a few extreme rows take all the weight, so these are never binned.
_EXTREME_ROWS = 64
# The largest share of the rows still at risk that one slot may hold.
_SLOT_SHARE, _SLOT_SHARE_WITH_COVARIATES = 1e-3, 2e-2


class Tally:
    """Counts in slots of consecutive times. A slot is one distinct time unless there are many.

    A late entry counts as the exit of a row of weight −1, which gives the right risk sets.

    Attributes:
        cells: The scaled covariate rows to which the sample's rows are assigned.
        opens, closes: The first and the last time of each slot.
        times: Those times, each once. `slot` gives the slot of each, and `opening` the reverse.
        events: (times, cells) counts, each event shared between the two ends of its slot.
        exits: (slots, cells) counts of events and censorings.
        tied: How many events each slot holds.
    """

    def __init__(self, rows: ScaledSample, bandwidths: Floats) -> None:
        self.cells, membership = _cells(rows, bandwidths)
        self.sizes: Floats = membership.T @ np.ones(rows.y.size)
        self.wild_low: Floats = membership[np.flatnonzero(rows.wild_low)].sum(axis=0)
        times = np.concatenate([rows.y, rows.entry_times])
        order = np.argsort(times)
        order = order[~np.append(rows.wild_low, rows.wild_low[rows.entries])[order]]
        times, is_exit = times[order], order < rows.y.size
        order[~is_exit] = rows.entries[order[~is_exit] - rows.y.size]
        membership = membership[order]
        bounds = _slot_bounds(times, bandwidths[-1], rows)
        self.opens, self.closes = times[bounds[:-1]], times[bounds[1:] - 1]
        self.times = np.union1d(self.opens, self.closes)
        self.opening = np.searchsorted(self.times, self.opens)
        self.slot = np.searchsorted(self.opens, self.times, "right") - 1
        signs = sparse.csr_array((np.where(is_exit, 1.0, -1.0), np.arange(times.size), bounds))
        self.exits = _dense_if_full(signs @ membership)
        mass = np.where(rows.event, rows.event_weights, 0)[order] * is_exit
        events = np.flatnonzero(mass)
        self.tied = np.diff(np.searchsorted(events, bounds))
        shares = linear_shares(times[events], self.times, mass[events])
        self.events = _dense_if_full(shares.T.tocsr() @ membership[events])


def linear_shares(values: Floats, nodes: Floats, mass: Floats | float = 1.0) -> Any:
    """A sparse (values, nodes) matrix that shares each value's mass between its two neighbours."""
    if nodes.size == 1:
        return sparse.csr_array(np.ones((values.size, 1)) * np.reshape(mass, (-1, 1)))
    position = np.interp(values, nodes, np.arange(nodes.size))
    columns, shares = np.empty((values.size, 2), dtype=np.int32), np.empty((values.size, 2))
    columns[:, 0] = np.minimum(position, nodes.size - 2)
    columns[:, 1] = columns[:, 0] + 1
    shares[:, 1] = (position - columns[:, 0]) * mass
    shares[:, 0] = mass - shares[:, 1]
    starts = np.arange(0, shares.size + 1, 2, dtype=np.int32)
    return sparse.csr_array((shares.ravel(), columns.ravel(), starts), (values.size, nodes.size))


def _cells(rows: ScaledSample, bandwidths: Floats) -> tuple[Floats, Any]:
    """The cells, and the sparse (rows, cells) matrix of each row's share in each."""
    n, p = rows.x.shape
    if p == 0:
        return np.empty((1, 0)), sparse.csr_array((np.ones(n), np.zeros(n, int), np.arange(n + 1)))
    if p > 1:
        return rows.x, sparse.eye_array(n, format="csr")
    nodes = np.unique(rows.x)
    if nodes.size > _EXACT:
        spacing = min(bandwidths[0], nodes[-1] - nodes[0]) / _CELLS_PER_BANDWIDTH
        kept = np.diff(np.floor((nodes - nodes[0]) / spacing + 1e-6), prepend=-1) > 0
        kept[:-1] |= np.diff(nodes) > spacing / 2
        kept[:_EXTREME_ROWS] = kept[-_EXTREME_ROWS:] = True
        nodes = nodes[kept]
    return nodes[:, None], linear_shares(rows.x[:, 0], nodes)


def _slot_bounds(times: Floats, bandwidth: float, rows: ScaledSample) -> Ints:
    """Where each slot begins among the sorted times, and lastly their number."""
    n = times.size
    changes = times[1:] > times[:-1]
    if np.count_nonzero(changes) < _EXACT:
        return np.concatenate([[0], np.flatnonzero(changes) + 1, [n]])
    share = _SLOT_SHARE_WITH_COVARIATES if rows.categorical else _SLOT_SHARE
    remaining = np.geomspace(1, n, int(np.log(n) / share)).astype(int)
    # With late entries, the risk set is small at the start too.
    marks = times[np.append(n - remaining, remaining[: remaining.size * rows.entries.size] - 1)]
    lattice = np.arange(times[0], times[-1], bandwidth / _CELLS_PER_BANDWIDTH)
    cuts = np.searchsorted(times, np.append(marks, lattice))
    ends = np.searchsorted(times, marks, "right")
    # A mark that many rows share gets a slot to itself.
    return np.unique(np.concatenate([cuts, ends[ends > cuts[: marks.size] + 1], [0, n]]))


def _dense_if_full(counts: Any) -> Any:
    return counts.toarray() if 16 * counts.nnz > np.prod(counts.shape) else counts
