"""The denominators Q of Patil, Wells and Marron, from weighted counts of shape (times, k)."""

import numpy as np

from cdcompare.numerics.arrays import Floats


def at_risk(exits: Floats) -> Floats:
    """The weight at risk just before each time, and lastly after them all."""
    risk = np.zeros((len(exits) + 1, exits.shape[1]))
    np.cumsum(exits[::-1], axis=0, out=risk[1:])
    return risk[::-1]


def uncensored_share(events: Floats, exits: Floats, overlap: Floats | float = 0.0) -> Floats:
    """Ḡ just before each time, and lastly after them all.

    `overlap` is the share of a time's events that are still at risk at its censorings.
    """
    after = at_risk(exits)[1:]
    exposed = after + np.maximum(exits - events, 0) + overlap * events
    share = np.ones((len(exits) + 1, exits.shape[1]))
    np.divide(after + overlap * events, exposed, out=share[1:], where=exposed > 0)
    return np.cumprod(share, axis=0, out=share)


def steadied(risk: Floats, rows: Floats) -> Floats:
    """Risk sets raised to the cube root of `rows` while they are still filling with late entries.

    Otherwise a death among the first one or two to enter takes most of the mass.
    """
    later = np.maximum.accumulate(risk[::-1], axis=0)[::-1]
    return np.maximum(risk, np.minimum(np.cbrt(rows), later))
