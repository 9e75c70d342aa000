"""Learn the law of a response inside the user's own PyMC model."""

from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

from cdcompare.data.sample import Sample
from cdcompare.evaluation.fitting import require_sample
from cdcompare.protocol import Capabilities

# For each sample that PyMCModel has shown without its entry times, the sample with them.
WITH_ENTRY: WeakKeyDictionary[Sample, Sample] = WeakKeyDictionary()

_CAPABILITIES = Capabilities(entry=True, intervals=True, weights=True, gaps=True)


def pymc_likelihood(
    name: str,
    data: Sample,
    *,
    log_hazard: Any = None,
    location: Any = None,
    log_scale: Any = None,
    dims: Any = None,
) -> Any:
    """Observe `data` in the open PyMC model, under a smooth baseline law that is learnt with it.

    It takes censoring of any kind, delayed entry, rounding, weights and competing causes. Each
    tensor has one value for each row of `data`, and needs no intercept. With competing causes it
    acts on the event; a mapping from status codes to tensors acts on each cause that it names.

    Parameters
    ----------
    name
        That of the observed variable. The names of the baseline's parameters start with it.
    data
        The sample. Only its outcome is used: the covariates enter through the tensors.
    log_hazard
        Added to the log of the baseline hazard, as in a proportional hazards model.
    location
        Added to the response, whose errors then have the baseline law.
    log_scale
        Added to the log of the response, as in an accelerated failure time model.
    dims
        The model's name for the dimension of the rows.

    Returns
    -------
    TensorVariable
        The observed variable. Once the model is sampled, `from_pymc` makes it a fit.
    """
    from cdcompare.interop.pymc.extra import pm, pt
    from cdcompare.interop.pymc.flexible import FlexibleLaw, Shift
    from cdcompare.interop.pymc.variable import LawVariable

    require_sample(data)
    data = WITH_ENTRY.get(data, data)
    _CAPABILITIES.admit(data, "pymc_likelihood")
    if pm.Model.get_context(error_if_none=False) is None:
        raise ValueError("pymc_likelihood needs an open model. Call it inside `with pm.Model():`.")
    if location is not None and log_scale is not None:
        raise ValueError("Give location=… to shift y or log_scale=… to shift log y, but not both.")
    if log_scale is not None and data.lower == -float("inf"):
        raise ValueError(f"{data.y_name!r} has no lower bound, and so no log. Use location=….")
    shift: Shift = "location" if location is not None else None
    shift = "log_scale" if log_scale is not None else shift
    moved = location if log_scale is None else log_scale
    pairs = list(
        zip(_by_cause("log_hazard", log_hazard, data), _by_cause(shift, moved, data), strict=True)
    )
    law = FlexibleLaw.of(name, data, shift)
    vectors = [
        hazard.declare(own, *pair)
        for hazard, own, pair in zip(law.hazards, law.vector_names, pairs, strict=True)
    ]
    tensors = [tensor for pair in pairs for tensor in pair]
    vector = pt.concatenate(vectors) if data.causes else vectors[0]
    return LawVariable(name, law, vector, *tensors, observed=data.y, dims=dims)


def _by_cause(role: str | None, given: Any, data: Sample) -> list[Any]:
    """One checked tensor for each cause."""
    from cdcompare.interop.pymc.extra import pm, pt

    tensors = [pt.constant(0.0, dtype="float64")] * max(len(data.causes), 1)
    for cause, value in (given if isinstance(given, Mapping) else {None: given}).items():
        if value is None:
            continue
        tensor = pt.as_tensor(value).astype("float64")
        shape = tensor.type.shape
        if None in shape:
            shape = tuple(pm.draw(tensor.shape, random_seed=0, mode="FAST_COMPILE").tolist())
        if shape not in ((), (data.n,)):
            lost = f", after dropping {data.dropped:,} with gaps" if data.dropped else ""
            raise ValueError(
                f"{role} has shape {shape}, and the sample has {data.n:,} rows{lost}. Give one "
                "value for each row, such as frailty[centre]."
            )
        tensors[data.schema.cause_number(cause)] = tensor
    return tensors
