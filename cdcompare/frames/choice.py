"""The frames that a sample suggests."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cdcompare.frames.effects import Effects
from cdcompare.frames.frame import Axis, Frame, Placement, Transform, centre_and_spread
from cdcompare.frames.regression import fit_placements
from cdcompare.frames.rows import Rows

PILOT_ROWS = 8000
_FEW_EVENTS = 8


def candidate_frames(rows: Rows) -> list[Frame]:
    """Frames on y, and on log y if y is bounded below: plain, location and location–scale.

    Past a few thousand rows they are placed on an evenly thinned sample. An estimator's own terms
    in x mend the small error that this leaves.
    """
    pilot = rows.thinned(PILOT_ROWS)
    count = len(rows.covariates)
    curves = int(np.clip(3.5 * len(rows) ** 0.2, 4, 24)) if count == 1 else 5 if count <= 12 else 3
    effects = Effects.of(rows.covariates, pilot.design, curves)
    matrix = effects.matrix(pilot.design)
    frames = []
    for scale, transform in _transforms(rows, pilot):
        response = transform(pilot.y)
        entry = None if pilot.entry is None else transform(pilot.entry)
        fits = {"plain": None, **fit_placements(effects, matrix, response, pilot.event, entry)}
        jacobian = float(np.log(transform.slope(pilot.y[pilot.event])).sum())
        for kind, fit in fits.items():
            placement = Placement(effects, fit)
            axis = _axis(transform, placement, pilot, rows)
            evidence = None if fit is None else fit.log_evidence + jacobian
            frames.append(Frame(f"{kind} of {scale}", transform, placement, axis, evidence))
    return frames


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
