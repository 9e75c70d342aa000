"""Piecewise-linear densities, whose cdf and quantiles are exact and quick."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.numerics.blocks import edges_passed


def cumulative_trapezoid(values: Floats, knots: Floats) -> Floats:
    """Integrals from the first knot along the last axis; scipy.integrate is slow to import."""
    integrals = np.zeros_like(values, dtype=float)
    steps = values[..., 1:] + values[..., :-1]
    steps *= np.diff(knots)
    steps *= 0.5
    np.cumsum(steps, axis=-1, out=integrals[..., 1:])
    return integrals


class Curves:
    """One density for each of r covariate rows, linear between knots and zero outside them.

    Parameters
    ----------
    knots
        Non-decreasing values of y: (K,) if the rows share them, or else (r, K). A repeated knot
        makes a jump.
    density
        Non-negative values at the knots, (r, K). They are scaled to the mass that `below` and
        `beyond` leave, which removes the error of quadrature.
    below
        The mass before the first knot: one number, or one for each row.
    beyond
        The mass after the last knot.
    """

    def __init__(
        self,
        knots: Floats,
        density: Floats,
        below: Floats | float = 0.0,
        beyond: Floats | float = 0.0,
    ) -> None:
        self.knots = np.ascontiguousarray(knots)
        below, beyond = np.reshape(below, (-1, 1)), np.reshape(beyond, (-1, 1))
        widths = np.diff(knots)
        # Heights are kept times their cell's width, in tables as wide as `knots`.
        self.left, self.right = np.zeros(density.shape), np.zeros(density.shape)
        np.multiply(density[:, :-1], widths, out=self.left[:, :-1])
        np.multiply(density[:, 1:], widths, out=self.right[:, :-1])
        masses = self.left + self.right
        total = masses.sum(axis=1, keepdims=True) / 2
        filled = total > 1e-200
        scale = filled * np.maximum(1 - below - beyond, 0) / np.where(filled, total, 1)
        self.left *= scale
        self.right *= scale
        masses *= scale / 2
        # Summed from the right, so that small survival probabilities keep their precision.
        masses[:, -1:] = np.where(filled, beyond, 1 - below)
        self.survival = np.ascontiguousarray(np.cumsum(masses[:, ::-1], axis=1)[:, ::-1])


@dataclass(frozen=True)
class Blend:
    """For each of k queries, row `row` of `curves` moved a `share` of the way to the next row.

    Knots are blended as well as masses, so a mode that moves with x slides and does not smear.
    """

    curves: Curves
    row: Ints
    share: Floats | None = None

    def pdf(self, y: Floats) -> Floats:
        cell, position, width = self._locate(y)
        left, right = self._at(self.curves.left, cell), self._at(self.curves.right, cell)
        inside = (position >= 0) & (position <= 1)
        return np.where(inside, (left + (right - left) * position) / width, 0.0)

    def sf(self, y: Floats) -> Floats:
        cell, position, _ = self._locate(y)
        rest = 1 - np.clip(position, 0, 1)
        left, right = self._at(self.curves.left, cell), self._at(self.curves.right, cell)
        within = rest * (right + (left - right) * rest / 2)
        return np.minimum(self._at(self.curves.survival, cell + 1) + within, 1.0)

    def quantile(self, q: Floats) -> Floats:
        survival, target = self.curves.survival, 1 - q
        cell = self._last_cell(survival, np.greater, target)
        left, right = self._at(self.curves.left, cell), self._at(self.curves.right, cell)
        excess = self._at(survival, cell) - target
        known = (excess >= -1e-12) & (excess <= (left + right) / 2 + 1e-12)
        root = np.sqrt(np.maximum(left**2 + 2 * (right - left) * excess, 0))
        position = np.clip(2 * excess / np.maximum(left + root, 1e-300), 0, 1)
        start, end = self.knots_at(cell), self.knots_at(cell + 1)
        return np.where(known, np.minimum(start + position * (end - start), end), np.nan)

    def knots_at(self, cell: Ints) -> Floats:
        knots = self.curves.knots
        return knots[cell] if knots.ndim == 1 else self._at(knots, cell)

    def _at(self, table: Floats, cell: Ints) -> Floats:
        return self._take(table, self.row * table.shape[1] + cell)

    def _take(self, table: Floats, index: Ints) -> Floats:
        here: Floats = table.take(index)
        if self.share is not None:
            rise = table[1:].take(index)
            rise -= here
            rise *= self.share
            here += rise
        return here

    def _last_cell(self, table: Floats, compare: np.ufunc, values: Floats) -> Ints:
        """Bisect for the last cell whose first entry passes `compare`, or else the first cell."""
        first, count = self.row * table.shape[1], table.shape[1] - 1
        index: Ints = first + np.zeros(values.shape, dtype=np.intp)
        while count > 1:
            half = count // 2
            index += half * compare(self._take(table, index + half), values)
            count -= half
        index -= first
        return index

    def _locate(self, y: Floats) -> tuple[Ints, Floats, Floats]:
        knots = self.curves.knots
        # A value on a knot belongs to the cell that it opens, or else to the last one with width.
        last = self.knots_at(np.full(self.row.shape, knots.shape[-1] - 1))
        sought = np.minimum(y, np.nextafter(last, -np.inf))
        if knots.ndim == 1:
            cell: Ints = edges_passed(knots[1:-1], sought)
        else:
            cell = self._last_cell(knots, np.less_equal, sought)
        start = self.knots_at(cell)
        width = np.maximum(self.knots_at(cell + 1) - start, 1e-150)
        return cell, np.clip((y - start) / width, -1, 2), width
