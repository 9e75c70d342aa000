"""Fits made of fits. They give every method rounded values, point masses and competing causes."""
