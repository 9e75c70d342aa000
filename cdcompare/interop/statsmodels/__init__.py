"""statsmodels' kernel density as an estimator."""
