"""Bandwidths from the data: a normal reference, and cross-validation that starts from it."""

from collections.abc import Callable, Sequence

import numpy as np

from cdcompare.arrays import Bools, Floats
from cdcompare_baselines.coarse import SEARCH_ROWS, CoarseSample, cell_count
from cdcompare_baselines.criteria import CrossValidation, Discrepancy
from cdcompare_baselines.scales import ScaledSample

Criterion = Callable[[Floats], float]

_RUNG = 2**0.5
_CATEGORY_WEIGHTS = np.geomspace(1e-3, 1, 9)
# A line search turns back where the score is this far behind, in units of log-likelihood.
_HOPELESS = 6.0
_SHRINK, _MOST_SHRINKS = 0.8, 10


def reference_bandwidths(rows: ScaledSample) -> Floats:
    """1.06 · spread · events^(−1/(5 + p)) for each covariate and, lastly, for the response."""
    rate = max(np.count_nonzero(rows.event), 1) ** (-1 / (5 + len(rows.categorical)))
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
    bandwidths = np.where(free, reference_bandwidths(rows), fixed) / to_full_size
    coarse = CoarseSample(rows)
    score, candidates = CrossValidation(coarse, bandwidths), _candidates(coarse)
    for j in [*np.flatnonzero(free)[::-1]] * min(np.count_nonzero(free), 2):
        bandwidths[j] = _line_search(score, bandwidths, j, candidates[j])
    if p <= 1:
        least = np.array([ladder[0] for ladder in candidates])
        bandwidths = _kept_faithful(Discrepancy(coarse), bandwidths, free, least)
    bandwidths *= to_full_size
    bandwidths[-1] = max(bandwidths[-1], rows.sample.step)
    return np.where(free, bandwidths, fixed)


def _candidates(coarse: CoarseSample) -> list[Floats]:
    """Increasing bandwidths to try for each covariate, and lastly for the response."""
    rows, (n, p) = coarse.rows, coarse.rows.x.shape
    spans = [span or 1.0 for span in np.ptp(rows.x, axis=0)]
    ladders = [
        _CATEGORY_WEIGHTS if categorical else _ladder(0.8 * span / cell_count(n), 2 * span)
        for span, categorical in zip(spans, rows.categorical, strict=True)
    ]
    least = max(1.2 * coarse.spacing, rows.sample.step)
    # With several covariates each trial is dear, and the score is flat in each bandwidth.
    ladders = [ladder[:: -min(p, 2)][::-1] for ladder in ladders]
    return [*ladders, _ladder(least, (rows.last - rows.first) / 2)]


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


def _kept_faithful(gap: Criterion, bandwidths: Floats, free: Bools, least: Floats) -> Floats:
    """Shrink, each time the bandwidth that helps most, until the gap is at most 1.

    If it never is, stop where further shrinking gains little.
    """
    path, gaps = [bandwidths], [gap(bandwidths)]
    while gaps[-1] > 1 and len(path) <= _MOST_SHRINKS:
        movable = free & (path[-1] * _SHRINK >= least)
        if not movable.any():
            break
        trials = path[-1] * np.where(np.eye(free.size)[movable], _SHRINK, 1)
        results = [gap(trial) for trial in trials]
        path.append(trials[np.argmin(np.round(results, 9))])
        gaps.append(min(results))
    enough = 1 if gaps[-1] <= 1 else 1.1 * min(gaps)
    return next(step for step, value in zip(path, gaps, strict=True) if value <= enough)
