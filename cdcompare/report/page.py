"""One HTML page that holds its own pictures, and loads and runs nothing."""

from collections.abc import Iterator

from jinja2 import Environment, PackageLoader, StrictUndefined

import cdcompare
from cdcompare.plots.style import model_colour
from cdcompare.plots.survival import observed_name
from cdcompare.report import (
    answer_figures,
    check_figures,
    cohort,
    contrast_tables,
    estimate_figures,
    summary,
    typical,
)
from cdcompare.report.analysis import Analysis
from cdcompare.report.canvas import Picture, house_style
from cdcompare.report.words import Table, listed

Block = Table | Picture | str


def render(analysis: Analysis, source: str, command: str) -> str:
    """The report. `source` says where the data are from, and `command` how to make it again."""
    environment = Environment(
        loader=PackageLoader("cdcompare.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    with house_style():
        sections = [(heading, blocks) for heading, blocks in _sections(analysis) if blocks]
    failing = [label for label in analysis.order if label not in analysis.passing]
    return environment.get_template("report.html.jinja").render(
        title=cohort.title(analysis.data),
        source=source,
        command=command,
        version=cdcompare.__version__,
        facts=cohort.sample_facts(analysis.data),
        answers=contrast_tables.sentences(analysis),
        verdicts=[summary.featured_verdict(analysis), summary.check_verdict(analysis.checks)],
        trusted=analysis.featured is not None,
        colours={label: model_colour(label) for label in analysis.fits},
        sections=sections,
        notes=summary.notes(analysis),
        folded={
            "Settings": [
                summary.settings_table(analysis),
                *summary.coefficient_tables(analysis, failing),
            ],
            "Self-tests": [summary.check_table(analysis.checks, self_tests=True)],
        },
    )


def _sections(analysis: Analysis) -> Iterator[tuple[str, list[Block]]]:
    """The answers come first, and then the reasons to trust them."""
    data, label, curves = analysis.data, analysis.featured, typical.curves(analysis)
    yield "Who was studied", [cohort.who_table(analysis)] if data.covariates else []
    if analysis.timed:
        observed = cohort.observed_table(analysis, observed_name(analysis.checks))
        yield "What happened", [answer_figures.groups(analysis), observed]
    elif label is not None:
        densities = estimate_figures.densities(curves, label)
        yield "The estimate", [densities, *typical.tables(analysis, label)]
    yield f"The effect of {analysis.request.groups}", list(_contrasts(analysis))
    yield "What matters", list(_what_matters(analysis))
    if label is not None:
        others = len(data.covariates) - bool(analysis.contrasts)
        effects = [answer_figures.effects(analysis, label)] if others else []
        yield (
            "Predictions",
            [*effects, *(typical.tables(analysis, label) if analysis.timed else [])],
        )
    maps = [] if label is None else estimate_figures.maps(analysis, label)
    yield "The whole distribution", [estimate_figures.slices(analysis, curves), *maps]
    if (ranking := analysis.ranking) is not None:
        scores: list[Block] = [summary.ranking_verdict(analysis), summary.model_table(analysis)]
        scores += [*check_figures.held_out(analysis), summary.score_table(ranking)]
        yield "How well the models predict", scores
    checks = summary.check_table(analysis.checks)
    yield "Whether the models fit", [checks, check_figures.against_observed(analysis)]


def _contrasts(analysis: Analysis) -> Iterator[Block]:
    if analysis.contrasts:
        yield contrast_tables.CAUTION.format(name=analysis.request.groups)
        yield from (contrast_tables.table(analysis, found) for found in analysis.contrasts)
        if analysis.timed:
            yield answer_figures.contrasts(analysis)


def _what_matters(analysis: Analysis) -> Iterator[Block]:
    yield from answer_figures.importance(analysis)
    if analysis.featured and (found := analysis.fits[analysis.featured].interactions):
        pairs = listed([" × ".join(names) for names in found])
        yield f"By {analysis.featured}, these effects depend on each other: {pairs}."
    yield from summary.coefficient_tables(analysis, analysis.passing)
