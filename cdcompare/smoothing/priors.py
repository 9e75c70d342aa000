"""The priors of the effects of x, which every smooth model here shares.

Each coefficient is normal with mean 0. Its log variance is a sum of hyperparameters, which have
vague normal priors of their own and are set by marginal likelihood. A *size* is measured against
1/events, the least variance that the data could show: a term whose *readiness* is 0 or more comes
in on slight evidence, and one of −5 needs a clear signal.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from math import log
from typing import Literal

from cdcompare.numerics.laplace import Hyperparameter

Role = Literal["location", "scale", "hazard", "leftover hazard", "varying", "mixing"]

# The readiness of a lone covariate's line, and of its curves, in each role.
READINESS: dict[Role, tuple[float, float]] = {
    "location": (1.0, -4.5),
    "scale": (-2.0, -5.0),
    "hazard": (2.0, -3.0),
    # What a frame's location and scale have left for the hazard.
    "leftover hazard": (-4.0, -5.0),
    # An effect that changes along the response.
    "varying": (-3.5, -6.0),
    # The log odds of a mixture's components.
    "mixing": (2.0, -3.0),
}
# A size may be e⁶ times larger or smaller than its readiness suggests.
SIZE_SPREAD = 3.0
# The p terms of a kind share a size, and each departs from it by its own amount.
SHARED_SPREAD, OWN_SPREAD = 2.5, 1.0
# Those departures have heavy tails, since a few effects often dwarf the rest.
OWN_FREEDOM = 2.0
# The shared size is centred on a lone covariate's over p to this power. At 1 their sum would be as
# large as one; a little more keeps out noise where there is no effect at all.
MULTIPLICITY = 1.5
# Below this residual scale, in spreads of the response, a location is judged against the noise.
SMALL_NOISE = 0.4
# A mixture is tried if a frame spends this many effective parameters on correcting its law.
CORRECTED_EDF = 2.5
# The search for a size starts halfway from its readiness to this, at which a term is all but free.
# From lower it can miss modest effects, and from higher it can settle on fitting the noise.
_FREE = 7.0


def size(name: Hashable, readiness: float, events: float) -> Hyperparameter:
    """The log variance of a term."""
    least = -log(events)
    return Hyperparameter(name, least + readiness, SIZE_SPREAD, least + (readiness + _FREE) / 2)


@dataclass(frozen=True)
class Sizes:
    """The hyperparameters of the terms in one role, by kind.

    `terms` says among how many those of each kind were chosen, and `present` how many there are.

    If only a `share` of the terms has the role, they were picked for looking large. The size of
    the picked says little of their kind's, so each must then earn its own.
    """

    role: Role
    events: float
    terms: Mapping[str, int]
    present: Mapping[str, int]
    noise: float = 1.0
    share: float = 1.0

    @property
    def fade(self) -> Hyperparameter:
        """How far the log variance falls from one curve to the next rougher."""
        return Hyperparameter((self.role, "fade"), 1.3, 0.5, 0.7)

    def of(self, kind: str, term: Hashable, curved: bool) -> list[Hyperparameter]:
        """Those that sum to the log variance of a term's line, or of its smoothest curve."""
        readiness = READINESS[self.role][curved] + 2 * min(log(self.noise / SMALL_NOISE), 0)
        name = self.role, kind, curved
        if (count := self.terms[kind]) == 1:
            return [size((*name, term), readiness, self.events)]
        lone = size(name, readiness, self.events)
        # The search starts from a sum that is as small, so that it does not settle on the noise.
        mean, initial = (
            value - MULTIPLICITY * log(among)
            for value, among in ((lone.mean, count), (lone.initial, self.present[kind]))
        )
        shared = Hyperparameter(name, mean, SHARED_SPREAD * self.share, initial)
        own = Hyperparameter((*name, term), 0.0, OWN_SPREAD, 0.0, OWN_FREEDOM)
        return [shared, own]
