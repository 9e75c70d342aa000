"""Tests of this package, and not of any model: its nonparametric curves must be lifelines'."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cdcompare.censoring.aalen_johansen import aalen_johansen
from cdcompare.censoring.kaplan_meier import censoring_survival, kaplan_meier, pooled_weights
from cdcompare.data.sample import Sample
from cdcompare.evaluation.checks.band_curves import evenly_spaced
from cdcompare.evaluation.checks.lifelines_curves import (
    lifelines_curve,
    lifelines_incidence,
    lifelines_turnbull,
    unbroken_rows,
)
from cdcompare.numerics.arrays import Floats

TOLERANCE = 1e-12
# lifelines gets rounded weights, and both Turnbull estimates are iterative.
_WEIGHTED_TOLERANCE, _TURNBULL_TOLERANCE = 1e-6, 1e-3
# Past these, lifelines takes seconds and its own rounding error nears the tolerance.
_IDENTITY_ROWS, _TURNBULL_ROWS = 50_000, 100


class Check(NamedTuple):
    name: str
    status: str
    value: float
    detail: str


def self_tests(data: Sample, y: Floats) -> tuple[list[Check], dict[str, Floats]]:
    """Test the curves at every observed time, and give them on the grid `y`."""
    if data.outcome.bracketed.any():
        return [_turnbull(data)], {"kaplan_meier": kaplan_meier(data)(y)}
    sample, scope = _thinned(data, _IDENTITY_ROWS)
    at = np.append(y, sample.y)
    ours, theirs = kaplan_meier(sample)(at), _lifelines_survival(sample, at)
    weighted = sample.outcome.weights is not None
    kind = "weighted " * weighted + "left-truncated " * (data.entry is not None)
    reference = f"lifelines' {kind}curve{scope}", _WEIGHTED_TOLERANCE if weighted else TOLERANCE
    checks = [_identity("Kaplan–Meier", ours, theirs, *reference)]
    if data.causes:
        checks.append(_identity("Aalen–Johansen", *_incidences(sample), *reference))

    sample = sample.with_outcome(replace(sample.outcome, weights=None)) if weighted else sample
    modified, plain = (censoring_survival(sample, modified=flag)(at) for flag in (True, False))
    extended = _with_one_more_row(sample, at, of_censoring=True)
    checks.append(
        _identity("Lo identity", modified, extended, f"lifelines' curve with one more row{scope}")
    )
    if data.entry is None:
        mass = 1 - _with_one_more_row(sample, sample.y.max(keepdims=True), of_censoring=False)
        total = pooled_weights(sample).sum(keepdims=True) / (sample.n + 1)
        checks.append(_identity("Lo weights", total, mass, f"lifelines' total mass{scope}"))
    if data.censored:
        gap = np.abs(modified - plain).max()
        detail = f"The Lo curve is at most {gap:.2g} above the plain one."
        checks.append(Check("Lo gap", "note", gap, detail))
    curves = {
        "kaplan_meier": ours,
        "kaplan_meier_lifelines": theirs,
        "censoring_survival": modified,
        "censoring_survival_lifelines": extended,
        "censoring_survival_plain": plain,
    }
    return checks, {name: curve[: y.size] for name, curve in curves.items()}


def _thinned(data: Sample, most: int) -> tuple[Sample, str]:
    if data.n <= most:
        return data, ""
    order = np.argsort(data.y)
    # One event of each cause is always among them, however rare it is.
    kinds = data.event if data.outcome.cause is None else data.outcome.cause
    rows = np.union1d(evenly_spaced(order, most), np.unique(kinds, return_index=True)[1])
    return data.take(rows), f", on {rows.size:,} evenly spaced rows"


def _lifelines_survival(sample: Sample, at: Floats) -> Floats:
    rows = unbroken_rows(sample.y, sample.risk_start)
    part = sample.outcome.take(rows)
    curve = lifelines_curve(part.y, part.event, part.risk_start, at, weights=part.weights)
    resumed = sample.y[sample.event & ~rows].min(initial=np.inf)
    return np.where(at < resumed, curve, np.nan)


def _incidences(sample: Sample) -> tuple[Floats, Floats]:
    part = sample.outcome.take(unbroken_rows(sample.y, sample.risk_start))
    causes = range(len(sample.causes))
    ours = [aalen_johansen(part, part.row_weights, cause, part.y)[0] for cause in causes]
    return np.array(ours), np.array([lifelines_incidence(part, cause, part.y) for cause in causes])


def _turnbull(data: Sample) -> Check:
    """The curve is not unique within an interval, so the two are judged by their likelihood."""
    sample, scope = _thinned(data, _TURNBULL_ROWS)
    outcome = replace(sample.outcome, entry=None)
    curve = kaplan_meier(sample.with_outcome(outcome))
    ours = np.append(curve.times, np.inf), -np.diff(curve.values, prepend=1, append=0)

    def log_likelihood(points: Floats, masses: Floats) -> float:
        left, right = outcome.left[:, None], outcome.right[:, None]
        chances = ((points > left) & (points <= right) | (points == right)) @ masses
        return float(np.average(np.log(np.maximum(chances, 1e-300)), weights=outcome.weights))

    gap = log_likelihood(*lifelines_turnbull(outcome)) - log_likelihood(*ours)
    side = "below" if gap > 0 else "above"
    detail = f"Its log-likelihood is {abs(gap):.1g} a row {side} that of lifelines' curve{scope}."
    return Check("Turnbull", "pass" if gap <= _TURNBULL_TOLERANCE else "fail", gap, detail)


def _with_one_more_row(sample: Sample, at: Floats, *, of_censoring: bool) -> Floats:
    """lifelines' curve of the events or the censorings, given a row that outlasts all the rest."""
    start = sample.risk_start
    rows = slice(None) if start is None else start < sample.y
    return lifelines_curve(
        np.append(sample.y[rows], np.inf),
        np.append(sample.event[rows] != of_censoring, False),
        None if start is None else np.append(start[rows], -np.inf),
        at,
        ends_last=of_censoring,
    )


def _identity(
    name: str, ours: Floats, theirs: Floats, reference: str, tolerance: float = TOLERANCE
) -> Check:
    gap = float(np.abs(ours - theirs)[~np.isnan(theirs)].max())
    status = "pass" if gap <= tolerance else "fail"
    return Check(name, status, gap, f"Differs by {gap:.1g} from {reference}.")
