"""A fit's answers for each row of a new table."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.grids import round_values
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import blocks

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
    progress: Callable[[float], None],
) -> pd.DataFrame:
    """Survival with its band at each time, each cause's incidence, and quantiles at `shares`."""
    which = np.zeros(len(rows), dtype=np.intp)
    if rows.shape[1]:
        plain = rows.reset_index(drop=True)
        which = plain.groupby([*plain], sort=False, dropna=False, observed=True).ngroup().to_numpy()
    distinct, parts = rows.iloc[np.unique(which, return_index=True)[1]], []
    for block in blocks(len(distinct), fit._block):
        progress(block.start / len(distinct))
        parts.append(_answers(fit, distinct.iloc[block], times, shares, level))
    columns = {name: np.concatenate([part[name] for part in parts])[which] for name in parts[0]}
    return pd.DataFrame(columns, rows.index)


def _answers(
    fit: FittedDistribution,
    rows: pd.DataFrame,
    times: Sequence[float],
    shares: Sequence[float],
    level: float,
) -> dict[str, Floats]:
    # Without their labels, the columns need no pairing in each question.
    x = {name: column.array for name, column in rows.items()} or None
    at = np.array(times, dtype=float)[:, None]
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
    return {name: np.broadcast_to(values, len(rows)) for name, values in columns.items()}
