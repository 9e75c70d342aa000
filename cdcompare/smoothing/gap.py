"""A scale that closes a wide gap between two clusters, which would otherwise take up the axis."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from cdcompare.numerics.arrays import Floats

_RAMP = np.linspace(-16, 16, 257)


@dataclass(frozen=True, eq=False)
class ClosedGap:
    """y = z + a logistic step, tabulated. Within each cluster z is y, less a constant."""

    z: Floats
    y: Floats

    @classmethod
    def of(cls, values: Floats) -> ClosedGap | None:
        """The scale for these values, if a gap between two clusters is much of their range."""
        ordered = np.sort(values)
        side, stray = max(ordered.size // 20, 5), ordered.size // 100
        gaps = np.diff(ordered[side - 1 : 1 - side])
        if not gaps.size:
            return None
        gap, left = gaps.max(), ordered[side - 1 + gaps.argmax()]
        filled = ordered[-1 - stray] - ordered[stray] - gap
        if not 0 < filled < 1.7 * gap:
            return None
        # Enough of the gap is kept for the foot of the step to die out before either cluster.
        step = filled / 30
        kept = 2 * step * np.log(gap / step)
        z = left + kept / 2 + step * _RAMP
        return cls(z, z + (gap - kept) * expit(_RAMP))

    def __call__(self, y: Floats) -> Floats:
        return y - np.interp(y, self.y, self.y - self.z)

    def inverse(self, z: Floats) -> Floats:
        return z + np.interp(z, self.z, self.y - self.z)

    def slope(self, y: Floats) -> Floats:
        """dz/dy."""
        slopes = np.concatenate([[1.0], np.diff(self.z) / np.diff(self.y), [1.0]])
        return slopes[np.searchsorted(self.y, y)]
