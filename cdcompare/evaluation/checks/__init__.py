"""Checks of a model against the data, and of this package against lifelines."""
