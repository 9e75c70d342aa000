"""What the fits that are built round one smooth fit have in common."""

from __future__ import annotations

from cdcompare.composite.base import Composite
from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution
from cdcompare.distribution.base import Fitter

_MOST_LISTED = 5


class Wrapper(Composite):
    """A fit round the method's own, `smooth`."""

    def __init__(
        self, data: Sample, estimator: Fitter | None, smooth: FittedDistribution, **limits: float
    ) -> None:
        super().__init__(data, estimator, **limits)
        self.smooth, self._takes_gaps = smooth, smooth._takes_gaps
        self._is_bayesian, self.grid = smooth._is_bayesian, smooth.grid

    @property
    def _main(self) -> FittedDistribution:
        return self.smooth

    @property
    def interactions(self) -> list[tuple[str, ...]]:
        return self.smooth.interactions

    def facts(self) -> dict[str, float | str]:
        listed = [f"{value:g}" for value in self._heaped_values()]
        more = f" and {len(listed) - _MOST_LISTED} more" if len(listed) > _MOST_LISTED else ""
        heaps = {"point_masses": ", ".join(listed[:_MOST_LISTED]) + more} if listed else {}
        return self.smooth.facts() | heaps
