"""Fit the log-hazard within one frame."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace

import numpy as np
from scipy.special import log_ndtr

from cdcompare.censoring.design_effect import cluster_products
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import blocks
from cdcompare.numerics.interpolation import interpolate
from cdcompare.numerics.laplace import Likelihood, maximise_evidence
from cdcompare.numerics.posterior import Posterior
from cdcompare.numerics.scales import levelled
from cdcompare.smoothing.basis import GRID
from cdcompare.smoothing.frame import Frame
from cdcompare.smoothing.reference import fit_reference
from cdcompare.smoothing.rows import Rows
from cdcompare.smoothing.weighing import Scored
from cdcompare.spline_hazard.binning import FINER, ExposureTable
from cdcompare.spline_hazard.framed_hazard import FramedHazard
from cdcompare.spline_hazard.log_hazard import LogHazard
from cdcompare.spline_hazard.poisson import PoissonLikelihood

_BATCH = 1 << 13


class Candidate:
    """A frame with its rows binned and its baseline fitted.

    `pilot` serves only to choose the reference law, so a thinned set will do.
    """

    def __init__(self, frame: Frame, pilot: Rows, rows: Rows) -> None:
        self.frame, self._rows, axis = frame, rows, frame.axis
        u = axis.residual(GRID)
        trend, damping = levelled(u - axis.scale.centre)
        trend += axis.scale.centre
        constant = -np.log(axis.slope(u)) - damping
        if frame.plain:
            offset, self._cost = constant, 0.0
            bend = -(trend**2) / 2 - log_ndtr(-trend)
        else:
            reference = fit_reference(
                frame, frame.position(pilot.y[:, None], pilot.design)[:, 0], pilot
            )
            cdf, pdf = reference(GRID)
            offset = np.log(np.maximum(pdf, 1e-30) / (1 - cdf))
            self._cost, bend = reference.complexity, offset - constant
        if frame.components is not None:
            self._cost += frame.components.complexity
        tail_rate = max(float(np.diff(offset[:2] - constant[:2])[0] / (u[1] - u[0])), 1.0)
        # A fine table with a row for each row of data is too large to keep until it is needed.
        by_row = rows.several_covariates
        table = ExposureTable.of(rows, frame, tail_rate, 1 if by_row else FINER)
        self._fine: ExposureTable | None = None if by_row else table
        self._table = table if by_row else table.coarsened()
        pooled = self._table.pooled()
        events, exposure = pooled.spread_out()
        if frame.plain:
            offset = offset + np.log(
                events.sum() / (exposure @ np.exp(interpolate(offset, pooled.nodes)))
            )
        weights = np.interp(GRID, pooled.nodes, events)
        self._model = LogHazard(
            frame, offset, tail_rate, weights / weights.sum(), max(round(events.sum(), 3), 1)
        )
        self._model.add_baseline(np.column_stack([trend, bend]))
        initial = _crude_fit(self._model, pooled) if frame.plain else 0 * self._model.centre
        self._marginal = _fit(
            self._model, _likelihood(self._model, pooled), initial, {}, 0.05, rows
        )

    @property
    def promise(self) -> float:
        """The score with the baseline alone, once the frame's own regression has been paid for."""
        fit = self.frame.placement.regression
        cost = self._cost + (0.0 if fit is None else fit.log_likelihood - fit.log_evidence)
        return self._marginal.log_evidence + float(self._table.log_jacobians.sum()) - cost

    def fitted(
        self, earlier: Mapping[Hashable, float] | None = None, ratios: Floats | None = None
    ) -> Scored[FramedHazard]:
        """The whole model, from any `earlier` hyperparameters and a plain frame's log `ratios`."""
        model, marginal, table = self._model, self._marginal, self._table
        baseline = model.offset + model.profiles @ marginal.coefficients
        known: dict[Hashable, float] = {}
        if (regression := self.frame.placement.regression) is not None:
            known |= regression.hyperparameters
            model.add_placement(baseline)
        if self._rows.covariates:
            model.add_proportional_effects()
            model.add_varying_effects(baseline)
        columns = model.columns(table.design)
        likelihood = _likelihood(model, table, columns)
        initial = _padded(model, marginal.coefficients, ratios)
        if ratios is not None:
            initial[0] += likelihood.level(initial)
        known |= {**(earlier or {}), **marginal.hyperparameters}
        posterior = _fit(model, likelihood, initial, known, 0.03, self._rows)
        # The curve is judged as it will be returned, not only at the nodes that it was fitted on.
        fine = self._fine or ExposureTable.of(self._rows, self.frame, model.tail_rate, FINER)
        judged = _likelihood(model, fine, columns).by_row(posterior.coefficients)
        judged += table.log_jacobians
        evidence = posterior.log_evidence - posterior.log_likelihood + judged.sum() - self._cost
        return Scored(FramedHazard(model.widened(posterior.edf), posterior), evidence, judged)


def refine(fit: FramedHazard, rows: Rows) -> FramedHazard:
    """Carry a fit on to more rows than a table can hold at once, by binning them batch by batch."""
    model = fit.model

    def likelihood(theta: Floats) -> tuple[float, Callable[[], tuple[Floats, Floats]]]:
        value, gradient, information = 0.0, 0 * theta, 0 * fit.posterior.information
        for batch in blocks(len(rows), _BATCH):
            table = ExposureTable.of(rows[batch], model.frame, model.tail_rate)
            part, derivatives = _likelihood(model, table)(theta)
            slope, curvature = derivatives()
            value, gradient, information = value + part, gradient + slope, information + curvature
        return value, lambda: (gradient, information)

    # From so good a start, a step that gains this little leaves an error far below the noise.
    tolerance = float(fit.posterior.edf.sum())
    earlier = fit.posterior
    return replace(
        fit,
        posterior=_fit(
            model, likelihood, earlier.coefficients, earlier.hyperparameters, tolerance, rows
        ),
    )


def with_sandwich(fit: FramedHazard, rows: Rows) -> FramedHazard:
    """The fit with the covariance that its weighted rows, or whole clusters, really give."""
    model, cluster = fit.model, rows.outcome.cluster
    labels = np.arange(len(rows)) if cluster is None else cluster
    order = np.argsort(labels, kind="stable")
    cuts = np.unique(np.searchsorted(labels[order], labels[order[::_BATCH]]))[1:]
    products = 0 * fit.posterior.information
    for batch in (rows[part] for part in np.split(order, cuts)):
        table = ExposureTable.of(batch, model.frame, model.tail_rate, by_row=True)
        scores = _likelihood(model, table).row_scores(fit.posterior.coefficients)
        products += cluster_products(scores, batch.outcome)
    return replace(fit, posterior=replace(fit.posterior, score_products=products))


def _crude_fit(model: LogHazard, pooled: ExposureTable) -> Floats:
    """Least squares on the log of each node's crude hazard, from which Newton's method is quick."""
    (events, exposure), profiles = pooled.spread_out(), interpolate(model.profiles, pooled.nodes)
    # A node with under one event overstates its hazard, so only the level speaks for it.
    counts = np.maximum(events - 1, 0)
    logs = np.log((events + 1e-9) / (exposure + 1e-9)) - interpolate(model.offset, pooled.nodes)
    weighted = profiles.T * counts
    ridge = np.append(np.ones(3), np.full(len(weighted) - 3, events.sum() / 10))
    return np.linalg.solve(weighted @ profiles + np.diag(ridge), weighted @ logs)


def _padded(model: LogHazard, *leading: Floats | None) -> Floats:
    """The model's coefficients: these, and then zeros."""
    parts = [part for part in leading if part is not None]
    return np.concatenate([*parts, 0 * model.centre])[: model.centre.size]


def _likelihood(
    model: LogHazard, table: ExposureTable, columns: list[Floats] | None = None
) -> PoissonLikelihood:
    stacked = interpolate(np.column_stack([model.offset, model.profiles]), table.nodes)
    offset, *profiles = np.split(stacked, np.cumsum([1, *model.widths[:-1]]), axis=1)
    return PoissonLikelihood(table, offset[:, 0], columns or model.columns(table.design), profiles)


def _fit(
    model: LogHazard,
    likelihood: Likelihood,
    initial: Floats,
    known: Mapping[Hashable, float],
    tolerance: float,
    rows: Rows,
) -> Posterior:
    concave = not rows.bracketed.size
    return maximise_evidence(
        likelihood,
        model.prior,
        initial,
        centre=model.centre,
        known=known,
        tolerance=tolerance,
        concave=concave,
    )
