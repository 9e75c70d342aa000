"""Bands and draws of an average over frames, from the first-order errors of its parts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import ndtri

from cdcompare.distribution.broadcasting import Formula
from cdcompare.distribution.ensemble import Ensemble
from cdcompare.distribution.formulas import CUMULATIVE, Formulas, Quantity, cumulative_hazard
from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.numerics.interpolation import search_rows
from cdcompare.smoothing.frame import Frame
from cdcompare.smoothing.uncertainty import Source

# Past the last knot, each curve goes on for this much more cumulative hazard.
_BEYOND = 1000.0


class Part(Protocol):
    """A fit made in one frame. Its methods take increasing knots (k, K) and k design rows."""

    @property
    def frame(self) -> Frame: ...

    def curves(self, y: Floats, x: Floats) -> tuple[Floats, Floats]:
        """The density and the survival function."""

    def sources(self, y: Floats, x: Floats, survival: Floats) -> list[Source]:
        """The independent errors of the log-hazard."""


class Sketch(NamedTuple):
    """One part's hazard and cumulative hazard at a few knots, and the sources of their error."""

    hazard: Floats
    cumulative: Floats
    sources: list[Source]


def _factors(changes: Floats) -> Floats:
    """exp(asinh): it leaves moderate errors alone, and stops large ones growing exponentially."""
    changes = changes.clip(-1e15, 1e15)  # Their squares must fit in single precision.
    factors: Floats = np.sqrt(1 + changes * changes)
    factors += changes
    return factors


def relative_errors(
    quantity: Quantity, weights: Sequence[float], sketches: Sequence[Sketch]
) -> Floats:
    """Standard errors over values, from the spread both within and between the frames.

    For "sf" and "cdf", they are those of the cumulative hazard.
    """
    shares = np.reshape(weights, (-1, 1, 1))
    values, within = np.stack([_spread(quantity, sketch) for sketch in sketches], axis=1)
    mean = np.maximum((shares * values).sum(axis=0), 1e-150)
    errors: Floats = np.sqrt((shares * (within + (values - mean) ** 2)).sum(axis=0)) / mean
    return errors


def hazard_covariance(
    survival: Formula,
    y: Floats,
    x: Floats,
    knots: Floats,
    weights: Sequence[float],
    sketches: Sequence[Sketch],
) -> Floats:
    """The (k, m, m) covariance of the cumulative hazard, within and between the frames."""
    clock = _Clock(survival, knots, y, x)
    mean = np.average([sketch.cumulative for sketch in sketches], 0, weights)
    scale = (clock.at_knots - clock.at_knots[:, :1]) / np.maximum(mean, 1e-150)
    covariance = np.zeros((*knots.shape, knots.shape[1]))
    for weight, sketch in zip(weights, sketches, strict=True):
        gradients = _gradients("sf", sketch)
        away = (sketch.cumulative - mean)[..., None]
        weighted = np.concatenate([*map(Source.times_triangle, sketch.sources, gradients), away], 2)
        covariance += weight * (weighted @ np.concatenate([*gradients, away], 2).mT)
    reading = clock.read(np.eye(knots.shape[1]) * scale[:, None])[0] - clock.at_knots[:, :1, None]
    return np.asarray(reading @ (covariance + covariance.mT) @ reading.mT / 2)


def _spread(quantity: Quantity, sketch: Sketch) -> tuple[Floats, Floats]:
    hazard, cumulative, sources = sketch
    value = {"hazard": hazard, "pdf": hazard * np.exp(-cumulative)}.get(quantity, cumulative)
    value, variance = np.minimum(value, 1e100), np.zeros(hazard.shape)
    for source, gradient in zip(sources, _gradients(quantity, sketch), strict=True):
        variance += np.vecdot(source.times_triangle(gradient), gradient)
    return value, np.maximum(variance, 0) * (1 if quantity in CUMULATIVE else value**2)


def _gradients(quantity: Quantity, sketch: Sketch) -> list[Floats]:
    """In each source's weights: those of the cumulative hazard, or of the others' logs."""
    hazard, cumulative, sources = sketch
    gradient = profiles = np.concatenate([source.profiles for source in sources], axis=2)
    if quantity != "hazard":
        gradient = _integrals(profiles, hazard, cumulative)
    if quantity == "pdf":
        gradient = profiles - gradient
    cuts = np.cumsum([source.profiles.shape[2] for source in sources[:-1]], dtype=np.intp)
    return np.split(gradient, cuts, axis=2)


def _integrals(profiles: Floats, hazard: Floats, cumulative: Floats) -> Floats:
    """Each profile's integral against the cumulative hazard, up to every knot."""
    steps, shares = np.diff(cumulative)[..., None], _centroids(hazard)
    weights = np.concatenate([steps * (1 - shares), steps * shares], axis=2)
    integrals = np.empty((profiles.shape[1], len(profiles), profiles.shape[2]))
    integrals[0] = profiles[:, 0] * cumulative[:, :1]
    # Knot by knot the arrays stay in cache, and `cumsum` is slow along a middle axis.
    for j, integral in enumerate(integrals[1:]):
        np.einsum("kc,kcq->kq", weights[:, j], profiles[:, j : j + 2], out=integral)
        integral += integrals[j]
    return integrals.transpose(1, 0, 2)


def _centroids(hazard: Floats) -> Floats:
    """About how far through each cell its hazard is centred, as (k, cells, 1)."""
    roots = np.sqrt(np.minimum(hazard, 1e300) + 1e-300)[..., None]
    shares: Floats = roots[:, 1:] / (roots[:, :-1] + roots[:, 1:])
    return shares


def band(
    fit: Formulas,
    quantity: Quantity,
    y: Floats,
    x: Floats,
    knots: Floats,
    errors: Floats,
    level: float,
) -> Floats:
    """A band that is symmetric in the log of the hazard, the density or the cumulative hazard."""
    if quantity not in CUMULATIVE:
        at_y = np.array([np.interp(*row) for row in zip(y, knots, errors, strict=True)])
        return np.moveaxis(fit._value(quantity, y, x) * _reach(at_y, level), 0, -1)
    survival = band_of_survival(fit._sf, y, x, knots, errors, level)
    return survival if quantity == "sf" else 1 - survival[..., ::-1]


def band_of_survival(
    survival: Formula, y: Floats, x: Floats, knots: Floats, errors: Floats, level: float
) -> Floats:
    """The band of any falling curve, from the relative `errors` of minus its log at the knots."""
    clock = _Clock(survival, knots, y, x)
    lower, upper = (clock.at_knots - clock.at_knots[:, :1]) * _reach(errors, level)
    # The cumulative hazard never falls, so a bound at one time holds on one side of it.
    lower = np.maximum.accumulate(lower, axis=1)
    upper = np.minimum.accumulate(upper[:, ::-1], axis=1)[:, ::-1]
    ends = np.exp(-clock.read(np.stack([upper, lower], axis=-1))[0])
    return np.where(ends > 1e-299, ends, 0)  # `cumulative_hazard` is finite at 0.


def _reach(errors: Floats, level: float) -> Floats:
    """The factors from a value to the lower and the upper end of its band."""
    upper = _factors(ndtri((1 + level) / 2) * errors)
    return np.stack([1 / upper, upper])


class _Clock:
    """Reads a curve between the knots as linear in the cumulative hazard of `survival`."""

    def __init__(self, survival: Formula, knots: Floats, y: Floats, x: Floats) -> None:
        both = cumulative_hazard(survival(np.hstack([knots, y]), x))
        self.at_knots, at_y = both[:, : knots.shape[1]], both[:, knots.shape[1] :]
        ticks = np.hstack([self.at_knots, self.at_knots[:, -1:] + _BEYOND])
        self._cell = np.maximum(search_rows(knots, y) - 1, 0)
        start, end = (np.take_along_axis(ticks, i, axis=1) for i in (self._cell, self._cell + 1))
        self._length = np.maximum(end - start, 1e-12)
        self._share = np.clip((at_y - start) / self._length, 0, 1)

    def read(self, curves: Floats) -> tuple[Floats, Floats]:
        """Cumulative hazards (k, knot, curve) at y, and their hazards over the fit's."""
        rows, last = np.arange(len(curves))[:, None], curves.shape[1] - 1
        start = curves[rows, self._cell]
        rise = curves[rows, np.minimum(self._cell + 1, last)] - start
        past = np.nonzero(self._cell == last)
        whole = (self.at_knots[:, -1:] - self.at_knots[:, :1])[past[0]]
        rise[past] = _BEYOND * (start[past] + 1e-9) / (whole + 1e-9)
        start += self.at_knots[:, :1, None] + self._share[..., None] * rise
        return start, rise / self._length[..., None]


@dataclass(frozen=True)
class TimeChanges(Ensemble):
    """Each draw picks a part by its weight, and multiplies that part's hazard by its own errors.

    `errors` has, for each part and each of its sources, the coefficients' errors in every draw.
    """

    fit: Formulas
    sketches: Callable[[Floats], tuple[Floats, list[Sketch]]]
    part: Ints
    errors: list[list[Floats]]

    @classmethod
    def of(
        cls,
        fit: Formulas,
        sketches: Callable[[Floats], tuple[Floats, list[Sketch]]],
        weights: Sequence[float],
        count: int,
        rng: np.random.Generator,
    ) -> TimeChanges:
        part = rng.choice(len(weights), count, p=weights)
        errors = [
            [s.coefficient_draws(count, rng) for s in one.sources]
            for one in sketches(fit._typical_row())[1]
        ]
        return cls(fit, sketches, part, errors)

    def __len__(self) -> int:
        return self.part.size

    def take(self, draws: slice) -> TimeChanges:
        errors = [[own[:, draws] for own in one] for one in self.errors]
        return replace(self, part=self.part[draws], errors=errors)

    def sf(self, y: Floats, x: Floats) -> Floats:
        return np.exp(-self._read(y, x)[0])

    def pdf(self, y: Floats, x: Floats) -> Floats:
        cumulative, ratio = self._read(y, x)
        return np.exp(-cumulative) * ratio * np.nan_to_num(self.fit._hazard(y, x))

    def hazard(self, y: Floats, x: Floats) -> Floats:
        return self._read(y, x)[1] * self.fit._hazard(y, x)

    def _read(self, y: Floats, x: Floats) -> tuple[Floats, Floats]:
        """The cumulative hazards at y, and the hazards over the fit's, on (draw, k, m)."""
        knots, sketches = self.sketches(x)
        # Knots past the last value that is asked about change nothing.
        needed = slice(int(search_rows(knots, y.max(axis=1, keepdims=True)).max()) + 1)
        clock, values = (
            _Clock(self.fit._sf, knots[:, needed], y, x),
            np.empty((2, len(self), *y.shape)),
        )
        for j, (sketch, errors) in enumerate(zip(sketches, self.errors, strict=True)):
            if (own := np.flatnonzero(self.part == j)).size:
                read = clock.read(_drawn_curves(sketch, [e[:, own] for e in errors], needed))
                values[0, own], values[1, own] = (np.moveaxis(a, -1, 0) for a in read)
        return values[0], values[1]


def _drawn_curves(sketch: Sketch, errors: list[Floats], knots: slice) -> Floats:
    """A part's cumulative hazard from the first of these knots, on (k, knot, draw)."""
    hazard, cumulative, sources = sketch
    profiles = np.concatenate([source.profiles[:, knots] for source in sources], axis=2)
    means = profiles[:, :-1] + np.diff(profiles, axis=1) * _centroids(hazard[:, knots])
    weights = np.concatenate(list(map(Source.weights, sources, errors)), axis=1, dtype=np.float32)
    factors = _factors(means.astype(np.float32) @ weights)
    steps = np.maximum(np.diff(cumulative[:, knots]), 0)
    curves = np.zeros((profiles.shape[1], len(steps), weights.shape[2]))
    for j, curve in enumerate(curves[1:]):
        np.multiply(factors[:, j], steps[:, j, None], out=curve)
        curve += curves[j]
    return curves.transpose(1, 0, 2)
