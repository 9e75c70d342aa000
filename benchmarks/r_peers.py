"""R's estimators (hare, gss, np and muhaz) as models, where R and their packages are installed."""

import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

PACKAGES = {"hare": "polspline", "gss": "gss", "np": "np", "muhaz": "muhaz"}
_PATIENCE = 60


@cache
def installed(peer):
    if not shutil.which("Rscript"):
        return False
    command = ["Rscript", "-e", f"library({PACKAGES[peer]})"]
    return subprocess.run(command, capture_output=True).returncode == 0


class RFit:
    """One peer fitted to a sample. `seconds` is the time spent in R's own calls so far."""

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
        command = ["Rscript", Path(__file__).with_name("peers.R"), self._peer, action, self._folder]
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=_PATIENCE)
        except subprocess.TimeoutExpired:
            raise RuntimeError(f"{self._peer} took over {_PATIENCE} seconds.") from None
        if done.returncode:
            raise RuntimeError(f"{self._peer} failed: {done.stderr}")
        self.seconds += float((self._folder / "seconds.txt").read_text())
