"""The terms of a model in x. Each owns its columns, its basis and its prior."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cdcompare.data.covariates import Covariate
from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.numerics.interpolation import interpolate
from cdcompare.numerics.laplace import Hyperparameter
from cdcompare.smoothing import priors
from cdcompare.smoothing.basis import GRID, smooth_basis
from cdcompare.smoothing.covariate_scale import CovariateScale


@dataclass(frozen=True)
class Term(ABC):
    """Functions of some `columns` of the design, centred on the data.

    `roughness` is 0 for a line or a category's indicator, and 1, 2, … for ever rougher curves.
    """

    columns: tuple[int, ...]
    roughness: Ints

    @abstractmethod
    def basis(self, design: Floats) -> Floats:
        """Every function at every row of `design`."""

    def combine(self, coefficients: Floats, design: Floats) -> Floats:
        """`basis(design) @ coefficients`."""
        return self.basis(design) @ coefficients

    def prior(self, sizes: priors.Sizes) -> dict[Hyperparameter, Floats]:
        """How each hyperparameter enters the log variance of each coefficient."""
        straight = self.roughness == 0
        return {
            sizes.fade: -np.maximum(self.roughness - 1.0, 0),
            sizes.line(self.columns): 1.0 * straight,
            sizes.curve(self.columns): 1.0 * ~straight,
        }


@dataclass(frozen=True)
class Tabulated(Term):
    """Functions of one covariate, given on an even grid of its `scale`."""

    scale: CovariateScale
    table: Floats

    @classmethod
    def of(cls, column: int, covariate: Covariate, values: Floats, curves: int) -> Tabulated:
        """A line and up to `curves` curves for a numeric covariate, or else indicators."""
        ordered = np.sort(values)
        scale = CovariateScale.of(covariate, ordered)
        distinct = 1 + np.count_nonzero(np.diff(ordered))
        table, lines = _functions(covariate, scale, int(np.clip(distinct - 2, 0, curves)))
        observed = interpolate(table, scale.position(ordered[:: ordered.size // 257 + 1]))
        table = table - observed.mean(axis=0)
        if not covariate.levels:
            table[:, :lines] /= np.maximum(observed[:, :lines].std(axis=0), 0.2)
        return cls((column,), np.maximum(np.arange(table.shape[1]) - lines + 1, 0), scale, table)

    def basis(self, design: Floats) -> Floats:
        return interpolate(self.table, self.scale.position(design[:, self.columns[0]]))

    def combine(self, coefficients: Floats, design: Floats) -> Floats:
        return interpolate(
            self.table @ coefficients, self.scale.position(design[:, self.columns[0]])
        )


@dataclass(frozen=True)
class Effects:
    """A list of terms, with their functions side by side."""

    terms: tuple[Tabulated, ...]

    @classmethod
    def of(cls, covariates: tuple[Covariate, ...], design: Floats, curves: int) -> Effects:
        """One term for each covariate."""
        return cls(
            tuple(Tabulated.of(j, c, design[:, j], curves) for j, c in enumerate(covariates))
        )

    @cached_property
    def owner(self) -> Ints:
        """For each function, the index of its term."""
        return np.repeat(np.arange(len(self.terms)), [term.roughness.size for term in self.terms])

    @cached_property
    def roughness(self) -> Ints:
        """That of each function."""
        return np.concatenate([np.empty(0, int), *(term.roughness for term in self.terms)])

    @property
    def multiplicity(self) -> float:
        """How much more evidence each effect needs, on the log scale, for being one of several."""
        return 2 * float(np.log(max(len(self.terms), 1)))

    def prior(self, role: str, events: float, noise: float = 1.0) -> dict[Hyperparameter, Floats]:
        """The loadings of every function's log variance, for the terms in this role."""
        sizes = priors.Sizes.of(role, events, noise, self.multiplicity)
        loadings: dict[Hyperparameter, Floats] = {}
        for j, term in enumerate(self.terms):
            for hyperparameter, own in term.prior(sizes).items():
                loadings.setdefault(hyperparameter, np.zeros(self.owner.size))[self.owner == j] = (
                    own
                )
        return loadings

    def matrix(self, design: Floats) -> Floats:
        """Every function at every row of `design`."""
        columns = [term.basis(design) for term in self.terms]
        return columns[0] if len(columns) == 1 else np.hstack([design[:, :0], *columns])

    def regressors(self, design: Floats) -> Floats:
        """The constant and then every function, with a column for each row of `design`."""
        regressors = np.ones((1 + self.owner.size, len(design)))
        regressors[1:] = self.matrix(design).T
        return regressors

    def combine(self, coefficients: Floats, design: Floats) -> Floats:
        """`matrix(design) @ coefficients`, without the matrix."""
        total = np.zeros(len(design))
        for j, term in enumerate(self.terms):
            if (own := coefficients[self.owner == j]).any():
                total += term.combine(own, design)
        return total


def _functions(covariate: Covariate, scale: CovariateScale, curves: int) -> tuple[Floats, int]:
    """One covariate's table of functions, and how many of them are lines or indicators."""
    if covariate.levels:
        count = len(covariate.levels)
        return (np.eye(count), count) if count > 2 else (np.array([[-1.0], [1.0]]), 1)
    table = smooth_basis(1 + curves)
    if scale.width is None or not curves:
        return table, 1
    # An effect that is linear on either scale should cost one coefficient.
    plain = scale.values(GRID.size)
    return np.column_stack([(plain - plain.mean()) / plain.std(), table]), 2
