"""The integrated Brier score and the held-out contrast, from one pass over a grid of times."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from cdcompare.censoring.kaplan_meier import censoring_survival
from cdcompare.censoring.weights import censoring_model
from cdcompare.data.sample import Sample
from cdcompare.evaluation.scoring.completion import FallbackLaw
from cdcompare.evaluation.scoring.outcomes import scoring_limit
from cdcompare.numerics.arrays import Floats, Ints

_CELLS = 64
_LEAST_UNCENSORED = 0.05
# Past this many (row, cell) pairs, each row visits a regular subset of the cells.
_MOST_VISITS = 1_000_000
_FEWEST_CELLS_VISITED = 2


@dataclass(frozen=True)
class RowsOnGrid:
    """What the two losses need of k rows, whatever the model.

    Attributes
    ----------
    times
        (k, m) values of y: the ends of the visited cells, then those of the row's own cell.
    left
        The columns of `times` at which the visited cells start. Each ends in the next column.
    alive
        The censoring-weighted indicator of Y > time, and `dead` that of Y ≤ time.
    shares
        Each visited cell's share of the window.
    stride
        How many cells each visited one stands for.
    hit
        The row's censoring weight over its own cell's share, or 0 if it is in no cell.
    """

    times: Floats
    left: Ints
    alive: Floats
    dead: Floats
    shares: Floats
    stride: Floats
    hit: Floats

    def losses(self, survival: Floats) -> dict[str, Floats]:
        """Both losses from a model's survival at `times`. NaN is the worst Brier score, 1."""
        squares = self.dead * survival**2 + self.alive * (1 - survival) ** 2
        squares = np.where(np.isnan(survival), self.dead + self.alive, squares)
        heights = (squares[:, self.left] + squares[:, self.left + 1]) / 2
        masses = np.nan_to_num(survival[:, :-1] - survival[:, 1:])
        energy = (masses[:, self.left] ** 2 / self.shares * self.stride).sum(axis=1)
        return {
            "brier": (heights * self.shares * self.stride).sum(axis=1),
            "contrast": energy - 2 * self.hit * masses[:, -1],
        }


class QuadraticGrid:
    """The cells and the censoring weights that all models share.

    With delayed entry, the clock is the time since entry. `phase` holds one uniform number for each
    row, which picks the cells that the row visits in a long sample.
    """

    def __init__(self, sample: Sample, phase: Floats) -> None:
        self.origin, self.followed = _since_entry(sample)
        self.edges = _edges(self.followed)
        self.phase = phase
        self.uncensored: Callable[[Floats, Floats], Floats] = (
            censoring_model(self.followed).survival if sample.censored else _certain
        )

    def place(self, rows: Ints) -> RowsOnGrid:
        followed, edges, widths = self.followed, self.edges, np.diff(self.edges)
        y, event, x = followed.y[rows, None], followed.event[rows, None], followed.design[rows]
        visits = max(_MOST_VISITS // followed.n, _FEWEST_CELLS_VISITED)
        cells: Ints
        if 2 * visits > widths.size:
            left = cells = np.arange(widths.size)
            ends = np.broadcast_to(edges, (rows.size, edges.size))
            stride = np.ones(())
        else:
            stride = np.array(widths.size / visits)
            cells = ((self.phase[rows, None] + np.arange(visits)) * stride).astype(np.intp)
            ends = edges[np.stack([cells, cells + 1], axis=-1)].reshape(rows.size, -1)
            left = 2 * np.arange(visits)
        own = np.clip(np.searchsorted(edges, y) - 1, 0, widths.size - 1)
        times = np.hstack([ends, edges[own], edges[own + 1]])
        # A row's weight is taken just before its own time, where events precede censorings.
        watched = self.uncensored(np.minimum(times, np.nextafter(y, -np.inf)), x)
        weight = event / self.uncensored(np.nextafter(y, -np.inf), x)
        inside = (y > edges[0]) & (y <= edges[-1])
        window = edges[-1] - edges[0]
        return RowsOnGrid(
            times=times + self.origin[rows, None],
            left=left,
            alive=(y > times) / watched,
            dead=(y <= times) * weight,
            shares=widths[cells] / window,
            stride=stride,
            hit=(inside * weight * window / widths[own])[:, 0],
        )


def _certain(times: Floats, _: Floats) -> Floats:
    return np.ones(times.shape)


def _since_entry(sample: Sample) -> tuple[Floats, Sample]:
    """Each row's time of entry, and the sample on the clock that starts there."""
    if sample.entry is None:
        return np.zeros(sample.n), sample
    origin = np.maximum(sample.entry, sample.lower)
    elapsed = sample.y - origin
    if sample.step:
        # Subtraction leaves equal durations a few bits apart.
        elapsed = np.round(elapsed / sample.step, 6) * sample.step
    columns = zip(sample.covariates, sample.design.T, strict=True)
    x = {f"x{j}": covariate.decode(values) for j, (covariate, values) in enumerate(columns)}
    followed = Sample(y=elapsed, event=sample.event, x=x)
    # Follow-up often depends on entry, which is refused only if it is constant or already in x.
    with suppress(ValueError):
        followed = Sample(y=elapsed, event=sample.event, x=x | {"entry": origin})
    followed.step = sample.step
    return origin, followed


def _edges(sample: Sample) -> Floats:
    """Cell edges, closest where the data are, over the times at which enough rows are watched."""
    first, last = sample.bulk
    if sample.censored:
        curve = censoring_survival(sample)
        last = float(curve.times.min(where=curve.values < _LEAST_UNCENSORED, initial=last))
    law, step = FallbackLaw.of(sample), sample.step
    # Without the margin, a row at either end would change cell with the unit of y.
    margin = step / 2 or 1e-6 * law.scale
    start = first - margin
    end = min(last + margin, scoring_limit(sample))
    if not end > start:
        end = first + margin
    ends = np.arcsinh((np.array([start, end]) - law.centre) / law.scale)
    inner = law.centre + law.scale * np.sinh(np.linspace(ends[0], ends[1], _CELLS + 1)[1:-1])
    if step:
        # No cell splits the range of times that are recorded as one value.
        ticks = np.unique(np.floor((inner - start) / step + 1e-6))
        inner = start + step * ticks[(ticks > 0) & (ticks < (end - start) / step - 0.5)]
    return np.concatenate([[start], inner, [end]])
