"""The default projection estimator."""

from dataclasses import dataclass

import numpy as np

from cdcompare.censoring.weights import censoring_model
from cdcompare.composite.method import Method
from cdcompare.data.sample import Sample
from cdcompare.numerics.blocks import blocks
from cdcompare.projection.adaptive.fitted import ProjectionFit
from cdcompare.projection.adaptive.search import search_frames
from cdcompare.projection.adaptive.series import Series
from cdcompare.projection.adaptive.solver import Problem, Solver
from cdcompare.projection.published.estimator import PublishedProjection
from cdcompare.protocol import Capabilities
from cdcompare.smoothing.choice import FrameChoice
from cdcompare.smoothing.mixture import frame_weights
from cdcompare.smoothing.rows import Rows

_PILOT_ROWS = 20_000
_TEMPER = 0.65


@dataclass(frozen=True)
class AdaptiveProjection(Method):
    """A penalised projection on the contrast of Brunel, Comte and Lacour, with nothing to set.

    It projects in coordinates chosen from the data, estimates its penalty, averages over models,
    and allows for censoring that depends on x. It takes any number of covariates, numeric or
    categorical, but no delayed entry. `AdaptiveProjection.published(…)` is the paper's estimator.
    """

    published = PublishedProjection

    _name = "projection"
    capabilities = Capabilities()

    def _fit(self, sample: Sample) -> ProjectionFit:
        rows = Rows.of(sample)
        pilot = rows.thinned(_PILOT_ROWS)
        thinned = len(pilot) < len(rows)
        censoring = censoring_model(sample.take(pilot.index) if thinned else sample)
        uncensored = censoring.survival
        choice = FrameChoice(rows)
        fits, scores = search_frames(Problem.of(pilot, choice.effects, uncensored), choice)
        weights = frame_weights(_TEMPER * scores)
        if thinned:
            best = _refitted(fits[weights.argmax()], Problem.of(rows, choice.effects, uncensored))
            fits, weights = [best], np.ones(1)
        return ProjectionFit(sample, self, rows, fits, weights, censoring)


def _refitted(series: Series, problem: Problem) -> Series:
    """The series on more rows, in the same frame and from the same reference."""
    rows, frame, reference = problem.rows, series.frame, series.reference
    chunks = (rows[block] for block in blocks(len(rows), _PILOT_ROWS))
    v = [reference(frame.position(part.y[:, None], part.design)[:, 0])[0] for part in chunks]
    return Solver(problem, frame, reference, np.concatenate(v)).series()
