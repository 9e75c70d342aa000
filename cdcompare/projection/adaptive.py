"""The default projection estimator."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from cdcompare.arrays import Floats
from cdcompare.censoring.weights import censoring_model
from cdcompare.frames.choice import candidate_frames
from cdcompare.frames.frame import Frame
from cdcompare.frames.mixture import frame_weights
from cdcompare.frames.rows import Rows
from cdcompare.frames.start import Start, fit_start, flat_start, sharpen
from cdcompare.projection.adaptive_fit import ProjectionFit
from cdcompare.projection.published import PublishedProjection
from cdcompare.projection.series import Series
from cdcompare.projection.solver import Problem, Solver
from cdcompare.protocol import usable_rows
from cdcompare.sample import Sample

_PILOT_ROWS = 20_000
_COST_OF_A_PARAMETER = 1.3
_POOR_START = 40
_TEMPER = 0.65


@dataclass(frozen=True)
class AdaptiveProjection:
    """A penalised projection on the contrast of Brunel, Comte and Lacour, with nothing to set.

    It projects in coordinates chosen from the data, estimates its penalty, averages over models,
    and allows for censoring that depends on x. It takes any number of covariates, numeric or
    categorical, but no delayed entry. `AdaptiveProjection.published(…)` is the paper's estimator.
    """

    published = PublishedProjection

    def fit(self, sample: Sample, /) -> ProjectionFit:
        sample = usable_rows(sample, "projection")
        rows = Rows.of(sample)
        pilot = rows.thinned(_PILOT_ROWS)
        thinned = len(pilot) < len(rows)
        censoring = censoring_model(sample.take(pilot.index) if thinned else sample)

        def uncensored(t: Floats, x: Floats) -> Floats:
            # Rows put a rounded censoring time at the end of its cell.
            return censoring.survival(t - sample.step / 2, x)

        frames = list(_shortlist(candidate_frames(rows)))
        problem = Problem.of(pilot, frames[0], uncensored)
        fits, scores = zip(*(_fit_in_frame(problem, frame) for frame in frames), strict=True)
        weights = frame_weights(_TEMPER * np.array(scores))
        if thinned:
            best = _refitted(fits[weights.argmax()], Problem.of(rows, frames[0], uncensored))
            fits, weights = (best,), np.ones(1)
        return ProjectionFit(sample, self, rows, fits, weights, censoring)


def _shortlist(frames: list[Frame]) -> Iterator[Frame]:
    """The location frames, location–scale frames that improve on them, and one plain frame."""
    evidence = [(f, f.log_evidence) for f in frames if f.log_evidence is not None]
    for frame, own in evidence:
        best = max(value for rival, value in evidence if rival.transform is frame.transform)
        if own == best or frame.placement.scale_coefficients.size == 1:
            yield frame
    if frames[0].placement.effects.rulers:
        yield [frame for frame in frames if frame.log_evidence is None][-1]


def _fit_in_frame(problem: Problem, frame: Frame) -> tuple[Series, float]:
    """The series on a standard law or, if that law needs much correction, perhaps on a flat one."""
    rows = problem.rows
    t = frame.position(rows.y[:, None], rows.design)[:, 0]
    start = fit_start(frame, t, rows)
    fits = [_scored_series(problem, sharpen(frame, start, t, rows), start)]
    models, z = fits[0][0].block(0)
    if -models.contrast(z).min() > _POOR_START:
        fits.append(_scored_series(problem, frame, flat_start(frame, t, rows)))
    return max(fits, key=itemgetter(1))


def _scored_series(problem: Problem, frame: Frame, start: Start) -> tuple[Series, float]:
    """The series, and its penalised log-likelihood."""
    rows = problem.rows
    t, slope = frame.locate(rows.y[:, None], rows.design)
    v, density = start(t)
    solver = Solver(problem, frame, start, v[:, 0])
    series = solver.series()
    likelihoods = np.where(rows.event[:, None], density * slope, 1 - v)
    log_likelihood = np.log(np.maximum(likelihoods, 1e-300)).sum() + solver.gain(series)
    return series, log_likelihood - start.complexity - _COST_OF_A_PARAMETER * series.freedom


def _refitted(series: Series, problem: Problem) -> Series:
    """The series on more rows, in the same frame and from the same start."""
    rows, frame, start = problem.rows, series.frame, series.start
    chunks = (rows[first : first + _PILOT_ROWS] for first in range(0, len(rows), _PILOT_ROWS))
    v = [start(frame.position(part.y[:, None], part.design)[:, 0])[0] for part in chunks]
    return Solver(problem, frame, start, np.concatenate(v)).series()
