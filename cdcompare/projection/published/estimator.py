"""The estimator of Brunel, Comte and Lacour (2007), as published."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from math import isqrt, log
from typing import Any

import numpy as np

from cdcompare.censoring.kaplan_meier import pooled_weights
from cdcompare.composite.method import Method
from cdcompare.data.sample import Sample
from cdcompare.plumbing.limits import MAX_DIMENSION, refuse_above
from cdcompare.plumbing.spelling import suggest
from cdcompare.projection.bases import HISTOGRAM, Basis, PiecewisePolynomial, Trigonometric
from cdcompare.projection.contrast import (
    least_norm_solution,
    moments,
    nested_sums,
    orthonormaliser,
)
from cdcompare.projection.published.fitted import PublishedFit, Selection
from cdcompare.projection.published.penalties import EQUATIONS, penalty_per_dimension
from cdcompare.projection.published.support import Interval, Support
from cdcompare.projection.wavelets import Wavelet
from cdcompare.protocol import Capabilities

_BASES = {
    "trigonometric": Trigonometric(),
    "histogram": HISTOGRAM,
    "piecewise_polynomial": PiecewisePolynomial(),
    "wavelet": Wavelet(),
}
# Past this, a search up to √n would cost n² for dimensions that are seldom chosen.
_LARGEST_BY_DEFAULT = 256


@dataclass(frozen=True)
class PublishedProjection(Method):
    """The penalised projection of the paper, with its pooled censoring weights.

    Parameters
    ----------
    basis
        "trigonometric", "histogram", "piecewise_polynomial", "wavelet" or a `Basis`; or a pair of
        them, for x and for y.
    support
        The rectangle A, as ((x₀, x₁), (y₀, y₁)). A side left as None is the range of the data.
        Without a covariate, (y₀, y₁) will do.
    density_bound
        ‖π‖∞, in the unit of 1/y. Estimated if not given, as are the next two.
    censoring_bound
        c_G of penalty 15, the least value of Ḡ on the support.
    design_bound
        f₀ of penalty 16, the least density of x on the support.
    penalty
        The number of the paper's equation: 12, 15, 16 or 17.
    constant
        K₀.
    collection
        "M1" or "M4" to keep to the models that those assumptions allow. By default each dimension
        runs up to √n, and at most 256.
    max_dimensions
        Other upper ends for (D₁, D₂).
    dimensions
        Fix (D₁, D₂) instead of selecting them. Without a covariate, D₂ will do.
    truncate
        Replace an estimate whose norm is past n^(2/3) by zero (Remark 1).
    """

    basis: str | Basis | tuple[str | Basis, str | Basis] = "trigonometric"
    _: KW_ONLY
    support: tuple[Interval | None, Interval | None] | Interval | None = None
    density_bound: float | None = None
    censoring_bound: float | None = None
    design_bound: float | None = None
    penalty: int = 17
    constant: float = 0.5
    collection: str | None = None
    max_dimensions: int | tuple[int, int] | None = None
    dimensions: int | tuple[int, int] | None = None
    truncate: bool = False

    def __post_init__(self) -> None:
        across, along = self.bases
        Support.sides(self.support)
        if self.penalty not in EQUATIONS:
            raise ValueError(f"penalty must be one of {EQUATIONS}, not {self.penalty!r}.")
        if self.collection not in (None, "M1", "M4"):
            raise ValueError(f"collection must be 'M1', 'M4' or None, not {self.collection!r}.")
        if self.collection == "M4" and across != along:
            raise ValueError("The collection M4 has the same space in x and y. Give one basis.")
        for name in ("density_bound", "censoring_bound", "design_bound", "constant"):
            if (value := getattr(self, name)) is not None and not 0 < value < np.inf:
                raise ValueError(f"{name} must be a positive number, not {value!r}.")
        for name in ("dimensions", "max_dimensions"):
            for size in () if getattr(self, name) is None else _pair(getattr(self, name), name):
                if not isinstance(size, int | np.integer) or size < 1:
                    raise ValueError(f"{name} must be whole numbers from 1 up, not {size!r}.")
                refuse_above(MAX_DIMENSION, int(size), "basis functions", f"Lower {name}.")

    @property
    def bases(self) -> tuple[Basis, Basis]:
        """The bases in x and in y."""
        across, along = map(_basis, _pair(self.basis, "basis"))
        return across, along

    _needs_continuous = False

    _name = "The published projection"

    def _fit(self, sample: Sample) -> PublishedFit:
        support = Support.of(sample, self.support)
        bases = self.bases if sample.covariates else (HISTOGRAM, self.bases[1])
        sizes = self._candidates(sample, bases)
        largest = sizes[0][-1], sizes[1][-1]
        weights = pooled_weights(sample)
        points = support.rows_in_unit_square(sample, weights)
        gram, cross = moments(bases, largest, *points)

        explained = nested_sums((orthonormaliser(gram) @ cross) ** 2) / (sample.n * support.height)
        contrast = -explained[np.ix_(np.subtract(sizes[0], 1), np.subtract(sizes[1], 1))]
        sup_constant = bases[0].sup_constant(largest[0]) * bases[1].sup_constant(largest[1])
        penalty = penalty_per_dimension(self, sample, support, weights, points, sup_constant)
        if self.collection == "M4" and sample.covariates and self.dimensions is None:
            contrast[np.not_equal.outer(*sizes)] = np.nan
        selection = Selection(sizes, contrast, penalty * np.outer(*sizes))

        rows, columns = selection.best
        gram = gram[:rows, :rows]
        coefficients = least_norm_solution(gram, cross[:rows, :columns])
        if self.truncate and np.linalg.norm(coefficients) > sample.n ** (2 / 3):
            coefficients[:] = 0
        return PublishedFit(sample, self, support, bases, gram, coefficients, selection, weights)

    @property
    def capabilities(self) -> Capabilities:
        """One numeric covariate at most. With nothing to select, two rows will do."""
        fewest = Capabilities.min_rows if self.dimensions is None else 2
        return Capabilities(categories=False, max_covariates=1, min_rows=fewest)

    def _candidates(
        self, sample: Sample, bases: tuple[Basis, Basis]
    ) -> tuple[list[int], list[int]]:
        """The dimensions to search in x and in y."""
        n = sample.n
        caps = {
            None: (min(isqrt(n), _LARGEST_BY_DEFAULT),) * 2,
            "M1": (int(n**0.5 / log(n)), isqrt(n)),
            "M4": (isqrt(isqrt(n)),) * 2,
        }[self.collection]
        if self.max_dimensions is not None:
            given = _pair(self.max_dimensions, "max_dimensions")
            caps = (min(caps[0], given[0]), min(caps[1], given[1])) if self.collection else given
        across, along = caps if self.dimensions is None else _pair(self.dimensions, "dimensions")
        sizes = []
        for basis, cap in zip(bases, (across if sample.covariates else 1, along), strict=True):
            allowed = basis.dimensions(int(cap))
            if self.dimensions is not None and allowed[-1] != cap:
                near = basis.dimensions(2 * int(cap))[-3:]
                raise ValueError(f"{basis} has no space of dimension {cap}. Use one like {near}.")
            sizes.append(allowed if self.dimensions is None else allowed[-1:])
        return sizes[0], sizes[1]


def _pair(value: Any, name: str) -> tuple[Any, Any]:
    if not isinstance(value, tuple | list):
        return value, value
    if len(value) != 2:
        raise ValueError(f"{name} must be one value, or a pair for x and y, not {value!r}.")
    return value[0], value[1]


def _basis(choice: str | Basis) -> Basis:
    if isinstance(choice, Basis):
        return choice
    if choice not in _BASES:
        raise ValueError(f"Unknown basis {choice!r}. {suggest(choice, _BASES)}")
    return _BASES[choice]
