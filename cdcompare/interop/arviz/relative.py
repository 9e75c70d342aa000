"""Each draw of a fit as a distortion of one law's probability scale (Handcock and Morris, 1999)."""

import numpy as np

from cdcompare.distribution import FittedDistribution
from cdcompare.distribution.ensemble import Ensemble
from cdcompare.interop.arviz.posterior import PosteriorDistribution
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.interpolation import search_rows

# Levels of a cdf that are closer in the tails, where draws differ most.
LEVELS = (1 - np.cos(np.linspace(0, np.pi, 33))) / 2


def centre_of(fit: FittedDistribution) -> FittedDistribution:
    """A law close to the fit's, whose quantiles are quick to find."""
    return fit._sketch if isinstance(fit, PosteriorDistribution) else fit


def paired_cdfs(law: FittedDistribution, ensemble: Ensemble, x: Floats) -> tuple[Floats, Floats]:
    """The cdf of `law` (k, J) and of each draw (draw, k, J) at the same values, from 0 to 1.

    Where the law has no answer, past its horizon for one, a draw keeps its shape.
    """
    levels = np.clip(LEVELS[1:-1], law._mass_below(x), 1 - law._mass_beyond(x))
    y = law._clip(np.nan_to_num(law._quantile(levels, x), nan=np.inf))
    own, drawn = (
        np.concatenate([0 * cdf[..., :1], cdf, 1 + 0 * cdf[..., :1]], axis=-1)
        for cdf in (1 - law._sf(y, x), 1 - ensemble.sf(y, x))
    )
    return own, np.maximum.accumulate(np.clip(drawn, 0, 1), axis=-1)


def interpolate_rows(at: Floats, knots: Floats, values: Floats) -> Floats:
    """`np.interp` along the last axis. The other axes broadcast."""
    after = np.clip(search_rows(knots, at), 1, knots.shape[-1] - 1)

    def ends(table: Floats) -> list[Floats]:
        table = np.broadcast_to(table, (*after.shape[:-1], table.shape[-1]))
        return [np.take_along_axis(table, i, axis=-1) for i in (after - 1, after)]

    (start, end), (low, high) = ends(knots), ends(values)
    return low + np.clip((at - start) / np.maximum(end - start, 1e-300), 0, 1) * (high - low)
