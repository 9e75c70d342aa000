"""Theorem 1 and Figure 1 of Patil, Wells and Marron (1994), for a response with no covariate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cdcompare.censoring.kaplan_meier import censoring_survival, kaplan_meier
from cdcompare.data.sample import Sample
from cdcompare.numerics.arrays import Floats
from cdcompare.plumbing.limits import MAX_GRID_CELLS, refuse_above
from cdcompare_baselines.kernels import Formula

_QUADRATURE_POINTS = 2000


@dataclass(frozen=True)
class Asymptotics:
    """The true `target` at each y, and the asymptotic bias and variance of its estimate."""

    y: Floats
    target: Floats
    bias: Floats
    variance: Floats

    def mise(self, weight: Floats | float = 1.0) -> float:
        """∫ (bias² + variance) · weight over the range of y, by the trapezoidal rule."""
        return float(np.trapezoid((self.bias**2 + self.variance) * weight, self.y))


def asymptotics(
    method: Formula, bandwidth: float, y: Floats, n: int, law: Any, censoring: Any
) -> Asymptotics:
    """Theorem 1, with the bias as its integral and not as a Taylor term."""

    def target(t: Floats) -> Any:
        if not method.hazard:
            return law.pdf(t)
        survival = law.sf(t)
        return law.pdf(t) / np.where(survival > 0, survival, np.inf)

    def denominator(t: Floats) -> Any:
        uncensored = np.ones_like(t) if censoring is None else censoring.sf(t)
        return uncensored * law.sf(t) if method.hazard else uncensored

    kernel = method.kernel
    u = kernel.radius * (2 * np.arange(0.5, _QUADRATURE_POINTS) / _QUADRATURE_POINTS - 1)
    masses = kernel.density(u) / kernel.density(u).sum()
    near = y[..., None] - bandwidth * u
    at_y = denominator(y)
    at_y = np.where(at_y > 0, at_y, np.nan)
    if method.form == "eta1":
        mean = (target(near) * denominator(near)) @ masses / at_y
    else:
        mean = target(near) @ masses
    truth = target(y)
    return Asymptotics(y, truth, mean - truth, kernel.roughness * truth / (n * bandwidth * at_y))


def effective_kernels(method: Formula, bandwidth: float, sample: Sample, y: Floats) -> Floats:
    """δᵢ K_h(y − Zᵢ)/Qₙ for each row i, with Qₙ at y for η₁ and at Zᵢ for η₂."""
    refuse_above(MAX_GRID_CELLS, sample.n * y.size, "kernel values", "Use fewer rows or points.")
    times = sample.y.reshape(-1, *[1] * y.ndim)
    where = y if method.form == "eta1" else times
    if method.hazard:
        curve = kaplan_meier(sample)
        share = np.append(curve.at_risk, 0)[np.searchsorted(curve.times, where)] / sample.n
    else:
        share = censoring_survival(sample, modified=False).before(where)
    bumps = method.kernel.density((y - times) / bandwidth) / bandwidth
    kernels: Floats = bumps * sample.event.reshape(times.shape) / np.where(share > 0, share, np.nan)
    return kernels
