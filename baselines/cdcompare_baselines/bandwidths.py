"""Bandwidths from the data: a normal reference, and least-squares cross-validation from there."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from cdcompare.arrays import Bools, Floats, Ints
from cdcompare_baselines.ratio import Method
from cdcompare_baselines.risk import at_risk, uncensored_share
from cdcompare_baselines.scales import ScaledSample, quartiles
from cdcompare_baselines.smoother import Smoother

# With several covariates the search runs on at most this many rows.
_SEARCH_ROWS = 600
_RATIO = 2**0.5
_CATEGORY_WEIGHTS = np.geomspace(1e-3, 1, 9)
# A line search turns back where the score is this far behind, in units of log-likelihood.
_HOPELESS = 6.0
TEMP = 1.0


def reference_bandwidths(rows: ScaledSample) -> Floats:
    """1.06 · spread · events^(−1/(5 + p)) for each covariate and, lastly, for the response."""
    rate = max(np.count_nonzero(rows.event), 1) ** (-1 / (5 + len(rows.categorical)))
    widths = [
        rate**2 if categorical else 1.06 * _spread(values) * rate
        for values, categorical in zip([*rows.x.T, rows.y], [*rows.categorical, False], strict=True)
    ]
    return np.array([*widths[:-1], max(widths[-1], rows.sample.step)])


def cross_validated_bandwidths(
    rows: ScaledSample, method: Method, given: Sequence[float | None]
) -> Floats:
    """`given`, with each None replaced by a bandwidth that cross-validation favours."""
    p, n = len(rows.categorical), rows.y.size
    shrink = np.ones(p + 1)
    if p > 1 and n > _SEARCH_ROWS:
        shrink = (_SEARCH_ROWS / n) ** ((1 + np.append(rows.categorical, False)) / (5 + p))
    fixed = np.array(given, dtype=float)
    free = np.isnan(fixed)
    bandwidths = np.where(free, reference_bandwidths(rows), fixed) / shrink
    criterion = _Criterion(rows, method, bandwidths)
    for j in [*np.flatnonzero(free)[::-1]] * min(np.count_nonzero(free), 2):
        bandwidths[j] = _line_search(criterion, bandwidths, j)
    bandwidths *= shrink
    bandwidths[-1] = max(bandwidths[-1], rows.sample.step)
    return np.where(free, bandwidths, fixed)


def _spread(values: Floats) -> float:
    first, _, third = quartiles(values)
    return float(min(values.std(), (third - first) / 1.349 or np.inf)) or 1.0


def _line_search(criterion: "_Criterion", bandwidths: Floats, j: int) -> float:
    """The mean of log-bandwidth j, weighted by exp(score). The best one alone is far noisier."""
    candidates = criterion.candidates[j]
    scores = np.full(candidates.size, -np.inf)
    trial = bandwidths.copy()
    origin = int(np.abs(np.log(candidates / bandwidths[j])).argmin())
    for direction in (range(origin, -1, -1), range(origin + 1, candidates.size)):
        for index in direction:
            trial[j] = candidates[index]
            scores[index] = criterion(trial)
            if scores[index] < scores.max() - _HOPELESS:
                break
    return float(
        np.exp(np.average(np.log(candidates), weights=np.exp((scores - scores.max()) / TEMP)))
    )


class _Criterion:
    """Σᵢ [2 δᵢ η̂₋ᵢ(Zᵢ | Xᵢ) − ∫ η̂(y | Xᵢ)² Qᵢ(y) dy] on coarsely binned rows.

    Qᵢ is row i's exposure: being at risk for a hazard, and Ḡ(y | Xᵢ) for a density. The criterion
    so estimates the squared error weighted by Q, which a few late rows cannot dominate.
    """

    def __init__(self, rows: ScaledSample, method: Method, pilot: Floats) -> None:
        self.rows, self.method = rows, method
        used, cell, self.cells, self.candidates = _coarse_cells(rows)
        y, event = rows.y[used], rows.event[used]
        margin = (rows.last - rows.first) / 8
        bounded = rows.start > rows.first - 2 * margin
        low = rows.start if bounded else rows.first - margin
        high = rows.last if rows.closed else rows.last + margin
        self.edges = (method.corrected and bounded, method.corrected and rows.closed)
        count = 64 * int(np.clip(y.size**0.2 * (0.7 if rows.categorical else 2), 2, 16))
        self.nodes, spacing = np.linspace(low, high, count, retstep=True)
        self.widths = np.convolve(np.diff(self.nodes), [0.5, 0.5])[:, None]
        least = max(1.2 * spacing, rows.sample.step)
        self.candidates.append(_ladder(least, (rows.last - rows.first) / 2))

        def node(times: Floats) -> Ints:
            return np.clip((times - low) / spacing + 0.500001, 0, count - 1).astype(np.intp)

        def table(index: Ints) -> Floats:
            counts = np.bincount(index, minlength=count * len(self.cells))
            return counts.reshape(count, -1).astype(float)

        index = node(y) * len(self.cells) + cell
        self.events, exits = table(index[event]), table(index)
        self.heaped = table(index[event][_heaped(y[event])])
        if rows.sample.risk_start is not None:
            starts = np.full(rows.y.size, low)
            starts[rows.entries] = rows.entry_times
            late = starts[used] > low
            exits -= table(node(starts[used][late]) * len(self.cells) + cell[late])
        if method.hazard:
            steps = at_risk(exits)
        else:
            weights = rows.weights(self.cells, self.cells, method.kernel, pilot)
            steps = exits.sum(axis=0) * uncensored_share(self.events @ weights, exits @ weights)
        self.exposure = (steps[:-1] + steps[1:]) / 2
        if rows.closed:
            self.exposure[-1] = steps[-2] - self.events[-1] / 2 * method.hazard
        self._pooled = lru_cache(1)(self._pool)
        self._smoother = lru_cache(None)(self._make_smoother)
        self.unit = 1.0
        self.unit = 2 * float(np.sum(self.events * self._estimate(pilot)) / max(event.sum(), 1))

    def __call__(self, bandwidths: Floats) -> float:
        """The criterion, scaled so that its differences are like those of a log-likelihood."""
        _, exposure, own, inflated = self._pooled(tuple(bandwidths[:-1]))
        estimate = self._estimate(bandwidths)
        left_out = np.vdot(inflated, estimate) - np.vdot(
            own, self._smoother(bandwidths[-1]).own_weight
        )
        squared = np.vdot(estimate * self.widths, estimate * self.exposure)
        return float(2 * left_out - squared) / (self.unit or 1.0)

    def _estimate(self, bandwidths: Floats) -> Floats:
        events, exposure, _, _ = self._pooled(tuple(bandwidths[:-1]))
        smooth = self._smoother(bandwidths[-1])
        if self.method.form == "eta1" and self.method.hazard:
            return smooth(events) / exposure
        return smooth(events / exposure)

    def _pool(self, bandwidths: tuple[float, ...]) -> tuple[Floats, Floats, Floats, Floats]:
        weights = self.rows.weights(
            self.cells, self.cells, self.method.kernel, np.array(bandwidths)
        )
        exposure = np.maximum(self.exposure @ weights, 1)
        # Leaving a row out also takes it from the denominator.
        total = np.maximum(self.exposure.max(axis=0) @ weights, 2)
        inflation = total / (total - 1)
        own = self.events
        if self.heaped.any():
            # A heap is left out whole. Otherwise its rows predict each other, and the best
            # bandwidth is zero.
            own = own + self.heaped * np.maximum(self.heaped @ weights - 1, 0)
        return (
            self.events @ weights,
            exposure,
            (own / exposure) @ inflation,
            self.events * inflation,
        )

    def _make_smoother(self, bandwidth: float) -> Smoother:
        return Smoother(self.nodes, self.method.kernel, bandwidth, self.edges)


def _coarse_cells(rows: ScaledSample) -> tuple[Ints | slice, Ints, Floats, list[Floats]]:
    """The rows to use, the cell of each, the cells, and each covariate's candidate bandwidths."""
    n, p = rows.x.shape
    count = int(np.clip(12 * n**0.2, 32, 128))
    spans = np.ptp(rows.x, axis=0)
    candidates = [
        _CATEGORY_WEIGHTS if categorical else _ladder(0.8 * span / count, 2 * span)
        for span, categorical in zip(np.where(spans > 0, spans, 1), rows.categorical, strict=True)
    ]
    if p == 0:
        return slice(None), np.zeros(n, dtype=np.intp), np.empty((1, 0)), candidates
    if p > 1:
        drawn = np.random.default_rng(0).permutation(n)[:_SEARCH_ROWS]
        used = rows.sample.canonical_order()[drawn]
        return used, np.arange(used.size), rows.x[used], candidates
    x = rows.x[:, 0]
    position = x if rows.categorical[0] else (x - x.min()) * (count / (spans[0] or 1))
    cell = (position + 0.500001).astype(np.intp)
    sizes = np.bincount(cell)
    centres = np.bincount(cell, x)[sizes > 0] / sizes[sizes > 0]
    return slice(None), (np.cumsum(sizes > 0) - 1)[cell], centres[:, None], candidates


def _ladder(least: float, most: float) -> Floats:
    rungs = max(int(np.log(most / least) / np.log(_RATIO) + 1e-6), 0) + 1
    return least * _RATIO ** np.arange(rungs)


def _heaped(times: Floats) -> Bools:
    """Which times are shared by far more rows than the distinct times on either side."""
    values, counts = np.unique(times, return_counts=True)
    beside = np.maximum(np.append(counts[1:], 0), np.append(0, counts[:-1]))
    return np.isin(times, values[counts > 2 + 2 * beside])
