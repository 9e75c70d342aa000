"""Kernel baselines for cdcompare. They register as any other package's estimators would."""

from cdcompare_baselines.estimators import Eta1, Eta2, NadarayaWatson, eta1_hazard, eta2_hazard
from cdcompare_baselines.fitted import KernelFit

__all__ = ["Eta1", "Eta2", "KernelFit", "NadarayaWatson", "eta1_hazard", "eta2_hazard"]
