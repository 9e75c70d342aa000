"""Results as netCDF files."""

from os import PathLike
from pathlib import Path

import xarray as xr

from cdcompare.evaluation.metadata import check_format
from cdcompare.plumbing.atomic import replacing


def save(result: xr.Dataset, path: str | PathLike[str], *, overwrite: bool = False) -> None:
    """Write a result as netCDF. A failed write leaves an existing file as it was.

    Parameters
    ----------
    result
        A Dataset that cdcompare returned.
    path
        The file to write.
    overwrite
        Whether to replace a file that exists.
    """
    check_format(result)
    with replacing(path, overwrite=overwrite) as draft:
        # A loaded result remembers the width of its strings, which would cut longer ones.
        result.drop_encoding().to_netcdf(draft, engine="h5netcdf")


def load(path: str | PathLike[str]) -> xr.Dataset:
    """Read a saved result into memory. A file in a later format is refused.

    Parameters
    ----------
    path
        A file that `save` wrote.

    Returns
    -------
    xarray.Dataset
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
    return result
