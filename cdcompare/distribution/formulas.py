"""The formulas of a conditional law on plain arrays. A subclass gives two of them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Literal, get_args

import numpy as np

from cdcompare.data.schema import Schema, filled
from cdcompare.distribution.regions import Cells, highest_density_intervals
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import BLOCK, blocks

Quantity = Literal["pdf", "cdf", "sf", "hazard"]
QUANTITIES: tuple[Quantity, ...] = get_args(Quantity)
CUMULATIVE: tuple[Quantity, ...] = ("cdf", "sf")

NEGLIGIBLE_MASS = 1e-6
_ROWS_AT_ONCE = 512


class Formulas(ABC):
    """Each formula takes k encoded covariate rows, `x` (k, p), and m values for each, `y` (k, m).

    The values are finite and lie in [`start`, `horizon`]. The rows have passed through `_rows`.
    """

    schema: Schema
    start: float
    horizon: float
    _takes_gaps = False

    @property
    def _block(self) -> int:
        """How many rows to ask about at a time, so that questions share what is made for them."""
        return BLOCK

    @abstractmethod
    def _pdf(self, y: Floats, x: Floats) -> Floats: ...

    @abstractmethod
    def _cdf(self, y: Floats, x: Floats) -> Floats: ...

    def _sf(self, y: Floats, x: Floats) -> Floats:
        return 1 - self._cdf(y, x)

    def _hazard(self, y: Floats, x: Floats) -> Floats:
        survival = self._sf(y, x)
        return self._pdf(y, x) / np.where(survival > 0, survival, np.nan)

    def _incidence(self, y: Floats, x: Floats, cause: int) -> Floats:
        return self._cdf(y, x)

    def _cause_shares(self, y: Floats, x: Floats) -> Floats:
        """The (causes, k, m) chance of each cause, given an event at y where the law is smooth."""
        return np.ones((1, *y.shape))

    def _point_masses(self, x: Floats) -> tuple[Floats, Floats]:
        """The values that have a mass of their own, a grid's aside, and the (k, J) masses."""
        return np.empty(0), np.empty((len(x), 0))

    def _heaped_values(self) -> Floats:
        return self._point_masses(self._typical_row())[0]

    def _typical_row(self) -> Floats:
        return np.array([[covariate.typical for covariate in self.schema.covariates]])

    def _quantile(self, q: Floats, x: Floats) -> Floats:
        # Bisecting on an asinh scale reaches far into the tails, and keeps precision in the bulk.
        centre, scale = np.mean(self.schema.bulk), self.schema.span
        ends = np.clip(np.arcsinh((np.array([self.start, self.horizon]) - centre) / scale), -30, 30)
        low, high = np.full(q.shape, ends[0]), np.full(q.shape, ends[1])

        def response(position: Floats) -> Floats:
            y: Floats = centre + scale * np.sinh(position)
            return np.clip(y, self.start, self.horizon)

        for _ in range(55):
            middle = (low + high) / 2
            reached = self._cdf(response(middle), x) >= q
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        known = (q >= self._mass_below(x) - 1e-12) & (q <= 1 - self._mass_beyond(x) + 1e-12)
        return np.where(known, response(high), np.nan)

    def _knots(self, x: Floats) -> Floats:
        """For each row, increasing values of y between which the density is close to linear."""
        share = np.clip((1 - np.cos(np.linspace(0, np.pi, 513))) / 2, 1e-9, 1 - 1e-9)
        below = self._mass_below(x)
        return self._quantile(below + share * (1 - below - self._mass_beyond(x)), x)

    def _rows(self, x: Floats) -> Floats:
        """Encoded rows as the formulas take them."""
        return x if self._takes_gaps else filled(self.schema.covariates, x)

    def _mass_below(self, x: Floats) -> Floats:
        ends = np.full((len(x), 1), self.start)
        return self._cdf(ends, x) if np.isfinite(self.start) else np.zeros_like(ends)

    def _mass_beyond(self, x: Floats) -> Floats:
        ends = np.full((len(x), 1), self.horizon)
        return self._sf(ends, x) if np.isfinite(self.horizon) else np.zeros_like(ends)

    def _value(self, quantity: Quantity, y: Floats, x: Floats) -> Floats:
        """A quantity at any y: its formula within the identified range, and the rule outside."""
        return self._rule_outside(quantity, getattr(self, f"_{quantity}")(self._clip(y), x), y, x)

    def _clip(self, y: Floats) -> Floats:
        far = 1e30 * np.abs(self.schema.bulk).max()
        return np.clip(y, max(self.start, -far), min(self.horizon, far))

    def _rule_outside(self, quantity: Quantity, values: Floats, y: Floats, x: Floats) -> Floats:
        if (early := y < self.start).any():
            known = np.where(self._mass_below(x) > NEGLIGIBLE_MASS, np.nan, float(quantity == "sf"))
            values = np.where(early, known, values)
        if (late := y > self.horizon).any():
            limit = {"pdf": 0.0, "cdf": 1.0, "sf": 0.0, "hazard": np.nan}[quantity]
            known = np.where(self._mass_beyond(x) > NEGLIGIBLE_MASS, np.nan, limit)
            values = np.where(late, known, values)
        return values

    def _cells(self, x: Floats) -> Cells:
        knots = self._knots(x)
        inset = 1e-6 * np.diff(knots)
        left, right = self._pdf(knots[:, :-1] + inset, x), self._pdf(knots[:, 1:] - inset, x)
        return Cells(knots, left, right, np.diff(self._cdf(knots, x)))

    def _mean(self, x: Floats) -> Floats:
        """The mean, as a column, if all the mass lies in [`start`, `horizon`]."""
        means = []
        for rows in blocks(len(x), _ROWS_AT_ONCE):
            knots, left, right, masses = self._cells(x[rows])
            tilt = (right - left) / np.maximum(right + left, 1e-300)
            centres = knots[:, :-1] + np.diff(knots) * (1 / 2 + tilt / 6)
            means.append((centres * masses).sum(axis=1, keepdims=True))
        return np.concatenate(means)

    def _regions(self, level: float, x: Floats) -> Floats:
        regions = []
        for rows in blocks(len(x), _ROWS_AT_ONCE):
            cells, heaps = self._cells(x[rows]), self._point_masses(x[rows])
            regions += highest_density_intervals(cells, level, *heaps)
        padded = np.full((len(x), 1, max(1, *map(len, regions)), 2), np.nan)
        for row, region in zip(padded, regions, strict=True):
            row[0, : len(region)] = region
        return padded


def cumulative_hazard(survival: Floats) -> Floats:
    """−log S, which stays finite where no mass is left."""
    return -np.log(np.maximum(survival, 1e-300))
