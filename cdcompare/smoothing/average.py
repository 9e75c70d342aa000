"""The distribution that averages one method's fits over several frames."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from scipy.special import logit

from cdcompare.data.sample import Sample
from cdcompare.distribution import Curves, Quantity, TabulatedDistribution
from cdcompare.distribution.ensemble import Ensemble
from cdcompare.distribution.formulas import CUMULATIVE
from cdcompare.distribution.shared_bands import shared_band
from cdcompare.distribution.summaries import possible_range
from cdcompare.numerics.arrays import Bools, Floats, Ints
from cdcompare.numerics.blocks import blocks
from cdcompare.numerics.interpolation import search_rows
from cdcompare.numerics.latest import forget_latest, keeps_latest
from cdcompare.protocol import Estimator
from cdcompare.smoothing.bands import (
    Part,
    Sketch,
    TimeChanges,
    band,
    hazard_covariance,
    relative_errors,
)
from cdcompare.smoothing.choice import FrameChoice
from cdcompare.smoothing.terms import Curve, Interaction
from cdcompare.smoothing.tree_index import TreeIndex
from cdcompare.smoothing.uncertainty import Source

_LEAD_IN = np.geomspace(0.3, 0.01, 14)
_APPROACH = np.append(0, np.geomspace(1e-6, 0.45, _LEAD_IN.size))
_TAIL = np.linspace(0, 1, 25)[1:] ** 1.5 * 14
# Away from the data, the error of the log-hazard is half of what the trend has changed, and this
# much more for each whole range of the covariate.
_UNSEEN_DRIFT = 1.5
# Errors are found on this many cells. With several covariates every row pays for its own, so
# there are few, unless a narrow mode or an index can change the errors abruptly.
_LONE_CELLS, _ABRUPT_CELLS, _SEVERAL_CELLS = 96, 56, 28
# The error of the cumulative hazard is smoother, and these give it to within about 1%.
_CUMULATIVE_CELLS = 15

P = TypeVar("P", bound=Part)


class _PartCurves(NamedTuple):
    """For some rows: their whole design, and each part's density and survival at their knots."""

    design: Floats
    index_errors: list[Floats]
    knots: Floats
    curves: list[tuple[Floats, Floats]]


class FrameAverage(TabulatedDistribution, Generic[P]):
    """Σ weight × part, tabulated on knots that follow the heaviest part's frame.

    `frame_weights` has the weight of each frame that was tried.
    """

    _table_fineness = 10
    _takes_gaps = True

    def __init__(
        self,
        data: Sample,
        estimator: Estimator,
        choice: FrameChoice,
        parts: Sequence[P],
        weights: Floats,
    ) -> None:
        rows = choice.rows
        start = rows.lower if rows.below or rows.entry is not None else data.lower
        super().__init__(data, estimator, start=start, horizon=data.horizon)
        self.frame_weights = {
            part.frame.name: float(weight) for part, weight in zip(parts, weights, strict=True)
        }
        order = np.argsort(-weights, kind="stable")
        self._parts = [(float(weights[i]), parts[i]) for i in order if weights[i] > 0]
        simple = [part.frame for _, part in self._parts if part.frame.components is None]
        self._lead = (simple or choice.plain())[0]
        forget_latest(choice.effects)
        self._indices, self._below, self._rows_worth = (
            choice.indices,
            rows.below,
            float(rows.weights.sum()),
        )
        # With several covariates, every row that is asked about pays for its own knots.
        fineness, least = (5, 32) if len(data.covariates) > 1 else (self._table_fineness, 48)
        self._resolution = int(np.clip(fineness * data.n**0.25, least, 256))

    @property
    def interactions(self) -> list[tuple[str, ...]]:
        names, terms = self.schema.names, self._lead.effects.terms
        return [tuple(names[j] for j in t.columns) for t in terms if isinstance(t, Interaction)]

    def facts(self) -> dict[str, float | str]:
        weight, lead = self._parts[0]
        facts: dict[str, float | str] = {"frame": lead.frame.name, "frame_weight": weight}
        if pairs := self.interactions:
            facts["interactions"] = ", ".join(" × ".join(pair) for pair in pairs)
        if any(isinstance(index, TreeIndex) for index in self._indices.indices):
            facts["higher_orders"] = "boosted trees"
        return facts

    def band_kind(self, quantity: Quantity) -> str:
        return "analytic"

    def _mass_below(self, x: Floats) -> Floats:
        return np.full((len(x), 1), self._below if np.isfinite(self.start) else 0.0)

    def _covariate_grid(self) -> Floats:
        (term, *_), even = self._lead.effects.terms, self._lead.effects.axis(self._resolution + 1)
        return np.union1d(even, term.scale.unseen if isinstance(term, Curve) else [])

    def _off_grid(self, x: Floats) -> Bools:
        first, last = self._table[0][[0, -1]]
        off: Bools = ~((x[:, 0] >= first) & (x[:, 0] <= last))
        return off

    @keeps_latest
    def _by_part(self, x: Floats) -> _PartCurves:
        design, index_errors = self._indices(x)
        knots = self._response_knots(design)
        curves = [part.curves(knots, design) for _, part in self._parts]
        return _PartCurves(design, index_errors, knots, curves)

    def _curves(self, x: Floats) -> Curves:
        _, _, knots, curves = self._by_part(x)
        density, beyond = np.zeros(knots.shape), np.zeros(len(x))
        for (weight, _), (part_density, part_survival) in zip(self._parts, curves, strict=True):
            density += weight * part_density
            beyond += weight * part_survival[:, -1]
        if np.isfinite(self.horizon):
            return Curves(knots, density, self._below, (1 - self._below) * beyond)
        # What is left past the last knot decays at the hazard found there.
        span = knots[:, -1:] - knots[:, :1]
        left = np.maximum(beyond[:, None], 1e-300)
        length = np.clip(left / np.maximum(density[:, -1:], 1e-300), span / 1000, span)
        knots = np.hstack([knots, knots[:, -1:] + length * _TAIL])
        return Curves(knots, np.hstack([density, left / length * np.exp(-_TAIL)]), self._below)

    def _response_knots(self, design: Floats) -> Floats:
        """Knots even in the leading frame's position, from the start to the horizon."""
        limits = np.array([[self.start, self.horizon]])
        ends = np.broadcast_to(self._lead.position(limits, design), (len(design), 2))
        last = ends[:, 1:] if np.isfinite(self.horizon) else np.maximum(ends[:, :1] + 0.5, 1.1)
        first = np.maximum(ends[:, :1], np.minimum(-0.05, last - 0.5))
        steps = np.linspace(0, 1, 3 * self._resolution + 32)
        inner = first + (np.minimum(last, first + 2) - first) * steps
        knots: Floats = self._lead.response(np.hstack([first - _LEAD_IN, inner, last]), design)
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
        for frame in (part.frame for _, part in self._parts):
            if frame.components is not None:
                modes = frame.transform.inverse(frame.components.knots(design))
                knots = np.sort(np.hstack([knots, np.clip(modes, self.start, self.horizon)]))
        return knots

    def _band(self, quantity: Quantity, y: Floats, x: Floats, level: float) -> Floats:
        by_row, value = partial(self._band_by_row, quantity, level), partial(self._value, quantity)
        return shared_band(by_row, value, y, x).clip(*possible_range(quantity))

    def _band_by_row(self, quantity: Quantity, level: float, y: Floats, x: Floats) -> Floats:
        ends = np.empty((*y.shape, 2))
        sketch = self._cumulative_sketches if quantity in CUMULATIVE else self._sketches
        for rows in blocks(len(x), self._rows_at_once):
            knots, sketches = sketch(x[rows])
            errors = relative_errors(quantity, [w for w, _ in self._parts], sketches)
            ends[rows] = band(self, quantity, y[rows], x[rows], knots, errors, level)
        # Where the fit sees no mass, the data still cannot rule out part of one row's.
        doubt = np.array([-0.5, 0.5]) / self._rows_worth
        if quantity not in CUMULATIVE:
            return np.asarray(np.clip(ends + doubt / self.schema.span, 0, None))
        return np.asarray(np.clip(ends + doubt, 0, 1))

    def _hazard_covariance(self, y: Floats, x: Floats) -> Floats:
        knots, sketches = self._cumulative_sketches(x)
        return hazard_covariance(self._sf, y, x, knots, [w for w, _ in self._parts], sketches)

    def _ensemble(self, count: int, rng: np.random.Generator) -> Ensemble:
        return TimeChanges.of(self, self._sketches, [w for w, _ in self._parts], count, rng)

    @keeps_latest
    def _cumulative_sketches(self, x: Floats) -> tuple[Floats, list[Sketch]]:
        return self._sketches(x, _CUMULATIVE_CELLS)

    def _sketches(self, x: Floats, cells: int = _SEVERAL_CELLS) -> tuple[Floats, list[Sketch]]:
        """A few knots for each row, and each part's curves and sources of error on them."""
        design, index_errors, knots, curves = self._by_part(x)
        passed = 1 - np.average([own for _, own in curves], 0, [w for w, _ in self._parts])
        abrupt = index_errors or any(part.frame.components for _, part in self._parts)
        cells = _LONE_CELLS if x.shape[1] <= 1 else _ABRUPT_CELLS if abrupt else cells
        few = _spread_over(passed, cells)
        knots, (seen, distance) = knots[few], self._lead.effects.nearest_seen(design)
        doubts: list[tuple[Floats, Floats, Floats]] = [
            ((design + seen) / 2, np.ones((1, len(x))), _UNSEEN_DRIFT * distance)
        ]
        for j, errors in enumerate(index_errors, x.shape[1]):
            size, moved = np.linalg.norm(errors, axis=1) + 1e-300, design.copy()
            moved[:, j] += size
            doubts.append((moved, errors.T / size, 0 * size))
        sketches = []
        for (_, part), (density, survival) in zip(self._parts, curves, strict=True):
            survival = np.maximum(survival[few], 1e-300)
            sources = part.sources(knots, design, survival)
            if (components := part.frame.components) is not None:
                sources.append(components.source(part.frame.transform(knots), design))
            sketches.append(Sketch(density[few] / survival, -np.log(survival), sources))
        for moved, directions, drift in doubts:
            own = np.flatnonzero((np.abs(moved - design) > 0).any(axis=1))
            for (_, part), (hazard, _, sources) in zip(self._parts, sketches, strict=True):
                profiles = np.zeros((*knots.shape, 2))
                profiles[..., 1] = drift[:, None]
                if own.size:
                    other, left = part.curves(knots[own], moved[own])
                    change = np.log((other + 1e-300) / (left + 1e-300)) - np.log(
                        hazard[own] + 1e-300
                    )
                    profiles[own, :, 0] = change.clip(-4, 4)
                sources.append(Source(profiles, [directions], [2], np.ones(2 * len(directions))))
        return knots, sketches


def _spread_over(passed: Floats, cells: int) -> tuple[Ints, Ints]:
    """An index of a few of each row's knots: spread both evenly and by the mass `passed`."""
    passed = np.maximum.accumulate(passed, axis=1).clip(1e-3, 1 - 1e-3)
    length = logit(passed) / 10 + np.linspace(0, 1, passed.shape[1])
    wanted = length[:, :1] + (length[:, -1:] - length[:, :1]) * np.linspace(0, 1, cells + 1)
    return np.arange(len(passed))[:, None], search_rows(length[:, :-1], wanted - 1e-9)
