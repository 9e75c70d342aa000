"""Boosted trees as peers. Each averages five models, stopped early on the fold that they lack."""

import lightgbm
import numpy as np
import xgboost
from scipy import stats
from sklearn.model_selection import KFold
from sksurv.linear_model.coxph import BreslowEstimator

import cdcompare as cdc

_FOLDS = KFold(5, shuffle=True, random_state=0)
_RATE, _MOST_TREES, _PATIENCE = 0.05, 1000, 30
_COX = {"objective": "survival:cox", "eta": _RATE, "max_depth": 3, "min_child_weight": 5}
_COX |= {"subsample": 0.7, "colsample_bytree": 0.7, "max_bin": 64, "nthread": 1}
_REGRESSION = {"learning_rate": _RATE, "feature_fraction": 0.7, "num_threads": 1, "verbose": -1}
_MEAN = _REGRESSION | {"num_leaves": 12, "min_data_in_leaf": 10}
_SPREAD = _REGRESSION | {"num_leaves": 4, "min_data_in_leaf": 30, "objective": "gamma"}


class XGBoostCox:
    """Proportional hazards with a boosted index, and Breslow's baseline."""

    def fit(self, table, sample):
        x = np.asarray(table, float)
        rows, self._models = xgboost.DMatrix(x, np.where(sample.event, sample.y, -sample.y)), []
        for seen, unseen in _FOLDS.split(x):
            stop = xgboost.callback.EarlyStopping(rounds=_PATIENCE, save_best=True)
            watch = {"evals": [(rows.slice(unseen), "unseen")], "verbose_eval": False}
            model = xgboost.train(_COX, rows.slice(seen), _MOST_TREES, callbacks=[stop], **watch)
            self._models.append(model)
        baseline = BreslowEstimator().fit(self._index(x), sample.event, sample.y)
        self._baseline = baseline.cum_baseline_hazard_
        return self

    def survival(self, table, times):
        hazard = np.append(0, self._baseline.y)[np.searchsorted(self._baseline.x, times, "right")]
        return np.exp(-np.outer(np.exp(self._index(np.asarray(table, float))), hazard))

    def _index(self, x):
        margins = [model.inplace_predict(x, predict_type="margin") for model in self._models]
        return np.mean(margins, axis=0, dtype=float)


class LightGBMLocationScale:
    """A boosted mean and spread of y or log y, with the law of the held-out, scaled errors."""

    def fit(self, table, sample):
        x, y = np.asarray(table, float), sample.y
        self._logged = y.min() > 0 and abs(stats.skew(np.log(y))) < abs(stats.skew(y))
        y = np.log(y) if self._logged else y
        self._means, mean = _boost(_MEAN, x, y)
        self._spreads, spread = _boost(_SPREAD, x, np.abs(y - mean) + 1e-6 * y.std())
        self._errors = (y - mean) / spread
        return self

    def quantiles(self, table, levels):
        mean, spread = (
            np.mean([model.predict(np.asarray(table, float)) for model in models], axis=0)
            for models in (self._means, self._spreads)
        )
        values = mean[:, None] + np.outer(spread, np.quantile(self._errors, levels))
        return np.exp(values) if self._logged else values


def _boost(settings, x, target):
    """The five models, and each row's prediction by the one that did not see it."""
    rows, models, held_out = lightgbm.Dataset(x, target, params=settings), [], np.empty(len(x))
    for seen, unseen in _FOLDS.split(x):
        stop = lightgbm.early_stopping(_PATIENCE, verbose=False)
        watch = {"valid_sets": [rows.subset(unseen)], "callbacks": [stop]}
        models.append(lightgbm.train(settings, rows.subset(seen), _MOST_TREES, **watch))
        held_out[unseen] = models[-1].predict(x[unseen])
    return models, held_out


def peer_for(censored):
    """The estimator, of these two, that takes such data."""
    if censored:
        model, takes = XGBoostCox(), cdc.Capabilities(gaps=True)
        form = {"survival": XGBoostCox.survival}
    else:
        model, takes = LightGBMLocationScale(), cdc.Capabilities(gaps=True, censoring=False)
        form = {"quantiles": LightGBMLocationScale.quantiles}
    return cdc.Adapter(model, train=type(model).fit, takes=takes, **form)
