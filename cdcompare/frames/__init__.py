"""Frames: changes of the response's coordinate, chosen from the data, that simplify its law."""
