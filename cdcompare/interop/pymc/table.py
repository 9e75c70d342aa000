"""A fit as tables of constants, and its formulas as a plain PyTensor graph over them.

The response is first mapped to [0, 1] by the cdf of a Cauchy law. There the density is linear
between knots, and one more cell at each end holds whatever mass the fit leaves unplaced. Between
covariate nodes both the knots and the masses are interpolated, so a mode slides and does not smear.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from cdcompare.data.recording import round_off
from cdcompare.distribution import FittedDistribution
from cdcompare.interop.pymc.extra import pm, pt
from cdcompare.interop.pymc.fit_error import Distortion, FitError
from cdcompare.interop.pymc.nodes import Nodes
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import blocks

# The Cauchy law's share, which keeps the sampler moving where the estimate is zero.
_FLOOR = 1e-9
_ROUND_OFF = 1e-13
_ROWS_AT_ONCE = 256
# With more values than this, half a step of rounding does not matter.
_MOST_GRID_VALUES = 10_000


class TabulatedLaw:
    """The `Law` of a fit. Its parameters are the fit's error, a known row, and the tensors of x."""

    def __init__(self, fit: FittedDistribution, nodes: Nodes, error: FitError | None) -> None:
        schema, x = fit.schema, fit._rows(nodes.rows())
        self.nodes, self.lower = nodes, min(schema.lower, fit.start)
        self.centre, self.scale = float(np.mean(schema.bulk)), schema.span / 2
        self.first_angle = float(np.arctan((self.lower - self.centre) / self.scale))
        self.loadings = None if error is None else error.loadings(x)
        self.heaps, self.heap_masses = fit._point_masses(x)
        self.near = round_off(schema.step, schema.span)
        self.recorded, self.cell_ends = _recorded_values(fit)
        parts = [self._cells(fit, x[r], self.heap_masses[r]) for r in blocks(len(x), _ROWS_AT_ONCE)]
        self.knots, self.left, self.right = (np.vstack(part) for part in zip(*parts, strict=True))
        masses = (self.left + self.right) / 2
        self.passed = np.cumsum(masses, axis=1) - masses

    def logp(self, value: Any, error: Any, *x: Any) -> Any:
        rows = _Rows(self, error, *x)
        density, level = rows.smooth(self.position(pt, value))
        density = density * self.slope(pt, value)
        if self.heaps.size:
            level = level + rows.heaped(value[..., None] >= self.heaps - self.near)
        if rows.distortion is not None:
            density = density * rows.distortion.pdf(level)
        if self.heaps.size:
            here = abs(value[..., None] - self.heaps) <= self.near
            chance = rows.distorted(level) - rows.distorted(level - rows.heaped(here))
            density = pt.where(here.any(axis=-1), pt.maximum(chance, _FLOOR), density)
        return pt.where(rows.answered & (value >= self.lower), pt.log(density), -np.inf)

    def logcdf(self, value: Any, error: Any, *x: Any) -> Any:
        rows = _Rows(self, error, *x)
        level = rows.distorted(self._level(rows, value))
        level = pt.clip(level, 1e-300, 1 - 1e-16)
        return pt.where(rows.answered & (value >= self.lower), pt.log(level), -np.inf)

    def icdf(self, level: Any, error: Any, *x: Any) -> Any:
        rows = _Rows(self, error, *x)
        level = level if rows.distortion is None else rows.distortion.quantile(level)
        within = []
        if self.heaps.size:
            starts, masses = rows.blend(self._heap_starts), rows.blend(self.heap_masses)
            into = level[..., None] - starts
            within = [(into > 0) & (into <= masses)]
            level = level - pt.clip(into, 0, masses).sum(axis=-1)
        angle = self.first_angle + rows.position_at(level) * (np.pi / 2 - self.first_angle)
        y = pt.maximum(self.centre + self.scale * pt.tan(angle), self.lower)
        for here in within:
            y = pt.where(here.any(axis=-1), (here * self.heaps).sum(axis=-1), y)
        return pt.where(rows.answered, y, np.nan)

    def random(self, rng: np.random.Generator, size: Any, *parameters: Floats) -> Floats:
        error, *x = parameters
        levels, *x = (a.ravel() for a in np.broadcast_arrays(rng.random(size), *x))
        parts = [self._quantiles(levels[b], error, *(a[b] for a in x)) for b in blocks(levels.size)]
        return np.concatenate(parts).reshape(size)

    def position(self, xp: Any, y: Any) -> Any:
        angle = xp.arctan((xp.maximum(y, self.lower) - self.centre) / self.scale)
        return (angle - self.first_angle) / (np.pi / 2 - self.first_angle)

    def slope(self, xp: Any, y: Any) -> Any:
        width = self.scale * (np.pi / 2 - self.first_angle)
        return 1 / (width * (1 + xp.square((y - self.centre) / self.scale)))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_quantiles"}

    def __repr__(self) -> str:
        return "a tabulated fit"

    def _level(self, rows: _Rows, value: Any) -> Any:
        """The fit's own cdf. A recorded value has the whole of its rounding cell behind it."""
        latent = value
        if self.recorded.size:
            cell = pt.searchsorted(self.recorded[1:] - self.near, value, side="right")
            recorded = abs(value - pt.as_tensor(self.recorded)[cell]) <= self.near
            latent = pt.where(recorded, pt.as_tensor(self.cell_ends)[cell], value)
        level = rows.smooth(self.position(pt, latent))[1]
        if not self.heaps.size:
            return level
        return level + rows.heaped(value[..., None] >= self.heaps - self.near)

    @cached_property
    def _quantiles(self) -> Any:
        inputs = [
            pt.dvector(),
            pt.dvector(),
            pt.lvector(),
            *(pt.dvector() for _ in self.nodes.axes),
        ]
        return pm.compile(inputs, self.icdf(*inputs), on_unused_input="ignore")

    @cached_property
    def _heap_starts(self) -> Floats:
        """The cdf just before each heap, on (node, heap)."""
        at = self.position(np, self.heaps)
        smooth = [np.interp(at, *node) for node in zip(self.knots, self.passed, strict=True)]
        return np.asarray(smooth + np.cumsum(self.heap_masses, axis=1) - self.heap_masses)

    def _cells(self, fit: FittedDistribution, x: Floats, heaped: Floats) -> tuple[Floats, ...]:
        """The knots, and the density at both ends of each cell times its width."""
        y, left, right, masses = fit._cells(x)
        if fit.schema.causes:
            # The cdf of the first of several events also has the steps of any rounding.
            masses = (left + right) * np.diff(y) / 2
        left, right = left / self.slope(np, y[:, :-1]), right / self.slope(np, y[:, 1:])
        with np.errstate(invalid="ignore"):
            share = np.nan_to_num(left / (left + right), nan=0.5)
        below, beyond = fit._mass_below(x), fit._mass_beyond(x)
        smooth = np.maximum(1 - below - beyond - heaped.sum(axis=1, keepdims=True), 0)
        masses = np.maximum(masses, 0)
        masses *= smooth / np.maximum(masses.sum(axis=1, keepdims=True), 1e-300)
        knots = np.hstack([0 * below, self.position(np, y), 1 + 0 * beyond])
        floor = _FLOOR * np.diff(knots, append=1.0)
        ends = (np.hstack([below, 2 * masses * s, beyond, 0 * beyond]) for s in (share, 1 - share))
        return knots, *((1 - _FLOOR) * heights + floor for heights in ends)


class _Rows:
    """The tables as they are at some rows of x."""

    def __init__(self, law: TabulatedLaw, error: Any, *x: Any) -> None:
        self.law, self.distortion = law, None
        self.node, self.weight, self.answered = law.nodes.around(*x)
        if law.loadings is not None:
            # On average over the error, the density is the fit's own.
            mean = -(law.loadings**2).sum(axis=-1) / 2
            changes = (pt.as_tensor(law.loadings)[self.node] * error).sum(axis=-1)
            changes = (changes * self.weight[..., None]).sum(axis=-2)
            self.distortion = Distortion(self.blend(mean) + changes)

    def blend(self, table: Floats) -> Any:
        """Whole rows of a table."""
        return (pt.as_tensor(table)[self.node] * self.weight[..., None]).sum(axis=-2)

    def heaped(self, counted: Any) -> Any:
        return (self.blend(self.law.heap_masses) * counted).sum(axis=-1)

    def distorted(self, level: Any) -> Any:
        return level if self.distortion is None else self.distortion.cdf(level)

    def smooth(self, position: Any) -> tuple[Any, Any]:
        """The density and the cdf at a position, the heaps aside."""
        cell = self._search(self.law.knots, pt.maximum(position - _ROUND_OFF, _ROUND_OFF))
        start, width, passed, left, right = self._cell(cell)
        share = pt.clip((position - start) / width, 0, 1)
        here = left + (right - left) * share
        return pt.maximum(here / width, _FLOOR), passed + share * (left + here) / 2

    def position_at(self, level: Any) -> Any:
        start, width, passed, left, right = self._cell(self._search(self.law.passed, level))
        rest = pt.clip(level - passed, 0, (left + right) / 2)
        root = pt.sqrt(pt.maximum(left**2 + 2 * (right - left) * rest, 1e-100))
        return start + width * pt.minimum(2 * rest / (left + root), 1)

    def _cell(self, cell: Any) -> list[Any]:
        law = self.law
        widths = np.maximum(np.diff(law.knots, append=1.0), 1e-100)
        tables = law.knots, widths, law.passed, law.left, law.right
        return [self._at(table, cell[..., None])[..., 0] for table in tables]

    def _at(self, table: Floats, cells: Any) -> Any:
        """A table's values at the cells along the last axis."""
        values = pt.as_tensor(table.ravel())[
            self.node[..., None] * table.shape[1] + cells[..., None, :]
        ]
        return (values * self.weight[..., None]).sum(axis=-2)

    def _search(self, table: Floats, value: Any) -> Any:
        """The last cell that starts before the value, by a coarse pass and a fine one."""
        last = table.shape[1] - 2
        steps, cell = np.arange(1, int(np.sqrt(last)) + 1), pt.zeros_like(value, dtype="int64")
        for stride in (steps.size + 1, 1):
            ahead = cell[..., None] + stride * steps
            before = self._at(table, pt.minimum(ahead, last)) < value[..., None]
            cell = cell + stride * (before & (ahead <= last)).sum(axis=-1)
        return cell


def _recorded_values(fit: FittedDistribution) -> tuple[Floats, Floats]:
    """The values on a fit's rounding grid, and where their cells end."""
    grid = getattr(getattr(fit, "coarsening", None), "grid", None)
    if grid is None or fit.schema.span > _MOST_GRID_VALUES * grid.step:
        return np.empty(0), np.empty(0)
    first, last = grid.number(np.array(fit.schema.bulk))
    numbers = np.arange(2 * first - last, 2 * last - first + 1)
    return grid.value(numbers), grid.value(numbers + 0.5)
