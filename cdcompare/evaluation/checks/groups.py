"""Ways to part the rows into groups: by a covariate, by a pair, or by a model's predicted risk."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cdcompare.data.covariates import Covariate
from cdcompare.numerics.arrays import Floats, Ints

_COARSE, _FINE = 3, 10
_FINE_ROWS = 200
_COARSE_LEVELS = 4


@dataclass(frozen=True)
class Partition:
    """Each row's `group`, from 0 to `count` less 1, and words for any group's rows."""

    group: Ints
    count: int
    words: Callable[[int], str]

    def crossed(self, other: Partition) -> Partition:
        def words(group: int) -> str:
            return f"{self.words(group // other.count)} and {other.words(group % other.count)}"

        return Partition(self.group * other.count + other.group, self.count * other.count, words)


def everyone(rows: int) -> Partition:
    return Partition(np.zeros(rows, dtype=np.intp), 1, lambda _: "")


def by_covariate(covariate: Covariate, values: Floats) -> list[Partition]:
    """A coarse partition, and a fine one if it differs. Gaps are a group of their own."""
    name, levels, known = covariate.name, covariate.levels, ~np.isnan(values)

    def partition(groups: Ints, words: Callable[[Floats], str]) -> Partition:
        count = int(groups.max(initial=-1)) + 1
        group = np.full(values.size, count)
        group[known] = groups

        def describe(at: int) -> str:
            return f"{name} {'missing' if at == count else words(values[group == at])}"

        return Partition(group, count + (not known.all()), describe)

    if levels is None:
        return [partition(groups, _range_words) for groups in _by_rank(values[known])]

    def level_words(codes: Floats) -> str:
        return f"= {levels[int(codes[0])]}" if np.ptp(codes) == 0 else "in its rarer categories"

    codes = values[known].astype(np.intp)
    if len(levels) <= _COARSE_LEVELS:
        return [partition(codes, level_words)]
    places = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    coarse = np.minimum(places, _COARSE_LEVELS - 1)[codes]
    return [partition(groups, level_words) for groups in (coarse, codes)]


def by_risk(risk: Floats, noun: str) -> list[Partition]:
    """Thirds and tenths of the predictions."""

    def partition(group: Ints) -> Partition:
        def words(at: int) -> str:
            below, through = np.mean(group < at), np.mean(group <= at)
            return f"{noun} in its percentiles {100 * below:.0f} to {100 * through:.0f}"

        return Partition(group, int(group.max()) + 1, words)

    return [partition(group) for group in _by_rank(risk) if group.any()]


def _by_rank(values: Floats) -> list[Ints]:
    """Groups of about equal size, in which equal values stay together."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    if counts.size <= _COARSE:
        return [position]
    middles = (np.cumsum(counts) - counts / 2) / values.size
    return [
        np.unique((middles * parts).astype(int), return_inverse=True)[1][position]
        for parts in ([_COARSE, _FINE] if values.size >= _FINE_ROWS else [_COARSE])
    ]


def _range_words(values: Floats) -> str:
    low, high = values.min(), values.max()
    if low == high:
        return f"= {low:.12g}"
    decimals = max(2 - int(np.floor(np.log10(high - low))), 0)
    return f"{round(low, decimals):.12g} to {round(high, decimals):.12g}"
