"""Two real data sets to try the methods on."""

from collections.abc import Sequence
from importlib.resources import files

import pandas as pd

from cdcompare.data.sample import Sample


def geyser() -> Sample:
    """299 eruptions of Old Faithful: `duration` given the `waiting` time before it, in minutes.

    From Azzalini and Bowman (1990), "A look at some data on the Old Faithful geyser", Applied
    Statistics 39, 357–365. Durations at night were recorded only as 2, 3 or 4.
    """
    with (files("cdcompare.io") / "geyser.csv").open("rb") as file:
        table = pd.read_csv(file, comment="#")
    return Sample(x=table["waiting"], y=table["duration"])


def breast_cancer(x: str | Sequence[str] = "age") -> Sample:
    """686 women of the German Breast Cancer Study Group: days to recurrence or death, censored.

    From Schumacher et al. (1994), as lifelines ships it. `x` is one or several of age, tsize,
    pnodes, progrec, estrec (numeric), horTh, menostat and tgrade (categorical).
    """
    from lifelines.datasets import load_gbsg2

    table = load_gbsg2()
    return Sample(
        x=table[x if isinstance(x, str) else list(x)], y=table["time"], event=table["cens"]
    )
