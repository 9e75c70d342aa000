"""The integrated Brier score and the held-out contrast, from one pass over a grid of times."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cdcompare.censoring.kaplan_meier import censoring_survival
from cdcompare.evaluation.scoring.completion import FallbackLaw
from cdcompare.evaluation.scoring.observed import Observed
from cdcompare.numerics.arrays import Floats, Ints

_CELLS = 64
_LEAST_UNCENSORED = 0.05
_MOST_IN_A_CELL = 0.9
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
    lasted
        The censoring-weighted indicator of Y > time, and `ended` that of Y ≤ time for each cause.
    shares
        Each visited cell's share of the window.
    stride
        How many cells each visited one stands for.
    own_share
        The share of the row's own cell.
    """

    times: Floats
    left: Ints
    lasted: Floats
    ended: Floats
    shares: Floats
    stride: Floats
    own_share: Floats

    def losses(self, risks: Floats) -> dict[str, Floats]:
        """Both losses from a model's (causes, k, m) risks. NaN is the worst Brier score, 1."""
        chances = np.concatenate([1 - risks.sum(axis=0, keepdims=True), risks])
        states = np.concatenate([self.lasted[None], self.ended])
        # Half the squared distance from the true state. With one cause, it is (state - risk)².
        errors = (1 + (chances**2).sum(axis=0)) / 2 - chances
        squares = (states * np.nan_to_num(errors, nan=1.0)).sum(axis=0)
        heights = (squares[:, self.left] + squares[:, self.left + 1]) / 2
        masses = np.nan_to_num(np.diff(risks))
        energy = (masses[..., self.left] ** 2 / self.shares * self.stride).sum(axis=(0, 2))
        hit = (self.ended[..., -1] - self.ended[..., -2]) / self.own_share
        return {
            "brier": (heights * self.shares * self.stride).sum(axis=1),
            "contrast": energy - 2 * (hit * masses[..., -1]).sum(axis=0),
        }


class QuadraticGrid:
    """The cells that all models share, up to `limit`. None splits any row's interval.

    `phase` holds a uniform number for each row, which picks the cells it visits in a long sample.
    """

    def __init__(self, observed: Observed, phase: Floats, limit: float = np.inf) -> None:
        self.observed, self.phase = observed, phase
        self.edges = _edges(observed, limit)

    @cached_property
    def usable(self) -> bool:
        """False if the rows' intervals overlap so much that the cells cannot tell them apart."""
        followed = self.observed.followed
        if followed.rounding or not followed.outcome.bracketed.any():
            return self.edges.size > 1
        events = np.bincount(np.searchsorted(self.edges, followed.y[followed.event]))
        return self.edges.size > 2 and bool(events.max() < _MOST_IN_A_CELL * events.sum())

    def place(self, rows: Ints) -> RowsOnGrid:
        followed, edges, widths = self.observed.followed, self.edges, np.diff(self.edges)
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
        own = np.searchsorted(edges, followed.y[rows, None] - self.observed.round_off)
        own = np.clip(own - 1, 0, widths.size - 1)
        times = np.hstack([ends, edges[own], edges[own + 1]])
        window = edges[-1] - edges[0]
        return RowsOnGrid(
            times + self.observed.origin[rows, None],
            left,
            *self.observed.states(rows, times),
            shares=widths[cells] / window,
            stride=stride,
            own_share=widths[own[:, 0]] / window,
        )


def _edges(observed: Observed, limit: float) -> Floats:
    """Cell edges, closest where the data are, over the times at which enough rows are watched."""
    sample = observed.followed
    first, last = sample.bulk
    if sample.censored:
        curve = censoring_survival(observed.population)
        last = float(curve.times.min(where=curve.values < _LEAST_UNCENSORED, initial=last))
    law, grid = FallbackLaw.of(sample), sample.recording.grid
    # Without the margin, a row at either end would change cell with the unit of y.
    margin = sample.recording.step / 2 or 1e-6 * law.scale
    start = first - margin
    end = min(last + margin, sample.horizon, limit)
    if not end > start:
        end = first + margin
    ends = np.arcsinh((np.array([start, end]) - law.centre) / law.scale)
    inner: Floats = law.centre + law.scale * np.sinh(
        np.linspace(ends[0], ends[1], _CELLS + 1)[1:-1]
    )
    if grid is not None:
        inner = grid.value(grid.number(inner) + 0.5)
    inner = observed.settled(np.append(inner, end))
    inner = inner[(inner > start + margin / 2) & (inner < end - margin / 2)]
    outcome = sample.outcome
    start = min(
        start, outcome.left.min(where=outcome.bracketed & np.isfinite(outcome.left), initial=start)
    )
    last_edge = [end] if observed.settled(np.array(end)) < end + margin else []
    edges: Floats = np.unique(np.concatenate([[start], inner, last_edge]))
    return edges.compress(np.append(True, np.diff(edges) > observed.round_off))
