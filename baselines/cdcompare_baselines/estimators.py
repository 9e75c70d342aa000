"""The settings of the three kernel estimators."""

from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from cdcompare.composite.method import Method
from cdcompare.data.sample import Sample
from cdcompare.numerics.arrays import Floats
from cdcompare.protocol import Capabilities
from cdcompare_baselines import theory
from cdcompare_baselines.bandwidths import cross_validated_bandwidths, reference_bandwidths
from cdcompare_baselines.copies import copied_rows
from cdcompare_baselines.fitted import KernelFit
from cdcompare_baselines.kernels import Formula, kernel_named
from cdcompare_baselines.ratio import Ratio
from cdcompare_baselines.scales import Scale, ScaledSample

MAX_COVARIATES = 6
# Ranges in interquartile ranges. That of a normal sample is 4 at 200 rows, and 7 at a million.
_LONG_TAILED_X, _LONG_TAILED_Y = 6, 12


@dataclass(frozen=True, kw_only=True)
class _KernelEstimator(Method):
    bandwidth: float | tuple[float | None, ...] | Literal["reference"] | None = None
    kernel: Literal["gaussian", "epanechnikov"] = "gaussian"
    boundary: Literal["linear"] | None = "linear"

    _form: ClassVar[Literal["eta1", "eta2", "nadaraya_watson"]]

    def __post_init__(self) -> None:
        kernel_named(self.kernel)
        if self.boundary not in ("linear", None):
            raise ValueError(f"boundary must be 'linear' or None, not {self.boundary!r}.")
        given: Any = self.bandwidth
        if isinstance(given, list | np.ndarray):
            object.__setattr__(self, "bandwidth", given := tuple(given))
        if given != "reference" and not _valid(given if isinstance(given, tuple) else (given,)):
            raise ValueError(
                f"bandwidth={given!r} is not valid. Give a positive number, a tuple (hx, hy) of "
                "them, 'reference' for the rule of thumb, or None for cross-validation."
            )

    @property
    def _hazard(self) -> bool:
        return False

    @property
    def _method(self) -> Formula:
        corrected = self.boundary is not None
        return Formula(self._form, self._hazard, kernel_named(self.kernel), corrected)

    @property
    def capabilities(self) -> Capabilities:
        """Only the hazard forms take delayed entry."""
        return Capabilities(entry=self._hazard, max_covariates=MAX_COVARIATES)

    @property
    def _name(self) -> str:
        return f"{self._form}_hazard" if self._hazard else self._form

    @property
    def _needs_continuous(self) -> bool:
        """The published formula takes tied times as they stand."""
        return self.boundary is not None

    def _fit_continuous(self, sample: Sample) -> KernelFit:
        """`_fit` spreads the rows over their cells, since copies can be told only before that."""
        return self._fit(sample)

    def _fit(self, recorded: Sample) -> KernelFit:
        """The estimate for this sample, with any bandwidth that was left open chosen from it."""
        sample = self._as_fitted(recorded)
        given = self._given_bandwidths(sample)
        chosen = np.array([bandwidth is None for bandwidth in given])
        rows = ScaledSample(sample, self._method, partial(_scale, sample, given))
        if self.bandwidth == "reference":
            bandwidths = reference_bandwidths(rows)
        elif chosen.any():
            # A row that is left out must not be predicted by its own copy.
            originals = rows
            if (copied := copied_rows(recorded)).any():
                originals = rows.with_sample(self._as_fitted(recorded.take(~copied)))
            bandwidths = cross_validated_bandwidths(originals, given)
        else:
            bandwidths = np.array(given, dtype=float)
        return KernelFit(Ratio(rows, bandwidths), self, chosen)

    def _given_bandwidths(self, sample: Sample) -> tuple[float | None, ...]:
        p = len(sample.covariates)
        if not isinstance(self.bandwidth, tuple):
            return (None,) * p + (None if self.bandwidth == "reference" else self.bandwidth,)
        if len(self.bandwidth) != p + 1:
            names = [*(covariate.name for covariate in sample.covariates), sample.y_name]
            raise ValueError(
                f"bandwidth has {len(self.bandwidth)} values. Give one for each of {names}."
            )
        for covariate, bandwidth in zip(sample.covariates, self.bandwidth, strict=False):
            if bandwidth is not None and covariate.levels is not None and bandwidth > 1:
                raise ValueError(
                    f"{covariate.name!r} is categorical, so its bandwidth is the weight of the "
                    f"other categories. Give at most 1, not {bandwidth}."
                )
        return self.bandwidth


def _valid(bandwidths: tuple[Any, ...]) -> bool:
    positive = all(h is None or (isinstance(h, Real) and float(h) > 0) for h in bandwidths)
    return positive and len(bandwidths) > 0 and bandwidths[-1] != np.inf


def _scale(sample: Sample, given: tuple[float | None, ...], j: int, ordered: Floats) -> Scale:
    """A given bandwidth holds everywhere. One chosen from the data widens along long tails."""
    if given[j] is not None:
        return Scale()
    if j == len(sample.covariates):
        return Scale.suited_to(ordered, np.ptp(sample.bulk), _LONG_TAILED_Y)
    covariate = sample.covariates[j]
    if covariate.levels is not None:
        return Scale()
    return Scale.suited_to(ordered, covariate.high - covariate.low, _LONG_TAILED_X)


@dataclass(frozen=True, kw_only=True)
class NadarayaWatson(_KernelEstimator):
    """A censoring-weighted kernel density of (X, Y) over the kernel density of X.

    Parameters
    ----------
    bandwidth
        The kernel's standard deviation: a number for the response, or a tuple with one for each
        covariate and lastly the response. What is None or left out is chosen by cross-validation;
        "reference" takes a rule of thumb. For a categorical covariate it is the weight, at most 1,
        of the rows in other categories.
    kernel
        "gaussian" or "epanechnikov".
    boundary
        "linear" corrects at the ends of follow-up. None gives the published formula.
    """

    _form = "nadaraya_watson"


@dataclass(frozen=True, kw_only=True)
class _RatioEstimator(_KernelEstimator):
    target: Literal["density", "hazard"] = "density"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.target not in ("density", "hazard"):
            raise ValueError(f"target must be 'density' or 'hazard', not {self.target!r}.")

    @property
    def _hazard(self) -> bool:
        return self.target == "hazard"

    def asymptotics(
        self, y: ArrayLike, n: int, law: Any, censoring: Any = None
    ) -> theory.Asymptotics:
        """Theorem 1: the bias and variance at y, without boundary correction, for n rows.

        `law` and `censoring` are the distributions of Y and of C, with `pdf` and `sf` as in SciPy.
        """
        points = np.asarray(y, dtype=float)
        return theory.asymptotics(self._method, self._fixed_bandwidth, points, n, law, censoring)

    def effective_kernels(self, sample: Sample, y: ArrayLike) -> Floats:
        """Each row's effective kernel at y, of shape (n, *y.shape), as in the paper's Figure 1.

        Their mean over the rows is the uncorrected estimate. Covariates are ignored.
        """
        points = np.asarray(y, dtype=float)
        return theory.effective_kernels(self._method, self._fixed_bandwidth, sample, points)

    @property
    def _fixed_bandwidth(self) -> float:
        if not isinstance(self.bandwidth, Real):
            raise ValueError("The paper's formulas need a fixed bandwidth. Give it as one number.")
        return float(self.bandwidth)


@dataclass(frozen=True, kw_only=True)
class Eta1(_RatioEstimator):
    """η₁ of Patil, Wells and Marron (1994): smooth the events, then divide by Q at y.

    `target` is "density" or "hazard". The other arguments are those of `NadarayaWatson`.
    """

    _form = "eta1"


@dataclass(frozen=True, kw_only=True)
class Eta2(_RatioEstimator):
    """η₂ of Patil, Wells and Marron (1994): divide each event by Q at its own time, then smooth.

    `target` is "density" or "hazard". The other arguments are those of `NadarayaWatson`.
    """

    _form = "eta2"


def eta1_hazard(**settings: Any) -> Eta1:
    """`Eta1` with the hazard as its target."""
    return Eta1(target="hazard", **settings)


def eta2_hazard(**settings: Any) -> Eta2:
    """`Eta2` with the hazard as its target."""
    return Eta2(target="hazard", **settings)
