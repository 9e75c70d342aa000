"""The frames that a sample suggests."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.posterior import Posterior
from cdcompare.numerics.scales import Asinh
from cdcompare.smoothing.components import Components, Layout
from cdcompare.smoothing.frame import Axis, Frame, Placement
from cdcompare.smoothing.modes import best_guess
from cdcompare.smoothing.regression import LOGISTIC_SD, Response
from cdcompare.smoothing.rows import Rows
from cdcompare.smoothing.structure import PILOT_ROWS, Pairs, Structure
from cdcompare.smoothing.transforms import FEW_EVENTS, transforms_for

_FEWEST_EVENTS_FOR_MODES = 30
# A mixture's components follow a lone covariate's line and first curves, or the strongest lines.
_COMPONENT_CURVES, _COMPONENT_LINES = 3, 6
_EXTREME_ROWS = 500


class FrameChoice:
    """The candidate frames by kind, for an estimator that may not need them all.

    Past a few thousand rows they are placed on an evenly thinned sample. An estimator's own terms
    in x mend the small error that this leaves. `rows` have the indices in their design.
    """

    def __init__(self, rows: Rows, interactions: Pairs = ()) -> None:
        self._transforms = transforms_for(rows, rows.thinned(PILOT_ROWS))
        self._structure = found = Structure(rows, self._transforms, interactions)
        self.rows, self.pilot = found.rows, found.pilot
        self.effects, self.indices = found.effects, found.indices
        self.located = [self._frame("location", scale, fit) for scale, fit in found.located.items()]

    def plain(self) -> list[Frame]:
        """The frames that do not depend on x."""
        return [self._frame("plain", scale, None) for scale in self._transforms]

    def scaled(self) -> list[Frame]:
        """The location–scale frames that have more evidence than their location frames."""
        found, frames = self._structure, []
        for scale, located in found.located.items():
            fit = found.regression(scale).fit_scale(located)
            if fit is not None and fit.log_evidence > located.log_evidence:
                frames.append(self._frame("location-scale", scale, fit))
        return frames

    def lead_of(self, frame: Frame) -> float:
        """How much more evidence a frame has than the location frame on its scale."""
        rival = next(own for own in self.located if own.transform is frame.transform)
        return (frame.log_evidence or 0.0) - (rival.log_evidence or 0.0)

    def mixed(self) -> list[Frame]:
        """The frame of a mixture of regressions, if the events seem to have several modes."""
        pilot, used = self.pilot, self._component_regressors()
        if pilot.events < _FEWEST_EVENTS_FOR_MODES:
            return []
        events = np.flatnonzero(pilot.event)[np.argsort(pilot.y[pilot.event], kind="stable")]
        y, straight = pilot.y[events], np.append(0, self.effects.roughness)[used] == 0
        regressors = self.effects.regressors(pilot.design)[np.ix_(used[straight], events)]
        guesses = {}
        for scale, transform in self._transforms.items():
            slopes = transform.slope(y)
            least = max(pilot.step * float(np.median(slopes)) / 2, 1e-5)
            if guess := best_guess(transform(y), regressors, least):
                guesses[scale] = guess._replace(score=guess.score + float(np.log(slopes).mean()))
        if not guesses:
            return []
        scale = max(guesses, key=lambda scale: guesses[scale].score)
        (lines, spreads, shares, _), transform = guesses[scale], self._transforms[scale]
        guessed = np.stack([lines[:, 0], np.log(spreads), np.log(shares)])
        initial = np.zeros((3, used.size, shares.size))
        initial[0, np.flatnonzero(straight)[1:]] = lines[:, 1:].T / spreads
        layout, response = (
            Layout(self.effects, used, guessed, 1 / len(pilot)),
            Response.of(pilot, transform),
        )
        fit = Components.of(layout, initial, response, pilot.design, pilot.events)
        frame = self._frame(f"{fit.count} modes", scale, None, fit)
        return [replace(frame, log_evidence=self._structure.log_evidence(scale, fit.posterior))]

    def imputed_rows(self) -> Rows:
        """The rows, each bracketed one placed in its interval by the best location regression."""
        rows = self.rows
        if not rows.bracketed.size:
            return rows
        frame, own, outcome = self._best_located, rows.bracketed, rows.outcome
        ends, design = np.column_stack([outcome.left, outcome.right])[own], rows.design[own]
        start, end = expit(LOGISTIC_SD * frame.residual(ends, design)).T
        u = logit(np.clip(start + rows.shares * (end - start), 1e-9, 1 - 1e-9)) / LOGISTIC_SD
        placed, y = frame.response(frame.axis.position(u)[:, None], design)[:, 0], rows.y.copy()
        y[own] = np.where(end - start > 1e-9, np.clip(placed, *ends.T), y[own])
        return replace(rows, outcome=outcome.with_times(y, outcome.event))

    @property
    def log_odds_ratios(self) -> Floats:
        """The effects on the odds of an earlier event, by the best location regression."""
        placement = self._best_located.placement
        return -placement.location_coefficients[1:] / float(np.exp(placement.scale_coefficients[0]))

    @property
    def _best_located(self) -> Frame:
        return max(self.located, key=lambda frame: frame.log_evidence or 0.0)

    def _component_regressors(self) -> np.ndarray:
        effects = self.effects
        used = effects.leads & (effects.roughness <= _COMPONENT_CURVES * (effects.covariates == 1))
        unshrunk = np.array([effects.terms[j].kind == "unshrunk" for j in effects.owner], bool)
        size = np.abs(self._best_located.placement.location_coefficients[1:]) + 1e9 * unshrunk
        strongest = np.argsort(-size * used, kind="stable")[: min(used.sum(), _COMPONENT_LINES)]
        return np.append(0, 1 + np.sort(strongest))

    def _frame(
        self, kind: str, scale: str, fit: Posterior | None, components: Components | None = None
    ) -> Frame:
        evidence = None if fit is None else self._structure.log_evidence(scale, fit)
        placement, bare = Placement(self.effects, fit), Axis(Asinh(), 0, 1)
        frame = Frame(
            f"{kind} of {scale}", self._transforms[scale], placement, bare, evidence, components
        )
        return replace(frame, axis=self._axis(frame))

    def _axis(self, frame: Frame) -> Axis:
        pilot, rows = self.pilot, self.rows
        # The most extreme responses join the pilot, so that the axis covers them.
        parts = (
            [pilot]
            if len(pilot) == len(rows)
            else [pilot, rows[:_EXTREME_ROWS], rows[-_EXTREME_ROWS:]]
        )
        y, event, last_seen, design = (
            np.concatenate(columns)
            for columns in zip(
                *((p.y, p.event, p.outcome.last_seen, p.design) for p in parts), strict=True
            )
        )
        ends = [y, last_seen] if rows.bracketed.size else [y]
        residuals = [frame.residual(end[:, None], design)[:, 0] for end in ends]
        u, last = residuals[0], residuals[-1]
        bound = frame.residual(np.full((y.size, 1), rows.lower), design)
        typical = u[: len(pilot)][pilot.event | (pilot.event.sum() < FEW_EVENTS)]
        return Axis.around(typical, u[event].min(), last.max(), bound.min())
