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


@dataclass(frozen=True)
class _Candidate:
    """A frame with its reference law, the rows' positions t, and its score with no series."""

    frame: Frame
    reference: ReferenceLaw
    t: Floats
    score: float

    @classmethod
    def of(cls, rows: Rows, frame: Frame) -> _Candidate:
        t, slope = frame.locate(rows.y[:, None], rows.design)
        reference = fit_reference(frame, t[:, 0], rows)
        score = _reference_score(rows, reference, t, slope)[1]
        return cls(frame, reference, t[:, 0], score - priors.COST_OF_A_PARAMETER * frame.edf)


def search_frames(problem: Problem, choice: FrameChoice) -> list[Scored[Series]]:
    """The series in each frame that was worth a try, and their penalised log-likelihoods.

    Once the best law needs no correction, a frame far behind could at most catch up with it, at
    the price of more parameters. Location–scale frames are then tried only if a score test asks.
    """
    rows, terms = problem.rows, choice.effects.regressors(problem.rows.design)
    fits: list[_Fit] = []

    def ranked(frames: list[Frame]) -> list[_Candidate]:
        return sorted((_Candidate.of(rows, frame) for frame in frames), key=_by_score, reverse=True)

    def settled() -> bool:
        return max(fits, key=_by_score).gain < priors.SLIGHT_GAIN

    def promise_of_a_scale(candidate: _Candidate) -> float:
        """About what the candidate would score with one effect in its scale."""
        scores = scale_scores(candidate.frame, candidate.reference, candidate.t, rows, terms)
        gains = scores / 2 - priors.COST_OF_A_PARAMETER * (1 + choice.effects.roughness)
        return candidate.score + float(gains[choice.effects.leads].max(initial=-np.inf))

    first, *others = ranked(choice.located)
    fits.append(_fit_in_frame(problem, terms, first))
    if not settled() or max(map(promise_of_a_scale, [first, *others])) > first.score:
        others = ranked(choice.scaled()) + others
    for candidate in others:
        if not settled() or candidate.score > max(map(_by_score, fits)) - HOPELESS:
            fits.append(_fit_in_frame(problem, terms, candidate))
    # In a plain frame every effect is shrunk, which an effect of interest must not be.
    if rows.covariates and not settled() and not any(c.of_interest for c in rows.covariates):
        fits.append(_fit_in_frame(problem, terms, _Candidate.of(rows, choice.plain()[-1])))
    best = max(fits, key=_by_score)
    if best.series.edf - best.series.frame.edf > CORRECTED_EDF:
        mixed = [c for c in ranked(choice.mixed()) if c.score > best.score - hopeless_lag(rows)]
        fits += [_fit_in_frame(problem, terms, candidate) for candidate in mixed]
    return [Scored(fit.series, fit.score, _by_row(fit.series, rows)) for fit in fits]


def _by_row(series: Series, rows: Rows) -> Floats:
    """Each row's weighted log-likelihood, which only several covariates call for."""
    logs = np.zeros(len(rows))
    for block in blocks(len(rows), 2048) if rows.several_covariates else ():
        density, survival = series.curves(rows.y[block, None], rows.design[block])
        logs[block] = np.log(np.where(rows.event[block], density[:, 0], survival[:, 0]) + 1e-300)
    return logs * rows.weights


def _fit_in_frame(problem: Problem, terms: Floats, candidate: _Candidate) -> _Fit:
    """The series on the candidate's law, once that law has moved the frame."""
    rows, reference = problem.rows, candidate.reference
    frame = sharpen(candidate.frame, reference, candidate.t, rows, terms)
    v, score = _reference_score(rows, reference, *frame.locate(rows.y[:, None], rows.design))
    solver = Solver(problem, frame, reference, v)
    series = solver.series()
    gain = solver.gain(series)
    return _Fit(series, score + gain - priors.COST_OF_A_PARAMETER * series.edf, gain)


def _reference_score(
    rows: Rows, reference: ReferenceLaw, t: Floats, slope: Floats
) -> tuple[Floats, float]:
    """v = F₀(t), and the reference's log-likelihood less the cost of choosing it."""
    v, density = reference(t[:, 0])
    likelihoods = np.where(rows.event, density * slope[:, 0], 1 - v)
    return v, float(np.log(np.maximum(likelihoods, 1e-300)) @ rows.weights) - reference.complexity
