"""The distribution that averages one method's fits over several frames."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Generic, Protocol, TypeVar

import numpy as np

from cdcompare.data.sample import Sample
from cdcompare.distribution import Curves, TabulatedDistribution
from cdcompare.numerics.arrays import Floats
from cdcompare.protocol import Estimator
from cdcompare.smoothing.frame import Frame
from cdcompare.smoothing.rows import Rows

_NEGLIGIBLE_WEIGHT = 0.02
_LEAD_IN = np.geomspace(0.3, 0.01, 14)
_APPROACH = np.append(0, np.geomspace(1e-6, 0.45, _LEAD_IN.size))
_TAIL = np.linspace(0, 1, 25)[1:] ** 1.5 * 14


class Component(Protocol):
    """A fit made in one frame."""

    @property
    def frame(self) -> Frame: ...

    def density(self, y: Floats, x: Floats) -> tuple[Floats, Floats]:
        """The (k, K) density of y at increasing knots, and the (k,) mass past the last one."""


C = TypeVar("C", bound=Component)


def frame_weights(log_scores: Floats) -> Floats:
    """Weights in proportion to exp(score), with those too small to matter set to zero."""
    weights = np.exp(log_scores - log_scores.max())
    weights[weights < _NEGLIGIBLE_WEIGHT] = 0
    normalised: Floats = weights / weights.sum()
    return normalised


class FrameMixture(TabulatedDistribution, Generic[C]):
    """Σ weight × component, tabulated on knots that follow the heaviest component's frame."""

    _table_fineness = 10

    def __init__(
        self,
        data: Sample,
        estimator: Estimator,
        rows: Rows,
        components: Sequence[C],
        weights: Floats,
    ) -> None:
        start = rows.lower if rows.below or rows.entry is not None else data.lower
        super().__init__(data, estimator, start=start, horizon=data.horizon)
        self.frame_weights = {
            part.frame.name: float(weight) for part, weight in zip(components, weights, strict=True)
        }
        order = np.argsort(-weights)
        self._parts = [(float(weights[i]), components[i]) for i in order if weights[i] > 0]
        self._lead = self._parts[0][1].frame
        self._below = rows.below
        self._resolution = int(np.clip(self._table_fineness * data.n**0.25, 48, 256))

    def facts(self) -> dict[str, float | str]:
        return {"frame": self._lead.name, "frame_weight": self._parts[0][0]}

    def _covariate_grid(self) -> Floats:
        return np.unique(self._lead.placement.effects.terms[0].scale.values(self._resolution + 1))

    def _curves(self, x: Floats) -> Curves:
        knots = self._response_knots(x)
        density, beyond = np.zeros(knots.shape), np.zeros(len(x))
        for weight, part in self._parts:
            part_density, part_beyond = part.density(knots, x)
            density += weight * part_density
            beyond += weight * part_beyond
        if np.isfinite(self.horizon):
            return Curves(knots, density, self._below, (1 - self._below) * beyond)
        # What is left past the last knot decays at the hazard found there.
        span = knots[:, -1:] - knots[:, :1]
        left = np.maximum(beyond[:, None], 1e-300)
        length = np.clip(left / np.maximum(density[:, -1:], 1e-300), span / 1000, span)
        knots = np.hstack([knots, knots[:, -1:] + length * _TAIL])
        return Curves(knots, np.hstack([density, left / length * np.exp(-_TAIL)]), self._below)

    def _response_knots(self, x: Floats) -> Floats:
        """Knots even in the leading frame's position, from the start to the horizon."""
        limits = np.array([[self.start, self.horizon]])
        ends = np.broadcast_to(self._lead.position(limits, x), (len(x), 2))
        last = ends[:, 1:] if np.isfinite(self.horizon) else np.maximum(ends[:, :1] + 0.5, 1.1)
        first = np.maximum(ends[:, :1], np.minimum(-0.05, last - 0.5))
        steps = np.linspace(0, 1, 3 * self._resolution + 32)
        inner = first + (np.minimum(last, first + 2) - first) * steps
        knots: Floats = self._lead.response(np.hstack([first - _LEAD_IN, inner, last]), x)
        knots = np.clip(knots, self.start, self.horizon)
        if np.isfinite(self.start):
            # A part on a log scale may soar at the start, so knots close in on it geometrically.
            near, second = np.split(knots[:, : _APPROACH.size + 1], [_APPROACH.size], axis=1)
            approach = self.start + (second - self.start) * _APPROACH
            np.copyto(near, approach, where=first <= ends[:, :1] + 1e-9)
        # A log scale never quite reaches the start, and rounding may just miss the horizon.
        knots[knots[:, 0] - self.start <= knots[:, _LEAD_IN.size] - knots[:, 0], 0] = self.start
        if np.isfinite(self.horizon):
            knots[:, -2:] = np.where(last - first < 2, self.horizon, knots[:, -2:])
            knots[:, -1] = self.horizon
        return knots
