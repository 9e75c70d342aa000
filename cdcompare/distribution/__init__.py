"""The fitted distribution that every estimator returns."""

from cdcompare.distribution.base import FittedDistribution
from cdcompare.distribution.curves import Curves
from cdcompare.distribution.formulas import QUANTITIES, Quantity
from cdcompare.distribution.tabulated import TabulatedDistribution

__all__ = ["QUANTITIES", "Curves", "FittedDistribution", "Quantity", "TabulatedDistribution"]
