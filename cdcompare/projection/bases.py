"""Orthonormal bases of L²[0, 1], ordered so that each model is spanned by the first few terms."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial.legendre import leggauss

from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.plumbing.limits import refuse_above

_MAX_DEGREE = 15


class Basis(ABC):
    """A nested sequence of spaces on [0, 1]."""

    @abstractmethod
    def dimensions(self, most: int) -> list[int]:
        """The dimensions of the spaces up to `most`; the smallest space is always included."""

    @abstractmethod
    def values(self, u: Floats, dimension: int) -> Floats:
        """The first `dimension` functions at u, of shape (dimension, u.size)."""

    @abstractmethod
    def sup_constant(self, dimension: int) -> float:
        """The constant φ of assumption [M2]: ‖t‖∞² ≤ φ D ‖t‖² in the spaces up to `dimension`."""

    def nodes(self, dimension: int) -> Floats:
        """Points between which the space's functions are nearly linear. A repeat marks a jump."""
        return np.linspace(0, 1, max(8 * dimension, 48) + 1)

    def pieces(self, dimension: int) -> tuple[int, int] | None:
        """(C, T), if on each of C equal cells the functions are polynomials of T terms.

        This must hold to rounding error. It makes large samples quicker to fit.
        """
        return None


@dataclass(frozen=True)
class Trigonometric(Basis):
    """1, √2 sin 2πu, √2 cos 2πu, √2 sin 4πu, …"""

    def dimensions(self, most: int) -> list[int]:
        return list(range(1, max(most, 1) + 1))

    def values(self, u: Floats, dimension: int) -> Floats:
        # The tangent of the half angle gives the sine and the cosine at a third of their cost.
        half = np.tan(np.pi * u)
        scale = 2 / (1 + half * half)
        waves, twice_cosine = np.empty((dimension // 2 + 2, 2, u.size)), 2 * scale - 2
        waves[0, 0], waves[0, 1] = 0, np.sqrt(2)
        waves[1, 0], waves[1, 1] = np.sqrt(2) * half * scale, twice_cosine / np.sqrt(2)
        for k in range(2, dimension // 2 + 1):
            np.multiply(waves[k - 1], twice_cosine, out=waves[k])
            waves[k] -= waves[k - 2]
        waves[0, 1] = 1
        return waves.reshape(2 * len(waves), -1)[1 : dimension + 1]

    def sup_constant(self, dimension: int) -> float:
        return 2.0

    def pieces(self, dimension: int) -> tuple[int, int]:
        # A cell holds a period at most, where the first term left out is near (π/2)²²/22! = 2e-17.
        return max(dimension // 2, 1), 22


@dataclass(frozen=True)
class PiecewisePolynomial(Basis):
    """Polynomials of a fixed degree on 1, 2, 4, … equal cells. Degree 0 is the histogram.

    The spaces are spanned by the multiwavelets of Alpert (1993), which for degree 0 are Haar's.
    """

    degree: int = 1

    def __post_init__(self) -> None:
        if not isinstance(self.degree, int | np.integer) or self.degree < 0:
            raise ValueError(f"degree must be a whole number from 0 up, not {self.degree!r}.")
        refuse_above(_MAX_DEGREE, self.degree, "as the degree", "Use a lower degree.")

    def dimensions(self, most: int) -> list[int]:
        terms = self.degree + 1
        return [terms << level for level in range(max((most // terms).bit_length(), 1))]

    def values(self, u: Floats, dimension: int) -> Floats:
        terms = self.degree + 1
        values = np.zeros((dimension, u.size))
        values[:terms] = legendre(u, terms)
        mother, columns = _mother_multiwavelets(terms), np.arange(u.size)
        for first in self.dimensions(dimension)[:-1]:
            halves = 2 * first // terms
            half = cell_of(u, halves)
            local = legendre(u * halves - half, terms) * np.sqrt(halves)
            details = np.where(half % 2, mother[:, terms:] @ local, mother[:, :terms] @ local)
            values[first + half // 2 * terms + np.arange(terms)[:, None], columns] = details
        return values

    def sup_constant(self, dimension: int) -> float:
        return self.degree + 1.0

    def nodes(self, dimension: int) -> Floats:
        cells = dimension // (self.degree + 1)
        within = np.linspace(0, 1, 2 if self.degree < 2 else 12 * self.degree)
        return ((np.arange(cells)[:, None] + within) / cells).ravel()

    def pieces(self, dimension: int) -> tuple[int, int]:
        return dimension // (self.degree + 1), self.degree + 1


HISTOGRAM = PiecewisePolynomial(0)


def cell_of(u: Floats, cells: int) -> Ints:
    """Which of `cells` equal cells of [0, 1] holds each u. The last cell is closed."""
    return np.minimum((u * cells).astype(np.intp), cells - 1)


def legendre(u: Floats, dimension: int) -> Floats:
    """The orthonormal polynomials of [0, 1] at u, of shape (dimension, u.size)."""
    values = np.ones((dimension, u.size))
    centred = 2 * u - 1
    values[1:2] = centred
    for k in range(2, dimension):
        values[k] = (2 - 1 / k) * centred * values[k - 1] - (1 - 1 / k) * values[k - 2]
    values *= np.sqrt(2 * np.arange(dimension) + 1.0)[:, None]
    return values


@cache
def _mother_multiwavelets(terms: int) -> Floats:
    """The complement of the polynomials on [0, 1], in the polynomials on its two halves."""
    roots, weights = leggauss(terms)
    u = (roots + 1) / 2
    local = legendre(u, terms) * weights
    coarse = np.hstack([legendre((half + u) / 2, terms) @ local.T for half in (0, 1)])
    return np.linalg.svd(coarse)[2][terms:]
