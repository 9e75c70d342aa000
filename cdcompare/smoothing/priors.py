"""The priors of the effects of x, which both default methods share."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from cdcompare.numerics.laplace import Hyperparameter

# How readily each kind of effect comes in (see Hyperparameter.size): its line, then its curves.
_READINESS = {
    "location": (1.0, -4.0),
    "scale": (-2.0, -5.0),
    "hazard": (2.0, -1.0),
    "leftover hazard": (-4.0, -5.0),
}
# Below this residual scale, in spreads of the response, a location is judged against the noise.
SMALL_NOISE = 0.4


@dataclass(frozen=True)
class Sizes:
    """The hyperparameters of the terms in one role.

    Sizes start large, so that a real effect is found, and are drawn to nothing if it is not there.
    """

    role: str
    events: float
    shift: float

    @classmethod
    def of(cls, role: str, events: float, noise: float, multiplicity: float) -> Sizes:
        return cls(role, events, 2 * min(np.log(noise / SMALL_NOISE), 0) - multiplicity)

    @property
    def fade(self) -> Hyperparameter:
        """How fast the log variance falls from one curve to the next rougher."""
        return Hyperparameter((self.role, "fade"), 1.3, 0.5, 0.7)

    def line(self, term: Hashable) -> Hyperparameter:
        """The log variance of a term's line."""
        readiness = _READINESS[self.role][0] + self.shift
        return Hyperparameter.size((self.role, "line", term), readiness, self.events, -3.0)

    def curve(self, term: Hashable) -> Hyperparameter:
        """The log variance of a term's smoothest curve."""
        readiness = _READINESS[self.role][1] + self.shift
        return Hyperparameter.size((self.role, "curve", term), readiness, self.events, -4.5)
