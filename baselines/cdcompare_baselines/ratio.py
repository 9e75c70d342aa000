"""The estimates themselves: smoothed events over a denominator, made into distributions."""

import numpy as np

from cdcompare.arrays import Floats
from cdcompare.limits import refuse_above
from cdcompare_baselines.risk import at_risk, steadied, uncensored_share
from cdcompare_baselines.scales import ScaledSample
from cdcompare_baselines.smoother import Smoother
from cdcompare_baselines.tally import Tally, interpolation

MAX_LATTICE_POINTS = 5_000_000
_LEAST_POINTS, _LEAST_POINTS_WITH_COVARIATES = 4096, 256
_TAIL = np.geomspace(1e-2, 30, 96)


class Ratio:
    """One method at fixed bandwidths, ready to be evaluated at any encoded covariate rows.

    Attributes:
        knots: The values of y at which `distributions` gives the density.
        start, horizon: The range of y for which the estimate speaks.
        rows_at_once: How many covariate rows to ask for in one call, to keep memory small.
    """

    def __init__(self, rows: ScaledSample, bandwidths: Floats) -> None:
        self.rows, self.method, self.bandwidths = rows, rows.method, bandwidths
        sample, scale, method = rows.sample, rows.scales[-1], rows.method
        self._smooth = _smoother(rows, bandwidths[-1])
        self._tally = tally = Tally(rows, bandwidths)
        self._uses_risk = method.hazard or (sample.censored and method.form != "nadaraya_watson")
        self._jumps = method.form == "eta1" and self._uses_risk
        self._merged = (tally.opens < tally.closes)[:, None]
        points = nodes = self._smooth.nodes
        self._from_opens = interpolation(tally.opens, nodes).T.tocsr()
        self._opens_to_closes = interpolation(tally.closes, nodes).T.tocsr() - self._from_opens
        # Q(y−) changes just after each time, so that a query at that time sees the left limit.
        instant = 1e-10 * (nodes[-1] - nodes[0])
        if self._jumps:
            steps = np.column_stack([tally.opens + instant / 2, tally.closes + instant]).ravel()
            points = np.union1d(nodes, steps[(steps > nodes[0]) & (steps < nodes[-1])])
            self._from_nodes = interpolation(points, nodes)
            self._from_steps = interpolation(points, np.maximum.accumulate(steps))
        self._widening = scale.widening(points)[:, None]
        self.knots: Floats = scale.backward(points)
        self.start = rows.start_y if method.corrected or rows.wild_low.any() else -np.inf
        self.horizon = rows.horizon
        if rows.closed:
            self.knots[-1] = sample.bulk[1]
        elif sample.censored and not method.corrected:
            self.horizon = float(self.knots[-1])
        if nodes[0] == rows.start:
            self.knots[0] = rows.start_y
        self._tail_scale = bandwidths[-1] * self._widening[-1, 0]
        self._has_tail = method.hazard and not np.isfinite(self.horizon)
        if self._has_tail:
            tail = np.append(instant * self._widening[-1], self._tail_scale * _TAIL)
            self.knots = np.append(self.knots, self.knots[-1] + tail)
        self.rows_at_once = max(1_000_000 // max(self.knots.size, len(tally.cells)), 1)

    def distributions(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """For each row of x, the density at `knots`, and the mass below and beyond them."""
        weights = self._weights(x)
        below = self._tally.wild_low @ weights / (self._tally.sizes @ weights)
        events = self._tally.events @ weights
        if self._jumps:
            # Less than one row is at risk only where the weights in x have died away.
            steps = np.maximum(self._steadied(self._steps(events, weights), weights), 1)
            smoothed = self._from_nodes @ self._smooth(self._on_nodes(events, weights, 1.0))
            rate, total = smoothed / (self._from_steps @ np.repeat(steps, 2, axis=0)[1:-1]), None
        else:
            factors = 1 / self._denominators(events, weights)
            masses = self._on_nodes(events, weights, factors)
            rate, total = self._smooth(masses), masses.sum(axis=0)
        rate /= self._widening
        if self.method.hazard:
            density, beyond = self._from_hazard(rate)
        else:
            density, beyond = self._from_density(rate, total)
        return (density * (1 - below)).T, below, beyond * (1 - below)

    def standard_errors(self, x: Floats) -> tuple[Floats, Floats]:
        """Values of y, and at each the martingale standard error of η₂ for each row of x."""
        weights, nodes, scale = self._weights(x), self._smooth.nodes, self.rows.scales[-1]
        factors = self._denominators(self._tally.events @ weights, weights) ** -2.0
        variances = self._on_nodes(self._tally.events @ weights**2, weights**2, factors)
        errors = np.sqrt(self._smooth.variance(variances)).T
        return scale.backward(nodes), errors / scale.widening(nodes)

    def effective_sample_sizes(self, x: Floats) -> Floats:
        """Kish's (Σw)²/Σw² for the weights at each row of x."""
        weights = self._weights(x)
        return (self._tally.sizes @ weights) ** 2 / (self._tally.sizes @ weights**2)

    def _weights(self, x: Floats) -> Floats:
        scaled = self.rows.scale_design(x)
        return self.rows.weights(self._tally.cells, scaled, self.bandwidths)

    def _on_nodes(self, events: Floats, weights: Floats, factors: Floats | float) -> Floats:
        """The weighted events, times their slots' factors, binned on the smoother's nodes."""
        masses: Floats = self._from_opens @ (events * factors)
        if self._merged.any():
            masses += self._opens_to_closes @ (self._tally.closing @ weights * factors)
        return np.maximum(masses, 0, out=masses)

    def _steadied(self, risk: Floats, weights: Floats) -> Floats:
        late = self.method.corrected and self.rows.entries.size
        return steadied(risk, self._total(weights)) if late else risk

    def _total(self, weights: Floats) -> Floats:
        return (self._tally.sizes - self._tally.wild_low) @ weights

    def _steps(self, events: Floats, weights: Floats) -> Floats:
        """n·Q before each slot, and lastly after them all."""
        exits = self._tally.exits @ weights
        if self.method.hazard:
            return at_risk(exits)
        share = uncensored_share(events, exits, self._merged / 2)
        return self._total(weights) * share

    def _denominators(self, events: Floats, weights: Floats) -> Floats:
        """n·Q as the events in each slot meet it."""
        if not self._uses_risk:
            return self._total(weights)
        steps = self._steps(events, weights)
        met = steps[:-1]
        if self.method.hazard:
            # Events that share a slot leave one by one, unless the published formula is asked for.
            others = (1 - 1 / np.maximum(self._tally.tied, 1)[:, None]) * events
            censored = met - steps[1:] - events
            gone = (self._merged | self.method.corrected) * others + self._merged * censored
            met = self._steadied(np.maximum(met - gone / 2, events / 2), weights)
        elif self._merged.any():
            met = np.where(self._merged, (met + steps[1:]) / 2, met)
        return np.maximum(met, 1e-100)

    def _cumulative(self, rate: Floats) -> Floats:
        cumulative = np.zeros(rate.shape)
        widths = np.diff(self.knots)[:, None]
        np.cumsum((rate[1:] + rate[:-1]) * (widths / 2), axis=0, out=cumulative[1:])
        return cumulative

    def _from_hazard(self, hazard: Floats) -> tuple[Floats, Floats]:
        if self._has_tail:
            # The data leave no mass past the last time, so the little that smoothing left decays.
            closing = np.maximum(hazard[-1], 1 / self._tail_scale)
            hazard = np.vstack([hazard, np.tile(closing, (_TAIL.size + 1, 1))])
        # The knots cannot follow a survival curve that falls faster than this.
        hazard = np.minimum(hazard, 1 / np.maximum(np.gradient(self.knots), 1e-150)[:, None])
        survival = np.exp(-self._cumulative(hazard))
        return hazard * survival, survival[-1] * (not self._has_tail)

    def _from_density(self, density: Floats, total: Floats | None) -> tuple[Floats, Floats]:
        if not np.isfinite(self.horizon):
            return density, np.zeros(density.shape[1])
        if total is None or not self.method.corrected:
            cumulative = self._cumulative(density)
            total = cumulative[-1]
            if not self.method.corrected:
                density = density * (cumulative <= 1 + 1e-9)
        return density, np.maximum(1 - total, 0)


def _smoother(rows: ScaledSample, bandwidth: float) -> Smoother:
    method = rows.method
    reach = method.kernel.radius * bandwidth
    near_start = rows.first - 2 * reach < rows.start
    bounded = near_start and (method.corrected or bool(rows.wild_low.any()))
    low = rows.start if bounded else rows.first - reach
    high = rows.last if rows.closed else rows.last + reach
    needed = int((high - low) / bandwidth * method.kernel.resolution + 1e-6) + 2
    refuse_above(
        MAX_LATTICE_POINTS, needed, "lattice points", "Use a larger bandwidth for the response."
    )
    least = _LEAST_POINTS_WITH_COVARIATES if rows.categorical else _LEAST_POINTS
    edges = (method.corrected and bounded, method.corrected and rows.closed)
    return Smoother(np.linspace(low, high, max(needed, least)), method.kernel, bandwidth, edges)
