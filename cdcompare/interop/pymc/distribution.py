"""A fitted distribution as a PyMC distribution."""

import warnings
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from cdcompare.data.schema import split_query, within_reach
from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.scoring.completion import Completed
from cdcompare.interop.pymc.extra import Apply, Op, pm, pt
from cdcompare.numerics.arrays import Floats

Kind: TypeAlias = Literal["logp", "logcdf", "quantile"]

# The reference law's share, which keeps the sampler moving where the estimate is zero.
_FLOOR = 1e-9
# Differences are taken over this share of the spread, which rounds off the kinks of a table.
_STEP = 1e-3

# These nodes call the fit, so Python is where they are meant to run.
warnings.filterwarnings(
    "ignore", r"Numba will use object mode to run _(Value|Slopes)\{law=<cdcompare"
)


class PyMCDistribution:
    """Call it as any PyMC distribution, with x as the one parameter: `law("y", x, observed=y)`.

    `x` is a number, an array or a tensor, or a mapping of those for several covariates. A category
    is given by its label or, in a tensor, by its code. The log-density is minus infinity at an x
    far from the data. Mass past the fit's horizon keeps its total, but its shape means nothing.
    """

    def __init__(self, fit: FittedDistribution) -> None:
        self.covariates = fit.schema.covariates
        self._law = _Law(fit)
        self._methods = {
            "logp": _Value(self._law, "logp").at,
            "logcdf": _Value(self._law, "logcdf").at,
            "random": self._law.random,
            "support_point": self._support_point,
        }

    def __call__(self, name: str, x: Any = None, **kwargs: Any) -> Any:
        """A variable of the open model. `kwargs`, such as `observed` and `dims`, go to PyMC."""
        return pm.CustomDist(name, *self._tensors(x), **self._methods, **kwargs)

    def dist(self, x: Any = None, **kwargs: Any) -> Any:
        """The unnamed distribution that `pm.Censored`, `pm.logp` and `pm.draw` take."""
        return pm.CustomDist.dist(*self._tensors(x), **self._methods, **kwargs)

    def latent(self, name: str, x: Any = None, **kwargs: Any) -> Any:
        """An unobserved response, as the quantile of a uniform variable called `{name}_level`.

        The sampler then crosses between modes, which it rarely does on the density itself.
        `kwargs` may give `shape` or `dims`; by default, the shape is that of x.
        """
        tensors = self._tensors(x)
        if tensors and not kwargs.keys() & {"shape", "dims"}:
            kwargs["shape"] = tuple(pt.broadcast_shape(*tensors))
        level = pm.Uniform(f"{name}_level", 0, 1, **kwargs)
        response = _Value(self._law, "quantile").at(level, *tensors)
        return pm.Deterministic(name, response, dims=kwargs.get("dims"))

    def _tensors(self, x: Any) -> list[Any]:
        parts = zip(self.covariates, split_query(self.covariates, x), strict=True)
        return [
            pt.as_tensor(part if hasattr(part, "owner") else covariate.encode(part))
            for covariate, part in parts
        ]

    def _support_point(self, rv: Any, size: Any, *x: Any) -> Any:
        return _Value(self._law, "quantile").at(pt.full_like(rv, 0.5), *x)


class _Law:
    """The fit's formulas on points of shape (..., 1 + p): a value and then its covariates."""

    def __init__(self, fit: FittedDistribution) -> None:
        self.fit, self.whole = fit, Completed(fit, fit.data)
        covariates = fit.schema.covariates
        self.moving = [0] + [1 + j for j, c in enumerate(covariates) if c.levels is None]
        self.spreads = [self.whole.reference.scale, *(c.high - c.low for c in covariates)]

    def value(self, kind: Kind, points: Floats) -> Floats:
        flat = points.reshape(-1, points.shape[-1])
        answered = within_reach(self.fit.schema.covariates, flat[:, 1:]) & ~np.isnan(flat[:, 0])
        result = np.full(len(flat), np.nan if kind == "quantile" else -np.inf)
        if answered.any():
            result[answered] = self._formula(kind, flat[answered, :1], flat[answered, 1:])[:, 0]
        return result.reshape(points.shape[:-1])

    def slopes(self, kind: Kind, points: Floats) -> Floats:
        """The gradient by central differences, and zero along a category or at an edge."""
        steps = np.broadcast_to(_STEP * np.array(self.spreads), points.shape).copy()
        if kind == "quantile":
            steps[..., 0] = _STEP * np.minimum(points[..., 0], 1 - points[..., 0])
        else:
            steps[..., 0] = np.minimum(steps[..., 0], (points[..., 0] - self.fit.schema.lower) / 10)
        shifts = steps[..., None, :] * np.eye(points.shape[-1])[self.moving]
        slopes = np.zeros(points.shape)
        with np.errstate(invalid="ignore", divide="ignore"):
            ahead, behind = self.value(kind, points[..., None, :] + np.stack([shifts, -shifts]))
            slopes[..., self.moving] = (ahead - behind) / (2 * steps[..., self.moving])
        return np.where(np.isfinite(slopes), slopes, 0.0)

    def random(self, *x: Floats, rng: np.random.Generator, size: Any = None) -> Floats:
        shape = np.broadcast_shapes(*map(np.shape, x)) if size is None else size
        return self.value("quantile", np.stack(np.broadcast_arrays(rng.random(shape), *x), axis=-1))

    def _formula(self, kind: Kind, values: Floats, x: Floats) -> Floats:
        whole, reference = self.whole, self.whole.reference
        if kind == "quantile":
            return whole._quantile(values, x)
        y = whole._clip(values)
        with np.errstate(divide="ignore"):
            if kind == "logp":
                return np.log((1 - _FLOOR) * whole._pdf(y, x) + _FLOOR * reference.pdf(y))
            return np.log1p(-(1 - _FLOOR) * whole._sf(y, x) - _FLOOR * reference.sf(y))


class _Slopes(Op):  # type: ignore[misc]
    __props__ = ("law", "kind")

    def __init__(self, law: _Law, kind: Kind) -> None:
        self.law, self.kind = law, kind

    def make_node(self, points: Any) -> Any:
        return Apply(self, [points], [points.type()])

    def perform(self, node: Any, inputs: Sequence[Floats], outputs: Any) -> None:
        outputs[0][0] = self.law.slopes(self.kind, inputs[0])


class _Value(Op):  # type: ignore[misc]
    """One of the fit's own formulas as a differentiable node, so that nothing is approximated."""

    __props__ = ("law", "kind")

    def __init__(self, law: _Law, kind: Kind) -> None:
        self.law, self.kind = law, kind

    def at(self, value: Any, *x: Any, **_: Any) -> Any:
        """The node for broadcast arguments. PyMC 5 adds keywords of its own."""
        columns = [pt.cast(column, "float64") for column in (value, *x)]
        return self(pt.stack(pt.broadcast_arrays(*columns), axis=-1))

    def make_node(self, points: Any) -> Any:
        return Apply(self, [points], [pt.tensor(dtype="float64", shape=points.type.shape[:-1])])

    def perform(self, node: Any, inputs: Sequence[Floats], outputs: Any) -> None:
        outputs[0][0] = self.law.value(self.kind, inputs[0])

    def pullback(self, inputs: Sequence[Any], outputs: Any, cotangents: Sequence[Any]) -> list[Any]:
        return [cotangents[0][..., None] * _Slopes(self.law, self.kind)(inputs[0])]

    # PyTensor 2 knows the gradient by this name.
    L_op = pullback
