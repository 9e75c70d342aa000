"""Run a simulation study."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from os import PathLike
from typing import Any

import xarray as xr

from cdcompare.evaluation.models import Models
from cdcompare.simulation.design import checked_design
from cdcompare.simulation.experiment import Experiment
from cdcompare.simulation.replicates import OwnMetric
from cdcompare.simulation.results import assemble
from cdcompare.simulation.scenario import Scenario


def study(
    scenarios: str | Scenario | Sequence[str | Scenario] | Mapping[str, str | Scenario],
    models: Models,
    n: int | Sequence[int],
    replicates: int = 100,
    *,
    censoring: float | Sequence[float] | None = None,
    seed: int = 0,
    grid: int = 50,
    metrics: Sequence[str | OwnMetric] | Mapping[str, str | OwnMetric] | None = None,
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
        What to measure, in a list or by name: built-in metrics, and functions `metric(fit,
        scenario)` that give a number. By default, every built-in error, and not "log_score".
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
    sources = design.simulations
    records = [source.record(label) for label, source in sources.items()]
    sizes = dict.fromkeys(sources, design.sizes)
    experiment = Experiment(
        "study", asdict(design.settings), sources, records, sizes, design.models, design.replicates
    )
    results = experiment.run(workers, store, progress)
    described = {label: repr(model) for label, model in design.models.items()}
    return assemble(results, records, design.sizes, described, design.settings)
