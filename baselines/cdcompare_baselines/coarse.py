"""A coarsely binned sample, on which an estimate at any bandwidths takes a fraction of a ms."""

from functools import lru_cache

import numpy as np
from scipy import sparse

from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.numerics.blocks import blocks
from cdcompare_baselines.risk import at_risk, steadied, uncensored_share
from cdcompare_baselines.scales import ScaledSample, relative_weights
from cdcompare_baselines.smoother import Smoother

# With several covariates each row is a cell, and at most this many are used.
SEARCH_ROWS = 500
_CROWD = 0.05


class CoarseSample:
    """Counts of shape (nodes, cells), each row at its nearest node and cell.

    Attributes
    ----------
    events, exits
        As in `SlotCounts`, where a late entry is an exit of weight −1.
    crowded
        Whether one node holds so many events that it hides the survival curve's shape.
    sizes
        The rows in each cell.
    spans
        The range of each covariate.
    finest
        The least bandwidths that these bins can judge.
    widths
        The length of time that each node stands for.
    """

    def __init__(self, rows: ScaledSample, fineness: tuple[float, int] = (1, 1)) -> None:
        self.rows = rows
        self.method = method = rows.method
        self.spans = np.array([(values[-1] - values[0]) or 1.0 for values in rows.ordered[:-1]])
        steps = self.spans / (fineness[0] * int(np.clip(12 * rows.y.size**0.2, 32, 96)))
        used, cell, self.cells = _cells(rows, steps)
        y, event = rows.y[used], rows.event[used]
        margin = (rows.last - rows.first) / 8
        bounded = rows.start > rows.first - 2 * margin
        low = rows.start if bounded else rows.first - margin
        high = rows.last if rows.closed else rows.last + margin
        count = fineness[1] * _node_count(*rows.x.shape)
        nodes, spacing = np.linspace(low, high, count, retstep=True)
        self.finest = np.append(0.8 * steps * np.logical_not(rows.categorical), 1.2 * spacing)
        self.widths = np.convolve(np.diff(nodes), [0.5, 0.5])[:, None]

        def locate(times: Floats, cell: Ints) -> Ints:
            index = _nearest(times, low, spacing, count)
            index *= len(self.cells)
            index += cell
            return index

        def table(index: Ints, layers: int = 1) -> Floats:
            counts = np.bincount(index, minlength=layers * count * len(self.cells))
            return counts.reshape(layers, count, -1).astype(float)

        index = locate(y, cell)
        index += event * np.int32(count * len(self.cells))
        lost, self.events = table(index, 2)
        self.exits = lost + self.events
        busiest = self.events.sum(axis=1).max() - _CROWD * self.events.sum()
        self.crowded = bool(spacing > rows.sample.step and busiest > np.sqrt(self.events.sum()) / 3)
        self.sizes = self.exits.sum(axis=0)
        if rows.entries.size:
            starts = np.full(rows.y.size, low)
            starts[rows.entries] = rows.entry_times
            late = starts[used] > low
            self.exits -= table(locate(starts[used][late], cell[late]))[0]
        edges = (method.corrected and bounded, method.corrected and rows.closed)
        # With a cell for each row, nearly all counts are zero.
        pack = sparse.csr_array if len(rows.categorical) > 1 else np.asarray
        self._events, self._exits = map(pack, (self.events, self.exits))
        self.smoother = lru_cache(None)(lambda h: Smoother(nodes, method.kernel, h, edges))
        self._pooled = lru_cache(2)(self._pool)
        # No cell is nearer than a cell itself, so each factor's largest weight is 1.
        self._factor = lru_cache(2 * len(rows.categorical))(
            lambda j, h: relative_weights(rows.log_weights(j, self.cells, self.cells, h))
        )

    def pooled(self, bandwidths: Floats) -> tuple[Floats, Floats, Floats]:
        """The weights between cells, and the weighted events and n·Q as seen from each cell."""
        return self._pooled(tuple(bandwidths[:-1]))

    def estimate(self, bandwidths: Floats) -> Floats:
        """The target at each node and cell."""
        _, events, exposure = self.pooled(bandwidths)
        smooth = self.smoother(bandwidths[-1])
        if self.method.form == "eta1":
            return smooth(events) / exposure
        return smooth(events / exposure)

    def exposure(self, events: Floats, exits: Floats) -> Floats:
        """n·Q in the middle of each node's interval."""
        if self.method.hazard:
            steps = at_risk(exits)
        elif not self.rows.sample.censored:
            return np.broadcast_to(exits.sum(axis=0), exits.shape)
        else:
            steps = exits.sum(axis=0) * uncensored_share(events, exits, 0.5)
        exposure = (steps[:-1] + steps[1:]) / 2
        # Follow-up often ends for many rows at once, and they were exposed to the end.
        exposure[-1] = steps[-2] - events[-1] / 2 * self.method.hazard
        return exposure

    def _pool(self, bandwidths: tuple[float, ...]) -> tuple[Floats, Floats, Floats]:
        weights = np.ones((len(self.cells),) * 2)
        for j, bandwidth in enumerate(bandwidths):
            weights *= self._factor(j, bandwidth)
        events = self._events @ weights
        exposure = self.exposure(events, self._exits @ weights)
        if self.rows.steadies:
            exposure = steadied(exposure, self.sizes @ weights)
        return weights, events, np.maximum(exposure, 1)


def _node_count(n: int, p: int) -> int:
    if p > 1:
        return 128
    return 64 * int(np.clip(n**0.2, 2, 6) * 2 if p == 0 else np.clip(n**0.1, 2, 4))


def _cells(rows: ScaledSample, steps: Floats) -> tuple[Ints | slice, Ints, Floats]:
    """The rows to use, the cell of each, and the cells."""
    n, p = rows.x.shape
    if p == 0:
        return slice(None), np.zeros(n, dtype=np.intp), np.empty((1, 0))
    if p > 1:
        used = rows.sample.canonical_order()[np.random.default_rng(0).permutation(n)[:SEARCH_ROWS]]
        return used, np.arange(used.size), rows.x[used]
    x = rows.x[:, 0]
    cell = _nearest(x, rows.ordered[0][0], 1 if rows.categorical[0] else steps[0])
    sizes = np.bincount(cell)
    centres = np.bincount(cell, x)[sizes > 0] / sizes[sizes > 0]
    return slice(None), cell if sizes.all() else (np.cumsum(sizes > 0) - 1)[cell], centres[:, None]


def _nearest(values: Floats, origin: float, spacing: float, count: float = np.inf) -> Ints:
    # Rounded data land on exact halves, which a change of unit must not send the other way.
    index = np.empty(values.size, np.intp)
    for block in blocks(values.size):
        index[block] = ((values[block] - origin) / spacing + 0.500001).clip(0, count - 1)
    return index
