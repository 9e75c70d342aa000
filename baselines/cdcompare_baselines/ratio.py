"""The estimates themselves: smoothed events over a denominator n·Q, as seen from each x."""

from functools import cached_property

import numpy as np

from cdcompare.numerics.arrays import Floats
from cdcompare_baselines.counts import SlotCounts, interpolation
from cdcompare_baselines.risk import at_risk, steadied, uncensored_share
from cdcompare_baselines.scales import ScaledSample
from cdcompare_baselines.support import Support, grid_smoother

_VALUES_AT_ONCE = 600_000


class Ratio:
    """One method at fixed bandwidths, ready to be evaluated at any encoded covariate rows.

    Attributes
    ----------
    values_per_row
        How many weights and densities each covariate row costs.
    rows_at_once
        How many covariate rows to ask for in one call, to keep memory small.
    """

    def __init__(self, rows: ScaledSample, bandwidths: Floats) -> None:
        self.rows, self.method, self.bandwidths = rows, rows.method, bandwidths
        self._smooth = grid_smoother(rows, bandwidths[-1])
        self._binned = binned = SlotCounts(rows, bandwidths)
        points = nodes = self._smooth.nodes
        self._from_opens = interpolation(binned.opens, nodes).T.tocsr()
        self._opens_to_closes = interpolation(binned.closes, nodes).T.tocsr() - self._from_opens
        if rows.jumps:
            # Q(y−) changes just after each time, so that a query at that time sees the left limit.
            instant = 1e-10 * (nodes[-1] - nodes[0])
            steps = np.column_stack([binned.opens + instant / 2, binned.closes + instant]).ravel()
            points = np.union1d(nodes, steps[(steps > nodes[0]) & (steps < nodes[-1])])
            self._from_nodes = interpolation(points, nodes)
            self._from_steps = interpolation(points, np.maximum.accumulate(steps))
        self.support = Support(rows, points, bandwidths[-1])
        self.values_per_row = self.support.knots.size + len(binned.cells)
        self.rows_at_once = max(_VALUES_AT_ONCE // self.values_per_row, 1)

    def distributions(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """For each row of x, the density at the support's knots, and the mass below and beyond."""
        local = self._seen_from(x)
        if self.rows.jumps:
            rate = self._eta1(local)
        else:
            rate = self._smooth(self._on_nodes(local, 1 / local.denominators))
        if self.method.corrected and self.rows.closed:
            self._keep_mass(rate, local)
        density, beyond = self.support.distribution(rate)
        above = local.total / (self._binned.sizes @ local.weights)
        return (density * above).T, 1 - above, beyond * above

    def standard_errors(self, x: Floats) -> Floats:
        """The martingale standard error of η₂ at the support's points, for each row of x."""
        local = self._seen_from(x)
        squared = _Local(self.rows, self._binned, local.weights**2)
        variances = self._smooth.variance(self._on_nodes(squared, local.denominators**-2.0))
        return np.asarray(np.sqrt(variances) / self.support.widening).T

    def effective_sample_sizes(self, x: Floats) -> Floats:
        """Kish's (Σw)²/Σw² for the weights at each row of x."""
        weights = self._seen_from(x).weights
        return (self._binned.sizes @ weights) ** 2 / (self._binned.sizes @ weights**2)

    def _seen_from(self, x: Floats) -> "_Local":
        weights = self.rows.weights(self._binned.cells, self.rows.scale_design(x), self.bandwidths)
        return _Local(self.rows, self._binned, weights)

    def _on_nodes(self, local: "_Local", factors: Floats | float) -> Floats:
        """The events, times their slots' factors, binned on the smoother's nodes."""
        masses: Floats = self._from_opens @ (local.events * factors)
        if self._binned.merged.any():
            masses += self._opens_to_closes @ (self._binned.closing @ local.weights * factors)
        return np.maximum(masses, 0, out=masses)

    def _eta1(self, local: "_Local") -> Floats:
        # Less than one row is at risk only where the weights in x have died away.
        steps = np.maximum(local.steadied(local.steps), 1)
        rate: Floats = self._from_nodes @ self._smooth(self._on_nodes(local, 1.0))
        rate /= self._from_steps @ np.repeat(steps, 2, axis=0)[1:-1]
        return rate

    def _keep_mass(self, rate: Floats, local: "_Local") -> None:
        """Scale the rate to the total that the unsmoothed data give, which the edges disturb."""
        trust = np.ones(1)
        if self.rows.jumps or self.method.hazard:
            # The last few rows sway these totals, unless many rows reach the end of follow-up.
            trust = 1 - 1 / np.maximum(self._binned.exits[-1:] @ local.weights, 1)
        if trust.any():
            known = (local.events / local.denominators).sum(axis=0)
            smoothed = np.trapezoid(rate, self.support.points, axis=0)
            rate *= 1 + trust * (known - smoothed) / np.maximum(smoothed, 1e-150)


class _Local:
    """The counts under (cells, k) weights. Its tables have a row for each slot and k columns."""

    def __init__(self, rows: ScaledSample, binned: SlotCounts, weights: Floats) -> None:
        self._rows, self._binned, self.weights = rows, binned, weights
        self.total: Floats = (binned.sizes - binned.low_outliers) @ weights

    @cached_property
    def events(self) -> Floats:
        events: Floats = self._binned.events @ self.weights
        return events

    @cached_property
    def steps(self) -> Floats:
        """n·Q before each slot, and lastly after them all."""
        exits = self._binned.exits @ self.weights
        if self._rows.method.hazard:
            return at_risk(exits)
        return self.total * uncensored_share(self.events, exits, self._binned.merged / 2)

    @cached_property
    def denominators(self) -> Floats:
        """n·Q as the events in each slot meet it."""
        if not self._rows.uses_risk:
            return self.total
        method, merged, events = self._rows.method, self._binned.merged, self.events
        met, after = self.steps[:-1], self.steps[1:]
        if method.hazard:
            # Events that share a slot leave one by one, unless the published formula is asked for.
            others = (merged | method.corrected) * (1 - 1 / np.maximum(self._binned.tied, 1))
            gone = others * events + merged * (met - after - events)
            met = self.steadied(np.maximum(met - gone / 2, events / 2))
        elif merged.any():
            met = np.where(merged, (met + after) / 2, met)
        return np.maximum(met, 1e-100)

    def steadied(self, risk: Floats) -> Floats:
        return steadied(risk, self.total) if self._rows.steadies else risk
