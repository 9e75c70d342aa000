"""Find how x acts: main effects, then an index for any that are too many, then pairs, then trees.

An index is a learnt column of the design. Its value in each row that it was learnt from comes from
the other folds, so the models that follow see it as it will be on new rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cdcompare.data.covariates import Covariate
from cdcompare.data.schema import covariate_position
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import blocks
from cdcompare.numerics.posterior import Posterior
from cdcompare.smoothing import ridge_index
from cdcompare.smoothing.effects import Effects
from cdcompare.smoothing.regression import LOG_SCALES, FoldFits, Regression, Response, Scores
from cdcompare.smoothing.ridge_index import RidgeIndex
from cdcompare.smoothing.rows import Rows
from cdcompare.smoothing.selection import effects_for, interacting_pairs, with_leaders
from cdcompare.smoothing.terms import Curve, Interaction
from cdcompare.smoothing.transforms import Transform
from cdcompare.smoothing.tree_index import Boosting, TreeIndex

# Frames are placed on this many evenly spaced rows, and pairs and trees are sought on more.
PILOT_ROWS, _SEARCHED_ROWS = 8000, 25_000
_FEWEST_EVENTS_FOR_TREES = 100
_INDEX_CURVES = 3

Index = RidgeIndex | TreeIndex
Pairs = Sequence[Sequence[str]]


def checked_pairs(pairs: Pairs) -> tuple[tuple[str, str], ...]:
    """The user's interactions, as a tuple of pairs of names. One pair may stand alone."""
    listed = [pairs] if pairs and isinstance(pairs[0], str) else pairs
    if any(isinstance(pair, str) or len({*pair}) != 2 or len(pair) != 2 for pair in listed):
        raise ValueError(
            f"interactions must be pairs of names, such as [('arm', 'marker')], not {pairs!r}."
        )
    return tuple((str(pair[0]), str(pair[1])) for pair in listed)


@dataclass(frozen=True)
class Indices:
    """The learnt columns, each a function of the covariates and of the columns before it."""

    indices: tuple[Index, ...] = ()

    def __call__(self, x: Floats) -> tuple[Floats, list[Floats]]:
        """The whole design at these rows, and the table of each index's errors."""
        errors = []
        for index in self.indices:
            values, error = index(x)
            x = np.column_stack([x, values])
            errors.append(error)
        return x, errors


class Structure:
    """The `effects` and `indices` that the rows call for, and a location fitted on each scale."""

    def __init__(self, rows: Rows, transforms: dict[str, Transform], named: Pairs) -> None:
        self.rows, self.indices, self.transforms = rows, Indices(), transforms
        self.pilot = pilot = rows.thinned(PILOT_ROWS)
        self._responses = {name: Response.of(pilot, t) for name, t in transforms.items()}
        count = len(rows.covariates)
        curves = min(max(int(3.5 * len(rows) ** 0.2), 4), 24)
        curves = curves if count == 1 else 5 if count <= 12 else 3
        residuals = [*self._responses.values()][-1].scores(np.zeros(len(pilot)), np.zeros(1)).pull
        self.effects = effects_for(rows.covariates, pilot.design, residuals, curves)
        self.effects = self.effects.plus(self._named(named), leading=False)
        self._regressors = self.effects.regressors(pilot.design)
        self.located = {name: self.regression(name).fit_location() for name in transforms}
        self._scale = max(transforms, key=lambda name: self.log_evidence(name, self.located[name]))
        first = self.effects
        self._add_ridge_index()
        if count > 1:
            self._add_pairs()
            self._add_tree_indices()
        for name in transforms.keys() - {self._scale} if self.effects is not first else ():
            self.located[name] = self.regression(name).fit_location(self.located[name])
        scores = self.regression(self._scale).scores(self._best.coefficients)
        self.effects = with_leaders(self.effects, self._regressors, scores, self._relative_effects)

    def regression(self, scale: str) -> Regression:
        return Regression.of(
            self.effects, self._regressors, self._responses[scale], self.pilot.events
        )

    def log_evidence(self, scale: str, fit: Posterior) -> float:
        """That of a regression on this scale, as a density of y."""
        pilot, exact = self.pilot, self._responses[scale].exact
        return fit.log_evidence + float(
            np.log(self.transforms[scale].slope(pilot.y)) @ (exact * pilot.weights)
        )

    @property
    def _best(self) -> Posterior:
        return self.located[self._scale]

    @property
    def _relative_effects(self) -> Floats:
        """The coefficients of the location, in units of the residual's scale."""
        return np.asarray(self._best.coefficients[1:-1] * np.exp(-self._best.coefficients[-1]))

    def _named(self, pairs: Pairs) -> list[Interaction]:
        own = {term.columns[0]: term for term in self.effects.terms[::-1]}
        terms = []
        for pair in pairs:
            columns = [covariate_position(self.rows.covariates, name) for name in pair]
            if not own.keys() >= {*columns}:
                raise ValueError(f"The table is too wide for the interaction {tuple(pair)}.")
            first, second = (own[column] for column in columns)
            bases = first.basis(self.pilot.design), second.basis(self.pilot.design)
            terms.append(Interaction.of(first, second, *bases))
        return terms

    def _scores(self, rows: Rows) -> Scores:
        """Those of the fit so far, on the best scale."""
        theta, response = self._best.coefficients, Response.of(rows, self.transforms[self._scale])
        location = theta[0] + self.effects.combine(theta[1:-1], rows.design)
        return response.scores(location, theta[-1:].clip(*LOG_SCALES))

    def _extend(self, effects: Effects) -> None:
        self.effects, self.pilot = effects, self.rows.thinned(PILOT_ROWS)
        self._regressors = effects.regressors(self.pilot.design)
        self.located[self._scale] = self.regression(self._scale).fit_location(self._best)

    def _add_index(self, index: Index, learnt_on: slice, held_out: Floats) -> None:
        rows, values = self.rows, np.empty(len(self.rows))
        for block in blocks(len(rows)) if held_out.size < len(rows) else ():
            values[block] = index(rows.design[block])[0]
        values[learnt_on] = held_out
        self.rows, self.indices = rows.with_column(values), Indices((*self.indices.indices, index))
        span = Covariate("index", float(values.min()), float(values.max()))
        term = Curve.of(rows.design.shape[1], "index", span, held_out, _INDEX_CURVES)
        self._extend(self.effects.plus([term], leading=True))

    def _add_ridge_index(self) -> None:
        rows, own = self.rows, {term.columns[0] for term in self.effects.terms}
        if left_out := [j for j in range(len(rows.covariates)) if j not in own]:
            fold = rows.folds(ridge_index.FOLDS)
            index, held_out = RidgeIndex.of(
                rows.covariates, left_out, rows.design, self._scores(rows), fold
            )
            self._add_index(index, slice(None), held_out)

    def _add_pairs(self) -> None:
        rows = self.rows.thinned(_SEARCHED_ROWS)
        pairs = interacting_pairs(
            self.effects, rows.design, self._scores(rows), self._relative_effects
        )
        if pairs:
            self._extend(self.effects.plus(pairs, leading=False))

    def _add_tree_indices(self) -> None:
        part, count = self.rows.thinning(_SEARCHED_ROWS), len(self.rows.covariates)
        own = {column for term in self.effects.terms for column in term.columns if column < count}
        if self.rows[part].events < _FEWEST_EVENTS_FOR_TREES or len(own) < 2:
            return
        boosting = Boosting(self.rows[part], np.array(sorted(own), dtype=np.intp))
        for grow in (boosting.location, boosting.scale) if boosting.fold.any() else ():
            rows = self.rows[part]
            response = Response.of(rows, self.transforms[self._scale])
            fits = FoldFits.of(self.effects, self._best, response, rows.design, boosting.fold)
            if (grown := grow(fits)) is None:
                return
            self._add_index(grown[0], part, grown[1])
