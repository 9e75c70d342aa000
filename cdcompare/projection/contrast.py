"""The least-squares contrast of Brunel, Comte and Lacour (2007), for all nested models at once."""

from collections.abc import Callable
from math import prod

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy.linalg.lapack import dpotrf, dtrtri

from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import blocks
from cdcompare.projection.bases import HISTOGRAM, Basis, cell_of, legendre

_ROWS_AT_ONCE = 2048
# With fewer, summing by cells saves less than it costs.
_ROWS_FOR_EACH_TERM = 16
_RANK_TOLERANCE = 1e-11
_Functions = Callable[[Floats, int], Floats]


def moments(
    bases: tuple[Basis, Basis], dimensions: tuple[int, int], u: Floats, v: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """The sums Σ φ(u)φ(u)ᵀ and Σ w φ(u)ψ(v)ᵀ over points (u, v) of the unit square."""
    (across, along), (rows, columns) = bases, dimensions
    if across == along == HISTOGRAM:
        row = cell_of(u, rows)
        counts = np.bincount(row * columns + cell_of(v, columns), weights, rows * columns)
        phi, psi = (HISTOGRAM.values((np.arange(size) + 0.5) / size, size) for size in dimensions)
        gram = (phi * np.bincount(row, minlength=rows)) @ phi.T
        return gram, phi @ counts.reshape(dimensions) @ psi.T
    pieces = across.pieces(rows)
    if pieces is None or u.size < _ROWS_FOR_EACH_TERM * prod(pieces):
        return _sums(across.values, along.values, dimensions, u, v, weights)
    cells, terms = pieces
    cell = cell_of(u, cells)
    members = np.split(np.argsort(cell), np.bincount(cell, minlength=cells).cumsum()[:-1])
    # Within a cell, a few polynomials stand for every φ, so a row costs T × D₂ and not D₁ × D₂.
    grams, crosses = np.empty((cells, terms, terms)), np.empty((cells, terms, columns))
    for c, at in enumerate(members):
        points = u[at] * cells - c, v[at], weights[at]
        grams[c], crosses[c] = _sums(legendre, along.values, (terms, columns), *points)
    local = _local_coefficients(across, rows, cells, terms)
    spread = local.reshape(-1, rows).T
    return spread @ (grams @ local).reshape(-1, rows), spread @ crosses.reshape(-1, columns)


def _local_coefficients(basis: Basis, dimension: int, cells: int, terms: int) -> Floats:
    """On (cell, term, function), the coefficients of the basis in each cell's polynomials."""
    roots, weights = leggauss(terms)
    within = (roots + 1) / 2
    values = basis.values(((np.arange(cells)[:, None] + within) / cells).ravel(), dimension)
    return (legendre(within, terms) * weights / 2) @ values.T.reshape(cells, terms, dimension)


def _sums(
    across: _Functions,
    along: _Functions,
    dimensions: tuple[int, int],
    u: Floats,
    v: Floats,
    weights: Floats,
) -> tuple[Floats, Floats]:
    """The moments, row by row."""
    rows, columns = dimensions
    gram, cross = np.zeros((rows, rows)), np.zeros(dimensions)
    for block in blocks(u.size, _ROWS_AT_ONCE):
        # Rows of weight zero go last, and need no ψ.
        order = block.start + np.argsort(weights[block] == 0, kind="stable")
        weighted = order[: np.count_nonzero(weights[order])]
        if across == along and rows == columns:
            # One large array is reused by the allocator, where two are mapped afresh each time.
            both = across(np.append(u[order], v[weighted]), rows)
            phi, psi = both[:, : order.size], both[:, order.size :]
        else:
            phi, psi = across(u[order], rows), along(v[weighted], columns)
        psi *= weights[weighted]
        gram += phi @ phi.T
        cross += phi[:, : weighted.size] @ psi.T
    return gram, cross


def orthonormaliser(gram: Floats, tolerance: float = _RANK_TOLERANCE) -> Floats:
    """The lower-triangular T for which the functions Tφ are orthonormal under `gram`.

    A function that the earlier ones already span on the data gets a row of zeros. Any choice among
    such functions gives the same fit at the data (Proposition 1).
    """
    floor = tolerance * gram.diagonal().max()
    kept = np.flatnonzero(gram.diagonal() > floor)
    transform = np.zeros(gram.shape)
    while kept.size:
        factor, failed_at = dpotrf(gram[kept[:, None], kept], lower=True)
        sound = failed_at - 1 if failed_at else kept.size
        inverse = dtrtri(factor[:sound, :sound], lower=True)[0]
        # A pivot can be large only because the functions before it are nearly dependent, so a
        # function is judged by the whole combination that leaves its own part.
        spanned = np.ones(kept.size, dtype=bool)
        spanned[:sound] = np.linalg.norm(inverse.clip(-1e100, 1e100), axis=1) ** 2 * floor >= 1
        if not spanned.any():
            transform[kept[:, None], kept] = inverse
            break
        kept = np.delete(kept, spanned.argmax())
    return transform


def nested_sums(terms: Floats) -> Floats:
    """Entry (j, k) of the last two axes sums the terms of the model (j + 1, k + 1)."""
    return terms.cumsum(axis=-1).cumsum(axis=-2)


def least_norm_solution(gram: Floats, cross: Floats) -> Floats:
    """A = G⁺Υ, which is zero on cells without data."""
    return np.linalg.lstsq(gram, cross, rcond=_RANK_TOLERANCE)[0]
