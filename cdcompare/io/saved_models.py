"""A fit as plain arrays and JSON: no pickle, and none of its rows.

`_LAYOUT` is the format. A change to a tag or its fields needs a new MODEL_FORMAT and a migration.
"""

import json
from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

from cdcompare.composite.coarsening import Coarsening
from cdcompare.composite.competing import CompetingFit
from cdcompare.composite.heaps import Heaps, Logistic
from cdcompare.composite.point_masses import PointMassFit
from cdcompare.composite.rounded import RoundedFit
from cdcompare.data.covariates import Covariate
from cdcompare.data.follow_up import FollowUp, Grouping, Window
from cdcompare.data.recording import Grid
from cdcompare.data.schema import Schema
from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.metadata import read_settings, stamp
from cdcompare.interop.lifelines.log_time_model import LogTimeFit, Regressors
from cdcompare.interop.lifelines.models import Cox, LogNormalAFT, WeibullAFT
from cdcompare.numerics.posterior import Posterior
from cdcompare.numerics.scales import Asinh
from cdcompare.projection.adaptive.bins import Bins
from cdcompare.projection.adaptive.estimator import AdaptiveProjection
from cdcompare.projection.adaptive.fitted import ProjectionFit
from cdcompare.projection.adaptive.series import Series
from cdcompare.projection.adaptive.space import Space
from cdcompare.smoothing.components import Components, Layout
from cdcompare.smoothing.covariate_scale import CovariateScale
from cdcompare.smoothing.effects import Effects
from cdcompare.smoothing.frame import Axis, Frame, Placement
from cdcompare.smoothing.reference import ReferenceLaw
from cdcompare.smoothing.ridge_index import RidgeIndex
from cdcompare.smoothing.structure import Indices
from cdcompare.smoothing.terms import Curve, Factor, Gap, Interaction
from cdcompare.smoothing.transforms import Transform
from cdcompare.smoothing.tree_index import TreeIndex
from cdcompare.spline_hazard import SplineHazard
from cdcompare.spline_hazard.fitted import SplineHazardFit
from cdcompare.spline_hazard.framed_hazard import FramedHazard
from cdcompare.spline_hazard.log_hazard import LogHazard, TensorTerm

KIND = "model"
MODEL_FORMAT = 2
# The fields that format 1 lacks, and the values with which it answers as it did.
_ADDED_IN_2 = {"margin": 0.25, "relearnt": 0.0}

_FIT = "schema estimator start horizon follow_up _takes_gaps _is_bayesian"
_AVERAGE = f"{_FIT} frame_weights _parts _lead _indices _below _rows_worth _resolution"
_TERM = "columns kind roughness"
_LAYOUT: dict[str, tuple[type, str]] = {
    "schema": (Schema, "covariates y_name lower bulk step n events causes y_unit"),
    "covariate": (
        Covariate,
        "name low high levels typical gaps of_interest unit missing_codes margin",
    ),
    "follow-up": (FollowUp, "windows"),
    "window": (Window, "grouping first last"),
    "grouping": (Grouping, "columns edges"),
    "competing fit": (CompetingFit, f"{_FIT} cause_specific grid _heaps _times"),
    "point-mass fit": (PointMassFit, f"{_FIT} smooth heaps grid _round_off"),
    "heaps": (Heaps, "values in_turn effects regressions"),
    "logistic": (Logistic, "heap coefficients root"),
    "rounded fit": (RoundedFit, f"{_FIT} smooth coarsening grid"),
    "coarsening": (Coarsening, "grid shift heaps round_off knots images"),
    "grid": (Grid, "anchors numbers step"),
    "effects": (Effects, "terms leading covariates"),
    "curve": (Curve, f"{_TERM} centre spread scale table"),
    "covariate scale": (CovariateScale, "knots positions unseen"),
    "factor": (Factor, f"{_TERM} shares"),
    "gap": (Gap, f"{_TERM} share"),
    "interaction": (Interaction, f"{_TERM} first second pairs centre"),
    "indices": (Indices, "indices"),
    "ridge index": (RidgeIndex, "numeric centres spreads factors firsts table"),
    "tree index": (TreeIndex, "columns effects coefficients models relearnt"),
    "frame": (Frame, "name transform placement axis log_evidence components"),
    "transform": (Transform, "centre spread origin floor"),
    "placement": (Placement, "effects regression"),
    "axis": (Axis, "scale low span"),
    "asinh": (Asinh, "centre width"),
    "components": (Components, "layout posterior"),
    "component layout": (Layout, "effects used guess stray"),
    "posterior": (Posterior, "coefficients root edf"),
    "spline_hazard": (SplineHazard, "interactions"),
    "spline_hazard fit": (SplineHazardFit, f"{_AVERAGE} _events"),
    "framed hazard": (FramedHazard, "model posterior"),
    "log-hazard": (LogHazard, "frame offset tail_rate terms"),
    "tensor term": (TensorTerm, "columns profiles per_scale"),
    "projection": (AdaptiveProjection, "interactions"),
    "projection fit": (ProjectionFit, f"{_AVERAGE} _fits _effective_rows _weighted_by_x"),
    "series": (Series, "frame reference space bins estimates errors shrinkage _variances"),
    "reference law": (ReferenceLaw, "cdf pdf law"),
    "space": (Space, "effects transform blocks"),
    "bins": (Bins, "top widths functions"),
    "cox": (Cox, "knots"),
    "weibull_aft": (WeibullAFT, ""),
    "lognormal_aft": (LogNormalAFT, ""),
    "log-time fit": (LogTimeFit, f"{_FIT} regressors estimates _covariance _normal _proportional"),
    "regressors": (Regressors, "covariates centre rotation unit knots"),
}
_TAGS = {kind: tag for tag, (kind, _) in _LAYOUT.items()}


def as_dataset(fit: FittedDistribution) -> xr.Dataset:
    """The fit's numbers in one variable, and in another the JSON that says what they are."""
    writer = _Writer(fit)
    writer.node(fit)
    variables = {
        "numbers": ("number", np.concatenate([np.empty(0), *writer.arrays])),
        "structure": ("byte", np.frombuffer(json.dumps(writer.objects).encode(), np.uint8)),
    }
    return stamp(xr.Dataset(variables), KIND, model_format=MODEL_FORMAT, model=fit.estimator)


def from_dataset(stored: xr.Dataset) -> FittedDistribution:
    """The inverse of `as_dataset`. It makes only the classes of `_LAYOUT`, and runs no code."""
    if (found := read_settings(stored)["model_format"]) > MODEL_FORMAT:
        raise ValueError(
            f"This model has format {found}, and this release reads up to {MODEL_FORMAT}. "
            "Upgrade cdcompare to open it."
        )
    objects: list[Any] = []
    try:
        numbers = stored["numbers"].to_numpy()
        for tag, fields in json.loads(stored["structure"].to_numpy().tobytes()):
            kind, names = _LAYOUT[tag]
            fields = _ADDED_IN_2 | fields if found == 1 else fields
            made: Any = object.__new__(kind)
            vars(made).update(
                {name: _value(fields[name], numbers, objects) for name in names.split()}
            )
            objects.append(made)
        fit: FittedDistribution = objects[-1]
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError("This model file is damaged. Save the fit again.") from error
    return fit


class _Writer:
    """Lists each object once, after those that it refers to."""

    def __init__(self, fit: FittedDistribution) -> None:
        self.objects: list[tuple[str, dict[str, Any]]] = []
        self.arrays: list[np.ndarray] = []
        self._method = type(fit.estimator or fit).__name__
        self._size, self._written = 0, dict[int, Any]()

    def node(self, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, tuple | list):
            return {type(value).__name__: [self.node(item) for item in value]}
        if isinstance(value, dict):
            return {"dict": [[self.node(key), self.node(item)] for key, item in value.items()]}
        if isinstance(value, slice):
            return {"slice": [value.start, value.stop]}
        if id(value) not in self._written:
            node = self._array(value) if isinstance(value, np.ndarray) else self._object(value)
            # The value is kept, so that no other can take its id.
            self._written[id(value)] = node, value
        return self._written[id(value)][0]

    def _array(self, value: np.ndarray) -> Any:
        self.arrays.append(value.astype(float).ravel())
        self._size += value.size
        return {"array": [self._size - value.size, value.shape, value.dtype.kind]}

    def _object(self, value: Any) -> Any:
        if type(value) not in _TAGS:
            if isinstance(value, FittedDistribution):
                raise ValueError(
                    f"A fit of {self._method} needs its rows to answer, so it cannot be saved "
                    "without them. Save one of spline_hazard, projection, cox or the AFT models."
                )
            # A user's estimator is code, and a category of another type is known by its text.
            return None if hasattr(value, "fit") else str(value)
        tag = _TAGS[type(value)]
        self.objects.append(
            (tag, {n: self.node(getattr(value, n)) for n in _LAYOUT[tag][1].split()})
        )
        return {"object": len(self.objects) - 1}


def _value(node: Any, numbers: np.ndarray, objects: list[Hashable]) -> Any:
    if not isinstance(node, dict):
        return node
    ((kind, content),) = node.items()
    if kind == "object":
        return objects[content]
    if kind == "array":
        first, shape, type_code = content
        values = numbers[first : first + int(np.prod(shape))].reshape(shape)
        return values.astype({"f": float, "i": np.intp, "b": bool}[type_code])
    if kind == "slice":
        return slice(*content)
    if kind == "dict":
        return {_value(k, numbers, objects): _value(v, numbers, objects) for k, v in content}
    return {"tuple": tuple, "list": list}[kind](_value(item, numbers, objects) for item in content)
