"""Results and fits as netCDF files."""

from os import PathLike
from pathlib import Path
from typing import Any

import xarray as xr

from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.metadata import check_format
from cdcompare.io import saved_models
from cdcompare.plumbing.atomic import replacing


def save(
    result: xr.Dataset | FittedDistribution, path: str | PathLike[str], *, overwrite: bool = False
) -> None:
    """Write a result or a fit as netCDF. A failed write leaves an existing file as it was.

    Parameters
    ----------
    result
        A Dataset that cdcompare returned, or a fit. A fit is saved without any of its rows, so one
        that needs them, as a kernel estimate does, is refused.
    path
        The file to write.
    overwrite
        Whether to replace a file that exists.
    """
    if isinstance(result, FittedDistribution):
        result = saved_models.as_dataset(result)
    check_format(result)
    with replacing(path, overwrite=overwrite) as draft:
        # A loaded result remembers the width of its strings, which would cut longer ones.
        result.drop_encoding().to_netcdf(draft, engine="h5netcdf")


def load(path: str | PathLike[str]) -> Any:
    """Read a saved result or fit into memory. A file in a later format is refused.

    Parameters
    ----------
    path
        A file that `save` wrote.

    Returns
    -------
    xarray.Dataset or FittedDistribution
        A loaded fit gives the values, bands and draws that the saved one did, but has no `data`.
    """
    # Opened here, so that a missing or forbidden file keeps its own error.
    with Path(path).open("rb") as file:
        try:
            result = xr.load_dataset(file, engine="h5netcdf")
        except (OSError, ValueError) as error:
            raise ValueError(
                f"{path} is damaged, or is not a netCDF-4 file. Give a file that cdcompare saved."
            ) from error
    check_format(result)
    return (
        saved_models.from_dataset(result)
        if result.attrs.get("kind") == saved_models.KIND
        else result
    )


def load_model(path: str | PathLike[str]) -> FittedDistribution:
    """`load`, for a file that must hold a fit."""
    if not isinstance(fit := load(path), FittedDistribution):
        raise ValueError(
            f"{path} holds a result of {fit.attrs['kind']}, not a model. Give model.nc."
        )
    return fit
