"""What a study is to run, checked before any work starts."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from cdcompare.data.columns import as_list
from cdcompare.evaluation.models import Models, resolve_models
from cdcompare.plumbing.limits import refuse_above
from cdcompare.plumbing.spelling import suggest
from cdcompare.protocol import Capabilities, Estimator
from cdcompare.simulation.catalogue import scenario
from cdcompare.simulation.metrics import METRICS, pointwise_curves
from cdcompare.simulation.replicates import Settings
from cdcompare.simulation.scenario import Scenario
from cdcompare.simulation.truth import Truth, truth_on_grid

MAX_ROWS = 50_000_000
MAX_REPLICATES = 100_000
MAX_FITS = 10_000_000
MAX_GRID_POINTS = 1000
MAX_POINTWISE_CELLS = 25_000_000


@dataclass(frozen=True)
class Design:
    truths: dict[str, Truth]
    models: dict[str, Estimator]
    sizes: list[int]
    replicates: int
    settings: Settings


def checked_design(
    scenarios: Any,
    models: Models,
    n: Any,
    replicates: Any,
    censoring: Any,
    seed: Any,
    grid: Any,
    metrics: Any,
    coverage: Any,
) -> Design:
    """The arguments of `study` as a Design, or a ValueError that says what to mend."""
    settings = Settings(
        whole_number("seed", seed, 0),
        whole_number("grid", grid, 2),
        _metrics(metrics),
        None if coverage is None else _level(coverage),
    )
    estimators = resolve_models(models)
    sizes = _distinct(
        "sample size", [whole_number("n", size, Capabilities.min_rows) for size in as_list(n)]
    )
    replicates = whole_number("replicates", replicates, 1)
    labelled = _scenarios(scenarios, censoring)
    series = len(labelled) * len(sizes) * len(estimators)
    refuse_above(MAX_ROWS, max(sizes), "rows", "Use a smaller n.")
    refuse_above(MAX_REPLICATES, replicates, "replicates", "Use fewer.")
    refuse_above(MAX_FITS, series * replicates, "fits", "Split the study.")
    refuse_above(MAX_GRID_POINTS, settings.grid, "grid points a side", "Use a coarser grid.")
    refuse_above(
        MAX_POINTWISE_CELLS,
        series * settings.grid**2 * bool(pointwise_curves(settings.metrics)),
        "pointwise cells (scenarios × sizes × models × grid²)",
        "Use a coarser grid, or split the study.",
    )
    truths = {label: truth_on_grid(each, settings.grid) for label, each in labelled.items()}
    return Design(truths, estimators, sizes, replicates, settings)


def whole_number(role: str, value: Any, least: int) -> int:
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole or int(value) < least:
        raise ValueError(f"{role} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def _scenarios(scenarios: Any, censoring: Any) -> dict[str, Scenario]:
    """Each scenario at each censoring rate, by label."""
    named = isinstance(scenarios, Mapping)
    bases = [_scenario(each) for each in (scenarios.values() if named else as_list(scenarios))]
    names = [str(label) for label in scenarios] if named else [base.name for base in bases]
    labelled = dict(zip(_distinct("scenario", names), bases, strict=True))
    if censoring is None:
        return labelled
    rates = as_list(censoring)
    if odd := [rate for rate in rates if isinstance(rate, bool) or not isinstance(rate, Real)]:
        raise ValueError(f"censoring must list rates, such as [0, 0.4], not {odd[0]!r}.")
    return {
        f"{name}, {100 * rate:g}% censored": base.censored_at(rate)
        for name, base in labelled.items()
        for rate in _distinct("censoring rate", rates)
    }


def _scenario(given: Any) -> Scenario:
    if not isinstance(given, str | Scenario):
        raise ValueError(f"{given!r} is not a scenario. Give a built-in name or a Scenario.")
    return scenario(given) if isinstance(given, str) else given


def _metrics(metrics: Any) -> tuple[str, ...]:
    chosen = list(METRICS) if metrics is None else _distinct("metric", as_list(metrics))
    if unknown := [name for name in map(str, chosen) if name not in METRICS]:
        raise ValueError(f"Unknown metric {unknown[0]!r}. {suggest(unknown[0], METRICS)}")
    return tuple(name for name in METRICS if name in chosen)


def _level(coverage: Any) -> float:
    if not isinstance(coverage, float) or not 0 < coverage < 1:
        raise ValueError(f"coverage must be the bands' level, such as 0.95, not {coverage!r}.")
    return coverage


def _distinct(what: str, values: list[Any]) -> list[Any]:
    if not values:
        raise ValueError(f"No {what} is given. Give at least one.")
    if repeated := [value for value in values if values.count(value) > 1]:
        raise ValueError(f"The {what} {repeated[0]!r} is given twice. Give it once.")
    return values
