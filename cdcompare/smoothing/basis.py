"""A smoothing spline in spectral form: orthonormal functions ordered from smooth to rough."""

from functools import cache

import numpy as np

from cdcompare.numerics.arrays import Floats

GRID = np.linspace(0, 1, 513)
_OVERHANG = 0.15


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
