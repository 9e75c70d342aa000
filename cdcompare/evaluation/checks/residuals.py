"""The events that each row had, and those that a model expected of it, slice by slice.

Under a right model their difference is a martingale residual, with mean zero in any group of rows
and any slice, whatever the censoring and the entry times. A row that is known only to an interval,
as a tied value is, gives its expectation over that interval.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cdcompare.data.recording import ROUND_OFF
from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution
from cdcompare.numerics.arrays import Bools, Floats, Ints
from cdcompare.numerics.blocks import blocks

_ROWS_AT_ONCE = 2048
_SPANS = 12
# Slices of each row's own predicted law. The check stops at the last, so no one row outweighs all.
_LEVELS = np.array([0, 0.05, 0.25, 0.5, 0.75, 0.95, 0.999])


@dataclass(frozen=True)
class Slicing:
    """The (rows, slices) events `seen` and `expected`, and words for each slice and its events."""

    seen: Floats
    expected: Floats
    slices: list[str]
    events: str


@dataclass(frozen=True)
class Residuals:
    """Several slicings of the same rows, the first of them whole. Rows not `answered` hold zeros.

    `risk` orders the rows by how early the model expects their response.
    """

    slicings: list[Slicing]
    answered: Bools
    risk: Floats

    @classmethod
    def of(cls, data: Sample, fits: Iterable[tuple[FittedDistribution, Ints]]) -> Residuals:
        """Each fit comes with the rows that it is to predict. Together these are all the rows."""
        cuts = _cuts(data)
        left, right, ended = _bounds(data)
        # Past its own end a row adds nothing, and the model need not answer for it.
        times = np.hstack([np.minimum(cuts, right), right, left])
        curves, risk = np.empty((data.n, 1 + len(data.causes), times.shape[1])), np.empty(data.n)
        for fit, own in fits:
            for rows in (own[block] for block in row_blocks(own.size, fit)):
                curves[rows], risk[rows] = _predict(fit, data, rows, times, cuts)
        survival = curves[:, 0]
        answered = ~np.isnan(survival[:, -2] + survival[:, -1])
        survival = np.where(answered[:, None], np.nan_to_num(survival, nan=1), 1)
        hazard = -np.log(np.clip(survival, 1e-300, 1))
        ended = ended & answered[:, None]
        bounds = np.minimum(hazard[:, -1:], hazard[:, -2:-1]), hazard[:, -2:-1], ended

        most = -np.log1p(-_LEVELS)
        # The span that holds a row's end is left open, so that it holds its event too.
        edges = np.where(cuts < right, np.minimum(hazard[:, :-2], most[-1]), most[-1])
        seen, expected = _between(edges, *bounds)
        seen, expected = (
            np.diff(total, prepend=0, append=whole)
            for total, whole in zip(
                (seen, expected), _between(most[None, -1:], *bounds), strict=True
            )
        )
        # An event at a time with no hazard before it belongs to its own span.
        exact = ended & (bounds[0] == bounds[1]) & (bounds[1] <= most[-1])
        seen = np.where(exact, np.searchsorted(cuts, right) == np.arange(cuts.size + 1), seen)
        slicings = _over_time(data, cuts, seen, expected, "events")
        if data.causes:
            slicings += _by_cause(data, cuts, curves[:, 1:, :-1], seen, expected)
        by_level = (np.diff(total, prepend=0) for total in _between(most[None, 1:], *bounds))
        levels = [
            f" between the predicted {low:.0%} and {high:.0%} points"
            for low, high in pairwise(_LEVELS)
        ]
        slicings.append(Slicing(next(by_level), next(by_level), levels, "events"))
        return cls(slicings, answered, risk)


def row_blocks(count: int, fit: FittedDistribution) -> Iterable[slice]:
    """Few enough rows that all their curves are asked for in one piece."""
    return blocks(count, min(fit._block, _ROWS_AT_ONCE))


def predicted_curves(
    fit: FittedDistribution, data: Sample, rows: Ints, times: Floats, given: Floats | None = None
) -> Floats:
    """The survival of some rows and then each cause's incidence, on (row, curve, time)."""
    x = data.decode(data.design[rows, None])
    incidences = (fit.incidence(times, x, cause, given=given) for cause in data.causes)
    curves = np.stack([fit.sf(times, x, given=given), *incidences], axis=-2)
    return np.broadcast_to(curves, (rows.size, *curves.shape[-2:]))


def _predict(
    fit: FittedDistribution, data: Sample, rows: Ints, times: Floats, cuts: Floats
) -> tuple[Floats, Floats]:
    """The curves of some rows at their own times, and their mean risk at the cuts."""
    given = None if data.risk_start is None else data.risk_start[rows, None]
    curves = predicted_curves(fit, data, rows, times[rows], given)
    if len(data.covariates) < 2 or not cuts.size:
        return curves, np.zeros(len(curves))
    chances = fit.extrapolated().incidence(cuts, data.decode(data.design[rows, None]))
    # Rounded, so that round-off does not order rows whose predictions are equal.
    return curves, np.nan_to_num(chances).mean(axis=1).round(10)


def _cuts(data: Sample) -> Floats:
    """Times that part the events into spans of about equal counts."""
    ends = data.outcome.right[data.event]
    cuts = np.unique(np.quantile(ends, np.arange(1, _SPANS) / _SPANS, method="lower"))
    return np.asarray(cuts[cuts < min(ends.max(), data.bulk[1])])


def _bounds(data: Sample) -> tuple[Floats, Floats, Bools]:
    """Columns of the interval in which each row ended or was censored, and of whether it ended."""
    outcome, recording, (first, last) = data.outcome, data.recording, data.bulk
    left = outcome.left
    if recording.grid is not None:
        left = recording.grid.previous(left)
        left = left + ROUND_OFF * recording.step / 2
    elif recording.tied:
        left = left - 4e-9 * data.schema.span
    # A left-censored row holds any mass at the bound.
    left = np.where(outcome.bracketed & (left <= data.lower), -np.inf, left)
    ended = outcome.event & (outcome.right <= last)
    right = np.where(ended, np.maximum(outcome.right, first), np.minimum(outcome.left, last))
    left = np.where(ended, np.where(outcome.right < first, -np.inf, left), right)
    return left[:, None], right[:, None], ended[:, None]


def _between(edges: Floats, low: Floats, high: Floats, ended: Bools) -> tuple[Floats, Floats]:
    """The events seen and expected up to `edges`, all on the scale of the cumulative hazard.

    There a response is exponential, and that of a row which `ended` lies in (low, high].
    """
    width = np.maximum(high - low, 1e-9)
    inside = np.clip(edges - low, 0, width)
    seen = np.expm1(-inside) / np.expm1(-width)
    waited = seen + inside * np.exp(-width) / np.expm1(-width)
    return seen * ended, np.minimum(edges, low) + np.maximum(waited, 0) * ended


def _over_time(
    data: Sample, cuts: Floats, seen: Floats, expected: Floats, events: str
) -> list[Slicing]:
    """The whole of follow-up, its thirds, and its spans."""
    slicings = []
    for count in sorted({1, min(3, cuts.size + 1), cuts.size + 1}):
        firsts = np.arange(count) * (cuts.size + 1) // count
        ends = [None, *(f"{cut:.4g}" if abs(cut) < 1e3 else f"{cut:.0f}" for cut in cuts), None]
        ends = [ends[first] for first in (*firsts, -1)]
        words = [_span_words(data.y_name, *pair) for pair in pairwise(ends)]
        seen_in, expected_in = (np.add.reduceat(v, firsts, axis=1) for v in (seen, expected))
        slicings.append(Slicing(seen_in, expected_in, words, events))
    return slicings


def _span_words(name: str, first: str | None, last: str | None) -> str:
    if first is None:
        return "" if last is None else f" at {name} up to {last}"
    return f" at {name} past {first}" if last is None else f" at {name} from {first} to {last}"


def _by_cause(
    data: Sample, cuts: Floats, incidence: Floats, seen: Floats, expected: Floats
) -> list[Slicing]:
    """Each cause is expected to take its share of the incidence in each span that a row saw."""
    rises = np.maximum(np.diff(np.nan_to_num(incidence), prepend=0), 1e-300)
    shares, slicings = rises / rises.sum(axis=1, keepdims=True), []
    for cause, code in enumerate(data.causes):
        own = np.reshape(data.outcome.cause == cause, (-1, 1))
        events = f"events of the cause {code!r}"
        slicings += _over_time(data, cuts, seen * own, expected * shares[:, cause], events)[:2]
    return slicings
