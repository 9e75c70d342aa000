"""What SplineHazard returns."""

from collections.abc import Sequence

from cdcompare.data.sample import Sample
from cdcompare.numerics.arrays import Floats
from cdcompare.protocol import Estimator
from cdcompare.smoothing.average import FrameAverage
from cdcompare.smoothing.choice import FrameChoice
from cdcompare.spline_hazard.framed_hazard import FramedHazard


class SplineHazardFit(FrameAverage[FramedHazard]):
    """The fit of `SplineHazard()`. Its draws are from Laplace's approximation to its posterior."""

    def __init__(
        self,
        data: Sample,
        estimator: Estimator,
        choice: FrameChoice,
        parts: Sequence[FramedHazard],
        weights: Floats,
    ) -> None:
        super().__init__(data, estimator, choice, parts, weights)
        self._events, self._is_bayesian = choice.rows.events, data.outcome.independent

    def facts(self) -> dict[str, float | str]:
        edf = sum(weight * part.edf for weight, part in self._parts)
        return super().facts() | {"degrees_of_freedom": edf, "effective_sample_size": self._events}
