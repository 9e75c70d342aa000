"""Monotone changes of scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np

_LEVERAGE_REACH = 6


@dataclass(frozen=True)
class Asinh:
    """t = width · asinh((value − centre)/width): linear near the centre, and a log along the tails.

    Without a width it changes nothing.
    """

    centre: float = 0.0
    width: float | None = None

    def forward(self, values: Any) -> Any:
        if self.width is None:
            return values
        return self.width * np.arcsinh((values - self.centre) / self.width)

    def backward(self, t: Any) -> Any:
        return t if self.width is None else self.centre + self.width * np.sinh(t / self.width)

    def widening(self, t: Any) -> Any:
        """d value / dt."""
        return np.ones_like(t) if self.width is None else np.cosh(t / self.width)


def levelled(z: Any) -> tuple[Any, Any]:
    """Standard scores drawn in so that outliers have little leverage, and −log of their slope."""
    excess = np.maximum(np.abs(z) - _LEVERAGE_REACH, 0)
    damping = np.log1p(excess)
    return z - np.sign(z) * (excess - damping), damping
