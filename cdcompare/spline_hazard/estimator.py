"""The SplineHazard estimator: fit every promising frame, and weigh the fits by their evidence."""

from dataclasses import dataclass

import numpy as np

from cdcompare.composite.method import Method
from cdcompare.data.sample import Sample
from cdcompare.numerics.arrays import Floats
from cdcompare.protocol import Capabilities
from cdcompare.smoothing.choice import PILOT_ROWS, candidate_frames
from cdcompare.smoothing.frame import Frame
from cdcompare.smoothing.mixture import frame_weights
from cdcompare.smoothing.rows import Rows
from cdcompare.spline_hazard.binning import ExposureTable
from cdcompare.spline_hazard.fitted import SplineHazardFit
from cdcompare.spline_hazard.framed_hazard import FramedHazard
from cdcompare.spline_hazard.model import fit_in_frame, refine

_ROWS_TO_BIN = 150_000
_LONGEST_TABLE = 100_000
_SIMPLE_EDF = 6


@dataclass(frozen=True)
class SplineHazard(Method):
    """A penalised-likelihood model of the conditional hazard, with nothing to set.

    The log-hazard is that of a standard law plus smooth corrections, in coordinates chosen from the
    data, and each correction is shrunk away unless the data support it. It takes any number of
    covariates, numeric or categorical, and delayed entry. Censoring may depend on the covariates.
    """

    _name = "spline_hazard"
    capabilities = Capabilities(entry=True)

    def _fit(self, sample: Sample) -> SplineHazardFit:
        rows = Rows.of(sample)
        pilot = rows.thinned(PILOT_ROWS)
        frames = _one_placement_for_each_scale(candidate_frames(rows))
        fits = [fit_in_frame(frame, pilot, ExposureTable.of(pilot, frame)) for frame in frames]
        if len(pilot) < len(rows):
            fits = _on_every_row(fits, pilot, rows)
        return SplineHazardFit(sample, self, rows, fits, _weights(fits))


def _on_every_row(fits: list[FramedHazard], pilot: Rows, rows: Rows) -> list[FramedHazard]:
    """Refit the pilot's best frames. With more rows, a second frame adds less and costs more."""
    weights = _weights(fits)
    kept = np.argsort(-weights)[: max(_ROWS_TO_BIN // len(rows), 1)]
    # With several covariates the table has a row for each row of data, so its size is capped.
    binned = rows.thinned(_LONGEST_TABLE) if len(rows.covariates) > 1 else rows
    fits = [
        fit_in_frame(
            fit.frame, pilot, ExposureTable.of(binned, fit.frame), fit.posterior.hyperparameters
        )
        for fit in (fits[i] for i in kept if weights[i] > 0)
    ]
    return fits if len(binned) == len(rows) else [refine(fit, rows) for fit in fits]


def _one_placement_for_each_scale(frames: list[Frame]) -> list[Frame]:
    """The plain frames, and the better placed one of each scale: the fit refines its placement."""
    best = {frame.transform: frame for frame in sorted(frames, key=_promise)}
    return [f for f in frames if f.log_evidence is None or best[f.transform] is f]


def _promise(frame: Frame) -> float:
    if frame.log_evidence is None:
        return -np.inf
    # Under censoring, skewed errors can pass for a changing scale, so that needs a clear lead.
    return frame.log_evidence - 1.5 * frame.placement.scale_varies


def _weights(fits: list[FramedHazard]) -> Floats:
    """Evidence is a noisier guide the more complex the fits are, so it then counts for less."""
    evidence = np.array([fit.log_evidence for fit in fits])
    edf = float(fits[int(evidence.argmax())].posterior.edf.sum())
    return frame_weights(evidence * min(1, _SIMPLE_EDF / edf) ** 2)
