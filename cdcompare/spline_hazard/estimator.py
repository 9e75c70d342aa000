"""The SplineHazard estimator: fit every promising frame, and weigh the fits by their evidence."""

from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from cdcompare.composite.method import Method
from cdcompare.data.sample import Sample
from cdcompare.numerics.arrays import Floats
from cdcompare.protocol import Capabilities
from cdcompare.smoothing.choice import FrameChoice
from cdcompare.smoothing.frame import Frame
from cdcompare.smoothing.priors import CORRECTED_EDF
from cdcompare.smoothing.rows import Rows
from cdcompare.smoothing.structure import Pairs, checked_pairs
from cdcompare.smoothing.weighing import HOPELESS, Scored, frame_weights, hopeless_lag
from cdcompare.spline_hazard.fitted import SplineHazardFit
from cdcompare.spline_hazard.framed_hazard import FramedHazard
from cdcompare.spline_hazard.model import Candidate, refine, with_sandwich

_ROWS_TO_BIN = 150_000
_LONGEST_TABLE = 40_000


@dataclass(frozen=True)
class SplineHazard(Method):
    """A penalised-likelihood model of the conditional hazard, with nothing to tune.

    The log-hazard is that of a standard law plus smooth corrections, in coordinates chosen from the
    data, and each correction is shrunk away unless the data support it. It takes every kind of
    outcome and any number of covariates, with gaps. Censoring may depend on the covariates.

    Parameters
    ----------
    interactions
        Pairs of covariates, by name, that interact. Others are found from the data.
    """

    interactions: Pairs = ()

    _name = "spline_hazard"
    capabilities = Capabilities(entry=True, intervals=True, weights=True, gaps=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "interactions", checked_pairs(self.interactions))

    def _fit(self, sample: Sample) -> SplineHazardFit:
        choice = FrameChoice(Rows.of(sample), self.interactions)
        rows, pilot = choice.rows, choice.pilot
        fits = _search_frames(choice)
        parts, weights = [fit.part for fit in fits], frame_weights(fits, pilot)
        if len(pilot) < len(rows):
            parts, weights = _on_every_row(parts, weights, pilot, rows)
        if not sample.outcome.independent:
            parts = [
                with_sandwich(p, rows) if w else p for p, w in zip(parts, weights, strict=True)
            ]
        return SplineHazardFit(sample, self, choice, parts, weights)


def _search_frames(choice: FrameChoice) -> list[Scored[FramedHazard]]:
    """The fits on the pilot's rows, in every frame that could get some weight."""
    pilot = choice.pilot
    lag = hopeless_lag(pilot)

    def promising(frames: list[Frame], lag: float) -> list[Candidate]:
        """The most promising frame of each scale. Its fit refines its placement."""
        ranked = sorted((Candidate(f, pilot, pilot) for f in frames), key=attrgetter("promise"))
        best = {candidate.frame.transform: candidate for candidate in ranked}.values()
        return [c for c in best if c.promise >= ranked[-1].promise - lag]

    # The plain frames differ only in their baselines, so the worse can add only to a stack.
    *others, first = promising(choice.plain(), HOPELESS * pilot.several_covariates)
    # A hazard ratio is near the odds ratio if events are few, and its 0.6th power if all are seen.
    fits = [first.fitted(ratios=choice.log_odds_ratios * (1 - 0.4 * pilot.event.mean()))]
    lead = fits[0].part
    ratios = lead.posterior.coefficients[lead.model.widths[0] :][: choice.effects.owner.size]
    fits += [other.fitted(lead.posterior.hyperparameters, ratios) for other in others]
    # Skewed errors can pass for a changing scale, so a slight lead is judged again under their law.
    scaled = choice.scaled()
    leads = {frame.transform: choice.lead_of(frame) for frame in scaled}
    placed = [*(f for f in choice.located if leads.get(f.transform, 0) < HOPELESS), *scaled]
    fits += [candidate.fitted() for candidate in promising(placed, lag)]
    best = max(fits, key=lambda fit: fit.score)
    if best.part.posterior.edf[best.part.model.corrections].sum() > CORRECTED_EDF:
        mixed = [f for f in choice.mixed() if (f.log_evidence or 0.0) > best.score - lag]
        fits += [Candidate(frame, pilot, pilot).fitted() for frame in mixed]
    return fits


def _on_every_row(
    parts: list[FramedHazard], weights: Floats, pilot: Rows, rows: Rows
) -> tuple[list[FramedHazard], Floats]:
    """Refit the pilot's best frames. With more rows, a second frame adds less and costs more."""
    several = rows.several_covariates
    kept = np.argsort(-weights)[
        : max((_LONGEST_TABLE if several else _ROWS_TO_BIN) // len(rows), 1)
    ]
    # With several covariates the table has a row for each row of data, so its size is capped.
    binned = rows.thinned(_LONGEST_TABLE) if several else rows
    fits = [
        Candidate(part.frame, pilot, binned).fitted(part.posterior.hyperparameters)
        for part in (parts[i] for i in kept if weights[i] > 0)
    ]
    parts = [fit.part if len(binned) == len(rows) else refine(fit.part, rows) for fit in fits]
    return parts, frame_weights(fits, binned)
