"""A PyMC random variable whose formulas are those of one of our laws."""

import warnings
from typing import Any, Protocol

import numpy as np

from cdcompare.interop.pymc.extra import RandomVariable, default_transform, pm, pt
from cdcompare.numerics.arrays import Floats

# Only forward draws run in Python. The log-density, which the sampler needs, is all PyTensor.
warnings.filterwarnings("ignore", r"Numba will use object mode to run (cdcompare_rv|LawRV)")


class Law(Protocol):
    """Formulas of a value and the law's parameters: one vector, and then scalars for each row."""

    lower: float

    def logp(self, value: Any, vector: Any, *by_row: Any) -> Any: ...

    def logcdf(self, value: Any, vector: Any, *by_row: Any) -> Any: ...

    def icdf(self, level: Any, vector: Any, *by_row: Any) -> Any: ...

    def random(self, rng: np.random.Generator, size: Any, *parameters: Floats) -> Floats: ...


class LawRV(RandomVariable):  # type: ignore[misc]
    __props__ = (*RandomVariable.__props__, "law")

    def __init__(self, law: Law, **properties: Any) -> None:
        super().__init__(**{"name": "cdcompare", "dtype": "float64"} | properties)
        self.law = law

    def rng_fn(self, rng: np.random.Generator, vector: Floats, *rest: Any) -> Floats:
        *by_row, size = rest
        size = np.broadcast_shapes(*map(np.shape, by_row)) if size is None else size
        return self.law.random(rng, size, vector.ravel(), *by_row)


class LawVariable(pm.Distribution):  # type: ignore[misc]
    """`LawVariable(name, law, vector, *by_row)`, with PyMC's usual keywords."""

    @classmethod
    def dist(cls, law: Law, vector: Any, *by_row: Any, **kwargs: Any) -> Any:
        op = LawRV(law, signature=",".join(["(k)", *["()"] * len(by_row)]) + "->()")
        # PyMC looks for the operator on the class.
        plain = type("Plain", (), {"rv_op": op, "rv_type": None})
        parameters = [pt.as_tensor(parameter) for parameter in (vector, *by_row)]
        return pm.Distribution.dist.__func__(plain, parameters, **kwargs)


def _apply(formula: str, op: LawRV, value: Any, _: Any, size: Any, vector: Any, *rows: Any) -> Any:
    # PyTensor has padded the vector with an axis for each of the variable's own.
    result = getattr(op.law, formula)(value, vector[(0,) * (vector.ndim - 1)], *rows)
    return result if not hasattr(size.type, "ndim") else result + pt.zeros(size)


def _logp(op: LawRV, values: Any, *inputs: Any, **_: Any) -> Any:
    return _apply("logp", op, values[0], *inputs)


def _logcdf(op: LawRV, value: Any, *inputs: Any, **_: Any) -> Any:
    return _apply("logcdf", op, value, *inputs)


def _icdf(op: LawRV, level: Any, *inputs: Any, **_: Any) -> Any:
    return _apply("icdf", op, level, *inputs)


def _support_point(op: LawRV, _: Any, *inputs: Any) -> Any:
    return _apply("icdf", op, pt.constant(0.5, dtype="float64"), *inputs)


def _bounded_below(op: LawRV, _: Any) -> Any:
    lower = op.law.lower
    return pm.distributions.transforms.Interval(lower, None) if np.isfinite(lower) else None


pm.logprob.abstract._logprob.register(LawRV, _logp)
pm.logprob.abstract._logcdf.register(LawRV, _logcdf)
pm.logprob.abstract._icdf.register(LawRV, _icdf)
pm.distributions.distribution._support_point.register(LawRV, _support_point)
default_transform.register(LawRV, _bounded_below)
