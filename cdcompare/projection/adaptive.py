"""The default projection estimator."""

from dataclasses import dataclass

from cdcompare.distribution import FittedDistribution
from cdcompare.projection.published import PublishedProjection
from cdcompare.sample import Sample


@dataclass(frozen=True)
class AdaptiveProjection:
    """A penalised projection that needs no constant from the user."""

    published = PublishedProjection

    def fit(self, sample: Sample, /) -> FittedDistribution:
        return PublishedProjection("piecewise_polynomial").fit(sample)
