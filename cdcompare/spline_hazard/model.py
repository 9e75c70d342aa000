"""Fit the log-hazard within one frame."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace

import numpy as np
from scipy.special import log_ndtr

from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import blocks
from cdcompare.numerics.interpolation import interpolate
from cdcompare.numerics.laplace import Likelihood, Posterior, maximise_evidence
from cdcompare.smoothing.basis import GRID
from cdcompare.smoothing.frame import Frame
from cdcompare.smoothing.reference import fit_reference
from cdcompare.smoothing.rows import Rows
from cdcompare.spline_hazard.binning import ExposureTable
from cdcompare.spline_hazard.framed_hazard import FramedHazard
from cdcompare.spline_hazard.log_hazard import LogHazard
from cdcompare.spline_hazard.poisson import PoissonLikelihood

# A placed frame and its reference are chosen on the same data, which flatters its evidence.
_PLAIN_ADVANTAGE = 1.5
_BATCH = 1 << 13


def fit_in_frame(
    frame: Frame, rows: Rows, table: ExposureTable, earlier: Mapping[Hashable, float] | None = None
) -> FramedHazard:
    """Fit the binned `table`, from the hyperparameters of an `earlier` fit if there is one.

    `rows` serve only to choose the standard law, so a thinned set will do.
    """
    pooled = table.pooled()
    model, complexity = _baseline_model(frame, rows, pooled)
    marginal = _fit(model, _likelihood(model, pooled), np.empty(0), {}, tolerance=0.05)
    baseline = model.offset + model.profiles @ marginal.coefficients
    known = dict(marginal.hyperparameters)
    if (regression := frame.placement.regression) is not None:
        known |= regression.hyperparameters
        model.add_placement(baseline)
    if rows.covariates:
        model.add_proportional_effects()
        model.add_varying_effects(baseline)
    likelihood = _likelihood(model, table)
    posterior = _fit(
        model, likelihood, marginal.coefficients, known | dict(earlier or {}), tolerance=0.03
    )
    evidence = posterior.log_evidence - likelihood.binning_error(posterior.coefficients)
    return FramedHazard(model, posterior, evidence + table.log_jacobian - complexity)


def refine(fit: FramedHazard, rows: Rows) -> FramedHazard:
    """Carry a fit on to more rows than a table can hold at once, by binning them batch by batch."""
    model = fit.model

    def likelihood(theta: Floats) -> tuple[float, Callable[[], tuple[Floats, Floats]]]:
        value, gradient, information = 0.0, 0 * theta, 0 * fit.posterior.information
        for batch in blocks(len(rows), _BATCH):
            table = ExposureTable.of(rows[batch], model.frame)
            part, derivatives = _likelihood(model, table)(theta)
            slope, curvature = derivatives()
            value, gradient, information = value + part, gradient + slope, information + curvature
        return value, lambda: (gradient, information)

    # From so good a start, a step that gains this little leaves an error far below the noise.
    tolerance = float(fit.posterior.edf.sum())
    posterior = _fit(
        model, likelihood, fit.posterior.coefficients, fit.posterior.hyperparameters, tolerance
    )
    return replace(fit, posterior=posterior)


def _baseline_model(frame: Frame, rows: Rows, pooled: ExposureTable) -> tuple[LogHazard, float]:
    """The model without covariates, and the cost in log-likelihood of choosing its offset.

    The offset is the hazard of a standard law in a placed frame, and constant in a plain one.
    """
    (events,), (exposure,), axis = pooled.events, pooled.exposure, frame.axis
    u = axis.residual(GRID)
    # Past six standard deviations the trends level off, so that outliers have little leverage.
    excess = np.maximum(np.abs(u - axis.centre) - 6, 0)
    levelled = u - np.sign(u - axis.centre) * (excess - np.log1p(excess))
    constant = -np.log(axis.slope(u)) - np.log1p(excess)
    if frame.placement.regression is None:
        level = events.sum() / (exposure @ np.exp(interpolate(constant, pooled.nodes)))
        offset, complexity = constant + np.log(level), -_PLAIN_ADVANTAGE
        bend = -(levelled**2) / 2 - log_ndtr(-levelled)
    else:
        reference = fit_reference(frame, frame.position(rows.y[:, None], rows.design)[:, 0], rows)
        cdf, pdf = reference(GRID)
        offset, complexity = np.log(np.maximum(pdf, 1e-30) / (1 - cdf)), reference.complexity
        bend = offset - constant
    weights = np.interp(GRID, pooled.nodes, events)
    model = LogHazard(frame, offset, weights / weights.sum(), float(np.round(events.sum())))
    model.add_baseline(np.column_stack([levelled, bend]))
    return model, complexity


def _likelihood(model: LogHazard, table: ExposureTable) -> PoissonLikelihood:
    profiles = [interpolate(term.profiles, table.nodes) for term in model.terms]
    offset = interpolate(model.offset, table.nodes)
    return PoissonLikelihood(table, offset, model.columns(table.design), profiles)


def _fit(
    model: LogHazard,
    likelihood: Likelihood,
    leading: Floats,
    known: Mapping[Hashable, float],
    tolerance: float,
) -> Posterior:
    start = np.append(leading, np.zeros(model.centre.size - leading.size))
    return maximise_evidence(
        likelihood, model.prior, start, centre=model.centre, known=known, tolerance=tolerance
    )
