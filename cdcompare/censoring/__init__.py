"""Survival curves of the response and of the censoring time, and the weights that they give."""
