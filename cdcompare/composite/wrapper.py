"""What the fits that are built round one smooth fit have in common."""

from __future__ import annotations

from typing import Any

from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution, Quantity
from cdcompare.distribution.base import Fitter
from cdcompare.distribution.summaries import area_under_survival
from cdcompare.numerics.arrays import Floats

_MOST_LISTED = 5


class Wrapper(FittedDistribution):
    """A fit round the method's own, `smooth`, whose public attributes it shows too."""

    def __init__(
        self, data: Sample, estimator: Fitter | None, smooth: FittedDistribution, **limits: float
    ) -> None:
        super().__init__(data, estimator, **limits)
        self.smooth, self._takes_gaps = smooth, smooth._takes_gaps
        self._is_bayesian, self.grid = smooth._is_bayesian, smooth.grid

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("smooth", "raw"):
            raise AttributeError(name)
        return getattr(self.smooth, name)

    @property
    def has_posterior(self) -> bool:
        return self.smooth.has_posterior

    @property
    def interactions(self) -> list[tuple[str, ...]]:
        return self.smooth.interactions

    def facts(self) -> dict[str, float | str]:
        listed = [f"{value:g}" for value in self._heaped_values()]
        more = f" and {len(listed) - _MOST_LISTED} more" if len(listed) > _MOST_LISTED else ""
        heaps = {"point_masses": ", ".join(listed[:_MOST_LISTED]) + more} if listed else {}
        return self.smooth.facts() | heaps

    def band_kind(self, quantity: Quantity) -> str:
        return self.smooth.band_kind(quantity)

    def _cdf(self, y: Floats, x: Floats) -> Floats:
        return 1 - self._sf(y, x)

    def _mean(self, x: Floats) -> Floats:
        return area_under_survival(self, x)

    def _answers(self, x: Floats) -> Any:
        return self.smooth._answers(x)
