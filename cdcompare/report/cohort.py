"""Who was studied, and what was seen to happen to each group of them, with no model."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cdcompare.censoring.kaplan_meier import kaplan_meier
from cdcompare.data.covariates import Covariate
from cdcompare.data.sample import Sample
from cdcompare.evaluation.checks.band_curves import Band
from cdcompare.evaluation.checks.validation import band_members
from cdcompare.numerics.arrays import Bools, Floats
from cdcompare.plots.style import number
from cdcompare.report.analysis import Analysis
from cdcompare.report.words import (
    UNKNOWN,
    Table,
    cause_name,
    chance,
    chance_name,
    counted,
    listed,
    percent,
)

_MOST_COLUMNS, _MOST_LEVELS, _MOST_COVARIATES, _MOST_NAMED = 4, 6, 40, 12


def title(data: Sample) -> str:
    names = data.schema.names
    names = names if len(names) <= 5 else [*names[:3], f"{len(names) - 3:,} more covariates"]
    return f"{data.y_name} given {listed(names)}" if names else f"Distribution of {data.y_name}"


def sample_facts(data: Sample) -> list[tuple[str, str, str]]:
    """(name, value, remark) for the rows used, the events, the horizon and the mass beyond it."""
    outcome, events = data.outcome, int(data.event.sum())
    rows = [f"{data.dropped:,} incomplete dropped" if data.dropped else "none dropped"]
    rows += ["delayed entry"] * (data.entry is not None) + ["weighted"] * (
        outcome.weights is not None
    )
    if outcome.cluster is not None:
        rows.append(f"in {np.unique(outcome.cluster).size:,} clusters")
    kinds = [f"{np.sum(outcome.cause == j):,} {cause_name(c)}" for j, c in enumerate(data.causes)]
    if data.rounding:
        kinds.append(f"rounded {data.rounding} to {number(data.step)}")
    elif bracketed := int(outcome.bracketed.sum()):
        kinds.append(f"{bracketed:,} known to an interval")
    kinds.append(f"{data.n - events:,} censored" if data.censored else "none censored")
    if data.censored_codes:
        kinds.append(
            f"coded {listed([number(code, 12) or 'blank' for code in data.censored_codes])}"
        )
    horizon, beyond = ("none", "no mass is left at the end"), ("0%", "of the rows")
    if np.isfinite(data.horizon):
        horizon = number(data.horizon, 5), "nothing is estimated past it"
        curve = kaplan_meier(data)
        left, before = curve(data.horizon), percent(curve.before(data.horizon))
        by = "by Turnbull" if outcome.bracketed.any() else "by Kaplan–Meier"
        beyond = (
            percent(left),
            by + ("" if left or before == "0%" else f"; {before} just before it"),
        )
    return [
        ("rows used", f"{data.n:,}", ", ".join(rows)),
        ("events", f"{events:,}", ", ".join(kinds)),
        ("horizon", *horizon),
        ("mass beyond", *beyond),
    ]


def column_facts(data: Sample) -> list[tuple[str, str, str]]:
    """The same for the gaps and the outliers of the covariates, if there are any."""
    facts = []
    for name, flags in (("gaps", np.isnan(data.design)), ("outliers", data.outlying)):
        counts = flags.sum(axis=0)
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        parts = [f"{data.covariates[j].name} {counts[j]:,}" for j in order[:_MOST_NAMED]]
        if rest := order[_MOST_NAMED:].size:
            parts.append(f"and {counted(rest, 'more column')}")
        if parts:
            facts.append((name, f"{counts.sum():,}", ", ".join(parts)))
    return facts


def who_table(analysis: Analysis) -> Table:
    """Each covariate, in all the rows and in each of a few groups."""
    data = analysis.data
    by, groups = band_members(data, analysis.request.groups)
    parted = len(groups) <= _MOST_COLUMNS
    columns = {"all": np.ones(data.n, dtype=bool)} | (groups if parted else {})
    gaps, outliers = np.isnan(data.design).sum(axis=0), data.outlying.sum(axis=0)
    flagged = {name: n for name, n in (("missing", gaps), ("outliers", outliers)) if n.any()}
    blank = [""] * len(flagged)
    rows = [["rows", *(f"{rows.sum():,}" for rows in columns.values()), *blank]]
    for code, cause in enumerate(data.causes or ["events"] * data.censored):
        ended = data.event if data.outcome.cause is None else data.outcome.cause == code
        rows.append([cause_name(cause), *(_share(ended, r) for r in columns.values()), *blank])
    for j, covariate in enumerate(data.covariates[:_MOST_COVARIATES]):
        lines = list(_describe(covariate, data.design[:, j], list(columns.values())))
        # The columns already count the rows at each value of the covariate that parts them.
        if not (parted and covariate.name == by and _is_discrete(covariate, data.design[:, j])):
            rows.append(lines[0] + [f"{counts[j]:,}" for counts in flagged.values()])
            rows += [line + blank for line in lines[1:]]
    caption = "Counts of rows with their shares, or medians with their quartiles"
    caption += ", without the weights." if data.outcome.weights is not None else "."
    if len(data.covariates) > _MOST_COVARIATES:
        caption += f" Only the first {_MOST_COVARIATES} covariates are listed."
    return Table(["", *columns, *flagged], rows, caption)


def observed_table(analysis: Analysis, method: str) -> Table:
    """Each group's chances at the times asked for, by the nonparametric `method`."""
    data, times = analysis.data, analysis.request.times
    y = np.union1d(analysis.checks["y"], times)
    rows = []
    for name, members in band_members(data, analysis.request.groups)[1].items():
        band = Band(data, members, y)
        if band.origin > y[0]:
            name += f", given {number(band.origin)} is reached"
        curves = band.observed[:, bool(data.causes) * 1, y.searchsorted(times)]
        rows.append([name, *map(chance, curves.T)])
    what = chance_name(data, analysis.timed)
    caption = f"As observed, by {method}, and not adjusted for other covariates."
    caption += " In brackets is the 95% interval." * (method != "Turnbull")
    return Table(["", *(f"{what} {number(time, 6)}" for time in times)], rows, caption)


def _is_discrete(covariate: Covariate, values: Floats) -> bool:
    return covariate.levels is not None or np.unique(values).size <= _MOST_COLUMNS


def _describe(covariate: Covariate, values: Floats, columns: list[Bools]) -> Iterator[list[str]]:
    known = ~np.isnan(values)
    distinct, counts = np.unique(values[known], return_counts=True)
    if not _is_discrete(covariate, values):
        yield [covariate.name, *(_quartiles(values[rows & known]) for rows in columns)]
        return
    commonest = np.sort(distinct[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]])
    shown: Any = commonest[1:] if distinct.size == 2 else commonest
    for code, level in zip(shown, covariate.decode(shown).tolist(), strict=True):
        cells = (_share(values == code, rows & known) for rows in columns)
        yield [f"{covariate.name} = {number(level)}", *cells]
    if distinct.size > _MOST_LEVELS:
        others = (_share(~np.isin(values, commonest), rows & known) for rows in columns)
        yield [f"{covariate.name}: {counted(distinct.size - _MOST_LEVELS, 'other')}", *others]


def _share(flags: Bools, rows: Bools) -> str:
    return f"{flags[rows].sum():,} ({percent(flags[rows].mean())})" if rows.any() else UNKNOWN


def _quartiles(values: Floats) -> str:
    if not values.size:
        return UNKNOWN
    middle, low, high = (number(q, 3) for q in np.quantile(values, [0.5, 0.25, 0.75]).tolist())
    return f"{middle} ({low} to {high})"
