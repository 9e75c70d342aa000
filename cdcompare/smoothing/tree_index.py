"""One column for what boosted trees find and a sum of terms cannot: jumps and high orders."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.smoothing.effects import Effects
from cdcompare.smoothing.regression import FoldFits
from cdcompare.smoothing.rows import Rows

FOLDS = 5
# From each fold's values (folds, rows): every row's log-likelihood, its slope and its curvature.
Objective = Callable[[Floats], tuple[Floats, Floats, Floats]]

_SETTINGS = {
    "objective": "none",
    "learning_rate": 0.2,
    "lambda_l2": 3,
    "feature_fraction_bynode": 0.7,
    "min_data_per_group": 20,
    "feature_pre_filter": False,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}
_LOCATION_TREES = {"num_leaves": 20, "min_data_in_leaf": 4}
_SCALE_TREES = {"num_leaves": 4, "min_data_in_leaf": 30}
# The trees relearn this share of the sum of terms. They err in other ways, so the blend errs less.
_RELEARNT = 0.3
_MOST_ROUNDS = 400
# Boosting stops once this many rounds have gained less than this much for each row.
_PATIENCE, _WORTHWHILE = 8, 5e-4
# In standard errors: the held-out score that trees need at the end. After a short trial, they are
# given up as soon as their score is faint and a round gains little for each row.
_CLEAR_SCORE, _TRIAL_ROUNDS, _FAINT_SCORE, _SLIGHT_GAIN = 2.5, 2, 1.5, 2e-3


@dataclass(frozen=True)
class TreeIndex:
    """The mean of a boosted model for each fold, less the share of the terms that they `relearnt`.

    The `models` are LightGBM's text, and have an output for each fold between them. They read the
    `columns` of the design and, if they have one more input, the terms with these `coefficients`.
    """

    columns: Ints
    effects: Effects
    coefficients: Floats
    models: tuple[str, ...]
    relearnt: float

    def __call__(self, design: Floats) -> tuple[Floats, Floats]:
        """The index at each row, and a (k, folds) table whose rows' squares sum to its variance."""
        terms = self.effects.combine(self.coefficients, design)
        inputs = np.column_stack([design[:, self.columns], terms.round(4)])
        values = np.column_stack(
            [
                b.predict(inputs[:, : b.num_feature()], raw_score=True, num_threads=1)
                for b in self._boosters
            ]
        )
        mean = values.mean(axis=1)
        # The jackknife, with a fold in place of a row.
        errors = (values - mean[:, None]) * np.sqrt(1 - 1 / values.shape[1])
        return mean - self.relearnt * terms, errors

    @cached_property
    def _boosters(self) -> list[Any]:
        from lightgbm import Booster

        return [Booster(model_str=model) for model in self.models]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_boosters"}


class Boosting:
    """Trees on some `columns`. Each fold is one output of the booster, so all stop together.

    `location` and `scale` give an index and each row's value of it without its fold, or None if it
    does not clearly help.
    """

    def __init__(self, rows: Rows, columns: Ints) -> None:
        from lightgbm import Dataset

        self.fold, self._columns, self._weights = rows.folds(FOLDS), columns, rows.weights
        self._own = self.fold, np.arange(len(rows))
        self._data = Dataset(
            rows.design[:, columns],
            np.zeros(len(rows)),
            categorical_feature=[k for k, j in enumerate(columns) if rows.covariates[j].levels],
            params=_SETTINGS,
        )

    def location(self, fits: FoldFits) -> tuple[TreeIndex, Floats] | None:
        """An index of where trees would put the location, against where the terms do."""
        relearnt = _RELEARNT * fits.terms

        def objective(values: Floats) -> tuple[Floats, Floats, Floats]:
            scores = fits.scores(shift=values - relearnt)
            return scores.value, scores.pull, np.maximum(scores.bend, self._weights / 4)

        start, pull = relearnt[self._own], fits.scores().pull[self._own]
        if (grown := self._grow(objective, _LOCATION_TREES, pull, start)) is None:
            return None
        return self._index(fits, fits.coefficients, grown[0], _RELEARNT), grown[1] - start

    def scale(self, fits: FoldFits) -> tuple[TreeIndex, Floats] | None:
        """An index of the log scale."""

        def objective(values: Floats) -> tuple[Floats, Floats, Floats]:
            scores = fits.scores(stretch=values)
            curvature = np.maximum(scores.bend * scores.u**2 + scores.sharp, self._weights)
            return scores.value, scores.stretch - scores.sharp, curvature

        stretch = objective(np.zeros(1))[1][self._own]
        if (grown := self._grow(objective, _SCALE_TREES, stretch, 0 * stretch)) is None:
            return None
        return self._index(fits, 0 * fits.coefficients, grown[0], 0.0), grown[1]

    def _index(
        self, fits: FoldFits, coefficients: Floats, model: str, relearnt: float
    ) -> TreeIndex:
        # A copy of the effects holds none of the rows' regressors.
        return TreeIndex(self._columns, replace(fits.effects), coefficients, (model,), relearnt)

    def _grow(
        self, objective: Objective, trees: dict[str, int], scores: Floats, known: Floats
    ) -> tuple[str, Floats] | None:
        """The model at its best round and its held-out values, if the rows' `scores` follow them.

        What the values share with those already `known` does not count.
        """
        from lightgbm import Booster

        folds = int(self.fold.max()) + 1
        booster = Booster(_SETTINGS | trees | {"num_class": folds}, self._data)
        seen, held_out = self.fold != np.arange(folds)[:, None], np.zeros(self.fold.size)
        gains: list[float] = []

        def gradients(values: Floats, _: Any) -> tuple[Floats, Floats]:
            likelihood, slope, curvature = objective(values.T)
            gains.append(float(likelihood[self._own].mean()))
            if gains[-1] >= max(gains):
                held_out[:] = values.T[self._own]
            # A held-out row has no say, but LightGBM still keeps its value up to date.
            return (-slope * seen).T, (curvature * seen).T

        for rounds in range(_MOST_ROUNDS):
            booster.update(fobj=gradients)
            stalled = rounds >= _TRIAL_ROUNDS and gains[-1] - gains[-2] < _SLIGHT_GAIN
            if stalled and _score_test(scores, held_out, known) < _FAINT_SCORE:
                return None
            if rounds >= _PATIENCE and max(gains) < max(gains[:-_PATIENCE]) + _WORTHWHILE:
                break
        if _score_test(scores, held_out, known) <= _CLEAR_SCORE:
            return None
        return booster.model_to_string(int(np.argmax(gains))), held_out


def _score_test(scores: Floats, index: Floats, known: Floats) -> float:
    """In standard errors, how the scores rise with the part of the index that is not known."""
    index, known = index - index.mean(), known - known.mean()
    products = (scores - scores.mean()) * (
        index - known * (known @ index) / (known @ known + 1e-300)
    )
    return float(products.sum() / np.sqrt(products @ products + 1e-300))
