"""Several methods' estimates on one labelled grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution
from cdcompare.distribution.bootstrap import refuse_oversized_bootstrap
from cdcompare.distribution.intervals import check_level
from cdcompare.evaluation import grids
from cdcompare.evaluation.fitting import can_draw, default_models, fit_models, require_sample
from cdcompare.evaluation.metadata import describe_sample, stamp, storable_labels, storable_name
from cdcompare.evaluation.models import Models, label_models
from cdcompare.evaluation.quantities import QUANTITIES
from cdcompare.numerics.arrays import Floats

_DIMENSIONS = {"x", "y", "model", "quantity", "cause", "point"}
_BAND_NAMES = {"lower", "upper", "band_kind"}


def compare(
    data: Sample,
    models: Models = None,
    x: Any = None,
    y: Any = None,
    *,
    level: float | None = None,
    replicates: int = 200,
    seed: int = 0,
) -> xr.Dataset:
    """Each model's density, survival and hazard on (x, y, model), with what it chose from the data.

    Parameters
    ----------
    data
        The sample. Without a covariate, the result has no x dimension.
    models
        Names, estimators or fitted distributions, in a list or by label. The default is the
        package's own methods and, for censored data, "cox", less those that cannot use the sample.
    x
        Values of the covariate; by default, its bulk or its categories. With several covariates,
        values of the first, the name of one to vary, or profiles as a table or a mapping.
        Covariates not given are held at their median or commonest category.
    y
        Values of the response; by default, its bulk up to the horizon.
    level
        If given, such as 0.95, adds pointwise bands as `lower` and `upper`.
    replicates
        Bootstrap refits for the bands that have no formula. 0 leaves those bands NaN.
    seed
        The seed of the bootstrap.

    Returns
    -------
    xarray.Dataset
        `density`, `survival` and `hazard` on (x, y, model), the mass outside, and the facts.
        Competing causes add `incidence` on (cause, x, y, model), and heaps add `point_mass`.
    """
    require_sample(data)
    design, responses = grids.covariate_grid(data, x), grids.response_grid(data, y)
    points = len(design) * responses.size
    labelled = label_models(default_models(data) if models is None else models)
    grids.refuse_oversized_grid(points * len(labelled) * max(len(data.causes), 1))
    if level is not None:
        check_level(level)
        if replicates:
            refuse_oversized_bootstrap(replicates, points * len(QUANTITIES))
    fits = fit_models(data, None if models is None else labelled)

    grid = responses[None, :], data.decode(design[:, None])
    parts = [_estimates(fit, *grid, data.causes) for fit in fits.values()]
    masses = [fit.point_masses(grid[1]) for fit in fits.values()]
    if heaps := sorted(set().union(*masses)):
        for part, own in zip(parts, masses, strict=True):
            chances = [np.ravel(own.get(value, np.zeros(len(design)))) for value in heaps]
            part["point_mass"] = ("point", "x"), chances
    if level is not None:
        for part, fit in zip(parts, fits.values(), strict=True):
            part |= _bands(fit, *grid, level, replicates, seed)
            if data.causes:
                part |= _incidence_bands(fit, *grid, data.causes, level, replicates, seed)
    variables = {
        name: xr.Variable((*dims, "model"), np.stack([p[name][1] for p in parts], axis=-1))
        for name, (dims, _) in parts[0].items()
    }
    taken = {*variables, *_BAND_NAMES, *_DIMENSIONS}
    variables |= _fact_variables(list(fits.values()), taken)
    coordinates = {
        **grids.covariate_coordinates(data, design, taken | set(variables)),
        "y": ("y", responses, {"long_name": data.y_name}),
        "model": list(fits),
        **({} if level is None else {"quantity": list(QUANTITIES)}),
        **({"cause": storable_labels(data.causes)} if data.causes else {}),
        **({"point": heaps} if heaps else {}),
    }
    result = xr.Dataset(variables, coordinates)
    return stamp(
        result if data.covariates else result.squeeze("x"),
        "compare",
        sample=describe_sample(data),
        models={label: fit.estimator for label, fit in fits.items()},
        skipped=[label for label in labelled if label not in fits],
        bands=None if level is None else {"level": level, "replicates": replicates, "seed": seed},
    )


def model_facts(result: xr.Dataset, model: str) -> dict[str, float | str]:
    """What one model of a `compare` result chose from the data, as its fit's `facts()` gave it."""
    facts = result.filter_by_attrs(role="fact").sel(model=model)
    values = {fact.attrs["long_name"]: fact.item() for fact in facts.values()}
    return {name: value for name, value in values.items() if value == value and value != ""}


def _estimates(
    fit: FittedDistribution, y: Floats, x: Any, causes: Sequence[Any]
) -> dict[str, tuple[Any, Any]]:
    incidence = [fit.incidence(y, x, cause) for cause in causes]
    return {
        **{name: (("x", "y"), getattr(fit, method)(y, x)) for name, method in QUANTITIES.items()},
        **({"incidence": (("cause", "x", "y"), incidence)} if causes else {}),
        "mass_below": (("x",), np.ravel(fit.mass_below(x))),
        "mass_beyond": (("x",), np.ravel(fit.mass_beyond(x))),
        "start": ((), float(fit.start)),
        "horizon": ((), float(fit.horizon)),
        "start_at": (("x",), np.ravel(fit.start_at(x))),
        "horizon_at": (("x",), np.ravel(fit.horizon_at(x))),
    }


def _bands(
    fit: FittedDistribution, y: Floats, x: Any, level: float, replicates: int, seed: int
) -> dict[str, tuple[Any, Any]]:
    kinds = {quantity: fit.band_kind(quantity) for quantity in QUANTITIES.values()}
    can_refit = replicates > 0 and fit.estimator is not None
    wanted = [quantity for quantity, kind in kinds.items() if can_refit or kind != "bootstrap"]
    bands = fit.intervals(wanted, y, x, level, replicates=replicates, seed=seed) if wanted else {}
    blank = np.full((2, np.size(fit.mass_below(x)), y.size), np.nan)
    lower, upper = np.stack([bands.get(quantity, blank) for quantity in kinds], axis=1)
    return {
        "lower": (("quantity", "x", "y"), lower),
        "upper": (("quantity", "x", "y"), upper),
        "band_kind": (("quantity",), [kinds[q] if q in bands else "none" for q in kinds]),
    }


def _incidence_bands(
    fit: FittedDistribution,
    y: Floats,
    x: Any,
    causes: Sequence[Any],
    level: float,
    replicates: int,
    seed: int,
) -> dict[str, tuple[Any, Any]]:
    ends = np.full((len(causes), 2, np.size(fit.mass_below(x)), y.size), np.nan)
    for j, cause in enumerate(causes if can_draw(fit, replicates) else ()):
        ends[j] = fit.interval(
            "incidence", y, x, level, cause=cause, replicates=replicates, seed=seed
        )
    dims = "cause", "x", "y"
    return {"incidence_lower": (dims, ends[:, 0]), "incidence_upper": (dims, ends[:, 1])}


def _fact_variables(fits: list[FittedDistribution], taken: set[str]) -> dict[str, Any]:
    """One variable on `model` for each fact, NaN or empty for the models that lack it."""
    facts = [fit.facts() for fit in fits]
    variables: dict[str, Any] = {}
    for name in dict.fromkeys(name for known in facts for name in known):
        values: Any
        if any(isinstance(known.get(name), str) for known in facts):
            values = [str(known.get(name, "")) for known in facts]
        else:
            values = [float(known.get(name, np.nan)) for known in facts]
        attrs = {"long_name": name, "role": "fact"}
        variables[storable_name(name, {*taken, *variables})] = xr.Variable("model", values, attrs)
    return variables
