"""What a frame's own reference law says of its location and scale."""

from dataclasses import replace

import numpy as np

from cdcompare.numerics.arrays import Bools, Floats
from cdcompare.numerics.posterior import covariance
from cdcompare.smoothing.frame import Frame
from cdcompare.smoothing.reference import REFERENCE_GRID, ReferenceLaw, place_on_grid
from cdcompare.smoothing.regression import Scores, placement_derivatives
from cdcompare.smoothing.rows import Rows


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
    u = frame.axis.residual(REFERENCE_GRID)
    logs = np.log([np.maximum(reference.pdf, 1e-300) * frame.axis.slope(u), 1 - reference.cdf])
    slopes = (np.diff(logs) / np.diff(u))[:, 1:-1]
    bends = -np.diff(slopes) / np.diff(u)[2:-1]
    cell = np.clip(place_on_grid(t)[0] - 1, 0, bends.shape[1] - 1) + bends.shape[1] * ~event
    return -slopes[:, :-1].take(cell), np.maximum(bends.take(cell), 0.1 * event)
