"""Simulated designs that stress a conditional density estimator in different ways."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

import cdcompare as cdc


@dataclass(frozen=True)
class Design:
    """`law(x)` lists the (weight, frozen distribution) parts of Y given x."""

    law: Callable
    censoring: Callable
    y_range: tuple[float, float]
    covariate: object = None
    step: float = 0.0

    def draw(self, seed, n, censored):
        rng = np.random.default_rng(seed)
        x = (self.covariate or stats.uniform()).ppf(rng.random(n))
        weights, parts = zip(*self.law(x), strict=True)
        edges = np.cumsum([np.broadcast_to(weight, n) for weight in weights], axis=0)
        chosen = (rng.random(n) > edges[:-1]).sum(axis=0)
        level = rng.random(n)
        y = np.choose(chosen, [part.ppf(level) for part in parts])
        limit = self.censoring(x).ppf(rng.random(n)) if censored else np.inf
        seen = np.minimum(np.maximum(y, 0), limit) if censored else y
        if self.step:
            seen = np.round(seen / self.step) * self.step
        return cdc.Sample(x=x, y=seen, event=y <= limit if censored else None)

    def grid(self):
        """Forty quantiles of x as a column, and sixty midpoints of the range of y."""
        x = (self.covariate or stats.uniform()).ppf((np.arange(40) + 0.5) / 40)
        return x[:, None], self.y_range[0] + np.ptp(self.y_range) * (np.arange(60) + 0.5) / 60

    def truth(self, quantity):
        x, y = self.grid()
        return sum(weight * getattr(part, quantity)(y + 0 * x) for weight, part in self.law(x))

    def error(self, fit):
        """The squared error, integrated over y and averaged over x. NaN counts as zero."""
        x, y = self.grid()
        squared = (np.nan_to_num(fit.pdf(y, x)) - self.truth("pdf")) ** 2
        return float(np.ptp(self.y_range) * squared.mean())


def seed_of(name, n, replicate):
    return [zlib.crc32(name.encode()), n, replicate]


def exponential(mean):
    return lambda x: stats.expon(scale=mean)


def uniform(low, high):
    return lambda x: stats.uniform(low, high - low)


DESIGNS = {
    "normal_shift": Design(lambda x: [(1, stats.norm(12 - 3 * x, 1.4))], exponential(25), (5, 15)),
    "lognormal": Design(
        lambda x: [(1, stats.lognorm(0.7, scale=np.exp(0.5 * x + x**2)))], uniform(0, 14), (0, 8)
    ),
    "skewed": Design(
        lambda x: [(1, stats.skewnorm(5, 4 + np.sqrt(0.1 + x) * 3, 1 + x))],
        exponential(16),
        (4, 11),
    ),
    "heavy_tails": Design(
        lambda x: [(1, stats.t(2.5, 20 + 3 * np.cos(4 * x)))], exponential(50), (13, 27)
    ),
    "two_modes": Design(
        lambda x: [(0.2 + 0.6 * x, stats.norm(4, 0.6)), (0.8 - 0.6 * x, stats.norm(7 + x, 0.9))],
        exponential(18),
        (2, 11),
    ),
    "mode_splits": Design(
        lambda x: [(0.6, stats.norm(6 + 3 * x**2, 0.8)), (0.4, stats.norm(6 - 2 * x, 0.7))],
        exponential(20),
        (2, 11),
    ),
    "rounded": Design(
        lambda x: [(1, stats.gamma(2.5, scale=2 + 2 * x))], uniform(4, 30), (0, 20), step=1.0
    ),
    "cured": Design(
        lambda x: [
            (0.8 - 0.5 * x, stats.weibull_min(1.8, scale=2)),
            (0.2 + 0.5 * x, stats.uniform(500, 1)),
        ],
        uniform(2, 8),
        (0, 6),
    ),
    "skewed_x": Design(
        lambda x: [(1, stats.weibull_min(2, scale=3 * x**-0.4))],
        exponential(8),
        (0, 8),
        stats.lognorm(1),
    ),
    "discrete_x": Design(
        lambda x: [(1, stats.fisk(3.5, scale=2 + (x - 1) ** 2 / 3))],
        exponential(9),
        (0, 8),
        stats.binom(4, 0.45),
    ),
    "bump": Design(
        lambda x: [(1, stats.norm(6 + 3 * np.exp(-(x**2) * 2), 0.6 + 0.3 * np.abs(x)))],
        exponential(20),
        (3, 11),
        stats.norm(),
    ),
    "early_peak": Design(
        lambda x: [(0.3, stats.expon(scale=0.4)), (0.7, stats.weibull_min(3, scale=4 - 2 * x))],
        lambda x: stats.uniform(1, 8 - 5 * x),
        (0, 4),
    ),
    "crossing_hazards": Design(
        lambda x: [(1, stats.weibull_min(1 + 1.5 * x, scale=2))], exponential(5), (0, 5)
    ),
    "gompertz": Design(
        lambda x: [(1, stats.gompertz(0.15 * np.exp(2 * x), scale=2))],
        lambda x: stats.expon(scale=15 * np.exp(-1.5 * x)),
        (0, 6),
    ),
    "bounded": Design(lambda x: [(1, stats.beta(2 + 3 * x, 4 - 2 * x))], uniform(0.2, 2), (0, 1)),
    "no_effect": Design(lambda x: [(1, stats.gamma(1.5))], exponential(4), (0, 5)),
}
