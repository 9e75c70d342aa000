"""A penalised-likelihood model of the conditional hazard."""

from cdcompare.spline_hazard.estimator import SplineHazard

__all__ = ["SplineHazard"]
