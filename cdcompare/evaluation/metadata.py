"""The attributes and names that let every result survive netCDF, and open in later releases."""

import json
import math
import re
from collections.abc import Collection, Mapping
from importlib.metadata import version as installed_version
from typing import Any

import numpy as np
import xarray as xr

from cdcompare.data.sample import Sample

FORMAT_VERSION = 1


def stamp(result: xr.Dataset, kind: str, **settings: Any) -> xr.Dataset:
    """`result` with the format version, its kind, and `settings` as one JSON attribute.

    netCDF attributes cannot hold None, booleans, mappings or long integers, and JSON can.
    """
    return result.assign_attrs(
        format_version=FORMAT_VERSION,
        kind=kind,
        cdcompare_version=installed_version("cdcompare"),
        settings=json.dumps(_plain(settings), allow_nan=False),
    )


def check_format(result: xr.Dataset, kind: str | None = None, needs: Collection[str] = ()) -> None:
    """Refuse what is not a result of this `kind` with the variables it `needs`, or is too new."""
    if not isinstance(result, xr.Dataset):
        raise ValueError(f"Give the whole Dataset of a result, not a {type(result).__name__}.")
    version = result.attrs.get("format_version")
    if not isinstance(version, int | np.integer) or "settings" not in result.attrs:
        raise ValueError(
            "This is not a cdcompare result: its format_version or settings attribute is missing. "
            "Use the Dataset that cdcompare returned, with its attributes."
        )
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This result has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade cdcompare to open it."
        )
    if kind is not None and (found := result.attrs.get("kind")) != kind:
        raise ValueError(f"This is a result of {found}. Give a result of {kind}.")
    if absent := [name for name in needs if name not in result]:
        raise ValueError(f"This result has lost its {absent[0]!r}. Keep all of its variables.")


def read_settings(result: xr.Dataset) -> dict[str, Any]:
    """The settings that `result` was stamped with."""
    check_format(result)
    return dict(json.loads(result.attrs["settings"]))


def describe_sample(sample: Sample) -> dict[str, Any]:
    """What a reader of a result needs to know about its sample, without any of the rows."""
    outcome, names = sample.outcome, sample.schema.names
    gaps, outliers = np.isnan(sample.design).sum(axis=0), sample.outlying.sum(axis=0)
    if_any = {
        "causes": sample.causes,
        "bracketed": int(outcome.bracketed.sum()),
        "rounding": sample.rounding and {"direction": sample.rounding, "step": sample.step},
        "weighted": outcome.weights is not None,
        "clusters": outcome.cluster is not None and np.unique(outcome.cluster).size,
        "gaps": {name: count for name, count in zip(names, gaps, strict=True) if count},
        "outliers": {name: count for name, count in zip(names, outliers, strict=True) if count},
    }
    return {
        "n": sample.n,
        "events": sample.event.sum(),
        "dropped": sample.dropped,
        "y": sample.y_name,
        "covariates": [{"name": c.name, "levels": c.levels} for c in sample.covariates],
        "censored_codes": sample.censored_codes,
        "delayed_entry": sample.entry is not None,
        "horizon": sample.horizon,
    } | {name: value for name, value in if_any.items() if value}


def storable_labels(labels: Any) -> Any:
    """Categories or status codes as netCDF can hold them: numbers if all are, and else text."""
    values = np.asarray(labels)
    if values.dtype.kind in "biuf":
        return values
    return np.array(["missing" if label is None else str(label) for label in labels])


def storable_name(name: str, taken: Collection[Any]) -> str:
    """`name` as a netCDF variable name not yet `taken`. Keep the original in `long_name`."""
    safe = re.sub(r"[^\w.+-]|^\W", "_", name)[:60] or "_"
    # Names that start with an underscore are the format's own.
    safe = f"v{safe}" if safe.startswith("_") else safe
    while safe in taken:
        safe += "_"
    return safe


def _plain(value: Any) -> Any:
    """`value` in the types of strict JSON: infinity and NaN are null, and objects their repr."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else repr(value)
