"""A score test of whether censoring depends on the covariates."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import chdtrc

from cdcompare.censoring.exposure import Exposure, group_edges, mid_ranks
from cdcompare.data.sample import Sample
from cdcompare.data.screening import marginal_strength
from cdcompare.numerics.arrays import Floats, Ints

_MAX_DEGREE = 4
# The test costs the square of these, so in a wide table it takes the likeliest covariates.
_MOST_COVARIATES, _MOST_LEVELS = 20, 50
_CENSORINGS_PER_TERM = 15


class Dependence(NamedTuple):
    """A χ² test. Where nothing can be tested, `df` is 0 and `p_value` is 1."""

    statistic: float = 0.0
    df: int = 0
    p_value: float = 1.0


def censoring_dependence(sample: Sample) -> Dependence:
    """Test that the hazard of censoring is the same at every x.

    The alternatives are curves in the rank of each numeric covariate and differences between the
    levels of each categorical one, all of which may change with time.
    """
    return Scores.of(sample).test() if sample.censored else Dependence()


@dataclass(frozen=True)
class Alternative:
    """One covariate's groups, the functions tested on them, and the censorings in them."""

    column: int
    edges: Floats
    group: Ints
    functions: Floats
    seen: Floats
    expected: Floats

    @classmethod
    def of(cls, sample: Sample, column: int, exposure: Exposure, degree: int) -> Alternative:
        covariate = sample.covariates[column]
        values = np.nan_to_num(sample.design[:, column], nan=covariate.typical)
        edges = group_edges(values, len(covariate.levels or ()))
        group = exposure.groups(values, edges)
        seen, expected = exposure.tables(group, edges.size + 1)
        if covariate.levels:
            # A level that expects few censorings has no χ² law, so it joins the commonest.
            totals = expected.sum(axis=1)
            tested = (totals >= _CENSORINGS_PER_TERM / 3) & (
                np.arange(totals.size) != totals.argmax()
            )
            tested &= np.argsort(np.argsort(-totals)) < _MOST_LEVELS
            functions: Floats = np.eye(totals.size)[:, tested]
        else:
            functions = legvander(mid_ranks(np.bincount(group)), min(degree, edges.size))[:, 1:]
        return cls(column, edges, group, functions, seen, expected)


@dataclass(frozen=True)
class Scores:
    """The scores of a Cox model for censoring at no effect, with their covariance.

    `values` has a row for the constant effects and, given enough censorings, one for their trends.
    """

    exposure: Exposure
    terms: list[Alternative]
    values: Floats
    covariance: Floats

    @classmethod
    def of(cls, sample: Sample) -> Scores:
        exposure = Exposure.of(sample)
        if not sample.covariates or not exposure.censored.any():
            return cls(exposure, [], np.empty((1, 0)), np.empty((0, 0)))
        columns = _tested_columns(sample, exposure)
        budget = exposure.censored.sum() // (_CENSORINGS_PER_TERM * len(columns))
        degree = int(np.clip(budget + 1, 1, _MAX_DEGREE))
        terms = [Alternative.of(sample, j, exposure, degree) for j in columns]
        trend = mid_ranks(terms[0].seen.sum(axis=0))
        profiles = trend ** np.arange(2 if budget >= 3 * _MAX_DEGREE else 1)[:, None]
        values = profiles @ np.hstack([(t.seen - t.expected).T @ t.functions for t in terms])
        products = [_covariance(exposure, terms, trend**k) for k in range(2 * len(profiles) - 1)]
        blocks = [products[row : row + len(profiles)] for row in range(len(profiles))]
        return cls(exposure, terms, values, np.block(blocks))

    @property
    def owner(self) -> Ints:
        """For each entry of `values`, the index of its covariate."""
        widths = [term.functions.shape[1] for term in self.terms]
        return np.tile(np.repeat(np.arange(len(widths)), widths), (len(self.values), 1))

    def test(self) -> Dependence:
        sizes, directions = np.linalg.eigh(self.covariance)
        informative = sizes > 1e-9 * self.exposure.censored.sum()
        if not informative.any():
            return Dependence()
        statistic = (self.values.ravel() @ directions[:, informative]) ** 2 @ (
            1 / sizes[informative]
        )
        df = int(informative.sum())
        return Dependence(float(statistic), df, float(chdtrc(df, statistic)))


def _tested_columns(sample: Sample, exposure: Exposure) -> list[int]:
    """Every covariate or, of many, those that go most with being censored sooner than expected."""
    if len(sample.covariates) <= _MOST_COVARIATES:
        return list(range(len(sample.covariates)))
    residuals = np.zeros(sample.n)
    residuals[exposure.order] = exposure.censored - exposure.accumulate(exposure.clock.hazard)
    strength = marginal_strength(sample.covariates, sample.design, residuals)
    # The best of many is no evidence by itself, so the rest of the places go in their own order.
    clear = strength * (strength > 2 * np.log(strength.size))
    return sorted(np.argsort(-clear, kind="stable")[:_MOST_COVARIATES].tolist())


def _covariance(exposure: Exposure, terms: list[Alternative], per_span: Floats) -> Floats:
    """The functions' covariance within risk sets, summed over time with weights `per_span`."""
    weight = per_span * (1 - exposure.clock.jump)
    blocks = {
        (j, j): t.functions.T * (t.expected @ weight) @ t.functions for j, t in enumerate(terms)
    }
    if len(terms) > 1:
        per_row = exposure.accumulate(weight * exposure.clock.hazard)
        for (j, one), (k, other) in combinations(enumerate(terms), 2):
            height, width = len(one.functions), len(other.functions)
            joint = np.bincount(one.group * width + other.group, per_row, height * width)
            blocks[j, k] = one.functions.T @ joint.reshape(height, width) @ other.functions
            blocks[k, j] = blocks[j, k].T
    products = np.block([[blocks[j, k] for k in range(len(terms))] for j in range(len(terms))])
    sums = np.vstack([term.functions.T @ term.expected for term in terms])
    covariance: Floats = products - sums * (weight / terms[0].expected.sum(axis=0)) @ sums.T
    return covariance
