"""Penalised projection on the contrast of Brunel, Comte and Lacour (2007)."""

from cdcompare.projection.adaptive.estimator import AdaptiveProjection
from cdcompare.projection.bases import Basis, PiecewisePolynomial, Trigonometric
from cdcompare.projection.wavelets import Wavelet

__all__ = ["AdaptiveProjection", "Basis", "PiecewisePolynomial", "Trigonometric", "Wavelet"]
