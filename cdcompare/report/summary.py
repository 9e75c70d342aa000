"""The tables and sentences that the terminal and the page both show."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from cdcompare.censoring.kaplan_meier import kaplan_meier
from cdcompare.data.sample import Sample
from cdcompare.evaluation.comparison import model_facts
from cdcompare.evaluation.metadata import read_settings
from cdcompare.plots.style import number
from cdcompare.report.analysis import Analysis


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def title(data: Sample) -> str:
    names = [covariate.name for covariate in data.covariates]
    return f"{data.y_name} given {listed(names)}" if names else f"Distribution of {data.y_name}"


def listed(names: list[str]) -> str:
    """Names as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.0995 or share < 0.0005 else f"{share:.1%}"


def sample_facts(data: Sample) -> list[tuple[str, str, str]]:
    """(name, value, remark) for the rows used, the events, the horizon and the mass beyond it."""
    events = int(data.event.sum())
    dropped = f"{data.dropped:,} incomplete dropped" if data.dropped else "none dropped"
    censored = f"{data.n - events:,} censored" if data.censored else "none censored"
    if data.censored_codes:
        censored += f", coded {listed([number(code, 12) for code in data.censored_codes])}"
    horizon, beyond = ("none", "no mass is left at the end"), ("0%", "by Kaplan–Meier")
    if np.isfinite(data.horizon):
        horizon = number(data.horizon, 5), "nothing is estimated past it"
        curve = kaplan_meier(data)
        left, before = curve(data.horizon), percent(curve.before(data.horizon))
        beyond = percent(left), "by Kaplan–Meier" + ("" if left else f"; {before} just before it")
    return [
        ("rows used", f"{data.n:,}", dropped + ("" if data.entry is None else ", delayed entry")),
        ("events", f"{events:,}", censored),
        ("horizon", *horizon),
        ("mass beyond", *beyond),
    ]


def model_table(analysis: Analysis) -> Table:
    """Each model's score and settings, best first."""
    columns = {"model": analysis.order}
    if analysis.ranking is not None:
        ranks = analysis.ranking.table
        gaps = zip(ranks["elpd_diff"][1:], ranks["dse"][1:], strict=True)
        columns |= {
            "log score": [f"{score:.1f}" for score in ranks["elpd"]],
            "gap ± s.e.": ["best", *(f"{gap:.1f} ± {error:.1f}" for gap, error in gaps)],
            "weight": [f"{weight:.2f}" for weight in ranks["weight"]],
        }
    columns["settings"] = [
        ", ".join(f"{name}={number(value, 3)}" for name, value in facts.items())
        for facts in (model_facts(analysis.estimates, label) for label in analysis.order)
    ]
    return Table(list(columns), [list(row) for row in zip(*columns.values(), strict=True)])


def check_table(checks: xr.Dataset) -> Table:
    columns = [checks[name].values.tolist() for name in ("check", "status", "detail")]
    return Table(["check", "result", "detail"], [list(row) for row in zip(*columns, strict=True)])


def ranking_verdict(analysis: Analysis) -> str:
    """Which model predicts best, and whether its lead is more than noise."""
    if analysis.ranking is None or len(analysis.order) == 1:
        return ""
    best, *close = analysis.contenders
    folds = read_settings(analysis.ranking.scores)["folds"]
    lead = f"In {folds}-fold cross-validation, {best} predicts best"
    if not close:
        return f"{lead}, by more than two standard errors."
    if len(close) == len(analysis.order) - 1 > 1:
        return f"{lead}, but all the others are within two standard errors of it."
    verb = "is" if len(close) == 1 else "are"
    return f"{lead}, but {listed(close)} {verb} within two standard errors of it."


def introduction(analysis: Analysis) -> str:
    """Which model the single-model views show, and what the estimates are conditional on."""
    sentences = []
    if len(analysis.order) > 1:
        why = ""
        if analysis.ranking is not None:
            ahead = analysis.featured == analysis.order[0]
            why = ", which predicts best" if ahead else ", which predicts about as well as the best"
        sentences.append(f"Where one model is shown, it is {analysis.featured}{why}.")
    if (earliest := analysis.data.earliest) > analysis.data.lower:
        sentences.append(
            f"All estimates are conditional on reaching {number(earliest)}, the first entry."
        )
    return " ".join(sentences)


def check_verdict(checks: xr.Dataset) -> str:
    status = checks["status"].values
    if failed := checks["check"].values[status == "fail"].tolist():
        return f"{len(failed)} of {(status != 'note').sum()} checks failed: {listed(failed)}."
    return f"All {(status == 'pass').sum()} checks passed."


def notes(analysis: Analysis) -> list[str]:
    """Everything that was left out, subsampled or adjusted."""
    data, found = analysis.data, list(analysis.notes)
    if count := int(((data.y < data.bulk[0]) | (data.y > data.bulk[1])).sum()):
        found.append(
            f"{data.y_name} is far from the rest in {_rows(count)}, so the estimates cover only "
            f"{number(data.bulk[0])} to {number(data.bulk[1])}."
        )
    for covariate, values in zip(data.covariates, data.design.T, strict=True):
        if count := int(((values < covariate.low) | (values > covariate.high)).sum()):
            found.append(
                f"{covariate.name} is far from the rest in {_rows(count)}, which fits leave out."
            )
    if analysis.ranking is not None:
        scores = analysis.ranking.scores
        if unscored := int(scores["left_out"].sum()):
            found.append(f"The scores leave out {_rows(unscored)} with x far from all other rows.")
        counts = scores["defended"].sum("obs").to_series()
        if defended := [f"{label} in {_rows(count)}" for label, count in counts.items() if count]:
            found.append(
                "Where a model all but ruled out a held-out outcome, its score has a floor: "
                f"{listed(defended)}."
            )
    if not data.censored and len(twins := _coinciding(analysis.estimates)) > 1:
        found.append(f"Without censoring, {listed(twins)} give the same estimate.")
    kinds = analysis.estimates["band_kind"]
    if bare := kinds["model"].values[(kinds == "none").any("quantity").values].tolist():
        found.append(
            f"Bands that need a bootstrap are left out for {listed(bare)}. "
            "Pass --replicates 200 to add them."
        )
    return found


def _coinciding(estimates: xr.Dataset) -> list[str]:
    """The largest set of models whose survival curves are equal."""
    curves = {label: estimates["survival"].sel(model=label) for label in estimates["model"].values}
    groups = [
        [str(label) for label, other in curves.items() if np.allclose(one, other, equal_nan=True)]
        for one in curves.values()
    ]
    return max(groups, key=len)


def _rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"
