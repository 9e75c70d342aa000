"""The default projection estimator."""
