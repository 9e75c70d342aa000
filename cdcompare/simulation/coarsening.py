"""How a simulated time is written down: rounded, or as the visits on either side of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cdcompare.data.responses import CELL_STARTS
from cdcompare.numerics.arrays import Floats
from cdcompare.simulation.laws import ask

# In steps: 0.3 is three steps of 0.1, whatever division says.
_ROUND_OFF = 1e-9
_MOST_VISITS = 10_000


@dataclass(frozen=True)
class Rounding:
    """To multiples of `step`: "up", "down" or to the "nearest"."""

    step: float
    direction: str

    def record(self, y: Any) -> Any:
        steps = np.asarray(y) / self.step
        if self.direction == "nearest":
            return np.round(steps) * self.step
        up = self.direction == "up"
        return (np.ceil(steps - _ROUND_OFF) if up else np.floor(steps + _ROUND_OFF)) * self.step

    def middle(self, value: Any) -> Any:
        """The middle of the times that are recorded as `value`."""
        return value + (CELL_STARTS[self.direction] + 0.5) * self.step

    def last_time(self, y: Any) -> Any:
        """The latest time whose record is at most y."""
        end = self.middle(Rounding(self.step, "down").record(y)) + self.step / 2
        return end if self.direction == "up" else end - 2 * _ROUND_OFF * self.step


def is_timetable(visits: Any) -> bool:
    return isinstance(visits, list | tuple | range | np.ndarray)


def are_visits(visits: Any) -> bool:
    if is_timetable(visits):
        return np.ndim(visits) == 1 and bool(np.isfinite(visits).all())
    return not np.isscalar(visits) and bool(ask(visits, "ppf", 0.0) >= 0)


def visits_around(
    y: Floats, start: Floats, visits: Any, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The last visit before each y, or -inf, and the first at or after it, or inf.

    `visits` is a timetable, or the law of the gaps between a row's visits, counted from `start`.
    """
    if is_timetable(visits):
        times = np.concatenate([[-np.inf], np.sort(visits), [np.inf]])
        following = np.searchsorted(times, y)
        return times[following - 1], times[following]
    before, after = np.full(y.size, -np.inf), start.copy()
    waiting = np.arange(y.size)
    for _ in range(_MOST_VISITS):
        after[waiting] += ask(visits, "ppf", rng.random(waiting.size))
        waiting = waiting[after[waiting] < y[waiting]]
        if not waiting.size:
            return before, after
        before[waiting] = after[waiting]
    raise ValueError(f"A row needs over {_MOST_VISITS:,} visits. Space them out, or end follow_up.")
