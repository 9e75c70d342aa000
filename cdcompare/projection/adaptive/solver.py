"""Minimising the penalised contrast in one frame."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from cdcompare.numerics.arrays import Floats
from cdcompare.projection.adaptive.bins import Bins
from cdcompare.projection.adaptive.imputation import BinnedCounts, influence
from cdcompare.projection.adaptive.series import Series
from cdcompare.projection.adaptive.space import Groups, Space
from cdcompare.smoothing.effects import Effects
from cdcompare.smoothing.frame import Frame
from cdcompare.smoothing.reference import ReferenceLaw
from cdcompare.smoothing.rows import Rows

_IMPUTATION_ROUNDS = 2
_BACKFITTING_SWEEPS = 8
_BINS_PER_WEIGHT = 3
_KEPT_PARTS = 20


@dataclass(frozen=True)
class Problem:
    """What all frames share. `uncensored(t, x)` is Ḡ(t | x), or None if no row is censored."""

    rows: Rows
    parts: list[Groups]
    space: Space
    uncensored: Callable[[Floats, Floats], Floats] | None

    @classmethod
    def of(
        cls, rows: Rows, effects: Effects, uncensored: Callable[[Floats, Floats], Floats]
    ) -> Problem:
        parts = Groups.of(rows, effects).parts()
        space = Space.of(effects, parts, int(1.8 * len(rows) ** 0.22))
        return cls(rows, parts, space, None if rows.event.all() else uncensored)


class Solver:
    """The rows binned in one frame by their values `v`, and the series that they give."""

    def __init__(self, problem: Problem, frame: Frame, reference: ReferenceLaw, v: Floats) -> None:
        self.problem, self.frame, self.reference, self.v = problem, frame, reference, v
        rows, n, top = problem.rows, v.size, float(v.max())
        cut_short = problem.uncensored is not None and (1 - top) * n > 3
        terms = int(min(4.5 * n**0.22, 64 if len(rows.covariates) <= 1 else 20))
        self.bins = Bins.of(terms, top if cut_short else 1.0)
        self._influence = influence(self.bins.functions, self.bins.widths).T
        # Each round reads every count. A pilot's are kept, so memory does not grow with n.
        few = len(problem.parts) <= _KEPT_PARTS
        self._kept = list(map(self._count, problem.parts)) if few else None

    def _binned(self) -> Iterable[tuple[Floats, BinnedCounts]]:
        return self._kept or map(self._count, self.problem.parts)

    def series(self, pilot: Series | None = None) -> Series:
        """Impute the censored rows under the reference, project, and repeat under the result.

        A `pilot`, fitted to fewer rows in this frame, stands in for the first round.
        """
        space = self.problem.space
        fitted = np.zeros((len(space.gram), len(self.bins.functions)))
        if pilot is not None:
            effects = pilot.space.transform.T @ (pilot.estimates * pilot.shrinkage)
            fitted[:, : effects.shape[1]] = np.linalg.lstsq(space.transform.T, effects)[0]
        for _ in range(_IMPUTATION_ROUNDS if self.problem.uncensored and pilot is None else 1):
            sums, errors = self._completed_sums(fitted)
            estimates, shrinkage = _backfit(space, sums, errors, fitted)
            fitted = estimates * shrinkage
        return Series(self.frame, self.reference, space, self.bins, estimates, errors, shrinkage)

    def gain(self, series: Series) -> float:
        """The log-likelihood that the series adds to the reference's."""
        fitted, widths = series.estimates * series.shrinkage, self.bins.widths
        return sum(
            binned.log_likelihood(self.bins.ratios(phi @ fitted) * widths)
            - binned.log_likelihood(widths[None])
            for phi, binned in self._binned()
        )

    def _count(self, part: Groups) -> tuple[Floats, BinnedCounts]:
        """The functions of x on one part of the groups, and their counts."""
        problem, bins = self.problem, self.bins
        weights = np.ones((len(part.sizes), bins.widths.size))
        if problem.uncensored:
            middles = np.arange(0, bins.widths.size, _BINS_PER_WEIGHT) + _BINS_PER_WEIGHT / 2
            t = self.reference.position(np.minimum(middles * bins.widths[0], bins.top))
            chance = problem.uncensored(self.frame.response(t[None], part.design), part.design)
            # Past the cap the working model takes over, which costs far less than the noise would.
            capped = np.minimum(1 / chance, len(problem.rows) ** 0.25)
            weights = np.repeat(capped, _BINS_PER_WEIGHT, axis=1)[:, : bins.widths.size]
        binned = BinnedCounts.of(
            part,
            bins.place(self.v[part.rows]),
            problem.rows.event[part.rows],
            problem.rows.weights[part.rows],
            weights,
        )
        return problem.space(part.design), binned

    def _completed_sums(self, working: Floats) -> tuple[Floats, Floats]:
        """Υ, with censored rows imputed under the `working` coefficients, and its errors."""
        bins = self.bins
        counts, variances = np.zeros((2, len(working), bins.widths.size))
        for phi, binned in self._binned():
            ratios = bins.ratios(phi @ working) if working.any() else np.ones((1, 1))
            completed, variance = binned.completed(ratios * bins.widths)
            counts += phi.T @ completed
            variances += (phi * phi).T @ variance
        return counts @ bins.functions.T, np.sqrt(variances @ self._influence**2 + 1e-12)


def _backfit(space: Space, sums: Floats, errors: Floats, guess: Floats) -> tuple[Floats, Floats]:
    """Each block's estimates given the others, and the shrinkage that averaging gives them."""
    estimates, shrinkage, fitted = sums.copy(), np.zeros(sums.shape), guess.copy()
    for _ in range(1 if len(space.blocks) <= 2 else _BACKFITTING_SWEEPS):
        for rows, orders in space.blocks:
            estimates[rows] = sums[rows] - space.gram[rows] @ fitted + fitted[rows]
            z = estimates[rows] / errors[rows]
            shrinkage[rows] = space.models(orders, z.shape[1]).mean_shrinkage(z)
            fitted[rows] = estimates[rows] * shrinkage[rows]
    return estimates, shrinkage
