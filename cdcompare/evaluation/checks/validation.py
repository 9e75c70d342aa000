"""Check each model against the data, and this package against lifelines."""

from typing import Any

import numpy as np
import xarray as xr

from cdcompare.censoring.weights import CensoringModel, censoring_model
from cdcompare.data.sample import Sample
from cdcompare.data.schema import covariate_position
from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.bands import covariate_bands
from cdcompare.evaluation.checks.band_curves import Band
from cdcompare.evaluation.checks.misfit import ERROR_RATE, MIN_ROWS, Misfit, MisfitTest
from cdcompare.evaluation.checks.self_tests import Check, self_tests
from cdcompare.evaluation.fitting import fit_models, require_sample
from cdcompare.evaluation.grids import response_grid, round_values
from cdcompare.evaluation.metadata import describe_sample, stamp, storable_labels
from cdcompare.evaluation.models import Models
from cdcompare.numerics.arrays import Bools, Floats

MOST_UNANSWERED = 0.01
_MOST_BANDS = 50
_AVERAGED_ROWS = 1500


def validate(data: Sample, models: Models = None, *, by: str | None = None) -> xr.Dataset:
    """Whether each model fits the data, and where it does not.

    The events that a model expects are set against those seen: along every covariate, along pairs
    of them and along its own predicted risk, early and late. A right model fails at most 1 time in
    20, and one with no answer for over 1% of the rows always. Apart from that, the package's
    Kaplan–Meier, Aalen–Johansen or Turnbull curve is tested against lifelines'.

    Parameters
    ----------
    data
        The sample.
    models
        Names, estimators or fitted distributions to check. By default, none.
    by
        The covariate in whose thirds or categories curves are kept to draw. By default, the first.

    Returns
    -------
    xarray.Dataset
        Each check's `status` and `detail`, and whether it is a `self_test`; `model_passed`; the
        observed and predicted curves; and `passed`, which is true if nothing fails.
    """
    require_sample(data)
    y = response_grid(data)
    by, members = band_members(data, by)
    fits = {} if models is None else fit_models(data, models)
    own, curves = self_tests(data, y)
    test, checks = MisfitTest.of(data), list(own)
    among_at_risk = data.entry is not None
    if data.censored and data.covariates and not data.outcome.bracketed.any():
        censoring = censoring_model(data)
        checks.append(_dependence(censoring))
        among_at_risk |= censoring.depends_on_x

    bands = [Band(data, rows, y) for rows in members.values()]
    variables = {name: ("y", curve) for name, curve in curves.items()} | _observed(bands, y)
    if fits:
        misfits = [test(fit) for fit in fits.values()]
        verdicts = [_verdict(*pair, test, data) for pair in zip(fits, misfits, strict=True)]
        checks += verdicts
        variables |= _predicted(bands, fits, among_at_risk) | {
            "model": ("model", list(fits)),
            "model_passed": ("model", [verdict.status != "fail" for verdict in verdicts]),
            "unanswered": ("model", [misfit.unanswered for misfit in misfits]),
        }
    names, statuses, values, details = map(list, zip(*checks, strict=True))
    variables |= {
        "status": ("check", statuses),
        "value": ("check", values),
        "detail": ("check", details),
        "self_test": ("check", np.arange(len(checks)) < len(own)),
        "passed": ((), "fail" not in statuses),
    }
    coordinates = {"y": ("y", y, {"long_name": data.y_name}), "band": list(members), "check": names}
    if data.causes:
        coordinates["cause"] = storable_labels(data.causes)
    return stamp(
        xr.Dataset(variables, coordinates),
        "validate",
        sample=describe_sample(data),
        models={label: fit.estimator for label, fit in fits.items()},
        by=by,
        among_at_risk=among_at_risk,
    )


def band_members(data: Sample, by: str | None) -> tuple[str | None, dict[str, Bools]]:
    if by is None and not data.covariates:
        return None, {"all": np.ones(data.n, dtype=bool)}
    j = 0 if by is None else covariate_position(data.covariates, by)
    covariate = data.covariates[j]
    bands = covariate_bands(covariate.name, data.design[:, j], covariate.levels)
    largest = {*sorted(bands, key=lambda label: -bands[label].sum())[:_MOST_BANDS]}
    return covariate.name, {label: rows for label, rows in bands.items() if label in largest}


def _observed(bands: list[Band], y: Floats) -> dict[str, Any]:
    curves, ticks = np.stack([band.observed for band in bands], axis=2), round_values(y[0], y[-1])
    variables: dict[str, Any] = {
        "at_risk": (("band", "y"), [band.at_risk for band in bands]),
        "risk_time": ("risk_time", ticks),
        "risk_table": (("band", "risk_time"), [band.count_at_risk(ticks) for band in bands]),
        "rows": ("band", [len(band.outcome) for band in bands]),
    }
    for name, end, values in zip(
        ("kaplan_meier", "lower", "upper"), ("", "_lower", "_upper"), curves, strict=True
    ):
        variables[f"band_{name}"] = ("band", "y"), values[0]
        if len(values) > 1:
            variables[f"band_incidence{end}"] = ("cause", "band", "y"), values[1:]
    return variables


def _predicted(
    bands: list[Band], fits: dict[str, FittedDistribution], among_at_risk: bool
) -> dict[str, Any]:
    each = _AVERAGED_ROWS // len(bands)
    means = [[band.predicted(fit, among_at_risk, each) for band in bands] for fit in fits.values()]
    survival, *incidence = np.transpose(means, (2, 1, 3, 0))
    dims = "band", "y", "model"
    by_cause = {"incidence": (("cause", *dims), incidence)} if incidence else {}
    return {"survival": (dims, survival), **by_cause}


def _dependence(censoring: CensoringModel) -> Check:
    p = float(censoring.dependence.p_value)
    detail = f"No strong sign that censoring depends on x ({_p_words(p)})."
    if censoring.depends_on_x:
        detail = f"Censoring depends on x ({_p_words(p)}), so a pooled Kaplan–Meier may be biased."
    return Check("censoring and x", "note", p, detail)


def _verdict(label: str, misfit: Misfit, test: MisfitTest, data: Sample) -> Check:
    name, (p, where, unanswered, group) = f"model {label}", misfit
    if test.rows.n < 2 * MIN_ROWS and unanswered <= MOST_UNANSWERED:
        return Check(name, "note", np.nan, f"Not checked: that needs {2 * MIN_ROWS} rows.")
    words = []
    if unanswered:
        mostly = f", mostly those with {group}" if group else ""
        words.append(f"Gives no answer for {100 * unanswered:.3g}% of the rows{mostly}.")
    if p < ERROR_RATE:
        words.append(f"Does not fit ({_p_words(p)}): {where}.")
    elif unanswered < 1:
        words.append("No misfit found in the rest." if unanswered else "No misfit found.")
    if test.rows.n < data.n:
        words.append(f"Tested on {test.rows.n:,} of the rows.")
    failed = p < ERROR_RATE or unanswered > MOST_UNANSWERED
    return Check(name, "fail" if failed else "pass", p, " ".join(words))


def _p_words(p: float) -> str:
    return f"p = {p:.2g}" if p >= 1e-4 else "p < 0.0001"
