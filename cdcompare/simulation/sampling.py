"""Draw the rows of a scenario: who is in the sample, what befalls them, and what is recorded."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdcompare.numerics.arrays import Bools, Floats
from cdcompare.simulation.coarsening import visits_around
from cdcompare.simulation.dependence import clustered

EVENT, CENSORED = "event", "censored"

_CANDIDATES_AT_ONCE = 1_000_000
_LEAST_KEPT, _PATIENCE = 1e-3, 100_000

Rows = dict[str, NDArray[Any]]


def draw_columns(scenario: Any, n: int, rng: np.random.Generator) -> dict[str, Any]:
    """The arguments of `Sample` for n rows of a Scenario."""
    rows = _kept_rows(scenario, n, rng)
    y, event = rows["y"], rows["cause"] >= 0
    columns: dict[str, Any] = {
        name: rows[name] for name in ("entry", "weights", "cluster") if name in rows
    }
    columns |= {"x": scenario.covariates_at(rows["levels"].T), "event": event}
    if scenario.competing:
        codes = np.array([*scenario.causes, CENSORED], dtype=object)
        columns |= {"event": codes[rows["cause"]], "event_value": EVENT}
        columns |= {"competing": list(scenario.competing), "censored_value": CENSORED}
    if scenario.step:
        y = scenario.rounder.record(y)
        if scenario.declared:
            columns |= {"rounding": scenario.rounding, "step": scenario.step}
            # A time may be rounded to before its entry, which is exact.
            if "entry" in rows:
                columns["entry"] = np.minimum(rows["entry"], y)
    # As an analyst would enter them: bounded at 0 unless a value is negative.
    columns["lower"] = 0.0 if y.min() >= 0 else -np.inf
    if scenario.visits is None and scenario.detection_limit is None:
        return columns | {"y": y}
    return columns | _brackets(scenario, rows, event, rng)


def has_ended(columns: dict[str, Any]) -> Bools:
    """Which rows of `draw_columns` are not right-censored."""
    return np.asarray(columns["event"] != CENSORED if "competing" in columns else columns["event"])


def _kept_rows(scenario: Any, n: int, rng: np.random.Generator) -> Rows:
    """The first n candidates that live to their entry and are selected."""
    parts: list[Rows] = []
    drawn, found, size = 0, 0, n
    while found < n:
        if drawn > _PATIENCE and found < _LEAST_KEPT * drawn:
            raise ValueError(
                f"Fewer than {_LEAST_KEPT:.1%} of the rows of {scenario.name!r} are sampled. "
                "Make entry earlier, or the chances of selection larger."
            )
        rows, kept = _candidates(scenario, size, rng, first=drawn)
        parts.append({name: values[kept] for name, values in rows.items()})
        drawn, found = drawn + size, found + int(kept.sum())
        size = min(2 * size, _CANDIDATES_AT_ONCE)
    return {name: np.concatenate([part[name] for part in parts])[:n] for name in parts[0]}


def _candidates(scenario: Any, n: int, rng: np.random.Generator, first: int) -> tuple[Rows, Bools]:
    levels = rng.random((3 + len(scenario.covariates), n))
    x, rows = scenario.covariates_at(levels[3:]), {"levels": levels[3:].T}
    chances: Floats = np.vstack([levels[:2], rng.random((2 * len(scenario.competing or ()), n))])
    if scenario.cluster_size > 1:
        cluster = np.arange(n) // scenario.cluster_size
        chances = clustered(chances, cluster, scenario.cluster_correlation, rng)
        rows["cluster"] = first + cluster
    laws = zip(scenario.response(x).causes, chances.reshape(-1, 2, n), strict=True)
    times = np.array([law.draw(*pair) for law, pair in laws])
    y, kept, entry = times.min(axis=0), np.ones(n, dtype=bool), 0.0
    if scenario.entry is not None:
        rows["entry"], entry = scenario.entry_times(x, rng.random(n))
        kept = (entry == 0) | (entry < np.minimum(y, scenario.last_time))
    limit = np.broadcast_to(scenario.limits(x, levels[2], entry)(scenario.censoring_scale), n)
    rows |= {"y": np.minimum(y, limit), "limit": limit}
    rows["cause"] = np.where(y <= limit, times.argmin(axis=0), -1)
    if scenario.selection is not None:
        chance = np.broadcast_to(scenario.selection(rows["y"], y <= limit, x), n)
        if not ((chance > 0) & (chance <= 1)).all():
            raise ValueError("selection must give every row a chance above 0 and at most 1.")
        rows["weights"], kept = 1 / chance, kept & (rng.random(n) < chance)
    return rows, kept


def _brackets(scenario: Any, rows: Rows, event: Bools, rng: np.random.Generator) -> Rows:
    y = rows["y"]
    left, right = y.copy(), np.where(event, y, np.inf)
    if scenario.visits is not None:
        start = rows.get("entry", np.zeros(y.size))
        left[event], after = visits_around(y[event], start[event], scenario.visits, rng)
        # Every row is seen once more as its follow-up ends.
        right[event] = np.minimum(after, rows["limit"][event])
    if scenario.detection_limit is not None:
        # A row that is followed only for part of that span is still seen as it leaves.
        reach = np.minimum(scenario.detection_limit, rows["limit"])
        hidden = right <= reach
        left[hidden], right[hidden] = -np.inf, reach[hidden]
    return {"left": left, "right": right}
