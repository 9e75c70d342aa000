"""A fit's answers for each row of a new table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.grids import round_values

_DEFAULT_TIMES = 3


def default_times(fit: FittedDistribution) -> list[float]:
    """A few round times within the range that was observed."""
    low, high = fit.schema.bulk
    ticks = round_values(low, high, _DEFAULT_TIMES + 2)
    return [float(tick) for tick in ticks[(ticks > low) & (ticks < high)][:_DEFAULT_TIMES]] or [
        high
    ]


def predictions(
    fit: FittedDistribution,
    rows: pd.DataFrame,
    times: Sequence[float],
    shares: Sequence[float],
    level: float,
) -> pd.DataFrame:
    """Survival with its band at each time, each cause's incidence, and quantiles at `shares`."""
    x, at = rows if rows.shape[1] else None, np.array(times, dtype=float)[:, None]
    curves = {"survival": (fit.sf(at, x), *fit.interval("sf", at, x, level))}
    for cause in fit.schema.causes:
        band = fit.interval("incidence", at, x, level, cause=cause)
        curves[f"incidence_{cause}"] = fit.incidence(at, x, cause), *band
    columns = {
        f"{name}_{time:.12g}{end}": values[j]
        for name, ends in curves.items()
        for j, time in enumerate(times)
        for end, values in zip(("", "_lower", "_upper"), ends, strict=True)
    }
    quantiles = fit.quantile(np.array(shares, dtype=float)[:, None], x)
    columns |= {f"quantile_{share:g}": row for share, row in zip(shares, quantiles, strict=True)}
    return pd.DataFrame(
        {name: np.broadcast_to(v, len(rows)) for name, v in columns.items()}, rows.index
    )
