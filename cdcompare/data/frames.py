"""Take the tables and columns of polars, Arrow and other libraries as pandas would hold them."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def as_table(source: Any) -> Any:
    """`source` as columns by name if it is a table or a list of records, and otherwise None."""
    if isinstance(source, Mapping) or (hasattr(source, "iloc") and source.ndim == 2):
        return source
    if isinstance(source, np.ndarray):
        return {name: source[name] for name in source.dtype.names} if source.dtype.names else None
    if isinstance(source, list | tuple) and source and isinstance(source[0], Mapping):
        return {name: [row.get(name) for row in source] for name in source[0]}
    if hasattr(type(source), "collect"):
        return as_table(source.collect())
    if not hasattr(type(source), "columns"):
        return None
    if hasattr(source, "to_pandas"):
        frame = source.to_pandas()
    else:
        import pyarrow as pa

        frame = pa.table(source).to_pandas()
    frame = frame.reset_index(drop=frame.index.names == [None])
    # These libraries have no row labels, so their rows pair by position.
    return {name: _unlabelled(column) for name, column in frame.items()}


def as_plain(source: Any) -> Any:
    """A column of polars or Arrow, or of pandas but held by Arrow, in pandas' own types."""
    if hasattr(getattr(source, "dtype", None), "pyarrow_dtype"):
        import pyarrow as pa

        values = as_plain(pa.array(source))
        labelled = hasattr(source, "iloc")
        return type(source)(values, source.index, name=source.name) if labelled else values
    if hasattr(type(source), "to_pandas") and not hasattr(source, "dims"):
        return _unlabelled(source.to_pandas())
    return source


def _unlabelled(column: Any) -> Any:
    values = column.array
    if hasattr(values, "categories") and not values.ordered:
        # Arrow lists categories as it meets them, and pandas sorts them.
        return values.reorder_categories(values.categories.sort_values())
    return values
