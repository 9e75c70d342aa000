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
from cdcompare.smoothing.rows import Rows
from cdcompare.smoothing.structure import Pairs, checked_pairs
from cdcompare.smoothing.weighing import frame_weights

_PILOT_ROWS = 20_000


@dataclass(frozen=True)
class AdaptiveProjection(Method):
    """A penalised projection on the contrast of Brunel, Comte and Lacour, with nothing to tune.

    It projects in coordinates chosen from the data, estimates its penalty, averages over models,
    and allows for censoring that depends on x. It takes any number of covariates, with gaps, but
    no delayed entry or intervals. `AdaptiveProjection.published(…)` is the paper's estimator.

    Parameters
    ----------
    interactions
        Pairs of covariates, by name, that interact. Others are found from the data.
    """

    interactions: Pairs = ()

    published = PublishedProjection
    _name = "projection"
    capabilities = Capabilities(weights=True, gaps=True)
    _takes_cells = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "interactions", checked_pairs(self.interactions))

    def _fit(self, sample: Sample) -> ProjectionFit:
        choice = FrameChoice(Rows.of(sample), self.interactions)
        rows = choice.imputed_rows()
        pilot = rows.thinned(_PILOT_ROWS)
        thinned = len(pilot) < len(rows)
        censoring = censoring_model(sample.take(pilot.index) if thinned else sample)
        scored = search_frames(Problem.of(pilot, choice.effects, censoring.survival), choice)
        fits, weights = [fit.part for fit in scored], frame_weights(scored, pilot)
        if thinned:
            problem = Problem.of(rows, choice.effects, censoring.survival)
            fits, weights = [_refitted(fits[weights.argmax()], problem)], np.ones(1)
        fits = [series.widened(rows.events) for series in fits]
        return ProjectionFit(sample, self, choice, fits, weights, censoring)


def _refitted(series: Series, problem: Problem) -> Series:
    """The series on more rows, in the same frame and from the same reference law."""
    rows, frame, reference = problem.rows, series.frame, series.reference
    chunks = (rows[block] for block in blocks(len(rows), _PILOT_ROWS))
    v = [reference(frame.position(part.y[:, None], part.design)[:, 0])[0] for part in chunks]
    return Solver(problem, frame, reference, np.concatenate(v)).series(series)
