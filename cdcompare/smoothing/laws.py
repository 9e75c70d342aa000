"""The standard laws from which a series may start, tabulated on the log scale."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, polygamma

from cdcompare.numerics.arrays import Floats, Ints

_REACH, _POINTS = 4.5, 1025
_Z = np.sinh(np.linspace(-_REACH, _REACH, _POINTS))

GUMBEL_SD = np.pi / np.sqrt(6)


class Laws(NamedTuple):
    """Laws of mean 0 and variance near 1. The first is Gumbel's, the law of a log-exponential.

    `table` holds the value, slope and curvature of each law's log density and log survival.
    """

    names: list[str]
    prior: Floats
    table: Floats

    def at(self, z: Floats, law: Ints, survival: Ints) -> tuple[Floats, Floats, Floats]:
        """The log density (or log survival, where that flag is 1) and its two derivatives."""
        place = (np.arcsinh(z) + _REACH) * ((_POINTS - 1) / (2 * _REACH)) + 0.5
        point = np.minimum(np.maximum(place, 0), _POINTS - 1).astype(np.intp)
        value, slope, curvature = self.table.take(point + (2 * law + survival) * _POINTS, axis=1)
        gap = z - _Z[point]
        return value + gap * (slope + gap * curvature / 2), slope + gap * curvature, curvature


@cache
def standard_laws() -> Laws:
    """The normal law, skewed ones of the generalised gamma family, and heavy-tailed ones."""
    skews = {0.5: 1.0, -0.5: 1.0, -1.0: 1.0} | dict.fromkeys([0.25, 0.75, 1.5], 0.3)
    skews |= dict.fromkeys([-0.25, -0.75, -1.5], 0.3)
    laws = {
        "Gumbel": (3.0, _log_gamma(1.0)),
        "normal": (3.0, -(_Z**2) / 2),
        "logistic": (1.0, _log_f(1.0, 1.0)),
        "left-skewed logistic": (0.3, _log_f(0.5, 1.5)),
        "right-skewed logistic": (0.3, _log_f(1.5, 0.5)),
        "Student's t": (0.5, -2 * np.log1p(0.56 * _Z**2)),
    } | {f"log-gamma {q:+}": (prior, _log_gamma(q)) for q, prior in skews.items()}
    prior, density = map(np.array, zip(*laws.values(), strict=True))
    # Each cell's mass is exact for a density that is exponential across it.
    change = np.abs(np.diff(density)) + 1e-9
    cells = np.maximum(density[:, 1:], density[:, :-1])
    cells += np.log(-np.expm1(-change) / change * np.diff(_Z))
    survival = np.logaddexp.accumulate(np.hstack([cells, cells[:, -1:]])[:, ::-1], axis=1)[:, ::-1]
    values = np.stack([density, survival], axis=1) - survival[:, :1, None]
    slopes = np.gradient(values, _Z, axis=2)
    table = np.stack([values, slopes, np.gradient(slopes, _Z, axis=2)])
    table[2, ..., :3] = table[2, ..., -3:] = 0
    return Laws(list(laws), prior / prior.sum(), table.reshape(3, -1))


def _log_gamma(q: float) -> Floats:
    """Prentice's (1974) family, up to a constant. Far out, the short tail is made exponential."""
    shape = q**-2
    w = np.sign(q) * _Z * np.sqrt(polygamma(1, shape)) + digamma(shape) - np.log(shape)
    log_density: Floats = shape * (w - np.exp(np.minimum(w, 4)) * np.maximum(w - 3, 1))
    return log_density


def _log_f(left: float, right: float) -> Floats:
    """A logistic law whose two tails fall at these rates, up to a constant."""
    w = _Z * np.sqrt(polygamma(1, left) + polygamma(1, right)) + digamma(left) - digamma(right)
    log_density: Floats = left * w - (left + right) * np.logaddexp(0, w)
    return log_density
