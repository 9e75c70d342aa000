"""Matplotlib pictures of results. The `.cdc` accessor is the short way to them."""
