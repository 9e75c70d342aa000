"""The harness: grids, scores, cross-validation and studies, for any estimator."""
