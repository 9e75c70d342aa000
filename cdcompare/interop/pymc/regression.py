"""Read the law of the response from a PyMC model, and make a fit of it and its draws."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from cdcompare.data.sample import Sample
from cdcompare.data.schema import filled
from cdcompare.distribution import FittedDistribution
from cdcompare.interop.arviz.draws import FormulaLaws, LogFormula, SampledLaws
from cdcompare.interop.arviz.groups import pooled
from cdcompare.interop.arviz.posterior import PosteriorDistribution, refuse_causes
from cdcompare.interop.pymc.extra import ancestors, pm
from cdcompare.interop.pymc.flexible import FlexibleLaw
from cdcompare.interop.pymc.flexible_fit import flexible_fit, flexible_laws
from cdcompare.interop.pymc.formula import ROW_BY_ROW, Formula, Inputs, LawFormula
from cdcompare.interop.pymc.likelihood import WITH_ENTRY
from cdcompare.interop.pymc.response import Response
from cdcompare.protocol import Estimator

SAMPLING = {"random_seed": 0, "progressbar": False}
_ROWS_CHECKED = 1000

# The fit, and the smooth fit of each cause within it.
_Fits = tuple[FittedDistribution, list[PosteriorDistribution]]


def built(build: Callable[[Sample, Any], object], sample: Sample) -> Regression:
    """The model that `build` declares for `sample`."""
    # `build` does not see the entry times, so they cannot be counted twice.
    shown = sample.with_outcome(replace(sample.outcome, entry=None))
    WITH_ENTRY[shown] = sample
    with pm.Model(model=None) as model:
        x = {
            c.name: pm.Data(f"covariate_{j}", values.astype(np.int32 if c.levels else float))
            for j, (c, values) in enumerate(zip(sample.covariates, sample.design.T, strict=True))
        }
        build(shown, x if len(x) > 1 else next(iter(x.values()), None))
    return Regression(model, sample, complete=True, covariates=list(x.values()))


@contextmanager
def quietly() -> Iterator[None]:
    """PyMC announces each run, which cross-validation would repeat for every fold."""
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(max(level, logging.WARNING))
    try:
        yield
    finally:
        logger.setLevel(level)


class Regression:
    """A model of `sample`. If it is yet to be sampled, we may `complete` its likelihood."""

    def __init__(
        self, model: Any, sample: Sample, *, complete: bool, covariates: Sequence[Any] = ()
    ) -> None:
        self.model, self.data = model, sample
        self.latent = _latent_covariates(model, sample)
        known = {variable: j for j, variable in enumerate(covariates)} | self.latent
        parameters = {variable.name: variable for variable in model.free_RVs}
        self.inputs = Inputs(sample, parameters, known, np.ones(sample.n, dtype=bool))
        self.variable: Any = next((v for v in model.observed_RVs if _law_of(v) is not None), None)
        self.flexible = self.variable is not None
        if self.flexible:
            return
        refuse_causes(sample, "from_pymc")
        if sample.outcome.weights is not None:
            raise ValueError("Of PyMC models, only those of pymc_likelihood can use weights.")
        self.response = Response.of(model, sample)
        self.variable, self.fault = self.response.variable, self.response.fault(complete)
        if self.fault and not model.potentials:
            raise ValueError(self.fault)
        if complete and not self.fault:
            self.response.complete()

    def sample(self, options: Mapping[str, Any]) -> Any:
        with quietly(), self.model:
            return pm.sample(**SAMPLING | dict(options))

    def fit(self, idata: Any, estimator: Estimator | None) -> FittedDistribution:
        """The fit, once it is seen to give each row a law that is that row's alone."""
        fit, smooth = (self._flexible if self.flexible else self._plain)(idata, estimator)
        for part in smooth:
            if self.flexible:
                _check_row_by_row(part._laws, part.data)
            part._response_name = self.variable.name
            if self.latent:
                # The fit speaks for known covariates, and the likelihood did not know them.
                part._pointwise, part._is_bayesian = None, False
        return fit

    def formulas(self, inputs: Inputs) -> tuple[LogFormula, LogFormula | None]:
        """The log-density and, if PyMC knows it, the log-cdf."""
        arguments = self.response.law, self.response.scale, inputs
        logpdf = LawFormula(pm.logp, *arguments)
        try:
            return logpdf, LawFormula(pm.logcdf, *arguments)
        except NotImplementedError:
            return logpdf, None

    def _plain(self, idata: Any, estimator: Estimator | None) -> _Fits:
        formulas = self.formulas(replace(self.inputs, observed=self.response.rows))
        laws = FormulaLaws.of(self.data, pooled(idata), *formulas)
        _check_row_by_row(laws, self.data)
        if self.fault and not self.response.potentials_mend(laws):
            raise ValueError(f"{self.fault} Its pm.Potential terms do not make up the difference.")
        fit = PosteriorDistribution(self.data, idata, laws, estimator)
        return fit, [fit]

    def _flexible(self, idata: Any, estimator: Estimator | None) -> _Fits:
        law = _law_of(self.variable)
        assert law is not None
        law = law.with_covariates_of(self.data)
        tensors = [Formula(tensor, self.inputs) for tensor in self.variable.owner.inputs[3:]]
        return flexible_fit(law, idata, flexible_laws(law, idata, tensors), estimator)


def _law_of(variable: Any) -> FlexibleLaw | None:
    law = getattr(variable.owner.op, "law", None)
    return law if isinstance(law, FlexibleLaw) else None


def _latent_covariates(model: Any, sample: Sample) -> dict[Any, int]:
    """The unknown vectors that bear a numeric covariate's name, and so stand for its true value."""
    free, latent = set(model.free_RVs), dict[Any, int]()
    for j, covariate in enumerate(sample.covariates):
        variable = model.named_vars.get(covariate.name)
        if variable is None or covariate.levels or variable in model.observed_RVs:
            continue
        if variable.ndim == 1 and free & set(ancestors([variable])):
            shape = pm.draw(variable.shape, random_seed=0, mode="FAST_COMPILE")
            latent |= {variable: j} if shape[0] == sample.n else {}
    return latent


def _check_row_by_row(laws: SampledLaws, data: Sample) -> None:
    """Refuse a model whose density at a row changes with the other rows that are asked about."""
    y, x = data.y[:_ROWS_CHECKED, None], filled(data.covariates, data.design[:_ROWS_CHECKED])
    one = laws.take(slice(1))
    try:
        together = one.pdf(y, x)[0]
        alone = [one.pdf(y[[i]], x[[i]])[0, 0] for i in (0, -1)]
    except KeyError as error:
        raise ValueError(
            f"The draws lack the model's variable {error}. Give the result of sampling this "
            "model, with every variable kept."
        ) from None
    except (ValueError, AssertionError, IndexError, TypeError) as error:
        raise ValueError(ROW_BY_ROW) from error
    if not np.allclose(alone, together[[0, -1]], rtol=1e-6, atol=0):
        raise ValueError(ROW_BY_ROW)
