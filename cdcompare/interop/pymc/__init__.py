"""PyMC models as estimators, and fits inside PyMC models."""
