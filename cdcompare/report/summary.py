"""The tables and sentences about the models, which the terminal and the page both show."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from cdcompare.evaluation.comparison import model_facts
from cdcompare.evaluation.metadata import read_settings
from cdcompare.plots.style import number
from cdcompare.report.analysis import Analysis, Ranking
from cdcompare.report.words import UNKNOWN, Table, counted, listed

_MOST_COEFFICIENTS = 60


def model_table(analysis: Analysis) -> Table:
    """Each model's score and the result of its check, best first."""
    columns, caption = {"model": analysis.order}, "The models were not ranked."
    if analysis.ranking is not None:
        ranks = analysis.ranking.table
        gaps = zip(ranks["elpd_diff"][1:], ranks["dse"][1:], strict=True)
        columns |= {
            "log score": [f"{score:.1f}" for score in ranks["elpd"]],
            "gap ± s.e.": ["best", *(f"{gap:.1f} ± {error:.1f}" for gap, error in gaps)],
            "weight": [f"{weight:.2f}" for weight in ranks["weight"]],
        }
        caption = (
            "The log score sums the log-likelihood of held-out rows, and higher is better. The "
            "weight is the model's share in the mixture that predicts best."
        )
    return _table(columns, caption)


def score_table(ranking: Ranking) -> Table:
    """The held-out measures other than the log score."""
    labels = list(ranking.table.index)
    columns = {"model": labels}
    for name, heading in (("brier", "Brier score"), ("contrast", "L² loss")):
        means = ranking.scores[name].mean("obs").sel(model=labels).values
        if not np.isnan(means).all():
            columns[heading] = [f"{mean:.4f}" for mean in means]
    p_values = ranking.calibration["d_calibration_p"].sel(band="all", model=labels).values
    columns["D-calibration p"] = ["< 0.001" if p < 0.001 else f"{p:.3f}" for p in p_values]
    caption = "Other held-out measures. Lower losses are better; a small p suggests miscalibration."
    return _table(columns, caption)


def settings_table(analysis: Analysis) -> Table:
    settings = [
        ", ".join(f"{name}={number(value, 3)}" for name, value in facts.items())
        for facts in (model_facts(analysis.estimates, label) for label in analysis.order)
    ]
    columns = {"model": analysis.order, "settings": settings}
    return _table(columns, "What each model chose from the data.")


def coefficient_tables(analysis: Analysis, labels: list[str]) -> Iterator[Table]:
    """Those of the regression models among `labels`, for each cause if causes compete."""
    for label in labels:
        fit = analysis.fits[label]
        for cause, part in getattr(fit, "cause_specific", {None: fit}).items():
            table = getattr(part, "coefficients", None)
            if not isinstance(table, pd.DataFrame) or table.empty:
                continue
            rows = [
                [str(term), *(UNKNOWN if v != v else f"{v:#.3g}".rstrip(".") for v in values)]
                for term, *values in table.head(_MOST_COEFFICIENTS).itertuples()
            ]
            caption = f"The coefficients of {label}"
            caption += "" if cause is None else f", for the hazard of the cause {cause!r}"
            caption += f" (the first {len(rows)})" * (len(rows) < len(table))
            caption += "." if label in analysis.passing else ", which fails its check."
            yield Table(["", *(str(name).replace("_", " ") for name in table)], rows, caption)


def check_table(checks: xr.Dataset, self_tests: bool = False) -> Table:
    """The checks of the models or, apart from them, the tests of this software."""
    part = checks.isel(check=checks["self_test"].values == self_tests)
    header = "self-test" if self_tests else "check", "result", "detail"
    cells = [part[name].values.tolist() for name in ("check", "status", "detail")]
    caption = (
        "The events that each model expects, against those seen: along every covariate, along "
        "pairs and along its own predictions. A right model fails at most 1 time in 20."
    )
    if self_tests:
        caption = "This software's curves against lifelines'. They say nothing about any model."
    return _table(dict(zip(header, cells, strict=True)), caption)


def gap_table(checks: xr.Dataset) -> Table:
    """In each band, how far each model's mean survival gets from the observed curve."""
    gaps = abs(checks["survival"] - checks["band_kaplan_meier"]).where(checks["at_risk"] >= 10)
    columns = {"largest gap in survival": checks["band"].values.tolist()}
    for label in checks["model"].values.tolist():
        largest = gaps.sel(model=label).fillna(-1).max("y").values
        columns[label] = [UNKNOWN if gap < 0 else f"{gap:.3f}" for gap in largest]
    return _table(columns, "")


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


def featured_verdict(analysis: Analysis) -> str:
    """Whose answers are shown, and why."""
    if (label := analysis.featured) is None:
        return (
            "No model's answers are given, since none fits. The checks say where each goes wrong."
        )
    why = ""
    if analysis.ranking is not None and len(analysis.order) > 1:
        why = ", the best of those that pass their check"
        if label in analysis.contenders:
            why = ", which predicts " + (
                "best" if label == analysis.order[0] else "about as well as the best"
            )
    words = f"The answers are by {label}{why}."
    if (earliest := analysis.data.earliest) > analysis.data.lower:
        words += f" All are conditional on reaching {number(earliest)}, the first entry."
    return words


def check_verdict(checks: xr.Dataset) -> str:
    """Which models fail and, only if one does, which self-tests."""
    labels = checks["model"].values.tolist() if "model" in checks.coords else []
    status = checks["status"].to_series()
    words = []
    for result, one, many in (
        ("fail", "fails its check", "fail their checks"),
        ("pass", "passes its check", "pass their checks"),
        ("note", "could not be checked", "could not be checked"),
    ):
        if named := [label for label in labels if status[f"model {label}"] == result]:
            who = f"All {len(named)} models" if len(named) == len(labels) > 2 else listed(named)
            words.append(f"{who} {one if len(named) == 1 else many}.")
    if broken := status.index[(status == "fail") & checks["self_test"].values].tolist():
        words.append(f"The software failed its own test of {listed(broken)}: trust no result.")
    return " ".join(words)


def notes(analysis: Analysis) -> list[str]:
    """Everything that was left out, subsampled or adjusted."""
    data, found = analysis.data, list(analysis.notes)
    if count := int(((data.y < data.bulk[0]) | (data.y > data.bulk[1])).sum()):
        found.append(
            f"{data.y_name} is far from the rest in {counted(count)}, so the estimates cover only "
            f"{number(data.bulk[0])} to {number(data.bulk[1])}."
        )
    fate = "fits leave out" if len(data.covariates) == 1 else "fits take as missing"
    for covariate, count in zip(data.covariates, data.outlying.sum(axis=0).tolist(), strict=True):
        if count:
            found.append(
                f"{covariate.name} is far from the rest in {counted(count)}, which {fate}."
            )
    filling = [label for label, fit in analysis.fits.items() if not fit._takes_gaps]
    if filling and np.isnan(data.design).any():
        found.append(f"Gaps are filled by the median or commonest category for {listed(filling)}.")
    if "point" in analysis.estimates.dims:
        values = [number(value, 6) for value in analysis.estimates["point"].values.tolist()]
        values = values if len(values) <= 8 else [*values[:7], f"{len(values) - 7} more values"]
        found.append(f"{data.y_name} heaps at {listed(values)}. Densities leave that mass out.")
    if analysis.ranking is not None:
        found += _score_notes(analysis.ranking.scores)
    if not data.censored and len(twins := _coinciding(analysis.estimates)) > 1:
        found.append(f"Without censoring, {listed(twins)} give the same estimate.")
    kinds = analysis.estimates["band_kind"]
    if bare := kinds["model"].values[(kinds == "none").any("quantity").values].tolist():
        found.append(
            f"Bands that need a bootstrap are left out for {listed(bare)}. "
            "Pass --replicates 200 to add them."
        )
    return found


def _score_notes(scores: xr.Dataset) -> Iterator[str]:
    if unscored := int(scores["left_out"].sum()):
        yield f"The scores leave out {counted(unscored)} with x far from all other rows."
    counts = scores["defended"].sum("obs").to_series()
    if floored := [f"{label} in {counted(count)}" for label, count in counts.items() if count]:
        yield (
            "Where a model all but ruled out a held-out outcome, its score has a floor: "
            f"{listed(floored)}."
        )


def _coinciding(estimates: xr.Dataset) -> list[str]:
    """The largest set of models whose survival curves are equal."""
    curves = {label: estimates["survival"].sel(model=label) for label in estimates["model"].values}
    groups = [
        [str(label) for label, other in curves.items() if np.allclose(one, other, equal_nan=True)]
        for one in curves.values()
    ]
    return max(groups, key=len)


def _table(columns: dict[str, list[str]], caption: str) -> Table:
    return Table(list(columns), [list(row) for row in zip(*columns.values(), strict=True)], caption)
