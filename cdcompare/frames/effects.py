"""An additive basis for the covariates, ordered from smooth to rough."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from cdcompare.arrays import Floats, Ints
from cdcompare.covariates import Covariate

GRID = np.linspace(0, 1, 513)
_OVERHANG = 0.15
# Ratios of quantile spacings; not round numbers, which whole-number data would hit exactly.
_SKEWED, _LONG_TAILED = 2.37, 3.07


@cache
def smooth_basis(size: int) -> Floats:
    """`size` orthonormal functions on GRID: the line, then ever rougher curves.

    They span cosines of a wider interval, so they are neither flat at the ends, as cosines are, nor
    as steep there as polynomials.
    """
    angle = np.pi * (GRID + _OVERHANG) / (1 + 2 * _OVERHANG)
    raw = np.cos(angle[:, None] * np.arange(size + 1))
    raw[:, 1] = GRID
    basis, triangle = np.linalg.qr(raw)
    signed: Floats = basis * np.sign(np.diag(triangle)) * np.sqrt(GRID.size)
    return signed[:, 1:]


def split_position(t: Floats, points: int) -> tuple[Ints, Floats]:
    """The cell of each t on an even grid of [0, 1], and how far through that cell it lies."""
    scaled = t.clip(0.0, 1.0) * (points - 1)
    cell = np.minimum(scaled.astype(np.intp), max(points - 2, 0))
    scaled -= cell
    return cell, scaled


def interpolate(table: Floats, t: Floats) -> Floats:
    """Rows of a table given on an even grid of [0, 1], at t; constant past the ends."""
    cell, share = split_position(t, len(table))
    values: Floats = (table[1:] - table[:-1]).take(cell, axis=0)
    values *= share.reshape(share.shape + (1,) * (table.ndim - 1))
    values += table.take(cell, axis=0)
    return values


@dataclass(frozen=True)
class Ruler:
    """Maps x to [0, 1]: linearly or, given a long tail, by asinh((x − centre)/width)."""

    low: float
    high: float
    centre: float = 0.0
    width: float | None = None

    @classmethod
    def of(cls, covariate: Covariate, ordered: Floats) -> Ruler:
        low, high = covariate.low, covariate.high
        if low == high:
            # A fold or a resample can leave a covariate constant.
            return cls(low, low + max(abs(low), 1))
        tail = ordered.size // 20
        bottom, middle, top = ordered[[tail, ordered.size // 2, -1 - tail]]
        short, long = sorted([middle - bottom, top - middle])
        if covariate.levels or not long:
            return cls(low, high)
        if long > _SKEWED * short:
            # On a log scale from this centre, the three quantiles would be evenly spaced.
            distance = long * short / (long - short)
            centre = middle - distance if top - middle == long else middle + distance
            return cls(low, high, centre, max(distance / 5, long / 100))
        if high - low > _LONG_TAILED * (top - bottom):
            return cls(low, high, middle, short / 2)
        return cls(low, high)

    def position(self, values: Floats) -> Floats:
        low, high = self._warp(np.array([self.low, self.high]))
        position: Floats = (self._warp(values) - low) / (high - low)
        return position

    def values(self, points: int) -> Floats:
        """The covariate's values at an even grid of positions."""
        low, high = self._warp(np.array([self.low, self.high]))
        even = np.linspace(float(low), float(high), points)
        values: Floats = even if self.width is None else self.centre + self.width * np.sinh(even)
        return values

    def _warp(self, values: Floats) -> Floats:
        return values if self.width is None else np.arcsinh((values - self.centre) / self.width)


@dataclass(frozen=True)
class Effects:
    """Functions of one covariate each, centred on the data.

    Attributes:
        owner: For each function, the index of its covariate.
        roughness: 0 for a line or a category's indicator; 1, 2, … for ever rougher curves.
    """

    rulers: tuple[Ruler, ...]
    tables: tuple[Floats, ...]
    owner: Ints
    roughness: Ints

    @classmethod
    def of(cls, covariates: tuple[Covariate, ...], design: Floats, curves: int) -> Effects:
        """A line and up to `curves` curves for each numeric covariate; indicators for the rest."""
        rulers, tables, owner, roughness = [], [], [], []
        for j, covariate in enumerate(covariates):
            ordered = np.sort(design[:, j])
            ruler = Ruler.of(covariate, ordered)
            distinct = 1 + np.count_nonzero(np.diff(ordered))
            table, lines = _functions(covariate, ruler, int(np.clip(distinct - 2, 0, curves)))
            observed = interpolate(table, ruler.position(ordered[:: ordered.size // 257 + 1]))
            table = table - observed.mean(axis=0)
            if not covariate.levels:
                table[:, :lines] /= np.maximum(observed[:, :lines].std(axis=0), 0.2)
            rulers.append(ruler)
            tables.append(table)
            owner += [j] * table.shape[1]
            roughness += [0] * lines + list(range(1, table.shape[1] - lines + 1))
        return cls(tuple(rulers), tuple(tables), np.array(owner, int), np.array(roughness, int))

    @property
    def multiplicity(self) -> float:
        """How much more evidence each effect needs, on the log scale, for being one of several."""
        return 2 * float(np.log(max(len(self.rulers), 1)))

    def matrix(self, design: Floats) -> Floats:
        """Every function at every row of `design`."""
        columns = [
            interpolate(table, ruler.position(values))
            for ruler, table, values in zip(self.rulers, self.tables, design.T, strict=True)
        ]
        return columns[0] if len(columns) == 1 else np.hstack([design[:, :0], *columns])

    def terms(self, design: Floats) -> Floats:
        """The constant and then every function, with a column for each row of `design`."""
        terms = np.ones((1 + self.owner.size, len(design)))
        terms[1:] = self.matrix(design).T
        return terms

    def combine(self, coefficients: Floats, design: Floats) -> Floats:
        """`matrix(design) @ coefficients`, without the matrix."""
        total = np.zeros(len(design))
        for j, (ruler, table) in enumerate(zip(self.rulers, self.tables, strict=True)):
            if (own := coefficients[self.owner == j]).any():
                total += interpolate(table @ own, ruler.position(design[:, j]))
        return total


def _functions(covariate: Covariate, ruler: Ruler, curves: int) -> tuple[Floats, int]:
    """One covariate's table of functions, and how many of them are lines or indicators."""
    if covariate.levels:
        count = len(covariate.levels)
        return (np.eye(count), count) if count > 2 else (np.array([[-1.0], [1.0]]), 1)
    table = smooth_basis(1 + curves)
    if ruler.width is None or not curves:
        return table, 1
    # An effect that is linear on either scale should cost one coefficient.
    plain = ruler.values(GRID.size)
    return np.column_stack([(plain - plain.mean()) / plain.std(), table]), 2
