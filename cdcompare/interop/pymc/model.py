"""The doors between PyMC and this package. None of them imports PyMC until it is used."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from cdcompare.composite.coarsening import is_coarse, spread_in_cells
from cdcompare.composite.method import Method
from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.fitting import require_sample
from cdcompare.evaluation.user_fits import accepts
from cdcompare.protocol import Capabilities

if TYPE_CHECKING:
    from cdcompare.interop.pymc.distribution import PyMCDistribution


@dataclass(frozen=True)
class PyMCModel(Method):
    """A PyMC or Bambi model that is built and sampled anew for each sample that it is fitted to.

    Parameters
    ----------
    build
        A Bambi model, or a function `build(data, x)` that declares the priors and the response
        inside a model that is already open. `data` is the Sample. `x` is its covariate as a tensor
        (a dict of them if there are several, None if there are none), with categories as integer
        codes. The response is y or its log, and right-censored rows need `pm.Censored`. Delayed
        entry and intervals are added to the likelihood for you.
    sample_kwargs
        Passed to `pm.sample`, or to Bambi's `fit`. By default it is seeded and quiet.
    """

    build: Any
    sample_kwargs: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if _made_by("pymc", self.build) or not (
            _made_by("bambi", self.build) or (callable(self.build) and accepts(self.build, 2))
        ):
            raise ValueError(
                "PyMCModel takes a Bambi model, or a function build(data, x) that declares the "
                "model, so that it can be refitted. For draws that you already have, use "
                "from_pymc(data, model, idata) or from_posterior."
            )

    _needs_continuous = _chases_ties = False

    _name = "PyMCModel"
    capabilities = Capabilities(entry=True, intervals=True, min_rows=2)

    def fit(self, sample: Sample, /) -> FittedDistribution:
        """Build the model for the sample, or for each of its competing causes, and sample it.

        Parameters
        ----------
        sample
            The data.

        Returns
        -------
        FittedDistribution
            Its `idata` holds the draws, with a pointwise log-likelihood.
        """
        fit = super().fit(sample)
        causes = list(getattr(fit, "cause_specific", {}).values())
        for number, cause in enumerate(causes):
            sampled = getattr(cause, "smooth", cause)
            sampled._first_draw = number * len(sampled._laws) // len(causes)
        return fit

    def _fit(self, sample: Sample) -> FittedDistribution:
        if _made_by("bambi", self.build):
            from cdcompare.interop.pymc.bambi_models import fit_bambi

            return fit_bambi(self.build, sample, self.sample_kwargs, self)
        from cdcompare.interop.pymc.regression import built

        regression = built(self.build, sample)
        return regression.fit(regression.sample(self.sample_kwargs), self)

    def __repr__(self) -> str:
        name = getattr(self.build, "__name__", None)
        if _made_by("bambi", self.build):
            name = f"{self.build.family.name}: {self.build.formula.main}"
        return f"PyMCModel({name or self.build}, sample_kwargs={dict(self.sample_kwargs)})"


def from_pymc(data: Sample, model: Any, idata: Any) -> FittedDistribution:
    """A PyMC or Bambi model that has been sampled, as a fit. Nothing is sampled again.

    Parameters
    ----------
    data
        The rows that the model was fitted to, in the same order, with every covariate that it uses.
    model
        The `pm.Model` or `bambi.Model`. Its arrays are matched to the covariates by their values:
        each may be a covariate, its log, a rescaling of either, or a coding of a category.
    idata
        The result of sampling it.

    Returns
    -------
    FittedDistribution
        Its bands are credible intervals. Rank it with `loo`.
    """
    require_sample(data)
    if data.rounding and not is_coarse(data):
        data = spread_in_cells(data, evenly=False)
    if _made_by("bambi", model):
        from cdcompare.interop.pymc.bambi_models import from_bambi

        return from_bambi(model, data, idata)
    if not _made_by("pymc", model) or not hasattr(model, "observed_RVs"):
        raise ValueError(
            f"from_pymc(data, model, idata) takes a pm.Model or a bambi.Model, not a "
            f"{type(model).__name__}. For another sampler's draws, use from_posterior."
        )
    from cdcompare.interop.pymc.regression import Regression

    return Regression(model, data, complete=False).fit(idata, None)


def to_pymc(fit: FittedDistribution, *, uncertainty: bool = True) -> PyMCDistribution:
    """`fit` as a PyMC distribution: `law = to_pymc(fit)`, then `law("y", x, observed=y)`.

    Parameters
    ----------
    fit
        A fitted distribution.
    uncertainty
        Whether the fit's own error becomes a parameter of any model that uses it. That needs a fit
        whose `has_posterior` is true; any other is taken as known.

    Returns
    -------
    PyMCDistribution
    """
    from cdcompare.interop.pymc.distribution import PyMCDistribution

    if not isinstance(fit, FittedDistribution):
        raise ValueError(f"to_pymc takes a fit, not a {type(fit).__name__}. Call fit(data) first.")
    return PyMCDistribution(fit, uncertainty and fit.has_posterior)


def _made_by(package: str, model: Any) -> bool:
    return any(kind.__module__.partition(".")[0] == package for kind in type(model).__mro__)
