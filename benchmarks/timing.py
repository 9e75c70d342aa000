"""CPU time and peak memory, of a call or of the command."""

import json
import subprocess
import sys
import time
import tracemalloc

# Run from a small process, since a child of a large one reports its parent's peak.
_MEASURED_COMMAND = """
import json, resource, subprocess, sys
subprocess.run([sys.executable, "-c", "from cdcompare.cli import main; main()", *sys.argv[1:]],
               check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
per_megabyte = 1e6 if sys.platform == "darwin" else 1e3
print(json.dumps({"seconds": used.ru_utime + used.ru_stime, "MB": used.ru_maxrss / per_megabyte}))
"""


def seconds(job, budget=1.0, clock=time.process_time):
    """The best of as many runs as fit in the budget. A job may return its own time."""
    times = []
    while not times or sum(times) < budget:
        start = clock()
        own = job()
        times.append(own if isinstance(own, float) else clock() - start)
    return min(times)


def megabytes(job):
    """The peak of what Python and NumPy allocate. Tracing is slow, so this run is not timed."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def cost(job):
    """Seconds and megabytes. The traced run goes first, and fills any caches."""
    peak = megabytes(job)
    return {"seconds": seconds(job), "MB": peak}


def command_cost(*arguments):
    """Seconds and megabytes of `cdcompare` with these arguments, start-up included."""
    command = [sys.executable, "-c", _MEASURED_COMMAND, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout)
