"""One HTML page that holds its own pictures, and loads and runs nothing."""

from jinja2 import Environment, PackageLoader, StrictUndefined

import cdcompare
from cdcompare.plots.style import model_colour
from cdcompare.report import check_figures, estimate_figures, summary, typical
from cdcompare.report.analysis import Analysis
from cdcompare.report.canvas import house_style


def render(analysis: Analysis, source: str, command: str) -> str:
    """The report. `source` says where the data are from, and `command` how to make it again."""
    environment = Environment(
        loader=PackageLoader("cdcompare.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    ranking = analysis.ranking
    with house_style():
        pictures = {
            "estimates": list(estimate_figures.pictures(analysis)),
            "ranking": list(check_figures.ranking_pictures(analysis)),
            "selection": list(check_figures.selection_pictures(analysis)),
            "checks": list(check_figures.check_pictures(analysis)),
        }
    return environment.get_template("report.html.jinja").render(
        title=summary.title(analysis.data),
        source=source,
        command=command,
        version=cdcompare.__version__,
        facts=summary.sample_facts(analysis.data),
        introduction=summary.introduction(analysis),
        colours={label: model_colour(label) for label in analysis.fits},
        ranking_verdict=summary.ranking_verdict(analysis),
        check_verdict=summary.check_verdict(analysis.checks),
        passed=bool(analysis.checks["passed"]),
        estimates=typical.tables(analysis),
        models=summary.model_table(analysis),
        scores=None if ranking is None else check_figures.score_table(ranking),
        checks=summary.check_table(analysis.checks),
        notes=summary.notes(analysis),
        pictures=pictures,
    )
