"""R's estimators (mgcv, hare, gss, np and muhaz) as models, where they are installed."""

import select
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

PACKAGES = {"mgcv": "mgcv", "hare": "polspline", "gss": "gss", "np": "np", "muhaz": "muhaz"}
_PATIENCE = 60


@cache
def installed(peer):
    if not shutil.which("Rscript"):
        return False
    command = ["Rscript", "-e", f"library({PACKAGES[peer]})"]
    return subprocess.run(command, capture_output=True).returncode == 0


@cache
def _interpreter():
    """One R for all fits, since loading mgcv takes longer than a fit. It ends with its input."""
    command = ["Rscript", Path(__file__).with_name("peers.R")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(command, text=True, **pipes)


class RFit:
    """One peer fitted to a sample. `seconds` is the CPU time spent in R's own calls so far."""

    def __init__(self, peer, sample):
        self._peer, self._covariates, self.seconds = peer, sample.covariates, 0.0
        self._scratch = tempfile.TemporaryDirectory()
        self._folder = Path(self._scratch.name)
        self._write("rows.csv", sample.design, y=sample.y, event=sample.event.astype(int))
        self._call("fit")

    def pdf(self, y, x):
        return self._evaluate("pdf", y, x)

    def sf(self, y, x):
        """Only hare has one."""
        return self._evaluate("sf", y, x)

    def _evaluate(self, action, y, x):
        columns = [c.encode(x[c.name] if isinstance(x, dict) else x) for c in self._covariates]
        y, *columns = np.broadcast_arrays(y, *columns)
        self._write("at.csv", np.column_stack([c.ravel() for c in columns]), y=y.ravel())
        self._call(action)
        return np.fromfile(self._folder / "values.bin").reshape(y.shape)

    def _write(self, name, design, **columns):
        table = pd.DataFrame(design).add_prefix("x").assign(**columns)
        table.to_csv(self._folder / name, index=False)

    def _call(self, action):
        r = _interpreter()
        print(self._peer, action, self._folder, sep="\t", file=r.stdin, flush=True)
        reply = r.stdout.readline() if select.select([r.stdout], [], [], _PATIENCE)[0] else ""
        if not reply:
            r.kill()
            _interpreter.cache_clear()
            raise RuntimeError(f"{self._peer} crashed, or took over {_PATIENCE} seconds.")
        try:
            self.seconds += float(reply)
        except ValueError:
            raise RuntimeError(f"{self._peer} failed: {reply}") from None
