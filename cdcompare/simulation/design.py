"""What a study is to run, checked before any work starts."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from cdcompare.data.columns import as_list
from cdcompare.evaluation.metadata import storable_name
from cdcompare.evaluation.models import Models, resolve_models
from cdcompare.evaluation.user_fits import accepts
from cdcompare.plumbing.limits import refuse_above
from cdcompare.plumbing.spelling import suggest
from cdcompare.protocol import Capabilities, Estimator
from cdcompare.simulation.catalogue import scenario
from cdcompare.simulation.metrics import BAND_METRICS, METRICS, default_metrics, pointwise_curves
from cdcompare.simulation.replicates import OwnMetric, Settings, Simulation
from cdcompare.simulation.results import RESERVED_NAMES
from cdcompare.simulation.scenario import Scenario
from cdcompare.simulation.truth import truth_on_grid

MAX_ROWS = 50_000_000
MAX_REPLICATES = 100_000
MAX_FITS = 10_000_000
MAX_GRID_POINTS = 1000
MAX_POINTWISE_CELLS = 25_000_000


@dataclass(frozen=True)
class Design:
    simulations: dict[str, Simulation]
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
    labelled = _scenarios(scenarios, censoring)
    if metrics is None:
        metrics = default_metrics(any(each.causes for each in labelled.values()))
    names, own = _metrics(metrics)
    settings = Settings(
        whole_number("seed", seed, 0),
        whole_number("grid", grid, 2),
        names,
        None if coverage is None else _level(coverage),
    )
    estimators = resolve_models(models)
    sizes = _distinct(
        "sample size", [whole_number("n", size, Capabilities.min_rows) for size in as_list(n)]
    )
    replicates = whole_number("replicates", replicates, 1)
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
    simulations = {
        label: Simulation(truth_on_grid(each, settings.grid), settings, own)
        for label, each in labelled.items()
    }
    return Design(simulations, estimators, sizes, replicates, settings)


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


def _metrics(metrics: Any) -> tuple[tuple[str, ...], dict[str, OwnMetric]]:
    """The name of every metric, the built-in ones first, and the user's own by name."""
    named = isinstance(metrics, Mapping)
    given = list(metrics.values()) if named else as_list(metrics)
    labels = metrics if named else (getattr(each, "func", each) for each in given)
    names = _distinct("metric", [str(getattr(each, "__name__", each)) for each in labels])
    own = {}
    for name, metric in zip(names, given, strict=True):
        if callable(metric):
            _check_own_metric(name, metric)
            own[name] = metric
        elif str(metric) not in METRICS:
            raise ValueError(f"Unknown metric {metric!r}. {suggest(metric, METRICS)}")
        elif name != metric:
            raise ValueError(f"A built-in metric keeps its name. Write {metric!r}: {metric!r}.")
    return (*(name for name in METRICS if name in names), *own), own


def _check_own_metric(name: str, metric: Any) -> None:
    if not accepts(metric, 2):
        raise ValueError(f"The metric {name!r} must be a function of (fit, scenario).")
    if name != storable_name(name, {*METRICS, *BAND_METRICS, *RESERVED_NAMES}):
        raise ValueError(
            f"A metric cannot be called {name!r}. Give it a name of letters, digits and "
            "underscores that the results do not use, as in metrics={'median_error': …}."
        )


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
