"""Run calls in this process, in local workers or on a Dask cluster, and give results in order."""

import os
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable
from functools import lru_cache
from numbers import Integral
from pickle import PicklingError
from typing import Any

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from cdcompare.plumbing.limits import refuse_above

MAX_WORKERS = 1024

_QUEUED_PER_THREAD = 8
_WATCH_SECONDS = 0.5
# Warning filters, BLAS threads and NumPy's global generator belong to the whole process, so fits in
# the threads of one Dask worker would undo each other's settings.
_ONE_AT_A_TIME = threading.RLock()

Call = Callable[[], Any]


def check_workers(workers: Any) -> None:
    if _is_client(workers) or workers == -1:
        return
    if isinstance(workers, bool) or not isinstance(workers, Integral) or int(workers) < 1:
        raise ValueError(
            f"workers must be a number of processes, -1 or a Dask client, not {workers!r}."
        )
    refuse_above(MAX_WORKERS, int(workers), "workers", "Use -1 for one on each core.")


def in_order(calls: Iterable[Call], workers: Any) -> Generator[Any, None, None]:
    """The result of each call. `workers` is a number or a Dask client."""
    if _is_client(workers):
        yield from _on_cluster(calls, workers)
        return
    watched = {"initializer": _end_with, "initargs": (os.getpid(),)}
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        parallel = joblib.Parallel(workers, return_as="generator", max_nbytes=None, **watched)
    results = parallel(joblib.delayed(_alone)(call) for call in calls)
    try:
        for result in results:  # noqa: UP028 (`yield from` would close it, with joblib's warning)
            yield result
    except PicklingError as error:
        raise ValueError(
            "A model, scenario or metric holds something that cannot be sent to workers, such as "
            "an open file or a lock. Make it inside the function, or use workers=1."
        ) from error
    finally:
        with warnings.catch_warnings(action="ignore"):
            results.close()


def connect(scheduler: str) -> Any:
    """A client of the Dask scheduler at this address."""
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("A cluster needs Dask. Install the extra cdcompare[dask].") from None
    return Client(scheduler)


def _is_client(workers: Any) -> bool:
    return hasattr(workers, "nthreads")


def _on_cluster(calls: Iterable[Call], client: Any) -> Generator[Any, None, None]:
    """joblib's own Dask backend waits for ever if a call cannot be pickled."""
    room = _QUEUED_PER_THREAD * max(1, sum(client.nthreads().values()))
    # A future that is dropped is cancelled, or its result freed.
    futures: deque[Any] = deque()
    for call in calls:
        futures.append(client.submit(_alone, call, pure=False))
        if len(futures) >= room:
            yield futures.popleft().result()
    while futures:
        yield futures.popleft().result()


def _alone(call: Call) -> Any:
    # One thread everywhere: workers do not compete, and their number cannot change a sum.
    with _ONE_AT_A_TIME, _thread_pools(len(sys.modules)).limit(limits=1):
        state = np.random.get_state()  # noqa: NPY002
        try:
            return call()
        finally:
            np.random.set_state(state)  # noqa: NPY002


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """The search for thread pools is slow, so it is repeated only after an import."""
    return ThreadpoolController()


def _end_with(parent: int) -> None:
    """Have this worker exit when its parent does. A parent that is killed cannot tell it to."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_WATCH_SECONDS)
        os._exit(1)

    # On Windows a process keeps the id of a dead parent, and may be started through a launcher.
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
