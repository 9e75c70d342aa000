"""A flexible baseline hazard: its basis, its smoothing prior, and coordinates that suit NUTS.

The log-hazard is an offset plus `smooth_basis` functions, and the k-th of them has the prior
variance exp(size − fade·k), as in `spline_hazard`. The functions are rotated so that the prior and
the data's information are both diagonal. Each coefficient can then be scaled by its own posterior
spread, whatever the size, which removes the funnel of a hierarchical prior.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, log_ndtr

from cdcompare.data.outcome import Outcome
from cdcompare.data.sample import even_shares
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.interpolation import interpolate
from cdcompare.numerics.laplace import Prior, maximise_evidence
from cdcompare.numerics.scales import levelled
from cdcompare.smoothing.basis import smooth_basis
from cdcompare.smoothing.frame import Axis
from cdcompare.smoothing.transforms import centre_and_spread
from cdcompare.spline_hazard.priors import BASELINE_FADE, baseline_functions, baseline_size

_NODES = 129
# Shares of the way from the earliest time to the axis, where only the trend goes on.
_LEAD_IN = np.array([0.03, 0.15, 0.5, 0.8, 0.95])
# The nodes of a standardised residual are _WIDTH·sinh of even steps up to _REACH.
_WIDTH, _REACH = 2.5, 3.0
_MOST_LOG_HAZARD = 300.0


@dataclass(frozen=True, eq=False)
class Baseline:
    """A hazard that is linear between `nodes`, and whose log is offset + functions·coefficients.

    Attributes
    ----------
    functions
        On (node, function). The first is the constant. The `free` functions that follow it are not
        shrunk, and the rest are.
    tail
        The length over which the hazard falls by a factor of e before the first node; 0 if the
        law starts there. Past the last node the hazard is level.
    information, score
        The diagonal information of the shrunk coefficients, and their score at zero.
    fade
        The rate that the shrunk functions already have built in.
    """

    nodes: Floats
    offset: Floats
    functions: Floats
    free: int
    tail: float
    information: Floats
    score: Floats
    fade: float
    events: float

    @classmethod
    def of_response(cls, outcome: Outcome, weights: Floats, earliest: float) -> Baseline:
        """A baseline on the response's own axis, centred on a fit that ignores the covariates."""
        y = _spread_in_intervals(outcome)
        nodes, position, trends = _response_axis(outcome, y, earliest)
        events, exposure = _events_and_exposure(outcome, y, weights, nodes)
        total, share = float(events.sum()), events / events.sum()
        trends = trends - share @ trends
        trends /= np.sqrt(share @ trends**2) + 1e-3
        rough = np.column_stack([trends[:, 1:], _smooth(position, total)])
        free = np.column_stack([np.ones(nodes.size), trends[:, 0]])
        log_hazard, coefficients, fade = _pilot(events, exposure, free, rough)

        # Before the first event the data bound the hazard only from above, and the sampler would
        # strike that wall. The pilot's shape is kept there, and only its level is sampled.
        held = np.maximum(np.arange(nodes.size), np.flatnonzero(events)[0])
        free, rough, expected = free[held], rough[held], exposure * np.exp(log_hazard)
        free[:, 1] -= expected @ free[:, 1] / expected.sum()
        free[:, 1] /= np.sqrt(expected @ free[:, 1] ** 2 / expected.sum())
        rough = _less_projection(rough, free, expected)
        offset = log_hazard - rough @ coefficients
        rough, information = _diagonalised(rough, expected, fade)
        score = rough.T @ (events - expected + expected * (log_hazard - offset))
        tail = 0.0 if np.isfinite(earliest) else centre_and_spread(y)[1]
        functions = np.hstack([free, rough])
        return cls(nodes, offset, functions, 1, tail, information, score, fade, total)

    @classmethod
    def of_residual(cls, rows: float, events: float) -> Baseline:
        """A baseline for a residual whose centre and scale are parameters, around the logistic law.

        No function can mimic a small change in those two, so the sampler finds no ridge.
        """
        steps = np.linspace(-_REACH, _REACH, _NODES)
        nodes, edge = _WIDTH * np.sinh(steps), np.log(rows) + 1
        v = np.clip(nodes, -edge, edge)
        offset, survival = log_expit(nodes), expit(-v)
        # Censoring is taken to have a hazard in proportion to the event's.
        expected = expit(nodes) * expit(-nodes) ** (rows / events) * np.gradient(nodes)
        expected *= events / expected.sum()
        z = v / 1.7
        other_laws = np.column_stack([v, -(z**2) / 2 - log_ndtr(-z)]) - log_expit(v)[:, None]
        position = (np.arcsinh(v / _WIDTH) / np.arcsinh(edge / _WIDTH) + 1) / 2
        rough = np.column_stack([np.ones(_NODES), other_laws, _smooth(position, events)])
        rough = _less_projection(rough, np.column_stack([survival, 1 + v * survival]), expected)
        rough, information = _diagonalised(rough, expected, BASELINE_FADE.initial)
        functions = np.column_stack([np.ones(_NODES), rough])
        return cls(
            nodes,
            offset,
            functions,
            0,
            1.0,
            information,
            0 * information,
            BASELINE_FADE.initial,
            events,
        )

    def tables(self, xp: Any, coefficients: Any) -> tuple[Any, Any]:
        """The hazard and the cumulative hazard at the nodes, in NumPy or PyTensor (`xp`)."""
        # For so small a product, a plain sum is several times quicker than PyTensor's call to BLAS.
        terms = np.ascontiguousarray(self.functions.T)
        change = coefficients @ terms if xp is np else (coefficients[:, None] * terms).sum(axis=0)
        log_hazard = self.offset + change
        hazard = xp.exp(xp.clip(log_hazard, -_MOST_LOG_HAZARD, _MOST_LOG_HAZARD))
        # The trapezoid rule, as each node's share of the cells before it and after it.
        halves = np.diff(self.nodes) / 2
        before, after = np.append(self.tail, halves), np.append(halves, 0)
        return hazard, xp.cumsum(hazard * (before + after), axis=-1) - hazard * after

    def read(self, xp: Any, tables: tuple[Any, Any], v: Any) -> tuple[Any, Any]:
        """The log-hazard and the cumulative hazard at v. Tables of draws give (draw, k, m)."""
        nodes, last = self.nodes, self.nodes.size - 2
        known = np if isinstance(v, np.ndarray) else xp
        if known is np:
            cell = np.clip(np.searchsorted(nodes, v, "right") - 1, 0, last)
        else:
            # Only a residual is a tensor. Its nodes have a formula, which is quicker than a search.
            place = (xp.arcsinh(v / _WIDTH) + _REACH) * ((last + 1) / (2 * _REACH))
            cell = xp.clip(xp.floor(xp.clip(place, 0, last)).astype("int64"), 0, last)
        start, width = known.take(nodes, cell), known.take(np.diff(nodes), cell)
        share = known.clip((v - start) / width, 0, 1)
        if tables[0].ndim > 1:
            cell = cell + nodes.size * np.arange(len(tables[0]))[:, None, None]
        hazard, cumulative = (table.ravel() for table in tables)
        first = hazard[cell]
        here = first * (1 - share) + hazard[cell + 1] * share
        total = cumulative[cell] + (first + here) * (share * width / 2)
        total = total + here * known.maximum(v - nodes[-1], 0)
        if not self.tail:
            return xp.log(here), total
        fall = known.minimum(v - nodes[0], 0) / self.tail
        return xp.log(here) + fall, total * known.exp(fall)

    def inverse(self, tables: tuple[Floats, Floats], total: Floats) -> Floats:
        """Where one draw's cumulative hazard reaches `total`."""
        (hazard, cumulative), nodes = tables, self.nodes
        inside = np.clip(total, cumulative[0], cumulative[-1])
        cell = np.clip(np.searchsorted(cumulative, inside, "right") - 1, 0, nodes.size - 2)
        first, slope = hazard[cell], (np.diff(hazard) / np.diff(nodes))[cell]
        rest = inside - cumulative[cell]
        v = nodes[cell] + 2 * rest / (first + np.sqrt(np.maximum(first**2 + 2 * slope * rest, 0)))
        v = v + np.maximum(total - inside, 0) / hazard[-1]
        return np.asarray(v + self.tail * np.log(np.minimum(total / inside, 1)) if self.tail else v)


def _spread_in_intervals(outcome: Outcome) -> Floats:
    """One time for each row, with the rows that are known only to an interval spread over it."""
    share = np.empty(len(outcome))
    share[np.lexsort((outcome.right, outcome.left))] = even_shares(share.size)
    bounded = outcome.bracketed & np.isfinite(outcome.left)
    width = np.subtract(outcome.right, outcome.left, out=np.zeros(share.size), where=bounded)
    return outcome.y + (share - 0.5) * width


def _response_axis(outcome: Outcome, y: Floats, earliest: float) -> tuple[Floats, Floats, Floats]:
    """The nodes, their positions in [0, 1], and the trends of two standard laws at them.

    For a time, the position is half-way between those on the plain scale and on the log scale.
    """
    lower, events = outcome.lower, y[outcome.event]
    last = max(y.max(), outcome.right[outcome.event].max())
    plain = Axis.around(events, events.min(), last, earliest)
    even: Floats = np.linspace(0, 1, _NODES)
    if np.isinf(lower):
        nodes, position = plain.residual(even), even
        u, (centre, spread) = nodes, centre_and_spread(events)
        if np.isfinite(earliest):
            nodes, position = _led_in(nodes, earliest)
            u = nodes
    else:
        logs = np.log(events[events > lower] - lower)
        bound = np.log(earliest - lower) if earliest > lower else -np.inf
        log = Axis.around(logs, logs.min(), np.log(last - lower), bound)
        fine = np.union1d(plain.residual(even), lower + np.exp(log.residual(even)))
        fine = fine[
            (fine >= lower + np.exp(log.residual(even[0]))) & (fine <= plain.residual(even[-1:]))
        ]
        both = plain.position(fine) + log.position(np.log(fine - lower))
        nodes, position = _led_in(np.interp(even, (both - both[0]) / np.ptp(both), fine), earliest)
        u = np.log(np.where(nodes > lower, nodes, nodes[1]) - lower)
        centre, spread = centre_and_spread(logs)
    z = levelled((u - centre) / spread)[0]
    return nodes, position, np.column_stack([z, -(z**2) / 2 - log_ndtr(-z)])


def _led_in(nodes: Floats, earliest: float) -> tuple[Floats, Floats]:
    """The nodes and their positions, from the earliest time on."""
    position = np.linspace(0, 1, nodes.size)
    gap = nodes[0] - earliest
    if gap < 1e-6 * (nodes[1] - nodes[0]):
        return np.append(earliest, nodes[1:]), position
    lead = earliest + gap * np.append(0, _LEAD_IN)
    return np.append(lead, nodes), np.append(0 * lead, position)


def _events_and_exposure(
    outcome: Outcome, y: Floats, weights: Floats, nodes: Floats
) -> tuple[Floats, Floats]:
    """The events and the time at risk that are nearest to each node."""
    edges = np.concatenate([nodes[:1], (nodes[1:] + nodes[:-1]) / 2, nodes[-1:]])

    def time_before(times: Floats) -> tuple[Floats, Any]:
        cell = np.clip(np.searchsorted(edges, times, "right") - 1, 0, nodes.size - 1)
        ended = np.bincount(cell, weights, nodes.size)
        within = np.bincount(cell, weights * np.maximum(times - edges[cell], 0), nodes.size)
        return within + (ended.sum() - np.cumsum(ended)) * np.diff(edges), cell

    exposure, cell = time_before(y)
    if outcome.entry is not None:
        exposure = exposure - time_before(outcome.entry)[0]
    events = np.bincount(cell, weights * outcome.event, nodes.size)
    # An event at the very start of a cell has still been at risk in it.
    return 1.0 * events, np.maximum(exposure, events * np.diff(edges) / 2)


def _pilot(
    events: Floats, exposure: Floats, free: Floats, rough: Floats
) -> tuple[Floats, Floats, float]:
    """The log-hazard of a Poisson fit, its `rough` coefficients, and their fade."""
    design, count = np.hstack([free, rough]), free.shape[1]
    level = np.log(events.sum() / exposure.sum())

    def likelihood(theta: Floats) -> tuple[float, Callable[[], tuple[Floats, Floats]]]:
        log_hazard = np.minimum(level + design @ theta, _MOST_LOG_HAZARD)
        expected = exposure * np.exp(log_hazard)
        value = float(events @ log_hazard - expected.sum())
        return value, lambda: (design.T @ (events - expected), (design.T * expected) @ design)

    prior = Prior()
    prior.add(count, base=np.log(100))
    prior.add(rough.shape[1], {baseline_size(events.sum()): 1.0, BASELINE_FADE: -_order(rough)})
    fit = maximise_evidence(likelihood, prior, np.zeros(design.shape[1]))
    theta = fit.coefficients
    return level + design @ theta, theta[count:], fit.hyperparameters[BASELINE_FADE.name]


def _smooth(position: Floats, events: float) -> Floats:
    return interpolate(smooth_basis(baseline_functions(events)), position)


def _order(rough: Floats) -> Floats:
    return np.asarray(np.maximum(np.arange(rough.shape[1]) - 1.0, 0))


def _less_projection(functions: Floats, others: Floats, weights: Floats) -> Floats:
    weighted = others.T * weights
    return np.asarray(functions - others @ np.linalg.solve(weighted @ others, weighted @ functions))


def _diagonalised(rough: Floats, expected: Floats, fade: float) -> tuple[Floats, Floats]:
    """Functions with the same prior at unit variances, from the best measured to the worst."""
    scaled = rough * np.exp(-fade * _order(rough) / 2)
    information, rotation = np.linalg.eigh((scaled.T * expected) @ scaled)
    return scaled @ rotation[:, ::-1], np.maximum(information[::-1], 0)
