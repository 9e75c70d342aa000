"""Which frames get a series: the most promising first, and the rest only while they could help."""

from __future__ import annotations

from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import blocks
from cdcompare.projection.adaptive import priors
from cdcompare.projection.adaptive.series import Series
from cdcompare.projection.adaptive.sharpening import scale_scores, sharpen
from cdcompare.projection.adaptive.solver import Problem, Solver
from cdcompare.smoothing.choice import FrameChoice
from cdcompare.smoothing.frame import Frame
from cdcompare.smoothing.priors import CORRECTED_EDF
from cdcompare.smoothing.reference import ReferenceLaw, fit_reference
from cdcompare.smoothing.rows import Rows
from cdcompare.smoothing.weighing import HOPELESS, Scored, hopeless_lag

_by_score = attrgetter("score")


class _Fit(NamedTuple):
    """A series, its penalised log-likelihood, and the log-likelihood that it adds to its law."""

    series: Series
    score: float
    gain: float

    @property
    def corrected(self) -> bool:
        return self.series.edf - self.series.frame.edf > CORRECTED_EDF


@dataclass(frozen=True)
class _Candidate:
    """A frame with its reference law, the rows' t and dt/dy, and its score with no series."""

    frame: Frame
    reference: ReferenceLaw
    t: Floats
    slope: Floats
    score: float

    @classmethod
    def of(cls, rows: Rows, frame: Frame) -> _Candidate:
        t, slope = _located(rows, frame)
        reference = fit_reference(frame, t, rows)
        score = _reference_score(rows, reference, t, slope)[1]
        return cls(frame, reference, t, slope, score - priors.COST_OF_A_PARAMETER * frame.edf)


def search_frames(problem: Problem, choice: FrameChoice) -> list[Scored[Series]]:
    """The series in each frame that was worth a try, and their penalised log-likelihoods."""
    fits = _Search(problem, choice).run()
    return [Scored(fit.series, fit.score, _by_row(fit.series, problem.rows)) for fit in fits]


class _Search:
    """Once the best law needs no correction, a frame far behind could at most catch up with it."""

    def __init__(self, problem: Problem, choice: FrameChoice) -> None:
        self._problem, self._choice, self._rows = problem, choice, problem.rows
        self._terms, self._lag = (
            choice.effects.regressors(problem.rows.design),
            hopeless_lag(problem.rows),
        )
        self._fits: list[_Fit] = []

    def run(self) -> list[_Fit]:
        first, *others = located = self._ranked(self._choice.located)
        self._try(first)
        lead, with_scale = self._best, max(map(self._promise_of_a_scale, located)) - first.score
        # Modes are sought at once, unless a changing scale would explain most of the misfit.
        if modes_first := lead.corrected and with_scale < lead.gain / 2:
            self._try_a_mixture()
            if self._settled and self._best.score > lead.score + 2 * self._lag:
                return self._fits
        # The unimodal frames are judged among themselves, since one may yet overtake a mixture.
        mixtures, self._fits = self._fits[1:], [lead]
        if with_scale > 0 or not self._settled:
            others = self._ranked(self._choice.scaled()) + others
        for candidate in others:
            if not self._settled or candidate.score > self._best.score - HOPELESS:
                self._try(candidate)
        # In a plain frame every effect is shrunk, which an effect of interest must not be.
        covariates = self._rows.covariates
        if covariates and not self._settled and not any(c.of_interest for c in covariates):
            self._try(_Candidate.of(self._rows, self._choice.plain()[-1]))
        if self._best.corrected and not modes_first:
            self._try_a_mixture()
        return self._fits + mixtures

    @property
    def _best(self) -> _Fit:
        return max(self._fits, key=_by_score)

    @property
    def _settled(self) -> bool:
        return self._best.gain < priors.SLIGHT_GAIN

    def _ranked(self, frames: list[Frame]) -> list[_Candidate]:
        return sorted((_Candidate.of(self._rows, f) for f in frames), key=_by_score, reverse=True)

    def _promise_of_a_scale(self, candidate: _Candidate) -> float:
        """About what the candidate would score with one effect in its scale."""
        frame, effects = candidate.frame, self._choice.effects
        scores = scale_scores(frame, candidate.reference, candidate.t, self._rows, self._terms)
        gains = scores / 2 - priors.COST_OF_A_PARAMETER * (1 + effects.roughness)
        return candidate.score + float(gains[effects.leads].max(initial=-np.inf))

    def _try_a_mixture(self) -> None:
        for candidate in self._ranked(self._choice.mixed()):
            if candidate.score > self._best.score - self._lag:
                self._try(candidate)

    def _try(self, candidate: _Candidate) -> None:
        """Fit the series on the candidate's law, once that law has moved the frame."""
        rows, reference, t, slope = self._rows, candidate.reference, candidate.t, candidate.slope
        frame = sharpen(candidate.frame, reference, t, rows, self._terms)
        if frame is not candidate.frame:
            t, slope = _located(rows, frame)
        v, score = _reference_score(rows, reference, t, slope)
        solver = Solver(self._problem, frame, reference, v)
        series = solver.series()
        gain = solver.gain(series)
        self._fits.append(
            _Fit(series, score + gain - priors.COST_OF_A_PARAMETER * series.edf, gain)
        )


def _by_row(series: Series, rows: Rows) -> Floats:
    """Each row's weighted log-likelihood, which only several covariates call for."""
    logs = np.zeros(len(rows))
    for block in blocks(len(rows), 2048) if rows.several_covariates else ():
        density, survival = series.curves(rows.y[block, None], rows.design[block])
        logs[block] = np.log(np.where(rows.event[block], density[:, 0], survival[:, 0]) + 1e-300)
    return logs * rows.weights


def _located(rows: Rows, frame: Frame) -> tuple[Floats, Floats]:
    t, slope = frame.locate(rows.y[:, None], rows.design)
    return t[:, 0], slope[:, 0]


def _reference_score(
    rows: Rows, reference: ReferenceLaw, t: Floats, slope: Floats
) -> tuple[Floats, float]:
    """v = F₀(t), and the reference's log-likelihood less the cost of choosing it."""
    v, density = reference(t)
    likelihoods = np.where(rows.event, density * slope, 1 - v)
    return v, float(np.log(np.maximum(likelihoods, 1e-300)) @ rows.weights) - reference.complexity
