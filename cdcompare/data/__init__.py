"""The sample: its outcome, its covariates and their schema."""
