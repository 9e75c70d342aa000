"""Competing causes, from one fit for each cause's own hazard (Prentice et al., 1978)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cdcompare.composite.base import Composite, falling_band, relative_error
from cdcompare.composite.incidence import Spans
from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution
from cdcompare.distribution.base import Fitter
from cdcompare.distribution.ensemble import Ensemble
from cdcompare.distribution.tabulated import CURVES_AT_ONCE
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import blocks
from cdcompare.numerics.latest import keeps_latest

# The incidence is exact if the hazards keep their ratio within each of this many spans.
_SPANS, _SPANS_MERGED = 96, 4


def cause_specific_samples(sample: Sample) -> Iterator[Sample]:
    """For each cause, the sample in which the other causes censor.

    At a tied time the causes act in their order, so that the product of their survival curves is
    Kaplan–Meier's: a row that an earlier cause ends is no longer at risk of a later one.
    """
    outcome, recording = sample.outcome, sample.recording
    assert outcome.cause is not None
    before = np.nextafter(sample.y, -np.inf)
    if recording.grid is not None:
        before = recording.grid.previous(sample.y)
    for cause, code in enumerate(sample.causes):
        own, earlier = outcome.cause == cause, sample.event & (outcome.cause < cause)
        if not own.any():
            raise ValueError(f"No events of the cause {code!r} among these {sample.n} rows.")
        left = np.where(own, outcome.left, np.where(earlier & recording.tied, before, sample.y))
        right = np.where(own, outcome.right, np.inf)
        part = sample.with_outcome(replace(outcome, left=left, right=right, cause=None))
        part.recording = recording.for_rows(part.outcome)
        if (gone := left < outcome.onset).any():
            part = part.take(~gone).with_covariates(sample.covariates, sample.design[~gone])
        yield part


class CompetingFit(Composite):
    """The time to the first event of any cause, and the incidence of each.

    Attributes
    ----------
    cause_specific
        By status code, the fit whose `hazard` is that of the cause. Its `cdf` is not a risk.
    """

    def __init__(
        self, data: Sample, estimator: Fitter | None, fits: Sequence[FittedDistribution]
    ) -> None:
        start, horizon = max(fit.start for fit in fits), min(fit.horizon for fit in fits)
        super().__init__(data, estimator, start=start, horizon=horizon)
        self.cause_specific = dict(zip(data.causes, fits, strict=True))
        self._takes_gaps = fits[0]._takes_gaps
        self._is_bayesian = fits[0]._is_bayesian
        self.grid = data.recording.grid
        self._heaps = np.unique(
            np.concatenate([data.recording.heaps, *(fit._heaped_values() for fit in fits)])
        )
        self._times = self._clip(self._span_ends(data))

    @property
    def _main(self) -> FittedDistribution:
        return self._fits[0]

    @property
    def _fits(self) -> list[FittedDistribution]:
        return list(self.cause_specific.values())

    @property
    def interactions(self) -> list[tuple[str, ...]]:
        return list(dict.fromkeys(pair for fit in self._fits for pair in fit.interactions))

    def facts(self) -> dict[str, float | str]:
        """Those of the event's own hazard."""
        return self._fits[0].facts()

    def _span_ends(self, data: Sample) -> Floats:
        low, high = data.bulk
        levels = np.linspace(0, 1, _SPANS * 2 // 3)[1:-1]
        # Between the order statistics, so that a saved fit holds no row's own time.
        crowded = np.quantile(data.y[data.event], levels + 0.1 / _SPANS)
        far = high + (high - low) * np.geomspace(0.02, 20, 8)
        first = self.start if np.isfinite(self.start) else low - (high - low)
        times = np.concatenate([[first], crowded, np.linspace(low, high, _SPANS // 3), far])
        if (grid := data.recording.grid) is not None:
            times = np.append(first, grid.nearest(times))
        width = 2 * data.recording.round_off(data.schema.span)
        return np.unique(self._clip(np.concatenate([times, self._heaps - width, self._heaps])))

    def _sf(self, y: Floats, x: Floats) -> Floats:
        return np.asarray(np.prod([fit._sf(y, x) for fit in self._fits], axis=0))

    def _cause_hazards(self, y: Floats, x: Floats) -> Floats:
        return np.nan_to_num(np.stack([fit._hazard(y, x) for fit in self._fits]))

    def _hazard(self, y: Floats, x: Floats) -> Floats:
        return np.asarray(self._cause_hazards(y, x).sum(axis=0))

    def _pdf(self, y: Floats, x: Floats) -> Floats:
        return _density([(f._pdf(y, x), f._hazard(y, x), f._sf(y, x)) for f in self._fits])

    def _cause_shares(self, y: Floats, x: Floats) -> Floats:
        hazards = self._cause_hazards(y, x) + 1e-300
        return np.asarray(hazards / hazards.sum(axis=0))

    def _mass_below(self, x: Floats) -> Floats:
        return np.asarray(1 - np.prod([1 - fit._mass_below(x) for fit in self._fits], axis=0))

    def _point_masses(self, x: Floats) -> tuple[Floats, Floats]:
        before, at = (
            np.tile(
                self._times[
                    np.maximum(np.searchsorted(self._times, self._clip(self._heaps)) - i, 0)
                ],
                (len(x), 1),
            )
            for i in (1, 0)
        )
        if not self._heaps.size:
            return self._heaps, at
        return self._heaps, np.where(before < at, self._sf(before, x), 1) - self._sf(at, x)

    def _quantile(self, q: Floats, x: Floats) -> Floats:
        values = super()._quantile(q, x)
        return values if self.grid is None else self.grid.nearest(values)

    def _knots(self, x: Floats) -> Floats:
        every = np.sort(np.hstack([fit._knots(x) for fit in self._fits]))
        return self._clip(every)

    def _incidence(self, y: Floats, x: Floats, cause: int) -> Floats:
        spans, parts = self._spans(self._times), []
        for rows in blocks(len(x), CURVES_AT_ONCE):
            at_ends, at_y = self._at_times(x[rows]), self._survivals(y[rows], x[rows])
            parts.append(spans.incidence(at_ends, at_y, y[rows], cause))
        return np.concatenate(parts)

    @keeps_latest
    def _at_times(self, x: Floats) -> Floats:
        return self._survivals(np.tile(self._times, (len(x), 1)), x)

    def _survivals(self, y: Floats, x: Floats) -> Floats:
        return np.stack([fit._sf(y, x) for fit in self._fits])

    def _spans(self, ends: Floats) -> Spans:
        return Spans(ends, max(0 if self.grid is None else self.grid.step, 3e-9 * self.schema.span))

    @cached_property
    def _few_times(self) -> Floats:
        """Fewer ends of spans, for errors and draws. A heap or a large fall keeps its own span."""
        survival = self._sf(self._times[None], self._rows(self._typical_row()))[0]
        large = -np.diff(survival, prepend=1) > _SPANS_MERGED / _SPANS / 2
        kept = large | np.roll(large, -1) | (np.arange(self._times.size) % _SPANS_MERGED == 0)
        at = np.searchsorted(self._times, self._clip(self._heaps))
        kept[np.append(at, at - 1)] = kept[-1] = True
        return np.asarray(self._times[kept])

    def _hazard_variance(self, x: Floats) -> tuple[Floats, Floats]:
        times, _, covariances = self._at_few_times(x)
        return times, np.einsum("ckii->ki", covariances)

    def _incidence_band(self, y: Floats, x: Floats, cause: int, level: float) -> Floats:
        def spared(y: Floats, x: Floats) -> Floats:
            return np.where(y < self.start, 1, 1 - self._incidence(self._clip(y), x, cause))

        def errors(x: Floats) -> tuple[Floats, Floats]:
            times, survivals, covariances = self._at_few_times(x)
            incidence, slopes = self._spans(self._few_times).linearised(survivals, cause)
            left = np.maximum(1 - incidence, 1e-12)
            variance = np.vecdot(slopes @ covariances, slopes).sum(axis=0) / left**2
            return times, relative_error(variance, left)

        return 1 - falling_band(spared, errors, np.minimum(y, self._times[-1]), x, level)[..., ::-1]

    @keeps_latest
    def _at_few_times(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """The times by row, each cause's own survival, and its cumulative hazard's covariance."""
        y = np.tile(self._few_times, (len(x), 1))
        covariances = np.stack([fit._hazard_covariance(y, x) for fit in self._fits])
        return y, self._survivals(y, x), covariances

    def _ensemble(self, count: int, rng: np.random.Generator) -> Ensemble:
        # The likelihood is a product over the causes, so their fits are independent.
        return _Competing(self, [fit._ensemble(count, rng) for fit in self._fits])


def _density(causes: list[tuple[Floats, Floats, Floats]]) -> Floats:
    """From each cause's density, hazard and survival. On a grid, only their ratio is smooth."""
    density, hazard, stepped = np.nan_to_num(np.stack(causes, axis=1))
    survival = np.divide(density, hazard, out=stepped, where=hazard > 0)
    return np.asarray(hazard.sum(axis=0) * survival.prod(axis=0))


@dataclass(frozen=True)
class _Competing(Ensemble):
    fit: CompetingFit
    causes: Sequence[Ensemble]

    def __len__(self) -> int:
        return len(self.causes[0])

    def take(self, draws: slice) -> _Competing:
        return _Competing(self.fit, [cause.take(draws) for cause in self.causes])

    def sf(self, y: Floats, x: Floats) -> Floats:
        return np.asarray(np.prod([cause.sf(y, x) for cause in self.causes], axis=0))

    def hazard(self, y: Floats, x: Floats) -> Floats:
        return np.asarray(np.sum([cause.hazard(y, x) for cause in self.causes], axis=0))

    def pdf(self, y: Floats, x: Floats) -> Floats:
        return _density([(c.pdf(y, x), c.hazard(y, x), c.sf(y, x)) for c in self.causes])

    def incidence(self, y: Floats, x: Floats, cause: int) -> Floats:
        spans = self.fit._spans(self.fit._few_times)
        ends = np.tile(spans.ends[: spans.needed_for(y)], (len(y), 1))
        curves = np.stack([own.sf(np.hstack([ends, y]), x) for own in self.causes])
        return spans.incidence(curves, curves[..., ends.shape[1] :], y, cause)
