"""What a study and a benchmark share: run the replicates that a store lacks, and keep them."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from cdcompare.numerics.arrays import Ints
from cdcompare.protocol import Estimator
from cdcompare.simulation.progress import Progress, Show
from cdcompare.simulation.store import Record, Store
from cdcompare.simulation.totals import Measurement, Series, Totals
from cdcompare.simulation.workers import Call, check_workers, in_order

_CHECKPOINT_SECONDS = 1.0
# Another machine's BLAS may differ in the last digits, and an optimiser magnifies that.
SAME_TO = 1e-6


class Source(ABC):
    """Where samples come from, and how a fit to one is measured. It is sent to the workers."""

    @property
    @abstractmethod
    def tolerances(self) -> dict[str, float]:
        """The numbers that a refit must reproduce, each to within a share of its size."""

    @abstractmethod
    def measure(
        self, n: int, replicate: int, models: Mapping[str, Estimator]
    ) -> dict[str, Measurement]:
        """Each model's results on one sample."""

    def most_telling(self, n: int, replicates: Ints, stored: Totals) -> int:
        """Which of these stored replicates to refit, to see whether the rest still hold."""
        return int(replicates[0])


@dataclass(frozen=True)
class Experiment:
    """Every model on `replicates` samples from each source, at each of that source's `sizes`."""

    kind: str
    settings: dict[str, Any]
    sources: Mapping[str, Source]
    records: list[Record]
    sizes: Mapping[str, list[int]]
    models: dict[str, Estimator]
    replicates: int

    def run(
        self, workers: Any, store: str | PathLike[str] | None, progress: Show
    ) -> dict[Series, Totals]:
        """The totals of every series."""
        check_workers(workers)
        results = {
            Series(source, n, model): Totals()
            for source, sizes in self.sizes.items()
            for n in sizes
            for model in self.models
        }
        folder = None if store is None else Store(store, self.kind)
        if folder is not None:
            contents = self.settings, self.records, self.models
            folder.refuse_conflicts(*contents)
            self._refuse_changed_models(folder, workers)
            folder.describe(*contents)
            stored = folder.files(most=self.replicates)
            results |= {series: stored[series].read() for series in results if series in stored}
        self._complete(results, workers, folder, progress)
        _log_failures(results, self.models)
        return results

    def _complete(
        self, results: dict[Series, Totals], workers: Any, store: Store | None, show: Show
    ) -> None:
        done = {series: totals.count for series, totals in results.items()}
        progress = Progress(show, sum(done.values()), len(done) * self.replicates)
        saved, due = dict(done), 0.0

        def save() -> None:
            for series, totals in results.items():
                if store is not None and totals.count > saved[series]:
                    store.save(series, totals)
                    saved[series] = totals.count

        try:
            with closing(in_order(self._calls(done), workers)) as arriving:
                for measurements in arriving:
                    for series, measurement in measurements.items():
                        results[series] = results[series].plus(measurement)
                    if (began := time.monotonic()) >= due:
                        save()
                        # A slow disk gets fewer checkpoints.
                        due = began + max(_CHECKPOINT_SECONDS, 20 * (time.monotonic() - began))
                    progress.advance(len(measurements))
        finally:
            save()
            progress.finish()

    def _calls(self, done: Mapping[Series, int]) -> Iterator[Call]:
        # Each round visits every source and size, so the pace is even and the end predictable.
        for replicate in range(min(done.values()), self.replicates):
            for source, sizes in self.sizes.items():
                for n in sizes:
                    if lacking := [
                        m for m in self.models if done[Series(source, n, m)] <= replicate
                    ]:
                        yield self._call(source, n, replicate, lacking)

    def _call(self, source: str, n: int, replicate: int, labels: list[str]) -> Call:
        models = {label: self.models[label] for label in labels}
        return partial(_measure, source, self.sources[source], n, replicate, models)

    def _refuse_changed_models(self, store: Store, workers: Any) -> None:
        """Refit a stored success, and a stored failure, of each series that this run joins."""
        checks, calls = [], []
        for series, stored in self._joined(store).items():
            for alike in map(np.flatnonzero, (~stored.failed, stored.failed)):
                if alike.size:
                    replicate = self.sources[series.source].most_telling(series.n, alike, stored)
                    checks.append((series, stored, replicate))
                    calls.append(self._call(series.source, series.n, replicate, [series.model]))
        with closing(in_order(calls, workers)) as refits:
            for (series, stored, replicate), refit in zip(checks, refits, strict=True):
                tolerances = self.sources[series.source].tolerances
                if change := _change(stored, replicate, refit[series], tolerances):
                    raise store.changed_model(
                        series.model, f"Refitted on {series.source!r} at n = {series.n}, {change}."
                    )

    def _joined(self, store: Store) -> dict[Series, Totals]:
        """The stored series that are asked for again or, for a model with none, its smallest."""
        files, joined = store.files(), []
        for model in self.models:
            own = [series for series in files if series.model == model]
            known = [series for series in own if series.source in self.sources]
            asked = [series for series in known if series.n in self.sizes[series.source]]
            joined += asked or sorted(known, key=lambda series: series.n)[:1]
        return {series: files[series].read() for series in joined}


def _measure(
    label: str, source: Source, n: int, replicate: int, models: Mapping[str, Estimator]
) -> dict[Series, Measurement]:
    measurements = source.measure(n, replicate, models)
    return {Series(label, n, model): each for model, each in measurements.items()}


def _change(
    stored: Totals, replicate: int, refit: Measurement, tolerances: dict[str, float]
) -> str:
    """How a refit differs from what is stored, in words; empty if it does not."""
    before, now = stored.column("message")[replicate], str(refit.row.get("message", ""))
    # The rest of a message may hold an address or a time.
    if before.partition(":")[0] != now.partition(":")[0]:
        return f"it gives {now or 'no error'!r} where the store has {before or 'no error'!r}"
    for name, tolerance in tolerances.items():
        old, new = stored.column(name)[replicate], float(refit.row.get(name, np.nan))
        if not np.isclose(new, old, rtol=tolerance, atol=1e-20, equal_nan=True):
            return f"its {name} is {new:.8g} where the store has {old:.8g}"
    return ""


def _log_failures(results: Mapping[Series, Totals], models: Mapping[str, Estimator]) -> None:
    for model in models:
        own = [totals for series, totals in results.items() if series.model == model]
        messages = np.concatenate([totals.column("message") for totals in own])
        if (failed := messages[messages != ""]).size:
            logging.getLogger("cdcompare").warning(
                "%s failed in %d of %d fits, first with %s",
                *(model, failed.size, messages.size, failed[0]),
            )
