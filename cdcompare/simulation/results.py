"""A study's totals as one labelled Dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from os import PathLike
from typing import Any

import numpy as np
import xarray as xr

from cdcompare.evaluation.metadata import stamp, storable_name
from cdcompare.simulation.metrics import pointwise_curves
from cdcompare.simulation.replicates import Settings
from cdcompare.simulation.store import Record, Store
from cdcompare.simulation.totals import Series, Totals, blank

DIMS = "scenario", "n", "replicate", "model"
RESERVED_NAMES = {
    *DIMS,
    *("x", "y", "x_value", "y_value", "design", "censoring_rate", "censored_share"),
    *("seconds", "beyond_horizon", "failed", "message"),
    *(f"{curve}{name}" for curve in ("", "survival_", "hazard_") for name in ("bias", "variance")),
}


def load_study(store: str | PathLike[str]) -> xr.Dataset:
    """Everything in a store, finished or not, without its models and without running anything.

    A replicate that has not been run is NaN, and is not marked as failed.

    Parameters
    ----------
    store
        The folder that `study` was given.

    Returns
    -------
    xarray.Dataset
        As from `study`.
    """
    opened = Store(store, "study")
    settings = Settings(**opened.settings())
    results = {series: file.read() for series, file in opened.files().items()}
    if not results:
        raise ValueError(f"The store {store} holds no results yet. Run the study first.")
    sizes = sorted({series.n for series in results})
    return assemble(results, opened.records(), sizes, opened.models(), settings)


def assemble(
    results: Mapping[Series, Totals],
    scenarios: Sequence[Record],
    sizes: Sequence[int],
    models: Mapping[str, str],
    settings: Settings,
) -> xr.Dataset:
    labels = [record["label"] for record in scenarios]
    placed = {
        (labels.index(scenario), sizes.index(n), list(models).index(model)): totals
        for (scenario, n, model), totals in results.items()
    }
    shape = len(labels), len(sizes), max(totals.count for totals in placed.values()), len(models)

    def column(name: str) -> Any:
        values = blank(name, shape)
        for (s, n, m), totals in placed.items():
            values[s, n, : totals.count, m] = totals.column(name)
        return xr.Variable(DIMS, values)

    names = *settings.measures, "seconds", "beyond_horizon", "message"
    runs = xr.Dataset(
        {name: column(name) for name in names},
        {
            "scenario": labels,
            "n": list(sizes),
            "replicate": np.arange(shape[2]),
            "model": list(models),
            "design": ("scenario", [record["name"] for record in scenarios]),
            "censoring_rate": ("scenario", [record["censoring_rate"] for record in scenarios]),
        },
    )
    runs["failed"] = runs["message"] != ""
    runs["censored_share"] = DIMS[:3], np.fmax.reduce(column("censored_share").values, axis=-1)
    if curves := pointwise_curves(settings.metrics):
        runs = runs.merge(_pointwise(placed, scenarios, shape, curves))
    for fact in sorted(
        {name for totals in placed.values() for name in totals.columns if ":" in name}
    ):
        name = fact.partition(":")[2]
        variable = storable_name(name, {*runs.variables, *runs.dims, "x", "y"})
        runs[variable] = xr.DataArray(column(fact), attrs={"long_name": name})
    return stamp(runs, "study", **asdict(settings), models=models)


def _pointwise(
    placed: Mapping[tuple[int, int, int], Totals],
    scenarios: Sequence[Record],
    shape: tuple[int, ...],
    curves: Sequence[str],
) -> xr.Dataset:
    rows, points = max(len(record["x"]) for record in scenarios), len(scenarios[0]["y"])
    moments = np.full((2, len(curves), *shape[:2], max(rows, 1), points, shape[3]), np.nan)
    for (s, n, m), totals in placed.items():
        # A scenario without a covariate is the same at every x.
        for moment, values in zip(moments, totals.mean_and_variance(), strict=True):
            moment[:, s, n, :, :, m] = values
    variables = {
        f"{'' if curve == 'density' else f'{curve}_'}{name}": (
            ("scenario", "n", "x", "y", "model"),
            moments[i, j],
        )
        for j, curve in enumerate(curves)
        for i, name in enumerate(("bias", "variance"))
    }
    coordinates = _grid("y", [record["y"] for record in scenarios])
    if not rows:
        return xr.Dataset(variables, coordinates).squeeze("x")
    coordinates |= _grid("x", [record["x"] or [np.nan] * rows for record in scenarios])
    return xr.Dataset(variables, coordinates)


def _grid(dim: str, values: list[list[float]]) -> dict[str, Any]:
    """Each scenario's grid, which also indexes `dim` if they all share it."""
    table = np.array(values)
    shared = (table == table[0]).all() and (np.diff(table[0]) > 0).all()
    return {f"{dim}_value": (("scenario", dim), table)} | ({dim: table[0]} if shared else {})
