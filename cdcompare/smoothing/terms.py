"""The terms of a model in x. Each owns its columns and its basis."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from cdcompare.data.covariates import Covariate
from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.numerics.interpolation import interpolate
from cdcompare.smoothing.basis import GRID, smooth_basis
from cdcompare.smoothing.covariate_scale import CovariateScale

# Past the data, a curve goes on at its mean slope over this share of the axis.
_TREND_SHARE = 0.2
# A line is scaled by its spread on the rows, but by no less than this share of that on the axis.
_LEAST_SPREAD = 0.2
_ROUGHEST_PRODUCT = 2
MAIN_KINDS = ("number", "category", "unshrunk")


@dataclass(frozen=True)
class Term(ABC):
    """Functions of some `columns` of the design. Each is centred on the data, and 0 at a gap.

    Attributes
    ----------
    kind
        Terms of one kind learn their size together. An "unshrunk" one has a vague prior.
    roughness
        0 for a line or a category's indicator, and 1, 2, … for ever rougher curves.
    """

    columns: tuple[int, ...]
    kind: str
    roughness: Ints

    @abstractmethod
    def basis(self, design: Floats) -> Floats:
        """Every function at every row of `design`."""

    def combine(self, coefficients: Floats, design: Floats) -> Floats:
        """`basis(design) @ coefficients`."""
        return self.basis(design) @ coefficients


@dataclass(frozen=True)
class Curve(Term):
    """A line in a numeric covariate, and more functions tabulated on an even grid of its `scale`.

    The line is the covariate less its `centre`, over its `spread`.
    """

    centre: float
    spread: float
    scale: CovariateScale
    table: Floats

    @classmethod
    def of(cls, column: int, kind: str, covariate: Covariate, values: Floats, curves: int) -> Curve:
        ordered = np.sort(values[~np.isnan(values)])
        ordered = ordered if ordered.size else np.array([covariate.typical])
        scale = CovariateScale.of(covariate.low, covariate.high, ordered)
        curves = int(np.clip(np.count_nonzero(np.diff(ordered)) - 1, 0, curves))
        # An effect that is linear on either scale should cost one coefficient.
        second_line = int(curves > 0 and not scale.linear)
        table = smooth_basis(1 + curves)[:, 1 - second_line :]
        some = ordered[:: ordered.size // 257 + 1]
        observed = interpolate(table, scale.position(some))
        table = table - observed.mean(axis=0)
        table[:, :second_line] /= np.maximum(observed[:, :second_line].std(axis=0), _LEAST_SPREAD)
        spread = max(some.std(), _LEAST_SPREAD * scale.values(GRID.size).std())
        roughness = np.append(np.zeros(1 + second_line, int), np.arange(1, curves + 1))
        return cls((column,), kind, roughness, float(some.mean()), float(spread), scale, table)

    def basis(self, design: Floats) -> Floats:
        line = self._line(design)[:, None]
        return np.hstack([line, self._read(self.table, design)]) if self.table.size else line

    def combine(self, coefficients: Floats, design: Floats) -> Floats:
        line: Floats = coefficients[0] * self._line(design)
        return line + self._read(self.table @ coefficients[1:], design) if self.table.size else line

    def _line(self, design: Floats) -> Floats:
        line: Floats = (design[:, self.columns[0]] - self.centre) / self.spread
        line[np.isnan(line)] = 0
        return line

    def _read(self, table: Floats, design: Floats) -> Floats:
        position = self.scale.position(design[:, self.columns[0]])
        odd = np.flatnonzero(~((position >= 0) & (position <= 1)))
        if not odd.size:
            return interpolate(table, position)
        values, past = interpolate(table, np.nan_to_num(position)), position[odd]
        back = int(_TREND_SHARE * (len(table) - 1))
        trends = np.stack([table[back] - table[0], table[-1] - table[-1 - back]]) / _TREND_SHARE
        values[odd] += (trends[1 * (past > 1)].T * (past - past.clip(0, 1))).T
        values[odd[np.isnan(past)]] = 0
        return values


@dataclass(frozen=True)
class Factor(Term):
    """An indicator of each category, less its `share` of the rows; for two, their contrast."""

    shares: Floats

    @classmethod
    def of(cls, column: int, kind: str, covariate: Covariate, values: Floats) -> Factor:
        count = len(covariate.levels or ())
        counts = np.bincount(values[~np.isnan(values)].astype(np.intp), minlength=count)
        roughness = np.zeros(count if count > 2 else 1, int)
        return cls((column,), kind, roughness, counts / max(counts.sum(), 1))

    def basis(self, design: Floats) -> Floats:
        codes = design[:, self.columns[0], None]
        indicators: Floats = ((codes == np.arange(self.shares.size)) - self.shares) * (codes >= 0)
        return indicators if self.shares.size > 2 else 2 * indicators[:, -1:]

    def combine(self, coefficients: Floats, design: Floats) -> Floats:
        if self.shares.size <= 2:
            return super().combine(coefficients, design)
        effects = np.append(coefficients - self.shares @ coefficients, 0)
        return effects[np.nan_to_num(design[:, self.columns[0]], nan=-1).astype(np.intp)]


@dataclass(frozen=True)
class Gap(Term):
    """Whether a covariate is missing, which may itself say something. `share` of the rows are."""

    share: float

    @classmethod
    def of(cls, column: int, values: Floats) -> Gap:
        return cls((column,), "gap", np.zeros(1, int), float(np.isnan(values).mean()))

    def basis(self, design: Floats) -> Floats:
        indicator: Floats = 2 * (np.isnan(design[:, self.columns]) - self.share)
        return indicator


@dataclass(frozen=True)
class Interaction(Term):
    """Products of the smoothest functions of two terms: `pairs` lists which of each."""

    first: Term
    second: Term
    pairs: Ints
    centre: Floats

    @classmethod
    def of(cls, first: Term, second: Term, left: Floats, right: Floats) -> Interaction:
        """`left` and `right` are the two terms' bases on the rows."""
        roughness = first.roughness[:, None] + second.roughness
        pairs = np.argwhere(roughness <= _ROUGHEST_PRODUCT).T
        columns, roughness = first.columns + second.columns, roughness[tuple(pairs)]
        centre = (left.T @ right)[tuple(pairs)] / len(left)
        return cls(columns, "interaction", roughness, first, second, pairs, centre)

    def basis(self, design: Floats) -> Floats:
        return self.products(self.first.basis(design), self.second.basis(design))

    def products(self, left: Floats, right: Floats) -> Floats:
        """The basis, from those of the two terms."""
        products: Floats = left[:, self.pairs[0]] * right[:, self.pairs[1]] - self.centre
        return products


def main_term(column: int, covariate: Covariate, values: Floats, curves: int) -> Term:
    """The term of one covariate, with up to `curves` curves if it is numeric."""
    kind = (
        "category"
        if covariate.levels or not np.any((values > covariate.low) & (values < covariate.high))
        else "number"
    )
    kind = "unshrunk" if covariate.of_interest else kind
    if covariate.levels:
        return Factor.of(column, kind, covariate, values)
    return Curve.of(column, kind, covariate, values, curves)
