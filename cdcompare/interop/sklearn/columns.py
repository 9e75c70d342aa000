"""scikit-learn's X and y, as the columns of a Sample."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


def split_columns(table: Any, names: Sequence[str] | None) -> dict[str, Any]:
    """The columns of a DataFrame or an array by name, without row labels."""
    labels = [f"x{j}" for j in range(table.shape[1])] if names is None else names
    if isinstance(table, np.ndarray):
        return dict(zip(labels, table.T, strict=True))
    return {name: table.iloc[:, j].reset_index(drop=True) for j, name in enumerate(labels)}


def informative(columns: Mapping[str, Any]) -> dict[str, Any]:
    """The columns less those that are constant, or another in a new unit, as encoders make."""
    import pandas as pd

    kept, seen = {}, set()
    for name, values in columns.items():
        series = pd.Series(values)
        if series.nunique(dropna=False) < 2:
            continue
        if series.dtype.kind not in "iuf" or series.nunique() < 3:
            pattern = pd.factorize(series)[0].astype(float)
        else:
            known = series.dropna().astype(float)
            first, far = (
                known.iloc[0],
                known.iloc[np.argmax((known - known.iloc[0]).abs().round(12))],
            )
            pattern = ((series.astype(float) - first) / (far - first)).to_numpy().round(7) + 0.0
        if (key := pattern.tobytes()) not in seen:
            kept[name] = values
            seen.add(key)
    return kept


def read_outcome(y: Any, rows: int) -> dict[str, Any]:
    """The arguments `y` and, for scikit-survival's structured array, `event`."""
    from sklearn.utils.validation import check_array, column_or_1d

    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    outcome = {}
    if fields := getattr(getattr(y, "dtype", None), "names", None):
        if len(fields) != 2 or y.dtype[0].kind != "b":
            raise ValueError("A structured y must have two fields: a boolean event, then the time.")
        outcome["event"], y = y[fields[0]], y[fields[1]]
    outcome["y"] = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=float)
    if outcome["y"].size != rows:
        raise ValueError(f"X has {rows} rows and y has {outcome['y'].size}. Give a y for each.")
    return outcome
