"""The scales on which the response may be modelled: its own, and its logarithm."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cdcompare.numerics.arrays import Floats
from cdcompare.smoothing.rows import Rows

# With fewer events than this, the censored rows help to show where the data lie.
FEW_EVENTS = 8


def centre_and_spread(values: Floats) -> tuple[float, float]:
    """The median, and a robust match for the standard deviation."""
    ordered = np.sort(values)
    tenth, quarter = ordered.size // 10, ordered.size // 4
    wide, narrow = ordered[-1 - tenth] - ordered[tenth], ordered[-1 - quarter] - ordered[quarter]
    spread = min(wide / 2.56, narrow / 1.2) or ordered.std() or 1.0
    return float(ordered[ordered.size // 2]), float(spread)


@dataclass(frozen=True)
class Transform:
    """T(y), standardised: y, or log(y − `origin`) continued as a line below `floor`."""

    centre: float = 0.0
    spread: float = 1.0
    origin: float | None = None
    floor: float = 0.0

    def __call__(self, y: Floats) -> Floats:
        if self.origin is not None:
            distance = y - self.origin
            y = np.log(np.maximum(distance, self.floor)) + np.minimum(distance / self.floor - 1, 0)
        return (y - self.centre) / self.spread

    def inverse(self, value: Floats) -> Floats:
        plain = self.centre + self.spread * value
        if self.origin is None:
            return plain
        least = np.log(self.floor)
        distance: Floats = np.exp(plain.clip(least, 200)) + self.floor * np.minimum(
            plain - least, 0
        )
        return self.origin + distance

    def levelled(self, y: Floats) -> Floats:
        """Where to read a density for y: it is taken as level below the floor."""
        return y if self.origin is None else np.maximum(y, self.origin + self.floor)

    def slope(self, y: Floats) -> Floats:
        if self.origin is None:
            return np.full(y.shape, 1 / self.spread)
        distance: Floats = np.maximum(y - self.origin, self.floor)
        return 1 / (self.spread * distance)


def transforms_for(rows: Rows, pilot: Rows) -> dict[str, Transform]:
    """The transforms by name: y, and log y if it is bounded below."""
    typical = pilot.y[pilot.event] if pilot.event.sum() >= FEW_EVENTS else pilot.y
    transforms = {"y": Transform(*centre_and_spread(typical))}
    origin = 0.0 if rows.lower >= 0 else rows.lower
    if np.isfinite(origin):
        # Near the origin a log scale resolves ever finer detail, so it must stop short of it, a
        # little under the least time.
        times = np.sort(pilot.y[pilot.y > origin] - origin)
        least = max(times[0] / 3, times[times.size // 2] * 1e-9) * len(pilot) / len(rows)
        logarithm = Transform(origin=origin, floor=least)
        centre, spread = centre_and_spread(logarithm(typical))
        transforms["log y"] = replace(logarithm, centre=centre, spread=spread)
    return transforms
