"""Held-out scores on real data, where there is no truth to measure against."""
