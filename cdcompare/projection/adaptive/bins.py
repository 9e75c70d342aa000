"""The bins of v = F₀(residual), and the functions ψ on them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cdcompare.numerics.arrays import Floats
from cdcompare.projection.adaptive.imputation import survivors
from cdcompare.projection.bases import legendre
from cdcompare.projection.positive import nearest_density

_BINS_PER_TERM = 3
# The density keeps this share of the reference's, so that no outcome is impossible.
_FLOOR = 0.02


@dataclass(frozen=True)
class Bins:
    """Bins of v, and orthonormal functions on them that are all orthogonal to the constant.

    The functions are polynomials up to `top`. If follow-up ends there, the last bin is all the
    rest, and the first function moves mass into it.
    """

    top: float
    widths: Floats
    functions: Floats

    @classmethod
    def of(cls, terms: int, top: float) -> Bins:
        polynomials = _discrete_legendre(terms, _BINS_PER_TERM * terms)
        count = polynomials.shape[1]
        if top == 1:
            functions = np.vstack([np.zeros(count), polynomials[1:]])
            return cls(top, np.full(count, 1 / count), functions)
        functions = np.column_stack([polynomials / np.sqrt(top), np.zeros(terms)])
        functions[0] *= np.sqrt(1 - top)
        functions[0, -1] = -np.sqrt(top / (1 - top))
        return cls(top, np.append(np.full(count, top / count), 1 - top), functions)

    @property
    def regular(self) -> int:
        """The number of bins up to `top`."""
        return self.widths.size - (self.top < 1)

    def place(self, v: Floats) -> Floats:
        """v in units of bins."""
        place: Floats = v * (self.regular / self.top)
        return np.minimum(place, self.regular - 1e-9, out=place)

    def ratios(self, series: Floats) -> Floats:
        """The positive density of v on each bin, for rows of coefficients."""
        mass = np.full(len(series), 1 - _FLOOR)
        ratios = nearest_density(1 - _FLOOR + series @ self.functions, self.widths, mass)
        ratios += _FLOOR
        ratios /= (ratios @ self.widths)[:, None]
        return ratios

    def interpolate(self, table: Floats, v: Floats) -> Floats:
        """Each row of a table by bin, at that row's values of v: linear between bin centres."""
        place = self.place(v) - 0.5
        cell = np.clip(place.astype(np.intp), 0, self.regular - 2)
        share = np.clip(place - cell, 0, 1)
        cell = cell + np.arange(0, table.size, table.shape[1])[:, None]
        here = table.take(cell)
        values: Floats = here + share * (table.take(cell + 1) - here)
        return np.where(v > self.top, table[:, -1:], values) if self.top < 1 else values

    def integral_past(self, table: Floats, v: Floats) -> Floats:
        """The integral of each row of a table by bin, from that row's values of v to 1."""
        cell = np.where(v > self.top, self.widths.size - 1, self.place(v).astype(np.intp))
        passed = v - cell * self.widths[0]
        cell = cell + np.arange(0, table.size, table.shape[1])[:, None]
        integral: Floats = survivors(table * self.widths).take(cell) - passed * table.take(cell)
        return integral


@lru_cache(maxsize=16)
def _discrete_legendre(terms: int, points: int) -> Floats:
    """Polynomials that are orthonormal on the midpoints of equal cells."""
    basis = np.linalg.qr(legendre((np.arange(points) + 0.5) / points, terms).T)[0].T
    signed: Floats = basis * np.copysign(np.sqrt(points), basis[:, :1])
    return signed
