"""Events and exits counted by time and by covariate cell: all that a fit keeps of the rows."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cdcompare.arrays import Floats, Ints
from cdcompare_baselines.scales import ScaledSample

# Up to this many distinct values, a column is not binned; more for the published η₁.
_EXACT, _EXACT_JUMPS = 2048, 20_000
_MOST_DENSE_COUNTS = 6_000_000
# Outside the observed range a few extreme rows take all the weight, so these are never binned.
_EXTREME_ROWS = 64
# The largest share of the rows still at risk that one slot may hold. With covariates it grows with
# the sample, as the risk sets near each x do.
_SLOT_SHARES = 1e-3, 2e-2
_CHUNK = 1 << 15


class Tally:
    """Counts of shape (slots, cells). A slot is one distinct time, or a short run if they are many.

    A late entry counts as the exit of a row of weight −1, which gives the right risk sets.

    Attributes:
        cells: The scaled covariate rows to which the sample's rows are assigned.
        sizes, wild_low: For each cell, its rows, and those among them that lay below the bulk.
        opens, closes: The first and the last time of each slot.
        exits: The events and the censorings.
        closing: The part of `events` at the slot's last time, if each is shared between its ends.
        tied, merged: How many events each slot holds, and whether it holds several times.
    """

    def __init__(self, rows: ScaledSample, bandwidths: Floats) -> None:
        times, order = _timeline(rows)
        bounds = _slot_bounds(times, bandwidths[-1], rows)
        self.opens, self.closes = times[bounds[:-1]], times[bounds[1:] - 1]
        self.cells = _cells(rows, bandwidths)
        self._dense = self.opens.size * len(self.cells) < min(32 * times.size, _MOST_DENSE_COUNTS)
        ends = np.append(np.searchsorted(bounds, np.arange(0, times.size, _CHUNK)), self.opens.size)
        chunks = [
            self._count(rows, times, order, bounds[first : last + 1])
            for first, last in pairwise(np.unique(ends))
        ]
        exits, events, closing, tied, sizes = zip(*chunks, strict=True)
        stack = np.vstack if self._dense else partial(sparse.vstack, format="csr")
        self.exits, self.events, self.closing = stack(exits), stack(events), stack(closing)
        self.tied: Ints = np.concatenate(tied)[:, None]
        self.merged = (self.opens < self.closes)[:, None]
        columns, shares = _membership(rows, self.cells, np.flatnonzero(rows.wild_low))
        self.wild_low = np.bincount(columns.ravel(), shares.ravel(), len(self.cells))
        self.sizes: Floats = np.sum(sizes, axis=0) + self.wild_low

    def _count(
        self, rows: ScaledSample, times: Floats, order: Ints, bounds: Ints
    ) -> tuple[Any, Any, Any, Ints, Floats]:
        """The counts of the slots within `bounds`, which are few enough to stay in cache."""
        times, index = times[bounds[0] : bounds[-1]], order[bounds[0] : bounds[-1]]
        bounds, is_exit = bounds - bounds[0], index < rows.y.size
        index = index.copy()
        index[~is_exit] = rows.entries[index[~is_exit] - rows.y.size]
        columns, shares = _membership(rows, self.cells, index)

        def count(mass: NDArray[Any]) -> Any:
            values = np.repeat(mass, shares.shape[1]) * shares.ravel()
            starts = (bounds * shares.shape[1]).astype(columns.dtype)
            shape = (bounds.size - 1, len(self.cells))
            counts = sparse.csr_array((values, columns.ravel(), starts), shape)
            if self._dense:
                return counts.toarray()
            counts = counts.copy()
            counts.sum_duplicates()
            counts.eliminate_zeros()
            return counts

        mass = rows.event_weights[index] * is_exit
        opens, lengths = times[bounds[:-1]], np.diff(bounds)
        spans = np.maximum(times[bounds[1:] - 1] - opens, 1e-300)
        lateness = (times - np.repeat(opens, lengths)) / np.repeat(spans, lengths)
        tied = np.add.reduceat(mass > 0, bounds[:-1], dtype=np.intp)
        exits = count(2.0 * is_exit - 1)
        sizes = (exits if is_exit.all() else count(is_exit)).sum(axis=0)
        return exits, count(mass), count(mass * lateness), tied, sizes


def interpolation(values: Floats, nodes: Floats) -> Any:
    """The sparse (values, nodes) matrix of linear interpolation. Its transpose bins linearly."""
    columns, shares = _neighbours(values, nodes)
    starts = np.arange(0, shares.size + 1, 2, dtype=columns.dtype)
    return sparse.csr_array((shares.ravel(), columns.ravel(), starts), (values.size, nodes.size))


def _neighbours(values: Floats, nodes: Floats) -> tuple[Ints, Floats]:
    """For each value, the nodes on either side of it, and the share of each."""
    values = np.clip(values, nodes[0], nodes[-1])
    # A table of even steps finds most nodes at once, many times faster than a binary search.
    steps = values.size // 8 + 1
    per_step = steps / (nodes[-1] - nodes[0] or 1)
    lookup = np.searchsorted(nodes[1:], nodes[0] + np.arange(steps + 1) / per_step)
    left = np.minimum(lookup, nodes.size - 1)[((values - nodes[0]) * per_step).astype(np.intp)]
    following = np.append(nodes[1:], np.inf)
    missed = np.flatnonzero(values > following[left])
    left[missed] = np.searchsorted(nodes[1:], values[missed])
    share = np.maximum(values - nodes[left], 0) / np.maximum(following - nodes, 1e-300)[left]
    columns = np.stack([left, np.minimum(left + 1, nodes.size - 1)], axis=1, dtype=np.int32)
    return columns, np.stack([1 - share, share], axis=1)


def _timeline(rows: ScaledSample) -> tuple[Floats, Ints]:
    """The times of the exits and then the late entries, sorted, and where each stood before."""
    times = np.append(rows.y, rows.entry_times) if rows.entries.size else rows.y
    order = np.argsort(times)
    if rows.wild_low.any():
        order = order[~np.append(rows.wild_low, rows.wild_low[rows.entries])[order]]
        return times[order], order
    # On long samples a second sort is quicker than fetching rows from all over memory.
    return np.sort(times), order


def _cells(rows: ScaledSample, bandwidths: Floats) -> Floats:
    if rows.x.shape[1] != 1:
        return rows.x if rows.categorical else np.empty((1, 0))
    nodes = np.unique(rows.x)
    if nodes.size > _EXACT:
        spacing = min(bandwidths[0], nodes[-1] - nodes[0]) * 2 / rows.method.kernel.resolution
        kept = np.append(np.diff(nodes) > spacing / 2, True)
        kept[np.searchsorted(nodes, _lattice(nodes, spacing))] = True
        kept[:_EXTREME_ROWS] = kept[-_EXTREME_ROWS:] = True
        nodes = nodes[kept]
    return nodes[:, None]


def _membership(rows: ScaledSample, cells: Floats, index: Ints) -> tuple[Ints, Floats]:
    """For each of these rows, the cells that it belongs to, and its share in each."""
    if cells.shape[1] == 1:
        return _neighbours(rows.x[:, 0][index], cells[:, 0])
    return index[:, None] * bool(rows.categorical), np.ones((index.size, 1))


def _lattice(ordered: Floats, spacing: float) -> Floats:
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
        times, np.append(marks, _lattice(times, bandwidth * 2 / rows.method.kernel.resolution))
    )
    ends = np.searchsorted(times, marks, "right")
    # A mark that many rows share gets a slot to itself.
    return np.unique(np.concatenate([cuts, ends[ends > cuts[: marks.size] + 1], [0, n]]))
