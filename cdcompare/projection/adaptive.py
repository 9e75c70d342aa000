"""The default projection estimator."""

from dataclasses import dataclass

import numpy as np

from cdcompare.arrays import Floats
from cdcompare.censoring.weights import censoring_model
from cdcompare.frames.choice import FrameChoice
from cdcompare.frames.mixture import frame_weights
from cdcompare.frames.rows import Rows
from cdcompare.lookup import blocks
from cdcompare.projection.adaptive_fit import ProjectionFit
from cdcompare.projection.published import PublishedProjection
from cdcompare.projection.search import search_frames
from cdcompare.projection.series import Series
from cdcompare.projection.solver import Problem, Solver
from cdcompare.protocol import usable_rows
from cdcompare.sample import Sample

_PILOT_ROWS = 20_000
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

        choice = FrameChoice(rows)
        fits, scores = search_frames(Problem.of(pilot, choice.effects, uncensored), choice)
        weights = frame_weights(_TEMPER * scores)
        if thinned:
            best = _refitted(fits[weights.argmax()], Problem.of(rows, choice.effects, uncensored))
            fits, weights = [best], np.ones(1)
        return ProjectionFit(sample, self, rows, fits, weights, censoring)


def _refitted(series: Series, problem: Problem) -> Series:
    """The series on more rows, in the same frame and from the same start."""
    rows, frame, start = problem.rows, series.frame, series.start
    chunks = (rows[block] for block in blocks(len(rows), _PILOT_ROWS))
    v = [start(frame.position(part.y[:, None], part.design)[:, 0])[0] for part in chunks]
    return Solver(problem, frame, start, np.concatenate(v)).series()
