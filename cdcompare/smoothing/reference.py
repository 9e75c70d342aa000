"""The reference law F₀: a first guess at the residual's law, which a method then corrects."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from cdcompare.numerics.arrays import Bools, Floats, Ints
from cdcompare.numerics.interpolation import split_position
from cdcompare.numerics.posterior import covariance
from cdcompare.smoothing.frame import Frame
from cdcompare.smoothing.laws import GUMBEL_SD, standard_laws
from cdcompare.smoothing.regression import LOGISTIC_SD, Scores, placement_derivatives
from cdcompare.smoothing.rows import Rows

_BINS = 64
_GRID = np.linspace(-0.5, 1.5, 513)
_BROAD_RATE = 1.5
_RIDGE = 0.1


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
        cell, share = _place(t)
        v, density = (
            a.take(cell) + share * (a[1:] - a[:-1]).take(cell) for a in (self.cdf, self.pdf)
        )
        return v, density

    def position(self, v: Floats) -> Floats:
        """The inverse of F₀."""
        return np.interp(v, self.cdf, _GRID)


def positions(frame: Frame, rows: Rows) -> Floats:
    """Each row's position t. A bracketed row is placed in its interval as a logistic law would."""
    u = frame.residual(rows.y[:, None], rows.design)[0][:, 0]
    if (own := rows.bracketed).size:
        ends = np.column_stack([rows.outcome.left[own], rows.outcome.right[own]])
        start, end = expit(LOGISTIC_SD * frame.residual(ends, rows.design[own])[0]).T
        placed = logit(np.clip(start + rows.shares * (end - start), 1e-9, 1 - 1e-9)) / LOGISTIC_SD
        u[own] = np.where(end - start > 1e-9, placed, u[own])
    return frame.axis.position(u)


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


def sharpen(frame: Frame, reference: ReferenceLaw, t: Floats, rows: Rows, terms: Floats) -> Frame:
    """The frame after one Newton step under the reference, given the rows' positions and terms."""
    regression = frame.placement.regression
    if regression is None:
        return frame
    pull, bend = (rows.weights * part for part in _pulls(frame, reference, t, rows.event))
    u, precision = frame.axis.residual(t), 1 / frame.placement.scale(rows.design)[:, 0]
    scores = Scores(0 * u, u, pull, pull * u, bend, rows.weights * rows.event)
    few = terms[frame.placement.scale_regressors]
    gradient, information = placement_derivatives(terms, few, precision, scores)
    ascent = gradient - regression.coefficients / regression.prior_variance
    step = covariance(information, regression.prior_variance) @ ascent
    step /= max(1.0, 5 * float(np.sqrt(step @ information @ step / rows.events)))
    moved = replace(
        regression, coefficients=regression.coefficients + step, information=information
    )
    return replace(frame, placement=replace(frame.placement, regression=moved))


def scale_scores(
    frame: Frame, reference: ReferenceLaw, t: Floats, rows: Rows, terms: Floats
) -> Floats:
    """For each effect, the χ² score under the reference for its having a part in the scale."""
    stretch = _pulls(frame, reference, t, rows.event)[0] * frame.axis.residual(t) - rows.event
    stretch *= rows.weights
    stretch -= stretch.mean()
    scores: Floats = (terms[1:] @ stretch) ** 2 / (terms[1:] ** 2 @ stretch**2 + 1e-9)
    return scores


def _pulls(frame: Frame, reference: ReferenceLaw, t: Floats, event: Bools) -> tuple[Floats, Floats]:
    """How each row's log-likelihood falls with its residual, and how it bends."""
    u = frame.axis.residual(_GRID)
    logs = np.log([np.maximum(reference.pdf, 1e-300) * frame.axis.slope(u), 1 - reference.cdf])
    slopes = (np.diff(logs) / np.diff(u))[:, 1:-1]
    bends = -np.diff(slopes) / np.diff(u)[2:-1]
    cell = np.clip(_place(t)[0] - 1, 0, bends.shape[1] - 1) + bends.shape[1] * ~event
    return -slopes[:, :-1].take(cell), np.maximum(bends.take(cell), 0.1 * event)


def _place(t: Floats) -> tuple[Ints, Floats]:
    return split_position((t - _GRID[0]) / (_GRID[-1] - _GRID[0]), _GRID.size)


def _standardised(frame: Frame, t: Floats) -> Floats:
    return np.sinh((frame.axis.low + frame.axis.span * t) / frame.axis.width)


def _standardised_grid(frame: Frame) -> tuple[Floats, Floats]:
    """The standardised residual on the grid of t, and its slope in t."""
    grid = _standardised(frame, _GRID)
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
    cell = np.clip(t * _BINS, 0, _BINS - 1).astype(np.intp) + _BINS * ~rows.event
    counts = np.bincount(cell, rows.weights)
    filled = np.flatnonzero(counts)
    r = _standardised(
        frame, np.bincount(cell, rows.weights * np.maximum(t, _GRID[0]))[filled] / counts[filled]
    )
    powers, events = (counts[filled] * r ** np.arange(3)[:, None]).T, rows.events
    intercept, censored = np.zeros(law.size), filled // _BINS
    for _ in range(30):
        z = intercept[:, None] + slope[:, None] * r
        value, first, second = standard_laws().at(z, law[:, None], censored)
        pull, stretch, _ = (first @ powers).T
        pull, stretch = pull - _RIDGE * intercept, free * (stretch + events / slope)
        a, b, c = (np.maximum(-second, 0) @ powers).T
        a, b, c = a + _RIDGE, free * b, c + events / slope**2
        shift, tilt = np.array([c * pull - b * stretch, a * stretch - b * pull]) / (a * c - b * b)
        gain = (shift * pull + tilt * stretch) / 2
        log_likelihood = value @ powers[:, 0] + events * np.log(slope) + np.minimum(gain, 1)
        damping = np.maximum(np.maximum(np.abs(shift), 2 * np.abs(tilt / slope)), 1)
        intercept, slope = intercept + shift / damping, slope + tilt / damping
        if gain[log_likelihood + 3 * gain > log_likelihood.max() - 5].max() < 1:
            break
    return intercept, slope, log_likelihood
