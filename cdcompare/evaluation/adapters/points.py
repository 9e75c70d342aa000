"""Survival curves, quantiles and draws, all as points on each row's cdf."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from cdcompare.data.sample import Sample
from cdcompare.evaluation.record import Record
from cdcompare.numerics.arrays import Floats

_MOST_JUMPS = 256


class Points(NamedTuple):
    """For each of k rows, increasing `values` of y, the cdf's `levels` there, and their `masses`.

    A level counts half of its own point's mass. `end` is a time and the (k, 1) cdf there, or None.
    """

    values: Floats
    levels: Floats
    masses: Floats
    end: tuple[float, Floats] | None = None

    @classmethod
    def of_curves(cls, times: Floats, survival: Any, rows: int, last: float) -> Points:
        curves = checked(survival, (rows, times.size), "curves", "time")
        if not (np.diff(curves, prepend=1, append=0) <= 1e-9).all():
            raise ValueError(
                "The model's curves are not survival probabilities. "
                "They must lie between 0 and 1, and never rise."
            )
        cdf = 1 - np.minimum.accumulate(np.clip(curves, 0, 1), axis=1)
        masses, middles = np.diff(cdf, prepend=0), times - np.diff(times, prepend=times[0]) / 2
        end = last, cdf[:, [np.searchsorted(times, last)]]
        return cls(np.broadcast_to(middles, cdf.shape), cdf - masses / 2, masses, end)

    @classmethod
    def of_quantiles(cls, levels: Floats, quantiles: Any, rows: int) -> Points:
        # Quantiles that were fitted one by one may cross, and sorting them only helps.
        values = np.sort(checked(quantiles, (rows, levels.size), "quantiles", "level"))
        if not np.isfinite(values).all():
            raise ValueError("The model's predictions are not all finite numbers.")
        masses = np.diff((levels[1:] + levels[:-1]) / 2, prepend=0, append=1)
        levels, masses, _ = np.broadcast_arrays(levels, masses, values)
        return cls(values, levels, masses)

    @classmethod
    def of_draws(cls, draws: Any, rows: int) -> Points:
        count = np.shape(draws)[-1] if np.ndim(draws) else 1
        values = checked(draws, (rows, count), "draws", "draw")
        return cls.of_quantiles((np.arange(count) + 0.5) / count, values, rows)


def checked(predicted: Any, shape: tuple[int, int], what: str, column: str) -> Floats:
    """A prediction as an array of this shape."""
    values = np.atleast_2d(np.asarray(predicted, dtype=float))
    if values.shape != shape:
        raise ValueError(
            f"The model's {what} have shape {values.shape}. "
            f"Return {shape}: a row for each x, and a column for each {column}."
        )
    return values


def cosine_levels(pieces: int) -> Floats:
    """The levels that cut [0, 1] into pieces which are narrowest in the tails."""
    levels: Floats = (1 - np.cos(np.pi * np.arange(1, pieces) / pieces)) / 2
    return levels


def jump_times(sample: Sample) -> Floats:
    """Where a jump in a model's cdf is a point mass, and not a step to be smoothed away."""
    grid, heaps = sample.recording.grid, sample.recording.heaps
    seen, counts = np.unique(sample.y[sample.event], return_counts=True)
    counts = counts[~np.isin(seen, heaps)]
    # A grid is coarse if its cells are about as wide as the pieces that the rows could support.
    if grid is None or counts.sum() ** 2 > 2 * np.cbrt(counts.sum()) * (counts @ counts):
        return heaps
    first, last = grid.number(np.array(sample.bulk))
    values = grid.value(np.arange(first, min(last + 1, first + _MOST_JUMPS)))
    # The recorded values themselves, since a model's own steps are there to the last bit.
    unseen = values[~np.isin(grid.number(values), grid.number(seen))]
    return np.union1d(heaps, np.append(seen[grid.number(seen) <= first + _MOST_JUMPS], unseen))


def reading_times(sample: Sample) -> Floats:
    """Times that are close enough together for any row's curve, however narrow the bulk is."""
    (low, high), jumps = sample.bulk, jump_times(sample)
    tail = (high - low) * np.geomspace(1 / 1024, 50, 64)
    crowded = np.quantile(sample.y, np.linspace(0, 1, 1025))
    times = [low - tail, np.linspace(low, high, 513), crowded, high + tail]
    if np.isfinite(sample.lower):
        times += [sample.lower + (low - sample.lower) * np.geomspace(1e-3, 1, 192)]
    instant = Record.of(sample).instant
    smooth = np.concatenate(times)
    smooth = smooth[
        np.searchsorted(jumps, smooth - instant) == np.searchsorted(jumps, smooth + instant)
    ]
    every = np.concatenate([smooth, jumps - instant, jumps, [high]])
    return np.unique(np.clip(every, sample.lower, sample.horizon))
