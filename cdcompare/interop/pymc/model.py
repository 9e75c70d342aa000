"""A PyMC regression as an estimator, and the doorway from a fit into PyMC."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from cdcompare.composite.method import Method
from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.user_fits import accepts
from cdcompare.interop.arviz.posterior import PosteriorDistribution
from cdcompare.protocol import Capabilities

if TYPE_CHECKING:
    from cdcompare.interop.pymc.distribution import PyMCDistribution


@dataclass(frozen=True)
class PyMCModel(Method):
    """A PyMC model that is built and sampled anew for each sample that it is fitted to.

    Parameters
    ----------
    build
        `build(data, x)` declares the priors and one observed variable, inside a model that is
        already open. `data` is the Sample. `x` is its covariate as a tensor (a dict of them if
        there are several, None if there are none), with categories as integer codes. Censored rows
        need `pm.Censored`. Delayed entry is added to the likelihood for you.
    sample_kwargs
        Passed to `pm.sample`. By default it is seeded and quiet.
    """

    build: Callable[[Sample, Any], object]
    sample_kwargs: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not callable(self.build) or not accepts(self.build, 2):
            raise ValueError(
                "PyMCModel takes a function build(data, x) that declares the model, so that it can "
                "be refitted. For draws that you already have, use from_posterior."
            )

    _needs_continuous = _chases_ties = False

    _name = "PyMCModel"
    capabilities = Capabilities(entry=True, min_rows=2)

    def _fit(self, sample: Sample) -> PosteriorDistribution:
        from cdcompare.interop.pymc.regression import Regression, check_row_by_row

        regression = Regression(self.build, sample)
        logpdf, logcdf = regression.formulas()
        idata = regression.sample(self.sample_kwargs)
        fit = PosteriorDistribution(sample, idata, logpdf, logcdf, self)
        check_row_by_row(fit)
        return fit

    def __repr__(self) -> str:
        name = getattr(self.build, "__name__", self.build)
        return f"PyMCModel({name}, sample_kwargs={dict(self.sample_kwargs)})"


def to_pymc(fit: FittedDistribution) -> PyMCDistribution:
    """`fit` as a PyMC distribution: `law = to_pymc(fit)`, then `law("y", x, observed=y)`.

    Parameters
    ----------
    fit
        A fitted distribution.

    Returns
    -------
    PyMCDistribution
    """
    from cdcompare.interop.pymc.distribution import PyMCDistribution

    if not isinstance(fit, FittedDistribution):
        raise ValueError(f"to_pymc takes a fit, not a {type(fit).__name__}. Call fit(data) first.")
    return PyMCDistribution(fit)
