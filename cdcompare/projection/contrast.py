"""The least-squares contrast of Brunel, Comte and Lacour (2007), for all nested models at once."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import blocks
from cdcompare.projection.bases import HISTOGRAM, Basis, cell_of

_ROWS_AT_ONCE = 2048
_RANK_TOLERANCE = 1e-11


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
    gram, cross = np.zeros((rows, rows)), np.zeros(dimensions)
    for block in blocks(u.size, _ROWS_AT_ONCE):
        # Rows of weight zero go last, and need no ψ.
        order = block.start + np.argsort(weights[block] == 0, kind="stable")
        weighted = order[: np.count_nonzero(weights[order])]
        if across == along and rows == columns:
            # One large array is reused by the allocator, where two are mapped afresh each time.
            both = across.values(np.append(u[order], v[weighted]), rows)
            phi, psi = both[:, : order.size], both[:, order.size :]
        else:
            phi, psi = across.values(u[order], rows), along.values(v[weighted], columns)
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
        spanned = factor.diagonal() ** 2 <= floor
        if failed_at:
            spanned[failed_at - 1] = True
        if not spanned.any():
            transform[kept[:, None], kept] = dtrtri(factor, lower=True)[0]
            break
        kept = np.delete(kept, spanned.argmax())
    return transform


def nested_sums(terms: Floats) -> Floats:
    """Entry (j, k) of the last two axes sums the terms of the model (j + 1, k + 1)."""
    return terms.cumsum(axis=-1).cumsum(axis=-2)


def least_norm_solution(gram: Floats, cross: Floats) -> Floats:
    """A = G⁺Υ, which is zero on cells without data."""
    return np.linalg.lstsq(gram, cross, rcond=_RANK_TOLERANCE)[0]
