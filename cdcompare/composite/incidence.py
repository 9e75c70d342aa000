"""A cause's cumulative incidence, from the survival curves of every cause's own hazard."""

from dataclasses import dataclass

import numpy as np

from cdcompare.data.recording import ROUND_OFF
from cdcompare.numerics.arrays import Floats

_NUDGE = 1e-6


@dataclass(frozen=True)
class Spans:
    """Spans with these `ends`, within which the causes' hazards keep their ratio.

    One that is no longer than an `instant` is a single jump.
    """

    ends: Floats
    instant: float

    def needed_for(self, y: Floats) -> int:
        """How many of the ends bear on the incidence at these times."""
        return max(int(np.searchsorted(self.ends, y.max(), "right")), 1)

    def incidence(self, at_ends: Floats, at_y: Floats, y: Floats, cause: int) -> Floats:
        """That at y, from every cause's own survival, on (cause, ..., k, end or m)."""
        times = self.ends[: self.needed_for(y)]
        ends = np.insert(at_ends[..., : times.size], 0, 1, axis=-1)
        starts = np.append(times[0], times)
        passed = np.searchsorted(times, y, "right")
        falls = self._fall(ends[..., :-1], ends[..., 1:], np.diff(starts), cause)
        totals = np.cumsum(np.insert(falls, 0, 0, axis=-1), axis=-1)
        index = np.broadcast_to(passed, at_y.shape)
        begun = np.take_along_axis(ends, index, axis=-1)
        # On a grid, nothing changes between one value and the next.
        instants = np.floor((y - starts[passed]) / self.instant + ROUND_OFF)
        rest = self._fall(begun, at_y, instants * self.instant, cause)
        incidence: Floats = np.take_along_axis(totals, index[0], axis=-1) + rest
        return incidence

    def linearised(self, survivals: Floats, cause: int) -> tuple[Floats, Floats]:
        """The incidence (k, end), and its (cause, k, end, end) slopes in the cumulative hazards."""
        before = np.insert(survivals[..., :-1], 0, 1, axis=-1)
        widths = np.diff(self.ends, prepend=self.ends[0])
        falls = self._fall(before, survivals, widths, cause)
        nudges = np.exp(-_NUDGE * np.eye(len(survivals)))[..., None, None]
        nudged = np.stack([self._fall(before, survivals * own, widths, cause) for own in nudges])
        own = (nudged - falls) / _NUDGE
        # More hazard by the end of a span leaves less in the next one, and fewer rows to meet it.
        later = own - np.roll(own + falls, -1, axis=-1)
        slopes = later[..., None, :] * np.tri(widths.size)
        np.einsum("...ii->...i", slopes)[:] = own
        return np.cumsum(falls, axis=-1), slopes

    def _fall(self, before: Floats, after: Floats, width: Floats, cause: int) -> Floats:
        """The part of a fall in survival that is due to `cause`."""
        spared = (after / np.maximum(before, 1e-300)).clip(1e-300, 1)
        logs = np.log(spared) - 1e-300
        together = logs[cause] / logs.sum(axis=0) * (1 - spared.prod(axis=0))
        in_order = spared[:cause].prod(axis=0) * (1 - spared[cause])
        # At a single jump the causes act in their order, and over many they act together.
        single = self.instant / np.maximum(width, self.instant)
        fall: Floats = before.prod(axis=0) * (together + single * (in_order - together))
        return fall
