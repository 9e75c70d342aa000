"""Gaussian copulas, which make uniform levels dependent and leave each one uniform."""

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from cdcompare.numerics.arrays import Floats, Ints

_ALMOST_ONE = np.nextafter(1, 0)


def correlated(levels: Floats, correlation: Any) -> Floats:
    """(p, k) independent levels, with one correlation for every pair, or a matrix of them."""
    if correlation is None:
        return levels
    count, matrix = len(levels), np.asarray(correlation, dtype=float)
    if count < 2:
        raise ValueError("correlation needs several covariates. Give covariate={name: law, …}.")
    if not matrix.ndim:
        matrix = np.where(np.eye(count), 1, matrix)
    valid = matrix.shape == (count, count) and np.allclose(matrix, matrix.T)
    if not (valid and np.allclose(matrix.diagonal(), 1) and np.linalg.eigvalsh(matrix)[0] > 1e-12):
        raise ValueError(
            f"correlation must be a number above {-1 / (count - 1):.3g} and below 1, or a positive "
            f"definite {count} × {count} matrix that is symmetric with ones on its diagonal."
        )
    return _uniform(np.linalg.cholesky(matrix) @ ndtri(levels))


def clustered(
    levels: Floats, cluster: Ints, correlation: float, rng: np.random.Generator
) -> Floats:
    """(j, k) independent levels, made to correlate along each row within the clusters."""
    shared = rng.standard_normal((len(levels), cluster[-1] + 1))[:, cluster]
    return _uniform(np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * ndtri(levels))


def _uniform(normal: Floats) -> Floats:
    return np.asarray(np.minimum(ndtr(normal), _ALMOST_ONE))
