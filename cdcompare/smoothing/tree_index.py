"""One column for what boosted trees find and a sum of terms cannot: jumps and high orders."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cdcompare.data.covariates import Covariate
from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.smoothing.effects import Effects

FOLDS = 5
# From each fold's values (folds, rows): every row's log-likelihood, its slope and its curvature.
Objective = Callable[[Floats], tuple[Floats, Floats, Floats]]

_SETTINGS = {
    "objective": "none",
    "learning_rate": 0.1,
    "feature_fraction": 0.7,
    "max_bin": 255,
    "min_data_per_group": 20,
    "feature_pre_filter": False,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}
LOCATION_TREES = {"num_leaves": 12, "min_data_in_leaf": 10}
SCALE_TREES = {"num_leaves": 4, "min_data_in_leaf": 30}
_MOST_ROUNDS = 400
# Boosting stops once this many rounds have gained less than this much for each row.
_PATIENCE, _WORTHWHILE = 8, 5e-4
# The held-out gain must be this many standard errors, or the sum of terms is left alone.
_CLEAR_GAIN = 1.5


@dataclass(frozen=True)
class TreeIndex:
    """The mean of one boosted model for each fold, held as LightGBM's text.

    The trees see the `columns` of the design, and the additive fit with these `coefficients`.
    """

    columns: Ints
    effects: Effects
    coefficients: Floats
    models: tuple[str, ...]

    def __call__(self, design: Floats) -> tuple[Floats, Floats]:
        """The index at each row, and a (k, folds) table whose rows' squares sum to its variance."""
        features = tree_features(design, self.columns, self.effects, self.coefficients)
        values = np.column_stack(
            [b.predict(features, raw_score=True, num_threads=1) for b in self._boosters]
        )
        mean = values.mean(axis=1)
        # The jackknife, with a fold in place of a row.
        return mean, (values - mean[:, None]) * np.sqrt(1 - 1 / len(self.models))

    @cached_property
    def _boosters(self) -> list[Any]:
        from lightgbm import Booster

        return [Booster(model_str=model) for model in self.models]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_boosters"}


def tree_features(design: Floats, columns: Ints, effects: Effects, coefficients: Floats) -> Floats:
    # Rounding keeps a change of units from moving a row across a split.
    return np.column_stack([design[:, columns], effects.combine(coefficients, design).round(4)])


class Boosting:
    """Trees on some rows, with every fold grown in step so that all stop together."""

    def __init__(self, features: Floats, covariates: Sequence[Covariate], fold: Ints) -> None:
        from lightgbm import Dataset

        categorical = [j for j, covariate in enumerate(covariates) if covariate.levels]
        self._data = Dataset(
            features, np.zeros(len(fold)), categorical_feature=categorical, params=_SETTINGS
        )
        self._additive = features[:, -1] - features[:, -1].mean()
        self._fold, self._seen = fold, fold != np.arange(FOLDS)[:, None]

    def grow(
        self, objective: Objective, trees: dict[str, int], edf: float
    ) -> tuple[tuple[str, ...], Floats] | None:
        """Each fold's model and each row's held-out value, or None if trees do not clearly help.

        `edf` is that of the additive fit.
        """
        from lightgbm import Booster

        boosters = [Booster(_SETTINGS | trees | {"seed": k}, self._data) for k in range(FOLDS)]
        own, values = (self._fold, np.arange(self._fold.size)), np.zeros(self._seen.shape)
        gains, first, best = [], None, (0, values[0], values[0])
        for rounds in range(_MOST_ROUNDS):
            likelihood, slope, curvature = objective(values)
            first = likelihood[own] if first is None else first
            gains.append(float(np.mean(likelihood[own] - first)))
            if gains[-1] >= max(gains):
                best = rounds, values[own], likelihood[own] - first
            if rounds >= _PATIENCE and max(gains) < max(gains[:-_PATIENCE] or [0]) + _WORTHWHILE:
                break
            for k, booster in enumerate(boosters):
                # A held-out row has no say, but LightGBM still keeps its value up to date.
                step = -slope[k] * self._seen[k], curvature[k] * self._seen[k]
                booster.update(fobj=lambda *_, step=step: step)
                booster.eval_train(lambda current, _, k=k: _keep(values, k, current))
        rounds, held_out, gain = best
        # The additive fit has seen the held-out rows, so trees gain by magnifying it.
        optimism = edf * max(
            self._additive @ held_out / (self._additive @ self._additive + 1e-9), 0
        )
        if not gain.sum() - optimism > _CLEAR_GAIN * gain.std() * np.sqrt(gain.size):
            return None
        return tuple(booster.model_to_string(rounds) for booster in boosters), held_out


def _keep(values: Floats, k: int, current: Floats) -> tuple[str, float, bool]:
    values[k] = current
    return "", 0.0, True
