"""Many draws of a fit, as curves on plain arrays. Every summary of them is made from these."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cdcompare.distribution.formulas import Formulas
from cdcompare.numerics.arrays import Floats


class Ensemble(ABC):
    """Each formula takes what the fit's own does, and gives its values on (draw, k, m).

    A draw is one whole law: it is the same whichever rows and values are asked about.
    """

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, draws: slice) -> Ensemble:
        """Some of the draws."""

    @abstractmethod
    def sf(self, y: Floats, x: Floats) -> Floats: ...

    @abstractmethod
    def pdf(self, y: Floats, x: Floats) -> Floats: ...

    def hazard(self, y: Floats, x: Floats) -> Floats:
        survival = self.sf(y, x)
        return self.pdf(y, x) / np.where(survival > 0, survival, np.nan)

    def incidence(self, y: Floats, x: Floats, cause: int) -> Floats:
        return 1 - self.sf(y, x)


@dataclass(frozen=True)
class Fits(Ensemble):
    """Separate fits, such as those of a bootstrap. Past its own horizon, each one stays level."""

    fits: Sequence[Formulas]

    def __len__(self) -> int:
        return len(self.fits)

    def take(self, draws: slice) -> Fits:
        return Fits(self.fits[draws])

    def sf(self, y: Floats, x: Floats) -> Floats:
        return np.stack(
            [np.where(y < fit.start, 1, fit._sf(fit._clip(y), fit._rows(x))) for fit in self.fits]
        )

    def pdf(self, y: Floats, x: Floats) -> Floats:
        return np.stack([fit._value("pdf", y, fit._rows(x)) for fit in self.fits])

    def hazard(self, y: Floats, x: Floats) -> Floats:
        return np.stack([fit._value("hazard", y, fit._rows(x)) for fit in self.fits])

    def incidence(self, y: Floats, x: Floats, cause: int) -> Floats:
        return np.stack([fit._incidence(fit._clip(y), fit._rows(x), cause) for fit in self.fits])
