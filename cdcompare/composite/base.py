"""What all fits that are built from other fits have in common."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from cdcompare.distribution import FittedDistribution, Quantity
from cdcompare.distribution.bootstrap import holding, percentile_band
from cdcompare.distribution.formulas import CUMULATIVE, cumulative_hazard
from cdcompare.distribution.summaries import Question, area_under_survival
from cdcompare.numerics.arrays import Floats


class Composite(FittedDistribution):
    """A fit made of independent pieces. It shows the public attributes of the `_main` one."""

    @property
    @abstractmethod
    def _main(self) -> FittedDistribution: ...

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("smooth", "cause_specific", "raw"):
            raise AttributeError(name)
        return getattr(self._main, name)

    @property
    def has_posterior(self) -> bool:
        return self._main.has_posterior

    @property
    def _block(self) -> int:
        return self._main._block

    def band_kind(self, quantity: Quantity) -> str:
        return self._main.band_kind(quantity) if self.has_posterior else "bootstrap"

    def _cdf(self, y: Floats, x: Floats) -> Floats:
        return 1 - self._sf(y, x)

    def _mean(self, x: Floats) -> Floats:
        return area_under_survival(self, x)

    def _answers(self, x: Floats) -> Any:
        return self._main._answers(x)

    def _piece_bands(self, y: Floats, x: Floats, level: float) -> Floats:
        """(pieces, k, m, 2): the change in the cumulative hazard at each end of a piece's band."""
        raise NotImplementedError

    def _band(self, quantity: Quantity, y: Floats, x: Floats, level: float) -> Floats:
        """The pieces' reaches add in squares, on each side (Zou and Donner, 2008)."""
        changes, survival = self._piece_bands(y, x, level), self._sf(y, x)
        more = np.linalg.norm(np.maximum(changes.max(axis=-1), 0), axis=0)
        less = np.linalg.norm(np.minimum(changes.min(axis=-1), 0), axis=0)
        upper = np.exp(np.minimum(less - cumulative_hazard(survival), 0))
        ends = np.stack([survival * np.exp(-more), np.maximum(upper, survival)], axis=-1)
        return ends if quantity == "sf" else 1 - ends[..., ::-1]

    def _bands(
        self,
        quantities: Sequence[Quantity],
        y: Floats,
        x: Floats,
        level: float,
        replicates: int,
        seed: int,
    ) -> dict[Quantity, Floats]:
        joined = [q for q in quantities if q in CUMULATIVE and self.band_kind(q) == "analytic"]
        bands = super()._bands(joined, y, x, level, replicates, seed)
        if drawn := [name for name in quantities if name not in joined]:
            ensemble = self._band_ensemble(replicates, seed)
            for name in drawn:
                ends = self._by_draws(Question(self, name), ensemble, percentile_band, level, y, x)
                bands[name] = holding(self._value(name, y, x), ends)
        return bands


def survival_band(fit: FittedDistribution, y: Floats, x: Floats, level: float) -> Floats:
    """The (k, m, 2) ends, for a piece whose band is analytic."""
    return fit._bands(["sf"], y, x, level, replicates=0, seed=0)["sf"]
