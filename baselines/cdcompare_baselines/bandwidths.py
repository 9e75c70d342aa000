"""Bandwidths from the data: a normal reference, and cross-validation that starts from it."""

from collections.abc import Callable, Sequence

import numpy as np

from cdcompare.numerics.arrays import Bools, Floats
from cdcompare_baselines.coarse import SEARCH_ROWS, CoarseSample
from cdcompare_baselines.criteria import CrossValidation
from cdcompare_baselines.scales import ScaledSample

Criterion = Callable[[Floats], float]

_RUNG = 2**0.5
_CATEGORY_WEIGHTS = np.geomspace(1e-3, 1, 9)
# A line search turns back where the score is this far behind, in units of log-likelihood.
_HOPELESS = 6.0


def reference_bandwidths(rows: ScaledSample) -> Floats:
    """1.06 · spread · events^(−1/(5 + p)) for each covariate and, lastly, for the response."""
    rate = max(int(rows.event.sum()), 1) ** (-1 / (5 + len(rows.categorical)))
    columns = zip(rows.scales, [*rows.x.T, rows.y], [*rows.categorical, False], strict=True)
    widths = [
        rate**2 if categorical else 1.06 * scale.spread(values) * rate
        for scale, values, categorical in columns
    ]
    return np.array([*widths[:-1], max(widths[-1], rows.sample.step)])


def cross_validated_bandwidths(rows: ScaledSample, given: Sequence[float | None]) -> Floats:
    """`given`, with each None replaced by a bandwidth that cross-validation favours."""
    n, p = rows.x.shape
    to_full_size = np.ones(p + 1)
    if p > 1 and n > SEARCH_ROWS:
        to_full_size = (SEARCH_ROWS / n) ** ((1 + np.append(rows.categorical, False)) / (5 + p))
    fixed = np.array(given, dtype=float)
    free = np.isnan(fixed)
    pilot = np.where(free, reference_bandwidths(rows), fixed) / to_full_size
    search = _Search(CoarseSample(rows), pilot, free)
    bandwidths = search.sweep(pilot, free)
    if not search.limited(bandwidths).any():
        bandwidths = search.sweep(bandwidths, free & (free.sum() > 1))
    if (limited := search.limited(bandwidths)).any():
        search = _Search(CoarseSample(rows, search.fineness_for(bandwidths)), pilot, free)
        bandwidths = search.sweep(bandwidths, limited)
    bandwidths *= to_full_size
    bandwidths[-1] = max(bandwidths[-1], rows.sample.step)
    return np.where(free, bandwidths, fixed)


class _Search:
    """The steps of a search for the `free` bandwidths, on one binning of the rows."""

    def __init__(self, coarse: CoarseSample, pilot: Floats, free: Bools) -> None:
        self._coarse, self._free, self._several = coarse, free, coarse.cells.shape[1] > 1
        self._score, self._candidates = CrossValidation(coarse, pilot), _candidates(coarse, pilot)

    def sweep(self, start: Floats, which: Bools) -> Floats:
        """A line search in each of these bandwidths, the response's first."""
        bandwidths = start.copy()
        for j in np.flatnonzero(which)[::-1].tolist():
            bandwidths[j] = _line_search(self._score, bandwidths, j, self._candidates[j])
        return bandwidths

    def limited(self, bandwidths: Floats) -> Bools:
        """Which bandwidths finer bins might change."""
        narrow: Bools = bandwidths < _RUNG * self._coarse.finest
        narrow[-1] |= self._coarse.crowded
        return self._free & narrow & (not self._several)

    def fineness_for(self, bandwidths: Floats) -> tuple[float, int]:
        """How many times more bins to take in x and in y: most where they were short."""
        limited = self.limited(bandwidths)
        if bandwidths.size == 1 or limited[0]:
            return 2, 3 if limited.all() and bandwidths.size > 1 else 2
        return 0.5 if bandwidths[0] > 4 * self._coarse.finest[0] else 1, 4


def _candidates(coarse: CoarseSample, pilot: Floats) -> list[Floats]:
    """Increasing bandwidths to try for each covariate, and lastly for the response."""
    rows = coarse.rows
    ladders = [
        _CATEGORY_WEIGHTS if categorical else _ladder(least, 2 * span)
        for categorical, least, span in zip(
            rows.categorical, coarse.finest, coarse.spans, strict=False
        )
    ]
    # With several covariates each trial is dear, and the score is flat in each bandwidth.
    ladders = [ladder[:: -min(len(ladders), 2)][::-1] for ladder in ladders]
    widest = (rows.last - rows.first) / 2
    if rows.jumps and rows.method.hazard:
        # η₁'s numerator is a density, which the normal reference already smooths about the most.
        widest = min(widest, _RUNG * pilot[-1])
    return [*ladders, _ladder(max(coarse.finest[-1], rows.sample.step), widest)]


def _ladder(least: float, most: float) -> Floats:
    rungs = max(int(np.log(most / least) / np.log(_RUNG) + 1e-6), 0) + 1
    return least * _RUNG ** np.arange(rungs)


def _line_search(score: Criterion, bandwidths: Floats, j: int, candidates: Floats) -> float:
    """The mean of log-bandwidth j, weighted by exp(score). The best one alone is far noisier."""
    scores = np.full(candidates.size, -np.inf)
    trial = bandwidths.copy()
    origin = int(np.abs(np.log(candidates / bandwidths[j]) - 1e-6).argmin())
    for direction in (range(origin, -1, -1), range(origin + 1, candidates.size)):
        for index in direction:
            trial[j] = candidates[index]
            scores[index] = score(trial)
            if scores[index] < scores.max() - _HOPELESS:
                break
    return float(np.exp(np.average(np.log(candidates), weights=np.exp(scores - scores.max()))))
