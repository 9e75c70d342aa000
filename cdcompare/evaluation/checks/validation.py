"""Check this package's survival curves, and any model's, against lifelines."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from cdcompare.censoring.kaplan_meier import censoring_survival, kaplan_meier, pooled_weights
from cdcompare.censoring.weights import CensoringModel, censoring_model
from cdcompare.data.sample import Sample
from cdcompare.data.schema import covariate_position
from cdcompare.evaluation.bands import covariate_bands
from cdcompare.evaluation.checks.band_check import MIN_AT_RISK, Band, evenly_spaced
from cdcompare.evaluation.checks.lifelines_curves import lifelines_curve, unbroken_rows
from cdcompare.evaluation.fitting import fit_models, require_sample
from cdcompare.evaluation.grids import response_grid, round_values
from cdcompare.evaluation.metadata import describe_sample, stamp
from cdcompare.evaluation.models import Models
from cdcompare.numerics.arrays import Bools, Floats

TOLERANCE = 1e-12
# Past this, lifelines takes seconds and its own rounding error nears the tolerance.
_IDENTITY_ROWS = 50_000


class _Check(NamedTuple):
    name: str
    status: str
    value: float
    detail: str


def validate(data: Sample, models: Models = None, *, by: str | None = None) -> xr.Dataset:
    """This package's survival curves beside lifelines', with a boolean `passed`.

    Kaplan–Meier, the Lo-modified censoring curve and its weights must equal lifelines' to 1e-12.
    Each model's mean survival must stay near Kaplan–Meier within every band of a covariate.
    `status` and `detail` give each check's outcome; a "note" informs, and never fails.

    Parameters
    ----------
    data
        The sample.
    models
        Names, estimators or fitted distributions to check. By default, none.
    by
        The covariate whose thirds or categories are the bands. By default, the first.

    Returns
    -------
    xarray.Dataset
        Each check with its `status` and `detail`, the curves behind them, and `passed`.
    """
    require_sample(data)
    y = response_grid(data)
    by, members = _band_members(data, by)
    fits = {} if models is None else fit_models(data, models)
    checks, curves = _identities(data, y)
    among_at_risk = data.entry is not None
    if data.censored and data.covariates:
        censoring = censoring_model(data)
        checks.append(_dependence(censoring))
        among_at_risk |= censoring.depends_on_x

    bands = {label: Band(data, rows, y) for label, rows in members.items()}
    variables: dict[str, Any] = {name: ("y", curve) for name, curve in curves.items()} | {
        "band_kaplan_meier": (("band", "y"), [band.curve.survival for band in bands.values()]),
        "band_lower": (("band", "y"), [band.curve.lower for band in bands.values()]),
        "band_upper": (("band", "y"), [band.curve.upper for band in bands.values()]),
        "at_risk": (("band", "y"), [band.at_risk for band in bands.values()]),
        "risk_time": ("risk_time", ticks := round_values(y[0], y[-1])),
        "risk_table": (("band", "risk_time"), [b.count_at_risk(ticks) for b in bands.values()]),
        "rows": ("band", [band.exit_time.size for band in bands.values()]),
    }
    if fits:
        means = [
            [b.mean_survival(fit, among_at_risk) for b in bands.values()] for fit in fits.values()
        ]
        verdicts = [_model_check(name, m, bands) for name, m in zip(fits, means, strict=True)]
        checks += verdicts
        variables["model"] = ("model", list(fits))
        variables["survival"] = (("band", "y", "model"), np.moveaxis(np.array(means), 0, -1))
        variables["model_passed"] = ("model", [verdict.status != "fail" for verdict in verdicts])
    names, statuses, values, details = map(list, zip(*checks, strict=True))
    variables |= {
        "status": ("check", statuses),
        "value": ("check", values),
        "detail": ("check", details),
        "passed": ((), "fail" not in statuses),
    }
    coordinates = {"y": ("y", y, {"long_name": data.y_name}), "band": list(bands), "check": names}
    return stamp(
        xr.Dataset(variables, coordinates),
        "validate",
        sample=describe_sample(data),
        models={label: fit.estimator for label, fit in fits.items()},
        by=by,
        among_at_risk=among_at_risk,
    )


def _band_members(data: Sample, by: str | None) -> tuple[str | None, dict[str, Bools]]:
    if by is None and not data.covariates:
        return None, {"all": np.ones(data.n, dtype=bool)}
    j = 0 if by is None else covariate_position(data.covariates, by)
    covariate = data.covariates[j]
    return covariate.name, covariate_bands(covariate.name, data.design[:, j], covariate.levels)


def _identities(data: Sample, y: Floats) -> tuple[list[_Check], dict[str, Floats]]:
    """Check the product-limit curves at every observed time, and give them on the grid `y`."""
    sample = data if data.n <= _IDENTITY_ROWS else _thinned(data)
    scope = "" if sample is data else f", on {sample.n:,} evenly spaced rows"
    at = np.append(y, sample.y)
    ours, theirs = kaplan_meier(sample)(at), _lifelines_survival(sample, at)
    modified, plain = (censoring_survival(sample, modified=flag)(at) for flag in (True, False))
    extended = _with_one_more_row(sample, at, of_censoring=True)
    truncated = "" if data.entry is None else "left-truncated "
    gap = np.abs(modified - plain).max()
    checks = [
        _identity("Kaplan–Meier", ours, theirs, f"lifelines' {truncated}curve{scope}"),
        _identity("Lo identity", modified, extended, f"lifelines' curve with one more row{scope}"),
    ]
    if data.entry is None:
        mass = 1 - _with_one_more_row(sample, sample.y.max(keepdims=True), of_censoring=False)
        total = pooled_weights(sample).sum(keepdims=True) / (sample.n + 1)
        checks.append(_identity("Lo weights", total, mass, f"lifelines' total mass{scope}"))
    if data.censored:
        detail = f"The Lo curve is at most {gap:.2g} above the plain one."
        checks.append(_Check("Lo gap", "note", gap, detail))
    curves = {
        "kaplan_meier": ours,
        "kaplan_meier_lifelines": theirs,
        "censoring_survival": modified,
        "censoring_survival_lifelines": extended,
        "censoring_survival_plain": plain,
    }
    return checks, {name: curve[: y.size] for name, curve in curves.items()}


def _thinned(data: Sample) -> Sample:
    order = np.argsort(data.y)
    events = order[data.event[order]]
    # One event is always among them, however rare events are.
    return data.take(np.union1d(evenly_spaced(order, _IDENTITY_ROWS), events[:1]))


def _lifelines_survival(sample: Sample, at: Floats) -> Floats:
    start = sample.risk_start
    rows = unbroken_rows(sample.y, start)
    exit_time = sample.y[rows]
    curve = lifelines_curve(
        exit_time, sample.event[rows], None if start is None else start[rows], at
    )
    resumed = sample.y[sample.event & ~rows].min(initial=np.inf)
    return np.where(at < resumed, curve.survival, np.nan)


def _with_one_more_row(sample: Sample, at: Floats, *, of_censoring: bool) -> Floats:
    """lifelines' curve of the events or the censorings, given a row that outlasts all the rest."""
    start = sample.risk_start
    rows = slice(None) if start is None else start < sample.y
    return lifelines_curve(
        np.append(sample.y[rows], np.inf),
        np.append(sample.event[rows] != of_censoring, False),
        None if start is None else np.append(start[rows], -np.inf),
        at,
        ends_last=of_censoring,
    ).survival


def _identity(name: str, ours: Floats, theirs: Floats, reference: str) -> _Check:
    gap = float(np.abs(ours - theirs)[~np.isnan(theirs)].max())
    status = "pass" if gap <= TOLERANCE else "fail"
    return _Check(name, status, gap, f"Differs by {gap:.1g} from {reference}.")


def _dependence(censoring: CensoringModel) -> _Check:
    p = float(censoring.dependence.p_value)
    detail = f"No strong sign that censoring depends on x (p = {p:.2g}), so weights are pooled."
    if censoring.depends_on_x:
        shown = f"= {p:.1g}" if p >= 1e-10 else "< 1e-10"
        detail = f"Censoring depends on x (p {shown}), so methods with pooled weights are biased."
    return _Check("censoring and x", "note", p, detail)


def _model_check(label: str, means: list[Floats], bands: dict[str, Band]) -> _Check:
    # Three standard errors for one band, and more for several, so that false alarms stay as rare.
    errors = np.sqrt(9 + 2 * np.log(len(bands)))
    gaps = {
        name: gap
        for (name, band), mean in zip(bands.items(), means, strict=True)
        if (gap := band.largest_gap(mean, errors))
    }
    name = f"model {label}"
    if not gaps:
        return _Check(name, "note", np.nan, f"Not checked: no band has {MIN_AT_RISK} rows at risk.")
    if silent := [band for band, gap in gaps.items() if np.isnan(gap.size)]:
        return _Check(name, "fail", np.nan, f"Gives no survival curve for {silent[0]}.")
    band, gap = max(gaps.items(), key=lambda pair: pair[1].size / pair[1].allowed)
    detail = (
        f"Is {gap.size:.3f} from Kaplan–Meier at {gap.y:.4g} for {band}, "
        f"where {gap.allowed:.3f} is allowed."
    )
    return _Check(name, "pass" if gap.size <= gap.allowed else "fail", gap.size, detail)
