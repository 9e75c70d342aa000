"""Read and extend ArviZ data, as an InferenceData of ArviZ 0.23 or a DataTree of ArviZ 1."""

import copy
from typing import Any

import numpy as np
import xarray as xr

from cdcompare.interop.arviz.draws import Parameters
from cdcompare.numerics.arrays import Floats

_FEWEST_DRAWS_FOR_R_HAT = 4


def posterior_of(idata: Any) -> xr.Dataset:
    """The variables on (chain, draw, ...) of ArviZ data, or of its posterior group."""
    group = getattr(idata, "posterior", idata)
    variables = {
        name: variable.transpose("chain", "draw", ...)
        for name, variable in getattr(group, "data_vars", {}).items()
        if {"chain", "draw"} <= set(variable.dims)
    }
    if not variables:
        raise ValueError(
            "posterior holds no draws on (chain, draw). Give ArviZ data with a posterior group, "
            "such as arviz_base.from_dict({'posterior': {name: array of shape (chains, draws)}})."
        )
    return xr.Dataset(variables)


def pooled(idata: Any) -> Parameters:
    """Each parameter with its chains end to end."""
    variables = posterior_of(idata).items()
    return {str(name): v.to_numpy().reshape(-1, *v.shape[2:]) for name, v in variables}


def diagnostics(idata: Any) -> dict[str, float | str]:
    """The number of divergences and the largest R-hat, where the draws can show them."""
    found: dict[str, float | str] = {}
    stats = getattr(idata, "sample_stats", None)
    if stats is None:
        return found
    if "diverging" in stats:
        found["divergences"] = int(stats["diverging"].sum())
    posterior = posterior_of(idata)
    if posterior.sizes["chain"] > 1 and posterior.sizes["draw"] >= _FEWEST_DRAWS_FOR_R_HAT:
        from arviz_stats.base import array_stats

        with np.errstate(all="ignore"):
            values = [array_stats.rhat(v.to_numpy(), 0, 1) for v in posterior.values()]
        found["r_hat"] = float(np.fmax.reduce(np.concatenate(list(map(np.ravel, values)))))
    return found


def with_log_likelihood(idata: Any, name: str, values: Floats) -> Any:
    """A copy of `idata` whose log-likelihood is `values`, on (pooled draw, row)."""
    posterior = posterior_of(idata)
    coords = {dim: posterior[dim].to_numpy() for dim in ("chain", "draw")}
    values = values.reshape(posterior.sizes["chain"], posterior.sizes["draw"], -1)
    coords["obs"] = np.arange(values.shape[-1])
    group = xr.Dataset({name: (("chain", "draw", "obs"), values)}, coords)
    if not hasattr(idata, "posterior"):
        return xr.DataTree.from_dict({"posterior": posterior, "log_likelihood": group})
    if isinstance(idata, xr.DataTree):
        return idata.assign(log_likelihood=xr.DataTree(group))
    kept = {key: copy.copy(idata[key]) for key in idata.groups()}
    return type(idata)(attrs=idata.attrs, **kept | {"log_likelihood": group})
