"""The frames that a sample suggests."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cdcompare.numerics.laplace import Posterior
from cdcompare.smoothing.frame import Axis, Frame, Placement, Transform, centre_and_spread
from cdcompare.smoothing.gap import ClosedGap
from cdcompare.smoothing.regression import Regression
from cdcompare.smoothing.rows import Rows
from cdcompare.smoothing.terms import Effects

PILOT_ROWS = 8000
_FEW_EVENTS = 8


def candidate_frames(rows: Rows) -> list[Frame]:
    """Frames on y, and on log y if y is bounded below: plain, location and location–scale."""
    choice = FrameChoice(rows)
    return [*choice.plain(), *choice.located, *choice.scaled()]


class FrameChoice:
    """The candidate frames by kind, for an estimator that may not need them all.

    Past a few thousand rows they are placed on an evenly thinned sample. An estimator's own terms
    in x mend the small error that this leaves.
    """

    def __init__(self, rows: Rows) -> None:
        self._rows, self._pilot = rows, rows.thinned(PILOT_ROWS)
        pilot, count = self._pilot, len(rows.covariates)
        curves = min(max(int(3.5 * len(rows) ** 0.2), 4), 24)
        curves = curves if count == 1 else 5 if count <= 12 else 3
        self.effects = Effects.of(rows.covariates, pilot.design, curves)
        terms, event = self.effects.regressors(pilot.design), pilot.event.astype(float)
        self._transforms = dict(_transforms(rows, pilot))
        self._fits = {}
        for scale, transform in self._transforms.items():
            entry = None if pilot.entry is None else transform(pilot.entry)
            regression = Regression(self.effects, terms, transform(pilot.y), event, entry)
            self._fits[scale] = regression, regression.fit_location()
        self.located = [self._frame("location", s, fit) for s, (_, fit) in self._fits.items()]

    def plain(self) -> list[Frame]:
        """The frames that do not depend on x."""
        return [self._frame("plain", scale, None) for scale in self._transforms]

    def scaled(self) -> list[Frame]:
        """The location–scale frames, where the scale seems to vary."""
        fits = {s: regression.fit_scale(fit) for s, (regression, fit) in self._fits.items()}
        return [self._frame("location-scale", s, fit) for s, fit in fits.items() if fit]

    def _frame(self, kind: str, scale: str, fit: Posterior | None) -> Frame:
        transform, placement = self._transforms[scale], Placement(self.effects, fit)
        evidence, pilot = None, self._pilot
        if fit is not None:
            evidence = fit.log_evidence + float(np.log(transform.slope(pilot.y)) @ pilot.event)
        axis = _axis(transform, placement, pilot, self._rows)
        return Frame(f"{kind} of {scale}", transform, placement, axis, evidence)


def _transforms(rows: Rows, pilot: Rows) -> Iterator[tuple[str, Transform]]:
    typical = pilot.y[pilot.event] if pilot.event.sum() >= _FEW_EVENTS else pilot.y
    yield "y", Transform(*centre_and_spread(typical))
    origin = 0.0 if rows.lower >= 0 else rows.lower
    if np.isfinite(origin):
        # Near the origin a log scale resolves ever finer detail, so it must stop short of it: at
        # the rounding step, or else a little under the least time.
        if pilot.y.min() < origin + rows.step / 2:
            origin -= rows.step / 2
        times = np.sort(pilot.y[pilot.y > origin] - origin)
        least = max(times[0] / 3, times[times.size // 2] * 1e-9) * len(pilot) / len(rows)
        floor = max(least, rows.step / 4)
        logarithm = Transform(origin=origin, floor=floor)
        centre, spread = centre_and_spread(logarithm(typical))
        yield "log y", replace(logarithm, centre=centre, spread=spread)
    if gap := ClosedGap.of(typical):
        yield "y with its gap closed", Transform(*centre_and_spread(gap(typical)), gap=gap)


def _axis(transform: Transform, placement: Placement, pilot: Rows, rows: Rows) -> Axis:
    # The most extreme responses join the pilot, so that the axis covers them.
    parts = [pilot] if len(pilot) == len(rows) else [pilot, rows[:500], rows[-500:]]
    y = np.concatenate([part.y for part in parts])[:, None]
    event = np.concatenate([part.event for part in parts])
    location, scale = placement(np.concatenate([part.design for part in parts]))
    u = ((transform(y) - location) / scale)[:, 0]
    bound = ((transform(np.array(rows.lower)) - location) / scale).min()
    return Axis.around(
        u[: len(pilot)][pilot.event | (pilot.event.sum() < _FEW_EVENTS)],
        u[event].min(),
        u.max(),
        bound,
    )
