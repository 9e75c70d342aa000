"""A hazard fitted in one frame, read back on the scale of y."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from cdcompare.distribution import Quantity
from cdcompare.distribution.curves import cumulative_trapezoid
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.interpolation import interpolate, split_position
from cdcompare.numerics.laplace import Posterior, covariance
from cdcompare.smoothing.basis import GRID
from cdcompare.smoothing.frame import Frame
from cdcompare.spline_hazard.log_hazard import LogHazard
from cdcompare.spline_hazard.poisson import loadings

_HIDDEN_EDF = 0.02


@dataclass(frozen=True)
class FramedHazard:
    """Methods take rows x (k, p) and, for each, increasing knots y (k, K) from the start."""

    model: LogHazard
    posterior: Posterior
    log_evidence: float

    @property
    def frame(self) -> Frame:
        return self.model.frame

    def density(self, y: Floats, x: Floats) -> tuple[Floats, Floats]:
        hazard = self.hazard(y, x)
        survival = np.exp(-cumulative_trapezoid(hazard, y))
        return hazard * survival, survival[:, -1]

    def hazard(self, y: Floats, x: Floats) -> Floats:
        widths = [term.profiles.shape[1] for term in self.model.terms]
        weights = loadings(self.posterior.coefficients, self.model.columns(x), widths)
        table = self.model.offset + weights @ self.model.profiles.T
        t, slope = self.frame.locate(y, x)
        cell, share = split_position(t, GRID.size)
        index = cell + np.arange(len(x))[:, None] * GRID.size
        log_hazard = table.take(index) * (1 - share) + table.take(index + 1) * share
        hazard: Floats = np.exp(np.minimum(log_hazard + self._left_tail(table, t), 30)) * slope
        return hazard

    def spread(self, quantity: Quantity, y: Floats, x: Floats) -> tuple[Floats, Floats]:
        """The hazard, the density or (for sf and cdf) the cumulative hazard, and its variance."""
        hazard = self.hazard(y, x)
        profiles = interpolate(self.model.profiles, self.frame.position(y, x)).transpose(2, 0, 1)
        value = hazard
        gradient: Floats = hazard * profiles
        if quantity != "hazard":
            value, gradient = cumulative_trapezoid(value, y), cumulative_trapezoid(gradient, y)
        if quantity == "pdf":
            value = hazard * np.exp(-value)
            gradient = value * (profiles - gradient)
        gradient = gradient.swapaxes(0, 1)
        variance = (self._profile_covariance(x) @ gradient * gradient).sum(axis=1)
        return value, np.maximum(variance, 0)

    def _left_tail(self, table: Floats, t: Floats) -> Floats:
        """Below the axis, where no event lies, the log-hazard of the residual falls on linearly."""
        axis = self.frame.axis
        u = axis.residual(GRID[:2])
        rate = np.maximum(np.diff(table[:, :2] + np.log(axis.slope(u))) / np.diff(u), 1.0)
        under = axis.residual(np.minimum(t, 0))
        fall: Floats = rate * (under - u[0]) + np.log(axis.slope(u[:1]) / axis.slope(under))
        return fall

    @cached_property
    def _covariance(self) -> Floats:
        # A term that was shrunk away may still be there, too small to detect.
        posterior = self.posterior
        return covariance(
            posterior.information,
            posterior.prior_variance + _HIDDEN_EDF / np.maximum(np.diag(posterior.information), 1),
        )

    def _profile_covariance(self, x: Floats) -> Floats:
        """For each row, the covariance of its weights on the profiles."""
        blocks = [
            np.kron(columns.T[:, None, :], np.eye(term.profiles.shape[1]))
            for term, columns in zip(self.model.terms, self.model.columns(x), strict=True)
        ]
        to_weights = block_diag(*blocks)
        result: Floats = to_weights @ self._covariance @ to_weights.transpose(0, 2, 1)
        return result
