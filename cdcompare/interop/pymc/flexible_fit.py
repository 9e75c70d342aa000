"""A sampled model of `pymc_likelihood` as a fitted distribution."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cdcompare.composite.competing import CompetingFit
from cdcompare.composite.rounded import RoundedFit
from cdcompare.data.schema import filled
from cdcompare.distribution import FittedDistribution
from cdcompare.interop.arviz.draws import SampledLaws
from cdcompare.interop.arviz.groups import pooled
from cdcompare.interop.arviz.posterior import PosteriorDistribution
from cdcompare.interop.pymc.flexible import BASELINE, FlexibleLaw, Hazard
from cdcompare.interop.pymc.formula import Formula
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import blocks
from cdcompare.protocol import Estimator

_VALUES_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class FlexibleLaws(SampledLaws):
    """One cause's law under each draw. `tensors` are the formulas of its log-hazard and shift."""

    cause: Hazard
    vector: str
    tensors: Sequence[Formula]

    def log_pdf(self, y: Floats, x: Floats) -> Floats:
        return np.asarray(self.cause.formulas(np, *self.arguments(x))[0](y))

    def log_sf(self, y: Floats, x: Floats) -> Floats:
        return np.asarray(self.cause.formulas(np, *self.arguments(x))[1](y))

    def arguments(self, x: Floats) -> list[Floats]:
        moves = [tensor(x, self.parameters)[..., None] for tensor in self.tensors]
        return [self.parameters[self.vector], *moves]


def flexible_laws(law: FlexibleLaw, idata: Any, tensors: Sequence[Formula]) -> list[FlexibleLaws]:
    """The laws of each cause."""
    parameters, names = pooled(idata), law.vector_names
    return [
        FlexibleLaws(parameters, hazard, name + BASELINE, tensors[2 * j : 2 * j + 2])
        for j, (hazard, name) in enumerate(zip(law.hazards, names, strict=True))
    ]


def flexible_fit(
    law: FlexibleLaw, idata: Any, causes: Sequence[FlexibleLaws], estimator: Estimator | None
) -> tuple[FittedDistribution, list[PosteriorDistribution]]:
    """The fit of the recorded response, and the smooth fit of each cause within it."""
    fits: list[FittedDistribution] = []
    smooth = []
    for laws in causes:
        hazard = laws.cause
        limits = {"start": hazard.start, "horizon": hazard.latent.horizon}
        smooth.append(fit := PosteriorDistribution(hazard.latent, idata, laws, estimator, **limits))
        fit._pointwise = _LogLikelihood(law, causes)
        fits.append(fit)
        if hazard.coarsening is not None:
            fits[-1] = RoundedFit(hazard.recorded, estimator, fit, hazard.coarsening)
    return CompetingFit(law.sample, estimator, fits) if law.sample.causes else fits[0], smooth


@dataclass(frozen=True)
class _LogLikelihood:
    """The model's own pointwise log-likelihood, on (draw, row)."""

    law: FlexibleLaw
    causes: Sequence[FlexibleLaws]

    def __call__(self) -> Floats:
        sample = self.law.sample
        x, total = (
            filled(sample.covariates, sample.design),
            np.zeros((len(self.causes[0]), sample.n)),
        )
        for draws in blocks(len(total), max(_VALUES_AT_ONCE // sample.n, 1)):
            for laws in self.causes:
                rows, arguments = laws.cause.rows, laws.take(draws).arguments
                total[draws, rows] += laws.cause.log_likelihood(np, *arguments(x[rows]))
        return total
