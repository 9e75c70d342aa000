"""The reference law F₀: a first guess at the residual's law, which a method then corrects."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.numerics.interpolation import split_position
from cdcompare.smoothing.frame import Frame
from cdcompare.smoothing.laws import GUMBEL_SD, standard_laws
from cdcompare.smoothing.rows import Rows

_BINS = 64
REFERENCE_GRID = np.linspace(-0.5, 1.5, 513)
_BROAD_RATE = 1.5
_RIDGE = 0.1
_NARROWEST = 0.03


@dataclass(frozen=True)
class ReferenceLaw:
    """A law for a frame's position t, tabulated from −0.5 to 1.5.

    Attributes
    ----------
    law
        The name of the standard law that weighs most in it.
    complexity
        What the choice among laws costs in log-likelihood.
    """

    cdf: Floats
    pdf: Floats
    law: str
    complexity: float

    def __call__(self, t: Floats) -> tuple[Floats, Floats]:
        """v = F₀(t), and dv/dt."""
        cell, share = place_on_grid(t)
        v, density = (
            a.take(cell) + share * (a[1:] - a[:-1]).take(cell) for a in (self.cdf, self.pdf)
        )
        return v, density

    def position(self, v: Floats) -> Floats:
        """The inverse of F₀."""
        return np.interp(v, self.cdf, REFERENCE_GRID)


def fit_reference(frame: Frame, t: Floats, rows: Rows) -> ReferenceLaw:
    """Fit each standard law to the positions t, and average them by their posterior weights."""
    laws, log_unit = standard_laws(), _log_unit(frame, rows)
    law, prior, names = np.arange(len(laws.names)), laws.prior, laws.names
    slope, free = np.full(law.size, 2.0), np.ones(law.size)
    if log_unit and not frame.placement.scale_varies:
        # On the log scale, only this slope gives a density at zero that is finite and positive.
        law, names = np.append(law, 0), [*names, "exponential"]
        slope, free = np.append(slope, log_unit / GUMBEL_SD), np.append(free, 0)
        prior = np.append(prior, 1.6 * np.sqrt(rows.events) * prior[0])
    intercept, slope, log_likelihood = _fit_laws(frame, t, rows, law, slope, free)
    weights = prior * np.exp(log_likelihood - log_likelihood.max())
    kept = np.flatnonzero(weights > 0.002 * weights.max())
    weights = weights[kept] / weights[kept].sum()

    grid, spacing = _standardised_grid(frame)
    z = intercept[kept, None] + slope[kept, None] * grid
    logs = laws.at(z, law[kept, None], np.arange(2)[:, None, None])[0]
    density, survival = np.exp(logs.clip(-300.0, 0.0))
    cdf, pdf = 1 - weights @ survival, (weights * slope[kept]) @ density * spacing
    complexity = float(weights @ np.log(weights / prior[kept]))
    law_name = names[kept[weights.argmax()]]
    return ReferenceLaw(*_broadened(cdf, pdf, frame, log_unit, len(rows)), law_name, complexity)


def _broadened(
    cdf: Floats, pdf: Floats, frame: Frame, log_unit: float, n: int
) -> tuple[Floats, Floats]:
    """With two rows' worth of a broad logistic law added, so that no outcome is impossible."""
    # Any broader on the log scale, and its density would be infinite at zero.
    rate, (grid, spacing) = max(_BROAD_RATE, log_unit), _standardised_grid(frame)
    share, broad = 2 / (n + 2), expit(rate * grid)
    pdf = (1 - share) * pdf + share * rate * broad * expit(-rate * grid) * spacing
    pdf[[0, -1]] = 0
    return np.clip((1 - share) * cdf + share * broad, 0, 1 - 1e-12), pdf


def place_on_grid(t: Floats) -> tuple[Ints, Floats]:
    """The cell of REFERENCE_GRID in which each t lies, and how far through it."""
    return split_position(
        (t - REFERENCE_GRID[0]) / (REFERENCE_GRID[-1] - REFERENCE_GRID[0]), REFERENCE_GRID.size
    )


def _standardised(frame: Frame, t: Floats) -> Floats:
    return np.sinh((frame.axis.low + frame.axis.span * t) / frame.axis.width)


def _standardised_grid(frame: Frame) -> tuple[Floats, Floats]:
    """The standardised residual on the grid of t, and its slope in t."""
    grid = _standardised(frame, REFERENCE_GRID)
    return grid, frame.axis.span / frame.axis.width * np.sqrt(1 + grid**2)


def _log_unit(frame: Frame, rows: Rows) -> float:
    """How far log y moves for one standardised residual, or 0 if the frame is not on log y."""
    if frame.transform.origin is None or frame.components is not None:
        return 0.0
    scale = frame.placement.scale(rows.design).mean()
    return float(scale * frame.transform.spread * frame.axis.width)


def _fit_laws(
    frame: Frame, t: Floats, rows: Rows, law: Ints, slope: Floats, free: Floats
) -> tuple[Floats, Floats, Floats]:
    """Newton's method on z = intercept + slope × residual, on binned rows and all laws at once."""
    weights = rows.weights * ~rows.outcome.bracketed
    cell = _cell(t, _BINS) + _BINS * ~rows.event
    filled, counts, (r,) = _binned(frame, cell, weights, t[None])
    powers, events = (counts * r ** np.arange(3)[:, None]).T, float(weights @ rows.event)
    intercept, censored = np.zeros(law.size), filled // _BINS
    brackets = _binned_brackets(frame, rows) if rows.bracketed.size else None
    for _ in range(30):
        z = intercept[:, None] + slope[:, None] * r
        value, first, second = standard_laws().at(z, law[:, None], censored)
        sums = np.hstack(
            [value @ powers[:, :1], first @ powers[:, :2], np.maximum(-second, 0) @ powers]
        )
        if brackets is not None:
            sums += _bracket_sums(*brackets, intercept, slope, law)
        value, pull, stretch, a, b, c = sums.T
        pull, stretch = pull - _RIDGE * intercept, free * (stretch + events / slope)
        a, b, c = a + _RIDGE, free * b, c + max(events, 1) / slope**2
        shift, tilt = np.array([c * pull - b * stretch, a * stretch - b * pull]) / (a * c - b * b)
        gain = (shift * pull + tilt * stretch) / 2
        log_likelihood = value + events * np.log(slope) + np.minimum(gain, 1)
        damping = np.maximum(np.maximum(np.abs(shift), 2 * np.abs(tilt / slope)), 1)
        intercept, slope = intercept + shift / damping, slope + tilt / damping
        if gain[log_likelihood + 3 * gain > log_likelihood.max() - 5].max() < 1:
            break
    return intercept, slope, log_likelihood


def _cell(t: Floats, bins: int) -> Ints:
    return np.clip(t * bins, 0, bins - 1).astype(np.intp)


def _binned(frame: Frame, cell: Ints, weights: Floats, t: Floats) -> tuple[Ints, Floats, Floats]:
    """The filled cells, their weights, and the standardised residuals at their mean positions."""
    counts = np.bincount(cell, weights).astype(float)
    filled = np.flatnonzero(counts)
    sums = np.array(
        [np.bincount(cell, weights * own)[filled] for own in np.maximum(t, REFERENCE_GRID[0])]
    )
    return filled, counts[filled], _standardised(frame, sums / counts[filled])


def _binned_brackets(frame: Frame, rows: Rows) -> tuple[Floats, Floats]:
    own, outcome = rows.bracketed, rows.outcome
    t = frame.position(np.column_stack([outcome.left, outcome.right])[own], rows.design[own]).T
    start, end = _cell(t, _BINS // 2)
    _, counts, ends = _binned(frame, start * _BINS + end, rows.weights[own], t)
    # The laws' tables cannot resolve a narrower interval, and its chance only gains a factor.
    short = np.maximum(_NARROWEST - np.diff(ends, axis=0), 0)
    return counts, ends + short * np.array([[-0.5], [0.5]])


def _bracket_sums(
    counts: Floats, ends: Floats, intercept: Floats, slope: Floats, law: Ints
) -> Floats:
    """For each law: the log-likelihood, its two slopes and its three curvatures."""
    z, r = intercept[:, None] + slope[:, None] * ends[:, None], ends[:, None]
    logs, falls, bends = standard_laws().at(z, law[:, None], np.ones(1, np.intp))
    within = -np.expm1(np.minimum(logs[1] - logs[0], -1e-9))
    shares = np.stack([1 / within, 1 - 1 / within])
    first, second = shares * falls, shares * (bends + falls**2)
    pull, stretch = first.sum(axis=0), (first * r).sum(axis=0)
    # Each interval's curvature is kept positive, at a point within it.
    bend = np.maximum(pull**2 - second.sum(axis=0), 1e-9)
    point = np.clip((pull * stretch - (second * r).sum(axis=0)) / bend, *ends)
    spread = np.maximum(stretch**2 - (second * r**2).sum(axis=0), bend * point**2)
    terms = logs[0] + np.log(within), pull, stretch, bend, bend * point, spread
    return np.asarray(np.stack(terms, axis=1) @ counts)
