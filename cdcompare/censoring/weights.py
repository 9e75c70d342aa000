"""Ḡ(t | x), the chance of being still uncensored, and the weights that undo censoring."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cdcompare.censoring.dependence import Dependence, Scores
from cdcompare.censoring.exposure import Clock, group_edges, mid_ranks
from cdcompare.data.covariates import Covariate
from cdcompare.data.risk_sets import StepCurve
from cdcompare.data.sample import Sample
from cdcompare.data.schema import filled
from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.numerics.blocks import blocks, edges_passed

_LEVEL = 0.01
_BANDWIDTHS = np.array([np.inf, 0.6, 0.3, 0.15, 0.07, 0.03, 1e-9])
_PRIOR_COUNTS = np.array([0.1, 1.0, 8.0])


@dataclass(frozen=True)
class PooledCensoring:
    """The Lo-modified curve, which serves where the data show no dependence on x."""

    curve: StepCurve
    dependence: Dependence
    depends_on_x = False

    def survival(self, t: Floats, design: Floats) -> Floats:
        """Ḡ(t | x), right-continuous, for t of shape (k, m) and k encoded covariate rows."""
        return self.after(edges_passed(self.curve.times, t))

    def after(self, passed: Ints) -> Floats:
        """Ḡ once so many of the curve's times have passed."""
        return np.append(1.0, self.curve.values).take(passed)


@dataclass(frozen=True)
class RiskIndex:
    """A sum of step functions, one for each covariate, that orders rows by their censoring."""

    columns: list[int]
    edges: list[Floats]
    steps: list[Floats]

    def __call__(self, design: Floats) -> Floats:
        parts = zip(self.steps, self.edges, design[:, self.columns].T, strict=True)
        return sum(
            (steps[edges_passed(edges, x)] for steps, edges, x in parts), np.zeros(len(design))
        )


@dataclass(frozen=True)
class LocalCensoring:
    """A curve for each group of the covariate or, with several covariates, of their risk index."""

    covariates: tuple[Covariate, ...]
    clock: Clock
    index: RiskIndex | None
    edges: Floats
    log_survival: Floats
    dependence: Dependence
    depends_on_x = True

    def survival(self, t: Floats, design: Floats) -> Floats:
        """Ḡ(t | x), right-continuous, for t of shape (k, m) and k encoded covariate rows."""
        design = filled(self.covariates, design[:, : len(self.covariates)])
        values = design[:, 0] if self.index is None else self.index(design)
        return self.at(self.clock(t), edges_passed(self.edges, values)[:, None])

    def at(self, readings: Floats, group: Ints) -> Floats:
        """Ḡ at readings of the clock, in these groups."""
        span, share = self.clock.split(readings)
        cell = group * self.log_survival.shape[1] + span
        before, after = self.log_survival.take(cell), self.log_survival.take(cell + 1)
        values: Floats = np.exp(before + share * (after - before))
        return values


CensoringModel = PooledCensoring | LocalCensoring


def censoring_model(sample: Sample) -> CensoringModel:
    """Ḡ(t | x): the Lo-modified curve, unless `censoring_dependence` rejects that at 1%."""
    return _model_and_weights(sample)[0]


def censoring_weights(sample: Sample) -> Floats:
    """δ/Ḡ(Z− | x) for each row, with the Ḡ of `censoring_model`."""
    return _model_and_weights(sample)[1]


def effective_sample_size(weights: Floats) -> float:
    """Kish's (Σw)² / Σw²: how many rows of equal weight would be as precise."""
    return float(weights.sum() ** 2 / (weights @ weights))


def _model_and_weights(sample: Sample) -> tuple[CensoringModel, Floats]:
    # The test has already placed every row, so the weights need no second search.
    if not sample.censored:
        never = StepCurve(np.empty(0), np.empty(0, int), np.empty(0, int))
        return PooledCensoring(never, Dependence()), np.ones(sample.n)
    scores = Scores.of(sample)
    dependence, exposure = scores.test(), scores.exposure
    model: CensoringModel
    if dependence.p_value > _LEVEL:
        model = PooledCensoring(exposure.clock.pooled, dependence)
        uncensored = model.after(exposure.passed)
    else:
        model, group = _local_model(sample, scores, dependence)
        parts = [model.at(exposure.exit[block], group[block]) for block in blocks(group.size)]
        uncensored = np.concatenate(parts)
    weights = np.zeros(sample.n)
    weights[exposure.order] = np.divide(~exposure.censored, uncensored, out=uncensored)
    return model, weights


def _local_model(
    sample: Sample, scores: Scores, dependence: Dependence
) -> tuple[LocalCensoring, Ints]:
    """The model, and the group of each of the exposure's rows."""
    clock = scores.exposure.clock
    if len(scores.terms) == 1:
        term, index = scores.terms[0], None
        edges, group, seen, expected = term.edges, term.group, term.seen, term.expected
    else:
        index = _risk_index(scores)
        values = index(filled(sample.covariates, sample.design))
        edges = group_edges(values)
        group = scores.exposure.groups(values, edges)
        seen, expected = scores.exposure.tables(group, edges.size + 1)
    sizes = np.bincount(group, minlength=len(seen))
    ordered = index is not None or sample.covariates[0].levels is None
    ratio = _hazard_ratio(seen, expected, mid_ranks(sizes) if ordered else None)
    # A span acts as hazard/jump equal jumps, which is exact for one tied time and for none.
    drops = clock.hazard / clock.jump * np.log1p(-np.minimum(ratio * clock.jump, 1 - 1e-12))
    log_survival = np.cumsum(np.column_stack([np.zeros(len(drops)), drops]), axis=1)
    # As in Lo's curve, no row stands for more rows than there are like it.
    floor = -np.log1p(np.maximum(sizes, np.sqrt(sample.n)))[:, None]
    return LocalCensoring(
        sample.covariates, clock, index, edges, np.maximum(log_survival, floor), dependence
    ), group


def _risk_index(scores: Scores) -> RiskIndex:
    """One Newton step of the Cox model, with each covariate shrunk by the evidence for it."""
    inverse = np.linalg.inv(scores.covariance + 0.1 * np.eye(scores.values.size))
    effects, owner = inverse @ scores.values.ravel(), scores.owner.ravel()
    evidence = np.full(len(scores.terms), 1e-300)
    for j in np.unique(owner):
        own = owner == j
        evidence[j] += (
            effects[own] @ np.linalg.solve(inverse[np.ix_(own, own)], effects[own]) / own.sum()
        )
    shrinkage = np.maximum(1 - min(2, evidence.max() / 2) / evidence, 0)
    effects = (effects * shrinkage[owner]).reshape(scores.values.shape)
    # Of the constant effect and its trend in time, keep the blend that carries the most signal.
    width = effects.shape[1]
    signal = effects / np.sqrt([[1], [3]][: len(effects)])
    blend = np.linalg.eigh(signal @ scores.covariance[:width, :width] @ signal.T)[1][:, -1]
    leading = np.copysign(1, blend[0]) * blend @ signal
    steps = [t.functions @ leading[scores.owner[0] == j] for j, t in enumerate(scores.terms)]
    return RiskIndex([t.column for t in scores.terms], [t.edges for t in scores.terms], steps)


def _hazard_ratio(seen: Floats, expected: Floats, ranks: Floats | None) -> Floats:
    """Each group's hazard over the pooled one: a Cox model, times a local correction (Beran's).

    Leave-one-out likelihood chooses how far the correction borrows from the neighbouring groups,
    and how hard it is drawn to 1. Groups without `ranks` have no neighbours.
    """
    if ranks is None:
        cox = _proportional_ratio(seen, expected, np.eye(len(seen)))
        kernels = np.stack([np.ones((len(seen),) * 2), np.eye(len(seen))])
    else:
        cox = _proportional_ratio(seen, expected, ranks[:, None] ** np.arange(1, 4))
        squared = (np.subtract.outer(ranks, ranks) / _BANDWIDTHS[:, None, None]) ** 2
        kernels = np.exp(-np.minimum(squared, 100) / 2)
    prior = _PRIOR_COUNTS[:, None, None, None]
    counts = (kernels @ seen + prior).reshape(-1, *seen.shape)
    per_count = (cox / (kernels @ (cox * expected) + prior)).reshape(counts.shape)
    ratios, some = counts * per_count, seen > 0
    left_out = np.log((counts[:, some] - 1) * per_count[:, some]) @ seen[some]
    best: Floats = ratios[np.argmax(left_out - ratios.reshape(len(ratios), -1) @ expected.ravel())]
    return best


def _proportional_ratio(seen: Floats, expected: Floats, functions: Floats) -> Floats:
    """The ratios of a Cox model on the groups, with a light ridge to keep them finite."""
    by_span, by_group = seen.sum(axis=0), seen.sum(axis=1)
    ridge, effects = 0.3 * np.eye(functions.shape[1]), np.zeros(functions.shape[1])
    for _ in range(12):
        risk = np.exp(functions @ effects)
        ratio = np.outer(risk, by_span / (risk @ expected))
        fitted = ratio * expected
        sums, totals = functions.T @ fitted, fitted.sum(axis=1)
        information = functions.T * totals @ functions - sums / by_span @ sums.T + ridge
        step = np.linalg.solve(information, functions.T @ (by_group - totals) - ridge @ effects)
        if (length := np.abs(functions @ step).max()) < 0.02:
            break
        effects += step / max(1, length / 2)
    return ratio
