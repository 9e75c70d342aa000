"""Posterior draws as fits, and fits as ArviZ data."""
