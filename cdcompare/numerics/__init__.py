"""Binning, scales, blocks and Laplace's approximation. Nothing here knows about survival."""
