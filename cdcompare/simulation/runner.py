"""Run a simulation study."""

import logging
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from typing import Any

import xarray as xr

from cdcompare.evaluation.models import Models
from cdcompare.simulation.design import checked_design
from cdcompare.simulation.results import assemble
from cdcompare.simulation.scenario import Scenario
from cdcompare.simulation.schedule import Schedule
from cdcompare.simulation.store import ScenarioRecord, Store
from cdcompare.simulation.totals import SeriesKey
from cdcompare.simulation.workers import pool, worker_count

_CHECKPOINT_SECONDS = 1.0
_QUIET_SECONDS = 3.0
_LOG_SECONDS = 15.0


def study(
    scenarios: str | Scenario | Sequence[str | Scenario] | Mapping[str, str | Scenario],
    models: Models,
    n: int | Sequence[int],
    replicates: int = 100,
    *,
    censoring: float | Sequence[float] | None = None,
    seed: int = 0,
    grid: int = 50,
    metrics: Sequence[str] | None = None,
    coverage: float | None = None,
    workers: Any = 1,
    store: str | PathLike[str] | None = None,
    progress: bool | Callable[[str], None] = True,
) -> xr.Dataset:
    """Fit every model to the same simulated samples, and measure each fit against the truth.

    Returns each metric on (scenario, n, replicate, model), and the pointwise bias and variance on
    (scenario, n, x, y, model). A fit that raises or gives NaN has NaN metrics, `failed` set and
    its `message` kept. Apart from `seconds`, the result does not depend on the workers, on the
    order or number of the models, or on whether the run was resumed.

    Parameters
    ----------
    scenarios
        Built-in names or `Scenario` objects, in a list or by label.
    models
        Names, estimators or plain functions, in a list or by label.
    n
        The sample sizes.
    replicates
        How many samples to draw for each scenario and size.
    censoring
        Rates at which to run every scenario, in place of its own.
    seed
        With the scenario's name, n and the replicate's index, it fixes each sample.
    grid
        The number of points in x and in y at which errors are measured.
    metrics
        Which errors to measure. By default, all.
    coverage
        A level, such as 0.95, at which to judge the bands too.
    workers
        A number of processes, -1 for one on each core, or a Dask client.
    store
        A folder that keeps results as they arrive. A later call computes only what it lacks.
    progress
        Whether to show progress on stderr, or a function to give each line to.

    Returns
    -------
    xarray.Dataset
        The metrics of every fit, for `summarize`.
    """
    design = checked_design(
        scenarios, models, n, replicates, censoring, seed, grid, metrics, coverage
    )
    schedule = Schedule(design, worker_count(workers))
    records = [ScenarioRecord.of(label, truth) for label, truth in design.truths.items()]
    folder = None if store is None else Store(store)
    if folder is not None:
        folder.admit(design, records)
        schedule.all_totals |= folder.all_totals(design.replicates, among=schedule.all_totals)
    with (
        pool(workers) as run,
        _checkpoints(folder, schedule) as grew,
        _reports(progress, schedule) as report,
    ):
        while batches := schedule.next_batches():
            for result, batch in zip(run(batches), batches, strict=True):
                grew(schedule.record(batch, *result))
                report()
    described = {label: repr(model) for label, model in design.models.items()}
    runs = assemble(schedule.all_totals, records, design.sizes, described, design.settings)
    _log_failures(runs)
    return runs


@contextmanager
def _checkpoints(
    store: Store | None, schedule: Schedule
) -> Iterator[Callable[[list[SeriesKey]], None]]:
    """Give a function to call with the series that grew. They are saved soon, and on any exit."""
    unsaved: set[SeriesKey] = set()
    due = 0.0

    def save() -> None:
        while store is not None and unsaved:
            series = next(iter(unsaved))
            store.save(series, schedule.all_totals[series])
            unsaved.remove(series)

    def grew(series: list[SeriesKey]) -> None:
        nonlocal due
        unsaved.update(series)
        if (began := time.monotonic()) >= due:
            save()
            # A slow disk gets fewer checkpoints.
            due = began + max(_CHECKPOINT_SECONDS, 20 * (time.monotonic() - began))

    try:
        yield grew
    finally:
        save()


@contextmanager
def _reports(
    progress: bool | Callable[[str], None], schedule: Schedule
) -> Iterator[Callable[[], None]]:
    """Give a function that shows the status when it is due. A quick study shows nothing."""
    live = sys.stderr.isatty() or "ipykernel" in sys.modules
    due, shown = time.monotonic() + _QUIET_SECONDS, False

    def show(end: str) -> None:
        if callable(progress):
            progress(schedule.status())
        elif progress:
            line = f"\r{schedule.status():<60}" if live else schedule.status()
            print(line, end=end if live else "\n", file=sys.stderr, flush=True)

    def report() -> None:
        nonlocal due, shown
        if time.monotonic() >= due:
            due, shown = time.monotonic() + (0.5 if live else _LOG_SECONDS), True
            show("")

    try:
        yield report
    finally:
        if shown or callable(progress):
            show("\n")


def _log_failures(runs: xr.Dataset) -> None:
    for model in runs["model"].values:
        messages = runs["message"].sel(model=model).values.ravel()
        if (failed := messages[messages != ""]).size:
            logging.getLogger("cdcompare").warning(
                "%s failed in %d of %d fits, first with %s",
                *(model, failed.size, messages.size, failed[0]),
            )
