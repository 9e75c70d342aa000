"""From a signed estimate to a density."""

import numpy as np

from cdcompare.numerics.arrays import Floats

_MAX_STEPS = 30
_MASS_TOLERANCE = 1e-3


def trapezoid_weights(knots: Floats) -> Floats:
    """The weights that integrate a function that is linear between the knots."""
    halves = np.diff(knots) / 2
    weights: Floats = np.append(halves, 0) + np.append(0, halves)
    return weights


def nearest_density(signed: Floats, widths: Floats, mass: Floats) -> Floats:
    """Each row lowered and cut at zero until its integral, `row @ widths`, is at most its `mass`.

    This is the L² projection on a convex set that holds the truth, so it cannot add to the error.
    """
    density = np.maximum(signed, 0)
    for _ in range(_MAX_STEPS):
        excess = np.maximum(density @ widths - mass, 0)
        if (excess <= _MASS_TOLERANCE * mass + 1e-12).all():
            break
        density -= (excess / np.maximum(np.sign(density) @ widths, 1e-300))[:, None]
        np.maximum(density, 0, out=density)
    return density
