"""The normal approximation to a posterior, and the linear algebra of its covariance."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from cdcompare.numerics.arrays import Floats

# A term that was shrunk away may still be there, too small to detect.
_HIDDEN_EDF = 0.02
# The spread of a log variance that the data say little about.
_SIZE_DOUBT, _NORMAL_NODES = 3.0, np.linspace(-3.5, 3.5, 15)[:, None]


@dataclass(frozen=True)
class Posterior:
    """The mode, and what Laplace's approximation says around it."""

    coefficients: Floats
    information: Floats
    prior_variance: Floats
    edf: Floats
    hyperparameters: dict[Hashable, float]
    log_likelihood: float
    log_evidence: float
    # That of the log-likelihood, at the mode. It shows what the prior holds back.
    gradient: Floats
    # The spread of the gradient, if the rows' weights or clusters make it other than `information`.
    score_products: Floats | None = None

    @cached_property
    def root(self) -> Floats:
        """R such that R·Rᵀ is the covariance, in which no term is certain to be absent."""
        information = np.maximum(self.information.diagonal(), 1)
        signal = _doubted(self.prior_variance * information, self.gradient**2 / information)
        scale = np.sqrt(signal / information)
        factor = _inverse_factor(self.information, scale)
        if self.score_products is not None:
            filling = self.score_products * scale * scale[:, None]
            _add_identity(filling)
            factor = np.linalg.cholesky(filling).T @ factor.T @ factor
        root: Floats = scale[:, None] * factor.T
        return root


def _doubted(signal: Floats, scores: Floats) -> Floats:
    """Prior variances over noise variances, raised for the doubt that they were set too low.

    Each coefficient is averaged over prior variances around its own, by their likelihood. Its mean
    squared distance from the mode is then given to it as a posterior variance.
    """
    squares, kept = scores * (1 + signal) ** 2, signal / (1 + signal)
    others = signal * np.exp(_SIZE_DOUBT * _NORMAL_NODES)
    shares = others / (1 + others)
    logs = (squares * shares - np.log1p(others) - _NORMAL_NODES**2) / 2
    weights = np.exp(logs - logs.max(axis=0))
    errors = np.sum(weights * (shares + squares * (shares - kept) ** 2), axis=0) / weights.sum(0)
    errors = np.minimum(errors, 0.9)
    return np.asarray(np.maximum(signal + _HIDDEN_EDF, errors / (1 - errors)))


def covariance(information: Floats, prior_variance: Floats) -> Floats:
    """The posterior covariance of the coefficients."""
    scale = np.sqrt(prior_variance)
    root = _inverse_factor(information, scale) * scale
    return root.T @ root


def whitened_factor(information: Floats, scale: Floats) -> Floats:
    """The lower Cholesky factor of I + S·information·S, where S = diag(scale)."""
    matrix = information * scale
    matrix *= scale[:, None]
    _add_identity(matrix)
    factor: Floats = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)[0]
    return factor


def _add_identity(matrix: Floats) -> None:
    # The relative ridge outweighs rounding error, however large the information is.
    matrix.flat[:: len(matrix) + 1] = 1 + matrix.diagonal() * (1 + 1e-11)


def _inverse_factor(information: Floats, scale: Floats) -> Floats:
    factor = whitened_factor(information, scale)
    root: Floats = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    return root
