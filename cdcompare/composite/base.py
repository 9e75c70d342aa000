"""What all fits that are built from other fits have in common."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cdcompare.distribution import FittedDistribution, Quantity
from cdcompare.distribution.bootstrap import holding, percentile_band
from cdcompare.distribution.broadcasting import Formula
from cdcompare.distribution.formulas import CUMULATIVE, cumulative_hazard
from cdcompare.distribution.shared_bands import shared_band
from cdcompare.distribution.summaries import Question, area_under_survival
from cdcompare.distribution.tabulated import CURVES_AT_ONCE
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import blocks
from cdcompare.smoothing.bands import band_of_survival


class Composite(FittedDistribution):
    """A fit made of other fits. It shows the public attributes of the `_main` one."""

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

    def _hazard_variance(self, x: Floats) -> tuple[Floats, Floats]:
        """Some times from the start on, with one on each side of a heap, and the variance there."""
        raise NotImplementedError

    def _band(self, quantity: Quantity, y: Floats, x: Floats, level: float) -> Floats:
        def survival(y: Floats, x: Floats) -> Floats:
            return np.where(y < self.start, 1 - self._mass_below(x), self._sf(self._clip(y), x))

        def errors(x: Floats) -> tuple[Floats, Floats]:
            knots, variance = self._hazard_variance(x)
            return knots, relative_error(variance, self._sf(knots, x))

        ends = falling_band(survival, errors, y, x, level)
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
        analytic = [q for q in quantities if q in CUMULATIVE and self.band_kind(q) == "analytic"]
        bands = super()._bands(analytic, y, x, level, replicates, seed)
        if drawn := [name for name in quantities if name not in analytic]:
            ensemble = self._band_ensemble(replicates, seed)
            for name in drawn:
                ends = self._by_draws(Question(self, name), ensemble, percentile_band, level, y, x)
                bands[name] = holding(self._value(name, y, x), ends)
        return bands


def relative_error(variance: Floats, survival: Floats) -> Floats:
    """That of a cumulative hazard with this variance."""
    error: Floats = np.sqrt(np.maximum(variance, 0))
    return error / np.maximum(cumulative_hazard(survival), 1e-100)


def falling_band(
    curve: Formula,
    errors: Callable[[Floats], tuple[Floats, Floats]],
    y: Floats,
    x: Floats,
    level: float,
) -> Floats:
    """The band of a curve such as survival, from the `errors` of minus its log at some knots."""

    def by_row(y: Floats, x: Floats) -> Floats:
        ends = np.empty((*y.shape, 2))
        for rows in blocks(len(x), CURVES_AT_ONCE):
            knots, relative = errors(x[rows])
            # The curve is certain just before the first knot, where there may be a heap.
            knots = np.hstack([np.nextafter(knots[:, :1], -np.inf), knots])
            relative = np.insert(relative, 0, 0, axis=1)
            ends[rows] = band_of_survival(curve, y[rows], x[rows], knots, relative, level)
        return ends

    return shared_band(by_row, curve, y, x).clip(0, 1)
