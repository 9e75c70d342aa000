"""Any of the methods as a scikit-learn regressor."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from cdcompare.data.sample import Sample
from cdcompare.evaluation.models import as_estimator
from cdcompare.evaluation.scoring.concordance import Pairs, event_order
from cdcompare.evaluation.scoring.external import score
from cdcompare.interop.sklearn.columns import informative, read_outcome, split_columns
from cdcompare.numerics.arrays import Floats

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "DistributionRegressor needs scikit-learn 1.6 or later. "
        "Install it with: pip install 'cdcompare[sklearn]'"
    ) from error


class DistributionRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A conditional distribution, with scikit-learn's protocol.

    X may have gaps and, in a DataFrame, categories. y is a vector of numbers, or scikit-survival's
    structured array of (event, time). As in a tree, a value of X outside the fitted range counts as
    the nearest one inside it. An unseen category counts as a gap.

    Parameters
    ----------
    model
        A registered name, an estimator or a function, as in `compare`.

    Attributes
    ----------
    distribution_ : FittedDistribution
        The fit, whose covariates are the columns of X that are neither constant nor repeated.
    """

    def __init__(self, model: Any = "spline_hazard") -> None:
        self.model = model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Estimate the law of y given X.

        Parameters
        ----------
        X, y
            The covariates and the outcome.

        Returns
        -------
        self
        """
        columns = self._columns(X, reset=True)
        outcome = read_outcome(y, rows=len(next(iter(columns.values()))))
        if outcome["y"].size < 2:
            raise ValueError("There is only 1 sample. A distribution needs more.")
        sample = Sample(x=informative(columns) or None, **outcome)
        self.distribution_ = as_estimator(self.model).fit(sample).extrapolated()
        return self

    def predict(self, X: Any) -> Floats:
        """The mean response. If follow-up ends while mass remains, it is restricted to that time.

        Parameters
        ----------
        X
            The covariates.

        Returns
        -------
        ndarray
        """
        x, rows = self._query(X)
        fit = self.distribution_
        means = fit.rmst(fit.horizon, x) if np.isfinite(fit.horizon) else fit.mean(x)
        return np.broadcast_to(means, rows).copy()

    def predict_quantiles(self, X: Any, levels: Any = (0.05, 0.5, 0.95)) -> Floats:
        """Quantiles of the response. One that lies past the end of follow-up is NaN.

        Parameters
        ----------
        X
            The covariates.
        levels
            Numbers between 0 and 1.

        Returns
        -------
        ndarray
            A row for each row of X, and a column for each level.
        """
        return self._curves("quantile", X, levels)

    def predict_survival(self, X: Any, times: Any) -> Floats:
        """The chance that the response exceeds each time.

        Parameters
        ----------
        X
            The covariates.
        times
            Values of the response.

        Returns
        -------
        ndarray
            A row for each row of X, and a column for each time.
        """
        return self._curves("sf", X, times)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² or, for a structured outcome, Harrell's concordance, as in scikit-survival.

        Parameters
        ----------
        X, y
            The covariates and the outcome.
        sample_weight
            A weight for each row.

        Returns
        -------
        float
        """
        means = self.predict(X)
        outcome = read_outcome(y, rows=means.size)
        if "event" not in outcome:
            return float(super().score(X, y, sample_weight))
        weights = np.ones(means.size) if sample_weight is None else np.asarray(sample_weight)
        place = event_order(outcome["y"], outcome["event"])
        risk = -means / self.distribution_.schema.span
        return Pairs.of(risk, weights * outcome["event"], weights, place).share()[0]

    def log_score(self, X: Any, y: Any) -> float:
        """The mean log score, which judges the whole distribution.

        Search by it with `scoring=DistributionRegressor.log_score`.

        Parameters
        ----------
        X, y
            The covariates and the outcome.

        Returns
        -------
        float
        """
        (x, rows), fit = self._query(X), self.distribution_
        outcome = read_outcome(y, rows)
        lower = min(fit.schema.lower, outcome["y"].min())
        # The rows may be few, so their covariates are encoded as the fit's were.
        covariates = fit.schema.covariates
        design = np.array([c.encode(x[c.name]) for c in covariates]).reshape(-1, rows).T
        sample = Sample(**outcome, lower=lower).with_covariates(covariates, design)
        return float(score(fit, sample)["log_score"].mean())

    def _columns(self, X: Any, reset: bool) -> dict[str, Any]:
        if hasattr(X, "columns") and hasattr(X, "iloc") and min(X.shape):
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            X = validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan")
        return split_columns(X, getattr(self, "feature_names_in_", None))

    def _query(self, X: Any) -> tuple[Any, int]:
        """The fit's own covariates, within their ranges, and the number of rows."""
        check_is_fitted(self)
        columns, x = self._columns(X, reset=False), {}
        for covariate in self.distribution_.schema.covariates:
            values = columns[covariate.name]
            if covariate.levels is None:
                x[covariate.name] = np.clip(covariate.encode(values), covariate.low, covariate.high)
            else:
                seen = set(covariate.levels)
                x[covariate.name] = np.array([v if v in seen else None for v in values], object)
        return x or None, len(next(iter(columns.values())))

    def _curves(self, quantity: str, X: Any, at: Any) -> Floats:
        (x, rows), at = self._query(X), np.ravel(at)
        values = getattr(self.distribution_, quantity)(at[:, None], x)
        return np.broadcast_to(values.T, (rows, at.size)).copy()
