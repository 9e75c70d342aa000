"""Which terms a sample gets."""

from cdcompare.data.covariates import Covariate
from cdcompare.numerics.arrays import Floats
from cdcompare.smoothing.terms import Effects


def effects_for(
    covariates: tuple[Covariate, ...], design: Floats, residuals: Floats, curves: int
) -> Effects:
    """A term for each covariate."""
    return Effects.of(covariates, design, curves)
