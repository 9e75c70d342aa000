"""The curves that results hold, each with the method of a fit that gives it."""

from cdcompare.distribution import Quantity

QUANTITIES: dict[str, Quantity] = {"density": "pdf", "survival": "sf", "hazard": "hazard"}
