"""Run batches in this process, in local workers or on a Dask cluster, and return them in order."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pickle import PicklingError
from typing import Any

import joblib

from cdcompare.plumbing.limits import refuse_above
from cdcompare.simulation.design import whole_number
from cdcompare.simulation.replicates import Batch

MAX_WORKERS = 1024

Run = Callable[[Sequence[Batch]], Iterator[Any]]


def worker_count(workers: Any) -> int:
    """How many batches `workers` can run at once."""
    if hasattr(workers, "nthreads"):
        return max(1, sum(workers.nthreads().values()))
    count = int(joblib.cpu_count()) if workers == -1 else whole_number("workers", workers, 1)
    refuse_above(MAX_WORKERS, count, "workers", "Use -1 for one on each core.")
    return count


@contextmanager
def pool(workers: Any) -> Iterator[Run]:
    """Give a function that runs batches. `workers` is a number or a Dask client."""
    if hasattr(workers, "nthreads"):
        yield lambda batches: _on_cluster(workers, batches)
        return
    with (
        joblib.parallel_config("loky", inner_max_num_threads=1),
        joblib.Parallel(
            worker_count(workers), return_as="generator", batch_size=1, max_nbytes=None
        ) as parallel,
    ):
        yield lambda batches: _on_machine(parallel, batches)


def _on_machine(parallel: Any, batches: Sequence[Batch]) -> Iterator[Any]:
    try:
        yield from parallel(joblib.delayed(batch.run)() for batch in batches)
    except PicklingError as error:
        raise ValueError(
            "A model or scenario holds something that cannot be sent to workers, such as an open "
            "file or a lock. Make it inside the function, or use workers=1."
        ) from error


def _on_cluster(client: Any, batches: Sequence[Batch]) -> Iterator[Any]:
    # A future that is dropped is cancelled, or its result freed.
    futures = [client.submit(batch.run, pure=False) for batch in batches][::-1]
    while futures:
        yield futures.pop().result()


def connect(scheduler: str) -> Any:
    """A client of the Dask scheduler at this address."""
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("A cluster needs Dask. Install the extra cdcompare[dask].") from None
    return Client(scheduler)
