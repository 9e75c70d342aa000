"""What each row says about its response, in the one form in which every model is scored."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cdcompare.data.outcome import Outcome
from cdcompare.data.sample import Sample
from cdcompare.numerics.arrays import Floats, Ints

_NEIGHBOURS = 3
_HEAP_ROWS = 10
_HEAP_RATIO = 4


def scored_outcome(sample: Sample) -> Outcome:
    """The sample's outcome, with each recorded value widened to the cell that it stands for.

    `entry` is minus infinity for a row that was observed from the start.
    """
    # Events come before censorings and entries, so both have outlived their rounding cell.
    half = np.where(sample.event, _cell_widths(sample), sample.step) / 2
    left = np.where(sample.event, np.maximum(sample.y - half, sample.lower), sample.y + half)
    start = sample.risk_start
    entry = np.full(sample.n, -np.inf) if start is None else start + sample.step / 2
    right = sample.outcome.right + half
    return replace(sample.outcome, left=left, right=right, entry=np.minimum(entry, left))


def entry_times(outcome: Outcome) -> Floats:
    """When each row came under observation, with minus infinity for "from the start"."""
    return np.full(len(outcome), -np.inf) if outcome.entry is None else outcome.entry


def cut_at(outcome: Outcome, limit: float) -> Outcome:
    """The outcome with everything past `limit` reduced to having survived that long."""
    right = np.where(outcome.right > limit, np.inf, outcome.right)
    entry = np.minimum(entry_times(outcome), limit)
    return replace(outcome, left=np.minimum(outcome.left, limit), right=right, entry=entry)


def scoring_limit(sample: Sample) -> float:
    """The horizon or, for rounded times, the start of the cell that the horizon cuts in two."""
    return sample.horizon - sample.step / 2


def _cell_widths(sample: Sample) -> Floats:
    """For each row, the width of the range of times that would have been recorded as its y."""
    if sample.step == 0:
        # Some densities are infinite at the bound, so a time there stands for "before the next".
        first = sample.y.min(where=sample.y > sample.lower, initial=sample.y.max())
        return np.where(sample.y == sample.lower, first - sample.lower, 0.0)
    widths = np.full(sample.n, sample.step)
    times = sample.y[sample.event]
    # Sums and unit changes leave equal times a few bits apart.
    ticks = np.round((times - times.min()) / sample.step, 4)
    values, position, counts = np.unique(ticks, return_inverse=True, return_counts=True)
    widths[sample.event] *= _heap_widths(values, counts)[position]
    return widths


def _heap_widths(values: Floats, counts: Ints) -> Floats:
    """In rounding steps: 1, or for a favoured round number the width that its rows came from."""
    widths = np.ones(values.size)
    if values.size <= 2 * _NEIGHBOURS:
        return widths
    near = sliding_window_view(counts, 2 * _NEIGHBOURS + 1)
    beside = np.maximum(near[:, :_NEIGHBOURS].mean(axis=1), near[:, -_NEIGHBOURS:].mean(axis=1))
    own = near[:, _NEIGHBOURS]
    heaped = (own >= _HEAP_ROWS) & (own > _HEAP_RATIO * beside)
    heaps = np.flatnonzero(heaped) + _NEIGHBOURS
    spacing = (values[heaps + _NEIGHBOURS] - values[heaps - _NEIGHBOURS]) / (2 * _NEIGHBOURS)
    gaps = np.diff(values[heaps], prepend=-np.inf, append=np.inf)
    first, third = np.quantile(values, [0.25, 0.75], weights=counts, method="inverted_cdf")
    room = np.minimum(np.minimum(gaps[:-1], gaps[1:]), (third - first) / 2)
    widths[heaps] = np.maximum(np.minimum(spacing * counts[heaps] / beside[heaped], room), 1)
    return widths
