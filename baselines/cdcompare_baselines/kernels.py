"""Kernels, each scaled to a standard deviation of 1, and the methods that use them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cdcompare.numerics.arrays import Floats
from cdcompare.plumbing.spelling import suggest


@dataclass(frozen=True)
class Kernel:
    """A symmetric density.

    Attributes
    ----------
    log_weight
        The log of the density up to a constant, but finite everywhere, so that an x with no row in
        its window is served by the nearest rows.
    radius
        Where the density ends, or becomes negligible.
    roughness
        The integral of its square.
    resolution
        Grid points per bandwidth that keep binning errors under 1e-3 of the peak.
    """

    density: Callable[[Floats], Floats]
    log_weight: Callable[[Floats], Floats]
    radius: float
    roughness: float
    resolution: int


@dataclass(frozen=True)
class Formula:
    """Which formula to use. `corrected` is false for the formula exactly as it is published."""

    form: Literal["eta1", "eta2", "nadaraya_watson"]
    hazard: bool
    kernel: Kernel
    corrected: bool


def _log_gaussian(u: Floats) -> Floats:
    squares = u * u
    squares *= -0.5
    return squares


def _gaussian(u: Floats) -> Floats:
    density: Floats = np.exp(_log_gaussian(u)) / np.sqrt(2 * np.pi)
    return density


def _epanechnikov(u: Floats) -> Floats:
    density: Floats = np.maximum(1 - u**2 / 5, 0) * (0.75 / np.sqrt(5))
    return density


def _log_epanechnikov(u: Floats) -> Floats:
    inside = 1 - u**2 / 5
    return np.log(np.maximum(inside, 1e-9)) + 2.5 * np.minimum(inside, 0)


_KERNELS = {
    "gaussian": Kernel(_gaussian, _log_gaussian, 6.0, 0.5 / np.sqrt(np.pi), 24),
    # At a corner the binning error falls with the spacing, not with its square.
    "epanechnikov": Kernel(_epanechnikov, _log_epanechnikov, np.sqrt(5), 0.6 / np.sqrt(5), 640),
}


def kernel_named(name: str) -> Kernel:
    if name not in _KERNELS:
        raise ValueError(f"Unknown kernel {name!r}. {suggest(name, _KERNELS)}")
    return _KERNELS[name]
