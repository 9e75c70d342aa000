"""Daubechies wavelets on the interval, with the edges of Cohen, Daubechies and Vial (1993)."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from cdcompare.numerics.arrays import Floats
from cdcompare.plumbing.limits import refuse_above
from cdcompare.projection.bases import Basis, cell_of, legendre

_FILTERS = ("db2", "db3", "db4", "sym4", "sym5", "sym6")
_LEVELS = 13
_CELLS = 1 << _LEVELS
_MAX_DIMENSION = 512


@dataclass(frozen=True)
class Wavelet(Basis):
    """The multiresolution spaces of a PyWavelets filter with N vanishing moments.

    They have dimension 2ʲ ≥ 2N and hold the polynomials of degree under N up to both edges. Those
    polynomials make the smaller spaces. The functions are linear between 8,193 points, and exactly
    orthonormal as such.
    """

    name: str = "sym4"

    def __post_init__(self) -> None:
        if self.name not in _FILTERS:
            raise ValueError(f"Unknown wavelet {self.name!r}. Choose from {_FILTERS}.")

    @property
    def moments(self) -> int:
        return int(self.name[-1])

    def dimensions(self, most: int) -> list[int]:
        dyadic = [1 << level for level in range(most.bit_length())]
        polynomial = range(1, min(self.moments, max(most, 1)) + 1)
        return [*polynomial, *(size for size in dyadic if size >= 2 * self.moments)]

    def values(self, u: Floats, dimension: int) -> Floats:
        refuse_above(_MAX_DIMENSION, dimension, "wavelets", "Lower max_dimensions.")
        table, cell = _table(self, dimension), cell_of(u, _CELLS)
        left = table[cell]
        values: Floats = (left + (u * _CELLS - cell)[:, None] * (table[cell + 1] - left)).T
        return values

    def sup_constant(self, dimension: int) -> float:
        return max(_peak(self, size) for size in self.dimensions(dimension))

    def nodes(self, dimension: int) -> Floats:
        return np.linspace(0, 1, max(16 * dimension, 128) + 1)

    def pieces(self, dimension: int) -> tuple[int, int]:
        return _CELLS, 2


@cache
def _peak(basis: Wavelet, dimension: int) -> float:
    return float((_table(basis, dimension) ** 2).mean(axis=1).max())


@lru_cache(maxsize=32)
def _table(basis: Wavelet, dimension: int) -> Floats:
    """The first `dimension` functions at the points: each level adds what the coarser ones lack."""
    coarser = basis.dimensions(dimension)[:-1]
    known = _table(basis, coarser[-1]) if coarser else np.empty((_CELLS + 1, 0))
    if dimension <= basis.moments:
        new = legendre(np.linspace(0, 1, _CELLS + 1), dimension).T
    else:
        new = _scaling_functions(basis, dimension)
    for _ in range(2):  # The second pass removes the rounding error of the first.
        new = new - known @ _inner_products(known, new)
        sizes, directions = np.linalg.eigh(_inner_products(new, new))
        new = new @ (directions[:, known.shape[1] - dimension :])
        new /= np.sqrt(sizes[known.shape[1] - dimension :])
    return np.hstack([known, new])


def _inner_products(a: Floats, b: Floats) -> Floats:
    """The exact integrals of products of piecewise-linear columns."""
    return (a[:-1].T @ (2 * b[:-1] + b[1:]) + a[1:].T @ (b[:-1] + 2 * b[1:])) / (6 * _CELLS)


def _scaling_functions(basis: Wavelet, dimension: int) -> Floats:
    """The translates of the father inside [0, 1], and at each edge N polynomial sums of others."""
    import pywt

    taps, father = np.sqrt(2) * np.array(pywt.Wavelet(basis.name).rec_lo), np.ones(1)
    stride, edge = _CELLS // dimension, taps.size - 1
    for _ in range(stride.bit_length() - 1):
        father = np.convolve(np.kron(father, [1, 0])[:-1], taps)
    padded = np.pad(father, _CELLS + 1)
    # The offset makes point i of every level the same point, so that the spaces are nested.
    starts = stride * np.arange(1 - edge, dimension) + edge // 2
    translates = padded[_CELLS + 1 + np.arange(_CELLS + 1)[:, None] - starts]
    sums = legendre(np.linspace(0, 1, edge), basis.moments).T
    inner = translates[:, edge:-edge]
    return np.hstack([translates[:, :edge] @ sums, inner, translates[:, -edge:] @ sums])
