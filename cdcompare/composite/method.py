"""The steps from any sample to the plain one that a method's own maths takes, and back."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from cdcompare.composite.coarsening import Coarsening, is_coarse, spread_in_cells
from cdcompare.composite.competing import CompetingFit, cause_specific_samples
from cdcompare.composite.heaps import Heaps, stand_apart
from cdcompare.composite.point_masses import PointMassFit
from cdcompare.composite.rounded import RoundedFit
from cdcompare.data.covariates import Covariate
from cdcompare.data.sample import Sample
from cdcompare.data.schema import filled
from cdcompare.distribution import FittedDistribution
from cdcompare.protocol import Capabilities


class Method(ABC):
    """An estimator whose `_fit` sees one cause, a continuous response and only what it can take.

    Attributes
    ----------
    capabilities
        What `_fit` can take.
    """

    @property
    def _needs_continuous(self) -> bool:
        """False for a method whose law is meant for the recorded values as they stand."""
        return True

    @property
    def _chases_ties(self) -> bool:
        """False for a parametric method, to which the middle of a narrow cell is as good as any."""
        return True

    @property
    def _takes_cells(self) -> bool:
        """Whether `_fit` takes coarsely rounded rows as intervals."""
        return self.capabilities.intervals

    @property
    @abstractmethod
    def _name(self) -> str:
        """What a message calls the method."""

    @property
    @abstractmethod
    def capabilities(self) -> Capabilities: ...

    @abstractmethod
    def _fit(self, sample: Sample) -> FittedDistribution: ...

    def fit(self, sample: Sample, /) -> FittedDistribution:
        """Estimate the law of the response given the covariates.

        Parameters
        ----------
        sample
            The data. A feature that the method cannot use raises `UnsupportedSampleError`.

        Returns
        -------
        FittedDistribution
        """
        self.capabilities.admit(sample, self._name)
        sample = self._with_usable_covariates(sample)
        if not sample.causes:
            return self._fit_one_cause(sample)
        return CompetingFit(
            sample, self, list(map(self._fit_one_cause, cause_specific_samples(sample)))
        )

    def _with_usable_covariates(self, sample: Sample) -> Sample:
        """An outlying value is a gap if its row has other covariates; otherwise the row goes."""
        takes_gaps, design = self.capabilities.gaps, sample.design
        if sample.outlying.any():
            if len(sample.covariates) > 1:
                design = np.where(sample.outlying, np.nan, design)
            else:
                sample = sample.take(~sample.outlying[:, 0])
                design = sample.design
        design = design if takes_gaps else filled(sample.covariates, design)
        if design is sample.design:
            return sample
        covariates = list(map(Covariate.observed_at, sample.covariates, design.T))
        return sample.with_covariates(covariates, design)

    def _fit_one_cause(self, sample: Sample) -> FittedDistribution:
        if not self._needs_continuous or not stand_apart(sample).any():
            return self._fit_as_recorded(sample)
        heaps, rest = Heaps.of(sample, self.capabilities)
        return PointMassFit(sample, self, self._fit_as_recorded(rest), heaps)

    def _fit_as_recorded(self, sample: Sample) -> FittedDistribution:
        if not self._needs_continuous or not sample.recording.tied:
            return self._fit_continuous(sample)
        coarsening = Coarsening.of(sample)
        return RoundedFit(sample, self, self._fit_continuous(coarsening.latent(sample)), coarsening)

    def _fit_continuous(self, sample: Sample) -> FittedDistribution:
        return self._fit(self._as_fitted(sample))

    def _as_fitted(self, sample: Sample) -> Sample:
        if sample.rounding and not (self._takes_cells and is_coarse(sample)):
            return spread_in_cells(sample, self._chases_ties)
        return sample
