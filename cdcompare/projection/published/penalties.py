"""The penalties of Brunel, Comte and Lacour (2007), with estimates of their unknown constants."""

from __future__ import annotations

from typing import Any

import numpy as np

from cdcompare.data.sample import Sample
from cdcompare.numerics.arrays import Floats
from cdcompare.projection.bases import cell_of
from cdcompare.projection.published.support import Support

EQUATIONS = (12, 15, 16, 17)


def penalty_per_dimension(
    settings: Any,
    sample: Sample,
    support: Support,
    weights: Floats,
    points: tuple[Floats, Floats, Floats],
    sup_constant: float,
) -> float:
    """pen(m) / (D₁D₂), for the `settings` of the published estimator.

    `points` are the rows in the unit square, and `sup_constant` is the basis's φ₀².
    """
    u, v, inside = points
    bands = round(sample.n**0.25) if sample.covariates else 1
    if settings.penalty == 16:
        given = settings.design_bound if sample.covariates else 1.0
        width = support.x[1] - support.x[0]
        floor = given * width if given else _least_design_density(u, bands, sample.n)
        factor = sup_constant / (floor * support.height)
    else:
        cells = round(2 * sample.n**0.25)
        factor = settings.density_bound or _peak(u, v, inside, bands, cells) / support.height
    if settings.penalty == 15:
        given = settings.censoring_bound
        factor *= 1 / given if given else float(inside.max())
    elif settings.penalty != 12:
        factor *= float(weights @ weights) / sample.n
    return float(settings.constant * factor / sample.n)


def _peak(u: Floats, v: Floats, inside: Floats, bands: int, cells: int) -> float:
    """The peak of a pilot histogram, on bands of x that hold equal numbers of rows."""
    band = np.searchsorted(np.sort(u)[np.arange(1, bands) * u.size // bands], u, "right")
    masses = np.bincount(band * cells + cell_of(v, cells), inside, bands * cells)
    # Ties in x can leave a band nearly empty.
    rows = np.maximum(np.bincount(band, minlength=bands), u.size / (2 * bands))
    return float((masses.reshape(bands, cells) / rows[:, None]).max() * cells)


def _least_design_density(u: Floats, bands: int, n: int) -> float:
    """The lowest bar of a histogram of x on [0, 1], where an empty bar counts one row."""
    return max(int(np.bincount(cell_of(u, bands), minlength=bands).min()), 1) * bands / n
