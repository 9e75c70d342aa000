"""One test of a model, along every covariate, along pairs, and along its own predictions.

Each table sets the events seen against those expected, in groups of rows and slices of follow-up.
It is tested whole, by its deviance, and by its worst cell. Bonferroni's rule joins all the tests.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from math import ceil, comb
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtrc

from cdcompare.data.sample import Sample
from cdcompare.data.schema import within_reach
from cdcompare.distribution import FittedDistribution
from cdcompare.distribution.base import Fitter
from cdcompare.evaluation.checks.groups import Partition, by_covariate, by_risk, everyone
from cdcompare.evaluation.checks.residuals import Residuals
from cdcompare.evaluation.fitting import is_fit_to, is_timed
from cdcompare.numerics.arrays import Bools, Floats, Ints

ERROR_RATE = 0.05
MIN_ROWS = 10
# Every smoother has some bias, and enough rows would show the least of it.
NEGLIGIBLE_RATIO = 1.1
TESTED_ROWS = 10_000
_TESTED_VALUES = 10_000_000
_FOLDS = 5
# Pairs are screened among this many covariates, and the likeliest are tested.
_PAIRED_COVARIATES, _TESTED_PAIRS = 200, 45


class Misfit(NamedTuple):
    """The p-value and words for the worst cell; the share with no answer, and its group."""

    p_value: float
    where: str
    unanswered: float
    unanswered_group: str


@dataclass(frozen=True)
class MisfitTest:
    """The `rows` that are tested, their `places` in `data`, and their groups. Models share it."""

    data: Sample
    rows: Sample
    places: Ints
    partitions: list[list[Partition]]

    @classmethod
    def of(cls, data: Sample) -> MisfitTest:
        most = min(TESTED_ROWS, _TESTED_VALUES // max(len(data.covariates), 1))
        # No model is asked to answer far outside the data.
        usable = within_reach(data.covariates, data.design)
        whole = data.n <= most and usable.all()
        rows, places = (data, np.arange(data.n)) if whole else _subsample(data, usable, most)
        return cls(data, rows, places, list(map(by_covariate, data.covariates, rows.design.T)))

    def __call__(self, fit: FittedDistribution) -> Misfit:
        residuals = Residuals.of(self.rows, [(fit, np.arange(self.rows.n))])
        p_value, where = self._test(residuals)
        if p_value < ERROR_RATE and fit.estimator is not None and is_fit_to(fit, self.data):
            # A flexible fit lies closer to its own rows than it claims, and that is no misfit.
            with suppress(ValueError):
                held_out, where = self._test(Residuals.of(self.rows, self._refits(fit.estimator)))
                p_value = max(p_value, held_out)
        unanswered = np.average(~residuals.answered, weights=self.rows.outcome.weights)
        return Misfit(p_value, where, float(unanswered), self._group_of(~residuals.answered))

    def _test(self, residuals: Residuals) -> tuple[float, str]:
        tables, families = _Tables(self.rows, residuals), list(self._families(residuals))
        p_value, best = min(
            (
                (tables.p_value(partition) * size * len(families), partition)
                for size, partitions in families
                for partition in partitions
            ),
            key=lambda pair: pair[0],
        )
        return min(p_value, 1.0), tables.worst_cell(best)

    def _refits(self, estimator: Fitter) -> Iterator[tuple[FittedDistribution, Ints]]:
        """Fits that each lack at most a fifth of the data, with the tested rows that they lack."""
        count, unit = ceil(_FOLDS * self.rows.n / self.data.n), self.rows.outcome.cluster
        fold = (np.argsort(self.rows.value_order()) if unit is None else unit) % count
        for k in np.unique(fold):
            held_out = np.flatnonzero(fold == k)
            others = np.delete(np.arange(self.data.n), self.places[held_out])
            yield estimator.fit(self.data.take(others)), held_out

    def _group_of(self, flagged: Bools) -> str:
        """Words for the group that most nearly is the flagged rows, if it holds most of them."""
        best, words = 0.0, ""
        for partition in (one for own in self.partitions for one in own) if flagged.any() else ():
            held = np.bincount(partition.group, flagged)
            overlap = held / (np.bincount(partition.group) + flagged.sum())
            overlap *= held > flagged.sum() / 2
            if overlap.max() > best:
                best, words = overlap.max(), partition.words(int(overlap.argmax()))
        return words

    def _families(self, residuals: Residuals) -> Iterator[tuple[int, list[Partition]]]:
        """Each family has an equal part of the error rate, which its `size` members share."""
        yield 1, [everyone(self.rows.n)]
        if singles := [partition for own in self.partitions for partition in own]:
            yield len(singles), singles
        if len(self.partitions) < 2:
            return
        timed = is_timed(self.rows)
        risk = residuals.risk if timed else -residuals.risk
        if risks := by_risk(risk, "a predicted risk" if timed else "a prediction"):
            yield len(risks), risks
        coarse = [own[0] for own in self.partitions]
        pairs = [coarse[j].crossed(coarse[k]) for j, k in _likeliest_pairs(coarse, residuals)]
        yield comb(min(len(coarse), _PAIRED_COVARIATES), 2), pairs


class _Tables:
    """Every slicing's counts side by side, to be summed over the groups of any partition."""

    def __init__(self, rows: Sample, residuals: Residuals) -> None:
        self._rows, self._slicings = rows, residuals.slicings
        self._answered, weights = residuals.answered, rows.outcome.weights
        seen = np.hstack([slicing.seen for slicing in self._slicings])
        expected = np.hstack([slicing.expected for slicing in self._slicings])
        self._counts = np.hstack([seen, expected]) * (1 if weights is None else weights[:, None])
        self._firsts = np.cumsum([0, *(len(slicing.slices) for slicing in self._slicings)])[:-1]
        cluster = rows.outcome.cluster
        self._clusters = 0 if cluster is None else np.unique(cluster).size
        self._overall: Floats = np.ones(1)
        if not rows.outcome.independent:
            overall = self._cells(everyone(rows.n))[3]
            # A slice with no events shows none of the variance that their weights would bring.
            kish = 1.0 if weights is None else np.mean(weights**2)
            self._overall = np.maximum(overall, min(overall[0, 0], kish))

    def p_value(self, partition: Partition) -> float:
        """Of all this partition's tables. The whole of follow-up has half the error rate."""
        seen, expected, deviance, _ = self._cells(partition)
        cells, total, worst = (
            np.add.reduceat((seen + expected > 0).sum(axis=0), self._firsts),
            np.add.reduceat(deviance.sum(axis=0), self._firsts),
            np.maximum.reduceat(deviance.max(axis=0), self._firsts),
        )
        cells = np.maximum(cells, 1)
        p = 2 * np.minimum(chdtrc(cells, total), cells * chdtrc(1, worst))
        return float(2 * min(p[0], p[1:].min() * (p.size - 1)))

    def worst_cell(self, partition: Partition) -> str:
        """Words for the cell that is furthest from what the model expects."""
        seen, expected, deviance, _ = self._cells(partition)
        group, column = np.unravel_index(deviance.argmax(), deviance.shape)
        if not deviance[group, column]:
            return ""
        which = np.searchsorted(self._firsts, column, "right") - 1
        slicing, among = self._slicings[which], partition.words(int(group))
        when = slicing.slices[column - self._firsts[which]]
        observed, promised = seen[group, column], expected[group, column]
        who = f"rows with {among} have" if among else "the rows have"
        if self._rows.outcome.weights is not None:
            ratio = observed / max(promised, 1e-3)
            return f"{who} {ratio:,.2f} times the {slicing.events} that it expects{when}"
        digits = int(promised < 10)
        return (
            f"{who} {observed:,.0f} {slicing.events}{when}, where it expects {promised:,.{digits}f}"
        )

    def _cells(self, partition: Partition) -> tuple[Floats, Floats, Floats, Floats]:
        """On (group, slice): events seen and expected, their deviance, and its dispersion."""
        group, count = partition.group, partition.count
        totals = _sums(group, count, self._counts)
        totals *= np.bincount(group, self._answered, count)[:, None] >= MIN_ROWS
        seen, expected = np.hsplit(totals, 2)
        larger, dispersion = np.maximum(seen, expected), np.ones(seen.shape)
        if not self._rows.outcome.independent:
            own = self._squares(partition) / np.maximum(larger, 1e-300) * (larger > 0)
            dispersion = np.maximum(own, self._overall)
        # Half an event is the correction for continuity.
        a, b = seen / dispersion, expected / dispersion
        a, b = (
            np.where(a < b, np.minimum(a + 0.5, b), a),
            np.where(a > b, np.minimum(b + 0.5, a), b),
        )
        deviance = 2 * (a * np.log((a + 1e-300) / (b + 1e-300)) - a + b)
        if self._clusters > 1:
            # Few clusters give Student's t, which this makes normal (Wallace, 1959).
            deviance = (self._clusters - 1.5) * np.log1p(deviance / (self._clusters - 1))
        matters = larger > NEGLIGIBLE_RATIO * np.minimum(seen, expected)
        return seen, expected, np.maximum(deviance, 0) * matters, dispersion

    def _squares(self, partition: Partition) -> Floats:
        """The sandwich variance of each cell: its residuals, summed by cluster and squared."""
        residuals, group = np.subtract(*np.hsplit(self._counts, 2)), partition.group
        if (cluster := self._rows.outcome.cluster) is not None:
            parts, part = np.unique(cluster * partition.count + group, return_inverse=True)
            residuals, group = _sums(part, parts.size, residuals), parts % partition.count
        return _sums(group, partition.count, residuals**2)


def _sums(group: Ints, count: int, values: Floats) -> Floats:
    rows = group.size
    members = csr_array((np.ones(rows), group, np.arange(rows + 1)), shape=(rows, count))
    return np.asarray(members.T @ values)


def _likeliest_pairs(coarse: list[Partition], residuals: Residuals) -> list[tuple[int, int]]:
    """The pairs whose product goes most with the residuals, of the covariates that matter most."""
    codes = np.column_stack([partition.group for partition in coarse]).astype(float)
    codes = (codes - codes.mean(axis=0)) / np.maximum(codes.std(axis=0), 1e-9)
    whole = residuals.slicings[0]
    residual = (whole.seen - whole.expected)[:, 0]
    strength = np.abs(residuals.risk @ codes)
    kept = np.sort(np.argsort(-strength, kind="stable")[:_PAIRED_COVARIATES])
    codes = codes[:, kept]
    first, second = np.triu_indices(kept.size, 1)
    scores = np.abs((codes.T * residual) @ codes)[first, second]
    best = np.argsort(-scores, kind="stable")[:_TESTED_PAIRS]
    return list(zip(kept[first[best]].tolist(), kept[second[best]].tolist(), strict=True))


def _subsample(data: Sample, usable: Bools, most: int) -> tuple[Sample, Ints]:
    """At most `most` of the usable rows. Rare events are all kept, and the rest are weighted up."""
    order = data.value_order()
    order = order[usable[order]]
    events, others = order[data.event[order]], order[~data.event[order]]
    share = min(most / order.size, 1)
    wanted = min(events.size, max(round(share * events.size), most // 4))
    rng = np.random.default_rng(0)
    kept = [rng.permutation(events)[:wanted], rng.permutation(others)[: most - wanted]]
    rows = np.concatenate(kept)
    outcome = data.outcome.take(rows)
    if wanted > round(share * events.size):
        weights = np.where(outcome.event, events.size / wanted, others.size / max(kept[1].size, 1))
        weights = weights * (1 if outcome.weights is None else outcome.weights)
        outcome = replace(outcome, weights=weights / weights.mean())
    part = data.take(rows).with_outcome(outcome)
    part.bulk, part.recording = data.bulk, data.recording
    return part, rows
