"""The covariate rows at which a fit is tabulated, and where a tensor's rows lie among them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from cdcompare.data.schema import within_reach
from cdcompare.distribution import FittedDistribution
from cdcompare.interop.arviz.relative import centre_of
from cdcompare.interop.pymc.extra import pt
from cdcompare.numerics.arrays import Bools, Floats
from cdcompare.plumbing.limits import refuse_above

_USUAL_NODES, _MOST_NODES = 4096, 40_000
_FEWEST_ON_AN_AXIS, _MOST_ON_AN_AXIS = 17, 129
_PROBED_VALUES = 257
_PROBED_LEVELS = np.linspace(0.1, 0.9, 5)


@dataclass(frozen=True)
class Nodes:
    """Each of the `known` rows, crossed with an axis for each covariate that is a tensor.

    Attributes
    ----------
    known
        Encoded rows, whose values for the tensors mean nothing.
    answered
        Which of them are within reach of the data.
    axes
        By the covariate's position, its increasing values and whether it is numeric.
    """

    known: Floats
    answered: Bools
    axes: Mapping[int, tuple[Floats, bool]]

    @classmethod
    def of(cls, fit: FittedDistribution, known: Floats, tensors: Sequence[int]) -> Nodes:
        covariates = fit.schema.covariates
        levels = {j: len(own) for j in tensors if (own := covariates[j].levels)}
        fixed, numeric = len(known) * int(np.prod([*levels.values()])), len(tensors) - len(levels)
        count = int((_USUAL_NODES / fixed) ** (1 / max(numeric, 1)))
        count = min(max(count, _FEWEST_ON_AN_AXIS), _MOST_ON_AN_AXIS)
        refuse_above(
            _MOST_NODES,
            fixed * count**numeric,
            "rows in the table of the fit",
            "Give each covariate whose values you know as an array, and not as a tensor. At most "
            "three numeric ones can be tensors, and fewer beside many different rows.",
        )
        axes = {
            j: (np.arange(float(levels[j])), False) if j in levels else (_axis(fit, j, count), True)
            for j in tensors
        }
        answered = within_reach(covariates, known)
        return cls(np.where(answered[:, None], known, fit._typical_row()), answered, axes)

    def rows(self) -> Floats:
        """Every node, with the last axis varying fastest."""
        crossed = np.array(list(product(*(values for values, _ in self.axes.values()))))
        rows = np.repeat(self.known, len(crossed), axis=0)
        rows[:, list(self.axes)] = np.tile(crossed, (len(self.known), 1))
        return rows

    def around(self, row: Any, *x: Any) -> tuple[Any, Any, Any]:
        """The nodes that surround each row and their weights, on a new last axis; and its reach."""
        node, weight = row[..., None], pt.ones_like(row, dtype="float64")[..., None]
        answered = pt.as_tensor(self.answered)[row]
        for (values, numeric), given in zip(self.axes.values(), x, strict=True):
            answered = answered & (given >= values[0]) & (given <= values[-1])
            at = pt.clip(given, values[0], values[-1])[..., None]
            cell = (at[..., None] >= values[1 : -1 if numeric else None]).sum(axis=-1)
            node = node * values.size + cell
            if numeric:
                share = (at - pt.as_tensor(values)[cell]) / pt.as_tensor(np.diff(values))[cell]
                node = pt.concatenate([node, node + 1], axis=-1)
                weight = pt.concatenate([weight * (1 - share), weight * share], axis=-1)
        return node, weight, answered


def _axis(fit: FittedDistribution, j: int, count: int) -> Floats:
    """Values of covariate j over its reach, closer where the law changes faster."""
    covariate, law = fit.schema.covariates[j], centre_of(fit)
    fine = np.linspace(covariate.low, covariate.high, _PROBED_VALUES)
    x = np.tile(fit._typical_row(), (fine.size, 1))
    x[:, j] = fine
    y = law._clip(np.nan_to_num(law._quantile(np.tile(_PROBED_LEVELS, (len(x), 1)), x), nan=np.inf))
    change = np.abs(law._sf(y[:-1], x[1:]) - law._sf(y[:-1], x[:-1])).sum(axis=1)
    length = np.append(0, np.cumsum(change + change.mean() + 1e-9))
    beyond = max(count // 16, 1)
    inside = np.interp(np.linspace(0, length[-1], count - 2 * beyond), length, fine)
    low, high = covariate.reach
    margins = np.linspace([low, covariate.high], [covariate.low, high], beyond + 1)
    return np.concatenate([margins[:-1, 0], inside, margins[1:, 1]])
