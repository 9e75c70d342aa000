"""The contract that every estimator keeps, as checks that can be run on any method."""

import pickle
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from joblib import wrap_non_picklable_objects
from scipy.integrate import cumulative_trapezoid

from cdcompare.data.columns import as_list
from cdcompare.data.outcome import Outcome
from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.adapters.adapter import Adapter
from cdcompare.evaluation.models import UserMethod, as_estimator
from cdcompare.interop.sklearn.survival_curves import SurvivalCurves
from cdcompare.numerics.arrays import Floats
from cdcompare.plumbing.spelling import suggest
from cdcompare.protocol import Capabilities, Estimator, UnsupportedSampleError

__all__ = ["CHECKS", "check_estimator", "example_sample"]


def check_estimator(
    model: Any, samples: Sample | Iterable[Sample] | None = None, *, skip: Collection[str] = ()
) -> None:
    """Raise an AssertionError that lists each way in which `model` breaks the contract.

    Parameters
    ----------
    model
        A registered name, an estimator, a class or a function, as `compare` takes them.
    samples
        What to fit. By default, one covariate with and without censoring, and with any intervals,
        weights or gaps that the method's `capabilities` claim. A method may refuse some of them
        with `UnsupportedSampleError`.
    skip
        Names from `CHECKS` that do not apply, such as "units" for a fixed bandwidth.
    """
    for name in (skipped := as_list(skip)):
        if name not in CHECKS:
            raise ValueError(f"There is no check {name!r}. {suggest(name, CHECKS)}")
    estimator = as_estimator(model)
    if samples is None:
        samples = [example_sample(), example_sample(censored=False)]
        takes = getattr(estimator, "capabilities", Capabilities())
        for claim in ("intervals", "weights", "gaps"):
            if getattr(takes, claim):
                samples.append(example_sample(["dose"], censored=takes.censoring, **{claim: True}))
    faults, fitted = [], 0
    for sample in as_list(samples):
        try:
            trial = _Trial.of(estimator, sample)
        except UnsupportedSampleError:
            continue
        fitted += 1
        for name in (name for name in CHECKS if name not in skipped):
            try:
                CHECKS[name](trial)
            except Exception as error:
                kind = "" if isinstance(error, AssertionError) else f"{type(error).__name__}: "
                faults.append(f"- {name}: {kind}{error} On {sample!r}.")
    _require(fitted > 0, f"{estimator!r} refuses every sample. Pass some that it takes as samples.")
    _require(not faults, "\n".join([f"{estimator!r} breaks the contract:", *faults]))


def example_sample(
    covariates: Collection[str] = ("dose",),
    *,
    censored: bool = True,
    entry: bool = False,
    intervals: bool = False,
    weights: bool = False,
    gaps: bool = False,
    competing: bool = False,
) -> Sample:
    """300 seeded Weibull times, with any of the covariates dose, age and arm (categorical).

    Parameters
    ----------
    covariates
        Which of the three to include.
    censored
        Whether to censor some rows.
    entry
        Whether some rows enter late.
    intervals
        Whether each event is known only to lie between two visits.
    weights
        Whether the rows have sampling weights.
    gaps
        Whether a tenth of each covariate is missing.
    competing
        Whether a third of the events, coded 2, are of a competing cause.

    Returns
    -------
    Sample
    """
    n, rng = 300, np.random.default_rng(0)
    table = {"dose": rng.random(n), "age": rng.normal(60, 9, n), "arm": rng.choice(["a", "b"], n)}
    time = (1 + table["dose"] + (table["arm"] == "b") / 2) * rng.weibull(2.5, n)
    censoring = rng.uniform(0.5, 5, n) if censored else np.inf
    y = np.minimum(time, censoring)
    entered, event = y * np.maximum(rng.uniform(-1, 1, n), 0), time <= censoring
    x = {name: pd.Series(table[name]).mask(gaps & (rng.random(n) < 0.1)) for name in covariates}
    given: dict[str, Any] = {"y": y, "event": event, "entry": entered if entry else None}
    if intervals:
        visit = y - 0.8 * rng.random(n)
        left, right = np.where(event, visit.clip(0), y), np.where(event, visit + 0.8, np.inf)
        given |= {"y": None, "left": left, "right": right}
    if competing:
        given |= {"event": event * rng.choice([1, 1, 2], n), "event_value": 1, "competing": 2}
    return Sample(x=x or None, weights=1 + 2 * (y > 1.5) if weights else None, **given)


@dataclass(frozen=True)
class _Trial:
    """One fit, with a fine row of y in the bulk and a column of observed covariate rows."""

    estimator: Estimator
    sample: Sample
    fit: FittedDistribution
    y: Floats
    design: Floats
    density: Floats

    @classmethod
    def of(cls, estimator: Estimator, sample: Sample) -> "_Trial":
        fit = estimator.fit(sample).extrapolated()
        low, high = np.quantile(sample.y, [0.05, 0.95])
        y = np.linspace(low, high, 801)[None, :]
        order = np.lexsort((sample.y, *sample.design.T))
        design = sample.design[order[(np.linspace(0.1, 0.9, 4) * sample.n).astype(int)], None]
        return cls(estimator, sample, fit, y, design, fit.pdf(y, sample.decode(design)))

    @property
    def x(self) -> Any:
        return self.sample.decode(self.design)

    def require_density(self, density: Floats, tolerance: float, change: str) -> None:
        gap = np.abs(density - self.density).max() / self.density.max()
        _require(gap <= tolerance, f"{change} moves the density by {gap:.2g} of its peak.")

    def require_effect(self, without: Outcome, what: str) -> None:
        """Require another density from the outcome `without` a feature that the method took."""
        fit = self.estimator.fit(self.sample.with_outcome(without))
        density = fit.extrapolated().pdf(self.y, self.x)
        _require(
            not np.allclose(density, self.density, rtol=1e-6, atol=0, equal_nan=True),
            f"{what} change nothing. Use them, or raise UnsupportedSampleError.",
        )


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise AssertionError(fault)


def _table(sample: Sample, design: Floats) -> Any:
    columns = {
        c.name: values if c.levels is None else pd.Categorical(c.decode(values), c.levels)
        for c, values in zip(sample.covariates, design.T, strict=True)
    }
    return columns or None


def _density(trial: _Trial) -> None:
    _require(np.isfinite(trial.density).all(), "The density is not finite among the data.")
    # A user's negative values are cut off before `pdf` shows them.
    own = getattr(trial.fit, "raw", None) if isinstance(trial.estimator, UserMethod) else None
    least = (trial.density if own is None else own(trial.y, trial.x)).min()
    _require(least >= 0, f"The density is negative: it falls to {least:.2g}.")
    _require(trial.density.max() > 0, "The density is zero among the data.")


def _integral(trial: _Trial) -> None:
    cdf = trial.fit.cdf(trial.y, trial.x)
    _require(((cdf >= -1e-9) & (cdf <= 1 + 1e-9)).all(), "The cdf is not within [0, 1].")
    _require((np.diff(cdf) >= -1e-9).all(), "The cdf decreases.")
    if trial.sample.recording.tied:
        return
    gap = np.abs(cumulative_trapezoid(trial.density, trial.y) - (cdf[:, 1:] - cdf[:, :1])).max()
    _require(gap <= 5e-3, f"The density's integral is {gap:.2g} from the cdf. Is its mass above 1?")


def _survival(trial: _Trial) -> None:
    cdf, sf, hazard = (getattr(trial.fit, q)(trial.y, trial.x) for q in ("cdf", "sf", "hazard"))
    _require(np.abs(cdf + sf - 1).max() <= 1e-9, "The cdf and the sf do not add up to 1.")
    if trial.sample.recording.tied:
        return
    product = np.where(sf > 1e-9, hazard * sf, trial.density)
    trial.require_density(product, 1e-6, "Taking it as hazard × survival")


def _quantile(trial: _Trial) -> None:
    ends = trial.fit.cdf(trial.y[:, [0, -1]], trial.x)
    levels = ends[:, :1] + np.linspace(0.05, 0.95, 19) * np.diff(ends)
    excess = trial.fit.cdf(trial.fit.quantile(levels, trial.x), trial.x) - levels
    # At a point mass, the cdf jumps past the level.
    gap = (-excess if trial.sample.recording.tied else np.abs(excess)).max()
    _require(gap <= 1e-6, f"cdf(quantile(q)) is {gap:.2g} from q.")


def _row_order(trial: _Trial) -> None:
    shuffled = trial.sample.take(np.random.default_rng(0).permutation(trial.sample.n))
    density = trial.estimator.fit(shuffled).extrapolated().pdf(trial.y, trial.x)
    trial.require_density(density, 1e-5, "Shuffling the rows")


def _units(trial: _Trial) -> None:
    sample = trial.sample
    numeric = np.array([covariate.levels is None for covariate in sample.covariates], dtype=bool)
    unit, scale, origin = 1000, np.where(numeric, 0.01, 1), np.where(numeric, 5, 0)
    outcome = sample.outcome
    times = {"entry": sample.entry, "lower": sample.lower, "y": sample.y}
    if outcome.bracketed.any():
        times |= {"y": None, "left": outcome.left, "right": outcome.right}
    given: dict[str, Any] = {name: unit * t for name, t in times.items() if t is not None}
    given |= {"event": sample.event, "weights": outcome.weights, "cluster": outcome.cluster}
    if outcome.cause is not None:
        rivals = list(range(2, len(sample.causes) + 1))
        given |= {"event": outcome.cause + 1, "event_value": 1, "competing": rivals}
    rescaled = Sample(x=_table(sample, sample.design * scale + origin), **given)
    rescaled.rounding, rescaled.step = sample.rounding, unit * sample.step
    fit = trial.estimator.fit(rescaled).extrapolated()
    density = unit * fit.pdf(trial.y * unit, sample.decode(trial.design * scale + origin))
    trial.require_density(density, 1e-3, f"Multiplying y by {unit}, with a new unit for x,")


def _entry(trial: _Trial) -> None:
    if trial.sample.entry is not None:
        trial.require_effect(replace(trial.sample.outcome, entry=None), "Entry times")


def _intervals(trial: _Trial) -> None:
    outcome = trial.sample.outcome
    if outcome.bracketed.any() and not trial.sample.rounding:
        trial.require_effect(outcome.with_times(outcome.y, outcome.event), "The intervals' widths")


def _weights(trial: _Trial) -> None:
    if trial.sample.outcome.weights is not None:
        trial.require_effect(replace(trial.sample.outcome, weights=None), "The weights")


def _gaps(trial: _Trial) -> None:
    for j in range(len(trial.sample.covariates)):
        design = trial.design.copy()
        design[..., j] = np.nan
        density = trial.fit.pdf(trial.y[:, ::100], trial.sample.decode(design))
        _require(np.isfinite(density).all(), "A row with a gap in x has no density.")


def _causes(trial: _Trial) -> None:
    if causes := trial.sample.causes:
        y = trial.y[:, ::20]
        risks = np.array([trial.fit.incidence(y, trial.x, cause) for cause in causes])
        _require((np.diff(risks) >= -1e-6).all(), "An incidence decreases.")
        gap = np.abs(risks.sum(axis=0) + trial.fit.sf(y, trial.x) - 1).max()
        _require(gap <= 1e-6, f"The incidences and the survival add up to {gap:.2g} from 1.")


def _repeatable(trial: _Trial) -> None:
    trial.estimator.fit(trial.sample.take(trial.sample.canonical_order()[::2]))
    trial.require_density(trial.fit.pdf(trial.y, trial.x), 1e-9, "Fitting another sample")
    again = trial.estimator.fit(trial.sample).extrapolated()
    trial.require_density(again.pdf(trial.y, trial.x), 1e-9, "Fitting the same sample again")


def _pickling(trial: _Trial) -> None:
    pair: Any = trial.estimator, trial.fit
    if isinstance(trial.estimator, UserMethod | Adapter | SurvivalCurves):
        # Closures are fine, since they reach a study's workers in this way too.
        pair = wrap_non_picklable_objects(pair, keep_wrapper=False)
    _, fit = pickle.loads(pickle.dumps(pair))
    trial.require_density(fit.pdf(trial.y, trial.x), 1e-9, "Pickling the fit")


CHECKS: dict[str, Callable[[_Trial], None]] = {
    "density": _density,
    "integral": _integral,
    "survival": _survival,
    "quantile": _quantile,
    "row_order": _row_order,
    "units": _units,
    "entry": _entry,
    "intervals": _intervals,
    "weights": _weights,
    "gaps": _gaps,
    "causes": _causes,
    "repeatable": _repeatable,
    "pickling": _pickling,
}
